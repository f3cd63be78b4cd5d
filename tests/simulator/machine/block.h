// What the warps of a block share. One of these runs all the blocks of a launch, in turn.
#pragma once

#include <span>

#include "tests/simulator/machine/launch.h"
#include "tests/simulator/machine/mbarriers.h"
#include "tests/simulator/machine/races.h"

namespace simulator {

// What one launch has done to one allocation.
struct Trace {
  void count_distinct(Word sector, bool loads, Counters& counters) {
    const uint8_t bit = loads ? 1 : 2;
    (loads ? counters.distinct_load_sectors : counters.distinct_store_sectors) +=
        !(sectors[sector] & bit);
    sectors[sector] |= bit;
  }

  Allocation& allocation;
  Zeroed<uint8_t> sectors;  // A bit for loaded, and one for stored.
  std::optional<GlobalRaces> races;
};

struct Block {
  static constexpr Word kBarriers = 16;

  // A wgmma that some warp of a warpgroup has started.
  struct Product {
    const Instruction* instruction;
    Word b;  // The descriptor.
    Time time;
  };

  Block(Machine& owner, const Launch& launched);

  void run(Word block_position);

  // A warp arrives at the barrier with that index, which is for some number of threads, or with 0
  // for all that have not exited. If it waits, its at_barrier is set until they have come.
  void arrive(Warp& warp, Word index, Word threads, bool waits, Mask votes);
  void retire(const Warp& warp);

  // Null if the address is in no allocation.
  Trace* trace(Word address);
  // 16 bytes of shared memory, for TMA or wgmma that `thread` starts. Throws Fault.
  Bytes reach_chunk(Word offset, Use use, Stamp stamp, int thread);

  std::string describe_thread(int thread) const;
  std::string describe_shared(Word offset) const;
  std::string describe(const Race& race) const;

  Machine& machine;
  const Launch& launch;
  const Program& program;
  std::span<Warp> warps;
  Word position = 0;
  Counters counters;
  Clocks clocks;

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
  void check_progress(const Warp& warp, bool progressed, Word executed) const;
  void check_end() const;

  std::array<Barrier, kBarriers> barriers_;
  std::array<Round, kBarriers> last_rounds_;
  Mask live_warps_ = 0;
  Knowledge retired_;
  std::map<Word, Trace> traces_;  // By where the allocation ends.
};

}  // namespace simulator
