// Operations, bytes and reasons, against counts made on paper.
#include "tests/explain/support.h"

namespace kiln::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::vector<Group> groups_of(const std::string& text, const std::string& schedule = "") {
  return profile_of(counted(parse(text), schedule)).groups;
}

Group only_group(const Explanation& explanation) {
  EXPECT_EQ(explanation.groups().size(), 1) << explanation;
  return profile_of(explanation).groups.at(0);
}

struct OnPaper {
  std::string name;
  std::string text;
  double operations;
  double bytes;
};

TEST(Counts, MatchThoseOnPaper) {
  const std::vector<OnPaper> cases = {
      {"a product",
       "input A: f32[30, 50]\ninput B: f32[50, 70]\nindex i < 30, j < 70, k < 50\n"
       "y(i, j) = sum(k, A(i, k) * B(k, j))",
       2 * 30 * 50 * 70, 4 * (30 * 50 + 50 * 70 + 30 * 70)},
      {"narrow operands, and an epilogue once for each result",
       "input W: i8[40, 64]\ninput x: bf16[64]\ninput s: f32[40]\nindex i < 40, k < 64\n"
       "y(i) = cast(f16, sum(k, W(i, k) * x(k)) * s(i))",
       2 * 40 * 64 + 40, 40 * 64 + 2 * 64 + 4 * 40 + 2 * 40},
      {"an operand that does not move with every index",
       "input W: f32[40, 64]\ninput x: f32[64]\nindex i < 40, k < 64\n"
       "y(i) = sum(k, W(i, k) * exp(x(k)))",
       2 * 40 * 64 + 20 * 64, 4 * (40 * 64 + 64 + 40)},
      {"a triangle",
       "input L: f64[100, 100]\ninput x: f64[100]\nindex i < 100, k < 100\n"
       "y(i) = sum(k, where(k <= i, L(i, k) * x(k), 0))",
       2 * 5050, 8 * (5050 + 100 + 100)},
      {"a band of 8",
       "input x: f32[100]\nindex i < 100, k < 100\ny(i) = sum(k, where(k <= i && k > i - 8, x(k), "
       "0))",
       8 * 100 - 28, 4 * 200},
      {"a stencil, which reads each element once",
       "input x: f32[20, 66]\nindex i < 20, j < 64\ny(i, j) = (x(i, j) + x(i, j + 1) + x(i, j + "
       "2)) / 3",
       3 * 20 * 64, 4 * (20 * 66 + 20 * 64)},
      {"a convolution with a stride",
       "input x: f32[8, 201]\ninput w: f32[8, 3]\nindex i < 100, c < 8, t < 3\n"
       "y(i) = sum({c, t}, x(c, 2 * i + t) * w(c, t))",
       2 * 100 * 8 * 3, 4 * (8 * 201 + 8 * 3 + 100)},
      {"every third element of a slice", "input x: f32[1000]\nindex i < 50\ny(i) = -x(3 * i + 7)",
       50, 4 * (50 + 50)},
      {"a diagonal", "input x: f32[90, 90]\nindex i < 90\ny(i) = x(i, i)", 0, 4 * (90 + 90)},
      {"a gather of few rows",
       "input T: f32[5000, 16]\ninput at: i32[10]\nindex i < 10, d < 16\ny(i, d) = T(at(i), d) * 2",
       160, 4 * (160 + 10 + 160)},
      {"a gather from a small table",
       "input T: f32[256]\ninput at: u8[9000]\nindex i < 9000\ny(i) = T(at(i))", 0,
       4 * 256 + 9000 + 4 * 9000},
      {"two halves, each under its guard",
       "input a: f32[30]\ninput b: f32[70]\nindex i < 100\ny(i) = where(i < 30, cos(a(i)), b(i - "
       "30) + 1)",
       30 * 30 + 70, 4 * (100 + 100)},
      {"a producer of which only part is needed",
       "input x: f32[1000]\nindex i < 1000, j < 10\nt(i) = sin(x(i))\ny(j) = t(j + 5) + 1", 10 * 31,
       4 * (10 + 10)},
      {"a scan", "input x: f32[7, 100]\nindex i < 7, k < 100\ny(i, k) = cumsum(k, x(i, k))", 700,
       4 * 1400},
      {"a sort", "input x: f32[7, 100]\nindex i < 7, k < 100\ny(i, k) = sort(k, x(i, k))", 700 * 7,
       4 * 1400},
      {"the least four", "input x: f32[100]\nindex r < 4, k < 100\ny(r) = argsort({r, k}, x(k))",
       4 * 2 + 96, 4 * 100 + 8 * 4},
      {"nothing", "input x: f32[0]\nindex i < 3, k < 0\ny(i) = sum(k, x(k))", 0, 12},
  };
  for (const OnPaper& paper : cases) {
    SCOPED_TRACE(paper.name);
    double operations = 0;
    double bytes = 0;
    for (const Group& group : groups_of(paper.text + "\noutput y\n")) {
      operations += group.operations;
      for (const auto* accesses : {&group.reads, &group.writes}) {
        for (const auto& access : *accesses)
          bytes += access.tensor.starts_with("y.") ? 0 : access.bytes;
      }
    }
    EXPECT_EQ(operations, paper.operations);
    EXPECT_EQ(bytes, paper.bytes);
  }
}

