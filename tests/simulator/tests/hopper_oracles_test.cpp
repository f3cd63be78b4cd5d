// Others' kernels for sm_90a. Those in which threads compute shared addresses tie wgmma's layouts
// to the truth, and those with TMA and wgmma then tie TMA's.

#include <cstring>
#include <functional>
#include <numeric>
#include <sstream>

#include "tests/simulator/tests/oracles.h"

namespace simulator {
namespace {

using testing::AllOf;
using testing::AnyOf;
using testing::HasSubstr;

// Ragged in every tile, with a K that goes twice round the pipeline's stages.
constexpr int kM = 144;
constexpr int kN = 272;
constexpr int kK = 400;

// Every wait for an mbarrier passes at once.
std::string without_mbarrier_waits(const std::string& ptx) {
  return replaced(ptx, R"(mbarrier\.try_wait\S* +(\w+),[^;]*;)", "mov.pred $1, 1;");
}

// Before it exits, CUTLASS's producer waits once for each stage. Those three waits follow its
// copies.
std::string without_last_waits_of_producer(std::string ptx) {
  size_t at = ptx.rfind("multicast::cluster");
  for (int stage = 0; stage < 3; ++stage) {
    at = ptx.find("mbarrier.try_wait", at);
    const size_t length = ptx.find(';', at) + 1 - at;
    ptx.replace(at, length, without_mbarrier_waits(ptx.substr(at, length)));
  }
  return ptx;
}

struct TritonGemm {
  std::string name() const {
    return "hopper_" + loads + "_" + type + "_" + std::to_string(width) +
           (order == Order::kAlongK ? "_k" : "_mn");
  }

  std::string loads;
  std::string type;
  int width;
  Order order;
};

class HopperOracles : public GpuWithOracles {
 protected:
  void SetUp() override {
    GpuWithOracles::SetUp();
    use_architecture("sm_90");
  }

  static Status launch_with(const std::string& ptx, const char* kernel, Shape shape,
                            void** values) {
    const Handle function = load(ptx, kernel);
    EXPECT_OK(
        cuFuncSetAttribute(function, kDynamicSharedLimit, static_cast<int>(shape.shared_bytes)));
    return cuLaunchKernel(function, shape.blocks_x, shape.blocks_y, 1, shape.threads, 1, 1,
                          shape.shared_bytes, 0, values, nullptr);
  }

  // The tensors take their swizzles and boxes from the comments that head the PTX. Each becomes a
  // map, its sizes and its strides, of which these kernels read only the map.
  static std::string run_triton(const std::string& ptx, const char* kernel, unsigned x, unsigned y,
                                std::vector<Tensor> tensors, std::vector<uint64_t> scalars) {
    std::istringstream header(ptx);
    std::string line;
    std::getline(header, line);
    std::vector<EncodedMap> maps;
    maps.reserve(tensors.size());
    uint64_t zero = 0;
    std::vector<void*> values;
    for (Tensor& tensor : tensors) {
      std::getline(header, line);
      std::istringstream numbers(line.substr(std::strlen("// map")));
      numbers >> tensor.swizzle;
      for (uint32_t side = 0; numbers >> side;) tensor.box.push_back(side);
      values.push_back(&maps.emplace_back(encode(tensor)));
      values.insert(values.end(), 2 * tensor.sizes.size(), &zero);
    }
    for (uint64_t& scalar : scalars) values.push_back(&scalar);
    values.insert(values.end(), 2, &zero);
    return outcome(launch_with(ptx, kernel, {128, x, y, shared_bytes(ptx)}, values.data()));
  }

  static std::string compare(DevicePointer found, const std::vector<float>& expected) {
    return download<float>(found, expected.size()) == expected ? "" : "wrong";
  }

