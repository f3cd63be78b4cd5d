#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <string>
#include <vector>

#include "explain/roofline/probes.h"
#include "runtime/cuda/allocator.h"
#include "runtime/cuda/gpu.h"
#include "runtime/cuda/module.h"
#include "runtime/timing.h"
#include "support/types.h"
#include "targets/matrix_instructions.h"

namespace kiln::analysis {
namespace {

using targets::MatrixInstruction;

constexpr int kBlock = 256;
constexpr int kWarp = 32;
/// As in the source.
constexpr int kChains = 8;
constexpr std::int64_t kVectorBytes = 16;
constexpr std::int64_t kBytesALaunch = std::int64_t{512} << 20;
constexpr Seconds kEachProbe = std::chrono::milliseconds(15);

// The memory holds zeros, which the compiler cannot know, so nothing is folded and no result is
// ever stored.
constexpr const char* kSource = R"cuda(
#define PROBE(name) extern "C" __global__ void name(void* memory, long long count, long long repeats)
#define EACH_CHAIN _Pragma("unroll") for (int n = 0; n < 8; ++n)

#define PEAK(name, T, step) PROBE(name) {                        \
  T* data = (T*)memory;                                          \
  const T a = data[8], b = data[9];                              \
  T x[8], all = 0;                                               \
  EACH_CHAIN x[n] = data[n + threadIdx.x];                       \
  _Pragma("unroll 16") for (int trip = 0; trip < (int)count; ++trip) { EACH_CHAIN x[n] = step; } \
  EACH_CHAIN all += x[n];                                        \
  if (all != 0) *data = all;                                     \
}
PEAK(peak_f32, float, fmaf(x[n], a, b))
PEAK(peak_f64, double, fma(x[n], a, b))
PEAK(peak_i32, unsigned, x[n] * a + b)
PEAK(peak_i64, unsigned long long, x[n] * a + b)

#define PRODUCTS(name, T, C, form) PROBE(name) {                 \
  T* data = (T*)memory;                                          \
  const unsigned a = ((unsigned*)memory)[threadIdx.x];           \
  T x[8][4], all = 0;                                            \
  EACH_CHAIN x[n][0] = x[n][1] = x[n][2] = x[n][3] = data[n];    \
  for (int trip = 0; trip < (int)count; ++trip) {                \
    EACH_CHAIN asm volatile(                                     \
        "mma.sync.aligned." form " {%0,%1,%2,%3}, {%4,%4,%4,%4}, {%4,%4}, {%0,%1,%2,%3};" \
        : C(x[n][0]), C(x[n][1]), C(x[n][2]), C(x[n][3]) : "r"(a)); \
  }                                                              \
  EACH_CHAIN all += x[n][0] + x[n][1] + x[n][2] + x[n][3];       \
  if (all != 0) *data = all;                                     \
}

// These loads pass by the first-level cache.
#define EACH_VECTOR(end)                                                                    \
  for (long long repeat = 0; repeat < repeats; ++repeat) _Pragma("unroll 4")                \
    for (long long n = (long long)blockIdx.x * blockDim.x + threadIdx.x; n < end;           \
         n += (long long)gridDim.x * blockDim.x)
__device__ uint4 load(const uint4* at) {
  uint4 v;
  asm volatile("ld.global.cg.v4.u32 {%0,%1,%2,%3}, [%4];"
               : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "l"(at));
  return v;
}
PROBE(read_streams) {
  unsigned all = 0;
  EACH_VECTOR(count) {
    const uint4 v = load((uint4*)memory + n);
    all |= v.x | v.y | v.z | v.w;
  }
  if (all != 0) *(unsigned*)memory = all;
}
PROBE(copy_streams) {
  EACH_VECTOR(count / 2) ((uint4*)memory)[count / 2 + n] = load((uint4*)memory + n);
}
)cuda";

// One for each type of operand. Unsigned bytes are as fast as signed ones.
std::vector<const MatrixInstruction*> tensor_core_instructions(targets::Gpu gpu) {
  gpu.tf32 = true;
  std::vector<const MatrixInstruction*> rows;
  for (const MatrixInstruction& row : targets::matrix_instructions()) {
    if (row.family == MatrixInstruction::Family::mma && row.left == row.right && row.left != u8 &&
        is_available(row, gpu))
      rows.push_back(&row);
  }
  return rows;
}

