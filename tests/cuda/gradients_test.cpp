// Gradients on the GPU, against the interpreter. KILN_CUDA_SEED_FACTOR asks for a longer run.
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <kiln/kiln.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "codegen/cuda/backend.h"
#include "codegen/cuda/usage.h"
#include "graph/contraction.h"
#include "jit/compile.h"
#include "planner/scheduled_graph.h"
#include "tests/common/thrown.h"
#include "tests/cuda/trials.h"
#include "tests/programs/random_gradients.h"
#include "tests/programs/random_schedule.h"
#include "tile/lower.h"

namespace kiln::testing {
namespace {

using ::testing::HasSubstr;

constexpr Device kGpu = Device::cuda();

Kernel kernel_of(const planner::Problem& problem, const planner::Plan& plan) {
  return jit::build_kernel(problem, plan, codegen::CudaBackend(*problem.machine.gpu), kGpu);
}

// Under a random schedule. `joint` counts those that have companions, of which the first is drawn
// until it has, if that is wanted.
std::int64_t check(const RandomProgram& source, std::uint64_t seed, int& joint,
                   bool wants_joint = true) {
  Random random(seed);
  targets::Gpu gpu = gpu_here();
  if (random() % 2 == 0) gpu.multiprocessors = 2;
  const planner::Problem problem =
      random_problem(ir::ir_of(parse(source.text)), source.sizes, {.gpu = gpu}, random);
  SCOPED_TRACE(fmt::format("seed {}, sm_{}\n{}", seed, gpu.capability, source.text));
  try {
    planner::Plan plan = random_plan(problem, random);
    for (int draws = 0; wants_joint && joint == 0 && draws < 20 && !has_companions(plan); ++draws)
      plan = random_plan(problem, random);
    const std::string schedule = to_text(plan.numbered);
    SCOPED_TRACE(to_text(plan.named));
    joint += has_companions(plan) ? 1 : 0;
    EXPECT_EQ(to_text(planner::plan(problem, schedules::parse_directives(schedule, "")).numbered),
              schedule);
    return check_call(kernel_of(problem, plan), problem, source, random);
  } catch (const Error& error) {
    ADD_FAILURE() << error.what();
    return 0;
  }
}

DType type_for(std::uint64_t seed) { return seed % 3 == 0 ? f32 : seed % 3 == 1 ? bf16 : f16; }

TEST(Gradients, OfRandomPrograms) {
  int joint = 0;
  const auto trial = [&](std::uint64_t seed) -> std::int64_t {
    const RandomProgram drawn = random_program(seed);
    const Program program = parse(drawn.text);
    const auto has_floats = [](const std::vector<Parameter>& arguments) {
      return std::ranges::any_of(arguments, is_float, &Parameter::type);
    };
    if (!has_floats(program.inputs()) || !has_floats(program.outputs())) return 0;
    std::optional<Program> derivative;
    try {
      derivative = grad(program);
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), HasSubstr("it runs over several indices"));
      return 0;
    }
    // NVRTC takes minutes over the largest.
    if (to_string(*derivative).size() > 3000) return 0;
    // The program's own inputs have valid positions.
    RandomProgram source = with_fractions(*derivative, seed);
    for (std::size_t n = 0; n < drawn.inputs.size(); ++n)
      source.inputs[n] = Array::copy_of(drawn.inputs[n], drawn.inputs[n].type());
    return check(source, seed, joint, false);
  };
  EXPECT_GT(for_seeds(16, trial), 100);
}

TEST(Gradients, OfAttentionUnderRandomSchedules) {
  int joint = 0;
  const auto trial = [&](std::uint64_t seed) {
    return check(attention_gradient(seed, type_for(seed)), seed, joint);
  };
  EXPECT_GT(for_seeds(2, trial), 100);
  EXPECT_GT(joint, 0);
}

TEST(Gradients, JointSumsUnderRandomSchedules) {
  int joint = 0;
  const auto trial = [&](std::uint64_t seed) {
    return check(related_sums(seed, type_for(seed)), seed, joint);
  };
  EXPECT_GT(for_seeds(6, trial), 1000);
  EXPECT_GT(joint, 0);
}

