#include "ir/proved_accesses.h"

#include <algorithm>

#include "ir/accesses.h"
#include "ir/algebra/build.h"
#include "ir/algebra/facts.h"

namespace kiln::ir {
namespace {

// An expression is walked as a tree, since its guards differ from path to path.
constexpr int kMostVisits = 2000;

class Prover {
 public:
  Prover(const Program& program, const TensorInfo& tensor) : program_(program), tensor_(tensor) {}

  bool run() && {
    Facts ranges;
    for (const int index : tensor_.indices) assume_range(ranges, index);
    const auto holds = [&](const Expr& root) { return proves(root, ranges, ranges); };
    return holds(tensor_.value) && std::ranges::all_of(tensor_.position, holds) &&
           (tensor_.base < 0 || is_inside(tensor_.base, tensor_.position, ranges));
  }

 private:
  void assume_range(Facts& facts, std::int64_t index) const {
    facts.assume(static_cast<int>(index), {integer(0), program_.indices[index].extent});
  }

  [[nodiscard]] bool is_inside(std::int64_t tensor, const std::vector<Expr>& position,
                               const Facts& facts) const {
    return std::ranges::equal(
        position, program_.tensors[tensor].shape, [&](const Expr& part, const Expr& extent) {
          return facts.proves(less_equal(integer(0), part)) && facts.proves(less(part, extent));
        });
  }

  // `facts` is `ranges` and the guards. A reduction may hide an index that a guard mentions, so it
  // forgets them.
  bool proves(const Expr& node, const Facts& ranges, const Facts& facts) {
    if (!contains(node, Op::read)) return true;
    if (++visits_ > kMostVisits) return false;
    if (node->op == Op::reduce || node->op == Op::custom_reduce) {
      const bool is_custom = node->op == Op::custom_reduce;
      Facts inner = ranges;
      for (const Expr& index :
           is_custom ? std::span(node[0]->operands) : std::span(node->operands).subspan(1)) {
        assume_range(inner, index->value);
      }
      return proves(node[is_custom ? 1 : 0], inner, inner) &&
             (!is_custom || proves(node[2], ranges, ranges));
    }
    if (node->op == Op::read && !is_inside(node->value, node->operands, facts)) return false;
    for (std::size_t n = 0; n < node->operands.size(); ++n) {
      const bool is_guarded = is_guarded_operand(node->op, n) && is_data_free(node[0]);
      if (!(is_guarded ? proves_guarded(node, n, ranges, facts) : proves(node[n], ranges, facts)))
        return false;
    }
    return true;
  }

  bool proves_guarded(const Expr& node, std::size_t operand, const Facts& ranges, Facts facts) {
    facts.assume(node->op == Op::logical_or || operand == 2 ? opposite(node[0]) : node[0]);
    return proves(node[operand], ranges, facts);
  }

  const Program& program_;
  const TensorInfo& tensor_;
  int visits_ = 0;
};

}  // namespace

bool accesses_are_proved(const Program& program, const TensorInfo& tensor) {
  return Prover(program, tensor).run();
}

}  // namespace kiln::ir
