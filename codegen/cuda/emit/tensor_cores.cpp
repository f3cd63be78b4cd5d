#include "codegen/cuda/emit/tensor_cores.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/types.h"

namespace kiln::cuda::codegen {

void emit_tensor_steps(ThreadTile& thread, std::span<const Point> points,
                       std::span<const Variable> sums, Elements elements) {
  const TensorProduct& product = *thread.distribution().product;
  const bool is_real = is_float(sums[0].type);
  const targets::MatrixInstruction& instruction = *product.instruction;
  const auto sum_at = [&](Point point, int down, int across) {
    point[product.row] += product.place(product.row, down);
    point[product.column] += product.place(product.column, across);
    return sums[std::ranges::find(points, point) - points.begin()].name;
  };
  FragmentLoader rows(thread, product.left, product.row, elements);
  FragmentLoader columns(thread, product.right, product.column, elements);
  for (std::int64_t term = 0; term < thread.layout().span(product.inner);
       term += instruction.depth()) {
    for (const Point& point : points) {
      const std::int64_t column = product.number(product.column, point[product.column]);
      if (product.number(product.row, point[product.row]) % instruction.shape.m != 0 ||
          column % instruction.shape.n != 0)
        continue;
      Point step = point;
      step[product.inner] = term;
      const std::string& left = rows(step);
      const std::string& right = columns(step);
      thread.code().line(R"(MMA("{}", "+{}", {}, {}, {}, {}, {}, {}, {});)", instruction.name,
                         is_real ? 'f' : 'r', sum_at(point, 0, 0), sum_at(point, 0, 1),
                         sum_at(point, 8, 0), sum_at(point, 8, 1), left, right, column / 8 % 2);
    }
  }
}

}  // namespace kiln::cuda::codegen
