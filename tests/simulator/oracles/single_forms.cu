// Instructions that the large kernels lack, each through the wrapper that NVIDIA wrote for it.

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cutlass/arch/memory_sm80.h>
#include <cutlass/tfloat32.h>
#include <mma.h>

#include <cute/tensor.hpp>

// Each of these is one instruction on the device, and integer arithmetic on the host.
__host__ __device__ void convert_one(float x, unsigned short half, unsigned* out) {
  const __half2 halves = __floats2half2_rn(x, -x);
  const __nv_bfloat162 brains = __floats2bfloat162_rn(x, -x);
  memcpy(&out[4], &halves, 4);
  memcpy(&out[5], &brains, 4);
  out[0] = __half_as_ushort(__float2half_rn(x));
  out[1] = __bfloat16_as_ushort(__float2bfloat16_rn(x));
  const float wide = __half2float(__ushort_as_half(half));
  memcpy(&out[2], &wide, 4);
#ifdef __CUDA_ARCH__
  out[3] = __float_as_uint(nvcuda::wmma::__float_to_tf32(x));
#else
  out[3] = cutlass::tfloat32_t::round_half_ulp_truncate(x).raw() & ~0x1fffU;
#endif
}

extern "C" __global__ void convert(const float* in, unsigned* out) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  convert_one(in[i], i, out + 6 * i);
}

extern "C" void convert_on_host(const float* in, unsigned* out, unsigned count) {
  for (unsigned i = 0; i < count; ++i) convert_one(in[i], i, out + 6 * i);
}

// Copies 128 words through shared memory, with zeros for every third thread's four.
extern "C" __global__ void copy_words(const unsigned* in, uint4* out, int to_global) {
  __shared__ uint4 staged[32];
  const unsigned t = threadIdx.x;
  unsigned* mine = &staged[t].x;
  cutlass::arch::cp_async_zfill<4>(mine, in + 4 * t, t % 3);
  cutlass::arch::cp_async_zfill<4>(mine + 1, in + 4 * t + 1, t % 3);
  cutlass::arch::cp_async_zfill<8>(mine + 2, in + 4 * t + 2, t % 3);
  cutlass::arch::cp_async_fence();
  cutlass::arch::cp_async_wait<0>();
  // The choice makes the store's address generic.
  (to_global ? out : staged)[t] = staged[t];
}

// C = A B for one mma, with A and C row-major and B column-major.
template <class Operation, class A, class B>
__device__ void multiply(const A* a, const B* b, int* c) {
  using namespace cute;
  const auto mma = make_tiled_mma(Operation{});
  const auto mine = mma.get_slice(threadIdx.x);
  const auto left = make_tensor(make_gmem_ptr(a), Shape<_16, _32>{}, LayoutRight{});
  const auto right = make_tensor(make_gmem_ptr(b), Shape<_8, _32>{}, LayoutRight{});
  const auto out = make_tensor(make_gmem_ptr(c), Shape<_16, _8>{}, LayoutRight{});
  auto rows = mine.partition_fragment_A(left);
  auto columns = mine.partition_fragment_B(right);
  auto sums = mine.partition_fragment_C(out);
  copy(mine.partition_A(left), rows);
  copy(mine.partition_B(right), columns);
  clear(sums);
  gemm(mma, rows, columns, sums);
  copy(sums, mine.partition_C(out));
}

// The four products of signed and unsigned bytes, without saturation.
extern "C" __global__ void multiply_bytes(const int8_t* a, const int8_t* b, int* c) {
  const auto* unsigned_a = reinterpret_cast<const uint8_t*>(a);
  const auto* unsigned_b = reinterpret_cast<const uint8_t*>(b);
  multiply<cute::SM80_16x8x32_S32S8S8S32_TN>(a, b, c);
  multiply<cute::SM80_16x8x32_S32S8U8S32_TN>(a, unsigned_b, c + 128);
  multiply<cute::SM80_16x8x32_S32U8S8S32_TN>(unsigned_a, b, c + 256);
  multiply<cute::SM80_16x8x32_S32U8U8S32_TN>(unsigned_a, unsigned_b, c + 384);
}
