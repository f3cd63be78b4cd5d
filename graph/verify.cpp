#include "graph/verify.h"

#include <algorithm>

#include "ir/memo.h"
#include "support/fail.h"

namespace kiln::graph {
namespace {

bool is_tensor(const Graph& graph, std::int64_t number) {
  return number >= 0 && number < graph.size();
}

// Whether it is an input, or a result of the stage that it names.
bool is_available(const Graph& graph, int tensor) {
  if (graph.is_input(tensor)) return true;
  const int stage = graph.tensors[tensor].producer;
  return is_tensor(graph, stage) &&
         std::ranges::count(graph.stages[stage].results, tensor, &Result::tensor) > 0;
}

[[noreturn]] void report(const Graph& graph, int stage, std::string_view rule) {
  internal_error(fmt::format("the graph is invalid at stage %{} ({}): {}", stage,
                             graph.tensors[stage].name, rule));
}

// Checks one stage, and lists the tensors that it reads.
class StageVerifier {
 public:
  StageVerifier(const Graph& graph, int number)
      : graph_(graph), number_(number), stage_(graph.stages[number]), rank_(stage_.rank()) {}

  std::vector<int> run() && {
    check(!graph_.is_input(number_), "an input is computed");
    check_axes();
    check_reduction();
    check_sort();
    check_scatter();
    check_results();
    return std::move(reads_);
  }

 private:
  void check(bool holds, std::string_view rule) const {
    if (!holds) report(graph_, number_, rule);
  }

  void check_axes() const {
    check(std::ranges::is_partitioned(stage_.axes,
                                      [](const Axis& axis) { return axis.role != Role::reduce; }),
          "a reduced axis is not last");
    check(std::ranges::count(stage_.axes, Role::scan, &Axis::role) <= 1, "it scans along two axes");
    for (const Axis& axis : stage_.axes) {
      check(axis.role == Role::free || stage_.has_reduction(),
            "it has a reduced or scanned axis, but no reduction");
      check(axis.extent && axis.extent->type == i64 && axis.extent->last_index < 0 &&
                !contains(axis.extent, Op::read),
            "an extent is not arithmetic on sizes");
      check(as_integer(axis.extent).value_or(0) >= 0, "an extent is negative");
    }
  }

  void check_reduction() {
    for (const Component& component : stage_.reduction.components) {
      check_expression(component.element);
      check_outside_reduction(component.initial);
      check_combiner(component.step);
      check_combiner(component.merge);
      check(component.element->type == component.step->type &&
                component.initial->type == component.step->type,
            "a component's element, initial value and step differ in type");
      check(!contains(component.element, Op::accumulator) &&
                !contains(component.initial, Op::accumulator),
            "an accumulator is used outside the results");
      if (!component.repair) continue;
      check_outside_reduction(component.repair);
      check(is_tensor(graph_, stage_.running_max) &&
                graph_.stages[stage_.running_max].has_reduction(),
            "a sum is rescaled, but follows no running maximum");
    }
  }

  void check_combiner(const Expr& combiner) {
    check(static_cast<bool>(combiner), "an expression is missing");
    check(combiner->last_index < 0 && !contains(combiner, Op::read) &&
              !contains(combiner, Op::accumulator),
          "a combiner uses more than states, constants and sizes");
    check_nodes(combiner);
  }

  void check_sort() const {
    if (!stage_.is_sort()) return;
    check(stage_.scan_axis() >= 0 && rank_ == stage_.axis_count() && stage_.is_in_order() &&
              stage_.reduction.components.size() == 1,
          "a sort is not one key along one scanned axis");
    check(!stage_.is_partial_sort() ||
              (stage_.results.size() == 1 && stage_.results[0].value->op == Op::accumulator),
          "a sort of only some ranks has an epilogue");
  }

  // That of its results, unless it is a scatter.
  [[nodiscard]] std::vector<Expr> shape() const {
    std::vector<Expr> extents;
    for (const Axis& axis : std::span(stage_.axes).first(rank_)) extents.push_back(axis.extent);
    if (stage_.is_sort()) extents[stage_.scan_axis()] = stage_.reduction.sorting->count;
    return extents;
  }

  void check_scatter() {
    if (!stage_.is_scatter()) {
      return check(!stage_.condition && !stage_.combines,
                   "it has a scatter's condition or operation, but no base");
    }
    check(is_tensor(graph_, stage_.base) && !graph_.is_input(stage_.base) &&
              stage_.base != number_ && is_available(graph_, stage_.base),
          "a scatter's base is not computed by another stage");
    check(!stage_.has_reduction() && stage_.results.size() == 1,
          "a scatter has a reduction or several results");
    check(graph_.tensors[stage_.base].type == graph_.tensors[number_].type &&
              graph_.tensors[stage_.base].shape == graph_.tensors[number_].shape,
          "a scatter differs from its base in type or shape");
    check_outside_reduction(stage_.condition);
    check(stage_.condition->type == boolean, "a scatter's condition is not a bool");
  }

  void check_results() {
    for (const Expr& coordinate : stage_.position) {
      check_outside_reduction(coordinate);
      check(coordinate->type == i64, "a position is not an i64");
      check(!contains(coordinate, Op::accumulator), "an accumulator is used outside the results");
    }
    for (const auto& [number, value] : stage_.results) {
      check(is_tensor(graph_, number) && graph_.tensors[number].producer == number_,
            "a result's tensor names another stage as its producer");
      check(std::ranges::count(stage_.results, number, &Result::tensor) == 1,
            "a tensor is computed twice");
      const Tensor& tensor = graph_.tensors[number];
      check_outside_reduction(value);
      check(value->type == tensor.type, "a result differs from its tensor in type");
      check(stage_.position.size() == tensor.shape.size(),
            "a result differs from its tensor in rank");
      check(stage_.is_scatter() || shape() == tensor.shape,
            "a result's shape is not the extents of the axes");
    }
  }

