#include "tests/simulator/machine/launch.h"

#include <unistd.h>

#include "tests/simulator/machine/cluster.h"
#include "tests/simulator/status.h"

namespace simulator {
namespace {

// A roofline that ranks schedules sensibly and repeatably. It predicts no real time.
Word model_nanoseconds(const Architecture& gpu, const Launch& launch, const Counters& counted) {
  constexpr double kLaunchNanoseconds = 2500;
  constexpr double kCyclesPerNanosecond = 1.5;
  constexpr double kWarpsToHideLatency = 8;
  constexpr double kL2OverMemory = 3;
  const auto real = [](Word count) { return static_cast<double>(count); };

  const Word blocks = launch.grid.volume();
  const Word queued = round_up(blocks, gpu.processors) / gpu.processors;
  const Word threads = round_up(launch.block.volume(), kWarpSize);
  const Word shared = launch.program->static_shared_bytes + launch.dynamic_shared_bytes + 1;
  const Word resident = std::max<Word>(1, std::min({queued, gpu.processor_threads / threads,
                                                    gpu.processor_shared_kib * 1024 / shared}));
  const double busy = std::min(1.0, real(resident * threads / kWarpSize) / kWarpsToHideLatency);

  const double cycles = std::max({
      real(counted.instructions + 8 * counted.barriers) / 4,
      real(counted.tensor_operations - counted.wgmma_operations) / 2048 +
          real(counted.wgmma_operations) / 4096,
      real(counted.shared_phases + counted.bank_conflicts) +
          real(counted.load_sectors + counted.store_sectors) / 4 + real(counted.local_bytes) / 128,
  });
  const double compute = cycles * real(queued) / real(blocks) / busy / kCyclesPerNanosecond;
  const double memory = (real(counted.distinct_bytes()) +
                         real(counted.bytes_moved() - counted.distinct_bytes()) / kL2OverMemory) /
                        gpu.gigabytes_a_second;
  return static_cast<Word>(kLaunchNanoseconds + std::max(compute, memory));
}

}  // namespace

Counters Machine::run(const Launch& launch) {
  if (launch.program->has_wgmma) {
    if (defect == Defect::kFault) throw Fault{kIllegalInstruction};
    while (defect == Defect::kHang) pause();
  }
  const auto cluster = std::make_unique<Cluster>(*this, launch);
  const Word count = launch.clusters().volume();
  for (Word position = 0; position < count; ++position) cluster->run(position);
  Counters counted = cluster->counters;
  counted.launches = 1;
  counted.model_nanoseconds = model_nanoseconds(*architecture, launch, counted);
  return counted;
}

}  // namespace simulator
