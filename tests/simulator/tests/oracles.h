// What the tests of others' kernels share.
#pragma once

#include <filesystem>

#include "tests/simulator/tests/gpu.h"

namespace simulator {

std::string contents(const std::filesystem::path& file);
// The PTX of an oracle.
inline std::string read(const std::string& name) {
  return contents(KILN_ORACLES "/" + name + ".ptx");
}

void* host_symbol(const std::string& oracle, const char* name);
template <class Signature>
Signature* host_function(const std::string& oracle, const char* name) {
  return reinterpret_cast<Signature*>(host_symbol(oracle, name));
}

// Triton's kernels say in a comment how much dynamic shared memory they need.
unsigned shared_bytes(const std::string& ptx);

// Makes a comment of each line that has such an instruction.
std::string without(std::string ptx, const std::string& opcode);
// The pattern is a regular expression, and must occur.
std::string replaced(const std::string& ptx, const std::string& pattern, const std::string& with);
// A module of nvcc's without its other kernels.
std::string only_kernel(const std::string& ptx, const std::string& name);

// Scores lie within 6 of zero, so every weight is a power of two that f16 holds, and sums are
// exact.
struct Attention {
  static constexpr int kQueries = 128;
  static constexpr int kKeys = 160;

  explicit Attention(int head);

  std::vector<int> q, k, v;
  std::vector<float> expected;
};

class GpuWithOracles : public Gpu {
 protected:
  void SetUp() override;
};

}  // namespace simulator
