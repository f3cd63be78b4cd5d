// The CUDA runtime, with kernels written by hand, so that the generator plays no part.
#include <gmock/gmock.h>
#include <kiln/kiln.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <numeric>
#include <thread>

#include "codegen/cuda/object.h"
#include "codegen/cuda/usage.h"
#include "jit/compile.h"
#include "jit/request.h"
#include "runtime/cuda/gpu.h"
#include "runtime/timing.h"
#include "tests/common/thrown.h"
#include "tests/cuda/support.h"

namespace kiln::cuda {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::thrown;
using enum Parameter::Kind;

// One block for each element. `apply` is y = 2 x + 1, and stops the GPU if it is misaligned.
constexpr const char* kSource = R"(
typedef long long i64;
extern "C" __global__ void apply(const float* x, float* y) {
  if (((i64)x | (i64)y) % 16 != 0) __trap();
  y[blockIdx.x] = 2 * x[blockIdx.x] + 1;
}
extern "C" __global__ void locate(const float* x, float* y) {
  y[blockIdx.x] = (i64)x / 16 % (1 << 24);
}
extern "C" __global__ void rows(const float* x, float* y, i64 columns, i64 stride) {
  y[blockIdx.x] = x[blockIdx.x / columns * stride + blockIdx.x % columns];
}
extern "C" __global__ void add(const float* a, const float* b, float* y) {
  y[blockIdx.x] = a[blockIdx.x] + b[blockIdx.x];
}
extern "C" __global__ void pick(const float* x, const int* at, float* y, i64 n, int* fault) {
  const int position = at[blockIdx.x];
  const bool inside = position >= 0 && position < n;
  if (!inside) *fault = 1;
  y[blockIdx.x] = inside ? x[position] : 0;
}
extern "C" __global__ void far(const float* x, float* y) {
  __shared__ float fixed[32];
  extern __shared__ float dynamic[];
  fixed[threadIdx.x] = x[blockIdx.x];
  dynamic[15000 + threadIdx.x] = 1;
  __syncthreads();
  if (threadIdx.x == 0) y[blockIdx.x] = fixed[31] + dynamic[15031];
}
)";

const Binary& binary() {
  static const Binary compiled = compile_source(kSource, properties(0).capability);
  return compiled;
}

constexpr std::string_view kVector = "size N\ninput X: f32[N]\nindex i < N\nY(i) = X(i)\noutput Y";
constexpr std::string_view kMatrix =
    "size M, N\ninput X: f32[M, N]\nindex i < M, j < N\nY(i, j) = X(i, j)\noutput Y";

ir::Expr times(const ir::Expr& a, const ir::Expr& b) { return ir::make(ir::Op::mul, i64, {a, b}); }
ir::Expr floats(int count) { return times(ir::size(0), ir::integer(std::int64_t{4} * count)); }

Launch launch(const char* function, std::vector<Parameter> parameters,
              const ir::Expr& blocks = ir::size(0)) {
  return {function, std::move(parameters), blocks, 1};
}

Kernel by_hand(std::string_view text, Generated generated, const CompileOptions& options = {}) {
  if (!generated.workspace_bytes) generated.workspace_bytes = ir::integer(0);
  return jit::load_kernel(jit::make_request(parse(text), kGpu, options).problem,
                          pack({std::move(generated), binary()}), kGpu);
}

Kernel one_step(std::string_view text = kVector, const ir::Expr& blocks = ir::size(0)) {
  return by_hand(text, {.call = {launch("apply", {{argument, 0}, {argument, 1}}, blocks)}});
}

// y = 8 x + 7, through the workspace.
Kernel three_steps() {
  return by_hand(kVector, {.call = {launch("apply", {{argument, 0}, {workspace}}),
                                    launch("apply", {{workspace}, {workspace}}),
                                    launch("apply", {{workspace}, {argument, 1}})},
                           .workspace_bytes = floats(1)});
}

Kernel gather() {
  return by_hand(
      "size M, N\ninput X: f32[M]\ninput at: i32[N]\nindex i < N\nY(i) = X(at(i))\noutput Y",
      {.call = {launch("pick", {{argument, 0}, {argument, 1}, {argument, 2}, {size, 0}, {fault}},
                       ir::size(1))}});
}

