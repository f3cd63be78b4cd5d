#include "ir/philox.h"

namespace kiln::ir {
namespace {

std::uint32_t low(std::uint64_t x) { return static_cast<std::uint32_t>(x); }
std::uint32_t high(std::uint64_t x) { return static_cast<std::uint32_t>(x >> 32); }

}  // namespace

PhiloxBlock philox(PhiloxBlock counter, std::array<std::uint32_t, 2> key) {
  for (int round = 0; round < kPhiloxRounds; ++round) {
    const std::uint64_t first = std::uint64_t{kPhiloxMultipliers[0]} * counter[0];
    const std::uint64_t second = std::uint64_t{kPhiloxMultipliers[1]} * counter[2];
    counter = {high(second) ^ counter[1] ^ key[0], low(second), high(first) ^ counter[3] ^ key[1],
               low(first)};
    key = {key[0] + kPhiloxKeySteps[0], key[1] + kPhiloxKeySteps[1]};
  }
  return counter;
}

std::uint64_t random_bits(DType type, std::uint64_t seed, std::uint64_t counter,
                          std::uint64_t stream) {
  const std::uint64_t block = counter / numbers_in_block(type);
  const PhiloxBlock words =
      philox({low(block), high(block), low(stream), high(stream)}, {low(seed), high(seed)});
  if (type == u32) return words[counter % 4];
  const std::uint64_t first = 2 * (counter % 2);
  return words[first] | (std::uint64_t{words[first + 1]} << 32);
}

}  // namespace kiln::ir
