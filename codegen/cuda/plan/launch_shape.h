// How many thread blocks and threads a kernel is launched with, and what ptxas is told of them.
#pragma once

#include "codegen/cuda/plan/block_order.h"

namespace kiln::cuda::codegen {

/// What each thread of a producer warpgroup keeps.
inline constexpr int kProducerRegisters = 24;

struct LaunchShape {
  /// The points of the grid, and the thread blocks that share them.
  Expr tiles;
  Expr blocks;
  /// There may be more tiles than blocks, so each block loops over its share.
  bool has_grid_stride_loop = false;
  BlockOrder order;
  /// Of a block: those that compute, and a producer warpgroup if there are TMA pipelines.
  int threads = 0;
  /// How many blocks a multiprocessor must have registers for, or 0 to leave that to ptxas.
  int blocks_per_sm = 0;
  /// What each thread that computes takes, once the producer has given up its registers. With 0,
  /// there is no need to move any.
  int consumer_registers = 0;
};

/// For a plan whose buffers have their places.
LaunchShape choose_launch_shape(const KernelPlan& plan);

}  // namespace kiln::cuda::codegen
