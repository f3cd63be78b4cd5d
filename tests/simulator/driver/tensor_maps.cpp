// Describing a tensor to TMA.

#include <fmt/core.h>

#include "tests/simulator/driver/state.h"
#include "tests/simulator/machine/swizzle.h"
#include "tests/simulator/machine/tensor_map.h"

namespace simulator {
namespace {

// By CUtensorMapDataType, up to the packed types of later architectures.
constexpr std::array kElementBytes = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4};
constexpr int kFirstFloat = 6;
constexpr int kFirstConverted = 10;
constexpr int kInterleave32 = 2;
constexpr int kSwizzle32 = 1;

void check_range(const std::string& what, Word value, Word least, Word most) {
  if (value >= least && value <= most) return;
  throw Fault{kInvalidValue, fmt::format("tensor map: {} is {}, but must be from {} to {}", what,
                                         static_cast<int64_t>(value), least, most)};
}

void check_multiple(const std::string& what, Word value, Word step) {
  if (value % step == 0) return;
  throw Fault{kInvalidValue,
              fmt::format("tensor map: {} is {}, but must be a multiple of {}", what, value, step)};
}

}  // namespace

Status cuTensorMapEncodeTiled(void* map, int type, unsigned rank, DevicePointer address,
                              const uint64_t* sizes, const uint64_t* strides, const uint32_t* box,
                              const uint32_t* steps, int interleave, int swizzle, int promotion,
                              int fill) {
  return call([&](State& state) {
    if (state.machine.architecture->number < 90) {
      throw Fault{kNotSupported, "tensor maps need sm_90 or later"};
    }
    require(map && address && sizes && strides && box && steps);
    check_multiple("its own address", reinterpret_cast<Word>(map), TensorMap::kAlignment);
    check_range("the data type", type, 0, kElementBytes.size() - 1);
    check_range("the interleave", interleave, 0, kInterleave32);
    const bool wide = interleave == kInterleave32;
    check_range("the swizzle", swizzle, wide ? kSwizzle32 : 0, wide ? kSwizzle32 : 3);
    check_range("the L2 promotion", promotion, 0, 3);
    check_range("the fill", fill, 0, type >= kFirstFloat);
    check_range("the rank", rank, interleave ? 3 : 1, TensorMap::kMostRank);
    // A swizzle goes by addresses in shared memory, and asks nothing more of this one.
    check_multiple("the tensor's address", address, wide ? 32 : kChunkBytes);

    TensorMap made{.address = address,
                   .rank = static_cast<uint8_t>(rank),
                   .swizzle_span = static_cast<uint8_t>(kChunkBytes << swizzle),
                   .simulated = !interleave && !fill && type < kFirstConverted};
    for (unsigned axis = 0; axis < rank; ++axis) {
      const auto name = [&](const char* what) { return fmt::format("{} of axis {}", what, axis); };
      check_range(name("the size"), sizes[axis], 1, Word{1} << 32);
      check_range(name("the box"), box[axis], 1, 256);
      check_range(name("the step"), steps[axis], 1, 8);
      made.sizes[axis] = sizes[axis];
      made.box[axis] = box[axis];
      made.steps[axis] = axis ? steps[axis] : 1;
      made.strides[axis] = axis ? strides[axis - 1] : kElementBytes[type];
      if (axis == 0) continue;
      check_range(name("the stride"), strides[axis - 1], 0, low_bits(40));
      check_multiple(name("the stride"), strides[axis - 1], wide ? 32 : kChunkBytes);
    }
    if (!interleave) {
      const Word row = made.box[0] * made.strides[0];
      check_multiple("a row of the box in bytes", row, kChunkBytes);
      if (swizzle) check_range("a swizzled row in bytes", row, kChunkBytes, made.swizzle_span);
      if (swizzle && row < made.swizzle_span) made.simulated = false;
    }
    made.seal = made.checksum();
    std::memcpy(map, &made, sizeof made);
  });
}

}  // namespace simulator
