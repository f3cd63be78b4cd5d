// Each schedule verb changes the loops as it says, and one that cannot be followed says why.
#include <gmock/gmock.h>

#include "codegen/llvm/generate.h"
#include "codegen/llvm/host.h"
#include "tests/common/thrown.h"
#include "tests/programs/compiling.h"

namespace kiln::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

const std::string product_text =
    "size M = 96, K = 80, N = 64; input A: f32[M, K]; input B: f32[K, N]; index i < M, j < N, k < "
    "K;"
    "C(i, j) = sum(k, A(i, k) * B(k, j)); output C";
const std::string blur_text =
    "size H = 64, W = 200; input I: f32[H + 2, W + 2]; index v < H + 2, y < H, x < W;"
    "X(v, x) = I(v, x) + I(v, x + 1) + I(v, x + 2); Y(y, x) = X(y, x) + X(y + 1, x) + X(y + 2, x); "
    "output Y";

// Later verbs replace these, which leave one plain loop nest.
Lowered product(const std::string& verbs) {
  return Lowered(program_from(product_text),
                 "C.block(i, whole).block(j, whole).block(k, "
                 "whole).serial().read_in_place(A).read_in_place(B)" +
                     verbs);
}

Lowered blur(const std::string& x_verbs) {
  return Lowered(program_from(blur_text),
                 "Y.block(y, 8).block(x, 100).order(y, x).serial()\nX" + x_verbs);
}

std::string refusal(const std::string& text, const std::string& schedule) {
  return thrown(ErrorCode::schedule, [&] { Lowered(program_from(text), schedule); });
}

TEST(Verbs, BlockAddsALoopForEachSize) {
  EXPECT_EQ(product("").outline(), "C");
  EXPECT_EQ(product(".block(i, 32)").outline(), "for i.0 { C }");
  EXPECT_THAT(product(".block(i, 32)").text(),
              AllOf(HasSubstr("for i.0 < 3:"), HasSubstr("over i in [32 * i.0, 32 * i.0 + 32)")));
  EXPECT_EQ(product(".block(i, 48, 12).block(j, 32).order(i, j)").outline(),
            "for i.0 { for j.0 { for i.1 { C } } }");
  EXPECT_THAT(product(".block(i, 40)").text(), HasSubstr("min(40 * i.0 + 40, 96)"));
}

TEST(Verbs, ABlockedReductionGoesOnFromItsLastBlock) {
  EXPECT_FALSE(product("").compute("C").carry);
  EXPECT_THAT(product(".block(k, 20)").text(),
              AllOf(HasSubstr("for k.0 < 4:"), HasSubstr("if 0 < k.0: go on from C(i, j)")));
}

TEST(Verbs, OrderNestsBlocksAndTiles) {
  const std::string blocks = ".block(i, 32).block(j, 32).block(k, 40)";
  EXPECT_EQ(product(blocks + ".order(i, j, k)").outline(), "for i.0 { for j.0 { for k.0 { C } } }");
  const Lowered turned = product(blocks + ".order(j, k, i)");
  EXPECT_EQ(turned.outline(), "for j.0 { for k.0 { for i.0 { C } } }");
  EXPECT_THAT(turned.compute("C").order, ElementsAre(1, 0, 2));
}

TEST(Verbs, ParallelLoopsGoOutermost) {
  EXPECT_EQ(product(".block(i, 32).block(j, 32).order(i, j).parallel(j)").outline(),
            "parallel j.0 { for i.0 { C } }");
  EXPECT_EQ(product(".block(i, 32).block(j, 32).order(i, j).parallel(i, j)").outline(),
            "parallel i.0 { parallel j.0 { C } }");
  EXPECT_THAT(Lowered(program_from(product_text), "C.parallel(i)").outline(),
              HasSubstr("parallel i.0"));
}

TEST(Verbs, TileVectorizeAndUnrollShapeTheRegisters) {
  const Lowered outer = product(".vectorize(j).tile(i, 4).tile(j, 24).unroll(k, 2)");
  EXPECT_THAT(outer.text(), AllOf(HasSubstr("over i in [0, 96) tile 4\n"),
                                  HasSubstr("over j in [0, 64) tile 24 lanes 8\n"),
                                  HasSubstr("reduce k in [0, 80) unroll 2\n")));
  EXPECT_EQ(product(".vectorize(k)").compute("C").vector_axis, 2);
  EXPECT_EQ(product(".scalar()").compute("C").lanes, 1);
  EXPECT_EQ(product(".vectorize(j).tile(j, 13)").compute("C").axes[1].tile, 16);
}

int count_on_avx2(std::string_view mnemonic, const Lowered& lowered) {
  const std::string code =
      cpu::generate(lowered.module(), cpu::find_target("avx2"), cpu::Output::assembly);
  int count = 0;
  for (std::size_t at = 0; (at = code.find(mnemonic, at + 1)) != std::string::npos;) ++count;
  return count;
}

