#include "tile/lowering/prefetches.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <utility>

#include "graph/guarded_products.h"
#include "graph/instruction_counts.h"
#include "ir/algebra/build.h"
#include "ir/algebra/interval.h"
#include "ir/algebra/simplify.h"
#include "planner/cpu/weight_blocks.h"
#include "support/types.h"
#include "targets/cpu_costs.h"

namespace kiln::lowering {
namespace {

using ir::Expr;
using ir::Op;

using tile::kCacheLine;

constexpr double kPageBytes = targets::kCpuCosts.memory.page_bytes;

// A phase with less of the time than this is left alone.
constexpr double kLeastShare = 0.08;
// A phase with this many instructions for each vector fills the out-of-order window.
constexpr double kHeavy = 16;
// Each stream takes registers and scalar instructions in the innermost loops.
constexpr std::size_t kMostStreams = 4;
// The least share of a stretch of memory that must be used, for all of it to be fetched.
constexpr double kLeastDensity = 0.75;

// What one trip of a loop touches of one buffer.
using Region = std::vector<ir::Interval>;

struct Phase {
  tile::Compute* compute;
  double volume;
  double cycles;
};

// Where a computation first loads from a buffer, or else stores to it.
std::span<const Expr> first_position(const tile::Compute& compute, int buffer) {
  for (const Expr& load : graph::find_all(Op::load, compute.expressions())) {
    if (load->value == buffer) return std::span(load->operands).subspan(1);
  }
  return std::ranges::find(compute.stores, buffer, &tile::Store::buffer)->position;
}

class Prefetcher {
 public:
  Prefetcher(const planner::ScheduledGraph& scheduled, const tile::Module& module)
      : scheduled_(scheduled), module_(module) {}

  void visit(tile::Block& block, const ir::Facts& facts) {
    for (tile::Statement& statement : block) {
      auto* loop = std::get_if<tile::Loop>(&statement);
      if (loop == nullptr || !is_data_free(loop->count)) continue;
      ir::Facts inside = facts;
      inside.assume(loop->index, {ir::integer(0), loop->count});
      loops_.push_back(loop);
      visit(loop->body, inside);
      if (loop->trips == tile::Trips::blocks) overlap(loop->body, inside);
      loops_.pop_back();
    }
  }

 private:
  void overlap(tile::Block& body, const ir::Facts& facts) {
    std::vector<Phase> phases;
    std::map<int, Region> regions;
    for (tile::Statement& statement : body) {
      // Borders and flushes are no part of the steady work that prefetches are spread over.
      const auto* loop = std::get_if<tile::Loop>(&statement);
      if (loop != nullptr && loop->trips == tile::Trips::blocks) return;
      if (auto* compute = std::get_if<tile::Compute>(&statement)) {
        phases.push_back(phase_of(*compute, facts));
        gather_regions(*compute, regions);
      }
    }
    std::vector<tile::Prefetch> streams;
    std::int64_t lines = 0;
    double elements = 0;
    for (const auto& [buffer, region] : regions) {
      if (const auto stream = next_trip(buffer, region, facts)) {
        streams.push_back(*stream);
        lines += stream->end_line;
        elements += static_cast<double>(stream->end_line * kCacheLine) /
                    static_cast<double>(size_of(module_.buffers[buffer].type));
      }
    }
    // The hardware keeps up with one phase, unless the arithmetic fills its window. It does so in
    // a product too, whose terms are light, but many for each element that is fetched.
    const bool is_light = phases.size() == 1 && phases[0].cycles * phases[0].compute->lanes <
                                                    kHeavy * std::min(phases[0].volume, elements);
    // What comes early must not push out what is in use.
    if (is_light || !has_room(lines)) streams = next_weights(std::move(streams), phases);
    if (streams.size() == 1 && is_weights(streams[0])) streams = halves_of(streams[0]);
    for (const auto& [buffer, region] : regions) {
      if (phases.size() != 1 || streams.size() >= kMostStreams ||
          std::ranges::count(streams, buffer, &tile::Prefetch::buffer) > 0)
        continue;
      if (const auto stream = next_tiles(*phases[0].compute, buffer, region, facts))
        streams.push_back(*stream);
    }
    if (streams.size() <= kMostStreams) distribute(streams, phases);
  }

