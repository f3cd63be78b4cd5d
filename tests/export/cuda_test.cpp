// Exported .cu files, compiled by nvcc and run on the simulated GPU.
#include <gmock/gmock.h>

#include <filesystem>

#include "tests/common/sanitizers.h"
#include "tests/export/batch.h"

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

  static Platform simulated() {
    const std::string simulator =
        std::filesystem::canonical("/proc/self/exe").parent_path().parent_path() / "simulator";
    std::string compiler =
        "nvcc -std=c++17 -arch=compute_80 --no-compress --cudart none "
        "--Werror all-warnings -DON_GPU";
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

TEST_F(ExportCuda, AScheduleForWarpgroupsNeedsNoTensorMaps) {
  folder.write("layer.kiln", kLayer);
  folder.write("hopper", "H.in_memory().tile(k, 64)");
  const std::string options = " layer.kiln --target sm_90 --schedule hopper";
  output_of("kiln export" + options);
  EXPECT_THAT(folder.read("layer.cu"), HasSubstr("mma.sync"));
  EXPECT_THAT(folder.read("layer.cu"), ::testing::Not(HasSubstr("wgmma")));
  output_of("nvcc -std=c++17 -arch=sm_90 --fmad=false -c layer.cu");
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
