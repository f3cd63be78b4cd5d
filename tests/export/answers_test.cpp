// Exported kernels on this machine, against the interpreter and the JIT's checks.
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <kiln/error.h>

#include <random>
#include <regex>

#include "dsl/ir_of.h"
#include "runtime/sizes.h"
#include "tests/export/batch.h"
#include "tests/programs/random_program.h"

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

int status_in_the_jit(const ir::Program& program, const std::vector<std::int64_t>& sizes) {
  try {
    runtime::check_sizes(program, sizes);
    return 0;
  } catch (const Error& error) {
    return static_cast<int>(error.code());
  }
}

// The exporter states the rule of ir::check_accesses() a second time, so the two must not drift.
TEST_F(ExportAnswers, SizesAreRefusedExactlyAsTheJitRefusesThem) {
  const std::string head =
      "size A, B, C\ninput x: f32[A]\ninput z: f32[C]\nindex i < B, k < C - 1\n";
  std::vector<std::string> texts;
  for (const char* body :
       {"y(i) = z(0) * x(2 * i + 1)", "y(i) = sum(k, x(i + k) * z(k))",
        "y(i) = sum(k, x(A - 1 - k * B) * z(k))", "y(i) = where(z(0) > 0, x(i + 9), x(-i + C))",
        "y(i) = sum(k, x(2) * z(k)) + sum(i, x(2) * z(i))",
        "y(i) = x(i * (A - C) + (B - 4) % 3 + (C - 3) / 2) * z(0)",
        "y(i) = x(max(A - 3, 0) ^ (C >> 1) | (B & 1) << 1) + z(abs(~B + 2) - min(A, 1))",
        "y = scatter_add(x, {i + k}, z(k + 1))", "y(i) = z(i) > 0 && x(i) > 0"}) {
    texts.push_back(head + body + "\noutput y\n");
  }
  for (std::uint64_t seed = 100; seed < 116; ++seed) {
    texts.push_back(
        std::regex_replace(random_program(seed).text, std::regex("input const"), "input"));
  }

  std::mt19937 random(1);
  std::string headers;
  std::string calls;
  std::string expected;
  for (int number = 0; const std::string& text : texts) {
    const Case item{
        .name = fmt::format("sized{}", number++), .program = parse(text), .dynamic = true};
    const auto program = ir::ir_of(item.program);
    export_case(item, {});
    headers += fmt::format("#include \"{}.h\"\n", item.name);
    for (int trial = 0; trial < 80; ++trial) {
      std::vector<std::int64_t> sizes;
      std::string list;
      for (std::size_t n = 0; n < program->sizes.size(); ++n)
        list += fmt::format("{}, ", sizes.emplace_back(random() % 7));
      calls += fmt::format("printf(\"{0} {1}%d\\n\", {0}_workspace_bytes(&bytes, {1}NULL));\n",
                           item.name, list);
      expected += fmt::format("{} {}{}\n", item.name, list, status_in_the_jit(*program, sizes));
    }
  }
  folder.write("sizes.c", "#include <stdio.h>\n" + headers + "int main(void) {\nsize_t bytes;\n" +
                              calls + "}\n");
  EXPECT_EQ(output_of("cc sizes.c lib*.a -lm -pthread && ./a.out"), expected);
  EXPECT_THAT(expected,
              ::testing::AllOf(::testing::HasSubstr(" 0\n"), ::testing::HasSubstr(" 5\n")));
}

}  // namespace
}  // namespace kiln::testing
