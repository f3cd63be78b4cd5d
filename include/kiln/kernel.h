/// @file
/// Compiling a program, and calling the result.
///
///     Kernel kernel = compile(layer, Device::cpu());
///     kernel({x, w, bias}, {y});
#pragma once

#include <kiln/buffer.h>
#include <kiln/device.h>
#include <kiln/schedule.h>
#include <kiln/visibility.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace kiln {

class Program;
class Size;

namespace jit {
struct Access;
class Runner;
}  // namespace jit

/// A value for one of a program's sizes: `{M, 512}` or `{"M", 512}`.
struct KILN_API SizeValue {
  /// For a size that is given by its handle.
  SizeValue(const Size& size, std::int64_t value);
  /// For a size that is given by its name, as in a parsed program.
  SizeValue(std::string name, std::int64_t value) : name(std::move(name)), value(value) {}

  /// Whether the names and the values are equal.
  bool operator==(const SizeValue&) const = default;

  /// The size's name.
  std::string name;
  /// The size's value.
  std::int64_t value;
};
/// Values for some of a program's sizes: `{{M, 512}, {N, 64}}`.
using Sizes = std::vector<SizeValue>;

/// How the cache of tunings and compiled code is used. See docs/cache.md.
enum class CacheMode : std::uint8_t {
  /// What the cache lacks is compiled or tuned, and stored.
  read_write,
  /// Read-only, for production. Nothing is written or tuned, and code that the cache lacks is
  /// compiled anew in each process.
  frozen,
  /// Frozen, but what the cache lacks is ErrorCode::cache, with the reason for the miss.
  strict,
  /// The cache is neither read nor written.
  off,
};

/// Which cache to use, and how.
struct CacheOptions {
  /// The cache's file. Empty means `$KILN_CACHE`, then `$XDG_CACHE_HOME/kiln/cache.db`, then
  /// `~/.cache/kiln/cache.db`.
  std::string path = {};
  /// Whether it may be read and written.
  CacheMode mode = CacheMode::read_write;
};

/// Options of compile().
struct CompileOptions {
  /// Sizes that are constants of the kernel. The others are read at each call.
  Sizes sizes = {};
  /// The values to schedule for, of the sizes that are read at each call. Without a value here, a
  /// size takes its declared value, else the one it was tuned with, else a guess.
  Sizes typical_sizes = {};
  /// A schedule to follow, which may be partial. If tune() has completed this same schedule, its
  /// winner is used.
  Schedule schedule = {};
  /// The number of threads. 0 is as many as the process may use, by its affinity mask and its CPU
  /// quota.
  int threads = 0;
  /// Where to look for a tuned schedule and compiled code.
  CacheOptions cache = {};
  /// The arguments whose rows need not be adjacent. A call reads them where they lie, if their last
  /// stride is 1. Any other argument that is not dense is copied at each call.
  std::vector<TensorName> strided = {};
  /// The instruction set: "sse2", "avx2", "avx512" or "neon", or on CUDA an architecture such as
  /// "sm_80". Empty is the best of the device.
  std::string target = {};
  /// Lets a GPU's tensor cores multiply f32, after rounding the operands to TF32's 11 bits. The CPU
  /// keeps every bit regardless.
  bool tf32 = false;
  /// Gives up IEEE 754's bits for speed: multiplications and additions may fuse anywhere, and a
  /// division may become a product with a reciprocal. See "Floats" in docs/language.md.
  bool fast_math = false;
  /// How many variants a kernel with run-time sizes may keep. Each is code for one class of sizes,
  /// which is loaded or compiled when a call first has such sizes. With 0, the general code serves
  /// every call, and only compile() compiles. See "Variants" in docs/kernels.md.
  int max_variants = 16;
};

/// Lends a kernel threads of the caller's own. It must call `job(0)` to `job(count - 1)`, once
/// each, on any threads and in any order, and return when all have. Jobs never wait for each other.
using Executor = std::function<void(int count, const std::function<void(int)>& job)>;

