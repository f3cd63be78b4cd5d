// The probes are generated as kernels are, so they use the same instructions and the same threads.
#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <fstream>
#include <limits>
#include <map>

#include "codegen/llvm/builder.h"
#include "codegen/llvm/instructions.h"
#include "codegen/llvm/loader.h"
#include "codegen/llvm/matrix_unit.h"
#include "explain/roofline/probes.h"
#include "runtime/cpu/parallel_for.h"
#include "support/timing.h"
#include "targets/matrix_instructions.h"

namespace kiln::analysis {
namespace {

using targets::MatrixInstruction;

using cpu::Builder;
using cpu::Pointer;
using cpu::Value;
using Probe = std::int64_t (*)(void* memory, std::int64_t count, std::int64_t repeats);

constexpr std::int64_t kMebibyte = 1 << 20;
/// The probes are interleaved, so that one disturbance does not spoil all the tries of any.
constexpr int kRounds = 3;
constexpr Seconds kEachProbe = std::chrono::milliseconds(8);
/// For a thread that has no processor.
constexpr Seconds kLongestWait = std::chrono::microseconds(3);
/// About 100 us of work for each thread: much more than a launch, and less than a time slice.
constexpr std::int64_t kTrips = 20000;
constexpr std::int64_t kMatrixTrips = 4000;
constexpr const char* kMatrixProbe = "matrix unit";
constexpr std::int64_t kBytesATask = 8 * kMebibyte;

/// One stream leaves most of the prefetchers idle.
constexpr int kStreams = 4;
/// Between streams, so that they do not compete for the same sets of a cache.
constexpr std::int64_t kGap = 320;
constexpr std::int64_t kStep = 128;

const MatrixInstruction* matrix_unit_of(const cpu::Target& target) {
  return find_instruction(target, MatrixInstruction::Family::amx);
}

int chains_of(const cpu::Target& target) { return target.vector_registers - 4; }
int lanes_of(const cpu::Target& target, DType type) {
  return target.vector_bytes / static_cast<int>(size_of(type));
}

struct Arithmetic {
  std::string name;
  DType type;
  /// The products that each lane sums at once.
  int terms = 1;
};

std::vector<Arithmetic> arithmetic_of(const cpu::Target& target) {
  std::vector<Arithmetic> kinds = {{"f32", f32}, {"f64", f64}, {"i32", i32}, {"i64", i64}};
  if (const MatrixInstruction* best = find_instruction(target, MatrixInstruction::Family::dot))
    kinds.insert(kinds.end(), {{"i16 products", i32, 2}, {"i8 products", i32, best->packing}});
  return kinds;
}

// Independent chains of multiplications and additions, as many as the registers hold.
void define_peak(Builder& builder, const Arithmetic& kind) {
  const DType type = kind.type;
  const int lanes = lanes_of(builder.target(), type);
  builder.function(kind.name, 2, [&](Pointer memory, std::span<const Value> counts) {
    const auto at = [&](std::int64_t n) {
      return builder.offset(memory, builder.integer(n * lanes), type);
    };
    const Value factor = builder.load(at(0), type, lanes);
    const Value term = builder.load(at(1), type, lanes);
    std::vector<cpu::Variable> chains(chains_of(builder.target()));
    for (int n = 0; n < std::ssize(chains); ++n)
      chains[n] = builder.variable(builder.load(at(n + 2), type, lanes));
    builder.loop(builder.integer(0), counts[0], 1, [&](Value) {
      for (const cpu::Variable& chain : chains) {
        const Value value = builder.get(chain);
        builder.set(chain, kind.terms > 1 ? dot(value, factor, kind.terms, value)
                                          : multiply_add(value, factor, term));
      }
    });
    for (int n = 0; n < std::ssize(chains); ++n) builder.store(at(n + 2), builder.get(chains[n]));
    return Value();
  });
}

// Products of the largest tile, with no loads. It gives how many it made.
void define_matrix_peak(Builder& builder, const MatrixInstruction& instruction) {
  using cpu::MatrixUnit;
  builder.function(kMatrixProbe, 2, [&](Pointer memory, std::span<const Value> counts) {
    const Value trips = where(MatrixUnit::is_allowed(builder), counts[0], builder.integer(0));
    builder.branch(builder.integer(0) < trips, [&] {
      MatrixUnit unit(builder, instruction, MatrixUnit::kMostRows, MatrixUnit::kMostVectors);
      builder.loop(builder.integer(0), trips, 1, [&](Value) { unit.multiply(); });
      builder.store(memory, unit.finish().front());
    });
    return trips * builder.integer(std::int64_t{instruction.shape.k} * MatrixUnit::kMostRows *
                                   MatrixUnit::kMostVectors * MatrixUnit::kSide);
  });
}

enum class Writes : std::uint8_t { nothing, through_cache, past_cache };

// Goes through streams of `count` bytes each. A copy writes every second one.
void define_streams(Builder& builder, const char* name, Writes writes) {
  const bool copies = writes != Writes::nothing;
  const int width = builder.target().vector_bytes;
  const int lanes = lanes_of(builder.target(), i32);
  builder.function(name, 2, [&](Pointer memory, std::span<const Value> counts) {
    std::vector<cpu::Variable> seen(kStreams);
    for (cpu::Variable& bits : seen) bits = builder.variable(builder.load(memory, i32, lanes));
    const auto step = [&](Value position) {
      const auto at = [&](int stream, int within) {
        const Value start = (counts[0] + builder.integer(kGap)) * builder.integer(stream);
        return builder.offset(memory, start + position + builder.integer(within), u8);
      };
      for (int stream = 0; stream < kStreams; stream += copies ? 2 : 1) {
        for (int within = 0; within < kStep; within += width) {
          const Value loaded = builder.load(at(stream, within), i32, lanes);
          if (!copies) builder.set(seen[stream], builder.get(seen[stream]) | loaded);
          if (writes == Writes::through_cache) builder.store(at(stream + 1, within), loaded);
          if (writes == Writes::past_cache)
            builder.store_past_cache(at(stream + 1, within), loaded);
        }
      }
    };
    builder.loop(builder.integer(0), counts[1], 1,
                 [&](Value) { builder.loop(builder.integer(0), counts[0], kStep, step); });
    if (writes == Writes::past_cache) builder.finish_streaming();
    Value all = builder.get(seen[0]);
    for (const cpu::Variable& bits : seen) all = all | builder.get(bits);
    builder.store(memory, all);
    return Value();
  });
}

std::int64_t third_level_bytes() {
  for (int index = 0;; ++index) {
    const std::string folder = fmt::format("/sys/devices/system/cpu/cpu0/cache/index{}/", index);
    int level = 0;
    std::int64_t kib = 0;
    if (!(std::ifstream(folder + "level") >> level)) return 0;
    if (level == 3 && std::ifstream(folder + "size") >> kib) return kib * 1024;
  }
}

using Task = std::function<void(int task, int worker)>;

void on_each_thread(int threads, const Task& task) {
  struct Job : cpu::Context {
    const Task* task = nullptr;
  } job{{.threads = threads}, &task};
  runtime::parallel_for_on_pool(
      &job,
      [](cpu::Context* context, std::int64_t iteration, std::int64_t worker) {
        (*static_cast<Job*>(context)->task)(static_cast<int>(iteration), static_cast<int>(worker));
      },
      threads);
}

class Prober {
 public:
  Prober(const cpu::Target& target, int threads)
      : target_(target),
        threads_(threads),
        code_(generate(target)),
        shared_bytes_(third_level_bytes()),
        room_(std::clamp(std::max(6 * shared_bytes_, 16 * kMebibyte * threads), 192 * kMebibyte,
                         std::max(2048 * kMebibyte, target.l2_bytes * threads)) /
              threads / 4096 * 4096),
        memory_(u8, Dims(room_ * threads)) {
    // A page that was never written is the one page of zeros, which is always in a cache.
    on_each_thread(threads, [&](int task, int) { std::memset(part(task), 0, room_); });
  }

