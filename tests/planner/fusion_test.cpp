// What the automatic schedule fuses, and which route it gives each kind of work.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/programs/compiling.h"

namespace kiln::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr std::int64_t kMegabyte = 1 << 20;

const std::string heads =
    "size B = 1, H = 12, T = 1024, D = 64; input Q: f32[B, H, T, D]; input K: f32[B, H, T, D]; "
    "input V: f32[B, H, T, D];"
    "index b < B, h < H, i < T, j < T, d < D, e < D;";

Program library_attention(bool by_parts) {
  const Size t("T", 1024);
  const Tensor q = input("Q", f32, {1, 12, t, 64});
  const Tensor k = input("K", f32, {1, 12, t, 64});
  const Tensor v = input("V", f32, {1, 12, t, 64});
  if (!by_parts) return {{q, k, v}, {attention(q, k, v, {.causal = true})}};
  const Index i("i", t);
  const Index j("j", t);
  Tensor earlier("earlier");
  earlier(i, j) = j <= i;
  const Tensor scores = where(earlier, einsum("bhid,bhjd->bhij", {q, k}) / 8,
                              -std::numeric_limits<double>::infinity());
  return {{q, k, v}, {matmul(softmax(scores), v)}};
}

std::vector<Program> spellings_of_attention() {
  return {
      program_from(sample("attention")),
      program_from(sample("attention_softcap")),
      program_from(sample("attention_bf16")),
      // Axes and operands swapped, the mask turned round, and the division last.
      program_from(heads +
                   "S(b, h, j, i) = where(j > i, -inf, 0.125 * sum(d, K(b, h, j, d) * Q(b, h, i, "
                   "d))); m(b, h, i) = max_over(j, S(b, h, j, i));"
                   "E(b, h, j, i) = exp(-m(b, h, i) + S(b, h, j, i)); O(b, h, i, e) = sum(j, V(b, "
                   "h, j, e) * E(b, h, j, i)) / sum(j, E(b, h, j, i)); output O"),
      // Unnamed reductions, a reciprocal, and the scale inside the exponential.
      program_from(heads +
                   "S(b, h, i, j) = where(i >= j, sum(d, Q(b, h, i, d) * K(b, h, j, d)), -inf);"
                   "E(b, h, i, j) = exp2((S(b, h, i, j) - max_over(j, S(b, h, i, j))) * 0.18); "
                   "r(b, h, i) = 1 / sum(j, E(b, h, i, j));"
                   "O(b, i, h, e) = sum(j, r(b, h, i) * E(b, h, i, j) * V(b, h, j, e)); output O"),
      library_attention(false),
      library_attention(true),
  };
}

TEST(Fusion, RowWiseProgramsAreOnePassWithNoTemporary) {
  for (const char* name : {"cos_cos", "softmax", "add_layernorm", "nbody", "harris"}) {
    const Lowered lowered(program_from(sample(name)));
    EXPECT_EQ(lowered.passes(), 1) << name << ": " << lowered.outline();
    EXPECT_EQ(lowered.shared_bytes(), 0) << name;
    EXPECT_LT(lowered.local_bytes(), kMegabyte / 2) << name;
  }
}

TEST(Fusion, AGroupPrefetchesItsNextBlockOfALargeTensor) {
  const Program softmax = program_from(sample("softmax"));
  EXPECT_THAT(Lowered(softmax).text(), HasSubstr("lines of X"));
  EXPECT_THAT(Lowered(softmax, "", {{"M", 16}}).text(), Not(HasSubstr("prefetch")));
}

TEST(Fusion, ATileOfSeveralRowsOfAPagePrefetchesTheNextOnes) {
  const Program pool = program_from(sample("max_pool"));
  const auto prefetches = [&](std::string_view tile, std::int64_t height, std::int64_t width) {
    const std::string schedule = fmt::format(
        "Y.block(c, 8).block(y, whole).block(x, whole).tile(c, 1).{}.vectorize(x)", tile);
    return Lowered(pool, schedule, {{"H", height}, {"W", width}}).text().find("lines of X") !=
           std::string::npos;
  };
  EXPECT_TRUE(prefetches("tile(y, 4)", 113, 113));
  EXPECT_TRUE(prefetches("tile(y, 4)", 112, 112));
  EXPECT_TRUE(prefetches("tile(y, 4).block(n, 4)", 113, 113));
  EXPECT_FALSE(prefetches("tile(y, 1)", 113, 113));
  EXPECT_FALSE(prefetches("tile(y, 4).order(n, c, x, y)", 113, 113));
  EXPECT_FALSE(prefetches("tile(y, 4)", 113, 1025));
}

