#include "parts/literals.h"

#include <fmt/core.h>
#include <kiln/buffer.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <ranges>
#include <set>
#include <unordered_map>

#include "parts/verbatim.h"

namespace kiln::parts {
namespace {

using ir::Expr;
using ir::Op;

// The compiler relies on zeros and infinities, as masks use them, and on constant exponents.
bool is_liftable(const Expr& operand, Op user) {
  if (user == Op::pow || (operand->type != f32 && operand->type != f64)) return false;
  const double value = as_real(operand).value_or(0);
  return value != 0 && std::isfinite(value);
}

// Passes each distinct literal that could be an argument through `rule` once, in an order that
// depends on the program's structure alone. So expressions that were equal stay so.
ir::Program with_literals(ir::Program program, const std::function<Expr(const Expr&)>& rule) {
  std::unordered_map<Expr, Expr> changed;
  const auto change = [&](const Expr& literal) {
    Expr& known = changed[literal];
    return known ? known : known = rule(literal);
  };
  const auto change_coordinates = [&](std::vector<Expr>& position) {
    for (Expr& coordinate : position) {
      if (coordinate->op == Op::constant && coordinate->type == i64)
        coordinate = change(coordinate);
    }
  };
  for (ir::TensorInfo& tensor : std::span(program.tensors).subspan(program.input_count)) {
    // A combiner may not read a tensor.
    if (contains(tensor.value, Op::custom_reduce)) continue;
    change_coordinates(tensor.position);
    tensor.value = Verbatim([&](const Expr& node, std::vector<Expr> operands) {
      // Equal layers tell their random numbers apart by their streams.
      if (node->op == Op::read || node->op == Op::random_bits) change_coordinates(operands);
      for (Expr& operand : operands) {
        if (is_liftable(operand, node->op)) operand = change(operand);
      }
      return ir::make(node->op, node->type, std::move(operands), node->value);
    })(tensor.value);
  }
  return program;
}

// Makes room for more inputs after the others.
ir::Program with_inputs(ir::Program program, std::span<const ir::TensorInfo> added) {
  const auto moved = [&](std::int64_t tensor) {
    return static_cast<int>(tensor < program.input_count ? tensor : tensor + std::ssize(added));
  };
  Verbatim renumber([&](const Expr& node, std::vector<Expr> operands) {
    return ir::make(node->op, node->type, std::move(operands),
                    node->op == Op::read ? moved(node->value) : node->value);
  });
  for (ir::TensorInfo& tensor : std::span(program.tensors).subspan(program.input_count)) {
    tensor.value = renumber(tensor.value);
    tensor.position = renumber(tensor.position);
    tensor.base = moved(tensor.base);
  }
  for (ir::OutputInfo& output : program.outputs) output.tensor = moved(output.tensor);
  program.tensors.insert(program.tensors.begin() + program.input_count, added.begin(), added.end());
  program.input_count += static_cast<int>(added.size());
  return program;
}

// Steps that would be equal if their literals were.
struct Family {
  std::vector<int> steps;
  /// For each of them, as with_literals() meets them.
  std::vector<std::vector<Expr>> literals;

  [[nodiscard]] std::size_t distinct() const {
    std::set<std::vector<std::int64_t>> all;
    for (const std::vector<Expr>& own : literals) {
      std::vector<std::int64_t> values;
      values.reserve(own.size());
      for (const Expr& literal : own) values.push_back(literal->value);
      all.insert(std::move(values));
    }
    return all.size();
  }
};

std::map<std::string, Family> families_of(std::span<const Step> steps) {
  std::map<std::string, Family> families;
  for (int number = 0; const Step& step : steps) {
    std::vector<Expr> literals;
    const ir::Program blind = with_literals(*step.program, [&](const Expr& literal) {
      literals.push_back(literal);
      return ir::make(Op::state, literal->type, {}, std::ssize(literals));
    });
    Family& family = families[ir::fingerprint(blind)];
    family.steps.push_back(number++);
    family.literals.push_back(std::move(literals));
  }
  return families;
}

// Where a family's code finds one of its literals.
struct Argument {
  /// Among the new inputs, of which there is one for each type. -1 if it stays a literal.
  int input = -1;
  std::int64_t position = 0;
  /// Of a coordinate. The code clamps to these, so that it needs no check when they are inside.
  std::int64_t least = 0;
  std::int64_t most = 0;
};

struct Arguments {
  explicit Arguments(const Family& family) {
    for (std::size_t n = 0; n < family.literals.front().size(); ++n) {
      const auto [least, most] = std::ranges::minmax(
          family.literals | std::views::transform([&](auto& own) { return own[n]->value; }));
      Argument& argument = of_literals.emplace_back();
      if (least == most) continue;
      const DType type = family.literals.front()[n]->type;
      const auto input = std::ranges::find(types, type) - types.begin();
      if (input == std::ssize(types)) {
        types.push_back(type);
        counts.push_back(0);
      }
      argument = {static_cast<int>(input), counts[input]++, least, most};
    }
  }

