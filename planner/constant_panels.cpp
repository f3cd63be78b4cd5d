#include "planner/constant_panels.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <map>

#include "graph/tied_weights.h"
#include "ir/algebra/build.h"
#include "planner/prepared_copies.h"
#include "support/types.h"
#include "targets/cpu_costs.h"

namespace kiln::planner {
namespace {

// Short rows that are read along their length are as good as a panel.
bool gains_from_panels(const Problem& problem, const graph::Tensor& tensor, int dimension) {
  const auto is_long = [&](const Expr& extent) { return typical_value(problem, extent) > 1; };
  return std::any_of(tensor.shape.begin() + dimension + 1, tensor.shape.end(), is_long) ||
         typical_value(problem, tensor.shape[dimension]) >
             targets::kCpuCosts.packing.longest_constant_row;
}

// Whether a vector along `axis` has neighbours along this coordinate, from a multiple of `lanes`.
bool holds_whole_vectors(const Expr& coordinate, int axis, int lanes) {
  const ir::Affine start(coordinate - ir::index(axis));
  return start.constant % lanes == 0 &&
         std::ranges::all_of(start.terms, [&](const ir::Affine::Term& term) {
           return !uses(term.atom, axis) && term.factor % lanes == 0;
         });
}

class PanelKeeper {
 public:
  PanelKeeper(ScheduledGraph& scheduled, const DevicePlanner& device)
      : scheduled_(scheduled), graph_(scheduled.graph), device_(device) {}

  void serve_products(int number) {
    const LoopNest nest = scheduled_.nests[number];
    Stage stage = graph_.stages[number];
    // A product's own copy has the terms last. It may widen the operand, block by block.
    const bool packs = nest.is_copy && nest.panel_width > 0;
    const int rank = stage.rank() - (packs ? nest.panel_depth : 0);
    if (rank == stage.axis_count() || nest.vector_axis < 0 || nest.vector_axis >= rank) return;

    bool has_changed = false;
    auto redirect = ir::replacing(Op::read, [&](const Expr& read) {
      const auto order =
          panel_order(scheduled_.problem, graph_, read, rank, nest.vector_axis, nest.lanes);
      if (!order || scheduled_.nest_of(read->value).panel_width > 0) return Expr();
      has_changed = true;
      return from_panels(read, *order, nest.lanes);
    });
    for (Component& component : stage.reduction.components)
      component.element = redirect(component.element);
    if (packs) stage.results[0].value = redirect(stage.results[0].value);
    graph_.stages[number] = std::move(stage);
    if (packs && has_changed) {
      std::ranges::stable_partition(scheduled_.nests[number].order,
                                    [&](int axis) { return axis < rank; });
    }
  }

  // A gather is slower from panels. So it reads them only if the rows then need not be kept.
  void serve_gathers() {
    std::map<int, std::vector<int>> readers;
    std::vector<bool> needs_rows(graph_.size());
    for (const int stage : stages_of_calls(scheduled_)) {
      for (const Expr& read : reads_in(graph_.stages[stage].expressions())) {
        const auto tensor = static_cast<int>(read->value);
        if (!graph_.is_input(tensor) || !graph_.is_constant(tensor)) continue;
        readers[tensor].push_back(stage);
        if (std::ranges::all_of(read->operands, ir::is_data_free)) needs_rows[tensor] = true;
      }
    }
    std::erase_if(readers, [&](const auto& each) { return needs_rows[each.first]; });
    if (readers.empty()) return;

    const std::vector<int> tied = graph::panel_dimensions(*graph_.program);
    for (const auto& [tensor, stages] : readers) {
      const std::optional<PanelOrder> order = order_for_gathers(tensor, tied[tensor]);
      if (!order) continue;
      auto redirect = ir::replacing(Op::read, [&, &tensor = tensor](const Expr& read) {
        return read->value == tensor ? from_panels(read, *order, 1) : Expr();
      });
      for (const int number : stages) {
        Stage stage = graph_.stages[number];
        stage.rewrite(std::ref(redirect));
        graph_.stages[number] = std::move(stage);
      }
    }
  }

