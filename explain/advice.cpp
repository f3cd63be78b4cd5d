#include "explain/advice.h"

#include <fmt/core.h>

#include <algorithm>

namespace kiln::analysis {
namespace {

/// From this share of the ceiling on, a better schedule has little left to win.
constexpr double kNear = 0.75;
/// The least share of the work that advice is given about.
constexpr double kNotable = 0.2;
/// The same for the time.
constexpr double kNoticeable = 0.02;

std::string percent(double share) { return fmt::format("{:.0f}%", 100 * share); }

std::string listed(const std::vector<std::string>& names) {
  std::string text = names.front();
  for (std::size_t n = 1; n < names.size(); ++n)
    text += (n + 1 < names.size() ? ", " : " and ") + names[n];
  return text;
}

class Adviser {
 public:
  Adviser(const ModelledGroup& group, const Explanation::Verdict& verdict)
      : group_(group.work),
        kernels_(group.kernels),
        context_(group.context),
        ceilings_(group.context.ceilings),
        model_(group.model),
        bounds_(group.bounds),
        threads_(group.threads),
        verdict_(verdict) {}

  std::vector<std::string> run() && {
    if (verdict_.seconds < kNoticeable * context_.seconds) {
      advise("It takes under {} of the call, so look elsewhere first.", percent(kNoticeable));
    } else if (verdict_.bound == Bound::overhead) {
      advise_on_overhead();
    } else {
      advise_on_schedule();
      advise_on_packing();
      verdict_.bound == Bound::compute ? advise_on_compute() : advise_on_memory();
    }
    if (group_.has_data_masks)
      advise("Data decides how long its sums are. The counts take them at their longest.");
    return std::move(advice_);
  }

 private:
  template <typename... Values>
  void advise(fmt::format_string<Values...> format, Values&&... values) {
    advice_.push_back(fmt::format(format, std::forward<Values>(values)...));
  }

  void advise_on_overhead() {
    advise(
        "Starting it costs more than its work does. Give each call more to do: add a batch "
        "dimension, or put it in one program with the steps before and after it.");
    if (!context_.gpu && bounds_.overhead > 2 * ceilings_.call_seconds)
      advise("Most of that is handing work to other threads: try it on one thread.");
    if (verdict_.share < kNotable) {
      advise(
          "It takes longer than overhead explains. Look in its loops for scalar or serial work.");
    }
  }

  void advise_on_schedule() {
    if (verdict_.share >= kNear) {
      advise("It is close to the ceiling, so another schedule has little to win.");
      return;
    }
    if (context_.origin == ScheduleOrigin::tuned) {
      advise(
          "It is tuned, though a longer search may find more. The ceiling leaves out latency and "
          "ragged edges, so not all of the rest can be won.");
    } else {
      advise("Tune it: the ceiling leaves room for up to {:.1f} times this speed.",
             1 / verdict_.share);
    }
    if (threads_ < ceilings_.threads) {
      advise("It has work for {} of {} threads. Smaller blocks or a split would occupy the rest.",
             threads_, ceilings_.threads);
    }
    if (context_.gpu) advise_on_kernels(*context_.gpu);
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

  void advise_on_packing() {
    const double packing = 2 * group_.executed.packed_bytes / bounds_.level->copy_bytes_per_second;
    if (context_.gpu || group_.packed_inputs.empty() || packing < kNoticeable * verdict_.seconds)
      return;
    advise("Each call packs {}. An input that is declared constant is packed only once.",
           listed(group_.packed_inputs));
  }

  void advise_on_compute() {
    const Operations& least = group_.least;
    const double repeated = 1 - (least.total / std::max(group_.executed.operations, 1.0));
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
    if (model_.main_peak() == "f64" || model_.main_peak() == "i64") {
      const std::string narrow = model_.main_peak() == "f64" ? "f32" : "i32";
      advise("In {} this machine computes {:.1f} times as fast.", narrow,
             ceilings_.rate_of(narrow) / ceilings_.rate_of(model_.main_peak()));
    } else if (model_.main_peak() == "f32" && has_products &&
               ceilings_.rate_of("f16 products") > 0) {
      advise("Tensor cores multiply {:.1f} times as fast with TF32 allowed, and {:.1f} in f16.",
             ceilings_.rate_of("tf32 products") / ceilings_.rate_of("f32"),
             ceilings_.rate_of("f16 products") / ceilings_.rate_of("f32"));
    } else if (least.in_products.empty() && least.in_functions < kNotable * least.total) {
      advise(
          "The peak is of independent multiply-adds. Operations that come singly reach half of it, "
          "and a long chain in which each waits for the last reaches less.");
    } else {
      advise("At the ceiling only fewer operations or more cores help; fewer bytes do not.");
    }
  }

  void advise_on_memory() {
    if (group_.copies_base) {
      advise(
          "It fills the base of a scatter. If that is an input, an output declared in it needs no "
          "copy.");
      return;
    }
    const auto advise_on_tensors = [&](std::string_view remedy, const auto& concerns) {
      std::vector<std::string> names;
      double part = 0;
      for (const auto* accesses : {&group_.reads, &group_.writes}) {
        for (const TensorAccess& access : *accesses) {
          if (!concerns(access) || access.bytes < kNoticeable * group_.bytes()) continue;
          names.push_back(access.tensor);
          part += access.bytes / group_.bytes();
        }
      }
      if (part >= kNotable)
        advise("{} of the bytes are those of {}. {}", percent(part), listed(names), remedy);
    };
    advise_on_tensors("They only pass between groups, and fusion would save them.",
                      [](const TensorAccess& access) { return !access.is_argument; });
    advise_on_tensors("Storing f32 for f64 would halve them.", [](const TensorAccess& access) {
      return access.is_argument && access.type == f64;
    });
    advise_on_tensors(
        "Storing bf16 or f16 for f32 would halve them.",
        [](const TensorAccess& access) { return access.is_argument && access.type == f32; });

    const double ridge = bounds_.memory * ceilings_.rate_of(model_.main_peak()) / group_.bytes();
    if (!group_.least.in_products.empty() &&
        model_.written_bytes() < kNoticeable * group_.bytes()) {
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

  const GroupWork& group_;
  std::span<const codegen::KernelUsage> kernels_;
  const RunContext& context_;
  const Ceilings& ceilings_;
  const RooflineModel& model_;
  LowerBounds bounds_;
  double threads_;
  const Explanation::Verdict& verdict_;
  std::vector<std::string> advice_;
};

}  // namespace

std::vector<std::string> advice_for(const ModelledGroup& group,
                                    const Explanation::Verdict& verdict) {
  return Adviser(group, verdict).run();
}

}  // namespace kiln::analysis
