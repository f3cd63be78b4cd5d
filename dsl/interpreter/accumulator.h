// The interpreter's built-in reductions, with bounds that hold for any order of their elements.
#pragma once

#include <cstdint>
#include <limits>

#include "dsl/interpreter/value.h"

namespace kiln::ir {

class Accumulator {
 public:
  /// `type` is that of the elements.
  Accumulator(ReductionKind reduction, DType type);

  void add(const Value& element);
  /// Of the elements so far.
  [[nodiscard]] Value result() const;

 private:
  void add_term(const Value& term);
  void add_factor(const Value& factor);
  void add_candidate(const Value& candidate);
  [[nodiscard]] Value float_sum() const;
  [[nodiscard]] Value float_product() const;

  ReductionKind reduction_;
  DType type_;
  std::int64_t count_ = 0;
  bool unstable_ = false;
  /// The result so far, or for argmax and argmin the best element.
  Value state_;

  // Of a float sum.
  long double total_ = 0;
  double magnitude_ = 0;
  double errors_ = 0;
  /// The largest power of two that divides every term.
  double grain_ = std::numeric_limits<double>::infinity();

  // Of a float product: the most that any order can reach, each way.
  double growth_ = 1;
  double decay_ = 1;

  // Of argmax, and of argmin with signs changed: the highest that a loser is, and that an inexact
  // loser could be.
  std::int64_t best_ = -1;
  long double runner_up_ = -std::numeric_limits<long double>::infinity();
  long double threat_ = -std::numeric_limits<long double>::infinity();
};

}  // namespace kiln::ir
