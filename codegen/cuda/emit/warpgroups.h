// One block of a product on Hopper's tensor cores, with `wgmma`.
#pragma once

#include "codegen/cuda/emit/fragments.h"

namespace kiln::cuda::codegen {

/// Starts adding the block's terms to `sums`, which has one variable for each of the thread's
/// `points`, and gives them new names. Until the product has been awaited, they may be handed to
/// the next one but not read. Then the result must be called, which tells the compiler so.
Code::Body start_warpgroup_steps(ThreadTile& thread, std::span<const Point> points,
                                 std::span<Variable> sums, Elements elements);

/// A product that one trip of a loop prepares, and that runs beside the next trip's other work. Its
/// sums are in registers, and it only adds to them.
class LateProduct {
 public:
  /// Declares what one trip hands to the next.
  LateProduct(Memory& memory, const ComputeStep& step);

  /// Rescales the sums, and takes the left factor if that is in registers. `step` is a form of the
  /// constructor's.
  void prepare(const ComputeStep& step);
  /// Starts the product, and runs `meanwhile`, which must end by waiting for it.
  void run(const Code::Body& meanwhile);

 private:
  Memory& memory_;
  const ComputeStep& step_;
  std::vector<std::string> fragments_;
};

}  // namespace kiln::cuda::codegen
