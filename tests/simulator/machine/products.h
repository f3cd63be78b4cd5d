// A warp's wgmma operations, and the registers that they hold.
//
// Each is computed as it starts, but its registers may not be touched until the warp has waited.
#pragma once

#include <deque>
#include <span>

#include "tests/simulator/machine/program.h"

namespace simulator {

// Its functions throw Fault.
class Products {
 public:
  void reset(size_t registers);

  // Any instruction but wgmma.
  void touch(const Instruction& instruction);

  void fence();
  // `factors` is empty if A is in shared memory.
  void start(std::span<const Register> sums, std::span<const Register> factors, int line);
  void commit() { group_ends_.push_back(started()); }
  // How many operations are over once at most that many groups remain.
  uint32_t over_with(Word remaining_groups) const;
  void wait(Word remaining_groups);

  uint32_t started() const { return static_cast<uint32_t>(lines_.size()); }
  void require_all_over() const;

 private:
  struct State {
    uint32_t touched = 0;  // One more than the number of fences before the last touch.
    uint32_t product = 0;  // The last that used it, counting from 1.
    uint32_t sums = 0;     // How many that had, or 0 if this was a factor.
  };

  bool in_flight(const State& state) const { return state.product > over_; }
  void hold(Register r, uint32_t sums);
  [[noreturn]] void fail_in_flight(const State& state) const;

  std::vector<State> states_;
  std::vector<int> lines_;
  std::deque<uint32_t> group_ends_;
  uint32_t over_ = 0;
  uint32_t fences_ = 0;
  uint32_t started_at_fence_ = 0;
};

}  // namespace simulator
