#include <fmt/core.h>

#include <cmath>
#include <numbers>
#include <numeric>

#include "dsl/interpreter.h"
#include "support/types.h"

namespace kiln::ir {
namespace {

bool agrees(const Value& expected, const Value& actual, DType type) {
  if (!is_float(type)) {
    return std::fabs(static_cast<long double>(expected.integer) - actual.integer) <= expected.error;
  }
  if (std::isnan(expected.real)) return std::isnan(actual.real);
  if (expected.error > 0) return std::fabs(expected.real - actual.real) <= expected.error;
  return expected.real == actual.real &&
         (expected.either_zero || std::signbit(expected.real) == std::signbit(actual.real));
}

// Steps of this length reach every element, and any few of them are spread evenly.
std::int64_t scattering_stride(std::int64_t count) {
  auto stride = static_cast<std::int64_t>(static_cast<double>(count) / std::numbers::phi);
  while (std::gcd(stride, count) > 1) ++stride;
  return stride;
}

}  // namespace

Comparison compare(Interpreter& reference, int output, const Buffer& actual,
                   const CompareOptions& options) {
  reference.check_output(output, actual);
  const DType type = actual.type();
  const auto show = [&](const Value& value) {
    return is_float(type) ? fmt::format("{}", value.real) : fmt::format("{}", value.integer);
  };
  const std::int64_t count = actual.element_count();
  // The first element, the last, and then the `inner` ones between them.
  const std::int64_t inner = count - 2;
  const bool in_order = options.work == Interpreter::kUnlimited || inner < 2;
  const std::int64_t stride = in_order ? 1 : scattering_stride(inner);

  Comparison comparison;
  std::int64_t work = options.work;
  std::int64_t offset = 0;
  for (std::int64_t n = 0; n < count; ++n) {
    const std::int64_t element = n < 2 ? n * (count - 1) : 1 + offset;
    if (n >= 2) offset = (offset + stride) % inner;
    const std::optional<Value> expected = reference.element(output, element, work);
    if (!expected) break;
    ++(expected->unstable() ? comparison.unstable : comparison.checked);

    const Dims position = position_of(element, actual.shape());
    const Value found = load_value(actual, position);
    if (expected->unstable() || agrees(*expected, found, type)) continue;
    const Program& program = reference.program();
    comparison.mismatch =
        fmt::format("{}{} is {}, but should be {} to within {:.3g}",
                    program.tensors[program.outputs[output].tensor].name, to_string(position),
                    show(found), show(*expected), expected->error);
    break;
  }
  return comparison;
}

}  // namespace kiln::ir
