// Whole-tensor operations and functions in text.

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <kiln/operations.h>
#include <kiln/random.h>

#include <fstream>
#include <regex>

#include "dsl/ir_of.h"
#include "dsl/parser/operations.h"
#include "tests/common/thrown.h"
#include "tests/dsl/evaluate.h"

namespace kiln::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// What follows is on line 4.
const std::string kPrelude =
    "size M = 2, N = 3;input X: f32[M, N], V: f32[N];index i < M, j < N, k < N;";

std::string fingerprint_of(const Program& program) { return ir::fingerprint(*ir::ir_of(program)); }

Numbers result(const std::string& text, int output = 0) {
  const Program program = program_of(kPrelude + text);
  EXPECT_TRUE(parse(to_string(program)) == program) << program;
  return Evaluation(program, {{1, 2, 3, 6, 5, 4}, {10, 20, 30}}).output(output);
}

std::string refusal(const std::string& text, ErrorCode code = ErrorCode::program) {
  return thrown(code, [&] { program_of(kPrelude + text); });
}

TEST(TextOperations, HaveARowForEachOfTheLibrarys) {
  const std::regex declaration(R"(^KILN_API (?:Tensor|\w+Result) (\w+)\()");
  int count = 0;
  for (const char* header : {"operations.h", "random.h"}) {
    std::ifstream file(std::string(KILN_SOURCE_DIR "/include/kiln/") + header);
    std::smatch match;
    for (std::string line; std::getline(file, line);) {
      if (!std::regex_search(line, match, declaration)) continue;
      EXPECT_NE(parser::find_operation(match.str(1)), nullptr) << match.str(1);
      ++count;
    }
  }
  EXPECT_GT(count, 40);
}

