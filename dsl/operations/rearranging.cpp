// Operations that only change where elements are. Each is a read at computed positions.

#include <algorithm>
#include <numeric>

#include "dsl/operations/shapes.h"
#include "ir/program.h"
#include "support/types.h"

namespace kiln {
namespace {

using namespace shapes;

Shape with_inferred_extent(const LibraryCall& call, const Tensor& x, Shape shape) {
  const Shape given = shape;
  const auto is_open = [](const Expr& extent) { return constant(extent) == -1; };
  const Expr total = element_count(x.shape());
  if (std::ranges::count_if(shape, is_open) > 1) call.refuse("only one extent may be -1");
  if (const auto open = std::ranges::find_if(shape, is_open); open != shape.end()) {
    *open = 1;
    *open = quotient(total, element_count(shape)).value_or(1);
  }
  if (!same(total, element_count(shape))) {
    call.refuse(
        "{} and {} do not have equally many elements for all sizes. To split an axis, "
        "declare its extent as a product, such as Heads * D, or require a multiple, such as N % 4 "
        "== 0",
        describe(x), describe(given));
  }
  return shape;
}

// The ends of the shortest runs, from these starts, that have equally many elements.
std::pair<std::size_t, std::size_t> matching_runs(const Shape& from, std::size_t from_start,
                                                  const Shape& to, std::size_t to_start) {
  const auto count = [](const Shape& shape, std::size_t start, std::size_t end) {
    return element_count({&shape[start], &shape[end - 1] + 1});
  };
  for (std::size_t a = from_start + 1; a <= from.size(); ++a) {
    for (std::size_t b = to_start + 1; b <= to.size(); ++b) {
      if (same(count(from, from_start, a), count(to, to_start, b))) return {a, b};
    }
  }
  return {from.size(), to.size()};
}

// Only axes that are merged or split get a division, so the others stay plain indices.
Position reshaped_position(const Shape& from, const Shape& to, const IndexList& indices) {
  Position position(from.size(), 0);
  const auto is_unit = [](const Expr& extent) { return constant(extent) == 1; };
  for (std::size_t a = 0, b = 0; a < from.size() && b < to.size();) {
    if (is_unit(from[a]) || is_unit(to[b])) {
      ++(is_unit(from[a]) ? a : b);
      continue;
    }
    const auto [a_end, b_end] = matching_runs(from, a, to, b);
    Expr flat = indices[b];
    for (++b; b < b_end; ++b) {
      if (!is_unit(to[b])) flat = flat * to[b] + indices[b];
    }
    for (std::size_t n = a_end - 1; n > a; --n) {
      if (is_unit(from[n])) continue;
      position[n] = flat % from[n];
      flat = flat / from[n];
    }
    position[a] = flat;
    a = a_end;
  }
  return position;
}

struct Range {
  Expr first;
  Expr count;
  std::int64_t step;
};

// Whatever the extent. The greatest integer is a common way to say "to the end".
bool is_past_end(const Expr& bound) {
  return !is_float(bound.type()) && literal_value(bound).value_or(0) >= ir::kMaxExtent;
}
bool is_before_start(const Expr& bound) {
  return !is_float(bound.type()) && literal_value(bound).value_or(0) < -ir::kMaxExtent;
}

// A bound is clamped only on the side where it matters: past the other, the count is not positive.
// That keeps extents plain, so that x[1:] and x[:-1] visibly have the same.
Range slice_range(const LibraryCall& call, const Slice& slice, const Expr& extent) {
  const bool forward = slice.step > 0;
  const Expr lowest = forward ? 0 : -1;
  const Expr highest = forward ? extent : extent - 1;
  const auto from_start = [&](const Expr& bound) {
    if (is_past_end(bound)) return highest;
    if (is_before_start(bound)) return lowest;
    if (!constant(bound) && never_positive(bound)) {
      call.refuse("only a number counts from the end; for {}, write {}", describe(bound),
                  describe(simplified(extent + bound)));
    }
    return constant(bound).value_or(0) < 0 ? extent + bound : bound;
  };
  const std::optional<Expr>& lower = forward ? slice.start : slice.stop;
  const std::optional<Expr>& upper = forward ? slice.stop : slice.start;
  const Expr low = lower ? max(from_start(*lower), lowest) : lowest;
  const Expr high = upper ? min(from_start(*upper), highest) : highest;
  const Expr first = simplified(forward ? low : high);
  if (slice.step > ir::kMaxExtent || slice.step < -ir::kMaxExtent) {
    return {first, simplified(min(high - low, 1)), 1};
  }
  const Expr stride = abs(Expr(slice.step));
  return {first, simplified((high - low + stride - 1) / stride), slice.step};
}

Expr padded_position(PadMode mode, const Expr& inner, const Expr& extent) {
  if (mode == PadMode::edge) return clamp(inner, 0, extent - 1);
  if (mode == PadMode::wrap) return inner % extent;
  if (mode == PadMode::constant) return inner;
  const Expr period = simplified(2 * extent - 2);
  return min(inner % period, period - inner % period);
}

}  // namespace

Tensor reshape(const Tensor& x, const Shape& shape, Location where) {
  const LibraryCall call("reshape", where);
  const Shape to = with_inferred_extent(call, x, shape);
  const IndexList indices = indices_for(to);
  return call.result(define(indices, x(reshaped_position(x.shape(), to, indices))));
}

Tensor transpose(const Tensor& x, const std::vector<int>& axes, Location where) {
  const LibraryCall call("transpose", where);
  const Shape from = x.shape();
  std::vector<std::size_t> order;
  for (const int axis : axes) order.push_back(axis_number(call, x, axis));
  std::vector<std::size_t> reversed(from.size());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  if (axes.empty()) order = reversed;
  if (!std::ranges::is_permutation(order, reversed)) {
    call.refuse("the axes must list each axis of {} once", describe(x));
  }
  Shape shape;
  for (const std::size_t axis : order) shape.push_back(from[axis]);
  const IndexList indices = indices_for(shape);
  Position position(from.size(), 0);
  for (std::size_t n = 0; n < order.size(); ++n) position[order[n]] = indices[n];
  return call.result(define(indices, x(position)));
}

Tensor broadcast_to(const Tensor& x, const Shape& shape, Location where) {
  const LibraryCall call("broadcast_to", where);
  const IndexList indices = indices_for(shape);
  require_broadcast(call, x, shape);
  return call.result(define(indices, broadcast_read(x, position_of(indices))));
}

Tensor slice(const Tensor& x, const std::vector<Slice>& slices, Location where) {
  const LibraryCall call("slice", where);
  Shape shape = x.shape();
  if (slices.size() > shape.size()) {
    call.refuse("there are {} slices for {}", slices.size(), describe(x));
  }
  std::vector<Range> ranges;
  for (std::size_t n = 0; n < slices.size(); ++n) {
    if (slices[n].step == 0) call.refuse("the step along axis {} is 0", n);
    shape[n] = ranges.emplace_back(slice_range(call, slices[n], shape[n])).count;
  }
  const IndexList indices = indices_for(shape);
  Position position = position_of(indices);
  for (std::size_t n = 0; n < slices.size(); ++n) {
    if (ranges[n].step != 1) position[n] = ranges[n].step * position[n];
    if (constant(ranges[n].first) != 0) position[n] = position[n] + ranges[n].first;
  }
  return call.result(define(indices, x(position)));
}

Tensor concat(const std::vector<Tensor>& parts, const ConcatOptions& options, Location where) {
  const LibraryCall call("concat", where);
  if (parts.empty()) call.refuse("there is nothing to join");
  const std::size_t axis = axis_number(call, parts.front(), options.axis);
  Shape shape = parts.front().shape();
  Position starts = {0};
  for (const Tensor& part : parts) {
    const Shape own = part.shape();
    if (own.size() == shape.size()) shape[axis] = own[axis];
    if (!std::ranges::equal(own, shape, same)) {
      call.refuse("{} and {} may differ only along axis {}", describe(parts.front()),
                  describe(part), axis);
    }
    starts.push_back(simplified(starts.back() + length(own[axis])));
  }
  shape[axis] = unclamped(starts.back());
  const IndexList indices = indices_for(shape);

  // A balanced tree, so that many parts neither nest deeply nor cost a test each.
  const auto choose = [&](const auto& self, std::size_t first, std::size_t last) -> Expr {
    if (const std::size_t middle = (first + last) / 2; middle > first) {
      return kiln::where(indices[axis] < starts[middle], self(self, first, middle),
                         self(self, middle, last));
    }
    Position position = position_of(indices);
    if (first > 0) position[axis] = position[axis] - starts[first];
    return parts[first](position);
  };
  return call.result(define(indices, choose(choose, 0, parts.size())));
}

Tensor pad(const Tensor& x, const std::vector<PadWidth>& widths, const PadOptions& options,
           Location where) {
  const LibraryCall call("pad", where);
  const Shape from = x.shape();
  if (widths.size() != from.size()) {
    call.refuse("there are {} widths for {}, which needs one for each axis", widths.size(),
                describe(x));
  }
  IndexList indices;
  Position position;
  std::optional<Expr> inside;
  for (std::size_t n = 0; n < from.size(); ++n) {
    const auto& [before, after] = widths[n];
    if (constant(before).value_or(0) < 0 || constant(after).value_or(0) < 0) {
      call.refuse("a width along axis {} is negative; to crop, use slice", n);
    }
    const bool grows = constant(before) != 0 || constant(after) != 0;
    const Expr extent = grows ? simplified(before + length(from[n]) + after) : from[n];
    position.emplace_back(indices.emplace_back(fmt::format("i{}", n), extent));
    if (!grows) continue;
    const Expr inner = position[n] - before;
    const Expr within = inner >= 0 && inner < from[n];
    inside = inside ? *inside && within : within;
    position[n] = padded_position(options.mode, inner, from[n]);
  }
  if (!inside || options.mode != PadMode::constant)
    return call.result(define(indices, x(position)));
  return call.result(
      define(indices, kiln::where(*inside, x(position), as_element_of(call, x, options.value))));
}

Tensor take(const Tensor& x, const Tensor& positions, const TakeOptions& options, Location where) {
  const LibraryCall call("take", where);
  const auto axis = static_cast<std::ptrdiff_t>(axis_number(call, x, options.axis));
  if (is_float(positions.type())) call.refuse("{} should hold integers", describe(positions));
  const Shape picked = positions.shape();
  Shape shape = x.shape();
  shape.insert(shape.erase(shape.begin() + axis), picked.begin(), picked.end());

  const IndexList indices = indices_for(shape);
  Position position = position_of(indices);
  const auto first = position.begin() + axis;
  const Expr loaded = positions(Position(first, first + positions.rank()));
  position.insert(position.erase(first, first + positions.rank()), loaded);
  return call.result(define(indices, x(position)));
}

}  // namespace kiln
