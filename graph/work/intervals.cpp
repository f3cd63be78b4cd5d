#include "graph/work/intervals.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <vector>

#include "ir/algebra/build.h"
#include "ir/memo.h"
#include "support/types.h"

namespace kiln::analysis {
namespace {

using ir::Op;

constexpr int kMostBoxes = 1 << 19;

Interval any_value(DType type) {
  if (is_float(type)) return {-0x1p64, 0x1p64};
  return {static_cast<double>(lowest_integer(type)), static_cast<double>(highest_number(type))};
}

Interval truth(bool always, bool sometimes) { return {always ? 1.0 : 0.0, sometimes ? 1.0 : 0.0}; }

Interval corners(Interval a, Interval b, double (*function)(double, double)) {
  const auto [low, high] = std::minmax({function(a.low, b.low), function(a.low, b.high),
                                        function(a.high, b.low), function(a.high, b.high)});
  return {low, high};
}

Interval remainder(Interval a, Interval b) {
  const double base = std::floor(a.low / b.low) * b.low;
  if (b.length() == 1 && a.high - base < b.low) return {a.low - base, a.high - base};
  return {0, b.high - 1};
}

Interval equality(Interval a, Interval b) {
  return truth(a.low == b.high && a.high == b.low, a.low <= b.high && b.low <= a.high);
}

Interval negation(Interval a) { return {1 - a.high, 1 - a.low}; }

class Evaluator {
 public:
  Evaluator(std::span<const Interval> box, std::span<const std::int64_t> sizes)
      : box_(box), sizes_(sizes) {}

  Interval operator()(const Expr& expr) {
    return known_(expr, [&] { return evaluate(expr); });
  }

 private:
  static Interval point(long double value) {
    return {static_cast<double>(value), static_cast<double>(value)};
  }

  Interval evaluate(const Expr& expr) {
    const Interval any = any_value(expr->type);
    if (is_float(expr->type)) return any;
    const Interval interval = without_wrapping(expr, any);
    return interval.low < any.low || interval.high > any.high ? any : interval;
  }

  Interval without_wrapping(const Expr& expr, Interval any) {
    if (expr->op == Op::constant) return point(number_of(expr->type, expr->value));
    if (expr->op == Op::size) return point(sizes_[expr->value]);
    if (expr->op == Op::index) return box_[expr->value];
    if (expr->operands.empty() || expr->op == Op::read || expr->op == Op::load) return any;

    const Interval a = (*this)(expr[0]);
    const Interval b = expr->operands.size() > 1 ? (*this)(expr[1]) : a;
    switch (expr->op) {
      case Op::cast: return expr->type == boolean ? negation(equality(a, {})) : a;
      case Op::where: {
        const Interval c = (*this)(expr[2]);
        if (a.length() == 1) return a.low == 1 ? b : c;
        return {std::min(b.low, c.low), std::max(b.high, c.high)};
      }
      case Op::neg: return {-a.high, -a.low};
      case Op::abs: return {std::max({a.low, -a.high, 0.0}), std::max(-a.low, a.high)};
      case Op::add: return {a.low + b.low, a.high + b.high};
      case Op::sub: return {a.low - b.high, a.high - b.low};
      case Op::mul: return corners(a, b, [](double x, double y) { return x * y; });
      case Op::div:
        return b.low > 0 ? corners(a, b, [](double x, double y) { return std::floor(x / y); })
                         : any;
      case Op::mod: return b.low > 0 ? remainder(a, b) : any;
      case Op::bit_and: return b.low >= 0 ? Interval{0, b.high} : any;
      case Op::logical_and:
      case Op::min: return {std::min(a.low, b.low), std::min(a.high, b.high)};
      case Op::logical_or:
      case Op::max: return {std::max(a.low, b.low), std::max(a.high, b.high)};
      case Op::logical_not: return negation(a);
      case Op::less: return truth(a.high < b.low, a.low < b.high);
      case Op::less_equal: return truth(a.high <= b.low, a.low <= b.high);
      case Op::equal: return equality(a, b);
      case Op::not_equal: return negation(equality(a, b));
      default: return any;
    }
  }

  std::span<const Interval> box_;
  std::span<const std::int64_t> sizes_;
  ir::Memo<Interval> known_;
};

// Halves the box until the condition is settled in each piece, so only the border costs time.
double fraction_by_bisection(const Expr& condition, std::span<const Interval> whole,
                             std::span<const std::int64_t> sizes) {
  std::vector<int> axes;
  for (int axis = 0; axis <= condition->last_index; ++axis) {
    if (ir::uses(condition, axis)) axes.push_back(axis);
  }
  const auto volume = [&](std::span<const Interval> box) {
    double points = 1;
    for (const int axis : axes) points *= box[axis].length();
    return points;
  };
  if (volume(whole) == 0) return 0;

  double points = 0;
  std::deque<std::vector<Interval>> pieces = {{whole.begin(), whole.end()}};
  for (int made = 0; !pieces.empty(); pieces.pop_front()) {
    std::vector<Interval>& box = pieces.front();
    const Interval holds = interval_of(condition, box, sizes);
    if (holds.length() == 1 || volume(box) == 1) {
      points += holds.high * volume(box);
    } else if (made >= kMostBoxes) {
      std::vector<Interval> middle = box;
      for (Interval& interval : middle)
        interval.low = interval.high = std::floor((interval.low + interval.high) / 2);
      points += interval_of(condition, middle, sizes).high * volume(box);
    } else {
      const int axis = std::ranges::max(axes, {}, [&](int n) { return box[n].length(); });
      const double middle = std::floor((box[axis].low + box[axis].high) / 2);
      pieces.emplace_back(box)[axis].high = middle;
      pieces.emplace_back(std::move(box))[axis].low = middle + 1;
      made += 2;
    }
  }
  return points / volume(whole);
}

}  // namespace

Interval interval_of(const Expr& expr, std::span<const Interval> box,
                     std::span<const std::int64_t> sizes) {
  return Evaluator(box, sizes)(expr);
}

double fraction_where(std::span<const Expr> conditions, std::span<const Interval> box,
                      std::span<const std::int64_t> sizes) {
  // Conditions with no index in common are independent.
  std::vector<Expr> families;
  for (Expr joined : conditions) {
    const std::uint64_t indices = joined->indices;
    std::erase_if(families, [&](const Expr& family) {
      if ((family->indices & indices) == 0) return false;
      joined = ir::both(family, joined);
      return true;
    });
    families.push_back(joined);
  }
  double share = 1;
  for (const Expr& family : families) share *= fraction_by_bisection(family, box, sizes);
  return share;
}

}  // namespace kiln::analysis
