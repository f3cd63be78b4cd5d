// Only a literal has no type of its own in the surface syntax. So the rule here is that any other
// node is written with its exact type, and a literal is cast unless a neighbour gives it one.

#include "dsl/gradient/write.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <unordered_map>

#include "dsl/syntax/build.h"
#include "dsl/syntax/facts.h"
#include "dsl/syntax/marked_combiners.h"
#include "support/types.h"

namespace kiln::gradient {
namespace {

using ast::NodePtr;
using ast::Nodes;

// The double with the fewest digits that rounds to the same float.
double shortest(float value) {
  const std::string text = fmt::format("{}", value);
  double result = value;
  std::from_chars(text.data(), text.data() + text.size(), result);
  return static_cast<float>(result) == value ? result : value;
}

// The inverse of to_string(Place).
Place place_in(std::string_view text) {
  Place place;
  for (int* number : {&place.column, &place.line}) {
    const std::size_t colon = text.rfind(':');
    if (colon == std::string_view::npos) break;
    std::from_chars(text.data() + colon + 1, text.data() + text.size(), *number);
    text = text.substr(0, colon);
  }
  place.file = text;
  return place;
}

class Writer {
 public:
  explicit Writer(const Graph& graph) : graph_(graph), tensors_(graph.size()) {}

  Program program() && {
    for (const ir::SizeFact& fact : graph_.facts) {
      place_ = place_in(fact.place);
      ast::add_fact(write(fact.condition), place_);
    }
    define_all({});
    std::vector<ast::TensorPtr> inputs;
    for (const int number : graph_.inputs) inputs.push_back(tensors_[number]);
    std::vector<ast::Output> outputs;
    for (const int number : graph_.outputs) outputs.push_back({tensors_[number], nullptr, place_});
    return ast::Handles::wrap(ast::make_program(inputs, outputs, place_));
  }

  std::vector<Tensor> tensors(const ast::Program& original) && {
    std::unordered_map<std::uint64_t, ast::TensorPtr> by_identity;
    for (const ast::TensorPtr& tensor : original.tensors) by_identity[tensor->identity] = tensor;
    for (int n = 0; n < std::ssize(original.sizes); ++n) written_[ir::size(n)] = original.sizes[n];
    Numbers existing;
    for (int number = 0; number < graph_.size(); ++number) {
      tensors_[number] = by_identity[graph_.stages[number].identity];
      if (tensors_[number]) existing.push_back(number);
    }
    define_all(existing);
    std::vector<Tensor> outputs;
    for (const int number : graph_.outputs) outputs.push_back(ast::Handles::wrap(tensors_[number]));
    return outputs;
  }

 private:
  using Written = std::unordered_map<Expr, NodePtr>;

  void define_all(const Numbers& existing) {
    const std::vector<bool> live = graph_.needed(joined(graph_.outputs, graph_.inputs), existing);
    for (int number = 0; number < graph_.size(); ++number) {
      if (live[number] && !tensors_[number]) define(number);
    }
  }

  void define(int number) {
    const Stage& stage = graph_.stages[number];
    place_ = place_in(stage.place);
    tensors_[number] = ast::make_tensor(stage.name, place_);
    ast::Tensor& tensor = *tensors_[number];
    if (stage.identity != 0) tensor.identity = stage.identity;
    tensor.internal = stage.internal;
    tensor.recompute = stage.recompute;
    tensor.constant = stage.constant;
    if (stage.values) return ast::define_constant(tensor, stage.values, place_);
    if (stage.kind == Kind::input) {
      return ast::define_input(tensor, stage.type, write(graph_.shape(number)), place_);
    }
    if (stage.kind == Kind::scatter) {
      return ast::define_scatter(tensor, stage.scatter, tensors_[stage.base], write(stage.position),
                                 typed(with_all_indices(stage)), place_);
    }
    NodePtr value = typed(stage.value);
    if (stage.kind == Kind::reduction) {
      value = ast::make_reduction(stage.reduction, indices(stage.bound), value, place_);
    }
    ast::define_map(tensor, write(position_of(stage.indices)), value, place_);
  }

  // A scatter runs over the indices that it mentions.
  static Expr with_all_indices(const Stage& stage) {
    Masked value{{}, stage.value};
    for (const int index : without(stage.bound, indices_in(stage.expressions()))) {
      value.mask.push_back(apply(Op::less_equal, ir::integer(0), ir::index(index)));
    }
    return value.plain();
  }

