// What a call's options and memory must satisfy, in the JIT and in exported kernels alike. The
// checks of its sizes are in ir/size_checks.h. This file is both C and C++.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KILN_MAX_THREADS 1024
#define KILN_MAX_WORKSPACE_BYTES (INT64_C(1) << 44)

/// 0 leaves the choice to Kiln.
static inline bool kiln_is_thread_count(int threads) {
  return threads >= 0 && threads <= KILN_MAX_THREADS;
}

/// A kernel's code asks for a negative number of bytes if the count overflows.
static inline bool kiln_is_workspace_size(int64_t bytes) {
  return bytes >= 0 && bytes <= KILN_MAX_WORKSPACE_BYTES;
}

/// The length of a workspace that has room for `bytes` at a multiple of `alignment`, wherever it
/// starts.
static inline size_t kiln_padded_workspace(size_t bytes, size_t alignment) {
  return bytes == 0 ? 0 : bytes + alignment - 1;
}

/// The addresses from `begin` up to, and not including, `end`.
typedef struct {
  uintptr_t begin, end;
} KilnRange;

static inline bool kiln_ranges_meet(KilnRange a, KilnRange b) {
  return a.begin < b.end && b.begin < a.end && a.begin != a.end && b.begin != b.end;
}

/// In the place of an array's number.
enum { KILN_WORKSPACE = -1 };

/// From an array's lowest byte to the end of its highest.
typedef KilnRange (*KilnRangeOf)(const void* call, int64_t array);

/// Whether an output, or the workspace, collides with another array whose range meets its own. It
/// need not: strided views may interleave, and an output in place may be its input.
typedef bool (*KilnCollides)(const void* call, int64_t written, int64_t other);

/// Each is an error in the call's arguments.
typedef enum {
  KILN_MEMORY_FITS,
  KILN_WORKSPACE_TOO_SHORT,
  KILN_OUTPUT_OVERLAPS,
  KILN_WORKSPACE_OVERLAPS
} KilnMemoryProblem;

/// For an overlap, `written` collides with `other`.
typedef struct {
  KilnMemoryProblem problem;
  int64_t written, other;
} KilnMemoryVerdict;

static inline KilnMemoryVerdict kiln_memory_verdict(KilnMemoryProblem problem, int64_t written,
                                                    int64_t other) {
  const KilnMemoryVerdict verdict = {problem, written, other};
  return verdict;
}

/// The arrays of one call, numbered inputs first, then outputs. `call` is passed to the two
/// functions, which become inline code where the checks below do.
typedef struct {
  int64_t input_count, count;
  const void* call;
  KilnRangeOf range_of;
  KilnCollides collides;
} KilnArrays;

/// No output may overlap another array.
__attribute__((always_inline)) static inline KilnMemoryVerdict kiln_check_outputs(
    KilnArrays arrays) {
  for (int64_t output = arrays.input_count; output < arrays.count; ++output) {
    const KilnRange range = arrays.range_of(arrays.call, output);
    for (int64_t other = 0; other < output; ++other) {
      if (kiln_ranges_meet(range, arrays.range_of(arrays.call, other)) &&
          arrays.collides(arrays.call, output, other)) {
        return kiln_memory_verdict(KILN_OUTPUT_OVERLAPS, output, other);
      }
    }
  }
  return kiln_memory_verdict(KILN_MEMORY_FITS, 0, 0);
}

/// A workspace that the caller lends must be long enough, and the part that the call needs may
/// overlap no array.
__attribute__((always_inline)) static inline KilnMemoryVerdict kiln_check_workspace(
    KilnArrays arrays, uintptr_t workspace, size_t lent_bytes, size_t needed_bytes) {
  if (lent_bytes < needed_bytes)
    return kiln_memory_verdict(KILN_WORKSPACE_TOO_SHORT, KILN_WORKSPACE, 0);
  const KilnRange used = {workspace, workspace + needed_bytes};
  for (int64_t other = 0; other < arrays.count; ++other) {
    if (kiln_ranges_meet(used, arrays.range_of(arrays.call, other)) &&
        arrays.collides(arrays.call, KILN_WORKSPACE, other)) {
      return kiln_memory_verdict(KILN_WORKSPACE_OVERLAPS, KILN_WORKSPACE, other);
    }
  }
  return kiln_memory_verdict(KILN_MEMORY_FITS, 0, 0);
}
