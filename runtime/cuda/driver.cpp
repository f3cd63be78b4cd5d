#include "runtime/cuda/driver.h"

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <string>

#include "codegen/cuda/driver_library.h"
#include "support/fail.h"

namespace kiln::cuda {
namespace {

constexpr int kOldestVersion = 12000;

/// The process that initialised the driver, or 0.
std::atomic<pid_t> owner = 0;

bool is_forked_child() { return owner != 0 && owner != getpid(); }

std::string describe(Status status) {
  const auto text = [status](const char* function) {
    const auto lookup =
        reinterpret_cast<Status (*)(Status, const char**)>(dlsym(driver_library(), function));
    const char* found = nullptr;
    const bool known = lookup != nullptr && lookup(status, &found) == Status::success;
    return std::string(known && found != nullptr ? found : "");
  };
  const std::string name = text("cuGetErrorName");
  if (name.empty()) return fmt::format("error {}", static_cast<int>(status));
  return fmt::format("{} ({})", name, text("cuGetErrorString"));
}

/// These faults of a running kernel are returned by every later call.
bool ends_cuda(Status status) {
  const int code = static_cast<int>(status);
  return code == 700 || code == 702 || code == 710 || (code >= 714 && code <= 719);
}

constexpr const char* kForkAdvice =
    ". A process that was forked after CUDA started cannot use it: spawn it instead";

/// Returns why there is no GPU, or nothing.
std::string initialise() {
  if (driver_library() == nullptr) {
    return fmt::format("NVIDIA's driver is not installed ({} cannot be loaded)", kDriverFile);
  }
  const Status status = DriverFunction<unsigned>("cuInit").unchecked(0);
  if (status == Status::stub_library) {
    return fmt::format("NVIDIA's driver is not installed ({} is the toolkit's stub)", kDriverFile);
  }
  if (status == Status::no_device) return "NVIDIA's driver finds no GPU";
  if (status != Status::success) {
    return "NVIDIA's driver cannot start: " + describe(status) +
           (status == Status::not_initialized ? kForkAdvice : "");
  }
  owner = getpid();
  if (const int version = driver_version().value_or(0); version < kOldestVersion) {
    return fmt::format("NVIDIA's driver is for CUDA {}, and Kiln needs one for {} or later",
                       version_text(version), version_text(kOldestVersion));
  }
  return "";
}

}  // namespace

void check(Status status, const char* function) {
  if (status == Status::success) return;
  const char* advice = "";
  if (is_forked_child()) {
    advice = kForkAdvice;
  } else if (status == Status::unsupported_ptx_version) {
    advice = ". NVRTC is newer than the driver, so the target must be the GPU's own architecture";
  } else if (status == Status::device_unavailable) {
    advice =
        ". A GPU in exclusive-process mode serves one process at a time, and the tuner times "
        "kernels in a process of its own. Tune before this program first uses the GPU, or ahead of "
        "time with 'kiln tune', or share the GPU through NVIDIA's MPS";
  } else if (ends_cuda(status)) {
    advice = ". A kernel has failed, and this process cannot use CUDA again";
  }
  fail(status == Status::out_of_memory ? ErrorCode::resource : ErrorCode::device,
       "{} failed with {}{}", function, describe(status), advice);
}

void* driver_symbol(const char* name) {
  void* const symbol = dlsym(driver_library(), name);
  if (symbol == nullptr) fail(ErrorCode::device, "NVIDIA's driver has no {}", name);
  return symbol;
}

const Driver& driver() {
  // Never destroyed, since a user's static kernel may need the driver after this file's statics
  // end.
  static const std::string& reason = *new std::string(initialise());
  if (!reason.empty()) throw Error(ErrorCode::device, reason);
  static const Driver functions;
  return functions;
}

std::string version_text(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

bool driver_is_gone() {
  int count = 0;
  return is_forked_child() || driver().device_count.unchecked(&count) == Status::deinitialized;
}

}  // namespace kiln::cuda
