// From expressions to values.
//
// Unrolling and vectorising have been done by substitution before an expression comes here: one
// index stands for the lane, and whatever uses it is a vector. Equal nodes are evaluated once, so
// the points of a register tile share their loads without any further analysis.
#pragma once

#include <unordered_map>

#include "codegen/llvm/frame.h"
#include "ir/algebra/facts.h"

namespace kiln::cpu {

using ir::Expr;

class Evaluator {
 public:
  explicit Evaluator(const Frame& frame) : frame_(frame), builder_(frame.builder()), scopes_(1) {}

  /// Loads what the statements need from the context. Call it where the function starts.
  void prepare(std::span<const tile::Statement> statements, Value worker);

  /// A `load` must have one offset in elements for its position.
  Value operator()(const Expr& expr);
  void bind(const Expr& expr, Value value) { scopes_.back()[expr] = value; }
  /// Forgets afterwards what `body` has evaluated, as any loop or branch must.
  void scoped(const std::function<void()>& body);

  /// Runs `body` as a trip of the innermost loop, in which index `counter` is `value`.
  void in_loop(int counter, Value value, const std::function<void()>& body);

  /// Index `lane` counts `lanes` lanes from here on.
  void use_lanes(int lane, int lanes);
  /// Lets narrower arithmetic stand in where they allow. They must outlive their use here.
  void use_facts(const ir::Facts* facts) { facts_ = facts; }
  [[nodiscard]] bool varies(const Expr& expr) const;

  /// Evaluates now the loads in `roots` that `counter` does not move and that no store changes.
  void hoist(std::span<const Expr> roots, int counter, const std::set<int>& written);
  /// Notes the loads in `roots` that are better made along their rows and transposed.
  void plan_transposes(std::span<const Expr> roots);

  void store(int buffer, const Expr& offset, Value value, const Expr& predicate,
             tile::StoreKind kind);
  void prefetch(int buffer, const Expr& offset);
  Pointer address(int buffer, const Expr& offset);

 private:
  /// An i64 as a part that all lanes share, and the rest.
  struct Split {
    Expr uniform;
    Expr varying;
    /// The rest for each lane, if it depends on nothing else.
    std::vector<std::int64_t> pattern;
  };
  [[nodiscard]] Split split(const Expr& expr) const;

  [[nodiscard]] const Value* find(const Expr& expr) const;
  Value evaluate(const Expr& expr);
  Value offset_exponential(const Expr& expr);
  Value dot_onto(Value sum, const Expr& expr);
  Value consecutive_random_bits(const Expr& expr);
  Value compare_narrow(const Expr& expr);
  Value convert_narrow(const Expr& expr);
  Value low_bits(const Expr& expr);
  [[nodiscard]] bool fits_i32(const Expr& expr) const;
  Value require(const Expr& expr);

  // In access.cpp.
  Value load(const Expr& expr);
  Value load_pattern(Pointer at, DType type, std::span<const std::int64_t> pattern, Value mask);
  Value load_transposed(const Expr& expr, const std::vector<Expr>& columns);
  Value packed_lanes(const Expr& expr);
  Value lane_offsets(const Split& offset);

  const Frame& frame_;
  Builder& builder_;
  std::map<int, Pointer> buffers_;
  std::vector<std::unordered_map<Expr, Value>> scopes_;
  /// For a load that is one column of a transposed block: all of them.
  std::unordered_map<Expr, std::vector<Expr>> transposes_;
  int counter_ = -1;
  int lane_ = -1;
  int lanes_ = 1;
  const ir::Facts* facts_ = nullptr;
};

}  // namespace kiln::cpu
