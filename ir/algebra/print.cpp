#include "ir/algebra/print.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "ir/algebra/affine.h"
#include "ir/algebra/build.h"
#include "support/types.h"

namespace kiln::ir {
namespace {

struct Infix {
  std::string_view symbol;
  int precedence;
};

std::optional<Infix> infix(Op op) {
  switch (op) {
    case Op::mul: return Infix{"*", 5};
    case Op::div: return Infix{"/", 5};
    case Op::mod: return Infix{"%", 5};
    case Op::add: return Infix{"+", 4};
    case Op::sub: return Infix{"-", 4};
    case Op::less: return Infix{"<", 3};
    case Op::less_equal: return Infix{"<=", 3};
    case Op::equal: return Infix{"==", 3};
    case Op::not_equal: return Infix{"!=", 3};
    case Op::logical_and: return Infix{"&&", 2};
    case Op::logical_or: return Infix{"||", 1};
    default: return std::nullopt;
  }
}

class Printer {
 public:
  Printer(const Expr& root, const Namer& name) : root_(root), name_(name) {
    for_each_node(root, [&](const Expr& node) {
      for (const Expr& operand : node->operands) ++uses_[operand];
    });
  }

  std::string run() {
    const std::string text = print(root_, 0);
    return definitions_.empty() ? text : text + " with " + definitions_;
  }

 private:
  std::string print(const Expr& expr, int precedence) {
    if (uses_[expr] < 2 || expr->height < (is_data_free(expr) ? 8 : 4) || expr->op == Op::load) {
      return spell(expr, precedence);
    }
    if (!shared_.contains(expr)) {
      const std::string text = spell(expr, 0);
      const std::string label = fmt::format("${}", shared_.size() + 1);
      definitions_ += fmt::format("{}{} = {}", definitions_.empty() ? "" : "; ", label, text);
      shared_[expr] = label;
    }
    return shared_[expr];
  }

  std::string list(const Expr& expr, std::size_t first) {
    std::string text;
    for (std::size_t n = first; n < expr->operands.size(); ++n) {
      text += (n == first ? "" : ", ") + print(expr[n], 0);
    }
    return text;
  }

  // The normal form adds negative terms, where people subtract.
  std::string spell_sum(const Expr& expr, int precedence) {
    Affine sum(expr);
    if (sum.constant != 0) sum.terms.push_back({integer(1), sum.constant});
    std::ranges::stable_partition(sum.terms,
                                  [](const Affine::Term& term) { return term.factor > 0; });
    std::string text;
    for (const auto& [atom, factor] : sum.terms) {
      const std::uint64_t magnitude = factor < 0 ? 0 - static_cast<std::uint64_t>(factor) : factor;
      text += text.empty() ? (factor < 0 ? "-" : "") : (factor < 0 ? " - " : " + ");
      if (atom->op == Op::constant) {
        text += std::to_string(magnitude);
      } else {
        text += magnitude == 1 ? print(atom, 5) : fmt::format("{} * {}", magnitude, print(atom, 6));
      }
    }
    return precedence > 4 ? "(" + text + ")" : text;
  }

  std::string spell_infix(const Expr& expr, Infix form, int precedence) {
    if (expr->type == i64 &&
        (expr->op == Op::add || (expr->op == Op::mul && expr[1]->op == Op::constant)))
      return spell_sum(expr, precedence);
    const std::string left = print(expr[0], form.precedence);
    const std::string text =
        fmt::format("{} {} {}", left, form.symbol, print(expr[1], form.precedence + 1));
    return form.precedence < precedence ? "(" + text + ")" : text;
  }

  std::string spell(const Expr& expr, int precedence) {
    if (const auto form = infix(expr->op)) return spell_infix(expr, *form, precedence);
    switch (expr->op) {
      case Op::constant:
        if (expr->type == boolean) return is_true(expr) ? "true" : "false";
        if (const auto value = as_real(expr)) return fmt::format("{:g}", *value);
        return integer_text(expr->type, expr->value);
      case Op::size:
      case Op::index:
      case Op::stride: return name_(expr);
      case Op::accumulator: return fmt::format("acc{}", expr->value);
      case Op::state:
        return fmt::format("{}{}", expr->value % 2 == 0 ? "acc" : "next", expr->value / 2);
      case Op::read: return fmt::format("{}({})", name_(expr), list(expr, 0));
      case Op::load:
        if (is_true(expr[0])) return fmt::format("{}({})", name_(expr), list(expr, 1));
        return fmt::format("{}({} if {})", name_(expr), list(expr, 1), print(expr[0], 0));
      case Op::require: return fmt::format("inside_{}({})", name_(expr), print(expr[0], 0));
      case Op::logical_not: return "!" + print(expr[0], 6);
      case Op::cast: return fmt::format("{}({})", to_string(expr->type), list(expr, 0));
      case Op::bitcast:
      case Op::random_bits:
        return fmt::format("{}({}, {})", name_of(expr->op), to_string(expr->type), list(expr, 0));
      case Op::pack_lanes: return fmt::format("pack_lanes({})", list(expr, 0));
      default: return fmt::format("{}({})", name_of(expr->op), list(expr, 0));
    }
  }

  const Expr& root_;
  const Namer& name_;
  std::unordered_map<Expr, int> uses_;
  std::unordered_map<Expr, std::string> shared_;
  std::string definitions_;
};

}  // namespace

std::string to_text(const Expr& expr, const Namer& name) { return Printer(expr, name).run(); }

}  // namespace kiln::ir
