#include "tile/lowering/crossing_sums.h"

#include "graph/combiners.h"
#include "ir/algebra/simplify.h"
#include "planner/companions.h"
#include "tile/lowering/plain_loops.h"

namespace kiln::lowering {
namespace {

// So few parts are added in one expression, with no loop.
constexpr std::int64_t kMostUnrolled = 8;

}  // namespace

CrossingSums::CrossingSums(const planner::ScheduledGraph& scheduled, Storage& storage, int root,
                           std::span<const int> members)
    : scheduled_(scheduled), storage_(storage), root_(scheduled.nests[root]) {
  const graph::Graph& graph = scheduled.graph;
  if (const std::int64_t size = root_.blocks[root_.split_axis][0]; size != schedules::kWhole) {
    // The error of a part grows with its blocks, so a very long axis is cut into runs, each with
    // parts of its own.
    blocks_ = ceil_div(graph.stages[root].axes[root_.split_axis].extent, size);
    const Expr runs = ceil_div(blocks_, root_.parts * graph::kRunLength);
    parts_ = ir::simplify(max(runs, ir::integer(1)) * root_.parts);
  }
  for (const int member : members) {
    const planner::LoopNest& nest = scheduled.nests[member];
    if (planner::crossed_axis(graph, member, nest) < 0) continue;
    const graph::Stage& stage = graph.stages[member];
    std::vector<Expr> shape = shape_of_a_part(stage);
    const bool along_vectors = nest.vector_axis >= 0 && nest.vector_axis < stage.rank();
    shape.insert(shape.begin(), parts_);
    copies_[member] = storage.allocate(graph.tensors[member].name + ".parts",
                                       stage.reduction.components[0].merge->type,
                                       tile::Space::workspace, shape, whole_box(shape), {},
                                       {.inner = along_vectors ? nest.vector_axis + 1 : -1});
  }
}

// The parts take the blocks in turn, so that a mask leaves each about as much to do.
Expr CrossingSums::block(const Expr& part, const Expr& turn) const {
  if (as_integer(parts_) == root_.parts) return turn * root_.parts + part;
  return (part / root_.parts * graph::kRunLength + turn) * root_.parts + part % root_.parts;
}

Expr CrossingSums::turns(const Expr& part) const {
  const Expr left = ceil_div(blocks_ - block(part, ir::integer(0)), root_.parts);
  return min(max(left, ir::integer(0)), ir::integer(graph::kRunLength));
}

void CrossingSums::clear(const Expr& part, const Box& box, const Site& site) const {
  for (const auto& [stage, copies] : copies_) {
    const graph::Stage& sum = scheduled_.graph.stages[stage];
    Box own = whole_box(shape_of_a_part(sum));
    for (int axis = 0; axis < sum.rank(); ++axis) {
      if (const int shared = scheduled_.nests[stage].shares[axis]; shared >= 0)
        own[axis] = box[shared];
    }
    tile::Compute compute = plain_loops(scheduled_, stage, own, site.depth);
    compute.name += ".parts";
    if (const int inner = copies.inner - 1; inner >= 0 && inner != compute.vector_axis) {
      std::swap(compute.axes[inner].tile, compute.axes[compute.vector_axis].tile);
      std::swap(compute.order[inner], compute.order.back());
      compute.vector_axis = inner;
    }
    std::vector<Expr> position = indices_from(site.depth, sum.rank());
    position.insert(position.begin(), part);
    compute.stores.push_back(
        copies.store(position, ir::number(0, sum.reduction.components[0].merge->type)));
    site.block->emplace_back(std::move(compute));
  }
}

Progress CrossingSums::progress(int stage, const Expr& part) const {
  return {ir::truth(true), ir::truth(false), {copies_.at(stage)}, part};
}

void CrossingSums::merge(ComputeBuilder& computes, const Site& site) const {
  for (const auto& [stage, copies] : copies_)
    merge(stage, 0, whole_box(shape_of_a_part(scheduled_.graph.stages[stage])), computes, site);
}

// On the CPU the root's blocks share out the work. A GPU's back end cuts it up for itself.
void CrossingSums::merge(int stage, int axis, Box box, ComputeBuilder& computes,
                         const Site& site) const {
  const graph::Stage& sum = scheduled_.graph.stages[stage];
  const bool is_parallel =
      !model_of(scheduled_).is_simt && (!root_.parallel.empty() || root_.parts > 1);
  for (; is_parallel && axis < sum.rank(); ++axis) {
    const int shared = scheduled_.nests[stage].shares[axis];
    const std::int64_t size = shared < 0 ? schedules::kWhole : root_.blocks[shared][0];
    if (size == schedules::kWhole) continue;
    tile::Loop loop{sum.axes[axis].name + ".0", site.depth, ceil_div(box[axis].end, size), true};
    Site inside{&loop.body, site.depth + 1, site.facts};
    inside.facts.assume(site.depth, {ir::integer(0), loop.count});
    const Expr first = ir::index(site.depth) * size;
    box[axis] = {first, simplify(min(first + size, box[axis].end), inside.facts)};
    merge(stage, axis + 1, std::move(box), computes, inside);
    site.block->emplace_back(std::move(loop));
    return;
  }
  const graph::Component& component = sum.reduction.components[0];
  const DType type = component.merge->type;
  const std::vector<Expr> point = indices_from(site.depth, sum.rank());
  const auto of_part = [&](const Expr& part) {
    std::vector<Expr> position = point;
    position.insert(position.begin(), part);
    return copies_.at(stage).load(type, position);
  };
  const std::int64_t count = as_integer(parts_).value_or(ir::kMaxExtent);
  Expr sum_of_parts = graph::accumulator(0, type);
  if (count > kMostUnrolled) {
    box.push_back({ir::integer(0), parts_});
  } else {
    sum_of_parts = of_part(ir::integer(0));
    for (int part = 1; part < count; ++part)
      sum_of_parts = sum_of_parts + of_part(ir::integer(part));
  }
  tile::Compute compute = plain_loops(scheduled_, stage, box, site.depth);
  compute.name += ".merged";
  if (count > kMostUnrolled) {
    compute.reduction.components = {
        graph::joining(Op::add, of_part(ir::index(site.depth + sum.rank())))};
  }
  auto read_total = ir::replacing(
      Op::accumulator, [&](const Expr& total) { return cast(total->type, sum_of_parts); });
  for (const auto& [tensor, value] : sum.results) {
    compute.stores.push_back(storage_.view(tensor).store(
        point, read_total(computes.translate(stage, value, site.depth))));
  }
  site.block->emplace_back(std::move(compute));
}

}  // namespace kiln::lowering
