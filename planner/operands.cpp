#include "planner/operands.h"

#include <algorithm>
#include <set>

#include "graph/guards.h"
#include "ir/algebra/build.h"
#include "planner/costs.h"
#include "planner/gpu/products.h"

namespace kiln::planner {
namespace {

// Shorter runs are too short to fill register tiles.
constexpr std::int64_t kFinestGrain = 8;
// The rows of one register tile.
constexpr double kMostStreamedUses = 6;

class OperandFinder {
 public:
  OperandFinder(const ScheduledGraph& scheduled, int number)
      : graph_(scheduled.graph),
        is_for_gpu_(scheduled.problem.machine.gpu.has_value()),
        number_(number),
        stage_(graph_.stages[number]),
        extents_(scheduled.typical_extents(number)),
        facts_(graph::facts_of(stage_.axes)) {}

  std::vector<Operand> run() {
    for (const Expr& element : stage_.elements()) visit(element, false);
    if (!stage_.has_reduction()) {
      for (const Result& result : stage_.results) visit(result.value, false);
    }
    return std::move(found_);
  }

 private:
  void visit(const Expr& expr, bool guarded) {
    if (!contains(expr, Op::read) || !seen_.emplace(expr.get(), guarded).second) return;
    if (stage_.has_reduction() && expr->last_index < stage_.rank() &&
        !uses(expr, stage_.scan_axis()))
      return;
    const bool may_be_kept = expr->type != boolean && expr->op != Op::dot;
    if (expr->op == Op::read || (stage_.has_reduction() && is_reused(expr) && may_be_kept)) {
      const std::vector<Expr> reads = reads_in({&expr, 1});
      const auto read = std::ranges::min_element(reads.rbegin(), reads.rend(), {}, [&](auto& r) {
        return std::pair(r->indices != expr->indices, size_of(r->type));
      });
      const bool own = std::ranges::any_of(
          reads, [&](auto& r) { return graph_.tensors[r->value].home == number_; });
      if ((*read)->indices == expr->indices && !own &&
          (!guarded || graph::is_safe(expr, graph_, facts_))) {
        if (std::ranges::find(found_, expr, &Operand::expr) == found_.end())
          found_.push_back(with_grain({expr, *read}));
        return;
      }
    }
    for (std::size_t n = 0; n < expr->operands.size(); ++n)
      visit(expr[n], guarded || graph::guard_of_operand(expr->op, n, expr[0]));
  }

  // A register tile covers a very short axis.
  [[nodiscard]] bool is_reused(const Expr& expr) const {
    for (int axis = 0; axis < stage_.rank(); ++axis) {
      if (extents_[axis] > 4 && !uses(expr, axis)) return true;
    }
    return with_grain({expr}).coarse_axis >= 0;
  }

  [[nodiscard]] Operand with_grain(Operand operand) const {
    for (const Expr& quotient : find_all(Op::div, {&operand.expr, 1})) {
      const auto axis = static_cast<int>(quotient[0]->value);
      if (quotient[0]->op != Op::index || stage_.axis_count() == stage_.rank()) continue;
      const std::int64_t grain = as_integer(quotient[1]).value_or(0);
      const Expr rest = ir::replacing(Op::div, [&](const Expr& e) {
        return e == quotient ? ir::size(0) : Expr();
      })(operand.expr);
      if (grain < 2 || grain > ir::kMaxExtent >> 20 || uses(rest, axis)) continue;
      if (axis < stage_.rank() && grain >= kFinestGrain && operand.coarse_axis < 0)
        std::tie(operand.coarse_axis, operand.grain) = std::pair(axis, grain);
      if (axis >= stage_.rank() && !is_for_gpu_)
        std::tie(operand.coarse_term_axis, operand.term_grain) = std::pair(axis, grain);
    }
    return operand;
  }