TEST(TextOperations, AreThoseOfCppWithEveryOption) {
  const Size m("M"), n("N");
  const Tensor x = input("X", f32, {m, n}), v = input("V", f32, {n}), p = input("P", i32, {m});
  const Tensor s = input("S", f32, {m, m}), image = input("I", f32, {1, 8, 8, 4});
  const Tensor filter = input("F", f32, {3, 3, 2, 6}), q = input("Q", i8, {m, 8});
  const std::vector<std::pair<std::string, Tensor>> cases = {
      {"gelu(X + V) * 0.5 - 1", gelu(x + v) * 0.5 - 1},
      {"where(X > 0 && !(V < 1), -X, N)", where(x > 0 && !(v < 1), -x, n)},
      {"cast(f16, clamp(X, V, 2))", cast(f16, clamp(x, v, 2))},
      {"bitcast(u32, X) >> 3", bitcast(u32, x) >> 3},
      {"arange(N)", arange(n)},
      {"arange(N, 0, step = -2)", arange(n, 0, -2)},
      {"full({M, 2}, cast(dtype(Q), 1))", full({m, 2}, cast(i8, 1))},
      {"matmul(S, b = X)", matmul(s, x)},
      {"einsum(\"ij,j->i\", {X, V})", einsum("ij,j->i", {x, v})},
      {"sum(X)", sum(x)},
      {"sum(X, 0, true)", sum(x, {0, true})},
      {"prod(X * 2, axis = {0, -1})", prod(x * 2, {.axis = {0, -1}})},
      {"mean(X, keepdims = true)", mean(x, {.keepdims = true})},
      {"amax(X, axis = 1) + amin(X, axis = 1)", amax(x, {1}) + amin(x, {1})},
      {"any(X, axis = 0) + all(X, axis = 0)", any(x, {0}) + all(x, {0})},
      {"argmax(X, axis = 0) - argmin(X)", argmax(x, {0}) - argmin(x)},
      {"var(X, axis = 1, keepdims = true, ddof = 1)", var(x, {1, true, 1})},
      {"cumsum(X, axis = 0)", cumsum(x, {0})},
      {"sort(X, axis = 0) + argsort(X)", sort(x, {0}) + argsort(x)},
      {"top_k(X, 2, axis = 0)[1]", top_k(x, 2, {0}).positions},
      {"searchsorted(V, X, side = \"right\")", searchsorted(v, x, {SearchSide::right})},
      {"reshape(X, {shape(X)[-1], -1})", reshape(x, {n, -1})},
      {"transpose(X)", transpose(x)},
      {"transpose(I, {0, 3, 1, 2})", transpose(image, {0, 3, 1, 2})},
      {"broadcast_to(V, shape(X))", broadcast_to(v, {m, n})},
      {"slice(X, {{}, {1, -1, 2}})", slice(x, {{}, {1, -1, 2}})},
      {"X[::-1, 1:]", slice(x, {{.step = -1}, {1}})},
      {"concat({X, S}, axis = 1)", concat({x, s}, {1})},
      {"pad(X, {{0, 1}, {N, 2}}, value = -inf)", pad(x, {{0, 1}, {n, 2}}, {.value = -inf})},
      {"pad(X, 1, mode = \"edge\")", pad(x, {{1, 1}, {1, 1}}, {PadMode::edge})},
      {"pad(V, 1, \"reflect\")", pad(v, {{1, 1}}, {PadMode::reflect})},
      {"pad(V, 1, \"wrap\")", pad(v, {{1, 1}}, {PadMode::wrap})},
      {"take(X, P, axis = 1)", take(x, p, {1})},
      {"softmax(X, axis = 0)", softmax(x, {0})},
      {"layer_norm(X, weight = V, bias = X, eps = 0.1, axis = 0)", layer_norm(x, {v, x, 0.1, 0})},
      {"rms_norm(X, eps = 1)", rms_norm(x, {.eps = 1})},
      {"conv2d(I, F, stride = {2, 1}, padding = 3, dilation = 2, groups = 2)",
       conv2d(image, filter, {{2, 1}, 3, 2, 2})},
      {"max_pool2d(I, 3, stride = 2, padding = 1)", max_pool2d(image, 3, {2, 1})},
      {"avg_pool2d(I, {2, 4})", avg_pool2d(image, {2, 4})},
      {"attention(X, X, S, causal = true, scale = 0.5, mask = S)",
       attention(x, x, s, {true, 0.5, s})},
      {"rotary_embedding(X, base = 50, interleaved = true, positions = P)",
       rotary_embedding(x, {50, true, p})},
      {"quantize(u8, X, V, zero_point = 3)", quantize(u8, x, v, {3})},
      {"dequantize(Q, 0.5, group_size = 4)", dequantize(q, 0.5, {.group_size = 4})},
      {"random_bits({M, N}, 7, type = u64, stream = 2)", random_bits({m, n}, 7, {u64, 2})},
      {"random_uniform(N, 7) + random_normal(shape(V), 7, f64)",
       random_uniform(Shape{n}, 7) + random_normal(Shape{n}, 7, {f64})},
      {"dropout(X, 0.25, 7, stream = 1)", dropout(x, 0.25, 7, {1})},
  };
  for (const auto& [text, tensor] : cases) {
    const Program program = program_of(
        "size M, N;input X: f32[M, N], V: f32[N], P: i32[M], S: f32[M, M], I: f32[1, 8, 8, 4], "
        "F: f32[3, 3, 2, 6], Q: i8[M, 8];Y = " +
        text + ";output Y");
    EXPECT_EQ(fingerprint_of(program),
              fingerprint_of(Program({x, v, p, s, image, filter, q}, {tensor})))
        << text;
    EXPECT_TRUE(parse(to_string(program)) == program) << text;
  }
}