TEST(Counts, OfTheSuitesThreeKinds) {
  const Group product = only_group(counted(sample("matmul")));
  EXPECT_EQ(product.operations, 2.0 * 1024 * 1024 * 1024);
  EXPECT_EQ(product.bytes, 3 * 4 * 1024 * 1024);
  EXPECT_EQ(product.repeated_operations, 0);

  const Group gemv = only_group(counted(sample("gemv")));
  EXPECT_EQ(gemv.operations, 2 * 8192 * 4096);
  EXPECT_EQ(gemv.bytes, 4 * (8192 * 4096 + 4096 + 8192));

  const Explanation::Group tiny = counted(sample("tiny_add")).groups().at(0);
  EXPECT_EQ(tiny.operations, 16);
  EXPECT_EQ(tiny.bytes, 3 * 4 * 16);
  EXPECT_EQ(tiny.intensity(), 1.0 / 12);
}

TEST(Counts, ACausalMaskReachesBackToTheScores) {
  const double length = 2048;
  const double pairs = 12 * length * (length + 1) / 2;
  const double rows = 12 * length;
  // For a pair: two products, the scale, the maximum, the difference, exp and the total.
  const double of_pairs = pairs * (4 * 64 + 1 + 1 + 1 + 20 + 1);
  const Group group = only_group(counted(sample("attention"), "", {{"T", 2048}}));
  EXPECT_GT(group.operations, of_pairs);
  EXPECT_LT(group.operations, of_pairs + 4 * rows * 64);
  EXPECT_EQ(group.bytes, 4 * 4 * rows * 64);
  EXPECT_THAT(group.tensors,
              ::testing::UnorderedElementsAre("Dot", "S", "top", "E", "total", "P", "O"));
  EXPECT_GT(group.repeated_operations, 0);
  EXPECT_LT(group.repeated_operations, 0.5 * group.operations);
}

TEST(Counts, AScatterInPlaceMovesOnlyWhatItWrites) {
  const Group group = only_group(
      counted(parse("input K: f32[4096, 64]\ninput row: f32[64]\ninput at: i32[]\nindex d < 64\n"
                    "N = scatter_add(K, {at(), d}, row(d))\noutput N in K\n")));
  EXPECT_EQ(group.operations, 64);
  EXPECT_EQ(group.bytes, 4 + 3 * 4 * 64);
}

const std::string kBlur =
    "input x: f32[1026]\nindex i < 1026, j < 1024\n"
    "t(i) = exp(x(i))\ny(j) = t(j) + t(j + 1) + t(j + 2)\noutput y\n";

TEST(Counts, RecomputationIsToldApartFromTheLeastWork) {
  const double least = 20 * 1026 + 2 * 1024;
  const Group inlined = only_group(counted(parse(kBlur), "t.inlined()"));
  EXPECT_EQ(inlined.operations, least);
  EXPECT_EQ(inlined.repeated_operations, 20 * (3 * 1024 - 1026));
  EXPECT_THAT(inlined.tensors, ElementsAre("t", "y"));

  // Each of 16 blocks computes a border of 2, where the whole has one such border.
  const Group fused = only_group(counted(parse(kBlur), "y.block(j, 64)\nt.fuse_into(y, at=j)"));
  EXPECT_EQ(fused.operations, least);
  EXPECT_EQ(fused.repeated_operations, 20 * 2 * 15);
  EXPECT_EQ(fused.bytes, 4 * (1026 + 1024));

  const std::vector<Group> apart = groups_of(kBlur, "t.in_memory()");
  ASSERT_EQ(apart.size(), 2);
  EXPECT_EQ(apart[0].operations + apart[1].operations, least);
  EXPECT_EQ(apart[0].repeated_operations + apart[1].repeated_operations, 0);
  EXPECT_EQ(apart[0].bytes + apart[1].bytes, 4 * (3 * 1026 + 1024));
}

