// What an expression in text stands for.
#pragma once

#include <memory>
#include <string_view>
#include <variant>
#include <vector>

#include "dsl/place.h"
#include "dsl/syntax/ast.h"

namespace kiln::parser {

struct UserFunction;
struct Value;
using Values = std::vector<Value>;

/// What is written in braces, the state of a custom reduction, or several results.
struct List {
  std::shared_ptr<const Values> items;
  /// With those of the lists in it, which may be shared.
  std::size_t count = 0;
  int depth = 0;
};

struct Value {
  std::variant<ast::NodePtr, ast::TensorPtr, List, std::string_view, DType, const UserFunction*> is;
  /// Where it was last written or named.
  Place place;
  /// For a tensor: the name that it came from, and whether that is an operation's.
  std::string_view origin = {};
  bool is_result = false;

  /// Null if it is something else.
  template <typename Kind>
  [[nodiscard]] const Kind* as() const {
    return std::get_if<Kind>(&is);
  }
};

Value make_list(Values items, const Place& place);
Value make_list(const ast::Nodes& scalars, const Place& place);

/// Such as "a list" or "the tensor X", for messages.
std::string describe(const Value& value);

// Each refuses any other kind of value.
const ast::NodePtr& scalar_of(const Value& value);
const ast::TensorPtr& tensor_of(const Value& value);

}  // namespace kiln::parser
