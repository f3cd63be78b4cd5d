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
// Of one stream in a trip, and of all streams before a row.
constexpr std::int64_t kMostLinesAtOnce = 16;
constexpr std::int64_t kMostLinesOfARow = 32;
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

std::int64_t lines_for(double lines_per_point, std::int64_t volume) {
  return std::llround(
      std::clamp(std::ceil(lines_per_point * static_cast<double>(volume) - 1e-6), 1.0, 0x1p20));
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

Value Prefetcher::take(std::int64_t volume) const {
  const Value done = builder_.get(done_);
  builder_.set(done_, done + builder_.integer(volume));
  return done;
}

Value Prefetcher::line_after(const Stream& stream, Value done) const {
  return ((done * stream.rate) >> kFractionBits) + builder_.integer(stream.plan->first_line);
}

Pointer Prefetcher::address_of(const Stream& stream, Value line) const {
  const auto number = [&](std::int64_t value) { return builder_.integer(value); };
  Value bytes = line * number(kCacheLine);
  if (constant_integer(stream.row_bytes) != 0) {
    // It is exact for as many lines as a cache holds, and shorter than any division.
    const std::int64_t row_lines = stream.plan->row_lines;
    const Value row = (line * number(ir::ceil_div(std::int64_t{1} << 40, row_lines))) >> 40;
    bytes = bytes + row * (stream.row_bytes - number(row_lines * kCacheLine));
  }
  return builder_.offset(stream.start, bytes, u8);
}

void Prefetcher::advance(std::int64_t volume) const {
  if (streams_.empty()) return;
  const Value done = take(volume);
  for (const Stream& stream : streams_) {
    const Pointer first = address_of(stream, line_after(stream, done));
    const std::int64_t count =
        std::min(lines_for(stream.most_lines_per_point, volume), kMostLinesAtOnce);
    for (std::int64_t n = 0; n < count; ++n)
      builder_.prefetch(builder_.offset(first, builder_.integer(n * kCacheLine), u8));
  }
}

bool Prefetcher::advance_by_row(std::int64_t volume) const {
  std::int64_t total = 0;
  for (const Stream& stream : streams_) total += lines_for(stream.most_lines_per_point, volume);
  if (streams_.empty() || total > kMostLinesOfARow) return false;
  const Value done = take(volume);
  for (const Stream& stream : streams_) {
    const Value first = line_after(stream, done);
    for (std::int64_t n = 0; n < lines_for(stream.most_lines_per_point, volume); ++n)
      builder_.prefetch(address_of(stream, first + builder_.integer(n)));
  }
  return true;
}

}  // namespace kiln::cpu
