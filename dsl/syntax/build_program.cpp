// Gathering tensors into a program: its arguments, its IR and its names.

#include <algorithm>
#include <unordered_set>

#include "dsl/syntax/arrange.h"
#include "dsl/syntax/build.h"
#include "dsl/syntax/elaborate.h"
#include "dsl/syntax/extents.h"
#include "dsl/syntax/loops.h"
#include "dsl/syntax/printer.h"
#include "dsl/syntax/unique_names.h"
#include "ir/held_values.h"

namespace kiln::ast {
namespace {

using TensorSet = std::unordered_set<const Tensor*>;

TensorSet check_inputs(const std::vector<TensorPtr>& inputs, const Place& place) {
  TensorSet listed;
  for (const TensorPtr& input : inputs) {
    if (input->values) {
      refuse(place, "{} is listed as an input, but is a constant, whose values no call passes",
             input->name);
    }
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
      refuse(output.place, "{} is {}, so it cannot be an output; define a copy of it", tensor.name,
             tensor.values ? "a constant" : "an input");
    }
    if (!tensor.loops.empty()) {
      refuse(output.place,
             "{} belongs to the body of the loop at {}, so it cannot be an output; carry it, and "
             "use the loop's result",
             tensor.name, tensor.loops.front()->place);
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

Arrangement checked_arrangement(const std::vector<TensorPtr>& inputs,
                                const std::vector<Output>& outputs, const Place& place) {
  const TensorSet listed = check_inputs(inputs, place);
  check_outputs(outputs, listed);
  std::vector<TensorPtr> results;
  for (const Output& output : outputs) results.push_back(output.tensor);
  Arrangement arrangement = arrange(inputs, results, place);
  for (const Instance& instance : arrangement.instances) {
    const Tensor& tensor = *instance.tensor;
    if (tensor.kind != ir::TensorKind::input || tensor.values || listed.contains(&tensor)) continue;
    refuse(place, "the outputs depend on {}, declared at {}, but it is not among the inputs",
           tensor.name, tensor.place);
  }
  return arrangement;
}

// Sizes keep their names. Then inputs, outputs and the user's own tensors have the first claim. The
// second width of a tensor is named after its first.
void make_names_unique(Program& whole) {
  ir::Program& program = whole.ir;
  UniqueNames names;
  for (const ir::SizeInfo& size : program.sizes) names.try_take(size.name);

  std::unordered_set<const ir::TensorInfo*> seen;
  std::vector<std::size_t> second_widths;
  for (std::size_t n = 1; n < whole.tensors.size(); ++n) {
    if (whole.tensors[n] != whole.tensors[n - 1]) continue;
    second_widths.push_back(n);
    seen.insert(&program.tensors[n]);
  }
  std::vector<ir::TensorInfo*> clashing;
  const auto claim = [&](ir::TensorInfo& tensor) {
    if (seen.insert(&tensor).second && !names.try_take(tensor.name)) clashing.push_back(&tensor);
  };
  for (int n = 0, count = given_input_count(program); n < count; ++n) claim(program.tensors[n]);
  for (const ir::OutputInfo& output : program.outputs) claim(program.tensors[output.tensor]);
  for (const bool internal : {false, true}) {
    for (ir::TensorInfo& tensor : program.tensors) {
      if (tensor.internal == internal) claim(tensor);
    }
  }
  for (ir::TensorInfo* tensor : clashing) tensor->name = names.take(tensor->name);
  for (const std::size_t n : second_widths) {
    program.tensors[n].name = names.take(program.tensors[n - 1].name + "_f64");
  }
}

void list_parameters(Program& program) {
  const auto parameter = [&](int number) {
    const ir::TensorInfo& tensor = program.ir.tensors[number];
    return Parameter{tensor.name, tensor.type, static_cast<int>(tensor.shape.size()),
                     tensor.constant};
  };
  for (int n = 0, count = given_input_count(program.ir); n < count; ++n)
    program.inputs.push_back(parameter(n));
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
  Arrangement arrangement = checked_arrangement(inputs, outputs, place);

  Elaborator elaborator(place);
  for (const Instance& instance : arrangement.instances) {
    program->tensors.push_back(instance.tensor);
    program->index_numbers.push_back(elaborator.define(*instance.tensor, instance.type));
  }
  program->facts = elaborator.add_facts();
  for (std::size_t n = 0; n < elaborator.program().sizes.size(); ++n)
    program->sizes.push_back(elaborator.size_node(n));
  program->ir = elaborator.take_program();
  check_facts(program->ir, place);
  program->ir.input_count = static_cast<int>(
      std::ranges::count(program->ir.tensors, ir::TensorKind::input, &ir::TensorInfo::kind));
  for (std::size_t n = 0; n < arrangement.instances.size(); ++n)
    program->ir.tensors[n].loop = arrangement.instances[n].loop;
  program->ir.loops = std::move(arrangement.loops);
  for (ir::LoopInfo& loop : program->ir.loops) {
    const int first = loop.carried.front().current;
    loop.index = program->index_numbers[first].at(program->tensors[first]->loops[0]->step.get());
  }
  const auto number_of = [&](const TensorPtr& tensor) {
    return tensor ? elaborator.number_of(*tensor, tensor->type) : -1;
  };
  for (const Output& output : outputs) {
    program->ir.outputs.push_back({number_of(output.tensor), number_of(output.in_place)});
  }
  make_names_unique(*program);
  list_parameters(*program);
  return program;
}

}  // namespace kiln::ast
