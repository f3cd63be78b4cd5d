#include "tile/lowering/scatters.h"

#include "graph/combiners.h"
#include "ir/algebra/build.h"
#include "support/types.h"
#include "tile/lowering/scatter_emitter.h"
#include "tile/lowering/scatter_sums.h"

namespace kiln::lowering {
namespace {

// Each part of a split updates a copy of the tensor, which starts as its combiner's identity.
void update_copies(const planner::ScheduledGraph& scheduled, Storage& storage, int scatter,
                   ScatterEmitter& emitter) {
  const graph::Tensor& tensor = scheduled.graph.tensors[scatter];
  const Expr identity = graph::identity_of(*scheduled.graph.stages[scatter].combines, tensor.type);
  const Expr always = ir::integer(1);
  const View target = storage.view(scatter);
  const View copies = storage.allocate_copies(tensor.name + ".parts", tensor.type, tensor.shape,
                                              scheduled.nests[scatter].parts);
  emitter.clear_copies(always, [&](std::span<const Expr> point) {
    return std::vector{copies.store(point, identity)};
  });
  // The loop over the parts is the outermost.
  storage.set_view(scatter, {.buffer = copies.buffer, .copy = ir::index(0)});
  emitter.update_directly({});
  storage.set_view(scatter, target);
  emitter.merge_copies(always, [&](std::span<const Expr> point) {
    return cast(arithmetic_type(tensor.type), copies.load(tensor.type, point));
  });
}

}  // namespace

void lower_scatter(const planner::ScheduledGraph& scheduled, Storage& storage, int scatter,
                   const Expr& may_write, const ScatterLoops& loops, tile::Block& block) {
  ScatterEmitter emitter(scheduled, storage, scatter, may_write, loops, block);
  const Expr is_long = is_long_sum(scheduled.graph.stages[scatter], emitter.axes());
  if (as_integer(is_long) != 0) {
    lower_long_sum(scheduled, storage, scatter, may_write, is_long, emitter);
  } else if (scheduled.nests[scatter].split_axis >= 0) {
    update_copies(scheduled, storage, scatter, emitter);
  } else {
    emitter.update_directly({});
  }
}

}  // namespace kiln::lowering
