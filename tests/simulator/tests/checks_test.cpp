// Each planted fault is caught and explained, its repaired twin passes, and the counters count.

#include <numeric>

#include "tests/simulator/machine/registers.h"
#include "tests/simulator/tests/gpu.h"

namespace simulator {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::Each;
using testing::HasSubstr;

constexpr int kCount = 1024;

constexpr char kPrelude[] = R"cuda(
__device__ unsigned at(const void* p) { return __cvta_generic_to_shared(p); }
__device__ void copy(void* to, const void* from, int size = 16) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" :: "r"(at(to)), "l"(from), "r"(size) : "memory");
}
__device__ void commit() { asm volatile("cp.async.commit_group;" ::: "memory"); }
template <int n> __device__ void wait() { asm volatile("cp.async.wait_group %0;" :: "n"(n) : "memory"); }
template <class T> __device__ T hidden(T x) { asm volatile("" : "+r"(x)); return x; }
__device__ void load4(unsigned* r, const void* p) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3]) : "r"(at(p)) : "memory");
}
__device__ void mma(float* d, const unsigned* a, const unsigned* b) {
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7},"
               "{%8, %9}, {%0, %1, %2, %3};" : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}
KERNEL(int* in, int* out, int planted) {
  __shared__ __align__(16) int s[1024];
  extern __shared__ int dynamic[];
  const int t = threadIdx.x;
)cuda";

class Checks : public GpuWithNvrtc {
 protected:
  void SetUp() override {
    GpuWithNvrtc::SetUp();
    std::vector<int> ramp(kCount);
    std::iota(ramp.begin(), ramp.end(), 0);
    in_ = upload(ramp);
    out_ = allocate(kCount * sizeof(int));
  }

  static Handle kernel(const std::string& body) { return compile(kPrelude + body + "}"); }

  // Runs a body with `planted` 0, which must pass, and gives the outcome with 1.
  std::string plant(const std::string& body, const Shape& shape = {64}) {
    const Handle function = kernel(body);
    EXPECT_EQ(run(function, shape, in_, out_, 0), "") << body;
    results_ = download<int>(out_, shape.threads);
    return run(function, shape, in_, out_, 1);
  }

  Counters count(const std::string& body, const Shape& shape = {32}) {
    EXPECT_EQ(run(kernel(body), shape, in_, out_, 0), "") << body;
    return take_counters();
  }

  DevicePointer in_ = 0;
  DevicePointer out_ = 0;
  std::vector<int> results_;
};

TEST_F(Checks, MissingBarriers) {
  EXPECT_THAT(
      plant("s[t] = t; if (!planted) __syncthreads(); out[t] = s[t & 31];"),
      ContainsRegex("LAUNCH_FAILED kernel k, PTX line [0-9]+ .ld.shared.[ub]32., block .0, 0, 0., "
                    "thread .32, 0, 0.: race: a 4-byte shared load at offset 0 of .* is not "
                    "ordered after the store at line [0-9]+ by thread .0, 0, 0.$"));
  EXPECT_THAT(plant("s[t] = t; __syncthreads(); out[t] = s[t ^ 32]; if (!planted) __syncthreads();"
                    "s[t] = -1; __syncthreads(); out[t] += s[0];"),
              HasSubstr("race"));
}

TEST_F(Checks, LanesOfOneWarpRaceToo) {
  EXPECT_THAT(plant("s[t] = t; if (!planted) __syncwarp(); out[t] = s[t ^ 1];"), HasSubstr("race"));
  EXPECT_THAT(plant("s[t] = t; __syncwarp(); out[t] = s[planted ? t & 31 : t ^ 1];"),
              HasSubstr("race"));
  EXPECT_THAT(
      plant("s[t] = t; __syncwarp(0xffffu << (t & 16)); out[t] = s[t ^ (planted ? 16 : 1)];"),
      HasSubstr("race"));
  // Of 32 readers, the one that goes on to write is the last.
  EXPECT_THAT(plant("s[t] = t; __syncthreads(); out[t] = s[0]; if (!planted) __syncwarp();"
                    "if (t == 31) *(volatile int*)s = 7;",
                    {32}),
              HasSubstr("after the load"));
}

