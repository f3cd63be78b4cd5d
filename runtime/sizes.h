// Working out a program's sizes from the shapes of arguments, from options and from declarations.
#pragma once

#include <kiln/kernel.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/accesses.h"
#include "ir/program.h"

namespace kiln::runtime {

/// One entry for each of a program's sizes.
using KnownSizes = std::vector<std::optional<std::int64_t>>;

/// Collects what is known, in any order. Values that contradict each other, or a fact of the
/// program, are an ErrorCode::argument that names the size, its values and where each came from.
class SizeSolver {
 public:
  explicit SizeSolver(const ir::Program& program);

  /// `source` ends a sentence such as "K is 8 ...", and must outlive the solver.
  void give(const Sizes& sizes, std::string_view source);
  void give(const KnownSizes& sizes, std::string_view source);
  /// The shape of the argument for tensor number `tensor`.
  void observe(int tensor, const Dims& shape);

  /// The sizes that follow from what was given and observed, and from the program's facts.
  KnownSizes known();
  /// Every size, with declared values for the rest. They satisfy the program's preconditions,
  /// which a caller that has them already may pass.
  std::vector<std::int64_t> finish(const ir::Preconditions& preconditions);
  std::vector<std::int64_t> finish() { return finish(ir::Preconditions(*program_)); }

 private:
  struct Dimension {
    int tensor = 0;
    int axis = 0;
    std::int64_t extent = 0;
  };
  /// A phrase, or a fact, or else a dimension.
  struct Source {
    std::string_view phrase;
    Dimension dimension;
    const ir::SizeFact* fact = nullptr;
  };

  void set(std::size_t size, std::int64_t value, const Source& source);
  void solve(const Dimension& dimension);
  void verify(const Dimension& dimension) const;
  void solve_equalities();
  void verify_facts() const;
  [[noreturn]] void refuse(const ir::SizeFact& fact, bool with_others) const;
  [[nodiscard]] const ir::Expr& expression(const Dimension& dimension) const;
  [[nodiscard]] std::vector<std::size_t> unknowns(const Dimension& dimension) const;
  [[nodiscard]] std::string describe(const Source& source) const;

  const ir::Program* program_;
  KnownSizes values_;
  std::vector<Source> sources_;
  /// Those that are not a size by itself.
  std::vector<Dimension> computed_;
};

bool all_known(const KnownSizes& sizes);

/// The values, with `otherwise` for those that are not known.
std::vector<std::int64_t> values_or(const KnownSizes& sizes, std::int64_t otherwise);

/// The shape of tensor number `tensor`, with 0 for a negative extent.
Dims shape_of(const ir::Program& program, int tensor, std::span<const std::int64_t> sizes);

/// Values for the program's sizes, with their names.
Sizes named_sizes(const ir::Program& program, std::span<const std::int64_t> sizes);

/// Such as "M = 512, K = 768".
std::string to_text(const Sizes& sizes);

/// Every size of `program`: from the shapes of `inputs` (all of them, or none), then from `given`,
/// then from its declaration.
Sizes infer_sizes(const Program& program, Buffers inputs, const Sizes& given);

}  // namespace kiln::runtime
