#include "codegen/cuda/plan/interior.h"

#include <algorithm>
#include <vector>

#include "graph/contraction.h"
#include "graph/guarded_products.h"
#include "ir/algebra/affine.h"
#include "ir/algebra/build.h"
#include "ir/algebra/simplify.h"

namespace kiln::cuda::codegen {
namespace {

using ir::Op;
using tile::Compute;

// The first trip in which a test holds all over the block, or the first in which it no longer does.
struct Bound {
  Expr trip;
  bool is_end;

  bool operator==(const Bound&) const = default;
};

// The conditions under which a `where` does not give a constant.
std::vector<Expr> masks_in(const Compute& compute) {
  std::vector<Expr> masks;
  for (const Expr& choice : graph::find_all(Op::where, compute.expressions())) {
    const bool masks_else = choice[2]->op == Op::constant;
    if (!masks_else && choice[1]->op != Op::constant) continue;
    const Expr condition = graph::strictly_guarded(choice)[0];
    for (const Expr& mask : conjuncts(masks_else ? condition : opposite(condition)))
      masks.push_back(mask);
  }
  return masks;
}

// The tests of one computation.
class Tests {
 public:
  Tests(const Compute& compute, int trip, const ir::Facts& facts,
        const std::function<bool(int)>& is_steady)
      : compute_(compute),
        trip_(trip),
        facts_(facts),
        is_steady_(is_steady),
        widths_(widths_of(compute, facts)) {}

  // A product's staged operands are filled with zeros, so its edges need no test.
  [[nodiscard]] std::vector<Bound> bounds_wanted() const {
    std::vector<Bound> bounds;
    const auto add = [&](const std::optional<Bound>& bound) {
      if (bound) bounds.push_back(*bound);
    };
    for (const Expr& mask : masks_in(compute_)) add(bound_of_mask(mask));
    if (compute_.contraction || graph::summed_product(compute_.reduction)) return bounds;
    for (int axis = 0; axis < std::ssize(widths_); ++axis) {
      for (const Expr& limit : limits_of(compute_.axes[axis].range.end))
        add(bound_of_edge(axis, limit));
    }
    return bounds;
  }

  [[nodiscard]] Compute within(std::span<const Bound> bounds) const {
    const auto holds = [&](const std::optional<Bound>& bound) {
      return bound && std::ranges::count(bounds, *bound) > 0;
    };
    std::unordered_map<Expr, Expr> decided;
    for (const Expr& mask : masks_in(compute_)) {
      if (!holds(bound_of_mask(mask))) continue;
      decided[mask] = ir::truth(true);
      decided[opposite(mask)] = ir::truth(false);
    }
    Compute inside = compute_;
    ir::Rewriter decide([&](const Expr& node) {
      const auto found = decided.find(node);
      return found == decided.end() ? Expr() : found->second;
    });
    inside.rewrite(std::ref(decide));
    for (int axis = 0; axis < std::ssize(widths_); ++axis) {
      ir::Range& range = inside.axes[axis].range;
      Expr end;
      for (const Expr& limit : limits_of(range.end)) {
        const Expr own = holds(bound_of_edge(axis, limit)) ? range.begin + widths_[axis] : limit;
        end = end ? min(end, own) : own;
      }
      range.end = end;
    }
    return inside;
  }

 private:
  [[nodiscard]] std::optional<Bound> bound_of_edge(int axis, const Expr& limit) const {
    if (widths_[axis] == kUnbounded || !is_exact(limit)) return std::nullopt;
    return bound_of(compute_.axes[axis].range.begin + widths_[axis] - limit);
  }

  // It is tested at the corner of the block where it is nearest to failing.
  [[nodiscard]] std::optional<Bound> bound_of_mask(const Expr& mask) const {
    if ((mask->op != Op::less && mask->op != Op::less_equal) || !is_exact(mask[0]) ||
        !is_exact(mask[1]))
      return std::nullopt;
    Expr excess = mask[0] - mask[1] + (mask->op == Op::less ? 1 : 0);
    for (int axis = 0; axis < std::ssize(widths_); ++axis) {
      const int index = compute_.first_index + axis;
      if (!uses(excess, index)) continue;
      const auto& [begin, end] = compute_.axes[axis].range;
      const auto step = slope(excess, index);
      // A load is safe only at a point that the block has.
      const bool is_one_point = widths_[axis] == 1 && facts_.proves(less(begin, end));
      if (!is_one_point && !(step && as_integer(*step) && widths_[axis] < kUnbounded))
        return std::nullopt;
      const bool grows = !is_one_point && as_integer(*step) > 0;
      excess = substitute(excess, index, begin + (grows ? widths_[axis] - 1 : 0));
    }
    return bound_of(excess);
  }

  // Where `excess` is at most 0.
  [[nodiscard]] std::optional<Bound> bound_of(const Expr& excess) const {
    const auto is_known = [&](const Expr& load) {
      return is_steady_(static_cast<int>(load->value));
    };
    if (!is_exact(excess) || contains(excess, Op::require) || contains(excess, Op::accumulator) ||
        !std::ranges::all_of(graph::find_all(Op::load, {&excess, 1}), is_known))
      return std::nullopt;
    const std::int64_t step = ir::Affine(excess).factor_of(ir::index(trip_));
    const Expr rest = excess - ir::index(trip_) * step;
    if (step == 0 || uses(rest, trip_)) return std::nullopt;
    if (step < 0) return Bound{ceil_div(rest, -step), false};
    return Bound{(ir::integer(step) - rest) / step, true};
  }

  const Compute& compute_;
  int trip_;
  const ir::Facts& facts_;
  const std::function<bool(int)>& is_steady_;
  std::vector<std::int64_t> widths_;
};

}  // namespace

WholeBlock whole_block(const Compute& compute, const ir::Facts& facts) {
  Compute whole = compute;
  Expr condition = ir::truth(true);
  const std::vector<std::int64_t> widths = widths_of(compute, facts);
  for (std::size_t axis = 0; axis < widths.size(); ++axis) {
    auto& [begin, end] = whole.axes[axis].range;
    if (widths[axis] == kUnbounded) continue;
    for (const Expr& limit : limits_of(end))
      condition = both(condition, simplify(less_equal(begin + widths[axis], limit), facts));
    end = begin + widths[axis];
  }
  return {condition, std::make_shared<const Compute>(std::move(whole))};
}

std::optional<Interior> find_interior(const tile::Loop& loop,
                                      std::span<const Compute* const> computes,
                                      const ir::Facts& facts,
                                      const std::function<bool(int)>& is_steady) {
  const ir::Facts in_loop = inside(loop, facts);
  std::vector<Bound> bounds;
  for (const Compute* compute : computes)
    std::ranges::copy(Tests(*compute, loop.index, in_loop, is_steady).bounds_wanted(),
                      std::back_inserter(bounds));
  if (bounds.empty()) return std::nullopt;

  const Expr count = simplify(max(loop.count, ir::integer(0)), facts);
  Interior interior{{ir::integer(0), count}};
  auto& [begin, end] = interior.trips;
  for (const auto& [trip, is_end] : bounds) {
    Expr& side = is_end ? end : begin;
    side = simplify(is_end ? min(side, trip) : max(side, trip), facts);
  }
  begin = simplify(min(begin, count), facts);
  end = simplify(max(end, begin), facts);
  for (const Compute* compute : computes) {
    interior.computes[compute] = std::make_shared<const Compute>(
        Tests(*compute, loop.index, in_loop, is_steady).within(bounds));
  }
  return interior;
}

}  // namespace kiln::cuda::codegen
