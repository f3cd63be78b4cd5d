// What the one device says of itself.

#include <fmt/core.h>

#include <cstdio>

#include "tests/simulator/driver/state.h"

namespace simulator {
namespace {

Word attribute_of(const Architecture& gpu, int attribute) {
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
    case 17:  // A time limit on kernels; integrated; a compute mode; ECC; the place on the PCI bus.
    case 18:
    case 20:
    case 32:
    case 33:
    case 34:
    case 50: return 0;
    case 19:  // Maps host memory; has unified addresses.
    case 41: return 1;
    case 36: return Word{4000000} * gpu.gigabytes_a_second / kBusBits;  // Memory's clock, in kHz.
    case 37: return kBusBits;
    case 38: return gpu.l2_mib << 20;
    case 39: return gpu.processor_threads;
    case 75: return gpu.number / 10;
    case 76: return gpu.number % 10;
    case 81: return gpu.processor_shared_kib << 10;
    case 83:  // Managed memory; cooperative launches; memory pools; clusters; tensor maps.
    case 95:
    case 115:
    case 120:
    case 127: return 0;
    case 97: return gpu.block_shared_kib << 10;
    case 106: return gpu.processor_blocks;
    case 111: return (gpu.processor_shared_kib - gpu.block_shared_kib) << 10;  // Reserved.
    default:
      throw Fault{kInvalidValue, fmt::format("device attribute {} is not simulated", attribute)};
  }
}

Status query(int device, const std::function<void(const Architecture&)>& body) {
  return call(Needs::kInit, [&](State& state) {
    require(device == 0, kInvalidDevice);
    body(*state.machine.architecture);
  });
}

}  // namespace

Status cuDeviceGetCount(int* count) {
  return query(0, [&](const Architecture&) { output(count) = 1; });
}

Status cuDeviceGet(int* device, int ordinal) {
  return query(ordinal, [&](const Architecture&) { output(device) = 0; });
}

Status cuDeviceGetName(char* name, int size, int device) {
  return query(device, [&](const Architecture& gpu) {
    require(name && size > 0);
    std::snprintf(name, size, "Simulated sm_%d", gpu.number);
  });
}

Status cuDeviceGetAttribute(int* value, int attribute, int device) {
  return query(device, [&](const Architecture& gpu) {
    output(value) = static_cast<int>(attribute_of(gpu, attribute));
  });
}

Status cuDeviceTotalMem_v2(size_t* bytes, int device) {
  return query(device, [&](const Architecture&) { output(bytes) = GlobalMemory::kCapacity; });
}

}  // namespace simulator
