// Walking the axes of a computation in register tiles, and spelling out a tile's points.
#pragma once

#include "codegen/llvm/evaluator.h"
#include "codegen/llvm/pieces.h"
#include "codegen/llvm/prefetcher.h"
#include "ir/algebra/build.h"

namespace kiln::cpu {

/// Where the walk stands on one axis.
struct Stretch {
  Expr begin;
  /// How many points it has: vectors on the vector axis, elements on any other.
  int points = 1;
  /// If set, only this many elements from `begin` on are valid.
  Expr valid;
};

/// For each axis, which point of its stretch.
using Point = std::vector<int>;

class TileWalk {
 public:
  /// The computation's accesses get offsets for positions.
  TileWalk(const Frame& frame, Evaluator& evaluator, const tile::Compute& compute, ir::Facts facts);
  ~TileWalk() { evaluator_.use_facts(nullptr); }
  TileWalk(const TileWalk&) = delete;
  TileWalk& operator=(const TileWalk&) = delete;

  [[nodiscard]] const tile::Compute& compute() const { return compute_; }
  [[nodiscard]] const tile::Module& module() const { return frame_.module(); }
  [[nodiscard]] const ir::Facts& facts() const { return facts_; }
  /// Whether one axis stands for several, so that box() is far more than a tile covers.
  [[nodiscard]] bool has_joined_rows() const { return has_joined_rows_; }
  [[nodiscard]] int lanes() const { return lanes_; }
  [[nodiscard]] Expr lane() const { return ir::index(lane_); }
  /// An index that neither the axes nor the lanes use.
  [[nodiscard]] int spare_index(int n) const { return lane_ - 2 + n; }
  [[nodiscard]] const Stretch& stretch(int axis) const { return stretches_[axis]; }

  /// Prepares the innermost loop's body, and gives what it will evaluate and a way to emit it.
  struct Body {
    std::vector<Expr> roots;
    std::function<void()> emit;
  };

  /// Emits the loops over `range` of one axis, with `inside` for each version of the body. If its
  /// `roots` are given, their loads are hoisted and transposed where that is possible.
  void walk(int axis, const ir::Range& range, const std::function<Body()>& inside);
  /// Runs `body` with `begin` in the place of the axis's stretch.
  void with_stretch(int axis, const Stretch& stretch, const std::function<void()>& body);
  /// A loop from 0, or a branch if it has one trip at most.
  void repeat(int index, const Expr& count, bool at_most_once, const std::function<void()>& body);
  /// A loop from 0, whose range the expressions inside may rely on.
  void count_to(int index, int count, const std::function<void()>& body);

  /// Every point of the stretches of `axes`, the last axis fastest, with `base` for the others.
  [[nodiscard]] std::vector<Point> points(std::span<const int> axes, const Point& base = {}) const;
  /// Which lanes of a point are valid.
  [[nodiscard]] Expr mask(const Point& point) const;
  /// The expression at one point of the tile, with its idle lanes kept from memory.
  Expr at(const Expr& expr, const Point& point);
  /// The box of indices that the tile covers, on its free axes.
  [[nodiscard]] std::vector<ir::Range> box() const;

  /// Evaluates all the values, and then stores them.
  struct Write {
    int buffer;
    Expr offset;
    Expr value;
    Expr predicate;
    tile::StoreKind kind;
  };
  std::vector<Write> writes(std::span<const tile::Store> stores, const Point& point,
                            std::span<const Expr> accumulators);
  void emit(std::span<const Write> writes);
  /// The same for each of some points, a few of which advance in step.
  void emit(std::span<const std::vector<Write>> points);
  /// Call it once in the body of each innermost loop.
  void prefetch() const;
  /// Call it before a map's innermost loop. If that has few lines to ask for, they go now, since
  /// their addresses could take as many instructions as its arithmetic.
  void prefetch_row();

 private:
  void run_vectors_across_rows();
  void run_tiles_across_rows();
  void walk_piece(int axis, const Piece& piece, const std::function<Body()>& inside);
  [[nodiscard]] std::int64_t volume() const;
  [[nodiscard]] int lanes_for(const Piece& piece) const;
  [[nodiscard]] Expr keep_idle_lanes_out(const Expr& node, const Expr& mask) const;

  const Frame& frame_;
  Evaluator& evaluator_;
  tile::Compute compute_;
  std::set<int> written_;
  ir::Facts facts_;
  int lane_;
  int lanes_ = 1;
  bool has_joined_rows_ = false;
  bool has_prefetched_row_ = false;
  std::vector<Stretch> stretches_;
  Prefetcher prefetcher_;
};

/// An element's offset in its buffer.
Expr offset_of(const tile::Buffer& buffer, std::span<const Expr> position);

/// Gives each load one offset for its position.
ir::Rewriter flattening(const tile::Module& module);

}  // namespace kiln::cpu
