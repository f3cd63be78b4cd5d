// What the simulated GPU counts. docs/simulator.md defines each figure.
#pragma once

#include <cstdint>

#define SIMULATOR_COUNTERS(X) \
  X(launches)                 \
  X(graph_launches)           \
  X(instructions)             \
  X(tensor_instructions)      \
  X(tensor_operations)        \
  X(wgmma_instructions)       \
  X(wgmma_operations)         \
  X(tma_instructions)         \
  X(tma_load_bytes)           \
  X(tma_store_bytes)          \
  X(barriers)                 \
  X(load_requests)            \
  X(load_bytes)               \
  X(load_sectors)             \
  X(distinct_load_sectors)    \
  X(store_requests)           \
  X(store_bytes)              \
  X(store_sectors)            \
  X(distinct_store_sectors)   \
  X(shared_phases)            \
  X(bank_conflicts)           \
  X(ldmatrix_conflicts)       \
  X(cp_async_conflicts)       \
  X(local_bytes)              \
  X(model_nanoseconds)

namespace simulator {

constexpr uint64_t kSectorBytes = 32;

struct Counters {
#define SIMULATOR_FIELD(name) uint64_t name = 0;
  SIMULATOR_COUNTERS(SIMULATOR_FIELD)
#undef SIMULATOR_FIELD

  uint64_t bytes_moved() const { return (load_sectors + store_sectors) * kSectorBytes; }
  uint64_t distinct_bytes() const {
    return (distinct_load_sectors + distinct_store_sectors) * kSectorBytes;
  }
};

}  // namespace simulator

// Exported beside the driver's functions; a real driver lacks them, so find them with dlsym.
extern "C" {
// The sums over the launches that have run since the last call. Synchronise first.
[[gnu::visibility("default")]] void kilnSimulatorTakeCounters(simulator::Counters* counters);
// The last line that the simulator printed, or "".
[[gnu::visibility("default")]] const char* kilnSimulatorLastMessage();
// Forgets a fault and all queued work, as no real driver can, and reads the environment again.
[[gnu::visibility("default")]] void kilnSimulatorRecover();
// Makes TMA and wgmma agree on a wrong swizzle until the next recovery, to test the oracles.
[[gnu::visibility("default")]] void kilnSimulatorPlantWrongSwizzle();
}
