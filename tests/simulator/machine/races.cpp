#include "tests/simulator/machine/races.h"

#include "tests/simulator/machine/swizzle.h"

namespace simulator {
namespace {

Stamp stamp_of(Time time, int warp, int lane, uint32_t line) {
  return {time, static_cast<uint32_t>(warp * kWarpSize + lane), false, line};
}

const char* name_of_store(Stamp store) {
  return store.by_engine() ? "TMA load" : store.in_flight ? "unawaited cp.async" : "store";
}

}  // namespace

SharedRaces::SharedRaces(const Clocks& clocks, Word bytes, int cell_bytes, int first_warp,
                         int warps)
    : clocks_(clocks),
      shift_(first(cell_bytes)),
      cells_((bytes >> shift_) + 1),
      chunks_(bytes / kChunkBytes + 1),
      first_warp_(first_warp),
      warps_(warps),
      stores_(cells_),
      loads_{"load", Zeroed<Mask>(cells_), Zeroed<Visit>(cells_ * warps)},
      atomics_{"atomic", Zeroed<Mask>(cells_), Zeroed<Visit>(cells_ * warps)} {}

inline void SharedRaces::record(Visits& kind, Word cell, Stamp stamp) {
  const int warp = stamp.thread / kWarpSize;
  Visit& visit = kind.visits[(warp - first_warp_) * cells_ + cell];
  if (visit.time != stamp.time) {
    if (!clocks_.in_this_cluster(visit.time) || clocks_.warp_ordered(warp, visit.time, warp)) {
      visit.lanes = 0;
    }
    for (int lane : Each{visit.lanes}) {
      if (clocks_.ordered(stamp_of(visit.time, warp, lane, 0), stamp.thread)) {
        visit.lanes &= ~only(lane);
      }
    }
  }
  visit = {stamp.time, visit.lanes | only(stamp.thread % kWarpSize), stamp.line};
  kind.warps[cell] |= only(warp - first_warp_);
}

inline void SharedRaces::check_against(Visits& kind, Word cell, int thread) {
  for (int index : Each{kind.warps[cell]}) {
    const Visit& visit = kind.visits[index * cells_ + cell];
    const int warp = first_warp_ + index;
    if (!clocks_.in_this_cluster(visit.time)) continue;
    if (clocks_.warp_ordered(warp, visit.time, thread / kWarpSize)) continue;
    for (int lane : Each{visit.lanes}) {
      const Stamp earlier = stamp_of(visit.time, warp, lane, visit.line);
      if (!clocks_.ordered(earlier, thread)) throw Race{kind.use, earlier};
    }
  }
}

inline void SharedRaces::check_guests(Word offset, Word size, int thread) const {
  if (offset >= guests_end_ || offset + size <= guests_start_) return;
  for (const Guest& guest : guests_) {
    const bool overlaps = offset < guest.offset + sizeof(Word) && guest.offset < offset + size;
    if (overlaps && !clocks_.ordered(guest.stamp, thread)) throw Race{"arrival", guest.stamp};
  }
}

void SharedRaces::check_mbarrier(const Access& access, bool is_published) {
  const int thread = access.stamp.thread;
  const bool is_guest = !Range(first_warp_, warps_).holds(thread / kWarpSize, 1);
  for (Word cell = access.offset >> shift_; cell < (access.offset + access.size) >> shift_;
       ++cell) {
    if (!is_published && !clocks_.ordered(stores_[cell], thread)) {
      throw Race{name_of_store(stores_[cell]), stores_[cell]};
    }
    if (access.use == Use::kPoll) continue;
    check_against(loads_, cell, thread);
    if (!is_guest) record(atomics_, cell, access.stamp);
  }
  if (access.use == Use::kPoll || !is_guest) return;
  guests_start_ = guests_.empty() ? access.offset : std::min(guests_start_, access.offset);
  guests_end_ = std::max(guests_end_, access.offset + access.size);
  std::erase_if(guests_, [&](const Guest& guest) {
    return guest.offset == access.offset && guest.stamp.thread == thread;
  });
  guests_.push_back({access.offset, access.stamp});
}

void SharedRaces::require_guests_gone(const Knowledge& at_exit) const {
  for (const Guest& guest : guests_) {
    if (!at_exit.covers(guest.stamp)) throw Race{"arrival", guest.stamp};
  }
}

void SharedRaces::forget_guests() {
  guests_.clear();
  guests_start_ = guests_end_ = 0;
}

void SharedRaces::check_tensor_loads(Word offset, int thread) {
  const auto check = [&](Stamp load, const char* use) {
    if (clocks_.in_this_cluster(load.time) && !clocks_.ordered(load, thread)) throw Race{use, load};
  };
  const Word chunk = offset / kChunkBytes;
  const Stamp copy = tensor_loads_->by_tma[chunk];
  check(copy, copy.in_flight ? "unawaited TMA store" : "TMA store");
  for (int warp : Each{tensor_loads_->warps[chunk]}) {
    check(tensor_loads_->by_wgmma[warp * chunks_ + chunk], "wgmma");
  }
}

void SharedRaces::check_chunk(Word offset, Use use, Stamp stamp, int thread) {
  check_guests(offset, kChunkBytes, thread);
  Stamp checked{};
  for (Word cell = offset >> shift_; cell < (offset + kChunkBytes) >> shift_; ++cell) {
    Stamp& store = stores_[cell];
    if (store != checked && clocks_.in_this_cluster(store.time)) {
      if (!clocks_.ordered(store, thread)) throw Race{name_of_store(store), store};
      if (!store.by_engine() && !clocks_.fenced(store, thread)) throw Race{"store", store, true};
      checked = store;
    }
    if (atomics_.warps[cell]) check_against(atomics_, cell, thread);
    if (use == Use::kTensorLoad) continue;
    if (loads_.warps[cell]) check_against(loads_, cell, thread);
    store = stamp;
    loads_.warps[cell] = atomics_.warps[cell] = 0;
  }
  if (!tensor_loads_) {
    tensor_loads_ = {Zeroed<Stamp>(chunks_), Zeroed<Mask>(chunks_),
                     Zeroed<Stamp>(chunks_ * warps_)};
  }
  const Word chunk = offset / kChunkBytes;
  if (use == Use::kTensorStore) {
    check_tensor_loads(offset, thread);
  } else if (stamp.by_engine()) {
    const int warp = stamp.thread - kFirstEngine - first_warp_;
    tensor_loads_->by_wgmma[warp * chunks_ + chunk] = stamp;
    tensor_loads_->warps[chunk] |= only(warp);
  } else {
    tensor_loads_->by_tma[chunk] = stamp;
  }
}

void SharedRaces::end_load(Range source, Stamp started) {
  for (Word offset = source.start; offset < source.start + source.size; offset += kChunkBytes) {
    Stamp& load = tensor_loads_->by_tma[offset / kChunkBytes];
    if (load == started) load = {clocks_.now(), started.thread, false, started.line};
  }
}

void SharedRaces::check(const Access& access) {
  const int thread = access.stamp.thread;
  check_guests(access.offset, access.size, thread);
  if (tensor_loads_ && access.use != Use::kLoad && access.use != Use::kPoll) {
    for (Word at = 0; at < access.size; at += kChunkBytes) {
      check_tensor_loads(access.offset + at, thread);
    }
  }
  const Word last = (access.offset + access.size - 1) >> shift_;
  for (Word cell = access.offset >> shift_; cell <= last; ++cell) {
    Stamp& store = stores_[cell];
    const bool conflicts = clocks_.in_this_cluster(store.time) && !clocks_.ordered(store, thread);
    if (conflicts && (!access.changes_nothing || store.by_engine() ||
                      store.in_flight != access.stamp.in_flight)) {
      throw Race{name_of_store(store), store};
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
  return clocks_.in_this_cluster(earlier.time) && clocks_.ordered(earlier, thread);
}

void GlobalRaces::check(const Access& access) {
  const int thread = access.stamp.thread;
  const bool stores = access.use == Use::kStore || access.use == Use::kTensorStore;
  const bool loads = access.use == Use::kLoad || access.use == Use::kTensorLoad;
  stored_ |= stores;
  const Word last = (access.offset + access.size - 1) >> shift_;
  for (Word cell = access.offset >> shift_; cell <= last; ++cell) {
    if (stored_ && !access.changes_nothing && !ordered(stores_[cell], thread)) {
      throw Race{stores_[cell].in_flight ? "unawaited TMA store" : "store", stores_[cell]};
    }
    // A kernel with a proxy fence for global memory is not watched.
    if (stored_ && access.use == Use::kTensorLoad && stores_[cell].time != 0) {
      throw Race{"store", stores_[cell], true};
    }
    Stamp& load = loads_[cell];
    // A load by an earlier cluster is kept, since no store can be ordered after it.
    if (loads && ordered(load, thread)) load = access.stamp;
    if (!stores) continue;
    if (!access.changes_nothing && !ordered(load, thread)) throw Race{"load", load};
    stores_[cell] = access.stamp;
  }
}

void GlobalRaces::land(Word offset, Word size) {
  for (Word cell = offset >> shift_; cell <= (offset + size - 1) >> shift_; ++cell) {
    stores_[cell].in_flight = false;
    stores_[cell].time = clocks_.now();
  }
}

}  // namespace simulator
