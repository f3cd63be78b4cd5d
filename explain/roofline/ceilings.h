// The ceilings of the roofline model: a machine's measured peak rates of arithmetic, its bandwidths
// and its overheads, with a kernel's threads and instruction set.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

namespace kiln::analysis {

struct Ceilings {
  struct Peak {
    /// A type, such as "f32", or for tensor cores "f16 products", "tf32 products" and so on.
    std::string name;
    double operations_per_second = 0;
  };
  struct Level {
    /// "L1", "L2", "L3" or "memory".
    std::string name;
    /// Of all threads together. Infinite for memory.
    double capacity_bytes = 0;
    double read_bytes_per_second = 0;
    /// The bytes read and the bytes written, together.
    double copy_bytes_per_second = 0;
    /// Whether each thread has one of its own.
    bool per_thread = false;
  };

  int threads = 1;
  std::vector<Peak> peaks = {};
  /// The smallest first.
  std::vector<Level> levels = {};
  /// Of a call that does nothing, and of starting one parallel loop or one kernel on a GPU.
  double call_seconds = 0;
  double launch_seconds = 0;

  /// The operations a second of the peak with this name, or 0 if there is none.
  [[nodiscard]] double rate_of(const std::string& name) const {
    const auto peak = std::ranges::find(peaks, name, &Peak::name);
    return peak == peaks.end() ? 0 : peak->operations_per_second;
  }
};

}  // namespace kiln::analysis