  void check_outside_reduction(const Expr& expr) {
    check_expression(expr);
    check(expr->last_index < rank_, "a reduced axis is used outside the reduction");
  }

  void check_expression(const Expr& expr) {
    check(static_cast<bool>(expr), "an expression is missing");
    check(expr->last_index < stage_.axis_count(), "an index is not one of its axes");
    check(!contains(expr, Op::state), "a state is used outside a combiner");
    check(!contains(expr, Op::reduce) && !contains(expr, Op::component),
          "a reduction is nested in an expression");
    check(!contains(expr, Op::load) && !contains(expr, Op::stride),
          "an expression has been lowered already");
    check_nodes(expr);
  }

  // Visits only the paths that lead to a node which refers to something by number.
  void check_nodes(const Expr& node) {
    if (!contains(node, Op::read) && !contains(node, Op::accumulator) && !contains(node, Op::state))
      return;
    visited_(node, [&] {
      for (const Expr& operand : node->operands) check_nodes(operand);
      if (node->op == Op::read) check_read(node);
      if (node->op == Op::accumulator) check_accumulator(node);
      if (node->op == Op::state) check(has_component(node->value / 2), "a state has no component");
      return true;
    });
  }

  [[nodiscard]] bool has_component(std::int64_t n) const {
    return n >= 0 && n < std::ssize(stage_.reduction.components);
  }

  void check_accumulator(const Expr& accumulator) const {
    check(has_component(accumulator->value), "an accumulator has no component");
    const Component& component = stage_.reduction.components[accumulator->value];
    const bool is_position = stage_.is_sort() && stage_.reduction.sorting->gives_positions;
    const DType type = is_position ? i64 : component.merge->type;
    const bool is_rounded = type == f64 && component.step->type == f32 && accumulator->type == f32;
    check(accumulator->type == type || is_rounded,
          "an accumulator differs from its component in type");
  }

  void check_read(const Expr& read) {
    const auto number = static_cast<int>(read->value);
    check(is_tensor(graph_, read->value) && is_available(graph_, number),
          "it reads a tensor that nothing computes");
    const Tensor& tensor = graph_.tensors[number];
    check(read->type == tensor.type, "a read differs from its tensor in type");
    check(read->operands.size() == tensor.shape.size(), "a read differs from its tensor in rank");
    for (const Expr& coordinate : read->operands)
      check(coordinate->type == i64, "a position is not an i64");
    // A scatter reads the element that it updates.
    if (!stage_.is_scatter() || number != number_) reads_.push_back(number);
  }

  const Graph& graph_;
  int number_;
  const Stage& stage_;
  int rank_;
  ir::Memo<bool> visited_;
  std::vector<int> reads_;
};

// For each stage, the tensors that it reads.
using Reads = std::vector<std::vector<int>>;

// A scatter overwrites its base, so nothing else may see that.
void check_bases(const Graph& graph, const Reads& reads) {
  std::vector<bool> is_base(graph.size());
  for (int number = 0; number < graph.size(); ++number) {
    const Stage& stage = graph.stages[number];
    if (!stage.is_live() || !stage.is_scatter()) continue;
    if (is_base[stage.base] || graph.is_output(stage.base))
      report(graph, number, "a scatter's base is an output, or the base of another");
    is_base[stage.base] = true;
  }
  for (int number = 0; number < graph.size(); ++number) {
    if (std::ranges::any_of(reads[number], [&](int tensor) { return is_base[tensor]; }))
      report(graph, number, "it reads the base of a scatter");
  }
}

// Staged copies are numbered after their consumers, so the numbers prove nothing. This is a
// depth-first search with a stack of its own, since a chain of stages may be very long.
void check_acyclic(const Graph& graph, Reads unvisited) {
  enum class Mark : std::uint8_t { unseen, on_path, done };
  std::vector<Mark> marks(graph.size(), Mark::unseen);
  std::vector<int> path;
  const auto enter = [&](int number) {
    if (marks[number] == Mark::on_path) report(graph, number, "it depends on its own result");
    if (marks[number] == Mark::done) return;
    marks[number] = Mark::on_path;
    path.push_back(number);
    const Stage& stage = graph.stages[number];
    if (stage.is_live() && stage.is_scatter()) unvisited[number].push_back(stage.base);
  };
  for (int root = 0; root < graph.size(); ++root) {
    for (enter(root); !path.empty();) {
      std::vector<int>& tensors = unvisited[path.back()];
      if (tensors.empty()) {
        marks[path.back()] = Mark::done;
        path.pop_back();
        continue;
      }
      const int tensor = tensors.back();
      tensors.pop_back();
      if (!graph.is_input(tensor)) enter(graph.tensors[tensor].producer);
    }
  }
}

}  // namespace

void verify(const Graph& graph) {
  expect(graph.tensors.size() == graph.stages.size(),
         "the graph is invalid: its tensors and stages differ in number");
  Reads reads(graph.size());
  for (int number = 0; number < graph.size(); ++number) {
    if (graph.stages[number].is_live()) reads[number] = StageVerifier(graph, number).run();
    if (graph.is_output(number) && !is_available(graph, number))
      report(graph, number, "an output is not computed");
  }
  check_bases(graph, reads);
  check_acyclic(graph, std::move(reads));
}

}  // namespace kiln::graph
