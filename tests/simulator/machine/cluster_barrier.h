// barrier.cluster: each thread of a cluster arrives, and later waits until all the others have.
#pragma once

#include <span>

#include "tests/simulator/machine/warp.h"

namespace simulator {

// Its functions throw Fault.
class ClusterBarrier {
 public:
  ClusterBarrier(Clocks& clocks, std::span<const Warp> warps) : clocks_(clocks), warps_(warps) {}

  void clear();

  // A relaxed arrival, which does not release, orders no memory.
  void arrive(const Warp& warp, Mask lanes, bool releases);
  // Threads that have exited are not waited for.
  void open_if_complete();
  bool lets_pass(const Warp& warp, Mask lanes) const;
  void pass(const Warp& warp, Mask lanes);
  std::string describe(const Warp& warp, int lane) const;

  // The round that the lane's next arrival is for, counting from 0.
  size_t next_round(const Warp& warp, int lane) const;
  // Whether a round's end is before whatever the thread does now.
  bool knows(int thread, size_t round) const;

 private:
  struct OfWarp {
    Mask arrived = 0;    // In this round.
    Mask unawaited = 0;  // In this round or the last, with no wait since.
  };

  Clocks& clocks_;
  std::span<const Warp> warps_;
  std::vector<OfWarp> states_;
  bool begun_ = false;
  std::vector<Time> round_ends_;
  Knowledge arriving_;
  Knowledge completed_;
};

}  // namespace simulator