TEST(Fusion, ALongBatchOfSmallProductsGoesThroughMemoryOnceAndPrefetches) {
  const Program products = program_from(sample("matmul_batch"));
  for (const std::int64_t side : {32, 48, 64}) {
    for (const std::int64_t batch : {512, 5120, 100000}) {
      const Lowered lowered(products, "", {{"Batch", batch}, {"N", side}});
      EXPECT_EQ(lowered.outline(), "parallel b.0 { C }") << batch << " of " << side;
      EXPECT_THAT(lowered.text(), AllOf(HasSubstr("lines of A"), HasSubstr("lines of B")));
    }
  }
}

TEST(Fusion, AnArgminTakesItsProductBlockByBlock) {
  const Lowered lowered(program_from(sample("nearest")));
  EXPECT_LT(lowered.shared_bytes() + lowered.local_bytes(), kMegabyte) << lowered.outline();
}

TEST(Fusion, AttentionStreamsInEverySpelling) {
  for (const Program& program : spellings_of_attention()) {
    const Lowered lowered(program, "", {{"T", 16384}});
    EXPECT_LT(lowered.shared_bytes() + 2 * lowered.local_bytes(), 2 * kMegabyte)
        << to_string(program) << lowered.text();
    // The loop over keys ends at the block's last query.
    EXPECT_THAT(lowered.text(), AllOf(HasSubstr(".before"),
                                      ::testing::ContainsRegex("for [a-z_0-9]+\\.0 < [^:]*\\.0")))
        << to_string(program);
  }
}

TEST(Fusion, AttentionThatCannotStreamGoesByBlocksOfRows) {
  const std::string scores = heads +
                             "S(b, h, i, j) = sum(d, Q(b, h, i, d) * K(b, h, j, d));"
                             "m(b, h, i) = max_over(j, where(j <= i, S(b, h, i, j), -inf));";
  for (const char* weights : {"E(b, h, i, j) = where(j <= i, exp(S(b, h, i, j) - m(b, h, i)), 0);",
                              "E(b, h, i, j) = exp(S(b, h, i, j));",
                              "l(b, h, i) = sum(j, exp(S(b, h, i, j) - m(b, h, i))); E(b, h, i, j) "
                              "= exp(S(b, h, i, j) - m(b, h, i) - log(l(b, h, i)));"}) {
    const Lowered lowered(program_from(scores + weights +
                                       "O(b, h, i, e) = sum(j, E(b, h, i, j) * V(b, h, j, e)) / "
                                       "sum(j, E(b, h, i, j)); output O"),
                          "", {{"T", 16384}});
    EXPECT_LT(lowered.shared_bytes() + 2 * lowered.local_bytes(), 64 * kMegabyte)
        << weights << lowered.outline();
  }
}

TEST(Fusion, StreamedAttentionIsRightInEverySpelling) {
  for (const Program& program : spellings_of_attention()) {
    const DType type = program.inputs()[0].type;
    const bool has_sizes = program.size_names().size() > 1;
    const Dims shape = has_sizes ? Dims(1, 1, 300, 8) : Dims(1, 12, 19, 64);
    const auto sizes =
        has_sizes ? std::vector<std::int64_t>{1, 1, 300, 8} : std::vector<std::int64_t>{19};
    const Array q = fractions(type, shape, 1);
    const Array k = fractions(type, shape, 2);
    const Array v = fractions(type, shape, 3);
    EXPECT_EQ(mismatch(kernel_for(program), program, {q, k, v}, sizes), "") << to_string(program);
  }
}

TEST(Fusion, WorkspaceDoesNotGrowWithARunTimeLength) {
  const Kernel kernel = kernel_for(program_from(sample("attention")));
  const Array q(f32, {1, 12, 16384, 64});
  EXPECT_LT(kernel.workspace_bytes({q, q, q}), 8 * kMegabyte);
}

TEST(Fusion, PrologueAndEpilogueJoinTheProduct) {
  const Lowered lowered(program_from(replaced(sample("linear_gelu"), "W(k, j)", "exp(W(k, j))")));
  EXPECT_EQ(lowered.passes(), 1);
  EXPECT_EQ(lowered.shared_bytes(), 0);
  EXPECT_THAT(lowered.text(), HasSubstr(") = exp(W(k, j))"));
}

TEST(Fusion, SiblingReductionsShareALoop) {
  const Lowered lowered(
      program_from("input X: f32[512, 4096]; index i < 512, j < 4096; a(i) = sum(j, X(i, j)); b(i) "
                   "= max_over(j, X(i, j)); output a, b"));
  EXPECT_EQ(lowered.passes(), 1);
  EXPECT_EQ(lowered.compute("b").reduction.components.size(), 2);
}

