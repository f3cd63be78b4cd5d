// wgmma in many widths, by CuTe's atoms and layouts. It has no host code, since the header with the
// unusual widths is slow to compile.

#define CUTE_SM90_EXTENDED_MMA_SHAPES_ENABLED

#include <cute/tensor.hpp>

using namespace cute;

template <int N>
__device__ auto layout_across_k() {
  constexpr auto shape = Shape<Int<N>, _64>{};
  if constexpr (N % 64 == 0) {
    return tile_to_shape(GMMA::Layout_MN_SW128_Atom<half_t>{}, shape);
  } else if constexpr (N % 32 == 0) {
    return tile_to_shape(GMMA::Layout_MN_SW64_Atom<half_t>{}, shape);
  } else {
    return tile_to_shape(GMMA::Layout_MN_SW32_Atom<half_t>{}, shape);
  }
}

// The same product of 64 by N by 64 twice, as two groups in flight, in the way of FlashAttention-3:
// the older one is used, and its B overwritten, while the newer one runs. The first has both
// operands in shared memory along K, and the second has A in registers and B across K. Both start
// with what `c` holds in their registers, and add to it only if `adds`.
template <int N>
__device__ void overlap(const half_t* a, const half_t* b, float* c, bool adds, bool spoils_newer) {
  using Tile = Shape<_64, Int<N>, _64>;
  extern __shared__ __align__(1024) half_t tiles[];
  const auto along_k = [](auto rows) {
    return tile_to_shape(GMMA::Layout_K_SW128_Atom<half_t>{}, make_shape(rows, _64{}));
  };
  auto left = make_tensor(make_smem_ptr(tiles), along_k(_64{}));
  auto older = make_tensor(make_smem_ptr(tiles + 64 * 64), along_k(Int<N>{}));
  auto newer = make_tensor(make_smem_ptr(tiles + 64 * (64 + N)), layout_across_k<N>());
#pragma unroll 1
  for (int i = threadIdx.x; i < 64 * 64; i += 128) left(i / 64, i % 64) = a[i];
#pragma unroll 1
  for (int i = threadIdx.x; i < 64 * N; i += 128) {
    older(i / 64, i % 64) = newer(i / 64, i % 64) = b[i];
  }
  tma_store_fence();
  __syncthreads();

  auto first = make_tiled_mma(GMMA::ss_op_selector<half_t, half_t, float, Tile>());
  auto second = make_tiled_mma(
      GMMA::rs_op_selector<half_t, half_t, float, Tile, GMMA::Major::K, GMMA::Major::MN>());
  const auto of_first = first.get_slice(threadIdx.x);
  const auto of_second = second.get_slice(threadIdx.x);
  const auto result = [&](int which) {
    return of_first.partition_C(
        make_tensor(make_gmem_ptr(c + which * 64 * N), Shape<_64, Int<N>>{}, LayoutRight{}));
  };
  auto rows = of_second.partition_fragment_A(left);
  auto first_sums = of_first.make_fragment_C(result(0));
  auto second_sums = of_second.make_fragment_C(result(1));
  copy(of_second.partition_A(left), rows);
  copy(result(0), first_sums);
  copy(result(1), second_sums);

  const auto start = [&](auto& mma, auto&& from_a, auto&& from_b, auto& sums) {
    warpgroup_fence_operand(sums);
    warpgroup_arrive();
    mma.accumulate_ = adds ? GMMA::ScaleOut::One : GMMA::ScaleOut::Zero;
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      gemm(mma, from_a(_, _, k), from_b(_, _, k), sums);
      mma.accumulate_ = GMMA::ScaleOut::One;
    }
    warpgroup_commit_batch();
  };
  warpgroup_fence_operand(rows);
  start(first, of_first.partition_fragment_A(left), of_first.partition_fragment_B(older),
        first_sums);
  start(second, rows, of_second.partition_fragment_B(newer), second_sums);
  warpgroup_wait<1>();
  warpgroup_fence_operand(first_sums);
  copy(first_sums, result(0));
  __syncthreads();
  tiles[64 * (64 + spoils_newer * N) + threadIdx.x] = half_t(99);
  warpgroup_wait<0>();
  warpgroup_fence_operand(second_sums);
  copy(second_sums, result(1));
}

#define OVERLAP(N)                                                                             \
  extern "C" __global__ void overlap_##N(const half_t* a, const half_t* b, float* c, int adds, \
                                         int spoils_newer) {                                   \
    overlap<N>(a, b, c, adds, spoils_newer);                                                   \
  }

OVERLAP(16)
OVERLAP(32)
OVERLAP(48)
OVERLAP(80)
OVERLAP(96)
OVERLAP(112)
OVERLAP(128)
OVERLAP(160)
OVERLAP(176)
OVERLAP(192)
OVERLAP(224)
OVERLAP(240)
