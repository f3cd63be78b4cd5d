#include "tuner/measure/task.h"

#include <algorithm>

#include "tuner/measure/program_message.h"
#include "tuner/measure/workload.h"

namespace kiln::tuner {
namespace {

template <typename... Values>
void take_into(Message& message, Values&... values) {
  ((values = message.take<Values>()), ...);
}

void put_problem(Message& message, const planner::Problem& problem) {
  // This stops compiling if a field is added, which must then be sent too.
  const auto& [program, fixed, typical, strided, machine, fast_math, classes, stride_multiple] =
      problem;
  put_program(message, *program);
  message.put(fixed, typical, strided, fast_math, classes, stride_multiple);
}

planner::Problem take_problem(Message& message) {
  planner::Problem problem{.program = take_program(message)};
  take_into(message, problem.fixed, problem.typical, problem.strided, problem.fast_math,
            problem.classes, problem.stride_multiple);
  return problem;
}

void put_repeats(Message& message, const std::vector<ir::Repeat>& repeats) {
  message.put(repeats.size());
  for (const auto& [first, end, counter, count, until, carried, inner] : repeats) {
    message.put(first, end, counter, until, carried);
    put_expression(message, count);
    put_repeats(message, inner);
  }
}

std::vector<ir::Repeat> take_repeats(Message& message) {
  std::vector<ir::Repeat> repeats(message.take<std::size_t>());
  for (auto& [first, end, counter, count, until, carried, inner] : repeats) {
    take_into(message, first, end, counter, until, carried);
    count = take_expression(message);
    inner = take_repeats(message);
  }
  return repeats;
}

void put_whole(Message& message, const Whole& whole) {
  put_problem(message, whole.problem);
  const auto& [cut_program, steps, slots, owners, repeats] = whole.partition;
  put_program(message, *cut_program);
  put_repeats(message, repeats);
  message.put(slots, owners, whole.part_of_step, whole.cache_states.size());
  for (const auto& [program, tensors, sizes, is_constant] : steps)
    message.put(tensors, sizes, is_constant);
  for (const CacheState& state : whole.cache_states)
    message.put(state.evicted_bytes, state.warm_arguments);
}

// Equal steps differ only in their names, so each gets the program of its part.
Whole take_whole(Message& message, const std::vector<planner::Problem>& parts) {
  Whole whole{.problem = take_problem(message), .partition = {take_program(message)}};
  whole.partition.repeats = take_repeats(message);
  take_into(message, whole.partition.slots, whole.partition.owners, whole.part_of_step);
  whole.cache_states.resize(message.take<std::size_t>());
  for (const int part : whole.part_of_step) {
    parts::Step& step = whole.partition.steps.emplace_back();
    step.program = parts.at(part).program;
    take_into(message, step.tensors, step.sizes, step.is_constant);
  }
  for (CacheState& state : whole.cache_states)
    take_into(message, state.evicted_bytes, state.warm_arguments);
  return whole;
}

}  // namespace

void Task::put_in(Message& message) const {
  message.put(parts.size());
  for (const planner::Problem& part : parts) put_problem(message, part);
  message.put(whole.has_value());
  if (whole) put_whole(message, *whole);
  message.put(threads, target, tf32, cold_caches, memory_limit, work, mma_sync_only,
              examples.size());
  for (const auto& [input, array] : examples) {
    message.put(input, array->type(), array->shape(),
                std::string_view(static_cast<const char*>(array->data()), bytes_of(*array).size()));
  }
}

Task Task::take_from(Message& message) {
  Task task;
  for (auto count = message.take<std::size_t>(); count > 0; --count)
    task.parts.push_back(take_problem(message));
  if (message.take<bool>()) task.whole = take_whole(message, task.parts);
  take_into(message, task.threads, task.target, task.tf32, task.cold_caches, task.memory_limit,
            task.work, task.mma_sync_only);
  for (auto count = message.take<std::size_t>(); count > 0; --count) {
    const int input = message.take<int>();
    const auto type = message.take<DType>();
    Array array(type, message.take<Dims>());
    std::ranges::copy(message.take<std::string_view>(), static_cast<char*>(array.data()));
    task.examples[input] = std::make_shared<const Array>(std::move(array));
  }
  return task;
}

}  // namespace kiln::tuner
