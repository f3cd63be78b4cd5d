#include "schedules/graph/short_folds.h"

#include "schedules/algebra/build.h"
#include "schedules/graph/combiners.h"

namespace kiln::schedules {
namespace {

// A 3x3 window or the coordinates of a point. Longer ones gain more from a register tile.
constexpr std::int64_t kMostTerms = 9;
constexpr std::int64_t kMostNodes = 400;

}  // namespace

void write_out_if_short(Stage& stage, Expr& value) {
  if (stage.scan_axis() >= 0) return;
  const int rank = stage.rank();
  std::int64_t terms = 1;
  for (int axis = rank; axis < stage.axis_count(); ++axis) {
    const auto extent = as_integer(stage.axes[axis].extent);
    if (!extent || *extent > kMostTerms) return;
    terms *= *extent;
  }
  std::int64_t nodes = 0;
  ir::for_each_node(stage.elements(), [&](const Expr&) { ++nodes; });
  if (terms > kMostTerms || terms * nodes > kMostNodes) return;

  const std::vector<Component>& components = stage.fold.components;
  std::vector<Expr> state;
  state.reserve(components.size());
  for (const Component& component : components) state.push_back(component.initial);
  for (std::int64_t term = 0; term < terms; ++term) {
    std::vector<Expr> point(stage.axes.size());
    std::int64_t rest = term;
    for (int axis = stage.axis_count() - 1; axis >= rank; --axis) {
      point[axis] = ir::integer(rest % stage.axes[axis].extent->value);
      rest /= stage.axes[axis].extent->value;
    }
    auto at_point = ir::substituting(point);
    std::vector<Expr> elements = stage.elements();
    for (Expr& element : elements) element = at_point(element);
    const std::vector<Expr> before = state;
    for (std::size_t n = 0; n < state.size(); ++n)
      state[n] = combine(components[n].step, before, elements);
  }
  value = ir::replacing(Op::accumulator,
                        [&](const Expr& e) { return cast(e->type, state[e->value]); })(value);

  for (int axis = rank; axis < stage.axis_count(); ++axis)
    stage.unrolled.push_back(stage.axes[axis].name);
  stage.axes.resize(rank);
  stage.fold = {};
}

}  // namespace kiln::schedules
