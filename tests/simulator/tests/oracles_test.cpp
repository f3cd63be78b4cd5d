// Kernels that others wrote, and that are right on real GPUs, must be right here too. Otherwise the
// simulator and Kiln's generator could share a misreading of PTX.

#include <bit>
#include <cmath>
#include <filesystem>
#include <regex>
#include <set>
#include <sstream>

#include "tests/simulator/tests/oracles.h"

namespace simulator {
namespace {

using testing::AllOf;
using testing::HasSubstr;

// More than one block each way, ragged edges, and a K that goes round the pipeline's stages.
constexpr int kM = 100;
constexpr int kN = 80;
constexpr int kK = 336;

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

class Oracles : public GpuWithOracles {
 protected:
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
  const Attention problem(32);
  for (const std::string type : {"f16", "bf16"}) {
    const std::string ptx = read("triton_attention_" + type);
    const DevicePointer out = allocate(problem.expected.size() * 4);
    ASSERT_EQ(run(load(ptx, "attention"), {128, 2, 1, shared_bytes(ptx)},
                  upload_as(type, problem.q), upload_as(type, problem.k),
                  upload_as(type, problem.v), out, Attention::kKeys, nullptr, nullptr),
              "");
    EXPECT_EQ(download<float>(out, problem.expected.size()), problem.expected) << type;
  }
}

// NVIDIA's headers convert by an instruction on the device, and by integer arithmetic on the host.
TEST_F(Oracles, ConversionsAgreeWithTheHost) {
  constexpr unsigned kCount = 1 << 16;  // Every f16 is widened.
  constexpr unsigned kForms = 6;
  const std::vector<int> noise = integers(kCount, 0, 1 << 30, 1);
  std::vector<uint32_t> floats = {0x7f800000, 0xff800000, 0x7f7fffff, 0x477fefff, 0x477ff000, 0};
  while (floats.size() < kCount) {
    // Ties, and their neighbours, at every place where a normal or subnormal result rounds.
    const uint32_t i = floats.size();
    const uint32_t tie = 1U << (12 + i / 4 % 12);
    const uint32_t bits = (noise[i] * 4U & -tie) + i % 4 - 1;
    floats.push_back(std::isnan(std::bit_cast<float>(bits)) ? 0x80000000 : bits);
  }
  std::vector<uint32_t> expected(kForms * kCount);
  host_function<void(const void*, uint32_t*, unsigned)>("single_forms", "convert_on_host")(
      floats.data(), expected.data(), kCount);
  const DevicePointer out = allocate(expected.size() * 4);
  ASSERT_EQ(run(load(read("single_forms"), "convert"), {256, kCount / 256}, upload(floats), out),
            "");
  const std::vector<uint32_t> found = download<uint32_t>(out, expected.size());
  for (size_t i = 0; i < found.size(); ++i) {
    ASSERT_EQ(found[i], expected[i])
        << "form " << i % kForms << " of " << std::hex << floats[i / kForms];
  }
}

TEST_F(Oracles, NarrowCopiesAndAGenericStore) {
  std::vector<int> words = integers(128, 1, 1000, 1);
  const DevicePointer out = allocate(512);
  ASSERT_EQ(run(load(read("single_forms"), "copy_words"), {32}, upload(words), out, 1), "");
  for (int i = 0; i < 128; ++i) words[i] *= i / 4 % 3 != 0;
  EXPECT_EQ(download<int>(out, 128), words);
}

TEST_F(Oracles, ProductsOfSignedAndUnsignedBytes) {
  const std::vector<int> a = integers(16 * 32, -128, 127, 1);
  const std::vector<int> b = integers(8 * 32, -128, 127, 2);
  std::vector<int> expected(4 * 128);
  for (int i = 0; i < 4 * 128; ++i) {
    for (int k = 0; k < 32; ++k) {
      expected[i] += (a[i / 8 % 16 * 32 + k] & (i & 256 ? 255 : -1)) *
                     (b[i % 8 * 32 + k] & (i & 128 ? 255 : -1));
    }
  }
  const DevicePointer c = allocate(expected.size() * 4);
  ASSERT_EQ(run(load(read("single_forms"), "multiply_bytes"), {32}, upload_as("s8", a),
                upload_as("s8", b), c),
            "");
  EXPECT_EQ(download<int>(c, expected.size()), expected);
}

// Each that begins a string, or follows a brace, a semicolon, a newline or a guard in one. A form
// that the generator completes later is only a beginning.
std::set<std::string> inline_forms(const std::string& source) {
  const std::regex form(
      R"re("(?:[^"]*(?:[{;] |\\n|@!?\w+ ))? *((?:bar|barrier|cp|cvt|elect|ex2|fence|ld|ldmatrix|)re"
      R"re(mapa|max|mbarrier|min|mma|prefetch|rcp|setmaxnreg|st|stmatrix|vote|wgmma)\.[\w.:]+))re");
  std::set<std::string> forms;
  std::istringstream lines(source);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("#include")) continue;
    for (std::sregex_iterator at(line.begin(), line.end(), form), end; at != end; ++at) {
      forms.insert((*at)[1]);
    }
  }
  return forms;
}

TEST_F(Oracles, TheyHaveEveryFormThatTheGeneratorWrites) {
  std::string oracles;
  for (const auto& file : std::filesystem::directory_iterator(KILN_ORACLES)) {
    if (file.path().extension() == ".ptx") oracles += contents(file.path());
  }
  // What says only where a cache keeps a line, or names a block's own shared memory in another way.
  const auto plain = [](std::string text) {
    for (const std::string_view noise : {".L2::128B", ".L2::cache_hint", "::cta", "::cluster"}) {
      std::string kept;
      size_t from = 0;
      for (size_t at = 0; (at = text.find(noise, from)) != text.npos; from = at + noise.size()) {
        kept.append(text, from, at - from);
      }
      text = kept.append(text, from);
    }
    return text;
  };
  oracles = plain(oracles);
  std::set<std::string> forms;
  for (const auto& file : std::filesystem::recursive_directory_iterator(KILN_GENERATOR)) {
    if (file.is_regular_file()) forms.merge(inline_forms(contents(file.path())));
  }
  EXPECT_THAT(forms, testing::Contains("cvt.rn.bf16.f32"));
  for (const std::string& form : forms) {
    EXPECT_NE(oracles.find(plain(form)), oracles.npos) << "No oracle has " << form;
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
