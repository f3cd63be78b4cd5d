#include "codegen/cuda/plan/kernel.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "codegen/cuda/plan/operations.h"
#include "codegen/cuda/plan/peeling.h"
#include "codegen/cuda/plan/vectors.h"
#include "ir/algebra/build.h"

namespace kiln::cuda::codegen {
namespace {

using tile::Role;

// The points of one block of a computation that no schedule has cut up, with a reduction and
// without.
constexpr std::int64_t kReductionPoints = 128;
constexpr std::int64_t kMapPoints = 2048;

void rewrite(tile::Block& block, ir::Rewriter& change) {
  for (tile::Statement& statement : block) {
    if (auto* loop = std::get_if<tile::Loop>(&statement)) {
      loop->count = change(loop->count);
      rewrite(loop->body, change);
    } else if (auto* compute = std::get_if<tile::Compute>(&statement)) {
      compute->rewrite(std::ref(change));
      for (tile::Axis& axis : compute->axes)
        axis.range = {change(axis.range.begin), change(axis.range.end)};
    }
  }
}

// One loop in place of a nest gives the pipeline more trips to look ahead over.
void flatten_loops(tile::Block& block) {
  for (tile::Statement& statement : block) {
    auto* loop = std::get_if<tile::Loop>(&statement);
    if (loop == nullptr) continue;
    flatten_loops(loop->body);
    auto* inner = loop->body.size() == 1 ? std::get_if<tile::Loop>(&loop->body.front()) : nullptr;
    const std::int64_t trips = inner != nullptr ? as_integer(inner->count).value_or(0) : 0;
    const std::int64_t outer_trips = as_integer(loop->count).value_or(kUnbounded);
    if (trips <= 0 || trips >= kUnbounded || outer_trips >= kUnbounded / trips) continue;
    std::vector<Expr> indices(inner->index + 1);
    indices[loop->index] = ir::index(loop->index) / trips;
    indices[inner->index] = ir::index(loop->index) % trips;
    ir::Rewriter change = ir::substituting(indices);
    tile::Block body = std::move(inner->body);
    rewrite(body, change);
    *loop = {loop->name + "." + inner->name, loop->index, loop->count * trips, false,
             std::move(body)};
  }
}

// Copies, and the merging of a split's parts, come as plain computations over whole tensors.
void tile_over_grid(Kernel& kernel, tile::Compute& compute) {
  const std::vector<int> axes = free_axes(compute);
  const bool is_tiled = std::ranges::any_of(
      axes, [&](int axis) { return axis != compute.vector_axis && compute.axes[axis].tile > 1; });
  if (compute.scatters || is_tiled) return;
  const std::vector<std::int64_t> widths = widths_of(compute, {});
  std::int64_t points = compute.reduction.components.empty() ? kMapPoints : kReductionPoints;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    tile::Axis& info = compute.axes[*axis];
    const std::int64_t size = std::min(
        points,
        static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(widths[*axis]))));
    points /= size;
    if (size >= widths[*axis]) continue;
    const int index = static_cast<int>(compute.axes.size() + kernel.grid.size());
    const auto [begin, end] = info.range;
    kernel.grid.insert(kernel.grid.begin(), {info.name + ".0", index, ceil_div(end - begin, size)});
    const Expr first = begin + ir::index(index) * size;
    info.range = {first, min(first + size, end)};
  }
  if (kernel.grid.empty() || compute.vector_axis < 0) return;
  const auto lanes = static_cast<int>(kVectorBytes / size_of(stores_of(compute)[0].value->type));
  compute.lanes = compute.axes[compute.vector_axis].tile = std::min(compute.lanes, lanes);
}

// Statements that share a local buffer must be in one kernel.
std::size_t end_of_kernel(const tile::Module& module, const tile::Block& block, std::size_t first) {
  std::size_t end = first + 1;
  for (std::size_t n = first; n < end; ++n) {
    const auto* allocate = std::get_if<tile::Allocate>(&block[n]);
    for (std::size_t user = end; allocate != nullptr && user < block.size(); ++user) {
      const std::vector<int> used = tile::buffers_in({&block[user], 1});
      if (module.buffers[allocate->buffer].space == tile::Space::local &&
          std::ranges::count(used, allocate->buffer) > 0)
        end = user + 1;
    }
  }
  return end;
}

}  // namespace

ir::Facts Kernel::facts() const {
  ir::Facts known;
  for (const tile::Loop& loop : grid) known = inside(loop, std::move(known));
  return known;
}

int Kernel::first_free_index() const {
  int index = 0;
  for (const tile::Loop& loop : grid) index = std::max(index, loop.index + 1);
  return index;
}

std::vector<Kernel> split_into_kernels(tile::Module& module, const tile::Block& block) {
  std::vector<Kernel> kernels;
  for (std::size_t first = 0, end = 0; first < block.size(); first = end) {
    end = end_of_kernel(module, block, first);
    Kernel kernel{{}, tile::Block(&block[first], &block[first] + (end - first))};
    while (kernel.body.size() == 1) {
      auto* loop = std::get_if<tile::Loop>(&kernel.body.front());
      if (loop == nullptr || !loop->parallel) break;
      tile::Block body = std::exchange(loop->body, {});
      kernel.grid.push_back(*loop);
      kernel.body = std::move(body);
    }
    if (tile::buffers_in(kernel.body).empty()) continue;
    auto* compute = std::get_if<tile::Compute>(&kernel.body.front());
    if (kernel.grid.empty() && compute != nullptr) tile_over_grid(kernel, *compute);
    choose_operations(kernel.body);
    peel_reductions(module, kernel.body, kernel.facts());
    flatten_loops(kernel.body);
    kernels.push_back(std::move(kernel));
  }
  return kernels;
}

}  // namespace kiln::cuda::codegen
