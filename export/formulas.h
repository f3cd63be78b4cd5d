// Arithmetic on sizes, as the list of steps that an exported kernel works through at each call.
#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "export/record.h"
#include "ir/expr.h"

namespace kiln::exporting {

/// `op` on i64, folded where that changes nothing. An overflow is left for the runtime to find.
ir::Expr combine(ir::Op op, const ir::Expr& a, const ir::Expr& b = {});

class Formulas {
 public:
  /// With a value for each size that is a constant of the kernel.
  explicit Formulas(std::vector<std::optional<std::int64_t>> fixed) : fixed_(std::move(fixed)) {}

  /// `expr` with those values put in, and folded.
  [[nodiscard]] ir::Expr folded(const ir::Expr& expr) const;

  /// The number of the step that computes `expr`, which is added if it is new.
  std::int64_t step(const ir::Expr& expr);

  [[nodiscard]] const Table& steps() const { return steps_; }

 private:
  std::vector<std::optional<std::int64_t>> fixed_;
  std::unordered_map<ir::Expr, std::int64_t> numbers_;
  Table steps_ = {"Step"};
};

}  // namespace kiln::exporting
