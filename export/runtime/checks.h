// Checking a call on dense arrays. The rules are those of ir/size_checks.h and
// runtime/freestanding/call_checks.h; this file turns their verdicts into statuses and messages.

enum { kMessageBytes = 512 };

// Leaves a message for kiln_last_error(), and evaluates to `status`.
#define KILN_FAIL(status, format, ...)                                                           \
  (snprintf(kiln_message_1(), kMessageBytes, "%s: " format, kiln_description.name, __VA_ARGS__), \
   (status))

#define KILN_TRY(call)                      \
  do {                                      \
    const kiln_status failure = (call);     \
    if (failure != KILN_OK) return failure; \
  } while (0)

// The arguments of one call. Each array has an entry for every argument, size or step.
typedef struct {
  void** pointers;
  int64_t* sizes;
  int64_t* values;
  const kiln_options* options;
} Call;

// Adds the values of a fact's sizes to the message.
static void add_values(const Call* call, const KilnFact* fact) {
  const char* joint = ", but";
  for (int64_t n = 0; n < kiln_description.size_count; ++n) {
    if ((fact->sizes & kiln_size_bit(n)) == 0) continue;
    const size_t length = strlen(kiln_message_1());
    snprintf(kiln_message_1() + length, kMessageBytes - length, "%s %s is %ld", joint,
             kiln_description.sizes[n].name, call->sizes[n]);
    joint = " and";
  }
}

static kiln_status status_of(const Call* call, KilnSizeVerdict verdict) {
  if (verdict.problem == KILN_SIZES_FIT) return KILN_OK;
  const kiln_status status = (kiln_status)kiln_size_error_code(verdict);
  const int64_t n = verdict.subject;
  switch (verdict.problem) {
    case KILN_FACT_BROKEN:
      (void)KILN_FAIL(status, "%s", kiln_description.facts[n].text);
      add_values(call, &kiln_size_tables.facts[n]);
      return status;
    case KILN_SIZE_OUT_OF_RANGE:
      return KILN_FAIL(status, "size %s is %ld, but a size must be from 0 to %ld",
                       kiln_description.sizes[n].name, verdict.value, KILN_MAX_EXTENT);
    case KILN_EXTENT_OVERFLOWS:
      return KILN_FAIL(status, "the sizes are too large: %s overflows i64",
                       kiln_description.limits[n].text);
    case KILN_EXTENT_TOO_LARGE:
      return KILN_FAIL(status, "%s is above the limit of %ld with these sizes",
                       kiln_description.limits[n].text, KILN_MAX_EXTENT);
    case KILN_POSITION_OVERFLOWS:
      return KILN_FAIL(status, "%s, the position overflows i64", kiln_description.accesses[n].text);
    default:
      return KILN_FAIL(status, "%s, the position reaches %ld and the extent is %ld",
                       kiln_description.accesses[n].text, verdict.value, verdict.extent);
  }
}

// Checks each size by itself, and fills in the call's values.
static kiln_status evaluate_steps(const Call* call) {
  return status_of(call, kiln_evaluate_steps(&kiln_size_tables, call->sizes, call->values));
}

static kiln_status check_steps(const Call* call) {
  return status_of(call, kiln_check_steps(&kiln_size_tables, call->values));
}

static kiln_status check_options(const kiln_options* options) {
  if (!kiln_is_thread_count(options->threads)) {
    return KILN_FAIL(KILN_ERROR_ARGUMENT,
                     "the thread count is %d, but must be from 1 to %d, or 0 to choose",
                     options->threads, KILN_MAX_THREADS);
  }
  for (size_t n = 0; n < sizeof options->reserved / sizeof(void*); ++n) {
    if (options->reserved[n] == NULL) continue;
    return KILN_FAIL(KILN_ERROR_ARGUMENT, "%s", "the options' reserved fields must be zero");
  }
  return KILN_OK;
}

static kiln_status check_memory_size(int64_t bytes) {
  if (kiln_is_workspace_size(bytes)) return KILN_OK;
  return KILN_FAIL(KILN_ERROR_RESOURCE, "these sizes need more memory than the limit of %ld TiB",
                   KILN_MAX_WORKSPACE_BYTES >> 40);
}