  // "" if the product is exact.
  static std::string check(const TritonGemm& gemm, const std::string& ptx) {
    const std::vector<int> a = integers(kM * kK, -8, 8, 1);
    const std::vector<int> b = integers(kN * kK, -8, 8, 2);
    const DevicePointer left = upload_as(gemm.type, a);
    const DevicePointer right = upload_as(gemm.type, b);
    const DevicePointer c = allocate(kM * kN * 4);
    const auto operand = [&](DevicePointer address, uint64_t rows) {
      return gemm.order == Order::kAlongK ? Tensor{address, Tensor::kHalf, {kK, rows}}
                                          : Tensor{address, Tensor::kHalf, {rows, kK}};
    };
    const unsigned x = (kM + 63) / 64;
    const unsigned y = (kN + gemm.width - 1) / gemm.width;
    const std::string failure =
        gemm.loads == "tma"
            ? run_triton(ptx, "tma_gemm", x, y,
                         {operand(left, kM), operand(right, kN), {c, Tensor::kWord, {kN, kM}}},
                         {kK})
            : run_triton(ptx, "copied_gemm", x, y, {}, {left, right, c, kM, kN, kK});
    return failure.empty() ? compare(c, product(a, gemm.order, b, gemm.order, kM, kN, kK))
                           : failure;
  }

  static std::vector<TritonGemm> gemms(const std::string& loads) {
    std::vector<TritonGemm> all;
    for (const Order order : {Order::kAlongK, Order::kAcrossK}) {
      all.insert(
          all.end(),
          {{loads, "f16", 16, order}, {loads, "bf16", 32, order}, {loads, "f16", 64, order}});
      if (loads == "tma") all.push_back({loads, "bf16", 256, order});
    }
    return all;
  }

  static std::string cutlass(const std::string& cluster = "1x1") {
    return only_kernel(read("cutlass_hopper"), "gemm_" + cluster);
  }

  // Two blocks, or two clusters, share twelve tiles in two batches.
  static std::string check_cutlass(const std::string& ptx) {
    const std::string cluster =
        ptx.substr(ptx.find(".entry gemm_") + std::strlen(".entry gemm_"), 3);
    std::vector<int> a;
    std::vector<int> b;
    std::vector<int> sums;
    for (const unsigned batch : {0, 1}) {
      // Small enough for f16 to hold every sum.
      const std::vector<int> left = integers(kM * kK, -2, 2, batch);
      const std::vector<int> right = integers(kN * kK, -2, 2, batch + 2);
      a.insert(a.end(), left.begin(), left.end());
      b.insert(b.end(), right.begin(), right.end());
      for (float sum : product(left, Order::kAcrossK, right, Order::kAlongK, kM, kN, kK)) {
        sums.push_back(static_cast<int>(sum));
      }
    }
    const DevicePointer d = allocate(sums.size() * 2);
    alignas(128) uint8_t parameters[4096];
    unsigned grid[2];
    using Prepare = unsigned(void*, unsigned*, DevicePointer, DevicePointer, DevicePointer, int,
                             int, int, int, int);
    const unsigned shared =
        host_function<Prepare>("cutlass_hopper", ("prepare_" + cluster).c_str())(
            parameters, grid, upload_as("bf16", a), upload_as("bf16", b), d, kM, kN, kK, 2,
            cluster == "1x1" ? 2 : 4);
    void* values[] = {parameters};
    std::string failure = outcome(
        launch_with(ptx, ("gemm_" + cluster).c_str(), {384, grid[0], grid[1], shared}, values));
    if (!failure.empty()) return failure;
    const auto halves = [&](DevicePointer from) { return download<uint16_t>(from, sums.size()); };
    return halves(d) == halves(upload_as("f16", sums)) ? "" : "wrong";
  }

