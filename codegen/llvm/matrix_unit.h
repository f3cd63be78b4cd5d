// Intel's AMX: eight registers of up to 16 rows of 64 bytes, and sums of byte products among them.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "codegen/llvm/builder.h"
#include "targets/matrix_instructions.h"

namespace kiln::cpu {

/// One use of the unit, for a tile of i32 sums of up to 32 rows and two vectors. It holds no state
/// before the constructor's code or after that of finish(), so other libraries can share it.
class MatrixUnit {
 public:
  /// The rows of a register, the lanes of a row, and the fours of bytes that one product takes.
  static constexpr int kSide = 16;
  static constexpr int kMostRows = 2 * kSide;
  static constexpr int kMostVectors = 2;

  /// Whether Linux lets this process use it. The first run of a kernel's code asks, and is refused
  /// by an old system, or if a thread has a signal stack too small for the registers.
  static Value is_allowed(Builder& builder);

  /// Starts all sums at 0. The builder's target must have the instruction.
  MatrixUnit(Builder& builder, const targets::MatrixInstruction& instruction, int rows,
             int vectors);

  /// Loads kSide words from each row of the tile. Strides count words.
  void load_rows(Pointer first, Value row_stride);
  /// Loads one vector of the tile's columns for each of kSide terms.
  void load_columns(int vector, Pointer first, Value term_stride);
  /// The same from kSide vectors, which go through memory.
  void set_columns(int vector, std::span<const Value> terms);
  /// Adds the products of what is loaded.
  void multiply();
  /// The sums, row by row.
  std::vector<Value> finish();

 private:
  [[nodiscard]] int bands() const { return (rows_ + kSide - 1) / kSide; }
  void transfer(std::string_view intrinsic, int tile, Pointer at, Value stride);
  /// Room for all the sums.
  Pointer scratch_memory();

  Builder& builder_;
  const targets::MatrixInstruction& instruction_;
  int rows_;
  int vectors_;
};

}  // namespace kiln::cpu