TEST(TextOperations, MixWithIndices) {
  EXPECT_THAT(result("Y(j) = pad(V, 1)(j) + sum(k, V(k)) + sum(X, axis = 0)(j);output Y"),
              ElementsAre(67, 77, 87));
  EXPECT_THAT(result("Y = X[-1] + X[:, 0][1] + X(0, 0);output Y"), ElementsAre(13, 12, 11));
  EXPECT_THAT(result("let P = V * 2;Y = scatter(P + 1, {0}, P(2)) - 1;output Y"),
              ElementsAre(59, 40, 60));
  EXPECT_THAT(result("Top, At = top_k(X, 2);output At, Top"), ElementsAre(2, 1, 0, 1));
}

TEST(TextOperations, NameTheirResultsAndCopyOtherTensors) {
  const Program program = program_of(
      kPrelude + "H = softmax(X);Same = H;Copy = X;A, B = {H + 1, H};output H, Same, Copy, A, B");
  std::vector<std::string> names;
  for (const Parameter& output : program.outputs()) names.push_back(output.name);
  EXPECT_THAT(names, ElementsAre("H", "Same", "Copy", "A", "B"));
  EXPECT_THAT(to_string(program), HasSubstr("\nH(i0, i1) = "));
}

TEST(TextOperations, AreHiddenByDeclaredNames) {
  EXPECT_THAT(result("pad(j) = V(j) + 1;shape() = 2;Y = kiln::pad(pad, 1) * shape;output Y"),
              ElementsAre(0, 22, 42, 62, 0));
}

TEST(TextOperations, RefuseWrongArguments) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"Y = matmul(X, X)", "test.kiln:4:5: matmul: "},
      {"Y = X + X[:, 0]", "test.kiln:4:7: add: "},
      {"Y = matmul(X)", "matmul(a, b) is given no b"},
      {"Y = matmul(X, V, V)", "matmul(a, b) is given 3 arguments"},
      {"Y = softmax(X, dim = 1)", "softmax(x, axis) has no parameter dim"},
      {"Y = softmax(X, x = X)", "softmax(x, axis) is given x twice"},
      {"Y = softmax(axis = 1, X)", "an argument after a named one must have its name too"},
      {"Y = softmax(X(0, 0))", "4:13: softmax: expected a tensor for x, found the scalar X(0, 0)"},
      {"Y = softmax(X, axis = N)", "expected an integer made of literals for axis"},
      {"Y = softmax(X, axis = 5000000000)", "expected an integer of 32 bits"},
      {"Y = sum(X, keepdims = 1)", "expected true or false for keepdims"},
      {"Y = pad(X, {1, 2})", "expected one {before, after} for each axis"},
      {"Y = pad(X, 1, mode = \"same\")", R"(expected "constant" or "edge" or "reflect" or "wrap")"},
      {"Y = top_k(X, 1)", "the right side gives 2 tensors"},
      {"Y = X[0, 0, 0]", "the subscript has 3 axes, but X is f32[M, N]"},
      {"Y = V[::N]", "the step of a slice must be made of literals"},
      {"Y = \"X\"", "expected a tensor, found \"X\""},
      {"Y(i, j) = X(i, j) + V", "4:21: V is a tensor, so it must be read at a position"},
      {"Y(j) = 2 * V + 1", "4:12: V is a tensor, so it must be read at a position"},
      {"Y(i, j) = softmax(X)", "softmax gives a whole tensor here"},
  };
  for (const auto& [text, message] : cases) EXPECT_THAT(refusal(text), HasSubstr(message)) << text;
  EXPECT_THAT(refusal("Y = einsum(\"ij, {X})", ErrorCode::syntax), HasSubstr("is not closed"));
  EXPECT_THAT(refusal("Y = einsum('ij', X)", ErrorCode::syntax), HasSubstr("in double quotes"));
  EXPECT_THAT(refusal("Y = sum(X, [0])", ErrorCode::syntax), HasSubstr("a list is in braces"));
}

