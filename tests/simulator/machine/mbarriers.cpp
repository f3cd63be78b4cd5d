#include "tests/simulator/machine/mbarriers.h"

#include <fmt/core.h>

#include <cstdlib>
#include <utility>

#include "tests/simulator/status.h"

namespace simulator {
namespace {

constexpr int64_t kMostCount = (1 << 20) - 1;  // Of arrivals, and of bytes.

[[noreturn]] void fail(int thread, const std::string& what) {
  throw Fault{kLaunchFailed, what, thread % kWarpSize};
}

}  // namespace

Mbarrier::Mbarrier(Clocks& clocks, int engine, Word count, Stamp stamp)
    : initialised(stamp), clocks_(clocks), engine_(engine), count_(count), pending_(count) {}

bool Mbarrier::knows(int thread, Time phase_end) const {
  const auto agent = static_cast<uint32_t>(kFirstEngine + engine_);
  return phase_end == 0 || clocks_.ordered({.time = phase_end - 1, .thread = agent}, thread);
}

// Unless the thread knows that the last phase is over, what it does could count for that one.
void Mbarrier::add_bytes(int thread, int64_t bytes) {
  if (!knows(thread, last_end_)) {
    fail(thread, fmt::format("race: it counts for phase {} of an mbarrier, but is not ordered "
                             "after a wait for phase {}; is a count of arrivals or bytes too low?",
                             phase_, phase_ - 1));
  }
  bytes_ += bytes;
  if (std::abs(bytes_) > kMostCount) {
    fail(thread, fmt::format("an mbarrier cannot count {} bytes", bytes_));
  }
}

void Mbarrier::expect_bytes(int thread, Word bytes) {
  add_bytes(thread, static_cast<int64_t>(bytes));
  end_phase_if_complete(thread);
}

void Mbarrier::arrive(int thread, Word count) {
  add_bytes(thread, 0);
  if (count == 0 || count > pending_) {
    fail(thread, fmt::format("{} arrivals at an mbarrier {}", count, describe()));
  }
  pending_ -= count;
  end_phase_if_complete(thread);
}

void Mbarrier::deliver(int thread, Word bytes, int line) {
  add_bytes(thread, -static_cast<int64_t>(bytes));
  last_copy_ = {.time = clocks_.now(), .line = static_cast<uint32_t>(line)};
  end_phase_if_complete(thread);
}

// A wait that the end of this phase can overtake would see the wrong parity, and hang. Lanes that
// wait together are taken to pass together. A warp has also passed if a later wgmma of its is over.
void Mbarrier::require_waits_over(int thread) const {
  for (auto [stamp, lanes] : waits_) {
    const int lane_0 = stamp.thread - stamp.thread % kWarpSize;
    bool over = arriving.engines[lane_0 / kWarpSize] > stamp.time + 1;
    for (int lane : Each{lanes}) {
      stamp.thread = lane_0 + lane;
      over |= arriving.covers(stamp);
    }
    if (over) continue;
    fail(thread, fmt::format("race: phase {} of an mbarrier can end before warp {} has seen the "
                             "phase before it, at line {}",
                             phase_, lane_0 / kWarpSize, uint32_t{stamp.line}));
  }
}

void Mbarrier::end_phase_if_complete(int thread) {
  if (pending_ != 0 || bytes_ != 0) return;
  require_waits_over(thread);
  waits_.clear();
  ++phase_;
  pending_ = count_;
  end_before_last_ = std::exchange(last_end_, clocks_.advance());
  completed_ = arriving;
  completed_.engines[engine_] = last_end_;
}

const Knowledge& Mbarrier::observe(Stamp wait, Mask lanes) {
  const int thread = wait.thread;
  if (!knows(thread, end_before_last_)) {
    fail(thread, fmt::format("race: a wait for phase {} of an mbarrier is not ordered after phase "
                             "{}, so it could have passed on an earlier phase of that parity",
                             phase_ - 1, phase_ - 2));
  }
  observed_end_ = last_end_;
  std::erase_if(waits_, [&](const Wait& earlier) { return earlier.stamp.thread == wait.thread; });
  waits_.push_back({wait, lanes});
  return completed_;
}

void Mbarrier::require_no_copies(const char* when) const {
  if (last_copy_.time == 0 || last_copy_.time < observed_end_) return;
  fail(0, fmt::format("{} before a wait for the TMA load at line {}", when,
                      uint32_t{last_copy_.line}));
}

std::string Mbarrier::describe() const {
  return fmt::format("whose phase {} lacks {} of {} arrivals and {} bytes", phase_, pending_,
                     count_, bytes_);
}

void Mbarriers::clear() {
  valid_.clear();
  engines_.clear();
}

void Mbarriers::initialise(Word offset, Word count, Stamp stamp) {
  if (count == 0 || count > kMostCount) {
    throw Fault{kIllegalInstruction, fmt::format("an mbarrier cannot count {} arrivals", count)};
  }
  invalidate(offset);
  if (!engines_.contains(offset)) engines_[offset] = clocks_.new_engine();
  const int engine = engines_[offset];
  if (engine >= kEngines) {
    throw Fault{kIllegalInstruction,
                fmt::format("more than {} mbarriers are not simulated", kMostMbarriers)};
  }
  valid_.try_emplace(offset, clocks_, engine, count, stamp);
}

void Mbarriers::publish(int thread, size_t round) {
  for (auto& [offset, barrier] : valid_) {
    if (barrier.initialised.thread == thread && !barrier.published) barrier.published = round;
  }
}

void Mbarriers::invalidate(Word offset) {
  if (const Mbarrier* old = find(offset)) old->require_no_copies("an mbarrier is given up");
  valid_.erase(offset);
}

Mbarrier* Mbarriers::find(Word offset) {
  const auto found = valid_.find(offset);
  return found == valid_.end() ? nullptr : &found->second;
}

void Mbarriers::require_no_copies() const {
  for (const auto& [offset, barrier] : valid_) barrier.require_no_copies("the block ends");
}

}  // namespace simulator
