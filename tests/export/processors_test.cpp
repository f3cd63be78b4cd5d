// Exported kernels on other processors, under qemu-user.
#include <gmock/gmock.h>

#include <regex>
#include <sstream>

#include "tests/export/batch.h"

namespace kiln::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

class ExportProcessors : public BatchTest {
 protected:
  void SetUp() override {
    if (!has_tools({"qemu-x86_64", "x86_64-linux-gnu-gcc"}))
      GTEST_SKIP() << "no x86 emulator or compiler";
    cases.push_back(case_of("product", R"(size N = 40
input A: f32[N, N]
input const B: f32[N, N]
index i < N, j < N, k < N
C(i, j) = exp(sum(k, A(i, k) * B(k, j)))
output C
)",
                            {}, false));
  }

  void expect_right_on(const std::string& processor, const std::string& target) {
    Platform platform = emulated("x86_64", target);
    platform.runner += " -cpu " + processor;
    expect_right_answers(cases, platform);
  }

  // An illegal instruction would give another status.
  std::string refusal_on(const std::string& processor) {
    const Outcome outcome = shell("qemu-x86_64 -cpu " + processor + " ./batch product");
    EXPECT_EQ(outcome.status, 1) << outcome.err;
    return outcome.err.substr(std::min(outcome.err.find("7: product: "), outcome.err.size()));
  }

  std::vector<Case> cases;
};

TEST_F(ExportProcessors, Sse2RunsOnTheOldest) { expect_right_on("Opteron_G1", "sse2"); }

TEST_F(ExportProcessors, Avx2IsRefusedWhereAnyPartIsMissing) {
  expect_right_on("Haswell", "avx2");
  EXPECT_THAT(refusal_on("Opteron_G1"), HasSubstr("exported for avx2, but this machine lacks "));
  EXPECT_THAT(refusal_on("Nehalem"), AllOf(HasSubstr("avx, avx2, fma"), Not(HasSubstr("sse4"))));
  for (const std::string feature : {"fma", "f16c", "avx2", "movbe"}) {
    EXPECT_THAT(refusal_on("Haswell,-" + feature), HasSubstr("lacks " + feature + ". Export it"));
  }
  EXPECT_THAT(refusal_on("Haswell,-xsave"), HasSubstr("the system's support for AVX"));
}

TEST_F(ExportProcessors, Avx512IsRefusedWithoutIt) {
  build(cases, emulated("x86_64", "avx512"));
  EXPECT_THAT(refusal_on("Haswell"),
              AllOf(HasSubstr("lacks avx512f, "), HasSubstr("support for AVX-512")));
}

class ExportArm : public BatchTest {
 protected:
  void SetUp() override {
    if (!has_tools({"qemu-aarch64", "aarch64-linux-gnu-gcc"}))
      GTEST_SKIP() << "no Arm emulator or compiler";
    // It has nothing beyond the first version of the architecture.
    platform.runner += " -cpu cortex-a53";
  }

  // Whether a loop with no other inside it has a fused multiply-add of vectors.
  bool has_fma_in_an_inner_loop(const std::string& name, const std::string& member) {
    std::istringstream lines(output_of("ar x lib" + name + ".a " + member +
                                       " && aarch64-linux-gnu-objdump -d --no-show-raw-insn " +
                                       member));
    const std::regex branch(R"(\t(b|b\.\w+|[ct]bn?z)\t(.*, )?([0-9a-f]+) <)");
    std::int64_t last_fma = -1;
    std::int64_t last_loop_start = -1;
    for (std::string line; std::getline(lines, line);) {
      std::smatch match;
      const auto address = [&] { return std::stoll(line, nullptr, 16); };
      if (line.find("\tfmla\tv") != std::string::npos) last_fma = address();
      if (!line.ends_with('>') && line.find("//") == std::string::npos) continue;
      if (!std::regex_search(line, match, branch)) continue;
      const std::int64_t start = std::stoll(match[3], nullptr, 16);
      if (start > address()) continue;
      if (last_loop_start < start && start <= last_fma) return true;
      last_loop_start = std::max(last_loop_start, start);
    }
    return false;
  }

  Platform platform = emulated("aarch64", "neon");
};

TEST_F(ExportArm, TheSamplesAreRightAtConstantSizes) {
  expect_right_answers(sample_cases(false), platform);
}

TEST_F(ExportArm, TheSamplesAreRightAndUseFmaWithTheirRealSchedules) {
  const std::vector<Case> cases = sample_cases(true);
  expect_right_answers(cases, platform);
  // These add no product of floats to anything.
  const std::regex without("(histogram|integral_image|matmul_int8|max_pool|tiny_add|to_planes)_.*");
  for (const Case& item : cases) {
    const bool has_variant =
        output_of("ar t lib" + item.name + ".a").find("version1.o") != std::string::npos;
    for (const std::string& member : has_variant
                                         ? std::vector<std::string>{"version0.o", "version1.o"}
                                         : std::vector<std::string>{"kernel.o"}) {
      EXPECT_NE(has_fma_in_an_inner_loop(item.name, member), std::regex_match(item.name, without))
          << item.name << ", " << member;
    }
  }
}

TEST_F(ExportArm, RandomProgramsAreRight) { expect_right_answers(random_cases(200, 24), platform); }

}  // namespace
}  // namespace kiln::testing
