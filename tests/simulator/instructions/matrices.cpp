// ldmatrix, stmatrix and mma. In every fragment, lanes 4g to 4g + 3 hold row g of an 8-row matrix
// between them, 32 bits each.

#include "tests/simulator/instructions/decoder.h"

namespace simulator {
namespace {

constexpr int kRows = 16;
constexpr int kColumns = 8;
constexpr int kDeepest = 32;

void load_matrices(Decoder& d) {
  require_full_warp(d);
  d.expect("m8n8");
  d.expect("b16");
  const int count = d.choose({"x1", "x2", "x4"})[1] - '0';
  const bool transposes = d.accept("trans");
  const std::vector<Register> results = d.list(0, ptx::kB32, count);
  const Address address = d.address(1, d.space());
  d.emit([=](Warp& warp, Mask) {
    // Lanes 8i to 8i + 7 point to the rows of matrix i.
    const auto pointing = static_cast<Mask>(low_bits(8 * count));
    Request request(warp, address, pointing, Use::kLoad, 16);
    std::array<Bytes, kWarpSize> rows;
    for (int lane : Each{pointing}) {
      rows[lane] = request.reach(lane);
      if (!request.is_shared(lane))
        throw Fault{kIllegalAddress, "the row is not in shared memory", lane};
    }
    for (int i = 0; i < count; ++i) {
      for (int lane = 0; lane < kWarpSize; ++lane) {
        const int g = lane / 4;
        const int t = lane % 4;
        const Bytes low = transposes ? rows[8 * i + 2 * t] + 2 * g : rows[8 * i + g] + 4 * t;
        const Bytes high = transposes ? rows[8 * i + 2 * t + 1] + 2 * g : low + 2;
        warp.registers.set(results[i], lane, read_word(low.data, 2) | read_word(high.data, 2) << 16,
                           read_word(low.poison, 2) | read_word(high.poison, 2) << 16);
      }
    }
    warp.block->counters.ldmatrix_conflicts += request.count();
  });
}

void store_matrices(Decoder& d) {
  require_full_warp(d);
  d.expect("m8n8");
  d.expect("b16");
  const int count = d.choose({"x1", "x2", "x4"})[1] - '0';
  const bool transposes = d.accept("trans");
  const Address address = d.address(0, d.space());
  const std::vector<Register> values = d.list(1, ptx::kB32, count);
  d.emit([=](Warp& warp, Mask) {
    const auto pointing = static_cast<Mask>(low_bits(8 * count));
    Request request(warp, address, pointing, Use::kStore, 16);
    for (int lane : Each{pointing}) {
      uint16_t data[8];
      uint16_t poison[8];
      for (int i = 0; i < 8; ++i) {
        const int row = transposes ? i : lane % 8;
        const int column = transposes ? lane % 8 : i;
        const int holder = 4 * row + column / 2;
        data[i] = warp.registers[values[lane / 8]][holder] >> column % 2 * 16;
        poison[i] = warp.registers.poison(values[lane / 8], holder) >> column % 2 * 16;
      }
      const Bytes stored{reinterpret_cast<uint8_t*>(data), reinterpret_cast<uint8_t*>(poison)};
      request.reach(lane, 16, stored).copy_from(stored, 16);
      if (!request.is_shared(lane))
        throw Fault{kIllegalAddress, "the row is not in shared memory", lane};
    }
    request.count();
  });
}

// A's rows or B's columns, each along K. Doubles hold every product exactly.
struct Factor {
  double at[kDeepest][kRows];
  Mask poisoned = 0;  // Rows or columns.
};

// Registers come in `across` blocks of eight rows, and then advance along K.
template <int kBits, class Read>
void unpack(const Registers& registers, const std::vector<Register>& fragment, int across,
            Factor& into, Read read) {
  constexpr int kPacked = 32 / kBits;
  for (int r = 0; r < static_cast<int>(fragment.size()); ++r) {
    const Lanes& words = registers[fragment[r]];
    const int top = r % across * 8;
    for (int lane : Each{registers.poisoned(fragment[r])}) into.poisoned |= only(top + lane / 4);
    for (int t = 0; t < 4; ++t) {
      for (int i = 0; i < kPacked; ++i) {
        double* along = &into.at[(r / across * 4 + t) * kPacked + i][top];
        for (int g = 0; g < 8; ++g) along[g] = read(words[4 * g + t] >> kBits * i);
      }
    }
  }
}

void unpack(const Registers& registers, const std::vector<Register>& fragment, int across,
            Type type, Factor& into) {
  if (type.bits == 8) {
    unpack<8>(registers, fragment, across, into, [n = Integer(8, type.is_signed())](Word a) {
      return static_cast<int32_t>(n.extend(a));
    });
  } else if (type == ptx::kF16) {
    unpack<16>(registers, fragment, across, into, [](Word a) { return half_to_float(a); });
  } else if (type.bits == 16) {
    unpack<16>(registers, fragment, across, into, [](Word a) { return as_float(a << 16); });
  } else {
    unpack<32>(registers, fragment, across, into, [=](Word a) { return widen(a, type); });
  }
}

struct Multiplication {
  void operator()(Warp& warp, Mask) const {
    Registers& registers = warp.registers;
    Factor left;
    Factor right;
    unpack(registers, a, 2, a_type, left);
    unpack(registers, b, 1, b_type, right);
    double sums[kColumns][kRows];
    for (int column = 0; column < kColumns; ++column) {
      double sum[kRows] = {};
      for (int k = 0; k < depth; ++k) {
#pragma GCC unroll 16
        for (int row = 0; row < kRows; ++row) sum[row] += left.at[k][row] * right.at[k][column];
      }
      std::ranges::copy(sum, sums[column]);
    }

    // Lane 4g + t has columns 2t and 2t + 1 of row g, and then of row g + 8.
    const int packed = 32 / sum_type.bits;
    std::array<Lanes, 4> values{};
    std::array<Mask, 4> poisoned{};
    for (int i = 0; i < 4; ++i) {
      const int r = i / packed;
      const int shift = i % packed * sum_type.bits;
      const Lanes& before = registers[c[r]];
      poisoned[r] |= registers.poisoned(c[r]);
      for (int lane = 0; lane < kWarpSize; ++lane) {
        const int row = lane / 4 + i / 2 * 8;
        const int column = lane % 4 * 2 + i % 2;
        values[r][lane] |= accumulate(before[lane] >> shift, sums[column][row]) << shift;
        if (has(left.poisoned, row) || has(right.poisoned, column)) poisoned[r] |= only(lane);
      }
    }
    for (size_t r = 0; r < d.size(); ++r) registers.write(d[r], values[r], kAllLanes, poisoned[r]);
    ++warp.block->counters.tensor_instructions;
    warp.block->counters.tensor_operations += 2 * kRows * kColumns * depth;
  }

