#include "planner/access_ranges.h"

#include <algorithm>
#include <cmath>

#include "ir/algebra/build.h"
#include "ir/formulas.h"
#include "ir/memo.h"

namespace kiln::planner {
namespace {

AccessRange hull(const AccessRange& a, const AccessRange& b) {
  if (a.weights != b.weights) return {};
  return {a.weights, std::min(a.low, b.low), std::max(a.high, b.high),
          a.exactly == b.exactly ? a.exactly : -1};
}

// Mirrors the interval arithmetic of lowering: what that cannot bound, this gives up on too.
class RangeFinder {
 public:
  RangeFinder(const Problem& problem, const Stage& stage, const AccessRanges& axes,
              std::size_t root_axes)
      : problem_(problem),
        extents_(typical_extents(problem, stage)),
        axes_(axes),
        root_axes_(root_axes) {}

  [[nodiscard]] AccessRange of(const Expr& coordinate) const {
    return known_(coordinate, [&] { return of_sum(coordinate); });
  }

 private:
  [[nodiscard]] AccessRange of_sum(const Expr& coordinate) const {
    if (coordinate->op == Op::index) return axes_[coordinate->value];
    if (!is_exact(coordinate)) return {};
    const ir::Affine sum(coordinate);
    AccessRange total = fixed(static_cast<double>(sum.constant), static_cast<double>(sum.constant));
    for (const auto& [atom, factor] : sum.terms) {
      const AccessRange part = scaled(of_atom(atom), static_cast<double>(factor));
      if (part.weights.empty()) return {};
      std::ranges::transform(total.weights, part.weights, total.weights.begin(), std::plus());
      total.low += part.low;
      total.high += part.high;
    }
    return total;
  }

  [[nodiscard]] AccessRange fixed(double low, double high) const {
    return {std::vector<double>(root_axes_), low, high};
  }

  static AccessRange scaled(AccessRange range, double factor) {
    for (double& weight : range.weights) weight *= factor;
    return {range.weights, std::min(range.low * factor, range.high * factor),
            std::max(range.low * factor, range.high * factor)};
  }

  static bool is_size(const Expr& expr) { return ir::is_size_arithmetic(expr); }
  [[nodiscard]] double value(const Expr& size) const {
    return static_cast<double>(typical_value(problem_, size));
  }

  [[nodiscard]] AccessRange of_atom(const Expr& atom) const {
    if (is_size(atom)) return fixed(value(atom), value(atom));
    if (atom->op == Op::index) {
      const AccessRange& axis = axes_[atom->value];
      return axis.weights.empty() ? fixed(0, static_cast<double>(extents_[atom->value] - 1)) : axis;
    }
    if (atom->operands.size() != 2) return {};
    if (atom->op == Op::min || atom->op == Op::max)
      return is_size(atom[0]) ? of(atom[1]) : is_size(atom[1]) ? of(atom[0]) : AccessRange();
    if (!is_size(atom[1]) || value(atom[1]) <= 0) return {};
    if (atom->op == Op::mul) return scaled(of(atom[0]), value(atom[1]));
    if (atom->op == Op::div) return scaled(of(atom[0]), 1 / value(atom[1]));
    return atom->op == Op::mod ? fixed(0, value(atom[1]) - 1) : AccessRange();
  }

  const Problem& problem_;
  Widths extents_;
  const AccessRanges& axes_;
  std::size_t root_axes_;
  mutable ir::Memo<AccessRange> known_;
};

}  // namespace

double AccessRange::width(const Widths& block, std::int64_t extent) const {
  double span = weights.empty() ? static_cast<double>(extent) : 1 + high - low;
  for (std::size_t axis = 0; axis < weights.size(); ++axis)
    span += std::abs(weights[axis]) * static_cast<double>(block[axis] - 1);
  return std::min(std::ceil(span), static_cast<double>(extent));
}

void widen(AccessRanges& ranges, const AccessRanges& more) {
  if (ranges.empty()) ranges = more;
  std::ranges::transform(ranges, more, ranges.begin(), hull);
}

std::map<int, AccessRanges> ranges_of_reads(const Problem& problem, const Stage& stage,
                                            const AccessRanges& axes, std::size_t root_axes) {
  const RangeFinder finder(problem, stage, axes, root_axes);
  std::map<int, AccessRanges> reads;
  for (const Expr& read : reads_in(stage.expressions())) {
    AccessRanges ranges;
    for (const Expr& coordinate : read->operands) ranges.push_back(finder.of(coordinate));
    widen(reads[static_cast<int>(read->value)], ranges);
  }
  return reads;
}

}  // namespace kiln::planner
