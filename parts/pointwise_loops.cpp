#include "parts/pointwise_loops.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "ir/accesses.h"
#include "ir/algebra/build.h"
#include "ir/freezing.h"
#include "ir/loops.h"
#include "parts/dataflow.h"
#include "parts/verbatim.h"
#include "support/types.h"

namespace kiln::parts {
namespace {

using ir::Expr;
using ir::Op;

// A longer body gains little from registers, and its one expression could be too deep.
constexpr int kHeaviestBody = 500;

bool has_state(const Expr& expr) { return contains(expr, Op::state); }

std::vector<Expr> states_of(std::span<const Expr> nexts) {
  std::vector<Expr> states;
  for (const Expr& next : nexts)
    states.push_back(ir::make(Op::state, next->type, {}, std::ssize(states)));
  return states;
}

std::unordered_set<Expr> unguarded_nodes(const Expr& root) {
  std::unordered_set<Expr> found;
  for (std::vector<Expr> pending = {root}; !pending.empty();) {
    const Expr node = pending.back();
    pending.pop_back();
    if (!found.insert(node).second) continue;
    for (std::size_t n = 0; n < node->operands.size(); ++n) {
      if (!ir::is_guarded_operand(node->op, n)) pending.push_back(node[n]);
    }
  }
  return found;
}

// Writes the body's tensors out where they are read.
class Inliner {
 public:
  Inliner(const ir::Program& program, const ir::LoopInfo& loop, std::span<const int> indices)
      : program_(program), loop_(loop) {
    for (const int index : indices) point_.push_back(ir::index(index));
  }

  [[nodiscard]] bool has_failed() const { return has_failed_; }

  Expr element_of(int tensor) {
    return inlined(ir::make(Op::read, program_.tensors[tensor].type, point_, tensor));
  }

  // What must hold of every element for `condition`, of rank 0, to have this value. Or nothing.
  Expr for_all_elements(const Expr& condition, bool value) {
    if (condition->op == Op::logical_not) return for_all_elements(condition[0], !value);
    if (condition->op == Op::read) {
      const ir::TensorInfo& info = program_.tensors[condition->value];
      const bool is_open = info.kind == ir::TensorKind::map && info.shape.empty() &&
                           is_in_body(loop_, condition->value);
      return is_open ? for_all_elements(info.value, value) : Expr();
    }
    const auto kind = value ? ir::ReductionKind::all : ir::ReductionKind::any;
    if (condition->op != Op::reduce || condition->value != static_cast<int>(kind) ||
        condition->operands.size() != point_.size() + 1)
      return {};
    std::vector<int> indices;
    for (const Expr& index : std::span(condition->operands).subspan(1)) {
      if (!spans(point_[indices.size()], program_.indices[index->value].extent)) return {};
      indices.push_back(static_cast<int>(index->value));
    }
    const Expr element = at(condition[0], indices, point_);
    return value ? element : ir::make(Op::logical_not, boolean, {element});
  }

  // Whether a read that it has written out is inside its tensor whatever guards it.
  [[nodiscard]] bool is_safe(const Expr& read) const {
    return checked_.contains(read) || is_plain(read);
  }

 private:
  [[nodiscard]] bool is_plain(const Expr& read) const {
    return std::ranges::equal(read->operands, program_.tensors[read->value].shape,
                              [&](auto& at, auto& extent) { return spans(at, extent); });
  }

  [[nodiscard]] bool spans(const Expr& coordinate, const Expr& extent) const {
    return coordinate->op == Op::index && program_.indices[coordinate->value].extent == extent;
  }

  Expr at(const Expr& value, std::span<const int> indices, std::span<const Expr> position) {
    has_failed_ |= contains(value, ir::OpClass::reduction);
    if (has_failed_) return value;
    const std::unordered_set<Expr> unguarded = unguarded_nodes(value);
    return Verbatim([&](const Expr& node, std::vector<Expr> operands) {
      const auto own = std::ranges::find(indices, node->value);
      if (node->op == Op::index && own != indices.end()) return position[own - indices.begin()];
      const Expr made = ir::make(node->op, node->type, std::move(operands), node->value);
      if (node->op != Op::read) return made;
      if (unguarded.contains(node) && std::ranges::all_of(node->operands, ir::is_linear))
        checked_.insert(made);
      return inlined(made);
    })(value);
  }