TEST(Verbs, ATileOfStridedReadsPutsOnlyItsResultsInOrder) {
  if (!cpu::find_target("avx2").runs_here) GTEST_SKIP() << "the mnemonics are those of x86";
  const Lowered pool(program_from(sample("max_pool")),
                     "Y.vectorize(x).tile(c, 1).tile(y, 4).tile(x, 8)");
  EXPECT_EQ(count_on_avx2("vpermpd", pool), 4);
}

TEST(Verbs, ATileIsThatManyFusedMultiplyAdds) {
  if (!cpu::find_target("avx2").runs_here) GTEST_SKIP() << "the mnemonics are those of x86";
  const auto count_fmas = [](const std::string& verbs) {
    return count_on_avx2("vfmadd", product(verbs));
  };
  EXPECT_EQ(count_fmas(".vectorize(j).tile(i, 6).tile(j, 16).unroll(k, 1)"), 12);
  EXPECT_EQ(count_fmas(".vectorize(j).tile(i, 3).tile(j, 8).unroll(k, 4)"), 12);
  EXPECT_EQ(count_fmas(".vectorize(j).tile(i, 4).tile(j, 16).unroll(k, 2)"), 16);
}

TEST(Verbs, StagePacksAnOperandWhereItSays) {
  const std::string blocks =
      ".block(j, 32).block(k, 40).block(i, 48).order(j, k, i).vectorize(j).tile(j, 16)";
  const Lowered at_k = product(blocks + ".stage(B, at=k)");
  EXPECT_EQ(at_k.outline(), "for j.0 { for k.0 { B.packed for i.0 { C } } }");
  EXPECT_THAT(at_k.text(), HasSubstr("local B.packed: f32[2, 40, 16]"));
  EXPECT_THAT(product(blocks + ".stage(B, at=j)").text(),
              HasSubstr("local B.packed: f32[2, 80, 16]"));
  EXPECT_EQ(product(blocks + ".stage(A).stage(B)").outline(),
            "for j.0 { for k.0 { B.packed for i.0 { A.packed C } } }");
  EXPECT_EQ(product(blocks + ".stage_once(B)").outline(),
            "B.packed for j.0 { for k.0 { for i.0 { C } } }");
}

TEST(Verbs, AlongPicksOneOfATensorsReads) {
  const Program gram = program_from(
      "size N = 64; input X: f32[N, N]; index i < N, j < N, k < N; G(i, j) = sum(k, X(i, k) * X(j, "
      "k)); output G");
  const Lowered lowered(
      gram,
      "G.block(i, whole).block(j, whole).vectorize(j).stage(X, along=j).read_in_place(X, along=i)");
  EXPECT_EQ(lowered.outline(), "X.packed G");
  EXPECT_THAT(lowered.text(), HasSubstr("acc0 + X(i, k) * X.packed("));
}

TEST(Verbs, OnlyLargeResultsPassTheCacheUnasked) {
  const Program twice =
      program_from("size N = 1000; input X: f32[N]; index i < N; Y(i) = 2 * X(i); output Y");
  const auto passes = [&](const std::string& schedule, std::int64_t size) {
    return Lowered(twice, schedule, {{"N", size}}).compute("Y").stores[0].kind ==
           tile::StoreKind::non_temporal;
  };
  EXPECT_FALSE(passes("", 1000));
  EXPECT_TRUE(passes("Y.write_past_cache()", 1000));
  EXPECT_TRUE(passes("", 1 << 24));
  EXPECT_FALSE(passes("Y.write_to_cache()", 1 << 24));
  const Lowered by_rows(program_from(sample("harris")), "R.tile(y, 8)");
  EXPECT_EQ(by_rows.compute("R").stores[0].kind, tile::StoreKind::plain);
  // Rows of 1 KB follow each other, and sharing a column's square root is not worth a slower write.
  EXPECT_EQ(Lowered(program_from(sample("batch_norm"))).compute("Y").stores[0].kind,
            tile::StoreKind::non_temporal);
}

TEST(Verbs, SplitFoldsPartsInParallelAndMergesThem) {
  const Lowered lowered = product(".vectorize(j).split(k, 4)");
  EXPECT_EQ(lowered.outline(), "parallel part { C } C");
  EXPECT_THAT(lowered.text(), AllOf(HasSubstr("workspace C.parts: f32[4, 96, 64]"),
                                    HasSubstr("reduce k in [20 * part, 20 * part + 20)")));
}

