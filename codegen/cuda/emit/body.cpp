#include "codegen/cuda/emit/body.h"

#include <algorithm>

#include "codegen/cuda/emit/reduction.h"
#include "codegen/cuda/emit/stores.h"
#include "codegen/cuda/emit/warp_roles.h"
#include "codegen/cuda/plan/block_order.h"
#include "graph/guards.h"

namespace kiln::cuda::codegen {
namespace {

using tile::Compute;

constexpr std::int64_t kMostBlocks = (std::int64_t{1} << 31) - 1;
// Blocks that need scratch memory are few, and take turns at the work.
constexpr std::int64_t kBlocksPerProcessor = 4;
// Indices that no loop of the tile IR has: a block's number, and one for each pipeline's steps.
constexpr int kBlockIndex = kThreadIndex - 1;
constexpr int kFirstStepIndex = kThreadIndex + 1;

// Accesses to memory that the threads of a block share.
struct Traffic {
  std::set<int> reads;
  std::set<int> writes;

  void add(const Traffic& more) {
    reads.insert(more.reads.begin(), more.reads.end());
    writes.insert(more.writes.begin(), more.writes.end());
  }

  [[nodiscard]] bool conflicts_with(const Traffic& later) const {
    return std::ranges::any_of(later.reads, [&](int n) { return writes.contains(n); }) ||
           std::ranges::any_of(later.writes,
                               [&](int n) { return reads.contains(n) || writes.contains(n); });
  }
};

class BodyEmitter {
 public:
  explicit BodyEmitter(Memory& memory)
      : memory_(memory), code_(memory.code()), plan_(memory.plan()) {}

  Expr run() {
    if (plan_.tma_pipelines.empty()) return compute();
    Expr blocks;
    emit_warp_roles(
        memory_, [&] { cross_grid([&] { emit_copies(memory_, plan_.kernel.body); }); },
        [&] { blocks = compute(); });
    return blocks;
  }

 private:
  Expr compute() {
    const int threads = plan_.distributions.threads;
    code_.define("thread", kThreadIndex, "threadIdx.x", ir::integer(threads));
    // Proofs take a quotient for a fraction, by which the outer warps would seem to cross the edge.
    for (int step = 2; step <= threads; step *= 2)
      code_.assume(graph::is_inside(ir::index(kThreadIndex) / step, ir::integer(threads / step)));
    return cross_grid([&] { emit(plan_.kernel.body, fetches_of_rings()); },
                      [&] { end_trip(plan_.kernel.body, true); });
  }

  // Blocks with rings stay for good, so that the next turn's copies run during this one's epilogue.
  [[nodiscard]] std::int64_t most_blocks() const {
    if (!plan_.tma_pipelines.empty())
      return std::int64_t{plan_.blocks_per_sm()} * plan_.gpu.multiprocessors;
    return as_integer(plan_.scratch_bytes) == 0 ? kMostBlocks
                                                : kBlocksPerProcessor * plan_.gpu.multiprocessors;
  }

  // Gives the number of thread blocks.
  Expr cross_grid(const Code::Body& work, const Code::Body& between = [] {}) {
    Expr total = ir::integer(1);
    for (const tile::Loop& loop : plan_.kernel.grid)
      total = total * code_.simplify(max(loop.count, ir::integer(0)));
    const std::int64_t most = most_blocks();
    if (as_integer(total).value_or(kMostBlocks + 1) <= most) {
      enter_block("blockIdx.x", total);
      work();
      return total;
    }
    code_.block(
        fmt::format("for (i64 turn = blockIdx.x; turn < {}; turn += gridDim.x)", code_(total)),
        [&] {
          enter_block("turn", total);
          work();
          between();
        });
    return min(total, ir::integer(most));
  }

  void enter_block(std::string_view number, const Expr& total) {
    const std::vector<tile::Loop>& grid = plan_.kernel.grid;
    if (!grid.empty()) code_.define("block", kBlockIndex, number, total);
    const std::vector<Expr> places = place_in_grid(plan_, ir::index(kBlockIndex));
    for (std::size_t n = 0; n < grid.size(); ++n)
      code_.define(grid[n].name, grid[n].index, code_(places[n]), grid[n].count);
  }

  [[nodiscard]] std::vector<const Compute*> fetches_of_rings() const {
    std::vector<const Compute*> fetches;
    for (const TmaPipeline& ring : plan_.tma_pipelines) {
      for (const TmaBox& box : ring.boxes) fetches.push_back(box.fetch);
    }
    return fetches;
  }

  void emit(const tile::Block& block, std::span<const Compute* const> skipped) {
    for (const tile::Statement& statement : block) {
      const TmaPipeline* ring = plan_.tma_pipeline_before(statement);
      if (ring != nullptr) code_.line("{}.acquire();", ring->name);
      if (const auto* loop = std::get_if<tile::Loop>(&statement)) emit(*loop);
      const auto* compute = std::get_if<Compute>(&statement);
      if (compute != nullptr && std::ranges::count(skipped, compute) == 0) {
        const Traffic traffic = traffic_of(*compute);
        if (pending_.conflicts_with(traffic)) barrier();
        pending_.add(traffic);
        emit(*compute);
      }
      if (ring != nullptr) code_.line("{0}.advance(), {0}.release();", ring->name);
    }
  }

  // Returns whether it lingers.
  bool emit(const Compute& compute, bool may_stay_in_flight = false) {
    code_.line("// {}.", compute.name);
    ThreadTile thread(memory_, compute);
    if (!compute.reduction.components.empty())
      return emit_reduction(thread, repetitions_, may_stay_in_flight);
    emit_map(thread);
    return false;
  }

