// When memory and code are released, and what that does to queued work and to graph captures.
#include <gmock/gmock.h>

#include <functional>
#include <set>
#include <thread>

#include "runtime/cuda/gpu.h"
#include "runtime/sharing.h"
#include "tests/common/thrown.h"
#include "tests/cuda/support.h"

namespace kiln::cuda {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::thrown;

// y = 8 x + 7, in three kernels and through the workspace, so that a repeated call has a graph.
Kernel three_steps() {
  const Program program = parse(
      "size N\ninput X: f32[N]\nindex i < N\nA(i) = 2 * X(i) + 1\nB(i) = 2 * A(N - 1 - i) + 1\n"
      "Y(i) = 2 * B(N - 1 - i) + 1\noutput Y");
  return compile(program, kGpu, {.schedule = parse_schedule("A.in_memory()\nB.in_memory()")});
}

std::size_t free_bytes() {
  const Scope scope(0);
  std::size_t free = 0;
  std::size_t total = 0;
  DriverFunction<std::size_t*, std::size_t*>("cuMemGetInfo_v2")(&free, &total);
  return free;
}

// Captures y = 8 x + 7 in the strictest mode, with `meanwhile` in the middle, and launches that.
void expect_capture_survives(const std::function<void()>& meanwhile, bool blocking = false) {
  const Kernel kernel = three_steps();
  const DeviceArray x = there(Floats{1, 2});
  DeviceArray y(kGpu, f32, {2});
  DeviceArray scratch(kGpu, u8, {kernel.workspace_bytes({x})});
  const std::span workspace(static_cast<std::byte*>(scratch.data()), kernel.workspace_bytes({x}));
  const auto stream = make_stream(0, blocking);
  // Work that Kiln has not waited for.
  kernel({y}, {DeviceArray(kGpu, f32, {2})});

  // A scope relaxes the thread's mode, so none may last through the capture.
  const auto in_scope = [](const auto& function, auto... arguments) {
    const Scope scope(0);
    function(arguments...);
  };
  in_scope(DriverFunction<Stream, int>("cuStreamBeginCapture_v2"), stream.get(), 0);
  kernel({x}, {y}, {.workspace = workspace, .stream = stream.get()});
  meanwhile();
  GraphHandle graph = nullptr;
  in_scope(DriverFunction<Stream, GraphHandle*>("cuStreamEndCapture"), stream.get(), &graph);

  synchronize(kGpu);
  const Scope scope(0);
  GraphExecHandle instance = nullptr;
  driver().instantiate_graph(&instance, graph, 0);
  driver().launch_graph(instance, stream.get());
  EXPECT_THAT(here(y, stream.get()), ElementsAre(15, 23));
  driver().destroy_graph_exec(instance);
  driver().destroy_graph(graph);
}

// One of everything that Kiln keeps on a GPU.
struct Belongings {
  explicit Belongings(Stream stream) : ordered(kGpu, f32, {2}, stream) {
    for (int call = 0; call < 2; ++call) kernel({plain}, {ordered}, {.stream = stream});
    bound({at}, {ordered}, {.stream = stream});
  }

