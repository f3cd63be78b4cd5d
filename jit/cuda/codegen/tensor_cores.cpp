#include "jit/cuda/codegen/tensor_cores.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "jit/cuda/codegen/vectors.h"
#include "schedules/gpu/products.h"
#include "support/types.h"

namespace kiln::cuda::codegen {
namespace {

using schedules::gpu::kFragment;

std::string_view ptx_type(DType type) {
  return type == f32 ? "tf32" : type == i8 ? "s8" : to_string(type);
}

// Loads 16 rows of one factor by one instruction's terms. They make four matrices of 8 rows by 16
// bytes: the upper and lower rows of the first terms, and then of the others. Each lane gets 4
// bytes of each, from the row that its upper bits give.
class FragmentLoader {
 public:
  FragmentLoader(Share& share, const Expr& factor, int side)
      : share_(share),
        code_(share.code()),
        factor_(factor),
        side_(side),
        inner_(share.distribution().product->inner),
        per_lane_(4 / static_cast<std::int64_t>(size_of(factor->type))) {}

  /// Gives the name of the fragments that hold this point.
  const std::string& operator()(Point point) {
    point[side_] -= point[side_] % kFragment;
    for (int axis = 0; axis < std::ssize(point); ++axis) {
      if (!moves(factor_, axis) && axis != inner_) point[axis] = 0;
    }
    std::string& name = names_[point];
    if (!name.empty()) return name;
    std::string value = by_matrices(point);
    if (value.empty()) value = by_elements(point);
    if (factor_->type == f32) value = fmt::format("to_tf32({})", value);
    name = code_.temporary(side_ == share_.distribution().product->row ? "rows" : "columns");
    code_.line("const Fragments {} = {};", name, value);
    return name;
  }

 private:
  [[nodiscard]] bool moves(const Expr& expr, int axis) const {
    return uses(expr, share_.compute().first_index + axis);
  }

  [[nodiscard]] bool lies_along(int axis) const {
    if (factor_->op != Op::load || factor_->operands.size() < 2 ||
        share_.memory().plan().placements[factor_->value].home != Home::shared)
      return false;
    const auto step = slope(factor_->operands.back(), share_.compute().first_index + axis);
    return step && as_integer(*step) == 1 &&
           std::ranges::count_if(factor_->operands, [&](auto& e) { return moves(e, axis); }) == 1;
  }

  // Terms past the end must be zeros.
  Expr is_term(const Point& point) {
    return share_.is_zero_beyond(factor_, inner_) ? ir::truth(true)
                                                  : share_.is_inside({&inner_, 1}, point);
  }

  // Each lane names 16 bytes of shared memory for `ldmatrix`. Nothing if they are not all there.
  std::string by_matrices(const Point& point) {
    const bool transposes = !lies_along(inner_);
    if (transposes && (per_lane_ != 2 || !lies_along(side_))) return {};
    std::vector<Bit> lanes;
    add_bits(lanes, transposes ? inner_ : side_, 8, 1);
    lanes.insert(lanes.end(), {{side_, 8}, {inner_, 4 * per_lane_}});
    Point last = point;
    last[transposes ? side_ : inner_] += 4 * per_lane_ - 1;

    std::string value;
    share_.with_lanes(lanes, [&] {
      const auto is_there = [&](const Expr& load) {
        return load->op == Op::load && is_true(load[0]);
      };
      const Expr load = share_.term_at(factor_, point);
      if (!is_there(load) || !is_there(share_.term_at(factor_, last)) || !is_true(is_term(last)) ||
          alignment(load[1]) < 4 * per_lane_)
        return;
      value = fmt::format("{}({})", transposes ? "load_transposed" : "load_matrices",
                          code_.address(static_cast<int>(load->value), load[1]));
    });
    return value;
  }

  // Any expression will do here. One that a product has just left in registers is in this layout.
  std::string by_elements(const Point& first) {
    std::vector<Bit> lanes;
    add_bits(lanes, inner_, 4, per_lane_);
    add_bits(lanes, side_, 8, 1);
    std::vector<Expr> values;
    share_.with_lanes(lanes, [&] {
      for (int n = 0; n < 4 * per_lane_; ++n) {
        Point point = first;
        point[side_] += n / per_lane_ % 2 * 8;
        point[inner_] += n / per_lane_ / 2 * 4 * per_lane_ + n % per_lane_;
        values.push_back(
            where(is_term(point), share_.term_at(factor_, point), ir::number(0, factor_->type)));
      }
    });
    return fmt::format("pack<{}>({{{}}})", type_name(factor_->type),
                       fmt::join(code_(values), ", "));
  }

  Share& share_;
  Code& code_;
  const Expr& factor_;
  int side_;
  int inner_;
  std::int64_t per_lane_;
  std::map<Point, std::string> names_;
};

}  // namespace

void emit_tensor_steps(Share& share, std::span<const Point> points,
                       std::span<const Variable> sums) {
  const TensorProduct& product = *share.distribution().product;
  const bool is_real = is_float(sums[0].type);
  const std::string form =
      fmt::format("m16n8k{0}.row.col.{1}.{2}.{3}.{1}", product.depth, is_real ? "f32" : "s32",
                  ptx_type(product.left->type), ptx_type(product.right->type));
  const auto sum_at = [&](Point point, int down, int across) {
    point[product.row] += down;
    point[product.column] += across;
    return sums[std::ranges::find(points, point) - points.begin()].name;
  };
  FragmentLoader rows(share, product.left, product.row);
  FragmentLoader columns(share, product.right, product.column);
  for (std::int64_t term = 0; term < share.layout().span(product.inner); term += product.depth) {
    for (const Point& point : points) {
      if (point[product.row] % kFragment != 0 || point[product.column] % 8 != 0) continue;
      Point step = point;
      step[product.inner] = term;
      const std::string& left = rows(step);
      const std::string& right = columns(step);
      share.code().line(R"(MMA("{}", "+{}", {}, {}, {}, {}, {}, {}, {});)", form,
                        is_real ? 'f' : 'r', sum_at(point, 0, 0), sum_at(point, 0, 1),
                        sum_at(point, 8, 0), sum_at(point, 8, 1), left, right,
                        point[product.column] / 8 % 2);
    }
  }
}

}  // namespace kiln::cuda::codegen
