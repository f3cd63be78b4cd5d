// The driver's interface: its limits, and what it does and does not wait for.

#include <dlfcn.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <thread>
#include <utility>

#include "tests/common/scratch.h"
#include "tests/simulator/tests/gpu.h"

namespace simulator {
namespace {

using testing::HasSubstr;

// *cell = *cell * 10 + digit, so a cell shows the order in which kernels ran.
constexpr char kAppend[] = R"(.version 8.4
.target sm_75
.address_size 64
.entry k(.param .u64 cell, .param .u32 digit) {
  .reg .b32 r, d;
  .reg .b64 at;
  ld.param.u64 at, [cell];
  ld.param.u32 d, [digit];
  ld.global.u32 r, [at];
  mad.lo.u32 r, r, 10, d;
  st.global.u32 [at], r;
})";

class Driver : public Gpu {
 protected:
  void SetUp() override {
    Gpu::SetUp();
    function_ = load(kAppend);
    // Pinned, so that it can be read without waiting.
    ASSERT_EQ(cuMemAllocHost_v2(reinterpret_cast<void**>(&cell_), sizeof(int)), kSuccess);
    *cell_ = 0;
  }

  void append(int digit, Handle stream = 0) {
    EXPECT_OK(launch(function_, {.threads = 1, .stream = stream}, cell_, digit));
  }

  int after_all() {
    EXPECT_OK(cuCtxSynchronize());
    return std::exchange(*cell_, 0);
  }

  static Handle new_stream(unsigned flags = kNonBlockingStream) {
    Handle stream = 0;
    EXPECT_OK(cuStreamCreate(&stream, flags));
    return stream;
  }

  static Handle record(Handle stream, unsigned flags = 0) {
    Handle event = 0;
    EXPECT_OK(cuEventCreate(&event, flags));
    EXPECT_OK(cuEventRecord(event, stream));
    return event;
  }

  static Handle instantiate(Handle graph) {
    Handle executable = 0;
    EXPECT_OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    return executable;
  }

