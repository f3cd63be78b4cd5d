#include "explain/verdict.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/types.h"

namespace kiln::analysis {
namespace {

/// From this share of the ceiling on, a better schedule has little left to win.
constexpr double kNear = 0.75;
/// The least part of the work that advice is given about.
constexpr double kNotable = 0.2;
/// And of the time.
constexpr double kNoticeable = 0.02;
/// The part of a shared cache that one kernel can count on keeping.
constexpr double kOfSharedCache = 0.75;

std::string percent(double share) { return fmt::format("{:.0f}%", 100 * share); }

std::string listed(const std::vector<std::string>& names) {
  std::string text = names.front();
  for (std::size_t n = 1; n < names.size(); ++n)
    text += (n + 1 < names.size() ? ", " : " and ") + names[n];
  return text;
}

/// The time that each ceiling alone would take.
struct Floors {
  double compute = 0;
  double memory = 0;
  double overhead = 0;
  const Ceilings::Level* level = nullptr;

  /// Arithmetic and traffic overlap, but neither starts before the overhead is paid.
  [[nodiscard]] double seconds() const { return overhead + std::max(compute, memory); }
  [[nodiscard]] Bound bound() const {
    if (overhead >= std::max(compute, memory)) return Bound::overhead;
    return compute > memory ? Bound::compute : Bound::memory;
  }
};

class Judge {
 public:
  Judge(const Group& group, std::span<const codegen::KernelUsage> kernels,
        const Circumstances& circumstances)
      : group_(group),
        kernels_(kernels),
        circumstances_(circumstances),
        ceilings_(circumstances.ceilings) {
    for (const Flow& flow : group.writes) written_ += flow.bytes;
    price_operations();
  }

  Judgement run(double seconds) {
    // What bounds it is a matter of the work that it does, on the threads that it uses.
    const Performed& performed = group_.performed;
    const double threads = std::clamp<double>(performed.tasks, 1, ceilings_.threads);
    Floors actual = floors(
        threads, circumstances_.gpu ? static_cast<int>(kernels_.size()) : performed.parallel_loops);
    actual.compute *= std::max(performed.operations / std::max(group_.least.total, 1.0), 1.0);

    // How close it comes is a matter of the least work, on one thread or on all.
    const Floors best =
        std::min(floors(1, circumstances_.gpu ? 1 : 0), floors(ceilings_.threads, 1),
                 [](auto& a, auto& b) { return a.seconds() < b.seconds(); });
    verdict_ = {actual.bound(), seconds, best.seconds() / seconds};

    if (seconds < kNoticeable * circumstances_.seconds) {
      advise("It takes under {} of the call, so look elsewhere first.", percent(kNoticeable));
    } else if (verdict_.bound == Bound::overhead) {
      advise_on_overhead(actual);
    } else {
      advise_on_schedule(threads);
      advise_on_packing(actual);
      verdict_.bound == Bound::compute ? advise_on_compute() : advise_on_memory(actual);
    }
    if (group_.has_data_masks)
      advise("Data decides how long its sums are. The counts take them at their longest.");
    return {std::move(verdict_), {best.seconds(), best.bound(), main_peak_, best.level->name}};
  }

 private:
  [[nodiscard]] double rate_of(const std::string& name) const {
    const auto peak = std::ranges::find(ceilings_.peaks, name, &Ceilings::Peak::name);
    return peak == ceilings_.peaks.end() ? 0 : peak->operations_per_second;
  }

  void price_operations() {
    std::map<std::string, double> counts;
    for (const auto& [type, count] : group_.least.by_type)
      counts[std::string(to_string(type))] = count;
    for (const auto& [type, count] : group_.least.in_products) {
      const bool is_tf32 = type == f32 && circumstances_.gpu && circumstances_.gpu->tf32;
      const std::string name =
          fmt::format("{} products", is_tf32 ? "tf32" : to_string(type == u8 ? i8 : type));
      if (rate_of(name) == 0) continue;
      counts[name] += count;
      double& plain = counts[std::string(to_string(arithmetic_type(type)))];
      plain = std::max(plain - count, 0.0);
    }
    double most = 0;
    for (const auto& [name, count] : counts) {
      compute_seconds_ += count / rate_of(name);
      if (count > most) std::tie(most, main_peak_) = std::pair(count, name);
    }
  }

