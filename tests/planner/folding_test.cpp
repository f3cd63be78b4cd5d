// What is computed when constants are bound, and what is kept of them.
#include <gmock/gmock.h>

#include "dsl/ir_of.h"
#include "graph/tied_weights.h"
#include "tests/programs/compiling.h"

namespace kiln::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::UnorderedElementsAre;

// Such as "f32[16, 128, 16]", for each buffer that binding leaves for the calls.
std::vector<std::string> kept_by(const Lowered& lowered) {
  std::vector<std::string> kept;
  for (const tile::Buffer& buffer : lowered.module().buffers) {
    if (buffer.space != tile::Space::constant) continue;
    std::vector<std::int64_t> shape;
    for (const ir::Expr& extent : buffer.shape) shape.push_back(as_integer(extent).value());
    kept.push_back(std::string(to_string(buffer.type)) + to_string(Dims(shape)));
  }
  return kept;
}

bool calls_use(const Lowered& lowered, ir::Op op) {
  return !graph::find_all(op, tile::expressions_in(lowered.module().run)).empty();
}

Program product(const std::string& inputs, const std::string& weight) {
  return program_from("size M = 64, K = 128, N = 256; input X: f32[M, K];" + inputs +
                      "; index i < M, j < N, k < K, r < 16; Y(i, j) = sum(k, X(i, k) * (" + weight +
                      ")); output Y");
}

constexpr const char* kPanels = "f32[16, 128, 16]";
constexpr const char* kFactors = "input const A: f32[K, 16], const B: f32[16, N]";

TEST(Folding, LeavesOnlyTheSumOfWeightsAndTheirUpdate) {
  const Program program = product(std::string(kFactors) + ", const W: f32[K, N]",
                                  "W(k, j) + 0.5 * sum(r, A(k, r) * B(r, j))");
  for (const std::int64_t rows : {1, 7, 64}) {
    const Lowered lowered(program, "", {{"M", rows}});
    EXPECT_THAT(kept_by(lowered), ElementsAre(kPanels)) << lowered.text();
    EXPECT_EQ(lowered.passes(), 1);
    EXPECT_EQ(lowered.shared_bytes(), 0);
  }
}

TEST(Folding, DoesNotMakeCallsReadMore) {
  const Sizes large = {{"K", 2048}, {"N", 2048}};
  const Lowered outer(product(kFactors, "sum(r, A(k, r) * B(r, j))"), "", large);
  EXPECT_THAT(kept_by(outer), Not(::testing::Contains(HasSubstr("[128, 2048, 16]"))));
  const Lowered broadcast(product("input const S: f32[N]", "exp(S(j)) + k"));
  EXPECT_THAT(kept_by(broadcast), ElementsAre("f32[256]"));
  for (const std::int64_t rows : {1, 7, 16, 128, 2000}) {
    const Lowered halves(product("input const H: f16[N, K]", "H(j, k)"), "", {{"M", rows}});
    EXPECT_THAT(kept_by(halves), ElementsAre("f16[16, 128, 16]")) << rows;
    const Lowered nibbles(product("input const Q: i8[K / 2, N], const S: f32[K / 32, N]",
                                  "((Q(k / 2, j) >> k % 2 * 4) & 15) * S(k / 32, j)"),
                          "", {{"M", rows}});
    EXPECT_THAT(kept_by(nibbles), UnorderedElementsAre("i8[16, 64, 16]", "f32[16, 4, 16]")) << rows;
  }
}

TEST(Folding, TakesPartsOfAnExpression) {
  const Lowered lowered(program_from(
      "input X: f32[64, 49], const mean: f32[64], const var: f32[64]; index c < 64, p < 49;"
      "Y(c, p) = (X(c, p) - mean(c)) / sqrt(var(c) + 0.001); output Y"));
  EXPECT_FALSE(calls_use(lowered, ir::Op::sqrt));
  EXPECT_THAT(kept_by(lowered), ElementsAre("f32[64]", "f32[64]"));
}

constexpr const char* kRotation =
    "input X: f32[32], at: i32[], GAIN: f32[32]; index t < 512, d < 32;"
    "C(t, d) = cos(t * exp(-0.1 * d)); Y(d) = X(d) * gain(d) * C(at(), d); output Y";

