#include "export/accesses.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace kiln::exporting {
namespace {

using ir::Expr;
using ir::Op;

// offset + the sum of slope * index
struct LinearForm {
  Expr offset = ir::integer(0);
  std::map<std::int64_t, Expr> slopes = {};  // by index number
};

LinearForm combine_forms(Op op, LinearForm a, LinearForm b) {
  if (op == Op::neg) return combine_forms(Op::sub, {}, std::move(a));
  if (op == Op::mul && a.slopes.empty()) std::swap(a, b);
  for (const auto& entry : b.slopes) a.slopes.emplace(entry.first, ir::integer(0));
  for (auto& [index, slope] : a.slopes) {
    const auto other = b.slopes.find(index);
    if (op == Op::mul) {
      slope = combine(op, slope, b.offset);
    } else if (other != b.slopes.end()) {
      slope = combine(op, slope, other->second);
    }
  }
  a.offset = combine(op, a.offset, b.offset);
  return a;
}

// A count stands for a condition, which holds where it is positive: so "and" is the least of two
// counts, and "or" the greatest.
class AccessFinder {
 public:
  AccessFinder(const ir::Program& program, Formulas& formulas)
      : program_(program), formulas_(formulas) {}

  Table run() {
    for (const ir::TensorInfo& stage : program_.tensors) {
      if (stage.kind != ir::TensorKind::input) walk(stage);
    }
    return table_;
  }

 private:
  [[nodiscard]] Expr extent_of(std::int64_t index) const {
    return formulas_.folded(program_.indices[index].extent);
  }

  [[nodiscard]] Expr within(Expr visited, std::span<const Expr> indices) const {
    for (const Expr& index : indices) visited = combine(Op::min, visited, extent_of(index->value));
    return visited;
  }

  // From the roots down, noting for each node when an unguarded path leads to it.
  void walk(const ir::TensorInfo& stage) {
    Expr whole = ir::integer(1);
    for (const int index : stage.indices) whole = combine(Op::min, whole, extent_of(index));
    if (stage.kind == ir::TensorKind::scatter)
      add(stage, "writes", stage.base, stage.position, whole);

    std::unordered_map<Expr, Expr> visits;
    const auto reach = [&](std::span<const Expr> nodes, const Expr& visited) {
      for (const Expr& node : nodes) {
        Expr& known = visits[node];
        known = known ? combine(Op::max, known, visited) : visited;
      }
    };
    std::vector<Expr> roots = stage.position;
    roots.push_back(stage.value);
    reach(roots, whole);
    std::vector<Expr> nodes;
    for_each_node(roots, [&](const Expr& node) { nodes.push_back(node); });
    std::ranges::reverse(nodes);

    for (const Expr& node : nodes) {
      if (!visits.contains(node)) continue;
      const Expr& visited = visits.at(node);
      const std::span<const Expr> all = node->operands;
      switch (node->op) {
        case Op::where:
        case Op::logical_and:
        case Op::logical_or: reach(all.first(1), visited); break;
        case Op::reduce: reach(all.first(1), within(visited, all.subspan(1))); break;
        case Op::custom_reduce:
          reach(all.subspan(1, 1), within(visited, node[0]->operands));
          reach(all.subspan(2, 1), visited);
          break;
        case Op::read: add(stage, "reads", node->value, all, visited); [[fallthrough]];
        default: reach(all, visited);
      }
    }
  }

  [[nodiscard]] LinearForm linear_form(const Expr& position) const {
    std::unordered_map<Expr, LinearForm> known;
    for_each_node(position, [&](const Expr& node) {
      LinearForm form;
      if (node->op == Op::index) {
        form.slopes[node->value] = ir::integer(1);
      } else if (!contains(node, Op::index)) {
        form.offset = formulas_.folded(node);
      } else {
        form = combine_forms(node->op, known.at(node[0]), known.at(node->operands.back()));
      }
      known.emplace(node, std::move(form));
    });
    return known.at(position);
  }

  void add(const ir::TensorInfo& stage, std::string_view verb, std::int64_t number,
           std::span<const Expr> position, const Expr& visited) {
    const ir::TensorInfo& tensor = program_.tensors[number];
    const Expr zero = ir::integer(0);
    for (std::size_t axis = 0; axis < position.size(); ++axis) {
      const Expr& at = position[axis];
      const Expr extent = formulas_.folded(tensor.shape[axis]);
      if (!is_linear(at) || (at->op == Op::index && extent_of(at->value) == extent)) continue;

      const LinearForm form = linear_form(at);
      Expr lowest = form.offset;
      Expr highest = form.offset;
      for (const auto& [index, slope] : form.slopes) {
        const Expr last = combine(Op::sub, extent_of(index), ir::integer(1));
        for (const auto& [end, op] : {std::pair(&lowest, Op::min), {&highest, Op::max}}) {
          const Expr part = combine(op, slope, zero);
          if (part != zero) *end = combine(Op::add, *end, combine(Op::mul, part, last));
        }
      }
      const auto top = as_integer(highest);
      if (as_integer(lowest) >= 0 && top && as_integer(extent) > top) continue;
      if (as_integer(visited).value_or(1) <= 0) continue;
      Row row = {
          fmt::format("{} {} outside {}: in dimension {}", stage.name, verb, tensor.name, axis),
          formulas_.step(visited), formulas_.step(lowest), formulas_.step(highest),
          formulas_.step(extent)};
      if (std::ranges::count(table_.rows, row) == 0) table_.rows.push_back(std::move(row));
    }
  }

  const ir::Program& program_;
  Formulas& formulas_;
  Table table_ = {"Access"};
};

}  // namespace

Table access_table(const ir::Program& program, Formulas& formulas) {
  return AccessFinder(program, formulas).run();
}

}  // namespace kiln::exporting
