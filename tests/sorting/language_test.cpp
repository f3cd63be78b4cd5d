// What sorts mean in index notation, what is refused, and how they are planned.
#include <gmock/gmock.h>

#include "dsl/interpreter/interpreter.h"
#include "dsl/interpreter/sorting.h"
#include "dsl/ir_of.h"
#include "tests/common/thrown.h"
#include "tests/programs/compiling.h"
#include "tests/programs/sorting_cases.h"

namespace kiln::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

Program over_vector(const std::string& definitions) {
  return program_from("size N = 5; input x: f32[N]; index j < N, r < 2, w < 7;" + definitions +
                      "; output y");
}

// Compiled, and checked against the interpreter.
Numbers result_of(const std::string& definitions) {
  const Program program = over_vector(definitions);
  EXPECT_TRUE(parse(to_string(program)) == program);
  const Array x = array_of(f32, {5}, {3, -1, 2, -3, 2});
  const Kernel kernel = kernel_for(program, {.max_variants = 0});
  EXPECT_EQ(mismatch(kernel, program, {x}, std::array<std::int64_t, 1>{5}), "");
  return numbers_in(call(kernel, program, {x})[0]);
}

TEST(Sorts, TakeAnyKey) {
  EXPECT_THAT(result_of("y(j) = sort(j, x(j)) * j"), ElementsAre(0, -1, 4, 6, 12));
  EXPECT_THAT(result_of("y(j) = x(argsort(j, abs(x(j))))"), ElementsAre(-1, 2, 2, 3, -3));
  EXPECT_THAT(result_of("y(j) = argsort(j, argsort(j, x(j)))"), ElementsAre(4, 1, 2, 0, 3));
  EXPECT_THAT(result_of("y() = sum(r, sort({r, j}, x(j)))"), ElementsAre(-4));
  EXPECT_THAT(result_of("y(j) = sort(j, x(j)) + argsort(j, x(j))"), ElementsAre(0, 0, 4, 6, 3));
}

TEST(Sorts, HaveFillersForRanksThatNoKeyHas) {
  EXPECT_THAT(result_of("y(w) = argsort({w, j}, x(j))"), ElementsAre(3, 1, 2, 4, 0, -1, -1));
  EXPECT_THAT(result_of("y(w) = sort({w, j}, x(j))"), ElementsAre(-3, -1, 2, 2, 3, 0, 0));
}

TEST(Sorts, ReadAllTheirKeysUnderAGuardOfTheirRank) {
  EXPECT_THAT(result_of("y(j) = where(j > 2, sort(j, x(j)), 9)"), ElementsAre(9, 9, 9, 2, 3));
  EXPECT_THAT(result_of("y(j) = where(N > 9, sort(j, x(j + 9)), 1)"), ElementsAre(1, 1, 1, 1, 1));
}

TEST(Sorts, RefuseWhatHasNoMeaning) {
  for (const auto& [text, reason] : {
           std::pair("y(r) = sort({r, j, w}, x(j))", "one index, or two"),
           {"y(r) = argsort({r, j}, x(j) + r)", "cannot depend on its rank, r"},
           {"y() = sort(j, x(j))", "the index j is unbound"},
           {"y, p = top_k(x, N + 1)", "is shorter"},
           {"y, p = top_k(x, -1)", "negative"},
           {"y = sort(x, axis = 1)", "axis"},
           {"y = searchsorted(sum(x), x)", "no axis to search"},
           {"y = searchsorted(broadcast_to(x, {2, N}), x)", "as many axes"},
           {"y = searchsorted(cast(u64, x), cast(i8, x))", "no integer type holds both"},
       }) {
    EXPECT_THAT(thrown(ErrorCode::program, [&, &text = text] { over_vector(text); }),
                HasSubstr(reason))
        << text;
  }
}

TEST(TopK, FailsAtACallWithTooFewElements) {
  const Program program = over_vector("y, p = top_k(x, 3)");
  const Kernel kernel = kernel_for(program, {.max_variants = 0});
  EXPECT_THAT(thrown(ErrorCode::out_of_bounds, [&] { call(kernel, program, {Array(f32, {2})}); }),
              HasSubstr("outside"));
}

TEST(SortsInTheInterpreter, AreStable) {
  for (const DType type : {f32, u64}) {
    const auto program = ir::ir_of(sorting_program(type, 0));
    for (const Keys kind : {Keys::few, Keys::close}) {
      const Array x = keys_of(kind, type, {40, 3});
      std::vector<std::int64_t> sizes;
      for (const ir::SizeInfo& size : program->sizes)
        sizes.push_back(size.name == "M" ? 40 : size.name == "N" ? 3 : 6);
      const std::vector<Buffer> inputs = {x};
      ir::Interpreter interpreter(*program, sizes, inputs);
      std::vector<Array> outputs = outputs_for(x, 0, 6);
      for (int n = 0; n < std::ssize(outputs); ++n) interpreter.write(n, outputs[n]);
      EXPECT_EQ(sorting_fault(x, 0, outputs), "");
    }
  }
}

