#include "parts/memory.h"

#include <algorithm>
#include <cmath>
#include <ranges>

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

}  // namespace

std::vector<int> assign_slots(const Dataflow& flow, std::span<const Step> steps) {
  std::vector<const Step*> last_reader(flow.size());
  for (const Step& step : steps) {
    for (const int input : step.inputs()) last_reader[input] = &step;
  }
  std::vector<bool> is_output(flow.size());
  for (const ir::OutputInfo& output : flow.program.outputs) is_output[output.tensor] = true;

  std::vector<int> slot_of(flow.size(), -1);
  Slots slots;
  for (const Step& step : steps) {
    for (const ir::OutputInfo& output : step.program->outputs) {
      const int tensor = step.tensors[output.tensor];
      if (is_output[tensor]) continue;
      if (output.in_place < 0) {
        slot_of[tensor] = slots.take(flow.nodes[tensor].bytes);
      } else {
        slot_of[tensor] = slot_of[step.tensors[output.in_place]];
        last_reader[step.tensors[output.in_place]] = nullptr;
      }
    }
    for (const int input : step.inputs()) {
      if (slot_of[input] >= 0 && last_reader[input] == &step) slots.release(slot_of[input]);
    }
  }
  return slot_of;
}

}  // namespace kiln::parts
