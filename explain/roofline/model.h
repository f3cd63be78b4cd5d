// The roofline model: the least time that a group's operations and bytes take under a machine's
// ceilings.
#pragma once

#include <kiln/explain.h>

#include <algorithm>
#include <string>

#include "explain/analysis/plan_analysis.h"
#include "explain/roofline/ceilings.h"

namespace kiln::analysis {

using Bound = Explanation::Bound;

/// The seconds that each ceiling alone would take.
struct LowerBounds {
  double compute = 0;
  double memory = 0;
  double overhead = 0;
  /// The level of the memory hierarchy that holds the working set.
  const Ceilings::Level* level = nullptr;

  /// Arithmetic and traffic overlap, but neither starts before the overhead is paid.
  [[nodiscard]] double seconds() const { return overhead + std::max(compute, memory); }
  [[nodiscard]] Bound bound() const {
    if (overhead >= std::max(compute, memory)) return Bound::overhead;
    return compute > memory ? Bound::compute : Bound::memory;
  }
};

class RooflineModel {
 public:
  /// `tf32` says that products of f32 may use TF32. The ceilings must outlive the model.
  RooflineModel(const GroupWork& group, const Ceilings& ceilings, bool tf32);

  /// For the group's least work, shared among `threads` and started in `launches` parts.
  [[nodiscard]] LowerBounds lower_bounds(double threads, int launches) const;

  /// The name of the peak that applies to most of the group's operations.
  [[nodiscard]] const std::string& main_peak() const { return main_peak_; }
  [[nodiscard]] double written_bytes() const { return written_bytes_; }

 private:
  const Ceilings& ceilings_;
  double bytes_;
  double cold_bytes_;
  double evicted_bytes_;
  double written_bytes_ = 0;
  /// On all threads.
  double compute_seconds_ = 0;
  std::string main_peak_ = "f32";
};

}  // namespace kiln::analysis
