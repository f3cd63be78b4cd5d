// C = A B by CUTLASS's sm_80 main loop and epilogue, for each type of operand. A and C are
// row-major. A kernel's name ends with the K of its mma instruction.

#include <cutlass/epilogue/thread/linear_combination.h>
#include <cutlass/gemm/kernel/default_gemm.h>

using cutlass::gemm::GemmShape;
using cutlass::layout::ColumnMajor;
using cutlass::layout::RowMajor;

template <class Element, class LayoutB, class Sum, int kDepth>
__device__ void gemm(Element* a, Element* b, Sum* c, int m, int n, int k) {
  constexpr int kVector = 16 / sizeof(Element);
  using Kernel = typename cutlass::gemm::kernel::DefaultGemm<
      Element, RowMajor, kVector, Element, LayoutB, kVector, Sum, RowMajor, Sum,
      cutlass::arch::OpClassTensorOp, cutlass::arch::Sm80, GemmShape<64, 64, 4 * kVector>,
      GemmShape<32, 32, 4 * kVector>, GemmShape<16, 8, kDepth>,
      cutlass::epilogue::thread::LinearCombination<Sum, 4, Sum, Sum>,
      cutlass::gemm::threadblock::GemmIdentityThreadblockSwizzle<>, /*stages=*/3,
      /*split K=*/false,
      std::conditional_t<sizeof(Element) == 1, cutlass::arch::OpMultiplyAddSaturate,
                         cutlass::arch::OpMultiplyAdd>>::GemmKernel;

  __shared__ typename Kernel::SharedStorage storage;
  const typename Kernel::Params parameters({m, n, k}, {int(gridDim.x), int(gridDim.y), 1},
                                           {a, RowMajor(k)}, {b, LayoutB::packed({k, n})},
                                           {c, RowMajor(n)}, {c, RowMajor(n)}, {Sum(1), Sum(0)});
  Kernel()(parameters, storage);
}

#define GEMM(name, Element, LayoutB, Sum, depth)                                         \
  extern "C" __global__ void name(Element* a, Element* b, Sum* c, int m, int n, int k) { \
    gemm<Element, LayoutB, Sum, depth>(a, b, c, m, n, k);                                \
  }

GEMM(gemm_f16_16, cutlass::half_t, RowMajor, float, 16)
GEMM(gemm_f16_8, cutlass::half_t, RowMajor, float, 8)
GEMM(gemm_bf16_16, cutlass::bfloat16_t, ColumnMajor, float, 16)
GEMM(gemm_tf32_8, float, RowMajor, float, 8)
GEMM(gemm_s8_32, int8_t, ColumnMajor, int32_t, 32)
GEMM(gemm_s8_16, int8_t, ColumnMajor, int32_t, 16)
GEMM(gemm_u8_32, uint8_t, ColumnMajor, int32_t, 32)
