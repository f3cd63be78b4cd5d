// Arithmetic that the large kernels for sm_90a lack, each through the wrapper that NVIDIA wrote for
// it.

#include <cuda_fp16.h>
#include <cutlass/functional.h>
#include <cutlass/numeric_conversion.h>

// Each of these is an instruction on the device, and plain C++ on the host.
__host__ __device__ void compute_one(float x, float y, unsigned short half, float* out) {
  out[0] = cutlass::maximum_with_nan_propagation<float>()(x, y);
  out[1] = cutlass::minimum_with_nan_propagation<float>()(x, y);
  out[2] = cutlass::reciprocal_approximate_ftz<float>()(x);
  out[3] = float(cutlass::NumericConverter<cutlass::tfloat32_t, float>()(x));
  out[4] = (x != x) | (y != y) ? 1 : 2;
  out[5] = (x == x) & (y == y) ? 1 : x;
#ifdef __CUDA_ARCH__
  out[6] = __frcp_rn(x);
  out[7] = hexp2(__ushort_as_half(half));
#else
  out[6] = 1 / x;
  out[7] = __double2half(exp2(double(float(__ushort_as_half(half)))));
#endif
}

extern "C" __global__ void compute(const float* x, const float* y, float* out) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  compute_one(x[i], y[i], i, out + 8 * i);
}

extern "C" void compute_on_host(const float* x, const float* y, float* out, unsigned count) {
  for (unsigned i = 0; i < count; ++i) compute_one(x[i], y[i], i, out + 8 * i);
}

// For each warp, whether any lane's number is NaN, and whether all its pairs are numbers.
extern "C" __global__ void vote(const float* x, const float* y, int* out) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  const float a = x[i];
  const float b = y[i];
  out[i] = __any_sync(~0U, a != a) + 2 * __all_sync(~0U, (a == a) & (b == b));
}
