// Other layouts give the same answers, and so do convolutions under any schedule.
// --gtest_random_seed=N moves on to other seeds.
#include "parts/layouts.h"

#include <gtest/gtest.h>
#include <kiln/kiln.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "codegen/llvm/backend.h"
#include "codegen/llvm/host.h"
#include "dsl/interpreter/interpreter.h"
#include "dsl/ir_of.h"
#include "jit/compile.h"
#include "parts/permute.h"
#include "tests/programs/random_convnet.h"
#include "tests/programs/random_schedule.h"
#include "tests/property/trial.h"

namespace kiln::testing {
namespace {

std::uint64_t first_seed() { return GTEST_FLAG_GET(random_seed); }

// Against the interpreter's values for `written`. Gives how many elements were compared.
std::int64_t check(const Kernel& kernel, const ir::Program& written, const RandomProgram& source) {
  const std::vector<Buffer> originals(source.inputs.begin(), source.inputs.end());
  ir::Interpreter reference(written, source.sizes, originals);
  std::vector<Array> copies;
  copies.reserve(originals.size() + written.outputs.size());
  std::vector<Buffer> inputs;
  inputs.reserve(originals.size());
  for (const Buffer& original : originals)
    inputs.emplace_back(copies.emplace_back(Array::copy_of(original, original.type())));
  std::vector<Buffer> outputs;
  for (const auto& [tensor, in_place] : written.outputs) {
    const Dims shape = reference.shape(static_cast<int>(outputs.size()));
    outputs.push_back(in_place >= 0
                          ? inputs[in_place]
                          : Buffer(copies.emplace_back(written.tensors[tensor].type, shape)));
  }
  CallOptions options;
  for (std::size_t n = 0; n < source.sizes.size(); ++n)
    options.sizes.emplace_back(written.sizes[n].name, source.sizes[n]);
  kernel(inputs, outputs, options);

  std::int64_t checked = 0;
  for (int output = 0; output < std::ssize(outputs); ++output) {
    const ir::Comparison comparison = compare(reference, output, outputs[output]);
    EXPECT_EQ(comparison.mismatch, "") << source.text;
    checked += comparison.checked;
  }
  return checked;
}

TEST(Layouts, MayBeAnyInARandomProgram) {
  const cpu::Target host = cpu::find_target("host");
  std::int64_t checked = 0;
  for (std::uint64_t seed = first_seed(), tried = 0; tried < 40 && !HasFailure(); ++seed) {
    const RandomProgram source = random_program(seed);
    const auto written = ir::ir_of(parse(source.text));
    std::mt19937_64 random(seed);
    const std::vector<bool> permutable = parts::find_permutable(*written);
    std::vector<parts::DimensionOrder> orders(permutable.size());
    for (std::size_t n = 0; n < orders.size(); ++n) {
      orders[n].resize(permutable[n] ? written->tensors[n].shape.size() : 0);
      std::iota(orders[n].begin(), orders[n].end(), 0);
      std::ranges::shuffle(orders[n], random);
    }
    // Whatever it would choose, it must cope with the program.
    parts::choose_layouts(written, source.sizes, {});
    if (std::ranges::all_of(orders, std::ranges::is_sorted)) continue;
    ++tried;
    const planner::Problem problem =
        random_problem(std::make_shared<const ir::Program>(parts::permute(*written, orders)),
                       source.sizes, cpu::machine_of(host, 1), random);
    checked += check(jit::build_kernel(problem, random_plan(problem, random),
                                       codegen::LlvmBackend(host), Device::cpu()),
                     *written, source);
  }
  EXPECT_GT(checked, 1000);
}

TEST(Layouts, AreChosenForRandomNetworks) {
  constexpr int kNetworks = 16;
  int turned = 0;
  for (int n = 0; n < kNetworks && !HasFailure(); ++n) {
    const RandomProgram source = random_convnet(first_seed() + n, Channels::first);
    const Program program = parse(source.text);
    const auto written = ir::ir_of(program);
    turned += parts::choose_layouts(written, source.sizes, {}) != written ? 1 : 0;
    const Kernel kernel =
        compile(program, Device::cpu(), {.threads = 2, .cache = {.mode = CacheMode::off}});
    EXPECT_GT(check(kernel, *written, source), 0) << source.text;
  }
  EXPECT_GE(turned, kNetworks / 2);
}

TEST(Property, HoldsForConvolutions) {
  const cpu::Target host = cpu::find_target("host");
  std::uint64_t seed = first_seed();
  for (const char* name : {"avx2", "avx512", "neon"}) {
    for (int n = 0; n < 8 && !HasFailure(); ++n, ++seed) {
      const RandomProgram source = random_convnet(seed, n == 0 ? Channels::first : Channels::last);
      EXPECT_EQ(run_trial(source, seed, host, cpu::machine_of(cpu::find_target(name), 1)).failure,
                "");
    }
  }
}

}  // namespace
}  // namespace kiln::testing