TEST(Fusion, ARecomputedReductionKeepsItsOwnLoop) {
  const std::string text =
      "input X: f32[512, 4096]; index i < 512, j < 4096; recompute s(i) = sum(j, X(i, j));"
      "a(i) = exp(s(i)); b(i) = sum(j, X(i, j)); output a, b";
  EXPECT_EQ(Lowered(program_from(replaced(text, "recompute ", ""))).passes(), 1);
  const Lowered lowered(program_from(text));
  for (const char* name : {"a", "b"})
    EXPECT_EQ(lowered.compute(name).reduction.components.size(), 1) << lowered.text();
}

TEST(Fusion, AnOutputThatIsAlsoReadIsWrittenOnTheWay) {
  const Lowered lowered(program_from(replaced(sample("add_layernorm"), "output Y", "output Y, S")));
  EXPECT_EQ(lowered.passes(), 1) << lowered.outline();
}

TEST(Fusion, BordersHaveCodeOfTheirOwn) {
  for (const char* neighbour :
       {"u((i + 1) % N, (j - 1) % N)", "u(min(i + 1, N - 1), max(j - 1, 0))",
        "where(i < N - 1 && j > 0, u(i + 1, j - 1), 0)"}) {
    const Lowered lowered(program_from(
        std::string("size N = 500; input u: f32[N, N]; index i < N, j < N; v(i, j) = u(i, j) + ") +
        neighbour + "; output v"));
    EXPECT_THAT(lowered.outline(), HasSubstr("v for border { v }"));
    EXPECT_THAT(lowered.text(), HasSubstr("v(i, j) = u(i, j) + u(i + 1, j - 1)\n"));
  }
}

TEST(Fusion, AContractionsRouteFollowsItsShapes) {
  const auto vector_axis = [](const std::string& text, const std::string& name,
                              const Sizes& sizes = {}) {
    const Lowered lowered(program_from(text), "", sizes);
    return lowered.compute(name).axes.at(lowered.compute(name).vector_axis).name;
  };
  EXPECT_EQ(vector_axis(sample("matmul"), "C"), "j");
  EXPECT_EQ(vector_axis(sample("gemv"), "y"), "k");
  EXPECT_EQ(vector_axis(sample("matmul"), "C", {{"N", 1}}), "k");
  const std::string doubles = replaced(sample("matmul"), "f32", "f64");
  EXPECT_EQ(vector_axis(doubles, "C", {{"M", 1400}, {"K", 770}, {"N", 1}}), "k");
  EXPECT_EQ(vector_axis(replaced(replaced(doubles, "A(i, k)", "A(k, i)"), "[M, K]", "[K, M]"), "C",
                        {{"M", 88}, {"K", 1140}, {"N", 2396}}),
            "j");
  EXPECT_EQ(vector_axis("input X: f32[99, 128]; input F: f32[20, 128]; index t < 80, r < 20, c < "
                        "128; Y(t, c) = sum(r, X(t + r, c) * F(r, c)); output Y",
                        "Y"),
            "c");
  EXPECT_THAT(Lowered(program_from(sample("gemv_int8"))).text(), Not(HasSubstr("packed")));
}

TEST(Fusion, WeightsPickedByALoadedIndexArePacked) {
  const std::string experts =
      "input W: f32[8, 256, 256]; input pick: i32[16]; index k < 256, n < 256;";
  for (const char* use : {"input X: f32[16, 64, 256]; index b < 16, t < 64; Y(b, t, n) = sum(k, "
                          "X(b, t, k) * W(pick(b), k, n)); output Y",
                          "input X: f32[1024, 256]; index t < 1024; Y(t, n) = sum(k, X(t, k) * "
                          "W(pick(t / 64), k, n)); output Y"}) {
    const Lowered lowered(program_from(experts + use));
    EXPECT_THAT(lowered.outline(), HasSubstr("W.packed Y"));
    EXPECT_THAT(lowered.text(), HasSubstr("tile 6"));
  }
  const Program ragged = program_from(
      "size T = 150; input W: f32[3, 40, 33]; input pick: i32[(T + 31) / 32]; input X: f32[T, 40]; "
      "index t < T, k < 40, n < 33;"
      "Y(t, n) = sum(k, X(t, k) * W(pick(t / 32), k, n)); output Y");
  const Array w = small_integers(f32, {3, 40, 33});
  const Array pick = array_of(i32, {5}, Numbers{2, 0, 1, 1, 2});
  const Array x = small_integers(f32, {150, 40}, 1);
  EXPECT_EQ(mismatch(kernel_for(ragged), ragged, {w, pick, x}, std::vector<std::int64_t>{150}), "");
}

