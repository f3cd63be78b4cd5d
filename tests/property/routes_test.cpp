// The main property, on programs aimed at routes that those over the whole language seldom take.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <random>

#include "codegen/llvm/host.h"
#include "support/types.h"
#include "tests/programs/random_reductions.h"
#include "tests/programs/route_writer.h"
#include "tests/property/trial.h"

namespace kiln::testing {
namespace {

RandomProgram product_of_bytes(RouteWriter& writer, std::int64_t m, std::int64_t k,
                               std::int64_t n) {
  const bool by_rows = writer.one_of({false, true});
  writer.input("A", writer.one_of({i8, u8}), "M, K", {m, k});
  for (const char* name : {"B", "G"}) {
    writer.input(name, writer.one_of({i8, u8}), by_rows ? "N, K" : "K, N",
                 by_rows ? Dims{n, k} : Dims{k, n});
  }
  const char* value = writer.one_of({
      "sum(k, A(i, k) * B{0})",
      "cast(i32, sum(k, B{0} * A(i, k)))",
      "sum(k, A(i, k) * B{0}) - 3 * sum(k, A(i, k) * G{0})",
      "sum(k, A(i, k) * (B{0} >> 4)) + j",
      "sum(k, A(i, k) * A(i, k)) + j",
      "sum({{r, k}}, where(i + r < M, A(i + r, k), 0) * B{0})",
  });
  return writer.finish(
      fmt::format("index i < M, j < N, r < 3, k < K\nC(i, j) = {}\noutput C\n",
                  fmt::format(fmt::runtime(value), by_rows ? "(j, k)" : "(k, j)")));
}

RandomProgram small_product_of_bytes(std::uint64_t seed) {
  RouteWriter writer(seed);
  const std::int64_t m = writer.size("M", {1, 3, 13});
  const std::int64_t k = writer.size("K", {0, 3, 8, 9, 37, 66, 256, m > 3 ? 64 : 8203});
  const std::int64_t n = writer.size("N", {1, 5, 19, k > 256 ? 16 : 70});
  return product_of_bytes(writer, m, k, n);
}

RandomProgram large_product_of_bytes(std::uint64_t seed) {
  RouteWriter writer(seed);
  const std::int64_t m = writer.size("M", {16, 17, 32, 45, 63});
  const std::int64_t k = writer.size("K", {5, 128, 192, 199, 321, m == 16 ? 8203 : 256});
  const std::int64_t n = writer.size("N", {41, 48, k > 400 ? 40 : 70});
  return product_of_bytes(writer, m, k, n);
}

RandomProgram strided_reads(std::uint64_t seed) {
  RouteWriter writer(seed);
  const std::int64_t n = writer.size("N", {1, 3, 7, 13, 21, 56});
  const int step = writer.one_of({2, 3, 4});
  writer.input("X", writer.one_of({f32, f64, i32, i16, u8}),
               fmt::format("2, {} * (N - 1) + 1", step), {2, step * (n - 1) + 1});
  const char* value = writer.one_of({
      "X(y, {0} * x)",
      "X(y, {0} * (N - 1 - x))",
      "where(x > 0, X(y, {0} * x - 1), 0) + where(x < N - 1, X(y, {0} * x + 1), 0)",
      "where(X(0, x) > 0, X(y, {0} * x), 0)",
      "X(y, x / 2 * {0}) + X(y, x / 2 * {0} + x % 2)",
  });
  return writer.finish(fmt::format("index y < 2, x < N\nY(y, x) = {}\noutput Y\n",
                                   fmt::format(fmt::runtime(value), step)));
}

// Reads of every second element, mixed with each other and with values whose lanes are in order.
RandomProgram alternate_reads(std::uint64_t seed) {
  RouteWriter writer(seed);
  const std::int64_t n = writer.size("N", {4, 8, 19, 64});
  writer.input("X", writer.one_of({f32, f64, i32}), "3, 2 * N + 1", {3, 2 * n + 1});
  const char* value = writer.one_of({
      "max(X(y, 2 * x), min(X(y, 2 * x + 1), X(y, 2 * x + 2)))",
      "X(y, 2 * x) * X(y, 0) + X(y, 2 * x + 1) * 3",
      "abs(X(y, 2 * x) - X(y, 2 * x + 1)) + X(y, x)",
      "-X(y, 2 * x) * X(y, 2 * x + 2) + x",
      "where(X(y, 2 * x) < X(y, 2 * x + 1), X(y, 2 * x) + 1, X(0, 2 * x))",
      "X(y, 2 * (N - x)) - X(y, 2 * x)",
  });
  return writer.finish(fmt::format("index y < 3, x < N\nY(y, x) = {}\noutput Y\n", value));
}

RandomProgram narrowing_stores(std::uint64_t seed) {
  RouteWriter writer(seed);
  const std::int64_t n = writer.size("N", {1, 5, 9, 17, 33, 65});
  writer.input("X", writer.one_of({i32, i16, f32}), "3, N", {3, n});
  return writer.finish(
      fmt::format("index y < 3, x < N\nY(y, x) = cast({}, X(y, x) + x)\noutput Y\n",
                  to_string(writer.one_of({i32, i16, u8, bf16, f16}))));
}

// A chip without the instruction takes the fours apart again, so any can check how they are
// planned.
TEST(Routes, BytesMultiplyInFoursWhateverTheirSigns) {
  const cpu::Target host = cpu::find_target("host");
  targets::Machine machine = cpu::machine_of(host, 1);
  machine.features += ",+avx512vnni";
  // Desktop chips have the instruction without AVX-512, in another encoding.
  const cpu::Target plain = cpu::find_target("avx2");
  cpu::Target desktop = plain;
  if (cpu::has_feature(host, "avxvnni")) desktop.features += ",+avxvnni";
  std::int64_t checked = 0;
  for (std::uint64_t seed = 0; seed < 60 && !HasFailure(); ++seed) {
    const cpu::Target& target = seed % 4 == 3 ? plain : seed % 4 == 2 ? desktop : host;
    const Trial trial = run_trial(small_product_of_bytes(seed), seed, target, machine);
    EXPECT_EQ(trial.failure, "");
    checked += trial.checked;
  }
  EXPECT_GT(checked, 2000);
}

// Tries the first programs of a family, and returns how many elements were compared.
std::int64_t try_family(RandomProgram (*family)(std::uint64_t), std::uint64_t count,
                        const cpu::Target& target, const targets::Machine& machine) {
  std::int64_t checked = 0;
  for (std::uint64_t seed = 0; seed < count && !::testing::Test::HasFailure(); ++seed) {
    const Trial trial = run_trial(family(seed), seed, target, machine);
    EXPECT_EQ(trial.failure, "");
    checked += trial.checked;
  }
  return checked;
}

// Where Linux has no unit to grant, or the vectors are too narrow for one, the vector units run the
// tiles that were planned for it.
TEST(Routes, BytesMultiplyInTilesOnAMatrixUnit) {
  cpu::Target target = cpu::find_target("host");
  if (cpu::has_feature(target, "avx512vnni")) {
    target.features += ",+amx-tile,+amx-int8";
  } else if (target.isa == cpu::Isa::avx512) {
    target = cpu::find_target("avx2");
  }
  targets::Machine machine = cpu::machine_of(target, 1);
  machine.features += ",+avx512vnni,+amx-tile,+amx-int8";
  EXPECT_GT(try_family(large_product_of_bytes, 40, target, machine), 20000);
}

TEST(Routes, MaskedReadsWithGapsTouchOnlyTheirOwnElements) {
  std::int64_t checked = 0;
  for (const char* name : {"host", "avx2"}) {
    const cpu::Target target = cpu::find_target(name);
    checked += try_family(strided_reads, 150, target, cpu::machine_of(target, 1));
  }
  EXPECT_GT(checked, 3000);
}

TEST(Routes, ArithmeticOnEverySecondElementKeepsLanesInOrder) {
  const cpu::Target host = cpu::find_target("host");
  const cpu::Target target = host.isa == cpu::Isa::avx512 ? cpu::find_target("avx2") : host;
  EXPECT_GT(try_family(alternate_reads, 150, target, cpu::machine_of(target, 1)), 3000);
}

TEST(Routes, LongScattersAreSummedInTotals) {
  const cpu::Target host = cpu::find_target("host");
  EXPECT_GT(try_family(long_scatter, 60, host, cpu::machine_of(host, 1)), 100000);
}

TEST(Routes, CombinersThatAreNotAssociativeRunInOrder) {
  const cpu::Target host = cpu::find_target("host");
  EXPECT_GT(try_family(reduction_in_order, 150, host, cpu::machine_of(host, 1)), 100000);
}

TEST(Routes, ANarrowedTailOfOneElementWritesNoMore) {
  const cpu::Target host = cpu::find_target("host");
  EXPECT_GT(try_family(narrowing_stores, 150, host, cpu::machine_of(host, 1)), 3000);
}

}  // namespace
}  // namespace kiln::testing