  const Graph& graph_;
  bool is_for_gpu_;
  int number_;
  const Stage& stage_;
  Widths extents_;
  ir::Facts facts_;
  std::set<std::pair<const ir::Node*, bool>> seen_;
  std::vector<Operand> found_;
};

// Terms that are further apart than this take few of a cache's sets, and many pages.
constexpr double kWidestVectorGap = 128;
constexpr double kWidestBroadcastGap = 512;

bool slides(const Expr& read) {
  return std::ranges::any_of(read->operands, [](const Expr& coordinate) {
    return (coordinate->indices & (coordinate->indices - 1)) != 0;
  });
}

}  // namespace

std::vector<Operand> operands_of(const ScheduledGraph& scheduled, int stage) {
  std::vector<Operand> operands = OperandFinder(scheduled, stage).run();
  for (Operand& operand : operands) {
    if (scheduled.problem.machine.gpu) operand.expr = gpu::narrowed(operand.expr);
  }
  return operands;
}

double bytes_between_terms(const ScheduledGraph& scheduled, const Stage& stage,
                           const Operand& operand) {
  double least = 0;
  for (int axis = stage.rank(); axis < stage.axis_count(); ++axis) {
    const double stride = stride_along(scheduled, operand.read, axis);
    if (stride > 0 && (least == 0 || stride < least)) least = stride;
  }
  return least * static_cast<double>(size_of(operand.read->type));
}

double reuse_of(const Operand& operand, const Stage& stage, const Widths& widths) {
  double reuse = 1;
  for (int axis = 0; axis < stage.rank(); ++axis) {
    reuse *= static_cast<double>(
        uses(operand.expr, axis) ? std::min(widths[axis], operand.grain_of(axis)) : widths[axis]);
  }
  return reuse;
}

bool is_constant(const ScheduledGraph& scheduled, const Operand& operand) {
  return std::ranges::all_of(reads_in({&operand.expr, 1}), [&](auto& read) {
    return scheduled.graph.is_constant(static_cast<int>(read->value));
  });
}

bool is_streamed(const ScheduledGraph& scheduled, int number, const Operand& operand) {
  const Stage& stage = scheduled.graph.stages[number];
  const Widths extents = scheduled.typical_extents(number);
  auto bytes = static_cast<double>(size_of(operand.expr->type));
  for (int axis = 0; axis < stage.axis_count(); ++axis) {
    if (uses(operand.expr, axis))
      bytes *= static_cast<double>(ir::ceil_div(extents[axis], operand.grain_of(axis)));
  }
  return is_constant(scheduled, operand) &&
         reuse_of(operand, stage, extents) <= kMostStreamedUses &&
         bytes > static_cast<double>(scheduled.problem.machine.l2_bytes) / 2;
}

bool is_worth_staging(const ScheduledGraph& scheduled, int number, const Operand& operand,
                      int vector_axis, const Widths& widths) {
  const Stage& stage = scheduled.graph.stages[number];
  if (stage.axis_count() == stage.rank() || scheduled.nests[number].online) return false;
  if (operand.coarse_axis >= 0 && operand.coarse_axis == vector_axis) return false;
  const double reuse = reuse_of(operand, stage, widths);
  const bool is_vector = uses(operand.expr, vector_axis);
  const double stride = stride_along(scheduled, operand.read, vector_axis);
  // What is bound ahead of time costs nothing to rearrange.
  if (operand.is_plain() && is_constant(scheduled, operand) && is_vector && !slides(operand.read) &&
      (stride > 1 || (vector_axis < stage.rank() && widths[vector_axis] > 32))) {
    return true;
  }
  if (is_vector && stride > 1) return reuse >= 3;
  if (!operand.is_plain()) return reuse >= (is_vector ? 12 : 40);
  if (scheduled.nest_of(operand.read->value).is_local() || slides(operand.read)) return false;

  // A plain operand is copied for the caches' sake.
  double terms = 1;
  for (int axis = stage.rank(); axis < stage.axis_count(); ++axis)
    terms *= static_cast<double>(widths[axis]);
  const double gap = bytes_between_terms(scheduled, stage, operand);
  const bool scattered = gap > (is_vector ? kWidestVectorGap : kWidestBroadcastGap) &&
                         gap * terms > static_cast<double>(scheduled.problem.machine.l1_bytes);
  return scattered && reuse >= (is_vector ? 24 : 96);
}

double instructions_per_term(const ScheduledGraph& scheduled, int number) {
  const Stage& stage = scheduled.graph.stages[number];
  std::vector<Expr> packed;
  for (const Operand& operand : operands_of(scheduled, number)) {
    if (reuse_of(operand, stage, scheduled.typical_extents(number)) >= 12)
      packed.push_back(operand.expr);
  }
  return std::max(1.0, total_instructions(stage.elements()) - total_instructions(packed) +
                           step_instructions(stage.reduction));
}

int axis_of_short_rows(const ScheduledGraph& scheduled, int number, const Operand& operand,
                       int vector_axis) {
  const Stage& stage = scheduled.graph.stages[number];
  if (scheduled.problem.machine.gpu || uses(operand.expr, vector_axis) ||
      bytes_between_terms(scheduled, stage, operand) > kWidestBroadcastGap)
    return -1;
  for (int axis = 0; axis < stage.rank() && stage.axis_count() > stage.rank(); ++axis) {
    if (stride_along(scheduled, operand.read, axis) == 1) return axis;
  }
  return -1;
}

double staging_cycles(const ScheduledGraph& scheduled, int stage, const Operand& operand,
                      int vector_axis) {
  // The copy runs along the vectors, or along short rows, or else along the terms.
  const bool crosses_rows =
      uses(operand.expr, vector_axis)
          ? stride_along(scheduled, operand.read, vector_axis) > 1
          : bytes_between_terms(scheduled, scheduled.graph.stages[stage], operand) > 64 &&
                axis_of_short_rows(scheduled, stage, operand, vector_axis) < 0;
  const double transposing = !crosses_rows ? 0 : uses(operand.expr, vector_axis) ? 3 : 8;
  return (2 + transposing + total_instructions({&operand.expr, 1}) / 2) /
         native_lanes(scheduled.graph.stages[stage], scheduled.problem.machine);
}

}  // namespace kiln::planner
