#include "dsl/lexer.h"

#include <algorithm>
#include <array>
#include <charconv>

namespace kiln {
namespace {

using Kind = Token::Kind;

// <cctype> would depend on the locale.
bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
bool is_word(char c) { return is_letter(c) || is_digit(c); }
bool is_hex(char c) { return is_digit(c) || (c >= 'a' && c <= 'f') || (c >= 'A' && c <= 'F'); }
bool is_inside_line(char c) { return c != '\n' && c != '\r'; }
bool is_continuation(char c) { return (static_cast<unsigned char>(c) & 0xc0) == 0x80; }
bool has_hex_prefix(std::string_view t) { return t.starts_with("0x") || t.starts_with("0X"); }

class Scanner {
 public:
  Scanner(std::string_view text, std::string_view file) : text_(text), file_(file) {}

  std::vector<Token> scan() && {
    skip_byte_order_mark();
    while (at_ < text_.size()) {
      start_ = at_;
      const char c = text_[at_];
      if (c == ' ' || c == '\t') {
        ++at_;
      } else if (c == '#') {
        skip(is_inside_line);
      } else if (!is_inside_line(c)) {
        end_line();
        at_ += c == '\r' && look(1) == '\n' ? 2 : 1;
        line_start_ = at_;
        ++line_;
      } else if (is_letter(c)) {
        skip(is_word);
        add(Kind::name);
      } else if (is_digit(c) || (c == '.' && is_digit(look(1)))) {
        number();
      } else if (c == '"') {
        string();
      } else {
        symbol();
      }
    }
    if (!open_.empty()) {
      fail_at(open_.back().token.place, ErrorCode::syntax, "this '{}' is never closed",
              open_.back().token.text);
    }
    start_ = at_;
    end_line();
    add(Kind::end);
    return std::move(tokens_);
  }

 private:
  struct Bracket {
    Token token;
    bool is_block;
  };

  [[nodiscard]] char look(std::size_t ahead) const {
    return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0';
  }
  [[nodiscard]] Place place() const {
    return {file_, line_, static_cast<int>(start_ - line_start_) + 1};
  }
  [[nodiscard]] std::string_view taken() const { return text_.substr(start_, at_ - start_); }
  void add(Kind kind) { tokens_.push_back({kind, taken(), place()}); }
  void skip(bool (*wanted)(char)) {
    while (at_ < text_.size() && wanted(text_[at_])) ++at_;
  }

  void skip_byte_order_mark() {
    if (text_.size() > kMaxTextBytes) {
      fail_at(place(), ErrorCode::resource, "the text has {} bytes, and the limit is {}",
              text_.size(), kMaxTextBytes);
    }
    if (text_.starts_with("\xff\xfe") || text_.starts_with("\xfe\xff")) {
      fail_at(place(), ErrorCode::syntax, "the text is in UTF-16; save it as UTF-8");
    }
    if (text_.starts_with("\xef\xbb\xbf")) text_.remove_prefix(3);
  }

  void end_line() {
    const bool ends_statement = open_.empty() || open_.back().is_block;
    if (ends_statement && !tokens_.empty() && tokens_.back().kind != Kind::newline) {
      add(Kind::newline);
    }
  }

  // The brace of a block may be on a line of its own.
  bool begins_block() {
    const std::size_t back = !tokens_.empty() && tokens_.back().kind == Kind::newline ? 2 : 1;
    if (tokens_.size() < back || tokens_[tokens_.size() - back].text != ")") return false;
    if (back == 2) tokens_.pop_back();
    return true;
  }

  void string() {
    for (++at_; look(0) != '"'; ++at_) {
      if (at_ == text_.size() || !is_inside_line(look(0)))
        fail_at(place(), ErrorCode::syntax, "this '\"' is not closed on its line");
      if (look(0) < ' ' || look(0) > '~') refuse_character();
    }
    ++at_;
    add(Kind::string);
  }

  // How many characters from `ahead` on begin an exponent, up to its first digit; 0 if none do.
  [[nodiscard]] std::size_t exponent_at(std::size_t ahead) const {
    if (look(ahead) != 'e' && look(ahead) != 'E') return 0;
    const std::size_t length = look(ahead + 1) == '+' || look(ahead + 1) == '-' ? 2 : 1;
    return is_digit(look(ahead + length)) ? length : 0;
  }

  void number() {
    Kind kind = Kind::integer;
    if (has_hex_prefix(text_.substr(at_)) && is_hex(look(2))) {
      at_ += 2;
      skip(is_hex);
    } else {
      skip(is_digit);
      // In a schedule's `%7.inlined()` the dot is not the number's.
      if (look(0) == '.' && (!is_letter(look(1)) || exponent_at(1) > 0)) {
        kind = Kind::real;
        ++at_;
        skip(is_digit);
      }
      if (const std::size_t length = exponent_at(0); length > 0) {
        kind = Kind::real;
        at_ += length;
        skip(is_digit);
      }
      if (kind == Kind::integer && taken().size() > 1 && taken().front() == '0') {
        fail_at(place(), ErrorCode::syntax,
                "'{}' would be octal in C; write it without the leading 0", taken());
      }
    }
    if (is_word(look(0))) {
      skip(is_word);
      fail_at(place(), ErrorCode::syntax, "'{}' is not a number; numbers take no suffix", taken());
    }
    add(kind);
  }

