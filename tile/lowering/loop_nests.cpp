#include "tile/lowering/loop_nests.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "graph/unit_axes.h"
#include "ir/algebra/simplify.h"
#include "planner/companions.h"
#include "planner/size_classes.h"
#include "tile/lowering/crossing_sums.h"
#include "tile/lowering/gates.h"
#include "tile/lowering/long_sums.h"
#include "tile/lowering/online_parts.h"
#include "tile/lowering/regions.h"
#include "tile/lowering/scatters.h"
#include "tile/lowering/sorts.h"

namespace kiln::lowering {
namespace {

// The parts of a split start at multiples of this, so that their vectors are aligned alike.
constexpr std::int64_t kPartAlignment = 64;

Box free_part(const Box& box, const graph::Stage& stage) {
  return {box.begin(), box.begin() + stage.rank()};
}

class GroupLowering {
 public:
  GroupLowering(const planner::ScheduledGraph& scheduled, Storage& storage,
                std::span<const int> members)
      : scheduled_(scheduled),
        graph_(scheduled.graph),
        storage_(storage),
        computes_(scheduled, storage),
        members_(members) {}

  tile::Block run(int root, const Expr& may_write) {
    tile::Block block;
    const Site site{&block};
    Box box;
    for (const graph::Axis& axis : graph_.stages[root].axes)
      box.push_back({ir::integer(0), axis.extent});
    if (graph_.stages[root].is_scatter()) {
      const auto loops = [&](const Box& updates,
                             const std::function<void(tile::Compute&)>& change) {
        StageLoops nest = loops_of(root);
        nest.change_compute = change;
        descend(nest, 0, updates, {}, site);
      };
      lower_scatter(scheduled_, storage_, root, may_write, loops, block);
      return block;
    }
    if (is_sorted_whole(scheduled_, root)) {
      lower_sort(scheduled_, storage_, computes_, root, box, site);
      return block;
    }
    if (is_split_online(scheduled_, root)) {
      online_parts_.emplace(scheduled_, storage_, root);
      descend(loops_of(root), 0, box, {.stays_unfinished = true}, site);
      online_parts_->merge(computes_, site);
      return block;
    }
    if (is_crossed(root)) {
      crossing_.emplace(scheduled_, storage_, root, members_);
      descend(loops_of(root), 0, box, {}, site);
      crossing_->merge(computes_, site);
      return block;
    }
    Progress progress;
    if (scheduled_.nests[root].split_axis >= 0) progress.state = allocate_parts(root);
    descend(loops_of(root), 0, box, progress, site);
    if (scheduled_.nests[root].split_axis < 0) return block;
    computes_.merge_parts(root, progress.state, site);
    progress.is_second_pass = true;
    if (graph_.stages[root].scan_axis() >= 0) descend(loops_of(root), 0, box, progress, site);
    return block;
  }

 private:
  // One stage's block loops, outermost first.
  struct StageLoops {
    int stage;
    std::vector<planner::BlockLoop> loops;
    /// The depth of its first loop that cuts a reduced axis, or of the bottom if none does.
    int carry_depth;
    /// For a scatter: what is done to its computation.
    std::function<void(tile::Compute&)> change_compute = {};
  };

  // Whether the stage is split for the sake of a companion, and not along an axis that it reduces.
  [[nodiscard]] bool is_crossed(int stage) const {
    const int axis = scheduled_.nests[stage].split_axis;
    return axis >= 0 && !graph_.stages[stage].is_scatter() &&
           graph_.stages[stage].axes[axis].role == graph::Role::free;
  }

  [[nodiscard]] bool is_companion(int stage) const {
    return planner::is_companion(graph_.stages[stage], scheduled_.nests[stage]);
  }

  // Whether a member carries a state through its host's blocks. `depth` is where that starts.
  [[nodiscard]] bool advances_with(int host, int member, int depth) const {
    const planner::LoopNest& nest = scheduled_.nests[member];
    return nest.host == host && (nest.online || (is_companion(member) && depth < nest.depth &&
                                                 planner::crossed_axis(graph_, member, nest) < 0));
  }