TEST(Folding, KeepsATableOfWhichCallsReadARow) {
  const Lowered lowered(program_from(replaced(kRotation, "GAIN", "const gain")));
  EXPECT_FALSE(calls_use(lowered, ir::Op::cos));
  EXPECT_THAT(kept_by(lowered), UnorderedElementsAre("f32[512, 32]", "f32[32]"));
}

TEST(Folding, NeedsAConstantInput) {
  EXPECT_THAT(kept_by(Lowered(program_from(replaced(kRotation, "GAIN", "gain")))), IsEmpty());
}

TEST(Folding, YieldsToASchedule) {
  const Program program = program_from(
      "input X: f32[64], const W: f32[64, 100]; index i < 64, k < 100;"
      "S(i) = sum(k, W(i, k)); Y(i) = X(i) * S(i); output Y");
  EXPECT_THAT(kept_by(Lowered(program)), ElementsAre("f32[64]"));
  EXPECT_THAT(kept_by(Lowered(program, "S.in_memory()")), ElementsAre("f32[64]"));
  EXPECT_THAT(kept_by(Lowered(program, "S.fuse_into(Y)")), Not(ElementsAre("f32[64]")));
}

// Release 0.1 stored such schedules, when a wide copy was the operand.
TEST(Folding, LetsNarrowWeightsBeStagedForAFewRows) {
  for (const char* weight : {"H(k, j)", "H(k + 1, j)", "where(k < 100, H(k + 29, j), 0)"}) {
    for (const char* verb : {"Y.stage(H)", "Y.stage_once(H)"})
      EXPECT_NO_THROW(Lowered(product("input const H: f16[K + 1, N]", weight), verb, {{"M", 7}}));
  }
}

TEST(Panels, DependOnNeitherTheRowsNorTheTile) {
  for (const Program& program : {product("input const W: f32[K, N]", "W(k, j)"),
                                 product("input const W: f32[N, K]", "W(j, k)")}) {
    for (const std::int64_t rows : {1, 2, 7, 32, 512})
      EXPECT_THAT(kept_by(Lowered(program, "", {{"M", rows}})), ElementsAre(kPanels)) << rows;
    for (const char* verbs : {"tile(j, 24)", "tile(j, 8)", "stage(W)", "read_in_place(W)"}) {
      EXPECT_THAT(kept_by(Lowered(program, std::string("Y.vectorize(j).") + verbs)),
                  ElementsAre(kPanels));
    }
  }
}

TEST(Panels, HoldWeightsThatAreOnlyPickedInACall) {
  const std::string inputs = "input pick: i32[M], const W: f32[4, K, N]";
  for (const char* position : {"pick(0)", "pick(i / 32)", "pick(i)"}) {
    const Lowered lowered(product(inputs, "W(" + std::string(position) + ", k, j)"));
    EXPECT_THAT(kept_by(lowered), ElementsAre("f32[4, 16, 128, 16]")) << position;
    EXPECT_THAT(lowered.outline(), Not(HasSubstr("packed"))) << position;
  }
}

Program tied(const std::string& inputs, const std::string& weight) {
  return program_from("input token: i32[], const E: f32[256, 128]" + inputs +
                      "; index v < 256, k < 128; X(k) = tanh(E(token(), k)); W(k, v) = " + weight +
                      "; Y(v) = sum(k, X(k) * W(k, v)); output Y");
}

TEST(TiedWeights, AreGatheredFromTheProductsPanels) {
  EXPECT_THAT(kept_by(Lowered(tied("", "E(v, k)"))), ElementsAre(kPanels));
  // Binding finds that these two are equal, if they are.
  EXPECT_THAT(kept_by(Lowered(tied(", const H: f32[128, 256]", "H(k, v)"))),
              ElementsAre(kPanels, kPanels));
}

TEST(TiedWeights, AreFoundInTheProgram) {
  const auto found = [](const Program& program) {
    return graph::panel_dimensions(*ir::ir_of(program));
  };
  EXPECT_THAT(found(tied("", "E(v, k)")), ElementsAre(-1, 0));
  EXPECT_THAT(found(tied(", const H: f32[256, 128]", "H(v, k)")), ElementsAre(-1, 0, -1));
  EXPECT_THAT(found(tied(", const H: f32[300, 128]", "H(v, k)")), ElementsAre(-1, -1, -1));
}

}  // namespace
}  // namespace kiln::testing
