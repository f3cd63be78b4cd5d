// The answers of compiled sorts, at the lengths where their method changes.
#include <gmock/gmock.h>

#include "codegen/llvm/backend.h"
#include "codegen/llvm/host.h"
#include "dsl/ir_of.h"
#include "jit/compile.h"
#include "tests/common/guarded_memory.h"
#include "tests/programs/compiling.h"
#include "tests/programs/sorting_cases.h"

namespace kiln::testing {
namespace {

using ::testing::ElementsAre;
using Lengths = std::vector<std::int64_t>;

// With a poisoned workspace between guard pages.
void expect_sorted(const Kernel& kernel, DType type, int axis, std::int64_t rows,
                   std::int64_t length, std::int64_t k) {
  for (const Keys kind : kAllKeys) {
    const Array x = keys_of(kind, type, axis == 0 ? Dims{length, rows} : Dims{rows, length});
    std::vector<Array> outputs = outputs_for(x, axis, k);
    const std::vector<Buffer> buffers(outputs.begin(), outputs.end());
    const GuardedMemory workspace(kernel.workspace_bytes({x}, buffers), true);
    kernel({x}, buffers, {.workspace = workspace.bytes()});
    ASSERT_EQ(sorting_fault(x, axis, outputs), "")
        << "keys " << static_cast<int>(kind) << ", k " << k;
  }
}

void expect_sorted_at_any_length(const Kernel& kernel, DType type, int axis = 1) {
  for (const std::int64_t n : Lengths{0, 1, 2, 3, 7, 8, 9, 16, 17, 31, 33, 64, 65, 97, 129, 700}) {
    for (const std::int64_t k : Lengths{0, 1, std::min<std::int64_t>(20, n), n})
      expect_sorted(kernel, type, axis, k == 1 && n < 99 ? 19 : 1, n, std::min(k, n));
  }
  expect_sorted(kernel, type, axis, 0, 5, 2);
}

Kernel general_kernel(DType type, int axis = 1) {
  return kernel_for(sorting_program(type, axis), {.max_variants = 0});
}

TEST(Sorting, IsStableInEveryType) {
  for (const DType type : {f32, f64, i32, i64, u32, u64})
    expect_sorted_at_any_length(general_kernel(type), type);
  for (const DType type : {f16, bf16, i16, u16, i8, u8, boolean})
    expect_sorted(general_kernel(type), type, 1, 3, 150, 7);
}

TEST(Sorting, RunsAlongColumns) {
  for (const DType type : {f32, i64}) expect_sorted_at_any_length(general_kernel(type, 0), type, 0);
}

// A constant length has only the code that it needs.
TEST(Sorting, TakesConstantLengths) {
  for (const auto& [type, n, k] : {std::tuple(f32, 1, 1),
                                   {f32, 5, 2},
                                   {f32, 24, 24},
                                   {f32, 64, 3},
                                   {f64, 13, 1},
                                   {f64, 32, 0},
                                   {i64, 256, 8}}) {
    const Kernel kernel =
        kernel_for(sorting_program(type, 1), {.sizes = {{"M", 301}, {"N", n}, {"K", k}}});
    expect_sorted(kernel, type, 1, 301, n, k);
  }
}

Kernel kernel_on(const cpu::Target& target, DType type, int threads, std::int64_t typical_length) {
  planner::Problem problem{.program = ir::ir_of(sorting_program(type, 1)),
                           .machine = cpu::machine_of(target, threads)};
  for (const ir::SizeInfo& size : problem.program->sizes) {
    problem.fixed.emplace_back();
    problem.typical.push_back(size.name == "M" ? 1 : typical_length);
  }
  const planner::Plan plan = planner::plan(problem, {});
  EXPECT_EQ(to_text(plan.named).find("split") != std::string::npos, threads > 1);
  return jit::build_kernel(problem, plan, codegen::LlvmBackend(target), Device::cpu());
}

TEST(Sorting, SharesALongRowAmongThreads) {
  for (const auto& [type, threads] : {std::pair(f32, 2), {f64, 5}}) {
    const Kernel kernel = kernel_on(cpu::find_target("host"), type, threads, 100000);
    for (const std::int64_t n : Lengths{0, 50, 4096, 5003})
      expect_sorted(kernel, type, 1, n < 5000 ? 1 : 2, n, n / 4 * 3);
  }
}

// The narrowest vectors are interleaved as NEON's and AVX-512's are. LLVM splits those that are
// too wide.
TEST(Sorting, TakesVectorsOfAnyWidth) {
  for (const int bytes : {16, 64}) {
    cpu::Target target = cpu::find_target("sse2");
    if (!target.runs_here) GTEST_SKIP() << "this processor is no x86";
    target.vector_bytes = bytes;
    for (const DType type : {f32, i64})
      expect_sorted_at_any_length(kernel_on(target, type, 1, 100), type);
  }
}

TEST(SearchSorted, AgreesWithABinarySearch) {
  const auto before = [](double a, double b) { return a < b || (std::isnan(b) && !std::isnan(a)); };
  const Tensor table = input("table", f32, {Size("N")}), x = input("x", f64, {2, 150});
  const Program program(
      {table, x}, {searchsorted(table, x), searchsorted(table, x, {.side = SearchSide::right})});
  const Kernel kernel = kernel_for(program, {.max_variants = 0});
  for (const Keys kind : {Keys::few, Keys::rising}) {
    const Array values = keys_of(kind, f64, {2, 150});
    for (const std::int64_t n : Lengths{0, 1, 2, 63, 64, 65}) {
      Numbers keys = numbers_in(keys_of(kind, f32, {n}));
      std::ranges::sort(keys, before);
      Numbers left, right;
      for (const double value : numbers_in(values)) {
        const auto [low, high] = std::equal_range(keys.begin(), keys.end(), value, before);
        left.push_back(static_cast<double>(low - keys.begin()));
        right.push_back(static_cast<double>(high - keys.begin()));
      }
      const std::vector<Array> found = call(kernel, program, {array_of(f32, {n}, keys), values});
      EXPECT_EQ(numbers_in(found[0]), left) << n;
      EXPECT_EQ(numbers_in(found[1]), right) << n;
    }
  }
}

TEST(SearchSorted, LooksEachRowUpInItsOwn) {
  const Program program = program_from(
      "input T: i32[2, 3], x: f32[2, 2]; y = searchsorted(T, x, side = \"right\"); output y");
  const Array table = array_of(i32, {2, 3}, {1, 3, 3, 5, 16777217, 16777219});
  const Array x = array_of(f32, {2, 2}, {3, 0.5, 16777216, 1e30});
  EXPECT_THAT(numbers_in(call(kernel_for(program), program, {table, x})[0]),
              ElementsAre(3, 0, 1, 3));
}

}  // namespace
}  // namespace kiln::testing
