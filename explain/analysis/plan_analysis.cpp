#include "explain/analysis/plan_analysis.h"

#include <algorithm>
#include <set>

#include "explain/analysis/reasons.h"
#include "graph/normalise.h"
#include "graph/work/required_work.h"
#include "ir/associativity.h"
#include "planner/scheduled_graph.h"
#include "planner/size_classes.h"
#include "support/stack.h"
#include "tile/lower.h"

namespace kiln::analysis {
namespace {

using planner::Place;
using planner::ScheduledGraph;

// Statements know their stages only by name, and the compiler's own names may repeat.
std::shared_ptr<const tile::Module> lower_with_numbers(const ScheduledGraph& scheduled) {
  auto numbered = std::make_shared<ScheduledGraph>(scheduled);
  for (int tensor = 0; tensor < scheduled.graph.size(); ++tensor)
    numbered->graph.tensors[tensor].name = "t" + std::to_string(tensor);
  return tile::lower({.scheduled = std::move(numbered)});
}

int stage_of(const tile::Compute& compute) { return std::stoi(compute.name.substr(1)); }

class PlanAnalyser {
 public:
  explicit PlanAnalyser(const ScheduledGraph& scheduled)
      : scheduled_(scheduled),
        sizes_(scheduled.problem.typical),
        original_(
            graph::normalise(scheduled.problem.program, size_expressions(scheduled.problem))) {}

  PlanAnalysis run(std::map<int, std::string> reasons) {
    result_.module = lower_with_numbers(scheduled_);
    find_segments();

    std::vector<int> outputs;
    for (int tensor = 0; tensor < original_.size(); ++tensor) {
      if (original_.is_output(tensor)) outputs.push_back(tensor);
    }
    unclaimed_ = required_work_of(original_, sizes_, outputs, [](int) { return false; }).operations;
    for (int group = 0; group < std::ssize(roots_); ++group) {
      result_.groups.push_back(describe(roots_[group]));
      result_.groups.back().why_apart = std::move(reasons[roots_[group]]);
    }
    list_tensors();
    for (const Segment& segment : result_.segments) {
      count_executed(
          std::span(result_.module->run).subspan(segment.first, segment.count), sizes_,
          [&](const tile::Compute& compute) { return scheduled_.nests[stage_of(compute)].is_copy; },
          result_.groups[segment.group].executed);
    }
    return std::move(result_);
  }

 private:
  [[nodiscard]] int root_of(int stage) const { return analysis::root_of(scheduled_, stage); }

  [[nodiscard]] int group_of(int root) const {
    const auto found = std::ranges::find(roots_, root);
    return found == roots_.end() ? -1 : static_cast<int>(found - roots_.begin());
  }

  void find_segments() {
    const tile::Block& statements = result_.module->run;
    std::vector<int> owners(statements.size(), -1);
    for (std::size_t n = 0; n < statements.size(); ++n) {
      tile::for_each_statement({&statements[n], 1}, [&](const tile::Statement& statement) {
        const auto* compute = std::get_if<tile::Compute>(&statement);
        if (compute != nullptr && owners[n] < 0) owners[n] = root_of(stage_of(*compute));
      });
    }
    std::ranges::copy_if(scheduled_.sequence, std::back_inserter(roots_),
                         [&](int stage) { return std::ranges::count(owners, stage) > 0; });
    // An allocation goes with what follows it.
    for (std::size_t first = 0, n = 0; n < statements.size(); ++n) {
      const int group = group_of(owners[n]);
      if (group < 0) continue;
      if (result_.segments.empty() || result_.segments.back().group != group)
        result_.segments.push_back({group, first});
      first = n + 1;
      result_.segments.back().count = first - result_.segments.back().first;
    }
  }

  // The root of the group that leaves a tensor in memory, or -1.
  [[nodiscard]] int writer_of(int tensor) const {
    const planner::LoopNest& nest = scheduled_.nest_of(tensor);
    const int producer = scheduled_.graph.tensors[tensor].producer;
    const bool is_stored = nest.has_loops() && !nest.is_local() &&
                           std::ranges::count(scheduled_.graph.stages[producer].results, tensor,
                                              &graph::Result::tensor) > 0;
    return is_stored ? root_of(producer) : -1;
  }

  [[nodiscard]] TensorAccess access(int tensor, double elements) const {
    const graph::Tensor& info = original_.tensors[tensor];
    return {info.name, info.type, elements * static_cast<double>(size_of(info.type)),
            info.argument >= 0};
  }

  // The tensor in whose definition a stage stands, if the stage runs in order for its combiner.
  [[nodiscard]] const ir::TensorInfo* reduced_in_order(int stage) const {
    if (!original_.stages[stage].reduction.sequential) return nullptr;
    const int parent = original_.stages[stage].parent;
    const ir::TensorInfo& tensor =
        original_.program->tensors[original_.tensors[parent < 0 ? stage : parent].source];
    std::vector<Expr> roots = tensor.position;
    roots.push_back(tensor.value);
    const auto is_no_obstacle = [](const Expr& reduction) {
      return reduction->value == ir::kLoopFold || ir::is_associative(reduction);
    };
    return std::ranges::all_of(graph::find_all(ir::Op::custom_reduce, roots), is_no_obstacle)
               ? nullptr
               : &tensor;
  }

