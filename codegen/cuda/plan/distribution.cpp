#include "codegen/cuda/plan/distribution.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "codegen/cuda/plan/scatters.h"
#include "graph/instruction_counts.h"
#include "ir/algebra/build.h"
#include "tile/contraction.h"

namespace kiln::cuda::codegen {
namespace {

using Family = targets::MatrixInstruction::Family;
using tile::Compute;
using tile::Role;
using Widths = std::vector<std::int64_t>;

constexpr std::int64_t kMostThreads = 256;
// For one thread: the results that it may hold, the points that are written out rather than looped
// over, and the steps of one trip of a loop over staged operands.
constexpr std::int64_t kMostResults = 128;
constexpr std::int64_t kMostUnrolled = 64;
constexpr std::int64_t kMostStagedSteps = 1024;
constexpr int kLongExpression = 128;

std::int64_t power_of_two_above(std::int64_t number) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(number)));
}

std::int64_t power_of_two_below(std::int64_t number) {
  return static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(number)));
}

// Lays out one computation by its own tile.
class LayoutChooser {
 public:
  LayoutChooser(const tile::Module& module, const Kernel& kernel, const Compute& compute,
                Widths widths)
      : compute_(compute),
        widths_(std::move(widths)),
        free_(free_axes(compute)),
        reduced_(reduced_axes(compute)),
        innermost_(reduced_.empty() ? -1 : reduced_.back()),
        vector_(compute.vector_axis),
        is_serial_(is_serial(module, compute)) {
    for (const tile::Axis& axis : compute.axes) tile_.push_back(axis.tile);
    if (compute.contraction) {
      take_product(*compute.contraction, kernel);
    } else {
      fit_tile();
    }
    const std::vector<Expr> loads = loads_in_terms(compute);
    const auto is_local = [&](const Expr& load) {
      return module.buffers[load->value].space == tile::Space::local;
    };
    const auto streams = [&](const Expr& load) {
      return !is_local(load) && vector_ >= 0 && uses(load, compute.first_index + vector_) &&
             uses(load, compute.first_index + innermost_);
    };
    is_staged_ = results() >= 4 && std::ranges::any_of(loads, is_local) &&
                 std::ranges::none_of(loads, streams);
  }

  /// The kernel takes its threads from the computations with the highest rank.
  [[nodiscard]] int rank() const { return by_warpgroups() ? 3 : product_ ? 2 : is_staged_ ? 1 : 0; }

  [[nodiscard]] std::int64_t threads_wanted() const {
    if (is_serial_) return kWarpSize;
    std::int64_t threads = product_ ? threads_per_tile() : 1;
    for (int axis = 0; axis < std::ssize(tile_); ++axis) {
      const bool is_wanted =
          compute_.axes[axis].role == Role::free || (axis == vector_ && may_spread(axis));
      // Threads that share a result have to merge their parts, which a few terms do not pay for.
      const std::int64_t reducers = rank() > 0 || !may_spread(axis) ? 1 : tiles_along(axis) / 16;
      threads *= is_wanted ? tiles_along(axis) : std::max<std::int64_t>(reducers, 1);
      threads = std::min(threads, kMostThreads);
    }
    return std::max<std::int64_t>(threads, kWarpSize);
  }

  [[nodiscard]] Distribution spread(int threads) const {
    Distribution spread{widths_, {.repeats = Widths(tile_.size(), 1)}, product_};
    if (product_) {
      spread_warps(spread.layout, threads);
    } else if (!is_serial_) {
      spread_threads(spread.layout, threads);
      unroll(spread.layout);
    }
    spread.layout.threads.resize(std::countr_zero(static_cast<unsigned>(threads)));
    return spread;
  }

 private:
  [[nodiscard]] bool by_warpgroups() const { return product_ && product_->by_warpgroups(); }
  // The threads that share one tile of a product.
  [[nodiscard]] int threads_per_tile() const {
    return by_warpgroups() ? kWarpgroupSize : kWarpSize;
  }

