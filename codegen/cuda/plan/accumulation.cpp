#include "codegen/cuda/plan/accumulation.h"

#include <algorithm>

#include "graph/combiners.h"
#include "graph/tensorization.h"
#include "ir/algebra/build.h"
#include "support/types.h"

namespace kiln::cuda::codegen {
namespace {

using graph::kLongRun;
using graph::kRunLength;

// With this many results, a thread has no registers to spare: it loads a few terms at a time, and
// its float sums take more terms before they are added to a total.
constexpr std::size_t kManyResults = 16;
constexpr std::size_t kFewTerms = 4;

}  // namespace

Accumulation choose_accumulation(const tile::Compute& compute, const Distribution& distribution,
                                 double repetitions) {
  const ThreadLayout& layout = distribution.layout;
  const std::vector<int> reduced = reduced_axes(compute);
  Accumulation chosen;
  std::size_t results = 1;
  for (const int axis : free_axes(compute)) results *= layout.offsets(axis).size();
  std::size_t terms_per_pass = 1;
  double passes = 1;
  for (const int axis : reduced) {
    chosen.thread_mask |= layout.thread_mask(axis);
    terms_per_pass *= layout.offsets(axis).size();
    passes *= static_cast<double>(ir::ceil_div(distribution.widths[axis], layout.span(axis)));
  }
  chosen.is_in_place = compute.carry && is_true(compute.carry->resumes) && chosen.thread_mask == 0;
  const auto vector = static_cast<std::size_t>(layout.run(reduced.back()));
  chosen.batch = results >= kManyResults ? std::max(kFewTerms, vector) : terms_per_pass;
  chosen.passes_per_run =
      std::max<std::int64_t>(kRunLength / static_cast<std::int64_t>(terms_per_pass), 1);
  if (compute.axes[reduced.back()].role == tile::Role::scan) return chosen;

  // A long sum goes in runs, each added to a wide total. That keeps a float's error from growing
  // with the length, and a narrow integer from overflowing.
  const double terms = static_cast<double>(terms_per_pass) * passes;
  for (std::size_t n = 0; n < compute.reduction.components.size(); ++n) {
    const auto& component = compute.reduction.components[n];
    const bool is_narrow = component.step->type != component.merge->type;
    if (!graph::merges_by(ir::Op::add, compute.reduction, static_cast<int>(n)) ||
        !(is_narrow || is_float(component.step->type)))
      continue;
    chosen.is_in_place &= !is_narrow && terms * repetitions <= kLongRun;
    if (terms > (is_narrow || results < kManyResults ? kRunLength : kLongRun))
      chosen.totalled.push_back(n);
  }
  return chosen;
}

}  // namespace kiln::cuda::codegen