TEST_F(Checks, NeighbouringBytesAndEqualValuesDoNotRace) {
  EXPECT_THAT(plant("((char*)s)[t >> planted] = t; __syncthreads(); out[t] = ((char*)s)[t / 2];"),
              HasSubstr("race"));
  EXPECT_THAT(plant("s[0] = planted * t; __syncthreads(); out[t] = s[0];"), HasSubstr("race"));
}

TEST_F(Checks, AtomicsRaceOnlyWithPlainAccesses) {
  EXPECT_THAT(plant("if (t == 0) s[0] = 0; __syncthreads(); atomicAdd(s, t);"
                    "if (!planted) __syncthreads(); out[t] = s[0];"),
              HasSubstr("after the atomic"));
  EXPECT_THAT(results_, Each(63 * 64 / 2));
}

TEST_F(Checks, RacesInGlobalMemory) {
  EXPECT_THAT(plant("out[t + blockIdx.x * (64 - planted)] = t;", {64, 2}),
              AllOf(HasSubstr("race"), HasSubstr("by thread (63, 0, 0) of another block")));
  EXPECT_THAT(plant("in[t] += 1; if (!planted) __syncthreads(); out[t] = in[t & 31];"),
              HasSubstr("race"));
  EXPECT_THAT(plant("int i = t + 64 * blockIdx.x; in[i] = in[i + 64 * planted] + 1;", {64, 2}),
              HasSubstr("after the load"));
}

TEST_F(Checks, MissingWaits) {
  const std::string two_groups =
      "copy(s + 4 * t, in + 4 * t); commit(); copy(s + 256 + 4 * t, in + 4 * t, 4); commit();";
  EXPECT_THAT(plant(two_groups + "wait<1>(); __syncthreads(); out[t] = s[t + 256 * planted];"),
              HasSubstr("unawaited cp.async"));
  EXPECT_EQ(results_[63], 63);
  // A wait covers only the thread's own copies, and only those that it has committed.
  EXPECT_THAT(plant(two_groups + "wait<0>(); if (!planted) __syncthreads(); out[t] = s[256 + t];"),
              HasSubstr("race"));
  EXPECT_THAT(std::vector(&results_[4], &results_[9]), testing::ElementsAre(4, 0, 0, 0, 8));
  EXPECT_THAT(plant("copy(s + 4 * t, in); if (!planted) commit(); wait<0>(); out[t] = s[4 * t];"),
              HasSubstr("unawaited cp.async"));
}

TEST_F(Checks, Overruns) {
  EXPECT_THAT(plant("out[t] = in[t + 960 + planted];"),
              AllOf(HasSubstr("ILLEGAL_ADDRESS"),
                    HasSubstr("thread (63, 0, 0): out of bounds: a 4-byte global load at offset "
                              "4096 of the 4096-byte allocation")));
  EXPECT_THAT(plant("out[t - planted] = 0;"), HasSubstr("global store at offset -4 of"));
  EXPECT_THAT(plant("((volatile int*)s)[t + 960 + planted] = 0;"),
              HasSubstr("out of bounds: a 4-byte shared store at offset 4096"));
  EXPECT_THAT(plant("dynamic[t + planted] = 0;", {.threads = 64, .shared_bytes = 256}),
              HasSubstr("offset 256 of dynamic shared memory (256 bytes)"));
  EXPECT_THAT(
      plant("int a[64]; for (int i = 0; i < 64; ++i) a[i] = in[i]; out[t] = a[t + planted];"),
      HasSubstr("local load at offset 256 of 256 bytes"));
  // What a copy does not read may lie outside.
  EXPECT_THAT(plant("copy(s + 4 * t, in + 1024, 4 * planted); commit(); wait<0>();"),
              HasSubstr("out of bounds"));
}

TEST_F(Checks, MisalignedAccesses) {
  EXPECT_THAT(plant("((int4*)out)[t] = ((int4*)(in + 2 * planted))[t];"),
              AllOf(HasSubstr("MISALIGNED_ADDRESS"), HasSubstr("16-byte global load at offset 8")));
  EXPECT_THAT(plant("unsigned r[4]; load4(r, s + 4 * t + planted);"),
              HasSubstr("misaligned: a 16-byte shared load"));
}

