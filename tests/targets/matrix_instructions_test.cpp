#include "targets/matrix_instructions.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "support/types.h"
#include "targets/cpu.h"

namespace kiln::targets {
namespace {

using enum MatrixInstruction::Family;
using testing::ElementsAre;
using testing::IsEmpty;

// An x86 processor with vectors of so many bytes.
cpu::Target with(int vector_bytes, const std::string& features = "") {
  return {.features = "+sse2" + features, .vector_bytes = vector_bytes};
}

std::vector<std::string_view> names_for(const cpu::Target& target) {
  std::vector<std::string_view> names;
  for (const MatrixInstruction& row : matrix_instructions()) {
    if (is_available(row, target)) names.push_back(row.name);
  }
  return names;
}

std::set<DType> operands_of(MatrixInstruction::Family family, const Gpu& gpu) {
  std::set<DType> types;
  for (const MatrixInstruction& row : matrix_instructions()) {
    if (row.family == family && is_available(row, gpu)) types.insert(row.left);
  }
  return types;
}

TEST(MatrixInstructions, EveryRowIsConsistent) {
  std::set<std::string_view> names;
  for (const MatrixInstruction& row : matrix_instructions()) {
    SCOPED_TRACE(row.name);
    EXPECT_TRUE(names.insert(row.name).second);
    const bool is_for_gpu = row.family == mma || row.family == wgmma;
    EXPECT_EQ(row.needs.features.empty(), is_for_gpu);
    EXPECT_EQ(row.needs.min_capability > 0, is_for_gpu);
    EXPECT_EQ(row.shape.k % row.packing, 0);
    if (!is_for_gpu) {
      EXPECT_EQ(row.packing * size_of(row.left), 4) << "a packed lane has 32 bits";
    } else {
      EXPECT_EQ(row.tile.terms % row.depth(), 0);
      EXPECT_EQ(row.tile.min_rows % row.shape.m, 0);
      EXPECT_GT(row.cost.multiply_add, 0);
    }
    if (row.family == dot) continue;
    EXPECT_EQ(row.tile.min_columns % row.shape.n, 0);
    EXPECT_GE(row.tile.max_results, row.tile.min_rows * row.tile.min_columns);
  }
}

TEST(MatrixInstructions, AProcessorHasThoseOfItsFeatures) {
  EXPECT_THAT(names_for({.features = "+neon"}), IsEmpty());
  for (const int bytes : {16, 32, 64})
    EXPECT_THAT(names_for(with(bytes)), ElementsAre("pmaddwd")) << bytes;
  EXPECT_THAT(names_for(with(32, ",+avxvnni")), ElementsAre("vpdpbusd.vex", "pmaddwd"));
  EXPECT_THAT(names_for(with(64, ",+avx512vnni,+amx-tile,+amx-int8")),
              ElementsAre("vpdpbusd", "pmaddwd", "tdpbusd", "tdpbsud"));
}

TEST(MatrixInstructions, NoneIsOfferedThatTheEmitterCouldNotUse) {
  // The encoding without AVX-512 has no 64-byte form, and AMX leaves its odd terms to VNNI.
  EXPECT_THAT(names_for(with(64, ",+avxvnni")), ElementsAre("pmaddwd"));
  EXPECT_THAT(names_for(with(64, ",+amx-tile,+amx-int8")), ElementsAre("pmaddwd"));
  EXPECT_THAT(names_for(with(64, ",-avx512vnni")), ElementsAre("pmaddwd"));
}

TEST(MatrixInstructions, TheBestDotProductIsFoundFirst) {
  const cpu::Target target = with(64, ",+avx512vnni");
  EXPECT_EQ(find_instruction(target, dot)->packing, 4);
  EXPECT_EQ(find_instruction(target, dot, 2)->name, "pmaddwd");
  EXPECT_EQ(find_instruction(with(32), dot, 4), nullptr);
  EXPECT_EQ(find_instruction(target, amx), nullptr);
}

TEST(MatrixInstructions, AGpuHasThoseOfItsCapability) {
  EXPECT_THAT(operands_of(mma, {.capability = 75, .tf32 = true}), IsEmpty());
  EXPECT_EQ(operands_of(mma, {.capability = 80}), (std::set{f16, bf16, i8, u8}));
  EXPECT_EQ(operands_of(mma, {.capability = 120, .tf32 = true}),
            (std::set{f16, bf16, f32, i8, u8}));
  EXPECT_EQ(operands_of(wgmma, {.capability = 90}), (std::set{f16, bf16}));
  for (const int capability : {80, 89, 100})
    EXPECT_THAT(operands_of(wgmma, {.capability = capability}), IsEmpty()) << capability;
}

TEST(MatrixInstructions, AMachineWithAGpuHasNoneOfItsHosts) {
  const Machine machine{.features = "+sse2,+avx512vnni", .gpu = Gpu{}};
  for (const MatrixInstruction& row : matrix_instructions()) {
    EXPECT_TRUE(row.needs.features.empty() || !is_available(row, machine)) << row.name;
  }
}

TEST(MatrixInstructions, EveryWarpgroupInstructionHasOneToFallBackTo) {
  int rows = 0;
  for (const MatrixInstruction& row : matrix_instructions()) {
    if (row.family != wgmma) continue;
    ++rows;
    const MatrixInstruction* fallback = counterpart(row, mma);
    ASSERT_NE(fallback, nullptr) << row.name;
    EXPECT_EQ(counterpart(*fallback, wgmma), &row);
    EXPECT_TRUE(is_available(*fallback, Gpu{.capability = row.needs.min_capability}));
    // A schedule tells them apart by this alone.
    EXPECT_NE(row.tile.terms, fallback->tile.terms);
    EXPECT_LE(row.tile.max_results, row.tile.warps * fallback->tile.max_results);
  }
  EXPECT_GT(rows, 0);
}

}  // namespace
}  // namespace kiln::targets