  [[nodiscard]] StageLoops loops_of(int stage) const {
    const std::vector<planner::BlockLoop> loops = scheduled_.nests[stage].loops();
    const auto first = std::ranges::find_if(loops, [&](const planner::BlockLoop& loop) {
      const graph::Axis& axis = graph_.stages[stage].axes[loop.axis];
      const bool cuts =
          loop.size != schedules::kWhole && planner::may_exceed(axis.extent, loop.size);
      return axis.role == graph::Role::reduce && loop.level != planner::kSplitLevel &&
             (cuts || is_split_online(scheduled_, stage));
    });
    return {stage, loops, static_cast<int>(first - loops.begin())};
  }

  void descend(const StageLoops& nest, int depth, const Box& box, Progress progress,
               const Site& site) {
    if (is_crossed(nest.stage) && depth == scheduled_.nests[nest.stage].parallel_depth())
      crossing_->clear(crossing_part_, box, site);
    compute_members(nest.stage, depth, box, progress, site);
    std::vector<Storage::Copy> transposes;
    std::vector<std::pair<Storage::Copy, Box>> copies;
    // Each part of an online softmax keeps a state of its own until it ends.
    Expr part;
    if (depth == nest.carry_depth && is_split_online(scheduled_, nest.stage)) {
      part = std::exchange(progress.part, {});
      allocate_online_states(nest.stage, depth, box, site);
      progress.state = online_state_[nest.stage] = allocate_state(nest.stage, box, site);
    } else if (depth == nest.carry_depth &&
               (scheduled_.nests[nest.stage].split_axis < 0 || is_crossed(nest.stage))) {
      transposes = buffer_for_transposing(nest.stage, box, site);
      if (depth < std::ssize(nest.loops)) {
        progress.state = allocate_carried(nest.stage, depth, box, site);
        copies = buffer_stored_rows(nest.stage, depth, box, site);
      }
    }
    if (depth == nest.carry_depth && depth < std::ssize(nest.loops))
      allocate_totals(nest.stage, depth, box, progress, site);
    if (depth == std::ssize(nest.loops) && graph_.stages[nest.stage].is_sort()) {
      lower_sort(scheduled_, storage_, computes_, nest.stage, box, site);
    } else if (depth == std::ssize(nest.loops)) {
      if (!progress.totals.empty()) {
        flush_to_totals(scheduled_, computes_, nest.stage,
                        free_part(box, graph_.stages[nest.stage]), progress, site);
      }
      computes_.compute(nest.stage, box, progress, site);
      if (nest.change_compute) nest.change_compute(std::get<tile::Compute>(site.block->back()));
    } else {
      enter_loop(nest, depth, box, progress, site);
    }
    if (part) online_parts_->save(part, box, online_state_, site);
    for (const Storage::Copy& transpose : transposes)
      copies.emplace_back(transpose, free_part(box, graph_.stages[nest.stage]));
    for (const auto& [copy, region] : copies) {
      computes_.copy(copy, region, site);
      storage_.set_view(copy.tensor, copy.to);
    }
  }

