#include "ir/op.h"

#include <algorithm>
#include <array>

namespace kiln::ir {
namespace {

constexpr int kAny = OpTraits::kAny;

constexpr auto kTraits = std::to_array<OpTraits>({
#define KILN_OP(name, code, op_class, arity, operand_types, instructions, flops) \
  {#name, code, OpClass::op_class, arity, OperandTypes::operand_types, instructions, flops},
#define KILN_MATH(name, code, arity, instructions, flops, curve) \
  {#name, code, OpClass::math, arity, OperandTypes::floats, instructions, flops, Curve::curve},
#include "ir/ops.def"
});

constexpr bool has_own_code(const OpTraits& row) {
  return std::ranges::count(kTraits, row.code, &OpTraits::code) == 1;
}
static_assert(std::ranges::all_of(kTraits, has_own_code), "two rows of ir/ops.def share a code");

}  // namespace

const OpTraits& traits(Op op) { return kTraits[static_cast<std::size_t>(op)]; }

bool is_elementwise(Op op) {
  switch (class_of(op)) {
    case OpClass::cast:
    case OpClass::select:
    case OpClass::arithmetic:
    case OpClass::bitwise:
    case OpClass::comparison:
    case OpClass::logical:
    case OpClass::rounding:
    case OpClass::random:
    case OpClass::math: return true;
    case OpClass::leaf:
    case OpClass::access:
    case OpClass::reduction:
    case OpClass::packed: break;
  }
  return false;
}

bool is_integer_arithmetic(Op op) {
  const OpTraits& row = traits(op);
  return row.op_class == OpClass::bitwise ||
         (row.op_class == OpClass::arithmetic && row.operand_types == OperandTypes::numbers);
}

bool OpSet::contains(OpClass op_class) const {
  return std::ranges::any_of(kAllOps,
                             [&](Op op) { return contains(op) && class_of(op) == op_class; });
}

}  // namespace kiln::ir
