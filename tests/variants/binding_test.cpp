// Bound constants: which of them are held once, and that variants can read what binding has folded.
#include "runtime/binding.h"

#include <gmock/gmock.h>

#include "jit/compile.h"
#include "jit/family.h"
#include "jit/request.h"
#include "jit/shared_packing.h"
#include "runtime/constant_pool.h"
#include "runtime/registry.h"
#include "tests/programs/compiling.h"

namespace kiln::jit {
namespace {

using testing::program_from;
using testing::small_integers;

constexpr const char* kLayer =
    "size M; input X: f32[M, 200], const W: TYPE[530, 200]; index i < M, j < 530, k < 200;"
    "Y(i, j) = sum(k, X(i, k) * W(j, k)); output Y";

Request request_for(const std::string& text, CompileOptions options) {
  options.threads = 2;
  options.cache = {.mode = CacheMode::off};
  return make_request(program_from(text), Device::cpu(), options);
}

runtime::PackedConstants packed(const std::string& text, const Sizes& sizes, Buffers constants) {
  const Request request = request_for(text, {.sizes = sizes});
  const Compiled compiled = load_or_compile(untuned_candidate(request)).value();
  return *runtime::Binding(*compiled.executable, constants.span()).packed(request.problem.typical);
}

TEST(SharedConstants, KernelsForOneRowAndForManyHoldTheSame) {
  for (const DType type : {f32, f16, i8}) {
    const std::string layer = testing::replaced(kLayer, "TYPE", std::string(to_string(type)));
    const auto one = packed(layer, {{"M", 1}}, {small_integers(type, {530, 200})});
    for (const std::int64_t rows : {7, 512})
      EXPECT_EQ(packed(layer, {{"M", rows}}, {small_integers(type, {530, 200})}), one) << layer;
    EXPECT_NE(packed(layer, {{"M", 1}}, {small_integers(type, {530, 200}, 1)}), one);
  }
}

TEST(SharedConstants, TwoInputsWithOneTableAreHeldOnce) {
  const Array table = small_integers(f32, {530, 200});
  const auto both = packed(
      "input token: i32[], const E: f32[530, 200], const H: f32[530, 200]; index v < 530, k < 200;"
      "X(k) = tanh(E(token(), k)); Y(v) = sum(k, X(k) * H(v, k)); output Y",
      {}, {table, table});
  ASSERT_EQ(both.size(), 2);
  EXPECT_EQ(both[0], both[1]);
}

TEST(SharedConstants, OneByteTellsThemApartAndNoneOutlivesItsUsers) {
  constexpr std::size_t kBytes = 1 << 20;
  const auto intern = [](std::size_t place) {
    std::shared_ptr<void> memory =
        runtime::runtime_of(Device::cpu()).allocate(Device::cpu(), u8, {kBytes}, std::nullopt);
    static_cast<char*>(memory.get())[place] = 1;
    return runtime::intern_constant(Device::cpu(), std::move(memory), kBytes);
  };
  std::shared_ptr<void> first = intern(1000);
  EXPECT_EQ(intern(1000), first);
  EXPECT_NE(intern(1001), first);
  EXPECT_NE(intern(kBytes - 1), first);
  const std::weak_ptr<void> watched = std::exchange(first, nullptr);
  EXPECT_TRUE(watched.expired());
}

// With one row, the angles are all known when the constants are bound.
TEST(SharedPacking, AVariantFoldsNoMoreThanItsPackerHas) {
  const std::string text =
      "size M; input X: f32[M, 64], const f: f32[64], const g: f32[64]; index i < M, d < 64;"
      "C(i, d) = cos((i + 1) * f(d)); Y(i, d) = X(i, d) * C(i, d) / sqrt(abs(g(d))); output Y";
  const planner::Plan packer =
      *untuned_candidate(request_for(text, {.typical_sizes = {{"M", 100}}})).plan();
  Request one_row = request_for(text, {.typical_sizes = {{"M", 1}}});
  one_row.problem.classes = {{1, 1}};
  const std::vector<Candidate> candidates = {untuned_candidate(one_row)};
  const std::optional<LoweredPlan> shared = plan_with_packing_of(packer, candidates);
  ASSERT_TRUE(shared);
  EXPECT_EQ(shared->same_as, nullptr);
}

}  // namespace
}  // namespace kiln::jit
