// The plan that stands between the tile IR and CUDA C++. These tests need neither a GPU nor NVRTC.
#include <gmock/gmock.h>

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "codegen/cuda/emit/module.h"
#include "codegen/cuda/plan/print.h"
#include "tests/cuda/trials.h"
#include "tile/lower.h"

namespace kiln::cuda::codegen {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;
using testing::problem_of;
using testing::sample;

constexpr targets::Gpu kTuring{75, 40, std::int64_t{64} * 1024};
constexpr targets::Gpu kAmpere{80, 108, std::int64_t{163} * 1024};
constexpr targets::Gpu kHopper{90, 132, std::int64_t{227} * 1024};

constexpr std::string_view kFiveStages =
    "C.block(i, 128).block(j, 64).block(k, 32).parallel(i, j).tile(i, 64).tile(j, 32).unroll(k, 5)";
constexpr std::string_view kOnWarpgroups = "C.tile(k, 64)";

tile::Module lowered(const planner::Problem& problem, std::string_view schedule = "") {
  return *tile::lower(planner::plan(problem, schedules::parse_directives(schedule, "schedule")));
}

ModulePlan plan_of(const planner::Problem& problem, std::string_view schedule = "") {
  return plan_module(lowered(problem, schedule), *problem.machine.gpu, dry_run);
}

planner::Problem with_run_time_sizes(planner::Problem problem) {
  std::ranges::fill(problem.fixed, std::nullopt);
  return problem;
}

// Of the buffers that the kernel uses.
int count_in(MemorySpace space, const KernelPlan& kernel) {
  return static_cast<int>(
      std::ranges::count(tile::buffers_in(kernel.kernel->body), space,
                         [&](int buffer) { return kernel.placements[buffer].space; }));
}

int count_of(std::string_view part, std::string_view text) {
  int count = 0;
  for (std::size_t at = 0; (at = text.find(part, at)) != std::string_view::npos; ++at) ++count;
  return count;
}

bool is_barrier(const Step& step) { return std::holds_alternative<Barrier>(step); }

TEST(GpuPlan, PrintsAPipelinedProduct) {
  EXPECT_EQ(to_text(plan_of(problem_of(sample("matmul", "bf16"), kAmpere), kFiveStages)),
            R"(kernel kiln_call_0:
  launch: 128 blocks of 128 threads, 61440 bytes of shared memory
  grid: i.0 < 8, j.0 < 16
  buffers:
    A: bf16[1024, 1024]      global
    B: bf16[1024, 1024]      global
    C: f32[1024, 1024]       global, written
    A.packed: bf16[128, 32]  shared at 0, 5 stages of 8192 bytes, swizzled, zero-filled
    B.packed: bf16[32, 64]   shared at 40960, 5 stages of 4096 bytes, swizzled, zero-filled
    C.sum: f32[128, 64]      registers
  steps:
    compute C, started: i 16x8, j 8x8
    for k.0 < 32, in 5 stages:
      barrier, for the oldest stage
      4 trips ahead, with cp.async:
        compute A.packed: i 32x4, k 4x8
        compute B.packed: j 8x8, k 16x2
      compute C: i 16x8, j 8x8, k 1x32
        mma.sync on bf16, 16 terms at a time
    compute C, finished: i 16x8, j 8x8
)");
}

TEST(GpuPlan, PrintsTheProducerAndTheConsumersOfATmaPipeline) {
  const planner::Problem problem =
      problem_of(sample("matmul", "bf16"), kHopper, {{"M", 8192}, {"K", 4096}, {"N", 8192}});
  EXPECT_EQ(to_text(plan_of(problem, kOnWarpgroups)), R"(kernel kiln_call_0:
  launch: 132 blocks of 384 threads, 196672 bytes of shared memory, registers for 1 block per SM
  warpgroups: 1 producer, 2 consumers, with 24 and 240 registers a thread
  grid: i.0 < 64, j.0 < 32, in bands of 8 rows, by a grid-stride loop
  buffers:
    A: bf16[8192, 4096]      global
    B: bf16[4096, 8192]      global
    C: f32[8192, 8192]       global, written
    A.packed: bf16[128, 64]  shared at 0, 4 stages of 16384 bytes, swizzled, by TMA from A
    B.packed: bf16[64, 256]  shared at 65536, 4 stages of 32768 bytes, swizzled, by TMA from B
    C.sum: f32[128, 256]     registers
    (pipe0)                  shared at 196608, 4 full and 4 empty mbarriers
  producer:
    for k.0 < 64:
      fill pipe0
  consumers:
    compute C, started: i 64x2, j 4x64
    for k.0 < 64:
      acquire pipe0
      compute C: i 64x2, j 4x64, k 1x64
        wgmma on bf16, 16 terms at a time, left in flight
      release pipe0, one trip late
    compute C, finished: i 64x2, j 4x64
)");
}

TEST(GpuPlan, PrintsEveryComputationWithItsLaunch) {
  for (const char* name :
       {"embedding_bag", "gemv_int8", "histogram", "integral_image", "softmax"}) {
    const planner::Problem fixed = problem_of(sample(name), kAmpere);
    for (const ModulePlan& plan : {plan_of(fixed), plan_of(with_run_time_sizes(fixed))}) {
      const std::string text = to_text(plan);
      EXPECT_EQ(count_of("  launch: ", text), plan.binding.size() + plan.call.size()) << text;
      for (const KernelPlan& kernel : plan.call) {
        for (const tile::Compute* compute : kernel.computes)
          EXPECT_THAT(text, HasSubstr("compute " + compute->name + ": "));
      }
    }
  }
}

// KILN_DUMP is read once in a process, so this takes a new one.
TEST(GpuPlanDeathTest, IsShownByKilnDump) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto generate_with_dump = [] {
    setenv("KILN_DUMP", "gpu", 1);
    generate(lowered(problem_of(sample("cos_cos"), kAmpere)), kAmpere);
    std::_Exit(0);
  };
  EXPECT_EXIT(generate_with_dump(), ::testing::ExitedWithCode(0),
              "---- gpu ----\nkernel kiln_call_0:\n  launch: ");
}

