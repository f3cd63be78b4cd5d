#include "graph/graph.h"

#include <fmt/core.h>

#include <algorithm>

#include "ir/algebra/print.h"
#include "ir/algebra/simplify.h"

namespace kiln::graph {

int Stage::rank() const {
  return axis_count() - static_cast<int>(std::ranges::count(axes, Role::reduce, &Axis::role));
}

int Stage::scan_axis() const {
  const auto found = std::ranges::find(axes, Role::scan, &Axis::role);
  return found == axes.end() ? -1 : static_cast<int>(found - axes.begin());
}

bool Stage::is_in_order() const { return !is_scatter() && position == identity(rank()); }

std::vector<Expr> Stage::elements() const {
  std::vector<Expr> all;
  all.reserve(reduction.components.size());
  for (const Component& component : reduction.components) all.push_back(component.element);
  return all;
}

std::vector<Expr> Stage::epilogue() const {
  std::vector<Expr> all = position;
  if (condition) all.push_back(condition);
  for (const Result& result : results) all.push_back(result.value);
  for (const Component& component : reduction.components) {
    all.push_back(component.initial);
    if (component.repair) all.push_back(component.repair);
  }
  return all;
}

std::vector<Expr> Stage::expressions() const {
  std::vector<Expr> all = elements();
  for (const Expr& expr : epilogue()) all.push_back(expr);
  return all;
}

void Stage::rewrite(const std::function<Expr(const Expr&)>& change) {
  for (Expr& expr : position) expr = change(expr);
  if (condition) condition = change(condition);
  for (Result& result : results) result.value = change(result.value);
  for (Component& component : reduction.components) {
    component.element = change(component.element);
    component.initial = change(component.initial);
    if (component.repair) component.repair = change(component.repair);
  }
}

void Stage::simplify() {
  // A reduced axis may be empty while the results are not.
  const ir::Facts outer_facts = facts_of(std::span(axes).first(rank()));
  rewrite(ir::simplifying(outer_facts));
  const ir::Facts facts = facts_of(axes);
  for (Component& component : reduction.components)
    component.element = ir::simplify(component.element, facts);
}

int Graph::add(std::string name, Stage stage, const Expr& value) {
  const int number = size();
  Tensor tensor{.name = std::move(name), .type = value->type, .producer = number};
  if (stage.is_scatter()) {
    tensor.shape = tensors[stage.base].shape;
  } else {
    for (int axis = 0; axis < stage.rank(); ++axis) tensor.shape.push_back(stage.axes[axis].extent);
    if (stage.is_sort()) tensor.shape[stage.scan_axis()] = stage.reduction.sorting->count;
    if (stage.position.empty()) stage.position = identity(stage.rank());
  }
  stage.results = {{number, value}};
  tensors.push_back(std::move(tensor));
  stages.push_back(std::move(stage));
  return number;
}

Expr Graph::read(int tensor, std::vector<Expr> position) const {
  return ir::make(Op::read, tensors[tensor].type, std::move(position), tensor);
}

const Expr& Graph::value_of(int tensor) const {
  return std::ranges::find(stages[tensors[tensor].producer].results, tensor, &Result::tensor)
      ->value;
}

std::vector<int> Graph::producers(int stage) const {
  std::vector<int> found;
  if (stages[stage].is_scatter()) found.push_back(tensors[stages[stage].base].producer);
  for (const Expr& read : reads_in(stages[stage].expressions()))
    found.push_back(tensors[read->value].producer);
  std::erase(found, stage);
  std::ranges::sort(found);
  found.erase(std::unique(found.begin(), found.end()), found.end());
  return found;
}

std::vector<std::vector<int>> Graph::consumers() const {
  std::vector<std::vector<int>> all(size());
  for (int stage = 0; stage < size(); ++stage) {
    if (!stages[stage].is_live()) continue;
    for (const int producer : producers(stage)) all[producer].push_back(stage);
  }
  return all;
}

std::vector<bool> Graph::needed() const {
  std::vector<bool> is_needed(size());
  for (int tensor = 0; tensor < size(); ++tensor) {
    if (is_output(tensor)) is_needed[tensors[tensor].producer] = true;
  }
  for (int stage = size() - 1; stage >= 0; --stage) {
    if (!is_needed[stage]) continue;
    for (const int producer : producers(stage)) is_needed[producer] = true;
  }
  return is_needed;
}

void Graph::drop_unneeded() {
  const std::vector<bool> is_needed = needed();
  for (int stage = 0; stage < size(); ++stage) {
    if (!is_needed[stage]) stages[stage].results.clear();
  }
}

std::vector<Expr> identity(int count) {
  std::vector<Expr> indices;
  indices.reserve(count);
  for (int n = 0; n < count; ++n) indices.push_back(ir::index(n));
  return indices;
}

ir::Facts facts_of(std::span<const Axis> axes) {
  ir::Facts facts;
  for (int n = 0; n < std::ssize(axes); ++n) {
    // An axis that has a value is not empty, so its extent's clamp at 0 does nothing.
    const Expr& extent = axes[n].extent;
    const bool clamped = extent->op == Op::max && as_integer(extent[1]) == 0;
    facts.assume(n, {ir::integer(0), clamped ? extent[0] : extent});
  }
  return facts;
}

std::vector<Expr> find_all(Op op, std::span<const Expr> roots) {
  std::vector<Expr> found;
  ir::for_each_node(roots, [&](const Expr& node) {
    if (node->op == op) found.push_back(node);
  });
  return found;
}

namespace {

std::string heading(const Stage& stage, const ir::Namer& name) {
  std::string text;
  for (const auto& [axis, extent, role] : stage.axes) {
    const char* kind = role == Role::reduce ? "reduce "
                       : role == Role::free ? ""
                       : stage.is_sort()    ? "sort "
                                            : "scan ";
    text += fmt::format(" {}{} < {};", kind, axis, to_text(extent, name));
  }
  for (const std::string& axis : stage.unrolled) text += fmt::format(" unrolled {};", axis);
  if (stage.reduction.ordered && !stage.is_sort()) text += " ordered";
  if (stage.reduction.sequential) text += " sequential";
  if (stage.running_max >= 0) text += fmt::format(" online with %{}", stage.running_max);
  if (stage.pinned) text += " in memory";
  if (stage.prepared) text += " when constants are bound";
  return text;
}

std::string describe(const Component& component, int n, const ir::Namer& name) {
  std::string text =
      fmt::format("acc{0} = {1}, then {2} with next{0} = {3}", n, to_text(component.initial, name),
                  to_text(component.step, name), to_text(component.element, name));
  if (component.merge != component.step)
    text += fmt::format("\n    merged as {} by {}", to_string(component.merge->type),
                        to_text(component.merge, name));
  if (component.repair) text += "\n    rescaled by " + to_text(component.repair, name);
  return text;
}

}  // namespace

std::string to_text(const Graph& graph) {
  std::string text;
  for (int number = 0; number < graph.size(); ++number) {
    const Stage& stage = graph.stages[number];
    if (!stage.is_live()) continue;
    const ir::Namer name = [&](const Expr& node) {
      if (node->op == Op::index) return stage.axes[node->value].name;
      if (node->op == Op::size) return graph.program->sizes[node->value].name;
      if (node->op == Op::require) return graph.program->tensors[node->value].name;
      return graph.tensors[node->value].name;
    };
    text += fmt::format("%{}:{}\n", number, heading(stage, name));
    if (const std::optional<Sorting>& sorting = stage.reduction.sorting) {
      text += fmt::format("  acc0 = {} the least {} of {}\n",
                          sorting->gives_positions ? "the position of each of" : "each of",
                          to_text(sorting->count, name), to_text(stage.elements()[0], name));
    } else {
      for (int n = 0; n < std::ssize(stage.reduction.components); ++n)
        text += fmt::format("  {}\n", describe(stage.reduction.components[n], n, name));
    }
    if (stage.is_scatter()) {
      text += fmt::format("  scatter into {} if {}\n", graph.tensors[stage.base].name,
                          to_text(stage.condition, name));
    }
    for (const auto& [tensor, value] : stage.results) {
      text += fmt::format("  {} = {}\n", to_text(graph.read(tensor, stage.position), name),
                          to_text(value, name));
    }
  }
  return text;
}

}  // namespace kiln::graph
