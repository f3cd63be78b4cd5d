// `kiln export`, and the CMake function that runs it.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/export/batch.h"

namespace kiln::testing {
namespace {

using nlohmann::json;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr std::string_view kMatmul = R"(size M = 48, K = 32, N = 64
input A: f32[M, K]
input B: f32[K, N]
index i < M, j < N, k < K
C(i, j) = sum(k, A(i, k) * B(k, j))
output C
)";

class ExportCommand : public BatchTest {
 protected:
  ExportCommand() { folder.write("matmul.kiln", kMatmul); }
};

TEST_F(ExportCommand, WritesEqualFilesEachTimeWithNoOtherProgram) {
  const json result = result_of("export matmul.kiln --size K=8 --dynamic M --target neon -o a/b");
  EXPECT_EQ(result, json({{"file", "matmul.kiln"},
                          {"sizes", {{"K", 8}, {"N", 64}}},
                          {"schedule", "default"},
                          {"name", "matmul"},
                          {"target", "neon"},
                          {"header", "a/b/matmul.h"},
                          {"library", "a/b/libmatmul.a"}}));
  EXPECT_THAT(
      folder.read("a/b/matmul.h"),
      AllOf(HasSubstr("kiln_status matmul(int64_t M, const float* A, const float* B, float* C,"),
            HasSubstr("A  f32[M, K], read"), HasSubstr("K = 8, N = 64"), Not(HasSubstr("_bind"))));

  EXPECT_EQ(output_of("kiln=$(command -v kiln) && PATH= $kiln export \"$PWD/matmul.kiln\" --size "
                      "K=8 --dynamic M --target neon --name matmul | cut -d: -f2-"),
            " wrote matmul.h and libmatmul.a, for neon with the default schedule\n");
  output_of("cmp matmul.h a/b/matmul.h && cmp libmatmul.a a/b/libmatmul.a");
}

TEST_F(ExportCommand, UsesTheWinnerOrAGivenSchedule) {
  EXPECT_EQ(result_of("export matmul.kiln --size M=20 --dynamic M --tune 200ms")["schedule"],
            "tuned");
  EXPECT_EQ(result_of("export matmul.kiln --size M=20")["schedule"], "tuned");
  folder.write("given.txt", "kiln schedule 1\nC.tile(i, 3)\n");
  EXPECT_EQ(result_of("export matmul.kiln --schedule given.txt")["schedule"], "given");
  EXPECT_THAT(folder.read("matmul.h"), HasSubstr("tile(i, 3)"));
}

TEST_F(ExportCommand, NamesThatCHasAUseForAreChanged) {
  folder.write("odd-names.kiln", R"(size int
input const constants: bool[int]
input I: f16[int / 2 + 1]
input I_: u8[]
input __LINE__: i64[]
index i < int
options(i) = constants(i) + I(i / 2) + I_() + __LINE__()
output options
)");
  EXPECT_EQ(result_of("export odd-names.kiln")["name"], "odd_names");
  EXPECT_THAT(folder.read("odd_names.h"), HasSubstr("I_  "));
  folder.write("use.c",
               "#include <complex.h>\n#include \"odd_names.h\"\n#include \"odd_names.h\"\n");
  output_of("cc -std=c99 -Wall -Wextra -Wpedantic -Werror -c use.c");
  output_of("c++ -std=c++11 -Wall -Wextra -Wpedantic -Werror -c -x c++ odd_names.h -o use.o");
}

TEST_F(ExportCommand, TensorsMayHaveTheNamesOfMacrosAndTypes) {
  folder.write("macros.kiln", R"(size N, EINVAL = 4
input SIZE_MAX: f32[N]
input uint32_t: u8[EINVAL]
input NULL: i64[]
input defined: i64[]
input offsetof: i64[]
index i < N
INT8_C(i) = SIZE_MAX(i) + uint32_t(0) + NULL() + defined() + offsetof()
output INT8_C
)");
  result_of("export macros.kiln --dynamic EINVAL");
  folder.write("use.c", R"(#include <errno.h>
#define N 3
#include "macros.h"
int still_there[N + (SIZE_MAX > 0) + EINVAL + INT8_C(1)];
void* none = NULL;
)");
  output_of("cc -std=c99 -Wall -Wextra -Wpedantic -Werror -c use.c");
  output_of("c++ -Wall -Wextra -Wpedantic -Werror -c -x c++ use.c");
}

TEST_F(ExportCommand, AFunctionCannotHaveANameThatAHeaderHasTaken) {
  for (const std::string name :
       {"uint32_t", "SIZE_MAX", "offsetof", "isfinite", "FILE", "atexit", "stdint", "math",
        "threadIdx --target sm_80", "norm --target sm_80", "cudaMalloc --target sm_80"}) {
    EXPECT_THAT(failure(2, "export matmul.kiln --name " + name), HasSubstr("cannot be called"));
  }
  EXPECT_EQ(result_of("export matmul.kiln --name norm")["name"], "norm");
}

TEST_F(ExportCommand, ReplacesOnlyWhatItExported) {
  for (const char* name : {"matmul.h", "libmatmul.a", "matmul.cu"}) {
    const std::string command =
        std::string("export matmul.kiln") + (name[7] == 'c' ? " --target sm_80" : "");
    folder.write(name, "!<arch>\nmy own");
    EXPECT_THAT(failure(1, command + " --tune 1h"), HasSubstr("will not replace"));
    EXPECT_EQ(folder.read(name), "!<arch>\nmy own");
    folder.write(name, "");
    result_of(command);
    result_of(command + " --fast-math");
    EXPECT_THAT(folder.read("matmul.h"), HasSubstr("exported with --fast-math"));
  }
}

TEST_F(ExportCommand, MistakesLeaveNoFile) {
  folder.write("exp.kiln", kMatmul);
  EXPECT_THAT(failure(2, "export exp.kiln"),
              HasSubstr("the C library has that name. Choose another with --name"));
  EXPECT_THAT(failure(2, "export matmul.kiln --name read"), HasSubstr("the C library has"));
  EXPECT_THAT(failure(2, "export matmul.kiln --name class"), HasSubstr("C or C++ has a use"));
  EXPECT_THAT(failure(2, "export matmul.kiln --name kiln"), HasSubstr("Kiln's own"));
  for (const std::string name : {"''", "2d", "../up"}) {
    EXPECT_THAT(failure(2, "export matmul.kiln --name " + name), HasSubstr("starts with a letter"));
  }
  EXPECT_THAT(failure(1, "export matmul.kiln --dynamic Q -o new"),
              HasSubstr("no size called 'Q'; it has M, K, N"));
  EXPECT_THAT(failure(1, "export matmul.kiln -o exp.kiln"),
              HasSubstr("cannot make the folder exp.kiln"));
#ifdef __x86_64__
  EXPECT_THAT(failure(1, "export matmul.kiln --target neon --tune 1s"),
              HasSubstr("cannot run code"));
#endif
  output_of("mkdir libmatmul.a");
  EXPECT_THAT(failure(1, "export matmul.kiln"), HasSubstr("libmatmul.a"));
}

TEST_F(ExportCommand, CMakeExportsAgainExactlyWhenAnInputChanges) {
  const auto write_program = [&](const std::string& factor) {
    folder.write("scale.kiln",
                 "size N\ninput x: i32[N]\nindex i < N\ny(i) = " + factor + " * x(i)\noutput y\n");
  };
  write_program("2");
  folder.write("scale.schedule", "kiln schedule 1\n");
  folder.write("main.c", R"(#include <stdio.h>
#include "scale.h"
int main(void) {
  int32_t x = 7, y = 0;
  return scale(&x, &y, NULL) != KILN_OK || printf("%d", y) < 0;
}
)");
  folder.write("CMakeLists.txt", R"(cmake_minimum_required(VERSION 3.22)
project(user C)
include(")" KILN_SOURCE_DIR R"(/cmake/KilnExport.cmake")
kiln_export(kernel NAME scale PROGRAM scale.kiln SIZES N=1 SCHEDULE scale.schedule CACHE kept.db)
add_executable(main main.c)
target_link_libraries(main PRIVATE kernel)
)");
  const auto exports = [&] {
    // File times are coarse, and a change must be seen to come after the last build.
    return output_of("'" KILN_CMAKE "' --build build && sleep 0.05").find("Exporting") !=
           std::string::npos;
  };
  const std::string tune = "kiln tune scale.kiln --size N=1 --budget 50ms --cache kept.db --retune";
  output_of(tune + " && '" KILN_CMAKE "' -G Ninja -B build");
  EXPECT_TRUE(exports());
  EXPECT_EQ(output_of("build/main"), "14");
  EXPECT_FALSE(exports());

  write_program("3");
  EXPECT_TRUE(exports());
  EXPECT_EQ(output_of("build/main"), "21");
  folder.write("scale.schedule", "kiln schedule 1\n\n");
  EXPECT_TRUE(exports());
  output_of(tune);
  EXPECT_TRUE(exports());
  EXPECT_FALSE(exports());
}

}  // namespace
}  // namespace kiln::testing
