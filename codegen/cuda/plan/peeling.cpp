#include "codegen/cuda/plan/peeling.h"

#include <algorithm>

#include "codegen/cuda/plan/kernel.h"
#include "graph/combiners.h"
#include "ir/algebra/build.h"

namespace kiln::cuda::codegen {
namespace {

using ir::Op;
using tile::Compute;

// Peels the reductions that one loop is the outermost to carry.
class Peeler {
 public:
  Peeler(tile::Module& module, tile::Loop& loop, const ir::Facts& facts)
      : module_(module), loop_(loop), facts_(facts) {
    visit(loop, facts, 1, true);
  }

  tile::Block before;
  tile::Block after;

 private:
  void visit(tile::Loop& loop, const ir::Facts& outside, double trips, bool is_last) {
    const ir::Facts facts = inside(loop, outside);
    trips *= static_cast<double>(outside.upper(loop.count).value_or(ir::kMaxExtent));
    for (tile::Statement& statement : loop.body) {
      const bool ends = is_last && &statement == &loop.body.back();
      if (auto* inner = std::get_if<tile::Loop>(&statement)) visit(*inner, facts, trips, ends);
      auto* compute = std::get_if<Compute>(&statement);
      if (compute == nullptr || !can_peel(*compute)) continue;
      const std::vector<std::int64_t> widths = widths_of(*compute, facts);
      double terms = trips;
      for (const int axis : reduced_axes(*compute)) terms *= static_cast<double>(widths[axis]);
      if ((ends || has_no_local_results(*compute)) && can_finish_later(*compute)) {
        narrow(*compute, terms);
        finish_later(*compute, widths);
      }
      if (module_.buffers[compute->carry->saves[0].buffer].space == tile::Space::local)
        start_earlier(*compute);
    }
  }

  [[nodiscard]] bool is_invariant(const Expr& expr, const Compute& compute) const {
    for (int index = loop_.index; index < compute.first_index; ++index) {
      if (uses(expr, index)) return false;
    }
    return true;
  }

  [[nodiscard]] bool is_invariant(const tile::Store& store, const Compute& compute) const {
    return std::ranges::all_of(store.position, [&](auto& e) { return is_invariant(e, compute); }) &&
           is_invariant(store.value, compute) && is_invariant(store.predicate, compute);
  }

  [[nodiscard]] bool can_peel(const Compute& compute) const {
    if (!compute.carry || !uses(compute.carry->resumes, loop_.index)) return false;
    for (int outer = 0; outer < loop_.index; ++outer) {
      if (uses(compute.carry->resumes, outer)) return false;
    }
    const auto holds_still = [&](int axis) {
      const auto& [begin, end] = compute.axes[axis].range;
      return is_invariant(begin, compute) && is_invariant(end, compute);
    };
    return std::ranges::all_of(free_axes(compute), holds_still) &&
           is_invariant(compute.carry->saves[0], compute);
  }

  // Nothing later in the loop can then be waiting for them.
  [[nodiscard]] bool has_no_local_results(const Compute& compute) const {
    return !compute.stores.empty() && std::ranges::none_of(compute.stores, [&](auto& store) {
      return module_.buffers[store.buffer].space == tile::Space::local;
    });
  }

  [[nodiscard]] bool can_finish_later(const Compute& compute) const {
    const std::vector<std::int64_t> widths = widths_of(compute, facts_);
    return !is_true(compute.carry->finishes) &&
           std::ranges::all_of(free_axes(compute),
                               [&](int axis) { return widths[axis] < kUnbounded; }) &&
           std::ranges::all_of(compute.stores, [&](auto& s) { return is_invariant(s, compute); });
  }

  // A sum of small integers that cannot overflow needs no wide total.
  static void narrow(Compute& compute, double terms) {
    graph::Component& sum = compute.reduction.components[0];
    if (compute.reduction.components.size() > 1 || sum.step->type != i32 || sum.merge->type == i32)
      return;
    const auto [low, high] = ir::rough_range(sum.element);
    if (ir::RoughRange{low * terms, high * terms}.fits(sum.step->type)) sum.merge = sum.step;
  }

  // A computation over the free axes alone. They come first, so their indices stay as they are.
  static Compute over_results(const Compute& compute, std::string name) {
    Compute map{std::move(name), compute.first_index, compute.axes, free_axes(compute)};
    map.axes.resize(map.order.size());
    if (compute.vector_axis < std::ssize(map.axes))
      std::tie(map.vector_axis, map.lanes) = std::pair(compute.vector_axis, compute.lanes);
    return map;
  }

  void finish_later(Compute& compute, const std::vector<std::int64_t>& widths) {
    tile::Carry& carry = *compute.carry;
    Compute finish = over_results(compute, compute.name + ", finished");
    finish.stores = is_false(carry.finishes) ? carry.saves : compute.stores;

    std::vector<Expr> shape;
    std::vector<Expr> position;
    for (int axis = 0; axis < std::ssize(finish.axes); ++axis) {
      shape.push_back(ir::integer(widths[axis]));
      position.push_back(ir::index(compute.first_index + axis) - compute.axes[axis].range.begin);
    }
    std::vector<Expr> sums;
    for (int n = 0; n < std::ssize(carry.saves); ++n) {
      const DType type = compute.reduction.components[n].merge->type;
      const int buffer = static_cast<int>(module_.buffers.size());
      module_.buffers.push_back({compute.name + ".sum", type, tile::Space::local, shape});
      sums.push_back(load_of(buffer, type, position));
      // Where it is not the state itself, it is the state times a repair.
      carry.previous[n] =
          carry.previous[n]->op == Op::load ? sums[n] : sums[n] * carry.previous[n][1];
      carry.saves[n] = {buffer, position, graph::accumulator(n, type), ir::truth(true)};
    }
    finish.rewrite(ir::replacing(Op::accumulator, [&](const Expr& accumulator) {
      return cast(accumulator->type, sums[accumulator->value]);
    }));
    compute.stores.clear();
    carry.finishes = ir::truth(false);
    after.emplace_back(std::move(finish));
  }

  void start_earlier(Compute& compute) {
    Compute start = over_results(compute, compute.name + ", started");
    start.stores = compute.carry->saves;
    for (std::size_t n = 0; n < start.stores.size(); ++n)
      start.stores[n].value =
          cast(start.stores[n].value->type, compute.reduction.components[n].initial);
    compute.carry->resumes = ir::truth(true);
    before.emplace_back(std::move(start));
  }

  tile::Module& module_;
  const tile::Loop& loop_;
  const ir::Facts& facts_;
};

}  // namespace

void peel_reductions(tile::Module& module, tile::Block& block, const ir::Facts& facts) {
  tile::Block peeled;
  for (tile::Statement& statement : block) {
    auto* loop = std::get_if<tile::Loop>(&statement);
    if (loop == nullptr) {
      peeled.push_back(std::move(statement));
      continue;
    }
    Peeler peeler(module, *loop, facts);
    peel_reductions(module, loop->body, inside(*loop, facts));
    std::ranges::move(peeler.before, std::back_inserter(peeled));
    peeled.push_back(std::move(statement));
    std::ranges::move(peeler.after, std::back_inserter(peeled));
  }
  block = std::move(peeled);
}

}  // namespace kiln::cuda::codegen
