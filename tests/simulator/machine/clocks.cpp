#include "tests/simulator/machine/clocks.h"

namespace simulator {

void Horizon::add(Part part) {
  if (part.time <= warps[part.warp]) return;
  if (part.lanes == kAllLanes) warps[part.warp] = part.time;
  for (Part& known : parts) {
    if (known.warp != part.warp) continue;
    if (known.time <= part.time)
      known.lanes &= ~part.lanes;
    else
      part.lanes &= ~known.lanes;
  }
  if (part.time > warps[part.warp]) parts.push_back(part);
  std::erase_if(parts, [&](Part known) { return !known.lanes || known.time <= warps[known.warp]; });
}

void Horizon::join(const Horizon& other) {
  warps.join(other.warps);
  for (const Part& part : other.parts) add(part);
}

void Knowledge::join(const Knowledge& other) {
  seen.join(other.seen);
  fenced.join(other.fenced);
  engines.join(other.engines);
}

void Clocks::start_cluster() {
  cluster_start_ = ++now_;
  last_engine_ = kClusterBarrierEngine;
  for (OfWarp& warp : warps_) warp.informed = 0;
}

void Clocks::synchronise_warp(int warp) {
  OfWarp& own = warps_[warp];
  if (own.informed) own.common.join(own.uncommon);
  own.informed = 0;
  own.common.seen.warps[warp] = ++now_;
}

void Clocks::synchronise_lanes(int warp, Mask lanes) {
  OfWarp& own = warps_[warp];
  VectorClock<kWarpSize> joined{};
  ++now_;
  for (int lane : Each{lanes}) {
    joined.join(own.of_lanes[lane]);
    joined[lane] = now_;
  }
  for (int lane : Each{lanes}) own.of_lanes[lane] = joined;
  if (own.informed & lanes) own.informed |= lanes;
}

void Clocks::release(int warp, Mask lanes, Knowledge& into) {
  const OfWarp& own = warps_[warp];
  into.join(own.common);
  if (own.informed & lanes) into.join(own.uncommon);
  into.seen.add({warp, lanes, ++now_});
  if (lanes == kAllLanes) return;
  for (int lane : Each{lanes}) {
    for (int other = 0; other < kWarpSize; ++other) {
      into.seen.add({warp, only(other), own.of_lanes[lane][other]});
    }
  }
}

void Clocks::acquire(int warp, Mask lanes, const Knowledge& from) {
  OfWarp& own = warps_[warp];
  if (lanes == kAllLanes) return own.common.join(from);
  own.uncommon.join(from);
  own.informed |= lanes;
}

void Clocks::fence_proxy(int warp, Mask lanes) {
  Knowledge before;
  release(warp, lanes, before);
  acquire(warp, lanes, {.fenced = before.seen});
}

void Clocks::await_products(int warp, int of_warp, Time time) {
  Time& known = warps_[warp].common.engines[of_warp];
  known = std::max(known, time);
}

void Clocks::release_engines(int thread, Knowledge& into) const {
  const OfWarp& own = warps_[thread / kWarpSize];
  into.engines.join(own.common.engines);
  if (has(own.informed, thread % kWarpSize)) into.engines.join(own.uncommon.engines);
}

}  // namespace simulator
