// Faults planted in a warp-specialised product, and the driver's checks of tensor maps.

#include "tests/simulator/tests/gpu.h"
#include "tests/simulator/tests/hopper_prelude.h"

namespace simulator {
namespace {

using testing::AllOf;
using testing::AnyOf;
using testing::HasSubstr;

constexpr int kSize = 256;

// Tiles of 128 by 32 in steps of 64, by two consumers and a producer, through three stages.
constexpr char kGemm[] = R"cuda(
extern "C" __global__ __launch_bounds__(384, 1)
void k(const __grid_constant__ Map a, const __grid_constant__ Map b, float* c) {
  constexpr int kStage = (128 + 32) * 128;
  extern __shared__ __align__(1024) char tiles[];
  __shared__ unsigned long long full[3], empty[3];
  const int t = threadIdx.x;
  if (t < 3) init(at(full + t), 1), init(at(empty + t), 8);
  __syncthreads();
  int stage = 0, parity = 0;
  const auto next = [&] { if (++stage == 3) stage = 0, parity ^= 1; };
  if (t >= 256) {
    DO("setmaxnreg.dec.sync.aligned.u32 40;" ::);
    if (t != 256) return;
    for (int tile = blockIdx.x; tile < 16; tile += gridDim.x) {
      for (int step = 0; step < 4; ++step, next()) {
        await(at(empty + stage), parity ^ 1);
        expect(at(full + stage), kStage);
        load(at(tiles) + stage * kStage, &a, step * 64, tile / 8 * 128, at(full + stage));
        load(at(tiles) + stage * kStage + 16384, &b, step * 64, tile % 8 * 32, at(full + stage));
      }
    }
    return;
  }
  DO("setmaxnreg.inc.sync.aligned.u32 232;" ::);
  for (int tile = blockIdx.x; tile < 16; tile += gridDim.x) {
    float d[16];
    int previous;
    for (int step = 0; step < 4; ++step, next()) {
      await(at(full + stage), parity);
      const unsigned start = at(tiles) + stage * kStage;
      pin(d);
      DO("wgmma.fence.sync.aligned;" ::);
      for (int i = 0; i < 4; ++i) multiply(d, start + t / 128 * 8192 + 32 * i, start + 16384 + 32 * i, step + i);
      DO("wgmma.commit_group.sync.aligned;" ::);
      DO("wgmma.wait_group.sync.aligned 1;" ::);
      if (step > 0 && t % 32 == 0) arrive(at(empty + previous));
      previous = stage;
    }
    DO("wgmma.wait_group.sync.aligned 0;" ::);
    pin(d);
    for (int i = 0; i < 16; ++i) {
      const int row = tile / 8 * 128 + t / 32 * 16 + i / 2 % 2 * 8 + t % 32 / 4;
      c[row * 256 + tile % 8 * 32 + i / 4 * 8 + t % 4 * 2 + i % 2] = d[i];
    }
    if (t % 32 == 0) arrive(at(empty + previous));
  }
}
)cuda";

class Hopper : public GpuWithNvrtc {
 protected:
  void SetUp() override {
    GpuWithNvrtc::SetUp();
    use_architecture("sm_90");
  }

  // Without ptxas, which would repair or refuse some of what is planted.
  static Handle kernel(const std::string& source) {
    return compile(kHopperPrelude + source, "compute_90a");
  }

  // Runs the product with one piece of its text changed, and gives "" if it is exact.
  static std::string plant(const std::string& right = "", const std::string& wrong = "") {
    std::string source = kGemm;
    const Handle function = kernel(source.replace(source.find(right), right.size(), wrong));
    constexpr int kShared = 3 * 160 * 128 + 512;
    EXPECT_OK(cuFuncSetAttribute(function, kDynamicSharedLimit, kShared));
    const std::vector<int> a = integers(kSize * kSize, -8, 8, 1);
    const std::vector<int> b = integers(kSize * kSize, -8, 8, 2);
    const DevicePointer c = allocate(kSize * kSize * 4);
    std::string failure =
        run(function, {384, 3, 1, kShared},
            encode({upload_as("f16", a), Tensor::kHalf, {kSize, kSize}, {64, 128}, 3}),
            encode({upload_as("f16", b), Tensor::kHalf, {kSize, kSize}, {64, 32}, 3}), c);
    if (!failure.empty()) return failure;
    const std::vector<float> expected =
        product(a, Order::kAlongK, b, Order::kAlongK, kSize, kSize, kSize);
    return download<float>(c, expected.size()) == expected ? "" : "wrong";
  }

