#include "ir/repeat.h"

#include <utility>

namespace kiln::ir {

void for_each_run(int first, int end, std::span<const Repeat> repeats,
                  const std::function<void(int, int)>& on_items,
                  const std::function<void(const Repeat&)>& on_repeat) {
  for (const Repeat& repeat : repeats) {
    if (first < repeat.first) on_items(first, repeat.first);
    on_repeat(repeat);
    first = repeat.end;
  }
  if (first < end) on_items(first, end);
}

void for_each_repeat(std::span<const Repeat> repeats,
                     const std::function<void(const Repeat&)>& visit) {
  for (const Repeat& repeat : repeats) {
    visit(repeat);
    for_each_repeat(repeat.inner, visit);
  }
}

std::vector<Repeat> renumbered(std::vector<Repeat> repeats, const std::function<int(int)>& bound,
                               const std::function<int(int)>& place) {
  for (Repeat& repeat : repeats) {
    repeat.first = bound(repeat.first);
    repeat.end = bound(repeat.end);
    if (repeat.until >= 0) repeat.until = place(repeat.until);
    for (auto& [initial, current, next, last, spare] : repeat.carried) {
      for (int* each : {&initial, &current, &next, &last, &spare}) {
        if (*each >= 0) *each = place(*each);
      }
    }
    repeat.inner = renumbered(std::move(repeat.inner), bound, place);
  }
  return repeats;
}

}  // namespace kiln::ir
