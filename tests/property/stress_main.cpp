// The property test at length: stress FIRST_SEED COUNT. Each batch of trials has a process of its
// own, so that a crash is reported with its seed and the rest go on.
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <string>

#include "codegen/llvm/host.h"
#include "tests/property/trial.h"

namespace {

constexpr unsigned kSecondsForATrial = 60;

struct Tally {
  std::uint64_t next;
  std::uint64_t failed;
  std::int64_t checked;
};

void run_from(Tally& tally, std::uint64_t end) {
  const auto host = kiln::cpu::find_target("host");
  const auto wide = kiln::cpu::find_target("avx512");
  const auto narrow = kiln::cpu::find_target("sse2");
  for (; tally.next < end; ++tally.next) {
    alarm(kSecondsForATrial);
    // Every fourth has the shape of AVX-512 code, and every eighth is for the oldest x86-64.
    const auto& target = tally.next % 8 == 1 && narrow.runs_here ? narrow : host;
    const auto trial =
        kiln::testing::run_trial(tally.next, target, tally.next % 4 == 3 ? &wide : nullptr);
    tally.checked += trial.checked;
    if (trial.failure.empty()) continue;
    ++tally.failed;
    fmt::print("{}\n", trial.failure);
    (void)std::fflush(stdout);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) {
    fmt::print(stderr, "usage: stress FIRST_SEED COUNT\n");
    return 2;
  }
  const std::uint64_t first = std::stoull(argv[1]);
  const std::uint64_t count = std::stoull(argv[2]);
  auto& tally = *static_cast<Tally*>(
      mmap(nullptr, sizeof(Tally), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  for (tally.next = first; tally.next < first + count;) {
    if (fork() == 0) {
      run_from(tally, first + count);
      _exit(0);
    }
    int status = 0;
    wait(&status);
    if (status == 0) continue;
    fmt::print("seed {}: the process ended with status {}\n", tally.next++, status);
    (void)std::fflush(stdout);
    ++tally.failed;
  }
  fmt::print("{} elements compared\n{} passed, {} failed\n", tally.checked, count - tally.failed,
             tally.failed);
  return tally.failed == 0 ? 0 : 1;
} catch (const std::exception& error) {
  (void)std::fputs(error.what(), stderr);
  return 2;
}
