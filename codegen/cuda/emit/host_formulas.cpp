#include "codegen/cuda/emit/host_formulas.h"

#include <bit>
#include <cmath>

#include "ir/algebra/build.h"
#include "ir/formulas.h"

namespace kiln::cuda::codegen {

bool is_host_formula(const ir::Expr& expr) {
  if (expr->operands.empty() || expr->type != i64 || !contains(expr, ir::Op::size) ||
      !is_size_arithmetic(expr) || !ir::rough_range(expr).fits(i32))
    return false;
  bool is_safe = true;
  ir::for_each_node(expr, [&](const ir::Expr& node) { is_safe = is_safe && is_exact(node); });
  return is_safe;
}

// The factor is 2^shift / divisor, rounded up by less than 1. Times the dividend, that error stays
// under 2^shift / divisor, and so never reaches the next quotient.
std::optional<Reciprocal> reciprocal_of(const ir::Expr& divisor, ir::RoughRange dividend) {
  if (!is_host_formula(divisor) || dividend.low < 0 || !dividend.fits(i32)) return std::nullopt;
  const auto [least, most] = ir::rough_range(divisor);
  if (least < 1) return std::nullopt;
  const auto shift = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(dividend.high)) +
                                      std::bit_width(static_cast<std::uint64_t>(most)));
  if (shift > 61 || (dividend.high + 1) * std::ldexp(1, shift) / least > 0x1p62)
    return std::nullopt;
  const ir::Expr top = ir::integer(std::int64_t{1} << shift);
  return Reciprocal{ir::build(ir::Op::div, i64, {top + divisor - 1, divisor}), shift};
}

}  // namespace kiln::cuda::codegen
