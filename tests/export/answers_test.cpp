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

TEST_F(ExportAnswers, ConstantsAreInTheLibraryAndFactsAreChecked) {
  expect_right_answers(declaring_cases(), {});
  folder.write("main.c", R"(#include <stdio.h>
#include "with_inputs.h"
int main(void) {
  static float w[12], x[7];
  static double y[21];
  with_inputs_constants* constants = NULL;
  if (with_inputs_bind(&constants, 12, w, NULL) != KILN_OK) return 1;
  if (with_inputs(constants, 7, 3, x, y, NULL) == KILN_ERROR_ARGUMENT) puts(kiln_last_error());
  if (with_inputs(constants, 6, 2, x, y, NULL) == KILN_ERROR_ARGUMENT) puts(kiln_last_error());
  with_inputs_release(constants);
}
)");
  EXPECT_THAT(output_of("cc -o main main.c libwith_inputs.a -lm -pthread && ./main"),
              ::testing::ContainsRegex("requires T <= 6, but T is 7\n.*"
                                       "requires D == H \\* 4, but D is 12 and H is 2\n"));
}

TEST_F(ExportAnswers, AHeaderLeavesOutLargeValuesAndBindingChecksFacts) {
  std::string values;
  for (int n = 0; n < 300; ++n) values += "12345, ";
  folder.write("large.kiln", "size N, M\nrequire N <= 300\nconstant K: i32[300] = [" + values +
                                 "]\ninput const w: i32[N]\nindex i < N, j < M\n"
                                 "y(i, j) = K(i) * w(i)\noutput y\n");
  folder.write("main.c", R"(#include <stdio.h>
#include "large.h"
int main(void) {
  static int32_t w[301];
  large_constants* constants = NULL;
  if (large_bind(&constants, 301, w, NULL) == KILN_ERROR_ARGUMENT) puts(kiln_last_error());
}
)");
  output_of("kiln export large.kiln");
  EXPECT_THAT(folder.read("large.h"), ::testing::Not(::testing::HasSubstr("12345")));
  EXPECT_EQ(output_of("cc -o main main.c liblarge.a -lm -pthread && ./main"),
            "large: large.kiln:2:9: the program requires N <= 300, but N is 301\n");
}

TEST_F(ExportAnswers, LargeProgramsAreRight) {
  expect_right_answers(large_cases(), {});
  EXPECT_THAT(folder.read("layers.h"), ::testing::HasSubstr("kiln schedule 2"));
  EXPECT_THAT(folder.read("stepping.h"), ::testing::Not(::testing::HasSubstr("stepping_bind")));
  EXPECT_THAT(folder.read("attending.h"), ::testing::HasSubstr("kiln schedule 2"));
}

TEST_F(ExportAnswers, LoopsAreRightAndCanBeInterrupted) {
  expect_right_answers(loop_cases(), {});
  folder.write("main.c", R"(#include <stdio.h>
#include "jacobi.h"
static int is_third(void* steps) { return ++*(int*)steps == 3; }
int main(void) {
  static float a[16], final[16];
  int steps = 0;
  const kiln_options options = {.interrupted = is_third, .interrupted_data = &steps};
  if (jacobi(4, (int64_t)1 << 40, a, final, &options) == KILN_ERROR_INTERRUPTED)
    printf("%d, %s", steps, kiln_last_error());
}
)");
  EXPECT_EQ(output_of("cc -o main main.c libjacobi.a -lm -pthread && ./main"),
            "3, jacobi: a loop was interrupted");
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
