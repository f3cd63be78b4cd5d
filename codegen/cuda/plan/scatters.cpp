#include "codegen/cuda/plan/scatters.h"

#include <algorithm>
#include <limits>

#include "codegen/cuda/plan/vectors.h"
#include "ir/algebra/build.h"
#include "support/types.h"
#include "targets/gpu_scatters.h"
#include "tile/totals.h"

namespace kiln::cuda::codegen {
namespace {

using ir::Op;
using tile::Compute;

// With fewer updates than this for each element, setting and merging the copy costs what it saves.
constexpr double kLeastHits = 4;

Expr identity_of(Op op, DType type) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (op == Op::add) return is_float(type) ? ir::real(-0.0, type) : ir::integer(0, type);
  if (is_float(type)) return ir::real(op == Op::max ? -kInfinity : kInfinity, type);
  return ir::integer(op == Op::max ? lowest_integer(type) : highest_integer(type), type);
}

Compute* find_scatter(tile::Block& block) {
  for (tile::Statement& statement : block) {
    auto* loop = std::get_if<tile::Loop>(&statement);
    Compute* compute =
        loop != nullptr ? find_scatter(loop->body) : std::get_if<Compute>(&statement);
    if (compute != nullptr && compute->scatters) return compute;
  }
  return nullptr;
}

bool is_worth_privatizing(const tile::Buffer& target, const Compute& scatter,
                          const Kernel& kernel) {
  double elements = 1;
  for (const Expr& extent : target.shape)
    elements *= static_cast<double>(as_integer(extent).value_or(kUnbounded));
  double points = 1;
  for (const std::int64_t width : widths_of(scatter, kernel.facts()))
    points *= static_cast<double>(width);
  return elements > 0 && targets::fits_private_copy(target.type, elements) &&
         points >= kLeastHits * elements;
}

}  // namespace

std::optional<AtomicUpdate> as_atomic_update(const tile::Store& store) {
  const auto is_own = [&](const Expr& load) { return load->value == store.buffer; };
  if (std::ranges::none_of(graph::find_all(Op::load, {&store.value, 1}), is_own))
    return std::nullopt;
  // Where the position is outside the tensor, nothing is stored.
  Expr value = store.value->op == Op::where ? store.value[1] : store.value;
  const DType type = value->type;
  if (value->op == Op::cast && value[0]->type == arithmetic_type(type)) value = Expr(value[0]);
  const Op op = value->op == Op::max || value->op == Op::min ? value->op : Op::add;
  return AtomicUpdate{op, ir::replacing(Op::load, [&](const Expr& load) {
                        return is_own(load) ? identity_of(op, type) : Expr();
                      })(value)};
}

bool is_serial(const tile::Module& module, const Compute& compute) {
  if (!compute.scatters || !as_atomic_update(compute.stores[0])) return false;
  const tile::Buffer& buffer = module.buffers[compute.stores[0].buffer];
  const auto is_aligned = [](const Expr& stride) { return alignment(stride) >= 4; };
  const bool rows_are_aligned =
      buffer.strides.empty() ||
      std::all_of(buffer.strides.begin(), buffer.strides.end() - 1, is_aligned);
  return !targets::has_atomics(buffer.type, buffer.shape, rows_are_aligned);
}

void privatize_scatter(tile::Module& module, Kernel& kernel) {
  Compute* scatter = find_scatter(kernel.body);
  const auto update = scatter != nullptr ? as_atomic_update(scatter->stores[0]) : std::nullopt;
  if (!update) return;
  // Of compensated totals, only the merge needs the errors: a block has few terms.
  tile::Totals totals;
  for (const tile::Store& each : scatter->stores) totals.views.push_back({.buffer = each.buffer});
  tile::Store& store = scatter->stores[0];
  const int target = store.buffer;
  const tile::Buffer whole = module.buffers[target];
  if (!is_worth_privatizing(whole, *scatter, kernel)) return;

  const int copy = static_cast<int>(module.buffers.size());
  module.buffers.push_back({whole.name + ".private", whole.type, tile::Space::local, whole.shape});
  store.buffer = copy;
  store.value = ir::replacing(Op::load, [&](const Expr& load) {
    return load->value == target ? ir::make(Op::load, load->type, load->operands, copy) : Expr();
  })(store.value);

  scatter->stores.resize(1);

  Compute start = map_over(whole.name + ", private", whole.shape, kernel.first_free_index(), 1);
  Compute merge = start;
  const std::vector<Expr> point = indices_of(start);
  start.stores = {{copy, point, identity_of(update->op, whole.type), ir::truth(true)}};
  merge.name = whole.name + ", merged";
  merge.scatters = true;
  const Expr merged =
      ir::build(update->op, whole.type,
                {load_of(target, whole.type, point), load_of(copy, whole.type, point)});
  merge.stores = {{target, point, merged, ir::truth(true)}};
  if (totals.views.size() > 1)
    merge.stores = totals.add(point, load_of(copy, f64, point), ir::truth(true));
  kernel.body.emplace(kernel.body.begin(), std::move(start));
  kernel.body.emplace_back(std::move(merge));
}

}  // namespace kiln::cuda::codegen