  Ceilings run_round() {
    Ceilings ceilings{.threads = threads_};
    for (const auto& [name, type, terms] : arithmetic_of(target_)) {
      const Probe probe = find(name);
      const double operations = 2.0 * terms * kTrips * chains_of(target_) * lanes_of(target_, type);
      const double seconds =
          fastest_on_each_thread(name, [&](int, int worker) { probe(part(worker), kTrips, 1); });
      ceilings.peaks.push_back({name, operations * threads_ / seconds});
    }
    if (matrix_unit_of(target_) != nullptr) {
      double& bytes = ceilings.peaks.back().operations_per_second;
      bytes = std::max(bytes, matrix_peak());
    }
    ceilings.levels = {level("L1", target_.l1_bytes * threads_, true),
                       level("L2", target_.l2_bytes * threads_, true)};
    if (shared_bytes_ > 2 * target_.l2_bytes * threads_)
      ceilings.levels.push_back(level("L3", shared_bytes_, false));
    ceilings.levels.push_back(level("memory", 2 * room_ * threads_, false));
    ceilings.levels.back().capacity_bytes = std::numeric_limits<double>::infinity();
    if (threads_ > 1) ceilings.launch_seconds = fastest("launch", [&] { meet(); });
    return ceilings;
  }

 private:
  static std::string generate(const cpu::Target& target) {
    Builder builder(target);
    for (const Arithmetic& kind : arithmetic_of(target)) define_peak(builder, kind);
    if (const MatrixInstruction* unit = matrix_unit_of(target)) define_matrix_peak(builder, *unit);
    define_streams(builder, "read_streams", Writes::nothing);
    define_streams(builder, "copy_streams", Writes::through_cache);
    define_streams(builder, "copy_past_cache", Writes::past_cache);
    return builder.finish(cpu::Output::object);
  }

