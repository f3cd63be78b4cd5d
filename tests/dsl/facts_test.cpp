// Facts about sizes: how they are declared, and what the operations make of them.

#include <gmock/gmock.h>
#include <kiln/facts.h>
#include <kiln/grad.h>
#include <kiln/operations.h>

#include <random>

#include "dsl/ir_of.h"
#include "ir/size_proofs.h"
#include "tests/common/thrown.h"
#include "tests/dsl/evaluate.h"

namespace kiln::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

// The facts are on line 2.
Program requiring(const std::string& facts, const std::string& sizes = "P, T, S") {
  return program_of("size " + sizes + ";require " + facts +
                    ";input x: f32[P, T, S];index t < T;y(t) = x(0, t, 0);output y");
}

std::string refusal(const std::string& facts, const std::string& sizes = "P, T, S") {
  return thrown(ErrorCode::program, [&] { requiring(facts, sizes); });
}

std::string fingerprint_of(const Program& program) { return ir::fingerprint(*ir::ir_of(program)); }

std::string shape_of(const Tensor& input, const Tensor& result) {
  const auto program = ir::ir_of(Program({input}, {result}));
  std::string text;
  for (const ir::Expr& extent : program->tensors.back().shape)
    text += (text.empty() ? "" : ", ") + size_text(extent, program->sizes);
  return text;
}

TEST(Facts, PrintAndParseBack) {
  for (const char* facts :
       {"T <= 512", "1 <= T, T < 9", "(P + T) * 2 <= S && T > 0", "S == T * 64, P != 3",
        "T % 4 == 0, S % P == 0", "-T >= -3", "T <= min(S, 8)", "true"}) {
    const Program program = requiring(facts);
    EXPECT_TRUE(parse(to_string(program)) == program) << to_string(program);
  }
  EXPECT_THAT(to_string(requiring("T >= 1, T >= 1, S % P == 0")),
              HasSubstr("\nrequire T >= 1\nrequire P >= 1\nrequire S % P == 0\ninput"));
}

TEST(Facts, AreInTheFingerprintInAnyOrder) {
  EXPECT_EQ(fingerprint_of(requiring("T <= 8, S >= 2")),
            fingerprint_of(requiring("2 <= S, 8 >= T")));
  EXPECT_NE(fingerprint_of(requiring("T <= 8")), fingerprint_of(requiring("T <= 9")));
  EXPECT_NE(fingerprint_of(requiring("T <= 8")), fingerprint_of(requiring("S <= 8")));
  EXPECT_EQ(fingerprint_of(requiring("1 < 2")), fingerprint_of(requiring("U <= 8", "P, T, S, U")));
}

TEST(Facts, LeaveTheWordFreeAsAName) {
  for (const char* text :
       {"input x: f32[3];index i < 3;require(i) = x(i);output require",
        "size require;require require > 0;input x: f32[require];y() = x(0);output y",
        "input x: f32[3];require = scatter(x, {0}, 1);output require"}) {
    const Program program = program_of(text);
    EXPECT_TRUE(parse(to_string(program)) == program) << text;
  }
}

TEST(Facts, MustCompareSizes) {
  EXPECT_THAT(refusal("T"), HasSubstr("test.kiln:2:9: a fact must compare sizes"));
  EXPECT_THAT(refusal("T < 3 || T > 9"), HasSubstr("a fact must compare sizes"));
  EXPECT_THAT(refusal("1 <= T <= 512"), HasSubstr("not 1 <= T; write two facts for a chain"));
  EXPECT_THAT(refusal("T <= 1.5"), HasSubstr("integer arithmetic on sizes, not 1.5"));
  EXPECT_THAT(thrown(ErrorCode::syntax, [] { requiring("S = T"); }), HasSubstr("such as '=='"));
  const Index i("i", 4);
  EXPECT_THAT(thrown(ErrorCode::program, [&] { require(i < 2); }),
              AllOf(HasSubstr("facts_test.cpp"), HasSubstr("on sizes, not i")));
}

TEST(Facts, ThatContradictAreRefused) {
  EXPECT_EQ(refusal("P >= 1, T <= 512, T > 600"),
            "test.kiln:2:27: the fact T > 600 contradicts T <= 512, required at test.kiln:2:17");
  for (const char* facts :
       {"S < T, T < S", "S == T, S != T", "T % 4 == 0, T % 2 == 1", "T % 4 == 1, T % 4 == 2",
        "T % 8 == 0, T >= 1, T <= 7", "P + T <= S, S <= 8, P >= 5, T >= 4",
        "S == T * 64, S % 64 == 1", "P * T == 7, P >= 2, T >= 2", "S % P == 0, P == 0"}) {
    EXPECT_THAT(refusal(facts), HasSubstr("contradicts")) << facts;
  }
  for (const char* facts : {"T < 0", "2 < 1", "false", "T % 4 == 4", "2 * T == 7", "T != T"})
    EXPECT_THAT(refusal(facts), HasSubstr("never holds")) << facts;
  EXPECT_THAT(refusal("P + T <= S", "P = 8, T = 3, S = 10"),
              HasSubstr("P + T <= S cannot hold with the declared P = 8, T = 3, S = 10"));

  const Size n("N"), twin("N");
  require(n <= 4);
  require(twin >= 5);
  const Tensor x = input("x", f32, {n, twin});
  EXPECT_THAT(thrown(ErrorCode::program, [&] { Program({x}, {x + 1}); }), HasSubstr("contradicts"));
}

