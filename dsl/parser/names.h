// The names that a text has declared, in the blocks that are open.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "dsl/lexer.h"
#include "dsl/parser/value.h"

namespace kiln::parser {

struct Symbol {
  Value value;
  int line = 0;
  /// How many names its scope had before it.
  std::size_t order = 0;
};

class Names {
 public:
  enum class Owner : std::uint8_t { text, function, loop, combiner };

  /// Opens a scope for as long as it lives.
  class Scope {
   public:
    /// A function sees only the first `visible` names of the outermost scope. The others see all
    /// that is round them.
    Scope(Names& names, Owner owner, std::size_t visible = 0) : names_(names) {
      names.levels_.push_back({.owner = owner, .visible = visible});
    }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { names_.levels_.pop_back(); }

   private:
    Names& names_;
  };

  Names() : levels_(1) {}

  /// Null if there is none. It is valid until a scope is opened or closed.
  [[nodiscard]] const Symbol* find(std::string_view name) const;
  /// Refuses a name that is declared already. Those of a body may hide the names round it.
  void check_new(const Token& name) const;
  /// It may hide a name of an outer scope, but not repeat one of its own.
  void declare(const Token& name, Value value);

  [[nodiscard]] bool is_outermost() const { return levels_.size() == 1; }
  [[nodiscard]] std::size_t outermost_count() const { return levels_.front().symbols.size(); }

 private:
  struct Level {
    std::unordered_map<std::string_view, Symbol> symbols = {};
    Owner owner = Owner::text;
    std::size_t visible = 0;
  };

  std::vector<Level> levels_;
};

}  // namespace kiln::parser
