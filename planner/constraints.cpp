#include "planner/constraints.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace kiln::planner {
namespace {

// More would not fit any register file, and would take long to compile.
constexpr std::int64_t kMostTile = 1024;
constexpr std::int64_t kMostUnroll = 16;
constexpr std::int64_t kMostParts = 4096;
constexpr std::int64_t kMostClustered = 8;
constexpr std::size_t kMostLevels = 4;

// What resolving the directives about any stage needs.
struct Context {
  const Graph& graph;
  const Placements& placements;
  DecisionLog& log;
};

// Reads the directives about one stage into the constraints of the stage whose loops it ended up
// in.
class LoopResolver {
 public:
  LoopResolver(const Context& context, int stage)
      : context_(context), graph_(context.graph), stage_(stage), host_(stage) {
    for (int axis = 0; axis < graph_.stages[stage].axis_count(); ++axis) axes_.push_back(axis);
    for (; graph_.stages[host_].removal.host >= 0; host_ = graph_.stages[host_].removal.host) {
      for (int& axis : axes_) axis = graph_.stages[host_].removal.host_axes[axis];
    }
  }

  [[nodiscard]] int host() const { return host_; }

  void resolve(const schedules::StageDirectives& said, StageConstraints& constraints) const {
    if (said.past_cache) constraints.past_cache = said.past_cache;
    for (const schedules::Blocks& blocks : said.blocks) resolve_blocks(blocks, constraints);
    for (const schedules::AxisNumber& tile : said.tiles)
      resolve_number("tile", tile, kMostTile, constraints.tile);
    for (const schedules::AxisNumber& unroll : said.unrolls)
      resolve_number("unroll", unroll, kMostUnroll, constraints.unroll);
    if (!said.order.empty()) constraints.order = find_each(said.order);
    if (said.parallel) constraints.parallel = find_each(*said.parallel);
    if (said.persistent) constraints.persistent = said.persistent;
    if (const auto axis = said.cluster ? find(said.cluster->axis) : std::nullopt) {
      if (host_axes()[*axis].role != Role::free) refuse_role("cluster", *axis, "a free axis");
      constraints.cluster_axis = *axis;
      constraints.cluster_blocks =
          static_cast<int>(settle("cluster", *axis, said.cluster->number, kMostClustered));
    }
    if (said.vectorize) {
      const std::vector<int> axes = find_each(*said.vectorize);
      if (axes.size() == said.vectorize->size())
        constraints.vector_axis = axes.empty() ? -1 : axes[0];
    }
    if (const auto axis = said.split ? find(said.split->axis) : std::nullopt) {
      constraints.split_axis = *axis;
      constraints.parts = settle("split", *axis, said.split->number, kMostParts);
    }
    for (schedules::Staging staging : said.stagings) {
      staging.tensor = {.number = find_tensor(graph_, staging.tensor, said.place)};
      staging.at = find(staging.at);
      const auto along = staging.along ? find(*staging.along) : std::nullopt;
      staging.along = along ? std::optional(schedules::AxisName{.position = *along}) : std::nullopt;
      constraints.stagings.push_back(std::move(staging));
    }
  }

  [[nodiscard]] std::optional<schedules::LoopName> find(
      const std::optional<schedules::LoopName>& loop) const {
    const auto axis = loop ? find(loop->axis) : std::nullopt;
    if (!axis) return std::nullopt;
    return schedules::LoopName{{.position = *axis}, loop->level};
  }

 private:
  [[noreturn]] void refuse(std::string_view why) const {
    planner::refuse(graph_, context_.placements, stage_, why);
  }

  [[nodiscard]] const std::vector<Axis>& host_axes() const { return graph_.stages[host_].axes; }

  // Nothing for an axis so short that it was written out: whatever is said of it holds trivially.
  [[nodiscard]] std::optional<int> find(const schedules::AxisName& name) const {
    const Stage& stage = graph_.stages[stage_];
    std::vector<std::pair<std::string, int>> known;
    for (int axis = 0; axis < stage.rank(); ++axis)
      known.emplace_back(stage.axes[axis].name, axes_[axis]);
    for (int axis = graph_.stages[host_].rank(); axis < std::ssize(host_axes()); ++axis) {
      const auto own = std::ranges::find(axes_, axis);
      known.emplace_back(
          own == axes_.end() ? host_axes()[axis].name : stage.axes[own - axes_.begin()].name, axis);
    }
    std::string list;
    for (int position = 0; position < std::ssize(known); ++position) {
      if (name.name.empty() ? position == name.position : known[position].first == name.name)
        return known[position].second;
      list += (list.empty() ? "" : ", ") + known[position].first;
    }
    for (int part = 0; part <= stage_; ++part) {
      const std::vector<std::string>& unrolled = graph_.stages[part].unrolled;
      if (part != stage_ && graph_.stages[part].parent != stage_) continue;
      if (name.name.empty() ? !unrolled.empty()
                            : std::ranges::find(unrolled, name.name) != unrolled.end())
        return std::nullopt;
    }
    refuse(fmt::format("it has no axis {}; {}",
                       name.name.empty() ? std::to_string(name.position) : name.name,
                       list.empty() ? "it has none at all" : "its axes are " + list));
  }