  void enter_loop(const StageLoops& nest, int depth, Box box, Progress progress, const Site& site) {
    const planner::BlockLoop& loop = nest.loops[depth];
    const graph::Axis& axis = graph_.stages[nest.stage].axes[loop.axis];
    const bool reduces = axis.role == graph::Role::reduce;
    if (reduces && loop.level == 0 && !scheduled_.nests[nest.stage].online &&
        !is_companion(nest.stage))
      box[loop.axis] = computes_.trim(nest.stage, loop.axis, box, site.facts);
    const auto [begin, end] = box[loop.axis];
    const bool splits = loop.level == planner::kSplitLevel;
    const bool is_shared_out = is_crossed(nest.stage) && loop.level <= 0 &&
                               loop.axis == scheduled_.nests[nest.stage].split_axis;
    const bool has_parts = is_shared_out && as_integer(crossing_->parts()) != 1;
    const bool is_single = loop.size == schedules::kWhole ||
                           (reduces && depth < nest.carry_depth) ||
                           site.facts.proves(less_equal(end - begin, ir::integer(loop.size)));
    if (splits ? is_shared_out && !has_parts : is_single && !has_parts) {
      descend(nest, depth + 1, box, progress, site);
      return;
    }

    const Expr counter = ir::index(site.depth);
    Expr count = ceil_div(end - begin, loop.size);
    Expr first = begin + counter * loop.size;
    Expr size = ir::integer(loop.size);
    if (has_parts && splits) {
      std::tie(count, first, size, crossing_part_) =
          std::tuple(crossing_->parts(), begin, end, counter);
    } else if (has_parts) {
      count = crossing_->turns(crossing_part_);
      first = crossing_->block(crossing_part_, counter) * loop.size;
    } else if (splits) {
      const bool has_vectors = model_of(scheduled_).is_simt
                                   ? scheduled_.typical(axis.extent) >= loop.size * kPartAlignment
                                   : loop.axis == scheduled_.nests[nest.stage].vector_axis;
      const std::int64_t unit = has_vectors ? kPartAlignment : 1;
      const Expr units = ceil_div(end, loop.size * unit);
      std::tie(count, first, size, progress.part) =
          std::tuple(ir::integer(loop.size), counter * units * unit, units * unit, counter);
    } else if (reduces) {
      // An empty reduction still has results to write.
      count = simplify(max(count, ir::integer(1)), site.facts);
      progress.resumes = either(progress.resumes, less(ir::integer(0), counter));
      progress.block = progress.block * count + counter;
      progress.finishes = both(progress.finishes, equal(counter, count - 1));
    }

    const std::string name = splits ? "part" : fmt::format("{}.{}", axis.name, loop.level);
    tile::Loop lowered{name, site.depth, simplify(count, site.facts), loop.parallel};
    if (const planner::LoopNest& own = scheduled_.nests[nest.stage]; loop.parallel) {
      lowered.persistent = own.persistent.value_or(false);
      if (loop.axis == own.cluster_axis) lowered.cluster = own.cluster_blocks;
    }
    Site inside{&lowered.body, site.depth + 1, site.facts};
    inside.facts.assume(site.depth, {ir::integer(0), lowered.count});
    box[loop.axis] = {first, simplify(min(first + size, end), inside.facts)};
    descend(nest, depth + 1, box, progress, inside);
    site.block->emplace_back(std::move(lowered));
  }

  void compute_members(int host, int depth, const Box& box, const Progress& progress,
                       const Site& site) {
    std::map<int, Box> regions;
    std::set<int> placed;
    for (const int member : members_) {
      const planner::LoopNest& nest = scheduled_.nests[member];
      if (nest.host != host || nest.depth != depth) continue;
      if (regions.empty()) {
        regions = infer_regions(scheduled_, members_, host, depth, box, site.facts);
        placed = embed_locals(host, depth, regions, site);
      }
      const Box& region = regions.at(member);
      const graph::Stage& stage = graph_.stages[member];
      for (const graph::Result& result : stage.results) {
        if (nest.is_local() && !placed.contains(result.tensor))
          storage_.set_view(result.tensor, local_tensor(result.tensor, region, site));
      }
      Progress own;
      if (crossing_ && crossing_->contains(member)) {
        own = crossing_->progress(member, crossing_part_);
      } else if (online_state_.contains(member)) {
        own = {progress.resumes, progress.finishes, online_state_.at(member)};
        own.stays_unfinished = progress.stays_unfinished;
        std::tie(own.is_long, own.block, own.totals) =
            std::tuple(progress.is_long, progress.block, online_totals_[member]);
        if (member == graph_.stages[host].running_max)
          computes_.set_previous(member, local_like(member, graph_.tensors[member].name + ".before",
                                                    graph_.tensors[member].type, region, site));
      }
      if (!storage_.is_redundant_copy(member)) descend(loops_of(member), 0, region, own, site);
    }
  }

