#include "codegen/llvm/prefetcher.h"

#include <algorithm>
#include <cmath>

#include "codegen/llvm/instructions.h"
#include "support/types.h"

namespace kiln::cpu {
namespace {

using tile::kCacheLine;

// The rate of lines is a fixed-point number.
constexpr int kFractionBits = 20;
constexpr std::int64_t kMostLinesAtOnce = 16;

}  // namespace

Prefetcher::Prefetcher(const Frame& frame, Evaluator& evaluator,
                       std::span<const tile::Prefetch> prefetches)
    : builder_(frame.builder()) {
  for (const tile::Prefetch& plan : prefetches) {
    const auto element =
        static_cast<std::int64_t>(size_of(frame.module().buffers[plan.buffer].type));
    streams_.push_back({&plan, evaluator.address(plan.buffer, plan.offset),
                        evaluator(plan.row_stride) * builder_.integer(element)});
  }
  if (!streams_.empty()) done_ = builder_.variable(builder_.integer(0));
}

void Prefetcher::advance(std::int64_t volume) const {
  if (streams_.empty()) return;
  const auto number = [&](std::int64_t value) { return builder_.integer(value); };
  const Value done = builder_.get(done_);
  builder_.set(done_, done + number(volume));
  for (const auto& [plan, start, row_bytes] : streams_) {
    const std::int64_t count = std::clamp<std::int64_t>(
        std::llround(std::ceil(plan->lines_per_point * static_cast<double>(volume) - 1e-6)), 1,
        kMostLinesAtOnce);
    const Value rate = number(std::llround(std::ldexp(plan->lines_per_point, kFractionBits)));
    const Value line = ((done * rate) >> kFractionBits) + number(plan->first_line);
    Value bytes = line * number(kCacheLine);
    if (constant_integer(row_bytes) != 0) {
      const Value row = binary(LLVMUDiv, line, number(plan->row_lines));
      bytes = bytes + row * (row_bytes - number(plan->row_lines * kCacheLine));
    }
    const Pointer first = builder_.offset(start, bytes, u8);
    for (std::int64_t n = 0; n < count; ++n)
      builder_.prefetch(builder_.offset(first, number(n * kCacheLine), u8));
  }
}

}  // namespace kiln::cpu
