// D = A B in batches by CUTLASS's persistent, warp-specialised sm_90a kernel: TMA loads, wgmma, and
// an epilogue of stmatrix and TMA stores. A and B are column-major, and D is row-major.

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
using Cluster = Shape<_1, _1, _1>;
using Epilogue = cutlass::epilogue::collective::CollectiveBuilder<
    Sm90, OpClassTensorOp, BlockTile, Cluster, cutlass::epilogue::collective::EpilogueTileAuto,
    float, float, void, RowMajor, 8, half_t, RowMajor, 8,
    cutlass::epilogue::TmaWarpSpecializedCooperative>::CollectiveOp;
using MainLoop = cutlass::gemm::collective::CollectiveBuilder<
    Sm90, OpClassTensorOp, bfloat16_t, ColumnMajor, 8, bfloat16_t, ColumnMajor, 8, float, BlockTile,
    Cluster, cutlass::gemm::collective::StageCount<3>,
    cutlass::gemm::KernelTmaWarpSpecializedCooperative>::CollectiveOp;
using Kernel = cutlass::gemm::kernel::GemmUniversal<Shape<int, int, int, int>, MainLoop, Epilogue>;

extern "C" __global__ __launch_bounds__(384, 1) void gemm(
    const __grid_constant__ Kernel::Params parameters) {
  extern __shared__ char storage[];
  Kernel()(parameters, storage);
}

// Writes the kernel's parameters for a GPU of two processors, and gives its shared bytes. CUTLASS
// makes the tensor maps, through the driver.
extern "C" unsigned prepare(void* parameters, unsigned* grid, bfloat16_t* a, bfloat16_t* b,
                            half_t* d, int m, int n, int k, int batches) {
  Kernel::Arguments arguments{};
  arguments.mode = cutlass::gemm::GemmUniversalMode::kGemm;
  arguments.problem_shape = make_shape(m, n, k, batches);
  arguments.mainloop.ptr_A = a;
  arguments.mainloop.dA = make_stride(_1{}, int64_t{m}, int64_t{m} * k);
  arguments.mainloop.ptr_B = b;
  arguments.mainloop.dB = make_stride(int64_t{k}, _1{}, int64_t{n} * k);
  arguments.epilogue.ptr_D = d;
  arguments.epilogue.dD = make_stride(int64_t{n}, _1{}, int64_t{m} * n);
  arguments.hw_info.sm_count = 2;
  const Kernel::Params made = Kernel::to_underlying_arguments(arguments, nullptr);
  memcpy(parameters, &made, sizeof made);
  grid[0] = Kernel::get_grid_shape(made).x;
  grid[1] = Kernel::get_grid_shape(made).y;
  return Kernel::SharedStorageSize;
}
