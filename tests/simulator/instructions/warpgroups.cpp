// wgmma and setmaxnreg. Each warp computes its own 16 rows of a product.

#include <fmt/core.h>

#include <bitset>

#include "tests/simulator/instructions/decoder.h"
#include "tests/simulator/machine/swizzle.h"

namespace simulator {
namespace {

constexpr int kRows = 16;
constexpr int kDepth = 16;
constexpr int kWidest = 256;
constexpr int kChunk = 8;  // Elements.

std::span<Warp> warpgroup_of(Warp& warp) {
  const size_t leader = warp.index - warp.index % kWarpgroupSize;
  if ((leader + kWarpgroupSize) * kWarpSize > warp.block->launch.block.volume()) {
    throw Fault{kIllegalInstruction, "it needs a whole warpgroup of 128 threads"};
  }
  return warp.block->warps.subspan(leader, kWarpgroupSize);
}

Word uniform(Warp& warp, Register r, const char* role) {
  warp.require_written(r, kAllLanes, role);
  const Lanes& values = warp.registers[r];
  if (std::ranges::count(values, values[0]) != kWarpSize) {
    throw Fault{kIllegalInstruction, fmt::format("the lanes differ in {}", role)};
  }
  return values[0];
}

// Where an operand lies in shared memory. Its "rows" are A's rows or B's columns.
class Descriptor {
 public:
  Descriptor(Word bits, bool k_major, Word swizzle_error)
      : start_(field(bits, 0)),
        leading_(field(bits, 16)),
        stride_(field(bits, 32)),
        swizzle_{bits >> 62 ? Word{256} >> (bits >> 62) : kChunkBytes, swizzle_error} {
    const auto refuse = [&](const char* why) {
      throw Fault{kIllegalInstruction, fmt::format("the descriptor {:#018x} {}", bits, why)};
    };
    if (bits & 0x3ff1c000c000c000) refuse("has a reserved bit");
    if (swizzle_.span == kChunkBytes) return;
    if (bits >> 49 & 7) refuse("has a base offset, which is not simulated");
    const Word within = start_ % swizzle_.period();
    if (within + (k_major ? 2 : 1) * kChunkBytes > swizzle_.span) {
      refuse("does not start in the first row of its swizzle's pattern");
    }
  }

  // The chunk that has one row's K from 8 * half on.
  Word along_k(Word row, Word half) const {
    const Word next = swizzle_.span == kChunkBytes ? leading_ : kChunkBytes;
    return swizzle_(start_ + row % 8 * swizzle_.span + row / 8 * stride_ + half * next);
  }

  // The chunk that has one K of the rows from 8 * group on.
  Word along_rows(Word group, Word k) const {
    const Word span = swizzle_.span;
    if (span == kChunkBytes) return start_ + group * stride_ + k % 8 * span + k / 8 * leading_;
    const Word across = group * kChunkBytes;
    return swizzle_(start_ + across % span + across / span * leading_ + k % 8 * span +
                    k / 8 * stride_);
  }

 private:
  static Word field(Word bits, int at) { return (bits >> at & low_bits(14)) * kChunkBytes; }

  Word start_, leading_, stride_;
  Swizzle swizzle_;
};

struct Factor {
  float at[kDepth][kWidest];
  std::bitset<kWidest> poisoned;
};

struct Multiplication {
  void operator()(Warp& warp, Mask) const {
    const bool adds = uniform(warp, scale_d, "the choice to accumulate");
    const Word a_bits = a.empty() ? uniform(warp, a_descriptor, "a descriptor") : 0;
    const Word b_bits = uniform(warp, b_descriptor, "a descriptor");
    const Stamp stamp = start(warp, b_bits);
    Factor left;
    Factor right;
    if (a.empty())
      read(warp, a_bits, a_k_major, warp.index % kWarpgroupSize * kRows, kRows, stamp, left);
    else
      unpack(warp.registers, left);
    read(warp, b_bits, b_k_major, 0, columns, stamp, right);
    for (int column = 0; column < columns; column += kChunk) {
      accumulate(warp.registers, left, right, column, adds);
    }
  }

  // The first of the four warps to get here starts the operation, and the others must agree.
  Stamp start(Warp& warp, Word b_bits) const {
    warpgroup_of(warp);
    Block& block = *warp.block;
    const int group = warp.index / kWarpgroupSize;
    std::vector<Block::Product>& started = block.products[group];
    const uint32_t index = warp.products.started();
    warp.products.start(d, a, warp.current->line);
    if (index == started.size()) {
      started.push_back({warp.current, b_bits});
      const Word operations = Word{2} * kWarpgroupSize * kRows * kDepth * columns;
      ++block.counters.wgmma_instructions;
      block.counters.wgmma_operations += operations;
      block.counters.tensor_operations += operations;
      block.counters.shared_phases += (columns + (a.empty() ? 64 : 0)) * kDepth * 2 / 128;
    } else if (started[index].instruction != warp.current || started[index].b != b_bits) {
      throw Fault{kIllegalInstruction,
                  fmt::format("the warps of a warpgroup differ: another ran line {} with B at "
                              "{:#018x}",
                              started[index].instruction->line, started[index].b)};
    }
    const Time time = started[index].times[warp.index % kWarpgroupSize] = block.clocks.advance();
    return {time, static_cast<uint32_t>(kFirstEngine + warp.id), false,
            static_cast<uint32_t>(warp.current->line)};
  }

