// Operations on whole tensors, in NumPy's spelling. Each only defines tensors as a user could, so
// it fuses with its neighbours and works with run-time sizes. See docs/operations.md.
//
// Extents that must agree must do so for all sizes. An axis below 0 counts from the last.
#pragma once

#include <kiln/elementwise.h>
#include <kiln/expr.h>
#include <kiln/tensor.h>
#include <kiln/visibility.h>

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace kiln {

/// `1` or `{0, -1}`. As in NumPy, the default means all axes, and an empty vector none.
struct AxisList {
  AxisList() = default;
  AxisList(int axis) : AxisList({axis}) {}
  AxisList(std::initializer_list<int> list) : list(list) {}
  AxisList(std::vector<int> list) : list(std::move(list)) {}

  std::optional<std::vector<int>> list;
};

// Products.

/// Over the last two axes, broadcasting the others. An operand of rank 1 is a vector.
KILN_API Tensor matmul(const Tensor& a, const Tensor& b, Location where = Location::current());

/// Such as `einsum("bhid,bhjd->bhij", {Q, K})`. Takes `...` and an implicit output too. Operands
/// are contracted two at a time, from the left.
KILN_API Tensor einsum(std::string_view subscripts, const std::vector<Tensor>& operands,
                       Location where = Location::current());

// Reductions.

struct ReduceOptions {
  AxisList axis = {};
  bool keepdims = false;
};

struct VarianceOptions {
  AxisList axis = {};
  bool keepdims = false;
  /// The divisor is the count less this.
  int ddof = 0;
};

KILN_API Tensor sum(const Tensor& x, const ReduceOptions& options = {},
                    Location where = Location::current());
KILN_API Tensor prod(const Tensor& x, const ReduceOptions& options = {},
                     Location where = Location::current());
KILN_API Tensor mean(const Tensor& x, const ReduceOptions& options = {},
                     Location where = Location::current());
KILN_API Tensor amax(const Tensor& x, const ReduceOptions& options = {},
                     Location where = Location::current());
KILN_API Tensor amin(const Tensor& x, const ReduceOptions& options = {},
                     Location where = Location::current());
KILN_API Tensor any(const Tensor& x, const ReduceOptions& options = {},
                    Location where = Location::current());
KILN_API Tensor all(const Tensor& x, const ReduceOptions& options = {},
                    Location where = Location::current());
KILN_API Tensor argmax(const Tensor& x, const ReduceOptions& options = {},
                       Location where = Location::current());
KILN_API Tensor argmin(const Tensor& x, const ReduceOptions& options = {},
                       Location where = Location::current());
KILN_API Tensor var(const Tensor& x, const VarianceOptions& options = {},
                    Location where = Location::current());

struct AlongOptions {
  int axis = -1;
};

KILN_API Tensor cumsum(const Tensor& x, const AlongOptions& options = {},
                       Location where = Location::current());

// Rearranging. Each keeps the type, and costs nothing once it is fused.

/// One extent may be -1, to take what is left.
KILN_API Tensor reshape(const Tensor& x, const Shape& shape, Location where = Location::current());

/// Axis n of the result is axis `axes[n]` of `x`. With none, they are reversed.
KILN_API Tensor transpose(const Tensor& x, const std::vector<int>& axes = {},
                          Location where = Location::current());

KILN_API Tensor broadcast_to(const Tensor& x, const Shape& shape,
                             Location where = Location::current());

/// Python's `start:stop:step`. A negative constant counts from the end. A bound that depends on
/// sizes always counts from the start.
struct Slice {
  std::optional<Expr> start = {};
  std::optional<Expr> stop = {};
  std::int64_t step = 1;
};

/// One slice for each leading axis: `x[:, 1:-1]` is `slice(x, {{}, {1, -1}})`.
KILN_API Tensor slice(const Tensor& x, const std::vector<Slice>& slices,
                      Location where = Location::current());

struct ConcatOptions {
  int axis = 0;
};

KILN_API Tensor concat(const std::vector<Tensor>& parts, const ConcatOptions& options = {},
                       Location where = Location::current());

struct PadWidth {
  Expr before;
  Expr after;
};

enum class PadMode : std::uint8_t { constant, edge, reflect, wrap };

struct PadOptions {
  PadMode mode = PadMode::constant;
  /// For PadMode::constant. It is cast to the tensor's type.
  Expr value = 0;
};

/// One width for each axis: `pad(x, {{0, 0}, {1, 2}})`.
KILN_API Tensor pad(const Tensor& x, const std::vector<PadWidth>& widths,
                    const PadOptions& options = {}, Location where = Location::current());

struct TakeOptions {
  int axis = 0;
};

/// The axis is replaced by those of `positions`. A position outside it, or below 0, is an error.
KILN_API Tensor take(const Tensor& x, const Tensor& positions, const TakeOptions& options = {},
                     Location where = Location::current());

// Layers.

KILN_API Tensor softmax(const Tensor& x, const AlongOptions& options = {},
                        Location where = Location::current());

struct NormOptions {
  /// These two are broadcast against the result.
  std::optional<Tensor> weight = {};
  std::optional<Tensor> bias = {};
  double eps = 1e-5;
  AxisList axis = -1;
};

KILN_API Tensor layer_norm(const Tensor& x, const NormOptions& options = {},
                           Location where = Location::current());
KILN_API Tensor rms_norm(const Tensor& x, const NormOptions& options = {},
                         Location where = Location::current());

/// `2` for both, or `{2, 1}`.
struct HeightWidth {
  HeightWidth(std::int64_t both) : height(both), width(both) {}
  HeightWidth(std::int64_t height, std::int64_t width) : height(height), width(width) {}

  std::int64_t height;
  std::int64_t width;
};

struct ConvOptions {
  HeightWidth stride = 1;
  /// Zeros, on both sides.
  HeightWidth padding = 0;
  HeightWidth dilation = 1;
  Expr groups = 1;
};

/// `x` is [batch, height, width, channels], and `filter` is [height, width, channels / groups,
/// filters]. The filter is not flipped.
KILN_API Tensor conv2d(const Tensor& x, const Tensor& filter, const ConvOptions& options = {},
                       Location where = Location::current());

struct PoolOptions {
  /// The window, unless it is given.
  std::optional<HeightWidth> stride = {};
  /// On both sides. It never wins a maximum, and counts as zeros in an average.
  HeightWidth padding = 0;
};

/// `x` is [batch, height, width, channels].
KILN_API Tensor max_pool2d(const Tensor& x, HeightWidth window, const PoolOptions& options = {},
                           Location where = Location::current());
KILN_API Tensor avg_pool2d(const Tensor& x, HeightWidth window, const PoolOptions& options = {},
                           Location where = Location::current());

struct AttentionOptions {
  /// The last query sees every key, and each query before it one fewer.
  bool causal = false;
  /// 1 / sqrt(depth), unless it is given.
  std::optional<Expr> scale = {};
  /// Broadcast against [..., queries, keys]. A float mask is added; any other keeps where it is
  /// not 0.
  std::optional<Tensor> mask = {};
};

/// `q` is [..., queries, depth], `k` is [..., keys, depth] and `v` is [..., keys, width].
KILN_API Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v,
                          const AttentionOptions& options = {},
                          Location where = Location::current());

struct RotaryOptions {
  double base = 10000;
  /// Pairs neighbouring features, instead of one from each half.
  bool interleaved = false;
  /// Broadcast against [..., tokens]. They are 0, 1, 2... unless they are given.
  std::optional<Tensor> positions = {};
};

/// `x` is [..., tokens, depth].
KILN_API Tensor rotary_embedding(const Tensor& x, const RotaryOptions& options = {},
                                 Location where = Location::current());

struct QuantizeOptions {
  TensorOperand zero_point = 0;
  /// How many neighbours along the last axis share one scale and zero point.
  std::int64_t group_size = 1;
};

/// `round(x / scale) + zero_point`, saturated to an integer type.
KILN_API Tensor quantize(DType type, const Tensor& x, const TensorOperand& scale,
                         const QuantizeOptions& options = {});

/// `(x - zero_point) * scale`
KILN_API Tensor dequantize(const Tensor& x, const TensorOperand& scale,
                           const QuantizeOptions& options = {});

}  // namespace kiln
