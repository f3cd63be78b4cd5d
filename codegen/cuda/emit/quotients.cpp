#include "codegen/cuda/emit/quotients.h"

#include <algorithm>
#include <map>

namespace kiln::cuda::codegen {
namespace {

// The operands of a batch stay in registers until its end.
constexpr std::size_t kBatch = 16;
// With fewer, a divisor's exact reciprocal costs more than it saves.
constexpr int kLeastUses = 4;

}  // namespace

std::vector<std::string> emit_quotients(Code& code, std::span<const Quotient> quotients) {
  std::map<std::string, std::string> shared;
  for (const auto& [dividend, divisor, is_by_constant] : quotients) {
    const auto users = std::ranges::count(quotients, divisor, &Quotient::divisor);
    if (users < kLeastUses && !is_by_constant) continue;
    if (const auto [entry, is_new] = shared.try_emplace(divisor); is_new) {
      entry->second = code.temporary("by");
      code.line("const Divisor {}({});", entry->second, divisor);
    }
  }
  std::vector<std::string> names;
  for (std::size_t first = 0; first < quotients.size(); first += kBatch) {
    const auto batch = quotients.subspan(first, std::min(kBatch, quotients.size() - first));
    const std::string is_safe = code.temporary("safe");
    code.line("bool {} = true;", is_safe);
    for (const auto& [dividend, divisor, is_by_constant] : batch) {
      code.line("float {} = quotient({}, {}, {});", names.emplace_back(code.temporary("q")),
                dividend, shared.contains(divisor) ? shared[divisor] : divisor, is_safe);
    }
    code.block("if (!" + is_safe + ")", [&] {
      for (std::size_t n = 0; n < batch.size(); ++n)
        code.line("{} = {} / {};", names[first + n], batch[n].dividend, batch[n].divisor);
    });
  }
  return names;
}

}  // namespace kiln::cuda::codegen
