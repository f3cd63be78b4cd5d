// Which loops are open, and which of them a definition belongs to.

#include <algorithm>

#include "dsl/syntax/build.h"
#include "dsl/syntax/elaborate.h"
#include "dsl/syntax/loops.h"
#include "dsl/syntax/renaming.h"
#include "ir/proved_accesses.h"
#include "support/stack.h"

namespace kiln::ast {
namespace {

OpenLoop*& innermost() {
  thread_local OpenLoop* loop = nullptr;
  return loop;
}

template <typename Test>
std::vector<LoopPtr> open_loops(const Test& is_wanted) {
  std::vector<LoopPtr> loops;
  for (const OpenLoop* open = innermost(); open != nullptr; open = open->outer) {
    if (is_wanted(open->loop)) loops.insert(loops.begin(), open->loop);
  }
  return loops;
}

bool may_fail(const Tensor& tensor, const Place& place) {
  return with_large_stack([&] {
    Elaborator alone(place);
    for (const TensorPtr& source : tensor.sources) alone.declare(*source);
    alone.define(tensor, tensor.type);
    return !ir::accesses_are_proved(alone.program(), alone.program().tensors.back());
  });
}

}  // namespace

OpenLoop* open_loop() { return innermost(); }

LoopScope::LoopScope(OpenLoop* loop) : before_(std::exchange(innermost(), loop)) {}
LoopScope::~LoopScope() { innermost() = before_; }

const Loop* loop_counted_by(const IndexPtr& index) {
  const auto loops = open_loops([&](const LoopPtr& loop) { return loop->written == index; });
  return loops.empty() ? nullptr : loops.front().get();
}

void check_not_step(const IndexPtr& index, std::string_view what, const Place& place) {
  const Loop* loop = loop_counted_by(index);
  if (loop == nullptr) return;
  refuse(place,
         "{} counts the steps of the loop at {}, so in its body {} cannot run over it; declare "
         "another index",
         index->name, loop->place, what);
}

Nodes with_steps(Nodes expressions, const Place& place) {
  Renaming::Pairs pairs;
  for (const OpenLoop* open = innermost(); open != nullptr; open = open->outer)
    pairs.emplace_back(open->loop->written, open->loop->step);
  if (pairs.empty()) return expressions;
  run_with_large_stack([&] {
    Renaming rename(std::move(pairs), place);
    for (NodePtr& expression : expressions) expression = rename(expression);
  });
  return expressions;
}

void check_in_scope(const Tensor& tensor, const Place& place) {
  for (const LoopPtr& loop : tensor.loops) {
    if (!open_loops([&](const LoopPtr& open) { return open == loop; }).empty()) continue;
    refuse(place,
           "{} belongs to the body of the loop at {}, and cannot be used outside it; carry it, and "
           "use the loop's result",
           tensor.name, loop->place);
  }
}

void find_loops(Tensor& tensor, const Place& place) {
  for (const TensorPtr& source : tensor.sources) {
    check_in_scope(*source, place);
    add_loops(tensor.loops, source->loops);
  }
  if (innermost() == nullptr) return;
  std::vector<IndexPtr> free;
  for (const NodePtr& root : expressions_of(tensor)) add_indices(free, root->free_indices);
  tensor.own_loops =
      open_loops([&](const LoopPtr& loop) { return std::ranges::count(free, loop->step) > 0; });
  const auto skipped = open_loops([](const LoopPtr& loop) { return loop->may_be_empty; });
  if (!std::ranges::includes(tensor.own_loops, skipped, {}, &Loop::depth, &Loop::depth) &&
      may_fail(tensor, place)) {
    add_loops(tensor.own_loops, skipped);
  }
  add_loops(tensor.loops, tensor.own_loops);
}

bool is_never_run() {
  const auto is_empty = [](const LoopPtr& loop) {
    return loop->step->extent->kind == Kind::literal && loop->step->extent->integer <= 0;
  };
  return !open_loops(is_empty).empty();
}

void add_loops(std::vector<LoopPtr>& loops, const std::vector<LoopPtr>& more) {
  for (const LoopPtr& loop : more) {
    const auto place = std::ranges::lower_bound(loops, loop->depth, {}, &Loop::depth);
    if (place == loops.end() || *place != loop) loops.insert(place, loop);
  }
}

}  // namespace kiln::ast
