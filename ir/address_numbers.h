// A set of addresses, for walks of a graph. Most walks are short, and allocate nothing.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace kiln {

/// Numbers the addresses that it is given, from 0. Null is not an address.
class AddressNumbers {
 public:
  AddressNumbers() = default;
  AddressNumbers(const AddressNumbers&) = delete;
  AddressNumbers& operator=(const AddressNumbers&) = delete;

  /// Returns whether it is new.
  bool add(const void* address) {
    if (2 * count_ >= slots_.size()) grow();
    Slot& slot = slots_[place_of(address)];
    if (slot.address != nullptr) return false;
    slot = {address, count_++};
    return true;
  }

  /// It must have been added.
  [[nodiscard]] std::size_t number_of(const void* address) const {
    return slots_[place_of(address)].number;
  }

 private:
  struct Slot {
    const void* address = nullptr;
    std::size_t number = 0;
  };

  [[nodiscard]] std::size_t place_of(const void* address) const {
    const std::size_t mask = slots_.size() - 1;
    std::size_t place = (reinterpret_cast<std::uintptr_t>(address) * 0x9e3779b97f4a7c15) >> 32;
    while (slots_[place & mask].address != nullptr && slots_[place & mask].address != address)
      ++place;
    return place & mask;
  }

  void grow() {
    const std::span<const Slot> old = slots_;
    const std::vector<Slot> owner = std::exchange(large_, std::vector<Slot>(4 * old.size()));
    slots_ = large_;
    for (const Slot& slot : old) {
      if (slot.address != nullptr) slots_[place_of(slot.address)] = slot;
    }
  }

  std::array<Slot, 64> small_;
  std::vector<Slot> large_;
  std::span<Slot> slots_ = small_;
  std::size_t count_ = 0;
};

}  // namespace kiln
