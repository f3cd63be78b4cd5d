// The program as the compiler works on it: stages with at most one reduction each.
//
// Inside a stage, index n is its axis n. Every access is inside its tensor wherever the guards
// round it hold: those that could not be shown to be are guarded by a `require`.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/algebra/facts.h"
#include "ir/program.h"

namespace kiln::graph {

using ir::Expr;
using ir::Op;

enum class Role : std::uint8_t {
  free,
  reduce,
  /// Both a dimension of the result and the axis that the reduction, or the sort, runs along.
  scan,
};

struct Axis {
  std::string name;
  /// Never negative.
  Expr extent;
  Role role = Role::free;
};

/// One member of a reduction's tuple. In `step` and `merge`, state 2n is component n's earlier
/// value and state 2n + 1 its later one.
struct Component {
  Expr element;
  Expr initial;
  /// Takes in the next element.
  Expr step;
  /// Joins two partial results, and has the accumulator's type. That is wider than the element's
  /// for a sum of small integers, which stays narrow for up to kRunLength steps. A long f32 sum
  /// may be merged in f64, and is rounded where the results read it.
  Expr merge;
  /// For a sum that is scaled by a maximum: the factor that brings it up to date when the maximum
  /// has moved.
  Expr repair;

  bool operator==(const Component&) const = default;
};

/// The most terms that one accumulator of a sum takes before it is added to a wider one.
inline constexpr std::int64_t kRunLength = 1024;

/// A sort is planned as a scan is, since it too needs all of its axis at once. Its one component's
/// elements are the keys, and its combiner means nothing. Accumulator 0 is the key whose rank is
/// the scanned axis, or that key's position.
struct Sorting {
  bool gives_positions = false;
  /// How many ranks are wanted: the results' extent along the axis, which need not be the axis's
  /// own. Ranks that no key has are not written.
  Expr count;
};

struct Reduction {
  std::vector<Component> components;
  /// The user's own combiner, which need not commute nor start from an identity.
  bool ordered = false;
  /// No schedule may regroup it: it is not known to be associative, or its bits must be the same
  /// wherever it is computed.
  bool sequential = false;
  std::optional<Sorting> sorting = {};
};

struct Result {
  int tensor;
  /// Uses no reduced axis.
  Expr value;
};

/// What became of a stage that a schedule can name, but that has no loops of its own.
struct Removal {
  enum class Kind : std::uint8_t {
    none,
    inlined,  ///< Its expression stands wherever it was read.
    unread,   ///< It was to be stored, but every read of it was simplified away.
    merged,   ///< It shares the loops and registers of stage `host`.
  };
  Kind kind = Kind::none;
  int host = -1;
  /// The host's axis for each of its own.
  std::vector<int> host_axes = {};
};

struct Stage {
  /// The reduced ones come last.
  std::vector<Axis> axes;
  Reduction reduction;
  /// Where the results go: the axes themselves, except in a scatter or a backward scan.
  std::vector<Expr> position;
  /// None for an input, or for a stage that is no longer computed here.
  std::vector<Result> results;

  /// A scatter updates the storage of tensor `base`, which nothing else reads, where `condition`
  /// holds. Its value may read its own tensor, at `position`.
  int base = -1;
  Expr condition;
  /// How its updates combine with what is there, unless they replace it: add, max or min.
  std::optional<Op> combines;

  /// The maximum that the repairs follow.
  int running_max = -1;
  /// The stage whose definition this one was taken out of.
  int parent = -1;
  /// It must be in memory.
  bool pinned = false;
  /// It runs once, when the constant inputs are bound, and reads only constant tensors.
  bool prepared = false;
  /// The names of short reduced axes that were written out in full.
  std::vector<std::string> unrolled;
  Removal removal;

  [[nodiscard]] bool is_live() const { return !results.empty(); }
  [[nodiscard]] bool has_reduction() const { return !reduction.components.empty(); }
  [[nodiscard]] bool is_scatter() const { return base >= 0; }
  [[nodiscard]] bool is_sort() const { return reduction.sorting.has_value(); }
  /// Whether it is a sort that gives another number of ranks than it has keys.
  [[nodiscard]] bool is_partial_sort() const {
    return reduction.sorting && reduction.sorting->count != axes[scan_axis()].extent;
  }
  [[nodiscard]] int axis_count() const { return static_cast<int>(axes.size()); }
  /// How many axes are not reduced.
  [[nodiscard]] int rank() const;
  [[nodiscard]] int scan_axis() const;
  /// Whether each result's element is at the axes themselves.
  [[nodiscard]] bool is_in_order() const;

  [[nodiscard]] std::vector<Expr> elements() const;
  /// What is evaluated once for each element of the results, and not inside the reduction.
  [[nodiscard]] std::vector<Expr> epilogue() const;
  [[nodiscard]] std::vector<Expr> expressions() const;
  void rewrite(const std::function<Expr(const Expr&)>& change);
  /// With what the axes' ranges imply.
  void simplify();
};

struct Tensor {
  std::string name;
  DType type = f32;
  std::vector<Expr> shape;
  /// Its place among the kernel's inputs and outputs, or -1.
  int argument = -1;
  /// Its number in the program IR, or -1.
  int source = -1;
  /// The stage that computes it: at first, the one with its own number.
  int producer = -1;
};

/// Tensors and stages share their numbers, which depend on the computation alone.
struct Graph {
  std::shared_ptr<const ir::Program> program;
  std::vector<Tensor> tensors;
  std::vector<Stage> stages;

  [[nodiscard]] int size() const { return static_cast<int>(stages.size()); }
  [[nodiscard]] bool is_input(int tensor) const { return tensor < program->input_count; }
  [[nodiscard]] bool is_output(int tensor) const {
    return !is_input(tensor) && tensors[tensor].argument >= 0;
  }
  /// Whether it is a constant input, or is computed when those are bound.
  [[nodiscard]] bool is_constant(int tensor) const {
    return is_input(tensor) ? program->tensors[tensor].constant
                            : stages[tensors[tensor].producer].prepared;
  }

  /// Adds a stage whose one result, `value`, is a new tensor. Its position defaults to its axes.
  int add(std::string name, Stage stage, const Expr& value);
  [[nodiscard]] Expr read(int tensor, std::vector<Expr> position) const;
  /// The expression that gives a computed tensor, in the terms of its producer.
  [[nodiscard]] const Expr& value_of(int tensor) const;

  /// The distinct stages and inputs that a stage needs, itself aside.
  [[nodiscard]] std::vector<int> producers(int stage) const;
  /// For each stage, the live ones that need it, in order.
  [[nodiscard]] std::vector<std::vector<int>> consumers() const;
  /// For each stage, whether an output needs it. Producers must precede their consumers.
  [[nodiscard]] std::vector<bool> needed() const;
  void drop_unneeded();
};

/// Indices 0 to count - 1.
std::vector<Expr> identity(int count);

ir::Facts facts_of(std::span<const Axis> axes);

/// The distinct nodes of one kind, operands first.
std::vector<Expr> find_all(Op op, std::span<const Expr> roots);
inline std::vector<Expr> reads_in(std::span<const Expr> roots) { return find_all(Op::read, roots); }

std::string to_text(const Graph& graph);

}  // namespace kiln::graph
