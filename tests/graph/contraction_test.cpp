// The contraction analysis, and the matching of its products with matrix instructions.
#include "graph/contraction.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "graph/combiners.h"
#include "graph/tensorization.h"
#include "ir/algebra/build.h"

namespace kiln::graph {
namespace {

using enum AxisKind;
using enum MatrixInstruction::Family;
using testing::ElementsAre;

// The axes of every stage here. The last is reduced.
enum : std::uint8_t { kB, kI, kJ, kN, kK };

Expr read(int tensor, DType type, std::initializer_list<int> axes) {
  std::vector<Expr> position;
  for (const int axis : axes) position.push_back(ir::index(axis));
  return ir::make(Op::read, type, position, tensor);
}

Expr times(const Expr& left, const Expr& right) {
  return ir::make(Op::mul, left->type, {left, right});
}

// A(b, i, k) * B(b, k, j), in the type `wide`.
Expr term_of(DType left, DType right, DType wide) {
  return times(cast(wide, read(0, left, {kB, kI, kK})), cast(wide, read(1, right, {kB, kK, kJ})));
}

Stage stage_of(const Expr& term, Op combiner = Op::add) {
  const Expr extent = ir::integer(64);
  return {.axes = {{"b", extent},
                   {"i", extent},
                   {"j", extent},
                   {"n", extent},
                   {"k", extent, Role::reduce}},
          .reduction = {{joining(combiner, term)}}};
}

Expr dot_of(const Expr& left, const Expr& right, int packing) {
  return ir::make(Op::dot, i32, {left, right}, packing);
}

std::string_view best_for(const targets::Machine& machine, MatrixInstruction::Family family,
                          const Product& product) {
  const MatrixInstruction* found = find_instruction(machine, family, product);
  return found == nullptr ? "none" : found->name;
}

TEST(Contraction, SortsTheAxesByTheFactorsThatUseThem) {
  const Contraction found = find_contraction(stage_of(term_of(f16, bf16, f32))).value();
  EXPECT_THAT(found.axes, ElementsAre(batch, row, column, broadcast, contracted));
  EXPECT_EQ(found.product.left.type, f16);
  EXPECT_EQ(found.product.right.type, bf16);
  EXPECT_EQ(found.product.type, f32);
  EXPECT_EQ(found.product.packing, 1);
}

TEST(Contraction, SwapsItsFactorsToMakeARowAColumn) {
  const Contraction found = find_contraction(stage_of(term_of(f16, bf16, f32))).value();
  const Contraction swapped = found.with_column(kI);
  EXPECT_TRUE(swapped.is_swapped);
  EXPECT_THAT(swapped.axes, ElementsAre(batch, column, row, broadcast, contracted));
  EXPECT_EQ(swapped.product.left.value, found.product.right.value);
  EXPECT_FALSE(swapped.with_column(kJ).is_swapped);
  for (const int axis : {kB, kJ, kN}) EXPECT_FALSE(found.with_column(axis).is_swapped) << axis;
}

TEST(Contraction, IsOneSumOfProductsInAnyOrder) {
  const Expr term = term_of(f32, f32, f32);
  EXPECT_FALSE(find_contraction(stage_of(term, Op::max)));
  EXPECT_FALSE(find_contraction(stage_of(ir::make(Op::add, f32, term->operands))));
  EXPECT_FALSE(find_contraction(Stage{}));

  Stage ordered = stage_of(term);
  ordered.reduction.ordered = true;
  EXPECT_FALSE(find_contraction(ordered));
  Stage scan = stage_of(term);
  scan.axes[kK].role = Role::scan;
  EXPECT_FALSE(find_contraction(scan));
  Stage two = stage_of(term);
  two.reduction.components.push_back(renumbered(joining(Op::add, term), 1));
  EXPECT_FALSE(find_contraction(two));
}

TEST(Contraction, SeesThroughPackedLanesAndTheirCompensation) {
  const Expr a = read(0, i32, {kI, kK});
  const Expr b = read(1, i32, {kK, kJ});
  const Expr compensation = dot_of(ir::integer(0x01010101, i32), b, 4);
  const Expr term = ir::make(Op::sub, i32, {dot_of(a, b, 4), compensation});
  const Product bytes = product_in(term).value();
  EXPECT_EQ(bytes.left.value, a);
  EXPECT_EQ(bytes.left.type, u8);
  EXPECT_EQ(bytes.right.type, i8);
  EXPECT_EQ(bytes.packing, 4);
  EXPECT_EQ(bytes.compensation, compensation);
  EXPECT_EQ(compensation_in(term), compensation);

  const Product halves = product_in(dot_of(a, b, 2)).value();
  EXPECT_EQ(halves.left.type, i16);
  EXPECT_FALSE(halves.compensation);
  EXPECT_FALSE(compensation_in(ir::make(Op::sub, i32, {a, b})));
  EXPECT_EQ(packing_of(a), 1);
  EXPECT_EQ(packing_of(ir::make(Op::pack_lanes, i32, {a, b})), 2);
}

TEST(Contraction, AnOuterProductNeedsAnOperandForEachSide) {
  const std::vector<Expr> reads = {read(0, f32, {kB, kI, kK}), read(1, f32, {kB, kK, kJ}),
                                   read(2, f32, {kN})};
  EXPECT_TRUE(has_outer_product(reads, kI, kJ, kK));
  EXPECT_FALSE(has_outer_product(reads, kB, kJ, kK));
  EXPECT_FALSE(has_outer_product(reads, kN, kJ, kK));
}

TEST(Contraction, NarrowsOnlyWhatWasWidenedForArithmetic) {
  const Expr byte = read(0, i8, {kI});
  EXPECT_EQ(narrowed(cast(i32, byte)), byte);
  EXPECT_EQ(narrowed(cast(f32, byte))->type, f32);
  EXPECT_EQ(stored_type(cast(f32, byte)), i8);
}

TEST(Tensorization, PicksTheInstructionWithTheFactorsTypes) {
  targets::Machine machine{.gpu = targets::Gpu{}};
  const auto best = [&](DType left, DType right, DType wide) {
    return best_for(machine, mma, product_in(term_of(left, right, wide)).value());
  };
  EXPECT_EQ(best(u8, i8, i32), "m16n8k32.row.col.s32.u8.s8.s32");
  EXPECT_EQ(best(i16, i8, i32), "none");
  EXPECT_EQ(best(f16, bf16, f32), "none");
  EXPECT_EQ(best(f32, f32, f32), "none");
  machine.gpu->tf32 = true;
  EXPECT_EQ(best(f16, f16, f32), "m16n8k16.row.col.f32.f16.f16.f32");
  EXPECT_EQ(best(f16, bf16, f32), "m16n8k8.row.col.f32.tf32.tf32.f32");
  EXPECT_EQ(best(f32, f32, f64), "none");

  const Factor half = product_in(term_of(f16, f16, f32)).value().left;
  EXPECT_EQ(as_operand(half, f16)->op, Op::read);
  EXPECT_EQ(as_operand(half, f32), half.value);
}

TEST(Tensorization, TheMatrixUnitTakesPackedBytesInEitherOrder) {
  const targets::Machine machine{.features = "+sse2,+avx512vnni,+amx-tile,+amx-int8"};
  const Product packed = product_in(dot_of(read(0, i32, {kI}), read(1, i32, {kJ}), 4)).value();
  EXPECT_EQ(best_for(machine, amx, packed), "tdpbusd");
  EXPECT_EQ(best_for(machine, amx, packed.swapped()), "tdpbsud");
  EXPECT_EQ(best_for(machine, amx, product_in(term_of(u8, i8, i32)).value()), "none");
  EXPECT_EQ(best_for({}, amx, packed), "none");
}

TEST(Tensorization, ATileMustBeWithinTheInstructionsLimits) {
  const targets::Machine hopper{.gpu = targets::Gpu{.capability = 90}};
  const Product product = product_in(term_of(f16, f16, f32)).value();
  const Tensorization warp{find_instruction(hopper, mma, product), 0, 1};
  EXPECT_TRUE(fits(warp, std::vector{16, 16}));
  EXPECT_TRUE(fits(warp, std::vector{64, 64}));
  EXPECT_FALSE(fits(warp, std::vector{16, 8}));
  EXPECT_FALSE(fits(warp, std::vector{48, 16}));
  EXPECT_FALSE(fits(warp, std::vector{64, 64, 2}));

  const Tensorization group{.instruction = find_instruction(hopper, wgmma, product),
                            .row = 0,
                            .column = 1,
                            .row_warps = 4};
  EXPECT_TRUE(fits(group, std::vector{64, 256}));
  EXPECT_FALSE(fits(group, std::vector{32, 256}));
  EXPECT_FALSE(fits(group, std::vector{128, 256}));
  EXPECT_EQ(group.on_warps().instruction, warp.instruction);
  EXPECT_TRUE(fits(group.on_warps(), std::vector{64, 256}));
  EXPECT_FALSE(fits(group.on_warps(), std::vector{32, 64}));
}

}  // namespace
}  // namespace kiln::graph
