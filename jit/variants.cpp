#include "jit/variants.h"

#include <chrono>
#include <mutex>
#include <utility>

#include "jit/compile.h"
#include "jit/self_test/guard.h"
#include "jit/shared_packing.h"
#include "planner/size_classes.h"
#include "support/fail.h"
#include "support/log.h"
#include "support/stack.h"

namespace kiln::jit {
namespace {

/// A class with no code is remembered, or its calls would change their bits once the cache gained
/// some. This bounds those records.
constexpr int kMostMisses = 256;

struct Found {
  Compiled compiled;
  Candidate candidate;
};

std::optional<Found> own_code(std::span<const Candidate> candidates) {
  for (const Candidate& candidate : candidates) {
    // The general code serves every size, so a strict cache need not have a variant's.
    std::optional<Compiled> compiled =
        candidate.request.strict ? load_stored(candidate) : load_or_compile(candidate);
    if (compiled) return Found{std::move(*compiled), candidate};
  }
  return std::nullopt;
}

// The GPU may have refused the candidate its warpgroups, and the plan is then another.
Candidate as_loaded(const Candidate& candidate, const runtime::Executable& code) {
  const std::optional<targets::Gpu>& gpu = code.problem.machine.gpu;
  return gpu && !gpu->warpgroups ? without_warpgroups(candidate) : candidate;
}

std::optional<Found> code_with_packing_of(const Candidate& packer,
                                          std::span<const Candidate> candidates) {
  Candidate bound = candidates.front();
  bound.packer = to_text(packer.key());
  std::optional<Compiled> compiled = load_stored(bound);
  if (!compiled) {
    const std::optional<planner::Plan> packers_plan = packer.plan();
    const std::optional<LoweredPlan> lowered =
        packers_plan ? plan_with_packing_of(*packers_plan, candidates) : std::nullopt;
    if (!lowered) return std::nullopt;
    if (is_refused(bound.request, *lowered->module)) {
      std::vector<Candidate> plainer;
      for (const Candidate& each : candidates) plainer.push_back(without_warpgroups(each));
      return code_with_packing_of(packer, plainer);
    }
    compiled = load_or_compile_as(bound, lowered->same_as, lowered->plan, *lowered->module);
  }
  if (!compiled) return std::nullopt;
  return Found{std::move(*compiled), std::move(bound)};
}

}  // namespace

struct Variants::Entry {
  VariantKey key;
  /// Null if the key has no code.
  std::unique_ptr<const Variants> variant;
  const Entry* older = nullptr;
  /// Among this and the older ones.
  int variants = 0;
  int misses = 0;
};

Variants::Variants(std::shared_ptr<const runtime::Executable> base,
                   std::shared_ptr<const Family> family, VariantKey key, Candidate candidate)
    : base_(std::move(base)),
      family_(std::move(family)),
      key_(std::move(key)),
      candidate_(std::move(candidate)) {}

Variants::~Variants() {
  for (const Entry* entry = newest_; entry != nullptr;) delete std::exchange(entry, entry->older);
}

// A stream of odd shapes would use up the room on its first few. So the last quarter is kept for
// classes that serve many.
std::array<std::pair<Grain, int>, 2> Variants::limits() const {
  const int most = family_->general().max_variants;
  return {{{Grain::fine, most - (most / 4)}, {Grain::coarse, most}}};
}

bool Variants::would_add(std::span<const std::int64_t> sizes, std::int64_t stride_divisor,
                         bool is_bound) const {
  for (const auto& [grain, limit] : limits()) {
    const auto key = family_->key_of_call(key_, sizes, stride_divisor, is_bound, grain);
    if (!key || find([&](const Entry& entry) { return entry.key == *key; }) != nullptr) break;
    if (!is_full(limit)) return true;
  }
  return false;
}

const runtime::Executable& Variants::for_call(std::span<const std::int64_t> sizes,
                                              std::int64_t stride_divisor, bool is_bound) const {
  std::optional<VariantKey> key;
  for (const auto& [grain, limit] : limits()) {
    key = family_->key_of_call(key_, sizes, stride_divisor, is_bound, grain);
    if (!key) return base();
    if (const Entry* entry = entry_for(*key, limit))
      return entry->variant ? entry->variant->base() : base();
  }
  const Entry* other = find([&](const Entry& entry) {
    const CallClass& served = entry.key.call;
    return entry.variant && entry.key.is_bound == key->is_bound && !served.classes.empty() &&
           key->call.stride_multiple % served.stride_multiple == 0 &&
           planner::admits(served.classes, sizes);
  });
  return other != nullptr ? other->variant->base() : base();
}

std::vector<const Variants*> Variants::for_constants(const runtime::KnownSizes& known) const {
  std::vector<const Variants*> packers;
  for (const VariantKey& key : family_->keys_of_constants(key_, known)) {
    const Entry* entry = key == key_ ? nullptr : entry_for(key, family_->general().max_variants);
    const Variants* packer = entry != nullptr ? entry->variant.get() : nullptr;
    if (packer != nullptr || packers.empty()) packers.push_back(packer != nullptr ? packer : this);
  }
  return packers;
}

const Variants::Entry* Variants::find(const std::function<bool(const Entry&)>& is_wanted) const {
  const Entry* entry = newest_;
  while (entry != nullptr && !is_wanted(*entry)) entry = entry->older;
  return entry;
}

bool Variants::is_full(int limit) const {
  const Entry* newest = newest_;
  return newest != nullptr && (newest->variants >= limit || newest->misses >= kMostMisses);
}

const Variants::Entry* Variants::entry_for(const VariantKey& key, int limit) const {
  const auto has_key = [&](const Entry& entry) { return entry.key == key; };
  // In this order, or the entry that fills the list could be missed once and found later.
  const bool was_full = is_full(limit);
  if (const Entry* known = find(has_key); known != nullptr || was_full) return known;

  const std::scoped_lock lock(adding_);
  if (const Entry* known = find(has_key); known != nullptr || is_full(limit)) return known;
  auto entry = std::make_unique<Entry>(Entry{key, make(key), newest_});
  if (entry->older != nullptr) {
    entry->variants = entry->older->variants;
    entry->misses = entry->older->misses;
  }
  ++(entry->variant ? entry->variants : entry->misses);
  newest_ = entry.release();
  if (is_full(family_->general().max_variants)) {
    log_step(fmt::format("{} has all the variants that it may keep", label_of(base().problem)));
  }
  return newest_;
}

std::unique_ptr<const Variants> Variants::make(const VariantKey& key) const {
  const auto start = std::chrono::steady_clock::now();
  const std::vector<Candidate> candidates = family_->candidates(key);
  const std::string label = label_of_class(candidates.front().request.problem);
  std::optional<Found> found;
  try {
    found = with_large_stack([&] {
      return key.is_bound ? code_with_packing_of(as_loaded(candidate_, base()), candidates)
                          : own_code(candidates);
    });
  } catch (const Error& error) {
    // No call fails for the lack of a variant. A schedule was never promised to fit every class.
    (error.code() == ErrorCode::schedule ? log_step : warn)(
        fmt::format("the variant for {} cannot be made: {}", label, error.what()));
  }
  if (!found) {
    log_step(fmt::format("more general code serves {}", label));
    return nullptr;
  }
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  log_step(fmt::format("{} the variant for {} with the {} schedule in {:.1f} ms",
                       found->compiled.provenance.from_cache ? "loaded" : "compiled", label,
                       to_string(found->candidate.origin), time.count()));
  return std::make_unique<const Variants>(std::move(found->compiled.executable), family_, key,
                                          std::move(found->candidate));
}

}  // namespace kiln::jit