TEST_F(Checks, Deadlocks) {
  EXPECT_THAT(plant("if (t < 32) asm volatile(\"bar.sync 1, 64;\");"
                    "else asm volatile(\"bar.sync %0, 64;\" :: \"r\"(1 + planted));"),
              AllOf(HasSubstr("LAUNCH_TIMEOUT"), HasSubstr("deadlock; 32 threads wait at line")));
  EXPECT_THAT(
      plant("if (t % 32 < 16 || !planted) out[t] = __shfl_xor_sync(~0u, t, 1); __syncthreads();"),
      HasSubstr("deadlock"));
  EXPECT_THAT(plant("if (t >= 40) return; s[t] = t; __syncthreads(); out[t] = s[39 - t]; if "
                    "(planted) __trap();"),
              HasSubstr("trap"));
  setenv("KILN_SIMULATOR_LIMIT", "3000000", 1);
  kilnSimulatorRecover();
  // Spinning on another warp ends if that one does its part.
  EXPECT_THAT(plant("if (t == 0) s[0] = 0; __syncthreads(); if (t == 63) atomicExch(s, !planted);"
                    "if (t == 0) while (!*(volatile int*)s) {}"),
              HasSubstr("has not ended after 3000000 instructions"));
}

TEST_F(Checks, PoisonIsReportedWhereItMatters) {
  const std::string half =
      "if (t < 32) s[t] = t; __syncthreads(); int x = ((volatile int*)s)[t];"
      "x = t < 32 + planted ? x * 3 : 0; x = hidden(x);";
  EXPECT_THAT(plant(half + "out[t] = x;"),
              HasSubstr("thread (32, 0, 0): poison (unwritten data) reaches memory"));
  EXPECT_THAT(plant(half + "out[t] = in[x];"), HasSubstr("reaches an address"));
  EXPECT_THAT(plant(half + "if (x > 5) atomicAdd(in, 1);"), HasSubstr("reaches a branch"));
  EXPECT_THAT(plant(half + "out[t] = __shfl_sync(~0u, x, 0);"), HasSubstr("poison"));
  EXPECT_THAT(plant("atomicAdd(planted ? out + 100 : in, 1);"),
              HasSubstr("reaches a global atomic"));
  EXPECT_THAT(plant("out[t] = (planted ? out + 100 : in)[t];"), HasSubstr("poison"));
  EXPECT_THAT(plant("out[t] = t / hidden(1 - planted);"), HasSubstr("poison"));
}

TEST_F(Checks, ARegisterKeepsNothingFromAnEarlierKernel) {
  Registers registers;
  registers.resize(4);
  registers.fill({.index = 2, .mask = ~Word{0}}, ~Word{0});
  registers.resize(3);
  const Register half = {.index = 2, .mask = 0xffff};
  EXPECT_THAT(registers[half], ::testing::Each(0));
}

TEST_F(Checks, PoisonFollowsPartsOfARegister) {
  const std::string low_half =
      "((short*)s)[2 * t] = t; __syncthreads(); unsigned x = ((volatile int*)s)[t];";
  for (const char* use : {"x & hidden(0xffff << planted)", "x << hidden(16 - planted)",
                          "__byte_perm(x, 0, hidden(0x4410 + planted * 2))"}) {
    EXPECT_THAT(plant(low_half + "out[t] = " + use + ";"), HasSubstr("poison")) << use;
  }
  EXPECT_THAT(
      plant(low_half +
            "asm(\"add.f16x2 %0, %0, %0;\" : \"+r\"(x)); ((short*)out)[t] = x >> 16 * planted;"),
      HasSubstr("poison"));
  EXPECT_THAT(
      plant(low_half + "if (planted) asm(\"dp2a.hi.u32.u32 %0, 1, %0, 0;\" : \"+r\"(x));"
                       "else asm(\"dp2a.lo.u32.u32 %0, 1, %0, 0;\" : \"+r\"(x)); out[t] = x;"),
      HasSubstr("poison"));
}

