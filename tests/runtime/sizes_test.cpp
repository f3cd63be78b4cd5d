// Working out a program's sizes.
#include "runtime/sizes.h"

#include <gmock/gmock.h>
#include <kiln/error.h>
#include <kiln/program.h>

#include <cstdint>
#include <string>

namespace kiln::runtime {
namespace {

using ::testing::HasSubstr;

/// The sizes of a program with one input of this shape, or the error.
std::string inferred(const std::string& sizes, const std::string& declared, const Dims& shape,
                     const Sizes& given = {}) {
  const Program program =
      parse("size " + sizes + "\ninput x: u8[" + declared + "]\ny() = 1\noutput y");
  const char nowhere = 0;
  try {
    return to_text(infer_sizes(program, {{&nowhere, u8, shape}}, given));
  } catch (const Error& error) {
    return error.what();
  }
}

TEST(Sizes, AreSolvedFromShapesThenGivenThenDeclared) {
  EXPECT_EQ(inferred("R = 100", "R + 1", {8}), "R = 7");
  EXPECT_EQ(inferred("A, B", "A, 2 * A * B - 3", {5, 27}), "A = 5, B = 3");
  EXPECT_EQ(inferred("N", "2 * N", {0}), "N = 0");
  EXPECT_EQ(inferred("K = 8", "K / 2", {4}), "K = 8");
  EXPECT_EQ(inferred("K = 8", "K / 2", {4}, {{"K", 9}}), "K = 9");
  EXPECT_EQ(inferred("N = 1", "N - 2", {0}), "N = 1");
}

TEST(Sizes, ErrorsSayWhereEachValueCameFrom) {
  EXPECT_EQ(inferred("K = 8", "K / 2", {5}),
            "dimension 0 of x is 5, but must be 4, since K is 8 by its declaration");
  EXPECT_EQ(inferred("N", "3", {4}), "dimension 0 of x is 4, but must be 3");
  EXPECT_EQ(inferred("N", "2 * N", {7}), "dimension 0 of x is 7, which no value of size N gives");
  EXPECT_THAT(inferred("K", "K / 2", {4}), HasSubstr("size K has no value"));
  EXPECT_THAT(inferred("N", "N - 2", {0}), HasSubstr("size N has no value"));
  EXPECT_THAT(inferred("K", "K / 2", {0}, {{"K", -1}}), HasSubstr("size K is -1 as given, but a"));
  EXPECT_THAT(inferred("N", "N", {ir::kMaxExtent + 1}), HasSubstr("from 0 to 1099511627776"));
  constexpr std::int64_t kRoot = (1 << 20) + 1;
  EXPECT_THAT(inferred("N", "N, N * N", {kRoot, kRoot * kRoot}),
              HasSubstr("a dimension of x is above the limit"));
}

}  // namespace
}  // namespace kiln::runtime
