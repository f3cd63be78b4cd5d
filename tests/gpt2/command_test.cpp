#include <gmock/gmock.h>

#include <algorithm>

#include "tests/common/command_line.h"
#include "tests/gpt2/tiny_model.h"

namespace kiln::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;

class Gpt2Command : public CommandLineTest {
 protected:
  Outcome run(const std::string& arguments) const {
    return shell("'" GPT2_PROGRAM "' '" + tiny.folder.path() + "' " + arguments);
  }

  // Its tokens are bytes.
  std::string greedy(std::string text, std::size_t length) const {
    while (text.size() < length) {
      std::vector<std::int64_t> tokens;
      for (const unsigned char byte : text) tokens.push_back(byte);
      const std::vector<double> logits = tiny.logits(tokens);
      text += static_cast<char>(std::ranges::max_element(logits) - logits.begin());
    }
    return text + '\n';
  }

  TinyModel tiny;
};
using CudaGpt2Command = Gpt2Command;

TEST_F(Gpt2Command, WritesTextAndCompilesNothingTheSecondTime) {
  const Outcome first = run("'Né en' --tokens 5");
  EXPECT_EQ(first.out, greedy("Né en", 11));
  EXPECT_THAT(first.err, ContainsRegex("compiled [1-9] kernels. Read 6 tokens .* wrote 5 in"));

  // The last token is written, but need not be read.
  const Outcome second = run("'Other lengths'");
  EXPECT_EQ(second.out, greedy("Other lengths", TinyModel::kContext + 1));
  EXPECT_THAT(second.err, HasSubstr("compiled 0 kernels"));

  const std::string drawn = run("--temperature 2 --seed 1").out;
  EXPECT_EQ(run("--temperature 2 --seed 1").out, drawn);
  EXPECT_NE(run("--temperature 2 --seed 2").out, drawn);
}

TEST_F(Gpt2Command, LaterRunsUseWhatTuningFound) {
  EXPECT_EQ(run("Tuned --tokens 5 --tune=0.2").out, greedy("Tuned", 10));
  const Outcome later = shell("KILN_LOG=1 '" GPT2_PROGRAM "' '" + tiny.folder.path() + "' Tuned");
  EXPECT_THAT(later.err, ContainsRegex("(with the tuned schedule.*){3}compiled 0 kernels"));
}

TEST_F(Gpt2Command, NamesMistakes) {
  const auto expect = [](const Outcome& outcome, int status, const std::string& cause) {
    EXPECT_EQ(outcome.status, status) << cause;
    EXPECT_EQ(outcome.out, "") << cause;
    EXPECT_THAT(outcome.err, HasSubstr(cause));
  };
  expect(run("two words"), 2, "put it in quotes");
  expect(run("--tokens 1e3"), 2, "--tokens takes a number from 0 to 2147483647, not '1e3'");
  expect(run("--temperature nan"), 2, "--temperature takes a number from 0.01 to 100, not 'nan'");
  expect(run("--device tpu"), 2, "--device takes cpu, cuda or cuda:N, not 'tpu'");
  expect(run("--int2"), 2, "--int2");
  expect(shell("'" GPT2_PROGRAM "' nowhere"), 1, "nowhere/config.json: No such file");
}

TEST_F(CudaGpt2Command, WritesText) {
  EXPECT_EQ(run("'On a GPU' --tokens 3 --device cuda").out, greedy("On a GPU", 11));
}

}  // namespace
}  // namespace kiln::testing
