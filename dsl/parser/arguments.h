// The arguments of a call in text: matching them to parameters, and converting them to C++'s types.
#pragma once

#include <kiln/operations.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include "dsl/parser/value.h"

namespace kiln::parser {

struct Argument {
  /// Empty if it is given by position.
  std::string_view keyword;
  Value value;
};

/// One for each parameter. The first `required` are there, and the others may have been left out.
std::vector<std::optional<Value>> match(std::string_view callee,
                                        std::span<const std::string_view> parameters,
                                        std::size_t required, std::vector<Argument> arguments,
                                        const Place& place);

/// Those of an operation on whole tensors, by the numbers of its parameters.
class Arguments {
 public:
  /// `signature` is as in Operation.
  Arguments(std::string_view operation, std::string_view signature, std::vector<Argument> given,
            const Place& place);

  [[nodiscard]] bool has(std::size_t n) const { return values_[n].has_value(); }
  [[nodiscard]] bool is_list(std::size_t n) const { return values_[n]->as<List>() != nullptr; }

  /// Refuses a value that is no T.
  template <typename T>
  [[nodiscard]] T get(std::size_t n) const {
    return convert(values_[n].value(), n, std::type_identity<T>());
  }
  [[nodiscard]] Tensor tensor(std::size_t n) const { return get<Tensor>(n); }

  /// The optional parameters are the `count` fields of an aggregate, in their order.
  template <typename Options, std::size_t count>
  [[nodiscard]] Options options() const {
    Options all;
    if constexpr (count == 1) {
      auto& [a] = all;
      fill(a);
    } else if constexpr (count == 2) {
      auto& [a, b] = all;
      fill(a, b);
    } else if constexpr (count == 3) {
      auto& [a, b, c] = all;
      fill(a, b, c);
    } else {
      auto& [a, b, c, d] = all;
      fill(a, b, c, d);
    }
    return all;
  }

 private:
  template <typename T>
  using As = std::type_identity<T>;

  template <typename... Fields>
  void fill(Fields&... fields) const {
    expect(required_ + sizeof...(fields) == values_.size(), "an operation's row lacks an option");
    std::size_t n = required_;
    const auto fill_one = [&]<typename Field>(Field& field) {
      if (has(n)) field = get<Field>(n);
      ++n;
    };
    (fill_one(fields), ...);
  }

  [[noreturn]] void refuse(const Value& value, std::size_t n, std::string_view wanted) const;
  [[nodiscard]] const Values& items(const Value& value, std::size_t n, std::size_t fewest,
                                    std::size_t most, std::string_view wanted) const;
  /// The position of a string among `words`.
  [[nodiscard]] std::uint8_t choose(const Value& value, std::size_t n,
                                    std::initializer_list<std::string_view> words) const;

  [[nodiscard]] Tensor convert(const Value& value, std::size_t n, As<Tensor>) const;
  [[nodiscard]] Expr convert(const Value& value, std::size_t n, As<Expr>) const;
  [[nodiscard]] TensorOperand convert(const Value& value, std::size_t n, As<TensorOperand>) const;
  [[nodiscard]] bool convert(const Value& value, std::size_t n, As<bool>) const;
  [[nodiscard]] int convert(const Value& value, std::size_t n, As<int>) const;
  [[nodiscard]] std::int64_t convert(const Value& value, std::size_t n, As<std::int64_t>) const;
  [[nodiscard]] double convert(const Value& value, std::size_t n, As<double>) const;
  [[nodiscard]] DType convert(const Value& value, std::size_t n, As<DType>) const;
  [[nodiscard]] std::string_view convert(const Value& value, std::size_t n,
                                         As<std::string_view>) const;
  [[nodiscard]] AxisList convert(const Value& value, std::size_t n, As<AxisList>) const;
  [[nodiscard]] HeightWidth convert(const Value& value, std::size_t n, As<HeightWidth>) const;
  [[nodiscard]] PadWidth convert(const Value& value, std::size_t n, As<PadWidth>) const;
  [[nodiscard]] PadMode convert(const Value& value, std::size_t n, As<PadMode>) const;
  [[nodiscard]] SearchSide convert(const Value& value, std::size_t n, As<SearchSide>) const;
  [[nodiscard]] Slice convert(const Value& value, std::size_t n, As<Slice>) const;

  template <typename T>
  [[nodiscard]] std::optional<T> convert(const Value& value, std::size_t n,
                                         As<std::optional<T>> /*kind*/) const {
    return convert(value, n, As<T>());
  }

  /// One item needs no braces.
  template <typename T>
  [[nodiscard]] std::vector<T> convert(const Value& value, std::size_t n,
                                       As<std::vector<T>> /*kind*/) const {
    if (value.as<List>() == nullptr) return std::vector<T>(1, convert(value, n, As<T>()));
    std::vector<T> list;
    for (const Value& item : *value.as<List>()->items) list.push_back(convert(item, n, As<T>()));
    return list;
  }

  std::string_view operation_;
  std::vector<std::string_view> parameters_;
  std::size_t required_ = 0;
  std::vector<std::optional<Value>> values_;
};

/// The value of integer arithmetic on literals.
std::optional<std::int64_t> integer_in(const Value& value);

}  // namespace kiln::parser
