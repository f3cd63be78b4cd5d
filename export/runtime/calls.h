// The four functions of an exported kernel, on any device. The typed wrappers that users call put
// their pointers and sizes into the arrays of a Call, and these functions fill in the rest.

// What each device supplies, with the constants kArrayAlignment and kMemoryAlignment. Byte counts
// are negative if they overflow.
static kiln_status check_device(void);
static int64_t workspace_bytes(const Call* call);
static int64_t packed_bytes(const Call* call);
static kiln_status allocate(int64_t bytes, void** memory);
static void deallocate(void* memory);
// These two return when the work is done.
static kiln_status copy(const Call* call, void* target, const void* source, int64_t bytes);
static kiln_status pack(const Call* call, void* packed);
// With a null `workspace`, it finds `bytes` of its own.
static kiln_status compute(const Call* call, void* packed, void* workspace, int64_t bytes);

// Constant inputs that have been bound.
typedef struct {
  const Description* kernel;
  int64_t* sizes;
  void* packed;
  // Packing needs a valid set of all sizes. If none is known at binding, these copies of the inputs
  // wait for the first call.
  void** unpacked;
} Binding;

static const kiln_options kDefaultOptions = {0, NULL, 0, NULL, NULL, NULL, NULL, NULL, {NULL}};

// Fills in the sizes that the caller does not give. Without a binding, the bound ones are given.
static kiln_status begin(Call* call, const Binding* binding) {
  if (call->options == NULL) call->options = &kDefaultOptions;
  KILN_TRY(check_device());
  KILN_TRY(check_options(call->options));
  for (int64_t n = 0; n < kiln_description.size_count; ++n) {
    const Size* size = &kiln_description.sizes[n];
    if (size->binding_time == kWhenExported) call->sizes[n] = size->value;
    if (size->binding_time == kWhenBound && binding != NULL) call->sizes[n] = binding->sizes[n];
  }
  return evaluate_steps(call);
}

static bool is_constant(int64_t argument) {
  return kiln_description.arguments[argument].role == kConstantInput;
}

static kiln_status check_binding(const Binding* binding) {
  for (int64_t n = 0; n < kiln_description.argument_count; ++n) {
    if (!is_constant(n) || (binding != NULL && binding->kernel == &kiln_description)) continue;
    return KILN_FAIL(KILN_ERROR_ARGUMENT, "the constants must come from %s_bind",
                     kiln_description.name);
  }
  return KILN_OK;
}

static kiln_status begin_call(Call* call, const Binding* binding, int64_t* bytes) {
  KILN_TRY(check_binding(binding));
  KILN_TRY(begin(call, binding));
  KILN_TRY(check_steps(call));
  *bytes = workspace_bytes(call);
  return check_memory_size(*bytes);
}

// Callers that race here each pack a copy, and the first to finish keeps its own.
static kiln_status pack_into(Binding* binding, const Call* call) {
  const int64_t bytes = packed_bytes(call);
  void* packed = NULL;
  void* none = NULL;
  KILN_TRY(check_memory_size(bytes));
  KILN_TRY(allocate(bytes, &packed));
  const kiln_status status = pack(call, packed);
  if (status != KILN_OK || !__atomic_compare_exchange_n(&binding->packed, &none, packed, false,
                                                        __ATOMIC_RELEASE, __ATOMIC_ACQUIRE)) {
    deallocate(packed);
  }
  return status;
}

// Packs the constants, or else copies them until a call gives sizes that pass the checks.
static kiln_status bind_constants(Binding* binding, const Call* call) {
  int64_t unknown = 0;
  for (int64_t n = 0; n < kiln_description.size_count; ++n) {
    binding->sizes[n] = call->sizes[n];
    if (kiln_description.sizes[n].binding_time == kWhenCalled) unknown |= kiln_size_bit(n);
  }
  KILN_TRY(status_of(call, kiln_check_facts(&kiln_size_tables, call->values, unknown)));
  const kiln_status status = check_steps(call);
  if (status == KILN_OK) return pack_into(binding, call);
  if (unknown == 0) return status;
  for (int64_t n = 0; n < kiln_description.argument_count; ++n) {
    if (!is_constant(n)) continue;
    const int64_t bytes = bytes_of(call, n);
    KILN_TRY(allocate(bytes, &binding->unpacked[n]));
    if (bytes > 0) KILN_TRY(copy(call, binding->unpacked[n], call->pointers[n], bytes));
  }
  return KILN_OK;
}

