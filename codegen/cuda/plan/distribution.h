// How many threads a kernel has, and how each computation is spread over them.
#pragma once

#include <optional>

#include "codegen/cuda/plan/kernel.h"
#include "codegen/cuda/plan/thread_layout.h"
#include "targets/matrix_instructions.h"

namespace kiln::cuda::codegen {

/// The rows of one warp's sums in an instruction, and of the fragments that it loads at once.
inline constexpr int kFragment = 16;

/// A sum of products on tensor cores.
struct TensorProduct {
  /// The factor that moves with the row axis, and the one that moves with the column axis.
  Expr left;
  Expr right;
  int row;
  int column;
  int inner;
  const targets::MatrixInstruction* instruction;
  /// The sides whose factors `ldmatrix` cannot transpose. There the two halves of a fragment take
  /// the even and the odd points, so that a lane can load its elements in pairs.
  std::vector<int> interleaved = {};

  /// From the instructions' numbering of a side to the computation's, and back.
  [[nodiscard]] std::int64_t place(int side, std::int64_t number) const;
  [[nodiscard]] std::int64_t number(int side, std::int64_t place) const;

  [[nodiscard]] bool by_warpgroups() const {
    return instruction->family == targets::MatrixInstruction::Family::wgmma;
  }
};

struct Distribution {
  std::vector<std::int64_t> widths;
  /// For a product on tensor cores, that of the sums: no thread has a part of the inner axis.
  ThreadLayout layout;
  std::optional<TensorProduct> product;

  /// Whether the axis fits the threads' registers, so that it needs no loop.
  [[nodiscard]] bool covers(int axis) const { return widths[axis] <= layout.span(axis); }
};

struct Distributions {
  int threads = kWarpSize;
  /// Whether some reduction uses operands in local buffers for several results each, as a product
  /// does.
  bool has_staged_operands = false;
  /// One for each computation, in the kernel's order.
  std::vector<Distribution> of;
};

/// Where it can, a computation takes the layout in which its operand was made.
Distributions distribute(const tile::Module& module, const Kernel& kernel);

/// Whether the planner chose `wgmma` for some product.
bool asks_for_warpgroups(const Kernel& kernel);

/// Whether the result depends on the order in which the reduction takes its terms.
bool is_in_order(const tile::Compute& compute);

}  // namespace kiln::cuda::codegen
