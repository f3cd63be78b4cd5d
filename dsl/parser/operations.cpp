// One row for each function of <kiln/operations.h> and <kiln/random.h>. A test sees to that.

#include "dsl/parser/operations.h"

#include <kiln/random.h>

#include <algorithm>

namespace kiln::parser {
namespace {

using A = const Arguments&;

// Of one tensor and its options.
template <typename Options, std::size_t count>
auto unary(Tensor (*function)(const Tensor&, const Options&, Location)) {
  return [function](A a) {
    const Tensor x = a.tensor(0);
    return function(x, a.options<Options, count>(), {});
  };
}

auto pooling(decltype(&max_pool2d) function) {
  return [function](A a) {
    return function(a.tensor(0), a.get<HeightWidth>(1), a.options<PoolOptions, 2>(), {});
  };
}

template <typename Options>
auto drawing(Tensor (*function)(const Shape&, const TensorOperand&, const Options&)) {
  return [function](A a) {
    return function(a.get<Shape>(0), a.get<TensorOperand>(1), a.options<Options, 2>());
  };
}

// With one bound, that is the stop.
Tensor call_arange(A a) {
  const std::int64_t step = a.has(2) ? a.get<std::int64_t>(2) : 1;
  return a.has(1) ? arange(a.get<Expr>(0), a.get<Expr>(1), step) : arange(0, a.get<Expr>(0), step);
}

// One width serves all sides.
Tensor call_pad(A a) {
  const Tensor x = a.tensor(0);
  const auto widths = a.is_list(1)
                          ? a.get<std::vector<PadWidth>>(1)
                          : std::vector(x.rank(), PadWidth{a.get<Expr>(1), a.get<Expr>(1)});
  return pad(x, widths, a.options<PadOptions, 2>());
}

std::vector<Operation> make_table() {
  using Axes = std::vector<int>;
  using Tensors = std::vector<Tensor>;
  constexpr std::string_view kReducing = "x | axis keepdims";
  constexpr std::string_view kAlong = "x | axis";
  constexpr std::string_view kNorm = "x | weight bias eps axis";
  constexpr std::string_view kPooling = "x window | stride padding";
  constexpr std::string_view kRandom = "shape seed | type stream";
  return {
      {"arange", "start | stop step", call_arange},
      {"full", "shape value", [](A a) { return full(a.get<Shape>(0), a.get<Expr>(1)); }},
      {"matmul", "a b", [](A a) { return matmul(a.tensor(0), a.tensor(1)); }},
      {"einsum", "subscripts operands",
       [](A a) { return einsum(a.get<std::string_view>(0), a.get<Tensors>(1)); }},

      {"sum", kReducing, unary<ReduceOptions, 2>(sum)},
      {"prod", kReducing, unary<ReduceOptions, 2>(prod)},
      {"mean", kReducing, unary<ReduceOptions, 2>(mean)},
      {"amax", kReducing, unary<ReduceOptions, 2>(amax)},
      {"amin", kReducing, unary<ReduceOptions, 2>(amin)},
      {"any", kReducing, unary<ReduceOptions, 2>(any)},
      {"all", kReducing, unary<ReduceOptions, 2>(all)},
      {"argmax", kReducing, unary<ReduceOptions, 2>(argmax)},
      {"argmin", kReducing, unary<ReduceOptions, 2>(argmin)},
      {"var", "x | axis keepdims ddof", unary<VarianceOptions, 3>(var)},
      {"cumsum", kAlong, unary<AlongOptions, 1>(cumsum)},

      {"sort", kAlong, unary<AlongOptions, 1>(sort)},
      {"argsort", kAlong, unary<AlongOptions, 1>(argsort)},
      {"top_k", "x k | axis",
       [](A a) { return top_k(a.tensor(0), a.get<Expr>(1), a.options<AlongOptions, 1>()); }},
      {"searchsorted", "sorted values | side",
       [](A a) {
         return searchsorted(a.tensor(0), a.tensor(1), a.options<SearchSortedOptions, 1>());
       }},

      {"reshape", "x shape", [](A a) { return reshape(a.tensor(0), a.get<Shape>(1)); }},
      {"transpose", "x | axes",
       [](A a) { return transpose(a.tensor(0), a.has(1) ? a.get<Axes>(1) : Axes()); }},
      {"broadcast_to", "x shape", [](A a) { return broadcast_to(a.tensor(0), a.get<Shape>(1)); }},
      {"slice", "x slices", [](A a) { return slice(a.tensor(0), a.get<std::vector<Slice>>(1)); }},
      {"concat", "parts | axis",
       [](A a) { return concat(a.get<Tensors>(0), a.options<ConcatOptions, 1>()); }},
      {"pad", "x widths | mode value", call_pad},
      {"take", "x positions | axis",
       [](A a) { return take(a.tensor(0), a.tensor(1), a.options<TakeOptions, 1>()); }},

      {"softmax", kAlong, unary<AlongOptions, 1>(softmax)},
      {"layer_norm", kNorm, unary<NormOptions, 4>(layer_norm)},
      {"rms_norm", kNorm, unary<NormOptions, 4>(rms_norm)},
      {"conv2d", "x filter | stride padding dilation groups",
       [](A a) { return conv2d(a.tensor(0), a.tensor(1), a.options<ConvOptions, 4>()); }},
      {"max_pool2d", kPooling, pooling(max_pool2d)},
      {"avg_pool2d", kPooling, pooling(avg_pool2d)},
      {"attention", "q k v | causal scale mask",
       [](A a) {
         return attention(a.tensor(0), a.tensor(1), a.tensor(2), a.options<AttentionOptions, 3>());
       }},
      {"rotary_embedding", "x | base interleaved positions",
       unary<RotaryOptions, 3>(rotary_embedding)},
      {"quantize", "type x scale | zero_point group_size",
       [](A a) {
         return quantize(a.get<DType>(0), a.tensor(1), a.get<TensorOperand>(2),
                         a.options<QuantizeOptions, 2>());
       }},
      {"dequantize", "x scale | zero_point group_size",
       [](A a) {
         return dequantize(a.tensor(0), a.get<TensorOperand>(1), a.options<QuantizeOptions, 2>());
       }},

      {"random_bits", kRandom, drawing<RandomBitsOptions>(random_bits)},
      {"random_uniform", kRandom, drawing<RandomOptions>(random_uniform)},
      {"random_normal", kRandom, drawing<RandomOptions>(random_normal)},
      {"dropout", "x p seed | stream",
       [](A a) {
         return dropout(a.tensor(0), a.get<double>(1), a.get<TensorOperand>(2),
                        a.options<DropoutOptions, 1>());
       }},
  };
}

}  // namespace

const Operation* find_operation(std::string_view name) {
  static const auto* const kTable = new std::vector(make_table());
  const auto row = std::ranges::find(*kTable, name, &Operation::name);
  return row == kTable->end() ? nullptr : &*row;
}

}  // namespace kiln::parser
