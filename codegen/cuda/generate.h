// From the tile IR to CUDA C++ source, and how its kernels are to be launched.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "ir/expr.h"
#include "ir/repeat.h"
#include "targets/machine.h"

namespace kiln::tile {
struct Module;
}

namespace kiln::cuda {

/// The source assumes that each argument's first element is at a multiple of this. A strided
/// argument's last stride must be 1; its others may be anything.
inline constexpr std::int64_t kArgumentAlignment = 16;
/// And that the workspace and each constant buffer start at a multiple of this.
inline constexpr std::int64_t kMemoryAlignment = 256;

inline constexpr std::size_t kTensorMapBytes = 128;
inline constexpr std::size_t kMostMapRank = 5;

/// The arguments that one Parameter::Kind::by_value covers.
inline constexpr int kFlagsInWord = 64;

/// One parameter of a kernel. All but a map take 8 bytes: a device address or a signed integer.
struct Parameter {
  enum class Kind : std::uint8_t {
    /// The first element of argument `number`: inputs, then outputs. An output in place has its
    /// input's address and strides. Only `binding` reads constant inputs, and only `call` others.
    argument,
    /// The program's size `number`.
    size,
    /// In elements. `number` counts every dimension of every argument, in order.
    stride,
    /// With any contents: `workspace_bytes` long for `call`, and `binding_bytes` for `binding`.
    workspace,
    /// Constant buffer `number`, of `constant_bytes`: written by `binding`, then only read.
    constants,
    /// A 32-bit integer that starts at 0. An access outside tensor number n stores n + 1 there.
    fault,
    /// The descriptor of the launch's tensor map `number`.
    map,
    /// Bit n says that the parameter of argument 64 * `number` + n holds the element itself, in its
    /// low bytes. It may be set for any input of rank 0 that no output replaces.
    by_value,
    /// The value of the launch's formula `number`. A kernel may take only its low 4 bytes.
    formula,
  };
  Kind kind = Kind::argument;
  int number = 0;
};

/// How TMA sees a tensor of 16-bit elements. It copies boxes with the 128-byte swizzle, and fills
/// them with zeros past the extents. See count() for the formulas; a stride may also be a call's.
struct TensorMap {
  struct Dimension {
    ir::Expr extent;
    /// In elements.
    ir::Expr stride;
    int box = 1;
  };
  /// An argument, the workspace or a constant buffer, and the bytes from there to the first
  /// element.
  Parameter memory;
  ir::Expr offset;
  /// Innermost first.
  std::vector<Dimension> dimensions;
};

struct Launch {
  /// Of an `extern "C"` kernel in the source.
  std::string function;
  /// In order. They take at most 4096 bytes.
  std::vector<Parameter> parameters;
  /// Along x, the grid's only dimension: see count(). With none, there is nothing to launch.
  ir::Expr blocks;
  /// Along x, the block's only dimension.
  int threads = 0;
  /// Dynamic shared memory. More than 48 KB must be opted into.
  std::int64_t shared_bytes = 0;
  std::vector<TensorMap> maps = {};
  /// It runs only in place of the launch before it, in calls for which that one's maps cannot be
  /// made.
  bool is_fallback = false;
  /// Arithmetic on sizes, which cannot overflow.
  std::vector<ir::Expr> formulas = {};
};

struct Generated {
  /// It includes no header. Compile it as C++17 with `--fmad=false`.
  std::string source;
  /// What binding the constant inputs does, and what a call does. Each launch must be over before
  /// the next begins, as on one stream.
  std::vector<Launch> binding;
  std::vector<Launch> call;
  /// See count(). `binding` and `constant_bytes` use only the sizes that are, by themselves, a
  /// dimension of a constant input.
  ir::Expr workspace_bytes;
  ir::Expr binding_bytes = ir::integer(0);
  std::vector<ir::Expr> constant_bytes = {};
  /// The module's, round the launches of `call`.
  std::vector<ir::Repeat> repeats = {};

  /// If so, the source is for sm_90a.
  [[nodiscard]] bool uses_maps() const;
};

/// Which kernels on warpgroups are followed by a fallback on `mma.sync`: those whose maps depend on
/// the call, or all, for source that may be built for another architecture than sm_90a.
enum class Fallbacks : std::uint8_t { where_needed, always };

/// `module` must come from a plan for a Machine with this `gpu`.
Generated generate(const tile::Module& module, const targets::Gpu& gpu,
                   Fallbacks fallbacks = Fallbacks::where_needed);

/// What generate().uses_maps() would say, without the work of writing the source.
bool uses_maps(const tile::Module& module, const targets::Gpu& gpu);

/// The value of a block count or a byte count, with one value for each of the program's sizes.
/// Never negative, and a block count is below 2^31. Throws ErrorCode::argument if it overflows.
std::int64_t count(const ir::Expr& formula, std::span<const std::int64_t> sizes);

}  // namespace kiln::cuda
