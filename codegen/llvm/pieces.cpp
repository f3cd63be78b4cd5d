#include "codegen/llvm/pieces.h"

#include <set>

#include "ir/algebra/simplify.h"

namespace kiln::cpu {
namespace {

using ir::Expr;
using ir::Op;

// Each takes a copy of the tile's code.
constexpr std::size_t kMostEdges = 2;
// Its edge is halved again and again, since too many rows would be left to go one by one.
constexpr int kTallTile = 24;

// The values that `length % tile` can have, if they are few and known. The length of a block is a
// constant or what is left of the axis, and both are known modulo a tile that divides the block.
std::optional<std::set<std::int64_t>> remainders(const Expr& length, std::int64_t tile,
                                                 int depth = 0) {
  const ir::Affine sum(length);
  for (auto term = sum.terms.rbegin(); term != sum.terms.rend(); ++term) {
    const auto& [atom, factor] = *term;
    if (factor % tile == 0) continue;
    if ((atom->op != Op::min && atom->op != Op::max) || depth > 5) return std::nullopt;
    auto first = remainders(length + (atom[0] - atom) * factor, tile, depth + 1);
    auto second =
        first ? remainders(length + (atom[1] - atom) * factor, tile, depth + 1) : std::nullopt;
    if (second) second->merge(*first);
    return second;
  }
  return std::set{sum.constant - ir::floor_div(sum.constant, tile) * tile};
}

}  // namespace

std::vector<Piece> cut(const ir::Range& range, int tile, int unroll, int lanes,
                       const ir::Facts& facts) {
  auto simplify = ir::simplifying(facts);
  const Expr length = simplify(max(range.end - range.begin, ir::integer(0)));
  std::vector<Piece> pieces;
  Expr done = ir::integer(0);
  const auto add = [&](const Expr& count, int size, const Expr& valid, bool at_most_once) {
    if (as_integer(count) != 0)
      pieces.push_back({range.begin + done, count, size, valid,
                        at_most_once || facts.proves(less_equal(count, ir::integer(1)))});
  };
  const auto add_whole = [&](int size, bool at_most_once) {
    const Expr count = simplify((length - done) / size);
    add(count, size, {}, at_most_once);
    done = done + count * size;
  };

  if (unroll > 1) add_whole(tile * unroll, false);
  if (unroll == 1 || remainders(length, std::int64_t{tile} * unroll) != std::set<std::int64_t>{0})
    add_whole(tile, false);
  if (tile == 1) return pieces;

  auto edges = remainders(length, tile);
  if (edges) edges->erase(0);
  if (edges && edges->size() <= kMostEdges) {
    for (const std::int64_t edge : *edges) {
      const Expr count =
          where(simplify(equal(length - done, ir::integer(edge))), ir::integer(1), ir::integer(0));
      add(count, static_cast<int>(ir::round_up(edge, lanes)),
          edge % lanes == 0 ? Expr() : ir::integer(edge), true);
    }
  } else if (lanes > 1) {
    add(simplify(ceil_div(length - done, lanes)), lanes, length - done, tile == lanes);
  } else {
    if (tile >= 4) add_whole((tile + 1) / 2, true);
    for (int size = (tile + 3) / 4; tile >= kTallTile && size >= 4; size = (size + 1) / 2)
      add_whole(size, true);
    add_whole(1, tile <= 4 && tile != 3);
  }
  return pieces;
}

}  // namespace kiln::cpu
