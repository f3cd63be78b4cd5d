#include "export/runtime/memory.h"

#include "runtime/freestanding/load_hooks.h"
#include "support/c_library.h"

static const size_t kHugePage = (size_t)2 << 20;

// The list only grows, so it is walked without a lock, and a fork cannot catch it half changed.
__attribute__((weak)) Scratch* kiln_scratch_1;

void* kiln_allocate(size_t bytes) {
  const size_t unit = bytes >= kHugePage ? kHugePage : kCacheLine;
  const size_t length = bytes == 0 ? unit : (bytes + unit - 1) & -unit;
  void* memory = NULL;
  if (posix_memalign(&memory, unit, length) != 0) return NULL;
  if (unit == kHugePage) madvise(memory, length, MADV_HUGEPAGE);
  return memory;
}

static bool try_take(Scratch* scratch) {
  return !__atomic_load_n(&scratch->taken, __ATOMIC_RELAXED) &&
         !__atomic_exchange_n(&scratch->taken, true, __ATOMIC_ACQUIRE);
}

static Scratch* take_any(void) {
  Scratch* first = __atomic_load_n(&kiln_scratch_1, __ATOMIC_ACQUIRE);
  for (Scratch* scratch = first; scratch != NULL; scratch = scratch->next) {
    if (try_take(scratch)) return scratch;
  }
  Scratch* fresh = kiln_allocate(sizeof(Scratch));
  if (fresh == NULL) return NULL;
  *fresh = (Scratch){.next = first, .taken = true};
  while (!__atomic_compare_exchange_n(&kiln_scratch_1, &fresh->next, fresh, false, __ATOMIC_ACQ_REL,
                                      __ATOMIC_ACQUIRE)) {
  }
  return fresh;
}

// Leaves the block with at least `bytes`, or else with nothing.
static void replace_memory(Scratch* scratch, size_t bytes) {
  free(scratch->memory);
  scratch->memory = bytes > 0 ? kiln_allocate(bytes) : NULL;
  scratch->bytes = scratch->memory != NULL ? bytes : 0;
}

Scratch* kiln_borrow_scratch(size_t bytes) {
  Scratch* scratch = take_any();
  if (scratch == NULL) return NULL;
  if (scratch->bytes < bytes) replace_memory(scratch, bytes);
  if (scratch->memory != NULL) return scratch;
  kiln_return_scratch(scratch);
  return NULL;
}

void kiln_return_scratch(Scratch* scratch) {
  __atomic_store_n(&scratch->taken, false, __ATOMIC_RELEASE);
}

// For a kernel in a shared library that is unloaded. Other kernels may still be at work.
static void free_idle_scratch(void) {
  Scratch* scratch = __atomic_load_n(&kiln_scratch_1, __ATOMIC_ACQUIRE);
  for (; scratch != NULL; scratch = scratch->next) {
    if (!try_take(scratch)) continue;
    replace_memory(scratch, 0);
    kiln_return_scratch(scratch);
  }
}
KILN_WHEN_UNLOADED(free_idle_scratch);
