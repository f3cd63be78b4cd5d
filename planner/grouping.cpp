// Which stages run inside the blocks of another. Each group grows from its root toward the inputs,
// for as long as the cost model finds the traffic saved worth the work repeated.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "graph/in_place.h"
#include "graph/masks.h"
#include "graph/streaming.h"
#include "ir/algebra/build.h"
#include "planner/attachment.h"
#include "planner/blocking.h"
#include "planner/gpu/blocks.h"
#include "planner/group_cost.h"
#include "planner/planning.h"

namespace kiln::planner {
namespace {

constexpr std::size_t kMostMembers = 24;
constexpr double kLeastBulk = 32 << 20;

using Kind = Obstacle::Kind;

class Grouper {
 public:
  explicit Grouper(Planning& planning)
      : planning_(planning),
        graph_(planning.graph),
        consumers_(planning.consumers()),
        root_of_(graph_.size(), -1) {}

  void run() {
    pull_in_paths();
    for (int stage = graph_.size() - 1; stage >= 0; --stage) {
      if (!graph_.stages[stage].is_live()) continue;
      if (root_of_[stage] < 0) form_group(stage);
      planning_.sequence.push_back(stage);
    }
    std::ranges::reverse(planning_.sequence);
  }

 private:
  [[nodiscard]] bool must_fuse(int stage) const {
    return planning_.wishes[stage].placement == schedules::Placement::Kind::fused;
  }
  [[nodiscard]] bool is_open(int stage) const {
    return graph_.stages[stage].is_live() && !planning_.wishes[stage].placement;
  }

  // What lies between a fused stage and its host has to go there too.
  void pull_in_paths() {
    for (int stage = 0; stage < graph_.size(); ++stage) {
      if (!graph_.stages[stage].is_live() || !must_fuse(stage)) continue;
      const int host = planning_.wishes[stage].consumer;
      for (const int consumer : consumers_[stage]) {
        if (consumer >= host || !is_open(consumer)) continue;
        planning_.wishes[consumer].placement = schedules::Placement::Kind::fused;
        planning_.wishes[consumer].consumer = host;
      }
    }
  }

  void form_group(int root) {
    if (must_fuse(root)) {
      const int host = planning_.wishes[root].consumer;
      planning_.refuse(root, fmt::format("it cannot be fused into {}: {}", planning_.name(host),
                                         why_not_fused(root, host)));
    }
    planning_.nests[root].place = Place::memory;
    root_of_[root] = root;
    const std::set<int> online = choose_online(root);
    Footprints group(planning_, root);
    const double alone = best_blocking(planning_, group).cycles;
    double together = alone;
    double apart = alone;

    std::set<int, std::greater<>> candidates;
    for (const int producer : graph_.producers(root)) candidates.insert(producer);
    bool all_by_choice = true;
    std::map<int, double> losses;
    while (!candidates.empty()) {
      const int stage = *candidates.begin();
      candidates.erase(candidates.begin());
      const bool forced = online.contains(stage) ||
                          (must_fuse(stage) && group.contains(planning_.wishes[stage].consumer));
      if (!graph_.stages[stage].is_live() || root_of_[stage] >= 0) continue;
      Obstacle& obstacle = planning_.obstacles[stage] = obstacle_to_joining(stage, group);
      if (obstacle.kind == Kind::none && !forced)
        obstacle = {obstacle_to_choosing(stage, group), root};
      if (obstacle.kind != Kind::none) continue;

      const double by_itself = best_blocking(planning_, Footprints(planning_, stage)).cycles;
      Footprints larger = group;
      join(stage, larger, online.contains(stage) && graph_.stages[stage].has_reduction());
      const bool loses_its_mask = !forced && is_trimmed_in_two_ways(planning_, larger, stage);
      const double cycles = loses_its_mask ? HUGE_VAL : best_blocking(planning_, larger).cycles;
      // It counts only if the stage stays out, or leaves again.
      obstacle = {std::isfinite(cycles) ? Kind::slower : Kind::no_blocks, root,
                  cycles / (together + by_itself)};
      const bool avoids_bulk = std::isfinite(cycles) && touches_bulk(stage);
      if (!forced && !avoids_bulk && !is_worth_fusing(stage, cycles, together, by_itself)) {
        planning_.nests[stage] = {};
        continue;
      }
      group = std::move(larger);
      root_of_[stage] = root;
      if (!forced && !avoids_bulk && cycles > together + by_itself)
        losses[stage] = cycles - together - by_itself;
      together = cycles;
      apart += by_itself;
      all_by_choice &= !forced && !avoids_bulk;
      for (const int producer : graph_.producers(stage)) candidates.insert(producer);
    }
    // Those that lost time and opened the way to nothing leave again.
    for (const auto& [stage, loss] : losses) {
      const auto is_inside = [&](int producer) { return group.contains(producer); };
      if (std::ranges::any_of(graph_.producers(stage), is_inside) ||
          planning_.is_chosen(stage, "fuse"))
        continue;
      group = without(group, [&, leaving = stage](int member) { return member == leaving; });
      together -= loss;
    }
    if (all_by_choice && group.stages().size() > 1 &&
        !is_worth_keeping(root, together, apart, alone)) {
      for (const int member : std::span(group.stages()).subspan(1))
        planning_.obstacles[member] = {Kind::too_little_gain, root, together / apart};
      group = without(group, [](int) { return true; });
    }

    arrange_loops(planning_, group);
    attach_members(planning_, group, consumers_);
  }

