// Exported .cu files, compiled by nvcc and run on the simulated GPU.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <filesystem>
#include <nlohmann/json.hpp>
#include <sstream>

#include "tests/common/sanitizers.h"
#include "tests/export/batch.h"
#include "tests/programs/loop_cases.h"

namespace kiln::testing {
namespace {

using ::testing::HasSubstr;

constexpr const char* kLayer = R"(size M = 64, K = 64, N = 64
input X: bf16[M, K]
input const W: bf16[K, N]
index i < M, j < N, k < K
H(i, j) = sum(k, X(i, k) * W(k, j))
top(j) = max_over(i, H(i, j))
Y(i, j) = exp(H(i, j) - top(j))
output Y
)";

constexpr const char* kPut = R"(size R = 5
input rows: f32[R, 40]
input row: f32[40]
input at: i32[]
index d < 40
next = scatter(rows, {at(), d}, row(d))
output next in rows
)";

class ExportCuda : public BatchTest {
 protected:
  void SetUp() override {
    // NVRTC can be installed without it, so CI may lack it too.
    if (shell("command -v nvcc").status != 0) GTEST_SKIP() << "no nvcc";
  }

  static Platform simulated(const std::string& architecture = "-arch=compute_80") {
    const std::string simulator =
        std::filesystem::canonical("/proc/self/exe").parent_path().parent_path() / "simulator";
    std::string compiler =
        "nvcc -std=c++17 --no-compress --cudart none --Werror all-warnings -DON_GPU " +
        architecture;
    // A sanitized simulator loads only into a sanitized program.
    if (kAddressSanitizer) compiler += " -Xcompiler -fsanitize=address";
    return {.target = "sm_80",
            .compiler = compiler,
            .libraries =
                "'" KILN_SOURCE_DIR "/tests/export/cuda_runtime.c' -L'" + simulator + "' -lcuda",
            .runner = "KILN_SIMULATOR_ARCH=sm_80 LD_LIBRARY_PATH='" + simulator + "'"};
  }
};

TEST_F(ExportCuda, KernelsLinkTogetherAndAreRight) {
  std::vector<Case> cases = random_cases(300, 2);
  cases.push_back(case_of("layer", kLayer, {{"M", 37}, {"K", 48}, {"N", 70}}, true));
  cases.push_back(case_of("put", kPut, {}, false));
  // It has two rounds of merges, which launch one function.
  cases.push_back(case_of("ranks", "input x: f32[2100]\ny = argsort(x)\noutput y", {}, false));
  // nvcc is left to fuse what it can.
  cases.push_back(case_of("cancel",
                          "input x: f32[40]\nindex i < 40\ny(i) = (x(i) + 0.1) * 0.3 - (x(i) + "
                          "0.1) * 0.3 + (x(i) * 0.7 + 0.1)\noutput y",
                          {}, false));
  expect_right_answers(cases, simulated());

  folder.write("put.in2", std::string("\5\0\0\0", 4));
  EXPECT_THAT(shell(simulated().runner + " ./batch put").err,
              HasSubstr("5: put: a position that the kernel computed is outside"));
}

TEST_F(ExportCuda, EachVersionOfAKernelIsRight) {
  expect_right_answers(variant_cases(), simulated());
  EXPECT_THAT(folder.read("in_class.cu"), HasSubstr("namespace kiln_in_class_device::variant1"));
}

TEST_F(ExportCuda, ConstantsAreInTheFile) { expect_right_answers(declaring_cases(), simulated()); }

TEST_F(ExportCuda, ALargeProgramIsRight) {
  std::vector<Case> cases = large_cases();
  cases.pop_back();
  expect_right_answers(cases, simulated());
}

// One for each way in which the host repeats: on two buffers, in place, with a packed constant,
// with an `until`, and with arithmetic on the step.
TEST_F(ExportCuda, LoopsAreRight) {
  std::vector<Case> cases = loop_cases();
  std::erase_if(cases, [](const Case& item) {
    return item.name != kFloydWarshall.name && item.name != kRecurrent.name &&
           item.name != kConverging.name && item.name != "reads_its_start";
  });
  expect_right_answers(cases, simulated());
}

