#include "samples/gpt2/model.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "tests/gpt2/tiny_model.h"

namespace kiln::testing {
namespace {

using gpt2::Precision;
using gpt2::Token;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

std::vector<Token> random_tokens(int count, int seed) {
  std::mt19937 generator(seed);
  std::vector<Token> tokens(count);
  for (Token& token : tokens) token = static_cast<Token>(generator() % TinyModel::kVocabulary);
  return tokens;
}

// Reads random tokens in pieces of these lengths, and checks the prediction after each.
void expect_right(gpt2::Model& model, const TinyModel& tiny, const std::vector<int>& pieces) {
  std::vector<Token> text;
  for (const int count : pieces) {
    const std::vector<Token> piece = random_tokens(count, static_cast<int>(text.size()) + count);
    text.insert(text.end(), piece.begin(), piece.end());
    model.read(piece);
    std::vector<float> logits(TinyModel::kVocabulary);
    copy(model.logits(), logits);

    const std::vector<double> expected = tiny.logits(text);
    double error = 0, norm = 0;
    for (std::size_t n = 0; n < expected.size(); ++n) {
      error = std::hypot(error, logits[n] - expected[n]);
      norm = std::hypot(norm, expected[n]);
    }
    EXPECT_LT(error / norm, 1e-5) << "after " << text.size() << " tokens";
    EXPECT_EQ(model.likeliest(), std::ranges::max_element(expected) - expected.begin());
  }
}

class Gpt2 : public ::testing::TestWithParam<Device> {
 protected:
  static gpt2::Model load(const TinyModel& tiny, Precision precision = Precision::f32) {
    gpt2::Loader loader(tiny.folder.path(), {.device = GetParam(), .precision = precision});
    return gpt2::Model(loader);
  }
};

TEST_P(Gpt2, PredictsAsPlainLoopsDoUntilTheContextIsFull) {
  const TinyModel tiny;
  gpt2::Model model = load(tiny);
  expect_right(model, tiny, {7, 1, 1, 0, 2, 26, 1, 1, 1});
  EXPECT_THAT([&] { model.read(random_tokens(1, 0)); },
              ThrowsMessage<std::exception>("the text has 41 tokens, but the model takes 40"));
  // The cache still holds the old text's keys.
  model.clear();
  expect_right(model, tiny, {1, 1, 3});
}

TEST_P(Gpt2, RoundsWeightsToEightBits) {
  const TinyModel tiny(8);
  gpt2::Model model = load(tiny, Precision::int8);
  expect_right(model, tiny, {11, 1, 1});
}

TEST_P(Gpt2, RoundsWeightsToFourBits) {
  const TinyModel tiny(4);
  gpt2::Model model = load(tiny, Precision::int4);
  expect_right(model, tiny, {11, 1, 1});
}

TEST_P(Gpt2, GivesEachTokenItsShareOfTheChances) {
  const TinyModel tiny(32, "transformer.");
  gpt2::Model model = load(tiny);
  const std::vector<Token> text = random_tokens(3, 0);
  model.read(text);

  constexpr float kTemperature = 2.5;
  std::vector<double> totals = {0};
  for (const double logit : tiny.logits(text))
    totals.push_back(totals.back() + std::exp(logit / kTemperature));
  for (const Token token : {0, 1, 100, 255, 256}) {
    const double middle = (totals[token] + totals[token + 1]) / 2 / totals.back();
    EXPECT_EQ(model.draw(kTemperature, static_cast<float>(middle)), token);
  }
  EXPECT_EQ(model.draw(kTemperature, 0), 0);
  EXPECT_EQ(model.draw(kTemperature, std::nextafter(1.0F, 0.0F)), 256);
}

INSTANTIATE_TEST_SUITE_P(Cpu, Gpt2, ::testing::Values(Device::cpu()));
INSTANTIATE_TEST_SUITE_P(Cuda, Gpt2, ::testing::Values(Device::cuda()));

TEST(Gpt2Files, AreRefusedWithTheCause) {
  const TinyModel tiny;
  const std::string config = tiny.folder.read("config.json");
  const auto refused = [&](const std::string& changes, const std::string& cause) {
    // Of two equal keys, the later counts.
    tiny.folder.write("config.json", config.substr(0, config.size() - 1) + "," + changes + "}");
    const auto load = [&] {
      gpt2::Loader loader(tiny.folder.path(), {});
      const gpt2::Model model(loader);
    };
    EXPECT_THAT(load, ThrowsMessage<std::exception>(HasSubstr(cause))) << changes;
  };
  refused(R"("activation_function": "relu")",
          R"(config.json: activation_function is "relu", but must be "gelu_new")");
  refused(R"("n_head": 0)", "n_head is 0, but must be a count");
  refused(R"("n_head": 5)", "n_head must divide n_embd");
  refused(R"("n_positions": 50)",
          "wpe.weight has shape [40, 64], but config.json makes it [50, 64]");
  refused(R"("n_layer": 3)", "h.2.");
  refused("oops", "parse error");
}

}  // namespace
}  // namespace kiln::testing
