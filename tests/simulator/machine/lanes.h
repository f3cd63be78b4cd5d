// A warp's 32 lanes are executed together, so a value is 32 words and a set of lanes is a mask.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace simulator {

constexpr int kWarpSize = 32;
constexpr int kMostWarps = 32;  // Of a block.
constexpr int kMostClusterWarps = 128;
constexpr int kWarpgroupSize = 4;  // Warps.

using Word = uint64_t;
using Lanes = std::array<Word, kWarpSize>;
using Mask = uint32_t;
constexpr Mask kAllLanes = ~Mask{0};

constexpr Mask only(int lane) { return Mask{1} << lane; }
constexpr bool has(Mask mask, int lane) { return (mask >> lane) & 1; }
constexpr int first(Mask mask) { return std::countr_zero(mask); }

constexpr Word low_bits(Word count) { return count >= 64 ? ~Word{0} : (Word{1} << count) - 1; }
constexpr Word round_up(Word value, Word step) { return (value + step - 1) / step * step; }

// Reads a word as an integer of some width and signedness.
struct Integer {
  constexpr Integer(int bits, bool is_signed)
      : mask(low_bits(bits)), sign(is_signed ? Word{1} << (bits - 1) : 0) {}

  constexpr Word extend(Word value) const { return ((value & mask) ^ sign) - sign; }
  // Unsigned keys in the order of the values.
  constexpr Word key(Word value) const { return (value & mask) ^ sign; }
  constexpr Word least(Word a, Word b) const { return key(a) < key(b) ? a : b; }
  constexpr Word greatest(Word a, Word b) const { return key(a) < key(b) ? b : a; }

  Word mask;
  Word sign;
};

// for (int lane : Each{mask})
struct Each {
  Mask rest;

  Each begin() const { return *this; }
  static Each end() { return {0}; }
  int operator*() const { return first(rest); }
  void operator++() { rest &= rest - 1; }
  bool operator==(const Each&) const = default;
};

// Calls `act` with each set of the lanes that hold one value.
template <class Act>
void for_each_value(const Lanes& values, Mask lanes, Act act) {
  while (lanes) {
    Mask alike = 0;
    for (int lane : Each{lanes}) alike |= values[lane] == values[first(lanes)] ? only(lane) : 0;
    act(alike);
    lanes &= ~alike;
  }
}

}  // namespace simulator
