#include "planner/joint_sums.h"

#include <kiln/error.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace kiln::planner {
namespace {

// One product that several sums read is better stored, unless it is this many times their results.
constexpr double kLeastBulk = 8;

std::vector<int> stages_of(const JointSums& joint) {
  std::vector<int> stages;
  for (const JointSums::Sum& sum : joint.sums) {
    stages.push_back(sum.stage);
    stages.insert(stages.end(), sum.epilogue.begin(), sum.epilogue.end());
  }
  for (const auto& [number, axes] : joint.shared) stages.push_back(number);
  return stages;
}

// The one of `sums` into a loop of which the schedule fuses `sum`, or -1.
int asked_root(const RelatedSum& sum, const RelatedSums& sums, const Placements& placements) {
  std::vector<int> stages = sum.epilogue;
  stages.push_back(sum.stage);
  for (const int stage : stages) {
    const StagePlacement& own = placements[stage];
    if (own.kind != schedules::Placement::Kind::fused || !own.said->placement->at) continue;
    for (const RelatedSum& other : sums) {
      if (other.stage != sum.stage && other.includes(own.consumer)) return other.stage;
    }
  }
  return -1;
}

std::optional<JointSums> as_asked(const Graph& graph, const RelatedSums& sums,
                                  const Placements& placements) {
  int root = -1;
  for (const RelatedSum& sum : sums) root = std::max(root, asked_root(sum, sums, placements));
  if (root < 0) return std::nullopt;
  RelatedSums asked = sums;
  std::erase_if(asked, [&](const RelatedSum& sum) {
    return sum.stage != root && asked_root(sum, sums, placements) != root;
  });
  return join(graph, std::move(asked), root);
}

std::optional<JointSums> as_offered(const Problem& problem, const Graph& graph,
                                    const RelatedSums& sums, const Placements& placements) {
  std::optional<JointSums> joint = join(graph, sums, best_root(graph, sums));
  const auto is_mentioned = [&](int stage) {
    return placements[stage].said || placements[stage].keep;
  };
  if (!joint || std::ranges::any_of(stages_of(*joint), is_mentioned)) return std::nullopt;
  const auto elements = [&](int tensor) {
    return typical_elements(problem, graph.tensors[tensor]);
  };
  double results = 0;
  for (const JointSums::Sum& sum : joint->sums) results += elements(sum.stage);
  const bool is_bulk = elements(joint->shared.begin()->first) > kLeastBulk * results;
  return joint->has_copies || is_bulk ? joint : std::nullopt;
}

double cycles_of(const GroupTimes& times, const JointSums& joint) {
  std::set<int> groups;
  for (const int stage : stages_of(joint)) groups.insert(times.group_of[stage]);
  groups.erase(-1);
  double cycles = 0;
  for (const int group : groups) cycles += times.cycles[group];
  return cycles;
}

// Nothing if the schedule of other stages rules it out.
std::optional<GroupTimes> try_to_time(const TimeGroups& time,
                                      const std::vector<JointSums>& joints) {
  try {
    return time(joints);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::schedule) throw;
    return std::nullopt;
  }
}

}  // namespace

std::vector<JointSums> choose_joint_sums(const Problem& problem, const Graph& graph,
                                         const Placements& placements, const TimeGroups& time,
                                         DecisionLog& log) {
  std::vector<JointSums> all;
  const auto add = [&](std::optional<JointSums> joint) {
    if (!joint) return;
    // A stage cannot be shared by some sums and be one of others.
    const std::vector<int> stages = stages_of(*joint);
    for (const JointSums& other : all) {
      if (std::ranges::find_first_of(stages, stages_of(other)) != stages.end()) return;
    }
    all.push_back(std::move(*joint));
    if (std::ssize(running_order(graph, all)) < graph.size()) all.pop_back();
  };
  const std::vector<RelatedSums> related = find_related_sums(graph);
  for (const RelatedSums& sums : related) add(as_asked(graph, sums, placements));
  std::vector<JointSums> chosen = all;
  for (const RelatedSums& sums : related) add(as_offered(problem, graph, sums, placements));
  if (all.size() == chosen.size()) return chosen;

  const std::optional<GroupTimes> together = try_to_time(time, all);
  if (!together) return chosen;
  const std::optional<GroupTimes> apart = try_to_time(time, chosen);
  for (const JointSums& joint : std::span(all).subspan(chosen.size())) {
    const double cycles = cycles_of(*together, joint);
    if (std::isfinite(cycles) &&
        log.decide(joint.root(), "joint", apart && cycles < cycles_of(*apart, joint)))
      chosen.push_back(joint);
  }
  return chosen;
}

