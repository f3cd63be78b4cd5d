// The program IR: a checked, typed and numbered form of what the user wrote.
//
// Numbers are canonical: they follow the structure of the computation, never names or the order of
// declarations, and tensors that no output needs are gone. Composite functions (relu, clamp,
// sigmoid, gelu, isnan...) have been expanded into the primitives of ir/ops.def.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/expr.h"

namespace kiln {
class Array;
}

namespace kiln::ir {

/// No size or extent is larger. The compiler relies on it to rule out overflow in offsets.
inline constexpr std::int64_t kMaxExtent = std::int64_t{1} << 40;

struct SizeInfo {
  std::string name;
  /// The value to tune or time with, and the value of a size that nothing else gives.
  std::optional<std::int64_t> declared;
  /// Only in the parts of a program with loops: it is the number of a loop's step. It changes
  /// within a call, so no code is specialised for it.
  bool is_counter = false;
};

struct IndexInfo {
  /// Unique among the indices of one tensor's definition. Definitions may share an index.
  std::string name;
  /// Integer arithmetic on sizes, as written: a negative value means empty.
  Expr extent;
};

/// `carried` is what a loop holds at the start of a step, and `last` what it holds at its end.
/// These two have a type and a shape, and no indices or value: see LoopInfo.
enum class TensorKind : std::uint8_t { input, map, scatter, carried, last };
enum class ScatterKind : std::uint8_t { assign, add, max, min };

struct TensorInfo {
  /// Unique in the program.
  std::string name;
  /// What copies of the handle that defined it share, and no other tensor in this process has.
  std::uint64_t identity = 0;
  /// Inside a library operation, so that schedules cannot name it.
  bool internal = false;
  /// Its reductions are computed again, even if a tensor without this mark has equal ones.
  bool recompute = false;

  TensorKind kind = TensorKind::input;
  DType type = f32;
  /// Integer arithmetic on sizes, as written: a negative value means empty.
  std::vector<Expr> shape;
  /// An input that is bound once.
  bool constant = false;

  /// A map's distinct indices, one for each dimension, or all that a scatter's position and value
  /// mention.
  std::vector<int> indices;
  /// Of the tensor's type, except that scatter_add's has the arithmetic type of the tensor's.
  Expr value;

  ScatterKind scatter = ScatterKind::assign;
  int base = -1;
  std::vector<Expr> position;

  /// "file:line:column" of the definition, for errors.
  std::string place = {};

  /// The elements of a constant input that the program itself holds. Such inputs follow the
  /// caller's. They play no part in the fingerprint.
  std::shared_ptr<const Array> values = {};
  /// For a constant input that a product outside this program reads too: the dimension along which
  /// that product's vectors run, so that one packed copy can serve both. Otherwise -1.
  int panel_dimension = -1;

  /// The innermost loop in each step of which it has a new value, or -1. A `last` tensor belongs to
  /// the parent of the loop that gives it.
  int loop = -1;
};

/// One tensor that a loop carries from step to step. All four have one type and one shape.
struct CarriedInfo {
  /// The `carried` tensor that the body reads.
  int current = -1;
  /// Its value in the first step: any tensor that is defined before the loop.
  int initial = -1;
  /// Its value in the step after: any tensor that the body can read, even an input or a `carried`.
  int next = -1;
  /// The `last` tensor that has its value after the loop. It exists even if nothing reads it.
  int last = -1;
};

/// An `iterate`. Its tensors are consecutive: the `carried` ones in order, then the rest of the
/// body with any inner loops, then the `last` ones in order. Only the body reads the body's
/// tensors, and none of them is an output.
struct LoopInfo {
  /// The step's index, whose extent is the most steps. It is free in the values and positions of
  /// the body, and nothing there binds it: it is in no TensorInfo::indices, reduction or inner
  /// loop.
  int index = -1;
  /// The loop that encloses it, which has a lower number, or -1.
  int parent = -1;
  /// At least one.
  std::vector<CarriedInfo> carried;
  /// A bool of rank 0 that the body can read, or -1. The step in which it is true is the last.
  int until = -1;
  /// "file:line:column" of the definition, for errors.
  std::string place = {};
};

/// What the user has declared of the sizes. Each call is checked against it.
struct SizeFact {
  /// A bool of sizes and integers.
  Expr condition;
  /// "file:line:column" of the declaration, for errors.
  std::string place = {};
};

struct OutputInfo {
  /// Never an input, and no tensor is an output twice.
  int tensor = -1;
  /// The input tensor whose storage it reuses, or -1.
  int in_place = -1;
};

struct Program {
  std::vector<SizeInfo> sizes;
  std::vector<IndexInfo> indices;
  /// The inputs in argument order, then the rest, each after all that it reads.
  std::vector<TensorInfo> tensors;
  int input_count = 0;
  std::vector<OutputInfo> outputs;
  std::vector<SizeFact> facts = {};
  /// In the order of their first tensors.
  std::vector<LoopInfo> loops = {};
};

/// 32 hexadecimal digits that identify the computation. Names and declared sizes play no part.
std::string fingerprint(const Program& program);

/// The value of arithmetic on sizes, with one value for each of the program's sizes. Throws
/// ErrorCode::argument if it overflows.
std::int64_t evaluate_size(const Expr& expr, std::span<const std::int64_t> sizes);

/// Whether `position` is a sum of indices, each times an expression of sizes, plus an expression
/// of sizes. Its extremes over a box of indices are then exact.
bool is_linear(const Expr& position);

/// Throws ErrorCode::out_of_bounds, naming the tensor, if a linear position of an unguarded read or
/// of a scatter leaves its dimension while every enclosing index has a positive extent. The
/// compiler emits no check for those positions, so every call must have passed this. An extent
/// above kMaxExtent is an error too. To check many sets of sizes, keep a Preconditions of
/// ir/accesses.h.
void check_accesses(const Program& program, std::span<const std::int64_t> sizes);

}  // namespace kiln::ir
