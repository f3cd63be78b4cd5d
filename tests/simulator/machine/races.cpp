#include "tests/simulator/machine/races.h"

namespace simulator {
namespace {

Stamp stamp_of(Time time, int warp, int lane, uint32_t line) {
  return {time, static_cast<uint32_t>(warp * kWarpSize + lane), false, line};
}

}  // namespace

SharedRaces::SharedRaces(const Clocks& clocks, Word bytes, int cell_bytes, int warps)
    : clocks_(clocks),
      shift_(first(cell_bytes)),
      cells_((bytes >> shift_) + 1),
      stores_(cells_),
      loads_{"load", Zeroed<Mask>(cells_), Zeroed<Visit>(cells_ * warps)},
      atomics_{"atomic", Zeroed<Mask>(cells_), Zeroed<Visit>(cells_ * warps)} {}

inline void SharedRaces::record(Visits& kind, Word cell, Stamp stamp) {
  const int warp = stamp.thread / kWarpSize;
  Visit& visit = kind.visits[warp * cells_ + cell];
  if (visit.time != stamp.time) {
    if (!clocks_.in_this_block(visit.time) || clocks_.warp_ordered(warp, visit.time, warp)) {
      visit.lanes = 0;
    }
    for (int lane : Each{visit.lanes}) {
      if (clocks_.ordered(stamp_of(visit.time, warp, lane, 0), stamp.thread)) {
        visit.lanes &= ~only(lane);
      }
    }
  }
  visit = {stamp.time, visit.lanes | only(stamp.thread % kWarpSize), stamp.line};
  kind.warps[cell] |= only(warp);
}

inline void SharedRaces::check_against(Visits& kind, Word cell, int thread) {
  for (int warp : Each{kind.warps[cell]}) {
    const Visit& visit = kind.visits[warp * cells_ + cell];
    if (!clocks_.in_this_block(visit.time)) continue;
    if (clocks_.warp_ordered(warp, visit.time, thread / kWarpSize)) continue;
    for (int lane : Each{visit.lanes}) {
      const Stamp earlier = stamp_of(visit.time, warp, lane, visit.line);
      if (!clocks_.ordered(earlier, thread)) throw Race{kind.use, earlier};
    }
  }
}

void SharedRaces::check(const Access& access) {
  const int thread = access.stamp.thread;
  const Word last = (access.offset + access.size - 1) >> shift_;
  for (Word cell = access.offset >> shift_; cell <= last; ++cell) {
    Stamp& store = stores_[cell];
    const bool conflicts = clocks_.in_this_block(store.time) && !clocks_.ordered(store, thread);
    if (conflicts && !(access.changes_nothing && store.in_flight == access.stamp.in_flight)) {
      throw Race{store.in_flight ? "unawaited cp.async" : "store", store};
    }
    if (access.use == Use::kPoll) continue;
    if (access.use != Use::kAtomic) check_against(atomics_, cell, thread);
    if (access.use != Use::kLoad) check_against(loads_, cell, thread);
    if (access.use == Use::kLoad || access.use == Use::kAtomic) {
      record(access.use == Use::kLoad ? loads_ : atomics_, cell, access.stamp);
    } else {
      store = access.stamp;
      loads_.warps[cell] = atomics_.warps[cell] = 0;
    }
  }
}

void SharedRaces::land(Word offset, Word size) {
  for (Word cell = offset >> shift_; cell < (offset + size) >> shift_; ++cell) {
    stores_[cell].in_flight = false;
    stores_[cell].time = clocks_.now();
  }
}

GlobalRaces::GlobalRaces(const Clocks& clocks, Word bytes, int cell_bytes)
    : clocks_(clocks),
      shift_(first(cell_bytes)),
      stores_(bytes >> shift_),
      loads_(bytes >> shift_) {}

inline bool GlobalRaces::ordered(Stamp earlier, int thread) const {
  if (earlier.time == 0) return true;
  return clocks_.in_this_block(earlier.time) && clocks_.ordered(earlier, thread);
}

void GlobalRaces::check(const Access& access) {
  const int thread = access.stamp.thread;
  stored_ |= access.use == Use::kStore;
  const Word last = (access.offset + access.size - 1) >> shift_;
  for (Word cell = access.offset >> shift_; cell <= last; ++cell) {
    if (stored_ && !access.changes_nothing && !ordered(stores_[cell], thread)) {
      throw Race{"store", stores_[cell]};
    }
    Stamp& load = loads_[cell];
    // A load by an earlier block is kept, since no store can be ordered after it.
    if (access.use == Use::kLoad && ordered(load, thread)) load = access.stamp;
    if (access.use != Use::kStore) continue;
    if (!access.changes_nothing && !ordered(load, thread)) throw Race{"load", load};
    stores_[cell] = access.stamp;
  }
}

}  // namespace simulator
