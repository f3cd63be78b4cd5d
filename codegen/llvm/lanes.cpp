#include "codegen/llvm/lanes.h"

#include <algorithm>

#include "codegen/llvm/instructions.h"
#include "graph/combiners.h"

namespace kiln::cpu {

State Combiner::merge(const State& earlier, const State& later) const {
  State merged;
  evaluator_.scoped([&] {
    for (int n = 0; n < std::ssize(earlier); ++n) {
      evaluator_.bind(graph::earlier(n, earlier[n].type), earlier[n]);
      evaluator_.bind(graph::later(n, later[n].type), later[n]);
    }
    const int lanes = std::max(earlier[0].lanes, later[0].lanes);
    for (const auto& component : reduction_.components)
      merged.push_back(earlier[0].builder->broadcast(evaluator_(component.merge), lanes));
  });
  return merged;
}

State Combiner::merge_lanes(State state) const {
  for (int half = state[0].lanes / 2; half > 0; half /= 2) {
    const auto part = [&](int first) {
      State halves;
      for (const Value& value : state)
        halves.push_back(half == 1 ? value.builder->extract(value, first)
                                   : slice(value, first, half));
      return halves;
    };
    const State low = part(0);
    state = merge(low, part(half));
  }
  return state;
}

State Combiner::scan_lanes(State state) const {
  Builder& builder = *state[0].builder;
  const int lanes = state[0].lanes;
  // After the step with distance d, each lane holds the 2d terms that end at it.
  for (int distance = 1; distance < lanes; distance *= 2) {
    std::vector<int> back(lanes);
    std::vector<int> blend(lanes);
    for (int lane = 0; lane < lanes; ++lane) {
      back[lane] = std::max(lane - distance, 0);
      blend[lane] = lane < distance ? lane : lanes + lane;
    }
    State before;
    for (const Value& value : state) before.push_back(builder.shuffle(value, {}, back));
    const State merged = merge(before, state);
    for (std::size_t n = 0; n < state.size(); ++n)
      state[n] = builder.shuffle(state[n], merged[n], blend);
  }
  return state;
}

Value extract_lane(Value vector, Value lane) {
  Builder& builder = *vector.builder;
  if (const auto known = constant_integer(lane))
    return builder.extract(vector, static_cast<int>(*known));
  const Pointer lanes =
      builder.stack(vector.lanes * static_cast<std::int64_t>(size_of(vector.type)));
  builder.store(lanes, vector);
  return builder.load(builder.offset(lanes, lane, vector.type), vector.type);
}

}  // namespace kiln::cpu
