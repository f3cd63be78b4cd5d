// A GPU as a device for calls.h. Everything goes to the calling thread's current GPU.

// What kernels' parameters point into.
struct Addresses {
  void* workspace;
  void* constants;
  void* fault;
  // Every scalar lies on the GPU, so this stays 0.
  uint64_t by_value;
};

// While this lives, allocating, freeing and waiting do not invalidate a graph capture that is under
// way on another stream.
struct RelaxedCapture {
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  RelaxedCapture() { cudaThreadExchangeStreamCaptureMode(&mode); }
  ~RelaxedCapture() { cudaThreadExchangeStreamCaptureMode(&mode); }
};

// The general code, or a variant for one class of sizes. Its kernels raise the flag only if
// kCanFault is set.
struct Version {
  int64_t workspace_step;
  int64_t binding_step;
  int64_t packed_step;
  kiln_status (*launch_binding)(const Call* call, Addresses* addresses);
  kiln_status (*launch_call)(const Call* call, Addresses* addresses);
};

// It comes last in the file.
static const Version& version_for(const Call* call);

inline bool is_in_class(int64_t size, int64_t least, int64_t most, int64_t multiple) {
  return least <= size && size <= most && size % multiple == 0;
}

static kiln_status checked(cudaError_t error, const char* action) {
  if (error == cudaSuccess) return KILN_OK;
  return KILN_FAIL(error == cudaErrorMemoryAllocation ? KILN_ERROR_RESOURCE : KILN_ERROR_DEVICE,
                   "cannot %s: %s", action, cudaGetErrorString(error));
}

static cudaStream_t stream_of(const Call* call) { return (cudaStream_t)call->options->stream; }

static kiln_status wait_for(const Call* call) {
  const RelaxedCapture relaxed;
  return checked(cudaStreamSynchronize(stream_of(call)), "wait for the stream");
}

template <typename Kernel>
static kiln_status launch(const Call* call, Kernel* kernel, int64_t blocks_step, int threads,
                          int shared_bytes, void** parameters) {
  const int64_t blocks = call->values[blocks_step];
  if (blocks == KILN_OVERFLOW || blocks > INT32_MAX) {
    return KILN_FAIL(KILN_ERROR_RESOURCE, "%s", "these sizes need more blocks than a grid holds");
  }
  if (blocks <= 0) return KILN_OK;
  // The 48 KB that need no opting into count static memory too, so any amount may pass them.
  if (shared_bytes > 0) {
    KILN_TRY(
        checked(cudaFuncSetAttribute((const void*)kernel,
                                     cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes),
                "give a kernel its shared memory"));
  }
  return checked(cudaLaunchKernel((const void*)kernel, dim3((unsigned)blocks), dim3(threads),
                                  parameters, shared_bytes, stream_of(call)),
                 "launch a kernel");
}

// A GPU that cannot run the kernels refuses their launch.
static kiln_status check_device(void) { return KILN_OK; }

static int64_t count_at(const Call* call, int64_t step) {
  const int64_t count = call->values[step];
  return count == KILN_OVERFLOW ? -1 : count < 0 ? 0 : count;
}

// The fault flag goes first.
static const int64_t kFlagBytes = kCanFault ? kMemoryAlignment : 0;

static int64_t workspace_bytes(const Call* call) {
  const int64_t bytes = count_at(call, version_for(call).workspace_step);
  return bytes < 0 ? bytes : kiln_step_value(KILN_ADD, bytes, kFlagBytes, false);
}

static int64_t packed_bytes(const Call* call) {
  return count_at(call, version_for(call).packed_step);
}

static kiln_status allocate(int64_t bytes, void** memory) {
  const RelaxedCapture relaxed;
  return checked(cudaMalloc(memory, bytes > 0 ? bytes : 1), "allocate memory on the GPU");
}

static void deallocate(void* memory) {
  const RelaxedCapture relaxed;
  if (memory != NULL) cudaFree(memory);
}

