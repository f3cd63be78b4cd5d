// What this driver keeps in the 128 opaque bytes of a CUtensorMap.
#pragma once

#include <functional>
#include <string_view>

#include "tests/simulator/machine/lanes.h"

namespace simulator {

struct TensorMap {
  static constexpr int kMostRank = 5;
  static constexpr Word kAlignment = 64;

  // Of all that follows the seal, so that a map which the driver did not make is refused.
  Word checksum() const {
    const auto* start = reinterpret_cast<const char*>(&address);
    return std::hash<std::string_view>()({start, sizeof(TensorMap) - offsetof(TensorMap, address)});
  }

  Word seal;
  Word unused;  // CuTe clears bit 21 of this word.
  Word address;
  std::array<Word, kMostRank> sizes;
  std::array<Word, kMostRank> strides;  // In bytes. The first is an element's size.
  std::array<uint16_t, kMostRank> box;
  std::array<uint8_t, kMostRank> steps;
  uint8_t rank;
  uint8_t swizzle_span;
  uint8_t simulated;  // Whether it has only options that copies here can follow.
  std::array<uint8_t, 6> padding;
};
static_assert(sizeof(TensorMap) == 128);

}  // namespace simulator
