// A program taken apart for differentiation: one reduction or one scatter to a stage and, outside
// guards, one operation. The gradient's stages are added to the same graph.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "dsl/gradient/terms.h"
#include "ir/polynomial.h"
#include "ir/program.h"

namespace kiln::gradient {

struct Loop;

enum class Kind : std::uint8_t { input, map, reduction, custom_reduce, scatter, loop };

/// What becomes of a map when the graph is a program again.
enum class Keeping : std::uint8_t {
  named,   ///< It stays a tensor.
  part,    ///< It is a piece of an expression, and goes back into a reader if it has only one.
  element  ///< It is a piece of what is reduced, so it may be huge. It goes back into all readers.
};

struct Stage {
  Kind kind = Kind::map;
  DType type = f32;
  std::string name = {};
  /// These five are as in ir::TensorInfo.
  std::uint64_t identity = 0;
  bool internal = true;
  bool recompute = false;
  bool constant = false;
  std::shared_ptr<const Array> values = {};
  std::string place = {};
  Keeping keeping = Keeping::part;

  /// One for each dimension.
  Numbers indices = {};
  /// What a reduction of either kind runs over, or all that a scatter does. That of a scan
  /// is among `indices` too.
  Numbers bound = {};
  /// A map's value, a reduction's element, a custom reduction's component or what a scatter writes.
  Expr value = {};
  ir::ReductionKind reduction = ir::ReductionKind::sum;
  ir::ScatterKind scatter = ir::ScatterKind::assign;
  int base = -1;
  Exprs position = {};
  /// The loop that gives it, and which of its results it is. Its `value` is then a tuple of all
  /// that the loop reads. See loops.h.
  std::shared_ptr<const Loop> loop = {};
  int slot = 0;

  /// Whether it moves with an input that is differentiated.
  bool varies = false;
  /// It has an element for each pair of queries and keys, and is never stored. See pairs.h.
  bool pairwise = false;
  /// They are scores, and a guard keeps some pairs out of the product that their weights go into.
  bool has_excluded_pairs = false;
  /// It is pairwise, and there is a softmax between the scores and the weights.
  bool is_under_softmax = false;
  /// The pairwise stage that it is a copy of, with its dimensions in the same order, or -1.
  int original = -1;

  [[nodiscard]] Exprs expressions() const;
  [[nodiscard]] bool is(ir::ReductionKind which) const {
    const bool is_reproducible = reduction == ir::ReductionKind::reproducible_sum;
    return kind == Kind::reduction &&
           (is_reproducible ? ir::ReductionKind::sum : reduction) == which;
  }
  /// The indices that its expressions may use.
  [[nodiscard]] Numbers scope() const {
    return kind == Kind::scatter ? bound : joined(indices, bound);
  }
};

/// The least and the greatest value, in terms of sizes.
struct Bounds {
  ir::Polynomial low;
  ir::Polynomial high;
};

struct Graph {
  std::vector<ir::SizeInfo> sizes;
  std::vector<ir::SizeFact> facts;
  std::vector<ir::IndexInfo> indices;
  /// Each comes after all that it reads. Adding one moves no other.
  std::deque<Stage> stages;
  /// Those that hold their values are not among them.
  Numbers inputs;
  Numbers outputs;
  /// It is one step of a loop. Its gradients are carried in their arithmetic types, and it must not
  /// pass over all of a tensor of which it reads a part.
  bool is_step = false;
  /// The copies of pairwise stages that have their dimensions in another order. See pairs.h.
  std::map<std::pair<int, Numbers>, int> transposed;
  /// The reciprocals of the totals of softmaxes. See scores.h.
  std::map<int, int> reciprocals;

  [[nodiscard]] int size() const { return static_cast<int>(stages.size()); }
  [[nodiscard]] Expr extent(int index) const { return indices[index].extent; }
  [[nodiscard]] Exprs shape(int stage) const;
  int add_index(std::string name, Expr extent);
  /// Indices like these, which nothing uses yet.
  Numbers fresh_indices(const Numbers& like);

  /// Adds a stage, and reads it at its own indices.
  Expr add(Stage stage);
  /// A map with the name, the place and the keeping of `like`.
  Expr add_map(const Stage& like, Numbers over, const Expr& value);
  /// A reduction, with a dimension for each index that stays free in `element`, in the order that
  /// they have in `like`'s scope.
  Expr add_reduction(const Stage& like, ir::ReductionKind reduction, Numbers bound,
                     const Expr& element);
  /// `base` is a read.
  Expr add_scatter(const Stage& like, ir::ScatterKind kind, const Expr& base, Numbers bound,
                   Exprs position, const Expr& value);

  [[nodiscard]] Expr read(int stage, Exprs position) const;
  [[nodiscard]] Expr read(int stage) const;
  /// The value of the map that `read` reads, at that position.
  [[nodiscard]] Expr definition(const Expr& read) const;

  [[nodiscard]] Numbers sources(int stage) const;
  /// Which stages `roots` need, themselves included, without looking behind those that are `given`.
  [[nodiscard]] std::vector<bool> needed(const Numbers& roots, const Numbers& given = {}) const;
  /// For each stage, those among `live` that read it.
  [[nodiscard]] std::vector<Numbers> readers(const std::vector<bool>& live) const;

  /// Whether a derivative can pass through it to a stage that varies.
  [[nodiscard]] bool varies(const Expr& expr) const;
  /// The multiplication that a term is, or nothing. It may have a guard round it, if a factor is
  /// masked too, as the weights of attention are.
  [[nodiscard]] Expr multiplication_in(const Expr& term) const;
  /// Whether it is a sum of products in which each factor meets many of the other's elements.
  [[nodiscard]] bool is_product(const Stage& stage) const;

  /// These two hold wherever every index in the expression is within its extent.
  [[nodiscard]] std::optional<Bounds> bounds(const Expr& integer) const;
  /// Whether all of its reads are inside their tensors, with no help from a guard.
  [[nodiscard]] bool is_safe(const Expr& expr) const;
  /// What is left to check of `0 <= value < extent`.
  [[nodiscard]] Mask inside(const Expr& value, const Expr& extent) const;
  /// What is left to check of none of them being empty.
  [[nodiscard]] Mask not_empty(const Numbers& over) const;

  /// At the declared sizes, and with a guess for the others.
  [[nodiscard]] double typical_count(const Numbers& over) const;
};

/// Whether a derivative passes through this node to its float operands.
bool is_differentiable(const Expr& node);

/// Whether it is `where(c, a * b, 0)`.
bool is_guarded_product(const Expr& term);

bool is_size_arithmetic(const Expr& expr);

}  // namespace kiln::gradient