std::string operand_name(const MatrixInstruction& row) {
  return std::string(row.needs.tf32 ? "tf32" : to_string(row.left));
}

std::string source_for(const targets::Gpu& gpu) {
  std::string source = kSource;
  for (const MatrixInstruction* row : tensor_core_instructions(gpu)) {
    source +=
        fmt::format("PRODUCTS(products_{}, {}, \"{}\")\n", operand_name(*row),
                    is_float(row->accumulator) ? R"(float, "+f")" : R"(int, "+r")", row->name);
  }
  return source;
}

class Prober {
 public:
  Prober(const targets::Gpu& target, int gpu, const GpuEffort& effort)
      : target_(target),
        effort_(effort),
        gpu_(gpu),
        scope_(gpu),
        blocks_(target.multiprocessors * effort.blocks_a_multiprocessor),
        module_(gpu, cuda::compile_source(source_for(target), target.capability)),
        l2_bytes_(cuda::attribute(gpu, cuda::Attribute::l2_bytes)) {
    bytes_ = scaled(std::max(kBytesALaunch, std::int64_t{8} * l2_bytes_));
    memory_ = cuda::allocate(gpu, bytes_);
    cuda::driver().fill(memory_.get(), 0, bytes_, nullptr);
  }

  Ceilings run() {
    Ceilings ceilings;
    const double steps = 1.0 * blocks_ * kBlock * kChains * effort_.trips;
    for (const std::string type : {"f32", "f64", "i32", "i64"})
      ceilings.peaks.push_back({type, 2 * steps / fastest("peak_" + type, effort_.trips, 1)});
    for (const MatrixInstruction* row : tensor_core_instructions(target_)) {
      const std::string type = operand_name(*row);
      const double operations = 2.0 * row->shape.m * row->shape.n * row->shape.k * steps / kWarp;
      ceilings.peaks.push_back(
          {type + " products", operations / fastest("products_" + type, effort_.trips, 1)});
    }
    // Some chips keep a line in both halves of this cache.
    ceilings.levels = {level("L2", l2_bytes_, scaled(l2_bytes_ / 3)),
                       level("memory", std::numeric_limits<double>::infinity(), bytes_)};
    return ceilings;
  }

 private:
  [[nodiscard]] std::int64_t scaled(std::int64_t bytes) const {
    constexpr std::int64_t kUnit = 8192;
    const auto wanted = static_cast<std::int64_t>(static_cast<double>(bytes) * effort_.bytes);
    return std::max(wanted / kUnit * kUnit, kUnit);
  }

  double fastest(const std::string& probe, std::int64_t count, std::int64_t repeats) {
    void* memory = memory_.get();
    std::array<void*, 3> parameters = {static_cast<void*>(&memory), &count, &repeats};
    const cuda::KernelNode kernel{.function = module_.function(probe, 0),
                                  .grid = {static_cast<unsigned>(blocks_), 1, 1},
                                  .block = {kBlock, 1, 1},
                                  .parameters = parameters.data()};
    return runtime::time_calls_on(
               Device::cuda(gpu_), [&] { cuda::enqueue(kernel, nullptr); }, kEachProbe)
        .least_seconds;
  }

  Ceilings::Level level(std::string name, double capacity, std::int64_t bytes) {
    const std::int64_t repeats = std::max<std::int64_t>(bytes_ / bytes, 1);
    const auto moved = static_cast<double>(bytes * repeats);
    return {std::move(name), capacity,
            moved / fastest("read_streams", bytes / kVectorBytes, repeats),
            moved / fastest("copy_streams", bytes / kVectorBytes, repeats)};
  }

  targets::Gpu target_;
  GpuEffort effort_;
  int gpu_;
  cuda::Scope scope_;
  int blocks_;
  cuda::Module module_;
  int l2_bytes_;
  std::int64_t bytes_ = 0;
  std::shared_ptr<void> memory_;
};

}  // namespace

Ceilings probe_gpu(const runtime::Target& target, const GpuEffort& effort) {
  return Prober(target.backend->machine(1).gpu.value(), target.require_runnable().ordinal(), effort)
      .run();
}

}  // namespace kiln::analysis
