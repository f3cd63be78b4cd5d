#include "jit/variants.h"

#include <algorithm>

#include "jit/distance.h"
#include "runtime/call.h"

namespace kiln::jit {

Variants::Variants(const Compiled& compiled) {
  variants_.push_back({compiled.executable.get()});
  for (const auto& other : compiled.alternatives) variants_.push_back({other.get()});
}

Variants::Variants(const Compiled& compiled, std::span<const Buffer> constants) {
  const auto add = [&](const runtime::Executable& executable) {
    variants_.push_back({&executable, std::make_unique<runtime::Binding>(executable, constants)});
  };
  add(*compiled.executable);
  if (compiled.alternatives.empty()) return;

  const runtime::KnownSizes known = runtime::SizeSolver(first().binding->sizes()).known();
  const auto apart = [&](const auto& other) { return distance(known, other->problem.typical); };
  const Distance least = apart(*std::ranges::min_element(compiled.alternatives, {}, apart));
  if (!least.is_near()) return;
  for (const auto& other : compiled.alternatives) {
    if (apart(other) == least) add(*other);
  }
}

const Variant& Variants::pick(std::span<const Buffer> inputs, std::span<const Buffer> outputs,
                              const Sizes& given) const {
  if (variants_.size() == 1) return first();
  const std::vector<std::int64_t> sizes =
      call_sizes(*first().executable, first().binding.get(), inputs, outputs, given);
  const runtime::KnownSizes known(sizes.begin(), sizes.end());
  return *std::ranges::min_element(variants_, {}, [&](const Variant& variant) {
    return distance(known, variant.executable->problem.typical);
  });
}

}  // namespace kiln::jit
