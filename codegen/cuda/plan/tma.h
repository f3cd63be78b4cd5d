// The part of a plan that brings operands to warpgroups: boxes that TMA copies, in stages.
#pragma once

#include <optional>
#include <string>

#include "codegen/cuda/generate.h"
#include "codegen/cuda/plan/distribution.h"

namespace kiln::cuda::codegen {

struct KernelPlan;

/// The elements of one row of the swizzle, which has 128 bytes.
inline constexpr std::int64_t kPanelWidth = 64;

/// A staged operand. It is cut along its rows into panels, each of which is one copy.
struct TmaBox {
  const tile::Compute* fetch = nullptr;
  int buffer = -1;
  int source = -1;
  TensorMap map;
  /// Of the first panel in the source, in the map's order.
  std::vector<Expr> corner;
  std::int64_t panels = 1;
  std::int64_t panel_elements = 1;
  /// The product's axis that runs along the rows, and for its others the step in a panel.
  int along = -1;
  std::vector<std::int64_t> steps;

  /// If the blocks of a cluster share the box: the dimension along which they divide its copies.
  /// The map's box is then one block's share, which it sends to them all.
  std::optional<std::size_t> multicast = {};

  [[nodiscard]] std::int64_t elements() const { return panels * panel_elements; }
  [[nodiscard]] std::int64_t bytes() const;
  /// In elements and before the swizzle: how far so many points along a product's axis lead.
  [[nodiscard]] Expr distance(int axis, const Expr& points) const;
};

/// The boxes that one statement uses. They take turns among stages, each with a barrier that says
/// when it is full, and one that says when it is empty again.
struct TmaPipeline {
  std::string name;
  const tile::Statement* user = nullptr;
  std::vector<TmaBox> boxes;
  int stages = 1;
  /// In bytes, from the start of shared memory.
  std::int64_t barriers = 0;

  [[nodiscard]] std::int64_t stage_bytes() const;
  [[nodiscard]] bool has_multicast() const;
};

/// Gives the plan its TMA pipelines. Returns why the kernel cannot run on warpgroups, or nothing.
std::string find_tma_pipelines(KernelPlan& plan);

/// Puts them after all else in shared memory, with as many stages as fit. False if none does.
bool place_tma_pipelines(KernelPlan& plan);

}  // namespace kiln::cuda::codegen
