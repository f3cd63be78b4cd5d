// From the names in a schedule to the stages and axes of a graph.
#include <fmt/core.h>

#include <algorithm>

#include "planner/planning.h"
#include "support/fail.h"

namespace kiln::planner {
namespace {

// More would not fit any register file, and would take long to compile.
constexpr std::int64_t kMostTile = 1024;
constexpr std::int64_t kMostUnroll = 16;
constexpr std::int64_t kMostParts = 4096;
constexpr std::size_t kMostLevels = 4;

const ir::TensorInfo* source_of(const Graph& graph, int tensor) {
  const int source = graph.tensors[tensor].source;
  return source < 0 || graph.program->tensors[source].internal ? nullptr
                                                               : &graph.program->tensors[source];
}

int find_tensor(const Graph& graph, const schedules::StageName& name, const std::string& place) {
  if (name.name.empty() && name.number >= 0 && name.number < graph.size()) return name.number;
  int by_name = -1;
  std::string known;
  for (int tensor = 0; tensor < graph.size(); ++tensor) {
    const ir::TensorInfo* source = source_of(graph, tensor);
    if (source == nullptr) continue;
    if (name.identity != 0 && source->identity == name.identity) return tensor;
    if (source->name == name.name) by_name = tensor;
    if (known.size() < 400) known += (known.empty() ? "" : ", ") + source->name;
  }
  if (by_name >= 0) return by_name;
  fail(ErrorCode::schedule,
       "{}{}the schedule names {}, which is not in the program; its tensors are {}", place,
       place.empty() ? "" : ": ", name.name.empty() ? fmt::format("%{}", name.number) : name.name,
       known);
}

bool shapes_loops(const schedules::StageDirectives& said) {
  return said.split || !said.blocks.empty() || !said.tiles.empty() || !said.unrolls.empty() ||
         !said.order.empty() || said.parallel || said.vectorize || !said.stagings.empty();
}

// Reads the directives about one stage into the wish of the stage whose loops it ended up in.
class LoopBinder {
 public:
  LoopBinder(Planning& planning, int stage) : planning_(planning), stage_(stage), host_(stage) {
    for (int axis = 0; axis < planning.graph.stages[stage].axis_count(); ++axis)
      axes_.push_back(axis);
    for (; planning.nests[host_].place == Place::merged; host_ = planning.nests[host_].host) {
      for (int& axis : axes_) axis = planning.merged_axes[host_][axis];
    }
  }

  [[nodiscard]] int host() const { return host_; }

  void bind(const schedules::StageDirectives& said) {
    Wish& wish = planning_.wishes[host_];
    for (const schedules::Blocks& blocks : said.blocks) bind_blocks(blocks, wish);
    for (const schedules::AxisNumber& tile : said.tiles)
      bind_number("tile", tile, kMostTile, wish.tile);
    for (const schedules::AxisNumber& unroll : said.unrolls)
      bind_number("unroll", unroll, kMostUnroll, wish.unroll);
    if (!said.order.empty()) wish.order = find_each(said.order);
    if (said.parallel) wish.parallel = find_each(*said.parallel);
    if (said.vectorize) {
      const std::vector<int> axes = find_each(*said.vectorize);
      if (axes.size() == said.vectorize->size()) wish.vector_axis = axes.empty() ? -1 : axes[0];
    }
    if (const auto axis = said.split ? find(said.split->axis) : std::nullopt) {
      const bool gathers_updates =
          planning_.graph.stages[host_].combines && !planning_.problem.machine.gpu;
      if (host_axes()[*axis].role == Role::free && !gathers_updates)
        refuse_role("split", *axis, "a reduced or scanned axis");
      wish.split_axis = *axis;
      wish.parts = settle("split", *axis, said.split->number, kMostParts);
    }
    for (schedules::Staging staging : said.stagings) {
      staging.tensor = {.number = find_tensor(planning_.graph, staging.tensor, said.place)};
      staging.at = find(staging.at);
      const auto along = staging.along ? find(*staging.along) : std::nullopt;
      staging.along = along ? std::optional(schedules::AxisName{.position = *along}) : std::nullopt;
      wish.stagings.push_back(std::move(staging));
    }
  }

  [[nodiscard]] std::optional<schedules::LoopName> find(
      const std::optional<schedules::LoopName>& loop) const {
    const auto axis = loop ? find(loop->axis) : std::nullopt;
    if (!axis) return std::nullopt;
    return schedules::LoopName{{.position = *axis}, loop->level};
  }

 private:
  [[nodiscard]] const std::vector<Axis>& host_axes() const {
    return planning_.graph.stages[host_].axes;
  }

  // Nothing for an axis so short that it was written out: whatever is said of it holds trivially.
  [[nodiscard]] std::optional<int> find(const schedules::AxisName& name) const {
    const Graph& graph = planning_.graph;
    const Stage& stage = graph.stages[stage_];
    std::vector<std::pair<std::string, int>> known;
    for (int axis = 0; axis < stage.rank(); ++axis)
      known.emplace_back(stage.axes[axis].name, axes_[axis]);
    for (int axis = graph.stages[host_].rank(); axis < std::ssize(host_axes()); ++axis) {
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
      const std::vector<std::string>& unrolled = graph.stages[part].unrolled;
      if (part != stage_ && graph.stages[part].parent != stage_) continue;
      if (name.name.empty() ? !unrolled.empty()
                            : std::ranges::find(unrolled, name.name) != unrolled.end())
        return std::nullopt;
    }
    planning_.refuse(stage_,
                     fmt::format("it has no axis {}; {}",
                                 name.name.empty() ? std::to_string(name.position) : name.name,
                                 list.empty() ? "it has none at all" : "its axes are " + list));
  }

