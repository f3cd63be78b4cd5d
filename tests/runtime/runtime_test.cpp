// Threads, quotas and overlap.
#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cfenv>
#include <filesystem>
#include <random>
#include <set>
#include <thread>

#include "runtime/cpu/processors.h"
#include "runtime/freestanding/processors.h"
#include "runtime/freestanding/thread_pool.h"
#include "runtime/overlap.h"
#include "runtime/pool.h"
#include "support/float_mode.h"
#include "tests/common/scratch.h"

namespace kiln::runtime {
namespace {

using Body = std::function<void(std::int64_t iteration, std::int64_t worker)>;

void parallel_for(int threads, std::int64_t count, Body body) {
  const KilnTask task = [](void* context, std::int64_t iteration, std::int64_t worker) {
    (*static_cast<Body*>(context))(iteration, worker);
  };
  EXPECT_TRUE(kiln_run_on_pool(&body, task, count, threads));
}

/// Returns only if that many threads are in the loop at once.
void meet(int threads, const std::function<void()>& then = [] {}) {
  std::atomic<int> arrived = 0;
  parallel_for(threads, threads, [&](std::int64_t, std::int64_t worker) {
    ++arrived;
    while (arrived < threads) std::this_thread::yield();
    if (worker != 0) then();
  });
}

TEST(ThreadPool, RunsEachIterationOnce) {
  for (int loop = 0; loop < 600; ++loop) {
    const int threads = 1 + (loop % 4);
    std::vector<int> runs(loop % 37);
    parallel_for(threads, std::ssize(runs), [&](std::int64_t iteration, std::int64_t worker) {
      ++runs[iteration];
      EXPECT_LT(worker, threads);
    });
    ASSERT_THAT(runs, ::testing::Each(1));
  }
}

TEST(ThreadPool, StartsEachWorkerOnAChunkOfItsOwn) {
  std::atomic<int> arrived = 0;
  std::vector<std::int64_t> first(3, -1);
  parallel_for(3, 30, [&](std::int64_t iteration, std::int64_t worker) {
    if (first[worker] >= 0) return;
    first[worker] = iteration;
    ++arrived;
    while (arrived < 3) std::this_thread::yield();
  });
  EXPECT_THAT(first, ::testing::ElementsAre(0, 10, 20));
}

TEST(ThreadPool, WakesSleepingWorkersAndWaitsForSlowOnes) {
  for (int round = 0; round < 10; ++round) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    std::atomic<int> finished = 0;
    meet(4, [&] {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      ++finished;
    });
    EXPECT_EQ(finished, 3);
  }
}

TEST(ThreadPool, ACallerThatFindsItBusyRunsOnItsOwnThread) {
  meet(2, [] {
    std::set<std::thread::id> ids;
    parallel_for(4, 100, [&](auto, auto) { ids.insert(std::this_thread::get_id()); });
    EXPECT_THAT(ids, ::testing::ElementsAre(std::this_thread::get_id()));
  });
}

TEST(ThreadPool, StartsAgainAfterItIsStopped) {
  meet(3);
  kiln_stop_pool();
  std::atomic<int> workers = 0;
  meet(3, [&] { ++workers; });
  EXPECT_EQ(workers, 2);
}

// A thread inherits the float mode of the one that starts it.
TEST(ThreadPool, WorkersRunInTheDefaultFloatMode) {
  kiln_stop_pool();
  ASSERT_EQ(std::fesetround(FE_UPWARD), 0);
  meet(3, [] { EXPECT_TRUE(kiln_is_default_float_mode(kiln_float_mode())); });
  EXPECT_FALSE(kiln_is_default_float_mode(kiln_float_mode()));
  std::fesetround(FE_TONEAREST);
}

// ThreadSanitizer lets no thread start in the child of a threaded process.
#ifndef __SANITIZE_THREAD__
TEST(ThreadPool, StartsAgainInAForkedChild) {
  meet(3);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    meet(3);
    _exit(0);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}
#endif

TEST(Pool, HoldsOnlyAsManyAsWereLeasedAtOnce) {
  Pool<int> pool;
  std::set<int*> seen;
  const auto borrow_two = [&] {
    const Pool<int>::Lease first(pool);
    const Pool<int>::Lease second(pool);
    EXPECT_NE(&*first, &*second);
    seen.insert({&*first, &*second});
  };
  borrow_two();
  borrow_two();
  std::thread(borrow_two).join();
  EXPECT_EQ(seen.size(), 2);
}

std::optional<int> quota_with(const std::vector<std::pair<std::string, std::string>>& files) {
  const testing::ScratchFolder root;
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories(std::filesystem::path(root.path(name)).parent_path());
    root.write(name, text);
  }
  const std::int64_t quota = kiln_processor_quota(root.path().c_str());
  return quota == INT64_MAX ? std::nullopt : std::optional<int>(quota);
}