  void symbol() {
    static constexpr std::array<std::string_view, 10> kPairs = {
        "::", "->", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||"};
    constexpr std::string_view kSingles = "()[]{},.:=+-*/%&|^~<>!";
    constexpr std::string_view kOpening = "([{";
    constexpr std::string_view kClosing = ")]}";
    const char c = text_[at_];
    if (kSingles.find(c) == std::string_view::npos) refuse_character();
    at_ += std::ranges::find(kPairs, text_.substr(at_, 2)) != kPairs.end() ? 2 : 1;
    const bool is_block = c == '{' && begins_block();
    add(Kind::symbol);

    if (kOpening.find(c) != std::string_view::npos) open_.push_back({tokens_.back(), is_block});
    const std::size_t closing = kClosing.find(c);
    if (closing == std::string_view::npos) return;
    if (open_.empty()) fail_at(place(), ErrorCode::syntax, "this '{}' closes nothing", c);
    if (const Token& open = open_.back().token; open.text.front() != kOpening[closing]) {
      fail_at(place(), ErrorCode::syntax, "this '{}' does not match the '{}' at {}:{}", c,
              open.text, open.place.line, open.place.column);
    }
    open_.pop_back();
  }

  [[noreturn]] void refuse_character() {
    const auto byte = static_cast<unsigned char>(text_[at_++]);
    if (byte == ';') {
      fail_at(place(), ErrorCode::syntax, "unexpected ';': a statement ends with its line");
    }
    if (byte == '\'') fail_at(place(), ErrorCode::syntax, "a string is written in double quotes");
    if (byte > ' ' && byte < 0x7f) fail_at(place(), ErrorCode::syntax, "unexpected '{}'", taken());
    // Shown as bytes, because it may be invisible or not valid UTF-8.
    std::string bytes = fmt::format("{:#04x}", byte);
    for (int more = 0; more < 3 && byte >= 0xc0 && is_continuation(look(0)); ++more) {
      bytes += fmt::format(" {:#04x}", static_cast<unsigned char>(text_[at_++]));
    }
    fail_at(place(), ErrorCode::syntax,
            "unexpected character ({}): outside comments, only printable ASCII is allowed", bytes);
  }

  std::string_view text_;
  std::string_view file_;
  std::size_t at_ = 0;
  std::size_t start_ = 0;  // of the token being read
  std::size_t line_start_ = 0;
  int line_ = 1;
  std::vector<Token> tokens_;
  std::vector<Bracket> open_;
};

}  // namespace

int nesting_of(const Token& token) {
  if (token.kind != Kind::symbol) return 0;
  if (token.text == "(" || token.text == "[" || token.text == "{") return 1;
  return token.text == ")" || token.text == "]" || token.text == "}" ? -1 : 0;
}

bool is_name(std::string_view text) {
  return !text.empty() && is_letter(text.front()) && std::ranges::all_of(text, is_word);
}

Lexer::Lexer(std::string_view text, std::string_view file) : tokens_(Scanner(text, file).scan()) {}

const Token& Lexer::peek(std::size_t ahead) const {
  return tokens_[std::min(next_ + ahead, tokens_.size() - 1)];
}

const Token& Lexer::next() {
  const Token& token = peek();
  ++next_;
  return token;
}

void Lexer::set_file(std::size_t begin, std::size_t end, std::string_view file) {
  for (std::size_t n = begin; n < end; ++n) tokens_[n].place.file = file;
}

bool Lexer::accept(std::string_view text) {
  if (!at(text)) return false;
  next();
  return true;
}

const Token& Lexer::expect(std::string_view text) {
  if (!at(text)) fail_expecting(fmt::format("'{}'", text));
  return next();
}

const Token& Lexer::expect_name(std::string_view what) {
  if (!at(Kind::name)) fail_expecting(what);
  return next();
}

std::int64_t Lexer::expect_integer(std::string_view what, bool negated) {
  const Token& token = peek();
  const std::uint64_t value = expect_unsigned(what);
  if (value > (std::uint64_t{1} << 63) - (negated ? 0 : 1))
    fail_at(token.place, ErrorCode::syntax, "{} does not fit in i64", token.text);
  return static_cast<std::int64_t>(negated ? 0 - value : value);
}

std::uint64_t Lexer::expect_unsigned(std::string_view what) {
  if (!at(Kind::integer)) fail_expecting(what);
  const Token& token = next();
  const bool hex = has_hex_prefix(token.text);
  const std::string_view digits = token.text.substr(hex ? 2 : 0);
  std::uint64_t value = 0;
  const auto result = std::from_chars(digits.begin(), digits.end(), value, hex ? 16 : 10);
  if (result.ec != std::errc())
    fail_at(token.place, ErrorCode::syntax, "{} does not fit in i64 or u64", token.text);
  return value;
}

double Lexer::expect_real(std::string_view what) {
  if (!at(Kind::real)) fail_expecting(what);
  const Token& token = next();
  double value = 0;
  if (std::from_chars(token.text.begin(), token.text.end(), value).ec != std::errc()) {
    fail_at(token.place, ErrorCode::syntax, "{} is outside the range of f64", token.text);
  }
  return value;
}

void Lexer::expect_newline() {
  if (!at(Kind::newline)) fail_expecting("the end of the line");
  next();
}

void Lexer::fail_expecting(std::string_view what) const {
  std::string found = fmt::format("'{}'", peek().text);
  if (at(Kind::newline)) found = "the end of the line";
  if (at(Kind::end)) found = "the end of the text";
  fail_at(peek().place, ErrorCode::syntax, "expected {}, found {}", what, found);
}

}  // namespace kiln
