// The interpreter's evaluation of one tensor's definition, at one point of its indices.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "dsl/interpreter/accumulator.h"
#include "dsl/interpreter/value.h"
#include "ir/program.h"

namespace kiln::ir {

/// What an Evaluator needs of the rest of the interpreter. Either call may throw to abandon an
/// evaluation, which can then be begun again.
class Environment {
 public:
  Environment() = default;
  Environment(const Environment&) = delete;
  Environment& operator=(const Environment&) = delete;
  virtual ~Environment() = default;

  virtual Value read(int tensor, std::span<const std::int64_t> position) = 0;
  virtual void spend(std::int64_t work) = 0;

  /// As in InterpreterOptions.
  bool tf32 = false;
  bool fast_math = false;
  bool bounds = true;
};

class Evaluator {
 public:
  Evaluator(const Program& program, int tensor, std::span<const std::int64_t> sizes,
            Environment& environment);

  /// How many points the tensor's own indices have, at most the largest i64.
  [[nodiscard]] std::int64_t point_count() const { return count_points(own_indices_); }
  /// Moves to one of them, counted row-major.
  void move_to(std::int64_t point);

  /// Gives the index of an enclosing loop its value.
  void fix_index(int index, std::int64_t value);
  /// Makes the identities of its inexact values differ from those of a copy with another `step`.
  void tell_apart(std::uint64_t step);

  Value value() { return evaluate_root(roots_.back()); }
  /// Of a scatter.
  Value position(std::size_t dimension) { return evaluate_root(roots_[dimension]); }

  /// How many operations it has.
  [[nodiscard]] std::int64_t size() const { return std::ssize(steps_); }
  /// How deep an evaluation recurses, without the tensors that it reads.
  [[nodiscard]] int depth() const { return depth_; }

 private:
  using Tuple = std::vector<Value>;

  /// A reduction or a scan as far as it has got, for one setting of its other indices.
  struct Progress {
    std::int64_t done = 0;
    /// A scan's results so far, one after another, or a finished reduction's.
    Tuple results;
    std::optional<Accumulator> accumulator;
    /// A custom reduction is run from left to right. If it may be regrouped, it is run as a
    /// balanced tree too, to see how much the order matters. A sort gathers its keys here.
    Tuple state;
    struct Subtree {
      Tuple own;
      /// Everything up to its end.
      Tuple prefix;
    };
    std::vector<Subtree> subtrees;
  };

  /// One node of the expression. Indices are known by their places in `indices_`.
  struct Step {
    Operation operation;
    std::int64_t number = 0;
    std::vector<int> operands;
    /// The indices that it depends on. For a reduction, also those that it runs over.
    std::vector<int> free;
    std::vector<int> bound;
    /// Its value if it is a constant, a size or a state; otherwise the last that was remembered.
    Value value;
    /// One that is used twice remembers its last value, and the values of `free` that gave it.
    int uses = 0;
    std::optional<std::vector<std::int64_t>> remembered_at;
    /// By the values of `free`, without a scan's own index. Unless `keeps_all`, only the last.
    std::map<std::vector<std::int64_t>, Progress> progress;
    bool keeps_all = false;
    bool is_associative = false;
  };

  void find_free_indices(Step& step, const Expr& node);
  [[nodiscard]] std::int64_t count_points(std::span<const int> indices) const;
  void set_indices(std::span<const int> indices, std::int64_t point);

  Value evaluate_root(int step);
  Value evaluate(int number);
  Value compute(Step& step);
  Value read(const Step& step);
  Value choose(const Step& step);
  Value sort(Step& step);
  std::span<const Value> run(Step& step);
  void advance_reduction(const Step& step, Progress& progress);
  void advance_custom_reduce(const Step& step, Progress& progress);
  Tuple evaluate_tuple(int tuple);
  Tuple combine(const Step& reduction, const Tuple& earlier, const Tuple& later);
  void record(const Step& step, Progress& progress) const;
  [[nodiscard]] Operation operation_of(const Step& step) const;

  Environment& environment_;
  std::vector<Step> steps_;
  std::vector<int> roots_;
  std::vector<int> own_indices_;
  int depth_ = 0;

  /// Number 0 is no real index: it counts calls of combiners, so that states can depend on it.
  std::vector<std::int64_t> indices_ = {0};
  std::vector<std::int64_t> extents_ = {0};
  /// Their numbers in the program.
  std::vector<std::int64_t> numbers_ = {-1};
  /// The parameters of the combiner that is being evaluated.
  Tuple state_;
  bool may_regroup_ = false;
};

}  // namespace kiln::ir
