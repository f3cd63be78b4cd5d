// From a tensor's coordinates to loads and stores of a buffer.
#pragma once

#include "tile/ir.h"

namespace kiln::tile {

/// How part of a tensor lies in a buffer.
struct View {
  int buffer = -1;
  /// The coordinates of the buffer's first element.
  std::vector<Expr> origin;
  /// The dimension that goes last in the buffer. With a `panel_width`, only its position within a
  /// panel does, and the panel's number goes before the last `panel_depth` of the others.
  int inner = -1;
  int panel_width = 0;
  int panel_depth = 0;
  /// If the buffer holds several copies of the tensor: the one that this is.
  Expr copy;

  /// The buffer's dimensions for the tensor's, or its position for the tensor's coordinates. With
  /// panels, `panel` and `within_panel` take the place of the inner one.
  [[nodiscard]] std::vector<Expr> arranged(std::vector<Expr> values, const Expr& panel,
                                           const Expr& within_panel) const;
  [[nodiscard]] std::vector<Expr> position(std::span<const Expr> coordinates) const;
  [[nodiscard]] Expr load(DType type, std::span<const Expr> coordinates,
                          const Expr& predicate = ir::truth(true)) const;
  [[nodiscard]] Store store(std::span<const Expr> coordinates, const Expr& value) const;
  [[nodiscard]] Store store_if(const Expr& predicate, std::span<const Expr> coordinates,
                               const Expr& value) const;
};

}  // namespace kiln::tile