  [[nodiscard]] std::vector<int> find_each(const std::vector<schedules::AxisName>& names) const {
    std::vector<int> axes;
    for (const schedules::AxisName& name : names) {
      const auto axis = find(name);
      if (!axis) continue;
      if (std::ranges::find(axes, *axis) != axes.end()) {
        refuse(fmt::format("axis {} is listed twice", host_axes()[*axis].name));
      }
      axes.push_back(*axis);
    }
    return axes;
  }

  [[noreturn]] void refuse_role(std::string_view verb, int axis, std::string_view wanted) const {
    refuse(fmt::format("{} takes {}, and {} is not one", verb, wanted, host_axes()[axis].name));
  }

  std::int64_t settle(const std::string& verb, int axis, const schedules::Number& number,
                      std::int64_t most) const {
    if (const std::int64_t largest = std::ranges::max(number); largest > most) {
      refuse(fmt::format("{} of {} along {} is more than the limit of {}", verb, largest,
                         host_axes()[axis].name, most));
    }
    return context_.log.choose(stage_, fmt::format("given.{}.{}", verb, axis), number);
  }

  void resolve_number(const std::string& verb, const schedules::AxisNumber& said, std::int64_t most,
                      std::vector<int>& numbers) const {
    const auto axis = find(said.axis);
    if (!axis) return;
    if (verb == "unroll" && host_axes()[*axis].role == Role::free) {
      refuse_role(verb, *axis, "a reduced or scanned axis (use tile for the others)");
    }
    numbers[*axis] = static_cast<int>(settle(verb, *axis, said.number, most));
  }

  void resolve_blocks(const schedules::Blocks& said, StageConstraints& constraints) const {
    const auto axis = find(said.axis);
    if (!axis) return;
    if (said.sizes.size() > kMostLevels) {
      refuse(fmt::format("an axis takes at most {} block sizes", kMostLevels));
    }
    std::vector<std::int64_t>& sizes = constraints.blocks[*axis];
    sizes.clear();
    for (const schedules::Number& number : said.sizes) {
      sizes.push_back(settle(sizes.empty() ? "block" : fmt::format("block {}", sizes.size()), *axis,
                             number, ir::kMaxExtent));
      if (sizes.back() != schedules::kWhole && host_axes()[*axis].role == Role::scan) {
        refuse_role("block", *axis, "an axis that is not scanned");
      }
    }
  }

  const Context& context_;
  const Graph& graph_;
  int stage_;
  int host_;
  std::vector<int> axes_;
};

// A stage's own placement, and what it takes over from those that were merged into it.
Constraints start_from_placements(const Graph& graph, const Placements& placements) {
  Constraints all(graph.stages.begin(), graph.stages.end());
  for (int stage = 0; stage < graph.size(); ++stage) {
    const StagePlacement& placement = placements[stage];
    const std::string source = placement.said ? placement.said->place : "";
    StageConstraints& own = all[stage];
    if (own.source.empty()) own.source = source;
    own.placement = placement.kind;
    own.consumer = placement.consumer;
    own.keep |= placement.keep;
    if (const int host = graph.stages[stage].removal.host; host >= 0) {
      if (all[host].source.empty()) all[host].source = source;
      all[host].keep |= own.keep && !placement.kind;
    }
  }
  return all;
}

// Directly or not.
bool is_read_by(const std::vector<std::vector<int>>& consumers, int stage, int reader) {
  std::set<int> reached = {stage};
  for (auto next = reached.begin(); next != reached.end() && *next < reader; ++next)
    reached.insert(consumers[*next].begin(), consumers[*next].end());
  return reached.contains(reader);
}

// What lies between a fused stage and its consumer has to go there too.
void fuse_paths(const Graph& graph, Constraints& all) {
  if (std::ranges::none_of(all, &StageConstraints::must_fuse)) return;
  const std::vector<std::vector<int>> consumers = graph.consumers();
  for (int stage = 0; stage < graph.size(); ++stage) {
    if (!graph.stages[stage].is_live() || !all[stage].must_fuse()) continue;
    // A companion is not on the way to its root.
    if (!is_read_by(consumers, stage, all[stage].consumer)) continue;
    for (const int between : consumers[stage]) {
      if (between >= all[stage].consumer || all[between].placement) continue;
      all[between].placement = schedules::Placement::Kind::fused;
      all[between].consumer = all[stage].consumer;
    }
  }
}

}  // namespace

Constraints resolve_constraints(const Graph& graph, const Placements& placements,
                                DecisionLog& log) {
  const Context context{graph, placements, log};
  Constraints all = start_from_placements(graph, placements);
  for (int stage = 0; stage < graph.size(); ++stage) {
    const std::optional<schedules::StageDirectives>& said = placements[stage].said;
    if (!said) continue;
    const LoopResolver resolver(context, stage);
    if (!graph.stages[resolver.host()].is_live()) continue;
    resolver.resolve(*said, all[resolver.host()]);

    StageConstraints& own = all[stage];
    if (!own.must_fuse() || resolver.host() != stage) continue;
    const LoopResolver consumer(context, own.consumer);
    if (!graph.stages[consumer.host()].is_live()) {
      refuse(graph, stage, own.source,
             fmt::format("it cannot be fused into {}, which is inlined",
                         graph.tensors[own.consumer].name));
    }
    own.at = consumer.find(said->placement->at);
    own.consumer = consumer.host();
  }
  fuse_paths(graph, all);
  return all;
}

}  // namespace kiln::planner
