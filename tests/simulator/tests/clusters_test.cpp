// Faults planted in small kernels whose blocks work in pairs, and the driver's checks of clusters.

#include "tests/simulator/tests/gpu.h"
#include "tests/simulator/tests/hopper_prelude.h"

namespace simulator {
namespace {

using testing::AllOf;
using testing::HasSubstr;

constexpr char kStart[] = R"cuda(
#define ARRIVE(how) DO("barrier.cluster.arrive" how ";" ::)
#define WAIT(how) DO("barrier.cluster.wait" how ";" ::)
#define MEET() ARRIVE(".aligned"); WAIT(".aligned")
#define FENCE() DO("fence.mbarrier_init.release.cluster;" ::)
INLINE unsigned in_block(unsigned address, unsigned rank) {
  DO("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
  return address;
}
INLINE void signal(unsigned barrier, unsigned rank) {
  DO("mbarrier.arrive.shared::cluster.b64 _, [%0];" :: "r"(in_block(barrier, rank)));
}
INLINE void multicast(unsigned tile, const Map* map, unsigned barrier, unsigned short mask) {
  DO("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
     " [%0], [%1, {%4, %4}], [%2], %3;" :: "r"(tile), "l"(map), "r"(barrier), "h"(mask), "r"(0));
}
extern "C" __global__ void __cluster_dims__(2) k(const __grid_constant__ Map map, int* out) {
  __shared__ unsigned long long barriers[2];
  __shared__ __align__(128) int s[64];
  const unsigned full = at(barriers), empty = full + 8, t = threadIdx.x, rank = blockIdx.x % 2;
  out += blockIdx.x / 2 * 128;
  if (t == 0) init(full, 1), init(empty, 1);
)cuda";

class Clusters : public GpuWithNvrtc {
 protected:
  void SetUp() override {
    GpuWithNvrtc::SetUp();
    use_architecture("sm_90");
  }

  static Handle kernel(const std::string& body) {
    return compile(std::string(kHopperPrelude) + kStart + body + "}", "compute_90a");
  }

  static EncodedMap words() {
    return encode({upload(integers(64, 1, 99, 1)), Tensor::kWord, {8, 8}, {8, 8}});
  }

  // Two clusters of two blocks of two warps, with two mbarriers for one arrival in each block.
  static std::string pairs(const std::string& body) {
    return run(kernel(body), {64, 4}, words(), allocate(1024));
  }
};

TEST_F(Clusters, OnlyAnArrivalThatReleasesOrdersMemory) {
  const auto exchange = [](const std::string& between) {
    return pairs("if (rank == 0) out[t] = t;" + between + "; if (rank) out[64 + t] = out[63 - t];");
  };
  EXPECT_EQ(exchange("MEET()"), "");
  EXPECT_EQ(exchange(R"(ARRIVE(".release"); WAIT(".acquire"))"), "");
  EXPECT_THAT(exchange(R"(ARRIVE(".relaxed"); WAIT(""))"),
              AllOf(HasSubstr("race"), HasSubstr("of block (0, 0, 0)")));
  EXPECT_THAT(exchange(R"(ARRIVE(""))"), HasSubstr("race"));
  EXPECT_THAT(exchange("__syncthreads()"), HasSubstr("race"));
  EXPECT_THAT(pairs("MEET(); if (rank == 0) (out - blockIdx.x * 64)[t] = blockIdx.x;"),
              HasSubstr("of another block"));
}

TEST_F(Clusters, TheBarrierWaitsForEveryThreadThatHasNotExited) {
  EXPECT_EQ(pairs(R"(if (t % 3 == rank) return; ARRIVE(""); WAIT(""); ARRIVE(""); WAIT("");)"), "");
  EXPECT_EQ(pairs("if (rank == 1) return; MEET();"), "");
  const auto apart = [](const std::string& how) {
    return pairs("if (t % 2) { ARRIVE(\"" + how + "\"); out[64 * rank + t] = 1; }" +
                 "else ARRIVE(\".release" + how + R"("); WAIT("");)");
  };
  EXPECT_EQ(apart(""), "");
  EXPECT_THAT(apart(".aligned"), HasSubstr("deadlock"));
  EXPECT_THAT(pairs(R"(WAIT("");)"), HasSubstr("at which they have not arrived"));
  EXPECT_THAT(pairs(R"(ARRIVE(""); ARRIVE("");)"), HasSubstr("twice without a wait"));
  EXPECT_THAT(pairs("__syncthreads(); if (rank == 1 && t == 5) await(full, 0); else { "
                    R"(ARRIVE(""); WAIT(""); })"),
              AllOf(HasSubstr("deadlock"), HasSubstr("which lacks 1 threads")));
}

TEST_F(Clusters, AnotherBlocksMbarrierMustBeKnownToBeInitialised) {
  const auto after = [](const std::string& start, int sender = 1) {
    return pairs(start + "; if (t == 0) { if (rank == " + std::to_string(sender) +
                 ") signal(full, 1 - rank); else await(full, 0); }");
  };
  const std::string relaxed = R"(; ARRIVE(".relaxed.aligned"); WAIT(".aligned");)";
  EXPECT_EQ(after("MEET()"), "");
  EXPECT_EQ(after("FENCE()" + relaxed), "");
  EXPECT_THAT(after("", 0), HasSubstr("not initialised"));
  for (const std::string& start : {std::string("FENCE(); __syncthreads()"), relaxed,
                                   relaxed + "FENCE()", "if (t == 1) FENCE()" + relaxed}) {
    EXPECT_THAT(after(start),
                AllOf(HasSubstr("not known to be initialised"), HasSubstr("of block")))
        << start;
  }
}

TEST_F(Clusters, ABlockMustOutliveWhatOthersDoToIt) {
  const auto from = [](int sender, const std::string& end) {
    return pairs("MEET(); if (t == 0 && rank == " + std::to_string(sender) +
                 ") signal(full, 1 - rank); __syncwarp();" + end);
  };
  // Whichever block happens to run first.
  for (const int sender : {0, 1}) {
    EXPECT_EQ(from(sender, "MEET();"), "");
    for (const char* end : {"", R"(ARRIVE(".relaxed"); WAIT("");)"}) {
      EXPECT_THAT(
          from(sender, end),
          testing::AnyOf(HasSubstr("block has exited"),
                         HasSubstr("the end of the block is not ordered after the arrival")));
    }
    EXPECT_THAT(from(sender, "if (t == 0) init(full, 1); __syncwarp(); MEET();"),
                HasSubstr("race"));
  }
}

TEST_F(Clusters, AMulticastNeedsEveryReceiverToBeReady) {
  const auto twice = [](const std::string& right = "", const std::string& wrong = "") {
    std::string body = R"(MEET();
      for (int round = 0; round < 2; ++round) {
        if (t == 0) expect(full, 256);
        if (t == 0 && rank == 0) {
          if (round) await(empty, 0);
          multicast(at(s), &map, full, 3);
        }
        await(full, round);
        out[64 * rank + t] = s[t];
        __syncthreads();
        if (t == 0 && rank == 1 && !round) signal(empty, 0);
      })";
    return pairs(body.replace(body.find(right), right.size(), wrong));
  };
  EXPECT_EQ(twice(), "");
  const Counters counters = take_counters();
  EXPECT_EQ(counters.tma_load_bytes, 4U * 256);
  EXPECT_EQ(counters.load_bytes, 4U * 256);
  EXPECT_THAT(twice("if (round) await(empty, 0);"), HasSubstr("race"));
  // The second warp of each block may still be reading.
  EXPECT_THAT(twice("__syncthreads();"), HasSubstr("race"));
  EXPECT_THAT(twice("MEET();", "s[t] = 0; MEET();"), HasSubstr("no fence.proxy.async"));
  EXPECT_THAT(twice("MEET();", "__syncthreads();"), HasSubstr("initialised"));
  EXPECT_THAT(twice("full, 3", "full, 1"), AllOf(HasSubstr("deadlock"), HasSubstr("256 bytes")));
  EXPECT_THAT(twice("full, 3", "full, 7"), HasSubstr("no block of rank 2"));
  EXPECT_THAT(twice("full, 3", "full, 0"), HasSubstr("is empty"));
  EXPECT_THAT(twice("await(full, round);", "if (rank && round) break; await(full, round);"),
              testing::AnyOf(HasSubstr("has exited"), HasSubstr("before a wait for the TMA load")));
}

TEST_F(Clusters, AnAddressInAnotherBlockServesOnlyArrivalsAndTma) {
  const std::string copy =
      "MEET(); if (t == 0) expect(full, 256), load(in_block(at(s), 1 - rank), &map, 0, 0, ";
  const std::string read = "); await(full, 0); out[64 * rank + t] = s[t]; MEET();";
  EXPECT_EQ(pairs(copy + "in_block(full, 1 - rank)" + read), "");
  EXPECT_THAT(pairs(copy + "full" + read), HasSubstr("in different blocks"));
  EXPECT_THAT(pairs("MEET(); arrive(in_block(full, 1));"), HasSubstr("not in .shared::cta"));
  EXPECT_THAT(pairs("MEET(); await(in_block(full, 1), 0);"), HasSubstr("not in .shared::cta"));
  EXPECT_THAT(pairs("MEET(); signal(full, 2);"), HasSubstr("no block of rank 2"));
  EXPECT_THAT(pairs(R"(DO("st.shared::cluster.u32 [%0], 1;" :: "r"(in_block(at(s), 1)));)"),
              HasSubstr("only arrivals and TMA loads"));
}

TEST_F(Clusters, TheDriverChecksTheShapeAndKeepsItInAGraph) {
  const Handle function =
      kernel("if (rank == 0) out[t] = t; MEET(); if (rank) out[64 + t] = out[63 - t];");
  EncodedMap map = words();
  DevicePointer out = allocate(512);
  EXPECT_THAT(run(function, {64, 3}, map, out),
              AllOf(HasSubstr("INVALID_CLUSTER_SIZE"), HasSubstr("does not divide the grid")));
  const Handle large =
      compile(R"(extern "C" __global__ void __cluster_dims__(3, 3) k() {})", "compute_90");
  EXPECT_THAT(run(large, {32, 3, 3}), HasSubstr("from 1 to 8 blocks"));

  void* parameters[] = {&map, &out};
  const KernelNode launch{function, {2, 1, 1}, {64, 1, 1}, 0, parameters, nullptr};
  Handle graph = 0;
  Handle node = 0;
  Handle executable = 0;
  EXPECT_OK(cuGraphCreate(&graph, 0));
  EXPECT_OK(cuGraphAddKernelNode(&node, graph, nullptr, 0, &launch));
  EXPECT_OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
  ASSERT_EQ(outcome(cuGraphLaunch(executable, 0)), "");
  EXPECT_EQ(download<int>(out, 128)[64], 63);
}

}  // namespace
}  // namespace simulator
