// What the runtime knows of its kernel. io/export/description.cpp fills these tables in, field by
// field. This file and the two that follow it, checks.h and calls.h, are both C and C++.

// The arithmetic of dsl/expr.h.
enum Operation {
  kConstant,
  kSize,
  kNegate,
  kAbsolute,
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kModulo,
  kMinimum,
  kMaximum,
  kShiftLeft,
  kShiftRight,
  kAnd,
  kOr,
  kXor,
  kNot
};

// One step of all the arithmetic on sizes. `a` and `b` are the numbers of earlier steps, except
// that `a` is the value of a constant and the number of a size. Below, a "step" is such a number.
typedef struct {
  int64_t operation, a, b;
} Step;

// When a size gets its value.
enum Moment { kWhenExported, kWhenBound, kWhenCalled };

typedef struct {
  const char* name;
  int64_t moment;
  // The constant, or else what the kernel was scheduled for.
  int64_t value;
} Size;

// An extent, which must not be above kMaxExtent.
typedef struct {
  const char* name;
  int64_t step;
} Limit;

// Where `visited` is positive, positions from `lowest` to `highest` must be within `extent`. All
// four are steps.
typedef struct {
  const char* what;
  int64_t visited, lowest, highest, extent;
} Access;

// kReplaced is an input whose storage an output reuses, and so has that output's pointer.
enum Role { kInput, kConstantInput, kReplaced, kOutput };

// In the order of the kernel's pointers: inputs, then outputs.
typedef struct {
  const char* name;
  int64_t role;
  int64_t bytes_step;
} Argument;

typedef struct {
  const char* name;
} Tensor;

typedef struct {
  const char* name;
  int64_t step_count;
  const Step* steps;
  int64_t size_count;
  const Size* sizes;
  int64_t limit_count;
  const Limit* limits;
  int64_t access_count;
  const Access* accesses;
  int64_t argument_count;
  const Argument* arguments;
  int64_t tensor_count;
  const Tensor* tensors;
} Description;

extern const Description kiln_description;
