// What the parts of the CPU's runtime offer each other. Each library has its own copy of the code.
// Only weak symbols are shared, and the exporter makes the others private.
#pragma once

#include "system.h"
#include "types.h"

// As in jit/abi.h.
typedef struct Context Context;
typedef void (*Task)(Context* context, int64_t iteration, int64_t worker);
struct Context {
  void* const* arguments;
  const int64_t* strides;
  const int64_t* sizes;
  void* workspace;
  void* constants;
  int64_t threads;
  int64_t fault;
  void (*parallel_for)(Context* context, Task task, int64_t count);
  // The call's options.
  const kiln_options* runtime;
};

enum { kCacheLine = 64 };

// For the attributes `constructor` and `destructor`, LLVM's C interface writes the old sections
// .ctors and .dtors, which lld leaves unrun. These run before and after the program's own.
#define KILN_CALL_FROM(place, function) \
  __attribute__((section(place), used)) static void (*function##_entry)(void) = function
#define KILN_WHEN_LOADED(function) KILN_CALL_FROM(".init_array.00101", function)
#define KILN_WHEN_UNLOADED(function) KILN_CALL_FROM(".fini_array.00101", function)

// threads.c: on the options' executor, or else on the pool.
void kiln_parallel_for(Context* context, Task task, int64_t count);

// processors.c: by the affinity mask and the CPU quota.
int64_t kiln_count_processors(void);

// memory.c. These give null if there is no memory, and free() releases what the first gives.
void* kiln_allocate(size_t bytes);
typedef struct Scratch {
  struct Scratch* next;
  bool taken;
  void* memory;
  size_t bytes;
} Scratch;
Scratch* kiln_borrow_scratch(size_t bytes);
void kiln_return_scratch(Scratch* scratch);

// x86_64.c or aarch64.c. The words are numbered as in io/export/features.cpp.
uint64_t kiln_feature_word(int64_t word);
void kiln_relax(void);
// As in support/float_mode.h. The second takes what the first gave.
uint64_t kiln_enter_default_floats(void);
void kiln_leave_default_floats(uint64_t before);
extern const long kiln_futex_call;
