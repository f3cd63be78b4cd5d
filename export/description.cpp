#include "export/description.h"

#include <span>

#include "ir/accesses.h"
#include "ir/size_facts.h"
#include "runtime/arguments.h"

namespace kiln::exporting {
namespace {

// As in export/runtime/description.h.
enum class Role : std::uint8_t { input, constant, overwritten, output };

Table size_table(const Interface& interface) {
  const planner::Problem& problem = interface.problem;
  Table table = {"Size"};
  for (std::size_t size = 0; size < interface.binding_times.size(); ++size) {
    table.rows.push_back({problem.program->sizes[size].name,
                          static_cast<std::int64_t>(interface.binding_times[size]),
                          problem.typical[size]});
  }
  return table;
}

Table argument_table(const ir::Program& program, ir::Formulas& formulas) {
  std::vector<Role> roles(runtime::argument_count(program), Role::output);
  for (int input = 0; input < program.input_count; ++input)
    roles[input] = program.tensors[input].constant ? Role::constant : Role::input;
  for (const ir::OutputInfo& output : program.outputs) {
    if (output.in_place >= 0) roles[output.in_place] = Role::overwritten;
  }

  Table table = {"Argument"};
  for (int argument = 0; argument < std::ssize(roles); ++argument) {
    const ir::TensorInfo& tensor = program.tensors[runtime::tensor_of(program, argument)];
    ir::Formula bytes = ir::Formula::of(static_cast<std::int64_t>(size_of(tensor.type)));
    for (const ir::Expr& extent : tensor.shape) {
      const ir::Formula length = formulas.apply(KILN_MAX, formulas.of(extent), ir::Formula::of(0));
      bytes = formulas.apply(KILN_SCALE, bytes, length);
    }
    table.rows.push_back(
        {tensor.name, static_cast<std::int64_t>(roles[argument]), formulas.step(bytes)});
  }
  return table;
}

Record record_of(const KilnSizeTables& tables) {
  Table steps = {"KilnStep"};
  for (const KilnStep& step : std::span(tables.steps, tables.step_count))
    steps.rows.push_back({step.operation, step.a, step.b, step.wraps});
  Table limits = {"KilnLimit"};
  for (const KilnLimit& limit : std::span(tables.limits, tables.limit_count))
    limits.rows.push_back({limit.extent});
  Table accesses = {"KilnAccess"};
  for (const KilnAccess& access : std::span(tables.accesses, tables.access_count))
    accesses.rows.push_back({access.executed, access.lowest, access.highest, access.extent});
  Table facts = {"KilnFact"};
  for (const KilnFact& fact : std::span(tables.facts, tables.fact_count))
    facts.rows.push_back({fact.relation, fact.left, fact.right, fact.sizes});
  return {
      "KilnSizeTables", "kiln_size_tables", {tables.size_count}, {steps, limits, accesses, facts}};
}

}  // namespace

Description describe(const Interface& interface, ir::Formulas formulas) {
  const ir::Program& program = *interface.problem.program;
  const Table arguments = argument_table(program, formulas);
  const ir::Preconditions preconditions(program, std::move(formulas));
  const KilnSizeTables tables = preconditions.tables();

  Table limits = {"Name"};
  for (std::int64_t n = 0; n < tables.limit_count; ++n)
    limits.rows.push_back({preconditions.describe_limit(n)});
  Table accesses = {"Name"};
  for (std::int64_t n = 0; n < tables.access_count; ++n)
    accesses.rows.push_back({to_text(preconditions.site_of(n))});
  Table facts = {"Name"};
  for (const ir::SizeFact& fact : program.facts)
    facts.rows.push_back({to_text(fact, program.sizes)});
  Table tensors = {"Name"};
  for (const ir::TensorInfo& tensor : program.tensors) tensors.rows.push_back({tensor.name});

  const Record description = {"Description",
                              "kiln_description",
                              {interface.name, program.input_count},
                              {size_table(interface), arguments, limits, accesses, facts, tensors}};
  return {{description, record_of(tables)}, static_cast<std::size_t>(tables.step_count)};
}

}  // namespace kiln::exporting