TEST(Counts, PackingIsToldApartFromTheLeastBytes) {
  const auto product = [](const std::string& kind, const std::string& schedule) {
    return only_group(counted(
        parse("input A: f32[96, 128]\ninput " + kind +
              " B: f32[128, 64]\nindex i < 96, j < 64, k < 128\n"
              "C(i, j) = sum(k, A(i, k) * B(k, j))\noutput C\n"),
        "C.block(i, 24).block(j, 64).block(k, 128).order(i, j, k).vectorize(j).read_in_place(A)" +
            schedule));
  };
  const Group in_each_block = product("", ".stage(B, at=k)");
  EXPECT_EQ(in_each_block.packed_bytes, 4 * (4 * 128 * 64));
  EXPECT_EQ(in_each_block.bytes, 4 * (96 * 128 + 128 * 64 + 96 * 64));
  EXPECT_EQ(product("", ".stage_once(B)").packed_bytes, 4 * 128 * 64);
  EXPECT_EQ(product("const", ".stage_once(B)").packed_bytes, 0);
}

TEST(Reasons, AreThePlannersOwn) {
  const std::vector<Group> placed = groups_of(kBlur, "t.in_memory()");
  EXPECT_EQ(placed.at(0).why_apart, "The schedule places t in memory.");
  EXPECT_EQ(placed.at(1).why_apart, "");

  EXPECT_THAT(groups_of("input B: f32[99]\ninput at: i32[9]\nindex i < 9, j < 99\n"
                        "S = scatter(B, {at(i)}, 1.0)\ny(j) = S(j) + 1\noutput y\n")
                  .at(1)
                  .why_apart,
              HasSubstr("S is a scatter"));

  // Each block of the second product needs all of the first.
  EXPECT_THAT(groups_of("input A: f32[512, 512]\nindex i < 512, j < 512, k < 512\n"
                        "P(i, j) = sum(k, A(i, k) * A(k, j))\n"
                        "Q(i, j) = sum(k, P(i, k) * P(k, j))\noutput Q\n")
                  .at(0)
                  .why_apart,
              AllOf(HasSubstr(" P "), HasSubstr(" Q"), HasSubstr("cost model")));

  EXPECT_THAT(groups_of("input B: f32[99]\ninput at: i32[9]\ninput x: f32[9]\nindex i < 9\n"
                        "t(i) = cumsum(i, x(i))\nS = scatter(B, {at(i)}, t(i))\noutput S\n")
                  .at(0)
                  .why_apart,
              HasSubstr("t is read by the scatter S"));
}

TEST(Reasons, ATensorJoinsOnlyOneOfItsReaders) {
  const std::vector<Group> groups = groups_of(
      "input x: f32[64, 64]\nindex i < 64, j < 64\nt(i, j) = exp(x(i, j))\n"
      "rows(i) = sum(j, t(i, j))\ncolumns(j) = sum(i, t(i, j) * rows(i))\noutput columns\n",
      "t.fuse_into(rows)\nrows.in_memory()");
  EXPECT_EQ(groups.at(0).why_apart,
            "t is fused into rows and can join only one group, so columns reads it from memory. "
            "The schedule places rows in memory.");
}

TEST(Counts, AForeignTargetHasCodeButNoTimes) {
  const Explanation explanation = counted(parse(kBlur));
  EXPECT_EQ(explanation.seconds(), std::nullopt);
  EXPECT_FALSE(profile_of(explanation).ceilings);
  EXPECT_FALSE(explanation.groups().at(0).verdict);
  EXPECT_EQ(explanation.workspace_bytes(), std::nullopt);
  EXPECT_THAT(to_string(explanation), HasSubstr("cannot run"));
  EXPECT_THAT(explanation.assembly(), HasSubstr("kiln_run"));
}

}  // namespace
}  // namespace kiln::testing