  [[nodiscard]] Floors floors(double threads, int launches) const {
    const double part = threads / ceilings_.threads;
    const double bytes = group_.bytes();
    const Ceilings::Level& level = *std::ranges::find_if(ceilings_.levels, [&](auto& one) {
      return bytes <= one.capacity_bytes * (one.per_thread ? part : kOfSharedCache);
    });
    const double copied = std::min(2 * written_, bytes);
    const double memory =
        (copied / level.copy_bytes_per_second) + ((bytes - copied) / level.read_bytes_per_second);
    return {compute_seconds_ / part, level.per_thread ? memory / part : memory,
            ceilings_.call_seconds + (launches * ceilings_.launch_seconds), &level};
  }

  template <typename... Values>
  void advise(fmt::format_string<Values...> format, Values&&... values) {
    verdict_.advice.push_back(fmt::format(format, std::forward<Values>(values)...));
  }

  void advise_on_overhead(const Floors& actual) {
    advise(
        "Starting it costs more than its work does. Give each call more to do: add a batch "
        "dimension, or put it in one program with the steps before and after it.");
    if (!circumstances_.gpu && actual.overhead > 2 * ceilings_.call_seconds)
      advise("Most of that is handing work to other threads: try it on one thread.");
    if (verdict_.share < kNotable) {
      advise(
          "It takes longer than overhead explains. Look in its loops for scalar or serial work.");
    }
  }

  void advise_on_schedule(double threads) {
    if (verdict_.share >= kNear) {
      advise("It is close to the ceiling, so another schedule has little to win.");
      return;
    }
    if (circumstances_.origin == ScheduleOrigin::tuned) {
      advise(
          "It is tuned, though a longer search may find more. The ceiling leaves out latency and "
          "ragged edges, so not all of the rest can be won.");
    } else {
      advise("Tune it: the ceiling leaves room for up to {:.1f} times this speed.",
             1 / verdict_.share);
    }
    if (threads < ceilings_.threads) {
      advise("It has work for {} of {} threads. Smaller blocks or a split would occupy the rest.",
             threads, ceilings_.threads);
    }
    if (circumstances_.gpu) advise_on_kernels(*circumstances_.gpu);
  }

  void advise_on_kernels(const targets::Gpu& gpu) {
    std::int64_t blocks = 0;
    for (const codegen::KernelUsage& kernel : kernels_) {
      blocks = std::max(blocks, kernel.blocks);
      if (kernel.spill_bytes == 0) continue;
      advise("Each thread of {} spills {} bytes of registers. Smaller tiles would spill fewer.",
             kernel.function, kernel.spill_bytes);
    }
    if (blocks < gpu.multiprocessors) {
      advise(
          "It has work for {} of {} multiprocessors. Smaller blocks or a split would occupy the "
          "rest.",
          blocks, gpu.multiprocessors);
    }
  }

  void advise_on_packing(const Floors& actual) {
    const double packing = 2 * group_.performed.packed_bytes / actual.level->copy_bytes_per_second;
    if (circumstances_.gpu || group_.packed_inputs.empty() ||
        packing < kNoticeable * verdict_.seconds)
      return;
    advise("Each call packs {}. An input that is declared constant is packed only once.",
           listed(group_.packed_inputs));
  }

