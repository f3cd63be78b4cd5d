// Typed scalar expressions, shared by the program IR and the tile IR.
//
// Nodes are immutable and hash-consed: two expressions are equal exactly when they are the same
// node. Nothing is implicit. The operands of arithmetic have the node's own type, which is f64,
// f32, i64, i32, u64 or u32; any other change of type is a `cast`. Indices and sizes are i64.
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

#include "ir/op.h"

namespace kiln::ir {

/// The element has the result's type, except that argmax, argmin and argsort take any arithmetic
/// type and give i64. `cumsum` has one index, which stays free.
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
  /// The element of a given rank in rising order, and its position. The first index is the rank,
  /// and stays free. The elements run along the last, which may be the same one; if it is not, they
  /// do not use the first. Equal elements keep their order, -0 equals 0, and NaN is greatest. A
  /// rank that no element has gives 0, and the position -1.
  sort,
  argsort,
};

constexpr bool is_sort(ReductionKind kind) {
  return kind == ReductionKind::sort || kind == ReductionKind::argsort;
}
/// Whether the reduction's first index stays free.
constexpr bool keeps_first_index(ReductionKind kind) {
  return kind == ReductionKind::cumsum || is_sort(kind);
}
/// Whether it gives a position, and not a value of its element's type.
constexpr bool gives_position(ReductionKind kind) {
  return kind == ReductionKind::argmax || kind == ReductionKind::argmin ||
         kind == ReductionKind::argsort;
}

/// Whether an Op::custom_reduce is a scan. A scan has one index, which stays free, and is
/// inclusive. A backward scan visits the last position first, so its "earlier" state comes from the
/// higher positions.
enum class ScanKind : std::uint8_t { none, forward, backward };

/// The `value` of an Op::custom_reduce: its ScanKind, and whether the user has marked its combiner
/// as associative.
constexpr std::int64_t custom_reduce_value(ScanKind kind, bool marked) {
  return static_cast<std::int64_t>(kind) + (marked ? 4 : 0);
}
constexpr ScanKind scan_kind(std::int64_t value) { return static_cast<ScanKind>(value % 4); }
constexpr bool is_marked_associative(std::int64_t value) { return (value & 4) != 0; }
/// The `value` of an Op::custom_reduce that stands for a loop, and so is never regrouped.
inline constexpr std::int64_t kLoopFold = 8;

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
  /// The operations that occur in this expression.
  OpSet ops;
  /// Bit n % 64 for each index n that occurs in it, and the highest such n (or -1).
  std::uint64_t indices;
  int last_index;
};

inline const Expr& Expr::operator[](std::size_t operand) const { return node_->operands[operand]; }

/// The one node with these fields. It checks and simplifies nothing. Safe from any thread.
Expr make(Op op, DType type, std::vector<Expr> operands, std::int64_t value = 0);

/// A u64 is given by its bits, here and wherever an integer of any type is an std::int64_t.
Expr integer(std::int64_t value, DType type = i64);
/// `value` must be exact in `type`, except that it is rounded for f32.
Expr real(double value, DType type);
Expr truth(bool value);
Expr size(int number);
Expr index(int number);

/// The value of an integer or bool constant, and of a float constant.
std::optional<std::int64_t> as_integer(const Expr& expr);
std::optional<double> as_real(const Expr& expr);

inline bool contains(const Expr& expr, Op op) { return expr->ops.contains(op); }
inline bool contains(const Expr& expr, OpClass op_class) { return expr->ops.contains(op_class); }

/// Calls `visit` once for each distinct node, operands first.
void for_each_node(std::span<const Expr> roots, const std::function<void(const Expr&)>& visit);
void for_each_node(const Expr& root, const std::function<void(const Expr&)>& visit);

}  // namespace kiln::ir

template <>
struct std::hash<kiln::ir::Expr> {
  std::size_t operator()(const kiln::ir::Expr& expr) const noexcept { return expr->hash; }
};
