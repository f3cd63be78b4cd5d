// Typing, errors, the text form and the C++ front.

#include <gmock/gmock.h>
#include <kiln/operations.h>

#include "dsl/ir_of.h"
#include "support/types.h"
#include "tests/common/thrown.h"
#include "tests/dsl/evaluate.h"

namespace kiln::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

// A vector of each type, named after it. The definition that follows is on line 2.
const std::string kPrelude =
    "size N;input F64: f64[N], F32: f32[N], F16: f16[N], BF16: bf16[N], I64: i64[N], I32: i32[N], "
    "I16: i16[N], U8: u8[N], B: bool[N];index i < N, k < N;";

Program pointwise(const std::string& text) {
  return program_of(kPrelude + "y(i) = " + text + ";output y");
}
std::string fingerprint_of(const Program& program) { return ir::fingerprint(*ir::ir_of(program)); }

std::string refusal(const std::string& text, ErrorCode code = ErrorCode::program) {
  return thrown(code, [&] { program_of(text); });
}

void expect_round_trip(const Program& program) {
  const std::string text = to_string(program);
  EXPECT_TRUE(parse(text) == program) << text;
}

TEST(Typing, GivesEachExpressionItsType) {
  const std::vector<std::pair<std::string, DType>> cases = {
      {"U8(N - 1 - i)", u8},
      {"U8(i) + U8(i)", i32},
      {"B(i) + B(i)", i32},
      {"B(i) & B(i)", i32},
      {"-U8(i)", i32},
      {"F16(i) * BF16(i)", f32},
      {"I64(i) * F16(i)", f32},
      {"F32(i) + F64(i)", f64},
      {"I32(i) + I64(i)", i64},
      {"I32(i) << I64(i)", i32},
      {"1 << i", i64},
      {"I16(i) * 0.5", f32},
      {"exp(I64(i))", f32},
      {"floor(I16(i))", i32},
      {"relu(U8(i))", i32},
      {"1", i32},
      {"1.0", f32},
      {"i + 1", i64},
      {"1.0 / N", f32},
      {"F64(i) * (1.0 / N)", f64},
      {"true", boolean},
      {"F32(i) < 1", boolean},
      {"!U8(i)", boolean},
      {"isnan(I32(i))", boolean},
      {"cast(bf16, F64(i))", bf16},
      {"cast(i64, 3000000000)", i64},
      {"where(i > 0, U8(i), 0)", u8},
      {"where(i > 0, -inf, F16(i))", f16},
      {"where(i > 0, U8(i), where(i > 1, 0, 255))", u8},
      {"where(i > 0, U8(i), -1)", i32},
      {"where(i > 0, U8(i), 0.5)", f32},
      {"where(i > 0, U8(i), I16(i))", i32},
      {"where(i > 0, true, B(i))", boolean},
      {"where(B(i), 1, 0)", i32},
      {"sum(k, U8(k))", i64},
      {"prod(k, I32(k))", i64},
      {"cumsum(i, B(i))", i64},
      {"sum(k, F16(k))", f32},
      {"max_over(k, U8(k))", i32},
      {"argmin(k, F64(k))", i64},
      {"any(k, F32(k))", boolean},
      {"reduce(k, {F64(k), 1.0}, {0, 0}, (p, q) -> {p[0] + q[0], p[1] + q[1]})[1]", f64},
  };
  for (const auto& [text, type] : cases) {
    const Program program = pointwise(text);
    EXPECT_EQ(to_string(program.outputs()[0].type), to_string(type)) << text;
    expect_round_trip(program);
  }
}

TEST(Typing, SpellingsOfOneComputationElaborateAlike) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"F32(i) * 2", "F32(i) * 2.0"},
      {"F64(i) / sqrt(2)", "F64(i) / sqrt(cast(f64, 2))"},
      {"F64(i) * (0.1 * i)", "F64(i) * (cast(f64, 0.1) * cast(f64, i))"},
      {"F64(i) * (0.1 * I32(i))", "F64(i) * (cast(f64, 0.1) * I32(i))"},
      {"F32(i) > 1", "1 < F32(i)"},
      {"relu(F32(i))", "max(F32(i), 0)"},
      {"sigmoid(F32(i))", "1 / (1 + exp(-F32(i)))"},
      {"pow(F32(i), 2)", "F32(i) * F32(i)"},
      {"sum(k, U8(k))", "sum(k, cast(i64, U8(k)))"},
      {"where(B(i), F16(i), 0.1) * 2", "where(B(i), cast(f32, F16(i)), 0.1) * 2"},
      {"i + 2 * 3 << 1 & 7 | i ^ 1", "(((i + 6) << 1) & 7) | (i ^ 1)"},
      {"i < 1 == i > 2 || !B(i) && B(i)", "((i < 1) == (i > 2)) || ((!B(i)) && B(i))"},
      {"i - 1 - N / 2 / 0x10", "(i - 1) - ((N / 2) / 16)"},
  };
  for (const auto& [a, b] : cases) EXPECT_TRUE(pointwise(a) == pointwise(b)) << a;
}