TEST(GpuPlan, NeedsNoDryRunForAnElementwiseKernel) {
  const auto unwanted = [](const KernelPlan& kernel) {
    ADD_FAILURE() << kernel.name << " is emitted twice";
    return MemoryNeeds{};
  };
  const ModulePlan plan =
      plan_module(lowered(problem_of(sample("cos_cos"), kAmpere)), kAmpere, unwanted);
  const KernelPlan& kernel = plan.call.at(0);
  EXPECT_EQ(kernel.shared_bytes, 0);
  EXPECT_FALSE(kernel.launch.has_grid_stride_loop);
  EXPECT_TRUE(std::ranges::none_of(kernel.steps.body, is_barrier));
}

TEST(GpuPlan, KeepsTheScoresOfAttentionInRegistersAndStartsItsLongestBlocksFirst) {
  const ModulePlan plan = plan_of(problem_of(sample("attention_bf16"), kAmpere));
  const KernelPlan& kernel = plan.call.at(0);
  EXPECT_EQ(count_in(MemorySpace::shared, kernel), 3) << "the tiles of Q, K and V, and no more";
  EXPECT_EQ(count_in(MemorySpace::scratch, kernel), 0);
  EXPECT_EQ(kernel.pipelines.at(0).fetches.size(), 2);
  EXPECT_TRUE(kernel.launch.order.longest_first);
}

TEST(GpuPlan, PutsABarrierAfterASharedTileAndTheEmitterAddsNone) {
  const std::string blur =
      "input X: f32[514, 516]\nindex y < 512, x < 512, r < 3, s < 3\n"
      "Y(y, x) = sum({r, s}, X(y + r, x + s))\noutput Y";
  ModulePlan plan = plan_of(problem_of(blur, kAmpere));
  KernelPlan& kernel = plan.call.at(0);
  ASSERT_EQ(kernel.steps.body.size(), 3);
  const std::set<int> tile = std::get<ComputeStep>(kernel.steps.body[0]).compute->written_buffers();
  EXPECT_EQ(kernel.placements[*tile.begin()].space, MemorySpace::shared);
  EXPECT_EQ(std::get<Barrier>(kernel.steps.body[1]).buffers, tile);

  EXPECT_EQ(count_of("__syncthreads", emit_module(plan).source), 1);
  std::erase_if(kernel.steps.body, is_barrier);
  EXPECT_EQ(count_of("__syncthreads", emit_module(plan).source), 0);
}

