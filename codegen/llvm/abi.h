// How a kernel's object code is called. It reaches threads, memory and the error flag only through
// its context, so one object serves the JIT and the cache alike.
#pragma once

#include <cstddef>
#include <cstdint>

namespace kiln::cpu {

struct Context;

/// One iteration of a parallel loop. `worker` is below Context::threads, and no two tasks that run
/// at the same time have the same.
using Task = void (*)(Context* context, std::int64_t iteration, std::int64_t worker);

struct Context {
  /// The first element of each argument: inputs, then outputs. An output in place has its input's
  /// pointer and strides. Constant inputs are read by `kiln_prepare` only, and the others by
  /// `kiln_run` only.
  void* const* arguments;
  /// In elements: every dimension of every argument, in order. Read only for strided arguments,
  /// whose last stride must be 1.
  const std::int64_t* strides;
  /// One for each of the program's sizes. What `kiln_prepare` and `kiln_constant_bytes` do depends
  /// on them only through the shapes of the constant inputs.
  const std::int64_t* sizes;
  /// Aligned to kAlignment, with any contents. It is `kiln_workspace_bytes` long for `kiln_run`,
  /// and `kiln_binding_bytes` for `kiln_prepare`.
  std::byte* workspace;
  /// The constant buffers, each `kiln_constant_bytes` long and aligned to kAlignment: written by
  /// `kiln_prepare`, then only read.
  void* const* constants;
  std::int64_t threads;
  /// Starts at 0. An access outside tensor number n stores n + 1, atomically.
  std::int64_t fault;
  /// Runs iterations 0 to count - 1, and returns when all are done. Never nested.
  void (*parallel_for)(Context* context, Task task, std::int64_t count);
  /// For `parallel_for`'s own use.
  void* runtime;
  /// Only exported code has loops round its statements. It calls this after each step, and stops
  /// once `fault` is not 0.
  void (*poll)(Context* context);
};

inline constexpr std::size_t kAlignment = 64;

/// Generated code asks for -1 bytes if one of its buffers has more elements than this.
inline constexpr std::size_t kMaxWorkspaceBytes = std::size_t{1} << 44;

/// The byte counts read only `sizes` and `threads`, and are negative if they overflow.
using ByteCount = std::int64_t (*)(const Context* context);
/// That of one constant buffer, or 0 if there are not so many. It is a multiple of kAlignment.
using ConstantBytes = std::int64_t (*)(const Context* context, std::int64_t number);
using Entry = void (*)(Context* context);

// Every object defines these five.
inline constexpr const char* kWorkspaceBytesSymbol = "kiln_workspace_bytes";
inline constexpr const char* kBindingBytesSymbol = "kiln_binding_bytes";
inline constexpr const char* kConstantBytesSymbol = "kiln_constant_bytes";
inline constexpr const char* kPrepareSymbol = "kiln_prepare";
inline constexpr const char* kRunSymbol = "kiln_run";

}  // namespace kiln::cpu
