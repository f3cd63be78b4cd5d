// What the passes of lowering take and give.
#pragma once

#include "tile/ir.h"

namespace kiln::lowering {

/// The top-level statements that one fusion group became. Its local buffers live within them.
struct Group {
  std::size_t first = 0;
  std::size_t count = 0;
  /// False at run time if the check of a scatter in place has failed before these statements.
  ir::Expr checks_passed;
};

struct GroupedModule {
  tile::Module module;
  /// In order, and covering all of `module.run`.
  std::vector<Group> groups;
  /// The same for `module.prepare`.
  std::vector<Group> prepared_groups = {};

  [[nodiscard]] std::span<tile::Statement> statements(const Group& group) {
    return std::span(module.run).subspan(group.first, group.count);
  }
};

}  // namespace kiln::lowering
