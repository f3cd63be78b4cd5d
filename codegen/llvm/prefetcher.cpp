#include "codegen/llvm/prefetcher.h"

#include <algorithm>
#include <cmath>

#include "codegen/llvm/instructions.h"
#include "ir/algebra/simplify.h"
#include "support/types.h"

namespace kiln::cpu {
namespace {

using tile::kCacheLine;

// The rate of lines is a fixed-point number.
constexpr int kFractionBits = 20;
constexpr std::int64_t kMostLinesAtOnce = 16;
// How much faster than is typical lines may be asked for.
constexpr double kMostHaste = 4;

// The points and terms of a computation, and the least that those can be unless they are none.
std::pair<ir::Expr, double> volume_of(const tile::Compute& compute, const ir::Facts& facts) {
  ir::Expr volume = ir::integer(1);
  double least = 1;
  for (const tile::Axis& axis : compute.axes) {
    const ir::Expr length = simplify(axis.range.end - axis.range.begin, facts);
    volume = volume * length;
    least *= static_cast<double>(std::max<std::int64_t>(facts.lower(length).value_or(1), 1));
  }
  return {volume, least};
}

}  // namespace

Prefetcher::Prefetcher(const Frame& frame, Evaluator& evaluator, const tile::Compute& compute,
                       const ir::Facts& facts)
    : builder_(frame.builder()) {
  for (const tile::Prefetch& plan : compute.prefetches) {
    const tile::Buffer& buffer = frame.module().buffers[plan.buffer];
    const auto element = static_cast<std::int64_t>(size_of(buffer.type));
    Stream& stream = streams_.emplace_back(
        Stream{&plan, evaluator.address(plan.buffer, plan.offset),
               evaluator(plan.row_stride) * builder_.integer(element),
               builder_.integer(std::llround(std::ldexp(plan.lines_per_point, kFractionBits))),
               plan.lines_per_point});
    // The weights are as many however few rows a call brings.
    if (buffer.space != tile::Space::constant) continue;
    const auto [volume, least] = volume_of(compute, facts);
    if (!is_data_free(volume) || as_integer(volume)) continue;
    const std::int64_t lines = plan.end_line - plan.first_line;
    stream.rate =
        builder_.integer(lines << kFractionBits) / max(evaluator(volume), builder_.integer(1));
    stream.most_lines_per_point =
        std::min(static_cast<double>(lines) / least, kMostHaste * plan.lines_per_point);
  }
  if (!streams_.empty()) done_ = builder_.variable(builder_.integer(0));
}

void Prefetcher::advance(std::int64_t volume) const {
  if (streams_.empty()) return;
  const auto number = [&](std::int64_t value) { return builder_.integer(value); };
  const Value done = builder_.get(done_);
  builder_.set(done_, done + number(volume));
  for (const auto& [plan, start, row_bytes, rate, most_lines_per_point] : streams_) {
    const std::int64_t count = std::clamp<std::int64_t>(
        std::llround(std::ceil(most_lines_per_point * static_cast<double>(volume) - 1e-6)), 1,
        kMostLinesAtOnce);
    const Value line = ((done * rate) >> kFractionBits) + number(plan->first_line);
    Value bytes = line * number(kCacheLine);
    if (constant_integer(row_bytes) != 0) {
      // It is exact for as many lines as a cache holds, and shorter than any division.
      const Value row = (line * number(ir::ceil_div(std::int64_t{1} << 40, plan->row_lines))) >> 40;
      bytes = bytes + row * (row_bytes - number(plan->row_lines * kCacheLine));
    }
    const Pointer first = builder_.offset(start, bytes, u8);
    for (std::int64_t n = 0; n < count; ++n)
      builder_.prefetch(builder_.offset(first, number(n * kCacheLine), u8));
  }
}

}  // namespace kiln::cpu