TEST(Errors, NameThePlaceAndTheCause) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"y(i) = z(i)", "4:8: unknown name z"},
      {"y(i) = F32(k)", "4:1: the index k is unbound in y"},
      {"y(i) = F32(i, i)", "4:8: F32 is f32[N], so a position in it has 1 part, not 2"},
      {"y(i) = F32(i * 0.5)", "a position in F32 must be an integer, but i * 0.5 is f32"},
      {"y(i) = F32", "F32 is a tensor, so it must be read at a position"},
      {"y(i) = N(i)", "N, declared on line 1, is not a tensor or a function"},
      {"y(i) = y(i - 1)", "y is used in its own definition"},
      {"y(i) = F32(i) & 1", "4:15: '&' needs integers, but an operand is f32"},
      {"y(i) = I32(i) + 3000000000", "the literal 3000000000 does not fit in i32"},
      {"y(i) = U8(i) < -3000000000", "the literal -3000000000 does not fit in i32"},
      {"y(i) = 3000000000", "the literal 3000000000 does not fit in i32"},
      {"y(i) = min(i)", "min takes 2 arguments, not 1"},
      {"y(i) = exp()", "exp takes 1 argument, not 0"},
      {"y(i) = sum(N, 1)", "N is not an index"},
      {"y(i) = sum({k, k}, 1)", "sum lists the index k twice"},
      {"y(i) = cumsum({i, k}, 1)", "cumsum runs along one index, not 2"},
      {"y() = cumsum(k, F32(k))", "the index k is unbound in y"},
      {"y(i + 1) = 0", "y must be defined at plain indices, not at i + 1"},
      {"y(i, i) = 0", "y is defined at the index i twice"},
      {"F32(i) = 0", "4:1: F32 is already declared, on line 2"},
      {"index j < i", "the extent of j must be integer arithmetic on sizes, not i"},
      {"input x: f32[N * 0.5]", "the extent of x must be integer arithmetic on sizes, not N * 0.5"},
      {"size M = -1", "the size M is -1, but must be from 0"},
      {"y = scatter(U8, {i}, F32(i))", "scatter cannot write a float into U8, which is u8"},
      {"y = scatter(U8, {i}, 300)", "the literal 300 does not fit in u8"},
      {"y(i) = scatter(U8, {i}, 1)", "scatter gives a whole tensor"},
      {"y() = reduce(k, {1, 2}, {0}, (p, q) -> {p[0]})[0]", "as many initial values as elements"},
      {"y() = reduce(k, {1}, {0}, (p, q) -> {p[0], q[0]})[0]", "gives 2 values for a state of 1"},
      {"y() = reduce(k, {1}, {0}, (p, q) -> {p[1]})[0]", "no component 1 in a tuple of 1"},
      {"y() = reduce(k, {1}, {0}, (p, q) -> {p[0] + I32(0)})[0]", "but this one reads I32"},
      {"y(i) = reduce(k, {1}, {0}, (p, q) -> {p[0] + i})[0]", "but this one uses the index i"},
      {"y() = reduce(k, {1}, {0}, (p, q) -> {p[0] * 0.5})[0]", "gives f32 for component 0"},
      {"y(i) = scan(i, {i}, {i}, (p, q) -> {q[0]})[0]", "a scan along i cannot depend on i"},
      {"", "the program has no output"},
      {"output F32", "4:8: F32 is an input, so it cannot be an output"},
      {"y(i) = 0;output y, y", "y is an output twice"},
      {"y(i) = 0;output y in F32", "y cannot be in F32: one is i32[N] and the other f32[N]"},
      {"index j < N + 1;y(j) = 0;output y in I32", "one is i32[N + 1] and the other i32[N]"},
      {"y(i) = 0;z(i) = 1;output y in z", "that is not an input"},
      {"y(i) = 0;z(i) = 1;output y in I32, z in I32", "another output already is"},
      {"input const W: i32[N];y(i) = 0;output y in W", "that is a constant input"},
  };
  for (const auto& [text, message] : cases) {
    EXPECT_THAT(refusal(kPrelude + text), AllOf(StartsWith("test.kiln:"), HasSubstr(message)));
  }
}

