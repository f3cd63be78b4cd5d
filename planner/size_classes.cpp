#include "planner/size_classes.h"

#include "ir/algebra/affine.h"
#include "ir/algebra/build.h"

namespace kiln::planner {
namespace {

ir::Expr within(const SizeClass& of, const ir::Expr& size) {
  const std::int64_t least = (of.least + of.multiple - 1) / of.multiple;
  const std::int64_t most = of.most / of.multiple;
  if (least == most) return ir::integer(least * of.multiple);
  ir::Expr units = size / of.multiple;
  if (of.most < ir::kMaxExtent) units = min(units, ir::integer(most));
  if (least > 0) units = max(units, ir::integer(least));
  return units * of.multiple;
}

}  // namespace

bool admits(std::span<const SizeClass> classes, std::span<const std::int64_t> sizes) {
  for (std::size_t n = 0; n < classes.size(); ++n) {
    if (!admits(classes[n], sizes[n])) return false;
  }
  return true;
}

std::vector<ir::Expr> size_expressions(const Problem& problem) {
  std::vector<ir::Expr> sizes;
  for (int n = 0; n < std::ssize(problem.fixed); ++n) {
    sizes.push_back(problem.fixed[n]          ? ir::integer(*problem.fixed[n])
                    : problem.classes.empty() ? ir::size(n)
                                              : within(problem.classes[n], ir::size(n)));
  }
  return sizes;
}

bool may_exceed(const ir::Expr& extent, std::int64_t length) {
  return ir::rough_range(extent).high > static_cast<double>(length);
}

bool has_classed_strides(const Problem& problem, int argument) {
  const ir::Program& program = *problem.program;
  return !problem.strided.empty() && problem.strided[argument] &&
         (argument >= program.input_count || !program.tensors[argument].constant);
}

}  // namespace kiln::planner