TEST_F(Checks, MmaPoisonsOnlyTheRowsAndColumnsThatUseIt) {
  // Row 9 of A and column 3 of B are unwritten.
  const Handle function = kernel(R"cuda(
    const unsigned bad = ((volatile int*)s)[t];
    unsigned a[4] = {0, t == 6 ? bad : 0, 0, 0}, b[2] = {0, t == 13 ? bad : 0};
    float d[4] = {};
    mma(d, a, b);
    for (int i = 0; i < 4; ++i) {
      const int row = t / 4 + i / 2 * 8, column = t % 4 * 2 + i % 2;
      if ((row != 9 || planted == 1) && (column != 3 || planted == 2)) ((float*)out)[8 * row + column] = d[i];
    })cuda");
  EXPECT_EQ(run(function, {}, in_, out_, 0), "");
  EXPECT_THAT(run(function, {}, in_, out_, 1), HasSubstr("store at offset 288"));
  EXPECT_THAT(run(function, {}, in_, out_, 2), HasSubstr("store at offset 12 "));
  EXPECT_THAT(run(function, {16}, in_, out_, 0), HasSubstr("needs all 32 lanes"));
}

TEST_F(Checks, ASwappedFragmentGivesAWrongProduct) {
  // A is 16 by 16, with 2 in the top right corner and zeros elsewhere. B is all ones.
  const Handle function = kernel(R"cuda(
    for (int i = t; i < 128; i += 32) s[i] = i == 7 ? 0x40000000 : 0;
    __syncwarp();
    unsigned a[4], b[2] = {0x3c003c00, 0x3c003c00};
    load4(a, s + (planted ? (t % 8 + t / 16 * 8) * 8 + t / 8 % 2 * 4 : t % 16 * 8 + t / 16 * 4));
    float d[4] = {};
    mma(d, a, b);
    for (int i = 0; i < 4; ++i) out[(t / 4 + i / 2 * 8) * 8 + t % 4 * 2 + i % 2] = d[i];)cuda");
  std::vector<int> expected(128);
  std::fill_n(expected.begin(), 8, 2);
  EXPECT_EQ(run(function, {}, in_, out_, 0), "");
  EXPECT_EQ(download<int>(out_, 128), expected);
  EXPECT_EQ(take_counters().tensor_instructions, 1U);
  EXPECT_EQ(run(function, {}, in_, out_, 1), "");
  EXPECT_NE(download<int>(out_, 128), expected);
}

TEST_F(Checks, SectorsAreCounted) {
  const Counters strided = count("out[32 * blockIdx.x + t] = in[8 * t];", {32, 2});
  EXPECT_EQ(strided.load_requests, 2U);
  EXPECT_EQ(strided.load_bytes, 256U);
  EXPECT_EQ(strided.load_sectors, 64U);
  EXPECT_EQ(strided.distinct_load_sectors, 32U);
  EXPECT_EQ(strided.store_sectors, 8U);
  EXPECT_EQ(count("out[t] = in[(t * 7 & 31) + 1];").load_sectors, 5U);
  // Lanes that part in a loop, or for a rare case, meet again before they store.
  EXPECT_EQ(count("int x = 0; for (int i = 0; i < t; ++i) x += in[x & 7];"
                  "out[t] = x + sinf(t == 3 ? 1e30f : x);")
                .store_requests,
            1U);
}

TEST_F(Checks, BankConflictsAreCounted) {
  const auto conflicts = [&](const std::string& index) {
    return count("((volatile int*)s)[" + index + "] = 1;").bank_conflicts;
  };
  EXPECT_EQ(conflicts("31 * t"), 0U);
  EXPECT_EQ(conflicts("t / 8"), 0U);
  EXPECT_EQ(conflicts("2 * t"), 1U);
  EXPECT_EQ(conflicts("32 * t"), 31U);
  EXPECT_EQ(count("unsigned r[4]; load4(r, s + 32 * t);").ldmatrix_conflicts, 4U * 7);
  EXPECT_EQ(count("unsigned r[4]; load4(r, s + 32 * t + t % 8 * 4);").ldmatrix_conflicts, 0U);
  EXPECT_EQ(count("copy(s + 8 * t, in);").cp_async_conflicts, 4U);
}

}  // namespace
}  // namespace simulator
