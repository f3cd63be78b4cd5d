// Every exact operation and cast against scalar C++, bit for bit.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <set>
#include <sstream>

#include "codegen/llvm/loader.h"
#include "support/types.h"
#include "tests/codegen/harness.h"

namespace kiln::cpu::test {
namespace {

using ir::Op;
using Real = long double;

constexpr std::array kTypes = {f64, f32, f16, bf16, i64, u64, i32, u32, i16, u16, i8, u8, boolean};

Real expected_cast(DType from, DType to, Real a) {
  if (to == boolean) return a != 0;
  if (is_float(to) || !is_float(from)) return a;
  if (std::isnan(a)) return 0;
  return std::clamp<Real>(std::trunc(a), lowest_integer(to), highest_number(to));
}

Real expected_integer(Op op, DType type, std::int64_t a, std::int64_t b) {
  const auto count = static_cast<Bits>(b) % (8 * size_of(type));
  switch (op) {
    case Op::neg: return -static_cast<Bits>(a);
    case Op::abs: return std::abs(static_cast<Real>(a));
    case Op::add: return static_cast<Bits>(a) + b;
    case Op::sub: return static_cast<Bits>(a) - b;
    case Op::mul: return static_cast<Bits>(a) * b;
    case Op::div: return b == 0 ? 0 : std::floor(static_cast<Real>(a) / b);
    case Op::mod: return b == 0 ? 0 : std::fmod(std::fmod(static_cast<Real>(a), b) + b, b);
    case Op::shift_left: return static_cast<Bits>(a) << count;
    case Op::shift_right: return a >> count;
    case Op::bit_and: return a & b;
    case Op::bit_or: return a | b;
    case Op::bit_xor: return a ^ b;
    case Op::bit_not: return ~a;
    case Op::logical_and: return a != 0 && b != 0;
    case Op::logical_or: return a != 0 || b != 0;
    default: return a == 0;
  }
}

Bits expected_unsigned(Op op, DType type, Bits a, Bits b) {
  if (op == Op::popcount) return std::popcount(a);
  if (op == Op::shift_right) return a >> (b % (8 * size_of(type)));
  return b == 0 ? 0 : op == Op::div ? a / b : a % b;
}

template <typename Float>
Float expected_float(Op op, Float a, Float b) {
  switch (op) {
    case Op::neg: return -a;
    case Op::abs: return std::abs(a);
    case Op::add: return a + b;
    case Op::sub: return a - b;
    case Op::mul: return a * b;
    case Op::div: return a / b;
    case Op::floor: return std::floor(a);
    case Op::ceil: return std::ceil(a);
    case Op::round: return std::rint(a);
    case Op::trunc: return std::trunc(a);
    case Op::copysign: return std::copysign(a, b);
    case Op::sqrt: return std::sqrt(a);
    default: break;
  }
  const Float remainder = std::fmod(a, b);
  if (remainder == 0) return std::copysign(Float{0}, b);
  return (remainder < 0) == (b < 0) ? remainder : remainder + b;
}

Real expected(Op op, DType type, Real a, Real b) {
  switch (op) {
    case Op::min: return a < b || std::isnan(a) ? a : b;
    case Op::max: return a > b || std::isnan(a) ? a : b;
    case Op::less: return a < b;
    case Op::less_equal: return a <= b;
    case Op::equal: return a == b;
    case Op::not_equal: return a != b;
    default: break;
  }
  if (type == f32) return expected_float<float>(op, a, b);
  if (type == f64) return expected_float<double>(op, a, b);
  if (is_wide_unsigned(type))
    return expected_unsigned(op, type, static_cast<Bits>(a), static_cast<Bits>(b));
  return expected_integer(op, type, static_cast<std::int64_t>(a), static_cast<std::int64_t>(b));
}

/// Operations, each with what it should give for its first and last operands.
struct Cases {
  void add(Operation operation, std::function<Real(Real, Real)> answer) {
    operations.push_back(std::move(operation));
    answers.push_back(std::move(answer));
  }

  void add(std::initializer_list<Op> ops, std::initializer_list<DType> types, std::size_t arity) {
    for (const Op op : ops) {
      const bool compares = is_comparison(op);
      for (const DType type : types) {
        add(operation_of(op, type, arity, compares ? boolean : type),
            [=](Real a, Real b) { return expected(op, type, a, b); });
      }
    }
  }

