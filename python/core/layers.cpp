// The operation library: the layers of neural networks.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>

#include "python/core/operations.h"

namespace kiln::python {
namespace {

using HeightWidthLike = Hinted<"int | tuple[int, int]">;

HeightWidth to_height_width(nb::handle value) {
  if (std::int64_t both = 0; PyIndex_Check(value.ptr()) != 0 && nb::try_cast(value, both)) {
    return both;
  }
  if (std::pair<std::int64_t, std::int64_t> pair; nb::try_cast(value, pair)) {
    return {pair.first, pair.second};
  }
  refuse_definition(std::string("expected an integer or (height, width), but got ") +
                    nb::repr(value).c_str());
}

void define_norm(nb::module_& module, const char* name, decltype(&layer_norm) norm,
                 const char* doc) {
  module.def(
      name,
      [norm](const Tensor& x, const std::optional<Tensor>& weight,
             const std::optional<Tensor>& bias, double eps, const AxesLike& axis) {
        return norm(x, {.weight = weight, .bias = bias, .eps = eps, .axis = to_axes(axis)},
                    caller());
      },
      "x"_a, nb::kw_only(), "weight"_a = nb::none(), "bias"_a = nb::none(), "eps"_a = 1e-5,
      "axis"_a = -1, doc);
}

void define_pool(nb::module_& module, const char* name, decltype(&max_pool2d) pool,
                 const std::string& meaning) {
  const std::string doc = meaning +
                          "\n\n"
                          "`x` is [batch, height, width, channels]. The others are one number or "
                          "`(height, width)`, and `stride` is `window` unless it is given.";
  module.def(
      name,
      [pool](const Tensor& x, const HeightWidthLike& window, const HeightWidthLike& stride,
             const HeightWidthLike& padding) {
        PoolOptions options{.padding = to_height_width(padding)};
        if (!stride.is_none()) options.stride = to_height_width(stride);
        return pool(x, to_height_width(window), options, caller());
      },
      "x"_a, "window"_a, "stride"_a = nb::none(), "padding"_a = 0, doc.c_str());
}

}  // namespace

void bind_layers(nb::module_& module) {
  module.def(
      "softmax", [](const Tensor& x, int axis) { return softmax(x, {.axis = axis}, caller()); },
      "x"_a, "axis"_a = -1,
      "`exp(x)` over its sum along `axis`. The maximum is subtracted first, so that nothing "
      "overflows.");
  define_norm(module, "layer_norm", layer_norm,
              "`(x - mean) / sqrt(variance + eps) * weight + bias`, with the statistics taken over "
              "`axis`.");
  define_norm(module, "rms_norm", rms_norm,
              "`x / sqrt(mean(x * x) + eps) * weight + bias`, with the mean taken over `axis`.");
  module.def(
      "conv2d",
      [](const Tensor& x, const Tensor& filter, const HeightWidthLike& stride,
         const HeightWidthLike& padding, const HeightWidthLike& dilation, const ExprLike& groups) {
        return conv2d(x, filter,
                      {.stride = to_height_width(stride),
                       .padding = to_height_width(padding),
                       .dilation = to_height_width(dilation),
                       .groups = to_expr(groups)},
                      caller());
      },
      "x"_a, "filter"_a, nb::kw_only(), "stride"_a = 1, "padding"_a = 0, "dilation"_a = 1,
      "groups"_a = 1,
      "A two-dimensional convolution, with the channels last. The filter is not flipped.\n\n"
      "`x` is [batch, height, width, channels], and `filter` is [height, width, channels / groups, "
      "filters]. `stride`, `padding` and `dilation` are one number or `(height, width)`.");
  define_pool(module, "max_pool2d", max_pool2d, "The maximum of each window. Padding never wins.");
  define_pool(module, "avg_pool2d", avg_pool2d,
              "The mean of each window. Padding counts as zeros.");
  module.def(
      "attention",
      [](const Tensor& q, const Tensor& k, const Tensor& v, const std::optional<Tensor>& mask,
         bool causal, const Hinted<"kiln._core.Expr | float">& scale) {
        return attention(
            q, k, v, {.causal = causal, .scale = to_optional_expr(scale), .mask = mask}, caller());
      },
      "q"_a, "k"_a, "v"_a, "mask"_a = nb::none(), nb::kw_only(), "causal"_a = false,
      "scale"_a = nb::none(),
      "Scaled dot-product attention.\n\n"
      "`q` is [..., queries, depth], `k` is [..., keys, depth] and `v` is [..., keys, width]. A "
      "float `mask` is added to the scores, and any other keeps those where it is not 0. With "
      "`causal`, the last query sees every key, and each query before it one fewer. `scale` is `1 "
      "/ sqrt(depth)` unless it is given.");
  module.def(
      "rotary_embedding",
      [](const Tensor& x, double base, bool interleaved, const std::optional<Tensor>& positions) {
        return rotary_embedding(
            x, {.base = base, .interleaved = interleaved, .positions = positions}, caller());
      },
      "x"_a, nb::kw_only(), "base"_a = 10000.0, "interleaved"_a = false, "positions"_a = nb::none(),
      "The rotary position embedding (RoPE) of `x`, which is [..., tokens, depth].\n\n"
      "Each feature of the first half turns with one of the second, or with `interleaved` each "
      "even one with the next. `positions` are 0, 1, 2 and so on, unless they are given.");
  module.def(
      "quantize",
      [](DType type, const Tensor& x, const OperandLike& scale, const OperandLike& zero_point,
         std::int64_t group_size) {
        return quantize(type, x, to_operand(scale),
                        {.zero_point = to_operand(zero_point), .group_size = group_size});
      },
      "type"_a, "x"_a, "scale"_a, "zero_point"_a = 0, nb::kw_only(), "group_size"_a = 1,
      "`round(x / scale) + zero_point`, saturated to an integer type.\n\n"
      "`group_size` neighbours along the last axis share one scale and zero point.");
  module.def(
      "dequantize",
      [](const Tensor& x, const OperandLike& scale, const OperandLike& zero_point,
         std::int64_t group_size) {
        return dequantize(x, to_operand(scale),
                          {.zero_point = to_operand(zero_point), .group_size = group_size});
      },
      "x"_a, "scale"_a, "zero_point"_a = 0, nb::kw_only(), "group_size"_a = 1,
      "`(x - zero_point) * scale`, which undoes `quantize` but for its rounding.");
}

}  // namespace kiln::python