TEST(Errors, InSyntaxSayWhatWasExpected) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"input x: float[4]", "1:10: expected a type (f64"},
      {"y() = 1 +", "1:10: expected an expression, found the end of the line"},
      {"y() = 1 2", "expected the end of the line, found '2'"},
      {"y() = min(1 2)", "expected ',' or ')', found '2'"},
      {"y() = (1;z() = 2", "1:7: this '(' is never closed"},
      {"y() = (1]", "this ']' does not match the '(' at 1:7"},
      {"y() = 1)", "this ')' closes nothing"},
      {"y = 1", "any other definition lists its indices: y(i, j) = or y() ="},
      {"inptu x: f32[4]", "expected size, input, index, let or output"},
      {"y() = 1.5f", "'1.5f' is not a number"},
      {"y() = 010", "'010' would be octal in C"},
      {"y() = 1e999", "1e999 is outside the range of f64"},
      {"y() = 18446744073709551616", "does not fit in i64 or u64"},
      {"y() = 1 ? 2 : 3", "unexpected '?'"},
      {"y() = 1 \u2212 2", "1:9: unexpected character (0xe2 0x88 0x92)"},
      {std::string("y\0", 2), "unexpected character (0x00)"},
      {"\xff\xfey", "the text is in UTF-16"},
      {"index k < 2;y() = reduce(k, {1}, {0}, max)", "expected a combiner"},
      {"index k < 2;y() = reduce(k, {1}, {0}, (p, q) -> {q[0]})", "expected a component"},
  };
  for (const auto& [text, message] : cases)
    EXPECT_THAT(refusal(text, ErrorCode::syntax), HasSubstr(message));
}

TEST(Errors, PastALimitNameIt) {
  const auto repeated = [](const std::string& text, int count) {
    std::string all;
    while (count-- > 0) all += text;
    return all;
  };
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"y() = " + repeated("(", 50000) + "1" + repeated(")", 50000), "nested more than 200 deep"},
      {"y() = " + repeated("(", 201) + "1" + repeated(")", 201), "nested more than 200 deep"},
      {"size N = 1099511627777", "must be from 0 to 1099511627776"},
      {"y() = " + repeated("~", 50000) + "1", "nested more than 200 deep"},
      {"y() = 1" + repeated(" + 1", 1001), "nested more than 1000 deep"},
      {"input x: f32[1" + repeated(", 1", 8) + "]", "x has 9 dimensions, and the limit is 8"},
      {"index i < 65536 * 65536 * 65536", "the extent of i is 281474976710656, and the limit is"},
  };
  EXPECT_NO_THROW(parse("y() = " + repeated("(", 200) + "1" + repeated(")", 200) + "\noutput y"));
  for (const auto& [text, message] : cases)
    EXPECT_THAT(refusal(text, ErrorCode::resource), HasSubstr(message));
}

TEST(Accesses, AreRefusedAtDefinitionWhenNoSizeWouldDo) {
  const auto outside = [](const std::string& text) {
    return refusal(kPrelude + text + ";output y", ErrorCode::out_of_bounds);
  };
  EXPECT_THAT(outside("y(i) = F32(i + 2)"),
              HasSubstr("4:1: y reads outside F32: in dimension 0, the position goes 2 past"));
  EXPECT_THAT(outside("y() = sum(k, F32(N - 2 - k))"), HasSubstr("the position reaches -1"));
  EXPECT_THAT(outside("y(i) = where(F32(i - 1) > 0, 1, 0)"), HasSubstr("outside F32"));
  EXPECT_THAT(outside("y = scatter(F32, {N}, 0)"), HasSubstr("y writes outside F32"));
  EXPECT_EQ(outside("y(i) = where(i > 0, F32(i - 1), 0) + (i == 0 || B(i - 1))"), "no error");
  EXPECT_EQ(outside("index j < 0;y(i) = sum(j, F32(i - 1))"), "no error");
}

