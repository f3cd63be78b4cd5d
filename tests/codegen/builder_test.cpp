// Targets, the builder's control flow, lanes and memory, and the loader.
#include <gmock/gmock.h>
#include <kiln/error.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <fstream>
#include <numeric>
#include <sstream>
#include <thread>

#include "codegen/llvm/host.h"
#include "tests/codegen/harness.h"

namespace kiln::cpu::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Target, TheHostRunsHereAndKnowsItsCaches) {
  const Target host = find_target("");
  EXPECT_TRUE(host.runs_here);
  EXPECT_GE(host.l1_bytes, 8 * 1024);
  EXPECT_GT(host.l2_bytes, host.l1_bytes);
  const Target named = find_target(runnable_targets().back());
  EXPECT_EQ(named.isa, host.isa);
  EXPECT_EQ(named.chip, host.chip);
  EXPECT_NE(find_target("sse2").runs_here, find_target("neon").runs_here);
}

TEST(Target, FeaturesAreMatchedWhole) {
  EXPECT_TRUE(has_feature(find_target("avx512"), "fma"));
  EXPECT_FALSE(has_feature(find_target("avx512"), "avx512"));
  EXPECT_FALSE(has_feature(find_target("sse2"), "fma"));
}

TEST(Target, AnUnknownNameListsTheChoices) {
  EXPECT_THAT(
      [] { find_target("avx3"); },
      ThrowsMessage<Error>(HasSubstr("'avx3'; the choices are host, sse2, avx2, avx512 and neon")));
}

