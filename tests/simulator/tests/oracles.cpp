#include "tests/simulator/tests/oracles.h"

#include <dlfcn.h>

#include <cmath>
#include <fstream>
#include <regex>
#include <sstream>

namespace simulator {

std::string contents(const std::filesystem::path& file) {
  std::ifstream in(file);
  if (!in) throw std::runtime_error(file.string() + " is missing: run scripts/oracles.");
  std::ostringstream text;
  text << in.rdbuf();
  return text.str();
}

void* host_symbol(const std::string& oracle, const char* name) {
  void* library = dlopen((KILN_ORACLES "/" + oracle + ".so").c_str(), RTLD_NOW);
  void* symbol = library ? dlsym(library, name) : nullptr;
  if (!symbol) throw std::runtime_error(dlerror());
  return symbol;
}

unsigned shared_bytes(const std::string& ptx) {
  return ptx.starts_with("// shared") ? std::stoi(ptx.substr(9, 8)) : 0;
}

std::string without(std::string ptx, const std::string& opcode) {
  EXPECT_NE(ptx.find(opcode), std::string::npos) << opcode;
  for (size_t at = 0; (at = ptx.find(opcode, at)) != std::string::npos; at = ptx.find('\n', at)) {
    ptx.replace(ptx.rfind('\n', at) + 1, 2, "//");
  }
  return ptx;
}

std::string replaced(const std::string& ptx, const std::string& pattern, const std::string& with) {
  std::string changed = std::regex_replace(ptx, std::regex(pattern), with);
  EXPECT_TRUE(changed != ptx) << pattern;
  return changed;
}

std::string only_kernel(const std::string& ptx, const std::string& name) {
  constexpr std::string_view kEntry = ".visible .entry ";
  const size_t start = ptx.find(std::string(kEntry) + name + "(");
  if (start == ptx.npos) throw std::runtime_error("No oracle has the kernel " + name);
  return ptx.substr(0, ptx.find(kEntry)) + ptx.substr(start, ptx.find(kEntry, start + 1) - start);
}

Attention::Attention(int head)
    : q(integers(kQueries * head, -1, 1, 1)),
      k(integers(kKeys * head, -1, 1, 2)),
      v(integers(kKeys * head, -4, 4, 3)) {
  for (int i = 0; i < kQueries * head; ++i) q[i] *= (i % head + 7 * (i / head)) % head < 6;
  for (int row = 0; row < kQueries; ++row) {
    double weights = 0;
    std::vector<double> totals(head);
    for (int key = 0; key < kKeys; ++key) {
      int score = 0;
      for (int i = 0; i < head; ++i) score += q[row * head + i] * k[key * head + i];
      weights += std::exp2(score);
      for (int i = 0; i < head; ++i) totals[i] += std::exp2(score) * v[key * head + i];
    }
    for (double total : totals) expected.push_back(static_cast<float>(total / weights));
  }
}

void GpuWithOracles::SetUp() {
  Gpu::SetUp();
  if (!std::filesystem::exists(KILN_ORACLES)) GTEST_SKIP() << "ALL SKIPPED: run scripts/oracles.";
}

}  // namespace simulator
