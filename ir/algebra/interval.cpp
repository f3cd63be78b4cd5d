#include "ir/algebra/interval.h"

#include "ir/algebra/build.h"
#include "ir/memo.h"

namespace kiln::ir {
namespace {

class IntervalArithmetic {
 public:
  IntervalArithmetic(std::span<const Range> box, bool allow_loads)
      : box_(box), allow_loads_(allow_loads) {}

  Interval of(const Expr& expr) {
    return known_(expr, [&] { return of_sum(expr); });
  }

 private:
  Interval of_sum(const Expr& expr) {
    if (const Expr point = as_point(expr)) return {point, point};
    if (!is_exact(expr)) return {};
    const Affine sum(expr);
    Interval total{integer(sum.constant), integer(sum.constant)};
    for (const auto& [atom, factor] : sum.terms) {
      Interval part = of_atom(atom);
      if (factor < 0) std::swap(part.low, part.high);
      total.low = total.low && part.low ? total.low + part.low * factor : Expr();
      total.high = total.high && part.high ? total.high + part.high * factor : Expr();
    }
    return total;
  }

  Expr as_point(const Expr& expr) {
    if (is_data_free(expr)) return expr->last_index < 0 ? expr : Expr();
    if (!allow_loads_) return {};
    std::vector<Expr> values;
    for (int n = 0; n < std::ssize(box_); ++n) {
      if (uses(expr, n) && as_integer(box_[n].end - box_[n].begin) != 1) return {};
      values.push_back(box_[n].begin);
    }
    return substituting(std::move(values))(expr);
  }

  Interval of_atom(const Expr& atom) {
    if (atom->op == Op::index) return {box_[atom->value].begin, box_[atom->value].end - 1};
    if (const Expr point = as_point(atom)) return {point, point};
    switch (atom->op) {
      case Op::min:
      case Op::max: return of_clamp(atom->op, of(atom[0]), of(atom[1]));
      case Op::where: {
        const Interval a = of(atom[1]);
        const Interval b = of(atom[2]);
        return {a.low && b.low ? min(a.low, b.low) : Expr(),
                a.high && b.high ? max(a.high, b.high) : Expr()};
      }
      case Op::mul:
      case Op::div: {
        // Scaling by what is not negative keeps the order.
        if (atom[1]->last_index >= 0 || !is_data_free(atom[1]) || rough_range(atom[1]).low < 0)
          return {};
        const Interval a = of(atom[0]);
        const auto scaled = [&](const Expr& end) {
          return end ? build(atom->op, i64, {end, atom[1]}) : end;
        };
        return {scaled(a.low), scaled(a.high)};
      }
      case Op::mod:
        if (as_integer(atom[1]) > 0) return {integer(0), atom[1] - 1};
        return {};
      default: return {};
    }
  }

  static Interval of_clamp(Op op, const Interval& a, const Interval& b) {
    const auto combine = [&](const Expr& x, const Expr& y, bool one_is_enough) {
      if (x && y) return build(op, i64, {x, y});
      if (!one_is_enough) return Expr();
      return x ? x : y;
    };
    return {combine(a.low, b.low, op == Op::max), combine(a.high, b.high, op == Op::min)};
  }

  std::span<const Range> box_;
  bool allow_loads_;
  Memo<Interval> known_;
};

}  // namespace

Interval interval_of(const Expr& expr, std::span<const Range> box, bool allow_loads) {
  return IntervalArithmetic(box, allow_loads).of(expr);
}

}  // namespace kiln::ir