enum class Mask : std::uint8_t { none, causal, given };

Program attend(DType type, Mask mask, std::int64_t heads, std::int64_t tokens, std::int64_t depth) {
  const Shape shape = {Size("Heads", heads), Size("T", tokens), Size("D", depth)};
  std::vector<Tensor> inputs = {input("Q", type, shape), input("K", type, shape),
                                input("V", type, shape)};
  AttentionOptions options{.causal = mask == Mask::causal};
  if (mask == Mask::given)
    options.mask = inputs.emplace_back(input("M", boolean, {shape[1], shape[1]}));
  return {inputs, {attention(inputs[0], inputs[1], inputs[2], options).named("O")}};
}

Program linear(DType type, std::int64_t side) {
  const Size m("M", side), k("K", side / 2), n("N", 2 * side);
  const Tensor x = input("X", type, {m, k}), w = input("W", type, {k, n}),
               b = input("B", type, {n});
  return {{x, w, b}, {cast(type, gelu(matmul(x, w) + b))}};
}

// Expects every matrix product of the default schedule to be on tensor cores, and counts them.
int products_in(const planner::Plan& plan) {
  const planner::ScheduledGraph& scheduled = *plan.scheduled;
  int count = 0;
  for (const int stage : scheduled.sequence) {
    if (!graph::reuses_operands(scheduled.graph.stages[stage], 8)) continue;
    EXPECT_TRUE(scheduled.nests[stage].tensorization) << scheduled.graph.tensors[stage].name;
    ++count;
  }
  return count;
}

TEST(Gradients, NarrowProductsAllRunOnTensorCores) {
  std::vector<Program> attentions = {parse(sample("attention_bf16"))};
  for (const std::int64_t depth : {64, 128}) {
    for (const Mask mask : {Mask::none, Mask::causal, Mask::given})
      attentions.push_back(attend(depth == 64 ? f16 : bf16, mask, 48, 1024, depth));
  }
  for (const char* target : {"sm_80", "sm_90"}) {
    const auto plan_of = [&](const Program& program) {
      return planner::plan(problem_of(to_string(program), gpu_here(target)), {});
    };
    for (const DType type : {f16, bf16})
      EXPECT_EQ(products_in(plan_of(forward_and_backward(linear(type, 1024)).backward)), 2);
    for (const Program& program : attentions) {
      SCOPED_TRACE(target + ("\n" + to_string(program)));
      const auto [forward, backward] = forward_and_backward(program);
      const planner::Plan flash = plan_of(forward);
      EXPECT_EQ(products_in(flash), 2);
      EXPECT_EQ(std::ranges::count(flash.scheduled->nests, true, &planner::LoopNest::online), 2);
      EXPECT_EQ(products_in(plan_of(backward)), 5);
      EXPECT_EQ(products_in(plan_of(value_and_grad(program))), 7);
    }
  }
}

// The default, but with related sums together or apart, however small they are.
planner::Plan plan_with_sums(const planner::Problem& problem, bool together) {
  planner::Choices choices;
  for (const planner::Knob& knob : planner::plan(problem, {}).knobs) {
    if (knob.name.ends_with("joint")) choices[knob.name] = together ? 1 : 0;
  }
  return planner::plan(problem, {}, choices);
}

using Numbers = std::vector<double>;

