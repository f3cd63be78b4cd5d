// The variants that one kernel could have: which of them a call wants, and what each is compiled
// from. It keeps no code, and never changes.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "jit/records.h"
#include "jit/size_classes.h"

namespace kiln::jit {

/// What tells a kernel's variants apart.
struct VariantKey {
  CallClass call;
  std::vector<std::int64_t> typical;
  /// The tuning whose schedule it tries first.
  const cache::Tuning* winner = nullptr;
  /// Whether it must read constants that other code has packed.
  bool is_bound = false;

  bool operator==(const VariantKey&) const = default;
};

class Family {
 public:
  /// `general` is the candidate that compile() chose, from `winners`.
  Family(const Candidate& general, std::vector<cache::Tuning> winners);
  Family(const Family&) = delete;
  Family& operator=(const Family&) = delete;

  [[nodiscard]] const Request& general() const { return general_; }
  [[nodiscard]] const VariantKey& general_key() const { return general_key_; }

  /// Nothing if the code of `base` is what this call wants. If `is_bound`, that code has packed the
  /// constants. `stride_divisor` is as for Classifier::of().
  [[nodiscard]] std::optional<VariantKey> key_of_call(const VariantKey& base,
                                                      std::span<const std::int64_t> sizes,
                                                      std::int64_t stride_divisor, bool is_bound,
                                                      Grain grain = Grain::fine) const;

  /// See Variants::for_constants(). Their code is general in the sizes that are not `known`.
  [[nodiscard]] std::vector<VariantKey> keys_of_constants(const VariantKey& base,
                                                          const runtime::KnownSizes& known) const;

  /// In the order to try them.
  [[nodiscard]] std::vector<Candidate> candidates(const VariantKey& key) const;
  /// That of the first candidate that has one.
  [[nodiscard]] std::optional<planner::Plan> plan(const VariantKey& key) const;

 private:
  [[nodiscard]] const cache::Tuning* winner_near(std::span<const std::int64_t> sizes) const;
  [[nodiscard]] std::vector<std::int64_t> typical_for(const VariantKey& key,
                                                      std::span<const std::int64_t> sizes) const;

  Request general_;
  std::vector<cache::Tuning> winners_;
  Classifier classifier_;
  VariantKey general_key_;
  bool has_constants_ = false;
};

/// Whether a kernel for the request could ever run anything but its general code.
bool may_have_variants(const Request& request);

}  // namespace kiln::jit
