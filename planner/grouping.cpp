#include "planner/grouping.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "graph/in_place.h"
#include "planner/attachment.h"
#include "planner/companions.h"
#include "planner/embeddings.h"
#include "planner/joint_sums.h"
#include "planner/online.h"
#include "support/fail.h"

namespace kiln::planner {
namespace {

constexpr std::size_t kMostMembers = 24;
constexpr double kLeastBulk = 32 << 20;

using Kind = Reason::Kind;

// A group that is growing, and its times in cycles.
struct Candidate {
  Group group;
  /// Of the root by itself, of the group, and of its stages if each ran by itself.
  double alone;
  double together = alone;
  double apart = alone;
  /// Whether every member is there only because the model chose so.
  bool is_optional = true;
  /// What each member that lost time has lost.
  std::map<int, double> losses = {};
};

class Grouper {
 public:
  Grouper(const Problem& problem, const Graph& graph, const Constraints& constraints,
          std::span<const JointSums> joints, const DevicePlanner& device, DecisionLog& log)
      : problem_(problem),
        graph_(graph),
        constraints_(constraints),
        joints_(joints),
        device_(device),
        tuned_(log),
        consumers_(graph.consumers()),
        root_of_(graph.size(), -1) {}

  Groups run() {
    Groups groups;
    const std::vector<int> order = running_order(graph_, joints_);
    expect(std::ssize(order) == graph_.size(), "joint sums wait for each other");
    for (const int root : std::views::reverse(order)) {
      if (!graph_.stages[root].is_live() || root_of_[root] >= 0) continue;
      log_ = graph_.stages[root].prepared ? &untuned_ : &tuned_;
      Group group = prune(grow(root));
      for (const int stage : group.stages()) root_of_[stage] = root;
      groups.push_back(attach_members(arrange_loops(std::move(group), device_, *log_), consumers_));
    }
    std::ranges::reverse(groups);
    return groups;
  }

 private:
  [[nodiscard]] Group by_itself(int stage) const {
    return {problem_, graph_, stage, constraints_[stage]};
  }

  [[nodiscard]] const JointSums* joint_of(int stage) const {
    const auto found = std::ranges::find_if(joints_, [&](const JointSums& joint) {
      return std::ranges::count(joint.sums, stage, &JointSums::Sum::stage) > 0;
    });
    return found == joints_.end() ? nullptr : &*found;
  }

  [[nodiscard]] Group with_companions(int root) const {
    Group group = by_itself(root);
    const JointSums* joint = joint_of(root);
    if (joint == nullptr) return group;
    for (const JointSums::Sum& sum : joint->sums) {
      if (sum.stage == root) continue;
      group.add(sum.stage, constraints_[sum.stage],
                {.place = Place::fused, .host = root, .stored = true, .shares = sum.axes});
    }
    return group;
  }

  // Offers each producer a place, the latest first.
  Candidate grow(int root) {
    const Group alone = with_companions(root);
    if (constraints_[root].must_fuse()) {
      const int host = constraints_[root].consumer;
      alone.refuse(root, fmt::format("it cannot be fused into {}: {}", alone.name(host),
                                     why_not_fused(root, host)));
    }
    const std::set<int> online = choose_online(
        alone, constraints_, consumers_, [&](int stage) { return root_of_[stage] >= 0; }, device_,
        *log_);
    Candidate candidate{alone, device_.estimate_cycles(alone)};

    candidate.is_optional = alone.members().empty();
    std::set<int, std::greater<>> producers;
    for (const int stage : alone.stages()) {
      for (const int producer : graph_.producers(stage)) producers.insert(producer);
    }
    while (!producers.empty()) {
      const int stage = producers.extract(producers.begin()).value();
      if (!graph_.stages[stage].is_live() || root_of_[stage] >= 0) continue;
      if (!try_to_add(candidate, stage, online.contains(stage))) continue;
      for (const int producer : graph_.producers(stage)) producers.insert(producer);
    }
    return candidate;
  }