TEST(Builder, LoopsBranchesAndVariables) {
  const Function function(find_target("host"), [](Builder& b, Pointer, Value end) {
    const Variable total = b.variable(b.integer(0));
    const auto add = [&](Value term) { b.set(total, b.get(total) + term); };
    b.loop(b.integer(1), end, 3, [&](Value n) {
      b.branch(n < b.integer(5), [&] { add(n); }, [&] { add(n * b.integer(100)); });
      b.rarely(b.integer(10) <= n, [&] { add(b.integer(100'000)); });
    });
    return b.get(total);
  });
  EXPECT_EQ(function(nullptr, 1), 0);
  EXPECT_EQ(function(nullptr, 10), 705);
  EXPECT_EQ(function(nullptr, 11), 101'705);
}

TEST(Builder, CallsItsOwnFunctionsAndTheHosts) {
  using Task = void (*)(void*, std::int64_t);
  struct Shared {
    void (*twice)(void*, Task, std::int64_t);
    std::int64_t total;
  } shared{[](void* data, Task task, std::int64_t n) { task(data, n), task(data, n); }, 0};
  const Function function(find_target("host"), [](Builder& b, Pointer data, Value n) {
    const Pointer task = b.function("", 1, [&](Pointer inner, std::span<const Value> term) {
      const Pointer total = b.offset(inner, b.integer(1), i64);
      // A frame of many pages, used at a place that is not known when compiling.
      const Pointer slot = b.offset(b.stack(100'000), term[0], u8);
      b.store(slot, b.load(total, i64) + term[0]);
      b.prefetch(total);
      b.store_atomic(total, b.load(slot, i64));
      return Value{};
    });
    b.call(task, std::array{data}, std::array{b.integer(1)});
    b.call(b.load_pointer(data), std::array{data, task}, std::array{n});
    return Value{};
  });
  function(&shared, 20);
  EXPECT_EQ(shared.total, 41);
}

TEST(Builder, ShufflesAndSingleLanes) {
  const Function function(find_target("host"), [](Builder& b, Pointer data, Value scalar) {
    const Value a = b.integers(std::array<std::int64_t, 4>{10, 11, 12, 13}, i64);
    const Value mixed = b.shuffle(a, b.load(data, i64, 4), std::array{7, -1, 0, 4});
    b.store(data, b.insert(mixed, 1, scalar));
    return b.extract(mixed, 0);
  });
  std::array<std::int64_t, 4> data = {1, 2, 3, 4};
  EXPECT_EQ(function(data.data(), 99), 4);
  EXPECT_THAT(data, testing::ElementsAre(4, 99, 10, 1));
}

TEST(Builder, TransposesEveryShape) {
  for (const DType type : {i64, i32, u8}) {
    const std::size_t bytes = size_of(type);
    for (const auto& shape :
         {std::pair{1, 4}, {4, 1}, {2, 2}, {4, 4}, {8, 8}, {16, 16}, {2, 16}, {16, 4}}) {
      const int height = shape.first;
      const int width = shape.second;
      const Function function(find_target("host"), [&](Builder& b, Pointer data, Value) {
        std::vector<Value> rows;
        for (int row = 0; row < height; ++row) {
          rows.push_back(b.load(b.offset(data, b.integer(row * width), type), type, width));
        }
        for (const Value& column : transpose(rows)) {
          b.store(data, column);
          data = b.offset(data, b.integer(height), type);
        }
        return Value{};
      });
      std::vector<std::uint8_t> data(bytes * height * width);
      std::vector<std::uint8_t> wanted = data;
      for (int n = 0; n < height * width; ++n) {
        data[n * bytes] = wanted[((n % width * height) + (n / width)) * bytes] = n;
      }
      function(data.data());
      EXPECT_EQ(data, wanted) << to_string(type) << " " << height << "x" << width;
    }
  }
}

/// Calls `use` with the end of some memory. Any access past it crashes.
void with_fence(const std::function<void(std::uint8_t*)>& use) {
  const std::size_t page = sysconf(_SC_PAGESIZE);
  void* memory =
      mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(memory, MAP_FAILED);
  std::uint8_t* fence = static_cast<std::uint8_t*>(memory) + page;
  ASSERT_EQ(mprotect(fence, page, PROT_NONE), 0);
  use(fence);
  munmap(memory, 2 * page);
}

/// Exchanges the first `count` elements before a fence with a whole vector elsewhere.
void check_masked_exchange(const Target& target, DType type, int lanes, bool indexed) {
  const Function exchange(target, [&](Builder& b, Pointer places, Value count) {
    std::vector<std::int64_t> numbers(lanes);
    std::iota(numbers.begin(), numbers.end(), 0);
    const Value offsets = b.integers(numbers, i32);
    const Value mask = offsets < cast(i32, count);
    const Pointer partial = b.load_pointer(places);
    const Pointer whole = b.load_pointer(b.offset(places, b.integer(1), i64));
    const Value from_whole = indexed ? b.gather(whole, offsets, type) : b.load(whole, type, lanes);
    if (indexed) {
      b.store(whole, b.gather(partial, offsets, type, mask));
      b.scatter(partial, offsets, from_whole, mask);
    } else {
      b.store(whole, b.load(partial, type, lanes, mask));
      b.store(partial, from_whole, mask);
    }
    return b.any(mask);
  });
  with_fence([&](std::uint8_t* fence) {
    for (const int count : {0, lanes / 2, lanes - 1, lanes}) {
      const std::size_t bytes = count * size_of(type);
      std::vector<std::uint8_t> whole(lanes * size_of(type));
      std::iota(whole.begin(), whole.end(), 1);
      const std::vector<std::uint8_t> stored(whole.data(), whole.data() + bytes);
      std::iota(fence - bytes, fence, 101);
      std::vector<std::uint8_t> loaded(fence - bytes, fence);
      loaded.resize(whole.size());

      std::array places = {fence - bytes, whole.data()};
      EXPECT_EQ(exchange(places.data(), count), count > 0);
      EXPECT_EQ(whole, loaded);
      EXPECT_EQ(std::vector(fence - bytes, fence), stored);
    }
  });
}

TEST(Builder, ExcludedLanesTouchNoMemoryAndLoadAsZero) {
  std::vector<std::pair<std::string, Target>> targets;
  for (const std::string& name : runnable_targets()) targets.emplace_back(name, find_target(name));
  // LLVM expands the accesses that a processor lacks, so AVX-512's IR can be run on any.
  targets.emplace_back("as avx512", find_target("host")).second.isa = Isa::avx512;
  for (const auto& [name, target] : targets) {
    for (const auto& [type, lanes] :
         {std::pair{f32, 1}, {f32, 2}, {f32, 8}, {f64, 8}, {f16, 16}, {u8, 8}, {i8, 64}}) {
      SCOPED_TRACE(name + " " + std::string(to_string(type)) + " x" + std::to_string(lanes));
      check_masked_exchange(target, type, lanes, false);
      check_masked_exchange(target, type, lanes, true);
    }
  }
}

TEST(Builder, AnyByteButZeroIsTrueAndTheLastLaneOfAScatterWins) {
  const Function function(find_target("host"), [](Builder& b, Pointer data, Value) {
    b.scatter(data, b.integers(std::array<std::int64_t, 4>{1, 1, 3, 3}, i64),
              b.load(data, boolean, 4));
    return Value{};
  });
  std::array<std::uint8_t, 4> data = {0, 128, 2, 0};
  function(data.data());
  EXPECT_THAT(data, testing::ElementsAre(0, 1, 2, 0));
}

/// The inner loop of a matrix product on packed operands, unrolled by four.
std::string micro_kernel(const Target& target, int rows, int vectors, Output output) {
  Builder b(target);
  const int lanes = target.vector_bytes / 4;
  b.function("kernel", 1, [&](Pointer data, std::span<const Value> depth) {
    const Pointer right = b.load_pointer(data);
    const auto at = [&](Pointer base, Value k, int stride, int place) {
      return b.offset(base, k * b.integer(stride) + b.integer(place), f32);
    };
    std::vector<Variable> sums(static_cast<std::size_t>(rows) * vectors);
    for (Variable& sum : sums) sum = b.variable(b.broadcast(b.real(0, f32), lanes));
    b.loop(b.integer(0), depth[0], 4, [&](Value k) {
      for (int step = 0; step < 4; ++step) {
        std::vector<Value> columns(vectors);
        for (int n = 0; n < vectors; ++n) {
          columns[n] =
              b.load(at(right, k, vectors * lanes, (step * vectors + n) * lanes), f32, lanes);
        }
        for (int row = 0; row < rows; ++row) {
          const Value left = b.load(at(data, k, rows, (step * rows) + row), f32);
          for (int n = 0; n < vectors; ++n) {
            const Variable& sum = sums[(row * vectors) + n];
            b.set(sum, multiply_add(left, columns[n], b.get(sum)));
          }
        }
      }
    });
    for (int n = 0; n < rows * vectors; ++n) {
      b.store(b.offset(data, b.integer(n * lanes), f32), b.get(sums[n]));
    }
    return Value{};
  });
  return b.finish(output);
}

int count_lines_with(const std::string& text, const char* part) {
  std::istringstream lines(text);
  int count = 0;
  for (std::string line; std::getline(lines, line);) count += line.find(part) != std::string::npos;
  return count;
}

TEST(Builder, ARegisterTileStaysInFullWidthRegisters) {
  for (const auto& [name, rows, vectors] : {std::tuple{"avx2", 6, 2},
                                            {"avx2", 4, 3},
                                            {"avx512", 6, 4},
                                            {"avx512", 14, 2},
                                            {"avx512", 8, 3},
                                            {"neon", 6, 4},
                                            {"neon", 8, 3}}) {
    SCOPED_TRACE(testing::Message() << name << " " << rows << "x" << vectors);
    const Target target = find_target(name);
    const char* fma = target.isa == Isa::neon ? "fmla" : "vfmadd";
    const std::string assembly = micro_kernel(target, rows, vectors, Output::assembly);
    const std::size_t first = assembly.find(fma);
    const std::string loop = assembly.substr(first, assembly.rfind(fma) - first);
    EXPECT_EQ(count_lines_with(assembly, fma), 4 * rows * vectors);
    for (const char* waste : {"(%rsp)", "[sp", "vmovaps", "\tmov\tv"}) {
      EXPECT_EQ(count_lines_with(loop, waste), 0) << waste;
    }
  }
}

TEST(Builder, ObjectsAreReproducible) {
  const Target target = find_target("host");
  EXPECT_EQ(micro_kernel(target, 2, 2, Output::object), micro_kernel(target, 2, 2, Output::object));
}

std::string object_returning(int value) {
  Builder b(find_target("host"));
  b.function("answer", 0, [&](Pointer, std::span<const Value>) { return b.integer(value); });
  return b.finish(Output::object);
}

std::int64_t answer_of(const LoadedObject& object) {
  return reinterpret_cast<std::int64_t (*)(void*)>(object.symbol("answer"))(nullptr);
}

TEST(Loader, ThreadsCompileAndLoadTheSameNameSideBySide) {
  std::vector<std::jthread> threads;
  for (int n = 0; n < 4; ++n) {
    threads.emplace_back([n] {
      const std::string object = object_returning(n);
      for (int round = 0; round < 20; ++round) EXPECT_EQ(answer_of(LoadedObject(object)), n);
    });
  }
}

TEST(Loader, FreesTheCode) {
  const auto code_mappings = [] {
    std::ostringstream text;
    text << std::ifstream("/proc/self/maps").rdbuf();
    return count_lines_with(text.str(), " r-xp ");
  };
  const std::string bytes = object_returning(1);
  const int before = code_mappings();
  {
    const LoadedObject object(bytes);
    EXPECT_EQ(answer_of(object), 1);
    EXPECT_GT(code_mappings(), before);
  }
  EXPECT_EQ(code_mappings(), before);
}

TEST(Loader, ReportsWhatItCannotLoadOrFind) {
  EXPECT_THAT([] { LoadedObject("not an object"); },
              ThrowsMessage<Error>(HasSubstr("cannot load a kernel's code")));
  const LoadedObject object(object_returning(5));
  EXPECT_THAT([&] { return object.symbol("question"); },
              ThrowsMessage<Error>(HasSubstr("cannot find 'question'")));
  EXPECT_EQ(answer_of(object), 5);
}

}  // namespace
}  // namespace kiln::cpu::test
