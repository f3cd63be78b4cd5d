// What can be known of the generated code's speed without timing it: ptxas's registers and spills,
// and the simulated GPU's counts of traffic, bank conflicts and tensor-core instructions.
#include <dlfcn.h>
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <kiln/kiln.h>

#include <filesystem>
#include <map>

#include "codegen/cuda/backend.h"
#include "codegen/cuda/usage.h"
#include "jit/compile.h"
#include "targets/cuda.h"
#include "tests/cuda/trials.h"
#include "tests/simulator/counters.h"
#include "tile/lower.h"

namespace kiln::cuda {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;
using testing::problem_of;
using testing::sample;
using testing::Values;

constexpr Device kGpu = Device::cuda();
constexpr double kSectorBytes = 32;

const std::filesystem::path kPrograms = std::filesystem::path(KILN_SOURCE_DIR) / "samples/programs";

Generated generated(const planner::Problem& problem, std::string_view schedule = "") {
  const schedules::Directives said =
      schedules::parse_directives(fmt::format("kiln schedule 1\n{}", schedule), "schedule");
  return generate(*tile::lower(planner::plan(problem, said)), *problem.machine.gpu);
}

class Architecture : public ::testing::TestWithParam<const char*> {};

TEST_P(Architecture, CompilesEverySampleWithNoSpills) {
  std::map<std::string, std::string> programs = {{"matmul in bf16", sample("matmul", "bf16")},
                                                 {"matmul in i8", sample("matmul", "i8")},
                                                 {"matmul in f64", sample("matmul", "f64")}};
  for (const auto& entry : std::filesystem::directory_iterator(kPrograms))
    programs[entry.path().stem()] = sample(entry.path().stem().string());
  ASSERT_GT(programs.size(), 15);
  const targets::Gpu gpu = typical_gpu(GetParam());
  for (const auto& [name, text] : programs) {
    const planner::Problem problem = problem_of(text, gpu);
    const Object object = build_object(*tile::lower(planner::plan(problem, {})), gpu);
    for (const kiln::codegen::KernelUsage& usage : usage_of(object, problem.typical)) {
      EXPECT_EQ(usage.spill_bytes, 0) << name;
      EXPECT_LE(usage.shared_bytes, gpu.shared_bytes) << name;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Codegen, Architecture,
                         ::testing::Values("sm_75", "sm_80", "sm_89", "sm_90", "sm_120"),
                         [](const auto& info) { return info.param; });

TEST(Codegen, DoesNotSpillWhenSizesComeWithEachCall) {
  const targets::Gpu gpu = typical_gpu("sm_90");
  for (const auto& [name, type] : {std::pair("matmul", "f32"),
                                   {"matmul", "bf16"},
                                   {"matmul", "i8"},
                                   {"attention_bf16", "f32"},
                                   {"softmax", "f32"}}) {
    planner::Problem problem = problem_of(sample(name, type), gpu);
    std::ranges::fill(problem.fixed, std::nullopt);
    const Object object = build_object(*tile::lower(planner::plan(problem, {})), gpu);
    for (const kiln::codegen::KernelUsage& usage : usage_of(object, problem.typical))
      EXPECT_EQ(usage.spill_bytes, 0) << name << " in " << type;
    if (std::string_view(type) == "bf16") {
      EXPECT_THAT(object.generated.source, Not(HasSubstr("pack<"))) << "a factor misses ldmatrix";
    }
  }
}

TEST(Codegen, UsesTensorCoresOnlyWhereTheyAreExactOrAskedFor) {
  targets::Gpu gpu = typical_gpu("sm_80");
  for (const char* type : {"f16", "bf16", "i8"})
    EXPECT_THAT(generated(problem_of(sample("matmul", type), gpu)).source, HasSubstr("mma.sync"));
  EXPECT_THAT(generated(problem_of(sample("matmul"), gpu)).source, Not(HasSubstr("mma.sync")));
  gpu.tf32 = true;
  EXPECT_THAT(generated(problem_of(sample("matmul"), gpu)).source, HasSubstr("tf32"));
  EXPECT_THAT(generated(problem_of(sample("matmul", "f64"), gpu)).source, Not(HasSubstr("mma")));

  const std::string old =
      generated(problem_of(sample("matmul", "f16"), typical_gpu("sm_75"))).source;
  EXPECT_THAT(old, Not(HasSubstr("mma.sync")));
  EXPECT_THAT(old, Not(HasSubstr("cp.async")));
}

TEST(Codegen, FollowsBlocksWarpTilesAndStages) {
  const Generated code =
      generated(problem_of(sample("matmul", "bf16"), typical_gpu("sm_80")),
                "C.block(i, 128).block(j, 64).block(k, 32).tile(i, 64).tile(j, 32).unroll(k, 5)"
                ".parallel(i, j)");
  ASSERT_EQ(code.call.size(), 1);
  EXPECT_EQ(as_integer(code.call[0].blocks), 8 * 16);
  EXPECT_EQ(code.call[0].threads, 4 * 32);
  EXPECT_EQ(code.call[0].shared_bytes, 5 * (128 + 64) * 32 * 2);
}

TEST(Codegen, SplitsALongProductWithFewResults) {
  const Generated code = generated(problem_of(sample("matmul", "bf16"), typical_gpu("sm_80"),
                                              {{"M", 64}, {"N", 64}, {"K", 16384}}));
  ASSERT_EQ(code.call.size(), 2);
  EXPECT_GE(as_integer(code.call[0].blocks), 32);
}

TEST(Codegen, SplitsAScanOnlyIfItHasFewRows) {
  const std::string scan =
      "size M, N\ninput X: f32[M, N]\nindex i < M, j < N\nY(i, j) = cumsum(j, X(i, j))\noutput Y";
  const targets::Gpu gpu = typical_gpu("sm_80");
  const Generated one = generated(problem_of(scan, gpu, {{"M", 1}, {"N", 1 << 24}}));
  ASSERT_EQ(one.call.size(), 3);
  EXPECT_GE(as_integer(one.call[0].blocks), gpu.multiprocessors);
  EXPECT_GE(as_integer(one.call[2].blocks), gpu.multiprocessors);
  EXPECT_EQ(generated(problem_of(scan, gpu, {{"M", 512}, {"N", 1 << 16}})).call.size(), 1);
}

TEST(Codegen, SharesOutTheKeysWhenDecoding) {
  const targets::Gpu gpu = typical_gpu("sm_80");
  const Generated code = generated(problem_of(testing::decoding(65536, "bf16"), gpu));
  // The keys and the values are each read by one kernel.
  for (const int argument : {1, 2}) {
    const auto reads = [&](const Launch& launch) {
      return std::ranges::any_of(launch.parameters, [&](const Parameter& parameter) {
        return parameter.kind == Parameter::Kind::argument && parameter.number == argument;
      });
    };
    ASSERT_EQ(std::ranges::count_if(code.call, reads), 1);
    EXPECT_GE(as_integer(std::ranges::find_if(code.call, reads)->blocks), gpu.multiprocessors);
  }
  EXPECT_EQ(code.call.size(), 2);
  EXPECT_EQ(generated(problem_of(testing::decoding(128, "bf16"), gpu)).call.size(), 1);
}

TEST(Codegen, SharesOutScattersOfNarrowTypes) {
  for (const char* type : {"f16", "i16", "u8"}) {
    const std::string text = fmt::format(
        "input Base: {0}[1000]\ninput At: i32[1000000]\ninput X: {0}[1000000]\n"
        "index n < 1000000\nY = scatter_max(Base, {{At(n)}}, X(n))\noutput Y in Base",
        type);
    const Generated code = generated(problem_of(text, typical_gpu("sm_80")));
    EXPECT_GE(as_integer(code.call.back().blocks), 108) << type;
    EXPECT_THAT(code.source, HasSubstr("atomic_max(")) << type;
  }
}

// The counters are taken with few rows, and hold for as many of these blocks as there are.
TEST(Codegen, GivesANormsBlocksSixteenRowsOnEveryGpu) {
  for (const char* architecture : {"sm_80", "sm_89", "sm_90", "sm_120"}) {
    const Generated code =
        generated(problem_of(sample("add_layernorm"), typical_gpu(architecture)));
    ASSERT_EQ(code.call.size(), 1);
    EXPECT_EQ(as_integer(code.call[0].blocks), 4096 / 16) << architecture;
    EXPECT_THAT(code.source, HasSubstr("gain_tile_")) << architecture;
  }
}

// Y is the sum of `count` scalars, by way of a stage for each hundred.
std::string sum_of_inputs(int count) {
  std::string text;
  std::string total = "Y() = 0";
  for (int first = 0; first < count; first += 100) {
    std::string part = fmt::format("P{}() = 0", first);
    for (int n = first; n < std::min(first + 100, count); ++n) {
      text += fmt::format("input x{}: i32[1]\n", n);
      part += fmt::format(" + x{}(0)", n);
    }
    text += part + "\n";
    total += fmt::format(" + P{}()", first);
  }
  return text + total + "\noutput Y\n";
}

TEST(Codegen, RefusesAKernelWithTooManyParameters) {
  const targets::Gpu gpu = typical_gpu("sm_80");
  const std::string inlined =
      "P0.inlined()\nP100.inlined()\nP200.inlined()\nP300.inlined()\n"
      "P400.inlined()\nP500.inlined()";
  const Generated most = generated(problem_of(sum_of_inputs(511), gpu), inlined);
  ASSERT_EQ(most.call.size(), 1);
  EXPECT_EQ(most.call[0].parameters.size(), 512);
  EXPECT_NE(compile_source(most.source, 80).cubin, "");

  const planner::Problem more = problem_of(sum_of_inputs(512), gpu);
  EXPECT_THAT(
      [&] { generated(more, inlined); },
      ::testing::Throws<Error>(::testing::AllOf(
          ::testing::Property(&Error::code, ErrorCode::resource),
          ::testing::Property(&Error::what, HasSubstr("computes Y needs more than the 512")))));
  EXPECT_GT(generated(more, "P0.in_memory()").call.size(), 1);
}

TEST(Codegen, KeepsTheScoresOfAttentionInRegisters) {
  const Generated code = generated(problem_of(sample("attention_bf16"), typical_gpu("sm_80")));
  ASSERT_EQ(code.call.size(), 1);
  EXPECT_EQ(as_integer(code.workspace_bytes), 0);
  // A block of Q, and two each of K and V.
  EXPECT_EQ(code.call[0].shared_bytes, 5 * 64 * 64 * 2);
}

class Counted : public ::testing::Test {
 protected:
  void SetUp() override {
    gpu_ = testing::gpu_here();
    // With few processors, a small problem gets the blocks of a large one.
    gpu_.multiprocessors = 2;
    take_ = reinterpret_cast<decltype(take_)>(
        dlsym(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), "kilnSimulatorTakeCounters"));
    if (take_ == nullptr) GTEST_SKIP() << "only the simulated GPU counts";
  }

  // Also sets `argument_bytes`.
  simulator::Counters run(std::string_view text, const Values& values, bool fixed = true) {
    planner::Problem problem = problem_of(text, gpu_, values);
    if (!fixed) std::ranges::fill(problem.fixed, std::nullopt);
    const ir::Program& program = *problem.program;
    std::vector<DeviceArray> arrays;
    argument_bytes = 0;
    const auto add = [&](const ir::TensorInfo& tensor) {
      std::vector<std::int64_t> shape;
      for (const ir::Expr& extent : tensor.shape)
        shape.push_back(evaluate_size(extent, problem.typical));
      const DeviceArray& array = arrays.emplace_back(kGpu, tensor.type, shape);
      argument_bytes += static_cast<double>(array.element_count() * size_of(tensor.type));
    };
    for (int input = 0; input < program.input_count; ++input) add(program.tensors[input]);
    add(program.tensors[program.outputs[0].tensor]);
    const std::vector<Buffer> inputs(arrays.begin(), arrays.end() - 1);
    const Kernel kernel = jit::build_kernel(problem, planner::plan(problem, {}),
                                            kiln::codegen::CudaBackend(gpu_), kGpu);

    simulator::Counters counters;
    synchronize(kGpu);
    take_(&counters);
    kernel(inputs, {arrays.back()});
    synchronize(kGpu);
    take_(&counters);
    return counters;
  }

  [[nodiscard]] bool has_tensor_cores() const { return gpu_.capability >= 80; }
  void allow_tf32() { gpu_.tf32 = true; }

  double argument_bytes = 0;

 private:
  targets::Gpu gpu_;
  decltype(&kilnSimulatorTakeCounters) take_ = nullptr;
};

// Every request counts, as if there were no cache.
TEST_F(Counted, StreamsMoveTheirLeastBytes) {
  for (const auto& [name, values] : std::map<std::string, Values>{{"cos_cos", {{"N", 1 << 16}}},
                                                                  {"softmax", {{"M", 64}}},
                                                                  {"add_layernorm", {{"M", 64}}}}) {
    const simulator::Counters counters = run(sample(name), values);
    const auto sectors = static_cast<double>(counters.load_sectors + counters.store_sectors);
    EXPECT_LE(sectors * kSectorBytes, 1.05 * argument_bytes) << name;
    EXPECT_EQ(counters.load_bytes, counters.load_requests * 32 * 16) << name;
    EXPECT_EQ(counters.store_bytes, counters.store_requests * 32 * 16) << name;
  }
}

TEST_F(Counted, VectorsStayWholeWhenSizesComeWithEachCall) {
  for (const auto& [name, values] : std::map<std::string, Values>{
           {"cos_cos", {{"N", 1 << 14}}}, {"matmul", {{"M", 128}, {"N", 128}, {"K", 32}}}}) {
    const simulator::Counters counters = run(sample(name), values, false);
    EXPECT_EQ(counters.load_bytes, counters.load_requests * 32 * 16) << name;
    EXPECT_EQ(counters.store_bytes, counters.store_requests * 32 * 16) << name;
  }
}

// A tile of 16 by 64 has 1.41 times as much with its halo. Threads on their own request 4 times or
// more.
TEST_F(Counted, AStencilRequestsEachTileOnce) {
  for (const char* term :
       {"X(y + r, x + s)", "where(y + r >= 2 && x + s >= 2, X(y + r - 2, x + s - 2), 0)",
        "X(clamp(y + r - 2, 0, 131), clamp(x + s - 2, 0, 259))"}) {
    for (const int side : {3, 5}) {
      const simulator::Counters counters =
          run(fmt::format("input X: f32[132, 260]\nindex y < 128, x < 256, r < {0}, s < {0}\n"
                          "Y(y, x) = sum({{r, s}}, {1})\noutput Y",
                          side, term),
              {});
      EXPECT_LE(counters.load_bytes, 1.5 * 128 * 256 * 4) << side << " of " << term;
    }
  }
}

// The weights are never stored in a wider type, and are requested once, several at a time.
TEST_F(Counted, QuantisedWeightsAreReadAsTheyLie) {
  constexpr std::int64_t kWeights = std::int64_t{64} * 4096;
  const std::string nibbles =
      "size M\ninput W: u8[M, 2048]\ninput scale: f32[M, 32]\ninput x: f32[4096]\n"
      "index i < M, k < 4096\n"
      "y(i) = sum(k, (((W(i, k / 2) >> k % 2 * 4) & 15) - 8) * scale(i, k / 128) * x(k))\noutput y";
  for (const auto& [text, bytes] :
       {std::pair(sample("gemv_int8"), kWeights), {nibbles, kWeights / 2}}) {
    const simulator::Counters counters = run(text, {{"M", 64}});
    EXPECT_LE(counters.store_bytes, 4 * 64 * 4);
    // A thread's four rows share their floats of x, and one scale serves 16 weights.
    EXPECT_LE(counters.load_bytes, bytes + kWeights + kWeights / 4 + 4096);
    EXPECT_GE(counters.load_bytes, counters.load_requests * 32 * 8);
  }
}

TEST_F(Counted, AHistogramCountsInSharedMemory) {
  const simulator::Counters counters =
      run("input X: u8[65536]\nindex n < 65536, b < 256\nZ(b) = 0\n"
          "Y = scatter_add(Z, {X(n)}, 1)\noutput Y",
          {});
  EXPECT_EQ(counters.load_requests, 65536 / (32 * 16));
  EXPECT_LE(counters.store_requests, 65536 / 32 / 10);
}

TEST_F(Counted, FactorsThatLdmatrixCannotTransposeHaveNoBankConflicts) {
  if (!has_tensor_cores()) GTEST_SKIP() << "this GPU has no mma.sync of these shapes";
  allow_tf32();
  for (const char* type : {"i8", "f32"}) {
    const simulator::Counters counters =
        run(sample("matmul", type), {{"M", 256}, {"N", 128}, {"K", 256}});
    EXPECT_EQ(counters.tensor_operations, 2 * 256 * 128 * 256) << type;
    EXPECT_EQ(counters.bank_conflicts, 0) << type;
  }
}

TEST_F(Counted, NarrowProductsRunOnTensorCoresWithNoBankConflicts) {
  if (!has_tensor_cores()) GTEST_SKIP() << "this GPU has no mma.sync of these shapes";
  const simulator::Counters product =
      run(sample("matmul", "bf16"), {{"M", 256}, {"N", 128}, {"K", 256}});
  EXPECT_EQ(product.tensor_operations, 2 * 256 * 128 * 256);
  EXPECT_EQ(product.bank_conflicts, 0);

  // Of the 8 blocks of scores, the mask leaves 6.
  const simulator::Counters attention = run(sample("attention_bf16"), {{"Heads", 1}, {"T", 256}});
  EXPECT_EQ(attention.tensor_operations, 6 * 2 * 2 * 128 * 64 * 64);
  EXPECT_EQ(attention.bank_conflicts, 0);
}

}  // namespace
}  // namespace kiln::cuda
