// The loop nests that a program's definitions stand for, as far as layouts depend on them.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ir/program.h"

namespace kiln::parts {

/// One reduction of a definition, or all of the definition that is outside its reductions.
struct Nest {
  /// The tensor that is defined.
  int tensor = -1;
  /// The program's numbers for the tensor's own indices that it uses, and for the others.
  std::vector<int> free;
  std::vector<int> reduced;
  /// None is of a view: a read of one stands for the read that the view makes.
  std::vector<ir::Expr> reads;
};

struct Nests {
  /// In the order of their tensors. Views and constants have none.
  std::vector<Nest> all;
  /// For each tensor: whether it depends on constant inputs alone, or on no input.
  std::vector<bool> is_constant;
  /// For each tensor: the places in `all` of the nests that define it or read it.
  std::vector<std::vector<int>> touching;
  /// The typical extent of each index, and of each dimension of each tensor. None is below 1.
  std::vector<double> extents;
  std::vector<std::vector<double>> shapes;

  /// The product of the extents of `indices`.
  [[nodiscard]] double volume(std::span<const int> indices) const;
};

Nests find_nests(const ir::Program& program, std::span<const std::int64_t> typical);

/// Those of `indices` that occur in `expr`.
std::vector<int> used_in(const ir::Expr& expr, std::span<const int> indices);

}  // namespace kiln::parts