  GroupWork describe(int root) {
    std::vector<int> stored;
    for (int tensor = 0; tensor < original_.size(); ++tensor) {
      if (writer_of(tensor) == root) stored.push_back(tensor);
    }
    const RequiredWork required = required_work_of(original_, sizes_, stored, [&](int tensor) {
      return writer_of(tensor) >= 0 && writer_of(tensor) != root;
    });

    GroupWork group{.name = scheduled_.graph.tensors[root].name,
                    .has_data_masks = required.has_data_masks};
    for (const auto& [tensor, elements] : required.read)
      group.reads.push_back(access(tensor, elements));
    for (const auto& [tensor, elements] : required.written)
      group.writes.push_back(access(tensor, elements));
    for (const auto& [stage, operations] : required.operations) {
      computed_in_[original_.tensors[stage].source].insert(group_of(root));
      const ir::TensorInfo* reduced = reduced_in_order(stage);
      if (reduced != nullptr && std::ranges::count(group.in_order, reduced->name) == 0)
        group.in_order.push_back(reduced->name);
      // What several groups inline is the least work of the first, and repeated by the others.
      if (const auto least = unclaimed_.extract(stage)) group.least.add(least.mapped());
    }

    // A scatter goes on in the copy of its base, where another group makes one.
    if (const int base = scheduled_.graph.stages[root].base;
        base >= 0 && group_of(writer_of(base)) >= 0) {
      std::erase_if(group.reads,
                    [&](const TensorAccess& read) { return read.tensor == group.name; });
      group.reads.push_back(
          access(base, required.read.contains(root) ? required.read.at(root) : 0));
    }
    group.copies_base =
        scheduled_.graph.stages[root].pinned && !scheduled_.graph.stages[root].is_scatter();

    std::set<int> packed;
    for (const int stage : scheduled_.sequence) {
      const planner::LoopNest& nest = scheduled_.nests[stage];
      if (!nest.is_copy || scheduled_.graph.stages[stage].prepared || root_of(stage) != root)
        continue;
      for (const int source : scheduled_.graph.producers(stage)) {
        if (original_.is_input(source) && !original_.is_constant(source) &&
            packed.insert(source).second)
          group.packed_inputs.push_back(original_.tensors[source].name);
      }
    }
    return group;
  }

  // A tensor that streaming has rewritten away is computed where its readers are.
  void list_tensors() {
    const std::vector<ir::TensorInfo>& tensors = original_.program->tensors;
    std::vector<std::set<int>> of_readers(tensors.size());
    // What binding computes is in no group.
    for (int stage = 0; stage < original_.size(); ++stage) {
      if (scheduled_.graph.stages[stage].prepared)
        computed_in_.try_emplace(original_.tensors[stage].source);
    }
    for (int tensor = static_cast<int>(tensors.size()) - 1;
         tensor >= original_.program->input_count; --tensor) {
      const std::set<int>& groups =
          computed_in_.try_emplace(tensor, of_readers[tensor]).first->second;
      for (const Expr& read : graph::reads_in({&tensors[tensor].value, 1}))
        of_readers[read->value].insert(groups.begin(), groups.end());
    }
    for (const auto& [tensor, groups] : computed_in_) {
      if (tensor < 0 || tensors[tensor].internal) continue;
      for (const int group : groups) result_.groups[group].tensors.push_back(tensors[tensor].name);
    }
  }

  const ScheduledGraph& scheduled_;
  std::span<const std::int64_t> sizes_;
  /// The graph as the user wrote it. The scheduled graph has the same numbers, and then its copies.
  graph::Graph original_;
  std::vector<int> roots_;
  std::map<int, Operations> unclaimed_;
  /// The groups that compute each tensor, by its number in the program.
  std::map<int, std::set<int>> computed_in_;
  PlanAnalysis result_;
};

}  // namespace

double GroupWork::bytes() const {
  double total = 0;
  for (const TensorAccess& access : reads) total += access.bytes;
  for (const TensorAccess& access : writes) total += access.bytes;
  return total;
}

tile::Module PlanAnalysis::module_of(const Segment& segment) const {
  tile::Module alone = *module;
  const auto statements = std::span(module->run).subspan(segment.first, segment.count);
  alone.run.assign(statements.begin(), statements.end());
  return alone;
}

PlanAnalysis analyse_plan(const planner::Plan& plan, bool is_tuned) {
  return with_large_stack(
      [&] { return PlanAnalyser(*plan.scheduled).run(reasons_apart(plan, is_tuned)); });
}

}  // namespace kiln::analysis
