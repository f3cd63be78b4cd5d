// The CUDA driver, loaded when it is first needed. Kiln builds without CUDA's headers, so the few
// types and functions that it uses are declared here.
#pragma once

#include <kiln/device.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

namespace kiln::cuda {

/// CUresult. Only those that Kiln tells apart have names.
enum class Status : int {
  success = 0,
  out_of_memory = 2,
  not_initialized = 3,
  deinitialized = 4,
  stub_library = 34,
  device_unavailable = 46,
  no_device = 100,
  no_binary_for_gpu = 209,
  unsupported_ptx_version = 222,
  not_ready = 600,
  capture_implicit = 906,
};

/// CUdevice_attribute.
enum class Attribute : int {
  multiprocessors = 16,
  pci_bus = 33,
  pci_slot = 34,
  l2_bytes = 38,
  pci_domain = 50,
  capability_major = 75,
  capability_minor = 76,
  shared_bytes_with_opt_in = 97,
};

inline constexpr int kFunctionMaxDynamicShared = 8;
inline constexpr int kRelaxedCapture = 2;
inline constexpr unsigned kEventWithoutTiming = 2;

/// The driver's opaque pointers, as distinct types.
template <typename Tag>
using Handle = Tag*;
using ContextHandle = Handle<struct ContextTag>;
using ModuleHandle = Handle<struct ModuleTag>;
using FunctionHandle = Handle<struct FunctionTag>;
using EventHandle = Handle<struct EventTag>;
using GraphHandle = Handle<struct GraphTag>;
using NodeHandle = Handle<struct NodeTag>;
using GraphExecHandle = Handle<struct GraphExecTag>;
using UserObjectHandle = Handle<struct UserObjectTag>;

/// CUDA_KERNEL_NODE_PARAMS_v2.
struct KernelNode {
  FunctionHandle function = nullptr;
  std::array<unsigned, 3> grid = {1, 1, 1};
  std::array<unsigned, 3> block = {1, 1, 1};
  unsigned shared_bytes = 0;
  void** parameters = nullptr;
  void** extra = nullptr;
  void* library_kernel = nullptr;
  ContextHandle context = nullptr;
};

/// Throws for a status other than success: ErrorCode::resource if memory ran out, and otherwise
/// ErrorCode::device.
void check(Status status, const char* function);

/// The library's function of this name. Throws ErrorCode::device if it has none.
void* driver_symbol(const char* name);

/// One of the driver's functions. A plain call checks its result.
template <typename... Arguments>
class DriverFunction {
 public:
  DriverFunction(const char* name)
      : name_(name), function_(reinterpret_cast<Status (*)(Arguments...)>(driver_symbol(name))) {}

  void operator()(Arguments... arguments) const { check(function_(arguments...), name_); }

  /// Returns false for the one failure that the caller expects.
  bool unless(Status expected, Arguments... arguments) const {
    const Status status = function_(arguments...);
    if (status != expected) check(status, name_);
    return status != expected;
  }

  [[nodiscard]] Status unchecked(Arguments... arguments) const { return function_(arguments...); }

 private:
  const char* name_;
  Status (*function_)(Arguments...);
};

/// The names are exact, since a name without its version is often an older function. Device
/// addresses are 64-bit integers to the driver, which are passed as pointers are.
struct Driver {
  template <typename... Arguments>
  using F = DriverFunction<Arguments...>;

  F<int*> device_count = "cuDeviceGetCount";
  F<int*, int> device = "cuDeviceGet";
  F<char*, int, int> device_name = "cuDeviceGetName";
  F<int*, Attribute, int> device_attribute = "cuDeviceGetAttribute";
  F<std::size_t*, int> device_memory = "cuDeviceTotalMem_v2";

  F<ContextHandle*, int> retain_primary_context = "cuDevicePrimaryCtxRetain";
  F<ContextHandle> push_context = "cuCtxPushCurrent_v2";
  F<ContextHandle*> pop_context = "cuCtxPopCurrent_v2";
  F<> wait_for_context = "cuCtxSynchronize";

  F<void**, std::size_t> allocate = "cuMemAlloc_v2";
  F<void*> free = "cuMemFree_v2";
  F<void**, std::size_t, unsigned> allocate_on_host = "cuMemHostAlloc";
  F<void*, std::uint8_t, std::size_t, Stream> fill = "cuMemsetD8Async";
  F<void*, const void*, std::size_t, Stream> copy_to_device = "cuMemcpyHtoDAsync_v2";
  F<void*, const void*, std::size_t, Stream> copy_to_host = "cuMemcpyDtoHAsync_v2";
  F<void*, const void*, std::size_t, Stream> copy_on_device = "cuMemcpyDtoDAsync_v2";

  F<ModuleHandle*, const void*> load_module = "cuModuleLoadData";
  F<ModuleHandle> unload_module = "cuModuleUnload";
  F<FunctionHandle*, ModuleHandle, const char*> find_function = "cuModuleGetFunction";
  F<FunctionHandle, int, int> set_function_attribute = "cuFuncSetAttribute";
  F<FunctionHandle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Stream,
    void**, void**>
      launch = "cuLaunchKernel";

  F<Stream> wait_for_stream = "cuStreamSynchronize";
  F<Stream, EventHandle, unsigned> stream_waits_for_event = "cuStreamWaitEvent";
  F<Stream> query_stream = "cuStreamQuery";
  F<Stream, std::uint64_t*> stream_id = "cuStreamGetId";
  F<Stream, int*> capture_status = "cuStreamIsCapturing";
  F<Stream, int*, std::uint64_t*, GraphHandle*, const NodeHandle**, std::size_t*> capture_info =
      "cuStreamGetCaptureInfo_v2";
  F<int*> exchange_capture_mode = "cuThreadExchangeStreamCaptureMode";

  F<EventHandle*, unsigned> create_event = "cuEventCreate";
  F<EventHandle> destroy_event = "cuEventDestroy_v2";
  F<EventHandle, Stream> record_event = "cuEventRecord";
  F<EventHandle> query_event = "cuEventQuery";
  F<EventHandle> wait_for_event = "cuEventSynchronize";
  F<float*, EventHandle, EventHandle> milliseconds_between = "cuEventElapsedTime";

  F<GraphHandle*, unsigned> create_graph = "cuGraphCreate";
  F<GraphHandle> destroy_graph = "cuGraphDestroy";
  F<NodeHandle*, GraphHandle, const NodeHandle*, std::size_t, const KernelNode*> add_kernel_node =
      "cuGraphAddKernelNode_v2";
  F<GraphExecHandle*, GraphHandle, std::uint64_t> instantiate_graph = "cuGraphInstantiateWithFlags";
  F<GraphExecHandle> destroy_graph_exec = "cuGraphExecDestroy";
  F<GraphExecHandle, Stream> launch_graph = "cuGraphLaunch";
  F<UserObjectHandle*, void*, void (*)(void*), unsigned, unsigned> create_user_object =
      "cuUserObjectCreate";
  F<GraphHandle, UserObjectHandle, unsigned, unsigned> graph_retains = "cuGraphRetainUserObject";
};

/// Initialised. Throws ErrorCode::device, with the reason, if there is no GPU to be had.
const Driver& driver();

/// "13.0" for 13000.
std::string version_text(int version);

/// Whether the driver has shut down, as at the process's exit, or belongs to a parent process.
bool driver_is_gone();

}  // namespace kiln::cuda