  // Two warps with an mbarrier for that many arrivals, 64 shared words and `out`.
  static std::string exchange(int arrivals, const std::string& body) {
    const Handle function = kernel(R"(KERNEL(int* out) {
      __shared__ unsigned long long storage;
      __shared__ __align__(8) int s[64];
      const unsigned barrier = at(&storage), t = threadIdx.x;
      if (t == 0) init(barrier, )" +
                                   std::to_string(arrivals) + "); __syncthreads();" + body + "}");
    return run(function, {64}, allocate(256));
  }
};

TEST_F(Hopper, AWarpSpecialisedProductIsExactAndCounted) {
  EXPECT_EQ(plant(), "");
  const Counters counters = take_counters();
  EXPECT_EQ(counters.wgmma_instructions, 16U * 2 * 16);
  EXPECT_EQ(counters.wgmma_operations, 2U * kSize * kSize * kSize);
  EXPECT_EQ(counters.tma_instructions, 16U * 4 * 2);
  EXPECT_EQ(counters.tma_load_bytes, 16U * 4 * 160 * 128);
  EXPECT_EQ(counters.load_bytes, counters.tma_load_bytes);
  EXPECT_EQ(counters.distinct_load_sectors * kSectorBytes, 2U * kSize * kSize * 2);
}

// This is why the oracles include kernels whose threads compute the swizzle themselves.
TEST_F(Hopper, AWrongSwizzleCancelsBetweenTmaAndWgmma) {
  kilnSimulatorPlantWrongSwizzle();
  EXPECT_EQ(plant(), "");
}

TEST_F(Hopper, FaultsInThePipelineAreCaught) {
  EXPECT_THAT(plant("await(at(full + stage), parity);"), HasSubstr("race"));
  EXPECT_THAT(plant("await(at(full + stage), parity)", "await(at(full + stage), 0)"),
              HasSubstr("race"));
  EXPECT_THAT(plant("parity ^ 1", "parity"),
              AllOf(HasSubstr("deadlock"),
                    HasSubstr("for parity 0 of an mbarrier whose phase 0 lacks 8 of 8 arrivals")));
  EXPECT_THAT(plant("await(at(empty + stage), parity ^ 1);"), HasSubstr("race"));
  // The stage is released while its wgmma may still be reading.
  EXPECT_THAT(plant("aligned 1;", "aligned 2;"), HasSubstr("not ordered after the wgmma"));
  EXPECT_THAT(plant("init(at(empty + t), 8)", "init(at(empty + t), 4)"), HasSubstr("race"));
  EXPECT_THAT(plant("stage), kStage)", "stage), 16384)"),
              HasSubstr("count of arrivals or bytes too low"));
  EXPECT_THAT(plant("stage), kStage)", "stage), kStage + 16)"),
              AllOf(HasSubstr("deadlock"), HasSubstr("and 16 bytes")));
  EXPECT_THAT(plant("__syncthreads();"), HasSubstr("race"));
}

TEST_F(Hopper, FaultsAroundWgmmaAreCaught) {
  EXPECT_THAT(plant("wgmma.fence.sync.aligned;"), HasSubstr("no wgmma.fence"));
  EXPECT_THAT(plant("aligned 0;", "aligned 1;"), HasSubstr("register of the unawaited wgmma"));
  EXPECT_THAT(plant("wgmma.commit_group.sync.aligned;"), HasSubstr("wgmma"));
  EXPECT_THAT(
      plant(
          "for (int i = 0; i < 4;",
          "DO(\"wgmma.wait_group.sync.aligned 0;\" ::); pin(d); d[3] *= 2; for (int i = 0; i < 4;"),
      HasSubstr("touched since the last wgmma.fence"));
  EXPECT_THAT(plant("step + i)", "1)"), HasSubstr("poison"));
  EXPECT_THAT(plant("t / 128 * 8192", "t / 128 * 8192 + 128"), HasSubstr("first row"));
  EXPECT_THAT(plant("start + 16384 + 32 * i", "start + 16384 + 32 * (i ^ t / 32 % 2)"),
              HasSubstr("warps of a warpgroup differ"));
  EXPECT_THAT(plant("u32 232", "u32 240"), HasSubstr("72 more registers"));
  EXPECT_THAT(plant("dec.sync.aligned.u32 40", "dec.sync.aligned.u32 176"),
              HasSubstr("from 168 registers to 176"));
}

TEST_F(Hopper, FaultsInCopiesAreCaught) {
  EXPECT_THAT(plant("__align__(1024)", "__align__(128)"), HasSubstr("1024 bytes' alignment"));
  EXPECT_THAT(plant("const __grid_constant__ Map a", "Map a"), HasSubstr("__grid_constant__"));
  EXPECT_THAT(plant("&a, step * 64", "&a, step * 64 + 4"), HasSubstr("multiple of 16 bytes"));
  EXPECT_THAT(plant("__syncthreads();", "tiles[t] = 0; __syncthreads();"),
              HasSubstr("no fence.proxy.async after the store"));
  const std::string fence = "DO(\"fence.proxy.async.shared::cta;\" ::);";
  EXPECT_EQ(plant("__syncthreads();", "tiles[t] = 0;" + fence + "__syncthreads();"), "");
  EXPECT_EQ(plant("__syncthreads();", "tiles[t] = 0; __syncthreads(); if (t == 256)" + fence), "");
  EXPECT_THAT(plant("__syncthreads();", "tiles[t] = 0; if (t == 256)" + fence + "__syncthreads();"),
              HasSubstr("no fence.proxy.async"));
  EXPECT_THAT(plant("step < 4; ++step, next()) {\n        await",
                    "step < 4 + (tile == 15); ++step, next()) { await"),
              HasSubstr("block ends before a wait for the TMA load"));
}

TEST_F(Hopper, AnMbarrierOrdersOnlyTheLanesThatUseIt) {
  const std::string read = "if (t >= 32) await(barrier, 0), out[t] = s[t - 32];";
  EXPECT_EQ(exchange(32, "if (t < 32) s[t] = 1, arrive(barrier);" + read), "");
  EXPECT_EQ(exchange(1, "s[t] = 1; __syncwarp(); if (t == 0) arrive(barrier);" + read), "");
  EXPECT_THAT(exchange(1, "s[t] = 1; if (t == 0) arrive(barrier);" + read), HasSubstr("race"));

  const std::string write =
      "if (t == 0) s[0] = gridDim.x, arrive(barrier); if (t == 32) await(barrier, 0);";
  EXPECT_EQ(exchange(1, write + "if (t == 32) out[t] = s[0];"), "");
  EXPECT_EQ(exchange(1, write + "__syncwarp(); if (t >= 32) out[t] = s[0];"), "");
  EXPECT_THAT(exchange(1, write + "if (t >= 32) out[t] = s[0];"),
              AnyOf(HasSubstr("race"), HasSubstr("poison")));
}

TEST_F(Hopper, AnArrivalsStateNamesItsPhase) {
  const std::string meet = R"(s[t] = t;
    unsigned long long state;
    DO("mbarrier.arrive.shared.b64 %0, [%1];" : "=l"(state) : "r"(barrier));
    for (int done = 0; !done;) {
      DO("{ .reg .pred p; mbarrier.test_wait.shared.b64 p, [%1], %2; selp.b32 %0, 1, 0, p; }"
         : "=r"(done) : "r"(barrier), "l"(state));
    }
    out[t] = s[63 - t];)";
  EXPECT_EQ(exchange(64, meet), "");
  const std::string expect = R"(DO("mbarrier.expect_tx.shared.b64 [%0], 2;" :: "r"(barrier));)";
  EXPECT_THAT(exchange(64, expect + meet), HasSubstr("lacks 0 of 64 arrivals and 128 bytes"));
}