  static std::string check_attention(const std::string& type, const std::string& ptx) {
    const Attention problem(64);
    const auto rows = [&](const std::vector<int>& values) {
      return Tensor{upload_as(type, values), Tensor::kHalf, {64, values.size() / 64}};
    };
    const Tensor out{
        allocate(problem.expected.size() * 4), Tensor::kWord, {64, Attention::kQueries}};
    const std::string failure =
        run_triton(ptx, "attention", 2, 1, {rows(problem.q), rows(problem.k), rows(problem.v), out},
                   {Attention::kKeys});
    return failure.empty() ? compare(out.address, problem.expected) : failure;
  }
};

TEST_F(HopperOracles, CutlassGemmIsExact) {
  EXPECT_EQ(check_cutlass(cutlass()), "");
  const Counters counters = take_counters();
  constexpr uint64_t kSteps = 12 * 7;
  EXPECT_EQ(counters.wgmma_instructions, kSteps * 8);
  EXPECT_EQ(counters.wgmma_operations, kSteps * 2 * 128 * 128 * 64);
  EXPECT_EQ(counters.tensor_operations, counters.wgmma_operations);
  EXPECT_EQ(counters.tma_load_bytes, kSteps * 2 * 128 * 64 * 2);
  EXPECT_EQ(counters.distinct_bytes(), 2U * 2 * (kM * kK + kN * kK + kM * kN));
  EXPECT_EQ(counters.bank_conflicts, 0U);
}

TEST_F(HopperOracles, CutlassGemmsInClustersAreExactAndLoadLess) {
  for (const char* cluster : {"2x1", "1x2"}) {
    EXPECT_EQ(check_cutlass(cutlass(cluster)), "") << cluster;
    const Counters counters = take_counters();
    // Each block loads one operand, and half of the other.
    const uint64_t steps = counters.wgmma_instructions / 8;
    EXPECT_GE(steps, 12U * 7);
    EXPECT_EQ(counters.tma_load_bytes, steps * (128 + 64) * 64 * 2) << cluster;
  }
}

TEST_F(HopperOracles, FaultsPlantedInClustersAreCaught) {
  for (const char* cluster : {"2x1", "1x2"}) {
    const std::string ptx = cutlass(cluster);
    const auto with = [&](const std::string& right, const std::string& wrong) {
      return check_cutlass(replaced(ptx, right, wrong));
    };
    EXPECT_THAT(check_cutlass(without(ptx, "fence.mbarrier_init")),
                HasSubstr("not known to be initialised"));
    // Enough for a block's own mbarriers.
    EXPECT_THAT(with(R"(barrier\.cluster\.\S*;)", "bar.sync 0;"),
                AllOf(HasSubstr("initialised"), HasSubstr("of block")));
    EXPECT_THAT(check_cutlass(without(ptx, "barrier.cluster.arrive")),
                AllOf(HasSubstr("deadlock"), HasSubstr("have not arrived")));
    // The consumers release a stage only to their own block, so the other's multicast overtakes
    // them.
    EXPECT_THAT(with(R"(mapa\S* +(\w+), (%\w+),[^;]*;)", "mov.u32 $1, $2;"), HasSubstr("race"));
    // The multicast reaches only the first block.
    EXPECT_THAT(with(R"((multicast\S* \[[^\]]*\], \[[^\]]*\], \[[^\]]*\],) %\w+)", "$1 1"),
                AllOf(HasSubstr("deadlock"), HasSubstr("and 16384 bytes")));
    EXPECT_THAT(check_cutlass(without(ptx, "wgmma.wait_group")),
                AnyOf(HasSubstr("unawaited wgmma"), HasSubstr("race")));
    EXPECT_THAT(check_cutlass(without_last_waits_of_producer(ptx)),
                AnyOf(HasSubstr("has exited"), HasSubstr("the end of the block")));
  }
}

TEST_F(HopperOracles, BoxesOfEveryRankAreMulticast) {
  const std::string ptx = only_kernel(read("cutlass_hopper"), "multicast");
  for (const std::vector<uint32_t>& box :
       std::vector<std::vector<uint32_t>>{{8, 8}, {4, 8, 2}, {8, 2, 2, 2}, {4, 2, 2, 2, 2}}) {
    std::vector<uint64_t> sizes = {12, 9, 3, 4, 3};
    sizes.resize(box.size());
    std::vector<int> values(std::reduce(sizes.begin(), sizes.end(), 1UL, std::multiplies()));
    std::iota(values.begin(), values.end(), 1);
    const EncodedMap map = encode({upload(values), Tensor::kWord, sizes, box});
    for (const unsigned mask : {0b1111, 0b1010, 0b0101}) {
      std::vector<int> expected(4 * 64);
      for (size_t i = 0; i < expected.size(); ++i) {
        size_t at = 0;
        for (size_t axis = 0, left = i % 64, stride = 1; axis < box.size(); ++axis) {
          at += ((axis ? 1 : 4) + left % box[axis]) * stride;
          stride *= sizes[axis];
          left /= box[axis];
        }
        expected[i] = mask >> i / 64 & 1 ? values[at] : 0;
      }
      const DevicePointer out = upload(std::vector<int>(expected.size()));
      ASSERT_EQ(
          run(load(ptx, "multicast"), {64, 2, 2}, map, out, static_cast<int>(box.size()), mask),
          "");
      EXPECT_EQ(download<int>(out, expected.size()), expected) << box.size() << ", " << mask;
    }
  }
}

TEST_F(HopperOracles, ABlockKnowsItsPlaceInItsCluster) {
  std::vector<int> expected;
  for (int y = 0; y < 9; ++y) {
    for (int x = 0; x < 4; ++x) {
      expected.insert(expected.end(), {x % 2, y % 3, 0, 2, 3, 1, x / 2, y / 3, 0, 2, 3, 1});
      expected.insert(expected.end(), {x % 2 + y % 3 * 2, 6, 1});
    }
  }
  const DevicePointer out = allocate(expected.size() * 4);
  ASSERT_EQ(run(load(only_kernel(read("cutlass_hopper"), "places"), "places"), {1, 4, 9}, out), "");
  EXPECT_EQ(download<int>(out, expected.size()), expected);
}

TEST_F(HopperOracles, TritonGemmsWithTmaAreExact) {
  for (const TritonGemm& gemm : gemms("tma")) {
    EXPECT_EQ(check(gemm, read(gemm.name())), "") << gemm.name();
    const Counters counters = take_counters();
    EXPECT_GE(counters.wgmma_operations, 2U * kM * kN * kK);
    EXPECT_GE(counters.tma_store_bytes, 4U * kM * kN);
  }
}

TEST_F(HopperOracles, TritonGemmsWithCpAsyncAreExact) {
  for (const TritonGemm& gemm : gemms("copied")) {
    EXPECT_EQ(check(gemm, read(gemm.name())), "") << gemm.name();
    EXPECT_GE(take_counters().wgmma_operations, 2U * kM * kN * kK);
  }
}

TEST_F(HopperOracles, UnswizzledOperandsAreExact) {
  const std::vector<int> a = integers(64 * 64, -8, 8, 1);
  const std::vector<int> b = integers(64 * 64, -8, 8, 2);
  for (const char* name : {"hopper_stored_k", "hopper_stored_mn"}) {
    const DevicePointer c = allocate(64 * 64 * 4);
    ASSERT_EQ(run_triton(read(name), "stored_gemm", 1, 1, {},
                         {upload_as("f16", a), upload_as("f16", b), c}),
              "");
    EXPECT_EQ(compare(c, product(a, Order::kAlongK, b, Order::kAcrossK, 64, 64, 64)), "") << name;
  }
}

TEST_F(HopperOracles, TritonAttentionIsExact) {
  for (const std::string type : {"f16", "bf16"}) {
    EXPECT_EQ(check_attention(type, read("hopper_attention_" + type)), "") << type;
  }
}

TEST_F(HopperOracles, BoxesOfEveryRankAreFilledAndClipped) {
  const std::vector<std::vector<int>> boxes = {
      {128}, {8, 8}, {16, 8, 2}, {32, 8, 2, 2}, {4, 8, 2, 2, 2}};
  for (const std::vector<int>& box : boxes) {
    std::vector<uint64_t> sizes = {12, 5, 3, 2, 3};
    sizes.resize(box.size());
    const auto volume = [](const auto& sides) {
      return std::reduce(sides.begin(), sides.end(), 1, std::multiplies<int>());
    };
    const std::vector<int> values = integers(volume(sizes), 1, 1000, 1);
    for (const auto& [first, rest] : {std::pair{0, 0}, {8, 1}, {-4, -1}}) {
      std::vector<int> loaded(volume(box));
      std::vector<int> stored = values;
      for (int i = 0; i < volume(box); ++i) {
        int at = 0;
        bool inside = true;
        for (int axis = 0, left = i, stride = 1; axis < std::ssize(box); ++axis) {
          const int size = static_cast<int>(sizes[axis]);
          const int coordinate = (axis ? rest : first) + left % box[axis];
          inside &= coordinate >= 0 && coordinate < size;
          at += coordinate * stride;
          stride *= size;
          left /= box[axis];
        }
        if (inside) stored[at] = -(loaded[i] = values[at]);
      }
      std::string ptx = read("hopper_boxes_" + std::to_string(box.size()));
      const Tensor target{upload(values), Tensor::kWord, sizes};
      const DevicePointer out = allocate(loaded.size() * 4);
      const auto copy = [&, first = first, rest = rest] {
        return run_triton(ptx, "boxes", 1, 1, {{upload(values), Tensor::kWord, sizes}, target},
                          {out, static_cast<uint32_t>(first), static_cast<uint32_t>(rest)});
      };
      if (first < 0) {
        EXPECT_THAT(copy(), HasSubstr("negative coordinate"));
        ptx = without(ptx, ".bulk_group");
        stored = values;
      }
      ASSERT_EQ(copy(), "") << box.size();
      EXPECT_EQ(download<int>(out, loaded.size()), loaded) << box.size();
      EXPECT_EQ(download<int>(target.address, values.size()), stored) << box.size();
    }
  }
}

TEST_F(HopperOracles, TheSameWrongSwizzleInTmaAndWgmmaIsCaught) {
  for (const TritonGemm& gemm : gemms("copied")) {
    // With two chunks along K, the error only puts K in another order in both operands.
    if (gemm.width == 16 && gemm.order == Order::kAlongK) continue;
    kilnSimulatorPlantWrongSwizzle();
    EXPECT_THAT(check(gemm, read(gemm.name())), AnyOf("wrong", HasSubstr("poison"))) << gemm.name();
  }
}

TEST_F(HopperOracles, FaultsPlantedInThemAreCaught) {
  const TritonGemm tma{"tma", "f16", 64, Order::kAlongK};
  using Check = std::function<std::string(const std::string&)>;
  for (const auto& [ptx, with] : std::vector<std::pair<std::string, Check>>{
           {cutlass(), check_cutlass},
           {read(tma.name()), [&](const std::string& text) { return check(tma, text); }},
           {read("hopper_attention_bf16"), std::bind_front(check_attention, "bf16")}}) {
    EXPECT_THAT(with(without_mbarrier_waits(ptx)),
                AnyOf(HasSubstr("race"), HasSubstr("before a wait for the TMA load")));
    EXPECT_THAT(with(without(ptx, "wgmma.fence")), HasSubstr("wgmma.fence"));
    EXPECT_THAT(with(without(ptx, "wgmma.wait_group")),
                AnyOf(HasSubstr("unawaited wgmma"), HasSubstr("not ordered after the wgmma")));
    EXPECT_THAT(with(without(ptx, "fence.proxy.async")), HasSubstr("no fence.proxy.async"));
    EXPECT_THAT(with(without(ptx, "cp.async.bulk.wait_group")), HasSubstr("TMA store"));
    const std::string expectation = R"((expect_tx\S* +_, \[\S*\],)[^;]*;)";
    EXPECT_THAT(with(replaced(ptx, expectation, "$1 65536;")),
                AllOf(HasSubstr("deadlock"), HasSubstr("bytes")));
  }
  const TritonGemm copied{"copied", "f16", 64, Order::kAlongK};
  EXPECT_THAT(check(copied, without(read(copied.name()), "fence.proxy.async")),
              HasSubstr("no fence.proxy.async"));
  EXPECT_THAT(check_cutlass(replaced(cutlass(), "u32 232;", "u32 240;")),
              HasSubstr("more registers"));
}

}  // namespace
}  // namespace simulator
