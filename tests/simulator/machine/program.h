// A kernel, decoded once: its calls inlined, its names resolved and each instruction a closure.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tests/simulator/machine/memory.h"
#include "tests/simulator/machine/registers.h"

namespace simulator {

struct Warp;

using Action = std::function<void(Warp&, Mask active)>;

struct Instruction {
  enum Flow { kNext, kBranch, kExit };

  Flow flow = kNext;
  int line = 0;
  std::optional<Register> guard;
  bool guard_negated = false;
  // If set, the lanes wait here until it holds.
  std::function<bool(Warp&, Mask active)> ready;
  // What a lane waits for, if a report of a deadlock can say more than the line.
  std::function<std::string(Warp&, int lane)> describe_wait;
  std::vector<Action> actions;

  // By index, in the order of the operands. wgmma's are left out.
  std::vector<uint32_t> named_registers;
  bool renames = false;  // It only copies a register or a number into the first of those.

  std::vector<int> targets;
  std::optional<Register> selector;  // Chooses among the targets, if there are several.

  // What becomes poison under a poisoned guard. With none, that is a fault.
  std::vector<Register> pure_results;
  // Of diverged lanes, those at the lowest rank run first. An instruction outranks all that it
  // post-dominates, so lanes meet again where the hardware's do.
  int rank = 0;
  std::string spelling;
};

struct Constant {
  Register where;
  Word value;
};

// A special register, such as %tid.x.
struct Special {
  Register where;
  std::function<Word(const Warp&, int lane)> value;
  bool uniform = false;  // The same in all of a warp's lanes.
};

struct SharedArray : Range {
  std::string name;
};

struct Program {
  std::string name;
  std::vector<Instruction> instructions;
  uint32_t registers = 0;
  std::vector<Constant> constants;
  std::vector<Special> specials;

  std::vector<Range> parameters;
  Word parameter_bytes = 0;
  Word local_bytes = 0;
  Word most_threads = 0;
  Word required_threads = 0;
  std::optional<std::array<Word, 3>> cluster;  // Its blocks along each axis.
  int register_limit = 0;                      // Of a thread at launch; 0 if it is up to ptxas.

  // There are gaps between these, so that an overrun of one does not land in the next.
  std::vector<SharedArray> shared_arrays;
  Word static_shared_bytes = 0;  // Without the gaps.
  Word dynamic_shared_start = 0;

  int narrowest_shared_store = 16;
  int narrowest_global_store = 16;
  // Blocks that synchronise through global memory are not checked for races in it.
  bool has_fences = false;
  bool has_wgmma = false;
};

}  // namespace simulator
