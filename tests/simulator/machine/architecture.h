// The GPUs that can be simulated.
#pragma once

#include <cstdint>
#include <string_view>

namespace simulator {

constexpr uint64_t kStaticSharedLimit = 48 << 10;
constexpr uint64_t kMostThreads = 1024;
constexpr uint64_t kMostBlockDepth = 64;
constexpr uint64_t kMostClusterBlocks = 8;  // The portable limit.
constexpr uint64_t kMostGridWidth = 0x7fffffff;
constexpr uint64_t kMostGridHeight = 65535;

struct Architecture {
  int number;
  int block_shared_kib;
  int processor_shared_kib;
  int processor_threads;
  int processor_blocks;
  // Those of one typical card.
  int processors;
  int l2_mib;
  int gigabytes_a_second;

  // "sm_80". Throws Fault.
  static const Architecture& named(std::string_view name);
};

}  // namespace simulator
