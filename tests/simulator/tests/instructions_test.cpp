// Instructions give the right answers. Where C++ can say what those are, the same text is compiled
// by NVRTC and by the host's compiler.

#include <bit>
#include <cmath>
#include <cstring>
#include <random>

#include "tests/simulator/tests/gpu.h"

namespace simulator {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

using Word = unsigned long long;

// NVRTC has two compilers: one for architectures before sm_100, and one for the rest.
constexpr const char* kArchitectures[] = {"sm_75", "sm_120"};
constexpr int kThreads = 512;

template <class T>
struct Expression {
  const char* text;
  T (*on_host)(T, T);
};

#define BOTH(...) \
  {#__VA_ARGS__, [](auto a, [[maybe_unused]] auto b) -> decltype(a) { return (__VA_ARGS__); }}
#define AGAINST(text, ...) \
  {text, [](auto a, [[maybe_unused]] auto b) -> decltype(a) { return (__VA_ARGS__); }}

class Instructions : public GpuWithNvrtc {
 protected:
  // Tries each expression on each pair of values.
  template <class T>
  static void compare(const std::string& type, const std::vector<Expression<T>>& expressions,
                      const std::vector<T>& values, bool (*agree)(T, T)) {
    std::string source = "using T = " + type +
                         ";\nKERNEL(const T* in, T* out) {\n"
                         "const int t = threadIdx.x; const T a = in[2 * t], b = in[2 * t + 1];\n";
    for (const Expression<T>& expression : expressions) {
      source += std::string("out[t] = ") + expression.text + "; out += blockDim.x;\n";
    }
    for (const char* architecture : kArchitectures) {
      use_architecture(architecture);
      const DevicePointer out = allocate(expressions.size() * kThreads * sizeof(T));
      ASSERT_EQ(run(compile(source + "}", architecture), {kThreads}, upload(values), out), "");
      const std::vector<T> found = download<T>(out, expressions.size() * kThreads);
      const T* next = found.data();
      for (const Expression<T>& expression : expressions) {
        for (int t = 0; t < kThreads; ++t) {
          const T expected = expression.on_host(values[2 * t], values[2 * t + 1]);
          if (agree(next[t], expected)) continue;
          ADD_FAILURE() << expression.text << " in " << type << " on " << architecture << " is "
                        << +next[t] << ", not " << +expected << ", for " << +values[2 * t]
                        << " and " << +values[2 * t + 1];
          break;
        }
        next += kThreads;
      }
    }
  }

  // Every pair of the edge cases, and then random values.
  template <class T, class Random>
  static std::vector<T> pairs(const std::vector<T>& edges, Random random) {
    std::vector<T> values;
    for (T a : edges) {
      for (T b : edges) values.insert(values.end(), {a, b});
    }
    std::mt19937_64 bits(1);
    while (values.size() < 2 * kThreads) values.push_back(random(bits));
    return values;
  }

  template <class T>
  static void compare_integers(const std::string& type) {
    const T least = std::numeric_limits<T>::min();
    const T most = std::numeric_limits<T>::max();
    compare<T>(type,
               {BOTH(1ULL * a + b),
                BOTH(1ULL * a - b),
                BOTH(1ULL * a * b + 7),
                BOTH(a / 7),
                BOTH(a % 10),
                BOTH(b == 0 || b + 1ULL == 0 ? 0 : a / b),
                BOTH(b == 0 || b + 1ULL == 0 ? 0 : a % b),
                BOTH(a >> (b & (8 * sizeof a - 1))),
                BOTH(1ULL * a << (b & 63)),
                BOTH((a & b) ^ (~a | 5)),
                BOTH(a < b ? a : b),
                BOTH(a > b ? a : b),
                BOTH(a <= b),
                BOTH(a >= 3 && b != 1),
                BOTH(a > 0 ? a : 0ULL - a),
                BOTH(a >> 3 & 15),
                BOTH(static_cast<signed char>(a >> 5)),
                BOTH(1ULL * a * b >> 16),
                BOTH(1ULL * a << 7 | 1ULL * a >> 57),
                BOTH(static_cast<__int128_t>(a) * static_cast<long long>(b) >> 64),
                BOTH((static_cast<__uint128_t>(a) * b + a) >> 61),
                BOTH(static_cast<float>(a) / 4),
                BOTH(static_cast<double>(a) / 4),
                AGAINST("__popcll(a)", std::popcount(1ULL * a)),
                AGAINST("__clzll(a)", std::countl_zero(1ULL * a)),
                AGAINST("__ffs(a)", __builtin_ffs(static_cast<int>(a)))},
               pairs<T>({0, 1, 2, 7, least, most, static_cast<T>(-1), static_cast<T>(-7)},
                        [](auto& bits) {
                          return static_cast<T>(static_cast<int64_t>(bits()) >> bits() % 64);
                        }),
               [](T a, T b) { return a == b; });
  }

  template <class T>
  static void compare_floats(const std::string& type) {
    using Limits = std::numeric_limits<T>;
    const std::vector<T> values = pairs<T>(
        {0, -T{0}, 1, -1, 0.5, 2.5, 100, 1e10, -1e30F, Limits::max(), Limits::min(),
         Limits::denorm_min(), Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN()},
        [](auto& bits) {
          return std::ldexp(static_cast<T>(static_cast<int64_t>(bits())),
                            static_cast<int>(bits() % 16) - 72);
        });
    using std::ceil, std::copysign, std::fabs, std::floor, std::fma, std::fmod, std::rint,
        std::round, std::sqrt, std::trunc;
    compare<T>(type,
               {BOTH(a + b),
                BOTH(a - b),
                BOTH(a * b),
                BOTH(a / b),
                BOTH(1 / a),
                BOTH(-a),
                BOTH(sqrt(a)),
                BOTH(fma(a, b, a)),
                BOTH(fabs(a)),
                BOTH(floor(a)),
                BOTH(ceil(a)),
                BOTH(trunc(a)),
                BOTH(rint(a)),
                BOTH(round(a)),
                BOTH(fmod(a, b)),
                BOTH(b == b ? copysign(a, b) : 0),
                BOTH(a < b),
                BOTH(!(a >= b)),
                BOTH(a != b),
                BOTH(static_cast<float>(a * 1.1)),
                BOTH(fabs(a) < 1e9 ? static_cast<int>(a) : 0),
                BOTH(a > 0 && a < 1e19 ? static_cast<unsigned long long>(a) : 0)},
               values, [](T a, T b) {
                 return std::isnan(a) ? std::isnan(b)
                                      : a == b && std::signbit(a) == std::signbit(b);
               });
    // CUDA's library is within a few units in the last place.
    compare<T>(type, {BOTH(exp(a)),          BOTH(exp2(a)),
                      BOTH(expm1(a)),        BOTH(log(a)),
                      BOTH(log2(a)),         BOTH(log1p(a)),
                      BOTH(sin(a)),          BOTH(cos(a)),
                      BOTH(tan(a)),          BOTH(tanh(a)),
                      BOTH(sinh(a)),         BOTH(erf(a)),
                      BOTH(erfc(a)),         BOTH(pow(a, b)),
                      BOTH(atan2(a, b)),     BOTH(asin(a)),
                      BOTH(cbrt(a)),         BOTH(hypot(a, b)),
                      BOTH(fmin(a, b)),      BOTH(fmax(a, b)),
                      BOTH(remainder(a, b)), AGAINST("rsqrt(a)", 1 / sqrt(a))},
               values, [](T a, T b) {
                 if (!std::isfinite(b)) return std::isnan(b) ? std::isnan(a) : a == b;
                 // Infinity is one place above the greatest number, and hypot(1, greatest) lands
                 // there.
                 if (std::isinf(a)) a = std::nextafter(a, T{0});
                 return fabs(a - b) <= 6 * (fabs(b) * Limits::epsilon() + Limits::denorm_min());
               });
  }

  template <class T = int>
  static std::vector<T> results(const std::string& source, unsigned threads,
                                const char* architecture = "sm_80") {
    use_architecture(architecture);
    const DevicePointer out = upload(std::vector<T>(threads));
    EXPECT_EQ(run(compile(source, architecture), {threads}, out), "");
    return download<T>(out, threads);
  }
};

TEST_F(Instructions, IntegersAgreeWithTheHost) {
  compare_integers<int8_t>("signed char");
  compare_integers<uint16_t>("unsigned short");
  compare_integers<int32_t>("int");
  compare_integers<uint32_t>("unsigned");
  compare_integers<int64_t>("long long");
  compare_integers<uint64_t>("unsigned long long");
}

TEST_F(Instructions, FloatsAgreeWithTheHost) {
  compare_floats<float>("float");
  compare_floats<double>("double");
}

// In these, h, r and l are a result of 16, 32 and 64 bits; x and y are 16-bit scratch registers.
const std::pair<const char*, Word> kKnownAnswers[] = {
    {"cvt.rn.f16.f32 h, 0f3F801000", 0x3c00},  // Ties go to even.
    {"cvt.rn.f16.f32 h, 0f3F803000", 0x3c02},
    {"cvt.rn.f16.f32 h, 0f477FF000", 0x7c00},
    {"cvt.rz.f16.f32 h, 0f7F000000", 0x7bff},
    {"cvt.rn.f16.f32 h, 0f33000000", 0},
    {"cvt.rn.f16.f32 h, 0f33000001", 1},
    {"cvt.rm.f16.f32 h, 0f80000001", 0x8001},
    {"cvt.rn.f16.f64 h, 0d3FF0020000000001", 0x3c01},  // Not by way of f32.
    {"cvt.rn.f16.s32 h, -2049", 0xe800},
    {"cvt.rn.bf16.f32 h, 0f7FC00000", 0x7fff},
    {"cvt.rn.bf16.f32 h, 0f3F818000", 0x3f82},
    {"cvt.rn.bf16x2.f32 r, 0f3F800000, 0fC0000000", 0x3f80c000},
    {"cvt.rn.relu.f16x2.f32 r, 0f3F800000, 0fC0000000", 0x3c000000},
    {"cvt.rn.satfinite.f16.f32 h, 0fFF800000", 0xfbff},
    {"mov.b16 x, 0x8001; cvt.f32.f16 r, x", 0xb3800000},
    {"cvt.rna.tf32.f32 r, 0f3F801000", 0x3f802000},
    {"cvt.rzi.s32.f32 r, 0f7F000000", 0x7fffffff},
    {"cvt.rzi.s32.f32 r, 0f7FC00000", 0},
    {"cvt.rzi.s64.f32 l, 0f7FC00000", 1ULL << 63},
    {"cvt.rmi.u32.f32 r, 0fBF800000", 0},
    {"cvt.rzi.s8.f32 r, 0fC3800000", 0xffffff80},
    {"cvt.sat.u8.s32 r, 300", 255},
    {"cvt.rp.f32.u64 r, 0x8000000000000001", 0x5f000001},
    {"cvt.sat.f32.f32 r, 0f7FC00000", 0},
    {"add.rz.f32 r, 0f3F800000, 0fB0000000", 0x3f7fffff},
    {"fma.rp.f64 l, 0d3FF0000000000000, 0d3FF0000000000000, 0d0000000000000001",
     0x3ff0000000000001},
    {"rcp.approx.ftz.f64 l, 0d40080000FFFFFFFF", 0x3fd5555500000000},
    {"mul.ftz.f32 r, 0f80800000, 0f3F000000", 0x80000000},
    {"sub.f32 r, 0f7F800000, 0f7F800000", 0x7fffffff},
    {"min.f32 r, 0f00000000, 0f80000000", 0x80000000},
    {"max.NaN.f32 r, 0f3F800000, 0f7FC00000", 0x7fffffff},
    {"mov.b32 r, 0x4000c200; fma.rn.f16x2 r, r, r, r", 0x46004600},
    {"mov.b32 r, 0x4000c200; neg.f16x2 r, r", 0xc0004200},
    // The product is a tie, which the tiny addend breaks.
    {"mov.b16 x, 0x3f88; mov.b16 y, 0x0080; fma.rn.bf16 h, x, x, y", 0x3f91},
    {"mov.b32 r, 0x7e003c00; set.eq.f16x2.f16x2 r, r, r", 0x3c00},
    {"setp.lt.s32 p|q, -1, 1; setp.lo.or.u32 p, -1, 1, !q; selp.b32 r, 5, 6, p", 5},
    {"prmt.b32 r, 0x33221180, 0x77665544, 0x7804", 0x77ff8044},
    {"lop3.b32 r, 0xf0, 0xcc, 0xaa, 0x6a", 0x6a},
    {"bfe.s32 r, 0x80000000, 28, 8", 0xfffffff8},
    {"bfe.u32 r, 0x12345678, 8, 12", 0x456},
    {"bfi.b32 r, 0xabc, 0x11111111, 4, 8", 0x11111bc1},
    {"shf.l.wrap.b32 r, 0x80000000, 1, 33", 3},
    {"shf.r.clamp.b32 r, 2, 1, 40", 1},
    {"shl.b32 r, 1, 32", 0},
    {"shr.s16 h, -2, 100", 0xffff},
    {"brev.b32 r, 6", 0x60000000},
    {"bfind.s32 r, -3", 1},
    {"dp4a.s32.u32 r, 0x01ff0280, 0x01020380, 10", 0x100000000 - 16369},
    {"dp2a.hi.s32.s32 r, 0xffff0002, 0x03050000, 0", 7},
    {"mul24.lo.s32 r, 0xffffff, 3", 0xfffffffd},
    {"mad.wide.s32 l, -2, 3, 0x100000000", 0xfffffffa},
    {"add.u16x2 r, 0x0001ffff, 0x00020002", 0x00030001},
    {"min.s16x2 r, 0x0001ffff, 0x80000002", 0x8000ffff},
    {"max.relu.s16x2 r, 0xfffe0001, 0xffff0002", 2},
    {"add.sat.s32 r, 0x7fffffff, 1", 0x7fffffff},
    {"add.cc.u32 r, -1, 1; addc.cc.u32 r, -1, 0; addc.u32 r, 5, 0", 6},
    {"sub.cc.u64 l, 0, 1; subc.u64 l, 5, 1", 3},
    {"mad.lo.cc.u32 r, -1, -1, -1; madc.hi.u32 r, -1, -1, 0", 0xffffffff},
    {"mov.b32 {x, y}, 0x12345678; mov.b64 l, {x, x, y, x}", 0x5678123456785678},
};

TEST_F(Instructions, KnownAnswers) {
  use_architecture("sm_90");
  std::string ptx =
      ".version 8.4\n.target sm_90\n.address_size 64\n.entry k(.param .u64 out) {\n"
      ".reg .b16 h, x, y; .reg .b32 r; .reg .b64 l, at; .reg .pred p, q; ld.param.u64 at, [out];\n";
  for (const auto& [text, answer] : kKnownAnswers) {
    ptx += std::string("mov.b16 h, 0; mov.b32 r, 0; mov.b64 l, 0;") + text +
           "; mad.wide.u32 l, r, 1, l; cvt.u32.u16 r, h; mad.wide.u32 l, r, 1, l;"
           "st.global.b64 [at], l; add.u64 at, at, 8;\n";
  }
  const DevicePointer out = allocate(sizeof kKnownAnswers);
  ASSERT_EQ(run(load(ptx + "}"), {1}, out), "");
  const std::vector<Word> found = download<Word>(out, std::size(kKnownAnswers));
  for (size_t i = 0; i < found.size(); ++i)
    EXPECT_EQ(found[i], kKnownAnswers[i].second) << kKnownAnswers[i].first;
}

TEST_F(Instructions, CallsTablesAndGenericPointers) {
  constexpr char kSource[] = R"cuda(
    struct Pair { char c; double d; short s[3]; };
    __constant__ short table[4] = {5, -6, 7};
    __device__ int counter = 40;
    __device__ int* pointer = &counter;
    __device__ __noinline__ Pair twice(Pair p, int i) { p.s[i] *= 2; p.d *= 2; return p; }
    __device__ __noinline__ int read(const int* p) { if (!p) return -1; return *p; }
    KERNEL(int* out, char small, const __grid_constant__ Pair given) {
      __shared__ int shared;
      int local = 3;
      const int t = threadIdx.x;
      if (t == 0) shared = 2;
      __syncthreads();
      switch (t) {
        case 0: out[t] = read(&shared); break;
        case 1: out[t] = read(&local); break;
        case 2: out[t] = read(pointer); break;
        case 3: out[t] = read(nullptr); break;
        case 4: out[t] = table[t - 3] + table[t - 1]; break;
        case 5: out[t] = twice(given, t - 4).s[1]; break;
        case 6: out[t] = twice(twice(given, 0), 0).d; break;
        default: out[t] = given.s[t - 5] * given.c * small;
      }
    })cuda";
  const struct {
    char c;
    double d;
    short s[3];
  } given = {2, 2.5, {10, -20, 30}};
  for (const char* architecture : kArchitectures) {
    use_architecture(architecture);
    const DevicePointer out = allocate(32);
    ASSERT_EQ(run(compile(kSource, architecture), {8}, out, char{3}, given), "");
    EXPECT_THAT(download<int>(out, 8), ElementsAre(2, 3, 40, -1, -6, -40, 10, 180));
  }
}

TEST_F(Instructions, LanesExchangeValues) {
  // Each bit of the result is one check.
  EXPECT_THAT(results(R"cuda(KERNEL(int* out) {
    const int t = threadIdx.x, lane = t % 32;
    const bool checks[] = {
        __shfl_sync(~0u, t, 3, 8) == t / 8 * 8 + 3,
        __shfl_up_sync(~0u, t, 2, 16) == (t % 16 < 2 ? t : t - 2),
        __shfl_down_sync(~0u, t + 0.5, 5) == (lane > 26 ? t : t + 5) + 0.5,
        __shfl_xor_sync(~0u, t, 9) == (t ^ 9),
        __ballot_sync(~0u, t % 4 == 1) == 0x22222222,
        __all_sync(0xffffu << (t & 16), lane < 20) == (lane < 16),
        __any_sync(~0u, t == 40) == (t >= 32),
        __match_any_sync(~0u, t / 8) == 0xffu << (lane & 24),
        __reduce_add_sync(~0u, lane) == 496,
        __reduce_min_sync(~0u, 5 - lane) == -26,
        __syncthreads_count(t % 3 == 0) == 22,
        __syncthreads_or(t == 63) && !__syncthreads_and(t != 63)};
    for (int i = 0; i < 12; ++i) out[t] |= checks[i] << i;
  })cuda",
                      64),
              Each(0xfff));
}