  // A padded tensor's buffer has room for all that it reads of its source, but no more. Gives the
  // tensors that now have their views.
  std::set<int> embed_locals(int host, int depth, std::map<int, Box>& regions, const Site& site) {
    const auto is_local_here = [&](int stage) {
      const planner::LoopNest& nest = scheduled_.nests[stage];
      return nest.is_local() && nest.host == host && nest.depth == depth && !nest.online &&
             nest.shares.empty();
    };
    std::set<int> placed;
    for (const int member : members_) {
      auto embedding = is_local_here(member) ? storage_.possible_embedding(member) : std::nullopt;
      if (!embedding || placed.contains(embedding->source) ||
          !storage_.has_one_reader(embedding->source))
        continue;
      const int producer = graph_.tensors[embedding->source].producer;
      if (!is_local_here(producer) || graph_.stages[producer].results.size() > 1 ||
          graph_.stages[producer].running_max >= 0)
        continue;
      placed.insert({member, embedding->source});
      // A read at 0 seems to need its element, even in a block that needs none of the padding.
      for (int axis = 0; axis < graph_.stages[member].rank(); ++axis) {
        if (!graph::is_unit(graph_.stages[member].axes[axis])) continue;
        ir::Range& own = regions.at(producer)[axis];
        const ir::Range& room = regions.at(member)[axis];
        own = {simplify(max(own.begin, room.begin), site.facts),
               simplify(min(own.end, room.end), site.facts)};
      }
      storage_.set_view(member, local_tensor(member, regions.at(member), site));
      storage_.embed(member, std::move(*embedding));
    }
    return placed;
  }

  static View declare(View view, const Site& site) {
    site.block->emplace_back(tile::Allocate{view.buffer});
    return view;
  }

  View local_tensor(int tensor, const Box& region, const Site& site) {
    return declare(storage_.allocate(tensor, tile::Space::local, region, site.facts), site);
  }

  // A buffer for one value at each point of the stage's free axes, laid out along its vectors.
  View local_like(int stage, std::string name, DType type, const Box& box, const Site& site,
                  const Expr& gate = ir::integer(1)) {
    std::vector<Expr> shape = graph_.tensors[stage].shape;
    if (!shape.empty()) shape[0] = gated(gate, shape[0]);
    const int rank = graph_.stages[stage].rank();
    const int vector_axis = scheduled_.nests[stage].vector_axis;
    const View arrangement{.inner =
                               vector_axis >= 0 && vector_axis < rank ? vector_axis : rank - 1};
    return declare(storage_.allocate(std::move(name), type, tile::Space::local, shape, box,
                                     site.facts, arrangement),
                   site);
  }

  // Results whose vectors run across the rows of their memory are gathered in a local buffer, and
  // transposed from there.
  std::vector<Storage::Copy> buffer_for_transposing(int number, const Box& box, const Site& site) {
    const graph::Stage& stage = graph_.stages[number];
    const planner::LoopNest& nest = scheduled_.nests[number];
    if (!model_of(scheduled_).needs_transposed_stores) return {};
    if (nest.is_local() || nest.online || is_companion(number) ||
        stage.axis_count() == stage.rank() || nest.vector_axis < 0 ||
        nest.vector_axis >= stage.rank())
      return {};
    if (scheduled_.stride_along(graph_.read(stage.results[0].tensor, stage.position),
                                nest.vector_axis) <= 1)
      return {};
    std::vector<Storage::Copy> transposes;
    for (const graph::Result& result : stage.results) {
      const graph::Tensor& tensor = graph_.tensors[result.tensor];
      transposes.push_back({result.tensor,
                            local_like(number, tensor.name + ".across", tensor.type, box, site),
                            storage_.view(result.tensor)});
      storage_.set_view(result.tensor, transposes.back().from);
    }
    return transposes;
  }

  std::vector<View> allocate_state(int number, const Box& box, const Site& site) {
    std::vector<View> state;
    for (const graph::Component& component : graph_.stages[number].reduction.components) {
      state.push_back(local_like(number, graph_.tensors[number].name + ".state",
                                 component.merge->type, box, site));
    }
    return state;
  }

  // Those of the stages that advance with this one.
  void allocate_online_states(int number, int depth, const Box& box, const Site& site) {
    for (const int member : members_) {
      if (!advances_with(number, member, depth)) continue;
      online_state_[member] = allocate_state(
          member, infer_regions(scheduled_, members_, number, depth, box, site.facts).at(member),
          site);
    }
  }