TEST(Facts, BelongToTheirSizeObjects) {
  const Size t("T"), s("S"), other("T");
  const Tensor x = input("x", f32, {t});
  const Tensor y = x + 1;
  const Program before({x}, {y});
  require(y.shape()[0] <= s);
  require(s <= 8);
  EXPECT_THAT(thrown(ErrorCode::program, [&] { require(t >= 2 && t >= 9); }), HasSubstr("T >= 9"));
  EXPECT_THAT(to_string(before), Not(HasSubstr("require")));
  EXPECT_THAT(to_string(Program({x}, {y})),
              HasSubstr("T, S\nrequire T <= S\nrequire S <= 8\ninput"));

  const Tensor z = input("z", f32, {other});
  EXPECT_THAT(to_string(Program({z}, {z + 1})), Not(HasSubstr("require")));
}

TEST(Facts, DecideTheBoundsOfSlices) {
  const Size p("P"), t("T"), s("S");
  const Tensor table = input("table", f32, {512});
  const Tensor cache = input("cache", f32, {s});
  const Tensor x = input("x", f32, {t});
  EXPECT_EQ(shape_of(table, slice(table, {{0, t}})), "min(T, 512)");
  require(p + t <= s);
  require(s <= 512);
  EXPECT_EQ(shape_of(table, slice(table, {{0, t}})), "T");
  EXPECT_EQ(shape_of(cache, slice(cache, {{p, p + t}})), "T");
  require(t >= 1);
  EXPECT_EQ(shape_of(x, slice(x, {{0, 1}})), "1");

  const Program program({x, table}, {x + slice(table, {{0, t}})});
  const SizeValues sizes = {{"P", 0}, {"T", 2}, {"S", 2}};
  EXPECT_THAT(Evaluation(program, {{1, 2}, Numbers(512, 10)}, sizes).output(), ElementsAre(11, 12));
  EXPECT_THAT(
      thrown(ErrorCode::argument,
             [&] { Evaluation(program, {{1, 2}, Numbers(512)}, {{"P", 1}, {"T", 2}, {"S", 2}}); }),
      AllOf(HasSubstr("facts_test.cpp:"),
            HasSubstr("requires P + T <= S, but P is 1 and T is 2 and S is 2")));
}

TEST(Facts, MakeShapesAgree) {
  const Size s("S"), t("T"), p("P"), all("All"), batch("B");
  const Tensor a = input("a", f32, {s});
  const Tensor b = input("b", f32, {t});
  EXPECT_THAT(thrown(ErrorCode::program, [&] { a + b; }), HasSubstr("broadcast"));
  require(s == t && all == p + t && batch == 1);
  const Tensor sum = a + b;
  EXPECT_NO_THROW(Program({a, b}, {sum}, {.in_place = {{sum, b}}}));
  EXPECT_NO_THROW(concat({input("past", f32, {p}), a}) + input("mask", f32, {all}));
  EXPECT_NO_THROW(a + input("one", f32, {batch}));
  EXPECT_ANY_THROW(a + input("past", f32, {p}));
}

TEST(Facts, LetAnAxisBeSplit) {
  const Size n("N"), t("T"), d("D"), h("H"), e("E"), g("G");
  const Tensor x = input("x", f32, {t, n});
  EXPECT_THAT(thrown(ErrorCode::program, [&] { reshape(x, {t, n / 4, 4}); }), HasSubstr("require"));
  require(n % 4 == 0);
  require(n % 6 == 0);
  EXPECT_EQ(shape_of(x, reshape(x, {t, n / 4, 4})), "T, N / 4, 4");
  EXPECT_NO_THROW(reshape(reshape(x, {t, -1, 12}), {t, n}) + x);
  EXPECT_NO_THROW(reshape(x, {t, -1, 2}) + reshape(x, {t, n / 2, 2}));
  EXPECT_ANY_THROW(reshape(x, {t, n / 8, 8}));
  EXPECT_ANY_THROW(reshape(x, {t, -1, 8}));

  require(d == h * 64);
  const Tensor y = input("y", f32, {t, d});
  EXPECT_EQ(shape_of(y, reshape(y, {t, h, -1})), "T, H, 64");
  EXPECT_EQ(shape_of(y, reshape(y, {t, -1, 64})), "T, H, 64");
  EXPECT_NO_THROW(reshape(y, {t, d / 64, 64}));

  require(e % g == 0);
  const Tensor z = input("z", f32, {e});
  const Tensor groups = reshape(z, {g, -1});
  EXPECT_EQ(shape_of(z, groups), "G, E / G");
  EXPECT_THAT(Evaluation(Program({z}, {sum(groups, {.axis = 1})}), {{1, 2, 3, 4, 5, 6}},
                         {{"E", 6}, {"G", 2}})
                  .output(),
              ElementsAre(6, 15));
}

