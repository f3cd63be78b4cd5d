#include "tests/programs/random_terms.h"

#include <algorithm>

#include "ir/op.h"
#include "support/types.h"

namespace kiln::testing {
namespace {

// Calls that are mostly inside each function's domain, since a NaN hides what follows it. A math
// function of ir/ops.def that has none written out here gets one from its traits.
std::vector<std::string> math_forms() {
  std::vector<std::string> forms = {"exp(min($0, 8) * 0.25)",
                                    "exp(-abs($0))",
                                    "exp2(clamp($0, -9, 9))",
                                    "expm1(min($0, 2))",
                                    "log(abs($0) + 1.5)",
                                    "log2(abs($0) + 2.0)",
                                    "log1p(abs($0))",
                                    "sqrt(abs($0))",
                                    "rsqrt(abs($0) + 0.5)",
                                    "pow(abs($0) + 0.5, 0.75)",
                                    "sin($0)",
                                    "cos($0)",
                                    "tanh($0)",
                                    "erf($0)",
                                    "asin(clamp($0 * 0.25, -1, 1))",
                                    "acos(clamp($0 * 0.25, -1, 1))",
                                    "atanh(clamp($0 * 0.25, -0.9, 0.9))",
                                    "acosh(abs($0) + 1.0)",
                                    "sinh(min(abs($0), 9))",
                                    "cosh(min(abs($0), 9))",
                                    "sigmoid($0)",
                                    "silu($0)",
                                    "gelu($0)",
                                    "gelu_tanh($0)",
                                    "sqrt($0)",
                                    "log($0)"};
  for (const ir::Op op : ir::kAllOps) {
    const ir::OpTraits& row = traits(op);
    const std::string call = std::string(row.name) + "(";
    const auto calls_it = [&](const std::string& form) { return form.starts_with(call); };
    if (row.op_class != ir::OpClass::math || std::ranges::any_of(forms, calls_it)) continue;
    forms.push_back(call + (row.curve == ir::Curve::positive_domain ? "abs($0) + 0.5" : "$0") +
                    (row.arity == 2 ? ", $1)" : ")"));
  }
  return forms;
}

}  // namespace

Axes RandomTerms::some(const Axes& axes, int percent, std::size_t fewest) {
  Axes left_out;
  for (const Axis& axis : dice_.shuffled(axes)) {
    if (axes.size() - left_out.size() > fewest && !dice_.percent(percent)) left_out.push_back(axis);
  }
  return axes - left_out;
}

Term RandomTerms::operand(const Axes& axes) {
  for (const Stored& tensor : dice_.shuffled(writer_.tensors())) {
    // Axes of equal extent stand in for each other, which gives transposes and Gram matrices.
    Axes unused = dice_.shuffled(axes);
    Axes at;
    for (const Axis& dimension : tensor.axes) {
      const auto match = std::ranges::find(unused, dimension.extent, &Axis::extent);
      if (match == unused.end()) break;
      at.push_back(*match);
      unused.erase(match);
    }
    if (unused.empty() && at.size() == tensor.axes.size() && dice_.percent(30)) {
      return {fill("$0($1)", {tensor.name, names(at)}), axes};
    }
  }
  const Axes layout = dice_.percent(35) ? dice_.shuffled(axes) : axes;
  if (!axes.empty() && dice_.percent(20)) return {twisted_read(layout), axes};
  return {writer_.input(layout, writer_.element_type()).read().text, axes};
}

// A read of a new input, with one position that is more than an index.
std::string RandomTerms::twisted_read(const Axes& axes) {
  struct Twist {
    std::string position;
    std::string extent;
    std::int64_t length;
  };
  const Axis axis = dice_.pick(axes);
  const std::int64_t n = axis.length;
  const std::int64_t c = dice_.pick<std::int64_t>({2, 2, 3, 4, 8, 16});
  const Twist twist = dice_.pick<Twist>({
      {"$1 - 1 - $0", "$1", n},
      {"$0 + $2", "$1 + $2", n + c},
      {"2 * $0 + 1", "2 * ($1)", 2 * n},
      {"3 * $0", "3 * ($1)", 3 * n},
      {"$0 / $2", "($1 + $2 - 1) / $2", (n + c - 1) / c},
      {"$0 % $2", "$2", c},
      {"($0 - $2) % ($1)", "$1", n},
      {"min($0, $2 - 1)", "$2", c},
      {"$0 ^ 1", "$1 + 1", n + 1},
  });
  const auto expand = [&](const std::string& pattern) {
    return fill(pattern, {axis.name, axis.extent, std::to_string(c)});
  };
  Axes dimensions = axes;
  const Axis moved = {"", expand(twist.extent), twist.length};
  std::ranges::replace(dimensions, axis, moved);
  return writer_.input(dimensions, writer_.element_type()).read({moved}, {expand(twist.position)});
}

std::string RandomTerms::literal() {
  return dice_.word(
      {"0", "1", "1", "2", "2", "3", "(-1)", "(-2)", "5", "0.5", "0.25", "(-1.5)", "0.1"});
}

std::string RandomTerms::mask(const Axes& axes) {
  if (dice_.percent(25)) {
    // A tensor of its own, in one of the forms that exported models give it.
    const auto [stored, tested] =
        dice_.pick<std::pair<std::string, std::string>>({{"$0", "$0"},
                                                         {"(!$0)", "(!$0)"},
                                                         {"cast(u8, $0)", "($0 != 0)"},
                                                         {"(1 - cast(i32, $0))", "($0 < 1)"},
                                                         {"where($0, 1.0, 0.0)", "($0 > 0.5)"},
                                                         {"where($0, 0, -inf)", "($0 != -inf)"}});
    return fill(tested, {writer_.define({fill(stored, {mask(axes)}), axes}).read().text});
  }
  if (axes.empty() || dice_.percent(25)) {
    return fill("($0 $1 $2)",
                {operand(some(axes, 70)).text, dice_.word({"<", "<=", ">", ">=", "==", "!="}),
                 dice_.word({"0", "1"})});
  }
  if (dice_.percent(15)) {
    return fill(dice_.word({"($0 && $1)", "($0 && $1)", "($0 || $1)", "($0 && !$1)"}),
                {mask(axes), mask(axes)});
  }
  // The last axis is the one that a caller reduces over.
  const Axis& j = axes.back();
  const Axes rest = axes - Axes{j};
  if (dice_.percent(25)) {
    const Stored bound = writer_.positions(some(rest, 50), j.length + 1);
    return fill("($0 $1 $2)", {j.name, dice_.word({"<", "<", "<=", ">="}), bound.read().text});
  }
  const std::string c = std::to_string(dice_.pick<int>({1, 2, 3, 8, 20}));
  if (rest.empty() || dice_.percent(20)) {
    return fill(
        dice_.word({"($0 < $1)", "($0 >= $1)", "($0 % 3 != 1)", "($0 == $1)", "($0 < $2 - $1)"}),
        {j.name, c, j.extent});
  }
  const std::string pattern =
      dice_.word({"($0 <= $1)", "($0 <= $1)", "($1 >= $0)", "($0 < $1)", "($0 >= $1)",
                  "(!($0 > $1))", "($0 <= $1 + $2)", "($0 <= $1 && $1 - $0 < $2)",
                  "(abs($1 - $0) <= $2)", "($0 != $1)", "($0 / $2 == $1 / $2)", "(2 * $0 <= $1)"});
  return fill(pattern, {j.name, dice_.pick(rest).name, c});
}

std::string RandomTerms::cast(DType type, const std::string& text) {
  return fill("cast($0, $1)", {std::string(to_string(type)), text});
}

Term RandomTerms::as_float(const Term& x) {
  return is_float(writer_.type_of(x)) ? x
                                      : Term{cast(dice_.percent(85) ? f32 : f64, x.text), x.axes};
}

Term RandomTerms::as_integer(const Term& x) {
  if (!is_float(writer_.type_of(x))) return x;
  return {cast(dice_.pick<DType>({i32, i32, i64, i16, i8, u8, u16, u32, u64}), x.text), x.axes};
}

std::string RandomTerms::either_way(const std::string& a, const std::string& symbol,
                                    const std::string& b) {
  return fill(dice_.percent(50) ? "($0 $1 $2)" : "($2 $1 $0)", {a, symbol, b});
}

// A second operand for `x`.
std::string RandomTerms::other(const Term& x, int depth) {
  if (dice_.percent(25)) return literal();
  if (!x.axes.empty() && dice_.percent(12)) {
    return fill(dice_.word({"$0", "($0 % 4)", "($0 - $1)", "($2)", "($0 / 3)"}),
                {dice_.pick(x.axes).name, dice_.pick(x.axes).name, dice_.pick(x.axes).extent});
  }
  const bool reuses_x = dice_.percent(15) && x.text.size() < 100;
  return pointwise(reuses_x ? x : operand(some(x.axes, 65)), depth - 1).text;
}

std::string RandomTerms::bitcast(const Term& x) {
  const DType from = dice_.percent(50) ? writer_.type_of(x) : writer_.any_type();
  std::vector<DType> types;
  for (const DType type : kAllTypes) {
    if (size_of(type) == size_of(from) && type != boolean) types.push_back(type);
  }
  return fill("bitcast($0, $1)", {std::string(to_string(dice_.pick(types))),
                                  cast(from == boolean ? u8 : from, x.text)});
}

std::string RandomTerms::random_number(const Axes& axes) {
  const auto integer = [&] {
    return dice_.percent(50) ? dice_.word({"0", "5", "0xfedcba9876543210"})
                             : writer_.positions(some(axes, 10), 1000).read().text;
  };
  std::string counter = dice_.word({"0", "0", "1", "(-7)"});
  for (const Axis& axis : dice_.percent(25) ? dice_.shuffled(axes) : axes)
    counter = fill("($0 * ($1) + $2)", {counter, axis.extent, axis.name});
  return fill(dice_.word({"random_uniform(f32, $0)", "random_uniform(f64, $0)",
                          "random_normal(f32, $0)", "random_normal(f64, $0)",
                          "(random_bits(u32, $0) % 5)", "(random_bits(u64, $0) >> 62)"}),
              {fill("$0, $1, $2", {integer(), counter, integer()})});
}

std::string RandomTerms::function_of(const Term& x, int depth) {
  if (dice_.percent(45)) {
    return fill(dice_.word({"(-$0)", "abs($0)", "relu($0)", "relu($0)", "clamp($0, -2, 2)",
                            "floor($0 * 0.5)", "ceil($0 * 0.25)", "round($0 * 0.5)", "pow($0, 2)",
                            "isnan($0)", "(!$0)", "trunc($0 * 0.5)", "sign($0)", "isinf($0)",
                            "copysign(pi, $0)"}),
                {x.text});
  }
  static const std::vector<std::string> kForms = math_forms();
  const std::string form = dice_.word(kForms);
  const bool is_binary = form.find("$1") != std::string::npos;
  return fill(form, {x.text, is_binary ? other(x, depth) : ""});
}

Term RandomTerms::pointwise(const Term& x, int depth) {
  if (depth <= 0) return x;
  const Term inner = pointwise(x, dice_.percent(60) ? depth - 1 : 0);
  const std::string& a = inner.text;
  const std::int64_t roll = dice_.between(0, 99);
  std::string text;
  if (roll < 6) {
    // What a fused product, a reciprocal or a value that is computed in two ways would change.
    text = fill(dice_.word({"($0 * $1 + $2)", "($2 - $0 * $1)", "fma($0, $1, $2)",
                            "sqrt($0 * $1 - $0 * $1)", "($0 - $0 + $1)", "($0 / $0)",
                            "floor($0 * 41 / 41)", "($0 / 0.3)", "($0 * 1e-39 / ($1 * 1e-40))"}),
                {as_float(inner).text, other(x, depth), other(x, depth)});
  } else if (roll < 35) {
    const std::string symbol = dice_.word({"+", "+", "-", "*", "*"});
    text = either_way(a, symbol, other(x, depth));
  } else if (roll < 42) {
    text =
        fill(dice_.word({"($0 / (abs($1) + 1))", "($0 / $1)", "($0 % $1)", "($0 / 4)", "($0 % 3)"}),
             {a, other(x, depth)});
  } else if (roll < 49) {
    text = fill(dice_.word({"min($0, $1)", "max($0, $1)", "max($1, $0)"}), {a, other(x, depth)});
  } else if (roll < 52) {
    text = fill(dice_.word({"($0 + $1)", "($0 * $1)", "where($1 < 0.5, $0, 0)"}),
                {a, random_number(x.axes)});
  } else if (roll < 70) {
    text = function_of(inner, depth);
  } else if (roll < 80) {
    text = fill(dice_.word({"where($2, $0, $1)", "where($2, $1, $0)", "where($2, $0, 0)"}),
                {a, other(x, depth), mask(dice_.shuffled(x.axes))});
  } else if (roll < 85) {
    text = fill(dice_.word({"where($0 > $1, 2, -1)", "($0 <= $1)", "($0 != 1 && $1 >= 0)",
                            "($0 == $1 || $2)"}),
                {a, other(x, depth), mask(x.axes)});
  } else if (roll < 92) {
    text = cast(writer_.any_type(), a);
  } else if (roll < 94) {
    text = bitcast(inner);
  } else {
    text = fill(dice_.word({"($0 & $1)", "($0 | $1)", "($0 ^ $1)", "(~$0)", "($0 << ($1 & 3))",
                            "($0 >> $1)", "($0 << $1)", "popcount($0)",
                            "((cast(u32, $0) - 2) / cast(u32, $1))",
                            "(cast(u64, $0) * 0x9e3779b97f4a7c15 >> $1)"}),
                {as_integer(inner).text, as_integer({other(x, depth), x.axes}).text});
  }
  return {text, x.axes};
}

}  // namespace kiln::testing
