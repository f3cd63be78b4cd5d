#include "ir/size_facts.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <numeric>
#include <unordered_map>

#include "ir/bottom_up.h"
#include "ir/formulas.h"

namespace kiln::ir {
namespace {

/// A call is refused if a fact overflows, so every value that matters is within this of 0.
constexpr std::int64_t kLargest = std::numeric_limits<std::int64_t>::max();
constexpr SizeRange kAnything = {-kLargest, kLargest, 1};

/// Facts such as `S < T` and `T < S` would go on taking one value at a time.
constexpr int kMostRounds = 32;
/// How many values obeying_sizes() tries for one size, and for all of them.
constexpr int kMostCandidates = 64;
constexpr int kMostTrials = 1000;

std::int64_t saturated(KilnOperation operation, std::int64_t a, std::int64_t b) {
  std::int64_t result = 0;
  if (!kiln_operate(operation, a, b, &result)) return std::max(result, -kLargest);
  const bool is_negative = operation == KILN_MUL ? (a < 0) != (b < 0) : a < 0;
  return is_negative ? -kLargest : kLargest;
}

SizeRange single(std::int64_t value) {
  if (value < -kLargest) return kAnything;
  return {value, value, std::max<std::int64_t>(std::abs(value), 1)};
}

// For an operation that is monotonic in each operand.
SizeRange between_corners(KilnOperation operation, const SizeRange& a, const SizeRange& b,
                          std::int64_t multiple) {
  const auto [least, most] =
      std::minmax({saturated(operation, a.least, b.least), saturated(operation, a.least, b.most),
                   saturated(operation, a.most, b.least), saturated(operation, a.most, b.most)});
  return {least, most, multiple};
}

SizeRange remainder_range(const SizeRange& a, const SizeRange& b) {
  if (b.least < 0) return kAnything;
  if (b.is_single() && b.least > 0) {
    if (a.multiple % b.least == 0) return single(0);
    if (saturated(KILN_DIV, a.least, b.least) == saturated(KILN_DIV, a.most, b.least))
      return between_corners(KILN_MOD, a, b, 1);
  }
  return {0, std::max<std::int64_t>(b.most - 1, 0), 1};
}

SizeRange operate(const Expr& node, const SizeRange& a, const SizeRange& b) {
  const KilnOperation operation = operation_of(node->op);
  if (a.is_single() && b.is_single()) {
    std::int64_t result = 0;
    return kiln_operate(operation, a.least, b.least, &result) ? kAnything : single(result);
  }
  switch (operation) {
    case KILN_ADD:
    case KILN_SUB:
    case KILN_MIN:
    case KILN_MAX: return between_corners(operation, a, b, std::gcd(a.multiple, b.multiple));
    case KILN_MUL: {
      const std::int64_t multiple = saturated(KILN_MUL, a.multiple, b.multiple);
      return between_corners(operation, a, b, multiple < kLargest ? multiple : 1);
    }
    case KILN_DIV:
      if (b.least <= 0) return a.least >= 0 && b.least == 0 ? SizeRange{0, a.most} : kAnything;
      return between_corners(operation, a, b,
                             b.is_single() && a.multiple % b.least == 0 ? a.multiple / b.least : 1);
    case KILN_MOD: return remainder_range(a, b);
    case KILN_NEG: return {-a.most, -a.least, a.multiple};
    case KILN_ABS: return {0, std::max(-a.least, a.most), a.multiple};
    default: return kAnything;
  }
}

bool may_hold(const Expr& condition, const SizeRanges& ranges) {
  const SizeRange a = range_of(condition[0], ranges);
  const SizeRange b = range_of(condition[1], ranges);
  const auto may_meet = [](const SizeRange& x, const SizeRange& y) {
    return x.least <= y.most && (!x.is_single() || x.least % y.multiple == 0);
  };
  switch (condition->op) {
    case Op::less: return a.least < b.most;
    case Op::less_equal: return a.least <= b.most;
    case Op::equal: return may_meet(a, b) && may_meet(b, a);
    default: return !(a.is_single() && b.is_single() && a.least == b.least);
  }
}

// Returns whether a value is left.
bool keep_multiples(SizeRange& range, std::int64_t of) {
  const std::int64_t multiple =
      saturated(KILN_MUL, range.multiple, of / std::gcd(range.multiple, of));
  range.multiple = std::min(multiple, kMaxExtent + 1);
  range.least = (range.least + range.multiple - 1) / range.multiple * range.multiple;
  range.most = range.most / range.multiple * range.multiple;
  return range.least <= range.most;
}

// What `N == 4 * M` and `N % 4 == 0` say of N.
bool note_multiples(const Expr& condition, SizeRanges& ranges) {
  if (condition->op != Op::equal) return true;
  for (const int side : {0, 1}) {
    const bool divides = condition[side]->op == Op::mod && as_integer(condition[1 - side]) == 0;
    const Expr& size = divides ? condition[side][0] : condition[side];
    const SizeRange factor = range_of(divides ? condition[side][1] : condition[1 - side], ranges);
    // Anything % 0 is 0.
    if (size->op != Op::size || (divides && factor.least <= 0)) continue;
    if (!keep_multiples(ranges[size->value], factor.multiple)) return false;
  }
  return true;
}

// Moves one end of a size's range past the longest run of values with which the condition cannot
// hold. It may hold somewhere in the range.
void shave(const Expr& condition, SizeRanges& ranges, std::size_t size, bool from_below) {
  SizeRange& range = ranges[size];
  const SizeRange whole = range;
  const auto is_refuted = [&](std::int64_t count) {
    range = whole;
    const std::int64_t width = (count - 1) * whole.multiple;
    (from_below ? range.most : range.least) = from_below ? whole.least + width : whole.most - width;
    return !may_hold(condition, ranges);
  };
  std::int64_t refuted = 0;
  std::int64_t open = ((whole.most - whole.least) / whole.multiple) + 1;
  for (std::int64_t count = 1; count > refuted && count < open; count = (refuted + open) / 2)
    (is_refuted(count) ? refuted : open) = count;
  range = whole;
  (from_below ? range.least : range.most) += (from_below ? refuted : -refuted) * whole.multiple;
}

// Narrows one size to these bounds, unless the facts do not allow that.
bool try_within(SizeRanges& ranges, std::span<const SizeFact> facts, std::size_t size,
                std::int64_t least, std::int64_t most) {
  SizeRanges trial = ranges;
  trial[size].least = std::max(trial[size].least, least);
  trial[size].most = std::min(trial[size].most, most);
  if (trial[size].least > trial[size].most || narrow(trial, facts) != nullptr) return false;
  ranges = std::move(trial);
  return true;
}

// Gives each size from `size` on one value, as near its wish as it can.
bool settle(SizeRanges& ranges, std::span<const SizeFact> facts,
            std::span<const std::int64_t> wishes, std::size_t size, int& trials) {
  while (size < ranges.size() && ranges[size].is_single()) ++size;
  if (size == ranges.size()) return true;
  const auto [least, most, multiple] = ranges[size];
  const std::int64_t nearest = std::clamp(wishes[size], least, most) / multiple * multiple;
  for (int n = 0; n < kMostCandidates && --trials >= 0; ++n) {
    const std::int64_t value = nearest + (multiple * (n % 2 == 0 ? n / 2 : -(n + 1) / 2));
    SizeRanges trial = ranges;
    if (try_within(trial, facts, size, value, value) &&
        settle(trial, facts, wishes, size + 1, trials)) {
      ranges = std::move(trial);
      return true;
    }
  }
  return false;
}

struct Infix {
  std::string_view symbol;
  int precedence;
};

std::string spelled(const Expr& expr, std::span<const SizeInfo> sizes, int weakest, int depth) {
  static const std::unordered_map<Op, Infix> kOperators = {
      {Op::neg, {"-", 8}},        {Op::bit_not, {"~", 8}},     {Op::mul, {"*", 7}},
      {Op::div, {"/", 7}},        {Op::mod, {"%", 7}},         {Op::add, {"+", 6}},
      {Op::sub, {"-", 6}},        {Op::shift_left, {"<<", 5}}, {Op::shift_right, {">>", 5}},
      {Op::less, {"<", 4}},       {Op::less_equal, {"<=", 4}}, {Op::equal, {"==", 4}},
      {Op::not_equal, {"!=", 4}}, {Op::bit_and, {"&", 3}},     {Op::bit_xor, {"^", 2}},
      {Op::bit_or, {"|", 1}}};
  if (expr->op == Op::constant) return std::to_string(expr->value);
  if (expr->op == Op::size) return sizes[expr->value].name;
  // A tree would repeat what the graph shares.
  if (depth == 0) return "...";
  const auto operand = [&](int n, int precedence) {
    return spelled(expr[n], sizes, precedence, depth - 1);
  };
  const auto found = kOperators.find(expr->op);
  if (found == kOperators.end()) {
    return fmt::format("{}({}{})", name_of(expr->op), operand(0, 0),
                       expr->operands.size() > 1 ? ", " + operand(1, 0) : "");
  }
  const auto [symbol, precedence] = found->second;
  if (expr->operands.size() == 1) return fmt::format("{}{}", symbol, operand(0, precedence + 1));
  // The IR has `1 <= T` for `T >= 1`.
  const bool is_turned = expr->op == Op::less || expr->op == Op::less_equal;
  const std::string text =
      is_turned && expr[0]->op == Op::constant
          ? fmt::format("{} >{} {}", operand(1, precedence), symbol.substr(1), expr[0]->value)
          : fmt::format("{} {} {}", operand(0, precedence), symbol, operand(1, precedence + 1));
  return precedence < weakest ? "(" + text + ")" : text;
}

}  // namespace

SizeRanges ranges_of(std::span<const std::optional<std::int64_t>> known) {
  SizeRanges ranges;
  for (const auto& size : known) ranges.push_back(size ? SizeRange{*size, *size} : SizeRange());
  return ranges;
}

SizeRange range_of(const Expr& expr, const SizeRanges& ranges) {
  const auto of_leaf = [&](const Expr& leaf) {
    if (leaf->op == Op::constant) return single(leaf->value);
    const SizeRange& range = ranges[leaf->value];
    return range.is_single() && range.least > 0 ? single(range.least) : range;
  };
  return bottom_up(expr, of_leaf, operate);
}

const SizeFact* narrow(SizeRanges& ranges, std::span<const SizeFact> facts) {
  SizeRanges before;
  for (int round = 0; round < kMostRounds && before != ranges; ++round) {
    before = ranges;
    for (const SizeFact& fact : facts) {
      if (!note_multiples(fact.condition, ranges)) return &fact;
      for (const std::size_t size : sizes_in(fact.condition)) {
        for (const bool from_below : {true, false}) {
          if (!keep_multiples(ranges[size], 1) || !may_hold(fact.condition, ranges)) return &fact;
          shave(fact.condition, ranges, size, from_below);
        }
      }
      if (!may_hold(fact.condition, ranges)) return &fact;
    }
  }
  return nullptr;
}

std::vector<std::optional<std::int64_t>> with_declared(
    const Program& program, std::vector<std::optional<std::int64_t>> known) {
  SizeRanges ranges = ranges_of(known);
  for (std::size_t size = 0; size < known.size(); ++size) {
    const std::optional<std::int64_t> declared = program.sizes[size].declared;
    if (!known[size] && declared && try_within(ranges, program.facts, size, *declared, *declared))
      known[size] = declared;
  }
  return known;
}

std::vector<std::int64_t> obeying_sizes(std::span<const SizeFact> facts, SizeRanges ranges,
                                        std::span<const std::int64_t> wishes) {
  std::vector<std::int64_t> sizes(wishes.begin(), wishes.end());
  if (facts.empty() || narrow(ranges, facts) != nullptr) return sizes;
  SizeRanges wished = ranges;
  bool obey = true;
  for (std::size_t size = 0; size < sizes.size() && obey; ++size)
    obey = try_within(wished, facts, size, sizes[size], sizes[size]);
  if (obey) return sizes;

  // No size grows past its wish for another's sake, and they grow toward their wishes in turn: so
  // `P + T <= 512` leaves each a half.
  for (std::size_t size = 0; size < sizes.size(); ++size) {
    sizes[size] = std::clamp(sizes[size], ranges[size].least, ranges[size].most);
    try_within(ranges, facts, size, 0, sizes[size]);
  }
  const std::int64_t greatest = std::ranges::max(sizes);
  for (std::int64_t floor = 1; floor <= greatest; floor *= 2) {
    for (std::size_t size = 0; size < sizes.size(); ++size) {
      if (ranges[size].least < floor) try_within(ranges, facts, size, floor, kMaxExtent);
    }
  }
  int trials = kMostTrials;
  settle(ranges, facts, sizes, 0, trials);
  for (std::size_t size = 0; size < sizes.size(); ++size)
    sizes[size] = std::clamp(sizes[size], ranges[size].least, ranges[size].most);
  return sizes;
}

std::vector<std::size_t> sizes_in(const Expr& expr) {
  std::vector<std::size_t> sizes;
  if (!contains(expr, Op::size)) return sizes;
  for_each_node(expr, [&](const Expr& node) {
    if (node->op == Op::size) sizes.push_back(static_cast<std::size_t>(node->value));
  });
  return sizes;
}

std::string size_text(const Expr& expr, std::span<const SizeInfo> sizes) {
  constexpr int kDeepest = 7;
  return spelled(expr, sizes, 0, kDeepest);
}

std::string to_text(const SizeFact& fact, std::span<const SizeInfo> sizes) {
  return fmt::format("{}{}the program requires {}", fact.place, fact.place.empty() ? "" : ": ",
                     size_text(fact.condition, sizes));
}

}  // namespace kiln::ir
