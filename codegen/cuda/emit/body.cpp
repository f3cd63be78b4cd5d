#include "codegen/cuda/emit/body.h"

#include <algorithm>
#include <span>
#include <variant>

#include "codegen/cuda/emit/reduction.h"
#include "codegen/cuda/emit/stores.h"
#include "codegen/cuda/emit/warp_roles.h"
#include "codegen/cuda/emit/warpgroups.h"
#include "graph/guards.h"

namespace kiln::cuda::codegen {
namespace {

// Indices that no loop of the tile IR has: one for each pipeline's steps.
constexpr int kFirstStepIndex = kThreadIndex + 1;

class BodyEmitter {
 public:
  explicit BodyEmitter(Memory& memory)
      : memory_(memory), code_(memory.code()), plan_(memory.plan()) {}

  void run() {
    if (plan_.tma_pipelines.empty()) return compute();
    emit_warp_roles(memory_, [&] { cross_grid(plan_.steps.producer); }, [&] { compute(); });
  }

 private:
  void compute() {
    const int threads = plan_.distributions.threads;
    code_.define("thread", kThreadIndex, "threadIdx.x", ir::integer(threads));
    // Proofs take a quotient for a fraction, by which the outer warps would seem to cross the edge.
    for (int step = 2; step <= threads; step *= 2)
      code_.assume(graph::is_inside(ir::index(kThreadIndex) / step, ir::integer(threads / step)));
    cross_grid(plan_.steps.body);
  }

  void cross_grid(std::span<const Step> steps) {
    if (!plan_.launch.has_grid_stride_loop) return emit_tile("blockIdx.x", steps);
    // Where tiles get shorter, every other round goes backwards, so that no block always has more.
    const bool alternates = plan_.launch.order.longest_first && !plan_.cluster;
    code_.block(
        fmt::format("for (i64 turn = blockIdx.x; turn < {}; turn {})", code_(plan_.launch.tiles),
                    alternates ? "+= 2 * (gridDim.x - turn % gridDim.x) - 1" : "+= gridDim.x"),
        [&] { emit_tile("turn", steps); });
  }

  void emit_tile(std::string_view number, std::span<const Step> steps) {
    const std::vector<tile::Loop>& grid = plan_.kernel->grid;
    if (!grid.empty()) code_.define("block", kBlockIndex, number, plan_.launch.tiles);
    const std::vector<Expr> places = place_in_grid(plan_, ir::index(kBlockIndex));
    for (std::size_t n = 0; n < grid.size(); ++n)
      code_.define(grid[n].name, grid[n].index, code_(places[n]), grid[n].count);
    emit(steps);
  }

  // Where a pipeline runs inside another loop, NVRTC would move every address that depends on the
  // thread alone out of both. Those would then take registers from the products.
  void emit_trip_body(std::span<const Step> steps) {
    const auto is_pipelined = [](const Step& step) {
      return std::holds_alternative<PipelinedLoop>(step);
    };
    const bool was_nested = has_nested_pipeline_;
    has_nested_pipeline_ = was_nested || std::ranges::any_of(steps, is_pipelined);
    if (has_nested_pipeline_) {
      code_.line("const int {} = thread_again<{}>();", code_(ir::index(kThreadIndex)),
                 plan_.distributions.threads);
    }
    emit(steps);
    has_nested_pipeline_ = was_nested;
  }

  void emit(std::span<const Step> steps) {
    for (const Step& step : steps) std::visit([&](const auto& one) { emit(one); }, step);
  }

  void emit(std::span<const ComputeStep> steps) {
    for (const ComputeStep& step : steps) emit(step);
  }

  void emit(const ComputeStep& step) {
    code_.line("// {}.", step.compute->name);
    ThreadTile thread(memory_, step);
    if (step.compute->reduction.components.empty()) return emit_map(thread);
    emit_reduction(thread);
  }

  void await_products(int pending) { code_.line("await_products<{}>();", pending); }

  void emit(const Barrier&) { memory_.barrier(); }

  void emit(const StageStep& step) {
    const TmaPipeline& pipeline = plan_.tma_pipelines[step.tma_pipeline];
    switch (step.action) {
      case StageStep::Action::fill: return emit_fill(memory_, pipeline);
      case StageStep::Action::acquire: return code_.line("{}.acquire();", pipeline.name);
      case StageStep::Action::release:
        return code_.line("{0}.advance(), {0}.release();", pipeline.name);
    }
  }

  void emit_loop(const tile::Loop& loop, const ir::Range& trips, const Code::Body& body) {
    code_.loop(loop.name, loop.index, {memory_.locate(trips.begin), memory_.locate(trips.end)},
               loop.count, body);
  }

  // One trip by itself, if it is before `end`.
  void emit_trip(const tile::Loop& loop, const Expr& trip, const Expr& end,
                 const Code::Body& body) {
    code_.scope(memory_.locate(less(trip, end)), [&] {
      code_.define(loop.name, loop.index, code_(memory_.locate(trip)), loop.count);
      body();
    });
  }

  void emit(const PlainLoop& step) {
    for (const Phase& phase : step.phases)
      emit_loop(*step.loop, phase.trips, [&] { emit_trip_body(phase.body); });
  }

