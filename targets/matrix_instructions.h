// The instructions that multiply small matrices and add the result to a third, as one table.
//
// The planner chooses among the rows and prices them, the tile IR names the row that was chosen,
// and a back end has an emitter for each family. To add an instruction, add its row, and teach its
// family's emitter to spell it.
#pragma once

#include <kiln/dtype.h>

#include <cstdint>
#include <span>
#include <string_view>

#include "targets/machine.h"

namespace kiln::cpu {
struct Target;
}

namespace kiln::targets {

/// Computes `C[m, n] += A[m, k] * B[k, n]`.
struct MatrixInstruction {
  /// The instructions of a family share their emitter, and the planner's rules for using them.
  enum class Family : std::uint8_t {
    dot,    ///< Each lane of a vector takes a short dot product.
    amx,    ///< Intel's matrix unit.
    mma,    ///< One warp on tensor cores.
    wgmma,  ///< Four warps, a warpgroup, on Hopper's tensor cores.
  };

  struct Shape {
    int m = 1;
    int n = 1;
    int k = 1;
  };

  /// What a machine must have.
  struct Requirements {
    /// Of a CPU, in LLVM's spelling and with commas between. Empty for a GPU's instruction.
    std::string_view features;
    /// The encoding does not reach wider vectors than this.
    int max_vector_bytes = 64;
    /// The range of a GPU's compute capability. Empty for a CPU's instruction.
    int min_capability = 0;
    int max_capability = 0;
    /// It rounds f32 operands to TF32, which the caller must have allowed.
    bool tf32 = false;
  };

  /// The register tiles that its emitter takes.
  struct Tile {
    /// A smaller tile cannot use it, or would not repay the unit's start.
    int min_rows = 1;
    int min_columns = 1;
    /// 0 where only `max_results` is the limit.
    int max_rows = 0;
    int max_columns = 0;
    int max_results = 0;
    /// The tile of the contracted axis with which a schedule asks for it.
    int terms = 1;
    /// The shortest sum that repays the unit's start, in unpacked terms.
    int min_sum = 1;
    /// On a GPU, how many warps hold it together.
    int warps = 1;
    /// Its rows and its columns must each be a power of two.
    bool powers_of_two = false;
  };

  /// In cycles of one core or multiprocessor. A dot product is priced as any vector instruction.
  struct Cost {
    /// One multiply-add, where the arithmetic is the limit.
    double multiply_add = 0;
    /// Loading one packed term of an operand's register, where the loads are the limit.
    double load = 0;
    /// Starting a tile and handing over its sums.
    double tile = 0;
  };

  /// For `amx` this is LLVM's intrinsic, and for `mma` what follows `mma.sync.aligned.` in PTX.
  std::string_view name;
  Family family;
  /// The elements of A, B and C.
  DType left;
  DType right;
  DType accumulator;
  /// `k` counts unpacked terms. `n` is the least, if the instruction has wider forms.
  Shape shape;
  /// How many neighbouring terms the planner must pack into each 32-bit lane of the operands.
  int packing = 1;
  Requirements needs;
  Tile tile;
  Cost cost;

  /// How many points of the contracted axis one instruction takes. Each holds `packing` terms.
  [[nodiscard]] constexpr int depth() const { return shape.k / packing; }
};

/// Of two rows of a family that can run a product, the better comes first.
std::span<const MatrixInstruction> matrix_instructions();

bool is_available(const MatrixInstruction& instruction, const Machine& machine);
bool is_available(const MatrixInstruction& instruction, const cpu::Target& target);
bool is_available(const MatrixInstruction& instruction, const Gpu& gpu);

/// The best instruction of a family that a processor has, or null. With a `packing`, the best of
/// those that have it.
const MatrixInstruction* find_instruction(const cpu::Target& target,
                                          MatrixInstruction::Family family, int packing = 0);

/// The row of another family with the same types, or null. The machine may lack it.
const MatrixInstruction* counterpart(const MatrixInstruction& instruction,
                                     MatrixInstruction::Family family);

}  // namespace kiln::targets
