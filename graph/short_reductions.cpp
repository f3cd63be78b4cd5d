#include "graph/short_reductions.h"

#include "graph/combiners.h"
#include "graph/contraction.h"
#include "graph/stepped_sums.h"
#include "ir/algebra/build.h"

namespace kiln::graph {
namespace {

// A 3x3 window or the coordinates of a point. Longer ones gain more from a register tile.
constexpr std::int64_t kMostTerms = 9;
constexpr std::int64_t kMostNodes = 400;

// A product of matrices has operands to pack and to share in registers, however few its terms.
constexpr std::int64_t kMostTermsOfAProduct = 4;

using State = std::vector<Expr>;

// The elements at each position of the reduced axes, in order.
std::vector<State> terms_of(const Stage& stage) {
  std::vector<State> terms = {stage.elements()};
  for (int axis = stage.rank(); axis < stage.axis_count(); ++axis) {
    std::vector<State> more;
    for (const State& term : terms) {
      for (std::int64_t position = 0; position < stage.axes[axis].extent->value; ++position) {
        for (Expr& element : more.emplace_back(term))
          element = substitute(element, axis, ir::integer(position));
      }
    }
    terms = std::move(more);
  }
  return terms;
}

State final_state(const Stage& stage) {
  // Its order is fixed from here on, so its products fuse whether or not a guard is round them.
  Reduction reduction = stage.reduction;
  reduction.sequential = true;
  const auto take_in = [&](State state, std::span<const State> terms) {
    for (const State& term : terms) state = after_step(reduction, state, term);
    return state;
  };
  const std::vector<State> terms = terms_of(stage);
  State state;
  for (const Component& component : reduction.components) state.push_back(component.initial);

  // A window goes row by row, so that the windows of a register tile share their rows' results.
  const bool reassociates = reduction.components.size() == 1 && !reduction.ordered &&
                            reduction.components[0].step == reduction.components[0].merge;
  if (!reassociates || stage.axis_count() <= stage.rank() + 1) return take_in(state, terms);
  const auto length = static_cast<std::size_t>(stage.axes.back().extent->value);
  for (std::size_t first = 0; first < terms.size(); first += length) {
    const State row = take_in(terms[first], std::span(terms).subspan(first + 1, length - 1));
    state = {combine(reduction.components[0].merge, state, row)};
  }
  return state;
}

}  // namespace

bool is_short(const Stage& stage) {
  if (stage.scan_axis() >= 0 || is_stepped(stage.reduction)) return false;
  const int rank = stage.rank();
  std::int64_t terms = 1;
  for (int axis = rank; axis < stage.axis_count(); ++axis) {
    const auto extent = as_integer(stage.axes[axis].extent);
    if (!extent || *extent > kMostTerms) return false;
    terms = std::min(terms * *extent, std::int64_t{kMostTerms} + 1);
  }
  std::int64_t nodes = 0;
  ir::for_each_node(stage.elements(), [&](const Expr&) { ++nodes; });
  if (terms > kMostTerms || terms * nodes > kMostNodes) return false;
  return terms <= kMostTermsOfAProduct || !reuses_operands(stage, kMostTerms);
}

void unroll_reduction(Stage& stage, Expr& value) {
  const int rank = stage.rank();
  const State state = final_state(stage);
  value = ir::replacing(Op::accumulator,
                        [&](const Expr& e) { return cast(e->type, state[e->value]); })(value);

  for (int axis = rank; axis < stage.axis_count(); ++axis)
    stage.unrolled.push_back(stage.axes[axis].name);
  stage.axes.resize(rank);
  stage.reduction = {};
}

}  // namespace kiln::graph
