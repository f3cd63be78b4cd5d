// Replay proves something only if the compiler is deterministic, and the corpus reaches its code.

#include <gmock/gmock.h>

#include <algorithm>
#include <memory>
#include <random>

#include "tests/replay/record.h"

namespace kiln::testing {
namespace {

using ::testing::HasSubstr;

const std::vector<ReplayCase>& corpus() {
  static const auto kCases = replay_corpus(KILN_SOURCE_DIR "/samples/programs", 70);
  return kCases;
}

// Leaves holes all over the heap, so that new objects lie in another order.
std::vector<std::string> fragment_heap() {
  std::mt19937 random(1);
  std::vector<std::string> blocks(20'000);
  for (std::string& block : blocks) block.resize(16 + random() % 1024);
  std::ranges::shuffle(blocks, random);
  blocks.resize(blocks.size() / 2);
  return blocks;
}

std::string code_of(std::string_view name) {
  std::string code;
  for (const Section& section : record(*std::ranges::find(corpus(), name, &ReplayCase::name)))
    code += section.step == "code" ? section.text : "";
  return code;
}

TEST(Replay, NothingDependsOnAddresses) {
  for (const ReplayCase& replayed : corpus()) {
    if (!replayed.name.starts_with("seed/") && !replayed.name.starts_with("attention_bf16/knobs/s"))
      continue;
    const std::vector<Section> first = record(replayed);
    EXPECT_EQ(first.back().step, "code") << replayed.name << ": " << first.back().text;
    const std::vector<std::string> holes = fragment_heap();
    EXPECT_TRUE(record(replayed) == first) << replayed.name;
  }
}

TEST(Replay, TheCorpusReachesEachMatrixInstruction) {
  EXPECT_THAT(code_of("matmul_int8/constant/avx512"), HasSubstr("vpdpbusd"));
  EXPECT_THAT(code_of("matmul_int8/constant/amx"), HasSubstr("tdpb"));
  EXPECT_THAT(code_of("matmul/fast_math/sm_80"), HasSubstr("tf32"));
  EXPECT_THAT(code_of("attention_bf16/constant/sm_80"), HasSubstr("mma.sync"));
  EXPECT_THAT(code_of("attention_bf16/knobs/sm_90"), HasSubstr("wgmma"));
}

}  // namespace
}  // namespace kiln::testing