TEST(Verbs, PlacementSaysWhereAStageIsComputed) {
  EXPECT_EQ(blur(".inlined()").outline(), "for y.0 { for x.0 { Y } }");
  EXPECT_EQ(blur(".in_memory().block(v, whole).block(x, whole)").outline(),
            "X for y.0 { for x.0 { Y } }");
  const Lowered fused = blur(".fuse_into(Y)");
  EXPECT_EQ(fused.outline(), "for y.0 { for x.0 { X Y } }");
  EXPECT_THAT(fused.text(), HasSubstr("local X: f32[10, 100]"));
  const Lowered rows = blur(".fuse_into(Y, at=y)");
  EXPECT_EQ(rows.outline(), "for y.0 { X for x.0 { Y } }");
  EXPECT_THAT(rows.text(), HasSubstr("local X: f32[10, 200]"));
}

TEST(Verbs, AReductionFusedIntoItsEpilogueKeepsItsLoops) {
  const Lowered lowered(program_from(sample("linear_gelu")),
                        "H.block(i, 96).block(j, 256).block(k, 256).tile(i, 6).tile(j, "
                        "16).stage(W).parallel(i).fuse_into(Y)");
  EXPECT_EQ(lowered.outline(), "parallel i.0 { for j.0 { for k.0 { W.packed Y } } }");
  EXPECT_EQ(lowered.shared_bytes(), 0);
}

TEST(Verbs, OneOfIsAKnobThatStartsAtItsFirstValue) {
  const Lowered lowered = product(".block(i, one_of(24, 48, whole))");
  EXPECT_THAT(lowered.text(), HasSubstr("for i.0 < 4:"));
  EXPECT_THAT(lowered.plan().knobs.at(0).options, ElementsAre(24, 48, 0));
}

TEST(Verbs, AnAxisThatIsWrittenOutTakesAnyVerb) {
  EXPECT_THAT(Lowered(program_from(product_text), "C.block(k, 64).unroll(k, 4)", {{"K", 3}}).text(),
              Not(HasSubstr("reduce")));
}

TEST(Verbs, RefusalsNameTheCauseAndTheChoices) {
  EXPECT_THAT(refusal(product_text, "D.serial()"),
              HasSubstr("schedule:2:1: the schedule names D, which is not in the program; its "
                        "tensors are A, B, C"));
  EXPECT_THAT(refusal(product_text, "C.block(q, 4)"),
              HasSubstr("cannot schedule C: it has no axis q; its axes are i, j, k"));
  EXPECT_THAT(refusal(product_text, "A.serial()"), HasSubstr("it is an input"));
  EXPECT_THAT(refusal(product_text, "C.parallel(k)"),
              AllOf(HasSubstr("blocks of k cannot run in parallel"), HasSubstr("use split")));
  EXPECT_THAT(refusal(product_text, "C.split(i, 2)"),
              HasSubstr("split takes a reduced or scanned axis, and i is not one"));
  EXPECT_THAT(refusal(product_text, "C.unroll(i, 2)"), HasSubstr("use tile"));
  EXPECT_THAT(refusal(product_text, "C.vectorize(j).tile(k, 4)"),
              HasSubstr("k can be tiled only as the vector axis; use unroll"));
  EXPECT_THAT(refusal(product_text, "C.tile(i, 96).tile(j, 64)"), HasSubstr("the limit is 256"));
  EXPECT_THAT(refusal(product_text, "C.stage(C)"),
              AllOf(HasSubstr("not an operand"), HasSubstr("those are A, B")));
  EXPECT_THAT(refusal(product_text, "C.stage(B, at=k, level=3)"),
              HasSubstr("no block loop at level 3"));
  EXPECT_THAT(refusal(blur_text, "Y.inlined()"),
              HasSubstr("an output or a scatter cannot be inlined"));
  EXPECT_THAT(refusal(blur_text, "Y.fuse_into(X)"), HasSubstr("does not come after it"));
  EXPECT_THAT(refusal(blur_text, "X.fuse_into(Y).parallel(x)"),
              HasSubstr("runs in the threads of Y"));
  EXPECT_THAT(refusal(blur_text + ", X", "X.fuse_into(Y)\nY.block(y, 8)"),
              HasSubstr("do not cover it exactly once"));
  const std::string first_best =
      "input X: f32[20, 20]; index i < 20, j < 20; y() = argmax({i, j}, X(i, j)); output y";
  EXPECT_THAT(refusal(first_best, "y.unroll(i, 2)"),
              HasSubstr("only its last reduced axis can be unrolled"));
  EXPECT_THAT(refusal(first_best, "y.order(j, i)"), HasSubstr("must keep their order"));
  const std::string scan = "input x: f32[99]; index i < 99; y(i) = cumsum(i, x(i)); output y";
  EXPECT_THAT(refusal(scan, "y.block(i, 8)"), HasSubstr("not scanned"));
  const std::string histogram =
      "input x: u8[99]; index i < 99, b < 256; z(b) = 0; c = scatter_add(z, {x(i)}, 1); output c";
  EXPECT_THAT(refusal(histogram, "c.vectorize(i)"), HasSubstr("might hit the same position"));
}

}  // namespace
}  // namespace kiln::testing
