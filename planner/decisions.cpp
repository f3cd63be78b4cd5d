#include "planner/decisions.h"

#include <fmt/core.h>

#include <algorithm>

namespace kiln::planner {
namespace {

std::string knob_name(int stage, std::string_view what) {
  return fmt::format("%{}.{}", stage, what);
}

}  // namespace

std::int64_t DecisionLog::choose(int stage, std::string_view what,
                                 const std::vector<std::int64_t>& options) {
  Knob knob{knob_name(stage, what)};
  for (const std::int64_t option : options) {
    if (std::ranges::find(knob.options, option) == knob.options.end())
      knob.options.push_back(option);
  }
  if (knob.options.size() == 1) return options[0];
  const auto picked = choices_.find(knob.name);
  const bool valid =
      picked != choices_.end() && std::ranges::find(options, picked->second) != options.end();
  knob.chosen = valid ? picked->second : options[0];
  return knobs_.emplace_back(std::move(knob)).chosen;
}

bool DecisionLog::is_chosen(int stage, std::string_view what) const {
  return choices_.contains(knob_name(stage, what));
}

}  // namespace kiln::planner