  void take_product(graph::Tensorization chosen, const Kernel& kernel) {
    if (!kernel.has_warpgroups && chosen.is_on(Family::wgmma)) chosen = chosen.on_warps();
    if (chosen.is_on(Family::mma)) {
      tile_[chosen.row] /= chosen.row_warps;
      tile_[chosen.column] /= chosen.column_warps;
    }
    const auto [left, right] = tile::factors_of(compute_);
    product_ = {left, right, chosen.row, chosen.column, chosen.inner, chosen.instruction};
    for (const auto& [factor, side] : {std::pair(left, chosen.row), {right, chosen.column}}) {
      if (factor->type == f32 && factor->op == ir::Op::load && factor->operands.size() > 1 &&
          uses(factor->operands.back(), compute_.first_index + side))
        product_->interleaved.push_back(side);
    }
  }

  void fit_tile() {
    if (vector_ >= 0 && vector_ != innermost_ && compute_.axes[vector_].role != Role::free)
      vector_ = -1;
    if (vector_ >= 0) {
      const bool in_order = vector_ == innermost_ && is_in_order(compute_);
      lanes_ = in_order ? power_of_two_below(tile_[vector_])
                        : std::gcd<std::int64_t>(compute_.lanes, tile_[vector_]);
      lanes_ = std::min({lanes_ & -lanes_, std::int64_t{16}, power_of_two_above(widths_[vector_])});
      if (in_order) tile_[vector_] = lanes_;
    }
    for (int axis = 0; axis < std::ssize(tile_); ++axis) {
      const bool is_tiled = axis == vector_ || compute_.axes[axis].role == Role::free;
      tile_[axis] = is_tiled ? std::min(tile_[axis], ir::round_up(widths_[axis], unit(axis))) : 1;
    }
    while (results() > kMostResults) {
      const int axis = std::ranges::max(free_, {}, [&](int n) { return tile_[n] / unit(n); });
      tile_[axis] = tile_[axis] / unit(axis) / 2 * unit(axis);
    }
  }

  [[nodiscard]] std::int64_t unit(int axis) const { return axis == vector_ ? lanes_ : 1; }

  [[nodiscard]] std::int64_t results() const {
    std::int64_t count = 1;
    for (const int axis : free_) count = std::min(count * tile_[axis], kUnbounded);
    return count;
  }

  [[nodiscard]] bool may_spread(int axis) const {
    if (compute_.axes[axis].role == Role::free) return true;
    return !compute_.reduction.sequential && (!is_in_order(compute_) || axis == innermost_);
  }

  // How many tiles lie side by side. Fewer, and repeated, if that leaves far fewer threads idle.
  [[nodiscard]] std::int64_t tiles_along(int axis) const {
    const std::int64_t tiles = ir::ceil_div(widths_[axis], tile_[axis]);
    std::int64_t count = std::min(power_of_two_above(tiles), kMostThreads);
    while (rank() == 0 && count > 4 && ir::round_up(tiles, count) * 3 > tiles * 4) count /= 2;
    return count;
  }

  // A warp lies along the vector axis. Results get further threads before the terms of one do.
  void spread_threads(ThreadLayout& layout, std::int64_t left) const {
    Widths counts(tile_.size(), 1);
    const auto give = [&](int axis, std::int64_t most) {
      if (!may_spread(axis)) return;
      const std::int64_t more = std::min({tiles_along(axis) / counts[axis], left, most});
      counts[axis] *= more;
      left /= more;
    };
    std::vector<int> axes(free_.rbegin(), free_.rend());
    axes.insert(axes.end(), reduced_.rbegin(), reduced_.rend());
    std::erase(axes, vector_);
    if (vector_ >= 0) give(vector_, kWarpSize);
    for (const int axis : axes) {
      if (compute_.axes[axis].role == Role::free) give(axis, left);
    }
    if (vector_ >= 0) axes.insert(axes.begin(), vector_);
    for (const int axis : axes) give(axis, left);
    // Threads that are left over would only load the same points again.
    for (const int axis : reduced_.empty() ? axes : std::vector<int>()) {
      for (; left > 1 && counts[axis] * unit(axis) < widths_[axis]; left /= 2) counts[axis] *= 2;
    }

    for (const int axis : axes) {
      add_bits(layout.registers, axis, unit(axis), 1);
      add_bits(layout.threads, axis, counts[axis], unit(axis));
      layout.repeats[axis] =
          std::min(tile_[axis] / unit(axis), ir::ceil_div(widths_[axis], layout.period(axis)));
    }
  }

