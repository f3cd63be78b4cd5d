#include "codegen/cuda/plan/computes.h"

#include <algorithm>

#include "ir/memo.h"

#include "ir/algebra/build.h"

namespace kiln::cuda::codegen {
namespace {

using tile::Role;

std::vector<int> axes_where(const tile::Compute& compute, bool is_free) {
  std::vector<int> axes = compute.order;
  std::erase_if(axes, [&](int axis) { return (compute.axes[axis].role == Role::free) != is_free; });
  return axes;
}

}  // namespace

std::vector<std::int64_t> widths_of(const tile::Compute& compute, const ir::Facts& facts) {
  std::vector<std::int64_t> widths;
  for (const tile::Axis& axis : compute.axes) {
    widths.push_back(std::clamp<std::int64_t>(
        facts.upper(axis.range.end - axis.range.begin).value_or(kUnbounded), 1, kUnbounded));
  }
  return widths;
}

std::vector<Expr> limits_of(const Expr& end) { return operands_of_chain(ir::Op::min, end); }

ir::Facts inside(const tile::Loop& loop, ir::Facts facts) {
  facts.assume(loop.index, {ir::integer(0), loop.count});
  return facts;
}

void for_each_compute(const tile::Block& block, const ir::Facts& facts,
                      const std::function<void(const tile::Compute&, const ir::Facts&)>& visit) {
  for (const tile::Statement& statement : block) {
    if (const auto* loop = std::get_if<tile::Loop>(&statement))
      for_each_compute(loop->body, inside(*loop, facts), visit);
    if (const auto* compute = std::get_if<tile::Compute>(&statement)) visit(*compute, facts);
  }
}

std::vector<int> free_axes(const tile::Compute& compute) { return axes_where(compute, true); }
std::vector<int> reduced_axes(const tile::Compute& compute) { return axes_where(compute, false); }

tile::Compute map_over(std::string name, std::span<const Expr> extents, int first_index,
                       std::int64_t lanes) {
  tile::Compute map{std::move(name), first_index};
  for (int axis = 0; axis < std::ssize(extents); ++axis) {
    map.axes.push_back({"d" + std::to_string(axis), Role::free, {ir::integer(0), extents[axis]}});
    map.order.push_back(axis);
    map.vector_axis = axis;
  }
  if (!extents.empty()) map.lanes = map.axes.back().tile = static_cast<int>(lanes);
  return map;
}

std::vector<Expr> indices_of(const tile::Compute& compute) {
  std::vector<Expr> indices(compute.axes.size());
  for (int axis = 0; axis < std::ssize(indices); ++axis)
    indices[axis] = ir::index(compute.first_index + axis);
  return indices;
}

Expr load_of(int buffer, DType type, std::vector<Expr> position, const Expr& predicate) {
  position.insert(position.begin(), predicate);
  return ir::make(ir::Op::load, type, std::move(position), buffer);
}

std::vector<Expr> loads_in(const tile::Compute& compute) {
  return graph::find_all(ir::Op::load, compute.expressions());
}

std::vector<Expr> loads_in_terms(const tile::Compute& compute) {
  std::vector<Expr> terms;
  for (const auto& component : compute.reduction.components) terms.push_back(component.element);
  return graph::find_all(ir::Op::load, terms);
}

std::vector<Expr> position_of(const Expr& load) {
  return {load->operands.begin() + 1, load->operands.end()};
}

std::vector<tile::Store> stores_of(const tile::Compute& compute) {
  std::vector<tile::Store> stores = compute.stores;
  if (compute.carry)
    stores.insert(stores.end(), compute.carry->saves.begin(), compute.carry->saves.end());
  return stores;
}

}  // namespace kiln::cuda::codegen