TEST(Processors, TheTightestQuotaOfAnyAncestorCounts) {
  EXPECT_EQ(quota_with({}), std::nullopt);
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "0::/\n"}, {"sys/fs/cgroup/cpu.max", "max 100000\n"}}),
            std::nullopt);
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "0::/pod/job\n"},
                        {"sys/fs/cgroup/pod/job/cpu.max", "800000 100000\n"},
                        {"sys/fs/cgroup/pod/cpu.max", "250000 100000\n"}}),
            3);
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/abc\n"},
                        {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000\n"},
                        {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n"}}),
            1);
}

TEST(Processors, TheAffinityMaskCounts) {
  std::thread([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    EXPECT_EQ(available_threads(), 1);
  }).join();
}

std::multiset<const char*> every_byte(const Buffer& view) {
  std::multiset<const char*> bytes;
  const auto width = static_cast<std::int64_t>(size_of(view.type()));
  for (std::int64_t element = 0; element < view.element_count(); ++element) {
    const char* at = static_cast<const char*>(view.data());
    for (std::int64_t axis = 0, rest = element; axis < view.rank(); rest /= view.shape()[axis++]) {
      at += rest % view.shape()[axis] * view.strides()[axis] * width;
    }
    for (int byte = 0; byte < width; ++byte) bytes.insert(at + byte);
  }
  return bytes;
}

TEST(Overlap, AgreesWithListingEveryByte) {
  std::mt19937 random(1);
  std::vector<char> memory(2000);
  const auto any_view = [&] {
    std::vector<std::int64_t> shape(random() % 4);
    std::vector<std::int64_t> strides(shape.size());
    for (std::int64_t& extent : shape) extent = random() % 5;
    for (std::int64_t& stride : strides) stride = static_cast<int>(random() % 25) - 8;
    void* first = &memory[800 + (random() % 40)];
    return Buffer(first, random() % 2 == 0 ? f32 : u8, shape, {.strides = strides});
  };
  int overlapping = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    const Buffer a = any_view();
    const Buffer b = any_view();
    const auto in_a = every_byte(a);
    const auto in_b = every_byte(b);
    const bool shared =
        std::ranges::any_of(in_a, [&](const char* at) { return in_b.contains(at); });
    overlapping += shared ? 1 : 0;
    ASSERT_EQ(overlap(a, b), shared) << trial;
    ASSERT_EQ(overlaps_itself(a), std::ranges::adjacent_find(in_a) != in_a.end()) << trial;
  }
  EXPECT_GT(overlapping, 200);
}

TEST(Overlap, SettlesLargeInterleavedViews) {
  std::vector<float> origin(2);
  const auto columns = [&](int first) {
    return Buffer(&origin[first], {1 << 20, 1 << 20}, {.strides = {1 << 21, 2}});
  };
  EXPECT_FALSE(overlap(columns(0), columns(1)));
  EXPECT_FALSE(overlaps_itself(columns(0)));
}

}  // namespace
}  // namespace kiln::runtime
