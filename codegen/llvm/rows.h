// Loops over a row of Kiln's own memory, a vector at a time. They read past the row's end, as
// tile::kSlack allows.
#pragma once

#include "codegen/llvm/builder.h"

namespace kiln::cpu {

struct Row {
  Pointer start;
  DType type;
  /// An i64.
  Value length;

  [[nodiscard]] Builder& builder() const { return *length.builder; }
  /// How many elements fill a vector register.
  [[nodiscard]] int lanes() const;

  [[nodiscard]] Pointer at(Value position) const;
  [[nodiscard]] Value load(Value position, int lanes = 1) const;
  void store(Value position, Value value) const;
  /// Which lanes of a vector of this type, at `position`, are inside the row.
  [[nodiscard]] Value inside(Value position, DType lane_type, int lanes) const;

  /// `body` gets the position of each vector, of which the last may be partly outside.
  void for_each_vector(const std::function<void(Value)>& body) const;

  /// From a vector of elements to a mask.
  using Test = std::function<Value(Value)>;
  [[nodiscard]] Value count_if(const Test& test) const;
  /// `body` gets the position of each element that passes, in order. Quick if few do. Up to 64
  /// elements are tested before `body` sees the first of them.
  void for_each_if(const Test& test, const std::function<void(Value)>& body) const;
};

/// 0, 1, 2... in the lanes of a vector.
Value lane_numbers(Builder& builder, DType type, int lanes);

}  // namespace kiln::cpu
