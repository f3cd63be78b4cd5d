// Where the user's schedule puts each stage. This much is needed before the graph is rewritten;
// what it says of loops is resolved afterwards, into Constraints.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "planner/sizes.h"
#include "schedules/directives.h"

namespace kiln::planner {

struct StagePlacement {
  /// The directives about the stage itself. Nothing if it is not mentioned.
  std::optional<schedules::StageDirectives> said;
  /// Nothing if it is open.
  std::optional<schedules::Placement::Kind> kind;
  /// What it is to be fused into.
  int consumer = -1;
  /// The schedule gives it loops, or counts on its being stored or having loops.
  bool keep = false;
};

/// One for each stage.
using Placements = std::vector<StagePlacement>;

/// Finds the stages that the directives name.
Placements resolve_placements(const Graph& graph, const schedules::Directives& directives);

/// `source` is the "file:line:column" that begins the error if there is no such tensor.
int find_tensor(const Graph& graph, const schedules::StageName& name, const std::string& source);

/// Throws ErrorCode::schedule. `source` is where the schedule mentions the stage, or is empty.
[[noreturn]] void refuse(const Graph& graph, int stage, const std::string& source,
                         std::string_view why);
[[noreturn]] void refuse(const Graph& graph, const Placements& placements, int stage,
                         std::string_view why);

}  // namespace kiln::planner
