#include "support/stack.h"

#include <kiln/interrupt.h>
#include <pthread.h>

#include <cstdint>
#include <cstring>
#include <exception>

#include "support/fail.h"
#include "support/float_mode.h"
#include "support/interrupt.h"

#ifndef __has_feature
#define __has_feature(feature) 0  // NOLINT(bugprone-reserved-identifier): GCC has it from 14 on.
#endif

namespace kiln {
namespace {

// AddressSanitizer pads each variable and shares no slots, which makes frames 8 times as large.
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
constexpr std::size_t kEnoughBytes = std::size_t{32} << 20;
#else
constexpr std::size_t kEnoughBytes = std::size_t{4} << 20;
#endif
constexpr std::size_t kOwnBytes = 4 * kEnoughBytes;

struct Stack {
  std::uintptr_t lowest = 0;
  std::size_t bytes = 0;
};

Stack this_threads_stack() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
  void* lowest = nullptr;
  std::size_t bytes = 0;
  pthread_attr_getstack(&attributes, &lowest, &bytes);
  pthread_attr_destroy(&attributes);
  return {reinterpret_cast<std::uintptr_t>(lowest), bytes};
}

// A fibre's stack lies outside its thread's, and may be of any size.
bool has_large_stack() {
  thread_local const Stack stack = this_threads_stack();
  const std::size_t left =
      reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) - stack.lowest;
  return kEnoughBytes <= left && left <= stack.bytes;
}

void run_on_own_stack(const std::function<void()>& work) {
  struct Job {
    const std::function<void()>& work;
    std::function<bool()> interrupted = current_interrupt();
    std::exception_ptr thrown = nullptr;
  } job{work};
  const auto run = [](void* context) -> void* {
    Job& given = *static_cast<Job*>(context);
    try {
      const InterruptScope scope(given.interrupted);
      given.work();
    } catch (...) {
      given.thrown = std::current_exception();
    }
    return nullptr;
  };

  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kOwnBytes);
  pthread_t thread = {};
  const int error = pthread_create(&thread, &attributes, run, &job);
  pthread_attr_destroy(&attributes);
  if (error != 0) {
    fail(ErrorCode::resource, "this thread's stack is small, and another cannot be started: {}",
         std::strerror(error));
  }
  pthread_join(thread, nullptr);
  if (job.thrown) std::rethrow_exception(job.thrown);
}

}  // namespace

void run_with_large_stack(const std::function<void()>& work) {
  const DefaultFloatMode mode;
  try {
    if (has_large_stack()) {
      work();
    } else {
      run_on_own_stack(work);
    }
  } catch (const std::bad_alloc&) {
    throw Error(ErrorCode::resource, "out of memory");
  }
}

}  // namespace kiln
