#include "tests/simulator/machine/warp.h"

#include <fmt/core.h>

#include <climits>
#include <utility>

#include "tests/simulator/machine/cluster.h"
#include "tests/simulator/status.h"

namespace simulator {
namespace {

constexpr int kTurn = 4096;     // Instructions.
constexpr int kPatience = 256;  // Turns before a loop is suspected of spinning on its own warp.

}  // namespace

void Warp::prepare(Block& owner, int position) {
  block = &owner;
  index = position;
  id = static_cast<int>(block->rank * block->warps.size()) + index;
  registers.resize(block->program.registers);
  for (const Constant& constant : block->program.constants) {
    registers.fill(constant.where, constant.value);
  }
}

void Warp::start() {
  const Program& program = block->program;
  live = static_cast<Mask>(low_bits(block->launch.block.volume() - Word{kWarpSize} * index));
  paths = {{0, live}};
  at_barrier = false;
  unbroken_turns_ = 0;
  for (CopyQueue& queue : copy_queues) queue.copies.clear();
  for (StoreQueue& queue : store_queues) queue.stores.clear();
  failed_polls = {};
  products.reset(program.has_wgmma ? program.registers : 0);
  register_limit = program.register_limit;
  register_limits.clear();
  local.reset(program.local_bytes * kWarpSize);
  registers.poison_all();
  for (const Constant& constant : program.constants) registers.restore(constant.where);
  for (const Special& special : program.specials) {
    if (special.uniform) {
      registers.fill(special.where, special.value(*this, 0));
      continue;
    }
    Lanes values;
    for (int lane = 0; lane < kWarpSize; ++lane) values[lane] = special.value(*this, lane);
    registers.write(special.where, values, kAllLanes);
  }
}

Stamp Warp::stamp(int lane) const {
  return {block->clocks.now(), static_cast<uint32_t>(thread(lane)), false,
          static_cast<uint32_t>(current->line)};
}

void Warp::require_written(Register r, Mask lanes, const char* role) const {
  if (const Mask poisoned = registers.poisoned(r) & lanes) {
    throw Fault{kLaunchFailed, fmt::format("poison (unwritten data) reaches {}", role),
                first(poisoned)};
  }
}

void Warp::merge_paths() {
  for (size_t i = 1; i < paths.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      if (paths[i].next != paths[j].next || !paths[i].lanes || !paths[j].lanes) continue;
      paths[j].lanes |= std::exchange(paths[i].lanes, 0);
      paths[j].waiting = false;
    }
  }
  std::erase_if(paths, [](const Path& path) { return path.lanes == 0; });
}

Warp::Path* Warp::most_urgent(const Path* except) {
  const std::vector<Instruction>& code = block->program.instructions;
  Path* best = nullptr;
  for (Path& path : paths) {
    if (path.waiting || &path == except) continue;
    if (!best || code[path.next].rank < code[best->next].rank) best = &path;
  }
  return best;
}

Mask Warp::guarded(const Instruction& instruction, Mask lanes) {
  const Register guard = *instruction.guard;
  const Mask unknown = registers.poisoned(guard) & lanes;
  if (unknown && instruction.pure_results.empty()) require_written(guard, lanes, "a branch");
  const Mask truth = registers.truth(guard);
  if (unknown) {
    for (Register result : instruction.pure_results) registers.write(result, {}, unknown, unknown);
  }
  return lanes & ~unknown & (instruction.guard_negated ? ~truth : truth);
}

void Warp::branch(const Instruction& instruction, Mask lanes) {
  if (!instruction.selector) {
    paths.push_back({instruction.targets[0], lanes});
    return;
  }
  require_written(*instruction.selector, lanes, "a branch");
  for (int lane : Each{lanes}) {
    const Word choice = registers[*instruction.selector][lane];
    if (choice >= instruction.targets.size()) {
      throw Fault{kIllegalInstruction, fmt::format("there is no branch target {}", choice), lane};
    }
    paths.push_back({instruction.targets[choice], only(lane)});
  }
}

// Runs one path until it waits, splits, ends or is no longer the most urgent.
void Warp::advance(Path& path, int& budget) {
  const Instruction* code = block->program.instructions.data();
  const bool has_wgmma = block->program.has_wgmma;
  const Path* rival = most_urgent(&path);
  const int limit = rival ? code[rival->next].rank : INT_MAX;
  do {
    const Instruction& instruction = *(current = &code[path.next]);
    const Mask active = instruction.guard ? guarded(instruction, path.lanes) : path.lanes;
    if (active && instruction.ready && !instruction.ready(*this, active)) {
      path.waiting = true;
      return;
    }
    --budget;
    ++path.next;
    if (!active) continue;
    if (has_wgmma) products.touch(instruction);
    for (const Action& action : instruction.actions) action(*this, active);
    if (instruction.flow == Instruction::kNext) continue;

    if (instruction.flow == Instruction::kExit) {
      path.lanes &= ~active;
      live &= ~active;
      for (Path& other : paths) other.waiting = false;
      if (!live) block->retire(*this);
      block->cluster.barrier.open_if_complete();
      return;
    }
    if (active != path.lanes || instruction.selector) {
      path.lanes &= ~active;
      branch(instruction, active);
      return;
    }
    path.next = instruction.targets[0];
  } while (budget > 0 && code[path.next].rank < limit);
}

bool Warp::run() {
  for (Path& path : paths) path.waiting = false;
  const bool yields = unbroken_turns_ >= kPatience && paths.size() > 1;
  if (yields) most_urgent()->waiting = true;

  int budget = kTurn;
  while (budget > 0) {
    Path* path = most_urgent();
    if (!path) break;
    advance(*path, budget);
    merge_paths();
  }
  unbroken_turns_ = budget > 0 || yields ? 0 : unbroken_turns_ + 1;
  block->counters.instructions += kTurn - budget;
  return yields || budget < kTurn;
}

}  // namespace simulator