  [[nodiscard]] bool has_room(std::int64_t lines) const {
    return lines * kCacheLine <= scheduled_.problem.machine.l2_bytes / 3;
  }

  [[nodiscard]] bool is_weights(const tile::Prefetch& stream) const {
    return module_.buffers[stream.buffer].space == tile::Space::constant;
  }

  // Only the streams of a product's weights. Their first use would wait for memory, and the others
  // would leave it idle.
  [[nodiscard]] std::vector<tile::Prefetch> next_weights(std::vector<tile::Prefetch> streams,
                                                         std::span<const Phase> phases) const {
    std::erase_if(streams, [&](const tile::Prefetch& stream) { return !is_weights(stream); });
    if (streams.empty() || phases.size() != 1 || phases[0].compute->reduction.components.empty())
      return {};
    std::int64_t lines = 0;
    for (const tile::Prefetch& stream : streams) {
      lines += stream.end_line;
      const double elements = static_cast<double>(stream.end_line * kCacheLine) /
                              static_cast<double>(size_of(module_.buffers[stream.buffer].type));
      if (phases[0].volume < planner::cpu::kLeastPrefetchedUses * elements) return {};
    }
    return has_room(lines) ? streams : std::vector<tile::Prefetch>();
  }

  // Memory serves two streams a tenth faster than one.
  [[nodiscard]] std::vector<tile::Prefetch> halves_of(tile::Prefetch first) const {
    if (first.row_lines != first.end_line) return {first};
    first.row_lines = first.end_line = ir::ceil_div(first.end_line, 2);
    tile::Prefetch second = first;
    const auto element = static_cast<std::int64_t>(size_of(module_.buffers[first.buffer].type));
    second.offset = first.offset + first.end_line * kCacheLine / element;
    return {first, second};
  }

  [[nodiscard]] std::int64_t length_of(const Expr& length, const ir::Facts& facts) const {
    const Expr typical = ir::replacing(
        Op::size, [&](const Expr& size) { return ir::integer(scheduled_.typical(size)); })(length);
    return std::clamp<std::int64_t>(facts.upper(typical).value_or(ir::kMaxExtent), 1,
                                    ir::kMaxExtent);
  }

  Phase phase_of(tile::Compute& compute, const ir::Facts& facts) const {
    double volume = 1;
    for (const tile::Axis& axis : compute.axes)
      volume *= static_cast<double>(length_of(axis.range.end - axis.range.begin, facts));
    std::vector<Expr> work;
    for (const graph::Component& component : compute.reduction.components)
      work.push_back(graph::unguarded(component.element));
    // A register tile shares the loads of a reduction.
    const double shared = static_cast<double>(graph::find_all(Op::load, work).size()) - 1;
    for (std::size_t n = 0; n < compute.stores.size() && compute.reduction.components.empty(); ++n)
      work.push_back(compute.stores[n].value);
    const double each =
        std::max(1.0, graph::total_instructions(work) - shared - (shared > 0 ? 1 : 0));
    return {&compute, volume, volume * each / compute.lanes};
  }

  void gather_regions(const tile::Compute& compute, std::map<int, Region>& regions) const {
    std::vector<ir::Range> box;
    box.reserve(compute.first_index + compute.axes.size());
    for (int index = 0; index < compute.first_index; ++index)
      box.push_back({ir::index(index), ir::index(index) + 1});
    for (const tile::Axis& axis : compute.axes) box.push_back(axis.range);
    const auto add = [&](int buffer, std::span<const Expr> position) {
      if (!may_be_far(module_.buffers[buffer])) return;
      Region region;
      for (const Expr& coordinate : position) region.push_back(interval_of(coordinate, box));
      Region& known = regions.try_emplace(buffer, region).first->second;
      for (std::size_t n = 0; n < region.size(); ++n) {
        const bool bounded = known[n].low && known[n].high && region[n].low && region[n].high;
        known[n] = bounded ? ir::Interval{min(known[n].low, region[n].low),
                                          max(known[n].high, region[n].high)}
                           : ir::Interval();
      }
    };
    for (const Expr& load : graph::find_all(Op::load, compute.expressions()))
      add(static_cast<int>(load->value), std::span(load->operands).subspan(1));
    for (const tile::Store& store : compute.stores) {
      if (store.kind != tile::StoreKind::non_temporal && compute.reduction.components.empty())
        add(store.buffer, store.position);
    }
  }

