// A search shared among several hosts, which are threads here. tests/mpi has real ranks.
#include <gmock/gmock.h>
#include <kiln/program.h>

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "tests/common/layered_program.h"
#include "tests/common/scratch.h"
#include "tuner/distributed/job.h"
#include "tuner/distributed/remote_runner.h"
#include "tuner/options.h"
#include "tuner/tune.h"

namespace kiln::tuner {
namespace {

class Mailboxes {
 public:
  Communicator communicator_of(int rank, int size) {
    return {.rank = rank,
            .size = size,
            .host = rank,
            .send = [=, this](int to, const std::string& bytes) { send(rank, to, bytes); },
            .receive = [=, this](int from) { return receive(from, rank); }};
  }

  /// For each rank, how many comparisons it was sent.
  std::map<int, int> comparisons;

 private:
  void send(int from, int to, const std::string& bytes) {
    const std::lock_guard lock(mutex_);
    if (from == 0 && Message(bytes).take<RemoteCommand>() == RemoteCommand::compare)
      ++comparisons[to];
    boxes_[{from, to}].push_back(bytes);
    arrived_.notify_all();
  }

  std::string receive(int from, int to) {
    std::unique_lock lock(mutex_);
    std::deque<std::string>& box = boxes_[{from, to}];
    arrived_.wait(lock, [&] { return !box.empty(); });
    std::string bytes = std::move(box.front());
    box.pop_front();
    return bytes;
  }

  std::mutex mutex_;
  std::condition_variable arrived_;
  std::map<std::pair<int, int>, std::deque<std::string>> boxes_;
};

TEST(Distributed, EveryHostTimesItsShareAndTheWinnerIsRight) {
  const Program program = parse(R"(
    input A: f32[40, 48]
    input B: f32[48, 56]
    index i < 40, j < 56, k < 48
    C(i, j) = sum(k, A(i, k) * B(k, j))
    output C)");
  const testing::ScratchFolder folder;
  const CacheOptions cache{.path = folder.path("cache.db")};
  Mailboxes mailboxes;
  TuneResult result;
  const auto run_rank = [&](int rank) {
    run_distributed(mailboxes.communicator_of(rank, 3), [&](const MeasurerFactory& measurer) {
      EXPECT_EQ(rank, 0);
      result = tune_with({.measurer = measurer}, program, Device::cpu(),
                         {.budget = Seconds(600),
                          .threads = 1,
                          .cache = cache,
                          .progress = [](const TuneProgress& at) { return at.trials < 7; }});
      return 0;
    });
  };
  {
    const std::jthread first(run_rank, 1);
    const std::jthread second(run_rank, 2);
    run_rank(0);
  }
  EXPECT_GE(result.trials, 7);
  EXPECT_TRUE(result.faults.empty());
  EXPECT_GT(mailboxes.comparisons[1], 0);
  EXPECT_GT(mailboxes.comparisons[2], 0);

  const Kernel winner = compile(program, Device::cpu(), {.threads = 1, .cache = cache});
  EXPECT_TRUE(winner.from_cache());
  const std::vector<float> a(40 * 48, 2);
  const std::vector<float> b(48 * 56, 3);
  std::vector<float> c(40 * 56);
  winner({{a, {40, 48}}, {b, {48, 56}}}, {{c, {40, 56}}});
  EXPECT_THAT(c, ::testing::Each(288));
}

TEST(Distributed, ALargeProgramIsSharedOutByParts) {
  const Program program = parse(testing::layered_program());
  const testing::ScratchFolder folder;
  const CompileOptions options{
      .sizes = {{"T", 24}}, .threads = 1, .cache = {.path = folder.path("cache.db")}};
  Mailboxes mailboxes;
  TuneResult result;
  const auto goes_on = [](const TuneProgress& at) { return at.trials < std::ssize(at.parts) + 4; };
  const auto run_rank = [&](int rank) {
    run_distributed(mailboxes.communicator_of(rank, 2), [&](const MeasurerFactory& measurer) {
      result = tune_with(
          {.measurer = measurer}, program, Device::cpu(),
          with_compile_options(TuneOptions{.budget = Seconds(600), .progress = goes_on}, options));
      return 0;
    });
  };
  {
    const std::jthread other(run_rank, 1);
    run_rank(0);
  }
  EXPECT_TRUE(result.faults.empty());
  EXPECT_GT(mailboxes.comparisons[1], 0);
  const Kernel winner = compile(program, Device::cpu(), options);
  EXPECT_TRUE(winner.from_cache());
  EXPECT_EQ(winner.schedule(), result.schedule);
}

}  // namespace
}  // namespace kiln::tuner
