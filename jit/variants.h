// A kernel with run-time sizes has general code, which serves any call, and a bounded number of
// variants, each for one class of calls. The code is picked when a call is laid out, so a repeated
// call pays nothing for it.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "jit/family.h"
#include "runtime/executable.h"
#include "support/process_lock.h"

namespace kiln::jit {

/// Some code, and the variants of it that have been met so far. None is ever dropped, so what once
/// served a call always does. Safe from any thread, and in a forked child.
class Variants {
 public:
  /// `base` is the code of `candidate`, which is one of the family's candidates for `key`.
  Variants(std::shared_ptr<const runtime::Executable> base, std::shared_ptr<const Family> family,
           VariantKey key, Candidate candidate);
  ~Variants();
  Variants(const Variants&) = delete;
  Variants& operator=(const Variants&) = delete;

  [[nodiscard]] const runtime::Executable& base() const { return *base_; }

  /// The code for a call with these checked sizes, which is loaded or compiled if it is the first
  /// of its class. If `is_bound`, it reads the constants as base() packs them.
  [[nodiscard]] const runtime::Executable& for_call(std::span<const std::int64_t> sizes,
                                                    std::int64_t stride_divisor,
                                                    bool is_bound) const;

  /// Whether for_call() would add a variant.
  [[nodiscard]] bool would_add(std::span<const std::int64_t> sizes, std::int64_t stride_divisor,
                               bool is_bound) const;

  /// What should pack constants that settle these sizes: first the code for the typical sizes, and
  /// then that of each winner for other values of the remaining ones.
  [[nodiscard]] std::vector<const Variants*> for_constants(const runtime::KnownSizes& known) const;

 private:
  struct Entry;

  /// Each grain of classes in turn, with how many variants there may be when one of it is added.
  [[nodiscard]] std::array<std::pair<Grain, int>, 2> limits() const;
  [[nodiscard]] const Entry* find(const std::function<bool(const Entry&)>& is_wanted) const;
  /// Null if it is new, and there are `limit` variants already.
  [[nodiscard]] const Entry* entry_for(const VariantKey& key, int limit) const;
  [[nodiscard]] bool is_full(int limit) const;
  /// Null if the key has no code, as when a strict cache lacks it.
  [[nodiscard]] std::unique_ptr<const Variants> make(const VariantKey& key) const;

  std::shared_ptr<const runtime::Executable> base_;
  std::shared_ptr<const Family> family_;
  VariantKey key_;
  Candidate candidate_;
  /// Read without the lock, and added to by one store, so that a fork finds it whole.
  mutable std::atomic<const Entry*> newest_ = nullptr;
  mutable ProcessLock adding_;
};

}  // namespace kiln::jit
