#include "parts/steps.h"

#include <algorithm>
#include <unordered_map>

#include "graph/tied_weights.h"
#include "parts/depth_first.h"
#include "parts/verbatim.h"

namespace kiln::parts {
namespace {

using ir::Expr;
using ir::Op;

// Copies definitions from the whole into a step, and numbers all that they mention as it is met.
class Copier {
 public:
  explicit Copier(const ir::Program& whole) : whole_(whole) {}

  void add_input(int tensor, bool is_constant, int panel_dimension) {
    const ir::TensorInfo& source = whole_.tensors[tensor];
    add(tensor, {.name = source.name,
                 .identity = source.identity,
                 .type = source.type,
                 .shape = copy_(source.shape),
                 .constant = is_constant,
                 .place = source.place,
                 .panel_dimension = panel_dimension});
    ++program_.input_count;
  }

  void add_definition(int tensor) {
    ir::TensorInfo info = whole_.tensors[tensor];
    info.loop = -1;
    info.shape = copy_(info.shape);
    for (int& index : info.indices) index = static_cast<int>(copy_(ir::index(index))->value);
    info.position = copy_(info.position);
    info.value = copy_(info.value);
    if (info.base >= 0) info.base = tensors_.at(info.base);
    add(tensor, std::move(info));
  }

  void add_output(int tensor, int in_place) {
    program_.outputs.push_back({tensors_.at(tensor), in_place < 0 ? -1 : tensors_.at(in_place)});
  }

  Step finish() && {
    for (const ir::SizeFact& fact : whole_.facts) {
      bool applies = true;
      ir::for_each_node(fact.condition, [&](const Expr& node) {
        applies &= node->op != Op::size || copy_.has_met(node);
      });
      if (!applies) continue;
      program_.facts.push_back(fact);
      program_.facts.back().condition = copy_(fact.condition);
    }
    step_.program = std::make_shared<const ir::Program>(std::move(program_));
    return std::move(step_);
  }

 private:
  void add(int tensor, ir::TensorInfo info) {
    tensors_[tensor] = static_cast<int>(program_.tensors.size());
    program_.tensors.push_back(std::move(info));
    step_.tensors.push_back(tensor);
  }

  std::int64_t renumbered(const Expr& node) {
    if (node->op == Op::read) return tensors_.at(static_cast<int>(node->value));
    if (node->op == Op::size) {
      program_.sizes.push_back(whole_.sizes[node->value]);
      step_.sizes.push_back(static_cast<int>(node->value));
      return std::ssize(program_.sizes) - 1;
    }
    if (node->op != Op::index) return node->value;
    const ir::IndexInfo& index = whole_.indices[node->value];
    program_.indices.push_back({index.name, copy_(index.extent)});
    return std::ssize(program_.indices) - 1;
  }

  const ir::Program& whole_;
  ir::Program program_;
  Step step_;
  std::unordered_map<int, int> tensors_;
  Verbatim copy_{[this](const Expr& node, std::vector<Expr> operands) {
    return ir::make(node->op, node->type, std::move(operands), renumbered(node));
  }};
};

class StepMaker {
 public:
  StepMaker(const Dataflow& flow, std::span<const Cluster> clusters, const Lifetimes& lifetimes,
            std::span<const int> reuses)
      : flow_(flow),
        whole_(flow.program),
        clusters_(clusters),
        lifetimes_(lifetimes),
        step_of_(lifetimes.step_of),
        reuses_(reuses),
        output_of_(flow.size()),
        is_bound_(flow.size()),
        panel_dimensions_(graph::panel_dimensions(whole_)) {
    panel_dimensions_.resize(flow.size(), -1);
    for (const ir::OutputInfo& output : whole_.outputs) output_of_[output.tensor] = &output;
    for (int input = 0; input < whole_.input_count; ++input)
      is_bound_[input] = whole_.tensors[input].constant;
  }

  // For each step in turn.
  Step make(int step) {
    const auto is_computed = [&](int tensor) {
      return step_of_[tensor] == step || flow_.nodes[tensor].is_copied;
    };
    std::vector<ir::OutputInfo> outputs;
    for (const int tensor : clusters_[step]) {
      if (output_of_[tensor] != nullptr || lifetimes_.last_use[tensor] > lifetimes_.time_of[tensor])
        outputs.push_back({tensor, storage_to_reuse(tensor, step, outputs)});
    }

    std::vector<int> inputs;
    std::vector<int> computed;
    DepthFirst walk([&](int tensor) {
      return is_computed(tensor) ? std::span(flow_.nodes[tensor].sources) : std::span<const int>();
    });
    const auto meet = [&](int tensor) {
      (is_computed(tensor) ? computed : inputs).push_back(tensor);
    };
    for (const ir::OutputInfo& output : outputs) walk.from(output.tensor, meet);
    for (const ir::OutputInfo& output : outputs) {
      if (output.in_place >= 0) walk.from(output.in_place, meet);
    }

    const bool is_constant =
        std::ranges::all_of(computed, [&](int n) { return flow_.nodes[n].is_constant; }) &&
        std::ranges::all_of(inputs, [&](int input) { return is_bound_[input]; });
    Copier copier(whole_);
    // A constant step runs once, so it has nothing to gain from packing ahead.
    for (const int input : inputs)
      copier.add_input(input, is_bound_[input] && !is_constant, panel_dimensions_[input]);
    for (const int tensor : computed) copier.add_definition(tensor);
    for (const auto& [tensor, in_place] : outputs) {
      copier.add_output(tensor, in_place);
      is_bound_[tensor] = is_constant;
    }
    Step made = std::move(copier).finish();
    made.is_constant = is_constant;
    return made;
  }

 private:
  // A scatter updates its base in place if that is Kiln's own memory, and no later step reads it.
  [[nodiscard]] int storage_to_reuse(int tensor, int step,
                                     std::span<const ir::OutputInfo> others) const {
    if (output_of_[tensor] != nullptr) return output_of_[tensor]->in_place;
    if (reuses_[tensor] >= 0) return reuses_[tensor];
    int base = tensor;
    while (base >= 0 && step_of_[base] == step) base = whole_.tensors[base].base;
    if (base < 0 || (step_of_[base] < 0 && whole_.tensors[base].kind != ir::TensorKind::last))
      return -1;
    const bool is_free = output_of_[base] == nullptr && !is_bound_[base] &&
                         lifetimes_.last_use[base] == lifetimes_.time_of[tensor] &&
                         std::ranges::count(reuses_, base) == 0 &&
                         std::ranges::count(others, base, &ir::OutputInfo::in_place) == 0;
    return is_free ? base : -1;
  }

  const Dataflow& flow_;
  const ir::Program& whole_;
  std::span<const Cluster> clusters_;
  const Lifetimes& lifetimes_;
  std::span<const int> step_of_;
  std::span<const int> reuses_;
  std::vector<const ir::OutputInfo*> output_of_;
  /// The constant inputs, and the outputs of the constant steps so far.
  std::vector<bool> is_bound_;
  std::vector<int> panel_dimensions_;
};

}  // namespace

std::vector<Step> steps_of(const Dataflow& flow, std::span<const Cluster> clusters,
                           const Lifetimes& lifetimes, std::span<const int> reuses) {
  StepMaker maker(flow, clusters, lifetimes, reuses);
  std::vector<Step> steps;
  steps.reserve(clusters.size());
  for (int step = 0; step < std::ssize(clusters); ++step) steps.push_back(maker.make(step));
  return steps;
}

}  // namespace kiln::parts
