#include "targets/matrix_instructions.h"

#include <algorithm>
#include <array>
#include <limits>

#include "targets/cpu.h"

namespace kiln::targets {
namespace {

using enum MatrixInstruction::Family;
using Requirements = MatrixInstruction::Requirements;
using Tile = MatrixInstruction::Tile;
using Cost = MatrixInstruction::Cost;

constexpr int kAnyLater = std::numeric_limits<int>::max();

constexpr Requirements kSse2{.features = "+sse2"};
constexpr Requirements kAvxVnni{.features = "+avxvnni", .max_vector_bytes = 32};
constexpr Requirements kAvx512Vnni{.features = "+avx512vnni"};
// VNNI takes the terms that do not fill a register.
constexpr Requirements kAmxInt8{.features = "+avx512vnni,+amx-tile,+amx-int8"};
constexpr Requirements kAmpere{.min_capability = 80, .max_capability = kAnyLater};
constexpr Requirements kAmpereTf32{.min_capability = 80, .max_capability = kAnyLater, .tf32 = true};
// Later chips have no warpgroups.
constexpr Requirements kHopper{.min_capability = 90, .max_capability = 90};

// Its eight registers hold two of each operand and the four of their sums.
constexpr Tile kAmxTile{.min_rows = 9,
                        .min_columns = 16,
                        .max_rows = 32,
                        .max_columns = 32,
                        .max_results = 32 * 32,
                        .min_sum = 128};
// `ldmatrix` loads the columns of two instructions at once. A thread can hold 128 sums.
constexpr Tile warp_tile(int terms) {
  return {.min_rows = 16,
          .min_columns = 16,
          .max_results = 32 * 128,
          .terms = terms,
          .powers_of_two = true};
}
// 64 elements of 16 bits fill a row of swizzled shared memory.
constexpr Tile kWarpgroupTile{.min_rows = 64,
                              .min_columns = 64,
                              .max_columns = 256,
                              .max_results = 128 * 128,
                              .terms = 64,
                              .warps = 4,
                              .powers_of_two = true};

constexpr Cost kAmxCost{.load = 1.5, .tile = 200};
constexpr Cost kTensorCoreCost{.multiply_add = 1.0 / 800};

// clang-format off
constexpr auto kInstructions = std::to_array<MatrixInstruction>({
  // name                                family A     B     C    {m, n, k}     packing
  {"vpdpbusd",                           dot,   u8,   i8,   i32, {1, 1, 4},    4, kAvx512Vnni},
  {"vpdpbusd.vex",                       dot,   u8,   i8,   i32, {1, 1, 4},    4, kAvxVnni},
  {"pmaddwd",                            dot,   i16,  i16,  i32, {1, 1, 2},    2, kSse2},

  {"tdpbusd",                            amx,   u8,   i8,   i32, {16, 16, 64}, 4, kAmxInt8,    kAmxTile,       kAmxCost},
  {"tdpbsud",                            amx,   i8,   u8,   i32, {16, 16, 64}, 4, kAmxInt8,    kAmxTile,       kAmxCost},

  {"m16n8k16.row.col.f32.f16.f16.f32",   mma,   f16,  f16,  f32, {16, 8, 16},  1, kAmpere,     warp_tile(16),  kTensorCoreCost},
  {"m16n8k16.row.col.f32.bf16.bf16.f32", mma,   bf16, bf16, f32, {16, 8, 16},  1, kAmpere,     warp_tile(16),  kTensorCoreCost},
  {"m16n8k8.row.col.f32.tf32.tf32.f32",  mma,   f32,  f32,  f32, {16, 8, 8},   1, kAmpereTf32, warp_tile(8),   kTensorCoreCost},
  {"m16n8k32.row.col.s32.s8.s8.s32",     mma,   i8,   i8,   i32, {16, 8, 32},  1, kAmpere,     warp_tile(32),  kTensorCoreCost},
  {"m16n8k32.row.col.s32.s8.u8.s32",     mma,   i8,   u8,   i32, {16, 8, 32},  1, kAmpere,     warp_tile(32),  kTensorCoreCost},
  {"m16n8k32.row.col.s32.u8.s8.s32",     mma,   u8,   i8,   i32, {16, 8, 32},  1, kAmpere,     warp_tile(32),  kTensorCoreCost},
  {"m16n8k32.row.col.s32.u8.u8.s32",     mma,   u8,   u8,   i32, {16, 8, 32},  1, kAmpere,     warp_tile(32),  kTensorCoreCost},

  {"wgmma.m64k16.f16",                   wgmma, f16,  f16,  f32, {64, 8, 16},  1, kHopper,     kWarpgroupTile, kTensorCoreCost},
  {"wgmma.m64k16.bf16",                  wgmma, bf16, bf16, f32, {64, 8, 16},  1, kHopper,     kWarpgroupTile, kTensorCoreCost},
});
// clang-format on

bool is_met(const Requirements& needs, std::string_view features, int vector_bytes) {
  return !needs.features.empty() && vector_bytes <= needs.max_vector_bytes &&
         cpu::holds_all(features, needs.features);
}

const MatrixInstruction* first_that(const auto& suits) {
  const auto found = std::ranges::find_if(kInstructions, suits);
  return found == kInstructions.end() ? nullptr : &*found;
}

}  // namespace

std::span<const MatrixInstruction> matrix_instructions() { return kInstructions; }

bool is_available(const MatrixInstruction& instruction, const Machine& machine) {
  return machine.gpu ? is_available(instruction, *machine.gpu)
                     : is_met(instruction.needs, machine.features, machine.vector_bytes);
}

bool is_available(const MatrixInstruction& instruction, const cpu::Target& target) {
  return is_met(instruction.needs, target.features, target.vector_bytes);
}

bool is_available(const MatrixInstruction& instruction, const Gpu& gpu) {
  const Requirements& needs = instruction.needs;
  return needs.min_capability <= gpu.capability && gpu.capability <= needs.max_capability &&
         (gpu.tf32 || !needs.tf32) && (gpu.warpgroups || instruction.family != wgmma);
}

const MatrixInstruction* find_instruction(const cpu::Target& target,
                                          MatrixInstruction::Family family, int packing) {
  return first_that([&](const MatrixInstruction& row) {
    return row.family == family && (packing == 0 || row.packing == packing) &&
           is_available(row, target);
  });
}

const MatrixInstruction* counterpart(const MatrixInstruction& instruction,
                                     MatrixInstruction::Family family) {
  return first_that([&](const MatrixInstruction& row) {
    return row.family == family && row.left == instruction.left && row.right == instruction.right &&
           row.accumulator == instruction.accumulator;
  });
}

}  // namespace kiln::targets