TEST(Accesses, AreCheckedExactlyOnceSizesAreKnown) {
  const auto ir =
      ir::ir_of(program_of("size L, M, N;input x: f32[L];index i < M, k < N - 1;y(i) = sum(k, x(i "
                           "* N + (N - 1) - 2 * k));output y"));
  for (std::int64_t code = 0; code < 12 * 4 * 6; ++code) {
    const std::int64_t l = code % 12;
    const std::int64_t m = code / 12 % 4;
    const std::int64_t n = code / 48;
    bool inside = true;
    for (std::int64_t i = 0; i < m; ++i) {
      for (std::int64_t k = 0; k < n - 1; ++k) {
        const std::int64_t position = (i * n) + (n - 1) - (2 * k);
        inside = inside && position >= 0 && position < l;
      }
    }
    EXPECT_THAT(
        thrown(ErrorCode::out_of_bounds, [&] { ir::check_accesses(*ir, std::vector{l, m, n}); }),
        HasSubstr(inside ? "no error" : "y reads outside x"));
  }
}

TEST(Accesses, AreLinearOnlyWithoutProductsOrQuotientsOfIndices) {
  const auto is_linear = [](const std::string& position) {
    return ir::is_linear(ir::ir_of(pointwise("F32(" + position + ")"))->tensors.back().value[0]);
  };
  for (const char* yes : {"0", "i", "N / 2", "-(i - N) * (N % 2) * 2", "max(N, 3) * i"})
    EXPECT_TRUE(is_linear(yes)) << yes;
  for (const char* no :
       {"i * i", "i / 2", "min(i, 3)", "I64(i)", "cast(i32, i)", "cast(i64, sqrt(N))"}) {
    EXPECT_FALSE(is_linear(no)) << no;
  }
}

TEST(Sizes, OverflowIsAnError) {
  const auto ir = ir::ir_of(program_of("size N;index i < N * N - (N - 9) / 2;y(i) = 0;output y"));
  const auto extent = [&](std::int64_t n) {
    return ir::evaluate_size(ir->indices[0].extent, std::vector{n});
  };
  EXPECT_EQ(extent(4), 19);
  EXPECT_THAT(thrown(ErrorCode::argument, [&] { extent(ir::kMaxExtent); }),
              HasSubstr("overflows i64"));
}

TEST(Text, PrintsAsItWasWritten) {
  const std::string text =
      "size M = 512, K\n"
      "input X: f32[M, K]\n"
      "input const W: u8[K / 2]\n"
      "input at: i32[]\n"
      "index i < M, k < K\n"
      "H(i) = gelu_tanh(sum(k, X(i, k) * ((W(k / 2) >> 4 * (k % 2)) - 8)) - (-1.5 - 1e-05))\n"
      "Next = scatter_add(X, {at(), k}, argmax({i, k}, X(i, k)))\n"
      "R(i) = reverse_scan(i, {H(i)}, {-inf}, (p, q) -> {max(p[0], q[0])})[0]\n"
      "output H, Next in X, R\n";
  const Program program = parse(text);
  EXPECT_EQ(to_string(program), text);
  EXPECT_THAT(program.size_names(), ElementsAre("M", "K"));
  EXPECT_TRUE(program.inputs()[1].constant);
  EXPECT_EQ(program.outputs()[1].in_place, 0);
  EXPECT_EQ(program.outputs()[1].rank, 2);
}

TEST(Text, IsReadAsPeopleSaveIt) {
  const Program clean = program_of("index i < 4;y(i) = min(i, 2.5);output y");
  EXPECT_TRUE(parse("\xef\xbb\xbfindex i < 4 \t\r\n\r\n# gr\u00f6\u00dfe \xff\r\ny(i) = min(i, # "
                    "(\r\n\t2.5)\r\noutput y") == clean);
  EXPECT_TRUE(parse("index i < 4\ry(i) = min(i, 25e-1)\routput y\r") == clean);
  EXPECT_THAT(thrown(ErrorCode::program, [] { parse("\xef\xbb\xbf\r\n\r\ny() = z", "a"); }),
              StartsWith("a:3:7: "));
}

TEST(Text, TakesNoNameAway) {
  const Program program = program_of(
      "size size = 2, inf = 3;input const: f32[size];input const in: f32[];index index < size;"
      "exp(index) = exp(const(index)) + inf;let let = exp(index) + in();"
      "sum() = sum(index, let);output(index) = kiln::exp(sum()) < kiln::inf;output output");
  EXPECT_EQ(Evaluation(program, {{0, 0}, {-4}}).output(), (Numbers{1, 1}));
  EXPECT_THAT(to_string(program), HasSubstr("exp(index) = kiln::exp(const(index)) + inf"));
  expect_round_trip(program);
}