 private:
  struct Copy {
    int source;
    PanelOrder order;
    int stage;
  };

  [[nodiscard]] std::optional<PanelOrder> order_for_gathers(int tensor, int tied) const {
    if (const auto copy = std::ranges::find(copies_, tensor, &Copy::source); copy != copies_.end())
      return copy->order;
    if (tied < 0 || !gains_from_panels(scheduled_.problem, graph_.tensors[tensor], tied))
      return std::nullopt;
    return PanelOrder{{1 - tied, tied}, 1};
  }

  Expr from_panels(const Expr& read, const PanelOrder& order, int lanes) {
    const auto source = static_cast<int>(read->value);
    auto copy = std::ranges::find_if(copies_, [&](const Copy& each) {
      return each.source == source && each.order.dimensions == order.dimensions &&
             each.order.depth == order.depth;
    });
    if (copy == copies_.end())
      copy = copies_.insert(copy, {source, order, add_copy(source, order, lanes)});
    std::vector<Expr> position;
    for (const int dimension : order.dimensions) position.push_back(read[dimension]);
    return graph_.read(copy->stage, std::move(position));
  }

  int add_copy(int source, const PanelOrder& order, int lanes) {
    const graph::Tensor tensor = graph_.tensors[source];
    std::vector<Axis> axes;
    std::vector<Expr> position(tensor.shape.size());
    for (const int dimension : order.dimensions) {
      position[dimension] = ir::index(static_cast<int>(axes.size()));
      axes.push_back({fmt::format("d{}", dimension), tensor.shape[dimension]});
    }
    const int last = static_cast<int>(axes.size()) - 1;
    const int width = panel_width(device_, tensor.type, axes.back().extent, lanes);
    const CopyLayout layout{.panel_width = width,
                            .panel_depth = order.depth,
                            .vector_axis = last,
                            .vector_tile = width};
    return add_prepared_copy(scheduled_, tensor.name + ".packed", std::move(axes),
                             graph_.read(source, std::move(position)), layout, device_);
  }

  ScheduledGraph& scheduled_;
  Graph& graph_;
  const DevicePlanner& device_;
  std::vector<Copy> copies_;
};

}  // namespace

std::optional<PanelOrder> panel_order(const Problem& problem, const Graph& graph, const Expr& read,
                                      int rank, int vector_axis, int lanes) {
  const auto tensor = static_cast<int>(read->value);
  if (!graph.is_constant(tensor) || vector_axis < 0 || vector_axis >= rank) return std::nullopt;
  PanelOrder order;
  std::vector<int> terms;
  std::vector<int> cut;
  for (int dimension = 0; const Expr& coordinate : read->operands) {
    const bool has_terms = is_data_free(coordinate) && coordinate->last_index >= rank;
    (uses(coordinate, vector_axis) ? cut
     : has_terms                   ? terms
                                   : order.dimensions)
        .push_back(dimension++);
  }
  if (terms.empty() || cut.size() != 1 || !holds_whole_vectors(read[cut[0]], vector_axis, lanes) ||
      !gains_from_panels(problem, graph.tensors[tensor], cut[0]))
    return std::nullopt;
  order.dimensions.insert(order.dimensions.end(), terms.begin(), terms.end());
  order.dimensions.push_back(cut[0]);
  order.depth = static_cast<int>(terms.size());
  return order;
}

int panel_width(const DevicePlanner& device, DType type, const Expr& extent, int lanes) {
  const std::int64_t usual = device.constant_panel_width(type);
  const auto needed = std::clamp<std::int64_t>(as_integer(extent).value_or(usual), 2, usual);
  return std::max(static_cast<int>(std::bit_ceil(static_cast<unsigned>(needed))), lanes);
}

ScheduledGraph keep_constants_in_panels(ScheduledGraph scheduled, const DevicePlanner& device) {
  if (device.constant_panel_width(f32) == 0) return scheduled;
  PanelKeeper keeper(scheduled, device);
  for (const int stage : stages_of_calls(scheduled)) keeper.serve_products(stage);
  keeper.serve_gathers();
  return scheduled;
}

}  // namespace kiln::planner
