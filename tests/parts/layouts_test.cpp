// Which tensors get other layouts.
#include "parts/layouts.h"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <kiln/program.h>

#include <algorithm>
#include <filesystem>

#include "dsl/ir_of.h"
#include "support/files.h"

namespace kiln::parts {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::IsSupersetOf;
using Texts = std::vector<std::string>;

const targets::Machine kAvx2;
const targets::Machine kAvx512{.vector_bytes = 64, .vector_registers = 32};
const targets::Machine kNeon{.vector_bytes = 16, .vector_registers = 32};
const targets::Machine kGpu{.gpu = targets::Gpu()};

// Each tensor that is turned, with its indices in their new order: "A(y x f)".
Texts turned(std::string text, const targets::Machine& machine = kAvx2,
             const std::string& keep = "") {
  std::ranges::replace(text, ';', '\n');
  const auto program = ir::ir_of(parse(text));
  std::vector<std::int64_t> typical;
  for (const ir::SizeInfo& size : program->sizes) typical.push_back(size.declared.value());
  std::vector<int> kept;
  for (int n = 0; n < std::ssize(program->tensors); ++n) {
    if (program->tensors[n].name == keep) kept.push_back(n);
  }
  const auto chosen = choose_layouts(program, typical, machine, kept);
  Texts found;
  for (std::size_t n = 0; n < program->tensors.size(); ++n) {
    const ir::TensorInfo& info = chosen->tensors[n];
    if (info.indices == program->tensors[n].indices) continue;
    std::string indices;
    for (const int index : info.indices)
      indices += (indices.empty() ? "" : " ") + chosen->indices[index].name;
    found.push_back(fmt::format("{}({})", info.name, indices));
  }
  EXPECT_EQ(found.empty(), chosen == program);
  return found;
}

// A stem makes A from an image, `middle` makes B from that, and a pool follows.
std::string network(const std::string& middle) {
  return "size H = 14; input X: f32[3, 2 * H + 1, 2 * H + 1], const S: f32[32, 3, 3, 3];"
         "index k < 3, c < 32, f < 32, y < H, x < H, r < 3, s < 3, v < H + 2, u < H + 2;"
         "A(f, y, x) = relu(sum({k, r, s}, X(k, 2 * y + r, 2 * x + s) * S(f, k, r, s)));"
         "P(c, v, u) = where(v > 0 && v <= H && u > 0 && u <= H, A(c, v - 1, u - 1), 0);" +
         middle + "; Y(f) = max_over({y, x}, B(f, y, x)); output Y";
}

constexpr const char* kDense =
    "input const W: f32[32, 32, 3, 3];"
    "B(f, y, x) = sum({c, r, s}, P(c, y + r, x + s) * W(f, c, r, s)) + A(f, y, x)";

TEST(Layouts, PutChannelsLastOnEveryMachine) {
  for (const targets::Machine& machine : {kAvx2, kAvx512, kNeon, kGpu})
    EXPECT_THAT(turned(network(kDense), machine), ElementsAre("A(y x f)", "P(v u c)", "B(y x f)"));
}

TEST(Layouts, DoNotDependOnHowAConvolutionIsSpelled) {
  for (const char* middle : {
           "input W: f32[32, 32, 3, 3];"
           "B(f, y, x) = sum({c, r, s}, W(f, c, r, s) * P(c, y + r, x + s))",

           "input const W: f32[32, 3, 3];"
           "B(f, y, x) = sum({r, s}, P(f, y + r, x + s) * W(f, r, s))",

           "input const W: f32[32, 32, 3, 3]; Columns(c, r, s, y, x) = P(c, y + r, x + s);"
           "B(f, y, x) = sum({c, r, s}, Columns(c, r, s, y, x) * W(f, c, r, s))",

           "input const W: f32[3, 3, 32, 32]; Last(v, u, c) = P(c, v, u);"
           "Z(y, x, f) = sum({r, s, c}, Last(y + r, x + s, c) * W(r, s, c, f));"
           "First(f, y, x) = Z(y, x, f); B(f, y, x) = relu(First(f, y, x))",

           "M(c, y, x) = max_over({r, s}, P(c, y + r, x + s));"
           "B(f, y, x) = where(f < 16, A(f, y, x), M(f - 16, y, x))",
       }) {
    EXPECT_THAT(turned(network(middle)), IsSupersetOf({"A(y x f)", "P(v u c)", "B(y x f)"}))
        << middle;
  }
}

TEST(Layouts, MoveAGroupWithItsChannels) {
  EXPECT_THAT(turned(network("input const W: f32[2, 16, 16]; index g < 2, d < 16, e < 16;"
                             "G(g, e, y, x) = sum(d, A(16 * g + d, y, x) * W(g, e, d));"
                             "B(f, y, x) = relu(G(f / 16, f % 16, y, x))")),
              ElementsAre("A(y x f)", "G(y x g e)", "B(y x f)"));
}

TEST(Layouts, GiveGroupsADimensionOfTheirOwn) {
  EXPECT_THAT(turned(network(
                  "input const W: f32[32, 8, 3, 3]; index d < 8;"
                  "B(f, y, x) = sum({d, r, s}, P(f / 8 * 8 + d, y + r, x + s) * W(f, d, r, s))")),
              ElementsAre("A(y x f)", "P(v u c)", "B(y x f_group f)"));
}

// Heads that share their keys are no groups of filters.
TEST(Layouts, LeaveOtherQuotients) {
  EXPECT_THAT(turned("input Q: f32[16, 32, 64], K: f32[4, 32, 64];"
                     "index h < 16, i < 32, j < 32, d < 64;"
                     "S(h, i, j) = sum(d, Q(h, i, d) * K(h / 4, j, d));"
                     "Y(h, i) = max_over(j, S(h, i, j)); output Y"),
              IsEmpty());
}

TEST(Layouts, LeaveWhatIsToBeKept) {
  EXPECT_THAT(turned(network(kDense), kAvx2, "B"), ElementsAre("A(y x f)", "P(v u c)"));
}

// Turning the image and turning it back would take longer than the filter does.
TEST(Layouts, LeaveALoneDepthwiseFilter) {
  EXPECT_THAT(turned("input X: f32[64, 64, 64], const W: f32[64, 3, 3];"
                     "index c < 64, y < 62, x < 62, r < 3, s < 3;"
                     "A(c, y, x) = sum({r, s}, X(c, y + r, x + s) * W(c, r, s));"
                     "Y(c, y, x) = relu(A(c, y, x)); output Y"),
              IsEmpty());
}

TEST(Layouts, LeaveTheSamples) {
  for (const auto& file :
       std::filesystem::directory_iterator(KILN_SOURCE_DIR "/samples/programs")) {
    std::string text = read_file(file.path(), 1 << 20);
    std::ranges::replace(text, ';', ',');
    for (const targets::Machine& machine : {kAvx2, kAvx512, kNeon, kGpu})
      EXPECT_THAT(turned(text, machine), IsEmpty()) << file.path();
  }
}

}  // namespace
}  // namespace kiln::parts
