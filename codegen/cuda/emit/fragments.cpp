#include "codegen/cuda/emit/fragments.h"

#include <fmt/format.h>

#include <algorithm>

#include "codegen/cuda/plan/vectors.h"

namespace kiln::cuda::codegen {

FragmentLoader::FragmentLoader(ThreadTile& thread, const Expr& factor, int side, Elements elements)
    : thread_(thread),
      code_(thread.code()),
      factor_(factor),
      side_(side),
      elements_(elements),
      inner_(thread.distribution().product->inner),
      per_lane_(4 / static_cast<std::int64_t>(size_of(factor->type))) {}

const std::string& FragmentLoader::operator()(Point point) {
  point[side_] -= point[side_] % kFragment;
  for (int axis = 0; axis < std::ssize(point); ++axis) {
    if (!moves(factor_, axis) && axis != inner_) point[axis] = 0;
  }
  std::string& name = names_[point];
  if (!name.empty()) return name;
  std::string value = by_matrices(point);
  if (value.empty()) value = by_elements(point);
  if (elements_ == Elements::finite)
    value = fmt::format("only_finite<{}>({})", type_name(factor_->type), value);
  if (factor_->type == f32 && elements_ != Elements::as_stored)
    value = fmt::format("to_tf32({})", value);
  name = code_.temporary(side_ == thread_.distribution().product->row ? "rows" : "columns");
  code_.line("const Fragments {} = {};", name, value);
  return name;
}

std::array<Bit, 2> FragmentLoader::matrix_bits() const {
  const Bit across{side_, thread_.distribution().product->place(side_, 8)};
  const Bit along{inner_, 4 * per_lane_};
  if (side_ == thread_.distribution().product->row) return {across, along};
  return {along, across};
}

bool FragmentLoader::moves(const Expr& expr, int axis) const {
  return uses(expr, thread_.compute().first_index + axis);
}

bool FragmentLoader::lies_along(int axis) const {
  if (factor_->op != Op::load || factor_->operands.size() < 2 ||
      thread_.memory().plan().placements[factor_->value].space != MemorySpace::shared)
    return false;
  const auto step = slope(factor_->operands.back(), thread_.compute().first_index + axis);
  return step && as_integer(*step) == 1 &&
         std::ranges::count_if(factor_->operands, [&](auto& e) { return moves(e, axis); }) == 1;
}

// Terms past the end must be zeros.
Expr FragmentLoader::is_term(const Point& point) {
  return thread_.is_zero_beyond(factor_, inner_) ? ir::truth(true)
                                                 : thread_.is_inside({&inner_, 1}, point);
}

// Each lane names 16 bytes of shared memory for `ldmatrix`. Nothing if they are not all there.
std::string FragmentLoader::by_matrices(const Point& point) {
  const bool transposes = !lies_along(inner_);
  if (transposes && (per_lane_ != 2 || !lies_along(side_))) return {};
  std::vector<Bit> lanes;
  add_bits(lanes, transposes ? inner_ : side_, 8, 1);
  const std::array<Bit, 2> quarters = matrix_bits();
  lanes.insert(lanes.end(), quarters.begin(), quarters.end());
  Point last = point;
  last[transposes ? side_ : inner_] += 4 * per_lane_ - 1;

  std::string value;
  thread_.with_lanes(lanes, [&] {
    const auto is_there = [&](const Expr& load) {
      return load->op == Op::load && is_true(load[0]);
    };
    const Expr load = thread_.term_at(factor_, point);
    if (!is_there(load) || !is_there(thread_.term_at(factor_, last)) || !is_true(is_term(last)) ||
        alignment(load[1]) < 4 * per_lane_)
      return;
    value = fmt::format("{}({})", transposes ? "load_transposed" : "load_matrices",
                        code_.address(static_cast<int>(load->value), load[1]));
  });
  return value;
}

// Any expression will do here. One that a product has just left in registers is in this layout.
std::string FragmentLoader::by_elements(const Point& first) {
  std::vector<Bit> lanes;
  add_bits(lanes, inner_, 4, per_lane_);
  add_bits(lanes, side_, 8, thread_.distribution().product->place(side_, 1));
  std::vector<Expr> values;
  thread_.with_lanes(lanes, [&] {
    for (int n = 0; n < 4 * per_lane_; ++n) {
      Point point = first;
      const auto [low, high] = matrix_bits();
      point[low.axis] += n / per_lane_ % 2 * low.step;
      point[high.axis] += n / per_lane_ / 2 * high.step;
      point[inner_] += n % per_lane_;
      values.push_back(
          where(is_term(point), thread_.term_at(factor_, point), ir::number(0, factor_->type)));
    }
  });
  return fmt::format("pack<{}>({{{}}})", type_name(factor_->type), fmt::join(code_(values), ", "));
}

}  // namespace kiln::cuda::codegen
