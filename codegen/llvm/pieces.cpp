#include "codegen/llvm/pieces.h"

#include <algorithm>
#include <limits>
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
// The tiles of sums whose edges are shared out.
constexpr int kShortestShared = 4;
constexpr int kTallestShared = 8;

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

// Tiles of so many rows, and how many of them go into each length below two full tiles.
struct Share {
  int rows;
  std::vector<int> counts;
};

// A tile of few rows has too few sums to hide their latency, and takes as long as one of two thirds
// of the full height. So 7 rows go as 4 and 3, and not as 6 and 1.
std::vector<Share> shares_of(int tile) {
  std::vector<Share> shares;
  for (const int rows : {tile, (2 * tile + 2) / 3, std::max((tile + 1) / 2, 3), 1}) {
    if (shares.empty() || rows < shares.back().rows) shares.push_back({rows, {0}});
  }
  std::vector<int> times = {0};
  for (int length = 1; length < 2 * tile; ++length) {
    const auto time_with = [&](const Share& share) {
      return share.rows > length ? std::numeric_limits<int>::max()
                                 : times[length - share.rows] + std::max(3 * share.rows, 2 * tile);
    };
    const auto best = std::ranges::min_element(shares, {}, time_with);
    times.push_back(time_with(*best));
    for (Share& share : shares)
      share.counts.push_back(share.counts[length - best->rows] + (&share == &*best ? 1 : 0));
  }
  return shares;
}

// The counts are below 4, and so few that their table is one word.
Expr picked_by(const Expr& length, std::span<const int> counts) {
  std::int64_t table = 0;
  for (std::size_t n = 0; n < counts.size(); ++n) table |= std::int64_t{counts[n]} << 2 * n;
  const Expr shifted = ir::build(Op::shift_right, i64, {ir::integer(table), length * 2});
  return ir::build(Op::bit_and, i64, {shifted, ir::integer(3)});
}

}  // namespace

std::vector<Piece> cut(const ir::Range& range, int tile, int unroll, int lanes, bool has_sums,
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

  auto edges = tile > 1 ? remainders(length, tile) : std::nullopt;
  if (edges) edges->erase(0);
  const bool has_known_edges = edges && edges->size() <= kMostEdges;
  if (has_sums && !has_known_edges && lanes == 1 && unroll == 1 && tile >= kShortestShared &&
      tile <= kTallestShared) {
    const Expr whole = simplify(max(length / tile - 1, ir::integer(0)));
    for (const Share& share : shares_of(tile)) {
      const Expr count = picked_by(length - whole * tile, share.counts) +
                         (share.rows == tile ? whole : ir::integer(0));
      add(count, share.rows, {}, share.rows < tile && std::ranges::max(share.counts) == 1);
      done = done + count * share.rows;
    }
    return pieces;
  }

  if (unroll > 1) add_whole(tile * unroll, false);
  if (unroll == 1 || remainders(length, std::int64_t{tile} * unroll) != std::set<std::int64_t>{0})
    add_whole(tile, false);
  if (tile == 1) return pieces;

  if (has_known_edges) {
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
