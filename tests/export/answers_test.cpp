// Exported kernels on this machine, against the interpreter.
#include <gmock/gmock.h>

#include <regex>

#include "tests/export/batch.h"

namespace kiln::testing {
namespace {

using ExportAnswers = BatchTest;

TEST_F(ExportAnswers, TheSamplesAreRightAndNeedOnlyTheCLibrary) {
  expect_right_answers(sample_cases(true), {});
  const std::string facts = output_of("readelf --wide --dynamic --segments batch");
  const std::regex needed(R"(NEEDED.*\[(.*)\])");
  for (std::sregex_iterator at(facts.begin(), facts.end(), needed), end; at != end; ++at) {
    EXPECT_THAT(at->str(1), ::testing::ContainsRegex("^(lib(c|m|pthread)\\.so|ld-linux)"));
  }
  EXPECT_THAT(facts, ::testing::ContainsRegex("GNU_STACK[ x0-9a-f]* RW  0x"));
}

TEST_F(ExportAnswers, RandomProgramsAreRight) { expect_right_answers(random_cases(0, 24), {}); }

TEST_F(ExportAnswers, EachVersionOfAKernelIsRight) {
  expect_right_answers(variant_cases(), {});
  EXPECT_THAT(output_of("ar t libin_class.a"), ::testing::HasSubstr("version2.o"));
  EXPECT_THAT(folder.read("in_class.h"), ::testing::HasSubstr("17..64"));
}

// The oldest processors convert halves, and round, with the most help from elsewhere.
TEST_F(ExportAnswers, NoCompilersLibraryIsNeeded) {
  const std::string text = R"(size N
input a: f16[N]
input b: bf16[N]
input c: f64[N]
input n: i64[N]
index i < N
half(i) = cast(f16, c(i) * a(i) + floor(a(i)) % 0.3)
brain(i) = cast(bf16, pow(abs(c(i)), b(i)) + round(c(i)) + sin(b(i)) + n(i) / 3)
output half, brain
)";
  std::vector<Case> cases;
  cases.push_back(case_of("halves", text, {{"N", 37}}, true));
#ifdef __x86_64__
  expect_right_answers(cases, {.target = "sse2", .libraries = "-nodefaultlibs -lm -lpthread -lc"});
#else
  expect_right_answers(cases, {.target = "neon", .libraries = "-nodefaultlibs -lm -lpthread -lc"});
#endif
}

}  // namespace
}  // namespace kiln::testing
