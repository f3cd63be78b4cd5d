#include "codegen/cuda/emit/allreduce.h"

#include <algorithm>

#include "graph/combiners.h"

namespace kiln::cuda::codegen {
namespace {

// How many values each thread passes between two barriers.
constexpr std::size_t kSlots = 8;

State chosen(const Expr& condition, const State& a, const State& b) {
  State state;
  for (std::size_t n = 0; n < a.size(); ++n) state.push_back(where(condition, a[n], b[n]));
  return state;
}

Expr thread_bits(int mask) {
  return ir::make(Op::bit_and, i64, {ir::index(kThreadIndex), ir::integer(mask)});
}

class Allreducer {
 public:
  Allreducer(Memory& memory, const tile::Reduction& reduction, bool wants_before)
      : memory_(memory), code_(memory.code()), reduction_(reduction), wants_before_(wants_before) {
    for (const auto& component : reduction.components) identity_.push_back(component.initial);
  }

  // A butterfly: after each round, twice as many lanes agree on their total.
  Allreduced within_warp(const State& state, int mask) {
    Allreduced result{code_.hold(state), identity_};
    for (int bit = 1; bit < kWarpSize; bit *= 2) {
      if ((mask & bit) == 0) continue;
      const State& own = result.total;
      const State other = each_of(own, [&](std::size_t, const Expr& value) {
        return fmt::format("shuffle_xor<{}>({}, {})", type_name(value->type), code_(value), bit);
      });
      const Expr is_later = reduction_.ordered || wants_before_
                                ? less(ir::integer(0), thread_bits(bit))
                                : ir::truth(false);
      if (wants_before_)
        result.before =
            code_.hold(chosen(is_later, merged(reduction_, other, result.before), result.before));
      result.total = code_.hold(
          merged(reduction_, chosen(is_later, other, own), chosen(is_later, own, other)));
    }
    return result;
  }

  void between_warps(std::span<Allreduced> results, int mask) {
    const std::size_t count = reduction_.components.size();
    for (std::size_t slot = 0; slot < results.size() * count; ++slot) {
      const Expr& value = results[slot / count].total[slot % count];
      if (value->op != Op::constant)
        code_.line("{}[threadIdx.x] = {};", slot_array(slot, value), code_(value));
    }
    memory_.barrier();
    for (std::size_t n = 0; n < results.size(); ++n) gather(results[n], n * count, mask);
    memory_.barrier();
  }

 private:
  void gather(Allreduced& result, std::size_t first_slot, int mask) {
    State total;
    State before = identity_;
    for (int warp = 0; warp <= mask; warp += kWarpSize) {
      if ((warp & ~mask) != 0) continue;
      const State part = each_of(result.total, [&](std::size_t n, const Expr& value) {
        return fmt::format("{}[threadIdx.x & ~{} | {}]", slot_array(first_slot + n, value), mask,
                           warp);
      });
      if (wants_before_ && warp > 0)
        before = code_.hold(chosen(equal(thread_bits(mask), ir::integer(warp)), total, before));
      total = warp == 0 ? part : code_.hold(merged(reduction_, total, part));
    }
    result.total = total;
    if (wants_before_) result.before = code_.hold(merged(reduction_, before, result.before));
  }

  std::string slot_array(std::size_t slot, const Expr& value) {
    return memory_.allreduce_slot(static_cast<int>(slot), value->type);
  }

  // Another thread's state. What is constant is the same there.
  State each_of(State state, const std::function<std::string(std::size_t, const Expr&)>& fetch) {
    for (std::size_t n = 0; n < state.size(); ++n) {
      if (state[n]->op != Op::constant) state[n] = code_.symbol(fetch(n, state[n]), state[n]->type);
    }
    return code_.hold(state);
  }

  Memory& memory_;
  Code& code_;
  const tile::Reduction& reduction_;
  bool wants_before_;
  State identity_;
};

}  // namespace

State merged(const tile::Reduction& reduction, const State& earlier, const State& later) {
  State state;
  for (const auto& component : reduction.components)
    state.push_back(graph::combine(component.merge, earlier, later));
  return state;
}

std::vector<Allreduced> allreduce(Memory& memory, const tile::Reduction& reduction,
                                  std::span<const State> states, int mask, bool wants_before) {
  Allreducer allreducer(memory, reduction, wants_before);
  std::vector<Allreduced> results;
  for (const State& state : states) results.push_back(allreducer.within_warp(state, mask));
  const std::size_t step = std::max<std::size_t>(kSlots / reduction.components.size(), 1);
  for (std::size_t first = 0; mask >= kWarpSize && first < results.size(); first += step) {
    allreducer.between_warps(
        std::span(results).subspan(first, std::min(step, results.size() - first)),
        mask & -kWarpSize);
  }
  return results;
}

}  // namespace kiln::cuda::codegen
