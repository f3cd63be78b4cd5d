#include "tests/simulator/machine/cluster_barrier.h"

#include <fmt/core.h>

#include "tests/simulator/status.h"

namespace simulator {

void ClusterBarrier::clear() {
  states_.assign(warps_.size(), {});
  begun_ = false;
  round_ends_.clear();
}

void ClusterBarrier::arrive(const Warp& warp, Mask lanes, bool releases) {
  OfWarp& state = states_[warp.id];
  if (const Mask again = state.unawaited & lanes) {
    throw Fault{kIllegalInstruction, "it arrives at the cluster's barrier twice without a wait",
                first(again)};
  }
  state.arrived |= lanes;
  state.unawaited |= lanes;
  begun_ = true;
  if (releases) clocks_.release(warp.id, warp.as_set(lanes), arriving_);
  open_if_complete();
}

void ClusterBarrier::open_if_complete() {
  const auto is_late = [&](const Warp& warp) { return warp.live & ~states_[warp.id].arrived; };
  if (!begun_ || std::ranges::any_of(warps_, is_late)) return;
  for (OfWarp& state : states_) state.arrived = 0;
  begun_ = false;
  completed_ = arriving_;
  completed_.engines[kClusterBarrierEngine] = round_ends_.emplace_back(clocks_.advance());
}

bool ClusterBarrier::lets_pass(const Warp& warp, Mask lanes) const {
  const OfWarp& state = states_[warp.id];
  return (lanes & ~state.unawaited) == 0 && (lanes & state.arrived) == 0;
}

void ClusterBarrier::pass(const Warp& warp, Mask lanes) {
  states_[warp.id].unawaited &= ~lanes;
  clocks_.acquire(warp.id, warp.as_set(lanes), completed_);
}

std::string ClusterBarrier::describe(const Warp& warp, int lane) const {
  if (!has(states_[warp.id].unawaited, lane)) {
    return " for the cluster's barrier, at which they have not arrived";
  }
  int late = 0;
  for (const Warp& other : warps_) late += std::popcount(other.live & ~states_[other.id].arrived);
  return fmt::format(" for the cluster's barrier, which lacks {} threads", late);
}

size_t ClusterBarrier::next_round(const Warp& warp, int lane) const {
  return round_ends_.size() + has(states_[warp.id].arrived, lane);
}

bool ClusterBarrier::knows(int thread, size_t round) const {
  return round < round_ends_.size() &&
         clocks_.ordered(
             {.time = round_ends_[round] - 1, .thread = kFirstEngine + kClusterBarrierEngine},
             thread);
}

}  // namespace simulator
