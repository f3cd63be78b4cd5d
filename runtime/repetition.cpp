#include "runtime/repetition.h"

#include <algorithm>

#include "runtime/registry.h"
#include "runtime/sizes.h"
#include "support/interrupt.h"

namespace kiln::runtime {

Repetition::Repetition(const parts::Partition& partition, const ir::Repeat& repeat,
                       std::span<const std::int64_t> sizes, Device device,
                       std::span<const std::unique_ptr<Launcher>> launchers)
    : device_(device),
      runtime_(&runtime_of(device)),
      count_(ir::evaluate_size(repeat.count, sizes)),
      until_(repeat.until < 0 ? -1 : partition.owners[repeat.until]) {
  const std::vector<int>& owners = partition.owners;
  for (const auto& [initial, current, next, last, spare] : repeat.carried) {
    auto bytes = static_cast<std::int64_t>(size_of(partition.program->tensors[last].type));
    for (const std::int64_t extent : shape_of(*partition.program, last, sizes)) bytes *= extent;
    carried_.push_back(
        {{owners[initial], owners[current], owners[next], owners[last], spare}, bytes});
  }
  for (int step = repeat.first; step < repeat.end; ++step) {
    const std::vector<int>& own = partition.steps[step].sizes;
    const auto counter = std::ranges::find(own, repeat.counter);
    if (launchers[step] && counter != own.end())
      counters_.emplace_back(launchers[step].get(), static_cast<int>(counter - own.begin()));
  }
}

void Repetition::run(std::span<void*> owners, Stream stream,
                     const std::function<void()>& step) const {
  for (const Carried& each : carried_) {
    if (each.spare < 0) copy(owners[each.initial], owners[each.last], each.bytes, stream);
    if (each.spare >= 0) owners[each.current] = owners[each.initial];
  }
  bool has_ended = false;
  for (std::int64_t number = 0; number < count_ && !has_ended; ++number) {
    check_interrupt();
    for (const Carried& each : carried_) {
      if (each.spare < 0) continue;
      const void* const current = owners[each.current];
      const bool takes_last =
          current != owners[each.last] && (current == owners[each.spare] || count_ % 2 == 1);
      owners[each.next] = owners[takes_last ? each.last : each.spare];
    }
    for (const auto& [launcher, size] : counters_) launcher->set_counter(size, number);
    step();
    has_ended = until_ >= 0 && is_set(owners[until_], stream);
    for (const Carried& each : carried_) owners[each.current] = owners[each.next];
  }
  for (const Carried& each : carried_)
    copy(owners[each.current], owners[each.last], each.bytes, stream);
}

void Repetition::copy(void* from, void* to, std::int64_t bytes, Stream stream) const {
  if (from == to || bytes == 0) return;
  runtime_->copy_within({from, u8, Dims(bytes), {.device = device_}},
                        {to, u8, Dims(bytes), {.device = device_}}, stream);
}

bool Repetition::is_set(void* flag, Stream stream) const {
  if (device_ == Device::cpu()) return *static_cast<const std::uint8_t*>(flag) != 0;
  std::uint8_t value = 0;
  runtime_->download({flag, u8, Dims(), {.device = device_}},
                     {static_cast<void*>(&value), u8, Dims()}, stream);
  return value != 0;
}

}  // namespace kiln::runtime
