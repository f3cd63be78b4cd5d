// A merge sort of machine words, on vectors. Its time is n log n whatever the words are.
//
// Runs of eight vectors are sorted in registers. Two runs are merged a block of four vectors at a
// time: the block with the lesser first word meets the greater half of the last step's result.
#pragma once

#include "codegen/llvm/frame.h"
#include "codegen/llvm/rows.h"
#include "ir/algebra/affine.h"

namespace kiln::cpu {

class MergeSort {
 public:
  /// Two rows of memory, `spacing` words apart, each with room for the words rounded up to
  /// tile::kSortPadding.
  struct Memory {
    Pointer start;
    Value spacing;
  };

  /// Words are i32, i64, or f64 other than NaN. `lengths` bounds their number, so that only the
  /// code for those lengths is emitted. With several `parts`, threads share a long row.
  MergeSort(const Frame& frame, DType word, const Memory& memory, ir::RoughRange lengths,
            std::int64_t parts);

  [[nodiscard]] int lanes() const { return lanes_; }

  /// Sorts `length` words, at least one. `words_at` gives the vector of those from a position on,
  /// which is within four vectors of the end, with anything in the lanes past it. The result lasts
  /// until the next sort.
  Row sort(Value length, const std::function<Value(Value)>& words_at) const;

 private:
  [[nodiscard]] Value sort_blocks(Value blocks) const;
  [[nodiscard]] Value sort_blocks_in_parts(Value blocks) const;
  void sort_in_registers(Pointer words, int vectors) const;
  Value sort_runs(const Memory& memory, Value blocks, Value most_blocks) const;
  void merge(Pointer from, Pointer to, Value middle, Value end, Value first, Value last) const;
  void emit_merge(Pointer from, Pointer to, Value middle, Value end, Value first, Value last) const;

  [[nodiscard]] Pointer block(Pointer words, Value number) const;
  [[nodiscard]] Pointer row(const Memory& memory, Value number) const;
  [[nodiscard]] std::vector<Value> load(Pointer at, int vectors) const;
  void store(Pointer at, std::span<const Value> vectors) const;
  [[nodiscard]] std::string name(std::string_view stem) const;

  const Frame& frame_;
  Builder& builder_;
  DType word_;
  int lanes_;
  Memory memory_;
  ir::RoughRange lengths_;
  std::int64_t parts_;
};

}  // namespace kiln::cpu
