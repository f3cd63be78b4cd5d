#include "tile/lowering/computes.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "graph/combiners.h"
#include "graph/guards.h"
#include "graph/masks.h"
#include "graph/padding.h"
#include "ir/algebra/interval.h"
#include "ir/algebra/simplify.h"
#include "support/types.h"
#include "tile/lowering/fast_math.h"
#include "tile/lowering/interior.h"
#include "tile/lowering/plain_loops.h"
#include "tile/lowering/stretches.h"

namespace kiln::lowering {
namespace {

// Where the state of a point is kept: with the parts first, if there are any. A part of a scan has
// one state for all of its positions.
std::vector<Expr> state_coordinates(const graph::Stage& stage, std::span<const Expr> indices,
                                    const Expr& part) {
  std::vector<Expr> coordinates(indices.begin(), indices.begin() + stage.rank());
  if (stage.scan_axis() >= 0) coordinates[stage.scan_axis()] = ir::integer(0);
  if (part) coordinates.insert(coordinates.begin(), part);
  return coordinates;
}

// A masked store is slow on some processors, so a short stretch gets vectors of just its length.
void fit_vectors(tile::Compute& compute, const Box& stretch) {
  const int axis = compute.vector_axis;
  const std::int64_t length =
      axis < 0 ? 0 : as_integer(stretch[axis].end - stretch[axis].begin).value_or(0);
  if (length <= 0 || length >= compute.lanes ||
      !std::has_single_bit(static_cast<std::uint64_t>(length)))
    return;
  compute.axes[axis].tile = compute.lanes = static_cast<int>(length);
  if (length == 1) compute.vector_axis = -1;
}

// A tap is worth a test if it stands for this many terms.
constexpr std::int64_t kFewestTermsOfATap = 64;

// Only a root does, since it computes each element once: two tiles might skip different terms.
bool skips_padding(const planner::ScheduledGraph& scheduled, int number, int axis) {
  const graph::Stage& stage = scheduled.graph.stages[number];
  const planner::LoopNest& nest = scheduled.nests[number];
  const int innermost = nest.innermost_reduced_axis(stage.rank());
  return !model_of(scheduled).is_simt && nest.place == planner::Place::memory && !nest.untrimmed &&
         !nest.tensorization && nest.vector_axis < stage.rank() && axis != innermost &&
         nest.unroll[axis] == 1 &&
         scheduled.typical(stage.axes[innermost].extent) >= kFewestTermsOfATap;
}

}  // namespace

// From a stage's expressions to those of a computation whose axes start at index `depth`.
class ComputeBuilder::Translation {
 public:
  Translation(ComputeBuilder& computes, int number, int count, int depth)
      : graph_(computes.graph_),
        indices_(indices_from(depth, count)),
        rename_(ir::substituting(indices_)),
        locate_(ir::replacing(
            Op::load,
            [&computes, number](const Expr& load) {
              const View& view = computes.storage_.view(static_cast<int>(load->value),
                                                        computes.graph_.stages[number].prepared);
              return view.load(load->type, std::span(load->operands).subspan(1), load[0]);
            })),
        look_back_(ir::replacing(Op::previous, [&computes, number](const Expr& previous) {
          const auto earlier = computes.previous_.find(computes.graph_.stages[number].running_max);
          return earlier == computes.previous_.end()
                     ? previous[0]
                     : ir::make(Op::load, previous->type, previous[0]->operands,
                                earlier->second.buffer);
        })) {}

  Expr operator()(const Expr& expr, const ir::Facts& facts) {
    return look_back_(
        locate_(rename_(graph::predicate_reads(simplify(expr, facts), graph_, facts))));
  }

  [[nodiscard]] const std::vector<Expr>& indices() const { return indices_; }

