#include "parts/memory.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <set>
#include <tuple>

#include "ir/loops.h"
#include "parts/loop_lowering.h"

namespace kiln::parts {
namespace {

// Sizes may be unknown until a call, so a slot is as large as the largest tensor that it ever
// holds.
class Slots {
 public:
  // The free one that is nearest in size, and of those the last to be used, which is in the caches.
  int take(double bytes) {
    if (free_.empty()) {
      bytes_.push_back(bytes);
      return static_cast<int>(bytes_.size()) - 1;
    }
    const int slot = std::ranges::min(std::views::reverse(free_), {},
                                      [&](int each) { return std::abs(bytes_[each] - bytes); });
    std::erase(free_, slot);
    bytes_[slot] = std::max(bytes_[slot], bytes);
    return slot;
  }

  void release(int slot) { free_.push_back(slot); }

 private:
  std::vector<double> bytes_;
  std::vector<int> free_;
};

class MemoryPlanner {
 public:
  MemoryPlanner(Partition partition, const Dataflow& flow, const Lifetimes& lifetimes,
                const LoopStorage& storage)
      : partition_(std::move(partition)),
        flow_(flow),
        program_(flow.program),
        lifetimes_(lifetimes),
        storage_(storage) {}

  Partition run() && {
    find_homes();
    for (const Step& step : partition_.steps) {
      for (const ir::OutputInfo& output : step.program->outputs) {
        const int tensor = step.tensors[output.tensor];
        keep(tensor, lifetimes_.time_of[tensor]);
      }
    }
    partition_.repeats = repeats_in(-1);
    if (!spares_.empty()) {
      ir::Program longer = program_;
      longer.tensors.insert(longer.tensors.end(), spares_.begin(), spares_.end());
      partition_.program = std::make_shared<const ir::Program>(std::move(longer));
    }
    assign_slots();
    return std::move(partition_);
  }

 private:
  /// When an owner is in use.
  struct Span {
    int first = 0;
    int last = 0;
    double bytes = 0;
  };

  // A tensor lies where the one that takes over its storage does, and that one comes later.
  void find_homes() {
    std::vector<int> reuses = storage_.reuses;
    for (const Step& step : partition_.steps) {
      for (const auto& [tensor, in_place] : step.program->outputs) {
        if (in_place >= 0 && step.tensors[in_place] >= program_.input_count)
          reuses[step.tensors[tensor]] = step.tensors[in_place];
      }
    }
    std::vector<int> reused_by(flow_.size(), -1);
    for (int tensor = 0; tensor < flow_.size(); ++tensor) {
      if (reuses[tensor] >= 0) reused_by[reuses[tensor]] = tensor;
    }
    for (const ir::LoopInfo& loop : program_.loops) {
      for (const ir::CarriedInfo& carried : loop.carried) {
        if (storage_.is_in_place[carried.current]) {
          reused_by[carried.next] = carried.last;
        } else {
          has_no_slot_.insert(carried.next);
        }
      }
    }
    for (const ir::OutputInfo& output : program_.outputs) has_no_slot_.insert(output.tensor);
    std::vector<int>& owners = partition_.owners;
    owners.resize(flow_.size());
    for (int tensor = flow_.size() - 1; tensor >= 0; --tensor)
      owners[tensor] = reused_by[tensor] < 0 ? tensor : owners[reused_by[tensor]];
  }

  void keep(int tensor, int first) {
    const int owner = partition_.owners[tensor];
    if (has_no_slot_.contains(owner)) return;
    const int last = lifetimes_.last_use[tensor];
    Span& span =
        spans_.try_emplace(owner, Span{first, last, flow_.nodes[owner].bytes}).first->second;
    span = {std::min(span.first, first), std::max(span.last, last), span.bytes};
  }

  [[nodiscard]] int steps_before(int time) const {
    return static_cast<int>(std::ranges::count_if(partition_.steps, [&](const Step& step) {
      return lifetimes_.time_of[step.tensors[step.program->outputs.front().tensor]] < time;
    }));
  }

  std::vector<ir::Repeat> repeats_in(int parent) {
    std::vector<ir::Repeat> repeats;
    for (int number = 0; number < std::ssize(program_.loops); ++number) {
      const ir::LoopInfo& loop = program_.loops[number];
      if (loop.parent != parent) continue;
      const int start = lifetimes_.time_of[first_tensor(loop)];
      const int end = lifetimes_.time_of[end_of_body(loop)];
      ir::Repeat repeat{steps_before(start), steps_before(end), counter_of(program_, number),
                        program_.indices[loop.index].extent, loop.until};
      for (const auto& [current, initial, next, last] : loop.carried) {
        keep(last, start);
        // The first step reads the initial value where it lies.
        if (const auto span = spans_.find(partition_.owners[initial]); span != spans_.end())
          span->second.last = std::max(span->second.last, end);
        const int spare = storage_.is_in_place[current] ? -1 : add_spare(current, start, end);
        repeat.carried.push_back({initial, current, next, last, spare});
      }
      repeat.inner = repeats_in(number);
      repeats.push_back(std::move(repeat));
    }
    return repeats;
  }

  int add_spare(int current, int start, int end) {
    const auto spare = static_cast<int>(partition_.owners.size());
    spares_.push_back(program_.tensors[current]);
    spares_.back().name += ".spare";
    partition_.owners.push_back(spare);
    spans_[spare] = {start, end, flow_.nodes[current].bytes};
    return spare;
  }

  void assign_slots() {
    // At one time, slots are taken before any is released.
    std::set<std::tuple<int, bool, int>> events;
    for (const auto& [owner, span] : spans_)
      events.insert({{span.first, false, owner}, {span.last, true, owner}});
    std::vector<int> slot_of_owner(partition_.owners.size(), -1);
    Slots slots;
    for (const auto& [time, ends, owner] : events) {
      if (ends) {
        slots.release(slot_of_owner[owner]);
      } else {
        slot_of_owner[owner] = slots.take(spans_.at(owner).bytes);
      }
    }
    for (const int owner : partition_.owners) partition_.slots.push_back(slot_of_owner[owner]);
  }

  Partition partition_;
  const Dataflow& flow_;
  const ir::Program& program_;
  const Lifetimes& lifetimes_;
  const LoopStorage& storage_;
  /// The owners that are the caller's, or that a loop moves.
  std::set<int> has_no_slot_;
  std::map<int, Span> spans_;
  std::vector<ir::TensorInfo> spares_;
};

}  // namespace

Partition plan_memory(Partition partition, const Dataflow& flow, const Lifetimes& lifetimes,
                      const LoopStorage& storage) {
  return MemoryPlanner(std::move(partition), flow, lifetimes, storage).run();
}

}  // namespace kiln::parts
