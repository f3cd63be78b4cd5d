// The layers of neural networks.

#include <kiln/buffer.h>

#include "dsl/operations/reducing.h"
#include "support/types.h"

namespace kiln {
namespace {

using namespace shapes;

Tensor converted(const Tensor& x, Expr (*to_float)(const Expr&)) {
  if (is_float(x.type())) return x;
  return elementwise("cast", {x}, [&](const Tuple& e) { return to_float(e[0]); });
}

Tensor normalized(const LibraryCall& call, const Tensor& x, const NormOptions& options) {
  const Reducing over(call, x, options.axis);
  const auto parameter = [&](const Tensor& tensor) {
    require_broadcast(call, tensor, x.shape());
    return broadcast_read(tensor, position_of(over.all));
  };
  Expr y = over.element / sqrt(over.stored(over.mean(over.element * over.element)) + options.eps);
  if (options.weight) y = y * parameter(*options.weight);
  if (options.bias) y = y + parameter(*options.bias);
  return call.result(define(over.all, y));
}

void require_at_least(const LibraryCall& call, std::string_view what, HeightWidth value,
                      int least) {
  if (value.height >= least && value.width >= least) return;
  call.refuse("the {} is {{{}, {}}}, but must be at least {}", what, value.height, value.width,
              least);
}

// A window that slides over a padded image.
struct Window {
  Window(const LibraryCall& call, const Tensor& x, const Expr& height, const Expr& width,
         const ConvOptions& options, const Expr& filler)
      : image(x), r("r", height), s("s", width) {
    require_rank(call, x, 4, 4, "[batch, height, width, channels]");
    require_at_least(call, "stride", options.stride, 1);
    require_at_least(call, "dilation", options.dilation, 1);
    require_at_least(call, "padding", options.padding, 0);
    if (const auto [dy, dx] = options.padding; dy > 0 || dx > 0) {
      image = pad(x, {{0, 0}, {dy, dy}, {dx, dx}, {0, 0}}, {.value = filler});
    }
    const Shape shape = image.shape();
    position.emplace_back(indices.emplace_back("n", shape[0]));
    slide("y", shape[1], r, options.stride.height, options.dilation.height);
    slide("x", shape[2], s, options.stride.width, options.dilation.width);
  }

  void slide(const std::string& name, const Expr& extent, const Index& tap, std::int64_t stride,
             std::int64_t dilation) {
    const Expr dilated = dilation * (tap.extent() - 1) + 1;
    const Index& index = indices.emplace_back(name, simplified((extent - dilated) / stride + 1));
    const auto times = [](std::int64_t n, const Index& i) { return n == 1 ? Expr(i) : n * i; };
    position.push_back(times(stride, index) + times(dilation, tap));
  }

  [[nodiscard]] Expr at(const Expr& channel) const {
    return image(position[0], position[1], position[2], channel);
  }

  /// A tensor over the batch, the window's places and `channels`.
  [[nodiscard]] Tensor gather(const IndexList& channels, const Expr& value) const {
    IndexList all = indices;
    all.insert(all.end(), channels.begin(), channels.end());
    return define(all, value);
  }

