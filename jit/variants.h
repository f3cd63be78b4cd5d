// A kernel with run-time sizes holds code for each set of sizes that it was tuned for. This picks
// the code for a call, when that call is laid out, so a repeated call pays nothing for it.
#pragma once

#include <kiln/kernel.h>

#include <memory>
#include <span>
#include <vector>

#include "jit/compile.h"
#include "runtime/binding.h"
#include "runtime/executable.h"

namespace kiln::jit {

struct Variant {
  const runtime::Executable* executable = nullptr;
  /// Null if the kernel is not bound.
  std::unique_ptr<const runtime::Binding> binding = {};
};

/// `compiled` must outlive it.
class Variants {
 public:
  explicit Variants(const Compiled& compiled);

  /// Each schedule packs the constants in its own way. So of the alternatives, only
  /// those that were tuned for constants of the nearest shapes are kept.
  Variants(const Compiled& compiled, std::span<const Buffer> constants);

  /// The one for the typical sizes.
  [[nodiscard]] const Variant& first() const { return variants_.front(); }

  /// The one whose typical sizes are nearest to the call's. It may throw as Call's constructor
  /// does.
  [[nodiscard]] const Variant& pick(std::span<const Buffer> inputs, std::span<const Buffer> outputs,
                                    const Sizes& given) const;

 private:
  std::vector<Variant> variants_;
};

}  // namespace kiln::jit
