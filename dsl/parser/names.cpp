#include "dsl/parser/names.h"

#include "dsl/syntax/build.h"

namespace kiln::parser {
namespace {

[[noreturn]] void refuse_repeat(const Token& name, const Symbol& old) {
  if (const auto* tensor = old.value.as<ast::TensorPtr>();
      tensor != nullptr && (*tensor)->kind == ir::TensorKind::carried) {
    ast::refuse(name.place,
                "{0} is already declared, on line {1}; to give its value in the next step, write "
                "next {0} = ...",
                name.text, old.line);
  }
  ast::refuse(name.place, "{} is already declared, on line {}", name.text, old.line);
}

}  // namespace

const Symbol* Names::find(std::string_view name) const {
  const auto in = [&](const Level& level) {
    const auto found = level.symbols.find(name);
    return found == level.symbols.end() ? nullptr : &found->second;
  };
  for (auto level = levels_.rbegin(); level != levels_.rend(); ++level) {
    if (const Symbol* symbol = in(*level)) return symbol;
    if (level->owner != Owner::function) continue;
    const Symbol* symbol = in(levels_.front());
    return symbol != nullptr && symbol->order < level->visible ? symbol : nullptr;
  }
  return nullptr;
}

void Names::check_new(const Token& name) const {
  for (auto level = levels_.rbegin();; ++level) {
    const auto old = level->symbols.find(name.text);
    if (old != level->symbols.end()) refuse_repeat(name, old->second);
    if (level->owner != Owner::combiner) return;
  }
}

void Names::declare(const Token& name, Value value) {
  auto& symbols = levels_.back().symbols;
  const auto [entry, is_new] =
      symbols.try_emplace(name.text, Symbol{std::move(value), name.place.line, symbols.size()});
  if (!is_new) refuse_repeat(name, entry->second);
}

}  // namespace kiln::parser