  Word accumulate(Word before, double sum) const {
    if (sum_type == ptx::kF32) return truncated(as_float(before) + sum);
    if (sum_type == ptx::kF16) return narrow(half_to_float(before) + sum, sum_type);
    const int64_t total = static_cast<int32_t>(before) + static_cast<int64_t>(sum);
    return saturates ? std::clamp<int64_t>(total, INT32_MIN, INT32_MAX) : total;
  }

  int depth;
  Type a_type, b_type, sum_type;
  bool saturates;
  std::vector<Register> d, a, b, c;
};

void multiply(Decoder& d) {
  require_full_warp(d);
  d.expect("row");
  d.expect("col");
  const int depth =
      std::stoi(std::string(d.choose({"m16n8k4", "m16n8k8", "m16n8k16", "m16n8k32"}).substr(6)));
  const Type sum = d.type();
  const Type a = d.type();
  const Type b = d.type();
  const bool integers = a.bits == 8 && b.bits == 8 && sum == Type{Type::kSigned, 32};
  const bool floats = a == b && a.is_float() && a != ptx::kF32 && a.bits <= 32 &&
                      (sum == ptx::kF32 || (sum == ptx::kF16 && a == sum));
  const size_t b_count = depth * a.bits / 128;
  if (d.type() != sum || !(integers || floats) || b_count < 1 || b_count > 2) {
    d.fail("these types are not simulated in this shape");
  }
  const size_t sum_count = sum.bits / 8;
  d.emit(Multiplication{depth, a, b, sum, integers && d.accept("satfinite"),
                        d.list(0, sum, sum_count), d.list(1, ptx::kB32, 2 * b_count),
                        d.list(2, ptx::kB32, b_count),
                        d.list(3, sum.bits == 32 ? sum : ptx::kB32, sum_count)});
}

}  // namespace

void require_full_warp(Decoder& d) {
  d.expect("sync");
  d.expect("aligned");
  d.builder.last().ready = [](Warp& warp, Mask active) {
    if (warp.live != kAllLanes)
      throw Fault{kIllegalInstruction, "it needs all 32 lanes", first(active)};
    return active == kAllLanes;
  };
}

bool decode_matrix(Decoder& d) {
  if (d.opcode == "ldmatrix")
    load_matrices(d);
  else if (d.opcode == "stmatrix")
    store_matrices(d);
  else if (d.opcode == "mma")
    multiply(d);
  else
    return false;
  return true;
}

}  // namespace simulator
