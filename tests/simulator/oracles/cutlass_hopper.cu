// D = A B in batches by CUTLASS's persistent, warp-specialised sm_90a kernel: TMA loads, wgmma, and
// an epilogue of stmatrix and TMA stores. A and B are column-major, and D is row-major.
// A kernel's name ends with the shape of its cluster, whose blocks share an operand by multicast.

#define CUTLASS_ENABLE_DIRECT_CUDA_DRIVER_CALL

// clang-format off: these headers depend on their order.
#include <cutlass/cutlass.h>
#include <cute/tensor.hpp>
#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/kernel/gemm_universal.hpp>
// clang-format on

using namespace cute;
using cutlass::arch::OpClassTensorOp;
using cutlass::arch::Sm90;
using cutlass::layout::ColumnMajor;
using cutlass::layout::RowMajor;

using BlockTile = Shape<_128, _128, _64>;
template <class Cluster>
using Epilogue = typename cutlass::epilogue::collective::CollectiveBuilder<
    Sm90, OpClassTensorOp, BlockTile, Cluster, cutlass::epilogue::collective::EpilogueTileAuto,
    float, float, void, RowMajor, 8, half_t, RowMajor, 8,
    cutlass::epilogue::TmaWarpSpecializedCooperative>::CollectiveOp;
template <class Cluster>
using MainLoop = typename cutlass::gemm::collective::CollectiveBuilder<
    Sm90, OpClassTensorOp, bfloat16_t, ColumnMajor, 8, bfloat16_t, ColumnMajor, 8, float, BlockTile,
    Cluster, cutlass::gemm::collective::StageCount<3>,
    cutlass::gemm::KernelTmaWarpSpecializedCooperative>::CollectiveOp;
template <int X, int Y, class Cluster = Shape<Int<X>, Int<Y>, _1>>
using Gemm = cutlass::gemm::kernel::GemmUniversal<Shape<int, int, int, int>, MainLoop<Cluster>,
                                                  Epilogue<Cluster>>;

// Writes the kernel's parameters for a GPU of that many processors, and gives its shared bytes.
// CUTLASS makes the tensor maps, through the driver.
template <class Kernel>
unsigned prepare(void* parameters, unsigned* grid, bfloat16_t* a, bfloat16_t* b, half_t* d, int m,
                 int n, int k, int batches, int processors) {
  typename Kernel::Arguments arguments{};
  arguments.mode = cutlass::gemm::GemmUniversalMode::kGemm;
  arguments.problem_shape = make_shape(m, n, k, batches);
  arguments.mainloop.ptr_A = a;
  arguments.mainloop.dA = make_stride(_1{}, int64_t{m}, int64_t{m} * k);
  arguments.mainloop.ptr_B = b;
  arguments.mainloop.dB = make_stride(int64_t{k}, _1{}, int64_t{n} * k);
  arguments.epilogue.ptr_D = d;
  arguments.epilogue.dD = make_stride(int64_t{n}, _1{}, int64_t{m} * n);
  arguments.hw_info.sm_count = processors;
  const typename Kernel::Params made = Kernel::to_underlying_arguments(arguments, nullptr);
  memcpy(parameters, &made, sizeof made);
  grid[0] = Kernel::get_grid_shape(made).x;
  grid[1] = Kernel::get_grid_shape(made).y;
  return Kernel::SharedStorageSize;
}

#define GEMM(X, Y, attribute)                                                            \
  extern "C" __global__ __launch_bounds__(384, 1) void attribute gemm_##X##x##Y(         \
      const __grid_constant__ Gemm<X, Y>::Params parameters) {                           \
    extern __shared__ char storage[];                                                    \
    Gemm<X, Y>()(parameters, storage);                                                   \
  }                                                                                      \
  extern "C" unsigned prepare_##X##x##Y(void* parameters, unsigned* grid, bfloat16_t* a, \
                                        bfloat16_t* b, half_t* d, int m, int n, int k,   \
                                        int batches, int processors) {                   \
    return prepare<Gemm<X, Y>>(parameters, grid, a, b, d, m, n, k, batches, processors); \
  }

GEMM(1, 1, )
GEMM(2, 1, __cluster_dims__(2, 1, 1))
GEMM(1, 2, __cluster_dims__(1, 2, 1))

// The second block sends a box of 64 words, from 4 along the first axis and 1 along the others, to
// the blocks in the mask. Each of those writes it to its own part of `out`.
extern "C" __global__ void __cluster_dims__(2, 2, 1)
    multicast(const __grid_constant__ CUtensorMap map, int* out, int rank, unsigned mask) {
  using Barrier = cutlass::arch::ClusterTransactionBarrier;
  using Load = SM90_TMA_LOAD_MULTICAST;
  __shared__ __align__(128) int box[64];
  __shared__ uint64_t full;
  const unsigned block = block_rank_in_cluster();
  const bool receives = mask >> block & 1;
  if (threadIdx.x == 0) {
    Barrier::init(&full, 1);
    if (receives) Barrier::arrive_and_expect_tx(&full, sizeof box);
  }
  __cluster_barrier_arrive();
  __cluster_barrier_wait();
  if (block == 1 && threadIdx.x == 0) {
    const auto hint = static_cast<uint64_t>(TMA::CacheHintSm90::EVICT_NORMAL);
    if (rank == 2) Load::copy(&map, &full, mask, hint, box, 4, 1);
    if (rank == 3) Load::copy(&map, &full, mask, hint, box, 4, 1, 1);
    if (rank == 4) Load::copy(&map, &full, mask, hint, box, 4, 1, 1, 1);
    if (rank == 5) Load::copy(&map, &full, mask, hint, box, 4, 1, 1, 1, 1);
  }
  if (receives) {
    Barrier::wait(&full, 0);
    out[64 * block + threadIdx.x] = box[threadIdx.x];
  }
  cluster_sync();
}

// Each block writes where it is, as CuTe sees that.
extern "C" __global__ void __cluster_dims__(2, 3, 1) places(dim3* out) {
  out += 5 * (blockIdx.y * gridDim.x + blockIdx.x);
  out[0] = block_id_in_cluster();
  out[1] = cluster_shape();
  out[2] = cluster_id_in_grid();
  out[3] = cluster_grid_dims();
  out[4] = {block_rank_in_cluster(), __clusterSizeInBlocks(), __clusterDimIsSpecified()};
}
