#include "dsl/parser/value.h"

#include <algorithm>

#include "dsl/syntax/build.h"
#include "dsl/syntax/printer.h"

namespace kiln::parser {
namespace {

constexpr std::size_t kLongestList = 100'000;
constexpr int kDeepestList = 16;

}  // namespace

Value make_list(Values items, const Place& place) {
  List list{.items = nullptr, .count = items.size(), .depth = 1};
  for (const Value& item : items) {
    const List* inner = item.as<List>();
    if (inner == nullptr) continue;
    list.count += inner->count;
    list.depth = std::max(list.depth, inner->depth + 1);
  }
  if (list.count > kLongestList || list.depth > kDeepestList) {
    fail_at(place, ErrorCode::resource, "a list may have {} items in all, and be nested {} deep",
            kLongestList, kDeepestList);
  }
  list.items = std::make_shared<const Values>(std::move(items));
  return {std::move(list), place};
}

Value make_list(const ast::Nodes& scalars, const Place& place) {
  Values items;
  for (const ast::NodePtr& scalar : scalars) items.push_back({scalar, place});
  return make_list(std::move(items), place);
}

std::string describe(const Value& value) {
  if (const auto* scalar = value.as<ast::NodePtr>()) return "the scalar " + ast::describe(*scalar);
  if (const auto* tensor = value.as<ast::TensorPtr>()) return "the tensor " + (*tensor)->name;
  if (const auto* list = value.as<List>()) return fmt::format("a list of {}", list->items->size());
  if (const auto* text = value.as<std::string_view>()) return fmt::format("\"{}\"", *text);
  if (const auto* type = value.as<DType>()) return fmt::format("the type {}", to_string(*type));
  return "a function";
}

const ast::NodePtr& scalar_of(const Value& value) {
  if (const auto* scalar = value.as<ast::NodePtr>()) return *scalar;
  const Place& place = value.place;
  if (const auto* tensor = value.as<ast::TensorPtr>()) {
    if (value.is_result) {
      ast::refuse(place,
                  "{0} gives a whole tensor here. Define one with no indices, as in Y = {0}(...), "
                  "or read it at a position",
                  value.origin);
    }
    ast::refuse(place, "{0} is a tensor, so it must be read at a position, as in {0}({1})",
                value.origin.empty() ? (*tensor)->name : value.origin,
                (*tensor)->shape.empty() ? "" : "i, ...");
  }
  if (value.as<List>() != nullptr) {
    fail_at(place, ErrorCode::syntax, "expected a component of the tuple, such as [0], found {}",
            describe(value));
  }
  ast::refuse(place, "expected a scalar, found {}", describe(value));
}

const ast::TensorPtr& tensor_of(const Value& value) {
  if (const auto* tensor = value.as<ast::TensorPtr>()) return *tensor;
  ast::refuse(value.place, "expected a tensor, found {}", describe(value));
}

}  // namespace kiln::parser
