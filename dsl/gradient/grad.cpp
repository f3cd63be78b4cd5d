// The public functions, and the table of contents of differentiation.

#include <kiln/grad.h>

#include <algorithm>
#include <numeric>
#include <unordered_set>

#include "dsl/gradient/cut.h"
#include "dsl/gradient/pairs.h"
#include "dsl/gradient/rejoin.h"
#include "dsl/gradient/reverse.h"
#include "dsl/gradient/split.h"
#include "dsl/gradient/write.h"
#include "dsl/syntax/build.h"
#include "dsl/syntax/library_call.h"
#include "dsl/syntax/unique_names.h"
#include "ir/post_order.h"
#include "support/fail.h"
#include "support/stack.h"
#include "support/types.h"

namespace kiln {
namespace gradient {
namespace {

// A program renames tensors that share a name, so a handle counts before its name does.
std::vector<std::string> names_in(const Program& program, const std::vector<TensorName>& tensors) {
  const std::vector<ir::TensorInfo>& known = ast::Handles::of(program)->ir.tensors;
  std::vector<std::string> names;
  for (const TensorName& tensor : tensors) {
    const std::uint64_t identity = ast::Handles::identity_of(tensor);
    const auto found = std::ranges::find(known, identity, &ir::TensorInfo::identity);
    const bool is_known = identity != 0 && found != known.end();
    names.push_back(is_known ? found->name : ast::Handles::name_of(tensor));
  }
  return names;
}

// The positions of the arguments that `names` chooses. `role` is "input" or "output".
Numbers choose(const std::vector<Parameter>& arguments, const std::vector<std::string>& names,
               std::string_view role) {
  Numbers floats;
  std::string choices;
  for (int n = 0; n < std::ssize(arguments); ++n) {
    if (!is_float(arguments[n].type)) continue;
    floats.push_back(n);
    choices += (choices.empty() ? "" : ", ") + arguments[n].name;
  }
  Numbers chosen;
  for (const std::string& name : names) {
    const auto found = std::ranges::find(arguments, name, &Parameter::name);
    if (found == arguments.end()) {
      fail(ErrorCode::program, "grad: the program has no {0} called {1}; its float {0}s are: {2}",
           role, name, floats.empty() ? "none" : choices);
    }
    if (!is_float(found->type)) {
      fail(ErrorCode::program, "grad: the {} {} is {}, and only floats have gradients", role, name,
           to_string(found->type));
    }
    const auto position = static_cast<int>(found - arguments.begin());
    if (has(chosen, position))
      fail(ErrorCode::program, "grad: the {} {} is listed twice", role, name);
    chosen.push_back(position);
  }
  if (floats.empty()) {
    fail(ErrorCode::program, "grad: the program has no float {}, and only floats have gradients",
         role);
  }
  return names.empty() ? floats : chosen;
}

// `wanted`, and then the other inputs that `loss` depends on.
std::vector<Tensor> inputs_for(const Tensor& loss, const std::vector<Tensor>& wanted) {
  std::vector<ast::TensorPtr> roots;
  for (const Tensor& input : wanted) roots.push_back(ast::Handles::of(input));
  roots.push_back(ast::Handles::of(loss));
  std::vector<Tensor> inputs;
  const auto sources = [](const ast::TensorPtr& tensor) { return std::span(tensor->sources); };
  post_order<ast::TensorPtr>(roots, sources, [&](const ast::TensorPtr& tensor) {
    if (tensor->kind == ir::TensorKind::input && !tensor->values)
      inputs.push_back(ast::Handles::wrap(tensor));
  });
  return inputs;
}

void check_tensors(const Tensor& loss, const std::vector<Tensor>& inputs, const Place& place) {
  const auto check_float = [&](const ast::Tensor& tensor) {
    ast::check_defined(tensor, place);
    if (is_float(tensor.type)) return;
    ast::refuse(place, "grad: {} is {}, and only floats have gradients", tensor.name,
                to_string(tensor.type));
  };
  check_float(*ast::Handles::of(loss));
  std::unordered_set<const ast::Tensor*> seen;
  for (const Tensor& input : inputs) {
    const ast::Tensor& tensor = *ast::Handles::of(input);
    check_float(tensor);
    if (tensor.kind != ir::TensorKind::input || tensor.values) {
      ast::refuse(place, "grad: {} was not made by input(), and only inputs have gradients",
                  tensor.name);
    }
    if (!seen.insert(&tensor).second) ast::refuse(place, "grad: {} is listed twice", tensor.name);
  }
}

// A program and its gradients, in one graph.
class Joint {
 public:
  Joint(const Program& program, const Numbers& inputs, Numbers outputs, Seeding seeding)
      : graph_(split(*ast::Handles::of(program), inputs)) {
    for (int& output : outputs) output = graph_.outputs[output];
    gradients_ = differentiate(graph_, inputs, outputs, seeding);
  }

