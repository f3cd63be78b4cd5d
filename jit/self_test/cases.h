// The programs of the self-test.
#pragma once

#include <string>
#include <vector>

namespace kiln::jit {

struct SelfTestCase {
  /// In a sentence, such as "a bf16 product".
  std::string name;
  /// Its inputs are f16 or bf16, and it has one output.
  std::string program;
  /// It asks for wgmma.
  std::string schedule;
  /// How far an element may be from mma.sync's, if the inputs are integers from -4 to 4.
  double tolerance = 0;
};

/// Each has more tiles than a GPU with twice `pairs` multiprocessors has blocks, ragged edges, and
/// more trips than its pipeline has stages.
std::vector<SelfTestCase> self_test_cases(int pairs);

}  // namespace kiln::jit
