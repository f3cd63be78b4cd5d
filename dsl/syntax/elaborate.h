// From the surface syntax to the IR: weak values get their types, conversions become casts,
// composite functions are expanded, and everything is numbered in the order in which it is met.
#pragma once

#include <map>
#include <string>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

#include "dsl/place.h"
#include "dsl/syntax/ast.h"
#include "dsl/syntax/facts.h"
#include "dsl/syntax/unique_names.h"

namespace kiln::ast {

/// Whether `relu`, `sigmoid` and the like are expanded when their operands are floats. One that is
/// kept is an Op::tuple of its operands, whose `value` is the Function. Only gradients use those.
enum class Composites : std::uint8_t { expand, keep };

class Elaborator {
 public:
  /// `place` is blamed if two sizes of one name are declared with different values.
  explicit Elaborator(const Place& place, Composites composites = Composites::expand)
      : place_(place), composites_(composites) {}

  /// Adds a tensor as if it were an input, at both widths if it is weak.
  void declare(const Tensor& tensor);
  /// Adds a tensor, after all of its sources. `type` is its own, or f64 if it is weak.
  IndexNumbers define(const Tensor& tensor, DType type);
  /// `node`, converted to `type`.
  ir::Expr lower(const NodePtr& node, DType type);

  /// Adds the facts of the sizes that it has met, with the other sizes that those mention. Returns
  /// their conditions, in the order of their declarations.
  Nodes add_facts();
  /// Returns false for one that it has already, or that is true and mentions no size.
  bool add_fact(const Fact& fact);
  /// A size by its number, with its declared value and its facts.
  [[nodiscard]] NodePtr size_node(std::size_t number) const;

  [[nodiscard]] int number_of(const Tensor& tensor, DType type) const {
    return tensors_.at({&tensor, type});
  }
  /// Its names may clash, and it has no arguments yet.
  [[nodiscard]] const ir::Program& program() const { return program_; }
  /// The same, for good: only number_of() may be called afterwards.
  ir::Program take_program() { return std::move(program_); }

 private:
  /// A node, the type in which it is computed, and whether it is in the combiner of a weak custom
  /// reduction that is computed in f64.
  using Typed = std::tuple<NodePtr, DType, bool>;

  void declare(const Tensor& tensor, DType type);
  ir::Expr build(const Node& node, DType type, std::vector<ir::Expr> operands);
  ir::Expr build_custom_reduce(const Node& node, const std::vector<ir::Expr>& operands);
  std::vector<ir::Expr> bound_indices(const Node& node);
  int size_number(const Node& size);
  int index_number(const Index& index);

  Place place_;
  Composites composites_;
  ir::Program program_;
  std::map<std::pair<const Tensor*, DType>, int> tensors_;
  std::unordered_map<std::string, int> sizes_;
  /// For each size, the sets of all the nodes with its name.
  std::vector<std::vector<std::shared_ptr<FactSet>>> sets_;
  /// Indices of equal name and extent in different definitions become one.
  std::map<std::pair<std::string, const ir::Node*>, int> indices_;
  /// That of a loop is shared with no other.
  IndexNumbers steps_;

  // Of the present definition.
  IndexNumbers own_indices_;
  UniqueNames own_names_;
  std::map<Typed, ir::Expr> lowered_;
};

}  // namespace kiln::ast
