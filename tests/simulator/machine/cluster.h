// The blocks that run at the same time: a thread block cluster, or else one block. One of these
// runs all the clusters of a launch, in turn.
#pragma once

#include "tests/simulator/machine/block.h"
#include "tests/simulator/machine/cluster_barrier.h"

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

// In an address from mapa, the bits from here up to 32 hold one more than a block's rank.
constexpr int kRankShift = 24;

struct Cluster {
  // In some block's shared memory.
  struct Place {
    Block& block;
    Word offset;
  };

  Cluster(Machine& owner, const Launch& launched);

  void run(Word cluster_position);

  // These two throw Fault.
  Block& block_of_rank(Word rank, int lane);
  // An address in .shared::cluster. One that is not from mapa is in the warp's own block.
  Place locate(const Warp& warp, int lane, Word address);
  // Null if the address is in no allocation.
  Trace* trace(Word address);

  Machine& machine;
  const Launch& launch;
  std::span<Warp> warps;
  Word position = 0;
  Counters counters;
  Clocks clocks;
  ClusterBarrier barrier;
  std::deque<Block> blocks;  // By rank.

 private:
  void check_progress(const Warp& warp, bool progressed, Word executed) const;

  std::map<Word, Trace> traces_;  // By where the allocation ends.
};

}  // namespace simulator
