#include "planner/cpu/stores.h"

#include <algorithm>

#include "planner/embeddings.h"
#include "support/types.h"
#include "targets/cpu_costs.h"

namespace kiln::planner::cpu {
namespace {

constexpr const targets::CpuCosts& kCosts = targets::kCpuCosts;

bool is_overwriting(const Graph& graph, int tensor) {
  return graph.is_output(tensor) &&
         graph.program->outputs[graph.tensors[tensor].argument - graph.program->input_count]
                 .in_place >= 0;
}

// Whole vectors, each written once and not read again by its group.
bool can_pass_cache(const Group& group, int number) {
  const Stage& stage = group.stage(number);
  const LoopNest& nest = group.nest(number);
  return !stage.has_reduction() && !stage.is_scatter() && stage.is_in_order() &&
         nest.vector_axis >= 0 && nest.vector_axis == stage.rank() - 1 &&
         std::ranges::none_of(stage.results, [&](const Result& result) {
           return is_overwriting(group.graph(), result.tensor);
         });
}

// The rows of such a tensor start anywhere in a cache line.
bool is_embedded(const Group& group, int number) {
  return std::ranges::any_of(group.graph().consumers()[number], [&](int consumer) {
    return find_embedding(group.problem(), group.graph(), consumer).has_value();
  });
}

}  // namespace

std::optional<bool> choose_past_cache(const Group& group, DecisionLog& log) {
  const int root = group.root();
  if (!can_pass_cache(group, root)) return std::nullopt;
  if (const std::optional<bool> given = group.constraints(root).past_cache) return given;

  const Widths& extents = group.extents(root);
  double element = 0;
  for (const Result& result : group.stage(root).results)
    element += static_cast<double>(size_of(result.value->type));
  double bytes = element;
  for (const std::int64_t extent : extents) bytes *= static_cast<double>(extent);
  if (bytes < kCosts.store.large_bytes || is_embedded(group, root)) return std::nullopt;

  // Whole rows follow each other, but a row that ends in part of a vector breaks the run.
  const Widths block = group.outer_block();
  const std::vector<int>& tile = group.nest(root).tile;
  double run = element * static_cast<double>(block.back());
  if (block.size() > 1 && block.back() >= extents.back() && extents.back() % tile.back() == 0)
    run *= static_cast<double>(block[block.size() - 2]);
  const bool has_long_runs =
      run >= kCosts.store.least_run_bytes &&
      std::all_of(tile.begin(), tile.end() - 1, [](int rows) { return rows == 1; });
  return log.decide(root, "past cache", bytes >= kCosts.store.huge_bytes && has_long_runs);
}

}  // namespace kiln::planner::cpu
