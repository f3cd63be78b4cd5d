#include "jit/variants.h"

#include <algorithm>

#include "jit/call.h"
#include "jit/distance.h"

namespace kiln::jit {

Variants::Variants(const Executable& executable) {
  variants_.push_back({&executable});
  for (const Executable& other : executable.alternatives) variants_.push_back({&other});
}

Variants::Variants(const Executable& executable, std::span<const Buffer> constants) {
  variants_.push_back({&executable, std::make_unique<Binding>(executable, constants)});
  if (executable.alternatives.empty()) return;

  const KnownSizes known = SizeSolver(first().binding->sizes()).known();
  const auto apart = [&](const Executable& other) {
    return distance(known, other.problem.typical);
  };
  const Distance least = apart(*std::ranges::min_element(executable.alternatives, {}, apart));
  if (!least.is_near()) return;
  for (const Executable& other : executable.alternatives) {
    if (apart(other) != least) continue;
    variants_.push_back({&other, std::make_unique<Binding>(other, constants)});
  }
}

const Variant& Variants::pick(std::span<const Buffer> inputs, std::span<const Buffer> outputs,
                              const Sizes& given) const {
  if (variants_.size() == 1) return first();
  const std::vector<std::int64_t> sizes =
      call_sizes(*first().executable, first().binding.get(), inputs, outputs, given);
  const KnownSizes known(sizes.begin(), sizes.end());
  return *std::ranges::min_element(variants_, {}, [&](const Variant& variant) {
    return distance(known, variant.executable->problem.typical);
  });
}

}  // namespace kiln::jit