static int64_t bytes_of(const Call* call, int64_t argument) {
  return call->values[kiln_description.arguments[argument].bytes_step];
}

// What the JIT's callers learn when they make a Buffer. `alignment` is a power of two.
static kiln_status check_array(const Call* call, int64_t argument, uintptr_t alignment) {
  const char* name = kiln_description.arguments[argument].name;
  const void* pointer = call->pointers[argument];
  const int64_t bytes = bytes_of(call, argument);
  if (bytes == 0) return KILN_OK;
  if (bytes == KILN_OVERFLOW || bytes > INT64_C(1) << 56) {
    return KILN_FAIL(KILN_ERROR_RESOURCE, "%s is larger than any memory with these sizes", name);
  }
  if (pointer == NULL) return KILN_FAIL(KILN_ERROR_ARGUMENT, "%s is a null pointer", name);
  if (((uintptr_t)pointer & (alignment - 1)) == 0) return KILN_OK;
  return KILN_FAIL(KILN_ERROR_ARGUMENT, "%s must start at a multiple of %d bytes", name,
                   (int)alignment);
}

// Constant inputs were copied when they were bound, and an output stands for the input that it
// overwrites.
static bool is_passed(int64_t argument) {
  const int64_t role = kiln_description.arguments[argument].role;
  return role == kInput || role == kOutput;
}

static KilnRange range_of(const void* call, int64_t argument) {
  const uintptr_t begin = (uintptr_t)((const Call*)call)->pointers[argument];
  const int64_t bytes = is_passed(argument) ? bytes_of((const Call*)call, argument) : 0;
  const KilnRange range = {begin, begin + (uintptr_t)bytes};
  return range;
}

// Dense arrays fill their ranges.
static bool collides(const void* call, int64_t written, int64_t other) {
  (void)call, (void)written, (void)other;
  return true;
}

// `workspace_bytes` is what the call needs of the options' workspace, or 0 if they have none.
static kiln_status check_arrays(const Call* call, uintptr_t alignment, size_t workspace_bytes) {
  const Argument* arguments = kiln_description.arguments;
  for (int64_t n = 0; n < kiln_description.argument_count; ++n) {
    if (is_passed(n)) KILN_TRY(check_array(call, n, alignment));
  }
  const kiln_options* options = call->options;
  const KilnArrays arrays = {kiln_description.input_count, kiln_description.argument_count, call,
                             range_of, collides};
  KilnMemoryVerdict verdict = kiln_check_outputs(arrays);
  if (verdict.problem == KILN_MEMORY_FITS && workspace_bytes > 0) {
    verdict = kiln_check_workspace(arrays, (uintptr_t)options->workspace, options->workspace_bytes,
                                   workspace_bytes);
  }
  switch (verdict.problem) {
    case KILN_WORKSPACE_TOO_SHORT:
      return KILN_FAIL(KILN_ERROR_ARGUMENT, "the workspace has %zu bytes, but the call needs %zu",
                       options->workspace_bytes, workspace_bytes);
    case KILN_OUTPUT_OVERLAPS:
      return KILN_FAIL(
          KILN_ERROR_ARGUMENT, "output %s overlaps %s %s", arguments[verdict.written].name,
          verdict.other < arrays.input_count ? "input" : "output", arguments[verdict.other].name);
    case KILN_WORKSPACE_OVERLAPS:
      return KILN_FAIL(KILN_ERROR_ARGUMENT, "the workspace overlaps %s",
                       arguments[verdict.other].name);
    default: return KILN_OK;
  }
}

// A value of the flag that is no tensor's.
enum { kInterrupted = -1 };

static inline bool is_interrupted(const kiln_options* options) {
  return options->interrupted != NULL && options->interrupted(options->interrupted_data) != 0;
}

// `fault` is what the kernel's code left in its flag.
static kiln_status check_fault(int64_t fault) {
  if (fault == 0) return KILN_OK;
  if (fault == kInterrupted)
    return KILN_FAIL(KILN_ERROR_INTERRUPTED, "%s", "a loop was interrupted");
  return KILN_FAIL(KILN_ERROR_OUT_OF_BOUNDS, "a position that the kernel computed is outside %s",
                   kiln_description.tensors[fault - 1].text);
}
