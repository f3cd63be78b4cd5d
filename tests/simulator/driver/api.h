// The part of the CUDA driver's binary interface that the simulator has.
#pragma once

#include <cstddef>
#include <cstdint>

#include "tests/simulator/status.h"

namespace simulator {

// Contexts, modules, functions, streams, events, graphs and nodes.
using Handle = uintptr_t;
using DevicePointer = uint64_t;

constexpr Handle kLegacyStream = 1;
constexpr Handle kPerThreadStream = 2;
constexpr unsigned kNonBlockingStream = 1;
constexpr unsigned kUntimedEvent = 2;
constexpr int kGlobalCapture = 0;
constexpr int kThreadLocalCapture = 1;
constexpr int kRelaxedCapture = 2;
constexpr int kDynamicSharedLimit = 8;  // A function's attribute.

// The second version of this has two more fields, which matter only if `function` is null.
struct KernelNode {
  Handle function;
  unsigned grid[3];
  unsigned block[3];
  unsigned shared_bytes;
  void** parameters;
  void** extra;
};

#pragma GCC visibility push(default)
extern "C" {

Status cuInit(unsigned flags);
Status cuDriverGetVersion(int* version);
Status cuGetErrorName(int status, const char** name);
Status cuGetErrorString(int status, const char** text);
Status cuGetProcAddress(const char* name, void** function, int version, uint64_t flags);
Status cuGetProcAddress_v2(const char* name, void** function, int version, uint64_t flags,
                           int* outcome);

Status cuDeviceGetCount(int* count);
Status cuDeviceGet(int* device, int ordinal);
Status cuDeviceGetName(char* name, int size, int device);
Status cuDeviceGetAttribute(int* value, int attribute, int device);
Status cuDeviceTotalMem_v2(size_t* bytes, int device);
Status cuDevicePrimaryCtxRetain(Handle* context, int device);
Status cuDevicePrimaryCtxRelease_v2(int device);
Status cuCtxPushCurrent_v2(Handle context);
Status cuCtxPopCurrent_v2(Handle* context);
Status cuCtxSetCurrent(Handle context);
Status cuCtxGetCurrent(Handle* context);
Status cuCtxGetDevice(int* device);
Status cuCtxSynchronize();
Status cuCtxSynchronize_v2(Handle context);

Status cuModuleLoadData(Handle* module, const void* image);
Status cuModuleLoadDataEx(Handle* module, const void* image, unsigned count, int* options,
                          void** values);
Status cuModuleUnload(Handle module);
Status cuModuleGetFunction(Handle* function, Handle module, const char* name);
Status cuFuncGetAttribute(int* value, int attribute, Handle function);
Status cuFuncSetAttribute(Handle function, int attribute, int value);
Status cuLaunchKernel(Handle function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                      unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                      Handle stream, void** parameters, void** extra);

Status cuMemGetInfo_v2(size_t* free, size_t* total);
Status cuMemAlloc_v2(DevicePointer* pointer, size_t size);
Status cuMemFree_v2(DevicePointer pointer);
Status cuMemAllocHost_v2(void** pointer, size_t size);
Status cuMemHostAlloc(void** pointer, size_t size, unsigned flags);
Status cuMemFreeHost(void* pointer);
Status cuMemGetAddressRange_v2(DevicePointer* start, size_t* size, DevicePointer pointer);
Status cuPointerGetAttribute(void* value, int attribute, DevicePointer pointer);
Status cuMemcpy(DevicePointer to, DevicePointer from, size_t size);
Status cuMemcpyHtoD_v2(DevicePointer to, const void* from, size_t size);
Status cuMemcpyDtoH_v2(void* to, DevicePointer from, size_t size);
Status cuMemcpyDtoD_v2(DevicePointer to, DevicePointer from, size_t size);
Status cuMemcpyAsync(DevicePointer to, DevicePointer from, size_t size, Handle stream);
Status cuMemcpyHtoDAsync_v2(DevicePointer to, const void* from, size_t size, Handle stream);
Status cuMemcpyDtoHAsync_v2(void* to, DevicePointer from, size_t size, Handle stream);
Status cuMemcpyDtoDAsync_v2(DevicePointer to, DevicePointer from, size_t size, Handle stream);
Status cuMemsetD8_v2(DevicePointer to, uint8_t value, size_t count);
Status cuMemsetD16_v2(DevicePointer to, uint16_t value, size_t count);
Status cuMemsetD32_v2(DevicePointer to, uint32_t value, size_t count);
Status cuMemsetD8Async(DevicePointer to, uint8_t value, size_t count, Handle stream);
Status cuMemsetD16Async(DevicePointer to, uint16_t value, size_t count, Handle stream);
Status cuMemsetD32Async(DevicePointer to, uint32_t value, size_t count, Handle stream);

Status cuTensorMapEncodeTiled(void* map, int type, unsigned rank, DevicePointer address,
                              const uint64_t* sizes, const uint64_t* strides, const uint32_t* box,
                              const uint32_t* steps, int interleave, int swizzle, int promotion,
                              int fill);

Status cuStreamCreate(Handle* stream, unsigned flags);
Status cuStreamDestroy_v2(Handle stream);
Status cuStreamSynchronize(Handle stream);
Status cuStreamGetId(Handle stream, uint64_t* id);
Status cuStreamQuery(Handle stream);
Status cuStreamWaitEvent(Handle stream, Handle event, unsigned flags);
Status cuEventCreate(Handle* event, unsigned flags);
Status cuEventDestroy_v2(Handle event);
Status cuEventRecord(Handle event, Handle stream);
Status cuEventSynchronize(Handle event);
Status cuEventQuery(Handle event);
Status cuEventElapsedTime(float* milliseconds, Handle start, Handle end);
Status cuEventElapsedTime_v2(float* milliseconds, Handle start, Handle end);

Status cuThreadExchangeStreamCaptureMode(int* mode);
Status cuStreamBeginCapture_v2(Handle stream, int mode);
Status cuStreamEndCapture(Handle stream, Handle* graph);
Status cuStreamIsCapturing(Handle stream, int* state);
Status cuStreamGetCaptureInfo_v2(Handle stream, int* state, uint64_t* id, Handle* graph,
                                 const Handle** last_nodes, size_t* count);
Status cuUserObjectCreate(Handle* object, void* pointer, void (*destroy)(void*), unsigned count,
                          unsigned flags);
Status cuGraphRetainUserObject(Handle graph, Handle object, unsigned count, unsigned flags);
Status cuGraphCreate(Handle* graph, unsigned flags);
Status cuGraphDestroy(Handle graph);
Status cuGraphGetNodes(Handle graph, Handle* nodes, size_t* count);
Status cuGraphAddKernelNode(Handle* node, Handle graph, const Handle* after, size_t count,
                            const KernelNode* kernel);
Status cuGraphAddKernelNode_v2(Handle* node, Handle graph, const Handle* after, size_t count,
                               const KernelNode* kernel);
Status cuGraphInstantiateWithFlags(Handle* executable, Handle graph, uint64_t flags);
Status cuGraphExecKernelNodeSetParams(Handle executable, Handle node, const KernelNode* kernel);
Status cuGraphExecKernelNodeSetParams_v2(Handle executable, Handle node, const KernelNode* kernel);
Status cuGraphExecDestroy(Handle executable);
Status cuGraphLaunch(Handle executable, Handle stream);

}  // extern "C"
#pragma GCC visibility pop

}  // namespace simulator