TEST(GpuPlan, GivesUpStagesBeforeSharedMemory) {
  constexpr std::int64_t kStageBytes = std::int64_t{128 + 64} * 32 * 2;
  const tile::Module module = lowered(problem_of(sample("matmul", "bf16"), kAmpere), kFiveStages);
  const auto with_room_for = [&](std::int64_t bytes) {
    return plan_module(module, {80, 108, bytes}, dry_run);
  };
  EXPECT_EQ(with_room_for(4 * kStageBytes - 1).call.at(0).pipelines.at(0).stages, 3);

  const ModulePlan single = with_room_for(kStageBytes);
  EXPECT_TRUE(single.call.at(0).pipelines.empty());
  EXPECT_EQ(count_in(MemorySpace::shared, single.call[0]), 2);
  EXPECT_EQ(count_of("barrier, for", to_text(single)), 2)
      << "after the copies, and before the next";

  const ModulePlan short_of_one = with_room_for(kStageBytes - 1);
  EXPECT_EQ(count_in(MemorySpace::shared, short_of_one.call.at(0)), 1);
  EXPECT_EQ(count_in(MemorySpace::scratch, short_of_one.call[0]), 1);
  EXPECT_EQ(as_integer(short_of_one.workspace_bytes), 8 * 16 * (128 * 32 * 2));
}

TEST(GpuPlan, CopiesAsynchronouslyFromAmpereOn) {
  const auto is_asynchronous = [](const targets::Gpu& gpu) {
    const ModulePlan plan = plan_of(problem_of(sample("matmul"), gpu), "C.unroll(k, 2)");
    return plan.call.at(0).pipelines.at(0).is_asynchronous;
  };
  EXPECT_FALSE(is_asynchronous(kTuring));
  EXPECT_TRUE(is_asynchronous(kAmpere));
}

TEST(GpuPlan, SharesScratchMemoryAmongAFewBlocks) {
  const ModulePlan plan = plan_of(with_run_time_sizes(problem_of(sample("softmax"), kAmpere)));
  const KernelPlan& kernel = plan.call.at(0);
  EXPECT_GT(count_in(MemorySpace::scratch, kernel), 0);
  EXPECT_TRUE(kernel.launch.has_grid_stride_loop);
  const std::vector<std::int64_t> sizes = {1 << 20, 1024};
  EXPECT_EQ(count(kernel.launch.blocks, sizes), 4 * kAmpere.multiprocessors);
}

TEST(GpuPlan, AsksForRegistersWhereAPipelineHasRunTimeSizes) {
  const planner::Problem problem = problem_of(sample("matmul", "bf16"), kAmpere);
  EXPECT_EQ(plan_of(problem).call.at(0).launch.blocks_per_sm, 0);
  EXPECT_EQ(plan_of(with_run_time_sizes(problem)).call.at(0).launch.blocks_per_sm, 1);
}

TEST(GpuPlan, SaysWhyAProductIsNotOnWarpgroups) {
  const ModulePlan plan =
      plan_of(problem_of(sample("matmul", "bf16"), kHopper, {{"K", 100}}), kOnWarpgroups);
  ASSERT_EQ(plan.call.size(), 1);
  EXPECT_FALSE(plan.call[0].is_fallback);
  EXPECT_THAT(to_text(plan), HasSubstr("not on wgmma: TMA cannot copy a factor of C"));
  EXPECT_THAT(to_text(plan), HasSubstr("mma.sync"));
}

TEST(GpuPlan, HasAFallbackIfTensorMapsDependOnTheCall) {
  const ModulePlan plan =
      plan_of(with_run_time_sizes(problem_of(sample("matmul", "bf16"), kHopper)), kOnWarpgroups);
  ASSERT_EQ(plan.call.size(), 2);
  EXPECT_EQ(plan.call[0].tma_pipelines.size(), 1);
  EXPECT_TRUE(plan.call[1].is_fallback);
  EXPECT_TRUE(plan.call[1].tma_pipelines.empty());
  EXPECT_THAT(to_text(plan), Not(HasSubstr("not on wgmma")));
}

}  // namespace
}  // namespace kiln::cuda::codegen
