#include "tuner/measure/float_uses.h"

#include <algorithm>

namespace kiln::tuner {
namespace {

using ir::Op;

class FloatUseFinder {
 public:
  FloatUseFinder(const ir::Program& program, std::span<const std::int64_t> sizes)
      : program_(program),
        sizes_(sizes),
        uses_(program.tensors.size()),
        is_reduced_(program.tensors.size()) {}

  std::vector<FloatUse> find() && {
    const int count = static_cast<int>(uses_.size());
    for (int number = program_.input_count; number < count; ++number) {
      const ir::Expr& value = program_.tensors[number].value;
      if (!value) continue;
      bool is_reduced = ir::contains(value, ir::OpClass::reduction);
      ir::for_each_node(value, [&](const ir::Expr& node) {
        is_reduced = is_reduced || (node->op == Op::read && is_reduced_[node->value]);
      });
      is_reduced_[number] = is_reduced;
    }
    // Consumers come first, so that a view passes its use on to what it is a view of.
    for (int number = count - 1; number >= program_.input_count; --number) {
      const ir::Expr value = value_or_initial(program_, number);
      ir::for_each_node(value, [&](const ir::Expr& node) { visit(node); });
      if (!is_reduced_[number]) add(value, uses_[number]);
    }
    return std::move(uses_);
  }

 private:
  void visit(const ir::Expr& node) {
    if (node->op == Op::div) add(node[1], {.is_positive = true});
    if (node->op == Op::sqrt || node->op == Op::log || node->op == Op::log2 ||
        node->op == Op::log10 || node->op == Op::lgamma)
      add(node[0], {.is_positive = true});
    if (node->op != Op::reduce || !ir::contains(node[0], Op::mul)) return;
    double terms = 1;
    for (const ir::Expr& index : std::span(node->operands).subspan(1))
      terms *=
          static_cast<double>(ir::evaluate_size(program_.indices[index->value].extent, sizes_));
    add(node[0], {.terms = terms});
  }

  void add(const ir::Expr& expr, FloatUse use) {
    // The terms of a sum of squares may have any sign.
    if (use.is_positive && ir::contains(expr, ir::OpClass::reduction)) return;
    ir::for_each_node(expr, [&](const ir::Expr& node) {
      if (node->op != Op::read || is_reduced_[node->value]) return;
      FloatUse& known = uses_[node->value];
      known = {std::max(known.terms, use.terms), known.is_positive || use.is_positive};
    });
  }

  const ir::Program& program_;
  std::span<const std::int64_t> sizes_;
  std::vector<FloatUse> uses_;
  /// For each tensor, whether a reduction leads to it.
  std::vector<bool> is_reduced_;
};

}  // namespace

ir::Expr value_or_initial(const ir::Program& program, int tensor) {
  for (const ir::LoopInfo& loop : program.loops) {
    for (const ir::CarriedInfo& carried : loop.carried) {
      if (tensor == carried.current || tensor == carried.last)
        return ir::make(Op::read, program.tensors[tensor].type, {}, carried.initial);
    }
  }
  return program.tensors[tensor].value;
}

std::vector<FloatUse> float_uses(const ir::Program& program, std::span<const std::int64_t> sizes) {
  return FloatUseFinder(program, sizes).find();
}

}  // namespace kiln::tuner