TEST_F(Instructions, Atomics) {
  std::vector<int> expected = {
      2016, -58, 63, 4, 64, std::bit_cast<int>(32.F), 0, std::bit_cast<int64_t>(16.) >> 32, -1, 64};
  expected.resize(64);
  EXPECT_EQ(results(R"cuda(KERNEL(int* out) {
    const int t = threadIdx.x;
    atomicAdd(out, t);
    atomicMin(out + 1, 5 - t);
    atomicMax(out + 2, t);
    atomicInc((unsigned*)out + 3, 9);
    for (int seen = 0, old; (old = atomicCAS(out + 4, seen, seen + 1)) != seen;) seen = old;
    atomicAdd((float*)out + 5, 0.5f);
    atomicAdd((double*)out + 3, 0.25);
    atomicOr(out + 8, 1 << t % 32);
    // A lock, on which the lanes of one warp spin against one another.
    if (t % 31 == 0) {
      while (atomicExch(out + 10, 1)) {}
      __threadfence();
      *(volatile int*)(out + 9) += t ? 2 : 60;
      __threadfence();
      atomicExch(out + 10, 0);
    }
  })cuda",
                    64),
            expected);
}

TEST_F(Instructions, MatrixShapesThatTheOraclesLack) {
  // Each is checked against a shape that they have, with the rest of K zero.
  EXPECT_THAT(results(R"cuda(
    #define MMA(d, form, a, b) asm("mma.sync.aligned." form " {%0, %1, %2, %3}, " a ", " b ", {%7, %7, %7, %7};" \
        : "=r"(d.x), "=r"(d.y), "=r"(d.z), "=r"(d.w) : "r"(x), "r"(y), "r"(z), "r"(0))
    __device__ bool same(int4 a, int4 b) { return a.x && a.x == b.x && a.y == b.y && a.z == b.z && a.w == b.w; }
    KERNEL(int* out) {
      const int t = threadIdx.x, x = 0x3c004000 + t * 0x400080, y = x ^ 0x80000300, z = x + 0x1000100;
      int4 a, b;
      MMA(a, "m16n8k8.row.col.f32.f16.f16.f32", "{%4, %5}", "{%6}");
      MMA(b, "m16n8k16.row.col.f32.f16.f16.f32", "{%4, %5, %7, %7}", "{%6, %7}");
      out[t] = same(a, b);
      MMA(a, "m16n8k16.row.col.s32.s8.u8.s32", "{%4, %5}", "{%6}");
      MMA(b, "m16n8k32.row.col.s32.s8.u8.s32", "{%4, %5, %7, %7}", "{%6, %7}");
      out[t] += same(a, b);

      __shared__ __align__(16) int s[128];
      for (int i = t; i < 128; i += 32) s[i] = i * 0x10003;
      __syncwarp();
      const unsigned row = __cvta_generic_to_shared(s + 4 * t);
      asm("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];" : "=r"(a.x), "=r"(a.y), "=r"(a.z), "=r"(a.w) : "r"(row) : "memory");
      asm("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];" : "=r"(b.x), "=r"(b.y) : "r"(t < 16 ? row : 1) : "memory");
      asm("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];" : "=r"(b.z) : "r"(row) : "memory");
      out[t] += a.x == b.x && a.y == b.y && b.z == s[t];
    })cuda",
                      32),
              Each(3));
}

TEST_F(Instructions, WhatIsNotUnderstoodIsRefused) {
  for (const auto& [line, message] :
       {std::pair{"frobnicate.b32 r, r;", "PTX line 6: frobnicate.b32: unknown opcode"},
        {"add.oddly.s32 r, r, r;", "unknown modifier .oddly"},
        {"add.s32 r, r;", "too few operands"},
        {"add.s32 r, r, r, r;", "too many operands"},
        {"add.s32 r, r, %r9;", "unknown name %r9"},
        {"bra nowhere;", "unknown label nowhere"},
        {"call missing, ();", "missing has no body"},
        {"ld.global.v2.b32 {r}, [0];", "has 1 registers, not 2"},
        {"mov.b32 r, 12z;", "expected a number, found 12z"},
        {"{", "the text ends too soon"}}) {
    const std::string ptx =
        ".version 8.4\n.target sm_80\n.address_size 64\n.entry k() {\n.reg .b32 r, %r<9>;\n";
    Handle module = 0;
    EXPECT_THAT(outcome(cuModuleLoadData(&module, (ptx + line + "}").c_str())),
                testing::AllOf(HasSubstr("INVALID_PTX"), HasSubstr(message)));
  }
}

}  // namespace
}  // namespace simulator