TEST_F(ExportCuda, AnotherStreamsCaptureSurvivesBindingCallingAndReleasing) {
  folder.write("layer.kiln", kLayer);
  folder.write("main.c", R"(#include <cuda.h>
#include <stdio.h>
#include "layer.h"
int main(void) {
  CUstream captured, other;
  CUdeviceptr in, out;
  CUgraph graph;
  cuStreamCreate(&captured, CU_STREAM_NON_BLOCKING);
  cuStreamCreate(&other, CU_STREAM_NON_BLOCKING);
  cuMemAlloc(&in, 64 * 64 * 2);
  cuMemAlloc(&out, 64 * 64 * 4);
  cuMemsetD8Async(in, 0, 64 * 64 * 2, other);
  const kiln_options options = {.stream = other};
  layer_constants* constants = NULL;
  cuStreamBeginCapture(captured, CU_STREAM_CAPTURE_MODE_GLOBAL);
  printf("%d ", layer_bind(&constants, (const uint16_t*)in, &options));
  printf("%d ", layer(constants, (const uint16_t*)in, (float*)out, &options));
  layer_release(constants);
  printf("%d", cuStreamEndCapture(captured, &graph));
}
)");
  folder.write("apart", "H.in_memory()");
  const Platform gpu = simulated();
  output_of("kiln export layer.kiln --target sm_80 --schedule apart");
  output_of(gpu.compiler + " -o main main.c layer.cu " + gpu.libraries);
  EXPECT_EQ(output_of(gpu.runner + " ./main"), "0 0 0");
}

// Every kind of memory that a map may lie in, in a kernel that prints how many answers are wrong.
// Its argument is K.
class ExportHopper : public ExportCuda {
 protected:
  void SetUp() override {
    ExportCuda::SetUp();
    folder.write("twice.kiln", R"(size M = 72, K = 64
input X: f16[M, K]
input const W: f16[K, 64]
index i < M, j < 64, k < K, l < 64, m < 64
H(i, j) = cast(f16, sum(k, X(i, k) * W(k, j)))
U(l, m) = cast(f16, W(0, m) * (l == m))
Y(i, m) = sum(l, H(i, l) * U(l, m))
output Y
)");
    folder.write("schedule", "H.in_memory().tile(k, 64)\nU.in_memory()\nY.tile(l, 64)");
    folder.write("main.c", R"(#include "twice.h"
#include "driver.h"
static const uint16_t kHalves[] = {0, 0x3c00, 0x4000};
static int x_at(int i, int k) { return (i + k * k) % 3; }
static int w_at(int k, int j) { return (k * j + k / 7 + 1) % 3; }
// It starts 16 bytes past a multiple of 128.
static const uint16_t* matrix(int rows, int columns, int (*at)(int, int)) {
  static uint16_t values[72 * 72];
  for (int n = 0; n < rows * columns; ++n) values[n] = kHalves[at(n / columns, n % columns)];
  char* memory = (char*)room(16 + 2 * rows * columns) + 16;
  if (cudaMemcpy(memory, values, 2 * rows * columns, cudaMemcpyDefault) != cudaSuccess) abort();
  return (const uint16_t*)memory;
}
int main(int count, char** words) {
  static float y[72][64];
  const int depth = atoi(words[1]);
  float* result = (float*)room(sizeof y);
  twice_constants* constants = NULL;
  require(twice_bind(&constants, depth, matrix(depth, 64, w_at), NULL));
  require(twice(constants, matrix(72, depth, x_at), result, NULL));
  if (cudaMemcpy(y, result, sizeof y, cudaMemcpyDefault) != cudaSuccess) abort();
  int wrong = 0;
  for (int n = 0; n < 72 * 64; ++n) {
    int sum = 0;
    for (int k = 0; k < depth; ++k) sum += x_at(n / 64, k) * w_at(k, n % 64);
    wrong += y[n / 64][n % 64] != sum * w_at(0, n % 64);
  }
  printf("%d", wrong);
}
)");
  }

  static constexpr const char* kExport =
      "kiln export twice.kiln --target sm_90 --dynamic K --schedule schedule";

