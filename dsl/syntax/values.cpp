#include "dsl/syntax/values.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>

#include "dsl/syntax/build.h"
#include "ir/scalar.h"
#include "support/element.h"
#include "support/types.h"

namespace kiln::ast {
namespace {

constexpr std::size_t kColumns = 100;

class ValueParser {
 public:
  ValueParser(Lexer& lexer, std::string_view name, DType type, const Dims& shape)
      : lexer_(lexer), name_(name), type_(type), shape_(shape) {}

  // The array is made last, so that a huge shape with few values is an error about those.
  Array parse() && {
    const bool is_empty = std::ranges::count(shape_, 0) != 0;
    if (is_empty && lexer_.at("[") && lexer_.peek(1).text == "]") {
      lexer_.next();
      lexer_.next();
    } else {
      part(0);
    }
    Array values(type_, shape_);
    if (!bytes_.empty()) std::memcpy(values.data(), bytes_.data(), bytes_.size());
    return values;
  }

 private:
  void part(std::size_t dimension) {
    if (dimension == shape_.size()) return element();
    const Place place = lexer_.peek().place;
    if (!lexer_.accept("[")) {
      lexer_.fail_expecting(fmt::format("'[' for dimension {} of {}", dimension, name_));
    }
    std::int64_t count = 0;
    for (; !lexer_.accept("]"); ++count) {
      part(dimension + 1);
      if (!lexer_.at("]") && !lexer_.accept(",")) lexer_.fail_expecting("',' or ']'");
    }
    if (count == shape_[dimension]) return;
    refuse(place, "this list has {} {}, but dimension {} of {} is {}", count,
           count == 1 ? "item" : "items", dimension, name_, shape_[dimension]);
  }

  void element() {
    const Place place = lexer_.peek().place;
    const bool negated = lexer_.accept("-");
    const bool is_signed = negated || lexer_.accept("+");
    const std::string_view text = lexer_.peek().text;
    bytes_.resize(bytes_.size() + size_of(type_));
    void* const element = &bytes_[bytes_.size() - size_of(type_)];
    const auto refuse_value = [&] {
      refuse(place, "{} is {}, which cannot hold {}{}", name_, to_string(type_), negated ? "-" : "",
             text);
    };

    if (!is_float(type_)) {
      const bool is_truth = !is_signed && (lexer_.accept("true") || lexer_.accept("false"));
      if (!is_truth && (lexer_.at(Token::Kind::real) || lexer_.at("inf") || lexer_.at("nan")))
        refuse_value();
      const std::uint64_t size = is_truth ? static_cast<std::uint64_t>(text == "true")
                                          : lexer_.expect_unsigned("a number");
      const long double value = static_cast<long double>(size) * (negated ? -1 : 1);
      if (value < lowest_integer(type_) || value > highest_number(type_)) refuse_value();
      return store_integer(static_cast<std::int64_t>(negated ? 0 - size : size), element, type_);
    }
    const long double written = magnitude();
    const double value = ir::round_to(type_, written);
    if (std::isfinite(written) && !std::isfinite(value)) refuse_value();
    store_float(negated ? -value : value, element, type_);
  }

  long double magnitude() {
    if (lexer_.accept("inf")) return inf;
    if (lexer_.accept("nan")) return std::numeric_limits<double>::quiet_NaN();
    if (lexer_.at(Token::Kind::real)) return lexer_.expect_real("a number");
    return static_cast<long double>(lexer_.expect_unsigned("a number"));
  }

  Lexer& lexer_;
  std::string_view name_;
  DType type_;
  const Dims& shape_;
  std::vector<std::byte> bytes_;
};

const void* element_of(const Array& values, std::int64_t number) {
  return static_cast<const std::byte*>(values.data()) +
         (static_cast<std::size_t>(number) * size_of(values.type()));
}

std::string element_text(const void* element, DType type) {
  if (type == boolean) return load_integer(element, type) != 0 ? "true" : "false";
  if (!is_float(type)) return integer_text(type, load_integer(element, type));
  const double value = load_float(element, type);
  if (std::isnan(value)) return "nan";
  if (type != f64) {
    // The fewest digits of an f32, if they survive being read as an f64 and then rounded.
    std::string text = fmt::format("{}", static_cast<float>(value));
    double read = 0;
    std::from_chars(text.data(), text.data() + text.size(), read);
    if (ir::round_to(type, read) == value) return text;
  }
  return fmt::format("{}", value);
}

}  // namespace

Array parse_values(Lexer& lexer, std::string_view name, DType type, const Dims& shape) {
  return ValueParser(lexer, name, type, shape).parse();
}

std::string values_text(const Array& values) {
  const std::int64_t count = values.element_count();
  if (count == 0) return "[]";
  // How many lists begin at an element, which is how many end before it.
  const auto boundaries = [&](std::int64_t number) {
    std::size_t lists = 0;
    for (std::int64_t span = 1; lists < values.shape().size(); ++lists) {
      span *= values.shape()[values.shape().size() - 1 - lists];
      if (number % span != 0) break;
    }
    return lists;
  };
  std::string text;
  std::size_t line_start = 0;
  for (std::int64_t n = 0; n < count; ++n) {
    const std::string item = std::string(boundaries(n), '[') +
                             element_text(element_of(values, n), values.type()) +
                             std::string(boundaries(n + 1), ']');
    if (n > 0 && text.size() - line_start + item.size() + 3 > kColumns) {
      line_start = text.size() + 2;
      text += ",\n    ";
    } else if (n > 0) {
      text += ", ";
    }
    text += item;
  }
  return text;
}

bool same_values(const Array& a, const Array& b) {
  if (&a == &b) return true;
  if (a.type() != b.type() || a.shape() != b.shape()) return false;
  const std::size_t width = size_of(a.type());
  if (a.element_count() == 0 ||
      std::memcmp(a.data(), b.data(), static_cast<std::size_t>(a.element_count()) * width) == 0) {
    return true;
  }
  const auto is_nan = [](const Array& values, std::int64_t n) {
    return std::isnan(load_float(element_of(values, n), values.type()));
  };
  for (std::int64_t n = 0; n < a.element_count(); ++n) {
    if (std::memcmp(element_of(a, n), element_of(b, n), width) != 0 &&
        !(is_nan(a, n) && is_nan(b, n))) {
      return false;
    }
  }
  return true;
}

}  // namespace kiln::ast
