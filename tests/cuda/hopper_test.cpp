// The route through TMA and wgmma. HopperCode only compiles; Hopper needs an sm_90 to run on.
#include <dlfcn.h>
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <set>

#include "codegen/cuda/usage.h"
#include "jit/compile.h"
#include "targets/cuda.h"
#include "tests/common/scratch.h"
#include "tests/cuda/trials.h"
#include "tests/simulator/counters.h"
#include "tile/lower.h"

namespace kiln::testing {
namespace {

using planner::Choices;
using planner::Plan;
using planner::Problem;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr Device kGpu = Device::cuda();
const targets::Gpu kH100 = cuda::typical_gpu("sm_90");

Plan plan_of(const Problem& problem, std::string_view schedule, const Choices& choices = {}) {
  return planner::plan(problem, schedules::parse_directives(schedule, "schedule"), choices);
}

cuda::Generated generated(const Problem& problem, std::string_view schedule) {
  return cuda::generate(*tile::lower(plan_of(problem, schedule)), *problem.machine.gpu);
}

// Every setting of the knobs but for splits, which have a test of their own.
void add_space(const Problem& problem, std::string_view schedule, const Choices& choices,
               std::vector<Plan>& plans) {
  const Plan plan = plan_of(problem, schedule, choices);
  for (const planner::Knob& knob : plan.knobs) {
    const auto is = [&](std::string_view word) {
      return knob.name.find(word) != std::string::npos;
    };
    if (choices.contains(knob.name) || !(is(".block.") || is(".warpgroups") || is(".stages")))
      continue;
    for (const std::int64_t option : knob.options) {
      Choices more = choices;
      more[knob.name] = option;
      add_space(problem, schedule, more, plans);
    }
    return;
  }
  plans.push_back(plan);
}

// The default, and then plans spread over the tuner's space: `count` in all, or with 0 every one.
std::vector<Plan> search_space(const Problem& problem, std::string_view schedule,
                               std::size_t count) {
  std::vector<Plan> plans;
  add_space(problem, schedule, {}, plans);
  std::shuffle(plans.begin() + 1, plans.end(), Random(GTEST_FLAG_GET(random_seed)));
  if (count > 0 && count < plans.size()) plans.resize(count);
  return plans;
}

// Empty if there is no nvdisasm: beside the oracles, in the toolkit or on the path.
std::string machine_code(const cuda::Object& object, const std::string& function) {
  const ScratchFolder folder;
  folder.write("code.cubin", object.binary.cubin);
  const auto oracles = std::filesystem::canonical("/proc/self/exe").replace_filename("../oracles");
  const std::string command = fmt::format(
      "cd '{}' && PATH='{}':$PATH:/usr/local/cuda/bin nvdisasm -c code.cubin >code.txt 2>/dev/null",
      folder.path(), oracles.string());
  if (std::system(command.c_str()) != 0) return "";
  const std::string text = folder.read("code.txt");
  const std::size_t start = text.find(".text." + function + ":");
  return text.substr(start, text.find(".section", start) - start);
}

// Whether the opcode stands between a label and a branch back to it. The branches after the last
// EXIT come back from waits that were moved out of line, and close no loop.
bool is_in_a_loop(const std::string& code, std::string_view opcode) {
  for (std::size_t at = 0; (at = code.find("`(.L_", at + 1)) < code.rfind("EXIT");) {
    const std::string label = code.substr(at + 2, code.find(')', at) - at - 2);
    if (code.find(opcode, code.find(label + ":")) < at) return true;
  }
  return false;
}

// ptxas notes each fence or wait that it adds, and each wgmma that it serialises, by a code C75xx.
void expect_clean(const cuda::Object& object, const Problem& problem) {
  EXPECT_THAT(object.binary.log, Not(HasSubstr("(C75")));
  EXPECT_THAT(object.binary.log, Not(HasSubstr("Performance Loss")));
  const std::string& source = object.generated.source;
  const std::vector<codegen::KernelUsage> usage = usage_of(object, problem.typical);
  for (std::size_t n = 0; n < object.generated.call.size(); ++n) {
    const codegen::KernelUsage& used = usage[object.generated.binding.size() + n];
    if (object.generated.call[n].maps.empty()) continue;
    EXPECT_EQ(used.spill_bytes, 0);
    EXPECT_LE(used.shared_bytes, kH100.shared_bytes);
    // Consumers that ask for more registers than their block started with would wait for ever.
    const std::size_t take = source.find("  take_registers<", source.find(used.function));
    if (take == std::string::npos) continue;
    const int wanted = std::stoi(source.substr(source.find('<', take) + 1, 3));
    EXPECT_GE(used.registers * used.threads, 128 * 24 + (used.threads - 128) * wanted);
  }
}

void expect_machine_code(std::string_view text, const Values& sizes, std::string_view schedule,
                         std::size_t count) {
  const Problem problem = problem_of(text, kH100, sizes);
  for (const Plan& plan : search_space(problem, schedule, count)) {
    SCOPED_TRACE(to_text(plan.named));
    const cuda::Object object = cuda::build_object(*tile::lower(plan), kH100);
    ASSERT_EQ(object.generated.call.size(), 1);
    ASSERT_TRUE(object.generated.uses_maps());
    expect_clean(object, problem);
    const std::string code = machine_code(object, object.generated.call[0].function);
    if (code.empty() && std::getenv("CI") == nullptr) GTEST_SKIP() << "there is no nvdisasm";
    ASSERT_FALSE(code.empty()) << "there is no nvdisasm, which scripts/oracles installs";
    EXPECT_TRUE(is_in_a_loop(code, "HGMMA"));
    EXPECT_TRUE(is_in_a_loop(code, "UTMALDG"));
    EXPECT_THAT(code, Not(HasSubstr(" HMMA")));
    EXPECT_THAT(code, Not(HasSubstr("BRA.U.ANY"))) << "a copy loops over the warp's lanes";
  }
}

const Values kSquare = {{"M", 4096}, {"K", 4096}, {"N", 4096}};

void expect_machine_code(std::size_t count) {
  expect_machine_code(sample("matmul", "bf16"), kSquare, "C.tile(k, 64)", count);
  expect_machine_code(sample("linear_gelu", "f16"), {{"M", 8192}}, "H.tile(k, 64)", 1);
  for (const int width : {64, 128})
    expect_machine_code(sample("attention_bf16"), {{"T", 2048}, {"D", width}}, "O.tile(j, 64)",
                        count);
}

TEST(HopperCode, HasTmaAndWgmmaInItsLoopsAndNoSpillOrRepair) { expect_machine_code(2); }
TEST(HopperCode, DISABLED_HasThemAllOverTheSearchSpace) { expect_machine_code(0); }

TEST(HopperCode, LeavesRegistersForItsWidestInstruction) {
  expect_machine_code(sample("matmul", "bf16"), kSquare,
                      "C.block(i, 64).block(j, 256).tile(j, 256).tile(k, 64).unroll(k, 2)", 1);
}

TEST(HopperCode, IsTheDefaultThatAScheduleOrTheTunerCanLeave) {
  for (const std::string& text : {sample("matmul", "bf16"), sample("attention_bf16")}) {
    const auto knobs_for_it = [&](const targets::Gpu& gpu) {
      std::vector<planner::Knob> knobs = plan_of(problem_of(text, gpu), "").knobs;
      std::erase_if(knobs, [](const auto& knob) { return !knob.name.ends_with(".wgmma"); });
      return knobs;
    };
    const Problem problem = problem_of(text, kH100);
    EXPECT_TRUE(generated(problem, "").uses_maps());
    targets::Gpu refused = kH100;
    refused.warpgroups = false;
    EXPECT_EQ(knobs_for_it(refused).size(), 0);
    EXPECT_EQ(knobs_for_it(cuda::typical_gpu("sm_100")).size(), 0);
    ASSERT_EQ(knobs_for_it(kH100).size(), 1);
    const std::string tuned =
        to_text(plan_of(problem, "", {{knobs_for_it(kH100)[0].name, 0}}).numbered);
    EXPECT_FALSE(generated(problem, tuned).uses_maps());
    EXPECT_EQ(to_text(plan_of(problem, tuned).numbered), tuned);
  }
}

// Each option of each of these knobs gives code of its own, and text that plans back to it.
TEST(HopperCode, OffersTheTunerEveryStructuralChoice) {
  const auto expect_knobs = [](const Problem& problem, const Choices& base,
                               const std::vector<std::string>& names) {
    const std::vector<planner::Knob> knobs = plan_of(problem, "", base).knobs;
    for (const std::string& name : names) {
      const auto knob =
          std::ranges::find_if(knobs, [&](auto& each) { return each.name.ends_with("." + name); });
      ASSERT_NE(knob, knobs.end()) << name;
      std::set<std::pair<std::string, std::int64_t>> kernels;
      for (const std::int64_t option : knob->options) {
        Choices choices = base;
        choices[knob->name] = option;
        const std::string text = to_text(plan_of(problem, "", choices).numbered);
        EXPECT_EQ(to_text(plan_of(problem, text).numbered), text);
        const cuda::Generated code = generated(problem, text);
        kernels.emplace(code.source, code.call[0].shared_bytes);
      }
      // Shared memory may be too small for the deepest pipeline.
      EXPECT_GE(kernels.size(), knob->options.size() - (name == "stages" ? 1 : 0)) << name;
    }
  };
  const std::string product = sample("matmul", "bf16");
  const targets::Gpu ampere = cuda::typical_gpu("sm_80");
  expect_knobs(problem_of(product, kH100, kSquare), {},
               {"wgmma", "stages", "persistent", "cluster"});
  expect_knobs(problem_of(product, ampere, kSquare), {},
               {"rows", "columns", "stages", "persistent"});
  expect_knobs(problem_of(product, kH100, {{"M", 128}, {"N", 256}, {"K", 8192}}), {}, {"split"});
  expect_knobs(problem_of(sample("attention_bf16"), ampere, {{"Heads", 64}}), {},
               {"warps", "persistent"});
  expect_knobs(problem_of(decoding(16384, "bf16"), ampere), {}, {"split"});
}

TEST(HopperCode, FollowsTilesStagesAndWarpgroups) {
  const Problem problem = problem_of(sample("matmul", "bf16"), kH100, kSquare);
  const cuda::Launch usual = generated(problem, "C.tile(k, 64)").call.at(0);
  EXPECT_EQ(usual.threads, 3 * 128);
  EXPECT_EQ(as_integer(usual.blocks), kH100.multiprocessors);
  EXPECT_EQ(usual.shared_bytes, 4 * ((128 + 256) * 64 * 2 + 16));

  const cuda::Launch small =
      generated(problem, "C.block(i, 128).block(j, 128).tile(i, 128).tile(k, 64).unroll(k, 3)")
          .call.at(0);
  EXPECT_EQ(small.threads, 2 * 128);
  EXPECT_EQ(as_integer(small.blocks), 2 * kH100.multiprocessors);
  EXPECT_EQ(small.shared_bytes, 3 * ((128 + 128) * 64 * 2 + 16));
}

std::string product_of(std::string_view a, std::string_view sizes = "M = 136, N = 200, K = 168") {
  return fmt::format(
      "size {}\ninput A: bf16[M + 8, K + 8]\ninput B: bf16[K + 8, N]\nindex i < M, j < N, k < K\n"
      "C(i, j) = sum(k, {} * B(k, j))\noutput C\n",
      sizes, a);
}

const std::vector<std::string> kOutOfReach = {product_of("A(i, k)", "M = 136, N = 200, K = 100"),
                                              product_of("A(i, k + 1)"), product_of("A(M - i, k)"),
                                              product_of("cast(bf16, relu(A(i, k)))"),
                                              product_of("cast(bf16, where(k > 2, A(i, k), 0))")};

TEST(HopperCode, FallsBackToMmaSync) {
  for (const std::string& text : kOutOfReach) {
    const std::string source = generated(problem_of(text, kH100), "C.tile(k, 64)").source;
    EXPECT_THAT(source, ::testing::AllOf(HasSubstr("mma.sync"), Not(HasSubstr("wgmma")))) << text;
  }
  const Problem older = problem_of(sample("matmul", "bf16"), cuda::typical_gpu("sm_89"), kSquare);
  const cuda::Object object =
      cuda::build_object(*tile::lower(plan_of(older, "C.tile(k, 64)")), *older.machine.gpu);
  EXPECT_THAT(object.generated.source, HasSubstr("mma.sync"));
  EXPECT_EQ(usage_of(object, older.typical).at(0).spill_bytes, 0);
}

// Sums of small integers are exact. A result of 16 bits may have been rounded on the way too.
std::int64_t count_differences(const Array& actual, const Array& expected) {
  const DType type = expected.type();
  const double tolerance = type == f32 ? 0 : 1.0 / 128;
  std::int64_t count = 0;
  for (std::int64_t n = 0; n < expected.element_count(); ++n) {
    const auto at = [&](const Array& array) { return element(array, n); };
    count +=
        std::abs(at(actual) - at(expected)) <= tolerance * (std::abs(at(expected)) + 2) ? 0 : 1;
  }
  return count;
}

class Hopper : public ::testing::Test {
 protected:
  void SetUp() override {
    gpu = gpu_here();
    if (gpu.capability != 90) GTEST_SKIP() << "this GPU is not sm_90";
    // So that each block takes several turns.
    gpu.multiprocessors = 2;
  }