  bool try_to_add(Candidate& candidate, int stage, bool is_online) {
    const Group& group = candidate.group;
    const StageConstraints& constraints = constraints_[stage];
    const JointSums* joint = joint_of(group.root());
    const bool is_shared = joint != nullptr && joint->shared.contains(stage) &&
                           !constraints.placement && !constraints.keep;
    const bool forced =
        is_online || is_shared || (constraints.must_fuse() && group.contains(constraints.consumer));
    std::optional<Reason> obstacle = obstacle_to_joining(stage, group);
    if (const auto kind = obstacle || forced ? std::nullopt : obstacle_to_choosing(stage, group))
      obstacle = {stage, *kind, group.root()};
    if (obstacle) {
      log_->note(*obstacle);
      return false;
    }

    Group larger = group;
    larger.add(stage, constraints,
               {.place = Place::fused,
                .host = constraints.must_fuse() ? constraints.consumer : group.root(),
                .stored = is_needed_outside(stage, group),
                .online = is_online && graph_.stages[stage].has_reduction()});
    const double own = device_.estimate_cycles(by_itself(stage));
    const bool loses_its_mask = !forced && is_trimmed_in_two_ways(larger, stage);
    double cycles = loses_its_mask ? HUGE_VAL : device_.estimate_cycles(larger);
    // It counts only if the stage stays out, or is pruned.
    log_->note({stage, std::isfinite(cycles) ? Kind::slower : Kind::no_blocks, group.root(),
                cycles / (candidate.together + own)});
    // Padding stands or falls with its source, which is offered next. Without that it is a copy.
    const bool pads = std::isfinite(cycles) && find_embedding(problem_, graph_, stage);
    if (pads) {
      cycles = candidate.together + own;
      log_->note({stage, Kind::embedded, stage});
    }
    const bool is_optional = !forced && !(std::isfinite(cycles) && touches_bulk(stage));
    if (is_optional && !is_worth_fusing(stage, cycles, candidate.together + own)) return false;

    if (is_optional && (pads || cycles > candidate.together + own))
      candidate.losses[stage] = cycles - candidate.together - own;
    candidate.group = std::move(larger);
    candidate.together = cycles;
    candidate.apart += own;
    candidate.is_optional &= is_optional;
    return true;
  }

  // Leaves out the members that lost time and opened the way to nothing, or else all of them if
  // they gain too little.
  Group prune(Candidate candidate) {
    Group& group = candidate.group;
    for (const auto& [stage, loss] : candidate.losses) {
      const auto is_inside = [&](int producer) { return group.contains(producer); };
      if (std::ranges::any_of(graph_.producers(stage), is_inside) || log_->is_chosen(stage, "fuse"))
        continue;
      group = without(group, stage);
      candidate.together -= loss;
    }
    if (!candidate.is_optional || group.members().empty() || is_worth_keeping(candidate))
      return std::move(group);
    for (const int member : group.members())
      log_->note(
          {member, Kind::too_little_gain, group.root(), candidate.together / candidate.apart});
    return by_itself(group.root());
  }

