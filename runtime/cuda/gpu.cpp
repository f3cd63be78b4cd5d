#include "runtime/cuda/gpu.h"

#include <array>
#include <atomic>

#include "support/fail.h"
#include "support/log.h"

namespace kiln::cuda {
namespace {

/// CUdevice.
int handle_of(int gpu) {
  std::string reason;
  try {
    const int count = gpu_count();
    if (gpu < 0 || gpu >= count) {
      reason = fmt::format("this machine has {} GPU{}", count, count == 1 ? "" : "s");
    }
  } catch (const Error& error) {
    reason = error.what();
  }
  if (!reason.empty()) {
    fail(ErrorCode::device, "cuda:{} cannot be used: {}. 'kiln devices' lists what can", gpu,
         reason);
  }
  int handle = 0;
  driver().device(&handle, gpu);
  return handle;
}

/// Retained for the life of the process, as starting it again would take a large part of a second.
/// So two threads that both retain it do no harm.
ContextHandle primary_context(int gpu) {
  static std::array<std::atomic<ContextHandle>, 64> contexts;
  const bool has_place = gpu >= 0 && gpu < std::ssize(contexts);
  ContextHandle context = has_place ? contexts[gpu].load() : nullptr;
  if (context != nullptr) return context;
  const int handle = handle_of(gpu);
  driver().retain_primary_context(&context, handle);
  if (has_place) contexts[gpu] = context;
  return context;
}

/// After a kernel's fault every release fails in the same way, so one warning is enough.
void warn_once(const std::exception& error) {
  static std::atomic<bool> warned = false;
  if (!warned.exchange(true)) warn(error.what());
}

}  // namespace

int gpu_count() {
  int count = 0;
  driver().device_count(&count);
  return count;
}

int attribute(int gpu, Attribute which) {
  const int handle = handle_of(gpu);
  int value = 0;
  driver().device_attribute(&value, which, handle);
  return value;
}

Properties properties(int gpu) {
  const int handle = handle_of(gpu);
  std::array<char, 256> name{};
  driver().device_name(name.data(), name.size() - 1, handle);
  std::size_t memory_bytes = 0;
  driver().device_memory(&memory_bytes, handle);
  return {.name = name.data(),
          .capability = (10 * attribute(gpu, Attribute::capability_major)) +
                        attribute(gpu, Attribute::capability_minor),
          .multiprocessors = attribute(gpu, Attribute::multiprocessors),
          .shared_bytes = attribute(gpu, Attribute::shared_bytes_with_opt_in),
          .memory_bytes = static_cast<std::int64_t>(memory_bytes)};
}

Scope::Scope(int gpu) {
  const ContextHandle context = primary_context(gpu);
  driver().push_context(context);
  driver().exchange_capture_mode(&capture_mode_);
}

Scope::~Scope() {
  try {
    driver().exchange_capture_mode(&capture_mode_);
    ContextHandle popped = nullptr;
    driver().pop_context(&popped);
  } catch (const std::exception& error) {
    warn_once(error);
  }
}

void clean_up(int gpu, const std::function<void()>& release) noexcept {
  try {
    if (driver_is_gone()) return;
    const Scope scope(gpu);
    release();
  } catch (const std::exception& error) {
    warn_once(error);
  }
}

Event make_event(int gpu, unsigned flags) {
  const Scope scope(gpu);
  EventHandle event = nullptr;
  driver().create_event(&event, flags);
  return own(gpu, event, driver().destroy_event);
}

bool is_capturing(Stream stream) {
  // The default stream cannot be captured.
  if (is_default(stream)) return false;
  int status = 0;
  driver().capture_status(stream, &status);
  return status != 0;
}

}  // namespace kiln::cuda
