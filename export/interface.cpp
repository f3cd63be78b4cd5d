#include "export/interface.h"

#include <algorithm>

#include "export/names.h"
#include "ir/size_facts.h"
#include "runtime/arguments.h"
#include "support/fail.h"

namespace kiln::exporting {
namespace {

using Kind = Parameter::Kind;
using Job = Function::Job;

std::string c_type(DType type) {
  if (type == f64) return "double";
  if (type == f32) return "float";
  if (type == boolean) return "bool";
  const bool is_signed = type == i64 || type == i32 || type == i16 || type == i8;
  return fmt::format("{}int{}_t", is_signed ? "" : "u", 8 * size_of(type));
}

std::string type_text(const ir::TensorInfo& tensor, const ir::Program& program) {
  std::string extents;
  for (const ir::Expr& extent : tensor.shape) {
    extents += (extents.empty() ? "" : ", ") + ir::size_text(extent, program.sizes);
  }
  return fmt::format("{}[{}]", to_string(tensor.type), extents);
}

std::vector<BindingTime> binding_times_of(const planner::Problem& problem) {
  const ir::Program& program = *problem.program;
  std::vector<BindingTime> times(program.sizes.size(), BindingTime::called);
  for (const int input : runtime::input_arguments(program, runtime::Inputs::constant)) {
    ir::for_each_node(program.tensors[input].shape, [&](const ir::Expr& node) {
      if (node->op == ir::Op::size) times[node->value] = BindingTime::bound;
    });
  }
  for (std::size_t size = 0; size < times.size(); ++size) {
    if (problem.fixed[size]) times[size] = BindingTime::exported;
  }
  return times;
}

class FunctionWriter {
 public:
  FunctionWriter(const Interface& interface, Job job, std::string_view suffix)
      : interface_(interface),
        program_(*interface.problem.program),
        function_{.job = job, .name = fmt::format("{}{}", interface.name, suffix)} {}

  FunctionWriter& handle(std::string type, std::string name) {
    function_.parameters.push_back({Kind::handle, std::move(type), std::move(name)});
    return *this;
  }

  FunctionWriter& constants() {
    if (!interface_.has_constants) return *this;
    return handle(fmt::format("const {}_constants*", interface_.name), "constants");
  }

  FunctionWriter& sizes(BindingTime time) {
    for (int size = 0; size < std::ssize(program_.sizes); ++size) {
      if (interface_.binding_times[size] != time) continue;
      add({Kind::size,
           "int64_t",
           program_.sizes[size].name,
           {size},
           fmt::format("a size; scheduled for {}", interface_.problem.typical[size])});
    }
    return *this;
  }

  FunctionWriter& inputs(runtime::Inputs which) {
    for (const int input : runtime::input_arguments(program_, which)) {
      const ir::TensorInfo& tensor = program_.tensors[input];
      if (tensor.values) continue;
      Parameter array = {Kind::array,
                         c_type(tensor.type) + "*",
                         tensor.name,
                         {input},
                         type_text(tensor, program_) + ", read"};
      const auto output = std::ranges::find(program_.outputs, input, &ir::OutputInfo::in_place);
      if (output == program_.outputs.end()) {
        array.type.insert(0, "const ");
      } else {
        array.places.push_back(program_.input_count +
                               static_cast<int>(output - program_.outputs.begin()));
        array.meaning += ", and overwritten with " + program_.tensors[output->tensor].name;
      }
      add(std::move(array));
    }
    return *this;
  }

  FunctionWriter& outputs() {
    for (int argument = program_.input_count; const ir::OutputInfo& output : program_.outputs) {
      const ir::TensorInfo& tensor = program_.tensors[output.tensor];
      if (output.in_place < 0) {
        add({Kind::array,
             c_type(tensor.type) + "*",
             tensor.name,
             {argument},
             type_text(tensor, program_) + ", written"});
      }
      ++argument;
    }
    return *this;
  }

  Function options() {
    function_.parameters.push_back({Kind::options, "const kiln_options*", "options"});
    return function_;
  }

 private:
  void add(Parameter parameter) {
    parameter.name = taken_.emplace_back(parameter_name(parameter.name, taken_));
    function_.parameters.push_back(std::move(parameter));
  }

  const Interface& interface_;
  const ir::Program& program_;
  Function function_;
  std::vector<std::string> taken_ = {"bytes", "constants", "options"};
};

}  // namespace

std::string_view Function::runtime_function() const {
  if (job == Job::bind) return "kiln_bind";
  if (job == Job::call) return "kiln_call";
  return job == Job::workspace_bytes ? "kiln_query_workspace" : "kiln_release";
}

Interface interface_of(const std::string& name, const planner::Problem& problem) {
  using runtime::Inputs;
  Interface interface{
      .name = name,
      .problem = problem,
      .binding_times = binding_times_of(problem),
      .has_constants = !runtime::input_arguments(*problem.program, Inputs::constant).empty()};
  std::vector<Function>& functions = interface.functions;
  if (interface.has_constants) {
    functions.push_back(FunctionWriter(interface, Job::bind, "_bind")
                            .handle(name + "_constants**", "constants")
                            .sizes(BindingTime::bound)
                            .inputs(Inputs::constant)
                            .options());
    functions.push_back(
        {Job::release, name + "_release", {{Kind::handle, name + "_constants*", "constants"}}});
  }
  functions.push_back(FunctionWriter(interface, Job::call, "")
                          .constants()
                          .sizes(BindingTime::called)
                          .inputs(Inputs::varying)
                          .outputs()
                          .options());
  functions.push_back(FunctionWriter(interface, Job::workspace_bytes, "_workspace_bytes")
                          .handle("size_t*", "bytes")
                          .constants()
                          .sizes(BindingTime::called)
                          .options());
  return interface;
}

std::string prototype(const Function& function) {
  constexpr std::size_t kColumns = 100;
  std::string text;
  std::string line =
      fmt::format("{} {}(", function.job == Job::release ? "void" : "kiln_status", function.name);
  const std::string indent(line.size() <= kColumns / 2 ? line.size() : 4, ' ');
  for (const Parameter& parameter : function.parameters) {
    const bool is_last = &parameter == &function.parameters.back();
    const std::string item = parameter.type + " " + parameter.name + (is_last ? ")" : ",");
    if (line.size() + item.size() + 2 > kColumns) {
      text += std::exchange(line, indent) + '\n';
    } else if (!line.ends_with('(')) {
      line += ' ';
    }
    line += item;
  }
  return text + line;
}

}  // namespace kiln::exporting
