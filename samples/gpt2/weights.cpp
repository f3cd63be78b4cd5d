#include "weights.h"

#include <algorithm>
#include <stdexcept>

namespace gpt2 {

using namespace kiln;

constexpr int kGroup = 32;

Tensor Weights::operator()(const Weight& weight) {
  list.push_back(weight);
  std::string name = weight.name;
  std::ranges::replace(name, '.', '_');
  const auto declare = [&](const char* suffix, DType type, const Shape& shape) {
    return inputs.emplace_back(constant_input(name + suffix, type, shape));
  };
  if (weight.precision == Precision::f32) {
    const Tensor values = declare("", f32, Shape(weight.shape.begin(), weight.shape.end()));
    return weight.transposed ? transpose(values) : values;
  }

  std::int64_t rows = weight.shape[0], columns = weight.shape[1];
  if (weight.transposed) std::swap(rows, columns);
  if (weight.precision == Precision::int8) {
    const Tensor steps = declare("", i8, {rows, columns});
    return dequantize(steps, declare("_scale", f32, {columns}));
  }

  if (rows % kGroup != 0)
    throw std::runtime_error("for int4, the rows of " + weight.name + " must be a multiple of 32");
  const Tensor pairs = declare("", u8, {rows / 2, columns});
  const Tensor scale = declare("_scale", f32, {rows / kGroup, columns});
  const Index k("k", rows), n("n", columns);
  Tensor values;
  values(k, n) = (((pairs(k / 2, n) >> (k % 2 * 4)) & 15) - 8) * scale(k / kGroup, n);
  return values;
}

Program quantizer(Precision precision, bool transposed) {
  const Size K("K", 768), N("N", 3072);
  const Tensor stored = input("W", f32, transposed ? Shape{N, K} : Shape{K, N});
  const Tensor W = transposed ? transpose(stored) : stored;
  if (precision == Precision::int8) {
    const Tensor scale = amax(abs(W), {.axis = 0}) / 127;
    return {{stored}, {quantize(i8, W, scale), scale}};
  }

  // The steps go from -8 to 7, so the scale takes the sign that puts the largest weight at -8.
  const Index g("g", K / kGroup), r("r", kGroup), pair("pair", K / kGroup * (kGroup / 2)),
      n("n", N);
  const Expr low = min_over(r, W(g * kGroup + r, n)), high = max_over(r, W(g * kGroup + r, n));
  Tensor scale("scale"), pairs("pairs");
  scale(g, n) = where(high > -low, high, low) / -8;
  const auto step = [&](const Expr& k) {
    return clamp(cast(i32, round(W(k, n) / scale(k / kGroup, n))), -8, 7) + 8;
  };
  pairs(pair, n) = cast(u8, step(2 * pair) | step(2 * pair + 1) << 4);
  return {{stored}, {pairs, scale}};
}

}  // namespace gpt2