  /// With the constant on either side.
  void add_constant(Op op, DType type, Real constant) {
    for (const bool first : {false, true}) {
      const auto emit = [=](std::span<const Value> a) {
        Builder& b = *a[0].builder;
        const Value fixed = is_float(type) ? b.real(static_cast<double>(constant), type)
                                           : b.integer(static_cast<std::int64_t>(constant), type);
        return apply(op, type, first ? std::array{fixed, a[0]} : std::array{a[0], fixed});
      };
      const std::string name = operation_of(op, type, 2, type).name +
                               (first ? " after " : " before ") + std::to_string(constant);
      add({name, {type}, type, emit}, [=](Real a, Real) {
        return first ? expected(op, type, constant, a) : expected(op, type, a, constant);
      });
    }
  }

  std::vector<Operation> operations;
  std::vector<std::function<Real(Real, Real)>> answers;
};

Cases casts() {
  Cases cases;
  for (const DType from : kTypes) {
    for (const DType to : kTypes) {
      cases.add(operation_of(Op::cast, from, 1, to),
                [=](Real a, Real) { return expected_cast(from, to, a); });
    }
  }
  // LLVM may merge two conversions into one that the processor lacks.
  for (const DType other : {f64, i64, i32, u8}) {
    for (const auto& [from, to] : {std::pair{other, f16}, {f16, other}}) {
      Operation twice = operation_of(Op::cast, from, 1, to);
      twice.name += " through f32";
      twice.emit = [to = to](std::span<const Value> a) { return cast(to, cast(f32, a[0])); };
      cases.add(twice,
                [to = to](Real a, Real) { return expected_cast(f32, to, static_cast<float>(a)); });
    }
  }
  return cases;
}

Cases arithmetic() {
  Cases cases;
  cases.add({Op::neg, Op::abs}, {f64, f32, i64, i32}, 1);
  cases.add({Op::add, Op::sub, Op::mul, Op::div, Op::mod, Op::min, Op::max, Op::less,
             Op::less_equal, Op::equal, Op::not_equal},
            {f64, f32, i64, i32}, 2);
  cases.add({Op::shift_left, Op::shift_right, Op::bit_and, Op::bit_or, Op::bit_xor}, {i64, i32}, 2);
  cases.add({Op::bit_not}, {i64, i32}, 1);
  cases.add({Op::logical_and, Op::logical_or}, {boolean}, 2);
  cases.add({Op::logical_not}, {boolean}, 1);
  cases.add({Op::floor, Op::ceil, Op::round, Op::trunc, Op::sqrt}, {f64, f32}, 1);
  cases.add({Op::copysign}, {f64, f32}, 2);
  cases.add({Op::div, Op::mod, Op::min, Op::less_equal, Op::shift_right}, {u64, u32}, 2);
  cases.add({Op::popcount}, {u64, u32}, 1);
  for (const DType type : kTypes) {
    const auto emit = [=](std::span<const Value> a) {
      return apply(Op::where, type, std::array{a[0], a[1], a[1].builder->integer(1, type)});
    };
    cases.add({"where on " + std::string(to_string(type)), {boolean, type}, type, emit},
              [](Real condition, Real a) { return condition != 0 ? a : 1; });
  }
  return cases;
}

Cases with_constants() {
  Cases cases;
  for (const Real constant : {0.0L, -0.0L, 1.5L, static_cast<Real>(NAN)}) {
    for (const Op op : {Op::min, Op::max, Op::mod}) cases.add_constant(op, f32, constant);
  }
  for (const DType type : {i64, i32}) {
    for (const std::int64_t constant : {0L, 1L, -1L, 7L, 8L, -8L, lowest_integer(type)}) {
      for (const Op op : {Op::div, Op::mod}) cases.add_constant(op, type, constant);
    }
  }
  for (const std::int64_t constant : {3L, 1000003L, (1L << 32) + 1, (1L << 62) - 1, INT64_MAX}) {
    for (const Op op : {Op::div, Op::mod}) cases.add_constant(op, i64, constant);
  }
  return cases;
}

/// Each edge value, or each pair of them.
std::vector<std::vector<Bits>> edge_columns(const std::vector<DType>& types) {
  if (types.size() == 1) return {edge_values(types[0])};
  std::vector<std::vector<Bits>> columns(2);
  const std::vector<Bits> seconds = edge_values(types[1]);
  for (const Bits first : edge_values(types[0])) {
    columns[0].insert(columns[0].end(), seconds.size(), first);
    columns[1].insert(columns[1].end(), seconds.begin(), seconds.end());
  }
  return columns;
}

void check(const Cases& cases, const std::function<decltype(edge_columns)>& inputs = edge_columns) {
  std::vector<std::pair<std::string, std::unique_ptr<Loops>>> versions;
  const auto add_version = [&](const std::string& name, int lanes) {
    versions.emplace_back(name + " x" + std::to_string(lanes),
                          std::make_unique<Loops>(find_target(name), lanes, cases.operations));
  };
  for (const std::string& name : runnable_targets()) {
    add_version(name, 1);
    add_version(name, find_target(name).vector_bytes / 4);
  }
  add_version("host", 2);
  add_version("host", 32);
  for (std::size_t n = 0; n < cases.operations.size(); ++n) {
    const Operation& operation = cases.operations[n];
    const auto columns = inputs(operation.operands);
    const auto first = [&](auto row) { return decode(operation.operands[0], columns[0][row]); };
    const auto last = [&](auto row) {
      return decode(operation.operands.back(), columns.back()[row]);
    };
    std::vector<Bits> wanted(columns[0].size());
    for (std::size_t row = 0; row < wanted.size(); ++row) {
      wanted[row] = encode(operation.result, cases.answers[n](first(row), last(row)));
    }
    const auto same = [&](Bits a, Bits b) {
      return a == b ||
             (std::isnan(decode(operation.result, a)) && std::isnan(decode(operation.result, b)));
    };
    for (const auto& [version, loops] : versions) {
      const std::vector<Bits> got = loops->run(n, columns);
      const std::size_t row = std::ranges::mismatch(got, wanted, same).in1 - got.begin();
      EXPECT_EQ(row, got.size()) << operation.name << " on " << version << ": " << std::hexfloat
                                 << first(row) << ", " << last(row) << " gave "
                                 << decode(operation.result, got[row]) << ", not "
                                 << decode(operation.result, wanted[row]);
    }
  }
}

TEST(Operations, CastsRoundOnceSaturateAndWrap) { check(casts()); }

TEST(Operations, ArithmeticMatchesScalarCode) { check(arithmetic()); }

TEST(Operations, ConstantOperandsChangeNoResult) { check(with_constants()); }

TEST(Operations, NarrowFloatsConvertOverTheirWholeRange) {
  Cases cases;
  for (const DType narrow : {f16, bf16}) {
    cases.add(operation_of(Op::cast, narrow, 1, f32), [](Real a, Real) { return a; });
    cases.add(operation_of(Op::cast, f32, 1, narrow), [](Real a, Real) { return a; });
  }
  check(cases, [](const std::vector<DType>& types) {
    std::vector<Bits> values(1 << 16);
    for (Bits n = 0; n < values.size(); ++n) values[n] = types[0] == f32 ? n * 0x10001 : n;
    return std::vector<std::vector<Bits>>{values};
  });
}

/// The functions that assembly calls.
std::set<std::string> callees(const std::string& assembly) {
  std::set<std::string> names;
  std::istringstream words(assembly);
  for (std::string word; words >> word;) {
    if ((word == "callq" || word == "bl") && words >> word) {
      names.insert(word.substr(0, word.find_first_of("@.")));
    }
  }
  return names;
}

TEST(Operations, OtherTargetsCompileAndCallOnlyWhatTheLoaderHas) {
  std::vector<Operation> operations = casts().operations;
  std::ranges::copy(arithmetic().operations, std::back_inserter(operations));
  // These have vector formulas for their whole range. Any other calls the C library.
  const std::set<std::string> never_called = {
      "atan2f", "erff",   "exp",    "expf",   "exp2",  "exp2f",  "expm1",  "expm1f", "log",
      "logf",   "log1p",  "log1pf", "log2",   "log2f", "powf",   "tanh",   "tanhf",  "asin",
      "asinf",  "acos",   "acosf",  "atan",   "atanf", "sinh",   "sinhf",  "cosh",   "coshf",
      "asinh",  "asinhf", "acosh",  "acoshf", "atanh", "atanhf", "hypot",  "hypotf", "cbrt",
      "cbrtf",  "log10",  "log10f", "erfc",   "erfcf", "lgamma", "lgammaf"};
  std::set<std::string> known = {"fmod", "fmodf", "lgamma_r"};
  for (const DType type : {f64, f32}) {
    for (const Op op : ir::kAllOps) {
      if (class_of(op) != ir::OpClass::math) continue;
      operations.push_back(operation_of(op, type, traits(op).arity, type));
      const std::string symbol = std::string(name_of(op)) + (type == f32 ? "f" : "");
      EXPECT_TRUE(is_runtime_symbol(symbol)) << symbol;
      if (!never_called.contains(symbol)) known.insert(symbol);
    }
  }
  for (const char* name : {"avx512", "neon"}) {
    const Target target = find_target(name);
    std::set<std::string> called = known;
    if (target.isa != Isa::neon) called.insert("lgammal_r");
    EXPECT_EQ(callees(compile(target, target.vector_bytes / 4, operations, Output::assembly)),
              called)
        << name;
  }
}

}  // namespace
}  // namespace kiln::cpu::test
