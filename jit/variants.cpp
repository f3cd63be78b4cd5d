#include "jit/variants.h"

#include <algorithm>

#include "jit/distance.h"
#include "runtime/call.h"

namespace kiln::jit {

Variants::Variants(const runtime::Executable& executable) {
  variants_.push_back({&executable});
  for (const runtime::Executable& other : executable.alternatives) variants_.push_back({&other});
}

Variants::Variants(const runtime::Executable& executable, std::span<const Buffer> constants) {
  variants_.push_back({&executable, std::make_unique<runtime::Binding>(executable, constants)});
  if (executable.alternatives.empty()) return;

  const runtime::KnownSizes known = runtime::SizeSolver(first().binding->sizes()).known();
  const auto apart = [&](const runtime::Executable& other) {
    return distance(known, other.problem.typical);
  };
  const Distance least = apart(*std::ranges::min_element(executable.alternatives, {}, apart));
  if (!least.is_near()) return;
  for (const runtime::Executable& other : executable.alternatives) {
    if (apart(other) != least) continue;
    variants_.push_back({&other, std::make_unique<runtime::Binding>(other, constants)});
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
