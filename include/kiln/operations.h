/// @file
/// Operations on whole tensors, in NumPy's spelling. Each only defines tensors as a user could, so
/// it fuses with its neighbours and works with run-time sizes. See docs/operations.md.
///
/// Extents that must agree must do so for all sizes. An axis below 0 counts from the last.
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

/// One axis or several, such as `1` or `{0, -1}`. As in NumPy, the default means all axes, and an
/// empty vector none.
struct AxisList {
  /// All axes.
  AxisList() = default;
  /// One axis.
  AxisList(int axis) : AxisList({axis}) {}
  /// Several axes, in braces.
  AxisList(std::initializer_list<int> list) : list(list) {}
  /// Any number of axes.
  AxisList(std::vector<int> list) : list(std::move(list)) {}

  /// The axes, or nothing for all of them.
  std::optional<std::vector<int>> list;
};

// Tensors from no others.

/// The integers from 0 up to but not including `stop`, which is arithmetic on sizes, as `i64`.
KILN_API Tensor arange(const Expr& stop, Location where = Location::current());
/// The integers from `start` up to but not including `stop`, or down to it if `step` is negative.
KILN_API Tensor arange(const Expr& start, const Expr& stop, std::int64_t step = 1,
                       Location where = Location::current());

/// A tensor whose elements are all `value`, and of its type.
KILN_API Tensor full(const Shape& shape, const Expr& value, Location where = Location::current());

// Products.

/// The matrix product over the last two axes, broadcasting the others. An operand of rank 1 is a
/// vector.
KILN_API Tensor matmul(const Tensor& a, const Tensor& b, Location where = Location::current());

/// A contraction in Einstein's notation, such as `einsum("bhid,bhjd->bhij", {Q, K})`. It takes an
/// ellipsis and an implicit output too. Operands are contracted two at a time, from the left.
KILN_API Tensor einsum(std::string_view subscripts, const std::vector<Tensor>& operands,
                       Location where = Location::current());

// Reductions.

/// Options of the reductions of whole tensors.
struct ReduceOptions {
  /// The axes to reduce. The default is all.
  AxisList axis = {};
  /// Whether the reduced axes stay, with an extent of 1.
  bool keepdims = false;
};

/// Options of var().
struct VarianceOptions {
  /// The axes to reduce. The default is all.
  AxisList axis = {};
  /// Whether the reduced axes stay, with an extent of 1.
  bool keepdims = false;
  /// The divisor is the count less this.
  int ddof = 0;
};

/// The sum over some axes.
KILN_API Tensor sum(const Tensor& x, const ReduceOptions& options = {},
                    Location where = Location::current());
/// The product over some axes.
KILN_API Tensor prod(const Tensor& x, const ReduceOptions& options = {},
                     Location where = Location::current());
/// The arithmetic mean over some axes.
KILN_API Tensor mean(const Tensor& x, const ReduceOptions& options = {},
                     Location where = Location::current());
/// The greatest element over some axes.
KILN_API Tensor amax(const Tensor& x, const ReduceOptions& options = {},
                     Location where = Location::current());
/// The least element over some axes.
KILN_API Tensor amin(const Tensor& x, const ReduceOptions& options = {},
                     Location where = Location::current());
/// Whether any element is true, over some axes.
KILN_API Tensor any(const Tensor& x, const ReduceOptions& options = {},
                    Location where = Location::current());
/// Whether every element is true, over some axes.
KILN_API Tensor all(const Tensor& x, const ReduceOptions& options = {},
                    Location where = Location::current());
/// The first position of the greatest element, over some axes. Several count row-major.
KILN_API Tensor argmax(const Tensor& x, const ReduceOptions& options = {},
                       Location where = Location::current());
/// The first position of the least element, over some axes. Several count row-major.
KILN_API Tensor argmin(const Tensor& x, const ReduceOptions& options = {},
                       Location where = Location::current());
/// The variance over some axes.
KILN_API Tensor var(const Tensor& x, const VarianceOptions& options = {},
                    Location where = Location::current());

/// Options of the operations that work along one axis, such as cumsum(), sort() and softmax().
struct AlongOptions {
  /// The axis to work along.
  int axis = -1;
};

/// The running sum along an axis, up to and including each element.
KILN_API Tensor cumsum(const Tensor& x, const AlongOptions& options = {},
                       Location where = Location::current());

// Sorting. Equal elements keep their order, -0 equals 0, and NaN is greater than any number.

/// The elements in rising order along an axis.
KILN_API Tensor sort(const Tensor& x, const AlongOptions& options = {},
                     Location where = Location::current());
/// The positions along an axis, as `i64`, that put the elements in rising order.
KILN_API Tensor argsort(const Tensor& x, const AlongOptions& options = {},
                        Location where = Location::current());

