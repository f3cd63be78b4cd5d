// Gathering tensors into a program: which are needed, in what order, and under what names.

#include <unordered_set>

#include "dsl/post_order.h"
#include "dsl/syntax/build.h"
#include "dsl/syntax/elaborate.h"
#include "dsl/syntax/extents.h"
#include "dsl/syntax/printer.h"
#include "dsl/syntax/unique_names.h"

namespace kiln::ast {
namespace {

constexpr std::size_t kMaxTensors = 100'000;

using TensorSet = std::unordered_set<const Tensor*>;

TensorSet check_inputs(const std::vector<TensorPtr>& inputs, const Place& place) {
  TensorSet listed;
  for (const TensorPtr& input : inputs) {
    if (!input->defined || input->kind != ir::TensorKind::input) {
      refuse(place, "{} is listed as an input, but was not made by input()", input->name);
    }
    if (!listed.insert(input.get()).second) {
      refuse(place, "the input {} is listed twice", input->name);
    }
  }
  return listed;
}

void check_in_place(const Output& output, const TensorSet& inputs) {
  const Tensor& result = *output.tensor;
  const Tensor& storage = *output.in_place;
  const auto refuse_because = [&](const std::string& reason) {
    refuse(output.place, "{} cannot be in {}: {}", result.name, storage.name, reason);
  };
  if (!inputs.contains(&storage)) refuse_because("that is not an input of the program");
  if (storage.constant) refuse_because("that is a constant input");
  if (result.type != storage.type || !same_shape(result.shape, storage.shape, output.place)) {
    refuse_because(fmt::format("one is {} and the other {}", describe(result), describe(storage)));
  }
}

void check_outputs(const std::vector<Output>& outputs, const TensorSet& inputs) {
  TensorSet listed;
  TensorSet reused;
  for (const Output& output : outputs) {
    const Tensor& tensor = *output.tensor;
    check_defined(tensor, output.place);
    if (tensor.kind == ir::TensorKind::input) {
      refuse(output.place, "{} is an input, so it cannot be an output; define a copy of it",
             tensor.name);
    }
    if (!listed.insert(&tensor).second) {
      refuse(output.place, "{} is an output twice; define a copy of it", tensor.name);
    }
    if (!output.in_place) continue;
    check_in_place(output, inputs);
    if (!reused.insert(output.in_place.get()).second) {
      refuse(output.place, "{} cannot be in {}: another output already is", tensor.name,
             output.in_place->name);
    }
  }
}

// The inputs, then what the outputs need, each after its sources.
std::vector<TensorPtr> needed_tensors(const std::vector<TensorPtr>& inputs,
                                      const std::vector<Output>& outputs, const Place& place) {
  const TensorSet listed = check_inputs(inputs, place);
  check_outputs(outputs, listed);
  std::vector<TensorPtr> roots = inputs;
  for (const Output& output : outputs) roots.push_back(output.tensor);

  std::vector<TensorPtr> needed;
  const auto sources = [](const TensorPtr& tensor) { return std::span(tensor->sources); };
  post_order<TensorPtr>(roots, sources, [&](const TensorPtr& tensor) {
    if (tensor->kind == ir::TensorKind::input && !listed.contains(tensor.get())) {
      refuse(place, "the outputs depend on {}, declared at {}, but it is not among the inputs",
             tensor->name, tensor->place);
    }
    needed.push_back(tensor);
    if (needed.size() > kMaxTensors) {
      fail_at(place, ErrorCode::resource, "the program has more tensors than the limit of {}",
              kMaxTensors);
    }
  });
  return needed;
}

// Sizes keep their names. Then inputs, outputs and the user's own tensors have the first claim.
void make_names_unique(ir::Program& program) {
  UniqueNames names;
  for (const ir::SizeInfo& size : program.sizes) names.try_take(size.name);

  std::unordered_set<const ir::TensorInfo*> seen;
  std::vector<ir::TensorInfo*> clashing;
  const auto claim = [&](ir::TensorInfo& tensor) {
    if (seen.insert(&tensor).second && !names.try_take(tensor.name)) clashing.push_back(&tensor);
  };
  for (int n = 0; n < program.input_count; ++n) claim(program.tensors[n]);
  for (const ir::OutputInfo& output : program.outputs) claim(program.tensors[output.tensor]);
  for (const bool internal : {false, true}) {
    for (ir::TensorInfo& tensor : program.tensors) {
      if (tensor.internal == internal) claim(tensor);
    }
  }
  for (ir::TensorInfo* tensor : clashing) tensor->name = names.take(tensor->name);
}

void list_parameters(Program& program) {
  const auto parameter = [&](int number) {
    const ir::TensorInfo& tensor = program.ir.tensors[number];
    return Parameter{tensor.name, tensor.type, static_cast<int>(tensor.shape.size()),
                     tensor.constant};
  };
  for (int n = 0; n < program.ir.input_count; ++n) program.inputs.push_back(parameter(n));
  for (const ir::OutputInfo& output : program.ir.outputs) {
    program.outputs.push_back(parameter(output.tensor));
    if (output.in_place >= 0) program.outputs.back().in_place = output.in_place;
  }
  for (const ir::SizeInfo& size : program.ir.sizes) program.size_names.push_back(size.name);
}

}  // namespace

std::shared_ptr<const Program> make_program(const std::vector<TensorPtr>& inputs,
                                            const std::vector<Output>& outputs,
                                            const Place& place) {
  if (outputs.empty()) refuse(place, "the program has no output");
  auto program = std::make_shared<Program>();
  program->tensors = needed_tensors(inputs, outputs, place);

  Elaborator elaborator(place);
  for (const TensorPtr& tensor : program->tensors) {
    program->index_numbers.push_back(elaborator.define(*tensor));
  }
  program->ir = elaborator.program();
  program->ir.input_count = static_cast<int>(inputs.size());
  for (const Output& output : outputs) {
    program->ir.outputs.push_back({elaborator.number_of(*output.tensor),
                                   output.in_place ? elaborator.number_of(*output.in_place) : -1});
  }
  make_names_unique(program->ir);
  list_parameters(*program);
  return program;
}

}  // namespace kiln::ast
