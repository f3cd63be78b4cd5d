// A block's mbarriers: their phases, and what a wait on one tells a thread.
//
// A copy's bytes count as soon as it starts. That hides no fault, since whatever the order, the
// copy races with every access that a completed phase does not separate from it.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "tests/simulator/machine/clocks.h"

namespace simulator {

// Its functions throw Fault.
class Mbarrier {
 public:
  static constexpr int kBytes = 8;
  // What those bytes hold, so that a store over them shows.
  static constexpr Word kMark = 0x726569727261626d;

  Mbarrier(Clocks& clocks, int engine, Word count, Stamp stamp);

  int engine() const { return engine_; }
  Word phase() const { return phase_; }

  // Each of these is done by a thread. Arrivals are released into `arriving` first.
  void expect_bytes(int thread, Word bytes);
  void arrive(int thread, Word count);
  void deliver(int thread, Word bytes, int line);
  // The lanes' wait has found the last phase complete, and is to acquire this.
  const Knowledge& observe(Stamp wait, Mask lanes);

  // Whether a wait passes. One for parity 1 does so at once on a new barrier.
  bool has_completed(Word parity) const { return (phase_ & 1) != parity; }
  void require_no_copies(const char* when) const;
  std::string describe() const;

  Knowledge arriving;
  Stamp initialised;
  // The round of the cluster's barrier that shows it to all, after a fence.mbarrier_init.
  std::optional<size_t> published;

 private:
  struct Wait {
    Stamp stamp;
    Mask lanes;
  };

  bool knows(int thread, Time phase_end) const;
  void add_bytes(int thread, int64_t bytes);
  void require_waits_over(int thread) const;
  void end_phase_if_complete(int thread);

  Clocks& clocks_;
  int engine_;
  Word count_;
  Word pending_;
  int64_t bytes_ = 0;
  Word phase_ = 0;
  Knowledge completed_;
  Time last_end_ = 0;
  Time end_before_last_ = 0;
  Time observed_end_ = 0;
  Stamp last_copy_{};
  std::vector<Wait> waits_;  // Those that have passed during this phase.
};

// By their offsets in shared memory.
class Mbarriers {
 public:
  explicit Mbarriers(Clocks& clocks) : clocks_(clocks) {}

  void clear();
  void initialise(Word offset, Word count, Stamp stamp);
  // Those that the thread has initialised.
  void publish(int thread, size_t round);
  void invalidate(Word offset);
  // Null unless there is a valid one.
  Mbarrier* find(Word offset);
  void require_no_copies() const;

 private:
  Clocks& clocks_;
  std::map<Word, Mbarrier> valid_;
  std::map<Word, int> engines_;
};

}  // namespace simulator
