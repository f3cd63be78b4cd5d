// Random programs over the whole language. KILN_GRADIENT_SEEDS asks for a longer run.

#include <gmock/gmock.h>
#include <kiln/error.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <numeric>
#include <random>
#include <regex>

#include "dsl/interpreter/interpreter.h"
#include "dsl/ir_of.h"
#include "support/types.h"
#include "tests/gradient/check.h"
#include "tests/programs/random_program.h"

namespace kiln::testing {
namespace {

bool has_floats(const std::vector<Parameter>& arguments) {
  return std::ranges::any_of(arguments, is_float, &Parameter::type);
}

// The generator's floats are mostly small integers, which are all kinks and ties.
Arrays generic_inputs(const RandomProgram& drawn, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  Arrays inputs;
  for (const Array& input : drawn.inputs) {
    inputs.push_back(Array::copy_of(input, is_float(input.type()) ? f64 : input.type()));
    if (!is_float(input.type())) continue;
    for (double& element : inputs.back().values<double>()) {
      element = (std::abs(element) < 10 ? element : 1) + 0.1 +
                static_cast<double>(random() % 8000) / 10007;
    }
  }
  return inputs;
}

// Finite differences interpret a program dozens of times.
bool is_quick(const Program& program, const RandomProgram& drawn) {
  const auto source = ir::ir_of(program);
  const std::vector<Buffer> inputs(drawn.inputs.begin(), drawn.inputs.end());
  ir::Interpreter interpreter(*source, drawn.sizes, inputs);
  std::int64_t work = 30'000;
  for (int output = 0; output < std::ssize(source->outputs); ++output) {
    const std::vector<std::int64_t>& shape = interpreter.shape(output);
    const auto count = std::reduce(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
    for (std::int64_t n = 0; n < count; ++n) {
      if (!interpreter.element(output, n, work)) return false;
    }
  }
  return true;
}

// With every float an f64. That leaves a few programs ill-typed.
std::optional<Program> widened(const std::string& text) {
  static const std::regex narrow(R"(\b(f32|b?f16)\b)");
  try {
    return parse(std::regex_replace(text, narrow, "f64"));
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::uint64_t seed_count() {
  const char* asked = std::getenv("KILN_GRADIENT_SEEDS");
  return asked != nullptr ? std::stoull(asked) : 1000;
}

void expect_a_known_limit(const Error& error) {
  EXPECT_THAT(error.what(), ::testing::AnyOf(::testing::HasSubstr("it runs over several indices"),
                                             ::testing::HasSubstr("a loop with until")));
}

void compare_with_differences(RandomProgram (*family)(std::uint64_t), std::uint64_t count) {
  std::uint64_t informative = 0;
  for (std::uint64_t seed = 0; seed < count; ++seed) {
    const RandomProgram drawn = family(seed);
    SCOPED_TRACE("seed " + std::to_string(seed) + "\n" + drawn.text);
    const Program program = parse(drawn.text);
    if (!has_floats(program.inputs()) || !has_floats(program.outputs())) continue;
    try {
      const Program derivative = grad(program);
      EXPECT_EQ(parse(to_string(derivative)), derivative);
      const std::optional<Program> wide = widened(drawn.text);
      if (!wide || !is_quick(program, drawn)) continue;
      const Verdict verdict = check_gradients(*wide, generic_inputs(drawn, seed));
      EXPECT_EQ(verdict.mismatch, "");
      informative += verdict.slopes > 0 ? 1 : 0;
    } catch (const Error& error) {
      expect_a_known_limit(error);
    }
  }
  std::cout << informative << " of " << count << " programs had slopes to compare\n";
  EXPECT_GE(informative, count / 6);
}

TEST(RandomGradients, AgreeWithFiniteDifferences) {
  compare_with_differences(random_program, seed_count());
}

TEST(RandomGradients, AgreeWithFiniteDifferencesThroughLoops) {
  compare_with_differences(random_loops, seed_count() / 4);
}

void compare_with_interpreter(RandomProgram (*family)(std::uint64_t), std::uint64_t count) {
  std::int64_t checked = 0;
  for (std::uint64_t seed = 0; seed < count; ++seed) {
    const RandomProgram drawn = family(seed);
    SCOPED_TRACE("seed " + std::to_string(seed) + "\n" + drawn.text);
    const Program program = parse(drawn.text);
    if (!has_floats(program.inputs()) || !has_floats(program.outputs())) continue;
    if (!is_quick(program, drawn)) continue;
    try {
      const Program derivative = grad(program);
      const Arrays with_seeds = some_inputs(derivative);
      std::vector<Buffer> inputs(with_seeds.begin(), with_seeds.end());
      std::copy(drawn.inputs.begin(), drawn.inputs.end(), inputs.begin());
      const Arrays outputs = call(kernel_for(derivative), derivative, inputs);

      const auto source = ir::ir_of(derivative);
      ir::Interpreter reference(*source, values_of(*source, {}), inputs);
      for (int output = 0; output < std::ssize(outputs); ++output) {
        const ir::Comparison comparison = compare(reference, output, outputs[output]);
        EXPECT_EQ(comparison.mismatch, "") << to_string(derivative);
        checked += comparison.checked;
      }
    } catch (const Error& error) {
      expect_a_known_limit(error);
    }
  }
  EXPECT_GT(checked, 1000);
}

TEST(RandomGradients, CompileToWhatTheInterpreterGives) {
  compare_with_interpreter(random_program, seed_count() / 10);
}

TEST(RandomGradients, CompileThroughLoops) {
  compare_with_interpreter(random_loops, seed_count() / 16);
}

}  // namespace
}  // namespace kiln::testing
