#include "dsl/gradient/loops.h"

#include <kiln/buffer.h>

#include <algorithm>

#include "dsl/gradient/reverse.h"
#include "support/fail.h"
#include "support/types.h"

namespace kiln::gradient {
namespace {

// The scatters that make a carried tensor's next value, in order, if their writes can be undone.
// A record of what each overwrites is then far smaller than one of the whole tensor.
std::optional<Numbers> undoable_scatters(const Loop& loop, const Loop::Carried& carried) {
  const auto is_known_going_back = [&](const Expr& read) {
    return number_of(read) == loop.step ||
           std::ranges::count(loop.captures, number_of(read), &Loop::Capture::inner) > 0;
  };
  Numbers scatters;
  for (int number = carried.next; number != carried.current;) {
    const Stage& stage = loop.body.stages[number];
    if (stage.kind != Kind::scatter || stage.bound.size() >= kMaxRank ||
        !std::ranges::all_of(reads_in(stage.position), is_known_going_back) ||
        loop.body.typical_count(stage.bound) > loop.body.typical_count(stage.indices)) {
      return std::nullopt;
    }
    scatters.insert(scatters.begin(), number);
    number = stage.base;
  }
  return scatters;
}

// All that a loop takes from the outer graph, its sizes included.
Expr operands_of(const Graph& graph, const Loop& loop) {
  Exprs roots = {loop.index.extent};
  for (const Stage& stage : loop.body.stages) {
    for (const Expr& expression : stage.expressions()) roots.push_back(expression);
    for (const int index : stage.scope()) roots.push_back(loop.body.extent(index));
  }
  Exprs operands;
  ir::for_each_node(roots, [&](const Expr& node) {
    if (node->op == Op::size) operands.push_back(node);
  });
  for (const Loop::Carried& carried : loop.carried) operands.push_back(graph.read(carried.initial));
  for (const Loop::Capture& capture : loop.captures) operands.push_back(graph.read(capture.outer));
  return ir::make(Op::tuple, i64, std::move(operands), -1);
}

int add_input(Graph& graph, const Stage& like, const std::string& suffix) {
  return number_of(graph.add({.kind = Kind::input,
                              .type = like.type,
                              .name = like.name + suffix,
                              .place = like.place,
                              .indices = like.indices}));
}

class Reverser {
 public:
  Reverser(Graph& graph, int first, const Exprs& gradients)
      : graph_(graph),
        first_(first),
        forward_(*graph.stages[first].loop),
        gradients_(gradients),
        backward_{.body = forward_.body,
                  .step = forward_.step,
                  .index = forward_.index,
                  .is_backward = true,
                  .place = forward_.place} {
    for (Stage& stage : backward_.body.stages) stage.internal = true;
  }

  std::vector<Flow> run() && {
    choose_gradients();
    const Gradients step = differentiate(backward_.body, inputs_, outputs_, Seeding::arguments);
    for (std::size_t n = 0; n < inputs_.size(); ++n)
      backward_.carried.push_back({step.seeds[n], initials_[n], step.results[n]});
    recover_states(backward_.body.needed(step.results));
    capture_operands();

    std::vector<Stage> lasts;
    for (const Loop::Carried& carried : backward_.carried) {
      const Stage& stage = backward_.body.stages[carried.current];
      lasts.push_back({.type = stage.type, .name = stage.name + "_total", .place = stage.place});
    }
    const int first = add_loop(graph_, std::move(backward_), std::move(lasts));
    std::vector<Flow> flows;
    for (int n = 0; n < std::ssize(targets_); ++n) {
      const Stage& target = graph_.stages[targets_[n]];
      if (!target.varies) continue;
      flows.push_back({target.indices,
                       graph_.read(targets_[n]),
                       {{}, graph_.read(first + n, position_of(target.indices))}});
    }
    return flows;
  }

 private:
  // A carried tensor has a gradient if its last value has one, or that of another depends on it.
  // That of a captured stage is a running total, as if the stage were carried unchanged.
  void choose_gradients() {
    const Graph& body = forward_.body;
    std::vector<bool> needed(body.size());
    const auto has_gradient = [&](std::size_t slot) {
      const int current = forward_.carried[slot].current;
      return gradients_[slot] || (needed[current] && body.stages[current].varies);
    };
    for (std::vector<bool> before; before != needed;) {
      Numbers nexts;
      for (std::size_t slot = 0; slot < forward_.carried.size(); ++slot) {
        if (has_gradient(slot)) nexts.push_back(forward_.carried[slot].next);
      }
      before = std::exchange(needed, body.needed(nexts));
    }
    for (std::size_t slot = 0; slot < forward_.carried.size(); ++slot) {
      const auto [current, initial, next] = forward_.carried[slot];
      if (has_gradient(slot)) carry(current, next, initial, gradients_[slot]);
    }
    for (const Loop::Capture& capture : forward_.captures) {
      if (needed[capture.inner] && body.stages[capture.inner].varies)
        carry(capture.inner, capture.inner, capture.outer, {});
    }
  }