// `offset` is in bytes.
Buffer view(DeviceArray& array, int offset, const Dims& shape, const Dims& strides = {}) {
  return {
      static_cast<void*>(static_cast<char*>(array.data()) + offset), f32, shape, {strides, kGpu}};
}

TEST(Memory, AnArrayStartsAsZerosOnEitherDevice) {
  for (const Device device : {Device::cpu(), kGpu}) {
    DeviceArray array(device, f32, {2, 3});
    EXPECT_TRUE(Buffer(array).device() == device);
    EXPECT_FALSE(Buffer(std::as_const(array)).writable());
    const DeviceArray moved = std::move(array);
    EXPECT_THAT(here(moved), ElementsAre(0, 0, 0, 0, 0, 0));
    EXPECT_THAT(here(DeviceArray(device, f32, {0, 3})), ElementsAre());
  }
  EXPECT_THAT(thrown(ErrorCode::resource, [] { DeviceArray(kGpu, u8, {std::int64_t{1} << 50}); }),
              HasSubstr("cuda:0 has no room for 1125899906842624 more bytes"));
  EXPECT_THAT(thrown(ErrorCode::argument, [] { DeviceArray(kGpu, u8, {-1}); }),
              HasSubstr("negative"));
  EXPECT_THAT(thrown(ErrorCode::device, [] { DeviceArray(Device::cuda(99), u8, {1}); }),
              HasSubstr("cuda:99 cannot be used: this machine has"));
}

TEST(Memory, CopiesFollowAnyStrides) {
  const Floats values = {0, 1, 2, 3, 4, 5};
  const Buffer transposed(values.data(), {3, 2}, {.strides = {1, 3}});
  EXPECT_THAT(here(DeviceArray::copy_of(transposed, kGpu)), ElementsAre(0, 3, 1, 4, 2, 5));

  DeviceArray array = there(values);
  EXPECT_THAT(here(view(array, 20, {6}, {-1})), ElementsAre(5, 4, 3, 2, 1, 0));
  EXPECT_THAT(here(view(array, 4, {2, 2}, {0, 2})), ElementsAre(1, 3, 1, 3));

  copy(Floats{7, 8}, view(array, 0, {2}, {5}));
  EXPECT_THAT(here(array), ElementsAre(7, 1, 2, 3, 4, 8));
  copy(view(array, 0, {3}, {2}), view(array, 4, {3}, {2}));
  EXPECT_THAT(here(array), ElementsAre(7, 7, 2, 2, 4, 4));

  Floats spaced(4);
  copy(view(array, 4, {2}), {spaced.data(), {2}, {.strides = {3}}});
  EXPECT_THAT(spaced, ElementsAre(7, 0, 0, 2));
}

TEST(Memory, CopiesMoveElementsOfEveryWidthAtEveryAlignment) {
  std::vector<std::uint8_t> bytes(2400);
  std::iota(bytes.begin(), bytes.end(), 0);
  DeviceArray array = there(bytes);
  const Dims shape = {2, 2, 2, 2, 2, 2, 2, 2};
  const Dims strides = {1, 2, 4, 8, 16, 32, 64, 129};
  for (const DType type : {u8, i16, f32, f64}) {
    for (const int offset : {0, 1, 2, 4}) {
      const Array expected =
          Array::copy_of({static_cast<void*>(&bytes[offset]), type, shape, {strides}}, type);
      Array actual(type, shape);
      copy({static_cast<void*>(static_cast<char*>(array.data()) + offset),
            type,
            shape,
            {strides, kGpu}},
           actual);
      EXPECT_EQ(std::memcmp(actual.data(), expected.data(), 256 * size_of(type)), 0)
          << to_string(type) << " at " << offset;
    }
  }
}

TEST(Memory, ABadCopyIsRefused) {
  DeviceArray array(kGpu, f32, {4});
  const auto refusal = [](const Buffer& from, const Buffer& to) {
    return thrown(ErrorCode::argument, [&] { copy(from, to); });
  };
  EXPECT_EQ(refusal(Floats(3), array), "f32[3] cannot be copied to f32[4]");
  EXPECT_EQ(refusal(std::vector<double>(4), array), "f64[4] cannot be copied to f32[4]");
  EXPECT_THAT(refusal(Floats(4), std::as_const(array)), HasSubstr("read-only"));
  EXPECT_THAT(refusal(Floats(4), view(array, 0, {4}, {0})), HasSubstr("overlaps itself"));
  EXPECT_THAT(refusal(view(array, 0, {3}), view(array, 4, {3})), HasSubstr("overlaps its source"));
}