  [[nodiscard]] double bytes_of(int tensor) const {
    return planning_.typical_elements(tensor) *
           static_cast<double>(size_of(graph_.tensors[tensor].type));
  }

  // A temporary that dwarfs the arguments, as all pairs of their rows do, costs more than time: it
  // may not fit in memory. It is fused if it can be, and so is all that reads it.
  [[nodiscard]] bool touches_bulk(int stage) {
    if (bulk_bytes_ == 0) {
      for (int tensor = 0; tensor < graph_.size(); ++tensor)
        bulk_bytes_ += graph_.tensors[tensor].argument >= 0 ? bytes_of(tensor) : 0;
      bulk_bytes_ = std::max(4 * bulk_bytes_, kLeastBulk);
    }
    const auto is_bulk = [&](int tensor) { return bytes_of(tensor) > bulk_bytes_; };
    return is_bulk(stage) || std::ranges::any_of(graph_.producers(stage), is_bulk);
  }

  // A member that saves nothing by itself may open the way to one that does.
  bool is_worth_fusing(int stage, double fused, double group, double by_itself) {
    const double separate = group + by_itself;
    const bool better = fused <= separate * 1.03;
    if (fused > separate * 1.5 || !std::isfinite(fused)) return false;
    return fused < separate * 0.7 || planning_.decide(stage, "fuse", better);
  }

  // A long reduction has blocks of its own to get right, and gives them up only for a real gain.
  bool is_worth_keeping(int root, double together, double apart, double alone) {
    const Stage& stage = graph_.stages[root];
    if (stage.axis_count() == stage.rank()) return true;
    return together < apart - 0.2 * alone ||
           planning_.decide(root, "group", together < apart - 0.015 * alone);
  }

  Footprints without(const Footprints& group, const std::function<bool(int)>& leaves) {
    Footprints rest(planning_, group.root());
    for (const int member : std::span(group.stages()).subspan(1)) {
      if (!leaves(member)) {
        rest.add(member);
        continue;
      }
      planning_.nests[member] = {};
      root_of_[member] = -1;
    }
    return rest;
  }

  [[nodiscard]] bool is_needed_outside(int stage, const Footprints& group) const {
    return std::ranges::any_of(graph_.stages[stage].results,
                               [&](auto& r) { return graph_.is_output(r.tensor); }) ||
           std::ranges::any_of(consumers_[stage],
                               [&](int consumer) { return !group.contains(consumer); });
  }

  [[nodiscard]] Obstacle obstacle_to_joining(int stage, const Footprints& group) const {
    if (graph_.stages[stage].pinned) return {Kind::scatter, group.root()};
    if ((is_needed_outside(stage, group) && graph_.stages[group.root()].is_scatter()) ||
        is_needed_for_check(graph_, stage, group.root()))
      return {Kind::read_by_scatter, group.root()};
    // A consumer outside must run after this group does.
    for (const int consumer : consumers_[stage]) {
      if (root_of_[consumer] < group.root()) return {Kind::needed_sooner, consumer};
    }
    return {};
  }

  [[nodiscard]] Kind obstacle_to_choosing(int stage, const Footprints& group) const {
    const Wish& wish = planning_.wishes[stage];
    const Wish& roots = planning_.wishes[group.root()];
    if (!is_open(stage)) return Kind::placed;
    if (graph_.stages[group.root()].is_scatter()) return Kind::read_by_scatter;
    if (group.stages().size() > kMostMembers) return Kind::full;
    if (wish.split_axis >= 0 || wish.parallel || (wish.keep && is_a_host(stage)))
      return Kind::own_loops;
    if (roots.split_axis >= 0 || (roots.keep && is_needed_outside(stage, group)))
      return Kind::hosts_loops;
    return Kind::none;
  }

  [[nodiscard]] bool is_a_host(int host) const {
    for (int stage = 0; stage < host; ++stage) {
      if (graph_.stages[stage].is_live() && must_fuse(stage) &&
          planning_.wishes[stage].consumer == host)
        return true;
    }
    return false;
  }