TEST_F(Hopper, AWaitThatCanBeOvertakenIsCaught) {
  const std::string first_phase = "if (t == 0) arrive(barrier); await(barrier, 0);";
  const std::string second_phase = "if (t == 32) arrive(barrier);";
  EXPECT_EQ(exchange(1, first_phase + "__syncthreads();" + second_phase), "");
  EXPECT_THAT(exchange(1, first_phase + second_phase), HasSubstr("can end before warp 0 has seen"));
}

TEST_F(Hopper, NamedBarriersPassATurnToAndFro) {
  const auto turns = [](const std::string& back) {
    return exchange(1, R"(for (int i = 0; i < 3; ++i) {
      if (t < 32) { s[t] = i; DO("bar.arrive 1, 64;" ::); DO("bar.sync 2, 64;" ::); }
      else { DO("bar.sync 1, 64;" ::); )" +
                           back + "}}");
  };
  const std::string read = "out[t] = s[t - 32];";
  const std::string arrive = "DO(\"bar.arrive 2, 64;\" ::);";
  EXPECT_EQ(turns(read + arrive), "");
  EXPECT_THAT(turns(arrive + read), HasSubstr("race"));
  EXPECT_THAT(turns(read), HasSubstr("deadlock"));
}

TEST_F(Hopper, TwoWarpgroupsCannotShareANamedBarrier) {
  const Handle function = kernel(R"(KERNEL(int apart) {
    DO("bar.sync %0, 128;" :: "r"(1 + threadIdx.x / 128 * apart));
  })");
  EXPECT_EQ(run(function, {256}, 1), "");
  EXPECT_THAT(run(function, {256}, 0), HasSubstr("the last round of barrier 1"));
}