// The interpreter would have time for only a few of their elements.
std::vector<Numbers> results_of(const Kernel& kernel, const RandomProgram& source,
                                Device device = kGpu) {
  const auto program = ir::ir_of(parse(source.text));
  std::vector<DeviceArray> inputs;
  std::vector<DeviceArray> outputs;
  for (const Array& input : source.inputs) inputs.push_back(DeviceArray::copy_of(input, device));
  for (const ir::OutputInfo& output : program->outputs) {
    const ir::TensorInfo& tensor = program->tensors[output.tensor];
    std::vector<std::int64_t> shape;
    for (const ir::Expr& extent : tensor.shape)
      shape.push_back(evaluate_size(extent, source.sizes));
    outputs.emplace_back(device, tensor.type, shape);
  }
  const std::vector<Buffer> buffers(outputs.begin(), outputs.end());
  kernel(std::vector<Buffer>(inputs.begin(), inputs.end()), buffers);
  std::vector<Numbers> results;
  for (const Buffer& output : buffers) {
    Array here(output.type(), output.shape());
    copy(output, here);
    Array wide = Array::copy_of(here, f64);
    results.emplace_back(wide.values<double>().begin(), wide.values<double>().end());
  }
  return results;
}

TEST(Gradients, OfLayersAndAttentionMatchThoseOfTheCpu) {
  for (const auto& [program, together] : {std::pair(linear(bf16, 72), false),
                                          {attend(bf16, Mask::causal, 2, 200, 64), true},
                                          {attend(f16, Mask::none, 1, 128, 128), true},
                                          {attend(bf16, Mask::causal, 1, 64, 64), false}}) {
    const RandomProgram source = with_fractions(value_and_grad(program), 1);
    SCOPED_TRACE(to_string(program));
    // On so small a GPU, each part takes several blocks of keys.
    targets::Gpu gpu = gpu_here();
    gpu.multiprocessors = 2;
    const planner::Problem problem = problem_of(source.text, gpu);
    const planner::Plan plan = plan_with_sums(problem, together);
    EXPECT_EQ(has_companions(plan), together);
    const std::vector<Numbers> found = results_of(kernel_of(problem, plan), source);
    const std::vector<Numbers> wanted =
        results_of(compile(parse(source.text), Device::cpu(), {.cache = {.mode = CacheMode::off}}),
                   source, Device::cpu());
    for (std::size_t n = 0; n < wanted.size(); ++n) {
      const auto magnitude = [](double value) { return std::abs(value); };
      const double unit = magnitude(std::ranges::max(wanted[n], {}, magnitude)) / 128;
      EXPECT_GT(unit, 0);
      EXPECT_THAT(found[n], ::testing::Pointwise(::testing::DoubleNear(unit), wanted[n])) << n;
    }
  }
}

// Floats whose products and sums all round.
void fill_roughly(Array& array, double scale, Random& random) {
  Array wide(f64, array.shape());
  for (double& value : wide.values<double>())
    value = std::ldexp(scale * (static_cast<double>(random() % 2001) / 1000 - 1),
                       -static_cast<int>(random() % 8));
  array = Array::copy_of(wide, array.type());
}

// One unit of such a score is a factor of thousands in its weight. Every row then has one weight of
// 1, if the backward pass finds the forward one's bits, and so the slopes of V add up to the seeds.
TEST(Gradients, HugeScoresHaveTheSameBitsInBothPasses) {
  constexpr std::int64_t kTokens = 128;
  RandomProgram source =
      with_fractions(value_and_grad(attend(bf16, Mask::none, 1, kTokens, 64)), 0);
  Random random(0);
  for (const int input : {0, 1}) fill_roughly(source.inputs[input], 0x1p16, random);
  std::ranges::fill(source.inputs[3].values<float>(), 1);
  const planner::Problem problem = problem_of(source.text, gpu_here());
  for (const bool together : {true, false}) {
    const Numbers d_v =
        results_of(kernel_of(problem, plan_with_sums(problem, together)), source).at(3);
    EXPECT_EQ(std::reduce(d_v.begin(), d_v.end()), kTokens * 64);
  }
}

