// kiln-mpi on two real ranks of this host.
#include <gmock/gmock.h>
#include <kiln/program.h>
#include <sched.h>

#include <chrono>
#include <csignal>
#include <future>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "jit/records.h"
#include "runtime/cpu/processors.h"
#include "tests/common/command_line.h"

namespace kiln {
namespace {

using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr const char* kProduct = R"(size M = 96, N = 128, K = 160
input A: f32[M, K]
input B: f32[K, N]
index i < M, j < N, k < K
C(i, j) = sum(k, A(i, k) * B(k, j))
output C
)";

class Mpi : public testing::CommandLineTest {
 protected:
  Mpi() {
    folder.write("product.kiln", kProduct);
    folder.write("twice.kiln", "input x: f32[9999]\nindex i < 9999\ny(i) = 2 * x(i)\noutput y\n");
    folder.write("rank", "echo $$ >>ranks\nexec \"$@\"\n");
  }

  /// Rank 1 is told of another cache, and runs under `wrapper`.
  testing::Outcome on_two_ranks(const std::string& arguments,
                                const std::string& wrapper = "") const {
    folder.write("ranks", "");
    // Open MPI's settings for shared memory and the loopback alone, in any container. It leaks
    // from modules that it unloads before the check, so no suppression could name them.
    return shell(
        "LSAN_OPTIONS=detect_leaks=0 "
        "OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_plm=isolated "
        "OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_btl_vader_single_copy_mechanism=none "
        "OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_rmaps_base_oversubscribe=1 "
        "OMPI_MCA_hwloc_base_binding_policy=none KILN_LOG=1 '" KILN_MPIEXEC
        "' -n 1 sh rank kiln-mpi " +
        arguments + " : -n 1 sh rank env KILN_CACHE=other.db " + wrapper + " kiln-mpi " +
        arguments);
  }

  [[nodiscard]] std::vector<cache::Trial> trials() const {
    const jit::Request request = jit::make_request(
        parse(kProduct), Device::cpu(), {.threads = 1, .cache = {.path = aside.path("cache.db")}});
    return request.store->trials_of(jit::tuning_key(request));
  }

  /// Returns the trials that were stored before the kill.
  std::vector<cache::Trial> kill_a_job_after(std::size_t count, int signal = SIGKILL) const {
    auto job = std::async(
        [&] { return on_two_ranks("tune product.kiln twice.kiln --threads 1 --budget 10m"); });
    std::vector<cache::Trial> stored;
    while (stored.size() < count && job.wait_for(20ms) == std::future_status::timeout) {
      stored = trials();
    }
    std::istringstream ranks(stored.size() >= count ? folder.read("ranks") : "");
    for (pid_t rank = 0; ranks >> rank;) kill(rank, signal);

    const testing::Outcome outcome = job.get();
    EXPECT_NE(outcome.status, 0);
    EXPECT_THAT(outcome.err, AllOf(HasSubstr("rank 0 compiled"), HasSubstr("rank 1 compiled"),
                                   HasSubstr("rank 1 timed"), Not(HasSubstr("rank 0 timed"))));
    return stored;
  }
};

bool starts_with(const std::vector<cache::Trial>& all, const std::vector<cache::Trial>& first) {
  return first.size() <= all.size() && std::equal(first.begin(), first.end(), all.begin());
}

TEST_F(Mpi, AKilledJobGoesOnWithNoStoredTrialLostOrRepeated) {
  const std::vector<cache::Trial> first = kill_a_job_after(5);
  ASSERT_GE(first.size(), 5);
  const std::vector<cache::Trial> second = kill_a_job_after(trials().size() + 4);
  EXPECT_TRUE(starts_with(second, first));
  const std::vector<cache::Trial> stored = trials();

  const testing::Outcome last =
      on_two_ranks("tune product.kiln twice.kiln --threads 1 --budget 300ms --json");
  ASSERT_EQ(last.status, 0) << last.err;
  const auto result = nlohmann::json::parse(last.out.substr(0, last.out.find('\n')));
  EXPECT_EQ(result["resumed_trials"], std::ranges::count_if(stored, [](const cache::Trial& trial) {
              return trial.outcome != cache::Outcome::duplicate;
            }));
  EXPECT_EQ(result["faults"], 0);

  const std::vector<cache::Trial> all = trials();
  EXPECT_TRUE(starts_with(all, second));
  EXPECT_TRUE(starts_with(all, stored));
  std::set<std::string> schedules;
  for (const cache::Trial& trial : all) EXPECT_TRUE(schedules.insert(trial.schedule).second);
  EXPECT_THAT(kiln("cache list").out, HasSubstr("2 tuned schedules"));
  EXPECT_THAT(folder.listing(), Not(HasSubstr("other.db")));
}

TEST_F(Mpi, SigtermToEveryRankLeavesTheWinner) {
  kill_a_job_after(3, SIGTERM);
  const nlohmann::json winner = result_of("cache list");
  EXPECT_GT(winner["search_s"], 0);
  for (const cache::Trial& trial : trials()) EXPECT_FALSE(is_fault(trial.outcome)) << trial.message;
}

TEST_F(Mpi, ARankWithOtherHardwareStaysIdle) {
  if (runtime::available_threads() < 2) GTEST_SKIP() << "every rank has one core";
  const testing::Outcome outcome = on_two_ranks("tune twice.kiln --threads 2 --budget 200ms",
                                                "taskset -c " + std::to_string(sched_getcpu()));
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("rank 1 stays idle: it has 1 of 2 threads"),
                                 Not(HasSubstr("rank 1 compiled"))));
}

TEST_F(Mpi, AnErrorEndsEveryRank) {
  const testing::Outcome outcome = on_two_ranks("tune missing.kiln");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("missing.kiln"));
}

}  // namespace
}  // namespace kiln
