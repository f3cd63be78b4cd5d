// Splits PTX into words, strings and single marks. A word keeps its dots, so that an opcode and
// its modifiers are one token.
#pragma once

#include <algorithm>
#include <cctype>
#include <string>
#include <string_view>

#include "tests/simulator/ptx/syntax.h"

namespace simulator::ptx {

class Tokens {
 public:
  explicit Tokens(std::string_view text) : rest_(text) { advance(); }

  // Empty at the end.
  std::string_view peek() const { return token_; }
  int line() const { return line_; }

  std::string_view take() {
    if (token_.empty()) fail("the text ends too soon");
    const std::string_view taken = token_;
    advance();
    return taken;
  }

  bool accept(std::string_view token) {
    if (token_ != token) return false;
    advance();
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail("expected " + std::string(token) + ", found " + std::string(token_));
  }

  void skip_line() {
    skip_to("\n");
    advance();
  }

  [[noreturn]] void fail(const std::string& what) const { throw Error{line_, what}; }

 private:
  static bool in_word(unsigned char c) {
    return std::isalnum(c) || c == '_' || c == '$' || c == '%' || c == '.';
  }

  void skip(size_t count) {
    const std::string_view skipped = rest_.substr(0, count);
    line_ += static_cast<int>(std::ranges::count(skipped, '\n'));
    rest_.remove_prefix(skipped.size());
  }

  void skip_to(std::string_view end) {
    skip(rest_.find(end));
    skip(end.size());
  }

  void advance() {
    while (true) {
      skip(rest_.find_first_not_of(" \t\r\n"));
      if (!rest_.starts_with("//") && !rest_.starts_with("/*")) break;
      skip_to(rest_[1] == '/' ? "\n" : "*/");
    }
    size_t size = 0;
    while (size < rest_.size()) {
      const bool joined = size > 0 && rest_.substr(size, 2) == "::";
      if (!joined && !in_word(rest_[size])) break;
      size += joined ? 2 : 1;
    }
    if (rest_.starts_with('"')) size = rest_.find('"', 1) + 1;
    token_ = rest_.substr(0, std::max<size_t>(size, 1));
    rest_.remove_prefix(token_.size());
  }

  std::string_view rest_;
  std::string_view token_;
  int line_ = 1;
};

}  // namespace simulator::ptx