MergeLimits::MergeLimits(const Graph& graph, std::span<const JointSums> joints)
    : kinds_(graph.size(), -1), awaited_(graph.size()) {
  if (joints.empty()) return;
  for (const JointSums& joint : joints) {
    for (const auto& [number, axes] : joint.shared) kinds_[number] = joint.shared.begin()->first;
    for (const JointSums::Sum& sum : joint.sums) {
      awaited_[sum.stage] = {joint.root()};
      kinds_[sum.stage] = sum.stage;
      for (const int number : sum.epilogue) kinds_[number] = sum.stage;
    }
  }
  for (int stage = 0; stage < graph.size(); ++stage) {
    if (!graph.stages[stage].is_live()) continue;
    for (const int producer : graph.producers(stage))
      awaited_[stage].insert(awaited_[producer].begin(), awaited_[producer].end());
  }
}

void MergeLimits::separate_prepared(const Graph& graph) {
  for (int stage = 0; stage < graph.size(); ++stage) {
    if (graph.stages[stage].prepared) prepared_.insert(stage);
  }
}

bool MergeLimits::allow(int stage, int host, bool is_only_consumer) const {
  if (prepared_.contains(stage) != prepared_.contains(host)) return false;
  return kinds_[stage] == kinds_[host] && (is_only_consumer || awaited_[stage] == awaited_[host]);
}

std::vector<JointSums> after_merging(const Graph& graph, std::vector<JointSums> joints) {
  const auto is_gone = [&](const JointSums::Sum& sum) {
    return !graph.stages[sum.stage].is_live();
  };
  for (JointSums& joint : joints) {
    // The axis that each one of the root's has become.
    AxisMap of_root(graph.stages[joint.root()].axes.size());
    std::iota(of_root.begin(), of_root.end(), 0);
    for (auto sum = joint.sums.rbegin(); sum != joint.sums.rend(); ++sum) {
      for (int host = 0; (host = graph.stages[sum->stage].removal.host) >= 0; sum->stage = host) {
        const std::vector<int>& host_axes = graph.stages[sum->stage].removal.host_axes;
        AxisMap axes(graph.stages[host].axes.size(), -1);
        for (std::size_t axis = 0; axis < host_axes.size(); ++axis)
          axes[host_axes[axis]] = sum->axes[axis];
        sum->axes = std::move(axes);
        if (sum != joint.sums.rbegin()) continue;
        for (int& axis : of_root) axis = host_axes[axis];
      }
      for (int& axis : sum->axes) axis = axis < 0 ? axis : of_root[axis];
    }
    if (is_gone(joint.sums.back())) joint.sums.clear();
    std::erase_if(joint.sums, is_gone);
  }
  std::erase_if(joints, [](const JointSums& joint) { return joint.sums.size() < 2; });
  return joints;
}

std::vector<int> running_order(const Graph& graph, std::span<const JointSums> joints) {
  std::vector<int> order(graph.size());
  std::iota(order.begin(), order.end(), 0);
  if (joints.empty()) return order;
  // Joint sums count as one stage, their root.
  const std::vector<int> numbers = std::exchange(order, {});
  std::vector<int> root_of = numbers;
  std::map<int, std::vector<int>> companions;
  for (const JointSums& joint : joints) {
    for (const JointSums::Sum& sum : joint.sums) {
      root_of[sum.stage] = joint.root();
      if (sum.stage != joint.root()) companions[joint.root()].push_back(sum.stage);
    }
  }
  const std::vector<std::vector<int>> consumers = graph.consumers();
  std::vector<int> missing(graph.size());
  for (const std::vector<int>& list : consumers) {
    for (const int consumer : list) ++missing[root_of[consumer]];
  }
  std::set<int> ready;
  for (const int stage : numbers) {
    if (root_of[stage] == stage && missing[stage] == 0) ready.insert(stage);
  }
  while (!ready.empty()) {
    const int root = ready.extract(ready.begin()).value();
    std::vector<int> stages = companions[root];
    stages.push_back(root);
    for (const int stage : stages) {
      order.push_back(stage);
      for (const int consumer : consumers[stage]) {
        if (--missing[root_of[consumer]] == 0) ready.insert(root_of[consumer]);
      }
    }
  }
  return order;
}

}  // namespace kiln::planner
