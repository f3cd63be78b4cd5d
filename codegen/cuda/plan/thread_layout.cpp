#include "codegen/cuda/plan/thread_layout.h"

#include <algorithm>

#include "ir/algebra/build.h"

namespace kiln::cuda::codegen {

std::int64_t ThreadLayout::period(int axis) const {
  return std::int64_t{1} << (std::ranges::count(registers, axis, &Bit::axis) +
                             std::ranges::count(threads, axis, &Bit::axis));
}

std::int64_t ThreadLayout::run(int axis) const {
  std::int64_t length = 1;
  for (const Bit& bit : registers) length *= bit.axis == axis && bit.step == length ? 2 : 1;
  return length;
}

// Neighbouring bits that move by neighbouring powers of two make one field.
ir::Expr ThreadLayout::thread_offset(int axis) const {
  const int count = static_cast<int>(threads.size());
  ir::Expr offset = ir::integer(0);
  for (int first = 0, end = 1; first < count; first = end++) {
    if (threads[first].axis != axis) continue;
    while (end < count && threads[end].axis == axis &&
           threads[end].step == 2 * threads[end - 1].step)
      ++end;
    const ir::Expr high = ir::index(kThreadIndex) / (std::int64_t{1} << first);
    offset = offset + (end == count ? high : high % (std::int64_t{1} << (end - first))) *
                          threads[first].step;
  }
  return offset;
}

std::vector<std::int64_t> ThreadLayout::offsets(int axis) const {
  std::vector<std::int64_t> all;
  for (std::int64_t repeat = 0; repeat < repeats[axis]; ++repeat)
    all.push_back(repeat * period(axis));
  for (const Bit& bit : registers) {
    for (std::size_t n = bit.axis == axis ? all.size() : 0; n-- > 0;)
      all.push_back(all[n] + bit.step);
  }
  std::ranges::sort(all);
  return all;
}

int ThreadLayout::thread_mask(int axis) const {
  int mask = 0;
  for (std::size_t n = 0; n < threads.size(); ++n) mask |= threads[n].axis == axis ? 1 << n : 0;
  return mask;
}

ThreadLayout ThreadLayout::renamed(const std::vector<int>& axes, int count) const {
  ThreadLayout layout{registers, threads, std::vector<std::int64_t>(count, 1)};
  for (Bit& bit : layout.threads) bit.axis = bit.axis < 0 ? -1 : axes[bit.axis];
  for (Bit& bit : layout.registers) bit.axis = axes[bit.axis];
  std::erase_if(layout.registers, [](const Bit& bit) { return bit.axis < 0; });
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    if (axes[axis] >= 0) layout.repeats[axes[axis]] = repeats[axis];
  }
  return layout;
}

void add_bits(std::vector<Bit>& bits, int axis, std::int64_t count, std::int64_t step) {
  for (std::int64_t power = 1; power < count; power *= 2) bits.push_back({axis, power * step});
}

}  // namespace kiln::cuda::codegen
