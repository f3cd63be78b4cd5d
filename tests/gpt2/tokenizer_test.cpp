#include "samples/gpt2/tokenizer.h"

#include <gmock/gmock.h>

#include "tests/gpt2/tiny_model.h"

namespace kiln::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

gpt2::Tokenizer tokenizer_of(const std::string& file) {
  const ScratchFolder folder;
  folder.write("tokenizer.json", file);
  return gpt2::Tokenizer(folder.path());
}

// With a slash after each token.
std::string cut(const std::vector<std::string>& merges, std::string_view text) {
  const gpt2::Tokenizer tokenizer = tokenizer_of(tokenizer_file(merges));
  std::string pieces;
  for (const gpt2::Token token : tokenizer.encode(text))
    pieces.append(tokenizer.bytes_of(token)).push_back('/');
  return pieces;
}

TEST(Tokenizer, MergesByRankAndThenFromTheLeft) {
  EXPECT_EQ(cut({"b c", "a b"}, "abc"), "a/bc/");
  EXPECT_EQ(cut({"a b", "b c"}, "abc"), "ab/c/");
  EXPECT_EQ(cut({"a a"}, "aaa"), "aa/a/");
  EXPECT_EQ(cut({"a a", "aa aa"}, "aaaaa"), "aaaa/a/");
  EXPECT_EQ(cut({}, ""), "");
}

TEST(Tokenizer, MergesOnlyWithinWords) {
  EXPECT_EQ(cut({"a Ġ", "Ġ a"}, "a a"), "a/ a/");
  EXPECT_EQ(cut({"a 1", "1 !", "1 1", "! !"}, "a11!!"), "a/11/!!/");
  EXPECT_EQ(cut({"s o", "' s", "' S"}, "a'so'S"), "a/'s/o/'/S/");
  EXPECT_EQ(cut({"Ġ Ġ", "ĠĠ Ġ", "Ġ a"}, "a   a   "), "a/  / a/   /");
  EXPECT_EQ(cut({"Ċ Ċ", "Ċ a"}, "\n\na\n\n"), "\n/\n/a/\n\n/");
}

TEST(Tokenizer, KnowsUnicodesClasses) {
  // The file spells the bytes of é as Ã and ©, those of ² as Â and ², and a no-break space's as Âł.
  EXPECT_EQ(cut({"Ã ©", "a Ã©", "Ã© !"}, "aé é!"), "aé/ /é/!/");
  EXPECT_EQ(cut({"Â ²", "a Â²", "1 Â²"}, "a²1²"), "a/²/1²/");
  EXPECT_EQ(cut({"Â ł", "! Âł", "Âł Ċ"}, "!\u00a0\n"), "!/\u00a0\n/");
}

TEST(Tokenizer, KeepsEveryByte) {
  std::string text;
  std::vector<gpt2::Token> expected;
  for (int byte = 0; byte < 256; ++byte) text += static_cast<char>(expected.emplace_back(byte));
  EXPECT_EQ(tokenizer_of(tokenizer_file({})).encode(text), expected);
}

TEST(Tokenizer, ReadsTheEndOfATextAsOneToken) {
  const gpt2::Tokenizer tokenizer = tokenizer_of(tokenizer_file({}));
  EXPECT_THAT(tokenizer.encode("a <|endoftext|><|endoftext|>b"),
              ElementsAre('a', ' ', 256, 256, 'b'));
}

TEST(Tokenizer, ReadsMergesAsPairsToo) {
  const std::string vocabulary = R"({"model": {"vocab": {"a": 0, "aa": 1, "<|endoftext|>": 2}, )";
  EXPECT_THAT(tokenizer_of(vocabulary + R"("merges": [["a", "a"]]}})").encode("aaa"),
              ElementsAre(1, 0));
  EXPECT_THAT(
      [&] { tokenizer_of(vocabulary + R"("merges": [["aa", "a"]]}})"); },
      ThrowsMessage<std::exception>(HasSubstr("tokenizer.json: the vocabulary lacks 'aaa'")));
}

}  // namespace
}  // namespace kiln::testing
