// Random program x random schedule x awkward size, on the GPU, against the interpreter.
// --gtest_random_seed=N moves on to other seeds.
#include <fmt/core.h>
#include <gtest/gtest.h>
#include <kiln/kiln.h>

#include <algorithm>
#include <cmath>

#include "codegen/cuda/backend.h"
#include "dsl/ir_of.h"
#include "jit/compile.h"
#include "support/log.h"
#include "tests/cuda/trials.h"
#include "tests/programs/random_constants.h"
#include "tests/programs/random_convnet.h"
#include "tests/programs/random_declarations.h"
#include "tests/programs/random_schedule.h"
#include "tile/lower.h"

namespace kiln::testing {
namespace {

// Small programs are planned as large ones are if the GPU seems to be tiny.
targets::Gpu random_gpu(Random& random, bool tf32) {
  targets::Gpu gpu = gpu_here(random() % 5 == 0 ? "sm_75" : "", tf32);
  if (random() % 2 == 0) gpu.multiprocessors = 2;
  if (random() % 8 == 0) gpu.shared_bytes = pick<std::int64_t>(random, {20'000, 40'000});
  return gpu;
}

// Gives each product on tensor cores the tile of a warpgroup, whatever its blocks are.
planner::Plan with_warpgroups(const planner::Problem& problem, schedules::Directives said,
                              Random& random) {
  for (schedules::StageDirectives& stage : said.stages) {
    if (stage.parallel && !stage.parallel->empty()) {
      stage.persistent = random() % 3 != 0;
      stage.cluster = {(*stage.parallel)[random() % stage.parallel->size()],
                       {pick(random, {1, 2, 2})}};
    }
    const auto is_of_terms = [&](const schedules::AxisNumber& reduced) {
      return stage.tiles[reduced.axis.position].number[0] == 16;
    };
    if (std::ranges::none_of(stage.unrolls, is_of_terms)) continue;
    for (auto& [axis, number] : stage.tiles)
      number[0] = number[0] < 16 ? number[0] : std::max<std::int64_t>(number[0], 64);
  }
  return planner::plan(problem, said);
}

std::int64_t check(const RandomProgram& source, std::uint64_t seed, bool tf32 = false,
                   bool warpgroups = false) {
  Random random(seed);
  const targets::Gpu gpu = random_gpu(random, tf32);
  const planner::Problem problem =
      random_problem(ir::ir_of(parse(source.text)), source.sizes, {.gpu = gpu}, random);
  SCOPED_TRACE(fmt::format("seed {}, sm_{}\n{}", seed, gpu.capability, source.text));
  try {
    planner::Plan plan = random_plan(problem, random);
    if (warpgroups) plan = with_warpgroups(problem, plan.numbered, random);
    const std::string schedule = to_text(plan.numbered);
    SCOPED_TRACE(to_text(plan.named));
    dump("trial", [&] { return source.text + schedule + tile::to_text(*tile::lower(plan)); });
    EXPECT_EQ(to_text(planner::plan(problem, schedules::parse_directives(schedule, "")).numbered),
              schedule);
    return check_call(jit::build_kernel(problem, plan, codegen::CudaBackend(gpu), Device::cuda()),
                      problem, source, random);
  } catch (const Error& error) {
    ADD_FAILURE() << error.what();
    return 0;
  }
}

int random_extent(Random& random) { return pick(random, {9, 16, 24, 33, 64, 72, 100, 128, 136}); }

std::string random_product(Random& random, std::string_view type) {
  const bool flips_a = random() % 2 == 0;
  const bool flips_b = random() % 2 == 0;
  const bool is_real = type != "i8";
  std::string a = flips_a ? "A(b, k, i)" : "A(b, i, k)";
  if (is_real && random() % 4 == 0) a = fmt::format("cast({}, relu({}) + 1)", type, a);
  return fmt::format(
      "size Batch = {}, M = {}, N = {}, K = {}\ninput A: {}[Batch, {}]\ninput B: {}[{}]\n"
      "index b < Batch, i < M, j < N, k < K\nC(b, i, j) = sum(k, {} * B({}))\n{}\noutput Y\n",
      1 + random() % 2, random_extent(random), random_extent(random),
      random_extent(random) * pick(random, {1, 1, 5}), type, flips_a ? "K, M" : "M, K",
      !is_real && random() % 2 == 0 ? "u8" : type, flips_b ? "N, K" : "K, N", a,
      flips_b ? "j, k" : "k, j",
      pick(random, {"Y(b, i, j) = C(b, i, j)", "Y(b, j, i) = cast(f16, max(C(b, i, j), j))",
                    "Y(b, i) = argmax(j, C(b, i, j))",
                    "top(b, i) = max_over(j, C(b, i, j))\nY(b, i, j) = C(b, i, j) - top(b, i)"}));
}

std::string random_attention(Random& random, std::string_view type) {
  return fmt::format(
      "size T = {0}, U = {1}, D = {2}\ninput Q: {3}[2, T, D]\ninput K: {3}[2, U, D]\n"
      "input V: {3}[2, U, D]\nindex h < 2, i < T, j < U, d < D, e < D\n"
      "S(h, i, j) = where({4}, sum(d, Q(h, i, d) * K(h, j, d)) / 16, -inf)\n"
      "top(h, i) = max_over(j, S(h, i, j))\nE(h, i, j) = exp(S(h, i, j) - top(h, i))\n"
      "total(h, i) = sum(j, E(h, i, j))\nP(h, i, j) = cast({3}, E(h, i, j) / total(h, i))\n"
      "O(h, i, e) = sum(j, P(h, i, j) * V(h, j, e))\noutput O\n",
      random_extent(random) * pick(random, {1, 2}), random_extent(random) * pick(random, {1, 3}),
      pick(random, {16, 20, 32, 64, 80}), type,
      pick(random,
           {"j <= i", "j >= i", "true", "j <= i && i - j < 40", "j < i + 200 && j + 70 > i"}));
}

std::string random_convolution(Random& random, std::string_view type) {
  return fmt::format(
      "size H = {0}, W = {1}, C = {2}, F = {3}\ninput X: {4}[H, W, C]\ninput K: {4}[3, 3, C, F]\n"
      "index y < H, x < W, c < C, f < F, r < 3, s < 3, v < H + 2, u < W + 2\n"
      "P(v, u, c) = where(v >= 1 && v <= H && u >= 1 && u <= W, X(v - 1, u - 1, c), 0)\n"
      "Y(y, x, f) = sum({{r, s, c}}, P(y + r, x + s, c) * K(r, s, c, f))\noutput Y\n",
      pick(random, {3, 8, 13}), pick(random, {7, 16, 20}), pick(random, {3, 16, 40, 64}),
      pick(random, {8, 20, 64}), type);
}

// Long enough for several warps, passes, runs and parts.
std::string random_long_fold(Random& random) {
  return fmt::format(
      "size M = {}, N = {}\ninput X: {}[M, N]\nindex i < M, j < N\n{}\noutput Y\n",
      pick(random, {1, 3, 40}), pick(random, {300, 1024, 2500, 9001}),
      pick(random, {"f32", "bf16", "i8", "f64"}),
      pick(random,
           {"Y(i) = sum(j, X(i, j))", "Y(j) = sum(i, X(i, j))", "Y() = sum({i, j}, X(i, j))",
            "Y(i) = argmin(j, X(i, j))", "Y() = argmax({i, j}, X(i, j) + j / 200)",
            "Y(i, j) = cumsum(j, X(i, j))", "Y(i, j) = cumsum(i, X(i, j))", "Y(j, i) = X(i, j)",
            "Y(i) = sum(j, where(j < 70 * i, X(i, j), 0))",
            ("top(i) = max_over(j, X(i, j))\nE(i, j) = exp(X(i, j) - top(i))\n"
             "total(i) = sum(j, E(i, j))\nY(i, j) = E(i, j) / total(i)"),
            "index b < 7\nZ(b) = 0.0\nY = scatter_add(Z, {(i + j) % 7}, X(i, j))"}));
}

// Many threads of a block read the same elements.
std::string random_stencil(Random& random) {
  return fmt::format(
      "size H = {}, W = {}\ninput X: {}[H, W]\ninput g: f32[W]\n"
      "index y < H, x < W, v < H - 4, u < W - 4, r < 5, s < 5, a < H + 4, b < W + 4\n"
      "P(a, b) = where(a >= 2 && a < H + 2 && b >= 2 && b < W + 2, X(a - 2, b - 2), 0)\n"
      "{}\noutput Y\n",
      pick(random, {9, 40, 67}), pick(random, {64, 131, 272}),
      pick(random, {"f32", "f32", "bf16", "i8", "f64"}),
      pick(random,
           {"Y(v, u) = sum({r, s}, X(v + r, u + s) * (r - s))",
            "Y(y, x) = max_over({r, s}, P(y + r, x + s))",
            "Y(y, x) = P(y, x) + P(y + 4, x + 1) - P(y + 2, x + 4) * P(y + 2, x + 2) + P(y, x + 3)",
            "Y(v, u) = X(v, W - 1 - u) + X(v + 1, W - 2 - u) + X(v + 4, W - 5 - u) + X(v, W - 3 - "
            "u)",
            "Y(y, x) = sum({r, s}, X(clamp(y + r - 2, 0, H - 1), clamp(x + s - 2, 0, W - 1)) * s)",
            "Y(y, x) = X(y, max(x - 1, 0)) + X(y, x) * X(y, min(x + 2, W - 1)) - X(min(y + 1, H - "
            "1), x)",
            "Y(y, u) = sum(s, X(y, u + s) * g(u + s))", "Y(y, x) = X(y, x) * g(x)",
            "mean(y) = sum(x, X(y, x))\nY(y, x) = (X(y, x) - mean(y)) * g(x)"}));
}

// Thousands of updates meet in a few elements, of every width.
std::string random_scatter(Random& random) {
  return fmt::format(
      "size N = {0}, Rows = {1}, Bins = {2}\ninput X: i32[N]\ninput Base: {3}[Rows, Bins]\n"
      "index n < N\nY = scatter_{4}(Base, {{n % Rows, (X(n) * 5 + n / 700) % Bins}}, X(n) + 3)\n"
      "output Y{5}\n",
      pick(random, {50, 3000, 9001}), pick(random, {1, 3}), pick(random, {7, 12, 32}),
      pick(random,
           {"f64", "f32", "f16", "bf16", "i64", "i32", "i16", "u16", "i8", "u8", "u32", "u64"}),
      pick(random, {"add", "max", "min"}), pick(random, {"", " in Base"}));
}

TEST(CodegenProperty, HoldsForRandomPrograms) {
  EXPECT_GT(for_seeds(40, [](std::uint64_t seed) { return check(random_program(seed), seed); }),
            500);
}

TEST(CodegenProperty, HoldsWhereBindingHasMuchToDo) {
  const auto trial = [](std::uint64_t seed) {
    return check(
        seed % 2 == 0 ? mostly_constant(seed) : product_of_weights(seed, seed % 4 == 1 ? f16 : f32),
        seed);
  };
  EXPECT_GT(for_seeds(12, trial), 200);
}

TEST(CodegenProperty, HoldsWithFactsAndConstants) {
  const auto trial = [](std::uint64_t seed) {
    return check(with_declarations(random_program(~seed), seed), seed);
  };
  EXPECT_GT(for_seeds(12, trial), 100);
}

TEST(CodegenProperty, HoldsForProducts) {
  const auto trial = [](std::uint64_t seed) {
    Random random(~seed);
    const std::string_view type = pick(random, {"f32", "f32", "f64", "f16", "bf16", "i8"});
    const std::string text =
        seed % 4 == 0 ? random_convolution(random, type) : random_product(random, type);
    return check(with_inputs(text, random), seed, random() % 2 == 0);
  };
  EXPECT_GT(for_seeds(16, trial), 10000);
}

TEST(CodegenProperty, HoldsForNetworksWhoseLayoutsAreChosen) {
  const auto trial = [](std::uint64_t seed) {
    Random random(seed);
    const RandomProgram source = random_convnet(seed, Channels::first);
    SCOPED_TRACE(source.text);
    const Program program = parse(source.text);
    return check_call(compile(program, Device::cuda(), {.cache = {.mode = CacheMode::off}}),
                      problem_of(source.text, gpu_here()), source, random);
  };
  EXPECT_GT(for_seeds(4, trial), 30);
}

TEST(CodegenProperty, HoldsForAttention) {
  const auto trial = [](std::uint64_t seed) {
    Random random(~seed);
    return check(
        with_inputs(random_attention(random, pick(random, {"f32", "f16", "bf16"})), random), seed);
  };
  EXPECT_GT(for_seeds(5, trial), 2000);
}

TEST(CodegenProperty, KeysThatAttentionRulesOutMayBeNan) {
  const auto trial = [](std::uint64_t seed) {
    Random random(~seed);
    const DType type = seed % 4 < 2 ? f32 : pick(random, {f16, bf16});
    const int tokens = type == f32 ? 37 : random_extent(random);
    const int depth = type == f32 ? 16 : pick(random, {16, 64});
    const Tensor q = input("Q", type, {tokens, depth});
    const Tensor k = input("K", type, {tokens, depth});
    const Tensor v = input("V", type, {tokens, depth});
    const Tensor mask = input("M", boolean, {tokens});
    const Program forward({q, k, v, mask}, {attention(q, k, v, {.causal = true, .mask = mask})});
    RandomProgram source = with_inputs(to_string(seed % 2 == 0 ? forward : grad(forward)), random);
    for (int key = 0; key < tokens; ++key) {
      const bool is_seen = key % 5 != 0;
      source.inputs[3].values<bool>()[key] = is_seen;
      if (is_seen) continue;
      set_element(source.inputs[1], std::int64_t{key} * depth, std::nan(""));
      set_element(source.inputs[2], std::int64_t{key} * depth, std::nan(""));
    }
    return check(source, seed);
  };
  EXPECT_GT(for_seeds(6, trial), 2000);
}

// Most of these schedules do not suit the route, and must find their way back to mma.sync.
TEST(HopperProperty, HoldsWhereverWarpgroupsAreAskedFor) {
  const auto trial = [](std::uint64_t seed) {
    Random random(~seed);
    const std::string_view type = pick(random, {"f16", "bf16"});
    const std::string text = seed % 4 == 0   ? random_attention(random, type)
                             : seed % 8 == 1 ? random_convolution(random, type)
                                             : random_product(random, type);
    return check(with_inputs(text, random), seed, false, true);
  };
  EXPECT_GT(for_seeds(12, trial), 5000);
}

// One token's query, over enough keys for them to be split.
TEST(CodegenProperty, HoldsForDecoding) {
  const auto trial = [](std::uint64_t seed) {
    Random random(~seed);
    const std::string text =
        decoding(pick(random, {1024, 1500, 2100}), pick(random, {"f32", "bf16"}));
    return check(with_inputs(text, random), seed);
  };
  EXPECT_GT(for_seeds(3, trial), 100);
}

TEST(CodegenProperty, HoldsForLongRows) {
  const auto trial = [](std::uint64_t seed) {
    Random random(~seed);
    return check(with_inputs(random_long_fold(random), random), seed);
  };
  EXPECT_GT(for_seeds(24, trial), 2000);
}

TEST(CodegenProperty, HoldsForStencils) {
  const auto trial = [](std::uint64_t seed) {
    Random random(~seed);
    return check(with_inputs(random_stencil(random), random), seed);
  };
  EXPECT_GT(for_seeds(16, trial), 5000);
}

TEST(CodegenProperty, HoldsForScatters) {
  const auto trial = [](std::uint64_t seed) {
    Random random(~seed);
    return check(with_inputs(random_scatter(random), random), seed);
  };
  EXPECT_GT(for_seeds(24, trial), 200);
}

}  // namespace
}  // namespace kiln::testing