TEST_F(Hopper, MisusedMbarriersAreCaught) {
  EXPECT_THAT(exchange(64, "if (t == 0) storage = 0; __syncthreads(); arrive(barrier);"),
              HasSubstr("overwritten"));
  EXPECT_THAT(exchange(64, "arrive(at(s));"), HasSubstr("not initialised"));
  EXPECT_THAT(exchange(64, "await(barrier, 2);"), HasSubstr("not 0 or 1"));
  EXPECT_THAT(exchange(0, ""), HasSubstr("cannot count 0"));
  // The second warp could have come during phase 1, and passed on phase 0.
  EXPECT_THAT(
      exchange(1,
               "if (t == 0) for (int i = 0; i < 3; ++i) arrive(barrier), await(barrier, i % 2);"
               "if (t == 32) await(barrier, 0);"),
      HasSubstr("could have passed"));
}

// ptxas reports 1024 static bytes for this kernel.
TEST_F(Hopper, PaddingBeforeAlignedTilesCountsAgainstTheLimit) {
  const Handle function = kernel(kGemm);
  EXPECT_OK(cuFuncSetAttribute(function, kDynamicSharedLimit, 226 * 1024));
  EXPECT_EQ(cuFuncSetAttribute(function, kDynamicSharedLimit, 226 * 1024 + 1), kInvalidValue);
}

TEST_F(Hopper, StmatrixUndoesLdmatrix) {
  const Handle function = kernel(R"(KERNEL(const uint4* in, uint4* out) {
    __shared__ uint4 from[32], to[32];
    const int t = threadIdx.x;
    unsigned r[4];
    from[t] = in[t];
    __syncwarp();
    DO("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
       : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3]) : "r"(at(from + t)));
    DO("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%4], {%0, %1, %2, %3};"
       :: "r"(r[0]), "r"(r[1]), "r"(r[2]), "r"(r[3]), "r"(at(to + t)));
    __syncwarp();
    out[t] = to[t];
  })");
  const std::vector<int> words = integers(128, 0, 1 << 30, 1);
  const DevicePointer out = allocate(512);
  ASSERT_EQ(run(function, {32}, upload(words), out), "");
  EXPECT_EQ(download<int>(out, 128), words);
}