  [[nodiscard]] std::string why_not_fused(int stage, int host) const {
    if (graph_.stages[stage].pinned) return "a scatter and its base are always in memory";
    if (is_needed_for_check(graph_, stage, host))
      return "a scatter in place checks all its positions before it writes any";
    for (const int consumer : consumers_[stage]) {
      if (root_of_[consumer] < root_of_[host])
        return fmt::format("{} needs it sooner", planning_.name(consumer));
    }
    return "it is not read there, or is needed whole elsewhere";
  }

  void join(int stage, Footprints& group, bool online) {
    LoopNest& nest = planning_.nests[stage];
    nest.place = Place::fused;
    nest.host = must_fuse(stage) ? planning_.wishes[stage].consumer : group.root();
    nest.stored = is_needed_outside(stage, group);
    nest.online = online;
    group.add(stage);
  }

  // The maximum that the root's sums follow, its weights and its other sums, if they are to advance
  // with the root's blocks.
  std::set<int> choose_online(int root) {
    const int running_max = graph_.stages[root].running_max;
    if (running_max < 0) return {};
    std::set<int> stream = {running_max};
    if (graph_.stages[graph::weights_of(running_max)].is_live())
      stream.insert(graph::weights_of(running_max));
    for (int stage = running_max; stage < root; ++stage) {
      if (graph_.stages[stage].is_live() && graph_.stages[stage].running_max == running_max)
        stream.insert(stage);
    }
    const auto is_asked = [&](int stage) {
      const Wish& wish = planning_.wishes[stage];
      return must_fuse(stage) && wish.consumer == root && wish.at &&
             wish.at->axis.position == graph_.stages[root].rank();
    };
    const bool asked = is_asked(running_max);
    const bool possible =
        planning_.wishes[root].split_axis < 0 &&
        std::ranges::all_of(
            stream,
            [&](int stage) {
              const bool is_free = is_open(stage) && !planning_.wishes[stage].keep;
              const bool is_welcome = must_fuse(stage) &&
                                      planning_.wishes[stage].consumer == root &&
                                      (!planning_.wishes[stage].at || is_asked(stage));
              return (is_free || (asked && (is_welcome || is_open(stage)))) &&
                     can_stream(stage, stream, root);
            });
    // Left to themselves, the root's loops end with the one over its reduced axis, as they must.
    const Wish& roots = planning_.wishes[root];
    const bool has_room = roots.order.empty() && std::ranges::all_of(roots.blocks, [](auto& sizes) {
                            return sizes.size() <= 1;
                          });
    // Otherwise a maximum that is asked into the loop is computed afresh in each trip, which is
    // right.
    if (!possible ||
        !(asked || (has_room && planning_.decide(root, "stream", has_rows_for_all_threads(root)))))
      return {};
    return stream;
  }

  // A stream is one thread's. With too few of them it is better to split each pass, unless a mask
  // makes them short.
  [[nodiscard]] bool has_rows_for_all_threads(int root) const {
    if (planning_.problem.machine.gpu) return gpu::is_worth_streaming(planning_, root);
    const Stage& stage = graph_.stages[root];
    const ir::Range range =
        graph::unmasked_range(graph_, root, stage.rank(), [](int) { return true; });
    double rows = 1;
    for (const Expr& extent : graph_.tensors[stage.running_max].shape)
      rows *= static_cast<double>(planning_.typical(extent));
    return rows >= planning_.problem.machine.threads ||
           range.end - range.begin != stage.axes.back().extent;
  }

  // Until the last block, only the weights may see the maximum, and nothing may see the sums.
  [[nodiscard]] bool can_stream(int number, const std::set<int>& stream, int root) const {
    const Stage& stage = graph_.stages[number];
    const int running_max = graph_.stages[root].running_max;
    if (std::ranges::any_of(stage.results,
                            [&](auto& result) { return graph_.is_output(result.tensor); }))
      return false;
    return std::ranges::all_of(consumers_[number], [&](int consumer) {
      if (consumer != root && !stream.contains(consumer)) return false;
      const std::vector<Expr> reads = reads_in(graph_.stages[consumer].elements());
      return stage.running_max != running_max || std::ranges::none_of(reads, [&](auto& read) {
               return graph_.tensors[read->value].home == number;
             });
    });
  }

  Planning& planning_;
  Graph& graph_;
  std::vector<std::vector<int>> consumers_;
  std::vector<int> root_of_;
  double bulk_bytes_ = 0;
};

}  // namespace

void form_groups(Planning& planning) { Grouper(planning).run(); }

}  // namespace kiln::planner
