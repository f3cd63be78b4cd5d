// GPT-2's byte-level byte-pair encoding.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "checkpoint.h"

namespace gpt2 {

class Tokenizer {
 public:
  /// Reads the folder's tokenizer.json.
  explicit Tokenizer(const std::string& folder);

  /// Any bytes will do. Those that are not UTF-8 count as punctuation.
  [[nodiscard]] std::vector<Token> encode(std::string_view text) const;

  /// These may be only a part of a character. A token that has no spelling gives none.
  [[nodiscard]] std::string_view bytes_of(Token token) const;

  /// Stands between documents. In a text, it is spelled "<|endoftext|>".
  [[nodiscard]] Token end_of_text() const { return end_of_text_; }

 private:
  struct Merge {
    /// The lowest goes first.
    std::size_t rank;
    Token result;
  };

  [[nodiscard]] Token token_of(const std::string& bytes) const;
  [[nodiscard]] std::vector<Token> encode_word(std::string_view word) const;

  std::unordered_map<std::string, Token> tokens_;
  std::unordered_map<Token, std::string> spellings_;
  std::map<std::pair<Token, Token>, Merge> merges_;
  Token end_of_text_ = 0;
};

}  // namespace gpt2
