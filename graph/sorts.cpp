#include "graph/sorts.h"

#include <algorithm>
#include <cmath>

#include "ir/algebra/build.h"
#include "support/types.h"

namespace kiln::graph {

Expr ordinal(const Expr& key) {
  const DType type = size_of(key->type) == size_of(i64) ? i64 : i32;
  if (key->type == type) return key;
  if (!is_float(key->type))
    return ir::build(Op::bit_xor, type, {cast(type, key), ir::integer(lowest_integer(type), type)});
  const Expr highest = ir::integer(highest_integer(type), type);
  const Expr bits = ir::build(Op::bitcast, type, {key});
  const Expr magnitude = ir::build(Op::bit_and, type, {bits, highest});
  const Expr number =
      where(less(bits, ir::integer(0, type)), ir::build(Op::neg, type, {magnitude}), bits);
  return where(is_nan(key), highest, number);
}

Expr selection_groups(const Expr& count) { return ceil_div(count * 2, kGroupUnit) * kGroupUnit; }

double comparisons_to_sort(double length, double count) {
  if (count < 1) return 0;
  return count * std::ceil(std::log2(count)) + std::max(length - count, 0.0);
}

}  // namespace kiln::graph
