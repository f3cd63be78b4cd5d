#include "planner/footprint.h"

#include <algorithm>
#include <cmath>

#include "ir/algebra/build.h"
#include "ir/memo.h"

namespace kiln::planner {
namespace {

AccessRange hull(const AccessRange& a, const AccessRange& b) {
  if (a.weights != b.weights) return {};
  return {a.weights, std::min(a.low, b.low), std::max(a.high, b.high),
          a.exactly == b.exactly ? a.exactly : -1};
}

void widen(AccessRanges& reaches, const AccessRanges& more) {
  if (reaches.empty()) reaches = more;
  std::ranges::transform(reaches, more, reaches.begin(), hull);
}

// Mirrors the interval arithmetic of lowering: what that cannot bound, this gives up on too.
class Follower {
 public:
  Follower(const ScheduledGraph& scheduled, int stage, const AccessRanges& axes,
           std::size_t root_axes)
      : scheduled_(scheduled),
        extents_(scheduled.typical_extents(stage)),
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

  static AccessRange scaled(AccessRange reach, double factor) {
    for (double& weight : reach.weights) weight *= factor;
    return {reach.weights, std::min(reach.low * factor, reach.high * factor),
            std::max(reach.low * factor, reach.high * factor)};
  }

  static bool is_size(const Expr& expr) { return expr->last_index < 0 && is_data_free(expr); }
  [[nodiscard]] double value(const Expr& size) const {
    return static_cast<double>(scheduled_.typical(size));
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

  const ScheduledGraph& scheduled_;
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

Footprints::Footprints(const ScheduledGraph& scheduled, int root) : scheduled_(&scheduled) {
  const int count = scheduled.graph.stages[root].axis_count();
  AccessRanges axes(count);
  for (int axis = 0; axis < count; ++axis) {
    axes[axis].weights.resize(count);
    axes[axis].weights[axis] = 1;
    axes[axis].exactly = axis;
  }
  record(root, std::move(axes));
}

void Footprints::add(int member) {
  const Stage& stage = scheduled_->graph.stages[member];
  AccessRanges axes;
  for (const auto& [consumer, reads] : reads_) {
    for (const Result& result : stage.results) {
      if (const auto read = reads.find(result.tensor); read != reads.end())
        widen(axes, read->second);
    }
  }
  axes.resize(stage.axis_count());
  for (int axis = 0; axis < stage.rank(); ++axis) {
    // What is stored must be written once: it takes the root's own blocks, or none.
    const int exactly = axes[axis].exactly;
    const bool shares = exactly >= 0 && exactly < scheduled_->graph.stages[root()].rank();
    const bool whole = axis == stage.scan_axis() || (scheduled_->nests[member].stored && !shares);
    if (whole) axes[axis] = {};
  }
  if (scheduled_->nests[member].online) axes.back() = axes_.at(root()).back();
  record(member, std::move(axes));
}

void Footprints::record(int stage, AccessRanges axes) {
  stages_.push_back(stage);
  const Follower follower(*scheduled_, stage, axes, scheduled_->graph.stages[root()].axes.size());
  std::map<int, AccessRanges>& reads = reads_[stage];
  for (const Expr& read : reads_in(scheduled_->graph.stages[stage].expressions())) {
    AccessRanges reaches;
    for (const Expr& coordinate : read->operands) reaches.push_back(follower.of(coordinate));
    widen(reads[static_cast<int>(read->value)], reaches);
  }
  axes_[stage] = std::move(axes);
}

bool Footprints::follows(int stage, int root_axis) const {
  return std::ranges::any_of(axes(stage),
                             [&](const AccessRange& reach) { return reach.follows(root_axis); });
}

bool Footprints::is_partitioned_by(int stage, int root_axis) const {
  const AccessRanges& reaches = axes(stage);
  if (std::ranges::count(reaches, root_axis, &AccessRange::exactly) != 1) return false;
  const auto axis = std::ranges::find(reaches, root_axis, &AccessRange::exactly) - reaches.begin();
  const Axis& outer = scheduled_->graph.stages[root()].axes[root_axis];
  return outer.role == Role::free &&
         scheduled_->graph.stages[stage].axes[axis].extent == outer.extent;
}

Widths Footprints::widths(int stage, const Widths& block) const {
  Widths widths = scheduled_->typical_extents(stage);
  for (std::size_t axis = 0; axis < widths.size(); ++axis) {
    widths[axis] = static_cast<std::int64_t>(axes(stage)[axis].width(block, widths[axis]));
  }
  return widths;
}

}  // namespace kiln::planner
