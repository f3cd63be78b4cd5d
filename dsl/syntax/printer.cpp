#include "dsl/syntax/printer.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "dsl/syntax/unique_names.h"
#include "dsl/syntax/values.h"
#include "support/fail.h"
#include "support/stack.h"
#include "support/types.h"

namespace kiln::ast {
namespace {

// An expression gets a `let` of its own if it is used twice and is longer than this, since repeats
// of repeats would grow exponentially; and if it is nested deeper than this, which the parser
// limits.
constexpr std::size_t kLongestRepeat = 60;
constexpr int kDeepestNesting = 48;
constexpr std::size_t kLongestDescription = 200;

using Strings = std::vector<std::string>;

std::string join(std::span<const std::string> parts) {
  std::string text;
  for (const std::string& part : parts) text += (text.empty() ? "" : ", ") + part;
  return text;
}

class Printer {
 public:
  /// With no program it prints for messages: with the nodes' own names, and with no `let`.
  explicit Printer(const Program* program = nullptr) : program_(program) {}

  std::string print_program(std::int64_t most_values) &&;
  Strings print(const Nodes& roots);

 private:
  struct Printed {
    std::string text;
    int precedence = kCallPrecedence;
    int nesting = 0;
  };

  void choose_names();
  void print_input(int number, bool with_values);
  void print_indices(int number);
  void print_tensors(int first, int end);
  void print_loop(const ir::LoopInfo& loop);
  void print_definition(int number);
  [[nodiscard]] std::string marked_name(int number) const;
  /// One definition serves both widths of a weak tensor.
  [[nodiscard]] bool is_second_width(int number) const {
    return number > 0 && program_->tensors[number] == program_->tensors[number - 1];
  }

  Printed print_node(const Node& node);
  Printed print_operator(const Node& node);
  [[nodiscard]] Printed print_literal(const Node& node) const;
  std::string print_custom_reduce(const Node& node, std::span<const std::string> operands);
  [[nodiscard]] std::string print_bound(const Node& node) const;
  Printed bind(const Node& node, const Printed& printed);

  // A declared name hides a function or a constant, which is then written in full.
  [[nodiscard]] std::string builtin(std::string_view name) const {
    return fmt::format("{}{}", names_.has(std::string(name)) ? "kiln::" : "", name);
  }
  [[nodiscard]] std::string call(std::string_view function,
                                 std::span<const std::string> all) const {
    return fmt::format("{}({})", builtin(function), join(all));
  }
  [[nodiscard]] const std::string& name_of(const Index& index) const {
    return program_ != nullptr ? index_names_[index_numbers_->at(&index)] : index.name;
  }
  [[nodiscard]] const std::string& name_of(const Tensor& tensor) const {
    return program_ != nullptr ? tensor_names_.at(&tensor) : tensor.name;
  }

  const Program* program_;
  std::string text_;
  std::string indent_;
  UniqueNames names_;
  std::unordered_map<const Tensor*, std::string> tensor_names_;
  Strings index_names_;
  std::vector<bool> index_declared_;
  std::string earlier_ = "p";
  std::string later_ = "q";

