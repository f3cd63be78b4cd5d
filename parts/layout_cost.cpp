#include "parts/layout_cost.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ir/algebra/build.h"

namespace kiln::parts {
namespace {

using ir::Expr;

// For each vector of terms: the arithmetic, and what a load adds to it if it is not aligned, or
// for each vector that it is shuffled from. A register tile shares a load among a few rows.
constexpr double kArithmetic = 0.5;
constexpr double kUnaligned = 0.5;
constexpr double kShuffle = 0.75;
constexpr double kLongestShuffle = 4;
constexpr double kRowsSharing = 4;
// What is added if each term's broadcast operand is on another cache line.
constexpr double kSpreadTerms = 0.05;
// For each element that is copied into a panel, or that is transposed.
constexpr double kPacked = 0.25;
constexpr double kTransposed = 0.75;

class NestModel {
 public:
  NestModel(const Nest& nest, const ir::Program& program, const Nests& nests,
            const std::vector<DimensionOrder>& orders, double lanes)
      : nest_(nest),
        program_(program),
        nests_(nests),
        orders_(orders),
        lanes_(lanes),
        indices_(nest.free) {
    indices_.insert(indices_.end(), nest.reduced.begin(), nest.reduced.end());
    points_ = nests.volume(indices_);
  }

  [[nodiscard]] double least_cycles() const {
    double least = points_ * kTransposed * static_cast<double>(nest_.reads.size() + 1);
    for (const int index : indices_) {
      if (nests_.extents[index] > 1) least = std::min(least, cycles_along(index));
    }
    return least;
  }

 private:
  [[nodiscard]] double cycles_along(int index) const {
    const double extent = nests_.extents[index];
    const double vectors = points_ / extent * std::ceil(extent / lanes_);
    double cycles = vectors * kArithmetic + storing(index);
    for (const Expr& read : nest_.reads) {
      // A constant is packed ahead of time, in any order.
      if (!nests_.is_constant[read->value]) cycles += loading(read, index, vectors);
    }
    return cycles;
  }

  [[nodiscard]] double storing(int index) const {
    const double results = nests_.volume(nest_.free);
    if (std::ranges::count(nest_.reduced, index) > 0) return results * std::log2(lanes_);
    const ir::TensorInfo& info = program_.tensors[nest_.tensor];
    if (info.kind != ir::TensorKind::map) return 0;
    const int inner = info.indices[inner_dimension(nest_.tensor)];
    return inner == index || std::ranges::count(nest_.free, inner) == 0 ? 0 : results * kTransposed;
  }

  [[nodiscard]] double loading(const Expr& read, int index, double vectors) const {
    const std::vector<int> used = used_in(read, indices_);
    if (used.empty()) return 0;
    const Expr& inner = read[inner_dimension(static_cast<int>(read->value))];
    if (std::ranges::count(used, index) == 0) {
      const double terms = nests_.volume(used_in(read, nest_.reduced));
      const double in_line = nests_.volume(used_in(inner, nest_.reduced));
      return in_line < std::min(terms, lanes_) ? vectors * kSpreadTerms : 0;
    }
    const double elements = nests_.volume(used);
    const double step = step_along(inner, index);
    if (step == 0 || step > kLongestShuffle) return elements * kTransposed;
    const double loads = vectors / std::min(points_ / elements, kRowsSharing);
    if (step > 1) return std::min(loads * step * kShuffle, elements * kTransposed);
    if (slides(inner, nest_, nests_, index)) return loads * kUnaligned;
    return points_ > kRowsSharing * elements && !nest_.reduced.empty() ? elements * kPacked : 0;
  }

  // Quotients, remainders and clamps mostly keep neighbours together.
  static double step_along(const Expr& coordinate, int index) {
    if (!ir::uses(coordinate, index)) return 0;
    if (!ir::is_data_free(coordinate)) return std::numeric_limits<double>::infinity();
    const auto step = ir::slope(coordinate, index);
    if (!step) return 1;
    return std::abs(static_cast<double>(as_integer(*step).value_or(ir::kMaxExtent)));
  }

  // The last that has more than one element. The tensor has a dimension.
  [[nodiscard]] int inner_dimension(int tensor) const {
    const std::vector<double>& shape = nests_.shapes[tensor];
    const DimensionOrder& order = orders_[tensor];
    for (int n = static_cast<int>(shape.size()) - 1; n > 0; --n) {
      if (const int dimension = order.empty() ? n : order[n]; shape[dimension] > 1)
        return dimension;
    }
    return order.empty() ? 0 : order[0];
  }

  const Nest& nest_;
  const ir::Program& program_;
  const Nests& nests_;
  const std::vector<DimensionOrder>& orders_;
  double lanes_;
  std::vector<int> indices_;
  double points_ = 0;
};

}  // namespace

double cycles_of(const Nest& nest, const ir::Program& program, const Nests& nests,
                 const std::vector<DimensionOrder>& orders, double lanes) {
  return NestModel(nest, program, nests, orders, lanes).least_cycles();
}

bool slides(const Expr& coordinate, const Nest& nest, const Nests& nests, int free_index) {
  const std::vector<int> window = used_in(coordinate, nest.reduced);
  return ir::uses(coordinate, free_index) && !window.empty() &&
         nests.volume(window) <= nests.extents[free_index];
}

}  // namespace kiln::parts
