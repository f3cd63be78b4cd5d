// What must hold before a kernel's code may run: jit/sizes.cpp and jit/call.cpp, for dense arrays.

enum { kMaxThreads = 1024, kMessageBytes = 512 };
static const int64_t kMaxExtent = INT64_C(1) << 40;
// The value of a step that overflowed, and of those that use it.
static const int64_t kOverflow = INT64_MIN;

// Leaves a message for kiln_last_error(), and is `status`.
#define KILN_FAIL(status, format, ...)                                                           \
  (snprintf(kiln_message_1(), kMessageBytes, "%s: " format, kiln_description.name, __VA_ARGS__), \
   (status))

#define KILN_TRY(call)                      \
  do {                                      \
    const kiln_status failure = (call);     \
    if (failure != KILN_OK) return failure; \
  } while (0)

static int64_t arithmetic(int64_t operation, int64_t a, int64_t b) {
  // An empty array has no bytes, however large its other extents are.
  if (operation == kMultiply && (a == 0 || b == 0)) return 0;
  if (a == kOverflow || b == kOverflow) return kOverflow;
  int64_t result = 0;
  switch (operation) {
    case kNegate: return -a;
    case kAbsolute: return a < 0 ? -a : a;
    case kAdd: return __builtin_add_overflow(a, b, &result) ? kOverflow : result;
    case kSubtract: return __builtin_sub_overflow(a, b, &result) ? kOverflow : result;
    case kMultiply: return __builtin_mul_overflow(a, b, &result) ? kOverflow : result;
    case kDivide: return b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0));
    case kModulo: return b == 0 ? 0 : a % b + (a % b != 0 && (a < 0) != (b < 0) ? b : 0);
    case kMinimum: return a < b ? a : b;
    case kMaximum: return a > b ? a : b;
    case kShiftLeft:
      result = (int64_t)((uint64_t)a << (b & 63));
      return result >> (b & 63) == a ? result : kOverflow;
    case kShiftRight: return a >> (b & 63);
    case kAnd: return a & b;
    case kOr: return a | b;
    case kXor: return a ^ b;
    default: return ~a;
  }
}

// Checks each size by itself, and works out the value of every step.
static kiln_status evaluate(const int64_t* sizes, int64_t* values) {
  for (int64_t n = 0; n < kiln_description.size_count; ++n) {
    if (sizes[n] >= 0 && sizes[n] <= kMaxExtent) continue;
    return KILN_FAIL(sizes[n] < 0 ? KILN_ERROR_ARGUMENT : KILN_ERROR_RESOURCE,
                     "size %s is %ld, but a size must be from 0 to %ld",
                     kiln_description.sizes[n].name, sizes[n], kMaxExtent);
  }
  for (int64_t n = 0; n < kiln_description.step_count; ++n) {
    const Step* step = &kiln_description.steps[n];
    if (step->operation == kConstant) {
      values[n] = step->a;
    } else if (step->operation == kSize) {
      values[n] = sizes[step->a];
    } else {
      values[n] = arithmetic(step->operation, values[step->a], values[step->b]);
    }
  }
  return KILN_OK;
}

// The code has no checks of its own for the positions that are checked here.
static kiln_status check_extents(const int64_t* values) {
  for (int64_t n = 0; n < kiln_description.limit_count; ++n) {
    const Limit* limit = &kiln_description.limits[n];
    if (values[limit->step] != kOverflow && values[limit->step] <= kMaxExtent) continue;
    return KILN_FAIL(KILN_ERROR_RESOURCE, "%s is above the limit of %ld with these sizes",
                     limit->name, kMaxExtent);
  }
  for (int64_t n = 0; n < kiln_description.access_count; ++n) {
    const Access* access = &kiln_description.accesses[n];
    const int64_t lowest = values[access->lowest];
    const int64_t highest = values[access->highest];
    const int64_t extent = values[access->extent];
    if (values[access->visited] <= 0) continue;
    if (lowest == kOverflow || highest == kOverflow) {
      return KILN_FAIL(KILN_ERROR_OUT_OF_BOUNDS, "%s, the position overflows", access->what);
    }
    if (lowest >= 0 && highest < extent) continue;
    return KILN_FAIL(KILN_ERROR_OUT_OF_BOUNDS, "%s, the position reaches %ld and the extent is %ld",
                     access->what, lowest < 0 ? lowest : highest, extent < 0 ? 0 : extent);
  }
  return KILN_OK;
}