  void unroll(ThreadLayout& layout) const {
    const bool is_long = graph::count_nodes(compute_.expressions()) > kLongExpression;
    const std::int64_t budget = is_long ? kMostUnrolled / 4 : kMostUnrolled;
    // Each trip of a reduction in order is merged across the threads before the next.
    const bool single_trips =
        innermost_ >= 0 && is_in_order(compute_) && layout.thread_mask(innermost_) != 0;
    const auto needed = [&](int axis) { return ir::ceil_div(widths_[axis], layout.period(axis)); };
    std::int64_t all = lanes_;
    std::int64_t others = lanes_;
    for (int axis = 0; axis < std::ssize(tile_); ++axis) {
      all = std::min(all * needed(axis), kUnbounded);
      if (axis != innermost_) others *= layout.repeats[axis];
    }
    if (all <= budget && !single_trips) {
      for (int axis = 0; axis < std::ssize(tile_); ++axis) layout.repeats[axis] = needed(axis);
    } else if (innermost_ >= 0 && !single_trips) {
      std::int64_t& repeats = layout.repeats[innermost_];
      repeats = is_staged_ && !is_long
                    ? power_of_two_below(std::clamp<std::int64_t>(kMostStagedSteps / others, 1, 32))
                    : std::min(repeats * compute_.axes[innermost_].unroll, 4 * budget / others);
      repeats = std::clamp<std::int64_t>(repeats, 1, needed(innermost_));
    }
  }

  // The sums of one instruction: each lane has two neighbours in a row, and again eight rows down.
  // The warps of a warpgroup lie one below another.
  void spread_warps(ThreadLayout& layout, int threads) const {
    const auto& [left, right, row, column, inner, instruction, interleaved] = *product_;
    const std::int64_t height = instruction->shape.m;
    const std::int64_t depth = instruction->depth();
    add_bits(layout.registers, column, 2, 1);
    add_bits(layout.registers, column, tile_[column] / 8, 8);
    add_bits(layout.registers, row, 2, 8);
    add_bits(layout.registers, row, tile_[row] / height, height);
    add_bits(layout.threads, column, 4, 2);
    add_bits(layout.threads, row, 8, 1);
    add_bits(layout.threads, row, height / kFragment, kFragment);
    for (std::vector<Bit>* bits : {&layout.registers, &layout.threads}) {
      for (Bit& bit : *bits) bit.step = product_->place(bit.axis, bit.step);
    }
    std::ranges::stable_sort(layout.registers, {}, &Bit::step);
    std::int64_t tiles = threads / threads_per_tile();
    for (auto axis = free_.rbegin(); axis != free_.rend(); ++axis) {
      const bool is_side = *axis == row || *axis == column;
      const std::int64_t count = std::min(tiles_along(*axis), tiles);
      add_bits(layout.threads, *axis, count, is_side ? tile_[*axis] : 1);
      if (!is_side) layout.repeats[*axis] = tile_[*axis];
      tiles /= count;
    }
    layout.repeats[inner] =
        std::min(ir::round_up(widths_[inner], depth), (by_warpgroups() ? 16 : 8) * depth);
  }

  const Compute& compute_;
  Widths widths_;
  std::vector<int> free_;
  std::vector<int> reduced_;
  int innermost_;
  int vector_;
  bool is_serial_;
  Widths tile_;
  std::int64_t lanes_ = 1;
  std::optional<TensorProduct> product_;
  /// It uses operands in local buffers for several results each, and streams none from memory.
  bool is_staged_ = false;
};

// For each of the producer's axes, the consumer's axis over the same range at the same place in
// `made`.
std::optional<std::vector<int>> match_axes(const Compute& producer, const tile::Store& made,
                                           const Compute& consumer, std::span<const Expr> used,
                                           const Widths& widths) {
  std::vector<int> axes(producer.axes.size(), -1);
  for (int axis = 0; axis < std::ssize(consumer.axes); ++axis) {
    const auto& [begin, end] = consumer.axes[axis].range;
    const auto place = std::ranges::find(used, ir::index(consumer.first_index + axis) - begin);
    for (int other = 0; place != used.end() && other < std::ssize(axes); ++other) {
      const ir::Range& range = producer.axes[other].range;
      if (made.position[place - used.begin()] == ir::index(producer.first_index + other) - begin &&
          range.end == end)
        axes[other] = axis;
    }
    if (widths[axis] > 1 && std::ranges::count(axes, axis) != 1) return std::nullopt;
  }
  return axes;
}

