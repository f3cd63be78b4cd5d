// Masks that are tensors of their own, or are added to the scores, trim loops.
#include <gmock/gmock.h>

#include <cmath>
#include <limits>

#include "tests/programs/compiling.h"
#include "tests/programs/stored_masks.h"

namespace kiln::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::IsNan;
using ::testing::Not;

// Whether the loop over the keys of the last product stops short.
bool is_trimmed(const Lowered& lowered) {
  bool trimmed = false;
  for_each_statement(lowered.module().run, [&](const tile::Statement& statement) {
    const auto* compute = std::get_if<tile::Compute>(&statement);
    if (compute == nullptr || compute->reduction.components.empty()) return;
    const tile::Axis& keys = compute->axes.back();
    trimmed = keys.unmasked.end || contains(keys.range.end, ir::Op::load);
  });
  return trimmed;
}

TEST(Masks, TrimInEverySpelling) {
  for (const std::string& text : attention_with_stored_masks()) {
    const Program program = parse(text);
    // A loop that went on to the last key would meet a NaN there.
    Array values = fractions(f32, {2, 2048, 16}, 3);
    values.values<float>().back() = std::nanf("");
    const std::vector<Array> trimmed =
        call(kernel_for(program), program,
             {fractions(f32, {2, 3, 16}, 1), fractions(f32, {2, 2048, 16}, 2), values,
              array_of(i64, {}, Numbers{77})});
    EXPECT_THAT(numbers_in(trimmed[0]), Each(Not(IsNan()))) << text;

    const Kernel kernel = kernel_for(program, {.sizes = {{"S", 200}}});
    for (const double at : {0, 77, 198, 500}) {
      const Array q = fractions(f32, {2, 3, 16}, 1);
      const Array k = fractions(f32, {2, 200, 16}, 2);
      const Array v = fractions(f32, {2, 200, 16}, 3);
      const Array last = array_of(i64, {}, Numbers{at});
      EXPECT_EQ(mismatch(kernel, program, {q, k, v, last}, std::vector<std::int64_t>{200}), "")
          << text;
    }
  }
}

TEST(Masks, TrimTheLibrarysAttentionThroughViews) {
  const Tensor q = input("Q", f32, {1, 4, 512, 32});
  const Index i("i", 512);
  const Index j("j", 512);
  Tensor earlier("earlier");
  earlier(i, j) = j <= i;
  for (const Tensor& mask : {earlier, where(earlier, 0.0, -inf), cast(i32, earlier)}) {
    const Tensor wide = broadcast_to(reshape(mask, {1, 1, 512, 512}), {1, 4, 512, 512});
    const Lowered lowered(Program({q}, {attention(q, q, q, {.mask = wide})}));
    EXPECT_TRUE(is_trimmed(lowered)) << lowered.text();
    EXPECT_LT(lowered.shared_bytes(), 512 * 512);
  }
}

TEST(Masks, TrimByNarrowPositions) {
  EXPECT_TRUE(is_trimmed(Lowered(
      program_from("input x: f32[4, 999], n: i32[]; index i < 4, j < 999; at(j) = cast(i32, j);"
                   "m(j) = at(j) < n(); y(i) = sum(j, where(m(j), x(i, j), 0)); output y"))));
}

TEST(Masks, AllowForALoadedBoundThatWraps) {
  constexpr std::int64_t kMost = std::numeric_limits<std::int64_t>::max();
  for (const char* mask :
       {"j <= at() + i", "j < at() - i", "j >= at() + i", "at() + i - j < 9", "j == at() - i"}) {
    const Program program =
        program_from(std::string("input x: f32[5, 99], at: i64[]; index i < 5, j < 99;"
                                 "y(i) = sum(j, where(") +
                     mask + ", x(i, j), 0)); output y");
    const Kernel kernel = kernel_for(program);
    const Array x = small_integers(f32, {5, 99});
    for (const std::int64_t value : std::vector<std::int64_t>{
             -kMost - 1, -kMost + 1, -kMost / 4, -2, 40, 97, kMost / 4, kMost - 2, kMost}) {
      Array at(i64, {});
      at.values<std::int64_t>()[0] = value;
      EXPECT_EQ(mismatch(kernel, program, {x, at}, {}), "") << mask << " at " << value;
    }
  }
}

TEST(Masks, DoNotTrimByWhatTheyDoNotImply) {
  for (const char* mask : {"!(j < 9 && x(0, j) > 0)", "where(j < 9, 1, x(0, j)) != 0",
                           "cast(u8, where(j < 9, 1, 256)) == 0 || j < 9",
                           "cast(f32, j < 9) * x(0, j) != 0", "cast(i8, j) < 9"}) {
    EXPECT_FALSE(is_trimmed(
        Lowered(program_from(std::string("input x: f32[4, 999]; index i < 4, j < 999; m(j) = ") +
                             mask + "; y(i) = sum(j, where(m(j), x(i, j), 0)); output y"))))
        << mask;
  }
}

TEST(Masks, ThatAreAddedKeepANanOutsideASoftmax) {
  const Program program = program_from(
      "input x: f32[64]; index j < 64; m(j) = where(j < 9, 0, -inf);"
      "y() = max_over(j, x(j) + m(j)); output y");
  const Array x = array_of(f32, {64}, [](std::int64_t n) { return n == 50 ? std::nan("") : 1; });
  EXPECT_THAT(numbers_in(call(kernel_for(program), program, {x})[0]), ElementsAre(IsNan()));
}

}  // namespace
}  // namespace kiln::testing
