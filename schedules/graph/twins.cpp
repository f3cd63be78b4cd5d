#include "schedules/graph/twins.h"

#include "schedules/algebra/build.h"
#include "schedules/graph/combiners.h"

namespace kiln::schedules {
namespace {

// Each definition numbers its indices afresh. Here they are numbered as they occur.
Expr canonical(const Expr& reduction, const ir::Program& program) {
  std::vector<Expr> parts;
  const Expr renamed = ir::replacing(Op::index, [&](const Expr& index) {
    parts.push_back(program.indices[index->value].extent);
    return ir::index(static_cast<int>(parts.size()) - 1);
  })(reduction);
  parts.push_back(renamed);
  return ir::make(Op::tuple, i64, std::move(parts));
}

// A sum that is not blocked needs a wider total to be as accurate.
void widen_if_long(Stage& stage) {
  Component& sum = stage.fold.components[0];
  if (sum.step->type != f32 || !merges_by(Op::add, stage.fold, 0)) return;
  double terms = 1;
  for (const Axis& axis : std::span(stage.axes).subspan(stage.rank()))
    terms *= ir::rough_range(axis.extent).high;
  if (terms <= kRunLength) return;
  sum = joining(Op::add, cast(f64, sum.element));
  sum.initial = ir::real(0, f64);
  stage.results[0].value = cast(f32, accumulator(0, f64));
}

void run_in_order(Stage& stage) {
  if (!depends_on_grouping(stage.fold)) return;
  widen_if_long(stage);
  stage.fold.ordered = stage.fold.sequential = true;
}

}  // namespace

void Twins::add(const Expr& reduction, int stage) {
  if (!depends_on_grouping(graph_.stages[stage].fold)) return;
  const int first = firsts_.emplace(canonical(reduction, *graph_.program), stage).first->second;
  if (first == stage) return;
  run_in_order(graph_.stages[first]);
  run_in_order(graph_.stages[stage]);
}

}  // namespace kiln::schedules
