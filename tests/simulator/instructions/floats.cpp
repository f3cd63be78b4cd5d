// Floating-point arithmetic. An approximate instruction gives the correctly rounded result.

#include <cfenv>

#include "tests/simulator/instructions/decoder.h"

namespace simulator {
namespace {

// A formula from a function of up to three numbers. The 16-bit types are computed as doubles, which
// have so many more bits that rounding twice does no harm.
template <class Function>
Formula on_numbers(Type type, Function f) {
  if (type == ptx::kF32) {
    return lanewise([=](Word a, Word b, Word c) {
      return bits_of(static_cast<float>(f(as_float(a), as_float(b), as_float(c))));
    });
  }
  return lanewise(
      [=](Word a, Word b, Word c) { return bits_of(f(as_double(a), as_double(b), as_double(c))); });
}

Formula with_rounding(Formula inner, Rounding rounding) {
  if (rounding == Rounding::kNearestEven) return inner;
  const int mode = rounding == Rounding::kZero   ? FE_TOWARDZERO
                   : rounding == Rounding::kDown ? FE_DOWNWARD
                                                 : FE_UPWARD;
  return [=](Lanes& result, const Inputs& inputs) {
    std::fesetround(mode);
    inner(result, inputs);
    std::fesetround(FE_TONEAREST);
  };
}

// A product of 16-bit numbers is exact, but its sum may be too long for a double. Rounding that to
// odd keeps a later rounding right.
double fused_to_odd(double a, double b, double c) {
  const double product = a * b;
  const double sum = product + c;
  const double part = sum - product;
  const double error = (product - (sum - part)) + (c - part);
  if (!std::isfinite(sum) || error == 0 || (bits_of(sum) & 1)) return sum;
  return std::nextafter(sum, error > 0 ? HUGE_VAL : -HUGE_VAL);
}

template <class T>
T extreme(T a, T b, bool greatest, bool keeps_nan) {
  if (std::isunordered(a, b)) return keeps_nan ? a + b : std::isnan(a) ? b : a;
  const bool less = a == b ? std::signbit(a) : a < b;
  return less == greatest ? b : a;
}

struct Operation {
  int inputs = 0;
  Formula formula;
};

Operation approximation(Decoder& d, Type type) {
  static const std::map<std::string_view, double (*)(double)> kFunctions = {
      {"ex2", [](double x) { return std::exp2(x); }},
      {"lg2", [](double x) { return std::log2(x); }},
      {"sin", [](double x) { return std::sin(x); }},
      {"cos", [](double x) { return std::cos(x); }},
      {"tanh", [](double x) { return std::tanh(x); }},
      {"rsqrt", [](double x) { return 1 / std::sqrt(x); }},
  };
  const auto found = kFunctions.find(d.opcode);
  if (found == kFunctions.end()) return {};
  d.expect("approx");
  return {1, on_numbers(type, [f = found->second](double a, double, double) { return f(a); })};
}

Operation arithmetic(Decoder& d, Type type) {
  const std::string_view op = d.opcode;
  if (op == "add") return {2, on_numbers(type, [](auto a, auto b, auto) { return a + b; })};
  if (op == "sub") return {2, on_numbers(type, [](auto a, auto b, auto) { return a - b; })};
  if (op == "mul") return {2, on_numbers(type, [](auto a, auto b, auto) { return a * b; })};
  if (op == "fma" || op == "mad") {
    if (type.bits == 16) return {3, on_numbers(type, fused_to_odd)};
    return {3, on_numbers(type, [](auto a, auto b, auto c) { return std::fma(a, b, c); })};
  }
  if (op == "div") {
    // It multiplies by a reciprocal, which is flushed to zero if it is subnormal.
    if (d.accept("approx")) {
      return {2, on_numbers(type, [](auto a, auto b, auto) {
                return std::abs(b) > 0x1p126 ? a * std::copysign(decltype(b){0}, b) : a / b;
              })};
    }
    d.accept("full");
    return {2, on_numbers(type, [](auto a, auto b, auto) { return a / b; })};
  }
  if (op == "rcp" || op == "sqrt") {
    d.accept("approx");
    if (op == "rcp") return {1, on_numbers(type, [](auto a, auto, auto) { return 1 / a; })};
    return {1, on_numbers(type, [](auto a, auto, auto) { return std::sqrt(a); })};
  }
  if (op == "min" || op == "max") {
    const bool greatest = op == "max";
    const bool keeps_nan = d.accept("NaN");
    // A missing third input repeats the first.
    return {d.operand_count() == 4 ? 3 : 2, on_numbers(type, [=](auto a, auto b, auto c) {
              return extreme(extreme(a, b, greatest, keeps_nan), c, greatest, keeps_nan);
            })};
  }
  return approximation(d, type);
}

Operation sign_change(const Decoder& d, Type type) {
  const Word sign = Word{1} << (type.bits - 1);
  if (d.opcode == "neg") return {1, lanewise([=](Word a) { return a ^ sign; })};
  if (d.opcode == "abs") return {1, lanewise([=](Word a) { return a & ~sign; })};
  if (d.opcode != "copysign") return {};
  return {2, lanewise([=](Word a, Word b) { return (a & sign) | (b & ~sign); })};
}

Operation on_elements(Decoder& d, Type type) {
  Operation operation = sign_change(d, type);
  if (operation.formula) return operation;
  operation = arithmetic(d, type);
  if (!operation.formula) return operation;
  const Rounding rounding = d.rounding().value_or(Rounding::kNearestEven);
  operation.formula = with_rounding(operation.formula, rounding);
  if (type.bits == 16) {
    operation.formula = around(
        operation.formula, [=](Word a) { return bits_of(widen(a, type)); },
        [=](Word a) { return narrow(as_double(a), type, rounding); });
  }
  return operation;
}

}  // namespace

bool decode_float(Decoder& d) {
  if (!d.on_floats()) return false;
  const Type type = d.type();
  const Type element = type.element();
  auto [count, formula] = on_elements(d, element);
  if (!formula) d.fail("unknown opcode");

  if (d.accept("ftz")) {
    // In f64 this marks the rough reciprocals, which read and write only the upper word.
    const Word kept = type.bits == 64 ? ~low_bits(32) : ~Word{0};
    const auto flushed = [=](Word a) { return flush(a & kept, element); };
    formula = around(formula, flushed, flushed);
  }
  if (const std::string_view limit = d.accept_any({"sat", "relu"}); !limit.empty()) {
    formula = around(formula, std::identity(), [=, saturates = limit == "sat"](Word a) {
      const double value = widen(a, element);
      return narrow(saturates ? saturate(value) : value <= 0 ? 0 : value, element);
    });
  }
  d.compute_elements(type, count, formula);
  return true;
}

}  // namespace simulator