static kiln_status check_options(const kiln_options* options) {
  if (options->threads < 0 || options->threads > kMaxThreads) {
    return KILN_FAIL(KILN_ERROR_ARGUMENT,
                     "the thread count is %d, but must be from 1 to %d, or 0 to choose",
                     options->threads, (int)kMaxThreads);
  }
  for (size_t n = 0; n < sizeof options->reserved / sizeof(void*); ++n) {
    if (options->reserved[n] == NULL) continue;
    return KILN_FAIL(KILN_ERROR_ARGUMENT, "%s", "the options' reserved fields must be zero");
  }
  return KILN_OK;
}

static int64_t bytes_of(int64_t argument, const int64_t* values) {
  return values[kiln_description.arguments[argument].bytes_step];
}

// `alignment` is a power of two.
static kiln_status check_array(int64_t argument, const void* pointer, const int64_t* values,
                               uintptr_t alignment) {
  const char* name = kiln_description.arguments[argument].name;
  const int64_t bytes = bytes_of(argument, values);
  if (bytes == 0) return KILN_OK;
  if (bytes == kOverflow || bytes > INT64_C(1) << 56) {
    return KILN_FAIL(KILN_ERROR_RESOURCE, "%s is larger than any memory with these sizes", name);
  }
  if (pointer == NULL) return KILN_FAIL(KILN_ERROR_ARGUMENT, "%s is a null pointer", name);
  if (((uintptr_t)pointer & (alignment - 1)) == 0) return KILN_OK;
  return KILN_FAIL(KILN_ERROR_ARGUMENT, "%s must start at a multiple of %d bytes", name,
                   (int)alignment);
}

static bool overlap(const void* a, int64_t a_bytes, const void* b, int64_t b_bytes) {
  return a_bytes > 0 && b_bytes > 0 && (uintptr_t)a < (uintptr_t)b + (uintptr_t)b_bytes &&
         (uintptr_t)b < (uintptr_t)a + (uintptr_t)a_bytes;
}

// For the arrays of a call, and the part of the caller's workspace that it would use.
static kiln_status check_arrays(void* const* pointers, const int64_t* values, uintptr_t alignment,
                                const void* workspace, int64_t workspace_bytes) {
  const Argument* arguments = kiln_description.arguments;
  for (int64_t n = 0; n < kiln_description.argument_count; ++n) {
    if (arguments[n].role != kInput && arguments[n].role != kOutput) continue;
    KILN_TRY(check_array(n, pointers[n], values, alignment));
    if (overlap(pointers[n], bytes_of(n, values), workspace, workspace_bytes)) {
      return KILN_FAIL(KILN_ERROR_ARGUMENT, "the workspace overlaps %s", arguments[n].name);
    }
    for (int64_t other = 0; arguments[n].role == kOutput && other < n; ++other) {
      const int64_t role = arguments[other].role;
      if ((role == kInput || role == kOutput) &&
          overlap(pointers[n], bytes_of(n, values), pointers[other], bytes_of(other, values))) {
        return KILN_FAIL(KILN_ERROR_ARGUMENT, "output %s overlaps %s %s", arguments[n].name,
                         role == kInput ? "input" : "output", arguments[other].name);
      }
    }
  }
  return KILN_OK;
}

// `fault` is what the kernel's code left in its flag.
static kiln_status check_fault(int64_t fault) {
  if (fault == 0) return KILN_OK;
  return KILN_FAIL(KILN_ERROR_OUT_OF_BOUNDS, "a position that the kernel computed is outside %s",
                   kiln_description.tensors[fault - 1].name);
}
