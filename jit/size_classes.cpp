#include "jit/size_classes.h"

#include <algorithm>
#include <numeric>

#include "planner/size_classes.h"
#include "runtime/arguments.h"

namespace kiln::jit {
namespace {

using planner::SizeClass;

/// A call whose arguments have fewer elements in all would take too many repeats to earn back a
/// compile.
constexpr double kLeastElements = 4096;

/// A GPU's widest load, and the unit of its asynchronous copies.
constexpr std::int64_t kVectorBytes = 16;

/// The lanes of a CPU's widest vector of f32, and the depth of a tensor core's product.
constexpr std::int64_t kTileUnit = 16;

/// The side of a GPU's largest usual tile. Up to it, a tile is as large as the size's class.
constexpr std::int64_t kGpuTile = 128;

/// Rows this short, such as a pixel's channels or a point's coordinates, are written out in full.
constexpr std::int64_t kLongestUnrolledRow = 4;

/// The longest row that a GPU's thread block keeps in registers, whose number follows the bound.
constexpr std::int64_t kLongestResidentRow = 16384;

SizeClass only(std::int64_t size) { return {size, size, 1}; }

// The bounds are 4, 16, each power of two up to `last_doubling`, and then every second one.
SizeClass bounded(std::int64_t size, std::int64_t last_doubling) {
  SizeClass of{.least = 2, .most = 4};
  while (of.most < size) {
    of.least = of.most + 1;
    of.most *= of.most >= kTileUnit && of.most < last_doubling ? 2 : 4;
  }
  of.most = std::min(of.most, ir::kMaxExtent);
  return of;
}

SizeClass with_multiple(SizeClass of, std::int64_t multiple) {
  of.multiple = multiple;
  return of;
}

// All that a CPU needs, since its loops end in a short tail. A `unit` of 0 asks for no multiple.
SizeClass coarse_class(std::int64_t size, std::int64_t unit) {
  return with_multiple(bounded(size, 0), unit > 0 && size % unit == 0 ? unit : 1);
}

// Threads spend instructions on a row up to its bound, so there are four bounds to an octave.
SizeClass bounded_row(std::int64_t size) {
  const SizeClass of = bounded(size, kLongestResidentRow);
  if (of.most <= kGpuTile || of.most > kLongestResidentRow) return of;
  const std::int64_t step = of.most / 8;
  const std::int64_t below = (size - 1) / step * step;
  return {below + 1, below + step};
}

// A GPU's threads test each access that may be past an edge, or not aligned.
SizeClass fine_class_on_gpu(std::int64_t size, std::int64_t row_unit) {
  if (row_unit > 0 && size <= kGpuTile && size % kTileUnit == 0) return only(size);
  const SizeClass of = row_unit > 0 ? bounded_row(size) : bounded(size, kGpuTile);
  if (size % kGpuTile == 0) return with_multiple(of, kGpuTile);
  return with_multiple(of, row_unit > 0 ? std::gcd(size, row_unit) : 1);
}

std::int64_t elements_in_vector(DType type) {
  return kVectorBytes / static_cast<std::int64_t>(size_of(type));
}

const ir::TensorInfo& argument_of(const ir::Program& program, int argument) {
  return program.tensors[runtime::tensor_of(program, argument)];
}

}  // namespace

Classifier::Classifier(const planner::Problem& problem)
    : problem_(problem), uses_(problem.fixed.size()) {
  for (int argument = 0; argument < runtime::argument_count(*problem.program); ++argument) {
    const ir::TensorInfo& tensor = argument_of(*problem.program, argument);
    note_rows(tensor);
    ir::for_each_node(tensor.shape, [&](const ir::Expr& node) {
      if (node->op != ir::Op::size) return;
      Use& use = uses_[node->value];
      use.in_constants |= tensor.constant;
      use.in_matrices |= tensor.shape.size() > 1;
      use.vector_unit =
          use.in_matrices ? 0 : std::max(use.vector_unit, elements_in_vector(tensor.type));
    });
  }
}

// Rows start at aligned addresses if the innermost dimensions together are a whole number of
// vectors. So the first run-time size from the inside decides, unless constants have already.
void Classifier::note_rows(const ir::TensorInfo& tensor) {
  std::int64_t unit = elements_in_vector(tensor.type);
  for (std::size_t n = tensor.shape.size(); n > 1 && unit > 1; --n) {
    bool is_fixed = true;
    ir::for_each_node(tensor.shape[n - 1], [&](const ir::Expr& node) {
      if (node->op != ir::Op::size || problem_.fixed[node->value]) return;
      is_fixed = false;
      uses_[node->value].row_unit = std::max(uses_[node->value].row_unit, unit);
    });
    if (!is_fixed) return;
    unit /= std::gcd(unit, ir::evaluate_size(tensor.shape[n - 1], problem_.typical));
  }
}

bool Classifier::is_small(std::span<const std::int64_t> sizes) const {
  double elements = 0;
  for (int argument = 0; argument < runtime::argument_count(*problem_.program); ++argument) {
    double own = 1;
    for (const ir::Expr& extent : argument_of(*problem_.program, argument).shape)
      own *= std::max(static_cast<double>(ir::evaluate_size(extent, sizes)), 0.0);
    elements += own;
  }
  // A size that is in no shape may still be the length of a loop.
  for (std::size_t n = 0; n < sizes.size(); ++n) {
    if (!problem_.program->sizes[n].is_counter)
      elements = std::max(elements, static_cast<double>(sizes[n]));
  }
  return elements < kLeastElements;
}

std::int64_t Classifier::stride_multiple(std::span<const std::int64_t> sizes,
                                         std::int64_t divisor) const {
  if (!problem_.machine.gpu) return 1;
  std::int64_t unit = 1;
  for (int argument = 0; argument < runtime::argument_count(*problem_.program); ++argument) {
    const ir::TensorInfo& tensor = argument_of(*problem_.program, argument);
    if (!planner::has_classed_strides(problem_, argument) || tensor.shape.size() < 2) continue;
    unit = std::max(unit, elements_in_vector(tensor.type));
    divisor = std::gcd(divisor, ir::evaluate_size(tensor.shape.back(), sizes));
  }
  return divisor % unit == 0 ? unit : 1;
}

CallClass Classifier::of(std::span<const std::int64_t> sizes, std::int64_t stride_divisor,
                         Grain grain) const {
  if (is_small(sizes)) return {};
  CallClass call{.stride_multiple = stride_multiple(sizes, stride_divisor)};
  if (call.stride_multiple == 1 && has_fixed_sizes(problem_)) return {};
  call.classes.reserve(sizes.size());
  for (std::size_t n = 0; n < sizes.size(); ++n) {
    const auto [in_constants, row_unit, vector_unit, in_matrices] = uses_[n];
    // Weights keep their shapes from call to call.
    const bool is_exact =
        problem_.fixed[n] || in_constants || sizes[n] <= (row_unit > 0 ? kLongestUnrolledRow : 1);
    if (problem_.program->sizes[n].is_counter) {
      call.classes.emplace_back();
    } else if (is_exact) {
      call.classes.push_back(only(sizes[n]));
    } else if (!problem_.machine.gpu) {
      call.classes.push_back(coarse_class(sizes[n], row_unit > 0 ? kTileUnit : 0));
    } else if (grain == Grain::coarse || vector_unit > 0) {
      call.classes.push_back(coarse_class(sizes[n], std::max(row_unit, vector_unit)));
    } else {
      call.classes.push_back(fine_class_on_gpu(sizes[n], row_unit));
    }
  }
  return call;
}

bool has_fixed_sizes(const planner::Problem& problem) {
  return std::ranges::equal(problem.fixed, problem.program->sizes, [](auto& value, auto& size) {
    return value.has_value() || size.is_counter;
  });
}

// The middle of a wide class, since blocks that are made for its greatest member would leave
// threads idle at its least. A small one is a single tile, which must hold the greatest.
std::int64_t representative(const SizeClass& of) {
  const bool is_wide = of.most > kGpuTile && of.most / 2 >= of.least;
  return is_wide ? of.most / 2 : of.most;
}

}  // namespace kiln::jit
