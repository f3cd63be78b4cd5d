#include "tests/simulator/machine/block.h"

#include <fmt/core.h>

#include <cstring>

#include "tests/simulator/machine/cluster.h"
#include "tests/simulator/machine/swizzle.h"
#include "tests/simulator/status.h"

namespace simulator {

Block::Block(Cluster& owner, Word cluster_rank)
    : cluster(owner),
      rank(cluster_rank),
      machine(cluster.machine),
      launch(cluster.launch),
      program(*launch.program),
      warps(cluster.warps.subspan(rank * launch.block_warps(), launch.block_warps())),
      counters(cluster.counters),
      clocks(cluster.clocks),
      shared_arrays(program.shared_arrays),
      shared_bytes(program.dynamic_shared_start + launch.dynamic_shared_bytes),
      shared_races(clocks, shared_bytes, program.narrowest_shared_store,
                   static_cast<int>(rank * warps.size()), static_cast<int>(warps.size())) {
  shared_arrays.push_back(
      {{program.dynamic_shared_start, launch.dynamic_shared_bytes}, "dynamic shared memory"});
  parameters.reset(launch.parameters.size());
  std::ranges::copy(launch.parameters, parameters.bytes().data);
  std::fill_n(parameters.bytes().poison, launch.parameters.size(), 0);
  int index = 0;
  for (Warp& warp : warps) warp.prepare(*this, index++);
}

Word Block::coordinate(int axis) const {
  const Dimensions shape = launch.cluster();
  return launch.clusters().coordinate(cluster.position, axis) * shape.sizes[axis] +
         shape.coordinate(rank, axis);
}

bool Block::has_thread(int thread) const { return cluster.warps[thread / kWarpSize].block == this; }

std::string Block::describe() const {
  return fmt::format("({}, {}, {})", coordinate(0), coordinate(1), coordinate(2));
}

std::string Block::describe_thread(int thread) const {
  const Word place = cluster.warps[thread / kWarpSize].index * kWarpSize + thread % kWarpSize;
  return fmt::format("({}, {}, {})", launch.block.coordinate(place, 0),
                     launch.block.coordinate(place, 1), launch.block.coordinate(place, 2));
}

std::string Block::describe_for(int thread, Word offset) const {
  return describe_shared(offset) + (has_thread(thread) ? "" : " of block " + describe());
}

std::string Block::describe_shared(Word offset) const {
  const auto signed_offset = [&](const Range& array) {
    return static_cast<int32_t>(offset - array.start);
  };
  const SharedArray& nearest = *std::ranges::min_element(shared_arrays, {}, [&](auto& array) {
    const int64_t from_start = signed_offset(array);
    return std::max(-from_start, from_start - static_cast<int64_t>(array.size));
  });
  return fmt::format("offset {} of {} ({} bytes)", signed_offset(nearest), nearest.name,
                     nearest.size);
}

std::string Block::describe(const Race& race) const {
  const Stamp earlier = race.earlier;
  std::string whose = earlier.by_engine() ? "" : " by thread " + describe_thread(earlier.thread);
  if (!clocks.in_this_cluster(earlier.time)) {
    whose += " of another block";
  } else if (!earlier.by_engine() && cluster.blocks.size() > 1) {
    whose += " of block " + cluster.warps[earlier.thread / kWarpSize].block->describe();
  }
  return fmt::format(
      " {} the {} at line {}{}",
      race.lacks_only_fence ? "has no fence.proxy.async after" : "is not ordered after",
      race.earlier_use, uint32_t{earlier.line}, whose);
}

Bytes Block::reach_chunk(Word offset, Use use, Stamp stamp, int thread) {
  const auto fail = [&](Status status, const char* what, const std::string& more) {
    throw Fault{
        status,
        fmt::format("{}: an asynchronous shared {} at {}{}", what,
                    use == Use::kTensorLoad ? "load" : "store", describe_for(thread, offset), more),
        thread % kWarpSize};
  };
  const auto holds = [&](const Range& array) { return array.holds(offset, kChunkBytes); };
  if (std::ranges::none_of(shared_arrays, holds)) fail(kIllegalAddress, "out of bounds", "");
  try {
    shared_races.check_chunk(offset, use, stamp, thread);
  } catch (const Race& race) {
    fail(kLaunchFailed, "race", describe(race));
  }
  return shared.bytes() + offset;
}

Mbarrier& Block::reach_mbarrier(Word offset, Use use, Stamp stamp) {
  const int thread = stamp.thread;
  const auto fail = [&](Status status, const char* what, const std::string& more = "") {
    return Fault{status, fmt::format("{}: at {}{}", what, describe_for(thread, offset), more),
                 thread % kWarpSize};
  };
  if (!live_warps_) throw fail(kLaunchFailed, "the mbarrier's block has exited");
  const auto holds = [&](const Range& array) { return array.holds(offset, Mbarrier::kBytes); };
  if (std::ranges::none_of(shared_arrays, holds)) {
    throw fail(kIllegalAddress, "the mbarrier is out of bounds");
  }
  if (offset % Mbarrier::kBytes != 0) throw fail(kMisalignedAddress, "the mbarrier is misaligned");
  Mbarrier* barrier = mbarriers.find(offset);
  if (!barrier) throw fail(kLaunchFailed, "the mbarrier is not initialised");
  if (read_word(shared.bytes().data + offset, Mbarrier::kBytes) != Mbarrier::kMark) {
    throw fail(kLaunchFailed, "the mbarrier has been overwritten");
  }
  const bool published = barrier->published && cluster.barrier.knows(thread, *barrier->published);
  try {
    shared_races.check_mbarrier({use, stamp, offset, Mbarrier::kBytes}, published);
  } catch (const Race& race) {
    throw fail(kLaunchFailed,
               race.earlier == barrier->initialised
                   ? "race: the mbarrier is not known to be initialised"
                   : "race on an mbarrier",
               ", it" + describe(race));
  }
  return *barrier;
}

// The next block gets this one's shared memory, so nothing may still be using it.
void Block::check_end() const {
  mbarriers.require_no_copies();
  try {
    shared_races.require_guests_gone(retired_);
  } catch (const Race& race) {
    throw Fault{kLaunchFailed, "race: the end of the block" + describe(race), 0};
  }
  for (const Warp& warp : warps) {
    if (warp.register_limits != warps[warp.index - warp.index % kWarpgroupSize].register_limits) {
      throw Fault{kIllegalInstruction, "the warps of a warpgroup differ in their setmaxnreg", 0};
    }
    for (const StoreQueue& queue : warp.store_queues) {
      if (queue.stores.empty() || queue.stores.back().source.size == 0) continue;
      throw Fault{kLaunchFailed,
                  fmt::format("the block ends before a wait for the TMA store at line {}",
                              uint32_t{queue.stores.back().stamp.line}),
                  0};
    }
  }
}

void Block::start() {
  shared.reset(shared_bytes);
  barriers_ = {};
  last_rounds_ = {};
  mbarriers.clear();
  shared_races.forget_guests();
  products = {};
  spare_registers = 0;
  live_warps_ = static_cast<Mask>(low_bits(warps.size()));
  for (Warp& warp : warps) warp.start();
}

void Block::arrive(Warp& warp, Word index, Word threads, bool waits, Mask votes) {
  if (index >= kBarriers || threads % kWarpSize != 0) {
    throw Fault{kIllegalInstruction,
                fmt::format("there is no barrier {} for {} threads", index, threads)};
  }
  Barrier& barrier = barriers_[index];
  if (has(barrier.arrived, warp.index) || (barrier.arrived && barrier.threads != threads)) {
    throw Fault{kIllegalInstruction,
                fmt::format("barrier {} is reached twice, or with two thread counts", index)};
  }
  ++counters.barriers;
  barrier.threads = threads;
  barrier.arrived |= only(warp.index);
  barrier.votes += std::popcount(votes);
  barrier.voters += std::popcount(warp.live);
  if (waits) barrier.waiting |= only(warp.index);
  warp.at_barrier = waits;
  barrier.times[warp.index] = clocks.now();
  clocks.synchronise_warp(warp.id);
  require_after_last_round(warp, index);
  clocks.release(warp.id, kAllLanes, barrier.clock);
  open_if_complete(index);
}

// A barrier counts whichever warps come first, so two groups cannot use one at the same time.
void Block::require_after_last_round(const Warp& warp, Word index) const {
  const Round& last = last_rounds_[index];
  if (has(last.waited, warp.index)) return;
  for (int other : Each{last.arrived}) {
    if (clocks.warp_ordered(warps[other].id, last.times[other], warp.id)) continue;
    throw Fault{kLaunchFailed,
                fmt::format("race: it could have been counted in the last round of barrier {}, in "
                            "place of warp {}",
                            index, other)};
  }
}

void Block::open_if_complete(Word index) {
  Barrier& barrier = barriers_[index];
  if (barrier.threads == 0) {
    if (live_warps_ & ~barrier.arrived) return;
    barrier.clock.join(retired_);
  } else if (static_cast<Word>(std::popcount(barrier.arrived)) < barrier.threads / kWarpSize) {
    return;
  }
  for (int warp : Each{barrier.waiting}) {
    clocks.acquire(warps[warp].id, kAllLanes, barrier.clock);
    warps[warp].at_barrier = false;
    warps[warp].barrier_votes = barrier.votes;
    warps[warp].barrier_voters = barrier.voters;
  }
  last_rounds_[index] = {barrier.arrived, barrier.waiting, barrier.times};
  barrier = {};
}

void Block::retire(const Warp& warp) {
  live_warps_ &= ~only(warp.index);
  warp.products.require_all_over();
  clocks.release(warp.id, kAllLanes, retired_);
  for (Word index = 0; index < kBarriers; ++index) {
    if (barriers_[index].arrived) open_if_complete(index);
  }
  if (!live_warps_) check_end();
}

}  // namespace simulator
