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
  if (!is_large(flow.program, options.weights)) {
    Cluster all;
    for (int tensor = 0; tensor < flow.size(); ++tensor) {
      if (flow.is_owned(tensor)) all.push_back(tensor);
    }
    return {all};
  }
  const std::vector<std::vector<int>> inseparable = inseparable_sets(flow, options);
  std::vector<Cluster> clusters;
  for (const Cluster& cluster : form_clusters(flow, inseparable))
    std::ranges::move(cut_chain(flow, cluster, inseparable, options.weights),
                      std::back_inserter(clusters));
  return clusters;
}

std::string to_text(const ir::Program& program, std::span<const Step> steps) {
  std::string text;
  for (const Step& step : steps) {
    text += ir::fingerprint(*step.program).substr(0, 12) + (step.is_constant ? ", at bind:" : ":");
    for (int n = 0; const int tensor : step.tensors)
      text += (n++ == step.program->input_count ? " -> " : " ") + program.tensors[tensor].name;
    text += '\n';
  }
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
    const Dataflow flow(*program, options);
    std::vector<Step> steps = steps_of(flow, clusters_of(flow, options));
    dump("parts", [&] { return to_text(*program, steps); });
    std::vector<int> slots = assign_slots(flow, steps);
    return lift_literals({program, std::move(steps), std::move(slots)},
                         options.weights.least_alike);
  });
}

}  // namespace kiln::parts