/// What top_k() gives.
struct TopKResult {
  /// The greatest elements, in falling order.
  Tensor values;
  /// Their positions along the axis, as `i64`.
  Tensor positions;
};

/// The `k` greatest elements along an axis. Of equal ones the first comes first. `k` is arithmetic
/// on sizes, and it is an error if the axis is shorter.
KILN_API TopKResult top_k(const Tensor& x, const Expr& k, const AlongOptions& options = {},
                          Location where = Location::current());

/// Where searchsorted() puts a value among those that equal it.
enum class SearchSide : std::uint8_t {
  left,   ///< Before them.
  right,  ///< After them.
};

/// Options of searchsorted().
struct SearchSortedOptions {
  /// Where a value goes among those that equal it.
  SearchSide side = SearchSide::left;
};

/// For each of `values`, the position, as `i64`, at which it would go into `sorted`, whose last
/// axis is in rising order. If `sorted` has more axes, `values` has as many, and each of its rows
/// is looked up in the row of `sorted` that broadcasts to it.
KILN_API Tensor searchsorted(const Tensor& sorted, const Tensor& values,
                             const SearchSortedOptions& options = {},
                             Location where = Location::current());

// Rearranging. Each keeps the type, and costs nothing once it is fused.

/// The same elements in row-major order, with another shape. One extent may be -1, to take what is
/// left.
KILN_API Tensor reshape(const Tensor& x, const Shape& shape, Location where = Location::current());

/// Permutes the axes. Axis n of the result is axis `axes[n]` of `x`. With none, they are reversed.
KILN_API Tensor transpose(const Tensor& x, const std::vector<int>& axes = {},
                          Location where = Location::current());

/// Repeats `x` along new leading axes and along those of extent 1, to give it `shape`.
KILN_API Tensor broadcast_to(const Tensor& x, const Shape& shape,
                             Location where = Location::current());

/// A part of one axis, like Python's `start:stop:step`. A negative constant counts from the end. A
/// bound that depends on sizes always counts from the start.
struct Slice {
  /// The first position. The default is the end from which `step` leads away.
  std::optional<Expr> start = {};
  /// The position to stop before. The default is to go on to the end.
  std::optional<Expr> stop = {};
  /// The distance between positions, which may be negative.
  std::int64_t step = 1;
};

/// A part of `x`, with one Slice for each leading axis. NumPy's `x[:, 1:-1]` is
/// `slice(x, {{}, {1, -1}})`.
KILN_API Tensor slice(const Tensor& x, const std::vector<Slice>& slices,
                      Location where = Location::current());

/// Options of concat().
struct ConcatOptions {
  /// The axis to join along.
  int axis = 0;
};

/// Joins tensors along an axis. Their other extents must agree.
KILN_API Tensor concat(const std::vector<Tensor>& parts, const ConcatOptions& options = {},
                       Location where = Location::current());

/// How much pad() adds to one axis.
struct PadWidth {
  /// The number of elements to add at the start.
  Expr before;
  /// The number of elements to add at the end.
  Expr after;
};

/// What pad() fills the new elements with.
enum class PadMode : std::uint8_t {
  constant,  ///< PadOptions::value.
  edge,      ///< The nearest element.
  reflect,   ///< The mirror image, without repeating the element at the edge.
  wrap,      ///< The elements from the other end.
};

/// Options of pad().
struct PadOptions {
  /// What to fill the new elements with.
  PadMode mode = PadMode::constant;
  /// The value for PadMode::constant. It is cast to the tensor's type.
  Expr value = 0;
};

/// Extends `x` at both ends of each axis, with one width for each: `pad(x, {{0, 0}, {1, 2}})`.
KILN_API Tensor pad(const Tensor& x, const std::vector<PadWidth>& widths,
                    const PadOptions& options = {}, Location where = Location::current());

/// Options of take().
struct TakeOptions {
  /// The axis that the positions are on.
  int axis = 0;
};

/// Gathers the elements at `positions` along an axis. The axis is replaced by those of `positions`.
/// A position outside it, or below 0, is an error.
KILN_API Tensor take(const Tensor& x, const Tensor& positions, const TakeOptions& options = {},
                     Location where = Location::current());

// Layers.

/// `exp(x)` divided by its sum along an axis. The maximum is subtracted first, to avoid overflow.
KILN_API Tensor softmax(const Tensor& x, const AlongOptions& options = {},
                        Location where = Location::current());

