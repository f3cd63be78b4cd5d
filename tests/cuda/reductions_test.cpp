// Folds that run in order, long sums, and scatters in place, on the GPU.
#include <gmock/gmock.h>
#include <kiln/kiln.h>

#include <cmath>

#include "codegen/cuda/backend.h"
#include "dsl/ir_of.h"
#include "jit/compile.h"
#include "tests/common/thrown.h"
#include "tests/cuda/trials.h"
#include "tests/programs/random_reductions.h"
#include "tests/programs/random_schedule.h"

namespace kiln::testing {
namespace {

using ::testing::DoubleNear;
using ::testing::Each;
using ::testing::HasSubstr;

constexpr Device kGpu = Device::cuda();

// Under a random schedule, against the interpreter.
std::int64_t check(const RandomProgram& source, std::uint64_t seed) {
  Random random(seed);
  const targets::Gpu gpu = gpu_here();
  const planner::Problem problem =
      random_problem(ir::ir_of(parse(source.text)), source.sizes, {.gpu = gpu}, random);
  const planner::Plan plan = random_plan(problem, random);
  SCOPED_TRACE(fmt::format("seed {}\n{}{}", seed, source.text, to_text(plan.named)));
  return check_call(jit::build_kernel(problem, plan, codegen::CudaBackend(gpu), Device::cuda()),
                    problem, source, random);
}

DeviceArray on_gpu(DType type, const Dims& shape, const std::function<double(int)>& element) {
  Array wide(f64, shape);
  for (int n = 0; double& value : wide.values<double>()) value = element(n++);
  return DeviceArray::copy_of(Array::copy_of(wide, type), kGpu);
}

DeviceArray filled(DType type, const Dims& shape, double value) {
  return on_gpu(type, shape, [=](int) { return value; });
}

std::vector<double> numbers_in(const DeviceArray& array) {
  Array host(array.type(), array.shape());
  copy(array, host);
  const Array wide = Array::copy_of(host, f64);
  return {wide.values<double>().begin(), wide.values<double>().end()};
}

Kernel kernel_for(const std::string& text, const std::string& verbs = "") {
  return compile(parse(text), kGpu,
                 {.schedule = parse_schedule(verbs), .cache = {.mode = CacheMode::off}});
}

TEST(Folds, CombinersThatAreNotAssociativeRunInOrder) {
  EXPECT_GT(for_seeds(40, [](auto seed) { return check(reduction_in_order(seed), seed); }), 10000);
}

TEST(Folds, LongScattersAreSummedInTotals) {
  EXPECT_GT(for_seeds(20, [](auto seed) { return check(long_scatter(seed), seed); }), 10000);
}

// A table that each block copies, one with a total for each element, and one with few updates.
TEST(Folds, ALongScatterRoundsAboutOnce) {
  constexpr int kUpdates = 20000;
  for (const auto& [type, error] : {std::pair(f32, 0x1p-23), {f64, 0x1p-52}}) {
    for (const auto& [extent, length] : {std::pair("4", 4), {"V", 4}, {"V", 50000}}) {
      const Kernel kernel = kernel_for(
          fmt::format("size V, N\ninput T: {0}[{1}], at: i32[N], x: {0}[N]\nindex i < N\n"
                      "Y = scatter_add(T, {{at(i)}}, x(i))\noutput Y in T",
                      to_string(type), extent));
      // Each update is a quarter of the table's last place.
      DeviceArray table = filled(type, {length}, 1);
      kernel({table, filled(i32, {kUpdates}, 2), filled(type, {kUpdates}, error / 4)}, {table});
      const std::vector<double> sums = numbers_in(table);
      EXPECT_NEAR(sums[2], 1 + (kUpdates * error / 4), error) << to_string(type) << length;
      EXPECT_EQ(std::ranges::count(sums, 1), length - 1);
    }
  }
}

TEST(Folds, TheErrorOfASumDoesNotGrowWithTheNumberOfBlocks) {
  constexpr int kTerms = 30000;
  const Kernel kernel = kernel_for(
      "size N\ninput X: f32[N, 2]\nindex k < N, j < 2\ns(j) = sum(k, X(k, j)) / N\noutput s",
      "s.block(k, 4).split(k, 1)");
  DeviceArray means(kGpu, f32, {2});
  kernel({filled(f32, {kTerms, 2}, 0.1)}, {means});
  EXPECT_THAT(numbers_in(means), Each(DoubleNear(0.1, 2e-8)));
}

TEST(Folds, NorDoesItUnderARunningMaximum) {
  constexpr int kTerms = 1 << 16;
  const Kernel kernel = kernel_for(
      "size N\ninput x: f32[N]\nindex k < N\ntop() = max_over(k, x(k))\n"
      "total() = sum(k, exp(x(k) - top()))\ny() = sum(k, exp(x(k) - top()) / total() * 0.1 * (x(k) "
      "+ 1))\noutput y",
      "top.fuse_into(y, at=k)\ny.block(k, 8)");
  DeviceArray mean(kGpu, f32, {});
  kernel({on_gpu(f32, {kTerms}, [](int n) { return n < kTerms / 2 ? 0 : 1; })}, {mean});
  EXPECT_NEAR(numbers_in(mean)[0], (0.1 + (0.2 * std::exp(1))) / (1 + std::exp(1)), 1e-7);
}

TEST(Folds, AScatterInPlaceChecksAllItsPositionsBeforeItWritesAny) {
  for (const auto& [extent, count] : {std::pair("3", 3), {"N", 3}, {"N", 5000}}) {
    const Kernel kernel =
        kernel_for(fmt::format("size N\ninput T: f32[4], at: i32[{0}]\nindex i < {0}\n"
                               "Y = scatter_add(T, {{at(i)}}, 5)\noutput Y in T",
                               extent));
    DeviceArray table = filled(f32, {4}, 1);
    const DeviceArray at = on_gpu(i32, {count}, [](int n) { return n == 1 ? 99 : n % 4; });
    const auto run = [&] {
      kernel({table, at}, {table});
      synchronize(kGpu);
    };
    EXPECT_THAT(thrown(ErrorCode::out_of_bounds, run), HasSubstr("T"));
    EXPECT_THAT(numbers_in(table), Each(1));
    kernel({table, filled(i32, {count}, 3)}, {table});
    EXPECT_EQ(numbers_in(table)[3], 1 + (5 * count));
  }
}

}  // namespace
}  // namespace kiln::testing