  [[nodiscard]] Probe find(const std::string& name) const {
    return reinterpret_cast<Probe>(code_.symbol(name.c_str()));
  }

  std::byte* part(int number) { return static_cast<std::byte*>(memory_.data()) + (number * room_); }

  // Of all rounds so far.
  double fastest(const std::string& name, const std::function<void()>& once) {
    const double seconds = time_calls(once, kEachProbe).least_seconds;
    double& best = best_seconds_.try_emplace(name, seconds).first->second;
    return best = std::min(best, seconds);
  }

  double fastest_on_each_thread(const std::string& name, const Task& task) {
    return fastest(name, [&] { on_each_thread(threads_, task); });
  }

  double matrix_peak() {
    const Probe probe = find(kMatrixProbe);
    const auto products = static_cast<double>(probe(part(0), kMatrixTrips, 1));
    return 2 * products * threads_ / fastest_on_each_thread(kMatrixProbe, [&](int, int worker) {
             probe(part(worker), kMatrixTrips, 1);
           });
  }

  // With empty tasks the caller would be done before any other thread had come.
  void meet() const {
    std::atomic<int> begun = 0;
    on_each_thread(threads_, [&](int, int) {
      if (++begun == threads_) return;
      const Seconds end = steady_now() + kLongestWait;
      while (begun < threads_ && steady_now() < end) {
      }
    });
  }

  // Half of a cache is sure to stay in it.
  Ceilings::Level level(const std::string& name, std::int64_t capacity, bool per_thread) {
    const std::int64_t share = std::min(capacity / 2 / threads_, room_);
    const std::int64_t length = std::max((share / kStreams - kGap) / kStep * kStep, kStep);
    const std::int64_t repeats = std::max<std::int64_t>(kBytesATask / share, 1);
    const auto rate = [&](const char* probe_name) {
      const Probe probe = find(probe_name);
      return static_cast<double>(length * kStreams * repeats * threads_) /
             fastest_on_each_thread(name + probe_name, [&](int task, int worker) {
               probe(part(per_thread ? worker : task), length, repeats);
             });
    };
    // A store past the caches spares memory the read of a line that is about to be overwritten.
    return {name, static_cast<double>(capacity), rate("read_streams"),
            std::max(rate("copy_streams"), per_thread ? 0 : rate("copy_past_cache")), per_thread};
  }

  const cpu::Target& target_;
  int threads_;
  cpu::LoadedObject code_;
  std::int64_t shared_bytes_;
  /// Of each thread's part of `memory_`.
  std::int64_t room_;
  Array memory_;
  std::map<std::string, double> best_seconds_;
};

}  // namespace

Ceilings probe_cpu(const cpu::Target& target, int threads) {
  Prober prober(target, threads);
  for (int round = 1; round < kRounds; ++round) prober.run_round();
  return prober.run_round();
}

// Each thread watches the clock. Where that jumps, the thread had no processor.
double busy_share(int threads) {
  constexpr Seconds kWatch = std::chrono::milliseconds(30);
  constexpr Seconds kJump = std::chrono::microseconds(100);
  std::atomic<double> running = 0;
  const Seconds end = steady_now() + kWatch;
  on_each_thread(threads, [&](int, int) {
    Seconds seen = {};
    for (Seconds last = steady_now(); last < end;) {
      const Seconds step = steady_now() - last;
      if (step < kJump) seen += step;
      last += step;
    }
    running += seen / kWatch;
  });
  return std::max(1 - (running / threads), 0.0);
}

}  // namespace kiln::analysis