/// Options of layer_norm() and rms_norm().
struct NormOptions {
  /// Multiplies the result, against which it is broadcast.
  std::optional<Tensor> weight = {};
  /// Is added last, and broadcast in the same way.
  std::optional<Tensor> bias = {};
  /// Is added under the square root.
  double eps = 1e-5;
  /// The axes to normalise over.
  AxisList axis = -1;
};

/// Layer normalisation: `(x - mean(x)) / sqrt(var(x) + eps) * weight + bias`.
KILN_API Tensor layer_norm(const Tensor& x, const NormOptions& options = {},
                           Location where = Location::current());
/// Root-mean-square normalisation: `x / sqrt(mean(x * x) + eps) * weight + bias`.
KILN_API Tensor rms_norm(const Tensor& x, const NormOptions& options = {},
                         Location where = Location::current());

/// A number for each of an image's two axes: `2` for both, or `{2, 1}`.
struct HeightWidth {
  /// The same number for both.
  HeightWidth(std::int64_t both) : height(both), width(both) {}
  /// One number for each.
  HeightWidth(std::int64_t height, std::int64_t width) : height(height), width(width) {}

  /// The number for the vertical axis.
  std::int64_t height;
  /// The number for the horizontal axis.
  std::int64_t width;
};

/// Options of conv2d().
struct ConvOptions {
  /// The distance between neighbouring windows.
  HeightWidth stride = 1;
  /// The number of zeros that are added on each side.
  HeightWidth padding = 0;
  /// The distance between neighbouring elements of a window.
  HeightWidth dilation = 1;
  /// The number of groups of channels, each with filters of its own.
  Expr groups = 1;
};

/// A convolution of images, with channels last. `x` is [batch, height, width, channels], and
/// `filter` is [height, width, channels / groups, filters]. The filter is not flipped.
KILN_API Tensor conv2d(const Tensor& x, const Tensor& filter, const ConvOptions& options = {},
                       Location where = Location::current());

/// Options of max_pool2d() and avg_pool2d().
struct PoolOptions {
  /// The distance between neighbouring windows. The default is the window's size.
  std::optional<HeightWidth> stride = {};
  /// How much is added on each side. It never wins a maximum, and counts as zeros in an average.
  HeightWidth padding = 0;
};

/// The greatest element of each window. `x` is [batch, height, width, channels].
KILN_API Tensor max_pool2d(const Tensor& x, HeightWidth window, const PoolOptions& options = {},
                           Location where = Location::current());
/// The mean of each window. `x` is [batch, height, width, channels].
KILN_API Tensor avg_pool2d(const Tensor& x, HeightWidth window, const PoolOptions& options = {},
                           Location where = Location::current());

/// Options of attention().
struct AttentionOptions {
  /// Whether later keys are hidden. The last query sees every key, and each query before it one
  /// fewer.
  bool causal = false;
  /// Multiplies the scores. The default is `1 / sqrt(depth)`.
  std::optional<Expr> scale = {};
  /// Says which keys each query sees. It is broadcast against `[..., queries, keys]`. A float mask
  /// is added to the scores; any other keeps those where it is not 0.
  std::optional<Tensor> mask = {};
};

/// Scaled dot-product attention. `q` is `[..., queries, depth]`, `k` is `[..., keys, depth]` and
/// `v` is `[..., keys, width]`.
KILN_API Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v,
                          const AttentionOptions& options = {},
                          Location where = Location::current());

/// Options of rotary_embedding().
struct RotaryOptions {
  /// Sets the frequencies: pair `n` turns by `pow(base, -2 * n / depth)` radians a position.
  double base = 10000;
  /// Pairs neighbouring features, instead of one from each half.
  bool interleaved = false;
  /// The tokens' positions, which count from 0 by default. They are broadcast against
  /// `[..., tokens]`.
  std::optional<Tensor> positions = {};
};

/// Rotary position embedding (RoPE), which turns pairs of features by angles that grow with the
/// position. `x` is `[..., tokens, depth]`.
KILN_API Tensor rotary_embedding(const Tensor& x, const RotaryOptions& options = {},
                                 Location where = Location::current());

/// Options of quantize() and dequantize().
struct QuantizeOptions {
  /// The integer that stands for 0: a scalar, or a tensor that is broadcast like the scale.
  TensorOperand zero_point = 0;
  /// How many neighbours along the last axis share one scale and zero point.
  std::int64_t group_size = 1;
};

/// Converts floats to an integer type, as `round(x / scale) + zero_point`, saturated.
KILN_API Tensor quantize(DType type, const Tensor& x, const TensorOperand& scale,
                         const QuantizeOptions& options = {});

/// Converts integers back to floats, as `(x - zero_point) * scale`.
KILN_API Tensor dequantize(const Tensor& x, const TensorOperand& scale,
                           const QuantizeOptions& options = {});

}  // namespace kiln
