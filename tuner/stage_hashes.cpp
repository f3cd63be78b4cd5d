#include "tuner/stage_hashes.h"

#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>
#include <unordered_map>

#include "graph/normalise.h"
#include "ir/algebra/build.h"
#include "planner/size_classes.h"
#include "tuner/knob_name.h"

namespace kiln::tuner {
namespace {

using ir::Op;

template <typename Number>
std::uint64_t mix(std::uint64_t hash, Number number) {
  const auto bits = static_cast<std::uint64_t>(number);
  return XXH3_64bits_withSeed(&bits, sizeof bits, hash);
}

/// The hash of a node alone: without its operands, and independent of the numbering of tensors.
std::uint64_t own_hash(const ir::Expr& node, const graph::Graph& graph,
                       std::span<const std::int64_t> sizes) {
  std::uint64_t hash = mix(mix(0, traits(node->op).code), node->type);
  if (node->op == Op::require) return hash;
  if (node->op != Op::read && node->op != Op::load) return mix(hash, node->value);
  for (const ir::Expr& extent : graph.tensors[node->value].shape) {
    hash = mix(hash, ir::evaluate_size(extent, sizes));
  }
  return mix(hash, graph.is_constant(static_cast<int>(node->value)));
}

std::uint64_t hash_of(const graph::Stage& stage, const graph::Graph& graph,
                      std::span<const std::int64_t> sizes, std::uint64_t hash) {
  for (const graph::Axis& axis : stage.axes) {
    hash = mix(mix(hash, axis.role), ir::evaluate_size(axis.extent, sizes));
  }
  // A size counts as its value, whatever its number and its class.
  std::vector<ir::Expr> roots = stage.expressions();
  ir::Rewriter with_values = ir::replacing(
      Op::size, [&](const ir::Expr& size) { return ir::integer(sizes[size->value]); });
  for (ir::Expr& root : roots) root = with_values(root);
  std::unordered_map<ir::Expr, std::uint64_t> hashes;
  ir::for_each_node(roots, [&](const ir::Expr& node) {
    // Simplifying orders the terms of these by their tensors' numbers.
    const bool commutes = node->op == Op::add || node->op == Op::mul;
    std::uint64_t operands = 0;
    for (const ir::Expr& operand : node->operands) {
      operands = commutes ? operands + hashes.at(operand) : mix(operands, hashes.at(operand));
    }
    hashes.emplace(node, mix(own_hash(node, graph, sizes), operands));
  });
  for (const ir::Expr& root : roots) hash = mix(hash, hashes.at(root));
  return hash;
}

}  // namespace

StageHashes::StageHashes(const planner::Problem& problem, const std::string& machine) {
  const graph::Graph graph = graph::normalise(problem.program, size_expressions(problem));
  const std::uint64_t seed = XXH3_64bits(machine.data(), machine.size());
  for (const graph::Stage& stage : graph.stages) {
    const std::uint64_t hash = stage.is_live() ? hash_of(stage, graph, problem.typical, seed) : 0;
    stages_.push_back(fmt::format("{:016x}", hash));
    firsts_.push_back(std::ranges::find(stages_, stages_.back()) - stages_.begin());
  }
}

std::string StageHashes::equivalence_class(const std::string& knob) const {
  const KnobName name(knob);
  if (name.stage >= stages_.size() || firsts_[name.stage] == name.stage) return knob;
  return fmt::format("%{}{}", firsts_[name.stage], name.what);
}

cache::StageChoices StageHashes::by_stage(const Plan& plan, const Choices& choices) const {
  cache::StageChoices known;
  for (const Knob& knob : plan.knobs) {
    const KnobName name(knob.name);
    if (name.stage >= stages_.size()) continue;
    Choices& of_stage = known[stages_[name.stage]];
    if (choices.contains(knob.name)) of_stage.emplace(name.what, knob.chosen);
  }
  return known;
}

Choices StageHashes::for_program(const cache::StageChoices& known) const {
  Choices choices;
  for (std::size_t stage = 0; stage < stages_.size(); ++stage) {
    const auto found = known.find(stages_[stage]);
    if (found == known.end()) continue;
    for (const auto& [what, value] : found->second)
      choices[fmt::format("%{}{}", stage, what)] = value;
  }
  return choices;
}

}  // namespace kiln::tuner
