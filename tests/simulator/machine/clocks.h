// Which of a block's accesses happen before which, by vector clocks.
//
// Time advances at every synchronisation, and runs on from block to block. Barriers join whole
// warps, so there is a vector over warps for each warp, and one over lanes within it.
#pragma once

#include <algorithm>

#include "tests/simulator/machine/lanes.h"

namespace simulator {

using Time = uint32_t;

// For each warp or lane, the time before which its accesses are known to have happened.
struct VectorClock : std::array<Time, kWarpSize> {
  void join(const VectorClock& other) {
    for (size_t i = 0; i < size(); ++i) (*this)[i] = std::max((*this)[i], other[i]);
  }
};

// One access. All zeros is none.
struct Stamp {
  Time time;
  uint32_t thread : 10;
  uint32_t in_flight : 1;  // An asynchronous copy that nobody has waited for.
  uint32_t line : 21;
};

class Clocks {
 public:
  Time now() const { return now_; }
  void start_block() { block_start_ = ++now_; }
  bool in_this_block(Time time) const { return time >= block_start_; }

  // Whether all that `warp` did at `time` is before whatever any lane of `observer` does now.
  bool warp_ordered(int warp, Time time, int observer) const {
    return time < warps_[observer].of_warps[warp];
  }

  // Whether an access by this block is before whatever `thread` does now.
  bool ordered(Stamp earlier, int thread) const {
    if (earlier.in_flight) return false;
    const int other = earlier.thread;
    const int warp = thread / kWarpSize;
    if (other == thread || warp_ordered(other / kWarpSize, earlier.time, warp)) return true;
    return other / kWarpSize == warp &&
           earlier.time < warps_[warp].of_lanes[thread % kWarpSize][other % kWarpSize];
  }

  void synchronise_warp(int warp) { warps_[warp].of_warps[warp] = ++now_; }

  void synchronise_lanes(int warp, Mask lanes) {
    auto& of_lanes = warps_[warp].of_lanes;
    VectorClock joined{};
    ++now_;
    for (int lane : Each{lanes}) {
      joined.join(of_lanes[lane]);
      joined[lane] = now_;
    }
    for (int lane : Each{lanes}) of_lanes[lane] = joined;
  }

  // The two halves of a barrier of any kind.
  void release(int warp, VectorClock& into) {
    synchronise_warp(warp);
    into.join(warps_[warp].of_warps);
  }
  void acquire(int warp, const VectorClock& from) { warps_[warp].of_warps.join(from); }

 private:
  struct Knowledge {
    VectorClock of_warps;
    std::array<VectorClock, kWarpSize> of_lanes;
  };

  Time now_ = 0;
  Time block_start_ = 0;
  std::array<Knowledge, kMostWarps> warps_{};
};

}  // namespace simulator
