// Tokens of Kiln's text forms, and a cursor over them for recursive-descent parsers.
//
// It skips a byte-order mark, spaces, tabs and `#` comments, takes LF, CRLF and CR as line ends,
// and ignores the locale. A line end inside an open bracket is no token, unless the bracket is that
// of a block: a `{` that follows a `)`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "dsl/place.h"

namespace kiln {

/// No program or schedule is longer.
inline constexpr std::size_t kMaxTextBytes = std::size_t{64} << 20;

struct Token {
  enum class Kind : std::uint8_t {
    name,
    /// Decimal or 0x hexadecimal digits, with no sign.
    integer,
    real,
    /// One of `( ) [ ] { } , . : :: = -> + - * / % << >> & | ^ ~ < <= > >= == != && || !`.
    symbol,
    /// In double quotes, which are part of its text. It has no escapes.
    string,
    /// Ends every line that has tokens, the last one too. Blank lines give none.
    newline,
    end,
  };

  Kind kind = Kind::end;
  std::string_view text;
  Place place;
};

/// 1 for a bracket that opens, -1 for one that closes, and 0 for any other token.
int nesting_of(const Token& token);

/// Whether the lexer would read all of `text` as one name.
bool is_name(std::string_view text);

/// Every failure is ErrorCode::syntax with a place. `text` and `file` must outlive the lexer.
class Lexer {
 public:
  Lexer(std::string_view text, std::string_view file);

  /// The next token, or one further on. Past the last there is always Kind::end.
  [[nodiscard]] const Token& peek(std::size_t ahead = 0) const;
  const Token& next();

  /// The number of the next token, to come back to.
  [[nodiscard]] std::size_t position() const { return next_; }
  void go_to(std::size_t position) { next_ = position; }
  /// Changes the file that the places of some tokens name.
  void set_file(std::size_t begin, std::size_t end, std::string_view file);

  /// Whether the next token is this symbol or name.
  [[nodiscard]] bool at(std::string_view text) const { return peek().text == text; }
  [[nodiscard]] bool at(Token::Kind kind) const { return peek().kind == kind; }
  /// Takes the next token if it is this symbol or name.
  bool accept(std::string_view text);

  // Each takes the next token, or fails with "expected <what>, found <token>".
  const Token& expect(std::string_view text);
  const Token& expect_name(std::string_view what);
  /// With `negated`, gives minus the digits, which may then be 2^63.
  std::int64_t expect_integer(std::string_view what, bool negated = false);
  std::uint64_t expect_unsigned(std::string_view what);
  double expect_real(std::string_view what);
  void expect_newline();

  [[noreturn]] void fail_expecting(std::string_view what) const;

 private:
  std::vector<Token> tokens_;
  std::size_t next_ = 0;
};

}  // namespace kiln
