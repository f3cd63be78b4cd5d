// Which of a cluster's accesses happen before which, by vector clocks.
//
// Time advances at every synchronisation, and runs on from cluster to cluster. Most barriers join
// whole warps, so the vectors are over warps, and single lanes are the exceptions to them. Warps
// and threads are numbered through all the blocks of the cluster.
#pragma once

#include <algorithm>
#include <vector>

#include "tests/simulator/machine/lanes.h"

namespace simulator {

using Time = uint32_t;

// An engine acts beside the threads: the tensor cores of one warp, the cluster's barrier, or the
// TMA loads that report to one mbarrier.
constexpr int kClusterBarrierEngine = kMostClusterWarps;
constexpr int kMostMbarriers = 255;
constexpr int kEngines = kClusterBarrierEngine + 1 + kMostMbarriers;
constexpr int kFirstEngine = kMostClusterWarps * kWarpSize;

// One access. All zeros is none.
struct Stamp {
  Time time;
  uint32_t thread : 13;    // Or kFirstEngine and more.
  uint32_t in_flight : 1;  // An asynchronous copy that its thread has not waited for.
  uint32_t line : 18;

  bool by_engine() const { return thread >= kFirstEngine; }
  bool operator==(const Stamp&) const = default;
};

// For each warp, lane or engine, the time before which its accesses are known to have happened.
template <size_t kSize>
struct VectorClock : std::array<Time, kSize> {
  void join(const VectorClock& other) {
    for (size_t i = 0; i < kSize; ++i) (*this)[i] = std::max((*this)[i], other[i]);
  }
};

// A set of the threads' accesses.
struct Horizon {
  struct Part {
    int warp;
    Mask lanes;
    Time time;
  };

  void add(Part part);
  void join(const Horizon& other);

  bool covers(Stamp stamp) const {
    const int warp = stamp.thread / kWarpSize;
    return stamp.time < warps[warp] || std::ranges::any_of(
                                           parts,
                                           [&](const Part& part) {
                                             return part.warp == warp &&
                                                    has(part.lanes, stamp.thread % kWarpSize) &&
                                                    stamp.time < part.time;
                                           });
  }

  VectorClock<kMostClusterWarps> warps{};
  std::vector<Part> parts;  // Lanes that are known further than their warp.
};

// What a thread knows to have happened, and what a barrier passes on.
struct Knowledge {
  void join(const Knowledge& other);

  bool covers(Stamp stamp) const {
    return stamp.by_engine() ? stamp.time < engines[stamp.thread - kFirstEngine]
                             : seen.covers(stamp);
  }

  Horizon seen;
  Horizon fenced;  // Those that a proxy fence has followed.
  VectorClock<kEngines> engines{};
};

// In these, kAllLanes stands for all the lanes of a warp that have not exited.
class Clocks {
 public:
  explicit Clocks(size_t warps) : warps_(warps) {}

  Time now() const { return now_; }
  Time advance() { return ++now_; }
  void start_cluster();
  bool in_this_cluster(Time time) const { return time >= cluster_start_; }
  // For an mbarrier. It is kEngines or more once there are too many.
  int new_engine() { return ++last_engine_; }

  // Whether all that `warp` did at `time` is before whatever any lane of `observer` does now.
  bool warp_ordered(int warp, Time time, int observer) const {
    return time < warps_[observer].common.seen.warps[warp];
  }

  // Whether an access by this cluster is before whatever `thread` does now.
  bool ordered(Stamp earlier, int thread) const {
    if (earlier.in_flight) return false;
    const int other = earlier.thread;
    const int lane = thread % kWarpSize;
    const OfWarp& warp = warps_[thread / kWarpSize];
    if (other == thread || warp.common.covers(earlier)) return true;
    if (has(warp.informed, lane) && warp.uncommon.covers(earlier)) return true;
    return other / kWarpSize == thread / kWarpSize &&
           earlier.time < warp.of_lanes[lane][other % kWarpSize];
  }

  // Whether a proxy fence lies between a thread's access and whatever `thread` does now.
  bool fenced(Stamp earlier, int thread) const {
    const OfWarp& warp = warps_[thread / kWarpSize];
    return warp.common.fenced.covers(earlier) ||
           (has(warp.informed, thread % kWarpSize) && warp.uncommon.fenced.covers(earlier));
  }

  void synchronise_warp(int warp);
  void synchronise_lanes(int warp, Mask lanes);

  // The two halves of a barrier of any kind.
  void release(int warp, Mask lanes, Knowledge& into);
  void acquire(int warp, Mask lanes, const Knowledge& from);

  void fence_proxy(int warp, Mask lanes);
  // The warp has waited for the wgmma operations that `of_warp` started before `time`.
  void await_products(int warp, int of_warp, Time time);
  // What a thread knows of the engines alone.
  void release_engines(int thread, Knowledge& into) const;

 private:
  struct OfWarp {
    Knowledge common;
    Knowledge uncommon;  // What only the `informed` lanes know.
    Mask informed = 0;
    std::array<VectorClock<kWarpSize>, kWarpSize> of_lanes{};
  };

  Time now_ = 0;
  Time cluster_start_ = 0;
  int last_engine_ = kClusterBarrierEngine;
  std::vector<OfWarp> warps_;
};

}  // namespace simulator