TEST(Calls, OneKernelServesEverySize) {
  const Kernel kernel = three_steps();
  EXPECT_TRUE(kernel.device() == kGpu);
  for (const int count : {3, 0, 700, 1}) {
    DeviceArray y(kGpu, f32, {count});
    kernel({there(Floats(count, 1))}, {y});
    EXPECT_EQ(here(y), Floats(count, 15));
  }
}

TEST(Calls, AreCheckedAsOnTheCpu) {
  const Kernel kernel = one_step();
  DeviceArray x(kGpu, f32, {8});
  Floats host(8);
  const auto refusal = [&](const Buffer& input, const Buffer& output) {
    return thrown(ErrorCode::argument, [&] { kernel({input}, {output}); });
  };
  EXPECT_EQ(refusal(host, x), "input X is on cpu, but the kernel runs on cuda:0");
  EXPECT_EQ(refusal(x, host), "output Y is on cpu, but the kernel runs on cuda:0");
  EXPECT_EQ(refusal(x, x), "output Y overlaps input X");
  EXPECT_THAT(refusal(view(x, 0, {2}), view(x, 16, {3})), HasSubstr("size N is 2"));
  EXPECT_THAT(here(x), Each(0));

  const auto stream = make_stream();
  Floats other(8);
  EXPECT_THAT(thrown(ErrorCode::argument,
                     [&] { compile(parse(kVector))({host}, {other}, {.stream = stream.get()}); }),
              HasSubstr("has a stream, but the kernel runs on the cpu"));
}

TEST(Calls, MisalignedArgumentsGoThroughTheWorkspace) {
  const Kernel kernel = one_step();
  DeviceArray x(kGpu, u8, {64});
  // An aligned call comes between the others, and must not be mistaken for them.
  for (const int offset : {0, 4, 16, 1, 0, 6}) {
    DeviceArray y(kGpu, u8, {64});
    copy(Floats{1, 2, 3}, view(x, offset, {3}));
    kernel({view(x, offset, {3})}, {view(y, offset, {3})});
    EXPECT_THAT(here(view(y, offset, {4})), ElementsAre(3, 5, 7, 0)) << offset;
    EXPECT_EQ(kernel.workspace_bytes({view(x, offset, {3})}) == 0, offset % 16 == 0);
  }
}

TEST(Calls, AnyStridesGiveTheRightAnswer) {
  const ir::Expr elements = times(ir::size(0), ir::size(1));
  DeviceArray x = there(Floats{0, 1, 2, 3, 4, 5});
  DeviceArray y(kGpu, f32, {8});
  one_step(kMatrix, elements)({view(x, 0, {3, 2}, {1, 3})}, {view(y, 28, {3, 2}, {-3, -1})});
  EXPECT_THAT(here(y), ElementsAre(11, 5, 0, 9, 3, 0, 7, 1));

  const Kernel strided = by_hand(
      kMatrix,
      {.call = {launch("rows", {{argument, 0}, {argument, 1}, {size, 1}, {stride, 0}}, elements)}},
      {.strided = {"X"}});
  const Buffer columns = view(x, 0, {2, 2}, {3, 1});
  EXPECT_EQ(strided.workspace_bytes({columns}), 0);
  strided({columns}, {view(y, 0, {2, 2})});
  EXPECT_THAT(here(view(y, 0, {4})), ElementsAre(0, 1, 3, 4));
}

TEST(Calls, AnOutputInPlaceMayBeItsInputOrOtherMemory) {
  const Kernel kernel = one_step(std::string(kVector) + " in X");
  DeviceArray x = there(Floats{1, 2, 3});
  kernel({x}, {x});
  EXPECT_THAT(here(x), ElementsAre(3, 5, 7));
  DeviceArray y(kGpu, f32, {3});
  kernel({x}, {y});
  EXPECT_THAT(here(x), ElementsAre(3, 5, 7));
  EXPECT_THAT(here(y), ElementsAre(7, 11, 15));
  kernel({view(x, 4, {2})}, {view(x, 4, {2})});
  EXPECT_THAT(here(x), ElementsAre(3, 11, 15));
}

