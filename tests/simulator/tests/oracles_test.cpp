// Kernels that others wrote, and that are right on real GPUs, must be right here too. Otherwise the
// simulator and Kiln's generator could share a misreading of PTX.

#include <bit>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>

#include "tests/simulator/tests/gpu.h"

namespace simulator {
namespace {

using testing::AllOf;
using testing::HasSubstr;

// More than one block each way, ragged edges, and a K that goes round the pipeline's stages.
constexpr int kM = 100;
constexpr int kN = 80;
constexpr int kK = 336;

std::string read(const std::string& name) {
  std::ostringstream text;
  text << std::ifstream(KILN_ORACLES "/" + name + ".ptx").rdbuf();
  return text.str();
}

std::vector<int> integers(size_t count, int least, int most, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<int> values(count);
  for (int& value : values) value = least + static_cast<int>(random() % (most - least + 1));
  return values;
}

// Makes a comment of each instruction that begins so.
std::string without(std::string ptx, const std::string& opcode) {
  EXPECT_THAT(ptx, HasSubstr(opcode));
  for (size_t at = 0; (at = ptx.find(opcode, at)) != std::string::npos;) ptx.replace(at, 2, "//");
  return ptx;
}

// Exchanges the second and third registers of A in each mma on 16-bit floats.
std::string with_swapped_fragments(std::string ptx) {
  for (size_t at = 0; (at = ptx.find("m16n8k16.row.col.f32", at)) != std::string::npos;) {
    const size_t second = ptx.find(',', ptx.find('{', ptx.find('}', at)));
    const size_t third = ptx.find(',', second + 1);
    at = ptx.find(',', third + 1);
    std::rotate(&ptx[second], &ptx[third], &ptx[at]);
  }
  return ptx;
}

struct Gemm {
  std::string ptx;
  std::string kernel;
  std::string type;
  bool b_by_columns = false;
};

Gemm cutlass(const std::string& type, int depth) {
  return {read("cutlass_gemm"), "gemm_" + type + "_" + std::to_string(depth), type,
          type != "f16" && type != "tf32"};
}

Gemm triton(const std::string& type) { return {read("triton_gemm_" + type), "gemm", type}; }

class Oracles : public Gpu {
 protected:
  void SetUp() override {
    Gpu::SetUp();
    if (!std::filesystem::exists(KILN_ORACLES)) GTEST_SKIP() << "ALL SKIPPED: run scripts/oracles.";
  }

  static DevicePointer upload_as(const std::string& type, const std::vector<int>& values) {
    if (type == "tf32") return upload(std::vector<float>(values.begin(), values.end()));
    if (type.ends_with('8')) return upload(std::vector<uint8_t>(values.begin(), values.end()));
    std::vector<uint16_t> halves;
    for (int value : values) {
      const auto bits = std::bit_cast<uint32_t>(static_cast<float>(value));
      const uint32_t half =
          value ? (bits >> 16 & 0x8000) | ((bits & 0x7fffffff) - (112 << 23)) >> 13 : 0;
      halves.push_back(type == "f16" ? half : bits >> 16);
    }
    return upload(halves);
  }

  // Triton's kernels say in a comment how much dynamic shared memory they need.
  static unsigned shared_bytes(const std::string& ptx) {
    return ptx.starts_with("// shared") ? std::stoi(ptx.substr(9, 8)) : 0;
  }

