// Sorting whole tensors, and searching sorted ones.

#include <bit>
#include <utility>

#include "dsl/operations/shapes.h"
#include "dsl/syntax/ast.h"
#include "ir/program.h"
#include "support/types.h"

namespace kiln {
namespace {

using namespace shapes;

// A key that rises as `x` falls. It is an integer, since a NaN's must be the least.
Expr reversed(const Expr& x) {
  const DType type = arithmetic_type(x.type());
  if (!is_float(type)) return ~x;
  const DType integer = type == f64 ? i64 : i32;
  const Expr magnitude = bitcast(integer, abs(cast(type, x)));
  return where(isnan(x), lowest_value(integer), where(x < 0, magnitude, -magnitude));
}

// Whether `key` goes before `value`, if that is to go on this side of its equals.
Expr precedes(Expr key, Expr value, SearchSide side) {
  if (!is_float(key.type()) && !is_float(value.type()))
    return side == SearchSide::left ? key < value : key <= value;
  key = as_float(key);
  value = as_float(value);
  return side == SearchSide::left ? !(key >= value || isnan(key)) : key <= value || isnan(value);
}

// The bits that a position up to `extent` may have.
int bits_for(const Expr& extent) {
  const auto most = static_cast<std::uint64_t>(constant(extent).value_or(ir::kMaxExtent));
  return static_cast<int>(std::bit_width(most));
}

}  // namespace

Tensor sort(const Tensor& x, const AlongOptions& options, Location where) {
  const LibraryCall call("sort", where);
  const IndexList indices = indices_for(x.shape());
  const Expr sorted = sort(indices[axis_number(call, x, options.axis)], x(position_of(indices)));
  return call.result(define(indices, sorted.type() == x.type() ? sorted : cast(x.type(), sorted)));
}

Tensor argsort(const Tensor& x, const AlongOptions& options, Location where) {
  const LibraryCall call("argsort", where);
  const IndexList indices = indices_for(x.shape());
  const Index& along = indices[axis_number(call, x, options.axis)];
  return call.result(define(indices, argsort(along, x(position_of(indices)))));
}

TopKResult top_k(const Tensor& x, const Expr& k, const AlongOptions& options, Location where) {
  const LibraryCall call("top_k", where);
  const std::size_t axis = axis_number(call, x, options.axis);
  if (!ast::Handles::of(k)->size_arithmetic) call.refuse("k must be integer arithmetic on sizes");
  Shape shape = x.shape();
  const Index along("j", std::exchange(shape[axis], k));
  const IndexList indices = indices_for(shape);
  if (never_positive(k + 1)) call.refuse("k is {}, which is negative", describe(k));
  if (never_positive(length(along.extent()) - k + 1)) {
    call.refuse("k is {}, but axis {} of {} is shorter", describe(k), options.axis, describe(x));
  }
  Position position = position_of(indices);
  position[axis] = along;
  const Tensor positions = define(indices, argsort({indices[axis], along}, reversed(x(position))));
  position[axis] = positions(position_of(indices));
  const Tensor values = call.result(define(indices, x(position)));
  return {values, call.result(positions).named("TopKPositions")};
}

// A binary search with no branch: it settles the bits of the answer from the highest down. It
// sets them with `|`, since sums of forty terms are slow to compile.
Tensor searchsorted(const Tensor& sorted, const Tensor& values, const SearchSortedOptions& options,
                    Location location) {
  const LibraryCall call("searchsorted", location);
  Shape rows = sorted.shape();
  if (rows.empty()) call.refuse("{} has no axis to search", describe(sorted));
  const auto is_signed = [](DType type) { return !is_float(type) && lowest_integer(type) < 0; };
  if ((sorted.type() == u64 && is_signed(values.type())) ||
      (values.type() == u64 && is_signed(sorted.type()))) {
    call.refuse("no integer type holds both {} and {}; cast one of them", describe(sorted),
                describe(values));
  }
  const Expr count = length(rows.back());
  const IndexList indices = indices_for(values.shape());
  Position position = {0};
  if (rows.size() > 1) {
    if (rows.size() != indices.size()) {
      call.refuse("{} has several rows, so {} must have as many axes", describe(sorted),
                  describe(values));
    }
    Shape batch = values.shape();
    batch.back() = rows.back();
    require_broadcast(call, sorted, batch);
    position = position_of(indices);
  }

  const Expr value = values(position_of(indices));
  Expr found = cast(i64, 0);
  for (int bit = bits_for(count) - 1; bit >= 0; --bit) {
    const std::int64_t step = std::int64_t{1} << bit;
    position.back() = clamp(found | (step - 1), 0, count - 1);
    Expr passes = precedes(broadcast_read(sorted, position), value, options.side);
    if (!constant(count)) passes = step <= count && passes;
    found = where(passes, found | step, found);
  }
  return call.result(define(indices, min(found, count)));
}

}  // namespace kiln