TEST(Facts, PassToGradients) {
  const Size d("D"), h("H");
  require(d == h * 2 && h <= 8);
  const Tensor x = input("x", f32, {d});
  const Tensor loss = sum(exp(sum(reshape(x, {h, 2}), {.axis = 1})));
  const Program program({x}, {loss});
  const auto [forward, backward] = forward_and_backward(program);
  for (const Program& made : {grad(program), forward, backward, Program({x}, grad(loss, {x}))}) {
    EXPECT_THAT(to_string(made), HasSubstr("require D == H * 2\n"));
    EXPECT_TRUE(parse(to_string(made)) == made);
  }
  EXPECT_NO_THROW(reshape(grad(loss, {x})[0], {h, 2}));
}

std::vector<std::int64_t> guessed(const std::string& facts) {
  const auto program = ir::ir_of(requiring(facts));
  return ir::obeying_sizes(program->facts, ir::SizeRanges(3), std::vector<std::int64_t>(3, 512));
}

TEST(Facts, AreObeyedByGuesses) {
  EXPECT_THAT(guessed("T <= 77, S >= 4000, P % 7 == 0"), ElementsAre(511, 77, 4000));
  EXPECT_THAT(guessed("P + T <= S"), ElementsAre(256, 256, 512));
  EXPECT_THAT(guessed("S == T * 64"), ElementsAre(512, 8, 512));
  EXPECT_THAT(guessed("T % 5 == 3, T != 508, P * S == 77, P > 1, S > P"), ElementsAre(7, 503, 11));
}

// Whatever is shown of random facts must be so at every one of a few small sizes that obeys them.
TEST(Facts, AreNeverTakenToSayMoreThanTheyDo) {
  using ir::Op;
  constexpr std::int64_t kSide = 13;
  std::mt19937 random(1);
  const auto term = [&](const auto& self, int depth) -> ir::Expr {
    if (depth == 0 || random() % 3 == 0) {
      return random() % 3 == 0 ? ir::integer(static_cast<int>(random() % 9) - 1)
                               : ir::size(static_cast<int>(random() % 3));
    }
    constexpr std::array kOps = {Op::add, Op::sub, Op::mul, Op::div, Op::mod, Op::min, Op::max};
    const ir::Expr left = self(self, depth - 1);
    return ir::make(kOps[random() % kOps.size()], i64, {left, self(self, depth - 1)});
  };
  for (int trial = 0; trial < 1500 && !HasFailure(); ++trial) {
    std::vector<ir::SizeFact> facts;
    const std::vector<ir::SizeInfo> names = {{"A"}, {"B"}, {"C"}};
    std::string text;
    for (auto count = 1 + (random() % 3); count > 0; --count) {
      constexpr std::array kRelations = {Op::less, Op::less_equal, Op::equal, Op::equal,
                                         Op::not_equal};
      const ir::Expr left = term(term, 2);
      const ir::Expr right = term(term, 1);
      facts.push_back({ir::make(kRelations[random() % 5], boolean, {left, right})});
      text += size_text(facts.back().condition, names) + "; ";
    }
    const ir::Expr a = term(term, 2);
    const ir::Expr b = term(term, 1);
    SCOPED_TRACE(text + size_text(a, names) + " and " + size_text(b, names));
    ir::SizeRanges ranges(3);
    const bool is_empty = narrow(ranges, facts) != nullptr;
    const ir::SizeProver prover(facts, 3);
    const bool is_contradictory = is_empty || prover.is_contradictory();
    const bool equal = prover.equal(a, b);
    const bool never_negative = prover.never_negative(a);
    const ir::Expr decided = prover.decided(a);
    const std::optional<ir::Expr> quotient = prover.quotient(a, b);

    for (std::int64_t n = 0; n < kSide * kSide * kSide; ++n) {
      const std::array sizes = {n % kSide, n / kSide % kSide, n / kSide / kSide};
      const auto value = [&](const ir::Expr& expr) { return evaluate_size(expr, sizes); };
      const auto holds = [&](const ir::SizeFact& fact) {
        const std::int64_t gap = value(fact.condition[1]) - value(fact.condition[0]);
        const Op op = fact.condition->op;
        return op == Op::less         ? gap > 0
               : op == Op::less_equal ? gap >= 0
                                      : (gap == 0) == (op == Op::equal);
      };
      if (!std::ranges::all_of(facts, holds)) continue;
      ASSERT_FALSE(is_contradictory);
      for (std::size_t size = 0; size < 3; ++size) {
        const auto [least, most, multiple] = ranges[size];
        ASSERT_TRUE(least <= sizes[size] && sizes[size] <= most && sizes[size] % multiple == 0);
      }
      ASSERT_TRUE(!equal || value(a) == value(b));
      ASSERT_TRUE(!never_negative || value(a) >= 0);
      ASSERT_EQ(value(decided), value(a));
      ASSERT_TRUE(!quotient || value(*quotient) * value(b) == value(a));
    }
  }
}

}  // namespace
}  // namespace kiln::testing