TEST(Fusion, LoadedBoundsTrimLoops) {
  const Lowered sparse(
      program_from("size R = 999, Z = 9999; input start: i32[R + 1]; input column: i32[Z]; input "
                   "value: f32[Z]; input x: f32[R]; index r < R, z < Z;"
                   "y(r) = sum(z, where(start(r) <= z && z < start(r + 1), value(z) * "
                   "x(column(z)), 0)); output y"));
  EXPECT_THAT(sparse.text(),
              ::testing::ContainsRegex("trimmed to .*start\\(r\\).*start\\(r \\+ 1\\)"));
  EXPECT_EQ(sparse.compute("y").axes[0].tile, 1);

  const Lowered decode(
      program_from("input q: f32[12, 64]; input K: f32[12, 8192, 64]; input V: f32[12, 8192, 64]; "
                   "input filled: i64[];"
                   "index h < 12, j < 8192, d < 64; S(h, j) = where(j < filled(), sum(d, q(h, d) * "
                   "K(h, j, d)), -inf);"
                   "E(h, j) = exp(S(h, j) - max_over(j, S(h, j))); O(h, d) = sum(j, E(h, j) * V(h, "
                   "j, d)) / sum(j, E(h, j)); output O"));
  EXPECT_TRUE(contains(decode.compute("S").axes[1].range.end, ir::Op::load)) << decode.text();
}

TEST(Fusion, ALongReductionWithFewResultsIsSplit) {
  const Lowered lowered(
      program_from("input x: f32[10000000]; index i < 10000000; s() = sum(i, x(i)); output s"));
  EXPECT_EQ(lowered.outline(), "parallel part { s } s");
}

TEST(Fusion, ALongScanIsSplitToo) {
  const Program program = program_from(
      "size N = 1000000; input x: f32[N]; index i < N; y(i) = cumsum(i, x(i)); output y");
  EXPECT_EQ(Lowered(program).outline(), "parallel part { y } y parallel part { y }");
  for (const std::int64_t length : {0, 70, 5003}) {
    EXPECT_EQ(mismatch(kernel_for(program), program, {small_integers(f32, {length})}, {&length, 1}),
              "");
  }
}

TEST(Fusion, OneLongQueryIsSharedAmongThreads) {
  const Lowered lowered(program_from(
      "input q: f32[64]; input K: f32[99999, 64]; input V: f32[99999, 64]; index j < 99999, d < 64;"
      "S(j) = sum(d, q(d) * K(j, d)); E(j) = exp(S(j) - max_over(j, S(j))); O(d) = sum(j, E(j) * "
      "V(j, d)) / sum(j, E(j)); output O"));
  EXPECT_THAT(lowered.outline(),
              AllOf(HasSubstr("parallel j.0 { S }"), HasSubstr("parallel part {")))
      << lowered.text();
}

TEST(Fusion, TemporariesShareTheWorkspace) {
  std::string text = "input T0: f32[512, 512]; index i < 512, j < 512, k < 512;";
  for (int n = 1; n <= 6; ++n)
    text += "T" + std::to_string(n) + "(i, j) = sum(k, T0(i, k) * T" + std::to_string(n - 1) +
            "(j, k));";
  const Lowered lowered(
      program_from(text + "output T6"),
      "T1.in_memory()\nT2.in_memory()\nT3.in_memory()\nT4.in_memory()\nT5.in_memory()");
  EXPECT_EQ(lowered.passes(), 6);
  EXPECT_LT(lowered.shared_bytes(), 3 * kMegabyte);
}

TEST(Fusion, ConstantsArePackedWhenBound) {
  const Lowered lowered(program_from(replaced(sample("matmul"), "input B", "input const B")));
  EXPECT_THAT(lowered.text(), AllOf(HasSubstr("constant B.packed"), Not(HasSubstr("constant B:"))));
  EXPECT_THAT(lowered.outline(), Not(HasSubstr("packed")));
}

TEST(Fusion, AScatterInPlaceWritesOnlyItsRow) {
  const Lowered lowered(
      program_from("input Keys: f32[4096, 64]; input row: f32[64]; input at: i32[]; index d < 64;"
                   "Next = scatter(Keys, {at(), d}, row(d)); output Next in Keys"));
  EXPECT_EQ(lowered.outline(), "Next.check Next");
}

}  // namespace
}  // namespace kiln::testing