  std::vector<Argument> of_literals;
  /// Of the new inputs.
  std::vector<DType> types;
  std::vector<std::int64_t> counts;
};

std::shared_ptr<const Array> values_of(int input, const Arguments& arguments,
                                       std::span<const Expr> literals) {
  const DType type = arguments.types[input];
  auto values = std::make_shared<Array>(type, Dims(arguments.counts[input]));
  for (std::size_t n = 0; const Argument& argument : arguments.of_literals) {
    const std::int64_t bits = literals[n++]->value;
    if (argument.input != input) continue;
    const auto store = [&]<typename T>(T value) {
      static_cast<T*>(values->data())[argument.position] = value;
    };
    if (type == f32) {
      store(static_cast<float>(std::bit_cast<double>(bits)));
    } else {
      store(bits);
    }
  }
  return values;
}

ir::Program reading_arguments(const ir::Program& program, const Arguments& arguments,
                              std::span<const ir::TensorInfo> inputs) {
  auto next = arguments.of_literals.begin();
  return with_literals(with_inputs(program, inputs), [&](const Expr& literal) {
    const auto [input, position, least, most] = *next++;
    if (input < 0) return literal;
    const DType type = literal->type;
    Expr read = ir::make(Op::read, type, {ir::integer(position)}, program.input_count + input);
    if (type == f32 || type == f64) return read;
    return ir::make(
        Op::min, type,
        {ir::make(Op::max, type, {read, ir::integer(least, type)}), ir::integer(most, type)});
  });
}

}  // namespace

Partition lift_literals(Partition partition, int least_alike) {
  if (std::ssize(partition.steps) < least_alike) return partition;
  std::vector<ir::TensorInfo> held;
  // For each step, its inputs among those.
  std::vector<std::vector<int>> held_by(partition.steps.size());
  for (const auto& [fingerprint, family] : families_of(partition.steps)) {
    if (family.distinct() < static_cast<std::size_t>(least_alike)) continue;
    const Arguments arguments(family);
    for (std::size_t member = 0; member < family.steps.size(); ++member) {
      Step& step = partition.steps[family.steps[member]];
      std::vector<ir::TensorInfo> inputs;
      for (int input = 0; input < std::ssize(arguments.types); ++input) {
        held_by[family.steps[member]].push_back(static_cast<int>(held.size()));
        ir::TensorInfo& info =
            held.emplace_back(ir::TensorInfo{.name = fmt::format("literals.{}", held.size()),
                                             .type = arguments.types[input],
                                             .shape = {ir::integer(arguments.counts[input])},
                                             .constant = true});
        inputs.push_back(info);
        inputs.back().constant = !step.is_constant;
        info.values = values_of(input, arguments, family.literals[member]);
      }
      step.program =
          std::make_shared<const ir::Program>(reading_arguments(*step.program, arguments, inputs));
    }
  }
  if (held.empty()) return partition;

  const int first = partition.program->input_count;
  for (std::size_t n = 0; Step & step : partition.steps) {
    for (int& tensor : step.tensors) tensor += tensor < first ? 0 : static_cast<int>(held.size());
    std::vector<int>& own = held_by[n++];
    for (int& input : own) input += first;
    step.tensors.insert(step.tensors.begin() + step.program->input_count - std::ssize(own),
                        own.begin(), own.end());
  }
  partition.slots.insert(partition.slots.begin() + first, held.size(), -1);
  for (int& owner : partition.owners) owner += owner < first ? 0 : static_cast<int>(held.size());
  for (int input = first; input < first + std::ssize(held); ++input)
    partition.owners.insert(partition.owners.begin() + input, input);
  partition.program = std::make_shared<const ir::Program>(with_inputs(*partition.program, held));
  return partition;
}

}  // namespace kiln::parts
