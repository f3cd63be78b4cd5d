// A warp, and how its lanes part and meet again.
#pragma once

#include <deque>

#include "tests/simulator/machine/clocks.h"
#include "tests/simulator/machine/products.h"

namespace simulator {

struct Block;

// One thread's cp.async copies that it has not waited for.
struct CopyQueue {
  struct Copy : Range {
    Word group;
  };
  std::deque<Copy> copies;
  Word committed = 0;
};

// One thread's TMA stores that may not have reached global memory.
struct StoreQueue {
  struct Store {
    Word group;
    Stamp stamp;
    Range source;  // Empty once the thread has waited for it to be read.
    std::vector<Range> targets;
  };
  std::vector<Store> stores;
  Word committed = 0;
};

struct Warp {
  // Lanes that are at the same instruction.
  struct Path {
    int next;
    Mask lanes;
    bool waiting = false;
  };

  // A test of an mbarrier.
  struct Poll {
    const Instruction* instruction = nullptr;
    Time time = 0;
  };

  // Once for a launch, then once for each of its blocks.
  void prepare(Block& owner, int position);
  void start();

  // Runs until every lane waits or has exited, or it is another warp's turn. Returns whether
  // anything happened. Throws Fault.
  bool run();

  // Among the cluster's.
  int thread(int lane) const { return id * kWarpSize + lane; }
  // Lanes as Clocks takes them.
  Mask as_set(Mask lanes) const { return lanes == live ? kAllLanes : lanes; }
  // Of an access by the current instruction.
  Stamp stamp(int lane) const;
  // Throws if a register is poison in any of the lanes.
  void require_written(Register r, Mask lanes, const char* role) const;

  Block* block = nullptr;
  int index = 0;  // In its block.
  int id = 0;     // In its cluster.
  Registers registers;
  Storage local;
  Mask live = 0;
  std::vector<Path> paths;
  const Instruction* current = nullptr;

  std::array<CopyQueue, kWarpSize> copy_queues;
  std::array<StoreQueue, kWarpSize> store_queues;
  std::array<Poll, kWarpSize> failed_polls;
  Products products;
  int register_limit = 0;
  std::vector<int> register_limits;  // All that it has set.
  bool at_barrier = false;
  Word barrier_votes = 0;
  Word barrier_voters = 0;

 private:
  void merge_paths();
  Path* most_urgent(const Path* except = nullptr);
  Mask guarded(const Instruction& instruction, Mask lanes);
  void advance(Path& path, int& budget);
  void branch(const Instruction& instruction, Mask lanes);

  int unbroken_turns_ = 0;
};

}  // namespace simulator
