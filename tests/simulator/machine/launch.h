// Running a kernel.
#pragma once

#include <memory>

#include "tests/simulator/counters.h"
#include "tests/simulator/machine/architecture.h"
#include "tests/simulator/machine/warp.h"

namespace simulator {

struct Dimensions {
  std::array<Word, 3> sizes;

  Word volume() const { return sizes[0] * sizes[1] * sizes[2]; }
  // The coordinate on one axis of the item at a position, with x running fastest.
  Word coordinate(Word position, int axis) const {
    for (int faster = 0; faster < axis; ++faster) position /= sizes[faster];
    return position % sizes[axis];
  }
};

struct Launch {
  Word block_warps() const { return round_up(block.volume(), kWarpSize) / kWarpSize; }
  // In blocks.
  Dimensions cluster() const { return {program->cluster.value_or(std::array<Word, 3>{1, 1, 1})}; }
  // The grid, in clusters.
  Dimensions clusters() const {
    Dimensions counts = grid;
    for (int axis = 0; axis < 3; ++axis) counts.sizes[axis] /= cluster().sizes[axis];
    return counts;
  }

  std::shared_ptr<const Program> program;
  Dimensions grid;
  Dimensions block;
  Word dynamic_shared_bytes = 0;
  std::vector<uint8_t> parameters;
};

// How kernels that use wgmma go wrong, to test what guards against a card on which they do.
enum class Defect { kNone, kWrong, kFault, kHang };

struct Machine {
  // Throws Fault, whose text says where it happened.
  Counters run(const Launch& launch);

  const Architecture* architecture = nullptr;
  Word instruction_limit = 0;  // For one block.
  Word swizzle_error = 0;
  Defect defect = Defect::kNone;
  GlobalMemory memory;
  std::vector<Warp> warps;  // Kept between launches for their registers' memory.
};

}  // namespace simulator
