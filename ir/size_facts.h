// What follows from a program's facts about its sizes, in numbers: the range of each size, and
// values that obey them all. ir/size_proofs.h has what follows in symbols.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/program.h"

namespace kiln::ir {

/// The values that a size, or arithmetic on sizes, may have.
struct SizeRange {
  std::int64_t least = 0;
  std::int64_t most = kMaxExtent;
  /// Divides each of them.
  std::int64_t multiple = 1;

  [[nodiscard]] bool is_single() const { return least == most; }
  bool operator==(const SizeRange&) const = default;
};
using SizeRanges = std::vector<SizeRange>;

/// One value for each size that is known, and any for the others.
SizeRanges ranges_of(std::span<const std::optional<std::int64_t>> known);

/// Holds every value that `expr` takes without an overflow.
SizeRange range_of(const Expr& expr, const SizeRanges& ranges);

/// Takes values that break a fact out of `ranges`. If that leaves a size with none, it gives the
/// fact that took the last, and `ranges` means nothing. Otherwise null.
const SizeFact* narrow(SizeRanges& ranges, std::span<const SizeFact> facts);

/// `known`, and the declared value of each other size that the facts then allow.
std::vector<std::optional<std::int64_t>> with_declared(
    const Program& program, std::vector<std::optional<std::int64_t>> known);

/// Sizes to schedule for: those near `wishes` that are within `ranges` and obey the facts. Where
/// the search finds none, they may break a fact. With no facts they are `wishes`.
std::vector<std::int64_t> obeying_sizes(std::span<const SizeFact> facts, SizeRanges ranges,
                                        std::span<const std::int64_t> wishes);

/// The numbers of the sizes in `expr`, in the order of their first mention.
std::vector<std::size_t> sizes_in(const Expr& expr);

/// Arithmetic on sizes, or a fact's condition, as a program would spell it. What is deep is cut.
std::string size_text(const Expr& expr, std::span<const SizeInfo> sizes);

/// Such as "model.kiln:2:9: the program requires T <= 512".
std::string to_text(const SizeFact& fact, std::span<const SizeInfo> sizes);

}  // namespace kiln::ir