TEST(Calls, ConstantsArePackedOnceWhenBound) {
  const Kernel kernel = by_hand(
      "size N\ninput const W: f32[N]\ninput X: f32[N]\nindex i < N\nY(i) = W(i) + X(i)\noutput Y",
      {.binding = {launch("apply", {{argument, 0}, {constants}})},
       .call = {launch("add", {{constants}, {argument, 1}, {argument, 2}})},
       .constant_bytes = {floats(1)}});
  const DeviceArray x = there(Floats{10, 20});
  DeviceArray w = there(Floats{1, 2, 3});
  DeviceArray y(kGpu, f32, {2});
  kernel({view(w, 0, {2}), x}, {y});
  EXPECT_THAT(here(y), ElementsAre(13, 25));

  const Kernel bound = kernel.bind({view(w, 4, {2})});
  copy(Floats(3), w);
  take_counters();
  bound({x}, {y});
  if (const auto counters = take_counters()) {
    EXPECT_EQ(counters->launches, 1);
  }
  EXPECT_THAT(here(y), ElementsAre(15, 27));
}

TEST(Calls, TheCallersWorkspaceMayHaveAnyAlignment) {
  const Kernel kernel = three_steps();
  const DeviceArray x = there(Floats(64, 1));
  DeviceArray y(kGpu, f32, {64});
  const std::size_t bytes = kernel.workspace_bytes({x});
  DeviceArray scratch(kGpu, u8, {bytes + 1});
  const std::span memory(static_cast<std::byte*>(scratch.data()) + 1, bytes);
  kernel({x}, {y}, {.workspace = memory});
  EXPECT_THAT(here(y), Each(15));
  EXPECT_THAT(
      thrown(ErrorCode::argument, [&] { kernel({x}, {y}, {.workspace = memory.first(9)}); }),
      HasSubstr("the workspace has 9 bytes"));
}

TEST(Calls, LargeSharedMemoryIsOptedIntoAndReported) {
  const Launch far = {"far", {{argument, 0}, {argument, 1}}, ir::size(0), 32, 61000};
  DeviceArray y(kGpu, f32, {2});
  by_hand(kVector, {.call = {far}})({there(Floats{1, 2})}, {y});
  EXPECT_THAT(here(y), ElementsAre(2, 3));

  const std::vector<std::int64_t> sizes = {5};
  const std::vector<kiln::codegen::KernelUsage> usage =
      usage_of({{.call = {launch("add", {}), far}}, binary()}, sizes);
  ASSERT_EQ(usage.size(), 2);
  EXPECT_EQ(usage[0].shared_bytes, 0);
  EXPECT_EQ(usage[1].shared_bytes, 61128);
  EXPECT_EQ(usage[1].blocks, 5);
  EXPECT_EQ(usage[1].spill_bytes, 0);
  EXPECT_GT(usage[1].registers, 3);
}

TEST(Graphs, ARepeatedCallIsReplayedWithItsOwnAddresses) {
  const Kernel kernel = three_steps();
  DeviceArray a = there(Floats{0, 1});
  DeviceArray b(kGpu, f32, {2});
  take_counters();
  for (int round = 0; round < 3; ++round) {
    kernel({a}, {b});
    kernel({b}, {a});
  }
  if (const auto counters = take_counters()) {
    EXPECT_EQ(counters->launches, 18);
    EXPECT_EQ(counters->graph_launches, 4);
  }
  EXPECT_THAT(here(a), ElementsAre((1 << 18) - 1, (1 << 19) - 1));

  // More addresses than are remembered, each coming twice.
  DeviceArray many(kGpu, f32, {40});
  for (int call = 0; call < 20; ++call) kernel({b}, {view(many, 16 * (call / 2), {2})});
  const Floats all = here(many);
  for (int place = 0; place < 40; place += 4) EXPECT_EQ(all[place], (1 << 18) - 1) << place;
}