TEST(SortsInTheInterpreter, DoubtOnlyTheRanksThatErrorsCanChange) {
  const std::vector<ir::Value> keys = {{.real = 5},
                                       {.real = 1, .error = 0.5},
                                       {.real = 1.25},
                                       {.real = 5},
                                       {.real = 3, .error = 0.125}};
  const auto errors = [&](bool gives_positions) {
    Numbers all;
    for (const ir::Value& value : sorted(keys, f32, gives_positions)) all.push_back(value.error);
    return all;
  };
  EXPECT_THAT(errors(false), ElementsAre(0.5, 0.25, 0.125, 0, 0));
  EXPECT_THAT(errors(true), ElementsAre(ir::kUnstable, ir::kUnstable, 0, 0, 0));
}

// The tuner checks its winners so.
TEST(SortsInTheInterpreter, CheckTheTopKOfInexactValues) {
  const Program program = program_from(
      "input A: f32[4, 9], B: f32[9, 200]; Y, P = top_k(relu(matmul(exp(A), sin(B))), 5); output "
      "P");
  const Array a = fractions(f32, {4, 9}), b = fractions(f32, {9, 200}, 1);
  Array positions = std::move(call(kernel_for(program), program, {a, b})[0]);
  const std::vector<Buffer> inputs = {a, b};
  const auto source = ir::ir_of(program);
  ir::Interpreter reference(*source, {}, inputs);
  const ir::Comparison comparison = compare(reference, 0, positions);
  EXPECT_EQ(comparison.mismatch, "");
  EXPECT_GE(comparison.checked, 16);
  for (std::int64_t& position : positions.values<std::int64_t>()) position ^= 1;
  EXPECT_NE(compare(reference, 0, positions).mismatch, "");
}

const std::string kRows =
    "size M = 512, N = 1000; input X: f32[M, N], W: f32[N]; index i < M, j < N, r < 5;";

TEST(PlannedSorts, FuseWithTheirKeysAndTheirReaders) {
  for (const char* definitions :
       {"Y = 2 * sort(abs(X) * W)", "Y = cumsum(sort(softmax(X)))", "Y, P = top_k(X * W, 5)"}) {
    const Lowered lowered(program_from(kRows + definitions + "; output Y"));
    // At most the few results of top_k go through memory.
    EXPECT_LT(lowered.shared_bytes(), 1 << 16) << lowered.text();
    EXPECT_LT(lowered.local_bytes(), 1 << 20) << lowered.text();
  }
}

TEST(PlannedSorts, AreSplitOnlyForFewLongRows) {
  const Program program = program_from(kRows + "Y = sort(X); output Y");
  const Program top = program_from(kRows + "Y, P = top_k(X, 50); output Y");
  const auto is_split = [](const Program& which, std::int64_t m, std::int64_t n) {
    return Lowered(which, "", {{"M", m}, {"N", n}}).text().find("in 2 parts") != std::string::npos;
  };
  EXPECT_TRUE(is_split(program, 1, 100000));
  EXPECT_FALSE(is_split(program, 8, 100000));
  EXPECT_FALSE(is_split(program, 1, 1000));
  EXPECT_FALSE(is_split(top, 1, 100000));
}

TEST(PlannedSorts, TakeTheirMemoryOnceIfOneThreadRunsThem) {
  const Program top = program_from(kRows + "Y, P = top_k(X, 50); output Y");
  EXPECT_LT(Lowered(top, "", {{"M", 1}, {"N", 100000}}).local_bytes(), 4096);
}

TEST(PlannedSorts, RefuseDirectivesThatTheyCannotFollow) {
  const Program program = program_from(kRows + "Y(i, j) = sort(j, X(i, j)); output Y");
  for (const auto& [schedule, reason] : {std::pair("Y.vectorize(i)", "vectors run along j"),
                                         {"Y.block(j, 16)", "not scanned"},
                                         {"Y.split(j, 2).block(i, 4)", "has no blocks"}}) {
    EXPECT_THAT(
        thrown(ErrorCode::schedule, [&, &schedule = schedule] { Lowered(program, schedule); }),
        HasSubstr(reason));
  }
}

}  // namespace
}  // namespace kiln::testing
