// How a kind of machine runs the tile IR, as far as lowering needs to know.
#pragma once

#include <cstdint>

#include "targets/machine.h"

namespace kiln::targets {

struct ExecutionModel {
  /// The points of a computation go to threads that run at the same time, and neighbouring threads
  /// take the place of a vector's lanes. Otherwise one thread visits the points in order.
  bool is_simt;
  /// A load's predicate costs next to nothing, so borders are not worth peeling off an interior.
  bool has_predicated_loads;
  /// Nothing but prefetch instructions overlaps one block's arithmetic with the next one's loads.
  bool needs_prefetches;
  /// A vector that runs across the rows of a tensor is slow to store, unless it is transposed
  /// first.
  bool needs_transposed_stores;
  /// The state of a reduction stays in registers from one block of its axes to the next.
  bool carries_in_registers;
  /// A block of threads has memory of its own, in which it can gather a scatter's updates.
  bool has_shared_memory;
  /// The fault flag is cleared for each call, so that a kernel can read it to see how it is doing.
  bool has_fault_flag_per_call;
  /// How large a local buffer may grow by having constant sizes in place of a call's own.
  std::int64_t most_static_bytes;
};

inline constexpr ExecutionModel kCpuModel = {
    .is_simt = false,
    .has_predicated_loads = false,
    .needs_prefetches = true,
    .needs_transposed_stores = true,
    .carries_in_registers = false,
    .has_shared_memory = false,
    .has_fault_flag_per_call = true,
    .most_static_bytes = 32 << 10,
};

inline constexpr ExecutionModel kGpuModel = {
    .is_simt = true,
    .has_predicated_loads = true,
    .needs_prefetches = false,
    .needs_transposed_stores = false,
    .carries_in_registers = true,
    .has_shared_memory = true,
    // It stays raised from one call to the next, until the stream is waited for.
    .has_fault_flag_per_call = false,
    // Only a buffer of constant size can be in shared memory or registers.
    .most_static_bytes = 1 << 20,
};

inline const ExecutionModel& execution_model(const Machine& machine) {
  return machine.gpu ? kGpuModel : kCpuModel;
}

}  // namespace kiln::targets