  Kernel kernel = three_steps();
  DeviceArray plain = there(Floats{3, 4});
  DeviceArray at = there<std::int32_t>({1, 0});
  DeviceArray ordered;
  Kernel bound = compile(parse("input const W: f32[2]\ninput at: i32[2]\nindex i < 2\n"
                               "Y(i) = W(at(i))\noutput Y"),
                         kGpu)
                     .bind({plain});
};

TEST(Capture, SurvivesDestructorsInAnyThread) {
  const auto side = make_stream();
  for (const bool blocking : {false, true}) {
    for (const bool idle : {false, true}) {
      auto here_too = std::make_unique<Belongings>(nullptr);
      auto elsewhere = std::make_unique<Belongings>(side.get());
      if (idle) synchronize(kGpu, side.get());
      expect_capture_survives(
          [&] {
            here_too.reset();
            std::thread([&] { elsewhere.reset(); }).join();
          },
          blocking);
    }
  }
}

TEST(Capture, SurvivesAnotherThreadsCompilesCallsAndWaits) {
  expect_capture_survives([] {
    std::thread([] {
      const auto stream = make_stream();
      const Kernel kernel = three_steps();
      for (const int count : {4, 4000}) {
        const DeviceArray x(kGpu, f32, {count}, stream.get());
        DeviceArray y(kGpu, f32, {count});
        for (int call = 0; call < 3; ++call) kernel({x}, {y}, {.stream = stream.get()});
        EXPECT_THAT(here(y, stream.get()), Each(7));
      }
    }).join();
  });
}

TEST(Capture, KeepsCodeAndConstantsAsLongAsTheGraph) {
  const DeviceArray w = there(Floats(1000, 3));
  const DeviceArray x = there(Floats(1000, 2));
  DeviceArray y(kGpu, f32, {1000});
  std::optional<Kernel> kernel =
      compile(parse("input const W: f32[1000]\ninput X: f32[1000]\nindex i < 1000\n"
                    "Y(i) = W(i) * X(i)\noutput Y"),
              kGpu)
          .bind({w});
  const auto stream = make_stream();
  const Scope scope(0);
  DriverFunction<Stream, int>("cuStreamBeginCapture_v2")(stream.get(), 0);
  (*kernel)({x}, {y}, {.stream = stream.get()});
  kernel.reset();
  GraphHandle graph = nullptr;
  DriverFunction<Stream, GraphHandle*>("cuStreamEndCapture")(stream.get(), &graph);
  GraphExecHandle instance = nullptr;
  driver().instantiate_graph(&instance, graph, 0);
  driver().destroy_graph(graph);
  synchronize(kGpu);

  driver().launch_graph(instance, stream.get());
  EXPECT_THAT(here(y, stream.get()), Each(6));
  const std::size_t before = free_bytes();
  driver().destroy_graph_exec(instance);
  synchronize(kGpu);
  if (is_simulated()) {
    EXPECT_GE(free_bytes(), before + 4000);
  }
}

TEST(Capture, RefusesAnArrayOnItsOwnStream) {
  const auto stream = make_stream();
  const Scope scope(0);
  DriverFunction<Stream, int>("cuStreamBeginCapture_v2")(stream.get(), 0);
  EXPECT_THAT(thrown(ErrorCode::argument, [&] { DeviceArray(kGpu, f32, {2}, stream.get()); }),
              HasSubstr("Allocate it before the capture"));
  GraphHandle graph = nullptr;
  DriverFunction<Stream, GraphHandle*>("cuStreamEndCapture")(stream.get(), &graph);
  driver().destroy_graph(graph);
}

TEST(Release, WaitsForNothingAndFollowsTheQueuedWork) {
  const auto own = make_stream();
  for (const Stream stream : {Stream(), own.get()}) {
    DeviceArray y(kGpu, f32, {1000});
    synchronize(kGpu, own.get());
    take_counters();
    const std::size_t before = free_bytes();
    auto x = std::make_unique<DeviceArray>(there(Floats(1000, 1)));
    std::optional<Kernel> kernel = three_steps();
    (*kernel)({*x}, {y}, {.stream = stream});
    x.reset();
    // The simulated GPU runs nothing until somebody waits.
    if (const auto counters = take_counters_now()) {
      EXPECT_EQ(counters->launches, 0);
    }
    kernel.reset();
    EXPECT_THAT(here(y, stream), Each(15));
    if (is_simulated()) {
      EXPECT_GE(free_bytes(), before);
    }
  }
}

TEST(Release, IsImmediateOnAnIdleGpu) {
  if (!is_simulated()) GTEST_SKIP() << "other processes change a real GPU's free memory";
  auto x = std::make_unique<DeviceArray>(kGpu, f32, Dims(1000));
  three_steps()({*x}, {DeviceArray(kGpu, f32, {1000})});
  synchronize(kGpu);
  const std::size_t before = free_bytes();
  x.reset();
  EXPECT_EQ(free_bytes(), before + 4000);
}

TEST(Release, OutlivesTheStream) {
  DeviceArray y(kGpu, f32, {2});
  auto stream = make_stream(0, true);
  const DeviceArray x(kGpu, f32, {2}, stream.get());
  const Kernel kernel = three_steps();
  kernel({x}, {y}, {.stream = stream.get()});
  stream.reset();
  EXPECT_THAT(here(y), Each(7));
}

TEST(StreamOrder, ArraysAreZeroedAndReusedWithNoWait) {
  const Kernel kernel = three_steps();
  const auto own = make_stream();
  for (const Stream stream : {Stream(), own.get()}) {
    DeviceArray y(kGpu, f32, {777});
    kernel({DeviceArray(kGpu, f32, {777})}, {y}, {.stream = stream});
    synchronize(kGpu, stream);
    take_counters();
    std::set<void*> addresses;
    for (int call = 0; call < 20; ++call) {
      DeviceArray x(kGpu, f32, {777}, stream);
      addresses.insert(x.data());
      kernel({x}, {y}, {.stream = stream});
      kernel({y}, {x}, {.stream = stream});
    }
    if (const auto counters = take_counters_now()) {
      EXPECT_EQ(counters->launches, 0);
    }
    EXPECT_EQ(addresses.size(), 1);
    EXPECT_THAT(here(y, stream), Each(7));
  }
  EXPECT_THAT(here(DeviceArray(Device::cpu(), f32, {2}, nullptr)), ElementsAre(0, 0));
  EXPECT_THAT(here(DeviceArray(kGpu, f32, {0}, nullptr)), ElementsAre());
}

TEST(StreamOrder, MemoryIsNotReusedWhileAnotherStreamReadsIt) {
  const Kernel kernel = three_steps();
  const auto first = make_stream();
  const auto second = make_stream();
  DeviceArray y(kGpu, f32, {500});
  {
    DeviceArray x(kGpu, f32, {500}, first.get());
    copy(Floats(500, 1), x, first.get());
    kernel({x}, {y}, {.stream = second.get()});
  }
  EXPECT_THAT(here(DeviceArray(kGpu, f32, {500}, first.get()), first.get()), Each(0));
  EXPECT_THAT(here(y, second.get()), Each(15));
}

TEST(StreamOrder, WhatIsSharedAmongStreamsGoesBackToTheDriver) {
  if (!is_simulated()) GTEST_SKIP() << "other processes change a real GPU's free memory";
  const auto own = make_stream();
  std::optional<DeviceArray> array(std::in_place, kGpu, f32, Dims{12345}, own.get());
  runtime::share_among_streams(*array);
  synchronize(kGpu, own.get());
  const std::size_t before = free_bytes();
  array.reset();
  synchronize(kGpu, own.get());
  EXPECT_GE(free_bytes(), before + 12345 * sizeof(float));
}

TEST(StreamOrder, LittleIsKeptForReuse) {
  if (!is_simulated()) GTEST_SKIP() << "other processes change a real GPU's free memory";
  const std::int64_t limit = properties(0).memory_bytes / 32;
  const std::size_t before = free_bytes();
  for (const std::int64_t tenths : {3, 4, 5}) DeviceArray(kGpu, u8, {limit / 10 * tenths}, nullptr);
  synchronize(kGpu);
  const std::size_t kept = before - free_bytes();
  EXPECT_GT(kept, 0);
  EXPECT_LE(kept, limit);

  thrown(ErrorCode::resource, [] { DeviceArray(kGpu, u8, {std::int64_t{1} << 50}); });
  EXPECT_GE(free_bytes(), before);
}

}  // namespace
}  // namespace kiln::cuda