  // With `count` as for search_space(). The interpreter has time for only some of the results, so
  // all are compared with the CPU's too.
  void check(const std::string& text, std::string_view schedule, std::size_t count = 1,
             bool by_wgmma = true) {
    const RandomProgram source = with_inputs(text, random);
    const Problem problem = problem_of(text, gpu);
    std::optional<Array> expected;
    const auto inspect = [&](const Array& result) {
      if (!expected) {
        const std::vector<Buffer> inputs(source.inputs.begin(), source.inputs.end());
        const Buffer output = expected.emplace(result.type(), result.shape());
        compile(parse(text), Device::cpu(), {.threads = 1})(inputs, {output});
      }
      EXPECT_EQ(count_differences(result, *expected), 0);
    };
    for (const Plan& plan : search_space(problem, schedule, count)) {
      SCOPED_TRACE(text + to_text(plan.named));
      const cuda::Object object = cuda::build_object(*tile::lower(plan), gpu);
      EXPECT_EQ(object.generated.uses_maps(), by_wgmma);
      expect_clean(object, problem);
      const Kernel kernel = jit::load_kernel(problem, pack(object), kGpu);
      EXPECT_GT(check_call(kernel, problem, source, random, {.inspect = inspect}), 0);
    }
  }

  void check_products(std::size_t count);
  void check_attention(std::size_t count);