  std::vector<ast::IndexPtr> indices(const Numbers& numbers) {
    std::vector<ast::IndexPtr> list;
    for (const NodePtr& node : write(position_of(numbers))) list.push_back(node->indices.front());
    return list;
  }

  Nodes write(const Exprs& list) {
    Nodes nodes;
    for (const Expr& expr : list) nodes.push_back(write(expr));
    return nodes;
  }

  NodePtr write(const Expr& expr) {
    Written& known =
        contains(expr, Op::state) && !contains(expr, Op::custom_reduce) ? in_combiner_ : written_;
    if (const auto found = known.find(expr); found != known.end()) return found->second;
    const NodePtr node = write_anew(expr);
    return known.emplace(expr, node).first->second;
  }

  NodePtr typed(const Expr& expr) {
    const NodePtr node = write(expr);
    return node->weak ? ast::make_cast(expr->type, node, place_) : node;
  }

  Nodes all_typed(const Exprs& list) {
    Nodes nodes;
    for (const Expr& expr : list) nodes.push_back(typed(expr));
    return nodes;
  }

  NodePtr write_anew(const Expr& expr) {
    switch (expr->op) {
      case Op::constant: return write_literal(expr);
      case Op::size: {
        const ir::SizeInfo& size = graph_.sizes[expr->value];
        return ast::make_size(size.name, size.declared, place_);
      }
      case Op::index: {
        const ir::IndexInfo& index = graph_.indices[expr->value];
        return ast::make_index(index.name, write(index.extent), place_);
      }
      case Op::read: {
        // One of the user's own tensors may have no width.
        const NodePtr read = ast::make_read(tensors_[expr->value], write(expr->operands), place_);
        return read->weak ? ast::make_cast(expr->type, read, place_) : read;
      }
      case Op::cast: return ast::make_cast(expr->type, typed(expr[0]), place_);
      case Op::component: return write_custom_reduce(expr[0]).at(expr->value);
      default: return write_call(expr);
    }
  }

  static NodePtr write_literal(const Expr& expr) {
    if (expr->type == boolean) return ast::make_truth(expr->value != 0);
    if (expr->type == u64) return ast::make_unsigned(expr->value);
    if (!is_float(expr->type)) return ast::make_integer(expr->value);
    const double value = *as_real(expr);
    return ast::make_real(expr->type == f32 ? shortest(static_cast<float>(value)) : value);
  }

  NodePtr write_call(const Expr& expr) {
    const ast::Function function = expr->op == Op::tuple ? static_cast<ast::Function>(expr->value)
                                                         : ast::find_function(expr->op).value();
    if (info(function).rule == ast::TypeRule::named)
      return ast::make_call(function, expr->type, all_typed(expr->operands), place_);
    Nodes operands = write(expr->operands);
    const std::size_t first = expr->op == Op::where ? 1 : 0;
    const bool shifts = info(function).rule == ast::TypeRule::shift;
    // An extent cannot have a cast, and needs none: it is i64 throughout.
    const bool all_weak = std::ranges::all_of(std::span(operands).subspan(first), &ast::Node::weak);
    if ((shifts || all_weak) && !(is_size_arithmetic(expr) && contains(expr, Op::size))) {
      operands[first] = typed(expr[first]);
    }
    return ast::make_call(function, std::move(operands), place_);
  }

  Nodes write_custom_reduce(const Expr& reduction) {
    const auto combine = [&](const Nodes& earlier, const Nodes& later) {
      in_combiner_.clear();
      const auto width = std::ssize(earlier);
      for (std::int64_t n = 0; n < width; ++n) {
        in_combiner_[ir::make(Op::state, reduction[1][n]->type, {}, n)] = earlier[n];
        in_combiner_[ir::make(Op::state, reduction[1][n]->type, {}, width + n)] = later[n];
      }
      return all_typed(reduction[3]->operands);
    };
    const Nodes components = ast::make_custom_reduce(
        ir::scan_kind(reduction->value), indices(indices_in({reduction[0]})),
        all_typed(reduction[1]->operands), all_typed(reduction[2]->operands), combine, place_);
    return ir::is_marked_associative(reduction->value) ? ast::mark_associative(components, place_)
                                                       : components;
  }

  const Graph& graph_;
  std::vector<ast::TensorPtr> tensors_;
  Written written_;
  Written in_combiner_;
  Place place_;
};

}  // namespace

Program write_program(const Graph& graph) { return Writer(graph).program(); }

std::vector<Tensor> write_tensors(const Graph& graph, const ast::Program& original) {
  return Writer(graph).tensors(original);
}

}  // namespace kiln::gradient
