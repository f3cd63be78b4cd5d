#include "graph/unit_axes.h"

#include <algorithm>

#include "ir/algebra/build.h"

namespace kiln::graph {

int long_rank(const Stage& stage) {
  return static_cast<int>(std::ranges::count_if(
      stage.axes, [](const Axis& axis) { return axis.role != Role::reduce && !is_unit(axis); }));
}

Expr at_origin(const Stage& stage, const Expr& expr) {
  std::vector<Expr> units;
  for (int axis = 0; axis < stage.axis_count(); ++axis) {
    if (!is_unit(stage.axes[axis])) continue;
    units.resize(axis + 1);
    units[axis] = ir::integer(0);
  }
  return units.empty() ? expr : ir::substituting(std::move(units))(expr);
}

bool are_same(const Stage& stage, std::span<const Expr> a, std::span<const Expr> b) {
  return std::ranges::equal(a, b, [&](const Expr& x, const Expr& y) {
    return x == y || at_origin(stage, x) == at_origin(stage, y);
  });
}

int with_units_added(const Graph& graph, const Stage& stage) {
  if (stage.results.size() != 1 || stage.has_reduction() || !stage.is_in_order()) return -1;
  const Expr& read = stage.results[0].value;
  if (read->op != Op::read || std::ssize(read->operands) >= stage.rank()) return -1;
  std::size_t next = 0;
  for (int axis = 0; axis < stage.rank(); ++axis) {
    if (next < read->operands.size() && read[next] == ir::index(axis) &&
        graph.tensors[read->value].shape[next] == stage.axes[axis].extent) {
      ++next;
    } else if (!is_unit(stage.axes[axis])) {
      return -1;
    }
  }
  return next == read->operands.size() ? static_cast<int>(read->value) : -1;
}

}  // namespace kiln::graph