  void build_for(const std::string& architecture) {
    const Platform gpu = simulated(fmt::format("-gencode arch={0},code={0}", architecture));
    output_of(kExport);
    output_of(gpu.compiler + " -I'" KILN_SOURCE_DIR "/tests/export' -o main main.c twice.cu " +
              gpu.libraries);
  }

  // Expects right answers.
  int launches_on_wgmma(const std::string& settings, int depth) {
    folder.write("counters", "");
    EXPECT_EQ(output_of(fmt::format("{} KILN_SIMULATOR_ARCH=sm_90 KILN_SIMULATOR_COUNTERS=counters "
                                    "{} ./main {}",
                                    simulated().runner, settings, depth)),
              "0");
    int count = 0;
    std::istringstream lines(folder.read("counters"));
    for (std::string line; std::getline(lines, line);)
      count += nlohmann::json::parse(line).at("wgmma_operations") > 0 ? 1 : 0;
    return count;
  }
};

TEST_F(ExportHopper, UsesWgmmaInEachCallThatTmaCanAddress) {
  build_for("compute_90a");
  EXPECT_THAT(folder.read("twice.h"), HasSubstr("-arch=sm_90a"));
  EXPECT_EQ(launches_on_wgmma("", 72), 2);
  EXPECT_EQ(launches_on_wgmma("", 61), 1);
  EXPECT_EQ(launches_on_wgmma("KILN_WGMMA=0", 72), 0);
}

TEST_F(ExportHopper, UsesMmaSyncInOtherBuilds) {
  build_for("compute_90");
  EXPECT_EQ(launches_on_wgmma("", 72), 0);
  EXPECT_EQ(launches_on_wgmma("KILN_SIMULATOR_ARCH=sm_100", 72), 0);
}

TEST_F(ExportHopper, CMakeBuildsItForSeveralArchitecturesWithoutTheDriver) {
  folder.write("CMakeLists.txt", R"(cmake_minimum_required(VERSION 3.22)
project(user C CUDA)
include(")" KILN_SOURCE_DIR R"(/cmake/KilnExport.cmake")
kiln_export(twice PROGRAM twice.kiln TARGET sm_90 WGMMA DYNAMIC K SCHEDULE schedule)
add_executable(main main.c)
target_compile_definitions(main PRIVATE ON_GPU)
target_include_directories(main PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES}
  ")" KILN_SOURCE_DIR R"(/tests/export")
target_link_libraries(main PRIVATE twice)
)");
  EXPECT_THAT(output_of("'" KILN_CMAKE "' -G Ninja -B build && '" KILN_CMAKE "' --build build -v"),
              ::testing::AllOf(HasSubstr("[sm_90a]"), HasSubstr("[compute_90]"),
                               ::testing::Not(HasSubstr("-lcuda "))));
}

TEST_F(ExportCuda, CMakeBuildsItWithNvidiasRuntime) {
  folder.write("layer.kiln", kLayer);
  folder.write("main.c", R"(#include <stdio.h>
#include "layer.h"
int main(void) {
  layer_constants* constants = NULL;
  printf("%d ", layer_bind(&constants, (const uint16_t*)2, NULL));
  puts(kiln_last_error());
}
)");
  folder.write("CMakeLists.txt", R"(cmake_minimum_required(VERSION 3.22)
project(user C CUDA)
include(")" KILN_SOURCE_DIR R"(/cmake/KilnExport.cmake")
kiln_export(layer PROGRAM layer.kiln TARGET sm_80 DYNAMIC M)
add_executable(main main.c)
target_link_libraries(main PRIVATE layer)
)");
  output_of("'" KILN_CMAKE "' -G Ninja -B build && '" KILN_CMAKE "' --build build");
  EXPECT_EQ(output_of("build/main"), "4 layer: W must start at a multiple of 16 bytes\n");
  EXPECT_THAT(shell("nvcc -arch=sm_75 --ptx build/kiln_exports/layer/layer.cu").err,
              HasSubstr("exported for sm_80"));
}

}  // namespace
}  // namespace kiln::testing
