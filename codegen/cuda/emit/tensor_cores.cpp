#include "codegen/cuda/emit/tensor_cores.h"

#include <fmt/format.h>

#include <algorithm>

#include "codegen/cuda/emit/fragments.h"
#include "planner/gpu/products.h"
#include "support/types.h"

namespace kiln::cuda::codegen {
namespace {

using planner::gpu::kFragment;

std::string_view ptx_type(DType type) {
  return type == f32 ? "tf32" : type == i8 ? "s8" : to_string(type);
}

}  // namespace

void emit_tensor_steps(ThreadTile& thread, std::span<const Point> points,
                       std::span<const Variable> sums) {
  const TensorProduct& product = *thread.distribution().product;
  const bool is_real = is_float(sums[0].type);
  const std::string form =
      fmt::format("m16n8k{0}.row.col.{1}.{2}.{3}.{1}", product.depth, is_real ? "f32" : "s32",
                  ptx_type(product.left->type), ptx_type(product.right->type));
  const auto sum_at = [&](Point point, int down, int across) {
    point[product.row] += down;
    point[product.column] += across;
    return sums[std::ranges::find(points, point) - points.begin()].name;
  };
  FragmentLoader rows(thread, product.left, product.row);
  FragmentLoader columns(thread, product.right, product.column);
  for (std::int64_t term = 0; term < thread.layout().span(product.inner); term += product.depth) {
    for (const Point& point : points) {
      if (point[product.row] % kFragment != 0 || point[product.column] % 8 != 0) continue;
      Point step = point;
      step[product.inner] = term;
      const std::string& left = rows(step);
      const std::string& right = columns(step);
      thread.code().line(R"(MMA("{}", "+{}", {}, {}, {}, {}, {}, {}, {});)", form,
                         is_real ? 'f' : 'r', sum_at(point, 0, 0), sum_at(point, 0, 1),
                         sum_at(point, 8, 0), sum_at(point, 8, 1), left, right,
                         point[product.column] / 8 % 2);
    }
  }
}

}  // namespace kiln::cuda::codegen
