// An exported kernel has no compiler to make variants with, so it carries the one for its typical
// sizes beside its general code.
#pragma once

#include <memory>
#include <vector>

#include "jit/records.h"
#include "tile/ir.h"

namespace kiln::exporting {

struct Version {
  /// Empty if it serves every size.
  std::vector<planner::SizeClass> classes;
  planner::Plan plan;
  std::shared_ptr<const tile::Module> module;
};

/// A call, or a binding, takes the first whose classes have its sizes. The last is the general
/// code. All that can be taken for constants of one shape pack them alike. `general` was selected
/// for the request, from `winners`.
std::vector<Version> versions_of(const jit::Request& request, const jit::Selection& general,
                                 std::vector<cache::Tuning> winners);

}  // namespace kiln::exporting