  // A maximum or a sum that advances with the stage and is needed later changes with every block.
  // It stays in a local buffer until the last.
  std::vector<std::pair<Storage::Copy, Box>> buffer_stored_rows(int number, int depth,
                                                                const Box& box, const Site& site) {
    std::vector<std::pair<Storage::Copy, Box>> copies;
    for (const int member : members_) {
      const planner::LoopNest& nest = scheduled_.nests[member];
      if (!nest.online || !nest.stored || nest.host != number) continue;
      const Box region =
          infer_regions(scheduled_, members_, number, depth, box, site.facts).at(member);
      for (const graph::Result& result : graph_.stages[member].results) {
        const graph::Tensor& tensor = graph_.tensors[result.tensor];
        const View local = local_like(member, tensor.name + ".so_far", tensor.type, region, site);
        copies.emplace_back(Storage::Copy{result.tensor, local, storage_.view(result.tensor)},
                            free_part(region, graph_.stages[member]));
        storage_.set_view(result.tensor, local);
      }
    }
    return copies;
  }

  // What the stage, and those that advance with it, keep from one block to the next.
  std::vector<View> allocate_carried(int number, int depth, const Box& box, const Site& site) {
    allocate_online_states(number, depth, box, site);
    // Partial results can wait in the place of the final ones.
    const graph::Stage& stage = graph_.stages[number];
    const int tensor = stage.results[0].tensor;
    if (stage.reduction.components.size() == 1 &&
        stage.reduction.components[0].merge->type == graph_.tensors[tensor].type &&
        !storage_.overwrites_input(tensor)) {
      return {storage_.view(tensor)};
    }
    return allocate_state(number, box, site);
  }

  // Those of the stage, and of the sums that advance with it.
  void allocate_totals(int number, int depth, const Box& box, Progress& progress,
                       const Site& site) {
    progress.is_long = has_many_blocks(scheduled_, number);
    if (as_integer(progress.is_long) == 0) return;
    const auto totals_of = [&](int stage, const Box& region) {
      std::map<int, View> totals;
      for (int n = 0; n < std::ssize(graph_.stages[stage].reduction.components); ++n) {
        if (!has_total(scheduled_, stage, n)) continue;
        totals[n] = local_like(stage, graph_.tensors[stage].name + ".total", f64, region, site,
                               progress.is_long);
      }
      return totals;
    };
    progress.totals = totals_of(number, box);
    for (const int member : members_) {
      if (!advances_with(number, member, depth)) continue;
      online_totals_[member] = totals_of(
          member, infer_regions(scheduled_, members_, number, depth, box, site.facts).at(member));
    }
  }

  std::vector<View> allocate_parts(int number) {
    const planner::LoopNest& nest = scheduled_.nests[number];
    std::vector<Expr> shape = shape_of_a_part(graph_.stages[number]);
    const bool along_vectors = nest.vector_axis >= 0 && nest.vector_axis < std::ssize(shape);
    shape.insert(shape.begin(), ir::integer(nest.parts));
    std::vector<View> parts;
    const graph::Reduction reduction = reduction_of_parts(graph_.stages[number].reduction);
    for (const graph::Component& component : reduction.components) {
      parts.push_back(storage_.allocate(
          graph_.tensors[number].name + ".parts", component.merge->type, tile::Space::workspace,
          shape, whole_box(shape), {}, {.inner = along_vectors ? nest.vector_axis + 1 : -1}));
    }
    return parts;
  }

  const planner::ScheduledGraph& scheduled_;
  const graph::Graph& graph_;
  Storage& storage_;
  ComputeBuilder computes_;
  std::span<const int> members_;
  std::map<int, std::vector<View>> online_state_;
  std::map<int, std::map<int, View>> online_totals_;
  std::optional<OnlineParts> online_parts_;
  std::optional<CrossingSums> crossing_;
  Expr crossing_part_ = ir::integer(0);
};

}  // namespace

tile::Block lower_group(const planner::ScheduledGraph& scheduled, Storage& storage, int root,
                        std::span<const int> members, const Expr& may_write) {
  return GroupLowering(scheduled, storage, members).run(root, may_write);
}

}  // namespace kiln::lowering
