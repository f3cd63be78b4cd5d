// How many threads a kernel has, and how each computation is spread over them.
#pragma once

#include <optional>

#include "codegen/cuda/plan/kernel.h"
#include "codegen/cuda/plan/thread_layout.h"
#include "targets/machine.h"

namespace kiln::cuda::codegen {

/// A sum of products on tensor cores.
struct TensorProduct {
  /// The factor that moves with the row axis, and the one that moves with the column axis.
  Expr left;
  Expr right;
  int row;
  int column;
  int inner;
  /// How many terms one instruction takes.
  int depth;
  bool by_warpgroups = false;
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
Distributions distribute(const tile::Module& module, const Kernel& kernel, const targets::Gpu& gpu);

/// Whether the GPU has warpgroups, and some product has the tile of terms that asks for them.
bool asks_for_warpgroups(const Kernel& kernel, const targets::Gpu& gpu);

/// Whether the result depends on the order in which the reduction takes its terms.
bool is_in_order(const tile::Compute& compute);

}  // namespace kiln::cuda::codegen
