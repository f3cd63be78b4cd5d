// Finds pairs of accesses, one of them a write, that nothing orders.
//
// Memory is watched in cells as wide as the kernel's narrowest store. Stores are aligned, so each
// covers whole cells and no precision is lost.
#pragma once

#include <cstdlib>
#include <memory>
#include <optional>
#include <vector>

#include "tests/simulator/machine/clocks.h"
#include "tests/simulator/machine/memory.h"

namespace simulator {

enum class Use {
  kLoad,
  kPoll,  // A volatile or relaxed load, which may run beside atomics.
  kStore,
  kAsyncStore,
  kAtomic,
  kTensorLoad,  // These two are by TMA or wgmma, which do not see all that threads have written.
  kTensorStore,
};

struct Access {
  Use use;
  Stamp stamp;
  Word offset;
  Word size;
  bool changes_nothing = false;  // Threads may store the same value in any order.
};

struct Race {
  const char* earlier_use;
  Stamp earlier;
  bool lacks_only_fence = false;
};

// An array of zeros whose pages cost nothing until they are used.
template <class T>
class Zeroed {
 public:
  explicit Zeroed(size_t count) : items_(static_cast<T*>(std::calloc(count + 1, sizeof(T)))) {
    if (!items_) throw std::bad_alloc();
  }
  T& operator[](size_t index) { return items_.get()[index]; }

 private:
  struct Free {
    void operator()(T* items) const { std::free(items); }
  };
  std::unique_ptr<T, Free> items_;
};

// Watches one block's memory. It remembers every reader, so it misses no race. Throws Race.
class SharedRaces {
 public:
  SharedRaces(const Clocks& clocks, Word bytes, int cell_bytes, int first_warp, int warps);

  void check(const Access& access);
  // An asynchronous store has been waited for.
  void land(Word offset, Word size);

  // An access by TMA or wgmma to one chunk, which `thread` starts.
  void check_chunk(Word offset, Use use, Stamp stamp, int thread);
  // A TMA store's thread has waited for it to read its source.
  void end_load(Range source, Stamp started);

  // An atomic or a poll, perhaps by a guest: a thread of another block of the cluster.
  void check_mbarrier(const Access& access, bool is_published);
  void require_guests_gone(const Knowledge& at_exit) const;
  void forget_guests();

 private:
  // The lanes of one warp whose accesses to a cell are not known to be before one another's.
  struct Visit {
    Time time;
    Mask lanes;
    uint32_t line;
  };
  struct Visits {
    const char* use;
    Zeroed<Mask> warps;    // By cell.
    Zeroed<Visit> visits;  // By warp, then cell.
  };

  // The last reads of each chunk by TMA and wgmma.
  struct TensorLoads {
    Zeroed<Stamp> by_tma;
    Zeroed<Mask> warps;
    Zeroed<Stamp> by_wgmma;  // By warp, then chunk.
  };

  struct Guest {
    Word offset;
    Stamp stamp;
  };

  void check_guests(Word offset, Word size, int thread) const;
  void check_tensor_loads(Word offset, int thread);
  void record(Visits& kind, Word cell, Stamp stamp);
  void check_against(Visits& kind, Word cell, int thread);

  const Clocks& clocks_;
  int shift_;
  Word cells_;
  Word chunks_;
  int first_warp_;
  int warps_;
  Zeroed<Stamp> stores_;
  Visits loads_;
  Visits atomics_;
  std::optional<TensorLoads> tensor_loads_;  // Once there has been one.
  std::vector<Guest> guests_;                // The last arrival of each at each mbarrier.
  Word guests_start_ = 0;                    // Those lie between these offsets.
  Word guests_end_ = 0;
};

// Watches one allocation for one launch. To stay small it remembers one reader of a cell and no
// atomics, so it can miss a race, but never invents one. Throws Race.
class GlobalRaces {
 public:
  GlobalRaces(const Clocks& clocks, Word bytes, int cell_bytes);

  void check(const Access& access);
  // A TMA store has been waited for.
  void land(Word offset, Word size);

 private:
  bool ordered(Stamp earlier, int thread) const;

  const Clocks& clocks_;
  int shift_;
  bool stored_ = false;
  Zeroed<Stamp> stores_;
  Zeroed<Stamp> loads_;
};

}  // namespace simulator