  Expr inlined(const Expr& read) {
    has_failed_ |= has_state(read);
    if (!is_in_body(loop_, read->value)) return read;
    if (const auto known = done_.find(read); known != done_.end()) return known->second;
    const ir::TensorInfo& info = program_.tensors[read->value];
    if (info.kind == ir::TensorKind::carried) {
      has_failed_ |= read->operands != point_;
      return ir::make(Op::state, read->type, {}, read->value - first_tensor(loop_));
    }
    has_failed_ |= !is_plain(read);
    Expr value = at(info.value, info.indices, read->operands);
    return done_[read] = std::move(value);
  }

  const ir::Program& program_;
  const ir::LoopInfo& loop_;
  std::vector<Expr> point_;
  std::unordered_map<Expr, Expr> done_;
  /// The reads that are checked before the call, for all steps.
  std::unordered_set<Expr> checked_;
  bool has_failed_ = false;
};

// The indices of a map that has the shape of all that is carried.
std::optional<std::vector<int>> indices_of_state(const ir::Program& program,
                                                 const ir::LoopInfo& loop) {
  const std::vector<Expr>& shape = program.tensors[first_tensor(loop)].shape;
  std::optional<std::vector<int>> indices;
  int weight = 0;
  for (int tensor = first_tensor(loop); tensor < end_of_body(loop); ++tensor) {
    const ir::TensorInfo& info = program.tensors[tensor];
    if (tensor < first_tensor(loop) + std::ssize(loop.carried)) {
      if (info.shape != shape) return std::nullopt;
      continue;
    }
    if (info.kind != ir::TensorKind::map) return std::nullopt;
    if (info.shape == shape) indices = info.indices;
    weight += definition_of(program, tensor).weight;
  }
  return weight <= kHeaviestBody ? indices : std::nullopt;
}

// The reduction reads at every step, and apart from the state. So a read that may fail must not
// rely on a guard round the state, nor on the loop's ending early.
bool may_read_ahead(const PointwiseLoop& loop, const Inliner& inliner) {
  std::unordered_set<Expr> may_fail;
  bool is_safe = true;
  ir::for_each_node(loop.nexts, [&](const Expr& node) {
    if (node->op == Op::read && !inliner.is_safe(node)) may_fail.insert(node);
    for (std::size_t n = 0; n < node->operands.size(); ++n) {
      if (!may_fail.contains(node[n])) continue;
      may_fail.insert(node);
      is_safe &= !has_state(node) || !ir::is_guarded_operand(node->op, n);
    }
  });
  return is_safe && (!loop.has_ended || may_fail.empty());
}

void add_flag(PointwiseLoop& loop, const Expr& until) {
  const std::vector<Expr> states = states_of(loop.nexts);
  loop.has_ended = ir::make(Op::state, boolean, {}, std::ssize(states));
  for (std::size_t n = 0; n < states.size(); ++n)
    loop.nexts[n] =
        ir::make(Op::where, states[n]->type, {loop.has_ended, states[n], loop.nexts[n]});
  loop.nexts.push_back(ir::make(Op::logical_or, boolean, {loop.has_ended, until}));
}

// `until`, of one element, must show that the element is frozen: before the step, or after it.
Expr ending_of(const Expr& until, std::span<const Expr> nexts, int step) {
  const std::vector<Expr> states = states_of(nexts);
  if (!uses(until, step) && ir::is_frozen_by(until, states, nexts)) return until;
  const Expr frozen = ir::freezing_condition(
      states, nexts, [&](const Expr& node) { return node == ir::index(step); });
  if (!frozen) return {};
  const Expr after = Verbatim([&](const Expr& node, std::vector<Expr> operands) {
    return node->op == Op::state ? nexts[node->value]
                                 : ir::make(node->op, node->type, std::move(operands), node->value);
  })(frozen);
  return after == until ? frozen : Expr();
}

Expr converted(DType type, const Expr& value) {
  return value->type == type ? value : ir::make(Op::cast, type, {value});
}

Expr widened(const Expr& value) {
  return value->type == boolean ? value : converted(arithmetic_type(value->type), value);
}

}  // namespace

std::optional<PointwiseLoop> as_pointwise(const ir::Program& program, const ir::LoopInfo& loop) {
  const std::optional<std::vector<int>> indices = indices_of_state(program, loop);
  if (!indices) return std::nullopt;
  Inliner inliner(program, loop, *indices);
  PointwiseLoop pointwise{*indices};
  for (const ir::CarriedInfo& carried : loop.carried)
    pointwise.nexts.push_back(inliner.element_of(carried.next));

  if (loop.until >= 0 && indices->empty()) {
    add_flag(pointwise, inliner.element_of(loop.until));
  } else if (loop.until >= 0) {
    const Expr until = inliner.for_all_elements(ir::make(Op::read, boolean, {}, loop.until), true);
    if (!until || inliner.has_failed()) return std::nullopt;
    pointwise.has_ended = ending_of(until, pointwise.nexts, loop.index);
    if (!pointwise.has_ended) return std::nullopt;
  }
  if (inliner.has_failed() || !may_read_ahead(pointwise, inliner)) return std::nullopt;
  return pointwise;
}

// What the step takes from outside comes in as the elements of further components, whose own states
// play no part.
std::vector<Expr> as_reduction(const PointwiseLoop& loop, int index,
                               const std::vector<Expr>& initials,
                               const std::function<Expr(const Expr&)>& in_place_of) {
  const auto is_outside = [](const Expr& part) {
    return !has_state(part) && (contains(part, Op::read) || contains(part, Op::index));
  };
  std::vector<Expr> outside;
  const auto note = [&](const Expr& part) {
    if (is_outside(part) && std::ranges::count(outside, part) == 0) outside.push_back(part);
  };
  ir::for_each_node(loop.nexts, [&](const Expr& node) {
    if (has_state(node)) std::ranges::for_each(node->operands, note);
  });
  std::ranges::for_each(loop.nexts, note);

  const std::int64_t count = std::ssize(initials) + std::ssize(outside);
  const auto state = [](std::int64_t number, const Expr& like) {
    return converted(like->type, ir::make(Op::state, widened(like)->type, {}, number));
  };
  Verbatim combined([&](const Expr& node, std::vector<Expr> operands) {
    if (node->op == Op::state) return state(node->value, node);
    const auto part = std::ranges::find(outside, node);
    if (part != outside.end())
      return state(count + std::ssize(initials) + (part - outside.begin()), node);
    return is_outside(node) ? node
                            : ir::make(node->op, node->type, std::move(operands), node->value);
  });

  std::vector<Expr> elements;
  std::vector<Expr> firsts;
  std::vector<Expr> steps;
  for (std::size_t n = 0; n < initials.size(); ++n) {
    firsts.push_back(widened(initials[n]));
    elements.push_back(ir::number(0, firsts.back()->type));
    steps.push_back(widened(combined(loop.nexts[n])));
  }
  for (const Expr& part : outside) {
    elements.push_back(widened(in_place_of(part)));
    firsts.push_back(ir::number(0, elements.back()->type));
    steps.push_back(ir::make(Op::state, elements.back()->type, {}, std::ssize(steps)));
  }
  const auto tuple = [](std::vector<Expr> list) {
    const DType type = list.front()->type;
    return ir::make(Op::tuple, type, std::move(list));
  };
  const Expr reduction = ir::make(
      Op::custom_reduce, firsts.front()->type,
      {tuple({ir::index(index)}), tuple(elements), tuple(firsts), tuple(steps)}, ir::kLoopFold);

  std::vector<Expr> lasts;
  for (int n = 0; n < std::ssize(initials); ++n) {
    lasts.push_back(
        converted(initials[n]->type, ir::make(Op::component, firsts[n]->type, {reduction}, n)));
  }
  return lasts;
}

}  // namespace kiln::parts
