// A loop is run in one of two ways, neither of which recurses over its steps.
//
// Whole steps take the memory of two states, and a scatter into a carried tensor costs only what it
// writes. That is the way whenever the work allows it. Otherwise one element is followed through
// the steps, with only what it depends on, which is little if the state is pointwise.

#include "ir/loops.h"

#include "dsl/interpreter/state.h"
#include "support/interrupt.h"

namespace kiln::ir {
namespace {

// The work that is charged for a tensor in a new frame, so that the limit on work limits memory.
constexpr std::int64_t kWorkOfStage = 6;

}  // namespace

interpreter::Run& Interpreter::State::run_in(Frame& frame, int loop) {
  const auto [entry, is_new] = frame.runs.try_emplace(loop);
  Run& run = entry->second;
  if (!is_new) return run;
  const LoopInfo& info = program.loops[loop];
  run.loop = loop;
  run.outer = &frame;
  run.count = step_counts[loop];
  const double work = static_cast<double>(run.count + 1) * work_of_step(loop);
  run.is_whole = info.until >= 0 || 2 * work < static_cast<double>(work_left);
  run.carried.resize(info.carried.size());
  return run;
}

// Without the terms of reductions.
double Interpreter::State::work_of_step(int loop) const {
  double work = 0;
  const LoopInfo& info = program.loops[loop];
  for (int tensor = first_tensor(info); tensor < end_of_body(info); ++tensor) {
    const std::optional<Evaluator>& evaluator = tensors[tensor].evaluator;
    double own = kWorkOfStage;
    if (evaluator) {
      own += (static_cast<double>(evaluator->point_count()) + 4) *
             static_cast<double>(evaluator->size() + 2);
    }
    for (int inner = program.tensors[tensor].loop; inner != loop;
         inner = program.loops[inner].parent) {
      own *= static_cast<double>(step_counts[inner]);
    }
    work += own;
  }
  return work;
}

std::unique_ptr<interpreter::Frame> Interpreter::State::make_frame(Run& run, std::int64_t step) {
  check_interrupt();
  const LoopInfo& info = program.loops[run.loop];
  const int count = end_of_body(info) - first_tensor(info);
  spend(kWorkOfStage * count);
  auto frame = std::make_unique<Frame>();
  frame->run = &run;
  frame->step = step;
  frame->identity = joint_identity(joint_identity(run.outer->identity, run.loop), step);
  frame->first = first_tensor(info);
  frame->stages.resize(count);
  for (interpreter::Stage& stage : frame->stages) stage.memo.is_sparse = !run.is_whole;
  return frame;
}

Value Interpreter::State::carried_into(Run& run, std::int64_t step, std::size_t slot,
                                       std::int64_t position) {
  const CarriedInfo& carried = program.loops[run.loop].carried[slot];
  return step == 0 ? fetch(*run.outer, carried.initial, position)
                   : fetch(*run.frames[step - 1], carried.next, position);
}

// From the first step on, so that what an element needs of the step before is mostly there.
Value Interpreter::State::last_by_elements(Run& run, std::size_t slot, std::int64_t position) {
  for (std::int64_t step = 0; step < run.count; ++step) {
    spend(1);
    carried_into(run, step, slot, position);
    if (step == std::ssize(run.frames)) run.frames.push_back(make_frame(run, step));
  }
  return carried_into(run, run.count, slot, position);
}

Value Interpreter::State::last_by_steps(Run& run, std::size_t slot, std::int64_t position) {
  const LoopInfo& info = program.loops[run.loop];
  for (std::size_t n = 0; n < info.carried.size(); ++n) {
    std::vector<Value>& values = run.carried[n];
    while (std::ssize(values) < tensors[info.carried[n].current].count) {
      spend(1);
      values.push_back(carried_into(run, 0, n, std::ssize(values)));
    }
  }
  while (run.done < run.count) take_step(run);
  const Value& value = run.carried[slot][position];
  return run.is_unstable ? Value{value.real, value.integer, kUnstable} : value;
}

void Interpreter::State::take_step(Run& run) {
  const LoopInfo& info = program.loops[run.loop];
  if (run.frames.empty()) run.frames.push_back(make_frame(run, run.done));
  Frame& frame = *run.frames.front();
  run.updates.resize(info.carried.size());
  for (std::size_t n = 0; n < info.carried.size(); ++n) {
    auto& [is_planned, positions, values] = run.updates[n];
    if (!is_planned) positions = written_positions(frame, info.carried[n]);
    is_planned = true;
    while (values.size() < (positions ? positions->size() : run.carried[n].size())) {
      spend(1);
      const std::int64_t position = positions ? (*positions)[values.size()] : std::ssize(values);
      values.push_back(fetch(frame, info.carried[n].next, position));
    }
  }
  const Value until = info.until >= 0 ? fetch(frame, info.until, 0) : Value();

  // Nothing is abandoned from here on, so all the next values take effect together.
  for (std::size_t n = 0; n < info.carried.size(); ++n) {
    auto& [is_planned, positions, values] = run.updates[n];
    if (!positions) run.carried[n].swap(values);
    for (std::size_t k = 0; positions && k < values.size(); ++k)
      run.carried[n][(*positions)[k]] = values[k];
  }
  run.updates.clear();
  run.frames.clear();
  ++run.done;
  run.is_unstable = run.is_unstable || (until.unstable() && run.done < run.count);
  if (until.integer != 0) run.count = run.done;
}

// Where the next value may differ from the carried one, if it is only scatters into that.
std::optional<std::vector<std::int64_t>> Interpreter::State::written_positions(
    Frame& frame, const CarriedInfo& carried) {
  std::vector<int> scatters;
  for (int tensor = carried.next; tensor != carried.current;
       tensor = program.tensors[tensor].base) {
    if (program.tensors[tensor].kind != TensorKind::scatter) return std::nullopt;
    scatters.push_back(tensor);
  }
  std::vector<std::int64_t> positions;
  for (const int scatter : scatters) {
    const interpreter::Writes& writes = writes_of(frame, scatter);
    if (writes.anywhere) return std::nullopt;
    for (const auto& [position, values] : writes.values) positions.push_back(position);
  }
  return positions;
}

}  // namespace kiln::ir
