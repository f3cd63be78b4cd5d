#include "planner/cpu/results.h"

#include <algorithm>

#include "planner/blocking.h"
#include "support/types.h"

namespace kiln::planner {
namespace {

// Results that may be too large for the shared cache to keep.
constexpr double kLargeBytes = 2 << 20;
// Parts of cache lines are slow to write past the caches. Both ends of a run are such parts, and so
// is what each row of a tile writes before the next row's turn.
constexpr double kLeastRunBytes = 2048;

bool is_overwriting(const Graph& graph, int tensor) {
  return graph.is_output(tensor) &&
         graph.program->outputs[graph.tensors[tensor].argument - graph.program->input_count]
                 .in_place >= 0;
}

// Whole vectors, each written once and not read again by its group.
bool can_pass_cache(const Planning& planning, int number) {
  const Stage& stage = planning.graph.stages[number];
  const LoopNest& nest = planning.nests[number];
  return !planning.problem.machine.gpu && nest.place == Place::memory && !nest.is_copy &&
         !stage.has_reduction() && !stage.is_scatter() && stage.is_in_order() &&
         nest.vector_axis >= 0 && nest.vector_axis == stage.rank() - 1 &&
         std::ranges::none_of(stage.results, [&](const Result& result) {
           return is_overwriting(planning.graph, result.tensor);
         });
}

}  // namespace

void route_results(Planning& planning) {
  std::vector<std::optional<bool>> wished(planning.graph.size());
  for (int stage = 0; stage < planning.graph.size(); ++stage) {
    const auto& said = planning.wishes[stage].said;
    int host = stage;
    while (planning.nests[host].place == Place::merged) host = planning.nests[host].host;
    if (said && said->past_cache) wished[host] = said->past_cache;
  }
  for (const int number : planning.sequence) {
    if (!can_pass_cache(planning, number)) continue;
    const Widths extents = planning.typical_extents(number);
    const Widths block = outer_block(planning, number);
    double element = 0;
    for (const Result& result : planning.graph.stages[number].results)
      element += static_cast<double>(size_of(result.value->type));
    double bytes = element;
    for (const std::int64_t extent : extents) bytes *= static_cast<double>(extent);
    const std::vector<int>& tile = planning.nests[number].tile;
    // Whole rows follow each other, but a row that ends in part of a vector breaks the run.
    double run = element * static_cast<double>(block.back());
    if (block.size() > 1 && block.back() >= extents.back() && extents.back() % tile.back() == 0)
      run *= static_cast<double>(block[block.size() - 2]);
    const bool has_long_runs =
        run >= kLeastRunBytes &&
        std::all_of(tile.begin(), tile.end() - 1, [](int rows) { return rows == 1; });

    std::optional<bool>& past_cache = planning.nests[number].past_cache = wished[number];
    if (!past_cache && bytes >= kLargeBytes)
      past_cache = planning.decide(number, "past cache", bytes >= kHugeBytes && has_long_runs);
  }
}

}  // namespace kiln::planner