  [[nodiscard]] std::vector<int> find_each(const std::vector<schedules::AxisName>& names) const {
    std::vector<int> axes;
    for (const schedules::AxisName& name : names) {
      const auto axis = find(name);
      if (!axis) continue;
      if (std::ranges::find(axes, *axis) != axes.end()) {
        planning_.refuse(stage_, fmt::format("axis {} is listed twice", host_axes()[*axis].name));
      }
      axes.push_back(*axis);
    }
    return axes;
  }

  [[noreturn]] void refuse_role(std::string_view verb, int axis, std::string_view wanted) const {
    planning_.refuse(stage_, fmt::format("{} takes {}, and {} is not one", verb, wanted,
                                         host_axes()[axis].name));
  }

  std::int64_t settle(const std::string& verb, int axis, const schedules::Number& number,
                      std::int64_t most) {
    if (const std::int64_t largest = std::ranges::max(number); largest > most) {
      planning_.refuse(stage_, fmt::format("{} of {} along {} is more than the limit of {}", verb,
                                           largest, host_axes()[axis].name, most));
    }
    return planning_.choose(stage_, fmt::format("given.{}.{}", verb, axis), number);
  }

  void bind_number(const std::string& verb, const schedules::AxisNumber& said, std::int64_t most,
                   std::vector<int>& numbers) {
    const auto axis = find(said.axis);
    if (!axis) return;
    if (verb == "unroll" && host_axes()[*axis].role == Role::free) {
      refuse_role(verb, *axis, "a reduced or scanned axis (use tile for the others)");
    }
    numbers[*axis] = static_cast<int>(settle(verb, *axis, said.number, most));
  }

  void bind_blocks(const schedules::Blocks& said, Wish& wish) {
    const auto axis = find(said.axis);
    if (!axis) return;
    if (said.sizes.size() > kMostLevels) {
      planning_.refuse(stage_, fmt::format("an axis takes at most {} block sizes", kMostLevels));
    }
    std::vector<std::int64_t>& sizes = wish.blocks[*axis];
    sizes.clear();
    for (const schedules::Number& number : said.sizes) {
      sizes.push_back(settle(sizes.empty() ? "block" : fmt::format("block {}", sizes.size()), *axis,
                             number, ir::kMaxExtent));
      if (sizes.back() != schedules::kWhole && host_axes()[*axis].role == Role::scan) {
        refuse_role("block", *axis, "an axis that is not scanned");
      }
    }
  }

  Planning& planning_;
  int stage_;
  int host_;
  std::vector<int> axes_;
};

}  // namespace

void bind_stages(Planning& planning, const schedules::Directives& directives) {
  const Graph& graph = planning.graph;
  for (const schedules::StageDirectives& said : directives.stages) {
    const int stage = find_tensor(graph, said.stage, said.place);
    Wish& wish = planning.wishes[stage];
    const bool repeated = wish.said.has_value();
    wish.said = said;
    if (repeated) planning.refuse(stage, "the schedule mentions it under two names");
    if (graph.is_input(stage))
      planning.refuse(stage, "it is an input; to copy it, use stage() on a stage that reads it");

    wish.keep |= shapes_loops(said);
    for (const schedules::Staging& staging : said.stagings) {
      planning.wishes[find_tensor(graph, staging.tensor, said.place)].keep |=
          staging.kind != schedules::Staging::Kind::in_place;
    }
    if (!said.placement) continue;
    wish.placement = said.placement->kind;
    if (wish.placement == schedules::Placement::Kind::inlined && shapes_loops(said) &&
        !graph.stages[stage].has_reduction()) {
      planning.refuse(stage, "it is inlined, so it has no loops to arrange");
    }
    if (wish.placement != schedules::Placement::Kind::fused) continue;
    wish.consumer = find_tensor(graph, said.placement->consumer, said.place);
    if (wish.consumer <= stage) {
      planning.refuse(stage, fmt::format("it cannot be fused into {}, which does not come after it",
                                         planning.name(wish.consumer)));
    }
    // A stage that was rewritten away is no place to go.
    if (!graph.stages[wish.consumer].is_live()) wish.placement.reset();
    planning.wishes[wish.consumer].keep = true;
  }
}

void bind_loops(Planning& planning) {
  const Graph& graph = planning.graph;
  for (int stage = 0; stage < graph.size(); ++stage) {
    const std::size_t count = graph.stages[stage].axes.size();
    planning.wishes[stage].blocks.resize(count);
    planning.wishes[stage].tile.resize(count);
    planning.wishes[stage].unroll.resize(count);
  }
  for (int stage = 0; stage < graph.size(); ++stage) {
    Wish& wish = planning.wishes[stage];
    LoopBinder binder(planning, stage);
    if (!wish.said || !graph.stages[binder.host()].is_live()) continue;
    binder.bind(*wish.said);
    if (wish.placement != schedules::Placement::Kind::fused || binder.host() != stage) continue;
    const LoopBinder consumer(planning, wish.consumer);
    if (!graph.stages[consumer.host()].is_live()) {
      planning.refuse(stage, fmt::format("it cannot be fused into {}, which is inlined",
                                         planning.name(wish.consumer)));
    }
    wish.at = consumer.find(wish.said->placement->at);
    wish.consumer = consumer.host();
  }
}

}  // namespace kiln::planner
