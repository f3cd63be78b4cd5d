#include "jit/misses.h"

#include <algorithm>
#include <filesystem>

#include "cache/upkeep.h"
#include "jit/distance.h"
#include "support/fail.h"

namespace kiln::jit {
namespace {

/// Each completes "it is for ...".
using Differences = std::vector<std::string>;

template <typename Key>
Differences common_differences(const Key& held, const Key& wanted) {
  const auto layouts = [](const Key& key) {
    return key.layouts.empty() ? "dense arguments" : "arguments " + key.layouts;
  };
  Differences found;
  if (held.layouts != wanted.layouts) {
    found.push_back(fmt::format("{}, not {}", layouts(held), layouts(wanted)));
  }
  if (held.threads != wanted.threads) {
    found.push_back(fmt::format("{} thread{}, not {}", held.threads, held.threads == 1 ? "" : "s",
                                wanted.threads));
  }
  return found;
}

void compare_rounding(const Hardware& held, const Hardware& wanted, Differences& found) {
  if (held.fast_math == wanted.fast_math) return;
  found.emplace_back(held.fast_math ? "fast_math, not strict rounding"
                                    : "strict rounding, not fast_math");
}

Differences differences(const cache::TuningKey& held, const cache::TuningKey& wanted) {
  Differences found = common_differences(held, wanted);
  if (held.sizes != wanted.sizes) found.emplace_back("other sizes");
  const Hardware held_chip(held.chip);
  const Hardware wanted_chip(wanted.chip);
  if (held.device != wanted.device || held_chip.name != wanted_chip.name) {
    found.push_back(fmt::format("'{}', not '{}'", held_chip.name, wanted_chip.name));
  }
  compare_rounding(held_chip, wanted_chip, found);
  if (held.partial != wanted.partial) {
    found.emplace_back(held.partial.empty() ? "a search with no schedule given"
                                            : "a search within another given schedule");
  }
  return found;
}

bool lacks_warpgroups(const std::string& target) {
  return target.find(" warpgroups false") != std::string::npos;
}

Differences differences(const cache::BinaryKey& held, const cache::BinaryKey& wanted) {
  const auto values = [](std::string sizes) {
    if (sizes.ends_with(kNoVariants)) sizes.resize(sizes.size() - kNoVariants.size());
    std::ranges::replace(sizes, '~', '=');
    return sizes;
  };
  Differences found = common_differences(held, wanted);
  if (values(held.sizes) != values(wanted.sizes)) {
    found.emplace_back("other sizes");
  } else if (held.sizes.ends_with(kNoVariants) != wanted.sizes.ends_with(kNoVariants)) {
    found.emplace_back(held.sizes.ends_with(kNoVariants) ? "a kernel with no variants"
                                                         : "a kernel that may have variants");
  } else if (held.sizes != wanted.sizes) {
    found.emplace_back("another choice of which sizes are constants");
  }
  const std::string held_target = Hardware(held.target).name;
  const std::string wanted_target = Hardware(wanted.target).name;
  if (lacks_warpgroups(held_target) != lacks_warpgroups(wanted_target)) {
    found.emplace_back(
        lacks_warpgroups(held_target)
            ? "mma.sync alone"
            : "a GPU that may use TMA and wgmma ('kiln devices' says why this one may not)");
  } else if (held_target != wanted_target) {
    found.emplace_back("another processor, target or compiler");
  }
  compare_rounding(Hardware(held.target), Hardware(wanted.target), found);
  if (held.build != wanted.build) found.emplace_back("another build of Kiln");
  // Any other difference may change the schedule too.
  if (found.empty() && held.schedule != wanted.schedule) found.emplace_back("another schedule");
  return found;
}

/// `if_equal` is said if the record is there, so that it must have been refused.
template <typename Record, typename Key>
std::string compare(const std::vector<Record>& records, const Key& wanted, const Request& request,
                    std::string_view kind, std::string_view if_equal) {
  const Record* nearest = nullptr;
  Differences fewest;
  for (const Record& record : records) {
    if (record.key.fingerprint != wanted.fingerprint) continue;
    Differences found = differences(record.key, wanted);
    if (nearest != nullptr && found.size() >= fewest.size()) continue;
    nearest = &record;
    fewest = std::move(found);
  }
  if (nearest == nullptr) {
    const std::string label = label_of(request.problem);
    if (std::ranges::count(records, label, &Record::label) == 0) {
      return fmt::format("it has no {} for this computation", kind);
    }
    return fmt::format(
        "its {} for {} is for another computation: an operation, a constant or a type differs",
        kind, label);
  }
  if (fewest.empty()) return std::string(if_equal);
  std::string text = fmt::format("its most alike {}, {}, is", kind, nearest->label);
  for (const std::string& difference : fewest) {
    text += fmt::format("{} for {}", &difference == fewest.data() ? "" : ";", difference);
  }
  return text;
}

std::string unless_unusable(const cache::Store& store, const std::function<std::string()>& reason) {
  std::error_code error;
  if (!std::filesystem::exists(store.path(), error) && !error) return "there is no such file";
  try {
    return reason();
  } catch (const Error& fault) {
    return fault.what();
  }
}

}  // namespace

std::string why_untuned(const Request& request) {
  const cache::Store& store = request.store.value();
  return unless_unusable(store, [&] {
    std::vector<cache::Tuning> tunings = cache::contents_of(store).tunings;
    std::ranges::stable_sort(tunings, {}, [&](const cache::Tuning& tuning) {
      const bool comparable = tuning.key.sizes.size() == request.stated.size();
      return comparable ? distance(request.stated, tuning.key.sizes) : Distance();
    });
    return compare(tunings, tuning_key(request), request, "winner",
                   "its winner is not a legal schedule for this Kiln");
  });
}

std::string why_no_code(const Candidate& candidate) {
  const cache::Store& store = candidate.request.store.value();
  return unless_unusable(store, [&] {
    cache::require_private(store);
    return compare(cache::contents_of(store).binaries, candidate.key(), candidate.request, "code",
                   "its code is damaged");
  });
}

}  // namespace kiln::jit
