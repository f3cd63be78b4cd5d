// A warp, and how its lanes part and meet again.
#pragma once

#include <deque>

#include "tests/simulator/machine/clocks.h"
#include "tests/simulator/machine/program.h"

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

struct Warp {
  // Lanes that are at the same instruction.
  struct Path {
    int next;
    Mask lanes;
    bool waiting = false;
  };

  // Once for a launch, then once for each of its blocks.
  void prepare(Block& owner, int position);
  void start();

  // Runs until every lane waits or has exited, or it is another warp's turn. Returns whether
  // anything happened. Throws Fault.
  bool run();

  int thread(int lane) const { return index * kWarpSize + lane; }
  // Throws if a register is poison in any of the lanes.
  void require_written(Register r, Mask lanes, const char* role) const;

  Block* block = nullptr;
  int index = 0;
  Registers registers;
  Storage local;
  Mask live = 0;
  std::vector<Path> paths;
  const Instruction* current = nullptr;

  std::array<CopyQueue, kWarpSize> copy_queues;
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