void kiln_release(void* constants) {
  Binding* binding = (Binding*)constants;
  if (binding == NULL) return;
  for (int64_t n = 0; n < binding->kernel->argument_count; ++n) deallocate(binding->unpacked[n]);
  deallocate(binding->packed);
  free(binding);
}

kiln_status kiln_bind(void** constants, void** pointers, int64_t* sizes, int64_t* values,
                      const kiln_options* options) {
  if (constants == NULL) return KILN_FAIL(KILN_ERROR_ARGUMENT, "%s is a null pointer", "constants");
  *constants = NULL;
  const int64_t size_count = kiln_description.size_count;
  for (int64_t n = 0; n < size_count; ++n) {
    if (kiln_description.sizes[n].binding_time == kWhenCalled)
      sizes[n] = kiln_description.sizes[n].value;
  }
  Call call = {pointers, sizes, values, options};
  KILN_TRY(begin(&call, NULL));
  for (int64_t n = 0; n < kiln_description.argument_count; ++n) {
    if (is_constant(n)) KILN_TRY(check_array(&call, n, kArrayAlignment));
  }

  const size_t words = (size_t)(size_count + kiln_description.argument_count);
  Binding* binding = (Binding*)calloc(1, sizeof(Binding) + words * sizeof(int64_t));
  if (binding == NULL) return KILN_FAIL(KILN_ERROR_RESOURCE, "%s", "out of memory");
  binding->kernel = &kiln_description;
  binding->sizes = (int64_t*)(binding + 1);
  binding->unpacked = (void**)(binding->sizes + size_count);
  const kiln_status status = bind_constants(binding, &call);
  if (status == KILN_OK) {
    *constants = binding;
  } else {
    kiln_release(binding);
  }
  return status;
}

kiln_status kiln_query_workspace(size_t* result, const void* constants, int64_t* sizes,
                                 int64_t* values, const kiln_options* options) {
  if (result == NULL) return KILN_FAIL(KILN_ERROR_ARGUMENT, "%s is a null pointer", "bytes");
  Call call = {NULL, sizes, values, options};
  int64_t bytes = 0;
  KILN_TRY(begin_call(&call, (const Binding*)constants, &bytes));
  *result = kiln_padded_workspace((size_t)bytes, kMemoryAlignment);
  return KILN_OK;
}

kiln_status kiln_call(const void* constants, void** pointers, int64_t* sizes, int64_t* values,
                      const kiln_options* options) {
  Binding* binding = (Binding*)constants;
  Call call = {pointers, sizes, values, options};
  int64_t bytes = 0;
  KILN_TRY(begin_call(&call, binding, &bytes));

  char* workspace = bytes > 0 ? (char*)call.options->workspace : NULL;
  const size_t needed = kiln_padded_workspace((size_t)bytes, kMemoryAlignment);
  KILN_TRY(check_arrays(&call, kArrayAlignment, workspace != NULL ? needed : 0));
  if (workspace != NULL) workspace += -(uintptr_t)workspace & (kMemoryAlignment - 1);

  if (binding == NULL) return compute(&call, NULL, workspace, bytes);
  if (__atomic_load_n(&binding->packed, __ATOMIC_ACQUIRE) == NULL) {
    const Call packing = {binding->unpacked, sizes, values, call.options};
    KILN_TRY(pack_into(binding, &packing));
  }
  return compute(&call, binding->packed, workspace, bytes);
}