  Handle function_ = 0;
  int* cell_ = nullptr;
};

TEST_F(Driver, EachArchitectureHasItsSharedMemory) {
  for (const auto& [number, kib] :
       {std::pair{75, 64}, {80, 163}, {86, 99}, {89, 99}, {90, 227}, {100, 227}, {120, 99}}) {
    const std::string name = "sm_" + std::to_string(number);
    use_architecture(name.c_str());
    char reported[32];
    int major = 0;
    int most = 0;
    EXPECT_OK(cuDeviceGetName(reported, sizeof reported, 0));
    EXPECT_OK(cuDeviceGetAttribute(&major, 75, 0));
    EXPECT_OK(cuDeviceGetAttribute(&most, 97, 0));
    EXPECT_EQ(reported, "Simulated " + name);
    EXPECT_EQ(major, number / 10);
    EXPECT_EQ(most, kib << 10);

    const Handle function = load(kAppend);
    const Shape shape{.threads = 1, .shared_bytes = static_cast<unsigned>(most)};
    EXPECT_THAT(run(function, shape, cell_, 1), HasSubstr("must be from 0 to 49152"));
    EXPECT_THAT(outcome(cuFuncSetAttribute(function, kDynamicSharedLimit, most + 1)),
                HasSubstr(name + " allows"));
    EXPECT_OK(cuFuncSetAttribute(function, kDynamicSharedLimit, most));
    EXPECT_EQ(run(function, shape, cell_, 1), "");
  }
  use_architecture("sm_70");
  EXPECT_THAT(kilnSimulatorLastMessage(), HasSubstr("unknown architecture sm_70: choose sm_75, "));
}

TEST_F(Driver, LaunchesPastTheLimitsAreRefused) {
  EXPECT_THAT(run(function_, {1025}, cell_, 1),
              HasSubstr("INVALID_VALUE kernel k: the block's x is 1025"));
  EXPECT_THAT(run(function_, {1, 1, 65536}, cell_, 1), HasSubstr("the grid's y is 65536"));
  EXPECT_THAT(run(function_, {1, 0}, cell_, 1), HasSubstr("the grid's x is 0"));
  std::string bounded = kAppend;
  bounded.insert(bounded.find('{'), ".maxntid 64, 1, 1 ");
  EXPECT_THAT(run(load(bounded), {65}, cell_, 1), HasSubstr("is 65, but must be from 1 to 64"));
}

TEST_F(Driver, OnlyPtxForThisGpuLoads) {
  Handle module = 0;
  Handle function = 0;
  EXPECT_EQ(cuModuleLoadData(&module, "\177ELF\2\1\1"), kNoBinaryForGpu);
  EXPECT_THAT(outcome(cuModuleLoadData(&module, ".version 8.4 .target sm_90a .address_size 64")),
              HasSubstr("PTX for sm_90a cannot run on sm_80"));
  EXPECT_OK(cuModuleLoadData(&module, kAppend));
  EXPECT_EQ(cuModuleGetFunction(&function, module, "other"), kNotFound);
  EXPECT_OK(cuModuleGetFunction(&function, module, "k"));
  EXPECT_OK(cuModuleUnload(module));
  EXPECT_EQ(launch(function, {1}, cell_, 1), kInvalidHandle);
}

TEST_F(Driver, FunctionsAreFoundByVersion) {
  const auto find = [](const char* name, int version) {
    void* function = &version;
    EXPECT_OK(cuGetProcAddress_v2(name, &function, version, 0, nullptr));
    return function;
  };
  EXPECT_EQ(find("cuMemAlloc", 12000), dlsym(RTLD_DEFAULT, "cuMemAlloc_v2"));
  EXPECT_EQ(find("cuCtxSynchronize", 12000), dlsym(RTLD_DEFAULT, "cuCtxSynchronize"));
  EXPECT_EQ(find("cuCtxSynchronize", 13000), dlsym(RTLD_DEFAULT, "cuCtxSynchronize_v2"));
  EXPECT_NE(find("cuInit", 12000), nullptr);
  EXPECT_EQ(find("cuCtxCreate", 12000), nullptr);
}

TEST_F(Driver, AContextBelongsToAThreadAndNotToAChild) {
  std::thread([] { EXPECT_EQ(cuCtxSynchronize(), kInvalidContext); }).join();
  EXPECT_EXIT(_exit(cuInit(0)), testing::ExitedWithCode(kNotInitialized), "");
}

TEST_F(Driver, TheHostCannotReadDeviceMemory) {
  const DevicePointer pointer = upload(std::vector{1});
  EXPECT_DEATH(_exit(*reinterpret_cast<volatile char*>(pointer) * 0), "");
  int kind = 0;
  EXPECT_OK(cuPointerGetAttribute(&kind, 2, pointer + 3));
  EXPECT_EQ(kind, 2);
  EXPECT_EQ(cuPointerGetAttribute(&kind, 2, reinterpret_cast<DevicePointer>(&kind)), kInvalidValue);
}

TEST_F(Driver, TransfersAreCheckedAndCarryPoison) {
  const DevicePointer a = allocate(8);
  const DevicePointer b = upload(std::vector{0, 0});
  EXPECT_OK(cuMemsetD16_v2(a, 0x0102, 2));
  EXPECT_OK(cuMemcpyDtoD_v2(b, a, 8));
  EXPECT_EQ(download<int>(b, 2), (std::vector{0x01020102, -1}));
  EXPECT_EQ(run(function_, {1}, b, 1), "");
  EXPECT_THAT(run(function_, {1}, b + 4, 1), HasSubstr("poison"));
  EXPECT_THAT(outcome(cuMemcpyDtoD_v2(b + 4, a, 8)),
              HasSubstr("8 bytes at offset 4 of the 8-byte"));
  EXPECT_EQ(cuMemFree_v2(a + 4), kInvalidValue);
  EXPECT_OK(cuMemFree_v2(a));
  EXPECT_THAT(run(function_, {1}, a, 1), HasSubstr("near no live allocation"));
  DevicePointer huge = 0;
  EXPECT_EQ(cuMemAlloc_v2(&huge, size_t{1} << 40), kOutOfMemory);
}

TEST_F(Driver, AFaultArrivesLateAndStays) {
  int on_host = 0;
  EXPECT_OK(launch(function_, {1}, &on_host, 1));
  EXPECT_EQ(cuStreamSynchronize(0), kIllegalAddress);
  DevicePointer pointer = 0;
  EXPECT_EQ(cuMemAlloc_v2(&pointer, 4), kIllegalAddress);
  EXPECT_THAT(outcome(),
              HasSubstr("kernel k, PTX line 9 (ld.global.u32), block (0, 0, 0), thread (0, 0, 0)"));
}

TEST_F(Driver, AMissingWaitShows) {
  const Handle first = new_stream();
  const Handle second = new_stream();
  append(1, first);
  append(2, second);
  EXPECT_EQ(*cell_, 0);
  EXPECT_EQ(after_all(), 21);

  append(1, first);
  EXPECT_OK(cuStreamWaitEvent(second, record(first), 0));
  append(3, first);
  append(2, second);
  EXPECT_OK(cuStreamSynchronize(second));
  EXPECT_EQ(*cell_, 12);
  EXPECT_EQ(cuStreamQuery(first), kNotReady);
  EXPECT_OK(cuStreamQuery(first));
  EXPECT_EQ(*cell_, 123);
}

TEST_F(Driver, TheLegacyStreamOrdersOnlyBlockingStreams) {
  append(9, new_stream());
  append(1, new_stream(0));
  append(2, kLegacyStream);
  append(3, kPerThreadStream);
  EXPECT_OK(cuStreamSynchronize(0));
  EXPECT_EQ(*cell_, 123);
}

TEST_F(Driver, PinnedMemoryIsReadLateAndPageableAtOnce) {
  const DevicePointer pointer = allocate(8);
  int pageable = *cell_ = 1;
  EXPECT_OK(cuMemcpyHtoDAsync_v2(pointer, cell_, 4, 0));
  EXPECT_OK(cuMemcpyHtoDAsync_v2(pointer + 4, &pageable, 4, 0));
  pageable = *cell_ = 2;
  EXPECT_EQ(download<int>(pointer, 2), (std::vector{2, 1}));
}

TEST_F(Driver, EventsReadTheModelsClock) {
  const Handle start = record(0);
  append(1);
  const Handle end = record(0);
  float milliseconds = 0;
  EXPECT_EQ(cuEventElapsedTime(&milliseconds, start, end), kNotReady);
  EXPECT_OK(cuEventSynchronize(end));
  EXPECT_OK(cuEventElapsedTime(&milliseconds, start, end));
  EXPECT_GT(milliseconds, 0);
  EXPECT_FLOAT_EQ(milliseconds * 1e6F, take_counters().model_nanoseconds);
  EXPECT_EQ(cuEventElapsedTime(&milliseconds, start, record(0, kUntimedEvent)), kInvalidHandle);
}

TEST_F(Driver, ACaptureIsReplayed) {
  const Handle origin = new_stream();
  const Handle side = new_stream();
  Handle graph = 0;
  for (const bool joins : {false, true}) {
    EXPECT_OK(cuStreamBeginCapture_v2(origin, 0));
    append(1, origin);
    EXPECT_OK(cuStreamWaitEvent(side, record(origin), 0));
    append(2, side);
    if (joins) {
      EXPECT_OK(cuStreamWaitEvent(origin, record(side), 0));
    }
    append(3, origin);
    EXPECT_EQ(cuStreamEndCapture(origin, &graph), joins ? kSuccess : kCaptureUnjoined);
  }
  const Handle executable = instantiate(graph);
  EXPECT_OK(cuGraphDestroy(graph));
  EXPECT_OK(cuGraphLaunch(executable, origin));
  EXPECT_OK(cuGraphLaunch(executable, origin));
  EXPECT_OK(cuGraphExecDestroy(executable));
  EXPECT_EQ(after_all(), 123123);
  EXPECT_EQ(take_counters().graph_launches, 2U);

  EXPECT_EQ(cuStreamBeginCapture_v2(0, 0), kCaptureUnsupported);
  EXPECT_OK(cuStreamBeginCapture_v2(origin, 0));
  EXPECT_EQ(cuStreamSynchronize(origin), kCaptureUnsupported);
  EXPECT_EQ(cuStreamEndCapture(origin, &graph), kCaptureInvalidated);
}

TEST_F(Driver, CaptureModesProhibitUnsafeCalls) {
  Handle context = 0;
  EXPECT_OK(cuCtxGetCurrent(&context));
  const Handle origin = new_stream();
  const Handle side = new_stream();
  const Handle event = record(side);
  EXPECT_OK(cuCtxSynchronize());
  const auto survives = [&](int capture_mode, int thread_mode, bool same_thread,
                            const std::function<Status()>& action) {
    Status status = kSuccess;
    const auto act = [&] {
      EXPECT_OK(cuCtxSetCurrent(context));
      EXPECT_OK(cuThreadExchangeStreamCaptureMode(&thread_mode));
      status = action();
      EXPECT_OK(cuThreadExchangeStreamCaptureMode(&thread_mode));
    };
    EXPECT_OK(cuStreamBeginCapture_v2(origin, capture_mode));
    same_thread ? act() : std::thread(act).join();
    Handle graph = 0;
    EXPECT_EQ(cuStreamEndCapture(origin, &graph), status ? kCaptureInvalidated : kSuccess);
    return status == kSuccess;
  };

  DevicePointer memory = 0;
  const auto allocate = [&] { return cuMemAlloc_v2(&memory, 4); };
  for (const int capture : {kGlobalCapture, kThreadLocalCapture, kRelaxedCapture}) {
    for (const int thread : {kGlobalCapture, kThreadLocalCapture, kRelaxedCapture}) {
      EXPECT_EQ(survives(capture, thread, true, allocate),
                capture == kRelaxedCapture || thread == kRelaxedCapture);
      EXPECT_EQ(survives(capture, thread, false, allocate),
                capture != kGlobalCapture || thread != kGlobalCapture);
    }
  }
  Handle module = 0;
  EXPECT_OK(cuModuleLoadData(&module, kAppend));
  for (const std::function<Status()>& action : std::vector<std::function<Status()>>{
           [&] { return cuMemFree_v2(memory); }, [&] { return cuModuleUnload(module); },
           [&] { return cuEventQuery(event); }, [&] { return cuStreamSynchronize(side); }}) {
    EXPECT_FALSE(survives(kGlobalCapture, kGlobalCapture, false, action));
    EXPECT_TRUE(survives(kGlobalCapture, kRelaxedCapture, false, action));
  }
  EXPECT_FALSE(survives(kRelaxedCapture, kRelaxedCapture, false, cuCtxSynchronize));
}

TEST_F(Driver, ADeviceHasItsOwnMemoryAndHandles) {
  use_architecture("sm_80,sm_90");
  const Handle stream = new_stream();
  DevicePointer first = 0;
  EXPECT_OK(cuMemAlloc_v2(&first, 4));
  Handle context = 0;
  EXPECT_EQ(cuDevicePrimaryCtxRetain(&context, 2), kInvalidDevice);
  EXPECT_OK(cuDevicePrimaryCtxRetain(&context, 1));
  EXPECT_OK(cuCtxPushCurrent_v2(context));
  DevicePointer second = 0;
  EXPECT_OK(cuMemAlloc_v2(&second, 4));
  EXPECT_OK(cuMemsetD8_v2(second, 0, 4));
  EXPECT_EQ(cuMemsetD8_v2(first, 0, 4), kInvalidValue);
  EXPECT_EQ(cuStreamSynchronize(stream), kInvalidHandle);
  EXPECT_EQ(launch(function_, {.threads = 1}, second, 1), kInvalidHandle);
  EXPECT_OK(cuCtxPopCurrent_v2(nullptr));
  EXPECT_OK(cuDevicePrimaryCtxRelease_v2(1));
}

TEST_F(Driver, AGraphIsBuiltAndUpdated) {
  int digit = 0;
  void* parameters[] = {&cell_, &digit};
  const KernelNode kernel{function_, {1, 1, 1}, {1, 1, 1}, 0, parameters, nullptr};
  Handle graph = 0;
  Handle nodes[3];
  EXPECT_OK(cuGraphCreate(&graph, 0));
  // The second and third each follow only the first.
  for (Handle& node : nodes) {
    const size_t count = digit++ > 0;
    EXPECT_OK(cuGraphAddKernelNode_v2(&node, graph, nodes, count, &kernel));
  }
  const Handle executable = instantiate(graph);
  EXPECT_OK(cuGraphLaunch(executable, 0));
  digit = 7;
  EXPECT_OK(cuGraphExecKernelNodeSetParams_v2(executable, nodes[0], &kernel));
  EXPECT_OK(cuGraphLaunch(executable, 0));
  EXPECT_EQ(after_all(), 132732);
  EXPECT_OK(cuGraphDestroy(graph));
  EXPECT_THAT(outcome(cuGraphExecKernelNodeSetParams_v2(executable, nodes[0], &kernel)),
              HasSubstr("after its graph was destroyed"));
}

TEST_F(Driver, CountersAreWrittenAsJsonLines) {
  const kiln::testing::ScratchFolder scratch;
  const std::string path = scratch.path("counters.jsonl");
  setenv("KILN_SIMULATOR_COUNTERS", path.c_str(), 1);
  kilnSimulatorRecover();
  append(1);
  append(2);
  EXPECT_EQ(after_all(), 12);
  std::ifstream file(path);
  int lines = 0;
  for (std::string line; std::getline(file, line); ++lines) {
    const auto record = nlohmann::json::parse(line);
    EXPECT_EQ(record["kernel"], "k");
    EXPECT_EQ(record["grid"].size(), 3U);
    EXPECT_EQ(record["store_bytes"], 4);
  }
  EXPECT_EQ(lines, 2);
}

}  // namespace
}  // namespace simulator