 private:
  const graph::Graph& graph_;
  std::vector<Expr> indices_;
  ir::Rewriter rename_;
  ir::Rewriter locate_;
  ir::Rewriter look_back_;
};

std::vector<Expr> shape_of_a_part(const graph::Stage& stage) {
  std::vector<Expr> shape;
  for (const graph::Axis& axis : std::span(stage.axes).first(stage.rank()))
    shape.push_back(axis.role == graph::Role::scan ? ir::integer(1) : axis.extent);
  return shape;
}

graph::Reduction reduction_of_parts(const graph::Reduction& reduction) {
  return reduction.ordered ? graph::with_identity(reduction) : reduction;
}

Expr ComputeBuilder::translate(int number, const Expr& expr, int depth) {
  const graph::Stage& stage = graph_.stages[number];
  return Translation(*this, number, stage.rank(), depth)(
      expr, facts_of(std::span(stage.axes).first(stage.rank())));
}

ir::Range ComputeBuilder::unmasked(int stage, int axis) const {
  if (scheduled_.nests[stage].untrimmed)
    return {ir::integer(0), graph_.stages[stage].axes[axis].extent};
  return unmasked_range(graph_, stage, axis, [&](int tensor) {
    // The bound is a read that the memory plan does not know of, so nothing may overwrite it.
    if (graph_.is_input(tensor))
      return std::ranges::count(graph_.program->outputs, tensor, &ir::OutputInfo::in_place) == 0;
    return scheduled_.nest_of(tensor).place == planner::Place::memory &&
           graph_.tensors[tensor].producer != stage;
  });
}

ir::Range ComputeBuilder::trim(int stage, int axis, const Box& box, const ir::Facts& facts) {
  const ir::Range range = unmasked(stage, axis);
  if (as_integer(range.begin) == 0 && range.end == graph_.stages[stage].axes[axis].extent)
    return box[axis];
  const Expr begin = interval_of(range.begin, box, true).low;
  const Expr end = interval_of(range.end, box, true).high;
  // A bound that is loaded is safe to load only where the stage has elements at all.
  Expr has_elements = ir::truth(true);
  for (int free = 0; free < graph_.stages[stage].rank(); ++free)
    has_elements = both(has_elements, less(box[free].begin, box[free].end));
  auto locate = ir::replacing(Op::read, [&](const Expr& read) {
    return storage_.view(static_cast<int>(read->value), graph_.stages[stage].prepared)
        .load(read->type, read->operands, has_elements);
  });
  return {begin ? simplify(max(box[axis].begin, locate(begin)), facts) : box[axis].begin,
          end ? simplify(min(box[axis].end, locate(end)), facts) : box[axis].end};
}

void ComputeBuilder::compute(int number, const Box& box, const Progress& progress,
                             const Site& site) {
  const planner::LoopNest& nest = scheduled_.nests[number];
  graph::Stage stage = graph_.stages[number];
  if (progress.part && !progress.is_second_pass && !stage.is_scatter()) {
    stage.reduction = reduction_of_parts(stage.reduction);
    stage.results.clear();
  }
  if (progress.stays_unfinished && !is_online(number)) stage.results.clear();
  if (scheduled_.problem.fast_math) apply_fast_math(stage);

  // A panel's vectors must start where the panel does.
  const bool has_panels =
      nest.panel_width > 0 ||
      std::ranges::any_of(graph::reads_in(stage.expressions()), [&](auto& read) {
        return scheduled_.nest_of(read->value).panel_width > 0;
      });
  const int uncut = has_panels ? nest.vector_axis : -1;
  const ir::Facts anywhere = facts_of(std::span(stage.axes).first(stage.rank()));
  if (model_of(scheduled_).has_predicated_loads) {
    site.block->emplace_back(build(number, stage, anywhere, box, progress, site.depth));
    return;
  }
  if (const planner::Embedding* embedding = storage_.embedding(number)) {
    stage.rewrite(ir::replacing(Op::read, [](const Expr& read) {
      return cast(read->type, ir::integer(0));  // The border never takes it.
    }));
    Interior source{embedding->box};
    for (int axis = 0; axis < stage.rank(); ++axis) {
      if (source.box[axis].end - source.box[axis].begin == stage.axes[axis].extent)
        source.box[axis] = {};
    }
    compute_borders(number, stage, anywhere, cut_borders(box, source, site.depth, site.facts),
                    progress, site);
    return;
  }
  for (Stretch& stretch : cut_at_seams(stage, nest, uncut)) {
    ir::Facts known = anywhere;
    Box part = box;
    bool is_cut = false;
    for (int axis = 0; axis < stage.rank(); ++axis) {
      const auto& [begin, end] = stretch.box[axis];
      if (as_integer(begin) == 0 && end == stage.axes[axis].extent) continue;
      is_cut = true;
      known.assume(axis, {begin, end});
      part[axis] = {simplify(max(box[axis].begin, begin), site.facts),
                    simplify(min(box[axis].end, end), site.facts)};
      stretch.stage.rewrite(ir::simplifying(known));
    }
    compute_with_borders(number, stretch.stage, known, uncut, part, progress, site);
    auto* compute = std::get_if<tile::Compute>(&site.block->back());
    if (compute != nullptr && is_cut && !has_panels) fit_vectors(*compute, stretch.box);
  }
}

void ComputeBuilder::compute_with_borders(int number, const graph::Stage& stage,
                                          const ir::Facts& known, int uncut, const Box& box,
                                          const Progress& progress, const Site& site) {
  const auto interior = find_interior(scheduled_, stage, known, uncut);
  if (!interior) {
    site.block->emplace_back(build(number, stage, known, box, progress, site.depth));
    return;
  }
  const Borders borders = cut_borders(box, *interior, site.depth, site.facts);
  site.block->emplace_back(
      build(number, stage, interior->facts, borders.inside, progress, site.depth));
  compute_borders(number, on_the_border(stage, *interior, known), known, borders, progress, site);
}

void ComputeBuilder::compute_borders(int number, const graph::Stage& stage, const ir::Facts& known,
                                     const Borders& borders, const Progress& progress,
                                     const Site& site) {
  if (borders.count == 0) return;
  tile::Compute edge = build(number, stage, known, borders.slab, progress, site.depth + 1);
  for (int axis = 0; axis < stage.rank() && !stage.has_reduction(); ++axis)
    edge.axes[axis].tile = axis == edge.vector_axis ? edge.lanes : 1;
  tile::Loop slabs{"border", site.depth, ir::integer(borders.count),
                   false,    {},         tile::Trips::borders};
  slabs.body.emplace_back(std::move(edge));
  site.block->emplace_back(std::move(slabs));
}

tile::Compute ComputeBuilder::build(int number, const graph::Stage& stage, const ir::Facts& known,
                                    const Box& box, const Progress& progress, int depth) {
  const planner::LoopNest& nest = scheduled_.nests[number];
  Translation translate(*this, number, stage.axis_count(), depth);
  tile::Compute compute{.name = graph_.tensors[number].name,
                        .first_index = depth,
                        .order = nest.order,
                        .vector_axis = nest.vector_axis,
                        .lanes = nest.lanes,
                        .reduction = stage.reduction,
                        .scatters = stage.is_scatter(),
                        .contraction = nest.tensorization,
                        .pipeline_stages = nest.pipeline_stages};
  std::ranges::stable_partition(
      compute.order, [&](int axis) { return stage.axes[axis].role == graph::Role::free; });

  ir::Facts in_reduction = known;
  for (int axis = 0; axis < stage.axis_count(); ++axis) {
    compute.axes.push_back({stage.axes[axis].name,
                            stage.axes[axis].role,
                            box[axis],
                            {},
                            nest.tile[axis],
                            nest.unroll[axis]});
    if (axis < stage.rank()) continue;
    in_reduction.assume(axis, {ir::integer(0), stage.axes[axis].extent});
    ir::Range range = unmasked(number, axis);
    if (skips_padding(scheduled_, number, axis))
      range = graph::taps_inside(graph_, graph_.stages[number], axis).value_or(range);
    if (range.begin->last_index >= 0 || range.end->last_index >= 0)
      compute.axes[axis].unmasked = {translate(range.begin, known), translate(range.end, known)};
  }
  for (graph::Component& component : compute.reduction.components) {
    component.element = translate(component.element, in_reduction);
    component.initial = translate(component.initial, known);
    if (component.repair) component.repair = translate(component.repair, known);
  }
  std::vector<Expr> position;
  position.reserve(stage.position.size());
  for (const Expr& coordinate : stage.position) position.push_back(translate(coordinate, known));
  for (const auto& [tensor, value] : stage.results) {
    compute.stores.push_back(storage_.view(tensor).store(position, translate(value, known)));
    if (nest.past_cache.value_or(false)) compute.stores.back().kind = tile::StoreKind::non_temporal;
    if (stage.condition) compute.stores.back().predicate = translate(stage.condition, known);
  }
  if (progress.is_second_pass) {
    start_from_earlier_parts(compute, stage, progress, translate);
  } else if (!progress.state.empty()) {
    add_carry(compute, number, stage, progress, translate);
  }
  return compute;
}

void ComputeBuilder::start_from_earlier_parts(tile::Compute& compute, const graph::Stage& stage,
                                              const Progress& progress,
                                              const Translation& translate) {
  const std::vector<Expr> coordinates =
      state_coordinates(stage, translate.indices(), max(progress.part - 1, ir::integer(0)));
  for (std::size_t n = 0; n < compute.reduction.components.size(); ++n) {
    Expr& initial = compute.reduction.components[n].initial;
    initial = where(equal(progress.part, ir::integer(0)), initial,
                    progress.state[n].load(initial->type, coordinates));
  }
}

void ComputeBuilder::add_carry(tile::Compute& compute, int number, const graph::Stage& stage,
                               const Progress& progress, Translation& translate) {
  const std::span<const Expr> point = std::span(translate.indices()).first(stage.rank());
  const std::vector<Expr> coordinates = state_coordinates(stage, point, progress.part);
  // The first pass of a split scan needs only the total of each part.
  if (stage.scan_axis() >= 0) compute.axes[stage.scan_axis()].role = graph::Role::reduce;

  const bool has_results = !progress.part && !progress.stays_unfinished;
  tile::Carry carry{progress.resumes, {}, has_results ? progress.finishes : ir::truth(false)};
  for (int n = 0; n < std::ssize(compute.reduction.components); ++n) {
    graph::Component& component = compute.reduction.components[n];
    const DType type = component.merge->type;
    const Expr kept = progress.state[n].load(type, coordinates);
    const bool rescales = component.repair && previous_.contains(stage.running_max);
    carry.previous.push_back(rescales ? kept * cast(type, component.repair) : kept);
    carry.saves.push_back(progress.state[n].store(coordinates, graph::accumulator(n, type)));
    // The user's combiner has no identity to start a block from.
    if (stage.reduction.ordered)
      component.initial = where(progress.resumes, kept, component.initial);
  }
  if (stage.reduction.ordered) carry.resumes = ir::truth(false);

  // A running maximum is needed after every block, along with what it was before.
  if (const auto previous = previous_.find(number); previous != previous_.end()) {
    compute.stores.push_back(previous->second.store(
        point,
        where(progress.resumes, carry.previous[0], compute.reduction.components[0].initial)));
    compute.stores.push_back(carry.saves[0]);
    carry.finishes = ir::truth(true);
  }
  compute.carry = std::move(carry);
}

void ComputeBuilder::merge_parts(int number, std::span<const View> parts, const Site& site) {
  const graph::Stage& stage = graph_.stages[number];
  const int rank = stage.rank();
  Box box = whole_box(shape_of_a_part(stage));
  box.push_back({ir::integer(0), ir::integer(scheduled_.nests[number].parts)});
  tile::Compute compute = plain_loops(scheduled_, number, box, site.depth);

  Translation translate(*this, number, rank + 1, site.depth);
  const ir::Facts facts = facts_of(std::span(stage.axes).first(rank));
  const std::span<const Expr> point = std::span(translate.indices()).first(rank);
  std::vector<Expr> coordinates = translate.indices();
  std::ranges::rotate(coordinates, coordinates.end() - 1);

  compute.reduction = reduction_of_parts(stage.reduction);
  for (std::size_t n = 0; n < parts.size(); ++n) {
    graph::Component& component = compute.reduction.components[n];
    const DType type = component.merge->type;
    const Expr initial = n < stage.reduction.components.size()
                             ? cast(type, stage.reduction.components[n].initial)
                             : ir::truth(true);
    component = {parts[n].load(type, coordinates), translate(initial, facts), component.merge,
                 component.merge};
  }
  if (stage.scan_axis() >= 0) {
    compute.axes.back().role = graph::Role::scan;
    for (int n = 0; n < std::ssize(parts); ++n) {
      compute.stores.push_back(parts[n].store(
          coordinates, graph::accumulator(n, compute.reduction.components[n].merge->type)));
    }
  } else {
    for (const auto& [tensor, value] : stage.results)
      compute.stores.push_back(storage_.view(tensor).store(point, translate(value, facts)));
  }
  site.block->emplace_back(std::move(compute));
}

void ComputeBuilder::copy(const Storage::Copy& copy, const Box& box, const Site& site) {
  const graph::Tensor& tensor = graph_.tensors[copy.tensor];
  const int rank = static_cast<int>(box.size());
  const bool transposes = copy.from.inner >= 0 && copy.from.inner != rank - 1;
  const auto element =
      static_cast<int>(std::max<std::size_t>(size_of(tensor.type), transposes ? 4 : 1));
  tile::Compute compute = plain_loops(
      tensor.name, box, rank, scheduled_.problem.machine.vector_bytes / element, site.depth);
  if (transposes) compute.axes[copy.from.inner].tile = compute.lanes;
  const std::vector<Expr> point = indices_from(site.depth, rank);
  compute.stores.push_back(copy.to.store(point, copy.from.load(tensor.type, point)));
  site.block->emplace_back(std::move(compute));
}

}  // namespace kiln::lowering
