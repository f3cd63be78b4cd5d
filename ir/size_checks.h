// What a program's sizes must satisfy, as tables, and the functions that evaluate them.
// ir/accesses.cpp makes the tables. The interpreter, the JIT and exported kernels all evaluate them
// here, so this file is both C and C++.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define KILN_MAX_EXTENT (INT64_C(1) << 40)
/// The value of a step that overflowed, and of the steps that use it.
#define KILN_OVERFLOW INT64_MIN

/// The integer arithmetic of ir/expr.h.
typedef enum {
  KILN_CONSTANT,
  KILN_SIZE,
  KILN_NEG,
  KILN_ABS,
  KILN_ADD,
  KILN_SUB,
  KILN_MUL,
  KILN_DIV,
  KILN_MOD,
  KILN_MIN,
  KILN_MAX,
  KILN_SHIFT_LEFT,
  KILN_SHIFT_RIGHT,
  KILN_BIT_AND,
  KILN_BIT_OR,
  KILN_BIT_XOR,
  KILN_BIT_NOT,
  /// Like KILN_MUL, but 0 times an overflow is 0: an empty array has no bytes, however large its
  /// other extents are.
  KILN_SCALE
} KilnOperation;

/// One instruction of a straight-line program on the sizes. `a` and `b` are the numbers of earlier
/// steps, except that `a` is the value of a constant and the number of a size.
typedef struct {
  int64_t operation, a, b;
  /// Whether it wraps around, as a position does, instead of giving KILN_OVERFLOW.
  int64_t wraps;
} KilnStep;

/// The step of an extent, which must not be above KILN_MAX_EXTENT.
typedef struct {
  int64_t extent;
} KilnLimit;

/// One dimension of a read or a write, as four steps. If `executed` is positive, the positions from
/// `lowest` to `highest` must be within `extent`.
typedef struct {
  int64_t executed, lowest, highest, extent;
} KilnAccess;

typedef enum { KILN_LESS, KILN_LESS_EQUAL, KILN_EQUAL, KILN_NOT_EQUAL } KilnRelation;

/// What the user has declared: a relation between two steps. `sizes` has bit n % 64 for each size n
/// that they depend on.
typedef struct {
  int64_t relation, left, right, sizes;
} KilnFact;

typedef struct {
  int64_t size_count;
  int64_t step_count;
  const KilnStep* steps;
  int64_t limit_count;
  const KilnLimit* limits;
  int64_t access_count;
  const KilnAccess* accesses;
  int64_t fact_count;
  const KilnFact* facts;
} KilnSizeTables;

typedef enum {
  KILN_SIZES_FIT,
  KILN_SIZE_OUT_OF_RANGE,
  KILN_EXTENT_OVERFLOWS,
  KILN_EXTENT_TOO_LARGE,
  KILN_POSITION_OVERFLOWS,
  KILN_POSITION_OUTSIDE,
  KILN_FACT_BROKEN
} KilnSizeProblem;

typedef struct {
  KilnSizeProblem problem;
  /// The number of the size, of the limit, of the access or of the fact.
  int64_t subject;
  /// The size, or the position and the extent that it is outside.
  int64_t value, extent;
} KilnSizeVerdict;

static inline KilnSizeVerdict kiln_size_verdict(KilnSizeProblem problem, int64_t subject,
                                                int64_t value, int64_t extent) {
  const KilnSizeVerdict verdict = {problem, subject, value, extent};
  return verdict;
}

/// The number that both kiln::ErrorCode and kiln_status have for a refusal.
static inline int kiln_size_error_code(KilnSizeVerdict verdict) {
  enum { kArgument = 4, kOutOfBounds = 5, kResource = 8 };
  switch (verdict.problem) {
    case KILN_SIZE_OUT_OF_RANGE: return verdict.value < 0 ? kArgument : kResource;
    case KILN_FACT_BROKEN:
    case KILN_EXTENT_OVERFLOWS: return kArgument;
    case KILN_EXTENT_TOO_LARGE: return kResource;
    default: return kOutOfBounds;
  }
}

/// Stores the result, wrapped around, and returns whether it overflowed. A unary operation ignores
/// `b`.
static inline bool kiln_operate(int64_t operation, int64_t a, int64_t b, int64_t* result) {
  switch (operation) {
    case KILN_NEG: return __builtin_mul_overflow(a, -1, result);
    case KILN_ABS: return __builtin_mul_overflow(a, a < 0 ? -1 : 1, result);
    case KILN_ADD: return __builtin_add_overflow(a, b, result);
    case KILN_SUB: return __builtin_sub_overflow(a, b, result);
    case KILN_MUL:
    case KILN_SCALE: return __builtin_mul_overflow(a, b, result);
    case KILN_SHIFT_LEFT:
      // NOLINTNEXTLINE(google-readability-casting): it is also C.
      *result = (int64_t)((uint64_t)a << (b & 63));
      return *result >> (b & 63) != a;
    // The hardware traps on the lowest value divided by -1, as it does on 0.
    case KILN_DIV:
      if (b == 0 || b == -1) return __builtin_mul_overflow(a, b, result);
      *result = a / b - (a % b != 0 && (a < 0) != (b < 0));
      break;
    case KILN_MOD:
      *result = b == 0 || b == -1 ? 0 : a % b + (a % b != 0 && (a < 0) != (b < 0) ? b : 0);
      break;
    case KILN_MIN: *result = a < b ? a : b; break;
    case KILN_MAX: *result = a > b ? a : b; break;
    case KILN_SHIFT_RIGHT: *result = a >> (b & 63); break;
    case KILN_BIT_AND: *result = a & b; break;
    case KILN_BIT_OR: *result = a | b; break;
    case KILN_BIT_XOR: *result = a ^ b; break;
    default: *result = ~a;
  }
  return false;
}