TEST(TextOperations, InTheManualAndTheFuzzersSeedParse) {
  const auto contents = [](const std::string& path) {
    std::ifstream file(KILN_SOURCE_DIR "/" + path);
    return std::string(std::istreambuf_iterator<char>(file), {});
  };
  std::vector<std::string> texts = {contents("tests/fuzz/loops.kiln")};
  const std::string manual =
      contents("docs/language.md") + contents("docs/loops.md") + contents("docs/operations.md");
  const std::string fence = "```kiln\n";
  for (std::size_t at = manual.find(fence); at != std::string::npos; at = manual.find(fence, at)) {
    at += fence.size();
    texts.push_back(manual.substr(at, manual.find("```", at) - at));
  }
  EXPECT_GE(texts.size(), 5);
  for (const std::string& text : texts) EXPECT_TRUE(parse(to_string(parse(text))) == parse(text));
}

TEST(TextFunctions, LeaveNoTraceInTheProgram) {
  const Program called =
      program_of(kPrelude +
                 "function at(A, j, outside = 0) = where(j >= 0 && j < shape(A)[0], A(j), outside);"
                 "Y(j) = at(V, j - 1) + at(V, outside = -1, j = j + 1);output Y");
  const Program plain = program_of(kPrelude +
                                   "Y(j) = where(j - 1 >= 0 && j - 1 < N, V(j - 1), 0) + "
                                   "where(j + 1 >= 0 && j + 1 < N, V(j + 1), -1);output Y");
  EXPECT_TRUE(called == plain) << called;
}

TEST(TextFunctions, TakeAndGiveAnyKindOfValue) {
  EXPECT_THAT(result("function twice(f, x) = f(f(x));function square(x) = x * x;"
                     "Y = twice(square, V / 10) + twice(square, 2);output Y"),
              ElementsAre(17, 32, 97));
  EXPECT_THAT(result("function total(type, over, e) = cast(type, sum(over, e));"
                     "Y() = total(i32, {i, j}, X(i, j) / 2);output Y"),
              ElementsAre(10));
  EXPECT_THAT(result("function lerp(a, b) = a + (b - a) / 2;"
                     "Y() = reduce(k, {V(k)}, {0}, (p, q) -> {lerp(p[0], q[0])})[0];output Y"),
              ElementsAre(21.25));
}

TEST(TextFunctions, WithBodiesGiveTensors) {
  const std::string text =
      "function stats(A) {;"
      "  index i < shape(A)[-1];H = A * 2;Low() = min_over(i, H(i));return Low, amax(H), A;};"
      "function power(A, n) {;index t < n;return iterate(t, U = 1 + 0 * A) { next U = U * A };};"
      "P, Q, R = stats(V);H = stats(X[1])[0] + power(X[0], 3);output P, Q, R, H";
  EXPECT_THAT(result(text, 0), ElementsAre(20));
  EXPECT_THAT(result(text, 1), ElementsAre(60));
  EXPECT_THAT(result(text, 2), ElementsAre(10, 20, 30));
  EXPECT_THAT(result(text, 3), ElementsAre(9, 16, 35));
  EXPECT_THAT(to_string(program_of(kPrelude + text)), HasSubstr("\nstats_H_2("));
}

TEST(TextFunctions, DoNotCaptureTheIndicesOfArguments) {
  EXPECT_THAT(result("function gap(j) = sum(k, abs(V(j) - V(k)));Y(k) = gap(k);output Y"),
              ElementsAre(30, 20, 30));
  EXPECT_THAT(result("function plus(a) = sum(k, a) + V(k);Y(k) = plus(V(k));output Y"),
              ElementsAre(40, 80, 120));
  EXPECT_THAT(result("function running(k, e) = cumsum(k, e);Y(j) = running(j, V(j));output Y"),
              ElementsAre(10, 30, 60));
  EXPECT_THAT(refusal("function running(e) = cumsum(k, e);Y(k) = running(V(k))"),
              HasSubstr("pass the index as an argument too"));
  EXPECT_THAT(refusal("function add(B, v) = scatter_add(B, {k}, v);Y = add(V, V(k))"),
              HasSubstr("pass the index as an argument too"));
  EXPECT_THAT(result("function add(B, k, v) = scatter_add(B, {k}, v);Y = add(V, k, V(k));output Y"),
              ElementsAre(20, 40, 60));
}

