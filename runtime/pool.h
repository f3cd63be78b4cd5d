// Objects that callers borrow one at a time, without a lock.
#pragma once

#include <atomic>
#include <memory>
#include <utility>

#include "codegen/llvm/abi.h"

namespace kiln::runtime {

/// Holds as many default-constructed Ts as were ever borrowed at once. Safe from any thread.
template <typename T>
class Pool {
  struct Slot {
    /// Read by everyone who passes, so it stays off the line that the borrower writes.
    alignas(cpu::kAlignment) std::atomic<Slot*> next = nullptr;
    alignas(cpu::kAlignment) std::atomic<bool> taken = true;
    T item;

    bool try_take() {
      return !taken.load(std::memory_order_relaxed) &&
             !taken.exchange(true, std::memory_order_acquire);
    }
  };

 public:
  class Loan {
   public:
    explicit Loan(Pool& pool) : slot_(pool.take()) {}
    ~Loan() { slot_->taken.store(false, std::memory_order_release); }
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;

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
    static thread_local int habit = 0;
    Slot* usual = first_;
    for (int i = 0; i < habit && usual != nullptr; ++i) usual = usual->next;
    if (usual != nullptr && usual->try_take()) return usual;

    habit = 0;
    for (std::atomic<Slot*>* link = &first_;; ++habit) {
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
