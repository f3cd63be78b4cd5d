#include "explain/report/descriptions.h"

#include <fmt/core.h>

#include <vector>

#include "explain/report/format.h"
#include "runtime/sizes.h"
#include "tuner/measure/whole.h"

namespace kiln::report {

std::string traffic_text(std::span<const Traffic> traffic) {
  std::vector<std::string> items;
  for (const auto& [tensor, bytes] : traffic)
    items.push_back(fmt::format("{} ({})", tensor, amount(bytes, "B")));
  return joined(items);
}

std::string sizes_text(const Sizes& sizes) { return runtime::to_text(sizes); }

std::string machine_text(const Profile& profile) {
  const std::optional<Ceilings>& ceilings = profile.ceilings;
  if (!ceilings || profile.is_gpu) return profile.chip;
  return fmt::format("{}, {} thread{}", profile.chip, ceilings->threads,
                     ceilings->threads == 1 ? "" : "s");
}

std::string warning_text(const Profile& profile) {
  return fmt::format(
      "Other work took {} of the threads' time, so times, ceilings and shares are unreliable.",
      percent(profile.busy_share));
}

std::string part_heading(const Profile& profile, std::size_t part) {
  const int count = profile.parts[part].count;
  return fmt::format("Part {} of {}: {}, {}", part + 1, profile.parts.size(),
                     profile.parts[part].name,
                     count == 0 ? (profile.parts[part].is_constant ? "when the constants are bound"
                                                                   : "not at these sizes")
                     : count == 1 ? "once"
                                  : fmt::format("{} times", count));
}

std::string count_text(const PartProfile& part) {
  return part.count == 0 && part.is_constant ? "at bind" : std::to_string(part.count);
}

std::string loop_text(const analysis::LoopProfile& loop) {
  std::string text = fmt::format("{} takes {}{} steps of {}", loop.name,
                                 loop.has_until ? "up to " : "", loop.steps, loop.index);
  if (loop.block > 1 && loop.block < loop.steps)
    text += fmt::format(", in blocks of {}", loop.block);
  if (loop.is_in_registers) text += ", with its state in registers";
  if (loop.has_until && loop.block > 0 && loop.steps / loop.block > tuner::kMostMeasuredSteps) {
    text += fmt::format(". The counts and the time are those of {} steps at most",
                        tuner::kMostMeasuredSteps * loop.block);
  }
  return text;
}

std::string group_numbers(const PartProfile& part) {
  if (part.group_count == 0) return {};
  const std::string last = std::to_string(part.first_group + part.group_count);
  return part.group_count == 1 ? last : fmt::format("{}-{}", part.first_group + 1, last);
}

std::string overhead_text(const Ceilings& ceilings) {
  std::vector<std::string> costs;
  if (ceilings.call_seconds > 0) costs.push_back("a call " + duration(ceilings.call_seconds));
  if (ceilings.launch_seconds > 0) costs.push_back("a launch " + duration(ceilings.launch_seconds));
  return joined(costs);
}

std::string work_text(const Group& group) {
  return fmt::format("{} on {}: {} operations a byte", amount(group.operations, "op"),
                     amount(group.bytes, "B"), plain(group.intensity()));
}

std::string time_text(const Group& group, const Explanation::Verdict& verdict) {
  return fmt::format("{}, which is {} and {}; the ceilings allow {}", duration(verdict.seconds),
                     amount(group.operations / verdict.seconds, "op/s"),
                     amount(group.bytes / verdict.seconds, "B/s"), duration(group.roof.seconds));
}

std::string extra_work_text(const Group& group) {
  std::vector<std::string> items;
  if (group.repeated_operations > 0.005 * group.operations)
    items.push_back(amount(group.repeated_operations, "op") + " repeated or masked out");
  if (group.packed_bytes > 0) items.push_back(amount(group.packed_bytes, "B") + " packed");
  return joined(items);
}

std::string order_text(const Group& group) {
  if (group.in_order.empty()) return {};
  return fmt::format(
      "The combiner of {} runs in order, one element at a time, since it is neither proved nor "
      "marked associative.",
      joined(group.in_order));
}

std::string kernels_text(const Group& group) {
  std::vector<std::string> names;
  names.reserve(group.kernels.size());
  for (const codegen::KernelUsage& kernel : group.kernels) names.push_back(kernel.function);
  return joined(names);
}

std::string share_text(const Group& group, const Explanation::Verdict& verdict) {
  const std::string share = percent(verdict.share);
  if (group.roof.bound != verdict.bound) return share + " of its ceiling";
  if (group.roof.bound == Bound::overhead) return share + " of the speed of an empty call";
  return group.roof.bound == Bound::compute
             ? fmt::format("{} of the {} peak", share, group.roof.peak)
             : fmt::format("{} of the {} bandwidth", share, group.roof.level);
}

}  // namespace kiln::report
