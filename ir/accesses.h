// Which reads and writes are checked before a call, and the conditions on the sizes that they give.
//
// A position is checked before the call if it is linear and under no guard: its lowest and highest
// values then follow from the sizes. Generated code checks every other position as it runs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "ir/formulas.h"
#include "ir/program.h"

namespace kiln::ir {

/// Whether an operand is evaluated only for some values of the node's first operand.
constexpr bool is_guarded_operand(Op node, std::size_t operand) {
  return operand > 0 && (node == Op::where || node == Op::logical_and || node == Op::logical_or);
}

/// Whether generated code may rely on one coordinate of an access being inside its dimension.
/// `guarded` goes by the program's spelling: a guard that is always true is still a guard.
inline bool is_checked_before_call(const Expr& position, bool guarded) {
  return !guarded && is_linear(position);
}

/// One dimension of a read or a write in a tensor's definition.
struct AccessSite {
  const TensorInfo* stage = nullptr;
  const TensorInfo* tensor = nullptr;
  bool is_write = false;
  std::size_t dimension = 0;
};

/// Such as "y reads outside x: in dimension 0".
std::string to_text(const AccessSite& site);

/// All that a program's sizes must satisfy, as the tables of ir/size_checks.h: its facts hold, no
/// extent is above kMaxExtent, and the positions that are checked before a call are inside their
/// tensors. Conditions that hold for all sizes are mostly left out.
class Preconditions {
 public:
  /// The program must outlive it. The new steps follow those that `formulas` has already.
  explicit Preconditions(const Program& program, Formulas formulas = Formulas());

  /// Throws an error that names the first condition which these sizes break.
  void check(std::span<const std::int64_t> sizes) const;

  /// It points into this object.
  [[nodiscard]] KilnSizeTables tables() const;

  /// Such as "the extent of index i" or "a dimension of x".
  [[nodiscard]] std::string describe_limit(std::size_t limit) const;
  [[nodiscard]] const AccessSite& site_of(std::size_t access) const { return sites_[access]; }

 private:
  /// The extent of an index, or else a dimension of a tensor.
  struct LimitSite {
    const IndexInfo* index = nullptr;
    const TensorInfo* tensor = nullptr;
  };

  void add_facts();
  void add_limits();
  void add_accesses();
  [[noreturn]] void refuse(KilnSizeVerdict verdict, std::span<const std::int64_t> sizes) const;

  const Program* program_;
  Formulas formulas_;
  std::vector<KilnLimit> limits_;
  std::vector<LimitSite> limit_sites_;
  std::vector<KilnAccess> accesses_;
  std::vector<AccessSite> sites_;
  /// One for each of the program's.
  std::vector<KilnFact> facts_;
};

/// Throws ErrorCode::out_of_bounds for an access that check_accesses() would refuse at all sizes
/// for which it takes place, where that can be shown.
void check_provable_accesses(const Program& program);

}  // namespace kiln::ir
