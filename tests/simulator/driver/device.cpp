// What a device says of itself.

#include <fmt/core.h>

#include <cstdio>

#include "tests/simulator/driver/state.h"

namespace simulator {
namespace {

Word attribute_of(const State& device, int attribute) {
  const Architecture& gpu = *device.machine.architecture;
  constexpr Word kExclusiveProcess = 3;
  constexpr Word kBusBits = 1000;
  switch (attribute) {
    case 1:  // Threads in a block, and along its x and y.
    case 2:
    case 3: return kMostThreads;
    case 4: return kMostBlockDepth;
    case 5: return kMostGridWidth;
    case 6:
    case 7: return kMostGridHeight;
    case 8: return kStaticSharedLimit;
    case 9: return 64 << 10;  // Constant memory.
    case 10: return kWarpSize;
    case 12:  // Registers for a block, and on a multiprocessor.
    case 82: return 64 << 10;
    case 13: return 1500000;  // The clock, in kHz.
    case 16: return gpu.processors;
    case 17:  // A time limit on kernels; integrated; ECC; the PCI slot and domain.
    case 18:
    case 32:
    case 34:
    case 50: return 0;
    case 20: return device.process.exclusive_file.empty() ? 0 : kExclusiveProcess;
    case 33: return device.ordinal;  // The PCI bus.
    case 19:                         // Maps host memory; has unified addresses.
    case 41: return 1;
    case 36: return Word{4000000} * gpu.gigabytes_a_second / kBusBits;  // Memory's clock, in kHz.
    case 37: return kBusBits;
    case 38: return gpu.l2_mib << 20;
    case 39: return gpu.processor_threads;
    case 75: return gpu.number / 10;
    case 76: return gpu.number % 10;
    case 81: return gpu.processor_shared_kib << 10;
    case 83:  // Managed memory; cooperative launches; memory pools.
    case 95:
    case 115: return 0;
    case 120:  // Clusters; tensor maps.
    case 127: return gpu.number >= 90;
    case 97: return gpu.block_shared_kib << 10;
    case 106: return gpu.processor_blocks;
    case 111: return (gpu.processor_shared_kib - gpu.block_shared_kib) << 10;  // Reserved.
    default:
      throw Fault{kInvalidValue, fmt::format("device attribute {} is not simulated", attribute)};
  }
}

Status query(int device, const std::function<void(const State&)>& body) {
  return call(Needs::kInit, [&](State& state) { body(state.process.device(device)); });
}

}  // namespace

Status cuDeviceGetCount(int* count) {
  return query(0, [&](const State& gpu) { output(count) = gpu.process.device_count; });
}

Status cuDeviceGet(int* device, int ordinal) {
  return query(ordinal, [&](const State&) { output(device) = ordinal; });
}

Status cuDeviceGetName(char* name, int size, int device) {
  return query(device, [&](const State& gpu) {
    require(name && size > 0);
    std::snprintf(name, size, "Simulated sm_%d", gpu.machine.architecture->number);
  });
}

Status cuDeviceGetAttribute(int* value, int attribute, int device) {
  return query(device, [&](const State& gpu) {
    output(value) = static_cast<int>(attribute_of(gpu, attribute));
  });
}

Status cuDeviceTotalMem_v2(size_t* bytes, int device) {
  return query(device, [&](const State&) { output(bytes) = GlobalMemory::kCapacity; });
}

}  // namespace simulator