TEST(Graphs, ACallMayBeCapturedWithTheCallersWorkspace) {
  const Kernel kernel = three_steps();
  const Kernel checking = gather();
  const DeviceArray x = there(Floats{1, 2});
  const DeviceArray at = there<std::int32_t>({0, 1});
  DeviceArray y(kGpu, f32, {2});
  DeviceArray scratch(kGpu, u8, {kernel.workspace_bytes({x})});
  const auto stream = make_stream();
  CallOptions options{.stream = stream.get()};

  const Scope scope(0);
  DriverFunction<Stream, int>("cuStreamBeginCapture_v2")(stream.get(), 0);
  EXPECT_THAT(thrown(ErrorCode::argument, [&] { kernel({x}, {y}, options); }),
              HasSubstr("needs a workspace of the caller's own"));
  EXPECT_THAT(thrown(ErrorCode::argument, [&] { checking({x, at}, {y}, options); }),
              HasSubstr("cannot be captured"));
  options.workspace = {static_cast<std::byte*>(scratch.data()), kernel.workspace_bytes({x})};
  for (int call = 0; call < 2; ++call) kernel({x}, {y}, options);
  GraphHandle graph = nullptr;
  DriverFunction<Stream, GraphHandle*>("cuStreamEndCapture")(stream.get(), &graph);
  EXPECT_THAT(here(y), Each(0));

  GraphExecHandle instance = nullptr;
  driver().instantiate_graph(&instance, graph, 0);
  driver().launch_graph(instance, stream.get());
  EXPECT_THAT(here(y, stream.get()), ElementsAre(15, 23));
  driver().destroy_graph_exec(instance);
  driver().destroy_graph(graph);
}

TEST(Streams, AWorkspaceGoesToAnotherStreamOnlyWhenItIsIdle) {
  const auto first = make_stream();
  const auto second = make_stream();
  // It tells where its workspace is.
  const Kernel kernel = by_hand(kVector, {.call = {launch("locate", {{workspace}, {argument, 1}})},
                                          .workspace_bytes = floats(1)});
  const DeviceArray x(kGpu, f32, {1});
  DeviceArray places(kGpu, f32, {16});
  const auto call = [&](int number, Stream stream) {
    kernel({x}, {view(places, 16 * number, {1})}, {.stream = stream});
  };
  call(0, first.get());
  synchronize(kGpu, first.get());
  call(1, second.get());
  call(2, second.get());
  call(3, first.get());
  synchronize(kGpu, first.get());
  synchronize(kGpu, second.get());
  const Floats place = here(view(places, 0, {4}, {4}));
  EXPECT_EQ(place[1], place[0]);
  EXPECT_EQ(place[2], place[0]);
  // Only the simulated GPU is sure not to have finished yet.
  if (is_simulated()) {
    EXPECT_NE(place[3], place[0]);
  }
}

TEST(Streams, ThreadsCallOneKernelOnStreamsOfTheirOwn) {
  const Kernel kernel = three_steps();
  std::vector<std::jthread> threads;
  for (int number = 0; number < 4; ++number) {
    threads.emplace_back([&kernel, number] {
      const auto stream = make_stream();
      const int count = 50 * (number + 1);
      const DeviceArray x = there(Floats(count, static_cast<float>(number)));
      DeviceArray y(kGpu, f32, {count});
      for (int call = 0; call < 10; ++call) kernel({x}, {y}, {.stream = stream.get()});
      EXPECT_THAT(here(y, stream.get()), Each((8 * number) + 7));
    });
  }
}

TEST(Faults, AreReportedOnceByTheNextWaitOnTheirStream) {
  const Kernel kernel = gather();
  const DeviceArray x = there(Floats{5, 6, 7});
  const DeviceArray good = there<std::int32_t>({2, 0});
  const DeviceArray bad = there<std::int32_t>({1, 3});
  DeviceArray y(kGpu, f32, {2});
  const auto stream = make_stream();
  const std::string message = "a position that the kernel computed is outside X, of shape [3]";

  kernel({x, bad}, {y});
  // A real GPU may have found the fault in time for the second call to report it.
  const auto go_on = [&] {
    kernel({x, good}, {y});
    here(y);
  };
  EXPECT_EQ(thrown(ErrorCode::out_of_bounds, go_on), message);
  kernel({x, good}, {y});
  EXPECT_THAT(here(y), ElementsAre(7, 5));

  DeviceArray other(kGpu, f32, {2});
  kernel({x, bad}, {other}, {.stream = stream.get()});
  kernel({x, good}, {y});
  synchronize(kGpu);
  EXPECT_EQ(thrown(ErrorCode::out_of_bounds, [&] { synchronize(kGpu, stream.get()); }), message);
  synchronize(kGpu, stream.get());

  gather()({x, bad}, {y});
  EXPECT_EQ(thrown(ErrorCode::out_of_bounds, [] { synchronize(kGpu); }), message);
}