  void emit(const tile::Loop& loop) {
    const Traffic before = pending_;
    const double outside = repetitions_;
    repetitions_ *= static_cast<double>(code_.facts().upper(loop.count).value_or(ir::kMaxExtent));
    const Expr count = memory_.locate(loop.count);
    if (const auto pipeline = plan_.pipelines.find(&loop); pipeline != plan_.pipelines.end()) {
      emit_pipeline(loop, count, pipeline->second);
    } else if (const TmaPipeline* ring = sole_ring(loop)) {
      emit_main_loop(loop, count, *ring);
    } else {
      code_.loop(loop.name, loop.index, {ir::integer(0), count}, loop.count, [&] {
        emit(loop.body, fetches_of_rings());
        end_trip(loop.body, false);
      });
    }
    repetitions_ = outside;
    pending_.add(before);
  }

  // The ring of a loop that does nothing but multiply its two boxes into sums in registers.
  [[nodiscard]] const TmaPipeline* sole_ring(const tile::Loop& loop) const {
    const TmaPipeline* ring =
        loop.body.empty() ? nullptr : plan_.tma_pipeline_before(loop.body.back());
    const auto* product = ring != nullptr ? std::get_if<Compute>(ring->user) : nullptr;
    if (product == nullptr || ring->boxes.size() != 2 || ring->stages < 2) return nullptr;
    int computes = 0;
    for_each_compute(loop.body, {}, [&](const Compute&, const ir::Facts&) { ++computes; });
    const Traffic traffic = traffic_of(*product);
    const bool has_trips = code_.facts().proves(less(ir::integer(0), loop.count));
    return computes == 3 && has_trips && traffic.reads.empty() && traffic.writes.empty() ? ring
                                                                                         : nullptr;
  }

  // Each trip's product starts before the last one's is awaited, so the tensor cores never drain.
  // A stage is then released one trip late.
  void emit_main_loop(const tile::Loop& loop, const Expr& count, const TmaPipeline& ring) {
    const auto& product = std::get<Compute>(*ring.user);
    bool stays_in_flight = false;
    code_.loop(loop.name, loop.index, {ir::integer(0), count}, loop.count, [&] {
      code_.line("{}.acquire();", ring.name);
      stays_in_flight = emit(product, true);
      if (stays_in_flight)
        code_.line("if ({} > 0) {}.release();", code_(ir::index(loop.index)), ring.name);
      code_.line("{}.advance();", ring.name);
      if (!stays_in_flight) code_.line("{}.release();", ring.name);
    });
    if (!stays_in_flight) return;
    code_.line("await_products<0>();");
    code_.line("pin({});", memory_.pointer(product.carry->saves[0].buffer));
    code_.line("{}.release();", ring.name);
  }

  // The one barrier says both that the oldest fetch has landed for every thread, and that the copy
  // which the next one overwrites has been used.
  void emit_pipeline(const tile::Loop& loop, const Expr& count, const Pipeline& pipeline) {
    const std::int64_t ahead = pipeline.stages - 1;
    const bool is_asynchronous = plan_.gpu.capability >= 80;
    const Expr step = ir::index(kFirstStepIndex + loop.index);
    const auto in_trip = [&](const Expr& condition, const Expr& trip, const Code::Body& body) {
      code_.when(condition, [&] {
        code_.define(loop.name, loop.index, code_(trip), loop.count);
        body();
      });
    };
    code_.loop("step", static_cast<int>(step->value), {ir::integer(0), count + ahead},
               loop.count + ahead, [&] {
                 if (is_asynchronous) code_.line("await_copies<{}>();", ahead - 1);
                 barrier();
                 in_trip(less(step, count), step, [&] {
                   for (const Compute* fetch : pipeline.fetches) emit(*fetch);
                 });
                 if (is_asynchronous) code_.line("commit_copies();");
                 in_trip(less_equal(ir::integer(ahead), step), step - ahead,
                         [&] { emit(loop.body, pipeline.fetches); });
               });
  }

  // Different blocks of the grid never meet in global memory.
  void end_trip(const tile::Block& body, bool is_grid) {
    Traffic next;
    for_each_compute(body, {},
                     [&](const Compute& compute, auto&) { next.add(traffic_of(compute)); });
    const auto is_global = [&](int n) {
      return is_grid && plan_.placements[n].space == MemorySpace::global;
    };
    std::erase_if(next.reads, is_global);
    std::erase_if(next.writes, is_global);
    if (pending_.conflicts_with(next)) barrier();
  }

  void barrier() {
    memory_.barrier();
    pending_ = {};
  }

  [[nodiscard]] Traffic traffic_of(const Compute& compute) const {
    Traffic traffic;
    const auto note = [&](std::set<int>& accesses, int buffer) {
      const Placement& placement = plan_.placements[buffer];
      if (placement.space != MemorySpace::registers && placement.ring == nullptr)
        accesses.insert(plan_.storage_of(buffer));
    };
    if (std::ranges::count(fetches_of_rings(), &compute) > 0) return traffic;
    for (const Expr& load : loads_in(compute)) {
      if (plan_.box_of(load).second == nullptr) note(traffic.reads, static_cast<int>(load->value));
    }
    for (const int buffer : compute.written_buffers()) note(traffic.writes, buffer);
    return traffic;
  }

  Memory& memory_;
  Code& code_;
  const Plan& plan_;
  /// Since the last barrier.
  Traffic pending_;
  double repetitions_ = 1;
};

}  // namespace

Expr emit_body(Memory& memory) { return BodyEmitter(memory).run(); }

}  // namespace kiln::cuda::codegen