  [[nodiscard]] double bytes_of(int tensor) const {
    return typical_elements(problem_, graph_.tensors[tensor]) *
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
  bool is_worth_fusing(int stage, double fused, double separate) {
    const bool better = fused <= separate * 1.03;
    if (fused > separate * 1.5 || !std::isfinite(fused)) return false;
    return fused < separate * 0.7 || log_->decide(stage, "fuse", better);
  }

  // A long reduction has blocks of its own to get right, and gives them up only for a real gain.
  bool is_worth_keeping(const Candidate& candidate) {
    const int root = candidate.group.root();
    if (graph_.stages[root].axis_count() == graph_.stages[root].rank()) return true;
    const auto gains = [&](double share) {
      return candidate.together < candidate.apart - share * candidate.alone;
    };
    return gains(0.2) || log_->decide(root, "group", gains(0.015));
  }

  [[nodiscard]] Group without(const Group& group, int leaving) const {
    Group rest = by_itself(group.root());
    for (const int member : group.members()) {
      if (member != leaving) rest.add(member, constraints_[member], group.nest(member));
    }
    return rest;
  }

  [[nodiscard]] bool is_needed_outside(int stage, const Group& group) const {
    return std::ranges::any_of(graph_.stages[stage].results,
                               [&](auto& r) { return graph_.is_output(r.tensor); }) ||
           std::ranges::any_of(consumers_[stage],
                               [&](int consumer) { return !group.contains(consumer); });
  }

  [[nodiscard]] bool is_parted_by_a_sort(int stage, int root) const {
    return !device_.fuses_sorts() &&
           (graph_.stages[stage].is_sort() || graph_.stages[root].is_sort());
  }

  [[nodiscard]] std::optional<Reason> obstacle_to_joining(int stage, const Group& group) const {
    if (graph_.stages[stage].pinned) return Reason{stage, Kind::scatter, group.root()};
    if (is_parted_by_a_sort(stage, group.root())) return Reason{stage, Kind::sort, group.root()};
    if (graph_.stages[stage].prepared != graph_.stages[group.root()].prepared)
      return Reason{stage, Kind::placed, group.root()};
    if (joint_of(stage) != nullptr) return Reason{stage, Kind::own_loops, group.root()};
    if (has_companions(group) && is_needed_outside(stage, group))
      return Reason{stage, Kind::no_blocks, group.root()};
    if ((is_needed_outside(stage, group) && graph_.stages[group.root()].is_scatter()) ||
        is_needed_for_check(graph_, stage, group.root()))
      return Reason{stage, Kind::read_by_scatter, group.root()};
    // A consumer outside must run after this group does.
    for (const int consumer : consumers_[stage]) {
      if (!group.contains(consumer) && root_of_[consumer] < 0)
        return Reason{stage, Kind::needed_sooner, consumer};
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Kind> obstacle_to_choosing(int stage, const Group& group) const {
    const StageConstraints& own = constraints_[stage];
    const StageConstraints& roots = constraints_[group.root()];
    if (own.placement) return Kind::placed;
    if (find_embedding(problem_, graph_, group.root())) return Kind::embedded;
    if (graph_.stages[group.root()].is_scatter()) return Kind::read_by_scatter;
    // What joint sums do not share would be computed again for each block of some axis.
    if (has_companions(group)) return Kind::no_blocks;
    if (group.stages().size() > kMostMembers) return Kind::full;
    if (own.split_axis >= 0 || own.parallel || (own.keep && is_a_host(stage)))
      return Kind::own_loops;
    const bool is_split = roots.split_axis >= 0;
    if ((is_split && (!is_online(group) || is_needed_after_parts(group, stage))) ||
        ((is_split || roots.keep) && is_needed_outside(stage, group)))
      return Kind::hosts_loops;
    return std::nullopt;
  }

  [[nodiscard]] bool is_a_host(int host) const {
    for (int stage = 0; stage < graph_.size(); ++stage) {
      if (graph_.stages[stage].is_live() && constraints_[stage].must_fuse() &&
          constraints_[stage].consumer == host)
        return true;
    }
    return false;
  }

  [[nodiscard]] std::string why_not_fused(int stage, int host) const {
    if (host < stage) return "that does not come after it, nor share a product with it";
    if (graph_.stages[stage].pinned) return "a scatter and its base are always in memory";
    if (is_parted_by_a_sort(stage, host)) return "a sort has kernels of its own on this device";
    if (is_needed_for_check(graph_, stage, host))
      return "a scatter in place checks all its positions before it writes any";
    for (const int consumer : consumers_[stage]) {
      if (root_of_[consumer] < root_of_[host])
        return fmt::format("{} needs it sooner", graph_.tensors[consumer].name);
    }
    return "it is not read there, or is needed whole elsewhere";
  }

  const Problem& problem_;
  const Graph& graph_;
  const Constraints& constraints_;
  std::span<const JointSums> joints_;
  const DevicePlanner& device_;
  DecisionLog& tuned_;
  DecisionLog untuned_;
  /// For the group in hand. One that runs at binding has nothing to offer the tuner.
  DecisionLog* log_ = &tuned_;
  std::vector<std::vector<int>> consumers_;
  /// For the stages of finished groups; otherwise -1.
  std::vector<int> root_of_;
  double bulk_bytes_ = 0;
};

}  // namespace

Groups form_groups(const Problem& problem, const Graph& graph, const Constraints& constraints,
                   std::span<const JointSums> joints, const DevicePlanner& device,
                   DecisionLog& log) {
  return Grouper(problem, graph, constraints, joints, device, log).run();
}

}  // namespace kiln::planner
