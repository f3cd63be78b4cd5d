#include "tests/simulator/machine/products.h"

#include <fmt/core.h>

#include "tests/simulator/status.h"

namespace simulator {

void Products::reset(size_t registers) {
  states_.assign(registers, {});
  lines_.clear();
  group_ends_.clear();
  over_ = fences_ = started_at_fence_ = 0;
}

void Products::fail_in_flight(const State& state) const {
  throw Fault{kLaunchFailed, fmt::format("it touches a register of the unawaited wgmma at line {}",
                                         lines_[state.product - 1])};
}

void Products::touch(const Instruction& instruction) {
  const std::vector<uint32_t>& named = instruction.named_registers;
  // Compilers copy registers in flight around loops and inline PTX, and ptxas makes them one again.
  if (instruction.renames) {
    const State source = named.size() > 1 ? states_[named[1]] : State{};
    State& target = states_[named[0]];
    if (in_flight(target) && !in_flight(source)) fail_in_flight(target);
    target = source;
    return;
  }
  for (uint32_t index : named) {
    if (in_flight(states_[index])) fail_in_flight(states_[index]);
    states_[index].touched = fences_ + 1;
  }
}

void Products::fence() {
  ++fences_;
  started_at_fence_ = started();
}

void Products::hold(Register r, uint32_t sums) {
  State& state = states_[r.index];
  if (in_flight(state) && (state.sums == 0) != (sums == 0)) fail_in_flight(state);
  // Only a chain of one shape orders its own registers.
  if (state.touched > fences_ || (state.product > started_at_fence_ && state.sums != sums)) {
    throw Fault{kLaunchFailed, "one of its registers has been touched since the last wgmma.fence"};
  }
  state = {state.touched, started(), sums};
}

void Products::start(std::span<const Register> sums, std::span<const Register> factors, int line) {
  if (fences_ == 0) throw Fault{kLaunchFailed, "there has been no wgmma.fence"};
  lines_.push_back(line);
  for (Register r : sums) hold(r, sums.size());
  for (Register r : factors) hold(r, 0);
}

uint32_t Products::over_with(Word remaining_groups) const {
  if (group_ends_.size() <= remaining_groups) return over_;
  return group_ends_[group_ends_.size() - remaining_groups - 1];
}

void Products::wait(Word remaining_groups) {
  over_ = over_with(remaining_groups);
  while (group_ends_.size() > remaining_groups) group_ends_.pop_front();
}

void Products::require_all_over() const {
  if (over_ == started()) return;
  throw Fault{kLaunchFailed,
              fmt::format("the warp ends before a wait for the wgmma at line {}", lines_.back())};
}

}  // namespace simulator