class Distributor {
 public:
  Distributor(const tile::Module& module, const Kernel& kernel)
      : module_(module), threads_(kernel.threads) {
    for_each_compute(kernel.body, kernel.facts(), [&](auto& compute, const ir::Facts& facts) {
      computes_.push_back(&compute);
      choosers_.emplace_back(module, kernel, compute, widths_of(compute, facts));
    });
  }

  Distributions run() {
    std::pair<int, std::int64_t> most;
    for (const LayoutChooser& chooser : choosers_)
      most = std::max(most, std::pair(chooser.rank(), chooser.threads_wanted()));
    all_.threads = threads_ > 0 ? threads_ : static_cast<int>(most.second);
    all_.has_staged_operands = most.first > 0;
    chosen_.resize(computes_.size());
    // What only sets a state takes its layout from those that come after it.
    for (const bool reads : {true, false}) {
      for (std::size_t n = 0; n < computes_.size(); ++n) {
        const Compute& compute = *computes_[n];
        if ((!loads_in(compute).empty() || !compute.reduction.components.empty()) != reads)
          continue;
        Distribution own = choosers_[n].spread(all_.threads);
        if (choosers_[n].rank() == 0 && !is_in_order(compute) && !compute.scatters)
          inherit_layout(compute, own);
        chosen_[n] = std::move(own);
      }
    }
    for (std::optional<Distribution>& one : chosen_) all_.of.push_back(std::move(*one));
    return std::move(all_);
  }

 private:
  void inherit_layout(const Compute& consumer, Distribution& own) const {
    std::vector<std::pair<int, std::vector<Expr>>> accesses;
    for (const Expr& load : loads_in(consumer))
      accesses.emplace_back(load->value, position_of(load));
    for (const tile::Store& store : consumer.stores)
      accesses.emplace_back(store.buffer, store.position);
    for (const auto& [buffer, position] : accesses) {
      if (module_.buffers[buffer].space != tile::Space::local) continue;
      for (std::size_t n = 0; n < computes_.size(); ++n) {
        if (chosen_[n] && try_inherit(*computes_[n], *chosen_[n], buffer, consumer, position, own))
          return;
      }
    }
  }

  bool try_inherit(const Compute& producer, const Distribution& made, int buffer,
                   const Compute& consumer, std::span<const Expr> position,
                   Distribution& own) const {
    const std::vector<tile::Store> stores = stores_of(producer);
    const auto store = std::ranges::find(stores, buffer, &tile::Store::buffer);
    if (store == stores.end()) return false;
    const auto axes = match_axes(producer, *store, consumer, position, own.widths);
    if (!axes) return false;
    // A stage that goes across what another made transposes it, through shared memory.
    if (producer.reduction.components.empty() && consumer.reduction.components.empty() &&
        producer.vector_axis >= 0 && consumer.vector_axis >= 0 &&
        (*axes)[producer.vector_axis] != consumer.vector_axis)
      return false;
    for (int axis = 0; axis < std::ssize(*axes); ++axis) {
      if ((*axes)[axis] >= 0 && !made.covers(axis)) return false;
    }
    own.layout = made.layout.renamed(*axes, static_cast<int>(consumer.axes.size()));
    return true;
  }

  const tile::Module& module_;
  int threads_;
  std::vector<const Compute*> computes_;
  std::vector<LayoutChooser> choosers_;
  std::vector<std::optional<Distribution>> chosen_;
  Distributions all_;
};

}  // namespace

std::int64_t TensorProduct::place(int side, std::int64_t number) const {
  if (std::ranges::count(interleaved, side) == 0) return number;
  return number - number % kFragment + number % 8 * 2 + number / 8 % 2;
}

std::int64_t TensorProduct::number(int side, std::int64_t place) const {
  if (std::ranges::count(interleaved, side) == 0) return place;
  return place - place % kFragment + place % 2 * 8 + place / 2 % 8;
}

Distributions distribute(const tile::Module& module, const Kernel& kernel) {
  return Distributor(module, kernel).run();
}

bool asks_for_warpgroups(const Kernel& kernel) {
  bool asks = false;
  for_each_compute(kernel.body, {}, [&](const Compute& compute, const ir::Facts&) {
    asks |= compute.contraction && compute.contraction->is_on(Family::wgmma);
  });
  return asks;
}

bool is_in_order(const Compute& compute) {
  return compute.reduction.ordered ||
         std::ranges::count(compute.axes, Role::scan, &tile::Axis::role) > 0;
}

}  // namespace kiln::cuda::codegen
