#include "codegen/cuda/emit/prelude.h"

#include <array>

namespace kiln::cuda::codegen {
namespace {

constexpr std::string_view kTypes = R"(using i64 = long long;
using u64 = unsigned long long;
using i16 = short;
using u16 = unsigned short;
using i8 = signed char;
using u8 = unsigned char;
struct f16 { u16 bits; };
struct bf16 { u16 bits; };
#define INLINE __device__ __forceinline__

template <int Bytes> struct Word { using Type = uint4; };
template <> struct Word<8> { using Type = u64; };
template <> struct Word<4> { using Type = unsigned; };
template <> struct Word<2> { using Type = u16; };
template <> struct Word<1> { using Type = u8; };
template <class T> using Bits = typename Word<sizeof(T)>::Type;

template <class To, class From> INLINE To bit_cast(From from) {
  union { From from; To to; } both{from};
  return both.to;
}

template <class T, int N> struct Vector {
  T elements[N];
  INLINE T operator[](int n) const {
    // Taken from its word by a shift, the upper half becomes a float in one instruction.
    if constexpr (sizeof(T) == 2 && N > 1)
      return bit_cast<T>(u16(bit_cast<Vector<unsigned, N / 2>>(*this)[n / 2] >> n % 2 * 16));
    else return elements[n];
  }
};
)";

struct Helper {
  /// It is needed wherever this occurs.
  std::string_view mention;
  std::string_view definition;
};

// Each comes after those that it uses.
constexpr std::array kHelpers = std::to_array<Helper>({
    {"infinity<", R"(
template <class T> INLINE T infinity() { return __int_as_float(0x7f800000); }
)"},
    {"not_a_number<", R"(
template <class T> INLINE T not_a_number() { return __int_as_float(0x7fc00000); }
)"},
    {"maximum", R"(
template <class T> INLINE T maximum(T a, T b) { return a > b || a != a ? a : b; }
)"},
    {"minimum", R"(
template <class T> INLINE T minimum(T a, T b) { return a < b || a != a ? a : b; }
)"},
    {"greatest(", R"(
INLINE float greatest(float a, float b) {
#if __CUDA_ARCH__ >= 800
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  return maximum(a, b);
#endif
}
)"},
    {"least(", R"(
INLINE float least(float a, float b) {
#if __CUDA_ARCH__ >= 800
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  return minimum(a, b);
#endif
}
)"},
    {"weight(", R"(
INLINE float weight(float exponent) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(exponent));
  return exponent;
}
)"},
    {"quotient(", R"(
// The remainder is exact while the dividend is above 2^-102, and an overflow gives NaN.
INLINE float corrected_quotient(float a, float b, float reciprocal) {
  const float rough = __fmul_rn(a, reciprocal);
  return fmaf(fmaf(-b, rough, a), reciprocal, rough);
}
struct Divisor {
  float value, reciprocal, least_quotient;
  INLINE explicit Divisor(float b) : value(b), reciprocal(1 / b) {
    const bool is_safe = fabsf(b) >= 0x1p-120f && fabsf(b) <= 0x1p120f;
    least_quotient = is_safe ? fmaxf(fabsf(reciprocal) * 0x1p-100f, 0x1p-124f) : not_a_number<float>();
  }
};
INLINE float quotient(float a, Divisor b, bool& is_safe) {
  const float result = corrected_quotient(a, b.value, b.reciprocal);
  is_safe &= fabsf(result) >= b.least_quotient;
  return result;
}
// These are the steps of the compiler's own division.
INLINE float quotient(float a, float b, bool& is_safe) {
  float guess;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(guess) : "f"(b));
  const float result = corrected_quotient(a, b, fmaf(guess, fmaf(-b, guess, 1), guess));
  is_safe &= fabsf(b) >= 0x1p-20f & fabsf(b) <= 0x1p120f & fabsf(result) >= 0x1p-80f;
  return result;
}
)"},
    {"wrapping_", R"(
template <class T> INLINE T wrapping_add(T a, T b) { return Bits<T>(a) + Bits<T>(b); }
template <class T> INLINE T wrapping_sub(T a, T b) { return Bits<T>(a) - Bits<T>(b); }
template <class T> INLINE T wrapping_mul(T a, T b) { return Bits<T>(a) * Bits<T>(b); }
template <class T> INLINE T wrapping_neg(T a) { return wrapping_sub<T>(0, a); }
template <class T> INLINE T wrapping_abs(T a) { return a < 0 ? wrapping_neg(a) : a; }
)"},
    {"floor_div<", R"(
template <class T> INLINE T floor_div(T a, T b) {
  if (b == 0 || b == -1) return wrapping_mul(a, b);
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}
)"},
    {"floor_mod<", R"(
template <class T> INLINE T floor_mod(T a, T b) {
  const T rest = b == 0 || b == -1 ? 0 : a % b;
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}
)"},
    {"unsigned_", R"(
template <class T> INLINE T unsigned_div(T a, T b) { return b == 0 ? 0 : a / b; }
template <class T> INLINE T unsigned_mod(T a, T b) { return b == 0 ? 0 : a % b; }
)"},
    {"random_bits<", R"(
// Philox4x32-10. Unless `Place` is -1, it gives that number of the counter's block.
template <class T, int Place> INLINE T random_bits(u64 seed, u64 counter, u64 stream) {
  const u64 block = counter / (16 / sizeof(T));
  unsigned a = block, b = block >> 32, c = stream, d = stream >> 32;
  #pragma unroll
  for (unsigned round = 0; round < 10; ++round) {
    const unsigned first = __umulhi(c, 0xCD9E8D57u) ^ b ^ (unsigned(seed) + round * 0x9E3779B9u);
    const unsigned third = __umulhi(a, 0xD2511F53u) ^ d ^ (unsigned(seed >> 32) + round * 0xBB67AE85u);
    b = c * 0xCD9E8D57u, d = a * 0xD2511F53u, a = first, c = third;
  }
  if constexpr (Place >= 0) counter = Place;
  if constexpr (sizeof(T) == 8) return counter & 1 ? u64(d) << 32 | c : u64(b) << 32 | a;
  else return counter & 2 ? (counter & 1 ? d : c) : (counter & 1 ? b : a);
}
)"},
    {"floor_remainder(", R"(
template <class T> INLINE T floor_remainder(T a, T b) {
  const T rest = fmod(a, b);
  return rest == 0 ? copysign(T(0), b) : (rest < 0) != (b < 0) ? rest + b : rest;
}
)"},
    {"shift_", R"(
template <class T> INLINE T shift_left(T a, T b) { return Bits<T>(a) << (b & (8 * sizeof(T) - 1)); }
template <class T> INLINE T shift_right(T a, T b) { return a >> (b & (8 * sizeof(T) - 1)); }
)"},
    {"saturate<", R"(
template <class To, class From> INLINE To saturate(From x) {
  if (x != x) return 0;
  if constexpr (To(-1) > 0 && sizeof(To) == 8) return sizeof(From) == 4 ? __float2ull_rz(x) : __double2ull_rz(x);
  if constexpr (To(-1) > 0 && sizeof(To) == 4) return sizeof(From) == 4 ? __float2uint_rz(x) : __double2uint_rz(x);
  if constexpr (sizeof(To) == 8) return sizeof(From) == 4 ? __float2ll_rz(x) : __double2ll_rz(x);
  const int wide = sizeof(From) == 4 ? __float2int_rz(x) : __double2int_rz(x);
  if constexpr (sizeof(To) < 4) {
    constexpr int count = 1 << 8 * sizeof(To), lowest = To(-1) < 0 ? -count / 2 : 0;
    return min(max(wide, lowest), lowest + count - 1);
  }
  return wide;
}
)"},
    {"round_to_odd(", R"(
INLINE float round_to_odd(double x) {
  const float cut = __double2float_rz(x);
  return __int_as_float(__float_as_int(cut) | (cut != x));
}
INLINE float round_to_odd(i64 x) {
  const float cut = __ll2float_rz(x);
  return __int_as_float(__float_as_int(cut) | (__float2ll_rz(cut) != x));
}
INLINE float round_to_odd(u64 x) {
  const float cut = __ull2float_rz(x);
  return __int_as_float(__float_as_int(cut) | (__float2ull_rz(cut) != x));
}
)"},
    {"widen(", R"(
INLINE float widen(bf16 x) { return __uint_as_float(unsigned(x.bits) << 16); }
INLINE float widen(f16 x) {
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
  return wide;
}
)"},
    {"to_f16(", R"(
INLINE f16 to_f16(float x) {
  f16 narrow;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(x));
  return narrow;
}
)"},
    {"to_bf16(", R"(
INLINE bf16 to_bf16(float x) {
  bf16 narrow;
#if __CUDA_ARCH__ >= 800
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(x));
#else
  const unsigned bits = __float_as_uint(x);
  narrow.bits = x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#endif
  return narrow;
}
)"},
    {"load<", R"(
// Gives zeros unless `inside`.
template <int N, class T> INLINE Vector<T, N> load(const T* from, bool inside = true) {
  Bits<Vector<T, N>> bits{};
  if (inside) bits = *reinterpret_cast<const Bits<Vector<T, N>>*>(from);
  return bit_cast<Vector<T, N>>(bits);
}
)"},
    {"store<", R"(
template <int N, class T> INLINE void store(T* to, Vector<T, N> values, bool inside = true) {
  if (inside) *reinterpret_cast<Bits<Vector<T, N>>*>(to) = bit_cast<Bits<Vector<T, N>>>(values);
}
)"},
    {"is_whole(", R"(
// Whether the elements from `first` on can be one vector.
template <class T, class... Bools> INLINE bool is_whole(const T* first, Bools... inside) {
  return (inside && ...) && reinterpret_cast<u64>(first) % (sizeof...(inside) * sizeof(T)) == 0;
}
)"},
    {"load_ragged<", R"(
template <int N, class T, class... Bools>
INLINE Vector<T, N> load_ragged(const T* from, Bools... inside) {
  if (is_whole(from, inside...)) return load<N>(from);
  return {load<1>(from++, inside)[0]...};
}
)"},
    {"store_ragged<", R"(
template <int N, class T, class... Bools>
INLINE void store_ragged(T* to, Vector<T, N> values, Bools... inside) {
  // Left to itself, the compiler breaks up a vector whose elements the other branch stores too.
  if (!is_whole(to, inside...)) {
    int n = 0;
    ((store<1>(to + n, {values[n]}, inside), ++n), ...);
  } else if constexpr (sizeof(values) == 16) {
    const auto words = bit_cast<Vector<unsigned, 4>>(values);
    asm volatile("st.v4.u32 [%0], {%1, %2, %3, %4};"
                 :: "l"(to), "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]) : "memory");
  } else {
    store<N>(to, values);
  }
}
)"},
    {"shared_address(", R"(
INLINE unsigned shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }
)"},
    {"pinned<", R"(
// Hides how an address in shared memory was made, or the compiler would make it again in each trip.
template <class T> INLINE T* pinned(T* pointer) {
  unsigned address = shared_address(pointer);
  asm volatile("" : "+r"(address));
  return static_cast<T*>(__cvta_shared_to_generic(address));
}
)"},
    {"thread_again<", R"(
// The thread's number, read in a way that the compiler cannot move out of a loop.
template <int N> INLINE int thread_again() {
  int thread;
  asm volatile("mov.u32 %0, %%tid.x;" : "=r"(thread));
  __builtin_assume(thread >= 0 && thread < N);
  return thread;
}
)"},
    {"copy_async<", R"(
// Starts a copy to shared memory, of zeros unless `inside`.
template <int N, class T> INLINE void copy_async(T* to, const T* from, bool inside = true) {
  constexpr int bytes = N * sizeof(T);
  const int taken = inside ? bytes : 0;
  if constexpr (bytes == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                 :: "r"(shared_address(to)), "l"(__cvta_generic_to_global(from)), "r"(taken) : "memory");
  } else if constexpr (bytes >= 4) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;"
                 :: "r"(shared_address(to)), "l"(__cvta_generic_to_global(from)), "n"(bytes), "r"(taken) : "memory");
  } else {
    store<N>(to, load<N>(from, inside));
  }
}
)"},
    {"copy_async_ragged<", R"(
template <int N, class T, class... Bools>
INLINE void copy_async_ragged(T* to, const T* from, Bools... inside) {
  if (is_whole(from, inside...)) return copy_async<N>(to, from);
  (copy_async<1>(to++, from++, inside), ...);
}
)"},
    {"commit_copies(", R"(
INLINE void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }
// Waits until at most `Pending` of the latest commits are in flight.
template <int Pending> INLINE void await_copies() {
  asm volatile("cp.async.wait_group %0;" :: "n"(Pending) : "memory");
}
)"},
    {"shuffle_xor<", R"(
template <class T> INLINE T shuffle_xor(T value, int lanes) {
  if constexpr (sizeof(T) < 4) return T(__shfl_xor_sync(~0u, int(value), lanes));
  else return __shfl_xor_sync(~0u, value, lanes);
}
)"},
    {"exchange<", R"(
// Cuts `values` into a part for each of some neighbouring lanes, and transposes parts and lanes.
template <int Lanes, class T, int N> INLINE Vector<T, N> exchange(Vector<T, N> values) {
  using Part = Bits<Vector<T, N / Lanes>>;
  auto parts = bit_cast<Vector<Part, Lanes>>(values);
  #pragma unroll
  for (int bit = 1; bit < Lanes; bit *= 2) {
    const bool is_upper = threadIdx.x & bit;
    #pragma unroll
    for (int n = 0; n < Lanes; ++n) {
      if (n & bit) continue;
      const Part low = parts.elements[n], high = parts.elements[n | bit];
      const Part taken = shuffle_xor<Part>(is_upper ? low : high, bit);
      parts.elements[n] = is_upper ? taken : low;
      parts.elements[n | bit] = is_upper ? high : taken;
    }
  }
  return bit_cast<Vector<T, N>>(parts);
}
)"},
    {"atomic_change(", R"(
// No instruction swaps a byte, so the word round it is swapped.
template <class T, class Change> INLINE void atomic_change(T* at, Change change) {
  using Unit = Bits<Vector<T, sizeof(T) == 1 ? 4 : 1>>;
  const int within = sizeof(T) == 1 ? reinterpret_cast<u64>(at) % 4 : 0;
  Unit* const unit = reinterpret_cast<Unit*>(at - within);
  Unit seen = *reinterpret_cast<volatile Unit*>(unit), expected;
  do {
    expected = seen;
    const Bits<T> old = expected >> 8 * within;
    const Unit flips = Unit(old ^ bit_cast<Bits<T>>(change(bit_cast<T>(old)))) << 8 * within;
    if (flips != 0) seen = atomicCAS(unit, expected, Unit(expected ^ flips));
  } while (seen != expected);
}
template <class T> INLINE T widen(T x) { return x; }
template <class T, class Wide> INLINE T narrow_like(T, Wide x) { return T(x); }
INLINE f16 narrow_like(f16, float x) { return to_f16(x); }
INLINE bf16 narrow_like(bf16, float x) { return to_bf16(x); }
)"},
    {"atomic_add(", R"(
template <class T, class Wide> INLINE void atomic_add(T* at, Wide value) {
  atomic_change(at, [=](T old) { return narrow_like(old, widen(old) + widen(narrow_like(old, value))); });
}
INLINE void atomic_add(int* at, int value) { if (value != 0) atomicAdd(at, value); }
INLINE void atomic_add(i64* at, i64 value) { if (value != 0) atomicAdd(reinterpret_cast<u64*>(at), u64(value)); }
INLINE void atomic_add(unsigned* at, unsigned value) { if (value != 0) atomicAdd(at, value); }
INLINE void atomic_add(u64* at, u64 value) { if (value != 0) atomicAdd(at, value); }
INLINE void atomic_add(double* at, double value) { atomicAdd(at, value); }
INLINE void atomic_add(double* at, double* errors, double value) {
  const double old = atomicAdd(at, value), sum = old + value, taken = sum - old;
  const double error = (old - (sum - taken)) + (value - taken);
  if (error != 0) atomicAdd(errors, error);
}
// The instruction flushes subnormal numbers, which only a tiny addend could show.
INLINE void atomic_add(float* at, float value) {
  if (fabsf(value) < 0x1p-100f) return atomic_change(at, [=](float old) { return old + value; });
  atomicAdd(at, value);
}
)"},
    {"atomic_store(", R"(
INLINE void atomic_store(int* at, int value) { atomicExch(at, value); }
INLINE void atomic_store(float* at, float value) { atomicExch(at, value); }
INLINE void atomic_store(double* at, double value) { atomicExch(reinterpret_cast<u64*>(at), u64(__double_as_longlong(value))); }
)"},
    {"atomic_max(", R"(
template <class T, class Wide> INLINE void atomic_max(T* at, Wide value) {
  atomic_change(at, [=](T old) { return narrow_like(old, maximum<Wide>(widen(old), value)); });
}
INLINE void atomic_max(int* at, int value) { atomicMax(at, value); }
INLINE void atomic_max(unsigned* at, unsigned value) { atomicMax(at, value); }
INLINE void atomic_max(u64* at, u64 value) { atomicMax(at, value); }
INLINE void atomic_max(i64* at, i64 value) { atomicMax(at, value); }
)"},
    {"atomic_min(", R"(
template <class T, class Wide> INLINE void atomic_min(T* at, Wide value) {
  atomic_change(at, [=](T old) { return narrow_like(old, minimum<Wide>(widen(old), value)); });
}
INLINE void atomic_min(int* at, int value) { atomicMin(at, value); }
INLINE void atomic_min(unsigned* at, unsigned value) { atomicMin(at, value); }
INLINE void atomic_min(u64* at, u64 value) { atomicMin(at, value); }
INLINE void atomic_min(i64* at, i64 value) { atomicMin(at, value); }
)"},
    {"Fragments", R"(
// A thread's part of four matrices, each of 8 rows of 16 bytes.
using Fragments = Vector<unsigned, 4>;
)"},
    {"load_matrices(", R"(
INLINE Fragments load_matrices(const void* row) {
  unsigned a, b, c, d;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "r"(shared_address(row)) : "memory");
  return {a, b, c, d};
}
)"},
    {"load_transposed(", R"(
INLINE Fragments load_transposed(const void* row) {
  unsigned a, b, c, d;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "r"(shared_address(row)) : "memory");
  return {a, b, c, d};
}
)"},
    {"pack<", R"(
template <class T> INLINE Fragments pack(Vector<T, 16 / sizeof(T)> values) {
  return bit_cast<Fragments>(values);
}
)"},
    {"to_tf32(", R"(
// Tensor cores cut the low bits off, so this first adds what they would lose on average. It takes
// half the instructions of `cvt.rna`, and likewise keeps NaN and all that TF32 holds exactly.
INLINE Fragments to_tf32(Fragments values) {
  for (unsigned& value : values.elements)
    value = __float_as_uint(fmaf(__uint_as_float(value), 0x1.71p-12f, __uint_as_float(value)));
  return values;
}
)"},
    {"not_finite<", R"(
// One is added to each exponent, which carries into the sign's place if it was all ones. An f32 also
// counts if rounding it to TF32 could overflow.
template <class T> constexpr unsigned exponents = 0x7f000000;
template <> constexpr unsigned exponents<bf16> = 0x7f807f80;
template <> constexpr unsigned exponents<f16> = 0x7c007c00;
template <class T> INLINE int not_finite(Fragments words) {
  constexpr unsigned mask = exponents<T>, ones = mask & ~(mask << 1), signs = mask << 1 & ~mask;
  unsigned carries = 0;
  for (const unsigned word : words.elements) carries |= (word & mask) + ones;
  return carries & signs;
}
// This thread's share of a tile in shared memory.
template <int Elements, int Threads, class T> INLINE int not_finite(const T* tile) {
  int found = 0;
  for (int n = threadIdx.x; n < Elements * sizeof(T) / 16; n += Threads)
    found |= not_finite<T>(load<4>(reinterpret_cast<const unsigned*>(tile) + 4 * n));
  return found;
}
)"},
    {"only_finite<", R"(
// The same carry as in not_finite<T>() marks the elements to clear.
template <class T> INLINE Fragments only_finite(Fragments words) {
  constexpr unsigned mask = exponents<T>, ones = mask & ~(mask << 1), signs = mask << 1 & ~mask;
  constexpr int width = 8 * sizeof(T);
  for (unsigned& word : words.elements)
    word &= ~((((word & mask) + ones & signs) >> width - 1) * (~0u >> 32 - width));
  return words;
}
)"},
    {"keep_finite<", R"(
template <int Elements, int Threads, class T> INLINE void keep_finite(T* tile) {
  unsigned* const words = reinterpret_cast<unsigned*>(tile);
  #pragma unroll 1
  for (int n = threadIdx.x; n < Elements * sizeof(T) / 16; n += Threads)
    store<4>(words + 4 * n, only_finite<T>(load<4>(words + 4 * n)));
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}
)"},
    {"term_of<", R"(
// One term of the thread's upper or lower row, from the lane that holds it in a left factor.
template <class T, int N> INLINE T term_of(const Fragments (&steps)[N], int lower, int term) {
  constexpr int per_lane = 4 / sizeof(T);
  unsigned word = 0;
  #pragma unroll
  for (int n = 0; n < 2 * N; ++n) word |= term / (4 * per_lane) == n ? steps[n / 2][n % 2 * 2 + lower] : 0;
  word = __shfl_sync(~0u, word, term / per_lane % 4, 4);
  return bit_cast<T>(Bits<T>(word >> term % per_lane * 16));
}
)"},
    {"MMA(", R"(
// Adds the product of 16 rows and one half of 16 columns to this thread's four sums.
#define MMA(form, kind, c0, c1, c2, c3, rows, columns, half)                                    \
  asm volatile("mma.sync.aligned." form " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "       \
               "{%0, %1, %2, %3};" : kind(c0), kind(c1), kind(c2), kind(c3)                     \
               : "r"(rows[0]), "r"(rows[1]), "r"(rows[2]), "r"(rows[3]),                        \
                 "r"(columns[2 * half]), "r"(columns[2 * half + 1]))
)"},
});

}  // namespace

std::string prelude_for(std::string_view kernels) {
  std::string helpers;
  for (auto helper = kHelpers.rbegin(); helper != kHelpers.rend(); ++helper) {
    if (kernels.find(helper->mention) != std::string_view::npos ||
        helpers.find(helper->mention) != std::string::npos)
      helpers.insert(0, helper->definition);
  }
  return std::string(kTypes) + helpers;
}

}  // namespace kiln::cuda::codegen