static kiln_status copy(const Call* call, void* target, const void* source, int64_t bytes) {
  const RelaxedCapture relaxed;
  KILN_TRY(checked(cudaMemcpyAsync(target, source, bytes, cudaMemcpyDefault, stream_of(call)),
                   "copy from the GPU's memory"));
  return wait_for(call);
}

// If a kernel can fault, the workspace starts with the flag, and this waits to read it.
static kiln_status launch_in(const Call* call, kiln_status (*launch_all)(const Call*, Addresses*),
                             void* packed, void* workspace) {
  Addresses addresses = {(char*)workspace + kFlagBytes, packed, workspace, 0};
  if (!kCanFault) return launch_all(call, &addresses);
  int fault = 0;
  KILN_TRY(checked(cudaMemsetAsync(addresses.fault, 0, sizeof fault, stream_of(call)),
                   "clear the fault flag"));
  KILN_TRY(launch_all(call, &addresses));
  KILN_TRY(copy(call, &fault, addresses.fault, sizeof fault));
  return check_fault(fault);
}

static kiln_status pack(const Call* call, void* packed) {
  const int64_t bytes = count_at(call, version_for(call).binding_step);
  void* workspace = NULL;
  KILN_TRY(check_memory_size(bytes));
  KILN_TRY(allocate(bytes + kFlagBytes, &workspace));
  kiln_status status = launch_in(call, version_for(call).launch_binding, packed, workspace);
  if (status == KILN_OK) status = wait_for(call);
  deallocate(workspace);
  return status;
}

// A GPU's default pool gives its memory back at every wait. This one keeps it for the next call.
static kiln_status find_pool(cudaMemPool_t* pool) {
  int gpu = 0;
  KILN_TRY(checked(cudaGetDevice(&gpu), "find the current GPU"));
  if (gpu >= (int)(sizeof kiln_gpu_pools_1 / sizeof(cudaMemPool_t))) {
    return checked(cudaDeviceGetDefaultMemPool(pool, gpu), "find a memory pool");
  }
  *pool = __atomic_load_n(&kiln_gpu_pools_1[gpu], __ATOMIC_ACQUIRE);
  if (*pool != NULL) return KILN_OK;

  cudaMemPoolProps properties = {};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.location.id = gpu;
  cudaMemPool_t fresh = NULL;
  uint64_t kept = UINT64_MAX;
  KILN_TRY(checked(cudaMemPoolCreate(&fresh, &properties), "create a memory pool"));
  cudaMemPoolSetAttribute(fresh, cudaMemPoolAttrReleaseThreshold, &kept);
  if (__atomic_compare_exchange_n(&kiln_gpu_pools_1[gpu], pool, fresh, false, __ATOMIC_ACQ_REL,
                                  __ATOMIC_ACQUIRE)) {
    *pool = fresh;
  } else {
    cudaMemPoolDestroy(fresh);
  }
  return KILN_OK;
}

static kiln_status compute(const Call* call, void* packed, void* workspace, int64_t bytes) {
  if (kCanFault || kHasUntil) {
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    KILN_TRY(checked(cudaStreamIsCapturing(stream_of(call), &capture), "use the stream"));
    if (capture != cudaStreamCaptureStatusNone) {
      return KILN_FAIL(KILN_ERROR_ARGUMENT, "%s",
                       kCanFault ? "a kernel that checks positions as it runs cannot be captured in a graph"
                                 : "a kernel whose loop has an `until` cannot be captured in a graph");
    }
  }
  if (workspace != NULL || bytes == 0) return launch_in(call, version_for(call).launch_call, packed, workspace);

  const RelaxedCapture relaxed;
  cudaMemPool_t pool = NULL;
  KILN_TRY(find_pool(&pool));
  KILN_TRY(checked(cudaMallocFromPoolAsync(&workspace, bytes, pool, stream_of(call)),
                   "allocate the workspace"));
  const kiln_status status = launch_in(call, version_for(call).launch_call, packed, workspace);
  cudaFreeAsync(workspace, stream_of(call));
  return status;
}
