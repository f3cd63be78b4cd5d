// The language's types, constants and operations, in CUDA C++ and the prelude's helpers.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "ir/algebra/affine.h"

namespace kiln::cuda::codegen {

/// How well an expression's text holds together, most first.
enum class Binding : std::uint8_t { tight, product, sum, loose };

struct Text {
  std::string code;
  Binding binding = Binding::tight;

  /// In brackets, if it binds less well than `loosest`.
  [[nodiscard]] std::string within(Binding loosest) const {
    return binding <= loosest ? code : "(" + code + ")";
  }
};

/// Of a value, and of an element in memory.
std::string_view type_name(DType type);
std::string_view stored_type_name(DType type);

Text literal(const ir::Expr& constant);

/// Of an integer, given those of its operands. They are its type's own if it may wrap.
ir::RoughRange bounds_of(const ir::Expr& expr,
                         const std::function<ir::RoughRange(const ir::Expr&)>& operand);

struct Operand {
  Text text;
  ir::RoughRange bounds;
};

/// Any elementwise node. An i64 is an `int` exactly when its bounds fit one.
Text spell(const ir::Expr& node, ir::RoughRange bounds, std::span<const Operand> operands);

}  // namespace kiln::cuda::codegen
