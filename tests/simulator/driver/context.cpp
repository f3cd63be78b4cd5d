// Starting up, contexts, errors and finding functions.

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <forward_list>
#include <mutex>
#include <sstream>
#include <utility>

#include "tests/simulator/driver/state.h"

namespace simulator {
namespace {

constexpr int kVersion = 13000;

// Never destroyed: a program's static objects may call the driver after this thread's are gone.
// Both are used only under the lock of call().
std::vector<Handle>& new_context_stack() {
  static auto& stacks = *new std::forward_list<std::vector<Handle>>;
  return stacks.emplace_front();
}

thread_local std::vector<Handle>& context_stack = new_context_stack();

std::string setting(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value && *value ? value : otherwise;
}

Defect defect_named(const std::string& name) {
  if (name == "none") return Defect::kNone;
  if (name == "wrong") return Defect::kWrong;
  if (name == "fault") return Defect::kFault;
  if (name == "hang") return Defect::kHang;
  throw Fault{kInvalidValue,
              "KILN_SIMULATOR_DEFECT must be wrong, fault, hang or none, not " + name};
}

// The version of the interface from which a plain name means the one that ends in _v2.
int second_version_since(std::string_view name) {
  if (name == "cuCtxSynchronize") return 13000;
  if (name == "cuEventElapsedTime") return 12080;
  if (name == "cuGetProcAddress" || name.find("KernelNode") != name.npos) return 12000;
  if (name == "cuDevicePrimaryCtxRelease") return 11000;
  if (name == "cuStreamBeginCapture") return 10010;
  return name.starts_with("cuMem") || name == "cuDeviceTotalMem" ? 3020 : 4000;
}

void* exported(const std::string& name) {
  Dl_info self;
  dladdr(reinterpret_cast<void*>(&exported), &self);
  static void* const library = dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD);
  return dlsym(library, name.c_str());
}

Handle checked_context(const Process& process, Handle context) {
  require(context - kPrimaryContext < static_cast<Handle>(process.device_count), kInvalidContext);
  return context;
}

// The system frees the lock when its process ends, as it does a real device.
void lock_exclusively(State& device) {
  const std::string path = fmt::format("{}.{}", device.process.exclusive_file, device.ordinal);
  const int file = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (file < 0) throw Fault{kInvalidValue, "cannot create " + path};
  if (flock(file, LOCK_EX | LOCK_NB) != 0) {
    close(file);
    throw Fault{kDeviceUnavailable};
  }
  device.exclusive_lock = file;
}

}  // namespace

Handle new_handle() {
  static Handle last = 0x100;
  return last += 0x10;
}

void Process::read_environment() {
  const std::string names = setting("KILN_SIMULATOR_ARCH", "sm_80");
  require(names != "none", kNoDevice);
  const std::string limit = setting("KILN_SIMULATOR_LIMIT", "500000000");
  if (limit.find_first_not_of("0123456789") != std::string::npos) {
    throw Fault{kInvalidValue,
                "KILN_SIMULATOR_LIMIT must be a count of instructions, not " + limit};
  }
  int ordinal = 0;
  std::istringstream list(names);
  for (std::string name; std::getline(list, name, ','); ++ordinal) {
    if (ordinal == std::ssize(devices)) devices.emplace_back(*this, ordinal);
    Machine& machine = devices[ordinal].machine;
    machine.architecture = &Architecture::named(name);
    machine.swizzle_error = 0;
    machine.defect = defect_named(setting("KILN_SIMULATOR_DEFECT", "none"));
    machine.instruction_limit = std::strtoull(limit.c_str(), nullptr, 10);
  }
  device_count = ordinal;
  counters_file = setting("KILN_SIMULATOR_COUNTERS", "");
  exclusive_file = setting("KILN_SIMULATOR_EXCLUSIVE", "");
}

State& Process::device(int ordinal) {
  require(ordinal >= 0 && ordinal < device_count, kInvalidDevice);
  return devices[ordinal];
}

Status call(Needs needs, const std::function<void(State&)>& body) {
  // Never destroyed, since programs call the driver from their own destructors at exit.
  static std::mutex& mutex = *new std::mutex;
  static Process& process = *new Process;
  const std::lock_guard lock(mutex);
  if (process.devices.empty()) process.devices.emplace_back(process, 0);
  State& state =
      process.devices[context_stack.empty() ? 0 : context_stack.back() - kPrimaryContext];
  try {
    require(needs == Needs::kNothing || process.id == getpid(), kNotInitialized);
    if (needs == Needs::kContext) {
      require(!context_stack.empty() && state.context_users > 0, kInvalidContext);
      require(state.fault == kSuccess, state.fault);
    }
    body(state);
    return kSuccess;
  } catch (const Fault& fault) {
    if (!fault.what.empty()) {
      process.last_message = fault.what;
      fmt::print(stderr, "simulated GPU: {}\n", fault.what);
    }
    return fault.status;
  } catch (const std::bad_alloc&) {
    return kOutOfMemory;
  }
}

Status cuInit(unsigned flags) {
  return call(Needs::kNothing, [&](State& state) {
    require(flags == 0);
    if (state.process.id == 0) {
      state.process.read_environment();
      state.process.id = getpid();
    }
    // The child of a fork never has CUDA.
    require(state.process.id == getpid(), kNotInitialized);
  });
}

