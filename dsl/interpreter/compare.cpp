#include <fmt/core.h>

#include <cmath>
#include <numbers>
#include <numeric>
#include <unordered_map>

#include "dsl/interpreter/interpreter.h"
#include "support/types.h"

namespace kiln::ir {
namespace {

bool agrees(const Value& expected, const Value& actual, DType type) {
  if (!is_float(type)) {
    return std::fabs(number_of(type, expected.integer) - number_of(type, actual.integer)) <=
           expected.error;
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
    return is_float(type) ? fmt::format("{}", value.real) : integer_text(type, value.integer);
  };
  const auto value_at = [&](std::int64_t element) {
    return load_value(actual, position_of(element, actual.shape()));
  };
  const auto describe = [&](std::int64_t element) {
    const Program& program = reference.program();
    return fmt::format("{}{} is {}", program.tensors[program.outputs[output].tensor].name,
                       to_string(position_of(element, actual.shape())), show(value_at(element)));
  };
  const std::int64_t count = actual.element_count();
  // The first element, the last, and then the `inner` ones between them.
  const std::int64_t inner = count - 2;
  const bool in_order = options.work == Interpreter::kUnlimited || inner < 2;
  const std::int64_t stride = in_order ? 1 : scattering_stride(inner);

  Comparison comparison;
  std::unordered_map<std::uint64_t, std::int64_t> firsts;
  std::int64_t work = options.work;
  std::int64_t offset = 0;
  for (std::int64_t n = 0; n < count; ++n) {
    const std::int64_t element = n < 2 ? n * (count - 1) : 1 + offset;
    if (n >= 2) offset = (offset + stride) % inner;
    const std::optional<Value> expected = reference.element(output, element, work);
    if (!expected) break;
    ++(expected->unstable() ? comparison.unstable : comparison.checked);

    const Value found = value_at(element);
    if (!expected->unstable() && !agrees(*expected, found, type)) {
      comparison.mismatch = fmt::format("{}, but should be {} to within {:.3g}", describe(element),
                                        show(*expected), expected->error);
      break;
    }
    if (expected->error == 0 || expected->identity == 0) continue;
    const std::int64_t first = firsts.emplace(expected->identity, element).first->second;
    if (first != element && !agrees(value_at(first), found, type)) {
      comparison.mismatch =
          fmt::format("{}, but {}, and both are one element", describe(element), describe(first));
      break;
    }
  }
  return comparison;
}

}  // namespace kiln::ir
