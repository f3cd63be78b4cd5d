#include "jit/family.h"

#include <algorithm>
#include <filesystem>

#include "ir/size_facts.h"
#include "jit/distance.h"
#include "planner/size_classes.h"
#include "runtime/arguments.h"

namespace kiln::jit {
namespace {

using Values = std::vector<std::int64_t>;

Distance apart(std::span<const std::int64_t> sizes, std::span<const std::int64_t> tuned) {
  return distance({sizes.begin(), sizes.end()}, tuned);
}

Values completed(const runtime::KnownSizes& known, Values others) {
  for (std::size_t n = 0; n < known.size(); ++n) others[n] = known[n].value_or(others[n]);
  return others;
}

// A variant may be compiled long after the kernel, when the process has changed its directory.
Request with_absolute_path(Request request) {
  if (!request.store || request.store->path().empty()) return request;
  std::error_code error;
  const std::filesystem::path path = std::filesystem::absolute(request.store->path(), error);
  if (!error) request.store = cache::Store(path, request.store->frozen());
  return request;
}

}  // namespace

Family::Family(const Candidate& general, std::vector<cache::Tuning> winners)
    : general_(with_absolute_path(general.request)),
      winners_(std::move(winners)),
      classifier_(general_.problem),
      general_key_{.typical = general_.problem.typical},
      has_constants_(
          !runtime::input_arguments(*general_.problem.program, runtime::Inputs::constant).empty()) {
  for (const cache::Tuning& winner : winners_) {
    if (general.record && general.record->key == winner.key) general_key_.winner = &winner;
  }
}

const cache::Tuning* Family::winner_near(std::span<const std::int64_t> sizes) const {
  const cache::Tuning* nearest = nullptr;
  Distance least;
  const runtime::KnownSizes known =
      without_counters({sizes.begin(), sizes.end()}, *general_.problem.program);
  for (const cache::Tuning& winner : winners_) {
    const Distance own = distance(known, winner.key.sizes);
    if (!own.is_near() || (nearest != nullptr && least <= own)) continue;
    nearest = &winner;
    least = own;
  }
  return nearest;
}

// The winner's sizes or the kernel's typical ones, whichever are nearer and in the class, since
// tune() and explain() make their code for those.
Values Family::typical_for(const VariantKey& key, std::span<const std::int64_t> sizes) const {
  const std::vector<planner::SizeClass>& classes = key.call.classes;
  Values typical = general_.problem.typical;
  if (key.winner != nullptr) {
    Values tuned = completed(general_.problem.fixed, key.winner->key.sizes);
    if (planner::admits(classes, tuned) &&
        (!planner::admits(classes, typical) || apart(sizes, tuned) <= apart(sizes, typical)))
      return tuned;
  }
  for (std::size_t n = 0; n < classes.size(); ++n) {
    if (!admits(classes[n], typical[n])) typical[n] = representative(classes[n]);
  }
  return typical;
}

std::optional<VariantKey> Family::key_of_call(const VariantKey& base,
                                              std::span<const std::int64_t> sizes,
                                              std::int64_t stride_divisor, bool is_bound,
                                              Grain grain) const {
  VariantKey key{.call = classifier_.of(sizes, stride_divisor, grain),
                 .winner = winner_near(sizes),
                 .is_bound = is_bound && has_constants_};
  // Even a call that has no class runs a winner that is near it.
  if (key.call == CallClass() &&
      (key.is_bound || key.winner == nullptr || key.winner == base.winner))
    return std::nullopt;
  key.typical = typical_for(key, sizes);
  if (key.is_bound) {
    for (std::size_t n = 0; n < key.call.classes.size(); ++n) {
      if (!classifier_.shapes_constants(n) || general_.problem.fixed[n]) continue;
      key.call.classes[n] = base.call.classes.empty() ? planner::SizeClass() : base.call.classes[n];
      key.typical[n] = base.typical[n];
    }
  }
  if (key.call == base.call && key.winner == base.winner) return std::nullopt;
  return key;
}

std::vector<VariantKey> Family::keys_of_constants(const VariantKey& base,
                                                  const runtime::KnownSizes& known) const {
  if (!has_constants_) return {base};
  VariantKey first = base;
  if (known != general_.problem.fixed) {
    for (const std::optional<std::int64_t>& size : known)
      first.call.classes.push_back(size ? planner::SizeClass{*size, *size} : planner::SizeClass());
    first.typical = completed(known, base.typical);
    first.winner = winner_near(first.typical);
  }
  std::vector<VariantKey> keys = {first};
  if (winners_.empty() || runtime::all_known(known)) return keys;

  // Each packs a copy of its own, so only those that were tuned for the nearest shapes are taken.
  const auto from_known = [&](const cache::Tuning& winner) {
    return distance(known, winner.key.sizes);
  };
  const Distance least = from_known(*std::ranges::min_element(winners_, {}, from_known));
  for (const cache::Tuning& winner : winners_) {
    if (least.is_near() && from_known(winner) == least && &winner != first.winner)
      keys.push_back({first.call, completed(known, winner.key.sizes), &winner});
  }
  return keys;
}

std::vector<Candidate> Family::candidates(const VariantKey& key) const {
  Request request = general_;
  request.problem.classes = key.call.classes;
  request.problem.stride_multiple = key.call.stride_multiple;
  ir::SizeRanges ranges = ir::ranges_of(request.problem.fixed);
  for (std::size_t n = 0; const auto& [least, most, multiple] : key.call.classes) {
    if (!ranges[n].is_single()) ranges[n] = {least, most, multiple};
    ++n;
  }
  request.problem.typical = obeying_sizes(request.problem.program->facts, ranges, key.typical);
  request.stated.assign(request.problem.typical.begin(), request.problem.typical.end());
  std::vector<Candidate> candidates;
  if (key.winner != nullptr) candidates.push_back(candidate_of(request, *key.winner));
  candidates.push_back(untuned_candidate(std::move(request)));
  return candidates;
}

std::optional<planner::Plan> Family::plan(const VariantKey& key) const {
  for (const Candidate& candidate : candidates(key)) {
    if (auto plan = unless_refused([&] { return candidate.plan(); })) return plan;
  }
  return std::nullopt;
}

bool may_have_variants(const Request& request) {
  const planner::Problem& problem = request.problem;
  return request.max_variants > 0 &&
         (!has_fixed_sizes(problem) || (problem.machine.gpu && !problem.strided.empty()));
}

}  // namespace kiln::jit
