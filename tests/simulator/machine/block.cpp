#include "tests/simulator/machine/block.h"

#include <fmt/core.h>

#include <cstring>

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

void Block::check_progress(const Warp& warp, bool progressed, Word executed) const {
  if (executed > machine.instruction_limit) {
    throw Fault{
        kLaunchTimeout,
        fmt::format("the block has not ended after {} instructions", machine.instruction_limit),
        first(warp.live)};
  }
  if (progressed) return;
  std::map<int, int> waiting;
  for (const Warp& stuck : warps) {
    for (const Warp::Path& path : stuck.paths) {
      waiting[program.instructions[path.next].line] += std::popcount(path.lanes);
    }
  }
  std::string what = "deadlock";
  for (const auto& [line, count] : waiting) {
    what += fmt::format("; {} threads wait at line {}", count, line);
  }
  throw Fault{kLaunchTimeout, what, first(warp.paths.back().lanes)};
}

void Block::run(Word block_position) {
  position = block_position;
  clocks.start_block();
  shared.reset(shared_bytes);
  barriers_ = {};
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
  } catch (Fault& fault) {
    const int lane = fault.lane >= 0 ? fault.lane : first(warp->live);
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
  clocks.release(warp.index, barrier.clock);
  open_if_complete(barrier);
}

void Block::open_if_complete(Barrier& barrier) {
  if (barrier.threads == 0) {
    if (live_warps_ & ~barrier.arrived) return;
    barrier.clock.join(retired_);
  } else if (static_cast<Word>(std::popcount(barrier.arrived)) < barrier.threads / kWarpSize) {
    return;
  }
  for (int index : Each{barrier.waiting}) {
    clocks.acquire(index, barrier.clock);
    warps[index].at_barrier = false;
    warps[index].barrier_votes = barrier.votes;
    warps[index].barrier_voters = barrier.voters;
  }
  barrier = {};
}

void Block::retire(const Warp& warp) {
  live_warps_ &= ~only(warp.index);
  clocks.release(warp.index, retired_);
  for (Barrier& barrier : barriers_) {
    if (barrier.arrived) open_if_complete(barrier);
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
