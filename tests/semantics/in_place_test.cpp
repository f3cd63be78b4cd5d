// A call that fails at a scatter in place leaves the caller's tensors as they were.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/common/thrown.h"
#include "tests/programs/compiling.h"

namespace kiln::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(InPlace, AScatterChecksAllItsPositionsBeforeItWritesAny) {
  for (const char* kind : {"scatter", "scatter_add", "scatter_max", "scatter_min"}) {
    for (const DType type : {f32, f16, i32}) {
      const Kernel kernel = kernel_for(program_from(fmt::format(
          "size N; input T: {}[4], at: i32[N]; index i < N; Y = {}(T, {{at(i)}}, 5); output Y in T",
          to_string(type), kind)));
      // The longer is summed in totals.
      for (const std::int64_t count : {3, 3000}) {
        Array table = array_of(type, {4}, {1, 2, 8, 9});
        const Array at =
            array_of(i32, {count}, [=](auto n) { return n == count - 2 ? 99 : n % 4; });
        EXPECT_THAT(thrown(ErrorCode::out_of_bounds, [&] { kernel({table, at}, {table}); }),
                    HasSubstr("T"));
        EXPECT_THAT(numbers_in(table), ElementsAre(1, 2, 8, 9)) << kind << to_string(type);
        kernel({table, array_of(i32, {2}, {0, 3})}, {table});
        EXPECT_NE(numbers_in(table), (Numbers{1, 2, 8, 9}));
      }
    }
  }
}

TEST(InPlace, AComputedBaseWaitsForTheCheck) {
  for (const char* base : {"T(b) * 2", "T(3 - b)", "T(b) + sum(i, at(i))"}) {
    for (const DType type : {f32, f16}) {
      const Kernel kernel = kernel_for(program_from(fmt::format(
          "size N; input T: {0}[4], at: i32[N]; index i < N, b < 4; Z(b) = cast({0}, {1});"
          "Y = scatter_add(Z, {{at(i)}}, 5); output Y in T",
          to_string(type), base)));
      Array table = array_of(type, {4}, {1, 2, 8, 9});
      const auto run = [&](double second) {
        kernel({table, array_of(i32, {3}, {1, second, 3})}, {table});
      };
      EXPECT_THAT(thrown(ErrorCode::out_of_bounds, [&] { run(99); }), HasSubstr("outside"));
      EXPECT_THAT(numbers_in(table), ElementsAre(1, 2, 8, 9)) << base << to_string(type);
      run(2);
      EXPECT_NE(numbers_in(table)[0], 1) << base << to_string(type);
    }
  }
}

TEST(InPlace, OneBadPositionStopsEveryScatter) {
  const std::string head =
      "size N; input A: f32[4], B: f32[4], at: i32[N], to: i32[N]; index i < N;";
  for (const char* rest : {
           "X = scatter(A, {at(i)}, 1); Y = scatter_add(B, {to(i)}, 1); output X in A, Y in B",
           ("W = scatter(A, {at(i)}, 1); X = scatter(W, {to(i)}, 2); Y = scatter(B, {i}, 1);"
            "output X in A, Y in B"),
           "X = scatter(A, {at(i)}, 1); Y = scatter(B, {at(to(i))}, 1); output X in A, Y in B",
           "X = scatter(A, {at(i)}, 1 + at(to(i))); Y = scatter(B, {i}, 1); output X in A, Y in B",
           "X = scatter(A, {to(i)}, A(0) + 1); Y = scatter(B, {at(i)}, 1); output X in A, Y in B",
       }) {
    const Kernel kernel = kernel_for(program_from(head + rest));
    Array a(f32, {4});
    Array b(f32, {4});
    const auto run = [&] {
      kernel({a, b, array_of(i32, {3}, {0, 1, 2}), array_of(i32, {3}, {1, -1, 2})}, {a, b});
    };
    EXPECT_THAT(thrown(ErrorCode::out_of_bounds, run), HasSubstr("outside")) << rest;
    EXPECT_EQ(numbers_in(a), Numbers(4)) << rest;
    EXPECT_EQ(numbers_in(b), Numbers(4)) << rest;
  }
}

TEST(InPlace, AFaultInAnEarlierStageStopsAScatterToo) {
  const Program program = program_from(
      "size N; input T: f32[4], x: f32[4], at: i32[N]; index i < N;"
      "row(i) = x(at(i)); Y = scatter(T, {i}, row(i)); output Y in T");
  const Kernel kernel = kernel_for(program, {.schedule = parse_schedule("row.in_memory()")});
  Array table = array_of(f32, {4}, {1, 2, 3, 4});
  const auto run = [&] { kernel({table, Array(f32, {4}), array_of(i32, {2}, {0, 4})}, {table}); };
  EXPECT_THAT(thrown(ErrorCode::out_of_bounds, run), HasSubstr("x"));
  EXPECT_THAT(numbers_in(table), ElementsAre(1, 2, 3, 4));
}

TEST(InPlace, PositionsCannotBeFusedIntoTheScatter) {
  const Program program = program_from(
      "size N = 50; input T: f32[4], x: f32[N, 20]; index i < N, k < 20;"
      "best(i) = argmax(k, x(i, k)); Y = scatter_add(T, {best(i)}, 1); output Y in T");
  EXPECT_THAT(thrown(ErrorCode::schedule, [&] { Lowered(program, "best.fuse_into(Y)"); }),
              HasSubstr("checks all its positions"));
}

}  // namespace
}  // namespace kiln::testing