/// Options of one call of a Kernel.
struct CallOptions {
  /// Values for sizes that no argument's shape gives. Any other must agree with the shapes.
  Sizes sizes = {};
  /// The number of threads. 0 is the number that the kernel was compiled for.
  int threads = 0;
  /// Scratch memory of at least Kernel::workspace_bytes(), on the kernel's device, in place of
  /// the kernel's own.
  std::span<std::byte> workspace = {};
  /// Your own threads, in place of Kiln's thread pool.
  Executor executor = {};
  /// Where a GPU's kernel is queued. There, `threads` and `executor` play no part.
  Stream stream = nullptr;
};

/// A list of buffers, as a parameter: `{x, w}`, a vector or a span. It does not own the list.
class Buffers {
 public:
  /// No buffers.
  Buffers() = default;
  /// From a list in braces.
  Buffers(std::initializer_list<Buffer> buffers) : buffers_(buffers.begin(), buffers.size()) {}
  /// From a vector.
  Buffers(const std::vector<Buffer>& buffers) : buffers_(buffers) {}
  /// From a span.
  Buffers(std::span<const Buffer> buffers) : buffers_(buffers) {}

  /// The buffers, in order.
  [[nodiscard]] std::span<const Buffer> span() const { return buffers_; }

 private:
  std::span<const Buffer> buffers_;
};

/// Where a kernel's schedule came from.
enum class ScheduleOrigin : std::uint8_t {
  automatic,  ///< The compiler's default.
  tuned,      ///< The tuner's winner for these sizes.
  nearest,    ///< The tuner's winner for sizes close to these.
  given,      ///< CompileOptions::schedule, with the rest filled in by the compiler.
};

/// The origin's name: "default", "tuned", "nearest" or "given".
KILN_API std::string_view to_string(ScheduleOrigin origin);

/// A compiled program: an immutable handle, cheap to copy, that many threads may call at once.
class KILN_API Kernel {
 public:
  /// Computes `outputs` from `inputs`, each in the program's order. A call that is refused has
  /// written nothing. After one that fails while running, the outputs are unspecified, but for
  /// a scatter in place, which checks before it writes. The kernel is still usable.
  ///
  /// On a GPU, the call returns once its work is queued. The buffers must last until that is done,
  /// and the next synchronize() or copy() on the stream reports a failure.
  void operator()(Buffers inputs, Buffers outputs, const CallOptions& options = {}) const;

  /// A kernel whose calls omit the constant inputs. It keeps its own packed copy of `constants`,
  /// which are in the program's order. An unbound kernel takes all inputs, and packs at each call.
  /// On a GPU, this waits for all work that is queued, and for the packing.
  [[nodiscard]] Kernel bind(Buffers constants) const;

  /// The shape that each output must have in a call with these inputs.
  [[nodiscard]] std::vector<Dims> output_shapes(Buffers inputs,
                                                const CallOptions& options = {}) const;

  /// The scratch memory that this call would use. Without `outputs`, they are taken to be dense.
  /// Like the call, it may load or compile a variant.
  [[nodiscard]] std::size_t workspace_bytes(Buffers inputs, Buffers outputs = {},
                                            const CallOptions& options = {}) const;

  /// Where it runs, and where its arguments must be.
  [[nodiscard]] Device device() const;

  /// The complete schedule for the typical sizes. A call with sizes of another class has its own.
  [[nodiscard]] Schedule schedule() const;
  /// Where the schedule came from.
  [[nodiscard]] ScheduleOrigin origin() const;

  /// Whether compile() loaded the machine code from the cache, rather than compiled it.
  [[nodiscard]] bool from_cache() const;

 private:
  friend jit::Access;
  explicit Kernel(std::shared_ptr<const jit::Runner> runner) : runner_(std::move(runner)) {}

  std::shared_ptr<const jit::Runner> runner_;
};

/// Compiles a program for a device, or loads its code from the cache. It never tunes: it uses the
/// winner that tune() left in the cache, or else a good default.
KILN_API Kernel compile(const Program& program, Device device = Device::cpu(),
                        const CompileOptions& options = {});

}  // namespace kiln
