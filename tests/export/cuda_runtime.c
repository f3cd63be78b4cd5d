// As much of CUDA's runtime as an exported .cu file uses, over the driver API. NVIDIA's own runtime
// needs the driver's private tables, which the simulated GPU does not have.
#define _GNU_SOURCE
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <stdlib.h>
#include <string.h>

static struct {
  const void* stub;
  CUfunction function;
} kernels[256];
static int kernel_count;

static void require(CUresult result) {
  if (result != CUDA_SUCCESS) abort();
}

// The two APIs number their errors alike.
static cudaError_t status(CUresult result) { return (cudaError_t)result; }

// nvcc's code calls these before main(). The image must hold PTX that is not compressed.
void** __cudaRegisterFatBinary(void* wrapper) {
  CUcontext context = NULL;
  require(cuInit(0));
  require(cuDevicePrimaryCtxRetain(&context, 0));
  require(cuCtxSetCurrent(context));
  const char* image = ((const char**)wrapper)[1];
  const char* ptx = memmem(image, 16 + ((const size_t*)image)[1], ".version", strlen(".version"));
  CUmodule module = NULL;
  require(cuModuleLoadData(&module, ptx));
  return (void**)module;
}

void __cudaRegisterFunction(void** module, const void* stub, const char* name) {
  kernels[kernel_count].stub = stub;
  require(cuModuleGetFunction(&kernels[kernel_count++].function, (CUmodule)module, name));
}

void __cudaRegisterFatBinaryEnd(void) {}
void __cudaUnregisterFatBinary(void) {}

// Only <<<...>>> and managed memory use these.
void __cudaPopCallConfiguration(void) { abort(); }
void __cudaGetKernel(void) { abort(); }
void __cudaLaunchKernel(void) { abort(); }
void __cudaInitModule(void) { abort(); }

static CUfunction function_of(const void* stub) {
  for (int n = 0; n < kernel_count; ++n) {
    if (kernels[n].stub == stub) return kernels[n].function;
  }
  abort();
}

cudaError_t cudaLaunchKernel(const void* stub, dim3 grid, dim3 block, void** parameters,
                             size_t shared_bytes, cudaStream_t stream) {
  return status(cuLaunchKernel(function_of(stub), grid.x, grid.y, grid.z, block.x, block.y, block.z,
                               (unsigned)shared_bytes, stream, parameters, NULL));
}

cudaError_t cudaFuncSetAttribute(const void* stub, enum cudaFuncAttribute attribute, int value) {
  return status(cuFuncSetAttribute(function_of(stub), (CUfunction_attribute)attribute, value));
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes* attributes, const void* stub) {
  return status(cuFuncGetAttribute(&attributes->maxThreadsPerBlock,
                                   CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function_of(stub)));
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned version,
                                             unsigned long long flags,
                                             enum cudaDriverEntryPointQueryResult* result) {
  return status(cuGetProcAddress(name, function, (int)version, flags,
                                 (CUdriverProcAddressQueryResult*)result));
}

const char* cudaGetErrorString(cudaError_t error) {
  const char* text = "unknown";
  cuGetErrorString((CUresult)error, &text);
  return text;
}

cudaError_t cudaGetDevice(int* gpu) { return status(cuCtxGetDevice(gpu)); }
cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return status(cuStreamSynchronize(stream));
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus* capture) {
  return status(cuStreamIsCapturing(stream, (CUstreamCaptureStatus*)capture));
}

cudaError_t cudaThreadExchangeStreamCaptureMode(enum cudaStreamCaptureMode* mode) {
  return status(cuThreadExchangeStreamCaptureMode((CUstreamCaptureMode*)mode));
}

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  return status(cuMemAlloc((CUdeviceptr*)memory, bytes));
}

cudaError_t cudaFree(void* memory) { return status(cuMemFree((CUdeviceptr)memory)); }

cudaError_t cudaMemcpy(void* target, const void* source, size_t bytes, enum cudaMemcpyKind kind) {
  return status(cuMemcpy((CUdeviceptr)target, (CUdeviceptr)source, bytes));
}

cudaError_t cudaMemcpyAsync(void* target, const void* source, size_t bytes,
                            enum cudaMemcpyKind kind, cudaStream_t stream) {
  return status(cuMemcpyAsync((CUdeviceptr)target, (CUdeviceptr)source, bytes, stream));
}

cudaError_t cudaMemsetAsync(void* target, int value, size_t bytes, cudaStream_t stream) {
  return status(cuMemsetD8Async((CUdeviceptr)target, (unsigned char)value, bytes, stream));
}

// Pools are only names here.
cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const struct cudaMemPoolProps* properties) {
  *pool = (cudaMemPool_t)kernels;
  return cudaSuccess;
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, enum cudaMemPoolAttr attribute,
                                    void* value) {
  return cudaSuccess;
}
cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool) { return cudaSuccess; }
cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int gpu) { abort(); }

cudaError_t cudaMallocFromPoolAsync(void** memory, size_t bytes, cudaMemPool_t pool,
                                    cudaStream_t stream) {
  return pool != NULL ? cudaMalloc(memory, bytes) : cudaErrorInvalidValue;
}

cudaError_t cudaFreeAsync(void* memory, cudaStream_t stream) { return cudaFree(memory); }