  static Joint of(const Program& program, const GradOptions& options) {
    const Numbers inputs = choose(program.inputs(), names_in(program, options.inputs), "input");
    return {program, inputs,
            choose(program.outputs(), names_in(program, options.outputs), "output"),
            Seeding::arguments};
  }

  std::vector<Tensor> beside(const Program& program) && {
    return write_tensors(rejoined(graph_, graph_.inputs, gradients_.results),
                         *ast::Handles::of(program));
  }

  Program whole(bool with_values) && {
    const Numbers inputs = joined(graph_.inputs, gradients_.seeds);
    const Numbers outputs = joined(with_values ? graph_.outputs : Numbers(), gradients_.results);
    name_arguments({});
    return write_program(rejoined(graph_, inputs, outputs));
  }

  ForwardBackward apart() && {
    const Numbers kept = stages_to_keep(graph_, gradients_);
    name_arguments(kept);
    const Numbers outputs = joined(graph_.outputs, without(kept, graph_.inputs));
    Graph backward = rejoined(graph_, joined(kept, gradients_.seeds), gradients_.results);
    name_copies(backward);
    return {write_program(rejoined(graph_, graph_.inputs, outputs)), write_program(backward)};
  }

 private:
  // An argument has one name in every program, and takes none that the user's own tensors have.
  void name_arguments(const Numbers& kept) {
    UniqueNames names;
    for (const ir::SizeInfo& size : graph_.sizes) names.try_take(size.name);
    for (const Stage& stage : graph_.stages) {
      if (stage.identity != 0) names.try_take(stage.name);
    }
    for (const int number : joined(joined(gradients_.seeds, gradients_.results), kept)) {
      Stage& stage = graph_.stages[number];
      if (stage.identity != 0) continue;
      stage.name = names.take(number < gradients_.first ? stage.name + "_saved" : stage.name);
    }
  }

  Graph graph_;
  Gradients gradients_;
};

}  // namespace
}  // namespace gradient

Program value_and_grad(const Program& program, const GradOptions& options) {
  return with_large_stack([&] { return gradient::Joint::of(program, options).whole(true); });
}

Program grad(const Program& program, const GradOptions& options) {
  return with_large_stack([&] { return gradient::Joint::of(program, options).whole(false); });
}

std::vector<Tensor> grad(const Tensor& loss, const std::vector<Tensor>& inputs, Location where) {
  using namespace gradient;
  check_tensors(loss, inputs, user_place(where));
  const Program program(inputs_for(loss, inputs), {loss}, {}, where);
  Numbers positions(inputs.size());
  std::iota(positions.begin(), positions.end(), 0);
  return with_large_stack(
      [&] { return Joint(program, positions, {0}, Seeding::ones).beside(program); });
}

ForwardBackward forward_and_backward(const Program& program, const GradOptions& options) {
  return with_large_stack([&] { return gradient::Joint::of(program, options).apart(); });
}

}  // namespace kiln
