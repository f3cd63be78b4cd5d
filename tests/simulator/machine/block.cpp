#include "tests/simulator/machine/block.h"

#include <fmt/core.h>

#include <cstring>

#include "tests/simulator/machine/swizzle.h"
#include "tests/simulator/status.h"

namespace simulator {
namespace {

// Watching more than this would take hundreds of megabytes.
constexpr Word kMostWatchedCells = 1 << 24;

std::string coordinates(const Dimensions& of, Word position) {
  return fmt::format("({}, {}, {})", of.coordinate(position, 0), of.coordinate(position, 1),
                     of.coordinate(position, 2));
}

}  // namespace

Block::Block(Machine& owner, const Launch& launched)
    : machine(owner),
      launch(launched),
      program(*launch.program),
      warps(machine.warps.data(), round_up(launch.block.volume(), kWarpSize) / kWarpSize),
      shared_arrays(program.shared_arrays),
      shared_bytes(program.dynamic_shared_start + launch.dynamic_shared_bytes),
      shared_races(clocks, shared_bytes, program.narrowest_shared_store,
                   static_cast<int>(warps.size())) {
  shared_arrays.push_back(
      {{program.dynamic_shared_start, launch.dynamic_shared_bytes}, "dynamic shared memory"});
  parameters.reset(launch.parameters.size());
  std::ranges::copy(launch.parameters, parameters.bytes().data);
  std::fill_n(parameters.bytes().poison, launch.parameters.size(), 0);
  int index = 0;
  for (Warp& warp : warps) warp.prepare(*this, index++);
}

std::string Block::describe_thread(int thread) const { return coordinates(launch.block, thread); }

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
  return fmt::format(
      " {} the {} at line {}{}{}",
      race.lacks_only_fence ? "has no fence.proxy.async after" : "is not ordered after",
      race.earlier_use, uint32_t{earlier.line},
      earlier.by_engine() ? "" : " by thread " + describe_thread(earlier.thread),
      clocks.in_this_block(earlier.time) ? "" : " of another block");
}

Bytes Block::reach_chunk(Word offset, Use use, Stamp stamp, int thread) {
  const auto fail = [&](Status status, const char* what, const std::string& more) {
    throw Fault{
        status,
        fmt::format("{}: an asynchronous shared {} at {}{}", what,
                    use == Use::kTensorLoad ? "load" : "store", describe_shared(offset), more),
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

// The next block gets this one's shared memory, so nothing may still be using it.
void Block::check_end() const {
  mbarriers.require_no_copies();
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

void Block::check_progress(const Warp& warp, bool progressed, Word executed) const {
  if (executed > machine.instruction_limit) {
    throw Fault{
        kLaunchTimeout,
        fmt::format("the block has not ended after {} instructions", machine.instruction_limit),
        first(warp.live)};
  }
  if (progressed) return;
  std::map<std::pair<int, std::string>, int> waiting;
  for (Warp& stuck : warps) {
    for (const Warp::Path& path : stuck.paths) {
      const Instruction& at = program.instructions[path.next];
      const std::string reason = at.describe_wait ? at.describe_wait(stuck, first(path.lanes)) : "";
      waiting[{at.line, reason}] += std::popcount(path.lanes);
    }
  }
  std::string what = "deadlock";
  for (const auto& [place, count] : waiting) {
    what += fmt::format("; {} threads wait at line {}{}", count, place.first, place.second);
  }
  throw Fault{kLaunchTimeout, what, first(warp.paths.back().lanes)};
}

void Block::run(Word block_position) {
  position = block_position;
  clocks.start_block();
  shared.reset(shared_bytes);
  barriers_ = {};
  last_rounds_ = {};
  mbarriers.clear();
  products = {};
  spare_registers = 0;
  live_warps_ = static_cast<Mask>(low_bits(warps.size()));
  for (Warp& warp : warps) warp.start();

  const Word before = counters.instructions;
  Warp* warp = nullptr;
  try {
    while (live_warps_) {
      bool progressed = false;
      for (int index : Each{live_warps_}) progressed |= (warp = &warps[index])->run();
      if (!live_warps_) break;
      warp = &warps[first(live_warps_)];
      check_progress(*warp, progressed, counters.instructions - before);
    }
    check_end();
  } catch (Fault& fault) {
    const int lane = fault.lane >= 0 ? fault.lane : first(warp->live) % kWarpSize;
    fault.what = fmt::format("kernel {}, PTX line {} ({}), block {}, thread {}: {}", program.name,
                             warp->current->line, warp->current->spelling,
                             coordinates(launch.grid, position),
                             describe_thread(warp->thread(lane)), fault.what);
    throw;
  }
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
  clocks.synchronise_warp(warp.index);
  require_after_last_round(warp, index);
  clocks.release(warp.index, kAllLanes, barrier.clock);
  open_if_complete(index);
}

// A barrier counts whichever warps come first, so two groups cannot use one at the same time.
void Block::require_after_last_round(const Warp& warp, Word index) const {
  const Round& last = last_rounds_[index];
  if (has(last.waited, warp.index)) return;
  for (int other : Each{last.arrived}) {
    if (clocks.warp_ordered(other, last.times[other], warp.index)) continue;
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
    clocks.acquire(warp, kAllLanes, barrier.clock);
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
  clocks.release(warp.index, kAllLanes, retired_);
  for (Word index = 0; index < kBarriers; ++index) {
    if (barriers_[index].arrived) open_if_complete(index);
  }
}

Trace* Block::trace(Word address) {
  const auto known = traces_.upper_bound(address);
  if (known != traces_.end() && known->second.allocation.holds(address, 1)) return &known->second;
  Allocation* allocation = machine.memory.find(address);
  if (!allocation) return nullptr;
  Trace made{*allocation, Zeroed<uint8_t>(allocation->size / kSectorBytes)};
  const int cell = program.narrowest_global_store;
  if (!program.has_fences && allocation->size / cell <= kMostWatchedCells) {
    made.races.emplace(clocks, allocation->size, cell);
  }
  return &traces_.emplace(allocation->start + allocation->size, std::move(made)).first->second;
}

}  // namespace simulator
