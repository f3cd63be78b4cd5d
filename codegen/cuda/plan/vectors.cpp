#include "codegen/cuda/plan/vectors.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "ir/algebra/affine.h"
#include "ir/algebra/build.h"
#include "ir/memo.h"

namespace kiln::cuda::codegen {
namespace {

using ir::Expr;
using ir::Op;

constexpr std::int64_t kLargestAlignment = 1 << 20;

std::int64_t alignment_of(const Expr& expr, ir::Memo<std::int64_t>& known) {
  const auto of = [&](const Expr& part) {
    return known(part, [&] { return alignment_of(part, known); });
  };
  switch (expr->op) {
    case Op::constant: {
      const auto bits = static_cast<std::uint64_t>(expr->value) | kLargestAlignment;
      return static_cast<std::int64_t>(bits & -bits);
    }
    case Op::add:
    case Op::sub:
    case Op::min:
    case Op::max: return std::min(of(expr[0]), of(expr[1]));
    case Op::mul: return std::min(of(expr[0]) * of(expr[1]), kLargestAlignment);
    default: return 1;
  }
}

// Whether only the sizes and strides of a call keep it from being a known multiple of `count`.
bool may_be_aligned(const Expr& base, std::int64_t count) {
  return std::ranges::all_of(ir::Affine(base).terms, [&](const ir::Affine::Term& term) {
    return alignment(term.atom * term.factor) >= count || contains(term.atom, Op::size) ||
           contains(term.atom, Op::stride);
  });
}

// The accesses that differ from one base by a constant.
class Neighbours {
 public:
  Neighbours(std::span<const Access> accesses, Expr base)
      : accesses_(accesses), base_(std::move(base)) {}

  void add(std::int64_t step, std::size_t access) { left_.emplace(step, access); }

  void take_runs(std::int64_t longest, std::vector<Run>& runs) {
    while (!left_.empty()) {
      std::int64_t count = longest;
      while (!try_run(count, runs)) count /= 2;
    }
  }

 private:
  bool try_run(std::int64_t count, std::vector<Run>& runs) {
    const std::int64_t first = left_.begin()->first;
    const bool is_aligned = alignment(base_) >= count;
    if (first % count != 0 || !(is_aligned || may_be_aligned(base_, count))) return false;
    Run run;
    bool same_predicate = true;
    bool reads_data = false;
    for (std::int64_t n = 0; n < count; ++n) {
      const auto next = left_.lower_bound(first + n);
      if (next == left_.end() || next->first != first + n) return false;
      run.members.push_back(next->second);
      same_predicate &= accesses_[next->second].predicate == accesses_[run.members[0]].predicate;
      reads_data |= !is_data_free(accesses_[next->second].predicate);
    }
    // One element's predicate might need another element.
    if (!same_predicate && reads_data) return false;
    run.is_whole = is_aligned && same_predicate;
    for (std::int64_t n = 0; n < count; ++n) left_.erase(left_.lower_bound(first + n));
    runs.push_back(std::move(run));
    return true;
  }

  std::span<const Access> accesses_;
  Expr base_;
  std::multimap<std::int64_t, std::size_t> left_;
};

}  // namespace

std::vector<Run> find_runs(std::span<const Access> accesses, DType type) {
  std::vector<Neighbours> groups;
  std::unordered_map<Expr, std::size_t> group_of;
  for (std::size_t n = 0; n < accesses.size(); ++n) {
    const auto [base, step] = split_constant(accesses[n].offset);
    const auto [group, is_new] = group_of.try_emplace(base, groups.size());
    if (is_new) groups.emplace_back(accesses, base);
    groups[group->second].add(step, n);
  }
  std::vector<Run> runs;
  for (Neighbours& group : groups)
    group.take_runs(kVectorBytes / static_cast<std::int64_t>(size_of(type)), runs);
  return runs;
}

std::int64_t alignment(const Expr& expr) {
  ir::Memo<std::int64_t> known;
  return alignment_of(expr, known);
}

std::pair<Expr, std::int64_t> split_constant(const Expr& expr) {
  constexpr std::int64_t kFarthest = std::int64_t{1} << 40;
  ir::Affine sum(expr);
  if (sum.constant < -kFarthest || sum.constant > kFarthest) {
    // A sum of its own keeps a huge constant apart from the steps of addresses.
    return {expr->op == Op::constant ? ir::make(Op::add, i64, {expr, ir::integer(0)}) : expr, 0};
  }
  const std::int64_t constant = std::exchange(sum.constant, 0);
  return {sum.expr(), constant};
}

}  // namespace kiln::cuda::codegen