  // Weights share the caches with those of a model's other layers.
  [[nodiscard]] bool may_be_far(const tile::Buffer& buffer) const {
    if (buffer.space == tile::Space::local) return false;
    auto bytes = static_cast<double>(size_of(buffer.type));
    for (const Expr& extent : buffer.shape)
      bytes *= static_cast<double>(scheduled_.typical(extent));
    return bytes >
           static_cast<double>(scheduled_.problem.machine.l2_bytes) *
               (buffer.space == tile::Space::constant ? targets::kCpuCosts.memory.resident_l2 : 1);
  }

  // The loops' indices one trip later, as an odometer would have them.
  [[nodiscard]] std::vector<Expr> next_indices() const {
    std::vector<Expr> next(loops_.back()->index + 1);
    Expr carry = ir::truth(true);
    for (auto loop = loops_.rbegin(); loop != loops_.rend(); ++loop) {
      const Expr index = ir::index((*loop)->index);
      const Expr wraps = less_equal((*loop)->count, index + 1);
      next[(*loop)->index] = where(carry, where(wraps, ir::integer(0), index + 1), index);
      carry = both(carry, wraps);
    }
    return next;
  }

  // Nothing unless the region is rows at equal distances. Pieces that fill at least `density` of
  // the distance between them count as one row.
  [[nodiscard]] std::optional<tile::Prefetch> lines_of(int number, const Region& region,
                                                       double density,
                                                       const ir::Facts& facts) const {
    const tile::Buffer& buffer = module_.buffers[number];
    tile::Prefetch stream{number, ir::integer(0), ir::integer(0)};
    std::int64_t run = 1;
    std::int64_t rows = 1;
    for (int n = static_cast<int>(region.size()) - 1; n >= 0; --n) {
      const auto& [low, high] = region[n];
      if (!low || !high || !is_data_free(low) || !is_data_free(high)) return std::nullopt;
      stream.offset = stream.offset + simplify(low, facts) * buffer.strides[n];
      const std::int64_t length = length_of(simplify(high - low + 1, facts), facts);
      if (length == 1) continue;
      if (rows > 1 || length > (1 << 24) / run) return std::nullopt;
      const std::int64_t stride = typical_stride(buffer, n);
      if (stride > 0 && density * static_cast<double>(stride) <= static_cast<double>(run)) {
        run += (length - 1) * stride;
      } else {
        std::tie(rows, stream.row_stride) = std::pair(length, buffer.strides[n]);
      }
    }
    const std::int64_t bytes = run * static_cast<std::int64_t>(size_of(buffer.type));
    if (bytes < 2 * kCacheLine) return std::nullopt;
    stream.row_lines = ir::ceil_div(bytes, kCacheLine) + (rows > 1 ? 1 : 0);
    stream.end_line = stream.row_lines * rows;
    return stream;
  }

  // Nothing unless the region moves with the innermost loop.
  [[nodiscard]] std::optional<tile::Prefetch> next_trip(int number, const Region& region,
                                                        const ir::Facts& facts) const {
    // The taps of a packed filter have a little padding between them.
    const bool is_packed = module_.buffers[number].space == tile::Space::constant;
    auto stream = lines_of(number, region, is_packed ? kLeastDensity : 1, facts);
    if (!stream || !uses(stream->offset, loops_.back()->index)) return std::nullopt;
    stream->offset = ir::substituting(next_indices())(stream->offset);
    return stream;
  }

