#include "tests/codegen/harness.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "support/types.h"

namespace kiln::cpu::test {
namespace {

using Entry = std::int64_t (*)(void*, std::int64_t);

constexpr long double kInfinity = std::numeric_limits<long double>::infinity();

/// A 16-bit float's layout.
struct Narrow {
  explicit Narrow(DType type) : fraction(type == f16 ? 10 : 7), bias(type == f16 ? 15 : 127) {}

  int fraction;
  int bias;
  Bits infinity = static_cast<Bits>((2 * bias) + 1) << fraction;
};

Bits encode_narrow(const Narrow& format, long double value) {
  const Bits sign = std::signbit(value) ? 0x8000 : 0;
  if (std::isnan(value)) return 0x7fff;
  if (std::isinf(value)) return sign | format.infinity;
  const int exponent = std::max(value == 0 ? -format.bias : std::ilogb(value), 1 - format.bias);
  const auto units =
      static_cast<Bits>(std::rint(std::ldexp(std::abs(value), format.fraction - exponent)));
  const Bits below = static_cast<Bits>(exponent + format.bias - 1) << format.fraction;
  return sign | std::min(below + units, format.infinity);
}

long double decode_narrow(const Narrow& format, Bits bits) {
  const Bits magnitude = bits & 0x7fff;
  if (magnitude > format.infinity) return NAN;
  const int field = std::max(static_cast<int>(magnitude >> format.fraction), 1);
  const Bits units = magnitude - (static_cast<Bits>(field - 1) << format.fraction);
  const long double value =
      std::ldexp(static_cast<long double>(units), field - format.bias - format.fraction);
  return (bits == magnitude ? 1 : -1) * (magnitude == format.infinity ? kInfinity : value);
}

Bits all_ones(DType type) { return type == boolean ? 1 : ~Bits{0} >> (64 - 8 * size_of(type)); }

}  // namespace

std::vector<std::string> runnable_targets() {
  std::vector<std::string> names = {"sse2", "avx2", "avx512", "neon"};
  std::erase_if(names, [](const std::string& name) { return !find_target(name).runs_here; });
  return names;
}

Bits encode(DType type, long double value) {
  if (type == f64) return std::bit_cast<Bits>(static_cast<double>(value));
  if (type == f32) return std::bit_cast<std::uint32_t>(static_cast<float>(value));
  if (is_float(type)) return encode_narrow(Narrow(type), value);
  const auto magnitude = static_cast<Bits>(std::fmod(std::abs(value), 0x1p64L));
  return (value < 0 ? -magnitude : magnitude) & all_ones(type);
}

long double decode(DType type, Bits bits) {
  if (type == f64) return std::bit_cast<double>(bits);
  if (type == f32) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  if (is_float(type)) return decode_narrow(Narrow(type), bits);
  if (type == u64) return bits;
  const bool negative = bits > static_cast<Bits>(highest_integer(type));
  return static_cast<std::int64_t>(negative ? bits | ~all_ones(type) : bits);
}

std::vector<Bits> edge_values(DType type) {
  std::vector<long double> values = {0, 1, 2, 3, 7, 100, 65504, 65520, 123456789};
  for (const int exponent : {5, 6, 7, 8, 15, 16, 23, 24, 31, 32, 52, 53, 63}) {
    values.push_back(std::ldexp(1.0L, exponent));
  }
  // Halfway between two f16s, bf16s or f32s, where rounding twice goes wrong for the neighbours.
  for (const long double power : {0x1p12L, 0x1p30L, 0x1p62L}) {
    for (const long double half : {0x1p-8L, 0x3p-8L, 0x1p-11L, 0x3p-11L, 0x1p-24L}) {
      values.push_back(power * (1 + half));
    }
  }
  if (is_float(type)) {
    values.insert(values.end(), {0.1L, 0.5L, 1.5L, 2.5L, 0x1p-14L, 0x1p-25L, 0x3p-25L, 0x1p-126L,
                                 0x1p-134L, 0x1p-150L, 0x1.ffp127L, 1e300L, kInfinity});
  }
  // The integers' limits are NaNs with full payloads as floats.
  std::vector<Bits> result = {all_ones(type), all_ones(type) / 2};
  for (const long double value : values) {
    for (const Bits step : {Bits{0}, Bits{1}, ~Bits{0}}) {
      result.push_back((encode(type, value) + step) & all_ones(type));
      result.push_back((encode(type, -value) + step) & all_ones(type));
    }
  }
  std::ranges::sort(result);
  result.erase(std::unique(result.begin(), result.end()), result.end());
  return result;
}

Operation operation_of(ir::Op op, DType type, std::size_t arity, DType result) {
  return {std::string(ir::name_of(op)) + " of " + std::string(to_string(type)) + " to " +
              std::string(to_string(result)),
          std::vector(arity, type), result,
          [=](std::span<const Value> operands) { return apply(op, result, operands); }};
}

std::string compile(const Target& target, int lanes, std::span<const Operation> operations,
                    Output output) {
  Builder b(target);
  for (std::size_t n = 0; n < operations.size(); ++n) {
    const Operation& operation = operations[n];
    // The columns are packed one after another, 8 * count bytes apart, with the result's last.
    b.function("loop" + std::to_string(n), 1, [&](Pointer data, std::span<const Value> count) {
      b.loop(b.integer(0), count[0], lanes, [&](Value at) {
        Pointer column = data;
        std::vector<Value> operands;
        for (const DType type : operation.operands) {
          operands.push_back(b.load(b.offset(column, at, type), type, lanes));
          column = b.offset(column, count[0], i64);
        }
        b.store(b.offset(column, at, operation.result), operation.emit(operands));
      });
      return Value{};
    });
  }
  return b.finish(output);
}

Loops::Loops(const Target& target, int lanes, std::vector<Operation> operations)
    : operations_(std::move(operations)), object_(compile(target, lanes, operations_)) {}

std::vector<Bits> Loops::run(std::size_t which,
                             const std::vector<std::vector<Bits>>& columns) const {
  const Operation& operation = operations_[which];
  const std::size_t count = columns.front().size();
  const std::size_t padded = (count + 63) / 64 * 64;
  std::vector<Bits> data((columns.size() + 1) * padded);
  const auto element = [&](std::size_t column, std::size_t row, std::size_t bytes) {
    return reinterpret_cast<char*>(data.data() + (column * padded)) + (row * bytes);
  };
  for (std::size_t column = 0; column < columns.size(); ++column) {
    const std::size_t bytes = size_of(operation.operands[column]);
    for (std::size_t row = 0; row < count; ++row) {
      std::memcpy(element(column, row, bytes), &columns[column][row], bytes);
    }
  }
  const std::string name = "loop" + std::to_string(which);
  reinterpret_cast<Entry>(object_.symbol(name.c_str()))(data.data(),
                                                        static_cast<std::int64_t>(padded));
  std::vector<Bits> results(count);
  const std::size_t bytes = size_of(operation.result);
  for (std::size_t row = 0; row < count; ++row) {
    std::memcpy(&results[row], element(columns.size(), row, bytes), bytes);
  }
  return results;
}

Function::Function(const Target& target,
                   const std::function<Value(Builder&, Pointer, Value)>& body) {
  Builder b(target);
  b.function("entry", 1, [&](Pointer pointer, std::span<const Value> integers) {
    return body(b, pointer, integers[0]);
  });
  object_ = std::make_unique<LoadedObject>(b.finish(Output::object));
}

std::int64_t Function::operator()(void* pointer, std::int64_t integer) const {
  return reinterpret_cast<Entry>(object_->symbol("entry"))(pointer, integer);
}

}  // namespace kiln::cpu::test