// On a card, this also shows that its two kinds of instruction agree, with the factors either way.
TEST(Gradients, AReproducibleProductHasOneValueUnderEverySchedule) {
  const std::string head =
      "size M = 128, N = 64, K = 208\ninput A: bf16[M, K], B: bf16[N, K]\n"
      "index i < M, j < N, k < K\n";
  const std::string product = " = reproducible_sum(k, A(i, k) * B(j, k))\n";
  const std::string plain = head + "C(i, j)" + product + "output C\n";
  const std::string turned = head + "U(j, i)" + product + "C(i, j) = U(j, i)\noutput C\n";
  Random random(0);
  RandomProgram source = with_fractions(parse(plain), 0);
  for (Array& input : source.inputs) fill_roughly(input, 1, random);
  const auto values = [&](const std::string& text, const std::string& schedule, bool is_typical) {
    planner::Problem problem = problem_of(text, gpu_here());
    if (!is_typical) {
      std::ranges::fill(problem.fixed, std::nullopt);
      std::ranges::fill(problem.typical, 1);
    }
    const auto said = schedules::parse_directives("kiln schedule 1\n" + schedule, "schedule");
    return results_of(kernel_of(problem, planner::plan(problem, said)), source).at(0);
  };
  const Numbers wanted = values(plain, "", true);
  EXPECT_EQ(values(plain, "C.block(k, 48).tile(i, 16).tile(j, 16)", true), wanted);
  EXPECT_EQ(values(plain, "", false), wanted);
  EXPECT_EQ(values(turned, "U.in_memory()", true), wanted);
  for (const char* schedule : {"C.tile(i, 4)", "C.block(k, 24)"}) {
    EXPECT_THAT(thrown(ErrorCode::schedule, [&] { values(plain, schedule, true); }),
                HasSubstr("it always runs on tensor cores"));
  }
}

TEST(Gradients, WhatAMaskRulesOutReachesNoGradient) {
  constexpr std::int64_t kTokens = 72;
  constexpr std::int64_t kDepth = 32;
  RandomProgram source =
      with_fractions(value_and_grad(attend(bf16, Mask::given, 1, kTokens, kDepth)), 0);
  // Query 5 sees no key, and no query sees key 9.
  for (std::int64_t n = 0; n < kTokens * kTokens; ++n) {
    if (n / kTokens == 5 || n % kTokens == 9) source.inputs[3].values<bool>()[n] = false;
  }
  const planner::Problem problem = problem_of(source.text, gpu_here());
  const Kernel kernel = kernel_of(problem, plan_with_sums(problem, true));
  for (const auto& [input, row] : {std::pair(0, 5), {1, 9}, {2, 9}}) {
    Array wide = Array::copy_of(source.inputs[input], f64);
    std::ranges::fill(wide.values<double>().subspan(row * kDepth, kDepth), std::nan(""));
    source.inputs[input] = Array::copy_of(wide, bf16);
  }
  const auto results = results_of(kernel, source);
  for (const Numbers& result : results)
    EXPECT_TRUE(std::ranges::all_of(result, [](double value) { return std::isfinite(value); }));
  for (const auto& [output, row] : {std::pair(0, 5), {1, 5}, {2, 9}, {3, 9}})
    EXPECT_THAT(std::span(results[output]).subspan(row * kDepth, kDepth), ::testing::Each(0));
}

TEST(Gradients, DoNotSpill) {
  const std::vector<std::pair<std::string, Values>> cases = {
      {to_string(value_and_grad(parse(sample("attention_bf16")))), {{"Batch", 8}, {"T", 2048}}},
      {to_string(forward_and_backward(attend(bf16, Mask::causal, 96, 2048, 64)).backward), {}},
      {to_string(value_and_grad(parse(sample("linear_gelu", "bf16")))), {{"M", 8192}}},
      {to_string(value_and_grad(parse(sample("add_layernorm")))), {{"M", 65536}}}};
  for (const char* target : {"sm_80", "sm_90"}) {
    const targets::Gpu gpu = gpu_here(target);
    for (const auto& [text, sizes] : cases) {
      const planner::Problem problem = problem_of(text, gpu, sizes);
      const cuda::Object object = cuda::build_object(*tile::lower(planner::plan(problem, {})), gpu);
      for (const codegen::KernelUsage& usage : usage_of(object, problem.typical))
        EXPECT_EQ(usage.spill_bytes, 0) << target << ": " << text.substr(0, text.find('\n'));
    }
  }
}

}  // namespace
}  // namespace kiln::testing