  void advise_on_compute() {
    const Operations& least = group_.least;
    const double repeated = 1 - (least.total / std::max(group_.performed.operations, 1.0));
    if (repeated >= kNotable) {
      advise(
          "{} of its operations are repeated or masked out. Larger blocks, or a fused tensor "
          "placed in memory, would repeat fewer.",
          percent(repeated));
    }
    if (least.in_functions >= 2 * kNotable * least.total) {
      advise("Math functions are {} of its operations: a formula with fewer would gain most.",
             percent(least.in_functions / least.total));
    }
    // A divider takes about as long for one result as the multipliers do for twenty operations.
    if (20 * least.divisions >= least.total) {
      advise(
          "It has many divisions or square roots, which are far slower than the peak's "
          "multiplications. Reuse a reciprocal where you can.");
    }
    const bool has_products = least.in_products.contains(f32);
    if (main_peak_ == "f64" || main_peak_ == "i64") {
      const std::string narrow = main_peak_ == "f64" ? "f32" : "i32";
      advise("In {} this machine computes {:.1f} times as fast.", narrow,
             rate_of(narrow) / rate_of(main_peak_));
    } else if (main_peak_ == "f32" && has_products && rate_of("f16 products") > 0) {
      advise("Tensor cores multiply {:.1f} times as fast with TF32 allowed, and {:.1f} in f16.",
             rate_of("tf32 products") / rate_of("f32"), rate_of("f16 products") / rate_of("f32"));
    } else if (least.in_products.empty() && least.in_functions < kNotable * least.total) {
      advise(
          "The peak is of independent multiply-adds. Operations that come singly reach half of it, "
          "and a long chain in which each waits for the last reaches less.");
    } else {
      advise("At the ceiling only fewer operations or more cores help; fewer bytes do not.");
    }
  }

  void advise_on_memory(const Floors& actual) {
    if (group_.copies_base) {
      advise(
          "It fills the base of a scatter. If that is an input, an output declared in it needs no "
          "copy.");
      return;
    }
    const auto advise_on_flows = [&](std::string_view remedy, const auto& concerns) {
      std::vector<std::string> names;
      double part = 0;
      for (const auto* flows : {&group_.reads, &group_.writes}) {
        for (const Flow& flow : *flows) {
          if (!concerns(flow) || flow.bytes < kNoticeable * group_.bytes()) continue;
          names.push_back(flow.tensor);
          part += flow.bytes / group_.bytes();
        }
      }
      if (part >= kNotable)
        advise("{} of the bytes are those of {}. {}", percent(part), listed(names), remedy);
    };
    advise_on_flows("They only pass between groups, and fusion would save them.",
                    [](const Flow& flow) { return !flow.is_argument; });
    advise_on_flows("Storing f32 for f64 would halve them.",
                    [](const Flow& flow) { return flow.is_argument && flow.type == f64; });
    advise_on_flows("Storing bf16 or f16 for f32 would halve them.",
                    [](const Flow& flow) { return flow.is_argument && flow.type == f32; });

    const double ridge = actual.memory * rate_of(main_peak_) / group_.bytes();
    if (!group_.least.in_products.empty() && written_ < kNoticeable * group_.bytes()) {
      advise(
          "Arithmetic is free up to about {:.2g} operations a byte. Use each element more often "
          "in a call, as a batch does.",
          ridge);
    } else {
      advise(
          "Arithmetic is free up to about {:.2g} operations a byte. Put the steps before and "
          "after it in the same program, so that they share its pass.",
          ridge);
    }
  }

  const Group& group_;
  std::span<const codegen::KernelUsage> kernels_;
  const Circumstances& circumstances_;
  const Ceilings& ceilings_;
  double written_ = 0;
  /// Of the least operations, on all threads.
  double compute_seconds_ = 0;
  std::string main_peak_ = "f32";
  Explanation::Verdict verdict_;
};

}  // namespace

Judgement judge(const Group& group, std::span<const codegen::KernelUsage> kernels, double seconds,
                const Circumstances& circumstances) {
  return Judge(group, kernels, circumstances).run(seconds);
}

}  // namespace kiln::analysis
