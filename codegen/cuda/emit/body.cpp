#include "codegen/cuda/emit/body.h"

#include <span>
#include <variant>

#include "codegen/cuda/emit/reduction.h"
#include "codegen/cuda/emit/stores.h"
#include "codegen/cuda/emit/warp_roles.h"
#include "graph/guards.h"

namespace kiln::cuda::codegen {
namespace {

// Indices that no loop of the tile IR has: a block's number, and one for each pipeline's steps.
constexpr int kBlockIndex = kThreadIndex - 1;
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
    code_.block(fmt::format("for (i64 turn = blockIdx.x; turn < {}; turn += gridDim.x)",
                            code_(plan_.launch.tiles)),
                [&] { emit_tile("turn", steps); });
  }

  void emit_tile(std::string_view number, std::span<const Step> steps) {
    const std::vector<tile::Loop>& grid = plan_.kernel->grid;
    if (!grid.empty()) code_.define("block", kBlockIndex, number, plan_.launch.tiles);
    const std::vector<Expr> places =
        place_in_grid(*plan_.kernel, plan_.launch.order, ir::index(kBlockIndex));
    for (std::size_t n = 0; n < grid.size(); ++n)
      code_.define(grid[n].name, grid[n].index, code_(places[n]), grid[n].count);
    emit(steps);
  }

  void emit(std::span<const Step> steps) {
    for (const Step& step : steps) std::visit([&](const auto& one) { emit(one); }, step);
  }

  void emit(const ComputeStep& step) {
    code_.line("// {}.", step.compute->name);
    ThreadTile thread(memory_, step);
    if (step.compute->reduction.components.empty()) return emit_map(thread);
    emit_reduction(thread);
  }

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

  void emit_loop(const tile::Loop& loop, const Code::Body& body) {
    code_.loop(loop.name, loop.index, {ir::integer(0), memory_.locate(loop.count)}, loop.count,
               body);
  }

  void emit(const PlainLoop& step) {
    emit_loop(*step.loop, [&] { emit(step.body); });
  }

  void emit(const MainLoop& step) {
    const std::string& pipeline = plan_.tma_pipelines[step.tma_pipeline].name;
    const bool stays_in_flight = step.product.stays_in_flight;
    emit_loop(*step.loop, [&] {
      code_.line("{}.acquire();", pipeline);
      emit(step.product);
      if (stays_in_flight)
        code_.line("if ({} > 0) {}.release();", code_(ir::index(step.loop->index)), pipeline);
      code_.line("{}.advance();", pipeline);
      if (!stays_in_flight) code_.line("{}.release();", pipeline);
    });
    if (!stays_in_flight) return;
    code_.line("await_products<0>();");
    code_.line("pin({});", memory_.pointer(step.product.compute->carry->saves[0].buffer));
    code_.line("{}.release();", pipeline);
  }

  // The one barrier says both that the oldest fetch has landed for every thread, and that the stage
  // which the next one overwrites has been used.
  void emit(const PipelinedLoop& pipelined) {
    const Pipeline& pipeline = plan_.pipelines[pipelined.pipeline];
    const tile::Loop& loop = *pipeline.loop;
    const Expr count = memory_.locate(loop.count);
    const std::int64_t ahead = pipeline.stages - 1;
    const Expr step = ir::index(kFirstStepIndex + loop.index);
    const auto in_trip = [&](const Expr& condition, const Expr& trip, const Code::Body& body) {
      code_.when(condition, [&] {
        code_.define(loop.name, loop.index, code_(trip), loop.count);
        body();
      });
    };
    code_.loop("step", static_cast<int>(step->value), {ir::integer(0), count + ahead},
               loop.count + ahead, [&] {
                 if (pipeline.is_asynchronous) code_.line("await_copies<{}>();", ahead - 1);
                 memory_.barrier();
                 in_trip(less(step, count), step, [&] {
                   for (const ComputeStep& fetch : pipelined.fetches) emit(fetch);
                 });
                 if (pipeline.is_asynchronous) code_.line("commit_copies();");
                 in_trip(less_equal(ir::integer(ahead), step), step - ahead,
                         [&] { emit(pipelined.body); });
               });
  }

  Memory& memory_;
  Code& code_;
  const KernelPlan& plan_;
};

}  // namespace

void emit_body(Memory& memory) { BodyEmitter(memory).run(); }

}  // namespace kiln::cuda::codegen
