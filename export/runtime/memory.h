// Aligned memory, and the scratch memory that all the exported kernels of a program share: one
// block for each of the most callers that have ever been at work at once.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { kCacheLine = 64 };

// Returns null if there is no memory. free() releases it.
void* kiln_allocate(size_t bytes);

typedef struct Scratch {
  struct Scratch* next;
  bool taken;
  void* memory;
  size_t bytes;
} Scratch;

// Returns null if there is no memory.
Scratch* kiln_borrow_scratch(size_t bytes);
void kiln_return_scratch(Scratch* scratch);
