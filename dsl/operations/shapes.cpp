#include "dsl/operations/shapes.h"

#include <algorithm>
#include <cmath>

#include "dsl/syntax/build.h"
#include "dsl/syntax/extents.h"
#include "dsl/syntax/printer.h"
#include "ir/scalar.h"
#include "support/types.h"

namespace kiln::shapes {
namespace {

using ast::Handles;

Place here() { return user_place(Location::current()); }

bool is_literal(const Expr& scalar, std::int64_t value) {
  const ast::Node& node = *Handles::of(scalar);
  return node.kind == ast::Kind::literal && node.type == i32 && node.integer == value;
}

}  // namespace

Expr simplified(const Expr& extent) {
  ast::check_extent(Handles::of(extent), "the result", here());
  return Handles::wrap(ast::simplify_extent(Handles::of(extent), here()));
}

Expr unclamped(const Expr& extent) {
  return Handles::wrap(ast::unclamp_extent(Handles::of(extent), here()));
}

Expr length(const Expr& extent) {
  const Expr plain = simplified(extent);
  const ast::Node& node = *Handles::of(plain);
  if (node.kind == ast::Kind::size) return plain;
  return node.kind == ast::Kind::literal ? std::max<std::int64_t>(node.integer, 0)
                                         : simplified(max(plain, 0));
}

Expr element_count(const Shape& shape) {
  Expr count = 1;
  for (const Expr& extent : shape) {
    const Expr factor = length(extent);
    if (is_literal(factor, 1)) continue;
    count = is_literal(count, 1) ? factor : count * factor;
  }
  // A count may pass the limit on one extent.
  return Handles::wrap(ast::simplify_extent(Handles::of(count), here()));
}

std::optional<std::int64_t> constant(const Expr& extent) {
  const ast::NodePtr node = Handles::of(simplified(extent));
  if (node->kind != ast::Kind::literal) return std::nullopt;
  return node->integer;
}

bool never_positive(const Expr& extent) {
  return ast::is_never_positive(Handles::of(simplified(extent)), here());
}

bool same(const Expr& a, const Expr& b) {
  return ast::same_shape({Handles::of(a)}, {Handles::of(b)}, here());
}

std::optional<Expr> quotient(const Expr& total, const Expr& part) {
  const auto node = ast::divide_extent(Handles::of(total), Handles::of(part), here());
  if (!node) return std::nullopt;
  return Handles::wrap(*node);
}

std::string describe(const Expr& extent) { return ast::describe(Handles::of(extent)); }
std::string describe(const Shape& shape) { return ast::describe(Handles::of(shape)); }

std::string describe(const Tensor& tensor) {
  return fmt::format("{}: {}", tensor.name(), ast::describe(*Handles::of(tensor)));
}

IndexList indices_for(const Shape& shape) {
  IndexList indices;
  for (const Expr& extent : shape) indices.emplace_back(fmt::format("i{}", indices.size()), extent);
  return indices;
}

Position position_of(const IndexList& indices) { return {indices.begin(), indices.end()}; }

Tensor define(const IndexList& indices, const Expr& value) {
  Tensor tensor("Step");
  tensor(position_of(indices)) = value;
  return tensor;
}

std::size_t axis_number(const LibraryCall& call, const Tensor& x, int axis) {
  if (axis < -x.rank() || axis >= x.rank()) call.refuse("{} has no axis {}", describe(x), axis);
  return axis < 0 ? axis + x.rank() : axis;
}

void require_rank(const LibraryCall& call, const Tensor& x, int fewest, int most,
                  std::string_view layout) {
  if (x.rank() < fewest || x.rank() > most) call.refuse("{} should be {}", describe(x), layout);
}

std::optional<Expr> broadcast(const Expr& a, const Expr& b) {
  if (constant(a) == 1) return b;
  if (constant(b) == 1 || same(a, b)) return a;
  return std::nullopt;
}

void require_broadcast(const LibraryCall& call, const Tensor& x, const Shape& shape) {
  const Shape own = x.shape();
  bool fits = own.size() <= shape.size();
  for (std::size_t n = 0; fits && n < own.size(); ++n) {
    fits = constant(own[n]) == 1 || same(own[n], shape[shape.size() - own.size() + n]);
  }
  if (!fits) call.refuse("{} does not broadcast to {}", describe(x), describe(shape));
}

Expr broadcast_read(const Tensor& x, const Position& position) {
  const Shape shape = x.shape();
  Position own(position.end() - std::ssize(shape), position.end());
  for (std::size_t n = 0; n < shape.size(); ++n) {
    if (constant(shape[n]) == 1) own[n] = 0;
  }
  return x(own);
}

bool is_literal_zero(const Expr& scalar) { return is_literal(scalar, 0); }

Expr as_float(const Expr& value) {
  return !is_float(value.type()) && size_of(value.type()) >= 4 ? cast(f64, value)
                                                               : as_weak_float(value);
}

// A cast would fix the width. The power is elaborated as nothing but the conversion.
Expr as_weak_float(const Expr& value) { return is_float(value.type()) ? value : pow(value, 1); }

std::optional<long double> literal_value(const Expr& scalar) {
  ast::NodePtr node = Handles::of(scalar);
  if (node->size_arithmetic) node = ast::simplify_extent(node, here());
  if (node->kind != ast::Kind::literal) return std::nullopt;
  return is_float(node->type) ? node->real : number_of(ast::literal_type(*node), node->integer);
}

Expr as_element_of(const LibraryCall& call, const Tensor& x, const Expr& scalar) {
  const DType type = x.type();
  const ast::Node& node = *Handles::of(scalar);
  const auto holds = [&](long double value) {
    if (is_float(type)) return !std::isfinite(value) || std::isfinite(ir::round_to(type, value));
    return value == std::trunc(value) && value >= lowest_integer(type) &&
           value <= highest_number(type);
  };
  const auto holds_any_value = [&] {
    if (is_float(type) || is_float(node.type)) return is_float(type);
    if (node.weak && node.only_literals) return ast::literals_fit(node, type);
    if (node.size_arithmetic && type == i32) return true;
    return holds(lowest_integer(node.type)) && holds(highest_number(node.type));
  };
  if (const std::optional<long double> value = literal_value(scalar); value && !holds(*value)) {
    call.refuse("{} cannot hold the value {}; cast the tensor to a type that can", describe(x),
                describe(scalar));
  } else if (!value && !holds_any_value()) {
    call.refuse("{} may not hold the value {}, which is {}; cast one of them to the other's type",
                describe(x), describe(scalar), to_string(node.type));
  }
  // Beside a tensor with no width, a value with none must not bring one.
  const bool stays_weak = Handles::of(x)->weak && (node.weak || !is_float(node.type));
  return stays_weak ? scalar : cast(type, scalar);
}

Expr lowest_value(DType type) { return is_float(type) ? Expr(-inf) : Expr(lowest_integer(type)); }
Expr highest_value(DType type) {
  return is_float(type) ? Expr(inf) : Expr(static_cast<std::uint64_t>(highest_integer(type)));
}

}  // namespace kiln::shapes
