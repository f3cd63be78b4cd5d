// Attention with its default schedules: masks, keys that are not finite, and decoding.
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <kiln/kiln.h>

#include <cmath>

#include "codegen/cuda/backend.h"
#include "codegen/cuda/generate.h"
#include "jit/compile.h"
#include "planner/planner.h"
#include "schedules/directives.h"
#include "tests/cuda/trials.h"
#include "tests/programs/stored_masks.h"
#include "tile/lower.h"

namespace kiln::testing {
namespace {

using ::testing::HasSubstr;

// Runs the program, and gives its code. The interpreter has time for only part of a large result,
// so the elements that are not finite are counted as well.
cuda::Generated check(const RandomProgram& source, std::int64_t not_finite = 0,
                      std::string_view schedule = "", bool tf32 = false,
                      std::vector<double>* results = nullptr) {
  Random random(1);
  targets::Gpu gpu = gpu_here("", tf32);
  gpu.multiprocessors = 3;
  const planner::Problem problem = problem_of(source.text, gpu);
  const planner::Plan plan = planner::plan(problem, schedules::parse_directives(schedule, ""));
  SCOPED_TRACE(source.text + to_text(plan.named));
  const auto count = [&](const Array& result) {
    std::int64_t found = 0;
    for (std::int64_t n = 0; n < result.element_count(); ++n)
      found += std::isfinite(element(result, n)) ? 0 : 1;
    EXPECT_EQ(found, not_finite);
    for (std::int64_t n = 0; results != nullptr && n < result.element_count(); ++n)
      results->push_back(element(result, n));
  };
  const Kernel kernel = jit::build_kernel(problem, plan, codegen::CudaBackend(gpu), Device::cuda());
  EXPECT_GT(check_call(kernel, problem, source, random, {.inspect = count}), 0);
  return cuda::generate(*tile::lower(plan), gpu);
}

// A key late in its block spoils one column of the queries that see it, and nothing else.
void check_causal_library(DType type, std::string_view instruction) {
  constexpr std::int64_t kTokens = 300;
  constexpr std::int64_t kDepth = 64;
  const Tensor q = input("Q", type, {kTokens, kDepth});
  const Tensor k = input("K", type, {kTokens, kDepth});
  const Tensor v = input("V", type, {kTokens, kDepth});
  Random random(2);
  RandomProgram source =
      with_inputs(to_string(Program({q, k, v}, {attention(q, k, v, {.causal = true})})), random);
  set_element(source.inputs[2], 250 * kDepth + 7, std::nan(""));
  set_element(source.inputs[2], 290 * kDepth + 40, HUGE_VAL);
  const std::string code = check(source, (kTokens - 250) + (kTokens - 290)).source;
  EXPECT_THAT(code, HasSubstr(instruction));
  EXPECT_THAT(code, HasSubstr("= not_finite<"));
}

TEST(Attention, KeepsOutValuesThatAreNotFiniteOnTensorCores) {
  if (gpu_here().capability < 80 || gpu_here().capability == 90) GTEST_SKIP() << "not on mma.sync";
  check_causal_library(bf16, "MMA(\"m16n8k16");
  check_causal_library(f16, "MMA(\"m16n8k16");
}

TEST(HopperAttention, KeepsOutValuesThatAreNotFiniteOnWarpgroups) {
  if (gpu_here().capability != 90) GTEST_SKIP() << "this GPU is not sm_90";
  check_causal_library(bf16, "await_products<1>();");
}

// The keys end in the middle of a box: at a loaded length, or where a cache's offset puts it.
TEST(HopperAttention, StaysOnWarpgroupsWhereverAMaskEndsItsKeys) {
  if (gpu_here().capability != 90) GTEST_SKIP() << "this GPU is not sm_90";
  const Tensor q = input("Q", bf16, {136, 64});
  const Tensor k = input("K", bf16, {333, 64});
  const Tensor v = input("V", bf16, {333, 64});
  const Tensor length = input("L", i32, {});
  const Index j("j", 333);
  Tensor is_there("there");
  is_there(j) = j < length();
  Random random(4);
  RandomProgram padded = with_inputs(
      to_string(Program({q, k, v, length}, {attention(q, k, v, {.mask = is_there})})), random);
  padded.inputs[3].values<std::int32_t>()[0] = 150;
  set_element(padded.inputs[2], std::int64_t{150} * 64, std::nan(""));
  EXPECT_TRUE(check(padded).uses_maps());
  const Program cached({q, k, v}, {attention(q, k, v, {.causal = true})});
  EXPECT_TRUE(check(with_inputs(to_string(cached), random)).uses_maps());
}

// Both factors are in shared memory here, and the one that may be NaN is on either side.
void check_triangles(std::string_view type) {
  for (const bool transposes : {false, true}) {
    Random random(3);
    RandomProgram source = with_inputs(
        fmt::format(
            "input A: {0}[136, 136]\ninput B: {0}[136, 136]\nindex i < 136, j < 136, k < 136\n"
            "L(i, k) = where(k <= i, A(i, k), 0)\n"
            "C({1}) = sum(k, where(k <= i, L(i, k) * B(k, j), 0))\noutput C\n",
            type, transposes ? "j, i" : "i, j"),
        random);
    // Sums of these round. The interpreter does not allow for TF32.
    for (std::int64_t n = 0; type != "f32" && n < source.inputs[1].element_count(); ++n)
      set_element(source.inputs[1], n, element(source.inputs[1], n) * std::exp2(n % 23 - 14) / 3);
    std::vector<double> plain;
    if (type != "f32") check(source, 0, "L.in_memory()", false, &plain);
    set_element(source.inputs[1], 100 * 136 + 9, std::nan(""));
    std::vector<double> spoilt;
    EXPECT_THAT(check(source, 36, "L.in_memory()", type == "f32", &spoilt).source,
                HasSubstr("= not_finite<"));
    for (std::size_t n = 0; n < plain.size(); ++n)
      ASSERT_TRUE(std::isnan(spoilt[n]) || spoilt[n] == plain[n]) << n;
  }
}

TEST(Attention, GuardsAnyProductOnTensorCores) {
  if (gpu_here().capability < 80) GTEST_SKIP() << "this GPU has no mma.sync";
  check_triangles("bf16");
  check_triangles("f32");
}

TEST(HopperAttention, GuardsAnyProductOnWarpgroups) {
  if (gpu_here().capability != 90) GTEST_SKIP() << "this GPU is not sm_90";
  check_triangles("f16");
}

TEST(Attention, IsTrimmedByMasksThatAreStoredOrAdded) {
  for (const std::string& text : attention_with_stored_masks()) {
    Random random(2);
    RandomProgram source = with_inputs(text, random);
    source.inputs[3].values<std::int64_t>()[0] = 77;
    // A loop that went on to the last key would meet it.
    set_element(source.inputs[2], source.inputs[2].element_count() - 1, std::nan(""));
    check(source);
  }
}

// Groups of queries are streamed up to eight, and go to tensor cores beyond.
TEST(Attention, DecodesGroupsOfHeadsFromAPagedCacheInTwoKernels) {
  for (const int group : {1, 4, 8, 16}) {
    Random random(group);
    RandomProgram source = with_inputs(
        fmt::format(
            "input q: bf16[2, {0}, 64]\ninput K: bf16[90, 16, 64]\ninput V: bf16[90, 16, 64]\n"
            "input table: i32[2, 80]\ninput length: i32[2]\n"
            "index b < 2, g < {0}, j < 1280, d < 64, e < 64\n"
            "S(b, g, j) = where(j < length(b), "
            "sum(d, q(b, g, d) * K(table(b, j / 16), j % 16, d)) / sqrt(300), -inf)\n"
            "top(b, g) = max_over(j, S(b, g, j))\nE(b, g, j) = exp(S(b, g, j) - top(b, g))\n"
            "total(b, g) = sum(j, E(b, g, j))\nP(b, g, j) = cast(bf16, E(b, g, j) / total(b, g))\n"
            "O(b, g, e) = sum(j, P(b, g, j) * V(table(b, j / 16), j % 16, e))\noutput O\n",
            group),
        random);
    for (std::int32_t& page : source.inputs[3].values<std::int32_t>())
      page = static_cast<std::int32_t>(random() % 90);
    // Most parts of the first sequence are empty.
    source.inputs[4].values<std::int32_t>()[0] = 77;
    source.inputs[4].values<std::int32_t>()[1] = 1203;
    EXPECT_EQ(check(source).call.size(), 2) << group;
  }
}

}  // namespace
}  // namespace kiln::testing