TEST(Text, MarksWhatIsRecomputed) {
  const auto marked = [](const std::string& head) {
    return program_of("input x: f32[4];index k < 4;" + head +
                      "s() = sum(k, x(k));recompute() = s();output recompute");
  };
  for (const std::string head : {"recompute ", "internal recompute "}) {
    EXPECT_THAT(to_string(marked(head)), HasSubstr("\n" + head + "s() = "));
    EXPECT_NE(fingerprint_of(marked(head)), fingerprint_of(marked("")));
    expect_round_trip(marked(head));
  }
}

// Stored tunings are found by fingerprint, so no edit of ir/ops.def may change one.
TEST(Fingerprint, OfEveryOperationStaysTheSame) {
  const Program program = program_of(
      "size N;input x: f32[N], n: i32[N];index i < N, k < N;let a = x(i), b = n(i);"
      "f(i) = fma(-a, abs(a), a % 3) + min(a, 1) * max(a, 2) / sqrt(floor(a) - ceil(round(a)));"
      "g(i) = exp(exp2(expm1(log(log2(log1p(pow(sin(cos(tanh(erf(a)))), a)))))));"
      "h(i) = where(b < 1 && b <= i || !(b == 2) != (a > N), (b << 1 >> 2 & 3 | 4) ^ ~b, 0);"
      "r() = sum(k, x(k)) + reduce(k, {x(k)}, {0}, (p, q) -> {p[0] + q[0]})[0];"
      "output f, g, h, r");
  EXPECT_EQ(fingerprint_of(program), "07c7dff4ae85d07b699b27514dd37ace");
}

TEST(Fingerprint, FollowsTheComputationAlone) {
  const std::string original =
      fingerprint_of(program_of("size M, N;input X: f32[M, N];index i < M, j < N;s(i) = sum(j, "
                                "X(i, j));Y(i, j) = X(i, j) / s(i) + 1;output Y"));
  const auto variant = [](const std::string& input, const std::string& last) {
    return fingerprint_of(program_of("size Unused, C = 7, R;input " + input +
                                     ";index c < C, r < R, k < C;dead() = 0;"
                                     "t(r) = sum(k, A(r, k));" +
                                     last + ";output B"));
  };
  const std::string same = "B(r, c) = A(r, c) / t(r) + 1";
  EXPECT_EQ(original.size(), 32);
  EXPECT_EQ(variant("A: f32[R, C]", same), original);
  EXPECT_NE(variant("A: f16[R, C]", same), original);
  EXPECT_NE(variant("const A: f32[R, C]", same), original);
  EXPECT_NE(variant("A: f32[R, C]", "B(r, c) = A(r, c) / t(r) + 2"), original);
  EXPECT_NE(variant("A: f32[R, C]", "B(c, r) = A(r, c) / t(r) + 1"), original);
}

class Embedded : public ::testing::Test {
 protected:
  const Size n{"N"};
  const Tensor x = input("x", f32, {n});
  const Index i{"i", n};
  Tensor y{"y"};
};

template <typename T>
concept CanBeTested = requires(T value) { value ? 1 : 0; };
static_assert(!CanBeTested<Expr> && !CanBeTested<Element> && !CanBeTested<Tensor>);
static_assert(!std::is_assignable_v<Element&, Expr>, "`auto e = X(i); e = ...` must not define X");

TEST_F(Embedded, EqualsTheSameText) {
  const Tensor copy("copy");
  copy(i) = x(i);
  y(i) = where(i > 0 && !isnan(copy(i)), cumsum(i, copy(i) * 2.0F), -inf);
  const Tensor z = scatter_max(y, {n - 1 - i}, x(i)).named("z");
  EXPECT_TRUE(Program({x}, {z}, {.in_place = {{z, x}}}) ==
              program_of("size N;input x: f32[N];index i < N;copy(i) = x(i);"
                         "y(i) = where(i > 0 && !isnan(copy(i)), cumsum(i, copy(i) * 2.0), -inf);"
                         "z = scatter_max(y, {N - 1 - i}, x(i));output z in x"));
}

