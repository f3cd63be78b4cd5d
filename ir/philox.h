// Philox4x32-10, of Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3".
#pragma once

#include <kiln/dtype.h>

#include <array>
#include <cstdint>

namespace kiln::ir {

inline constexpr int kPhiloxRounds = 10;
/// A round multiplies words 0 and 2 by these.
inline constexpr std::array<std::uint32_t, 2> kPhiloxMultipliers = {0xD2511F53, 0xCD9E8D57};
/// After each round, the two words of the key grow by these.
inline constexpr std::array<std::uint32_t, 2> kPhiloxKeySteps = {0x9E3779B9, 0xBB67AE85};

using PhiloxBlock = std::array<std::uint32_t, 4>;

/// How many of type u32 or u64.
constexpr int numbers_in_block(DType type) { return type == u32 ? 4 : 2; }

PhiloxBlock philox(PhiloxBlock counter, std::array<std::uint32_t, 2> key);

/// The value of Op::random_bits.
std::uint64_t random_bits(DType type, std::uint64_t seed, std::uint64_t counter,
                          std::uint64_t stream);

}  // namespace kiln::ir