  void carry(int input, int output, int target, Expr gradient) {
    const Stage& stage = graph_.stages[target];
    if (!gradient) {
      gradient = graph_.add_map({.name = "d_" + stage.name + "_zero", .place = stage.place},
                                stage.indices, constant(0, arithmetic_type(stage.type)));
    }
    inputs_.push_back(input);
    outputs_.push_back(output);
    targets_.push_back(target);
    initials_.push_back(number_of(gradient));
  }

  // Each carried tensor that the backward step reads comes from its record, or from undoing.
  void recover_states(const std::vector<bool>& needed) {
    Graph& body = backward_.body;
    const int records = first_ + static_cast<int>(forward_.carried.size());
    for (int slot = 0; slot < std::ssize(forward_.carried); ++slot) {
      const Loop::Carried& carried = forward_.carried[slot];
      if (!needed[carried.current]) continue;
      const int record = forward_.first_records[slot];
      const std::optional<Numbers> scatters = undoable_scatters(forward_, carried);
      if (!scatters) {
        backward_.captures.push_back({carried.current, records + record, true});
        continue;
      }
      const int after = add_input(body, body.stages[carried.current], "_after");
      Expr state = body.read(after);
      for (int n = static_cast<int>(scatters->size()) - 1; n >= 0; --n) {
        const Stage& scatter = body.stages[(*scatters)[n]];
        const int old = add_input(body, body.stages[forward_.records[record + n]], "");
        backward_.captures.push_back({old, records + record + n, true});
        state = body.add_scatter({.name = scatter.name + "_undone", .place = scatter.place},
                                 ir::ScatterKind::assign, state, scatter.bound, scatter.position,
                                 body.read(old));
      }
      backward_.carried.push_back({after, first_ + slot, number_of(state)});
      backward_.aliases.push_back({carried.current, number_of(state)});
    }
  }

  void capture_operands() {
    Numbers nexts;
    for (const Loop::Carried& carried : backward_.carried) nexts.push_back(carried.next);
    const std::vector<bool> needed = backward_.body.needed(nexts);
    for (const Loop::Capture& capture : forward_.captures) {
      if (needed[capture.inner]) backward_.captures.push_back(capture);
    }
  }

  Graph& graph_;
  int first_;
  const Loop& forward_;
  const Exprs& gradients_;
  Loop backward_;
  // For each gradient that is carried: what it is of at the start and at the end of a step, what it
  // flows into, and its own initial value. The last two are in the outer graph.
  Numbers inputs_;
  Numbers outputs_;
  Numbers targets_;
  Numbers initials_;
};

}  // namespace

void add_records(Loop& loop) {
  Graph& body = loop.body;
  for (const Loop::Carried& carried : loop.carried) {
    loop.first_records.push_back(static_cast<int>(loop.records.size()));
    const std::optional<Numbers> scatters = undoable_scatters(loop, carried);
    if (!scatters) loop.records.push_back(carried.current);
    for (const int number : scatters.value_or(Numbers())) {
      const Stage& scatter = body.stages[number];
      const Stage like{.name = scatter.name + "_overwritten", .place = scatter.place};
      loop.records.push_back(
          number_of(body.add_map(like, scatter.bound, body.read(scatter.base, scatter.position))));
    }
  }
}

int add_loop(Graph& graph, Loop loop, std::vector<Stage> lasts) {
  const auto shared = std::make_shared<const Loop>(std::move(loop));
  const Graph& body = shared->body;
  for (std::size_t n = 0; n < lasts.size(); ++n)
    lasts[n].indices = graph.stages[shared->carried[n].initial].indices;
  for (const int record : shared->records) {
    const Stage& stage = body.stages[record];
    Stage& result = lasts.emplace_back(
        Stage{.type = stage.type, .name = stage.name + "_steps", .place = stage.place});
    result.indices = {graph.add_index("step", shared->index.extent)};
    for (const int index : stage.indices)
      result.indices.push_back(graph.add_index(body.indices[index].name, body.extent(index)));
  }
  const int first = graph.size();
  const Expr operands = operands_of(graph, *shared);
  for (Stage& result : lasts) {
    result.kind = Kind::loop;
    result.keeping = Keeping::named;
    result.value = operands;
    result.loop = shared;
    result.slot = graph.size() - first;
    graph.stages.push_back(std::move(result));
  }
  return first;
}

std::vector<Flow> reverse_loop(Graph& graph, int first, const Exprs& gradients) {
  const Loop& loop = *graph.stages[first].loop;
  if (std::ranges::none_of(gradients, [](const Expr& read) { return static_cast<bool>(read); }))
    return {};
  if (loop.until >= 0) {
    fail(ErrorCode::program,
         "{}: grad: there is no gradient through a loop with until, whose number of steps depends "
         "on its data; use a fixed number of steps",
         loop.place);
  }
  return Reverser(graph, first, gradients).run();
}

}  // namespace kiln::gradient
