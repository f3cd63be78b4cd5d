// An explanation for the terminal.
#include <fmt/core.h>
#include <kiln/explain.h>

#include <algorithm>
#include <ostream>
#include <sstream>

#include "explain/report/descriptions.h"
#include "explain/report/format.h"

namespace kiln::report {
namespace {

constexpr std::size_t kIndent = 12;
constexpr std::size_t kWidth = 100;

// Nothing for an empty text.
std::string row(std::string_view label, const std::string& text) {
  if (text.empty()) return {};
  std::string lines;
  std::string line = fmt::format("  {:<{}}", label, kIndent - 3);
  std::istringstream words(text);
  for (std::string word; words >> word; line += ' ' + word) {
    if (line.size() < kIndent || line.size() + word.size() < kWidth) continue;
    lines += line + '\n';
    line.assign(kIndent - 1, ' ');
  }
  return lines + line + '\n';
}

std::string ceilings_text(const Ceilings& ceilings) {
  std::vector<std::string> peaks;
  peaks.reserve(ceilings.peaks.size());
  for (const auto& [name, rate] : ceilings.peaks)
    peaks.push_back(name + ' ' + amount(rate, "op/s"));
  std::vector<std::string> levels;
  levels.reserve(ceilings.levels.size());
  for (const auto& level : ceilings.levels)
    levels.push_back(level.name + ' ' + amount(level.read_bytes_per_second, "B/s"));
  return "\nCeilings:\n" + row("compute", joined(peaks)) + row("reading", joined(levels)) +
         row("overhead", overhead_text(ceilings));
}

std::string group_text(const Group& group, std::size_t number, std::size_t count) {
  const std::optional<Explanation::Verdict>& verdict = group.verdict;
  std::string text = fmt::format("\nGroup {} of {}: {}", number, count, group.name);
  if (verdict) {
    text +=
        fmt::format(" is {}-bound, at {}", to_string(verdict->bound), share_text(group, *verdict));
  }
  text += '\n' + row("computes", joined(group.tensors)) + row("reads", traffic_text(group.reads)) +
          row("writes", traffic_text(group.writes)) + row("not fused", group.why_apart) +
          row("order", order_text(group)) + row("work", work_text(group)) +
          row("extra", extra_work_text(group)) + row("kernels", kernels_text(group));
  if (!verdict) return text;
  text += row("time", time_text(group, *verdict));
  for (const std::string& advice : verdict->advice) text += row("advice", advice);
  return text;
}

std::string parts_table(const Profile& profile) {
  constexpr std::string_view kRow = "  {:>4}  {:>7}  {:>9}  {:>5}  {:<8}  {:<7}  {}\n";
  std::string text = "\nParts:\n" + fmt::format(kRow, "part", "times", "each", "share", "schedule",
                                                "groups", "results");
  for (std::size_t n = 0; const PartProfile& part : profile.parts) {
    text += fmt::format(kRow, ++n, count_text(part), part.seconds ? duration(*part.seconds) : "-",
                        part.seconds ? percent(part.share) : "-", to_string(part.origin),
                        group_numbers(part), part.name);
  }
  return text;
}

std::string text_of(const Explanation& explanation) {
  const Profile& profile = analysis::profile_of(explanation);
  std::string text = fmt::format("Machine: {}\n", machine_text(profile));
  if (profile.fast_math) text += "Rounding: fast_math\n";
  if (const Sizes sizes = explanation.sizes(); !sizes.empty()) {
    text += fmt::format("Sizes: {}\n", sizes_text(sizes));
  }
  for (const analysis::LoopProfile& loop : profile.loops) text += "Loop: " + loop_text(loop) + '\n';
  if (const std::optional<std::size_t> bytes = explanation.workspace_bytes()) {
    text += fmt::format("Workspace: {} bytes\n", *bytes);
  }
  const std::optional<double> seconds = explanation.seconds();
  text += seconds ? fmt::format("Time: {} a call\n", duration(*seconds))
                  : fmt::format("Time: not measured: {}\n", profile.why_unmeasured);
  if (profile.is_busy()) text += warning_text(profile) + '\n';

  if (profile.is_parted) text += parts_table(profile);
  for (std::size_t n = 0; n < profile.parts.size(); ++n) {
    const PartProfile& part = profile.parts[n];
    if (profile.is_parted && part.group_count > 0) text += '\n' + part_heading(profile, n) + '\n';
    for (std::size_t number = part.first_group; const Group& group : profile.groups_of(part))
      text += group_text(group, ++number, profile.groups.size());
  }
  if (profile.ceilings) text += ceilings_text(*profile.ceilings);
  if (const std::string resources = explanation.resources(); !resources.empty()) {
    text += "\n" + resources;
  }
  return text + fmt::format("\nSchedule ({}):\n{}", to_string(explanation.origin()),
                            to_string(explanation.schedule()));
}

}  // namespace
}  // namespace kiln::report

std::string kiln::to_string(const Explanation& explanation) { return report::text_of(explanation); }

std::ostream& kiln::operator<<(std::ostream& stream, const Explanation& explanation) {
  return stream << to_string(explanation);
}
