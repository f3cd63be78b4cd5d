#include "export/description.h"

#include <unordered_set>

#include "export/accesses.h"
#include "runtime/arguments.h"

namespace kiln::exporting {
namespace {

using ir::Expr;
using ir::Op;

// As in the runtime.
enum class Role : std::uint8_t { input, constant, replaced, output };

Table size_table(const Interface& interface) {
  const planner::Problem& problem = interface.problem;
  Table table = {"Size"};
  for (std::size_t size = 0; size < interface.moments.size(); ++size) {
    table.rows.push_back({problem.program->sizes[size].name,
                          static_cast<std::int64_t>(interface.moments[size]),
                          problem.typical[size]});
  }
  return table;
}

Table limit_table(const ir::Program& program, Formulas& formulas) {
  Table table = {"Limit"};
  std::unordered_set<Expr> seen;
  const auto add = [&](const std::string& name, const Expr& written) {
    const Expr extent = formulas.folded(written);
    const auto value = as_integer(extent);
    if (extent->op == Op::size || (value && *value <= ir::kMaxExtent)) return;
    if (seen.insert(extent).second) table.rows.push_back({name, formulas.step(extent)});
  };
  for (const ir::IndexInfo& index : program.indices)
    add("the extent of index " + index.name, index.extent);
  for (const ir::TensorInfo& tensor : program.tensors) {
    for (const Expr& extent : tensor.shape) add("a dimension of " + tensor.name, extent);
  }
  return table;
}

Table argument_table(const ir::Program& program, Formulas& formulas) {
  std::vector<Role> roles(runtime::argument_count(program), Role::output);
  for (int input = 0; input < program.input_count; ++input)
    roles[input] = program.tensors[input].constant ? Role::constant : Role::input;
  for (const ir::OutputInfo& output : program.outputs) {
    if (output.in_place >= 0) roles[output.in_place] = Role::replaced;
  }

  Table table = {"Argument"};
  for (int argument = 0; argument < std::ssize(roles); ++argument) {
    const ir::TensorInfo& tensor = program.tensors[runtime::tensor_of(program, argument)];
    Expr bytes = ir::integer(static_cast<std::int64_t>(size_of(tensor.type)));
    for (const Expr& extent : tensor.shape)
      bytes = combine(Op::mul, bytes, combine(Op::max, extent, ir::integer(0)));
    table.rows.push_back(
        {tensor.name, static_cast<std::int64_t>(roles[argument]), formulas.step(bytes)});
  }
  return table;
}

}  // namespace

Record describe(const Interface& interface, Formulas& formulas) {
  const ir::Program& program = *interface.problem.program;
  const Table limits = limit_table(program, formulas);
  const Table accesses = access_table(program, formulas);
  const Table arguments = argument_table(program, formulas);
  Table tensors = {"Tensor"};
  for (const ir::TensorInfo& tensor : program.tensors) tensors.rows.push_back({tensor.name});
  return {"Description",
          "kiln_description",
          {interface.name},
          {formulas.steps(), size_table(interface), limits, accesses, arguments, tensors}};
}

}  // namespace kiln::exporting
