// The CPU as a device for calls.h. All of the runtime is compiled for the oldest processor of its
// architecture, so it can refuse one that the kernel's own code would crash.
#include "export/runtime/cpu_features.h"
#include "export/runtime/memory.h"
#include "export/runtime/types.h"
#include "ir/size_checks.h"
#include "runtime/freestanding/call_checks.h"
#include "runtime/freestanding/load_hooks.h"
#include "runtime/freestanding/processors.h"
#include "runtime/freestanding/thread_pool.h"
#include "support/c_library.h"
#include "support/float_mode.h"

enum { kArrayAlignment = 1, kMemoryAlignment = kCacheLine };

// clang-format off: each needs those before it
#include "export/runtime/message.h"
#include "export/runtime/description.h"
#include "export/runtime/checks.h"
#include "export/runtime/calls.h"
// clang-format on

// As in codegen/llvm/abi.h.
typedef struct Context {
  void* const* arguments;
  const int64_t* strides;
  const int64_t* sizes;
  void* workspace;
  void** constants;
  int64_t threads;
  int64_t fault;
  void (*parallel_for)(struct Context* context, KilnTask task, int64_t count);
  const kiln_options* options;
  void (*poll)(struct Context* context);
} Context;

// Bits that must all be set in one of the processor's feature words.
typedef struct {
  const char* name;
  int64_t word, bits;
} Feature;

// Filled in by export/library.cpp.
typedef struct {
  const char* target;
  // The most that a call uses unless its options say otherwise.
  int64_t threads;
  int64_t feature_count;
  const Feature* features;
} Machine;
extern const Machine kiln_machine;

int64_t kiln_workspace_bytes(const Context* context);
int64_t kiln_binding_bytes(const Context* context);
int64_t kiln_constant_bytes(const Context* context, int64_t number);
void kiln_prepare(Context* context);
void kiln_run(Context* context);

// 0 until the processor has passed its check.
static int64_t default_threads;

static kiln_status check_processor(void) {
  char missing[kMessageBytes / 2] = "";
  for (int64_t n = 0; n < kiln_machine.feature_count; ++n) {
    const Feature* feature = &kiln_machine.features[n];
    if (((int64_t)kiln_feature_word((KilnFeatureWord)feature->word) & feature->bits) ==
        feature->bits)
      continue;
    const size_t used = strlen(missing);
    snprintf(missing + used, sizeof missing - used, "%s%s", used > 0 ? ", " : "", feature->name);
  }
  if (missing[0] != '\0') {
    return KILN_FAIL(KILN_ERROR_DEVICE,
                     "this kernel was exported for %s, but this machine lacks %s. Export it with "
                     "another --target",
                     kiln_machine.target, missing);
  }
  const int64_t processors = kiln_count_processors();
  __atomic_store_n(&default_threads,
                   processors < kiln_machine.threads ? processors : kiln_machine.threads,
                   __ATOMIC_RELAXED);
  return KILN_OK;
}

static kiln_status check_device(void) {
  return __atomic_load_n(&default_threads, __ATOMIC_RELAXED) != 0 ? KILN_OK : check_processor();
}

static void parallel_for(Context* context, KilnTask task, int64_t count) {
  const kiln_options* options = context->options;
  if (options->executor != NULL) {
    kiln_run_on_executor(context, task, count, context->threads, options->executor,
                         options->executor_data);
  } else {
    // A library prints no warnings, and the loop runs whether or not a thread is refused.
    (void)kiln_run_on_pool(context, task, count, context->threads);
  }
}

static void poll_caller(Context* context) {
  if (context->fault == 0 && is_interrupted(context->options)) context->fault = kInterrupted;
}

// The threads must end before a shared library that holds their code is unloaded.
KILN_WHEN_UNLOADED(kiln_stop_pool);

static Context context_of(const Call* call) {
  const int threads = call->options->threads;
  return (Context){
      .arguments = call->pointers,
      .sizes = call->sizes,
      .threads = threads != 0 ? threads : __atomic_load_n(&default_threads, __ATOMIC_RELAXED),
      .parallel_for = parallel_for,
      .options = call->options,
      .poll = poll_caller};
}

static int64_t workspace_bytes(const Call* call) {
  const Context context = context_of(call);
  return kiln_workspace_bytes(&context);
}

// The packed constants are one block: the table of their addresses, and then each in turn. Gives
// its size, and fills in the table unless `packed` is null.
static int64_t lay_out_constants(const Context* context, void* packed) {
  int64_t count = 0;
  while (kiln_constant_bytes(context, count) != 0) ++count;
  int64_t total = (count * (int64_t)sizeof(void*) + kMemoryAlignment - 1) & -kMemoryAlignment;
  for (int64_t n = 0; n < count; ++n) {
    const int64_t bytes = kiln_constant_bytes(context, n);
    if (packed != NULL) ((void**)packed)[n] = (char*)packed + total;
    if (bytes < 0 || __builtin_add_overflow(total, bytes, &total)) return -1;
  }
  return total;
}

static int64_t packed_bytes(const Call* call) {
  const Context context = context_of(call);
  return lay_out_constants(&context, NULL);
}

static kiln_status out_of_memory(int64_t bytes) {
  return KILN_FAIL(KILN_ERROR_RESOURCE, "out of memory: cannot allocate %ld bytes", bytes);
}

static kiln_status allocate(int64_t bytes, void** memory) {
  *memory = kiln_allocate((size_t)bytes);
  return *memory != NULL ? KILN_OK : out_of_memory(bytes);
}

static void deallocate(void* memory) { free(memory); }

static kiln_status copy(const Call* call, void* target, const void* source, int64_t bytes) {
  (void)call;
  memcpy(target, source, (size_t)bytes);
  return KILN_OK;
}

static void run(void (*entry)(Context*), Context* context) {
  const KilnFloatMode mode = kiln_enter_default_float_mode();
  entry(context);
  kiln_restore_float_mode(mode);
}

static kiln_status pack(const Call* call, void* packed) {
  Context context = context_of(call);
  const int64_t bytes = kiln_binding_bytes(&context);
  KILN_TRY(check_memory_size(bytes));
  if (bytes > 0) KILN_TRY(allocate(bytes, &context.workspace));
  lay_out_constants(&context, packed);
  context.constants = packed;
  run(kiln_prepare, &context);
  deallocate(context.workspace);
  return check_fault(context.fault);
}

static kiln_status compute(const Call* call, void* packed, void* workspace, int64_t bytes) {
  Scratch* scratch = NULL;
  if (workspace == NULL && bytes > 0) {
    scratch = kiln_borrow_scratch((size_t)bytes);
    if (scratch == NULL) return out_of_memory(bytes);
  }
  Context context = context_of(call);
  context.workspace = scratch != NULL ? scratch->memory : workspace;
  context.constants = packed;
  run(kiln_run, &context);
  if (scratch != NULL) kiln_return_scratch(scratch);
  return check_fault(context.fault);
}
