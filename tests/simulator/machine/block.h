// What the warps of a block share. One of these runs all the blocks of a launch, in turn.
#pragma once

#include <span>

#include "tests/simulator/machine/launch.h"
#include "tests/simulator/machine/races.h"

namespace simulator {

// What one launch has done to one allocation.
struct Trace {
  Allocation& allocation;
  Zeroed<uint8_t> sectors;  // A bit for loaded, and one for stored.
  std::optional<GlobalRaces> races;
};

struct Block {
  static constexpr Word kBarriers = 16;

  Block(Machine& owner, const Launch& launched);

  void run(Word block_position);

  // A warp arrives at the barrier with that index, which is for some number of threads, or with 0
  // for all that have not exited. If it waits, its at_barrier is set until they have come.
  void arrive(Warp& warp, Word index, Word threads, bool waits, Mask votes);
  void retire(const Warp& warp);

  // Null if the address is in no allocation.
  Trace* trace(Word address);
  std::string describe_thread(int thread) const;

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

 private:
  struct Barrier {
    Word threads = 0;
    Mask arrived = 0;
    Mask waiting = 0;
    Word votes = 0;
    Word voters = 0;
    VectorClock clock{};
  };

  void open_if_complete(Barrier& barrier);
  void check_progress(const Warp& warp, bool progressed, Word executed) const;

  std::array<Barrier, kBarriers> barriers_;
  Mask live_warps_ = 0;
  VectorClock retired_{};
  std::map<Word, Trace> traces_;  // By where the allocation ends.
};

}  // namespace simulator
