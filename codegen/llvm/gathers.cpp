#include "codegen/llvm/gathers.h"

#include <algorithm>

#include "support/types.h"

namespace kiln::cpu {
namespace {

using ir::Op;

// About as many as cover the time that one takes to come from memory.
constexpr std::int64_t kLinesAhead = 32;
constexpr std::int64_t kLeastBytes = 1 << 20;

std::vector<Line> lines_gathered(const TileWalk& walk, std::span<const Expr> roots, int counter) {
  const auto lane = static_cast<int>(walk.lane()->value);
  std::vector<Line> lines;
  for (const Expr& load : graph::find_all(Op::load, roots)) {
    const tile::Buffer& buffer = walk.module().buffers[load->value];
    if (!contains(load[1], Op::load) || !uses(load[1], counter) ||
        slope(load[1], lane) != ir::integer(1) ||
        as_integer(buffer.bytes()).value_or(kLeastBytes) < kLeastBytes)
      continue;
    const Line line{static_cast<int>(load->value), substitute(load[1], lane, ir::integer(0))};
    const auto per_line = tile::kCacheLine / static_cast<std::int64_t>(size_of(buffer.type));
    const auto shares_it = [&](const Line& other) {
      const auto gap = as_integer(line.offset - other.offset);
      return other.buffer == line.buffer && gap >= 0 && gap < per_line;
    };
    if (std::ranges::none_of(lines, shares_it)) lines.push_back(line);
  }
  return lines;
}

}  // namespace

std::vector<Line> lines_gathered_later(const TileWalk& walk, std::span<const Expr> roots,
                                       int counter) {
  std::vector<Line> lines = lines_gathered(walk, roots, counter);
  if (lines.empty()) return lines;
  const Expr later = ir::index(counter) + ir::ceil_div(kLinesAhead, std::ssize(lines));

  // Indices are loaded from anywhere inside their own buffers, which must have no gaps.
  bool is_safe = true;
  auto keep_inside = ir::replacing(Op::load, [&](const Expr& load) {
    const tile::Buffer& buffer = walk.module().buffers[load->value];
    const Expr count = buffer.bytes() / static_cast<std::int64_t>(size_of(buffer.type));
    is_safe &=
        std::ranges::none_of(buffer.strides, [](auto& e) { return contains(e, Op::stride); });
    const Expr offset = max(min(load[1], count - 1), ir::integer(0));
    return ir::build(Op::load, load->type, {less(ir::integer(0), count), offset}, load->value);
  });
  for (Line& line : lines) {
    line.offset = keep_inside(substitute(line.offset, counter, later));
    is_safe &= !contains(line.offset, Op::require);
  }
  return is_safe ? lines : std::vector<Line>();
}

}  // namespace kiln::cpu