  targets::Gpu gpu;
  Random random{static_cast<std::uint64_t>(GTEST_FLAG_GET(random_seed))};
};

void Hopper::check_products(std::size_t count) {
  const std::array epilogues = {"Y(b, i, j) = C(b, i, j)", "Y(b, j, i) = max(C(b, i, j), j)",
                                "Y(b, i, j) = cast(bf16, gelu_tanh(C(b, i, j) / 32 + bias(j)))",
                                "Y(b, i, j) = cast(f16, C(b, i, j) * bias(j))"};
  for (int flips = 0; flips < 4; ++flips) {
    const bool flips_a = flips % 2 == 1;
    const bool flips_b = flips / 2 == 1;
    check(fmt::format("size M = {0}, N = {1}, K = {2}\ninput A: {3}[2, {4}]\ninput B: {3}[2, {5}]\n"
                      "input bias: f32[N]\nindex b < 2, i < M, j < N, k < K\n"
                      "C(b, i, j) = sum(k, A(b, {6}) * B(b, {7}))\n{8}\noutput Y\n",
                      flips_a ? 264 : 261, flips_b ? 267 : 280, flips == 1 ? 331 : 328,
                      flips_a == flips_b ? "bf16" : "f16", flips_a ? "K, M" : "M, K",
                      flips_b ? "N, K" : "K, N", flips_a ? "k, i" : "i, k",
                      flips_b ? "j, k" : "k, j", epilogues[flips]),
          "C.tile(k, 64)", count);
  }
}

std::string attention(int queries, int keys, int width, std::string_view mask) {
  return fmt::format(
      "size T = {}, U = {}, D = {}\ninput Q: bf16[2, T, D]\ninput K: bf16[2, U, D]\n"
      "input V: bf16[2, U, D]\nindex h < 2, i < T, j < U, d < D, e < D\n"
      "S(h, i, j) = where({}, sum(d, Q(h, i, d) * K(h, j, d)) / 16, -inf)\n"
      "top(h, i) = max_over(j, S(h, i, j))\nE(h, i, j) = exp(S(h, i, j) - top(h, i))\n"
      "total(h, i) = sum(j, E(h, i, j))\nP(h, i, j) = cast(bf16, E(h, i, j) / total(h, i))\n"
      "O(h, i, e) = cast(bf16, sum(j, P(h, i, j) * V(h, j, e)))\noutput O\n",
      queries, keys, width, mask);
}

void Hopper::check_attention(std::size_t count) {
  std::string causal = sample("attention_bf16");
  const std::string_view sizes = "Heads = 12, T = 1024";
  check(causal.replace(causal.find(sizes), sizes.size(), "Heads = 2, T = 300"), "O.tile(j, 64)",
        count);
  check(attention(150, 333, 128, "true"), "O.tile(j, 64)", count);
  check(attention(200, 200, 40, "j >= i"), "O.tile(j, 64)", count == 0 ? 0 : 1);
}

TEST_F(Hopper, MultipliesEveryTransposeInRaggedBatchesWithEpilogues) { check_products(2); }
TEST_F(Hopper, StreamsAttention) { check_attention(2); }
TEST_F(Hopper, DISABLED_MultipliesAllOverTheSearchSpace) { check_products(0); }
TEST_F(Hopper, DISABLED_StreamsAttentionAllOverTheSearchSpace) { check_attention(0); }

TEST_F(Hopper, KeepsTheSumsOfASingleWideBlockInRegisters) {
  std::string text = sample("attention_bf16");
  const std::string_view sizes = "Heads = 12, T = 1024, D = 64";
  check(text.replace(text.find(sizes), sizes.size(), "Heads = 1, T = 64, D = 128"),
        "O.tile(j, 64)");
}

// The tensors go on past the last term, with values that must not be counted.
TEST_F(Hopper, TakesSlicesAndParts) {
  check(product_of("A(i + 3, k + 8)"), "C.tile(k, 64)");
  check(product_of("A(i, k)", "M = 72, N = 64, K = 40"), "C.tile(k, 64)");
  // The last part is empty.
  check(product_of("A(i, k)", "M = 72, N = 64, K = 328"), "C.tile(k, 64).split(k, 4)");
}

TEST_F(Hopper, SharesOperandsWithinClusters) {
  gpu.multiprocessors = 5;
  const std::string text = product_of("A(i, k)", "M = 500, N = 200, K = 328");
  for (const std::string launch : {"cluster(i, 2)", "cluster(j, 2).transient()", "cluster(i, 4)"}) {
    const std::string schedule = "C.block(i, 64).block(j, 128).tile(k, 64)." + launch;
    EXPECT_THAT(generated(problem_of(text, gpu), schedule).source, HasSubstr("  multicast_box<"));
    check(text, schedule);
  }
  const std::string full = attention(256, 333, 64, "true");
  EXPECT_THAT(generated(problem_of(full, gpu), "O.cluster(i, 2)").source,
              HasSubstr("  multicast_box<"));
  check(full, "O.cluster(i, 2)");
}

// A block would wait for ever for a partner that is not there, or that takes fewer trips.
TEST(HopperCode, FormsNoClusterThatCouldNotKeepStep) {
  const auto is_clustered = [](const std::string& text, std::string_view schedule) {
    return generated(problem_of(text, kH100), schedule).source.find("__cluster_dims__") !=
           std::string::npos;
  };
  const std::string_view halves = "C.block(i, 64).tile(k, 64).cluster(i, 2)";
  EXPECT_TRUE(is_clustered(product_of("A(i, k)", "M = 256, N = 64, K = 64"), halves));
  EXPECT_FALSE(is_clustered(product_of("A(i, k)", "M = 192, N = 64, K = 64"), halves));
  EXPECT_FALSE(is_clustered(attention(512, 512, 64, "j <= i"), "O.cluster(i, 2)"));
  EXPECT_FALSE(is_clustered(attention(512, 512, 64, "true"), "O.cluster(h, 2)"));
}

TEST_F(Hopper, CoversAWideGridWhoseLastBandIsLow) {
  const std::string text = product_of("A(i, k)", "M = 600, N = 1096, K = 8");
  check(text, "C.block(i, 64).block(j, 64).tile(k, 64)");
}

TEST_F(Hopper, PadsAConvolutionByTheEdgeOfItsMap) {
  std::string text = sample("conv", "bf16");
  const std::string_view sizes = "Batch = 4, H = 56, W = 56, C = 64";
  check(text.replace(text.find(sizes), sizes.size(), "Batch = 1, H = 5, W = 56, C = 72"),
        "Padded.inlined()\nY.tile(c, 64)");
}

TEST_F(Hopper, ReducesAcrossWarpsAndReadsItsOwnMemory) {
  const std::string start =
      "size M = 136, N = 128, K = 192\ninput A: bf16[M, K]\ninput const B: bf16[K, N]\n"
      "index i < M, j < N, k < K\nC(i, j) = sum(k, cast(bf16, A(i, k) + 1) * B(k, j))\n";
  check(start + "Y(j) = max_over(i, C(i, j))\noutput Y\n",
        "C.tile(k, 64).stage_once(A).stage(B).fuse_into(Y)");
}

// Whether the products since the last call were larger than mma.sync's. Only the simulator knows.
std::optional<bool> ran_wgmma() {
  const auto take = reinterpret_cast<decltype(&kilnSimulatorTakeCounters)>(
      dlsym(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), "kilnSimulatorTakeCounters"));
  if (take == nullptr) return std::nullopt;
  simulator::Counters counters;
  take(&counters);
  return counters.tensor_operations > counters.tensor_instructions * 2 * 16 * 8 * 16;
}

// Rows that are not a multiple of 16 bytes apart, and no terms at all, go to the stand-in.
TEST_F(Hopper, DecidesAtEachCallWhetherTmaCanAddressTheOperands) {
  Problem problem = problem_of(product_of("A(i, k)"), gpu);
  std::ranges::fill(problem.fixed, std::nullopt);
  problem.strided = {true, false, false};
  const cuda::Object object =
      cuda::build_object(*tile::lower(plan_of(problem, "C.tile(k, 64)")), gpu);
  ASSERT_EQ(object.generated.call.size(), 2);
  EXPECT_TRUE(object.generated.call[1].is_fallback);
  expect_clean(object, problem);
  const Kernel kernel = jit::load_kernel(problem, pack(object), kGpu);
  const auto check_sizes = [&](const char* sizes, int gap_unit, bool by_wgmma) {
    const RandomProgram source = with_inputs(product_of("A(i, k)", sizes), random);
    ran_wgmma();
    EXPECT_GT(check_call(kernel, problem, source, random, {.gap_unit = gap_unit}), 0) << sizes;
    EXPECT_EQ(ran_wgmma().value_or(by_wgmma), by_wgmma) << sizes;
  };
  check_sizes("M = 136, N = 200, K = 168", 8, true);
  check_sizes("M = 1, N = 8, K = 8", 8, true);
  check_sizes("M = 70, N = 64, K = 61", 8, false);
  check_sizes("M = 70, N = 67, K = 64", 0, false);
  check_sizes("M = 70, N = 64, K = 0", 0, false);
}

TEST_F(Hopper, IsRightWhereItFallsBack) {
  check(kOutOfReach[0], "C.tile(k, 64)", 1, false);
  check(attention(136, 136, 64, "j <= i && i - j < 40"), "O.tile(j, 64)", 1, false);
}

// Maps hold addresses, and a graph holds its own copies of the maps.
TEST_F(Hopper, FollowsItsArgumentsAsTheyMove) {
  const Program program = parse(
      "input A: f16[64, 64]\ninput B: f16[64, 64]\nindex i < 64, j < 64, k < 64\n"
      "C(i, j) = sum(k, A(i, k) * B(k, j))\nS(i) = sum(j, C(i, j))\nY() = sum(i, S(i))\noutput Y");
  const Kernel kernel = compile(
      program, kGpu,
      {.schedule = parse_schedule("C.in_memory().tile(k, 64)\nS.in_memory()\nY.in_memory()")});
  // Ones, and then twos.
  std::vector<std::uint16_t> bits(std::size_t{3} * 4096, 0x4000);
  std::fill_n(bits.begin(), 4096, 0x3c00);
  DeviceArray both = DeviceArray::copy_of({bits.data(), f16, {std::ssize(bits)}}, kGpu);
  const auto matrix = [&](int start) {
    return Buffer(static_cast<std::uint16_t*>(both.data()) + start, f16, {64, 64},
                  {.device = kGpu});
  };
  DeviceArray y(kGpu, f32, {});
  for (const int start : {0, 4096, 0, 4096, 0, 4096 + 8}) {
    ran_wgmma();
    kernel({matrix(start), matrix(0)}, {y});
    Array total(f32, {});
    copy(y, total);
    EXPECT_EQ(total.values<float>()[0], 64 * 64 * 64 * (start == 0 ? 1 : 2));
    EXPECT_TRUE(ran_wgmma().value_or(true));
  }
  // Sixteen bytes of alignment need no copy.
  EXPECT_EQ(kernel.workspace_bytes({matrix(8), matrix(0)}, {y}),
            kernel.workspace_bytes({matrix(0), matrix(0)}, {y}));
}

}  // namespace
}  // namespace kiln::testing