  void emit(const OverlappedLoop& step) {
    constexpr std::size_t kSteps = OverlappedLoop::kProductSteps;
    const auto late_step = [](const Phase& phase) -> const ComputeStep& {
      return std::get<ComputeStep>(phase.body.end()[-2]);
    };
    // The first trip has no product to overlap with. Code with masks is right for any trip.
    const Phase& general = *std::ranges::min_element(step.phases, {}, &Phase::is_interior);
    const Expr& first = step.phases.front().trips.begin;
    const Expr& end = step.phases.back().trips.end;
    LateProduct late(memory_, late_step(general));
    const auto run_late = [&](const Code::Body& meanwhile) {
      emit(std::get<StageStep>(general.body.end()[-3]));
      late.run([&] {
        meanwhile();
        await_products(0);
      });
      emit(std::get<StageStep>(general.body.back()));
    };

    code_.when(memory_.locate(less(first, end)), [&] {
      emit_trip(*step.loop, first, first + 1, [&] {
        emit(std::span(general.body).first(general.body.size() - kSteps));
        late.prepare(late_step(general));
      });
      for (const Phase& phase : step.phases) {
        const std::span<const Step> body = phase.body;
        emit_loop(*step.loop, {max(phase.trips.begin, first + 1), phase.trips.end}, [&] {
          emit(body.first(1));
          const auto& early = std::get<ComputeStep>(body[1]);
          code_.line("// {}.", early.compute->name);
          ThreadTile thread(memory_, early);
          emit_product_around(thread, [&](const Code::Body& finish) {
            run_late([&] {
              await_products(1);
              finish();
              emit(body.subspan(2, body.size() - 2 - kSteps));
            });
          });
          late.prepare(late_step(phase));
        });
      }
      emit_trip(*step.loop, end - 1, end, [&] { run_late([] {}); });
    });
  }

  void emit(const MainLoop& step) {
    const std::string& pipeline = plan_.tma_pipelines[step.tma_pipeline].name;
    const bool stays_in_flight = step.product.stays_in_flight;
    emit_loop(*step.loop, {ir::integer(0), step.loop->count}, [&] {
      code_.line("{}.acquire();", pipeline);
      emit(step.product);
      if (stays_in_flight)
        code_.line("if ({} > 0) {}.release();", code_(ir::index(step.loop->index)), pipeline);
      code_.line("{}.advance();", pipeline);
      if (!stays_in_flight) code_.line("{}.release();", pipeline);
    });
    if (!stays_in_flight) return;
    await_products(0);
    code_.line("pin({});", memory_.pointer(step.product.compute->carry->saves[0].buffer));
    code_.line("{}.release();", pipeline);
  }

  // The one barrier says both that the oldest fetch has landed for every thread, and that the stage
  // which the next one overwrites has been used.
  void emit(const PipelinedLoop& pipelined) {
    const Pipeline& pipeline = plan_.pipelines[pipelined.pipeline];
    const tile::Loop& loop = *pipeline.loop;
    const std::int64_t ahead = pipeline.stages - 1;
    const Expr stage = ir::index(loop.index) % pipeline.stages;
    // The stage of this trip, and of the one before, which is free for the next fetch.
    const std::string now = code_.variable("stage", ir::integer(0, i32)).name;
    const std::string free = code_.variable("stage", ir::integer(0, i32)).name;
    const auto fetch = [&](const Expr& trip, const Expr& is_whole) {
      emit_trip(loop, trip, loop.count, [&] {
        code_.alias(stage, free);
        code_.branch(
            memory_.locate(is_whole), [&] { emit(pipelined.whole_fetches); },
            [&] { emit(pipelined.fetches); });
      });
      if (pipeline.is_asynchronous) code_.line("commit_copies();");
    };
    const int counter = kFirstStepIndex + loop.index;
    if (pipelined.has_barrier_first) memory_.barrier();
    code_.loop("step", counter, {ir::integer(0), ir::integer(ahead)}, ir::integer(ahead), [&] {
      fetch(ir::index(counter), ir::truth(false));
      code_.line("++{};", free);
    });
    for (const Phase& phase : pipelined.phases) {
      const ir::Range trips{memory_.locate(phase.trips.begin), memory_.locate(phase.trips.end)};
      code_.loop("step", counter, trips, loop.count, [&] {
        if (pipeline.is_asynchronous) code_.line("await_copies<{}>();", ahead - 1);
        memory_.barrier();
        fetch(ir::index(counter) + ahead, pipelined.is_whole);
        code_.define(loop.name, loop.index, code_(ir::index(counter)), loop.count);
        code_.alias(stage, now);
        emit_trip_body(phase.body);
        code_.line("{0} = {1}, {1} = {1} == {2} ? 0 : {1} + 1;", free, now, ahead);
      });
    }
  }

  Memory& memory_;
  Code& code_;
  const KernelPlan& plan_;
  bool has_nested_pipeline_ = false;
};

}  // namespace

void emit_body(Memory& memory) { BodyEmitter(memory).run(); }

}  // namespace kiln::cuda::codegen
