// Loads and stores, each by the cheapest route that its lanes' addresses allow.
#include <algorithm>
#include <bit>
#include <numeric>
#include <set>
#include <utility>

#include "codegen/llvm/builder_state.h"
#include "codegen/llvm/evaluator.h"
#include "codegen/llvm/instructions.h"
#include "codegen/llvm/lane_order.h"
#include "ir/algebra/build.h"

namespace kiln::cpu {
namespace {

using ir::Op;

// Lanes that span more vectors than this are gathered, not picked out of whole loads.
constexpr std::int64_t kWidestSpan = 4;
// One instruction picks any bytes out of this many.
constexpr std::size_t kShuffleBytes = 16;

bool steps_by(std::span<const std::int64_t> pattern, std::int64_t step) {
  return !pattern.empty() && std::ranges::adjacent_find(pattern, [&](auto a, auto b) {
                               return b - a != step;
                             }) == pattern.end();
}

Value reversed(Value value) {
  if (value.lanes == 1) return value;
  std::vector<int> pattern(value.lanes);
  std::iota(pattern.rbegin(), pattern.rend(), 0);
  return value.builder->shuffle(value, {}, pattern);
}

}  // namespace

// What the innermost loop moves comes last, so that the rest of an address is hoisted out of it.
Pointer Evaluator::address(int buffer, const Expr& offset) {
  const DType type = frame_.module().buffers[buffer].type;
  ir::Affine still(offset);
  const std::int64_t constant = std::exchange(still.constant, 0);
  ir::Affine moving;
  for (const auto& [atom, factor] : still.terms) {
    if (uses(atom, counter_)) moving.add(atom, factor);
  }
  still.add(moving, -1);
  Pointer at = buffers_.at(buffer);
  for (const Expr& part : {still.expr(), moving.expr(), ir::integer(constant)}) {
    if (as_integer(part) != 0) at = builder_.offset(at, (*this)(part), type);
  }
  return at;
}

Value Evaluator::lane_offsets(const Split& offset) {
  return !offset.pattern.empty() || fits_i32(offset.varying) ? low_bits(offset.varying)
                                                             : (*this)(offset.varying);
}

Value Evaluator::load(const Expr& expr) {
  if (const auto block = transposes_.find(expr); block != transposes_.end())
    return load_transposed(expr, block->second);
  const int buffer = static_cast<int>(expr->value);
  const DType type = expr->type;
  Value predicate = is_true(expr[0]) ? Value() : (*this)(expr[0]);
  // With one answer for all lanes, a load that must not happen goes to harmless memory instead.
  const auto guarded = [&](Pointer at) {
    return predicate ? builder_.select(predicate, at, builder_.zeros()) : at;
  };

  const bool is_scalar = !varies(expr[1]) || lanes_ == 1;
  const Split offset = is_scalar ? Split{expr[1]} : split(expr[1]);
  if (is_scalar || (offset.pattern.empty() && lane_offsets(offset).lanes == 1)) {
    if (predicate && predicate.lanes > 1) predicate = builder_.any(predicate);
    return builder_.load(guarded(address(buffer, expr[1])), type);
  }

  const bool masked = predicate && predicate.lanes > 1;
  if (!offset.pattern.empty()) {
    const auto [low, high] = std::ranges::minmax(offset.pattern);
    const Pointer first = address(buffer, offset.uniform + low);
    if (masked && steps_by(offset.pattern, 1)) return builder_.load(first, type, lanes_, predicate);
    if (masked && steps_by(offset.pattern, -1))
      return reversed(builder_.load(first, type, lanes_, reversed(predicate)));
    const bool is_near =
        high - low < kWidestSpan * lanes_ &&
        (high - low + 1) * static_cast<std::int64_t>(size_of(type)) <= Builder::kZeroBytes;
    const bool is_maskable =
        has_masked_access(builder_.target(), type) &&
        std::set(offset.pattern.begin(), offset.pattern.end()).size() == offset.pattern.size();
    if (is_near && (!masked || is_maskable)) {
      std::vector<std::int64_t> pattern = offset.pattern;
      for (std::int64_t& position : pattern) position -= low;
      return masked ? load_pattern(first, type, pattern, predicate)
                    : load_pattern(guarded(first), type, pattern, {});
    }
  }
  return builder_.gather(address(buffer, offset.uniform), lane_offsets(offset), type,
                         predicate ? builder_.broadcast(predicate, lanes_) : predicate);
}

// Loads exactly from the first element that is wanted to the last, and picks the lanes out. With a
// mask, no two lanes may want the same element, and those between them are left alone.
Value Evaluator::load_pattern(Pointer at, DType type, std::span<const std::int64_t> pattern,
                              Value mask) {
  if (steps_by(pattern, 1)) return builder_.load(at, type, lanes_, mask);
  const std::int64_t span = std::ranges::max(pattern) + 1;
  if (span == 1) return builder_.load(at, type);
  const std::uint64_t most = std::max<std::uint64_t>(lanes_, kShuffleBytes / size_of(type));
  const auto width =
      static_cast<int>(std::min(most, std::bit_floor(static_cast<std::uint64_t>(span))));
  const auto piece_from = [&](std::int64_t first) {
    std::vector<int> wanted_by(width);
    for (int n = 0; n < width; ++n)
      wanted_by[n] = static_cast<int>(std::ranges::find(pattern, first + n) - pattern.begin());
    const Value none = builder_.broadcast(builder_.integer(0, boolean), lanes_);
    return builder_.load(builder_.offset(at, builder_.integer(first), type), type, width,
                         mask ? builder_.shuffle(mask, none, wanted_by) : mask);
  };
  // One shuffle picks out of two pieces. The last piece overlaps the one before it.
  Value result;
  for (std::int64_t next = 0; next < span; next += std::int64_t{2} * width) {
    const std::int64_t first = std::min(next, span - width);
    const std::int64_t second = std::min(next + width, span - width);
    std::vector<int> picks(lanes_, -1);
    std::vector<int> blend(lanes_);
    for (int lane = 0; lane < lanes_; ++lane) {
      const std::int64_t place = pattern[lane];
      const bool here = place >= next && place < second + width;
      if (here)
        picks[lane] =
            static_cast<int>(place < first + width ? place - first : width + place - second);
      blend[lane] = here ? lanes_ + lane : lane;
    }
    const Value low = piece_from(first);
    const Value part = pick_lanes(low, second > first ? piece_from(second) : Value(), picks);
    result = result ? builder_.shuffle(result, part, blend) : part;
  }
  return result;
}

// Packed lanes that lie one after another in memory are one load.
Value Evaluator::packed_lanes(const Expr& expr) {
  const auto count = static_cast<int>(expr->operands.size());
  const auto is_plain_load = [](const Expr& part) {
    return part->op == Op::cast && part[0]->op == Op::load && is_true(part[0][0]);
  };
  bool are_neighbours = lanes_ > 1 && count * lanes_ <= kMaxLanes;
  for (int n = 0; n < count && are_neighbours; ++n) {
    are_neighbours = is_plain_load(expr[n]) && expr[n][0]->value == expr[0][0]->value &&
                     expr[n][0][1] == expr[0][0][1] + n;
  }
  if (are_neighbours) {
    const Expr low = expr[0][0];
    if (const Split offset = split(low[1]); steps_by(offset.pattern, count)) {
      const Pointer first =
          address(static_cast<int>(low->value), offset.uniform + offset.pattern[0]);
      return regrouped(
          i32, cast(count == 2 ? i16 : i8, builder_.load(first, low->type, count * lanes_)));
    }
  }
  std::vector<Value> parts;
  parts.reserve(count);
  for (const Expr& part : expr->operands) parts.push_back((*this)(part));
  return pack_lanes(parts);
}

void Evaluator::plan_transposes(std::span<const Expr> roots) {
  transposes_.clear();
  // Loads that differ only by a constant, by that constant.
  std::unordered_map<Expr, std::map<std::int64_t, Expr>> families;
  for (const Expr& load : graph::find_all(Op::load, roots)) {
    if (lanes_ < 4 || !is_true(load[0]) || !uses(load[1], lane_) ||
        contains(load[1], Op::accumulator))
      continue;
    const auto step = slope(load[1], lane_);
    if (!step ||
        (as_integer(*step) && std::abs(static_cast<double>((*step)->value)) <= kWidestSpan))
      continue;
    const std::int64_t constant = ir::Affine(load[1]).constant;
    families[ir::make(Op::load, load->type, {load[1] - constant}, load->value)][constant] = load;
  }
  for (const auto& [family, loads] : families) {
    for (auto next = loads.begin(); next != loads.end();) {
      std::vector<Expr> run;
      for (auto load = next; load != loads.end() && std::ssize(run) < lanes_ &&
                             load->first == next->first + std::ssize(run);
           ++load)
        run.push_back(load->second);
      run.resize(std::bit_floor(run.size()));
      std::advance(next, run.size());
      for (const Expr& load : run.size() >= 4 ? std::span(run) : std::span<Expr>())
        transposes_[load] = run;
    }
  }
}

Value Evaluator::load_transposed(const Expr& expr, const std::vector<Expr>& columns) {
  std::vector<Value> rows;
  for (int lane = 0; lane < lanes_; ++lane) {
    const Pointer row =
        address(static_cast<int>(expr->value), substitute(columns[0][1], lane_, ir::integer(lane)));
    rows.push_back(builder_.load(row, expr->type, static_cast<int>(columns.size())));
  }
  const std::vector<Value> values = transpose(rows);
  for (std::size_t n = 0; n < columns.size(); ++n) bind(columns[n], values[n]);
  return *find(expr);
}

void Evaluator::store(int buffer, const Expr& offset, Value value, const Expr& predicate,
                      tile::StoreKind kind) {
  const Value mask = is_true(predicate) ? Value() : (*this)(predicate);
  const bool is_scalar = !varies(offset) || lanes_ == 1;
  const Split parts = is_scalar ? Split{offset} : split(offset);
  const bool backward = steps_by(parts.pattern, -1);
  const bool contiguous = is_scalar || backward || steps_by(parts.pattern, 1);
  const Pointer at = address(
      buffer, parts.uniform + (contiguous && !is_scalar ? std::ranges::min(parts.pattern) : 0));
  const Value offsets = contiguous ? Value() : lane_offsets(parts);
  if (!is_scalar) value = builder_.broadcast(value, lanes_);

  const auto write = [&](Value lanes) {
    if (!contiguous) {
      builder_.scatter(at, offsets, value, lanes);
    } else if (kind == tile::StoreKind::non_temporal && lanes.raw == nullptr && !backward) {
      builder_.store_past_cache(at, value);
    } else {
      builder_.store(at, backward ? reversed(value) : value,
                     backward && lanes ? reversed(lanes) : lanes);
    }
  };
  if (mask && mask.lanes == 1) {
    builder_.branch(mask, [&] { write({}); });
  } else {
    write(mask);
  }
}

void Evaluator::prefetch(int buffer, const Expr& offset) {
  builder_.prefetch(address(buffer, offset));
}

}  // namespace kiln::cpu