/// The value of a step whose operands have the values `a` and `b`.
static inline int64_t kiln_step_value(int64_t operation, int64_t a, int64_t b, bool wraps) {
  int64_t result = 0;
  const bool overflows = kiln_operate(operation, a, b, &result);
  if (wraps || (operation == KILN_SCALE && (a == 0 || b == 0))) return result;
  return overflows || a == KILN_OVERFLOW || b == KILN_OVERFLOW ? KILN_OVERFLOW : result;
}

static inline KilnSizeVerdict kiln_check_size(int64_t number, int64_t value) {
  const bool fits = value >= 0 && value <= KILN_MAX_EXTENT;
  return kiln_size_verdict(fits ? KILN_SIZES_FIT : KILN_SIZE_OUT_OF_RANGE, number, value, 0);
}

/// Checks each size by itself, and then stores the value of every step in `values`.
static inline KilnSizeVerdict kiln_evaluate_steps(const KilnSizeTables* tables,
                                                  const int64_t* sizes, int64_t* values) {
  for (int64_t n = 0; n < tables->size_count; ++n) {
    const KilnSizeVerdict verdict = kiln_check_size(n, sizes[n]);
    if (verdict.problem != KILN_SIZES_FIT) return verdict;
  }
  for (int64_t n = 0; n < tables->step_count; ++n) {
    const KilnStep* step = &tables->steps[n];
    if (step->operation == KILN_CONSTANT) {
      values[n] = step->a;
    } else if (step->operation == KILN_SIZE) {
      values[n] = sizes[step->a];
    } else {
      values[n] =
          kiln_step_value(step->operation, values[step->a], values[step->b], step->wraps != 0);
    }
  }
  return kiln_size_verdict(KILN_SIZES_FIT, 0, 0, 0);
}

static inline KilnSizeProblem kiln_check_extent(int64_t extent) {
  if (extent == KILN_OVERFLOW) return KILN_EXTENT_OVERFLOWS;
  return extent > KILN_MAX_EXTENT ? KILN_EXTENT_TOO_LARGE : KILN_SIZES_FIT;
}

static inline KilnSizeProblem kiln_check_positions(int64_t lowest, int64_t highest,
                                                   int64_t extent) {
  if (lowest == KILN_OVERFLOW || highest == KILN_OVERFLOW) return KILN_POSITION_OVERFLOWS;
  return lowest >= 0 && highest < extent ? KILN_SIZES_FIT : KILN_POSITION_OUTSIDE;
}

/// A size's bit in KilnFact::sizes.
static inline int64_t kiln_size_bit(int64_t size) {
  // NOLINTNEXTLINE(google-readability-casting): it is also C.
  return (int64_t)((uint64_t)1 << (size % 64));
}

/// A fact in which something overflows does not hold.
static inline bool kiln_holds(int64_t relation, int64_t left, int64_t right) {
  if (left == KILN_OVERFLOW || right == KILN_OVERFLOW) return false;
  switch (relation) {
    case KILN_LESS: return left < right;
    case KILN_LESS_EQUAL: return left <= right;
    case KILN_EQUAL: return left == right;
    default: return left != right;
  }
}

/// Checks those facts that depend on none of the sizes whose bits are in `unknown`.
static inline KilnSizeVerdict kiln_check_facts(const KilnSizeTables* tables, const int64_t* values,
                                               int64_t unknown) {
  for (int64_t n = 0; n < tables->fact_count; ++n) {
    const KilnFact* fact = &tables->facts[n];
    if ((fact->sizes & unknown) == 0 &&
        !kiln_holds(fact->relation, values[fact->left], values[fact->right])) {
      return kiln_size_verdict(KILN_FACT_BROKEN, n, 0, 0);
    }
  }
  return kiln_size_verdict(KILN_SIZES_FIT, 0, 0, 0);
}

/// Checks the facts, the limits and then the accesses, given the values of the steps.
static inline KilnSizeVerdict kiln_check_steps(const KilnSizeTables* tables,
                                               const int64_t* values) {
  const KilnSizeVerdict verdict = kiln_check_facts(tables, values, 0);
  if (verdict.problem != KILN_SIZES_FIT) return verdict;
  for (int64_t n = 0; n < tables->limit_count; ++n) {
    const KilnSizeProblem problem = kiln_check_extent(values[tables->limits[n].extent]);
    if (problem != KILN_SIZES_FIT) return kiln_size_verdict(problem, n, 0, 0);
  }
  for (int64_t n = 0; n < tables->access_count; ++n) {
    const KilnAccess* access = &tables->accesses[n];
    if (values[access->executed] <= 0) continue;
    const int64_t lowest = values[access->lowest];
    const int64_t highest = values[access->highest];
    const int64_t extent = values[access->extent];
    const KilnSizeProblem problem = kiln_check_positions(lowest, highest, extent);
    if (problem != KILN_SIZES_FIT)
      return kiln_size_verdict(problem, n, lowest < 0 ? lowest : highest, extent < 0 ? 0 : extent);
  }
  return kiln_size_verdict(KILN_SIZES_FIT, 0, 0, 0);
}
