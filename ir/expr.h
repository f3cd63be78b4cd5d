// Typed scalar expressions, shared by the program IR and the tile IR.
//
// Nodes are immutable and hash-consed: two expressions are equal exactly when they are the same
// node. Nothing is implicit. The operands of arithmetic have the node's own type, which is f64,
// f32, i64 or i32; any other change of type is a `cast`. Indices and sizes are i64.
#pragma once

#include <kiln/dtype.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace kiln::ir {

enum class Op : std::uint8_t {
  // Leaves. `value` is the constant (a float as the bits of a double), or a number.
  constant,
  size,
  index,
  /// Inside a combiner of n components: 0..n-1 is the earlier state, n..2n-1 the later one.
  state,

  /// Tensor number `value` at the operands.
  read,
  /// Rounds to nearest even between floats, saturates toward zero from float to integer (NaN
  /// gives 0), wraps between integers, and is `!= 0` to bool.
  cast,
  /// (bool, a, b). a and b have the node's type, which may be narrow. Guards the reads in both.
  where,

  // Arithmetic. Integers wrap; `div` floors, `mod` takes the divisor's sign, and both give 0 for
  // an integer divisor of 0. max(a, b) is `a > b || isnan(a) ? a : b`, and min is its mirror.
  neg,
  abs,
  add,
  sub,
  mul,
  div,
  mod,
  min,
  max,
  // Integers only. Both operands of a shift have the node's type; the count is modulo its width.
  shift_left,
  shift_right,
  bit_and,
  bit_or,
  bit_xor,
  bit_not,
  // Two operands of one arithmetic type give a bool. `>` and `>=` swap their operands.
  less,
  less_equal,
  equal,
  not_equal,
  // On bools. `logical_and` and `logical_or` guard the reads of their second operand.
  logical_and,
  logical_or,
  logical_not,
  // Floats only.
  floor,
  ceil,
  round,
  sqrt,
  exp,
  exp2,
  expm1,
  log,
  log2,
  log1p,
  pow,
  sin,
  cos,
  tanh,
  erf,

  // In the program IR only.
  /// (element, index...) with `value` a Reduction. The indices are bound inside the element.
  reduce,
  /// The user's own combiner: (tuple of indices, tuple of elements, tuple of initial values,
  /// tuple of combined values), with `value` a fold_value(). Only `component` uses it. The initial
  /// values need not be an identity and may use the free indices; the combined values use only
  /// `state`, constants and sizes. Each component has an arithmetic type or bool.
  fold,
  tuple,
  /// Component number `value` of a fold.
  component,

  /// (a, b, c), floats only: a * b + c, rounded once. A fingerprint holds the numbers of the
  /// operations above, so those that programs gain go here.
  fma,

  // In the compiler only.
  /// Component number `value` of the enclosing stage's reduction.
  accumulator,
  /// (condition) or (condition, guard): is the condition. Where it is false and the guard is true,
  /// the call fails with an access outside tensor number `value`.
  require,
  /// (predicate, index...): like `read` where the predicate holds. Elsewhere it touches no memory,
  /// and its value must not matter.
  load,
  /// (read of a running reduction): what that read gave before the current block of its axis.
  previous,
  /// Two i32 that fit 16 bits, or four that fit 8, side by side in one. The first is lowest.
  pair,
  /// Sums the products of two pairs' `value` parts. All are signed but the first pair's, if four.
  dot,
  /// A stride of an argument that is not dense: `value` is its place in the kernel's list.
  stride,
};

/// The element has the result's type, except that argmax and argmin take any arithmetic type and
/// give i64. `cumsum` has one index, which stays free.
enum class ReductionKind : std::uint8_t {
  sum,
  prod,
  max,
  min,
  any,
  all,
  argmax,
  argmin,
  cumsum,
  /// A sum whose bits depend on its terms and the target alone, and on no schedule.
  reproducible_sum,
};

/// A scan has one index, which stays free, and is inclusive. A backward scan visits the last
/// position first, so its "earlier" state comes from the higher positions.
enum class FoldKind : std::uint8_t { reduce, scan_forward, scan_backward };

/// The `value` of a fold: its kind, and whether the user has marked its combiner as associative.
constexpr std::int64_t fold_value(FoldKind kind, bool marked) {
  return static_cast<std::int64_t>(kind) + (marked ? 4 : 0);
}
constexpr FoldKind fold_kind(std::int64_t value) { return static_cast<FoldKind>(value % 4); }
constexpr bool is_marked_associative(std::int64_t value) { return value >= 4; }

/// Whether it computes one value from those of its operands, as a cast, a `where` or a sum does.
constexpr bool is_elementwise(Op op) { return (op >= Op::cast && op <= Op::erf) || op == Op::fma; }
constexpr bool is_comparison(Op op) { return op >= Op::less && op <= Op::not_equal; }

struct Node;

/// A handle to a node, or to nothing when default-constructed.
class Expr {
 public:
  Expr() = default;
  explicit Expr(std::shared_ptr<const Node> node) : node_(std::move(node)) {}

  const Node* operator->() const { return node_.get(); }
  [[nodiscard]] const Node* get() const { return node_.get(); }
  const Expr& operator[](std::size_t operand) const;
  explicit operator bool() const { return node_ != nullptr; }
  bool operator==(const Expr&) const = default;

 private:
  std::shared_ptr<const Node> node_;
};

struct Node {
  Op op;
  DType type;
  std::int64_t value;
  std::vector<Expr> operands;
  /// Depends on structure alone, so it orders nodes the same way in every process.
  std::uint64_t hash;
  /// The longest path to a leaf.
  int height;
  /// One bit for each Op that occurs in this expression.
  std::uint64_t ops;
  /// Bit n % 64 for each index n that occurs in it, and the highest such n (or -1).
  std::uint64_t indices;
  int last_index;
};

inline const Expr& Expr::operator[](std::size_t operand) const { return node_->operands[operand]; }

/// The one node with these fields. It checks and simplifies nothing. Safe from any thread.
Expr make(Op op, DType type, std::vector<Expr> operands, std::int64_t value = 0);

Expr integer(std::int64_t value, DType type = i64);
/// `value` must be exact in `type`, except that it is rounded for f32.
Expr real(double value, DType type);
Expr truth(bool value);
Expr size(int number);
Expr index(int number);

/// The value of an integer or bool constant, and of a float constant.
std::optional<std::int64_t> as_integer(const Expr& expr);
std::optional<double> as_real(const Expr& expr);

inline bool contains(const Expr& expr, Op op) {
  return ((expr->ops >> static_cast<int>(op)) & 1) != 0;
}

std::string_view name_of(Op op);

/// Calls `visit` once for each distinct node, operands first.
void for_each_node(std::span<const Expr> roots, const std::function<void(const Expr&)>& visit);
void for_each_node(const Expr& root, const std::function<void(const Expr&)>& visit);

}  // namespace kiln::ir

template <>
struct std::hash<kiln::ir::Expr> {
  std::size_t operator()(const kiln::ir::Expr& expr) const noexcept { return expr->hash; }
};
