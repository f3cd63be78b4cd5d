#include "runtime/cuda/transfer.h"

#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <optional>

#include "runtime/cuda/allocator.h"
#include "runtime/cuda/faults.h"
#include "runtime/cuda/fence.h"
#include "runtime/cuda/gpu.h"
#include "runtime/cuda/module.h"
#include "support/copy.h"

namespace kiln::cuda {
namespace {

/// One more than a tensor's, for the bytes of a misaligned element.
constexpr int kMostAxes = kMaxRank + 1;

/// The innermost axis is first. Steps are in bytes, and a unit is what one thread moves.
struct Walk {
  std::int64_t units = 1;
  std::int64_t unit_bytes = 0;
  std::int64_t axes = 0;
  std::array<std::int64_t, kMostAxes> extents = {};
  std::array<std::int64_t, kMostAxes> from_steps = {};
  std::array<std::int64_t, kMostAxes> to_steps = {};

  /// Joins an axis to the one inside it where it can, since each costs a division.
  void add(std::int64_t extent, std::int64_t from_step, std::int64_t to_step) {
    units *= extent;
    const std::int64_t inner = axes - 1;
    if (axes > 0 && from_step == from_steps[inner] * extents[inner] &&
        to_step == to_steps[inner] * extents[inner]) {
      extents[inner] *= extent;
      return;
    }
    extents[axes] = extent;
    from_steps[axes] = from_step;
    to_steps[axes++] = to_step;
  }
};

static_assert(kMostAxes == 9);
constexpr const char* kSource = R"(
struct Walk {
  long long units, unit_bytes, axes, extents[9], from_steps[9], to_steps[9];
};

extern "C" __global__ void kiln_copy(const char* from, char* to, const Walk walk) {
  const long long threads = (long long)gridDim.x * blockDim.x;
  for (long long n = (long long)blockIdx.x * blockDim.x + threadIdx.x; n < walk.units; n += threads) {
    const char* source = from;
    char* target = to;
    long long rest = n;
#pragma unroll
    for (int axis = 0; axis < 9; ++axis) {
      if (axis < walk.axes) {
        const long long position = rest % walk.extents[axis];
        rest /= walk.extents[axis];
        source += position * walk.from_steps[axis];
        target += position * walk.to_steps[axis];
      }
    }
    if (walk.unit_bytes == 8) *(long long*)target = *(const long long*)source;
    else if (walk.unit_bytes == 4) *(int*)target = *(const int*)source;
    else if (walk.unit_bytes == 2) *(short*)target = *(const short*)source;
    else *target = *source;
  }
}
)";

/// Compiled when a GPU first needs it, and kept.
FunctionHandle copy_kernel(int gpu) {
  struct Loaded {
    Module module;
    FunctionHandle function = module.function("kiln_copy", 0);
  };
  static std::mutex mutex;
  static auto& kernels = *new std::map<int, Loaded>;
  const std::scoped_lock lock(mutex);
  if (!kernels.contains(gpu)) {
    kernels.emplace(gpu, Loaded{{gpu, compile_source(kSource, properties(gpu).capability)}});
  }
  return kernels.at(gpu).function;
}

Walk walk_of(const Buffer& from, const Buffer& to) {
  const auto width = static_cast<std::int64_t>(size_of(from.type()));
  const auto bits = static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(from.data()) |
                                              reinterpret_cast<std::uintptr_t>(to.data()) | width);
  Walk walk{.unit_bytes = bits & -bits};
  walk.add(width / walk.unit_bytes, walk.unit_bytes, walk.unit_bytes);
  if (walk.units == 1) walk.axes = 0;
  for (int axis = from.rank() - 1; axis >= 0; --axis) {
    if (from.shape()[axis] == 1) continue;
    walk.add(from.shape()[axis], from.strides()[axis] * width, to.strides()[axis] * width);
  }
  return walk;
}

std::size_t bytes_of(const Buffer& buffer) {
  return buffer.element_count() * size_of(buffer.type());
}

/// A dense place for a device buffer's elements: its own memory, if that is dense.
class DenseStand {
 public:
  explicit DenseStand(const Buffer& buffer)
      : memory_(buffer.dense() ? nullptr : allocate(buffer.device().ordinal(), bytes_of(buffer))),
        view_(memory_ ? memory_.get() : buffer.data(), buffer.type(), buffer.shape(),
              {.device = buffer.device()}) {}

  [[nodiscard]] const Buffer& view() const { return view_; }

 private:
  std::shared_ptr<void> memory_;
  Buffer view_;
};

/// A copy from the host would wait for the stream, and in a graph would read the host again at
/// every launch. A fill carries its value with it.
void write_scalar(const Buffer& host, const Buffer& device, Stream stream) {
  for (std::size_t n = 0; n < size_of(host.type()); ++n) {
    driver().fill(static_cast<std::byte*>(device.data()) + n,
                  static_cast<const std::uint8_t*>(host.data())[n], 1, stream);
  }
}

void copy_strided(int gpu, const Buffer& from, const Buffer& to, Stream stream) {
  constexpr std::int64_t kThreads = 256;
  constexpr std::int64_t kMostBlocks = 1 << 16;
  void* source = from.data();
  void* target = to.data();
  Walk walk = walk_of(from, to);
  std::array<void*, 3> parameters = {&source, &target, &walk};
  const std::int64_t blocks = std::min((walk.units + kThreads - 1) / kThreads, kMostBlocks);
  enqueue({.function = copy_kernel(gpu),
           .grid = {static_cast<unsigned>(blocks), 1, 1},
           .block = {kThreads, 1, 1},
           .parameters = parameters.data()},
          stream);
}

}  // namespace

void enqueue_copy(const Buffer& from, const Buffer& to, Stream stream) {
  if (from.element_count() == 0) return;
  const int gpu = to.device().ordinal();
  const Scope scope(gpu);
  if (from.device() == Device::cpu()) {
    write_scalar(from, to, stream);
  } else if (from.dense() && to.dense()) {
    driver().copy_on_device(to.data(), from.data(), bytes_of(from), stream);
  } else {
    copy_strided(gpu, from, to, stream);
  }
  note_work(gpu, stream);
}

void upload(const Buffer& host, const Buffer& device, Stream stream) {
  const Scope scope(device.device().ordinal());
  std::optional<Array> gathered;
  if (!host.dense()) gathered = Array::copy_of(host, host.type());
  const DenseStand dense(device);
  if (host.element_count() > 0) {
    driver().copy_to_device(dense.view().data(), gathered ? gathered->data() : host.data(),
                            bytes_of(host), stream);
  }
  if (!device.dense()) enqueue_copy(dense.view(), device, stream);
  finish(device.device().ordinal(), stream);
}

void download(const Buffer& device, const Buffer& host, Stream stream) {
  const Scope scope(device.device().ordinal());
  std::optional<Array> gathered;
  if (!host.dense()) gathered.emplace(host.type(), host.shape());
  // A call that failed has left its outputs unspecified, so they are not even read.
  finish(device.device().ordinal(), stream);
  if (host.element_count() == 0) return;
  const DenseStand dense(device);
  if (!device.dense()) enqueue_copy(device, dense.view(), stream);
  driver().copy_to_host(gathered ? gathered->data() : host.data(), dense.view().data(),
                        bytes_of(host), stream);
  driver().wait_for_stream(stream);
  if (gathered) copy_elements(*gathered, host);
}

}  // namespace kiln::cuda