  float widened(Word bits) const { return brain ? as_float(bits << 16) : half_to_float(bits); }

  void read(Warp& warp, Word bits, bool k_major, int top, int rows, Stamp stamp,
            Factor& into) const {
    Block& block = *warp.block;
    const Word defect = block.machine.defect == Defect::kWrong ? 1 : 0;
    const Descriptor where(bits, k_major, block.machine.swizzle_error + defect);
    const auto take = [&](Word offset, int row, int k) {
      const Bytes chunk = block.reach_chunk(offset, Use::kTensorLoad, stamp, warp.thread(0));
      uint16_t values[kChunk];
      std::memcpy(values, chunk.data, sizeof values);
      float* to = &into.at[k][row];
      for (int i = 0; i < kChunk; ++i) to[k_major ? i * kWidest : i] = widened(values[i]);
      if (!read_word(chunk.poison, 8) && !read_word(chunk.poison + 8, 8)) return;
      for (int i = 0; i < kChunk; ++i) {
        if (read_word(chunk.poison + 2 * i, 2)) into.poisoned.set(k_major ? row : row + i);
      }
    };
    for (int row = 0; row < rows; row += k_major ? 1 : kChunk) {
      for (int k = 0; k < kDepth; k += k_major ? kChunk : 1) {
        take(k_major ? where.along_k(top + row, k / kChunk)
                     : where.along_rows((top + row) / kChunk, k),
             row, k);
      }
    }
  }

  // As for mma: lane 4g + t has K of 2t and 2t + 1 in rows g and g + 8, and then the same 8 on.
  void unpack(const Registers& registers, Factor& into) const {
    for (int r = 0; r < 4; ++r) {
      for (int lane = 0; lane < kWarpSize; ++lane) {
        const int row = r % 2 * 8 + lane / 4;
        const int k = r / 2 * 8 + lane % 4 * 2;
        into.at[k][row] = widened(registers[a[r]][lane] & 0xffff);
        into.at[k + 1][row] = widened(registers[a[r]][lane] >> 16);
        if (has(registers.poisoned(a[r]), lane)) into.poisoned.set(row);
      }
    }
  }

  // Eight columns are four registers: lane 4g + t has columns 2t and 2t + 1 of rows g and g + 8.
  void accumulate(Registers& registers, const Factor& left, const Factor& right, int column,
                  bool adds) const {
    double along[kDepth][kChunk];
    for (int k = 0; k < kDepth; ++k) std::copy_n(&right.at[k][column], kChunk, along[k]);
    double sums[kRows][kChunk];
    for (int row = 0; row < kRows; ++row) {
      double sum[kChunk] = {};
      for (int k = 0; k < kDepth; ++k) {
#pragma GCC unroll 8
        for (int i = 0; i < kChunk; ++i) sum[i] += left.at[k][row] * along[k][i];
      }
      std::ranges::copy(sum, sums[row]);
    }
    const bool tainted = left.poisoned.any() || right.poisoned.any();
    for (int r = 0; r < 4; ++r) {
      const Register result = d[column / 2 + r];
      const Lanes& before = registers[result];
      Mask poisoned = adds ? registers.poisoned(result) : 0;
      Lanes values;
      for (int lane = 0; lane < kWarpSize; ++lane) {
        const int row = r / 2 * 8 + lane / 4;
        const int i = lane % 4 * 2 + r % 2;
        values[lane] = truncated(sign * sums[row][i] + (adds ? as_float(before[lane]) : 0));
        if (tainted && (left.poisoned[row] || right.poisoned[column + i])) poisoned |= only(lane);
      }
      registers.write(result, values, kAllLanes, poisoned);
    }
  }