  // The region itself, a little way on. Nothing unless the computation goes through it once from
  // end to end, in tiles that take several rows of a page, which the hardware cannot follow.
  [[nodiscard]] std::optional<tile::Prefetch> next_tiles(const tile::Compute& compute, int number,
                                                         const Region& region,
                                                         const ir::Facts& facts) const {
    auto stream = lines_of(number, region, kLeastDensity, facts);
    if (!stream) return std::nullopt;
    const tile::Buffer& buffer = module_.buffers[number];
    const std::span<const Expr> position = first_position(compute, number);
    double outer_step = std::numeric_limits<double>::infinity();
    double tile_bytes = 0;
    for (const int axis : compute.order) {
      const tile::Axis& along = compute.axes[axis];
      if (length_of(simplify(along.range.end - along.range.begin, facts), facts) == 1) continue;
      const double step = bytes_per_step(buffer, position, compute.first_index + axis);
      if (step <= 0 || step >= outer_step) return std::nullopt;
      outer_step = step;
      if (along.tile == 1 || axis == compute.vector_axis || step < kCacheLine) continue;
      if (2 * step > kPageBytes) return std::nullopt;
      tile_bytes = std::max(tile_bytes, step * along.tile);
    }
    // The start of each row is missed, and as much beyond its end is fetched in vain.
    const double lead = tile_bytes + kPageBytes;
    if (tile_bytes == 0 || 2 * lead > static_cast<double>(stream->row_lines * kCacheLine))
      return std::nullopt;
    stream->offset =
        stream->offset + std::llround(lead / static_cast<double>(size_of(buffer.type)));
    return stream;
  }

  // 0 if only a call can tell.
  [[nodiscard]] std::int64_t typical_stride(const tile::Buffer& buffer, int dimension) const {
    const Expr& stride = buffer.strides[dimension];
    return contains(stride, Op::stride) ? 0 : scheduled_.typical(stride);
  }

  // How far an index moves a position, or 0 if that varies.
  [[nodiscard]] double bytes_per_step(const tile::Buffer& buffer, std::span<const Expr> position,
                                      int index) const {
    double elements = 0;
    for (int n = 0; n < std::ssize(position); ++n) {
      const auto step = slope(position[n], index);
      const auto known = step ? as_integer(*step) : std::nullopt;
      if (!known) return 0;
      elements += static_cast<double>(*known) * static_cast<double>(typical_stride(buffer, n));
    }
    return elements * static_cast<double>(size_of(buffer.type));
  }

  static void distribute(const std::vector<tile::Prefetch>& streams, std::vector<Phase> phases) {
    const auto total = [&] {
      double cycles = 0;
      for (const Phase& phase : phases) cycles += phase.cycles;
      return cycles;
    };
    std::erase_if(phases, [least = kLeastShare * total()](const Phase& phase) {
      return phase.cycles < least;
    });
    double done = 0;
    for (const Phase& phase : phases) {
      const double before = std::exchange(done, done + phase.cycles / total());
      for (tile::Prefetch stream : streams) {
        const auto lines = static_cast<double>(stream.end_line);
        stream.first_line = std::llround(before * lines);
        stream.end_line = std::llround(done * lines);
        stream.lines_per_point =
            static_cast<double>(stream.end_line - stream.first_line) / phase.volume;
        if (stream.lines_per_point > 0) phase.compute->prefetches.push_back(stream);
      }
    }
  }

  const planner::ScheduledGraph& scheduled_;
  const tile::Module& module_;
  std::vector<const tile::Loop*> loops_;
};

}  // namespace

GroupedModule add_prefetches(GroupedModule lowered, const planner::ScheduledGraph& scheduled) {
  Prefetcher prefetcher(scheduled, lowered.module);
  prefetcher.visit(lowered.module.prepare, {});
  prefetcher.visit(lowered.module.run, {});
  return lowered;
}

}  // namespace kiln::lowering