TEST_F(Hopper, ACopyChecksItsMapAndFollowsItsSteps) {
  const Handle function = kernel(R"(KERNEL(const __grid_constant__ Map map, int* out) {
    __shared__ __align__(128) int tile[8];
    __shared__ unsigned long long full;
    init(at(&full), 1);
    expect(at(&full), 32);
    load(at(tile), &map, 0, 1, at(&full));
    await(at(&full), 0);
    for (int i = 0; i < 8; ++i) out[i] = tile[i];
  })");
  const DevicePointer in = upload(std::vector{0, 0, 0, 0, 1, 2, 3, 4, 0, 0, 0, 0, 5, 6, 7, 8});
  const DevicePointer out = allocate(32);
  const uint64_t sizes[] = {4, 4};
  const uint64_t stride = 16;
  const uint32_t box[] = {4, 3};
  const uint32_t steps[] = {1, 2};
  EncodedMap map;
  ASSERT_EQ(
      cuTensorMapEncodeTiled(&map, Tensor::kWord, 2, in, sizes, &stride, box, steps, 0, 0, 0, 0),
      kSuccess);
  map.words[1] ^= 1 << 21;
  ASSERT_EQ(run(function, {1}, map, out), "");
  EXPECT_THAT(download<int>(out, 8), testing::ElementsAre(1, 2, 3, 4, 5, 6, 7, 8));
  map.words[2] += 16;
  EXPECT_THAT(run(function, {1}, map, out), HasSubstr("not made by the driver"));
  EXPECT_THAT(run(function, {1}, encode({in, Tensor::kWord, {8}, {8}}), out),
              HasSubstr("has rank 1"));
  EXPECT_THAT(run(function, {1}, encode({in, Tensor::kWord, {8, 3}, {4, 2}}), out),
              HasSubstr("out of bounds: a TMA load"));
}

TEST_F(Hopper, TheDriverChecksTensorMaps) {
  struct Arguments {
    size_t offset = 0;
    int type = Tensor::kHalf;
    unsigned rank = 3;
    DevicePointer address = 1024;
    uint64_t sizes[6] = {64, 64, 2};
    uint64_t strides[5] = {128, 8192};
    uint32_t box[6] = {64, 8, 1};
    uint32_t steps[6] = {1, 1, 1};
    int interleave = 0, swizzle = 3, promotion = 0, fill = 0;
  };
  const auto attempt = [](const Arguments& a) {
    alignas(64) char map[256];
    return outcome(cuTensorMapEncodeTiled(map + a.offset, a.type, a.rank, a.address, a.sizes,
                                          a.strides, a.box, a.steps, a.interleave, a.swizzle,
                                          a.promotion, a.fill));
  };
  EXPECT_EQ(attempt({}), "");
  EXPECT_EQ(attempt({.address = 16}), "");
  for (const auto& [arguments, message] : std::vector<std::pair<Arguments, const char*>>{
           {{.offset = 32}, "its own address"},
           {{.type = 13}, "the data type"},
           {{.rank = 0}, "the rank"},
           {{.rank = 6}, "the rank"},
           {{.rank = 2, .interleave = 1}, "the rank"},
           {{.address = 8, .swizzle = 0}, "multiple of 16"},
           {{.address = 8}, "multiple of 16"},
           {{.address = 16, .interleave = 2, .swizzle = 1}, "multiple of 32"},
           {{.sizes = {64, 0, 2}}, "the size of axis 1"},
           {{.sizes = {(1ULL << 32) + 1, 1, 1}}, "the size of axis 0"},
           {{.strides = {136, 8192}}, "the stride of axis 1"},
           {{.strides = {128, 1ULL << 40}}, "the stride of axis 2"},
           {{.strides = {144, 8192}, .interleave = 2, .swizzle = 1}, "multiple of 32"},
           {{.box = {64, 257, 1}}, "the box of axis 1"},
           {{.box = {12, 8, 1}}, "a row of the box"},
           {{.steps = {1, 9, 1}}, "the step of axis 1"},
           {{.interleave = 3}, "the interleave"},
           {{.interleave = 2}, "the swizzle"},
           {{.swizzle = 2}, "a swizzled row"},
           {{.swizzle = 4}, "the swizzle"},
           {{.promotion = 4}, "promotion"},
           {{.fill = 1}, "the fill"}}) {
    EXPECT_THAT(attempt(arguments), AllOf(HasSubstr("INVALID_VALUE"), HasSubstr(message)));
  }
  use_architecture("sm_89");
  EXPECT_THAT(attempt({}), HasSubstr("NOT_SUPPORTED"));
}

}  // namespace
}  // namespace simulator
