// A lock-free object pool.
#pragma once

#include <atomic>
#include <memory>
#include <utility>

#include "codegen/llvm/abi.h"

namespace kiln::runtime {

/// Holds as many default-constructed Ts as were ever leased at once. Safe from any thread.
template <typename T>
class Pool {
  struct Slot {
    /// Every thread that walks the list reads this, so it stays off the line that the holder
    /// writes.
    alignas(cpu::kAlignment) std::atomic<Slot*> next = nullptr;
    alignas(cpu::kAlignment) std::atomic<bool> taken = true;
    T item;

    bool try_take() {
      return !taken.load(std::memory_order_relaxed) &&
             !taken.exchange(true, std::memory_order_acquire);
    }
  };

 public:
  class Lease {
   public:
    explicit Lease(Pool& pool) : slot_(pool.take()) {}
    ~Lease() { slot_->taken.store(false, std::memory_order_release); }
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;

    T& operator*() const { return slot_->item; }
    T* operator->() const { return &slot_->item; }

   private:
    Slot* slot_;
  };

  Pool() = default;
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() {
    for (Slot* slot = first_; slot != nullptr;) delete std::exchange(slot, slot->next.load());
  }

 private:
  Slot* take() {
    // Threads that call at the same time settle on a slot each, and then share no cache line.
    static thread_local int last_slot = 0;
    Slot* same = first_;
    for (int i = 0; i < last_slot && same != nullptr; ++i) same = same->next;
    if (same != nullptr && same->try_take()) return same;

    last_slot = 0;
    for (std::atomic<Slot*>* link = &first_;; ++last_slot) {
      Slot* slot = *link;
      if (slot == nullptr) {
        auto fresh = std::make_unique<Slot>();
        if (link->compare_exchange_strong(slot, fresh.get())) return fresh.release();
      }
      if (slot->try_take()) return slot;
      link = &slot->next;
    }
  }

  std::atomic<Slot*> first_ = nullptr;
};

}  // namespace kiln::runtime