  // "" if the product is exact.
  static std::string check(const Gemm& gemm, int missing_bytes = 0) {
    const bool bytes = gemm.type.ends_with('8');
    const int least = gemm.type == "u8" ? 0 : bytes ? -128 : -8;
    const int most = least + (bytes ? 255 : 16);
    const std::vector<int> a = integers(kM * kK, least, most, 1);
    const std::vector<int> b = integers(kK * kN, least, most, 2);
    const DevicePointer c = allocate(kM * kN * 4 - missing_bytes);
    // Triton's kernels take two more pointers, which may be null.
    std::string failure =
        run(load(gemm.ptx, gemm.kernel.c_str()), {128, 2, 2, shared_bytes(gemm.ptx)},
            upload_as(gemm.type, a), upload_as(gemm.type, b), c, kM, kN, kK, nullptr, nullptr);
    if (!failure.empty()) return failure;
    const std::vector<int> found = download<int>(c, kM * kN);
    for (int i = 0; i < kM * kN; ++i) {
      const int* row = &a[i / kN * kK];
      const int* column = &b[i % kN * (gemm.b_by_columns ? kK : 1)];
      int sum = 0;
      for (int k = 0; k < kK; ++k) sum += row[k] * column[gemm.b_by_columns ? k : k * kN];
      if (bytes ? found[i] != sum : std::bit_cast<float>(found[i]) != static_cast<float>(sum)) {
        return "wrong at " + std::to_string(i);
      }
    }
    return "";
  }
};

TEST_F(Oracles, CutlassGemmsAreExact) {
  for (const auto& [type, depth] : {std::pair{"f16", 16},
                                    {"f16", 8},
                                    {"bf16", 16},
                                    {"tf32", 8},
                                    {"s8", 32},
                                    {"s8", 16},
                                    {"u8", 32}}) {
    SCOPED_TRACE(depth);
    EXPECT_EQ(check(cutlass(type, depth)), "") << type;
    const Counters counters = take_counters();
    EXPECT_GE(counters.tensor_operations, 2U * kM * kN * kK) << type;
    // CUTLASS's layouts are designed to have none, so this checks how they are counted.
    EXPECT_EQ(counters.ldmatrix_conflicts, 0U) << type;
    EXPECT_EQ(counters.cp_async_conflicts, 0U) << type;
  }
}

TEST_F(Oracles, TritonGemmsAreExact) {
  for (const char* type : {"f16", "bf16", "tf32", "s8"}) {
    EXPECT_EQ(check(triton(type)), "") << type;
    EXPECT_GE(take_counters().tensor_operations, 2U * kM * kN * kK) << type;
  }
}

// No GEMM can see an order along K that is wrong in both operands. Here one product's result is the
// next one's operand.
TEST_F(Oracles, TritonAttentionIsExact) {
  constexpr int kQueries = 128;
  constexpr int kKeys = 160;
  constexpr int kHead = 32;
  std::vector<int> q = integers(kQueries * kHead, -1, 1, 1);
  // Scores lie within 6 of zero, so every weight is a power of two that f16 holds, and sums are
  // exact.
  for (int i = 0; i < kQueries * kHead; ++i) q[i] *= (i % kHead + 7 * (i / kHead)) % kHead < 6;
  const std::vector<int> k = integers(kKeys * kHead, -1, 1, 2);
  const std::vector<int> v = integers(kKeys * kHead, -4, 4, 3);

  std::vector<float> expected;
  for (int row = 0; row < kQueries; ++row) {
    double weights = 0;
    double totals[kHead] = {};
    for (int key = 0; key < kKeys; ++key) {
      int score = 0;
      for (int i = 0; i < kHead; ++i) score += q[row * kHead + i] * k[key * kHead + i];
      weights += std::exp2(score);
      for (int i = 0; i < kHead; ++i) totals[i] += std::exp2(score) * v[key * kHead + i];
    }
    for (double total : totals) expected.push_back(static_cast<float>(total / weights));
  }
  for (const std::string type : {"f16", "bf16"}) {
    const std::string ptx = read("triton_attention_" + type);
    const DevicePointer out = allocate(expected.size() * 4);
    ASSERT_EQ(run(load(ptx, "attention"), {128, 2, 1, shared_bytes(ptx)}, upload_as(type, q),
                  upload_as(type, k), upload_as(type, v), out, kKeys, nullptr, nullptr),
              "");
    EXPECT_EQ(download<float>(out, expected.size()), expected) << type;
  }
}

TEST_F(Oracles, FaultsPlantedInThemAreCaught) {
  for (const Gemm& gemm : {cutlass("bf16", 16), triton("f16")}) {
    const auto with = [&](const std::string& ptx) {
      return check({ptx, gemm.kernel, gemm.type, gemm.b_by_columns});
    };
    EXPECT_THAT(with(without(gemm.ptx, "bar.sync")), HasSubstr("race"));
    EXPECT_THAT(with(without(gemm.ptx, "cp.async.wait_")), HasSubstr("unawaited cp.async"));
    // CUTLASS leaves the rows past the edge unwritten, and the swap brings them into the product.
    EXPECT_THAT(with(with_swapped_fragments(gemm.ptx)),
                HasSubstr(gemm.b_by_columns ? "poison" : "wrong at"));
    EXPECT_THAT(check(gemm, 4), AllOf(HasSubstr("out of bounds"), HasSubstr("global store")));
  }
}

}  // namespace
}  // namespace simulator
