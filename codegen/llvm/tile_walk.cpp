#include "codegen/llvm/tile_walk.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "codegen/llvm/interleave.h"
#include "graph/padding.h"
#include "graph/rows.h"
#include "ir/algebra/simplify.h"
#include "targets/cpu_costs.h"

namespace kiln::cpu {
namespace {

using ir::Op;

constexpr int kMostLanes = 64;
constexpr std::int64_t kLongestPrefetchedRow = 4096;

bool has_long_chains(const tile::Compute& compute) {
  return std::ranges::any_of(compute.stores, [](auto& store) {
    return store.value->height > targets::kCpuCosts.core.long_chain ||
           contains(store.value, ir::OpClass::math) || contains(store.value, Op::random_bits);
  });
}

// The points of any other map are mostly trees, which are parallel enough and need the registers.
bool gains_by_interleaving(const tile::Compute& compute) {
  if (compute.scatters) return false;
  return !compute.reduction.components.empty() ||
         std::ranges::any_of(compute.stores, [](const tile::Store& store) {
           return contains(store.value, Op::fma) || contains(store.value, ir::OpClass::math);
         });
}

struct Pixel {
  Expr line;
  Expr place;
};

// Pixel `number` of an image that is taken in this order: its left side, its right, its top, its
// interior and its bottom. Most tiles of the border then lie along one side, and skip its padding.
Pixel by_sides(const Expr& number, std::int64_t height, std::int64_t width) {
  const std::int64_t side = height - 2;
  const Expr inside = number - (2 * side + width);
  const std::int64_t area = side * (width - 2);
  Pixel pixel{ir::integer(height - 1), inside - area};
  const auto below = [&](std::int64_t end, const Pixel& other) {
    const Expr is_below = less(number, ir::integer(end));
    pixel = {where(is_below, other.line, pixel.line), where(is_below, other.place, pixel.place)};
  };
  below(2 * side + width + area, {inside / (width - 2) + 1, inside % (width - 2) + 1});
  below(2 * side + width, {ir::integer(0), number - 2 * side});
  below(2 * side, {number - side + 1, ir::integer(width - 1)});
  below(side, {number + 1, ir::integer(0)});
  return pixel;
}

}  // namespace

Expr offset_of(const tile::Buffer& buffer, std::span<const Expr> position) {
  Expr offset = ir::integer(0);
  for (std::size_t n = 0; n < position.size(); ++n)
    offset = offset + position[n] * buffer.strides[n];
  return offset;
}

ir::Rewriter flattening(const tile::Module& module) {
  return ir::replacing(Op::load, [&module](const Expr& load) {
    return ir::make(
        Op::load, load->type,
        {load[0], offset_of(module.buffers[load->value], std::span(load->operands).subspan(1))},
        load->value);
  });
}

TileWalk::TileWalk(const Frame& frame, Evaluator& evaluator, const tile::Compute& compute,
                   ir::Facts facts)
    : frame_(frame),
      evaluator_(evaluator),
      compute_(compute),
      written_(compute.written_buffers()),
      facts_(std::move(facts)),
      lane_(compute.first_index + static_cast<int>(compute.axes.size()) + 2),
      stretches_(compute.axes.size()),
      prefetcher_(frame, evaluator, compute, facts_) {
  auto flatten = flattening(frame.module());
  compute_.rewrite(std::ref(flatten));
  for (tile::Axis& axis : compute_.axes)
    axis.range = {flatten(axis.range.begin), flatten(axis.range.end)};
  run_vectors_across_rows();
  run_tiles_across_rows();
  evaluator_.use_lanes(lane_, 1);
  evaluator_.use_facts(&facts_);
}

// A tile of whole short rows, such as the channels of some pixels, is one stretch of memory. Its
// two axes become one, whose quotient and remainder cancel in every dense access.
void TileWalk::run_vectors_across_rows() {
  const int rows = compute_.vector_axis;
  if (rows < 0 || rows + 2 != std::ssize(compute_.axes) || !compute_.reduction.components.empty())
    return;
  tile::Axis& outer = compute_.axes[rows];
  tile::Axis& inner = compute_.axes.back();
  const int row = compute_.first_index + rows;
  const bool is_dense = std::ranges::all_of(compute_.stores, [&](const tile::Store& store) {
    const Expr offset = offset_of(module().buffers[store.buffer], store.position);
    return slope(offset, row) == ir::integer(inner.tile) &&
           slope(offset, row + 1) == ir::integer(1);
  });
  if (inner.tile == 1 || !is_dense || as_integer(inner.range.begin) != 0 ||
      as_integer(inner.range.end) != inner.tile)
    return;

  std::vector<Expr> values(row);
  values.insert(values.end(), {ir::index(row) / inner.tile, ir::index(row) % inner.tile});
  compute_.rewrite(ir::substituting(values));
  outer.range = {outer.range.begin * inner.tile, outer.range.end * inner.tile};
  outer.tile *= inner.tile;
  inner = {inner.name, inner.role, {ir::integer(0), ir::integer(1)}};
}

// A product's tile that does not divide its axis of rows goes on into the next line of pixels: that
// axis and the one outside it become one. See graph/rows.h.
void TileWalk::run_tiles_across_rows() {
  const int columns = compute_.vector_axis;
  if (columns < 0 || compute_.axes[columns].role != tile::Role::free || compute_.contraction ||
      compute_.axes[compute_.order.back()].role != tile::Role::reduce)
    return;
  // The points of a joined tile make no box, so only a window's few taps may be trimmed.
  bool is_padded = false;
  for (const tile::Axis& axis : compute_.axes) {
    if (!axis.unmasked.begin) continue;
    const auto is_simple = [&](const Expr& end) {
      return is_data_free(end) && !uses(end, compute_.first_index + columns);
    };
    if (facts_.upper(axis.range.end).value_or(ir::kMaxExtent) > graph::kWidestWindow ||
        !is_simple(axis.unmasked.begin) || !is_simple(axis.unmasked.end))
      return;
    is_padded = true;
  }
  std::vector<Expr> terms;
  for (const auto& component : compute_.reduction.components) terms.push_back(component.element);
  const auto is_row = [&](int axis) {
    return graph::is_row(terms, compute_.first_index + axis, compute_.first_index + columns);
  };
  const auto length_of = [&](const tile::Axis& axis) {
    return simplify(max(axis.range.end - axis.range.begin, ir::integer(0)), facts_);
  };
  const auto tiled = std::ranges::find_if(
      compute_.order, [&](int axis) { return axis != columns && compute_.axes[axis].tile > 1; });
  if (tiled == compute_.order.end() || !is_row(*tiled)) return;

  tile::Axis& inner = compute_.axes[*tiled];
  const Expr row = ir::index(compute_.first_index + *tiled);
  for (auto axis = std::make_reverse_iterator(tiled); axis != compute_.order.rend(); ++axis) {
    tile::Axis& outer = compute_.axes[*axis];
    const std::int64_t width = as_integer(length_of(inner)).value_or(0);
    const Expr lines = length_of(outer);
    const bool has_border = is_padded && !has_joined_rows_ && width > 2 && as_integer(lines) > 2;
    if ((width % inner.tile == 0 && !has_border) || width > graph::kLongestJoinedRow) return;
    if (as_integer(lines) == 1) continue;
    if (*axis == columns || !is_row(*axis)) return;
    std::vector<Expr> values(compute_.first_index + compute_.axes.size());
    const auto [line, place] =
        has_border ? by_sides(row, lines->value, width) : Pixel{row / width, row % width};
    values[compute_.first_index + *axis] = outer.range.begin + line;
    values[row->value] = inner.range.begin + place;
    has_joined_rows_ = true;
    compute_.rewrite(ir::substituting(values));
    inner.range = {ir::integer(0), lines * width};
    outer.range = {ir::integer(0), ir::integer(1)};
  }
}

// The vectors of a long pointwise expression go as one wide value, which LLVM splits into
// instructions that alternate between them and so hide each other's latency.
int TileWalk::lanes_for(const Piece& piece) const {
  const bool widens =
      compute_.reduction.components.empty() && !piece.valid && piece.size <= kMostLanes &&
      std::has_single_bit(static_cast<unsigned>(piece.size)) && has_long_chains(compute_);
  return widens ? piece.size : compute_.lanes;
}

void TileWalk::walk(int axis, const ir::Range& range, const std::function<Body()>& inside) {
  const tile::Axis& info = compute_.axes[axis];
  const int lanes = axis == compute_.vector_axis ? compute_.lanes : 1;
  const bool has_sums = info.role == tile::Role::free && !compute_.reduction.components.empty() &&
                        !compute_.contraction;
  for (const Piece& piece : cut(range, info.tile, info.unroll, lanes, has_sums, facts_)) {
    const ir::Facts outside = facts_;
    const int outer_lanes = lanes_;
    if (axis == compute_.vector_axis) {
      lanes_ = lanes_for(piece);
      facts_.assume(lane_, {ir::integer(0), ir::integer(lanes_)});
    }
    evaluator_.use_lanes(lane_, lanes_);
    evaluator_.scoped([&] { walk_piece(axis, piece, inside); });
    facts_ = outside;
    lanes_ = outer_lanes;
    evaluator_.use_lanes(lane_, lanes_);
  }
}

void TileWalk::walk_piece(int axis, const Piece& piece, const std::function<Body()>& inside) {
  const int counter = compute_.first_index + axis;
  const Expr skipped = piece.at_most_once ? ir::integer(0) : ir::index(counter) * piece.size;
  const Stretch stretch{piece.begin + skipped,
                        piece.size / (axis == compute_.vector_axis ? lanes_ : 1),
                        piece.valid ? piece.valid - skipped : Expr()};
  if (!piece.at_most_once) facts_.assume(counter, {ir::integer(0), piece.count});
  // The ends of the range are worked out once, before the loop.
  for (const auto& term : ir::Affine(piece.begin).terms) evaluator_(term.atom);

  with_stretch(axis, stretch, [&] {
    const Body body = inside();
    const auto emit_loop = [&] {
      if (!body.roots.empty()) evaluator_.plan_transposes(body.roots);
      if (!piece.at_most_once) evaluator_.hoist(body.roots, counter, written_);
      repeat(counter, piece.at_most_once ? ir::integer(1) : piece.count, piece.at_most_once,
             body.emit);
      if (!body.roots.empty()) evaluator_.plan_transposes({});
    };
    // What is hoisted may be loaded only if the loop runs.
    if (as_integer(piece.count) > 0 || (!piece.at_most_once && body.roots.empty())) {
      emit_loop();
    } else {
      repeat(counter, piece.count, true, emit_loop);
    }
  });
}

void TileWalk::repeat(int index, const Expr& count, bool at_most_once,
                      const std::function<void()>& body) {
  Builder& builder = frame_.builder();
  if (!at_most_once) {
    builder.loop(builder.integer(0), evaluator_(count), 1,
                 [&](Value counter) { evaluator_.in_loop(index, counter, body); });
  } else if (as_integer(count) > 0) {
    evaluator_.scoped(body);
  } else {
    builder.branch(builder.integer(0) < evaluator_(count), [&] { evaluator_.scoped(body); });
  }
}

void TileWalk::count_to(int index, int count, const std::function<void()>& body) {
  const ir::Facts outside = facts_;
  facts_.assume(index, {ir::integer(0), ir::integer(count)});
  repeat(index, ir::integer(count), false, body);
  facts_ = outside;
}

void TileWalk::with_stretch(int axis, const Stretch& stretch, const std::function<void()>& body) {
  const Stretch outside = std::exchange(stretches_[axis], stretch);
  body();
  stretches_[axis] = outside;
}

std::vector<Point> TileWalk::points(std::span<const int> axes, const Point& base) const {
  std::vector<Point> all = {base.empty() ? Point(stretches_.size()) : base};
  for (const int axis : axes) {
    std::vector<Point> longer;
    for (Point point : all) {
      for (point[axis] = 0; point[axis] < stretches_[axis].points; ++point[axis])
        longer.push_back(point);
    }
    all = std::move(longer);
  }
  return all;
}

Expr TileWalk::mask(const Point& point) const {
  const int axis = compute_.vector_axis;
  if (axis < 0 || !stretches_[axis].valid || point[axis] + 1 < stretches_[axis].points)
    return ir::truth(true);
  return less(lane() + std::int64_t{point[axis]} * lanes_, stretches_[axis].valid);
}

Expr TileWalk::keep_idle_lanes_out(const Expr& node, const Expr& mask) const {
  if (node->op == Op::require && evaluator_.varies(node))
    return ir::make(Op::require, boolean, {node[0], both(mask, node[1])}, node->value);
  if (node->op != Op::load || !evaluator_.varies(node)) return {};
  // Kiln's own memory has slack for the rest of a vector.
  const bool has_slack = frame_.module().buffers[node->value].is_own();
  if (has_slack && is_true(node[0]) && !contains(node, Op::accumulator) &&
      slope(node[1], lane_) == ir::integer(1))
    return {};
  return ir::make(Op::load, node->type, {both(mask, node[0]), node[1]}, node->value);
}

Expr TileWalk::at(const Expr& expr, const Point& point) {
  std::vector<Expr> values(compute_.first_index);
  for (int axis = 0; axis < std::ssize(stretches_); ++axis) {
    const Expr& begin = stretches_[axis].begin;
    const bool is_vector = axis == compute_.vector_axis;
    values.push_back(!begin      ? begin
                     : is_vector ? begin + std::int64_t{point[axis]} * lanes_ + lane()
                                 : begin + point[axis]);
  }
  const Expr placed = simplify(ir::substituting(std::move(values))(expr), facts_);
  const Expr valid = mask(point);
  if (is_true(valid)) return placed;
  return ir::Rewriter([&](const Expr& node) { return keep_idle_lanes_out(node, valid); })(placed);
}

std::vector<ir::Range> TileWalk::box() const {
  std::vector<ir::Range> ranges;
  ranges.reserve(compute_.first_index + stretches_.size());
  for (int index = 0; index < compute_.first_index; ++index)
    ranges.push_back({ir::index(index), ir::index(index) + 1});
  for (int axis = 0; axis < std::ssize(stretches_) && compute_.axes[axis].role == tile::Role::free;
       ++axis) {
    const Stretch& stretch = stretches_[axis];
    ranges.push_back(
        {stretch.begin, stretch.begin + std::int64_t{stretch.points} *
                                            (axis == compute_.vector_axis ? lanes_ : 1)});
  }
  return ranges;
}

std::vector<TileWalk::Write> TileWalk::writes(std::span<const tile::Store> stores,
                                              const Point& point,
                                              std::span<const Expr> accumulators) {
  auto fill = ir::replacing(
      Op::accumulator, [&](const Expr& accumulator) { return accumulators[accumulator->value]; });
  std::vector<Write> all;
  for (const tile::Store& store : stores) {
    const Expr offset = at(offset_of(frame_.module().buffers[store.buffer], store.position), point);
    const bool may_overrun = store.padded && slope(offset, lane_) == ir::integer(1);
    const Expr predicate =
        both(may_overrun ? ir::truth(true) : mask(point), at(store.predicate, point));
    all.push_back({store.buffer, offset, fill(at(store.value, point)), predicate, store.kind});
  }
  return all;
}

void TileWalk::emit(std::span<const Write> writes) {
  for (const Write& write : writes) evaluator_(write.value);
  for (const Write& write : writes)
    evaluator_.store(write.buffer, write.offset, evaluator_(write.value), write.predicate,
                     write.kind);
}

void TileWalk::emit(std::span<const std::vector<Write>> points) {
  const auto count = std::ssize(points);
  const std::int64_t most =
      lanes_ <= compute_.lanes && gains_by_interleaving(compute_) ? kChainsInStep : 1;
  const std::int64_t each = ir::ceil_div(count, ir::ceil_div(count, most));
  for (std::int64_t first = 0; first < count; first += each) {
    const auto together = points.subspan(first, std::min(each, count - first));
    interleave(frame_.builder(), static_cast<int>(together.size()), [&](int n) {
      for (const Write& write : together[n]) evaluator_(write.value);
    });
    for (const std::vector<Write>& writes : together) emit(writes);
  }
}

std::int64_t TileWalk::volume() const {
  std::int64_t volume = lanes_;
  for (const Stretch& stretch : stretches_) volume *= stretch.points;
  return volume;
}

void TileWalk::prefetch() const {
  if (!has_prefetched_row_) prefetcher_.advance(volume());
}

void TileWalk::prefetch_row() {
  const tile::Axis& axis = compute_.axes[compute_.order.back()];
  const std::int64_t length = facts_.upper(axis.range.end - axis.range.begin).value_or(0);
  has_prefetched_row_ = length > axis.tile && length <= kLongestPrefetchedRow &&
                        prefetcher_.advance_by_row(volume() * length);
}

}  // namespace kiln::cpu
