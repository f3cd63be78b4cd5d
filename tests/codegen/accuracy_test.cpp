// The error of each math function against the C library's of a higher precision. KILN_SWEEP_STRIDE
// is the step between the f32 bit patterns tried; f64 and pow get a sixteenth as many arguments.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <numbers>
#include <random>

#include "codegen/llvm/vector_math.h"
#include "ir/scalar.h"
#include "tests/codegen/harness.h"

namespace kiln::cpu::test {
namespace {

using ir::Op;
using Real = long double;
using Columns = std::vector<std::vector<Bits>>;

constexpr double kAllowedUlps = 4;
constexpr Bits kBatch = 1 << 14;

Bits sweep_stride() {
  const char* setting = std::getenv("KILN_SWEEP_STRIDE");
  return setting != nullptr ? std::max(std::stoull(setting), 1ULL) : 32749;
}

std::vector<Op> math_functions(int arity) {
  std::vector<Op> ops;
  for (const Op op : ir::kAllOps) {
    if (class_of(op) == ir::OpClass::math && traits(op).arity == arity) ops.push_back(op);
  }
  return ops;
}

/// A result that is zero, infinite or NaN once rounded must be just that, as must the result for
/// such an argument. Only a value at the very edge of underflow may fall either way.
template <typename Float, typename Wide>
double error_in_ulps(Op op, Float x, Wide exact, Float got) {
  using Limits = std::numeric_limits<Float>;
  const auto rounded = static_cast<Float>(exact);
  if (std::isnan(rounded) || std::isnan(got)) {
    return std::isnan(rounded) == std::isnan(got) ? 0 : INFINITY;
  }
  const ir::Curve curve = traits(op).curve;
  const bool bounded = curve == ir::Curve::periodic || curve == ir::Curve::saturating;
  if (std::signbit(got) != std::signbit(rounded) || (bounded && std::abs(got) > 1)) return INFINITY;
  const bool borderline = std::abs((std::abs(exact) / Limits::denorm_min()) - Wide{0.5}) < 1e-6;
  const bool special = x == 0 || std::isinf(x) || std::isinf(rounded) || rounded == 0 || got == 0;
  if (special && !borderline) return got == rounded ? 0 : INFINITY;
  const int exponent = std::max(std::ilogb(exact), Limits::min_exponent - 1);
  return static_cast<double>(std::ldexp(std::abs(got - exact), Limits::digits - 1 - exponent));
}

/// Tracks one function's worst error on every target that runs here.
class Meter {
 public:
  Meter(Op op, DType type, bool scalar = false) : op_(op), type_(type) {
    const Operation operation = operation_of(op, type, traits(op).arity, type);
    for (const std::string& name : runnable_targets()) {
      const Target target = find_target(name);
      const int lanes = scalar ? 1 : target.vector_bytes / static_cast<int>(size_of(type));
      versions_.push_back({name, std::make_unique<Loops>(target, lanes, std::vector{operation})});
    }
  }

  void measure(const Columns& columns) {
    if (type_ == f32) {
      measure_as<float, std::uint32_t, double>(columns);
    } else {
      measure_as<double, Bits, Real>(columns);
    }
  }

  /// Returns a row of a table.
  std::string judge() const {
    std::string row = fmt::format("{:7}{}", ir::name_of(op_), to_string(type_));
    for (const Version& version : versions_) {
      EXPECT_LE(version.worst, kAllowedUlps)
          << ir::name_of(op_) << " on " << version.name << ": " << version.where;
      row += fmt::format("  {} {:.2f}", version.name, version.worst);
    }
    return row;
  }

 private:
  struct Version {
    std::string name;
    std::unique_ptr<Loops> loops;
    double worst = 0;
    std::string where;
  };

  template <typename Float, typename Word, typename Wide>
  void measure_as(const Columns& columns) {
    const auto number = [](Bits bits) { return std::bit_cast<Float>(static_cast<Word>(bits)); };
    Columns results;
    for (const Version& version : versions_) results.push_back(version.loops->run(0, columns));
    for (std::size_t row = 0; row < columns.front().size(); ++row) {
      const Float x = number(columns.front()[row]);
      const Float y = number(columns.back()[row]);
      // glibc's long double pow(-inf, -2^63) has the wrong sign.
      const Wide exact = op_ == Op::pow && std::isinf(x)
                             ? ir::math_function(op_, double{x}, double{y})
                             : ir::math_function(op_, Wide{x}, Wide{y});
      for (std::size_t n = 0; n < versions_.size(); ++n) {
        const Float got = number(results[n][row]);
        const double error = error_in_ulps(op_, x, exact, got);
        if (error <= versions_[n].worst) continue;
        versions_[n].worst = error;
        versions_[n].where = fmt::format("({:a}, {:a}) gave {:a}", x, y, got);
      }
    }
  }

