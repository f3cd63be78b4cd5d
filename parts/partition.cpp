#include "parts/partition.h"

#include <algorithm>
#include <iterator>

#include "parts/chains.h"
#include "parts/clusters.h"
#include "parts/literals.h"
#include "parts/memory.h"
#include "parts/steps.h"
#include "support/log.h"
#include "support/stack.h"

namespace kiln::parts {
namespace {

std::vector<Cluster> clusters_of(const Dataflow& flow, const CutOptions& options) {
  if (flow.program.loops.empty() && !is_large(flow.program, options.weights)) {
    Cluster all;
    for (int tensor = 0; tensor < flow.size(); ++tensor) {
      if (flow.is_owned(tensor)) all.push_back(tensor);
    }
    return {all};
  }
  const std::vector<std::vector<int>> inseparable = inseparable_sets(flow, options);
  std::vector<Cluster> clusters;
  for (const Cluster& cluster : form_clusters(flow, inseparable, options.weights.heaviest_kernel))
    std::ranges::move(cut_chain(flow, cluster, inseparable, options.weights),
                      std::back_inserter(clusters));
  return clusters;
}

std::string to_text(const Partition& partition, int first, int end,
                    std::span<const ir::Repeat> repeats, const std::string& indent) {
  const ir::Program& program = *partition.program;
  std::string text;
  const auto add_steps = [&](int from, int to) {
    for (const Step& step : std::span(partition.steps).subspan(from, to - from)) {
      text += indent + ir::fingerprint(*step.program).substr(0, 12) +
              (step.is_constant ? ", at bind:" : ":");
      for (int n = 0; const int tensor : step.tensors)
        text += (n++ == step.program->input_count ? " -> " : " ") + program.tensors[tensor].name;
      text += '\n';
    }
  };
  ir::for_each_run(first, end, repeats, add_steps, [&](const ir::Repeat& repeat) {
    text += indent + "repeat " + program.sizes[repeat.counter].name;
    for (const ir::Repeat::Carried& carried : repeat.carried)
      text += ", " + program.tensors[carried.current].name + (carried.spare < 0 ? " in place" : "");
    text += ":\n" + to_text(partition, repeat.first, repeat.end, repeat.inner, indent + "  ");
  });
  return text;
}

}  // namespace

std::span<const int> Step::inputs() const { return std::span(tensors).first(program->input_count); }

std::vector<int> Step::arguments() const {
  std::vector<int> all(inputs().begin(), inputs().end());
  for (const ir::OutputInfo& output : program->outputs) all.push_back(tensors[output.tensor]);
  return all;
}

std::vector<std::int64_t> Partition::with_counters(std::span<const std::int64_t> sizes) const {
  std::vector<std::int64_t> all(sizes.begin(), sizes.end());
  all.resize(program->sizes.size());
  ir::for_each_repeat(repeats, [&](const ir::Repeat& repeat) {
    all[repeat.counter] = std::max<std::int64_t>(ir::evaluate_size(repeat.count, all), 0) / 2;
  });
  return all;
}

std::vector<double> Partition::repetitions(std::span<const std::int64_t> sizes) const {
  std::vector<double> counts(steps.size(), 1);
  ir::for_each_repeat(repeats, [&](const ir::Repeat& repeat) {
    const auto trips = static_cast<double>(ir::evaluate_size(repeat.count, sizes));
    for (int step = repeat.first; step < repeat.end; ++step) counts[step] *= std::max(trips, 0.0);
  });
  return counts;
}

bool is_large(const ir::Program& program, const Weights& weights) {
  int weight = 0;
  for (int n = program.input_count; n < std::ssize(program.tensors); ++n) {
    weight += definition_of(program, n).weight;
    if (weight > weights.heaviest_kernel) return true;
  }
  return false;
}

Partition cut(std::shared_ptr<const ir::Program> program, const CutOptions& options) {
  return with_large_stack([&] {
    if (!program->loops.empty()) program = with_late_outputs(program, options);
    const Dataflow flow(*program, options);
    const std::vector<Cluster> clusters = clusters_of(flow, options);
    const Lifetimes lifetimes(flow, clusters);
    const LoopStorage storage(flow, lifetimes, options.typical);
    Partition partition = plan_memory(
        {program, steps_of(flow, clusters, lifetimes, storage.reuses)}, flow, lifetimes, storage);
    dump("parts", [&] {
      return to_text(partition, 0, static_cast<int>(clusters.size()), partition.repeats, "");
    });
    if (!program->loops.empty()) return partition;
    return lift_literals(std::move(partition), options.weights.least_alike);
  });
}

}  // namespace kiln::parts
