// What the tests of generated code share: programs, inputs, and a call checked by the interpreter.
#pragma once

#include <kiln/kiln.h>

#include <functional>
#include <map>
#include <random>

#include "planner/planner.h"
#include "tests/programs/random_program.h"

namespace kiln::testing {

using Random = std::mt19937_64;
using Values = std::map<std::string, std::int64_t>;

template <typename T>
T pick(Random& random, std::initializer_list<T> values) {
  return values.begin()[random() % values.size()];
}

/// The text of one of samples/programs, with inputs of `type` in place of f32.
std::string sample(std::string_view name, std::string_view type = "f32");

/// Attention for one token of each of two heads, over all but the last few of so many keys.
std::string decoding(int keys, std::string_view type);

/// The first GPU, with the architecture of a target's name or else its own.
targets::Gpu gpu_here(std::string_view target = "", bool tf32 = false);

/// With every size fixed. Those that `values` leaves out are as declared.
planner::Problem problem_of(std::string_view text, const targets::Gpu& gpu,
                            const Values& values = {});

/// The sizes are declared with their values. The inputs are small integers, and so exact in TF32.
RandomProgram with_inputs(std::string text, Random& random);

/// Of an array of floats, by its place in memory.
double element(const Array& array, std::int64_t number);
void set_element(Array& array, std::int64_t number, double value);

struct CallCheck {
  /// The rows of a strided argument get gaps that are multiples of this.
  int gap_unit = 1;
  /// Is shown each output, of which the interpreter may have time for only a part.
  std::function<void(const Array&)> inspect = [](const Array&) {};
};

/// Gives how many elements were compared.
std::int64_t check_call(Kernel kernel, const planner::Problem& problem, const RandomProgram& source,
                        Random& random, const CallCheck& check = {});

/// The sum of `count` trials, up to the first failure. --gtest_random_seed gives the first seed,
/// and KILN_CUDA_SEED_FACTOR multiplies the count.
std::int64_t for_seeds(int count, const std::function<std::int64_t(std::uint64_t)>& trial);

}  // namespace kiln::testing
