#include "ir/size_proofs.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <unordered_map>

#include "ir/piecewise.h"

namespace kiln::ir {
namespace {

// Rebuilds `root` from its leaves up. `rule(old, rebuilt)` gives what stands for each node.
template <typename Rule>
Expr rebuilt(const Expr& root, const Rule& rule) {
  std::unordered_map<Expr, Expr> done;
  for_each_node(root, [&](const Expr& node) {
    std::vector<Expr> operands;
    for (const Expr& operand : node->operands) operands.push_back(done.at(operand));
    done.emplace(node, rule(node, make(node->op, node->type, std::move(operands), node->value)));
  });
  return done.at(root);
}

Expr apply(Op op, const Expr& a, const Expr& b) { return make(op, i64, {a, b}); }

Expr size_numbered(std::size_t number) { return size(static_cast<int>(number)); }

bool mentions(const Polynomial& polynomial, std::size_t size) {
  return std::ranges::count(sizes_in(polynomial.to_expr()), size) != 0;
}

}  // namespace

SizeProver::SizeProver(std::span<const SizeFact> facts, std::size_t size_count)
    : ranges_(size_count) {
  is_empty_ = narrow(ranges_, facts) != nullptr;
  if (is_empty_) ranges_.assign(size_count, {});
  for (std::size_t n = 0; n < size_count; ++n)
    images_.push_back(ranges_[n].is_single() ? integer(ranges_[n].least) : size_numbered(n));

  for (const bool multiples : {false, true}) {
    for (const auto& [condition, place] : facts) {
      if (condition->op != Op::equal) continue;
      const int side = condition[1]->op == Op::mod ? 1 : 0;
      if ((condition[side]->op == Op::mod) != multiples) continue;
      multiples ? solve_multiple(condition[side], condition[1 - side])
                : solve_equality(condition[0], condition[1]);
    }
  }

  const auto know = [&](const Polynomial& slack) {
    if (!slack.never_negative() && std::ranges::count(known_, slack) == 0) known_.push_back(slack);
  };
  for (const auto& [condition, place] : facts) {
    const Polynomial gap = solved(condition[1]) - solved(condition[0]);
    if (condition->op == Op::not_equal) {
      is_empty_ = is_empty_ || gap == 0;
      continue;
    }
    know(gap - (condition->op == Op::less ? 1 : 0));
    if (condition->op == Op::equal) know(gap * -1);
  }
  for (std::size_t n = 0; n < size_count; ++n) {
    know(Polynomial(images_[n]) - ranges_[n].least);
    if (ranges_[n].most < kMaxExtent / 2)
      know(Polynomial(ranges_[n].most) - Polynomial(images_[n]));
  }
}

Polynomial SizeProver::solved(const Expr& expr) const {
  return Polynomial(rebuilt(expr, [&](const Expr& old, const Expr& node) {
    if (node->op == Op::size) return images_[node->value];
    if ((node->op != Op::div && node->op != Op::mod) || range_of(old[1], ranges_).least <= 0)
      return node;
    const std::optional<Polynomial> exact = Polynomial(node[0]).divided_by(Polynomial(node[1]));
    const Expr quotient = exact ? exact->to_expr() : apply(Op::div, node[0], node[1]);
    return node->op == Op::div ? quotient
                               : apply(Op::sub, node[0], apply(Op::mul, node[1], quotient));
  }));
}

// For a size that comes out as a sum, if there is one: S is P + T, rather than P is S - T.
void SizeProver::solve_equality(const Expr& left, const Expr& right) {
  const Polynomial gap = solved(left) - solved(right);
  for (const bool only_sums : {true, false}) {
    for (const std::size_t number : sizes_in(gap.to_expr())) {
      const Expr size = size_numbered(number);
      const std::int64_t factor = gap.coefficient_of(size).constant().value_or(0);
      if (factor != 1 && factor != -1) continue;
      const Polynomial value = Polynomial(size) - gap * factor;
      if (!mentions(value, number) && (!only_sums || value.never_negative()))
        return replace(size, value.to_expr());
    }
  }
}

// From `(factor * size + offset) % divisor == value`.
void SizeProver::solve_multiple(const Expr& remainder, const Expr& value) {
  if (range_of(remainder[1], ranges_).least <= 0) return;
  const Polynomial multiple = solved(remainder[0]) - solved(value);
  const std::vector<std::size_t> sizes = sizes_in(multiple.to_expr());
  if (sizes.size() != 1) return;
  const Expr size = size_numbered(sizes[0]);
  const std::int64_t factor = multiple.coefficient_of(size).constant().value_or(0);
  const std::optional<std::int64_t> offset = (multiple - Polynomial(size) * factor).constant();
  if (factor <= 0 || !offset) return;

  Polynomial step = solved(remainder[1]);
  std::int64_t first = 0;
  if (const std::optional<std::int64_t> divisor = step.constant()) {
    if (*divisor <= 0 || (factor != 1 && *offset % *divisor != 0)) return;
    step = *divisor / std::gcd(*divisor, factor);
    first = (*divisor - (*offset % *divisor)) % *divisor;
  } else if (factor != 1 || offset != 0 || mentions(step, sizes[0])) {
    return;
  }
  const Expr count = size_numbered(ranges_.size() + meanings_.size());
  meanings_.emplace_back(count, apply(Op::div, size, step.to_expr()));
  replace(size, (step * Polynomial(count) + first).to_expr());
}

void SizeProver::replace(const Expr& size, const Expr& value) {
  for (Expr& image : images_) image = replaced(image, size, value);
}

bool SizeProver::is_contradictory() const { return is_empty_ || always_never_negative(-1, known_); }

bool SizeProver::equal(const Expr& a, const Expr& b) const {
  return always_equal(solved(decided(a)), solved(decided(b)), known_);
}

bool SizeProver::never_negative(const Expr& expr) const {
  return range_of(expr, ranges_).least >= 0 || always_never_negative(solved(expr), known_);
}

Expr SizeProver::decided(const Expr& expr) const {
  return rebuilt(expr, [&](const Expr& /*old*/, const Expr& node) {
    if (node->op == Op::size && ranges_[node->value].is_single())
      return integer(ranges_[node->value].least);
    if (node->op != Op::min && node->op != Op::max) return node;
    for (const int greater : {0, 1}) {
      if (never_negative(apply(Op::sub, node[greater], node[1 - greater])))
        return node[node->op == Op::max ? greater : 1 - greater];
    }
    return node;
  });
}

std::optional<Expr> SizeProver::quotient(const Expr& total, const Expr& part) const {
  Expr result = apply(Op::div, total, part);
  if (const std::optional<Polynomial> exact = solved(total).divided_by(solved(part))) {
    result = exact->to_expr();
    for (const auto& [size, meaning] : std::views::reverse(meanings_))
      result = replaced(result, size, meaning);
  }
  return equal(apply(Op::mul, part, result), total) ? std::optional(result) : std::nullopt;
}

}  // namespace kiln::ir