Status cuDriverGetVersion(int* version) {
  return call(Needs::kNothing, [&](State&) { output(version) = kVersion; });
}

Status cuGetErrorName(int status, const char** name) {
  if (!name) return kInvalidValue;
  switch (status) {
#define SIMULATOR_NAME(enumerator, code, text) \
  case code: *name = "CUDA_" text; return kSuccess;
    SIMULATOR_STATUSES(SIMULATOR_NAME)
#undef SIMULATOR_NAME
    default: *name = nullptr; return kInvalidValue;
  }
}

Status cuGetErrorString(int status, const char** text) { return cuGetErrorName(status, text); }

Status cuGetProcAddress_v2(const char* name, void** function, int version, uint64_t flags,
                           int* outcome) {
  constexpr uint64_t kPerThreadDefaultStream = 2;
  if (!name || !function || version > kVersion) return kInvalidValue;
  const std::string plain = name;
  *function = nullptr;
  if (plain.starts_with("cu") && plain.find('_') == std::string::npos &&
      flags != kPerThreadDefaultStream) {
    if (version >= second_version_since(plain)) *function = exported(plain + "_v2");
    if (!*function) *function = exported(plain);
  }
  if (outcome) *outcome = *function ? 0 : 1;
  return kSuccess;
}

Status cuGetProcAddress(const char* name, void** function, int version, uint64_t flags) {
  const Status status = cuGetProcAddress_v2(name, function, version, flags, nullptr);
  return status == kSuccess && !*function ? kNotFound : status;
}

Status cuDevicePrimaryCtxRetain(Handle* context, int device) {
  return call(Needs::kInit, [&](State& current) {
    State& state = current.process.device(device);
    if (state.context_users == 0 && !state.process.exclusive_file.empty()) lock_exclusively(state);
    output(context) = kPrimaryContext + device;
    ++state.context_users;
  });
}

Status cuDevicePrimaryCtxRelease_v2(int device) {
  return call(Needs::kInit, [&](State& current) {
    State& state = current.process.device(device);
    require(state.context_users > 0, kInvalidContext);
    if (--state.context_users > 0) return;
    state.queued.clear();
    state.streams.clear();
    state.events.clear();
    state.modules.clear();
    state.functions.clear();
    state.machine.memory.free_all();
    if (state.exclusive_lock >= 0) close(std::exchange(state.exclusive_lock, -1));
  });
}

Status cuCtxPushCurrent_v2(Handle context) {
  return call(Needs::kInit, [&](State& state) {
    context_stack.push_back(checked_context(state.process, context));
  });
}

Status cuCtxPopCurrent_v2(Handle* context) {
  return call(Needs::kInit, [&](State&) {
    require(!context_stack.empty(), kInvalidContext);
    if (context) *context = context_stack.back();
    context_stack.pop_back();
  });
}

Status cuCtxSetCurrent(Handle context) {
  return call(Needs::kInit, [&](State& state) {
    if (context) checked_context(state.process, context);
    if (!context_stack.empty()) context_stack.pop_back();
    if (context) context_stack.push_back(context);
  });
}

Status cuCtxGetCurrent(Handle* context) {
  return call(Needs::kInit,
              [&](State&) { output(context) = context_stack.empty() ? 0 : context_stack.back(); });
}

Status cuCtxGetDevice(int* device) {
  return call([&](State& state) { output(device) = state.ordinal; });
}

Status cuCtxSynchronize() {
  return call([](State& state) {
    // It waits for a capturing stream too, so no mode allows it.
    bool conflicts = false;
    for (const auto& [handle, stream] : state.streams) {
      if (stream.capturing()) stream.capture->invalidated = conflicts = true;
    }
    if (conflicts) throw Fault{kCaptureUnsupported, "cuCtxSynchronize invalidates a capture"};
    state.finish_all();
  });
}

Status cuCtxSynchronize_v2(Handle context) {
  if (context == 0) return cuCtxSynchronize();
  if (const Status pushed = cuCtxPushCurrent_v2(context)) return pushed;
  const Status status = cuCtxSynchronize();
  context_stack.pop_back();
  return status;
}

}  // namespace simulator

using simulator::call;
using simulator::Needs;
using simulator::State;

void kilnSimulatorTakeCounters(simulator::Counters* counters) {
  call(Needs::kNothing, [&](State& state) { *counters = std::exchange(state.process.totals, {}); });
}

const char* kilnSimulatorLastMessage() {
  thread_local std::string message;
  call(Needs::kNothing, [&](State& state) { message = state.process.last_message; });
  return message.c_str();
}

void kilnSimulatorRecover() {
  call(Needs::kNothing, [](State& state) {
    for (State& device : state.process.devices) {
      for (const auto& task : device.queued) *task = {.done = true};
      device.queued.clear();
      device.fault = simulator::kSuccess;
    }
    state.process.last_message.clear();
    state.process.read_environment();
  });
}

void kilnSimulatorPlantWrongSwizzle() {
  simulator::call([](simulator::State& state) { state.machine.swizzle_error = 1; });
}
