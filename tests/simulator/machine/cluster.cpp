#include "tests/simulator/machine/cluster.h"

#include <fmt/core.h>

#include "tests/simulator/status.h"

namespace simulator {
namespace {

// Watching more than this would take hundreds of megabytes.
constexpr Word kMostWatchedCells = 1 << 24;

std::span<Warp> warps_for(Machine& machine, const Launch& launch) {
  const size_t count = launch.block_warps() * launch.cluster().volume();
  if (machine.warps.size() < count) machine.warps.resize(count);
  return {machine.warps.data(), count};
}

}  // namespace

Cluster::Cluster(Machine& owner, const Launch& launched)
    : machine(owner),
      launch(launched),
      warps(warps_for(machine, launch)),
      clocks(warps.size()),
      barrier(clocks, warps) {
  for (Word rank = 0; rank < launch.cluster().volume(); ++rank) blocks.emplace_back(*this, rank);
}

Block& Cluster::block_of_rank(Word rank, int lane) {
  if (rank < blocks.size()) return blocks[rank];
  throw Fault{kIllegalAddress,
              fmt::format("a cluster of {} has no block of rank {}", blocks.size(), rank), lane};
}

Cluster::Place Cluster::locate(const Warp& warp, int lane, Word address) {
  const Word tag = (address & low_bits(32)) >> kRankShift;
  return {tag ? block_of_rank(tag - 1, lane) : *warp.block, address & low_bits(kRankShift)};
}

void Cluster::check_progress(const Warp& warp, bool progressed, Word executed) const {
  if (executed / blocks.size() > machine.instruction_limit) {
    throw Fault{
        kLaunchTimeout,
        fmt::format("the block has not ended after {} instructions", machine.instruction_limit),
        first(warp.live)};
  }
  if (progressed) return;
  std::map<std::pair<int, std::string>, int> waiting;
  for (Warp& stuck : warps) {
    for (const Warp::Path& path : stuck.paths) {
      const Instruction& at = launch.program->instructions[path.next];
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

void Cluster::run(Word cluster_position) {
  position = cluster_position;
  clocks.start_cluster();
  barrier.clear();
  for (Block& block : blocks) block.start();

  const Word before = counters.instructions;
  Warp* warp = nullptr;
  try {
    while (true) {
      bool progressed = false;
      for (Warp& each : warps) {
        if (each.live) progressed |= (warp = &each)->run();
      }
      const auto live = std::ranges::find_if(warps, &Warp::live);
      if (live == warps.end()) break;
      warp = &*live;
      check_progress(*warp, progressed, counters.instructions - before);
    }
  } catch (Fault& fault) {
    const int lane = fault.lane >= 0 ? fault.lane : first(warp->live) % kWarpSize;
    fault.what =
        fmt::format("kernel {}, PTX line {} ({}), block {}, thread {}: {}", launch.program->name,
                    warp->current->line, warp->current->spelling, warp->block->describe(),
                    warp->block->describe_thread(warp->thread(lane)), fault.what);
    throw;
  }
}

Trace* Cluster::trace(Word address) {
  const auto known = traces_.upper_bound(address);
  if (known != traces_.end() && known->second.allocation.holds(address, 1)) return &known->second;
  Allocation* allocation = machine.memory.find(address);
  if (!allocation) return nullptr;
  Trace made{*allocation, Zeroed<uint8_t>(allocation->size / kSectorBytes)};
  const int cell = launch.program->narrowest_global_store;
  if (!launch.program->has_fences && allocation->size / cell <= kMostWatchedCells) {
    made.races.emplace(clocks, allocation->size, cell);
  }
  return &traces_.emplace(allocation->start + allocation->size, std::move(made)).first->second;
}

}  // namespace simulator
