// What the warps of a block share. One of these is the block of one rank in each cluster, in turn.
#pragma once

#include <span>

#include "tests/simulator/machine/launch.h"
#include "tests/simulator/machine/mbarriers.h"
#include "tests/simulator/machine/races.h"

namespace simulator {

struct Cluster;

struct Block {
  static constexpr Word kBarriers = 16;

  // A wgmma that some warp of a warpgroup has started.
  struct Product {
    const Instruction* instruction;
    Word b;                                  // The descriptor.
    std::array<Time, kWarpgroupSize> times;  // At which each did.
  };

  Block(Cluster& owner, Word cluster_rank);

  void start();
  // Along an axis of the grid.
  Word coordinate(int axis) const;

  // A warp arrives at the barrier with that index, which is for some number of threads, or with 0
  // for all that have not exited. If it waits, its at_barrier is set until they have come.
  void arrive(Warp& warp, Word index, Word threads, bool waits, Mask votes);
  void retire(const Warp& warp);

  // These two are for a thread that may be of another block. They throw Fault.
  // 16 bytes of shared memory, for TMA or wgmma that it starts.
  Bytes reach_chunk(Word offset, Use use, Stamp stamp, int thread);
  // A valid mbarrier. With Use::kPoll, nothing remembers the visit.
  Mbarrier& reach_mbarrier(Word offset, Use use, Stamp stamp);

  std::string describe() const;
  std::string describe_thread(int thread) const;
  std::string describe_shared(Word offset) const;
  std::string describe(const Race& race) const;

  Cluster& cluster;
  Word rank;
  Machine& machine;
  const Launch& launch;
  const Program& program;
  std::span<Warp> warps;
  Counters& counters;
  Clocks& clocks;

  Storage parameters;
  std::vector<SharedArray> shared_arrays;
  Word shared_bytes;
  Storage shared;
  SharedRaces shared_races;
  Mbarriers mbarriers{clocks};
  std::array<std::vector<Product>, kMostWarps / kWarpgroupSize> products;
  int spare_registers = 0;  // For each thread of one warp.

 private:
  struct Barrier {
    Word threads = 0;
    Mask arrived = 0;
    Mask waiting = 0;
    Word votes = 0;
    Word voters = 0;
    std::array<Time, kMostWarps> times{};
    Knowledge clock;
  };

  // Who completed a barrier last, and when each of those warps came.
  struct Round {
    Mask arrived = 0;
    Mask waited = 0;
    std::array<Time, kMostWarps> times{};
  };

  void require_after_last_round(const Warp& warp, Word index) const;
  void open_if_complete(Word index);
  bool has_thread(int thread) const;
  std::string describe_for(int thread, Word offset) const;
  void check_end() const;

  std::array<Barrier, kBarriers> barriers_;
  std::array<Round, kBarriers> last_rounds_;
  Mask live_warps_ = 0;
  Knowledge retired_;
};

}  // namespace simulator