  int columns = 0;
  bool brain = false;
  std::vector<Register> d, a;
  Register a_descriptor, b_descriptor, scale_d;
  double sign = 1;
  bool a_k_major = true;
  bool b_k_major = true;
};

void multiply(Decoder& d) {
  Multiplication m;
  for (int columns = kChunk; columns <= kWidest && !m.columns; columns += kChunk) {
    if (d.accept(fmt::format("m64n{}k16", columns))) m.columns = columns;
  }
  const Type sum = d.type();
  const Type factor = d.type();
  if (!m.columns || sum != ptx::kF32 || d.type() != factor || !factor.is_float() ||
      factor.bytes() != 2) {
    d.fail("it is simulated only in m64nNk16, from f16 or bf16 to f32");
  }
  m.brain = factor != ptx::kF16;
  m.d = d.list(0, sum, m.columns / 2);
  if (d.operand(1).kind == ptx::Operand::kList)
    m.a = d.list(1, ptx::kB32, 4);
  else
    m.a_descriptor = d.source(1, ptx::kB64);
  m.b_descriptor = d.source(2, ptx::kB64);
  m.scale_d = d.source(3, ptx::kPredicate);

  size_t next = 4;
  const auto is_usual = [&](Word usual, Word other) {
    const ptx::Operand& given = d.operand(next++);
    if (given.kind != ptx::Operand::kInteger || (given.value != usual && given.value != other)) {
      d.fail("a scale must be 1 or -1, and a transposition 0 or 1");
    }
    return given.value == usual;
  };
  for (int scale = 0; scale < 2; ++scale) m.sign *= is_usual(1, ~Word{0}) ? 1 : -1;
  if (m.a.empty()) m.a_k_major = is_usual(0, 1);
  m.b_k_major = is_usual(0, 1);
  d.builder.last().named_registers.clear();
  d.builder.program.has_wgmma = true;
  d.emit(std::move(m));
}

// A warp's wait says only that its own reads of shared memory are over. In a cluster it speaks for
// its whole warpgroup, since CUTLASS then releases a stage from one thread of the four warps.
void wait(Decoder& d) {
  const Word remaining = d.operand(0).value;
  d.builder.last().ready = [=, whole = d.builder.last().ready](Warp& warp, Mask active) {
    const uint32_t needed = warp.products.over_with(remaining);
    return whole(warp, active) && std::ranges::all_of(warpgroup_of(warp), [&](const Warp& other) {
             return other.products.started() >= needed;
           });
  };
  d.emit([=](Warp& warp, Mask) {
    Block& block = *warp.block;
    if (const uint32_t over = warp.products.over_with(remaining)) {
      const Block::Product& last = block.products[warp.index / kWarpgroupSize][over - 1];
      for (const Warp& other : warpgroup_of(warp)) {
        if (&other != &warp && block.cluster.blocks.size() == 1) continue;
        block.clocks.await_products(warp.id, other.id,
                                    last.times[other.index % kWarpgroupSize] + 1);
      }
    }
    warp.products.wait(remaining);
  });
}

void wgmma(Decoder& d) {
  require_full_warp(d);
  const std::string_view action = d.choose({"mma_async", "fence", "commit_group", "wait_group"});
  if (action == "mma_async") return multiply(d);
  if (action == "wait_group") return wait(d);
  d.emit([fences = action == "fence"](Warp& warp, Mask) {
    fences ? warp.products.fence() : warp.products.commit();
  });
}

// A block has only the registers that it was launched with, so a warp waits for others to give
// some up.
void set_register_limit(Decoder& d) {
  require_full_warp(d);
  d.expect("u32");
  const bool raises = d.choose({"inc", "dec"}) == "inc";
  const int limit = static_cast<int>(d.operand(0).value);
  if (limit < 24 || limit > 256 || limit % 8 != 0) {
    d.fail("the limit must be a multiple of 8 from 24 to 256");
  }
  if (!d.builder.program.register_limit) {
    d.fail("the kernel needs .maxntid, .reqntid or .maxnreg to fix its registers at launch");
  }
  Instruction& instruction = d.builder.last();
  instruction.ready = [=, whole = instruction.ready](Warp& warp, Mask active) {
    const int more = raises ? limit - warp.register_limit : 0;
    return whole(warp, active) && more <= warp.block->spare_registers;
  };
  instruction.describe_wait = [=](Warp& warp, int) {
    return fmt::format(" for {} more registers, of which {} are spare", limit - warp.register_limit,
                       warp.block->spare_registers);
  };
  d.emit([=](Warp& warp, Mask) {
    warpgroup_of(warp);
    if (raises ? limit < warp.register_limit : limit > warp.register_limit) {
      throw Fault{kIllegalInstruction,
                  fmt::format("it cannot go from {} registers to {}", warp.register_limit, limit)};
    }
    warp.block->spare_registers -= limit - warp.register_limit;
    warp.register_limit = limit;
    warp.register_limits.push_back(limit);
  });
}

}  // namespace

bool decode_warpgroup(Decoder& d) {
  if (d.opcode == "wgmma")
    wgmma(d);
  else if (d.opcode == "setmaxnreg")
    set_register_limit(d);
  else
    return false;
  return true;
}

}  // namespace simulator
