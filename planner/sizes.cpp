#include "planner/sizes.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ir/algebra/build.h"
#include "ir/formulas.h"
#include "ir/memo.h"

namespace kiln::planner {
namespace {

// About how far one step of `axis` moves a coordinate; infinite if that depends on data.
double pitch(const Problem& problem, const Expr& coordinate, int axis, ir::Memo<double>& known) {
  constexpr double kUnknown = std::numeric_limits<double>::infinity();
  if (!uses(coordinate, axis)) return 0;
  if (coordinate->type != i64) return kUnknown;
  const auto is_fixed = [](const Expr& e) { return ir::is_size_arithmetic(e); };
  const auto size = [&](const Expr& e) {
    return std::max(1.0, std::abs(static_cast<double>(typical_value(problem, e))));
  };
  const auto of = [&](const Expr& part) {
    return known(part, [&] { return pitch(problem, part, axis, known); });
  };
  double total = 0;
  for (const auto& [atom, factor] : ir::Affine(coordinate).terms) {
    if (!uses(atom, axis)) continue;
    double moves = kUnknown;
    if (atom->op == Op::index) moves = 1;
    if (atom->op == Op::mod) moves = of(atom[0]);
    if (atom->op == Op::div && is_fixed(atom[1])) moves = of(atom[0]) / size(atom[1]);
    if (atom->op == Op::mul && is_fixed(atom[1])) moves = of(atom[0]) * size(atom[1]);
    if (atom->op == Op::min || atom->op == Op::max || atom->op == Op::where) {
      const std::size_t last = atom->operands.size() - 1;
      moves = std::max(of(atom[last - 1]), of(atom[last]));
    }
    total += moves * std::abs(static_cast<double>(factor));
  }
  return total;
}

}  // namespace

std::int64_t typical_value(const Problem& problem, const Expr& expr) {
  return ir::evaluate_size(expr, problem.typical);
}

Widths typical_extents(const Problem& problem, const Stage& stage) {
  Widths extents;
  for (const Axis& axis : stage.axes)
    extents.push_back(
        std::clamp<std::int64_t>(typical_value(problem, axis.extent), 1, ir::kMaxExtent));
  return extents;
}

double typical_elements(const Problem& problem, const graph::Tensor& tensor) {
  double count = 1;
  for (const Expr& extent : tensor.shape)
    count *= static_cast<double>(typical_value(problem, extent));
  return count;
}

double typical_stride(const Problem& problem, const Graph& graph, const Expr& read, int inner,
                      int axis) {
  const std::vector<Expr>& shape = graph.tensors[read->value].shape;
  if (shape.empty()) return 0;
  const auto pitch_of = [&](const Expr& coordinate) {
    ir::Memo<double> known;
    return pitch(problem, coordinate, axis, known);
  };
  const auto extent = [&](int n) {
    return std::max(1.0, static_cast<double>(typical_value(problem, shape[n])));
  };
  // The largest, not the sum: the quotient and remainder of a reshape move through memory as one.
  double largest = pitch_of(read[inner]);
  double stride = extent(inner);
  for (int n = static_cast<int>(shape.size()) - 1; n >= 0; --n) {
    if (n == inner) continue;
    largest = std::max(largest, pitch_of(read[n]) * stride);
    stride *= extent(n);
  }
  return largest;
}

}  // namespace kiln::planner