TEST_F(Embedded, ErrorsNameTheUsersLine) {
  const auto check = [](const auto& action, const std::string& cause,
                        Location here = Location::current()) {
    const std::string place = "language_test.cpp:" + std::to_string(here.line()) + ":";
    EXPECT_THAT(thrown(ErrorCode::program, action), AllOf(HasSubstr(place), HasSubstr(cause)));
  };
  const Expr e = x(i);
  check([&] { e << 1; }, "'<<' needs integers");
  check([&] { y() = e; }, "the index i is unbound in y");
  check([&] { y(Index("i", n)) = e; }, "The Index of that name on the left is another one");
  check([&] { x(i) = 0; }, "x is already an input");
  check([&] { exp(x(i, i)); }, "x is f32[N], so a position in it has 1 part, not 2");
  check([&] { exp(y()); }, "y is used before it is defined");
  check([&] { Size("a b"); }, "'a b' is not a name");
  check([&] { i + ~0ULL; }, "the literal 18446744073709551615 does not fit in i64");
  check([&] { reduce(i, {e}, {0}, nullptr); }, "the combiner of reduce is an empty function");
  check([&] { softmax(x, {.axis = 1}); }, "softmax: x: f32[N] has no axis 1");
  check([&] { x & 1; }, "'&' needs integers");
  y(i) = e;  // none of the refused definitions has left a trace
  check([&] { Program({}, {y}); }, "the outputs depend on x");
  check([&] { Program({x, x}, {y}); }, "the input x is listed twice");
  check([&] { Program({y}, {y}); }, "y is listed as an input, but was not made by input()");
  check([&] { Program({x}, {y}, {{{x, x}}}); }, "it is not among the outputs");
  check([&] { input("z", f32, {Size("M", 1), Size("M", 2)}); }, "M is declared as 1 and as 2");
}

TEST_F(Embedded, ACombinersParameterCannotLeaveIt) {
  Tuple leaked;
  reduce(i, {x(i)}, {0}, [&](const Tuple& p, const Tuple& /*later*/) { return leaked = p; });
  const auto reuse = [&](const Tuple& p, const Tuple& /*later*/) {
    return Tuple{p[0] + leaked[0]};
  };
  EXPECT_THAT(thrown(ErrorCode::program, [&] { y() = leaked[0]; }),
              HasSubstr("a combiner's parameter"));
  EXPECT_THAT(thrown(ErrorCode::program, [&] { reduce(i, {x(i)}, {0}, reuse); }),
              HasSubstr("a combiner's parameter"));
}

TEST_F(Embedded, EqualNamesAreToldApart) {
  const auto layer = [](const Tensor& in, const Tensor& weight) {
    const Index i("i", Size("N"));
    const Index other("i", Size("N"));
    Tensor out("H");
    out(i) = sum(other, in(other) * (other <= i)) * weight();
    return out;
  };
  const Tensor first = input("W", f32, {});
  const Tensor second = constant_input("W", f32, {});
  const Program program({x, first, second}, {layer(layer(x, first), second)});
  EXPECT_EQ(program.inputs()[2].name, "W_2");
  EXPECT_EQ(program.outputs()[0].name, "H");
  EXPECT_THAT(program.size_names(), ElementsAre("N"));
  EXPECT_EQ(Evaluation(program, {{1, 2, 3}, {2}, {10}}, {{"N", 3}}).output(),
            (Numbers{20, 80, 200}));
  expect_round_trip(program);
}

TEST_F(Embedded, SharedAndDeepExpressionsStaySmallAsText) {
  const auto doubled = [](Expr e) {
    for (int step = 0; step < 100; ++step) e = (e + e) * 0.5;
    return e;
  };
  Expr deep = doubled(x(i));
  for (int step = 0; step < 700; ++step) deep = 1 - deep;
  y(i) = scan(i, {deep}, {0},
              [&](const Tuple& p, const Tuple& q) { return Tuple{doubled(p[0] + q[0])}; })[0];
  const Program program({x}, {y});
  EXPECT_LT(to_string(program).size(), 20000);
  EXPECT_EQ(Evaluation(program, {{1, 2}}, {{"N", 2}}).output(), (Numbers{1, 3}));
  expect_round_trip(program);
}

TEST_F(Embedded, ALongChainNeedsNoDeepStack) {
  Tensor last = x;
  for (int step = 0; step < 10000; ++step) {
    const Tensor next;
    next(i) = last(i) + 1;
    last = next;
  }
  const Program program({x}, {last});
  EXPECT_EQ(Evaluation(program, {{5}}, {{"N", 1}}).output(), Numbers{10005});
  expect_round_trip(program);
}

}  // namespace
}  // namespace kiln::testing