  // Of the present statement.
  const IndexNumbers* index_numbers_ = nullptr;
  std::unordered_map<const Node*, Printed> printed_;
  std::map<std::uint64_t, std::size_t> state_widths_;
  std::map<std::uint64_t, Strings> combiner_lets_;
};

std::uint64_t combiner_of(const Node& reduction) {
  std::uint64_t combiner = 0;
  for (const NodePtr& operand : reduction.operands)
    combiner = std::max(combiner, operand->combiner);
  return combiner;
}

// For each input, whether its values are written.
std::vector<bool> choose_printed(const ir::Program& program, std::int64_t most_values) {
  std::vector<std::pair<std::int64_t, int>> constants;
  for (int input = 0; input < program.input_count; ++input) {
    if (const auto& values = program.tensors[input].values)
      constants.emplace_back(values->element_count(), input);
  }
  std::ranges::sort(constants);
  std::vector<bool> printed(program.input_count);
  for (const auto& [count, input] : constants) {
    if (count > most_values) break;
    most_values -= count;
    printed[input] = true;
  }
  return printed;
}

std::string Printer::print_program(std::int64_t most_values) && {
  choose_names();
  const ir::Program& ir = program_->ir;
  Strings sizes;
  for (const ir::SizeInfo& size : ir.sizes) {
    sizes.push_back(size.declared ? fmt::format("{} = {}", size.name, *size.declared) : size.name);
  }
  if (!sizes.empty()) text_ += fmt::format("size {}\n", join(sizes));
  for (const NodePtr& fact : program_->facts) {
    const std::string condition = print({fact}).front();
    text_ += fmt::format("require {}\n", condition);
  }

  const std::vector<bool> with_values = choose_printed(ir, most_values);
  for (int number = 0; number < ir.input_count; ++number) print_input(number, with_values[number]);
  print_tensors(ir.input_count, static_cast<int>(ir.tensors.size()));
  Strings outputs;
  for (const ir::OutputInfo& output : ir.outputs) {
    outputs.push_back(ir.tensors[output.tensor].name);
    if (output.in_place >= 0) outputs.back() += " in " + ir.tensors[output.in_place].name;
  }
  return text_ + fmt::format("output {}\n", join(outputs));
}

void Printer::choose_names() {
  const ir::Program& ir = program_->ir;
  for (const ir::SizeInfo& size : ir.sizes) names_.try_take(size.name);
  for (std::size_t n = 0; n < ir.tensors.size(); ++n) {
    names_.try_take(ir.tensors[n].name);
    tensor_names_.emplace(program_->tensors[n].get(), ir.tensors[n].name);
  }
  for (const ir::IndexInfo& index : ir.indices) index_names_.push_back(names_.take(index.name));
  index_declared_.resize(ir.indices.size());
  earlier_ = names_.take(earlier_);
  later_ = names_.take(later_);
}

void Printer::print_input(int number, bool with_values) {
  const Tensor& tensor = *program_->tensors[number];
  const std::string shape = join(print(tensor.shape));
  const std::string_view keyword = tensor.values     ? "constant"
                                   : tensor.constant ? "input const"
                                                     : "input";
  text_ += fmt::format("{} {}: {}[{}]", keyword, name_of(tensor), to_string(tensor.type), shape);
  if (tensor.values)
    text_ += with_values ? " = " + values_text(*tensor.values) : "  # values left out";
  text_ += '\n';
}

// Declares those of a definition's indices that no earlier one has used.
void Printer::print_indices(int number) {
  std::map<int, NodePtr> extents;
  for (const auto& [index, n] : program_->index_numbers[number]) {
    if (!index_declared_[n]) extents.emplace(n, index->extent);
  }
  Strings declarations;
  for (const auto& [n, extent] : extents) {
    index_declared_[n] = true;
    declarations.push_back(fmt::format("{} < {}", index_names_[n], print({extent}).front()));
  }
  if (!declarations.empty()) text_ += fmt::format("index {}\n", join(declarations));
}

void Printer::print_tensors(int first, int end) {
  const ir::Program& ir = program_->ir;
  for (int number = first; number < end; ++number) {
    if (ir.tensors[number].kind == ir::TensorKind::carried) {
      const ir::LoopInfo& loop = ir.loops[ir.tensors[number].loop];
      // An index that a body declared would be local to it.
      for (; number < loop.carried.back().last; ++number) print_indices(number);
      print_loop(loop);
    } else if (!is_second_width(number)) {
      print_definition(number);
    }
  }
}

void Printer::print_loop(const ir::LoopInfo& loop) {
  const auto name = [&](int number) { return name_of(*program_->tensors[number]); };
  Strings lasts;
  Strings arguments = {index_names_[loop.index]};
  for (const ir::CarriedInfo& carried : loop.carried) {
    if (is_second_width(carried.current)) continue;
    lasts.push_back(marked_name(carried.last));
    arguments.push_back(marked_name(carried.current) + " = " + name(carried.initial));
  }
  text_ += fmt::format("{}{} = {} {{\n", indent_, join(lasts), call("iterate", arguments));
  indent_ += "  ";
  print_tensors(loop.carried.back().current + 1, loop.carried.front().last);
  for (const ir::CarriedInfo& carried : loop.carried) {
    if (!is_second_width(carried.current))
      text_ += fmt::format("{}next {} = {}\n", indent_, name(carried.current), name(carried.next));
  }
  if (loop.until >= 0) text_ += fmt::format("{}until {}()\n", indent_, name(loop.until));
  indent_.resize(indent_.size() - 2);
  text_ += indent_ + "}\n";
}

std::string Printer::marked_name(int number) const {
  const ir::TensorInfo& tensor = program_->ir.tensors[number];
  return fmt::format("{}{}{}", tensor.internal ? "internal " : "",
                     tensor.recompute ? "recompute " : "", name_of(*program_->tensors[number]));
}

void Printer::print_definition(int number) {
  const Tensor& tensor = *program_->tensors[number];
  print_indices(number);
  index_numbers_ = &program_->index_numbers[number];
  const Strings parts = print(expressions_of(tensor));

  text_ += indent_ + marked_name(number);
  if (tensor.kind == ir::TensorKind::scatter) {
    const std::string position = join(std::span(parts).first(tensor.position.size()));
    const Strings arguments = {name_of(*tensor.base), "{" + position + "}", parts.back()};
    text_ += fmt::format(" = {}\n", call(spelling(tensor.scatter), arguments));
    return;
  }
  Strings indices;
  for (const IndexPtr& index : tensor.indices) indices.push_back(name_of(*index));
  text_ += fmt::format("({}) = {}\n", join(indices), parts.back());
}

Strings Printer::print(const Nodes& roots) {
  std::unordered_map<const Node*, int> uses;
  for (const NodePtr& root : roots) ++uses[root.get()];
  for_each_node(roots, [&](const NodePtr& node) {
    for (const NodePtr& operand : node->operands) ++uses[operand.get()];
    if (node->kind == Kind::custom_reduce)
      state_widths_[combiner_of(*node)] = node->state_types.size();
  });

  printed_.clear();
  combiner_lets_.clear();
  for_each_node(roots, [&](const NodePtr& node) {
    Printed printed = print_node(*node);
    const bool repeats = uses[node.get()] > 1 && printed.text.size() > kLongestRepeat;
    if (program_ == nullptr && printed.text.size() > kLongestDescription) {
      printed.text.replace(kLongestDescription, std::string::npos, "...");
    } else if (program_ != nullptr && (repeats || printed.nesting > kDeepestNesting)) {
      printed = bind(*node, printed);
    }
    printed_.emplace(node.get(), std::move(printed));
  });
  Strings texts;
  for (const NodePtr& root : roots) texts.push_back(printed_.at(root.get()).text);
  return texts;
}

Printer::Printed Printer::bind(const Node& node, const Printed& printed) {
  std::string name = names_.take("e");
  const std::string binding = fmt::format("{} = {}", name, printed.text);
  if (node.combiner != 0) {
    combiner_lets_[node.combiner].push_back(binding);
  } else {
    text_ += fmt::format("{}let {}\n", indent_, binding);
  }
  return {std::move(name)};
}

Printer::Printed Printer::print_node(const Node& node) {
  if (node.kind == Kind::literal) return print_literal(node);
  if (node.kind == Kind::call && info(node.function).precedence != kCallPrecedence) {
    return print_operator(node);
  }
  Printed result;
  Strings operands;
  for (const NodePtr& operand : node.operands) {
    const Printed& printed = printed_.at(operand.get());
    operands.push_back(printed.text);
    result.nesting = std::max(result.nesting, printed.nesting + 1);
  }
  result.text = [&] {
    switch (node.kind) {
      case Kind::size: return node.name;
      case Kind::index: return name_of(*node.indices.front());
      case Kind::state: {
        const auto width = static_cast<std::int64_t>(state_widths_[node.combiner]);
        const bool is_later = width > 0 && node.integer >= width;
        return fmt::format("{}[{}]", is_later ? later_ : earlier_,
                           node.integer - (is_later ? width : 0));
      }
      case Kind::read: return fmt::format("{}({})", name_of(*node.tensor), join(operands));
      case Kind::cast: return call("cast", Strings{std::string(to_string(node.type)), operands[0]});
      case Kind::reduction:
        return call(spelling(node.reduction), Strings{print_bound(node), operands[0]});
      case Kind::custom_reduce: return print_custom_reduce(node, operands);
      case Kind::component: return fmt::format("{}[{}]", operands[0], node.integer);
      default:
        if (info(node.function).rule == TypeRule::named)
          operands.emplace(operands.begin(), to_string(node.type));
        return call(info(node.function).spelling, operands);
    }
  }();
  return result;
}

Printer::Printed Printer::print_operator(const Node& node) {
  const FunctionInfo& function = info(node.function);
  Printed result{.text = "", .precedence = function.precedence};
  const auto operand = [&](const NodePtr& which, int weakest) {
    const Printed& printed = printed_.at(which.get());
    // A chain that leans left is read by a loop, so it does not count as nesting.
    const bool is_chain = printed.precedence >= weakest && weakest == function.precedence;
    result.nesting = std::max(result.nesting, printed.nesting + (is_chain ? 0 : 1));
    return printed.precedence < weakest ? "(" + printed.text + ")" : printed.text;
  };
  if (function.arity == 2) result.text = operand(node.operands[0], function.precedence) + " ";
  result.text += fmt::format("{}{}{}", function.spelling, function.arity == 2 ? " " : "",
                             operand(node.operands.back(), function.precedence + 1));
  return result;
}

Printer::Printed Printer::print_literal(const Node& node) const {
  std::string text;
  if (node.type == boolean) {
    text = builtin(node.integer != 0 ? "true" : "false");
  } else if (!is_float(node.type)) {
    text = integer_text(literal_type(node), node.integer);
  } else if (std::isfinite(node.real)) {
    text = fmt::format("{}", node.real);
    if (text.find_first_of(".e") == std::string::npos) text += ".0";
  } else {
    text = (node.real < 0 ? "-" : "") + builtin(std::isnan(node.real) ? "nan" : "inf");
  }
  return {text, text.front() == '-' ? kUnaryPrecedence : kCallPrecedence};
}

std::string Printer::print_custom_reduce(const Node& node, std::span<const std::string> operands) {
  const std::size_t width = node.state_types.size();
  const auto tuple = [&](std::size_t n) {
    return "{" + join(operands.subspan(n * width, width)) + "}";
  };
  const Strings& lets = combiner_lets_[combiner_of(node)];
  const std::string combiner =
      fmt::format("{}({}, {}) -> {}{}", node.associative ? "associative " : "", earlier_, later_,
                  lets.empty() ? "" : "let " + join(lets) + " in ", tuple(2));
  return call(spelling(node.scan), Strings{print_bound(node), tuple(0), tuple(1), combiner});
}

std::string Printer::print_bound(const Node& node) const {
  Strings names;
  for (const IndexPtr& index : node.indices) names.push_back(name_of(*index));
  return names.size() == 1 ? names.front() : "{" + join(names) + "}";
}

}  // namespace

std::string to_text(const Program& program, std::int64_t most_values) {
  return with_large_stack([&] { return Printer(&program).print_program(most_values); });
}

std::string describe(const NodePtr& node) {
  return with_large_stack([&] { return Printer().print({node}).front(); });
}
std::string describe(const Nodes& shape) { return "[" + join(Printer().print(shape)) + "]"; }

std::string describe(const Tensor& tensor) {
  return fmt::format("{}{}", to_string(tensor.type), describe(tensor.shape));
}

}  // namespace kiln::ast
