#include "tokenizer.h"

#include <unicode/regex.h>

#include <algorithm>

#include "json_file.h"

namespace gpt2 {
namespace {

constexpr std::string_view kEndOfText = "<|endoftext|>";

// No token spans two words. A word is the ending of a contraction; letters, digits or other signs,
// with the space before them; or white space, less the last if a word follows.
std::vector<std::string_view> words_of(std::string_view text) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUTextPointer utf8(
      utext_openUTF8(nullptr, text.data(), std::ssize(text), &status));
  icu::RegexMatcher word(R"('([stmd]|re|ve|ll)| ?(\p{L}+|\p{N}+|[^\s\p{L}\p{N}]+)|\s+(?!\S)|\s+)",
                         0, status);
  std::vector<std::string_view> words;
  if (U_SUCCESS(status)) word.reset(utf8.getAlias());
  while (word.find(status))
    words.emplace_back(text.begin() + word.start64(status), text.begin() + word.end64(status));
  if (U_FAILURE(status))
    throw std::runtime_error(std::string("cannot split the text: ") + u_errorName(status));
  return words;
}

// The file spells a byte as itself if that is a visible character of Latin-1, and the other bytes
// as the characters from U+0100 on.
std::string unescaped(const std::string& spelling) {
  static const auto byte_of = [] {
    std::unordered_map<char16_t, char> table;
    for (int byte = 0, spare = 0x100; byte < 256; ++byte) {
      const bool is_visible = (byte > ' ' && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
      table[is_visible ? byte : spare++] = static_cast<char>(byte);
    }
    return table;
  }();
  const auto characters = icu::UnicodeString::fromUTF8(spelling);
  std::string bytes;
  for (int n = 0; n < characters.length(); ++n) {
    const auto found = byte_of.find(characters[n]);
    if (found == byte_of.end()) throw std::runtime_error("'" + spelling + "' is not byte-level");
    bytes += found->second;
  }
  return bytes;
}

// Older files have "a b", and newer ones ["a", "b"].
std::pair<std::string, std::string> halves_of(const nlohmann::json& merge) {
  if (merge.is_array()) return {unescaped(merge.at(0)), unescaped(merge.at(1))};
  const std::string both = merge;
  const std::size_t space = both.find(' ');
  return {unescaped(both.substr(0, space)), unescaped(both.substr(space + 1))};
}

}  // namespace

Tokenizer::Tokenizer(const std::string& folder) {
  read_json(folder + "/tokenizer.json", [this](const nlohmann::json& file) {
    for (const auto& [spelling, token] : file.at("model").at("vocab").items())
      tokens_.emplace(spellings_[token] = unescaped(spelling), token);
    for (const nlohmann::json& merge : file.at("model").at("merges")) {
      const auto [left, right] = halves_of(merge);
      merges_.emplace(std::pair(token_of(left), token_of(right)),
                      Merge{merges_.size(), token_of(left + right)});
    }
    end_of_text_ = token_of(std::string(kEndOfText));
  });
}

std::vector<Token> Tokenizer::encode(std::string_view text) const {
  std::vector<Token> tokens;
  for (;;) {
    const std::size_t end = text.find(kEndOfText);
    for (const std::string_view word : words_of(text.substr(0, end)))
      std::ranges::copy(encode_word(word), std::back_inserter(tokens));
    if (end == std::string_view::npos) return tokens;
    tokens.push_back(end_of_text_);
    text.remove_prefix(end + kEndOfText.size());
  }
}

std::vector<Token> Tokenizer::encode_word(std::string_view word) const {
  std::vector<Token> tokens;
  for (const char byte : word) tokens.push_back(token_of({byte}));
  for (;;) {
    auto best = merges_.end();
    for (std::size_t n = 0; n + 1 < tokens.size(); ++n) {
      const auto found = merges_.find({tokens[n], tokens[n + 1]});
      if (found == merges_.end()) continue;
      if (best == merges_.end() || found->second.rank < best->second.rank) best = found;
    }
    if (best == merges_.end()) return tokens;

    std::vector<Token> merged;
    for (const Token token : tokens) {
      if (!merged.empty() && std::pair(merged.back(), token) == best->first) {
        merged.back() = best->second.result;
      } else {
        merged.push_back(token);
      }
    }
    tokens = std::move(merged);
  }
}

std::string_view Tokenizer::bytes_of(Token token) const {
  const auto found = spellings_.find(token);
  return found == spellings_.end() ? std::string_view() : found->second;
}

Token Tokenizer::token_of(const std::string& bytes) const {
  const auto found = tokens_.find(bytes);
  if (found == tokens_.end()) throw std::runtime_error("the vocabulary lacks '" + bytes + "'");
  return found->second;
}

}  // namespace gpt2