  Tensor image;
  Index r;
  Index s;
  IndexList indices;
  Position position;
};

Window pool_window(const LibraryCall& call, const Tensor& x, HeightWidth window,
                   const PoolOptions& options, const Expr& filler) {
  require_at_least(call, "window", window, 1);
  return {call,  x, window.height, window.width, {options.stride.value_or(window), options.padding},
          filler};
}

// A scale or a zero point, with one element for each of those of `x`.
TensorOperand ungrouped(const LibraryCall& call, const TensorOperand& operand, const Tensor& x,
                        std::int64_t group_size) {
  if (group_size < 1) call.refuse("the group size is {}, but must be at least 1", group_size);
  const Tensor* tensor = std::get_if<Tensor>(&operand.value);
  if (tensor == nullptr) return operand;
  Shape shape = x.shape();
  if (group_size == 1 || shape.empty()) {
    require_broadcast(call, *tensor, shape);
    return operand;
  }
  const IndexList indices = indices_for(shape);
  // K / 32 groups are enough only if K is a multiple of 32, which the read then checks.
  const Expr whole_groups = simplified(shape.back() / group_size);
  const bool whole = tensor->rank() > 0 && same(tensor->shape().back(), whole_groups);
  shape.back() = whole ? whole_groups : simplified((shape.back() + group_size - 1) / group_size);
  require_broadcast(call, *tensor, shape);
  Position position = position_of(indices);
  position.back() = position.back() / group_size;
  return define(indices, broadcast_read(*tensor, position));
}

bool is_zero(const TensorOperand& operand) {
  const Expr* scalar = std::get_if<Expr>(&operand.value);
  return scalar != nullptr && is_literal_zero(*scalar);
}

}  // namespace

Tensor softmax(const Tensor& x, const AlongOptions& options, Location where) {
  const LibraryCall call("softmax", where);
  const Reducing over(call, x, options.axis);
  const Expr score = as_float(over.element);
  const Expr top = over.stored(max_over(over.bound, score));
  const Expr weight = define(over.all, exp(score - top))(position_of(over.all));
  return call.result(define(over.all, weight / over.stored(sum(over.bound, weight))));
}

Tensor layer_norm(const Tensor& x, const NormOptions& options, Location where) {
  const LibraryCall call("layer_norm", where);
  return normalized(call, centred(call, x, options.axis), options);
}

Tensor rms_norm(const Tensor& x, const NormOptions& options, Location where) {
  const LibraryCall call("rms_norm", where);
  return normalized(call, converted(x, as_float), options);
}

Tensor conv2d(const Tensor& x, const Tensor& filter, const ConvOptions& options, Location where) {
  const LibraryCall call("conv2d", where);
  require_rank(call, filter, 4, 4, "[height, width, channels / groups, filters]");
  const Shape taps = filter.shape();
  const Window window(call, x, taps[0], taps[1], options, 0);
  const std::optional<Expr> filters_per_group = quotient(taps[3], simplified(options.groups));
  if (constant(options.groups).value_or(1) < 1 || !filters_per_group) {
    call.refuse("the filters of {} cannot be divided into {} groups", describe(filter),
                describe(options.groups));
  }
  if (!same(x.shape()[3], options.groups * taps[2])) {
    call.refuse("{} has {} channels, but {} takes {}", describe(x), describe(x.shape()[3]),
                describe(filter), describe(simplified(options.groups * taps[2])));
  }
  const Index c("c", taps[2]);
  const Index f("f", *filters_per_group);
  const auto product = [&](const Expr& channel, const Expr& number) {
    return sum({window.r, window.s, c}, window.at(channel) * filter(window.r, window.s, c, number));
  };
  if (constant(options.groups) == 1) return call.result(window.gather({f}, product(c, f)));

  const Index g("g", options.groups);
  const Expr channel = constant(taps[2]) == 1 ? Expr(g) : g * taps[2] + c;
  if (constant(f.extent()) == 1) return call.result(window.gather({g}, product(channel, g)));
  // With the group as an axis of its own, this is a batch of plain convolutions.
  const Tensor grouped = window.gather({g, f}, product(channel, g * f.extent() + f));
  const Shape shape = grouped.shape();
  return call.result(reshape(grouped, {shape[0], shape[1], shape[2], taps[3]}));
}

Tensor max_pool2d(const Tensor& x, HeightWidth window, const PoolOptions& options, Location where) {
  const LibraryCall call("max_pool2d", where);
  const Window pool = pool_window(call, x, window, options, lowest_value(x.type()));
  const Index c("c", x.shape().back());
  const Expr greatest = max_over({pool.r, pool.s}, pool.at(c));
  return call.result(
      pool.gather({c}, greatest.type() == x.type() ? greatest : cast(x.type(), greatest)));
}

Tensor avg_pool2d(const Tensor& x, HeightWidth window, const PoolOptions& options, Location where) {
  const LibraryCall call("avg_pool2d", where);
  const Window pool = pool_window(call, x, window, options, 0);
  const Index c("c", x.shape().back());
  const double count = static_cast<double>(window.height) * static_cast<double>(window.width);
  return call.result(pool.gather({c}, float_sum({pool.r, pool.s}, pool.at(c)) / count));
}

Tensor rotary_embedding(const Tensor& x, const RotaryOptions& options, Location where) {
  const LibraryCall call("rotary_embedding", where);
  require_rank(call, x, 2, kMaxRank, "[..., tokens, depth]");
  const Shape shape = x.shape();
  const Expr half = simplified(shape.back() / 2);
  const Index pair("pair", half);
  const Index token("token", shape[shape.size() - 2]);
  const Tensor positions = options.positions ? *options.positions : define({token}, token);
  require_broadcast(call, positions, {shape.begin(), shape.end() - 1});

  // An error in a frequency is multiplied by the position, so they are worked out in f64.
  const DType type = x.type() == f64 ? f64 : f32;
  const Tensor frequency = define({pair}, cast(type, pow(options.base, cast(f64, -pair) / half)));
  IndexList table = indices_for(positions.shape());
  const Expr angle = positions(position_of(table)) * frequency(pair);
  table.push_back(pair);
  const Tensor cosines = define(table, cos(angle));
  const Tensor sines = define(table, sin(angle));

  const IndexList indices = indices_for(shape);
  const Index& d = indices.back();
  const auto at = [&](const Expr& last) {
    Position position = position_of(indices);
    position.back() = last;
    return position;
  };
  const Position turn = at(options.interleaved ? d / 2 : d % half);
  const Expr partner = options.interleaved
                           ? kiln::where(d % 2 == 0, -x(at(d + 1)), x(at(d - 1)))
                           : kiln::where(d < half, -x(at(d + half)), x(at(d - half)));
  const Expr turned =
      x(at(d)) * broadcast_read(cosines, turn) + partner * broadcast_read(sines, turn);
  const bool is_even = same(2 * half, shape.back());
  return call.result(
      define(indices, is_even ? turned : kiln::where(d < 2 * half, turned, x(at(d)))));
}

Tensor quantize(DType type, const Tensor& x, const TensorOperand& scale,
                const QuantizeOptions& options) {
  const LibraryCall call("quantize", scale.where);
  if (is_float(type) || type == boolean) call.refuse("{} is not an integer type", to_string(type));
  const Tensor steps =
      round(converted(x, as_float) / ungrouped(call, scale, x, options.group_size));
  if (is_zero(options.zero_point)) return call.result(cast(type, steps));
  return call.result(
      cast(type, steps + ungrouped(call, options.zero_point, x, options.group_size)));
}

Tensor dequantize(const Tensor& x, const TensorOperand& scale, const QuantizeOptions& options) {
  const LibraryCall call("dequantize", scale.where);
  const Tensor steps = is_zero(options.zero_point)
                           ? x
                           : x - ungrouped(call, options.zero_point, x, options.group_size);
  return call.result(
      converted(steps * ungrouped(call, scale, x, options.group_size), as_weak_float));
}

}  // namespace kiln