  Op op_;
  DType type_;
  std::vector<Version> versions_;
};

/// Edge values, the thresholds of overflow and underflow, and the zeros and peaks of sin and cos.
std::vector<Bits> hard_arguments(DType type) {
  std::vector<Bits> arguments = edge_values(type);
  const auto add_around = [&](Real value) {
    for (Bits step = 0; step < 9; ++step) {
      arguments.push_back(encode(type, value) + step - 4);
      arguments.push_back(encode(type, -value) + step - 4);
    }
  };
  for (const Real power : {0.5L, 126.0L, 128.0L, 149.0L, 150.0L, 1022.0L, 1024.0L, 1075.0L}) {
    add_around(power);
    add_around(power * std::numbers::ln2_v<Real>);
  }
  // Where sinh and cosh overflow, and the zeros of lgamma and the ends of its pieces.
  for (const Real power : {129.0L, 1025.0L}) add_around(power * std::numbers::ln2_v<Real>);
  for (const Real value : {1.0L, 2.0L, 4.0L, 2.4570247382208006L, 0x1.96cc59109f405p+1L})
    add_around(value);
  for (Real n = 1; n < 0x1p32; n += std::floor(1 + (n / 16))) {
    add_around(n * std::numbers::pi_v<Real> / 2);
  }
  return arguments;
}

/// Gives `meter` the rows that `make_row` appends for 0 to count - 1.
void sweep(Meter& meter, std::size_t arity, Bits count,
           const std::function<void(Bits, Columns&)>& make_row) {
  for (Bits first = 0; first < count; first += kBatch) {
    Columns columns(arity);
    for (Bits n = first; n < std::min(count, first + kBatch); ++n) make_row(n, columns);
    meter.measure(columns);
  }
}

Bits pattern_count() { return (Bits{1} << 32) / sweep_stride(); }

/// Evenly over the exponents at which the functions do something interesting.
Real moderate(std::mt19937_64& random) {
  const Real fraction = decode(f64, encode(f64, 1) | (random() >> 12));
  return std::ldexp(random() % 2 == 0 ? fraction : -fraction, static_cast<int>(random() % 44) - 12);
}

class Accuracy : public testing::TestWithParam<Op> {};

TEST_P(Accuracy, F32) {
  Meter meter(GetParam(), f32);
  meter.measure({hard_arguments(f32)});
  const Bits stride = sweep_stride();
  sweep(meter, 1, pattern_count(), [&](Bits n, Columns& rows) { rows[0].push_back(n * stride); });
  fmt::print("{}\n", meter.judge());
}

TEST_P(Accuracy, F64) {
  Meter meter(GetParam(), f64);
  meter.measure({hard_arguments(f64)});
  std::mt19937_64 random(1);
  sweep(meter, 1, pattern_count() / 16, [&](Bits n, Columns& rows) {
    rows[0].push_back(n % 8 == 0 ? random() : encode(f64, moderate(random)));
  });
  fmt::print("{}\n", meter.judge());
}

TEST_P(Accuracy, Scalars) {
  for (const DType type : {f32, f64}) {
    Meter meter(GetParam(), type, true);
    meter.measure({hard_arguments(type)});
    meter.judge();
  }
}

std::string test_name(const testing::TestParamInfo<Op>& info) {
  return std::string(ir::name_of(info.param));
}

INSTANTIATE_TEST_SUITE_P(Math, Accuracy, testing::ValuesIn(math_functions(1)), test_name);

class BinaryAccuracy : public testing::TestWithParam<Op> {};

TEST_P(BinaryAccuracy, EdgesAndModerateValues) {
  for (const DType type : {f32, f64}) {
    Meter meter(GetParam(), type);
    const std::vector<Bits> edges = edge_values(type);
    for (const Bits x : edges) meter.measure({std::vector(edges.size(), x), edges});
    std::mt19937_64 random(1);
    sweep(meter, 2, pattern_count() / 16, [&](Bits /*n*/, Columns& rows) {
      for (std::vector<Bits>& column : rows) column.push_back(encode(type, moderate(random)));
    });
    fmt::print("{}\n", meter.judge());
  }
}

INSTANTIATE_TEST_SUITE_P(Math, BinaryAccuracy, testing::ValuesIn(math_functions(2)), test_name);

// Whether addend ± e^x or 2^x has the same bits through exp_beside as through the plain function.
void expect_same_sums(const Target& target, DType type, bool natural, double addend, int sign) {
  std::vector<Operation> operations(2, operation_of(Op::exp, type, 1, type));
  for (const bool beside : {false, true}) {
    operations[beside ? 1 : 0].emit = [=](std::span<const Value> x) {
      const Value power =
          beside ? exp_beside(addend, x[0], natural) : apply(natural ? Op::exp : Op::exp2, type, x);
      return apply(sign > 0 ? Op::add : Op::sub, type,
                   std::array{x[0].builder->real(addend, type), power});
    };
  }
  const Loops loops(target, target.vector_bytes / static_cast<int>(size_of(type)), operations);
  std::vector<Bits> arguments = edge_values(type);
  for (int n = -9000; n < 9000; ++n) arguments.push_back(encode(type, n / 8.0));
  const std::vector<Bits> plain = loops.run(0, {arguments});
  const std::vector<Bits> beside = loops.run(1, {arguments});
  for (std::size_t n = 0; n < arguments.size(); ++n) {
    if (std::isnan(decode(type, plain[n])) && std::isnan(decode(type, beside[n]))) continue;
    ASSERT_EQ(beside[n], plain[n]) << addend << " and " << decode(type, arguments[n]);
  }
}

TEST(Exponential, RaisingWhatIsLostInASumChangesNoBit) {
  for (const std::string& name : runnable_targets()) {
    for (const DType type : {f32, f64}) {
      for (const double addend : {1.0, -1.0, 0.0, 3.0, 0x1p-98, 0x1p-99, 0x1p-140, 0x1p127}) {
        expect_same_sums(find_target(name), type, true, addend, 1);
        expect_same_sums(find_target(name), type, false, addend, -1);
      }
    }
  }
}

TEST(PowerAccuracy, AnyExponent) {
  for (const DType type : {f32, f64}) {
    Meter meter(Op::pow, type);
    // Most random pairs overflow or underflow, so the exponent is derived from a wanted result.
    std::mt19937_64 random(1);
    sweep(meter, 2, pattern_count() / 16, [&](Bits n, Columns& rows) {
      const Real any = decode(f32, random());
      const Real x = decode(type, encode(type, n % 2 == 0 ? any : 1 + (moderate(random) / 0x1p30)));
      const Real y =
          ((static_cast<Real>(random() % 290'000) / 1000) - 155) / std::log2(std::abs(x));
      rows[0].push_back(encode(type, x));
      rows[1].push_back(encode(type, x < 0 ? std::rint(y) : y));
    });
    fmt::print("{}\n", meter.judge());
  }
}

TEST(SoftmaxWeight, IsOneAtZeroAndNeverSubnormal) {
  for (const std::string& name : runnable_targets()) {
    for (const bool natural : {false, true}) {
      Operation operation = operation_of(Op::exp, f32, 1, f32);
      operation.emit = [=](std::span<const Value> x) { return softmax_weight(x[0], natural); };
      const Loops loops(find_target(name), 4, {operation});
      std::vector<Bits> arguments = {encode(f32, 0), encode(f32, NAN), encode(f32, -INFINITY),
                                     encode(f32, -3e38)};
      for (int n = 1; n <= 160'000; ++n) arguments.push_back(encode(f32, n / -997.0));
      const std::vector<Bits> weights = loops.run(0, {arguments});
      EXPECT_EQ(decode(f32, weights[0]), 1);
      EXPECT_TRUE(std::isnan(decode(f32, weights[1])));
      for (std::size_t n = 2; n < arguments.size(); ++n) {
        const Real x = decode(f32, arguments[n]);
        const Real exact = natural ? std::exp(x) : std::exp2(x);
        const Real weight = decode(f32, weights[n]);
        if (weight == 0 && exact < 0x1p-100) continue;
        ASSERT_GT(weight, 0x1p-102) << name << " at " << x;
        ASSERT_LE(std::abs(weight - exact), exact * 0x1p-24 * (8 - 1.5 * x)) << name << " at " << x;
      }
    }
  }
}

TEST(Sine, NeverPassesOne) {
  // Every other argument is reduced to one of these, or to one that is far from the peak.
  Meter meter(Op::sin, f32);
  const Bits peak = encode(f32, std::numbers::pi / 2);
  sweep(meter, 1, 1 << 15, [&](Bits n, Columns& rows) { rows[0].push_back(peak + n - (1 << 14)); });
  meter.judge();
}

TEST(Sine, KeepsItsPrecisionAtEveryZero) {
  for (const Op op : {Op::sin, Op::cos}) {
    Meter meter(op, f32);
    const double first = op == Op::sin ? 1 : 0.5;
    // Up to the angle at which the C library takes over.
    sweep(meter, 1, static_cast<Bits>(0x1p20 / std::numbers::pi), [&](Bits n, Columns& rows) {
      rows[0].push_back(encode(f32, (first + static_cast<double>(n)) * std::numbers::pi));
    });
    meter.judge();
  }
}

TEST(Sine, DoesNotDependOnOtherLanes) {
  const Loops loops(find_target("host"), 2, {operation_of(Op::sin, f32, 1, f32)});
  std::vector<Bits> alone;
  std::vector<Bits> beside_huge;
  for (int n = 1; n <= 1000; ++n) {
    alone.insert(alone.end(), 2, encode(f32, n));
    beside_huge.insert(beside_huge.end(), {encode(f32, n), encode(f32, 1e30)});
  }
  alone = loops.run(0, {alone});
  beside_huge = loops.run(0, {beside_huge});
  for (std::size_t n = 0; n < alone.size(); n += 2) ASSERT_EQ(alone[n], beside_huge[n]);
}

}  // namespace
}  // namespace kiln::cpu::test
