#include "planner/size_classes.h"

#include <algorithm>

#include "ir/algebra/affine.h"
#include "ir/algebra/build.h"
#include "ir/size_facts.h"

namespace kiln::planner {
namespace {

ir::Expr within(const ir::SizeRange& of, const ir::Expr& size) {
  const std::int64_t least = (of.least + of.multiple - 1) / of.multiple;
  const std::int64_t most = of.most / of.multiple;
  if (least == most) return ir::integer(least * of.multiple);
  ir::Expr units = size / of.multiple;
  if (of.most < ir::kMaxExtent) units = min(units, ir::integer(most));
  if (least > 0) units = max(units, ir::integer(least));
  return units * of.multiple;
}

ir::SizeRanges ranges_of(const Problem& problem) {
  ir::SizeRanges ranges = ir::ranges_of(problem.fixed);
  for (std::size_t n = 0; n < problem.classes.size(); ++n) {
    const auto [least, most, multiple] = problem.classes[n];
    if (!problem.fixed[n]) ranges[n] = {least, most, multiple};
  }
  ir::SizeRanges narrower = ranges;
  return narrow(narrower, problem.program->facts) == nullptr ? narrower : ranges;
}

// Writes sizes in terms of others, by the equalities among the facts.
class Definitions {
 public:
  Definitions(const ir::Program& program, const ir::SizeRanges& ranges)
      : ranges_(ranges), in_constants_(ranges.size()), values_(ranges.size()) {
    for (int input = 0; input < program.input_count && !program.facts.empty(); ++input) {
      if (!program.tensors[input].constant) continue;
      for (const ir::Expr& extent : program.tensors[input].shape) {
        for (const std::size_t size : sizes_in(extent)) in_constants_[size] = true;
      }
    }
    for (const ir::SizeFact& fact : program.facts) {
      if (fact.condition->op != ir::Op::equal) continue;
      const ir::Expr left = expanded(fact.condition[0]);
      const ir::Expr right = expanded(fact.condition[1]);
      if (!define(left, right) && !define(right, left) && !define_factor(left, right))
        define_factor(right, left);
    }
  }

  /// In terms of the sizes that have no definition.
  [[nodiscard]] ir::Expr expanded(const ir::Expr& expr) const {
    return replacing(ir::Op::size, [&](const ir::Expr& size) {
      return values_[size->value] ? expanded(values_[size->value]) : ir::Expr();
    })(expr);
  }

 private:
  bool define(const ir::Expr& size, const ir::Expr& value) {
    if (size->op != ir::Op::size || ranges_[size->value].is_single()) return false;
    // Constants are packed before the other sizes are known.
    const auto is_unfit = [&](std::size_t other) {
      return ir::size(static_cast<int>(other)) == size ||
             (in_constants_[size->value] && !in_constants_[other] && !ranges_[other].is_single());
    };
    // Aligned accesses are worth more than the equality.
    if (std::ranges::any_of(sizes_in(value), is_unfit) ||
        range_of(value, ranges_).multiple % ranges_[size->value].multiple != 0) {
      return false;
    }
    values_[size->value] = value;
    return true;
  }

  // H, from `H * 64 == D`.
  bool define_factor(const ir::Expr& product, const ir::Expr& value) {
    const ir::Affine sum(product);
    return sum.terms.size() == 1 && sum.constant == 0 && sum.terms[0].factor > 1 &&
           define(sum.terms[0].atom, value / sum.terms[0].factor);
  }

  const ir::SizeRanges& ranges_;
  std::vector<bool> in_constants_;
  std::vector<ir::Expr> values_;
};

}  // namespace

bool admits(std::span<const SizeClass> classes, std::span<const std::int64_t> sizes) {
  for (std::size_t n = 0; n < classes.size(); ++n) {
    if (!admits(classes[n], sizes[n])) return false;
  }
  return true;
}

std::vector<ir::Expr> size_expressions(const Problem& problem) {
  const ir::SizeRanges ranges = ranges_of(problem);
  const Definitions definitions(*problem.program, ranges);
  ir::Rewriter bounded = replacing(
      ir::Op::size, [&](const ir::Expr& size) { return within(ranges[size->value], size); });
  std::vector<ir::Expr> sizes;
  for (int n = 0; n < std::ssize(ranges); ++n)
    sizes.push_back(bounded(definitions.expanded(ir::size(n))));
  return sizes;
}

bool may_exceed(const ir::Expr& extent, std::int64_t length) {
  return ir::rough_range(extent).high > static_cast<double>(length);
}

bool has_classed_strides(const Problem& problem, int argument) {
  const ir::Program& program = *problem.program;
  return !problem.strided.empty() && problem.strided[argument] &&
         (argument >= program.input_count || !program.tensors[argument].constant);
}

}  // namespace kiln::planner