TEST(Faults, ReachACallerWhoNeverWaitsThroughKiln) {
  const Kernel kernel = gather();
  const DeviceArray x = there(Floats{5, 6, 7});
  const DeviceArray good = there<std::int32_t>({2, 0});
  DeviceArray y(kGpu, f32, {2});
  kernel({x, there<std::int32_t>({1, 3})}, {y});
  const Scope scope(0);
  driver().wait_for_stream(nullptr);
  EXPECT_EQ(thrown(ErrorCode::out_of_bounds, [&] { kernel({x, good}, {y}); }),
            "a position that the kernel computed is outside X, of shape [3]");
  kernel({x, good}, {y});
  EXPECT_THAT(here(y), ElementsAre(7, 5));
}

TEST(Faults, NameNoShapeWhenTheCallsHadSeveral) {
  const Kernel kernel = gather();
  DeviceArray x(kGpu, f32, {4});
  const DeviceArray at = there<std::int32_t>({3});
  DeviceArray y(kGpu, f32, {1});
  kernel({x, at}, {y});
  kernel({view(x, 0, {2}), at}, {y});
  EXPECT_EQ(thrown(ErrorCode::out_of_bounds, [] { synchronize(kGpu); }),
            "a position that the kernel computed is outside X");
}

TEST(Driver, TheCallersContextIsLeftAsItWas) {
  DeviceArray y(kGpu, f32, {1});
  three_steps()({there(Floats{1})}, {y});
  auto* current = reinterpret_cast<ContextHandle>(&y);
  DriverFunction<ContextHandle*>("cuCtxGetCurrent")(&current);
  EXPECT_EQ(current, nullptr);
}

TEST(Driver, AForkedChildIsToldWhyItHasNoGpu) {
  auto array = std::make_unique<DeviceArray>(kGpu, f32, Dims(1));
  const pid_t child = fork();
  if (child == 0) {
    const std::string message = thrown(ErrorCode::device, [] { DeviceArray(kGpu, f32, {1}); });
    array.reset();
    _exit(message.find("spawn it instead") == std::string::npos ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_THAT(here(*array), ElementsAre(0));
}

TEST(Driver, PtxServesAGpuThatCannotRunTheCubin) {
  const Generated generated = {.call = {launch("apply", {{argument, 0}, {argument, 1}})},
                               .workspace_bytes = ir::integer(0)};
  const Kernel kernel = jit::load_kernel(jit::make_request(parse(kVector), kGpu, {}).problem,
                                         pack({generated, compile_source(kSource, 75)}), kGpu);
  DeviceArray y(kGpu, f32, {1});
  kernel({there(Floats{4})}, {y});
  EXPECT_THAT(here(y), ElementsAre(9));
}

TEST(Driver, EventsTimeQueuedWork) {
  const Kernel kernel = one_step();
  const DeviceArray x(kGpu, f32, {8});
  DeviceArray y(kGpu, f32, {8});
  const Timing timing = runtime::time_calls_on(kGpu, [&] { kernel({x}, {y}); }, {});
  EXPECT_EQ(timing.calls, 1);
  EXPECT_GT(timing.median_seconds, 1e-9);
}

TEST(Nvrtc, SourceThatDoesNotCompileIsKilnsFault) {
  EXPECT_THAT(thrown(ErrorCode::internal, [] { compile_source("int x = nonsense;", 80); }),
              AllOf(HasSubstr("NVRTC refused"), HasSubstr("nonsense")));
  EXPECT_THAT(thrown(ErrorCode::device, [] { compile_source("", 20); }),
              HasSubstr("cannot compile for sm_20"));
}

}  // namespace
}  // namespace kiln::cuda
