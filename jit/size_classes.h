// Which calls share a variant. A class is a function of the call alone, so that what was called
// before changes neither the code nor the bits.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "planner/problem.h"

namespace kiln::jit {

/// As in planner::Problem. With no classes, it is that of the general code.
struct CallClass {
  std::vector<planner::SizeClass> classes = {};
  std::int64_t stride_multiple = 1;

  bool operator==(const CallClass&) const = default;
};

/// Coarse classes are for a kernel that is running out of room for variants.
enum class Grain : std::uint8_t { fine, coarse };

class Classifier {
 public:
  explicit Classifier(const planner::Problem& problem);

  /// `stride_divisor` divides the call's run-time strides. 0 stands for dense arguments.
  [[nodiscard]] CallClass of(std::span<const std::int64_t> sizes, std::int64_t stride_divisor = 0,
                             Grain grain = Grain::fine) const;

  /// Whether it occurs in the shape of a constant input.
  [[nodiscard]] bool shapes_constants(std::size_t size) const { return uses_[size].in_constants; }

 private:
  struct Use {
    bool in_constants = false;
    /// If it is the length of some argument's rows, the multiple that aligns all of them. Else 0.
    std::int64_t row_unit = 0;
    /// The same, if it is the length of arguments of rank 1, and is in no other shape.
    std::int64_t vector_unit = 0;
    bool in_matrices = false;
  };

  void note_rows(const ir::TensorInfo& tensor);
  [[nodiscard]] bool is_small(std::span<const std::int64_t> sizes) const;
  [[nodiscard]] std::int64_t stride_multiple(std::span<const std::int64_t> sizes,
                                             std::int64_t divisor) const;

  planner::Problem problem_;
  std::vector<Use> uses_;
};

/// Whether no size is left for a call to give. A loop's counter is not.
bool has_fixed_sizes(const planner::Problem& problem);

/// The member of a class to schedule for, if nothing says which is usual.
std::int64_t representative(const planner::SizeClass& of);

}  // namespace kiln::jit
