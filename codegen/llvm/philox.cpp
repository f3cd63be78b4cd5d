#include "codegen/llvm/philox.h"

#include <array>
#include <bit>
#include <vector>

#include "codegen/llvm/builder_state.h"
#include "codegen/llvm/instructions.h"
#include "ir/philox.h"

namespace kiln::cpu {
namespace {

// A word is kept in the low half of a u64, where a widening multiplication takes it from.
constexpr std::int64_t kWord = 0xffffffff;

/// How many low bits of a counter choose a number within its block.
int bits_within_block(DType type) { return type == u32 ? 2 : 1; }

/// The u64 lanes `even`, `odd`, `even`, `odd`...
Value alternating(Value even, Value odd, int lanes) {
  Builder& builder = *even.builder;
  std::vector<int> picks(lanes);
  for (int lane = 0; lane < lanes; ++lane) picks[lane] = lane + (lane % 2 * lanes);
  return builder.shuffle(builder.broadcast(even, lanes), builder.broadcast(odd, lanes), picks);
}

Value alternating(Builder& builder, const std::array<std::uint32_t, 2>& words, int lanes) {
  return alternating(builder.integer(words[0], u64), builder.integer(words[1], u64), lanes);
}

/// The blocks of `count` numbers from the block that holds number `first`. A round is one
/// multiplication, one shuffle within blocks, a shift and two exclusive ors.
Value blocks_from(DType type, int count, Value seed, Value first, Value stream) {
  Builder& builder = *seed.builder;
  const int within = bits_within_block(type);
  const int lanes = 2 * (count >> within);
  std::vector<std::int64_t> steps(lanes);
  std::vector<int> reversed(std::size_t{2} * lanes);
  for (int lane = 0; lane < lanes; ++lane) steps[lane] = lane / 2 << within;
  for (int word = 0; word < 2 * lanes; ++word) reversed[word] = word ^ 3;

  Value state = alternating((first + builder.integers(steps, u64)) >> within, stream, lanes);
  Value key = regrouped(u32, alternating(seed & kWord, seed >> 32, lanes));
  const Value key_steps = regrouped(u32, alternating(builder, ir::kPhiloxKeySteps, lanes));
  const Value multipliers = alternating(builder, ir::kPhiloxMultipliers, lanes);
  for (int round = 0; round < ir::kPhiloxRounds; ++round) {
    const Value products = regrouped(u32, (state & kWord) * multipliers);
    const Value added = (state >> 32) ^ regrouped(u64, key);
    state = regrouped(u64, builder.shuffle(products, {}, reversed)) ^ added;
    key = key + key_steps;
  }
  return regrouped(type, state);
}

}  // namespace

Value random_bits(DType type, Value seed, Value counter, Value stream) {
  const auto bits = [](Value x) { return cast(u64, x); };
  const Value block = bits(counter) >> bits_within_block(type);
  std::array words = {block, block >> 32, bits(stream), bits(stream) >> 32};
  std::array key = {bits(seed), bits(seed) >> 32};
  for (int round = 0; round < ir::kPhiloxRounds; ++round) {
    const Value first = (words[0] & kWord) * ir::kPhiloxMultipliers[0];
    const Value second = (words[2] & kWord) * ir::kPhiloxMultipliers[1];
    words = {(second >> 32) ^ words[1] ^ key[0], second, (first >> 32) ^ words[3] ^ key[1], first};
    key = {key[0] + ir::kPhiloxKeySteps[0], key[1] + ir::kPhiloxKeySteps[1]};
  }
  const Value is_late = (counter & (type == u32 ? 2 : 1)) != 0;
  const Value low = where(is_late, words[2], words[0]);
  const Value high = where(is_late, words[3], words[1]);
  if (type == u64) return (low & kWord) | (high << 32);
  return cast(u32, where((counter & 1) != 0, high, low));
}

bool fills_philox_blocks(DType type, int lanes) {
  return std::has_single_bit(static_cast<unsigned>(lanes)) && lanes >= ir::numbers_in_block(type);
}

Value random_bits_from(DType type, int lanes, Value seed, Value first, Value stream,
                       bool is_aligned) {
  if (lanes * size_of(type) > kMaxLanes * size_of(u32)) {
    const Value low = random_bits_from(type, lanes / 2, seed, first, stream, is_aligned);
    const Value middle = first + integer_like(first, lanes / 2);
    return join(low, random_bits_from(type, lanes / 2, seed, middle, stream, is_aligned));
  }
  Builder& builder = *seed.builder;
  const int per_block = ir::numbers_in_block(type);
  const auto blocks = [&](int count, int skipped) {
    return blocks_from(type, count, cast(u64, seed),
                       cast(u64, first + integer_like(first, skipped)), cast(u64, stream));
  };
  const Value aligned = blocks(lanes, 0);
  if (is_aligned) return aligned;
  const Variable result = builder.variable(aligned);
  // A vector that starts inside a block ends inside one more.
  const Value offset = first & (per_block - 1);
  builder.branch(offset != 0, [&] {
    const Pointer both = scratch(builder, 0);
    builder.store(both, aligned);
    builder.store(builder.offset(both, builder.integer(lanes), type), blocks(per_block, lanes));
    builder.set(result, builder.load(builder.offset(both, offset, type), type, lanes));
  });
  return builder.get(result);
}

}  // namespace kiln::cpu