TEST(TextFunctions, SeeOnlyWhatWasDeclaredBeforeThem) {
  EXPECT_THAT(result("function f(x) = exp(x - x);exp(j) = 5;Y(j) = f(V(j)) + exp(j);output Y"),
              ElementsAre(6, 6, 6));
  EXPECT_THAT(refusal("function f(x) = x + later;let later = 1;Y() = f(1)"),
              HasSubstr("unknown name later"));
  EXPECT_THAT(refusal("function f() = x;function g(x) = f();Y() = g(1)"),
              HasSubstr("unknown name x"));
}

TEST(TextFunctions, NameTheCallAndThePlaceInside) {
  EXPECT_THAT(
      refusal("function f(A) = A(0);function g(A) = 1 + f(A);Y() = g(X)"),
      ::testing::StartsWith("test.kiln:6:7: in g: test.kiln:5:21: in f: test.kiln:4:17: X "));
  const Program program =
      program_of(kPrelude + "function f(A) {;B(j) = A(j + M);return B;};Y = f(V) * 2;output Y");
  EXPECT_THAT(thrown(ErrorCode::out_of_bounds,
                     [&] { Evaluation(program, {{1, 2, 3, 4, 5, 6}, {1, 2, 3}}); }),
              HasSubstr("test.kiln:8:5: in f: test.kiln:5:1: f_B reads outside V"));
}

TEST(TextFunctions, RefuseEachMisuse) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"function f(x) = f(x);Y() = f(1)", "f calls itself"},
      {"function f(g) = g(g);Y() = f(f)", "f calls itself"},
      {"function f(x, x) = 1", "f has two parameters called x"},
      {"function f(x = 1, y) = 1", "y needs a default"},
      {"function f(x) = 1;Y() = f()", "f(x) is given no x"},
      {"function f(x) = 1;Y() = f", "expected a scalar, found a function"},
      {"function f(x) = 1;function f(y) = 2", "f is already declared"},
      {"function f(A) { B = A };Y = f(X)", "the body of f ends without a return"},
      {"function f(A) {;let A = 1;return A;};Y = f(X)", "A is already declared"},
      {"function f(A) {;size K;return A;};Y = f(X)", "'size' cannot be in the body"},
      {"function f(A) {;until true;return A;};Y = iterate(i, U = X) { next U = f(U) }",
       "until can be used only in the body of an iterate"},
      {"return X", "return can be only the last statement"},
  };
  for (const auto& [text, message] : cases) EXPECT_THAT(refusal(text), HasSubstr(message)) << text;
  EXPECT_THAT(refusal("function f(A) {;return A;B = A;};Y = f(X)", ErrorCode::syntax),
              HasSubstr("return is the last statement"));
}

TEST(TextFunctions, RefuseAnExpansionThatExplodes) {
  std::string text = "function f0(x) = x + 1;";
  for (int n = 1; n < 80; ++n)
    text += fmt::format("function f{0}(x) = f{1}(x) + f{1}(x);", n, n - 1);
  EXPECT_THAT(result(text + "Y() = f8(1);output Y"), ElementsAre(512));
  EXPECT_THAT(refusal(text + "Y() = f79(1)", ErrorCode::resource),
              HasSubstr("test.kiln:84:7: the text's functions and loops expand to more than the "
                        "limit of 1000000 tokens"));
  std::string lists = "let a0 = {1, 1, 1, 1};";
  for (int n = 1; n < 12; ++n) lists += fmt::format("let a{0} = {{a{1}, a{1}, a{1}}};", n, n - 1);
  EXPECT_THAT(refusal(lists, ErrorCode::resource), HasSubstr("a list may have 100000 items"));
}

}  // namespace
}  // namespace kiln::testing
