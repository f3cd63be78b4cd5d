// Only a literal has no type of its own in the surface syntax. So the rule here is that any other
// node is written with its exact type, and a literal is cast unless a neighbour gives it one.

#include "dsl/gradient/write.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <unordered_map>

#include "dsl/gradient/loops.h"
#include "dsl/gradient/rejoin.h"
#include "dsl/syntax/build.h"
#include "dsl/syntax/facts.h"
#include "dsl/syntax/literal_tensors.h"
#include "dsl/syntax/loops.h"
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
  /// `outer` writes the graph that has this one as the body of a loop.
  explicit Writer(const Graph& graph, Writer* outer = nullptr)
      : graph_(graph), outer_(outer), tensors_(graph.size()) {}

  Program program() && {
    for (const ir::SizeFact& fact : graph_.facts) {
      place_ = place_in(fact.place);
      ast::add_fact(write(fact.condition), place_);
    }
    define_all(joined(graph_.outputs, graph_.inputs), {});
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
    // A loop may be written again, with its records, beside the original.
    keeps_identities_ = false;
    define_all(joined(graph_.outputs, graph_.inputs), existing);
    std::vector<Tensor> outputs;
    for (const int number : graph_.outputs) outputs.push_back(ast::Handles::wrap(tensors_[number]));
    return outputs;
  }

 private:
  using Written = std::unordered_map<Expr, NodePtr>;

  void define_all(const Numbers& roots, const Numbers& existing) {
    const std::vector<bool> live = graph_.needed(roots, existing);
    for (int number = 0; number < graph_.size(); ++number) {
      if (!live[number] || tensors_[number] || steps_.contains(number)) continue;
      const Stage& stage = graph_.stages[number];
      stage.loop ? define_loop(*stage.loop, number - stage.slot, live) : define(number);
    }
  }

  void mark(ast::Tensor& tensor, const Stage& stage) const {
    if (stage.identity != 0 && keeps_identities_) tensor.identity = stage.identity;
    tensor.internal = stage.internal;
  }

  // One of the user's own tensors may have no width.
  ast::TensorPtr with_width(int number) {
    const ast::TensorPtr& tensor = tensors_[number];
    return tensor->weak ? ast::converted(tensor, graph_.stages[number].type, false, place_)
                        : tensor;
  }

  // A record is one more carried tensor, into which each step scatters.
  void define_loop(const Loop& loop, int first, const std::vector<bool>& live) {
    const Place place = place_ = place_in(loop.place);
    std::vector<ast::Start> starts;
    Numbers results;
    Numbers outputs;
    const auto carry = [&](const ast::TensorPtr& initial, std::string name, int result,
                           int output) {
      starts.push_back({initial, std::move(name), graph_.stages[result].name, place});
      results.push_back(result);
      outputs.push_back(output);
    };
    int result = first;
    for (const auto& [current, initial, next] : loop.carried)
      carry(with_width(initial), loop.body.stages[current].name, result++, next);
    for (const int record : loop.records) {
      const Stage& stage = graph_.stages[result];
      if (live[result] && stage.loop) {
        const Nodes position = write(position_of(stage.indices));
        carry(ast::make_map(stage.name + "_zero", position, typed(constant(0, stage.type)), place),
              stage.name + "_before", result, record);
      }
      ++result;
    }
    std::vector<ast::TensorPtr> captured;
    for (const Loop::Capture& capture : loop.captures)
      captured.push_back(steps_.contains(capture.outer) ? nullptr : with_width(capture.outer));

    const Graph body =
        rejoined(loop.body, {}, loop.until >= 0 ? joined(outputs, {loop.until}) : outputs);
    const NodePtr index = ast::make_index(loop.index.name, write(loop.index.extent), place);
    const auto write_step = [&](const std::vector<ast::TensorPtr>& carried) {
      Writer inner(body, this);
      inner.place_ = place;
      inner.keeps_identities_ = keeps_identities_ && !loop.is_backward;
      inner.bind_inputs(loop, index, carried, captured);
      return inner.define_step(loop, outputs, carried);
    };
    const auto lasts = ast::make_loop(index->indices.front(), starts, write_step, place);
    for (std::size_t n = 0; n < lasts.size(); ++n) {
      if (tensors_[results[n]]) continue;
      mark(*lasts[n], graph_.stages[results[n]]);
      tensors_[results[n]] = lasts[n];
    }
  }

  void bind_inputs(const Loop& loop, const NodePtr& index,
                   const std::vector<ast::TensorPtr>& carried,
                   const std::vector<ast::TensorPtr>& captured) {
    const auto minus = [&](const NodePtr& a, const NodePtr& b) {
      return ast::make_call(ast::Function::sub, {a, b}, place_);
    };
    const NodePtr& count = index->indices.front()->extent;
    steps_[loop.step] = loop.is_backward ? minus(minus(count, ast::make_integer(1)), index) : index;
    for (std::size_t n = 0; n < carried.size(); ++n) {
      carried[n]->internal = true;
      if (n >= loop.carried.size()) continue;
      mark(*carried[n], graph_.stages[loop.carried[n].current]);
      tensors_[loop.carried[n].current] = carried[n];
    }
    for (std::size_t n = 0; n < captured.size(); ++n) {
      const auto [inner, outer, is_slice] = loop.captures[n];
      if (!captured[n]) steps_[inner] = outer_->steps_.at(outer);
      tensors_[inner] = captured[n];
      if (!is_slice) continue;
      const Stage& stage = graph_.stages[inner];
      const NodePtr part = ast::make_read(captured[n], in_record(loop, stage), place_);
      tensors_[inner] = ast::make_map(stage.name, write(position_of(stage.indices)), part, place_);
      tensors_[inner]->internal = true;
    }
    for (const auto [input, stage] : loop.aliases) {
      define_all({stage}, {});
      tensors_[input] = tensors_[stage];
    }
  }

  // `outputs` has the next values, and then the stages that are recorded.
  std::vector<ast::Next> define_step(const Loop& loop, const Numbers& outputs,
                                     const std::vector<ast::TensorPtr>& carried) {
    define_all(graph_.outputs, {});
    if (loop.until >= 0) ast::set_until(tensors_[loop.until], place_);
    std::vector<ast::Next> nexts;
    for (std::size_t n = 0; n < outputs.size(); ++n) {
      nexts.push_back({tensors_[outputs[n]], place_});
      if (n < loop.carried.size()) continue;
      const Stage& stage = graph_.stages[outputs[n]];
      const ast::TensorPtr record = ast::make_tensor(stage.name + "_recorded", place_);
      record->internal = true;
      ast::define_scatter(*record, ir::ScatterKind::assign, carried[n], in_record(loop, stage),
                          write(graph_.read(outputs[n])), place_);
      nexts.back().tensor = record;
    }
    return nexts;
  }

  Nodes in_record(const Loop& loop, const Stage& stage) {
    Nodes position = write(position_of(stage.indices));
    position.insert(position.begin(), steps_.at(loop.step));
    return position;
  }

  void define(int number) {
    const Stage& stage = graph_.stages[number];
    place_ = place_in(stage.place);
    tensors_[number] = ast::make_tensor(stage.name, place_);
    ast::Tensor& tensor = *tensors_[number];
    mark(tensor, stage);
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
        if (outer_ != nullptr) return outer_->write(expr);
        const ir::SizeInfo& size = graph_.sizes[expr->value];
        return ast::make_size(size.name, size.declared, place_);
      }
      case Op::index: {
        const ir::IndexInfo& index = graph_.indices[expr->value];
        return ast::make_index(index.name, write(index.extent), place_);
      }
      case Op::read: {
        if (steps_.contains(number_of(expr))) return steps_.at(number_of(expr));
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
  Writer* outer_;
  /// Only one copy of a tensor of the user's may answer to its handle.
  bool keeps_identities_ = true;
  std::vector<ast::TensorPtr> tensors_;
  /// For the inputs of a body that hold the number of a step.
  std::unordered_map<int, NodePtr> steps_;
  Written written_;
  Written in_combiner_;
  Place place_;
};

}  // namespace

Program write_program(const Graph& graph) {
  const ast::LoopScope outside(nullptr);
  return Writer(graph).program();
}

std::vector<Tensor> write_tensors(const Graph& graph, const ast::Program& original) {
  const ast::LoopScope outside(nullptr);
  return Writer(graph).tensors(original);
}

}  // namespace kiln::gradient
