// The surface syntax: a program as the user wrote it, in C++ or in text.
//
// Both fronts build it through the checked constructors of dsl/syntax/build.h. It keeps names,
// composite functions and literals that have no type yet, so it prints back as it was written. A
// Program elaborates it into the IR.
#pragma once

#include <kiln/program.h>
#include <kiln/tensor_name.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "dsl/syntax/functions.h"
#include "ir/program.h"

namespace kiln::ast {

/// The longest path in one expression, which bounds the recursion of every later pass.
inline constexpr int kMaxDepth = 1000;

struct FactSet;
struct Iteration;
struct Loop;
struct Node;
struct Tensor;
using LoopPtr = std::shared_ptr<const Loop>;
using NodePtr = std::shared_ptr<const Node>;
using Nodes = std::vector<NodePtr>;
using TensorPtr = std::shared_ptr<Tensor>;

struct Index {
  std::string name;
  NodePtr extent;
  /// It is a loop's own, and nothing else binds it. See Loop::step.
  bool is_step = false;
};
using IndexPtr = std::shared_ptr<const Index>;

enum class Kind : std::uint8_t {
  literal,    ///< `integer` (a bool too) or `real`, by `type`.
  size,       ///< `name`, `declared`, `facts`
  index,      ///< `indices[0]`
  state,      ///< Number `integer` of a combiner's parameters, as in ir::Op::state.
  read,       ///< `tensor` at the operands.
  cast,       ///< To `type`.
  call,       ///< `function`
  reduction,  ///< `reduction` over `indices`.
  /// A reduction or `scan` over `indices` with the user's own combiner: n elements, n initial
  /// values and n combined values.
  custom_reduce,
  component,  ///< Number `integer` of a custom reduction.
};

struct Node {
  Kind kind = Kind::literal;
  /// If `weak`, only the type that it has when it meets no other.
  DType type = i32;
  Nodes operands = {};

  std::int64_t integer = 0;
  double real = 0;
  Function function = Function::add;
  ir::ReductionKind reduction = ir::ReductionKind::sum;
  ir::ScanKind scan = ir::ScanKind::none;
  /// Whether the user has marked a custom reduction's combiner as associative.
  bool associative = false;
  /// A size's.
  std::string name = {};
  std::optional<std::int64_t> declared = {};
  std::shared_ptr<FactSet> facts = {};
  TensorPtr tensor = {};
  std::vector<IndexPtr> indices = {};
  /// A custom reduction's, one for each component.
  std::vector<DType> state_types = {};
  /// The type in which a comparison, or the element of an argmax, is computed.
  DType operand_type = i32;

  /// An integer made of literals, or a float that no float input or cast has given a width: it is
  /// computed in the type of what it meets.
  bool weak = false;
  /// A literal, or a `where` that chooses among literals.
  bool only_literals = false;
  /// Integer arithmetic on sizes, as an extent must be.
  bool size_arithmetic = false;
  /// The range of 0 and the literals in a weak integer.
  std::int64_t lowest = 0;
  std::uint64_t highest = 0;
  /// The combiner whose parameters it uses, or 0.
  std::uint64_t combiner = 0;
  /// In the order of their first mention.
  std::vector<IndexPtr> free_indices = {};
  int depth = 0;
};

/// The type of which an integer literal's `integer` is a value: u64 from 2^63 on, and else i64.
inline DType literal_type(const Node& literal) {
  return literal.integer < 0 && literal.highest > 0 ? u64 : i64;
}

/// Filled in once by its definition. Only its name changes after that.
struct Tensor {
  std::string name;
  std::uint64_t identity = 0;
  bool internal = false;
  bool recompute = false;
  bool defined = false;
  std::string place;

  ir::TensorKind kind = ir::TensorKind::input;
  DType type = f32;
  /// A float with no width of its own. Its `type` is f32, but it may be read as an f64 too.
  bool weak = false;
  Nodes shape;
  bool constant = false;
  /// As in ir::TensorInfo.
  std::shared_ptr<const Array> values;
  std::vector<IndexPtr> indices;
  NodePtr value;
  ir::ScatterKind scatter = ir::ScatterKind::assign;
  TensorPtr base;
  Nodes position;

  /// The distinct tensors that it reads, its base first.
  std::vector<TensorPtr> sources;

  /// The loops that it belongs to, outermost first: for reasons of its own, and with those of its
  /// sources too. See dsl/syntax/loops.h.
  std::vector<LoopPtr> own_loops;
  std::vector<LoopPtr> loops;
  /// For a `last` tensor: the loop that gives it, and which of the carried tensors it is.
  std::shared_ptr<const Iteration> iteration;
  std::size_t slot = 0;
  /// It stands for literals that have no type yet, in a body that is built to learn that type.
  bool provisional = false;
};

/// The numbers in the IR of one definition's indices.
using IndexNumbers = std::unordered_map<const Index*, int>;

struct Program {
  ir::Program ir;
  /// These two have an entry for each of `ir.tensors`. A weak tensor that is read at both widths is
  /// there twice in a row, first as an f32.
  std::vector<TensorPtr> tensors;
  std::vector<IndexNumbers> index_numbers;
  /// One for each of `ir.sizes`, and for each of `ir.facts`.
  Nodes sizes;
  Nodes facts;

  std::vector<Parameter> inputs;
  std::vector<Parameter> outputs;
  std::vector<std::string> size_names;
};

/// Calls `visit` once for each distinct node, operands first. It does not enter tensors or extents.
void for_each_node(std::span<const NodePtr> roots,
                   const std::function<void(const NodePtr&)>& visit);

/// A definition's own expressions: a scatter's position, then the value.
Nodes expressions_of(const Tensor& tensor);

/// The types in which a tensor may be computed: its own, and then f64 if it is weak.
inline std::vector<DType> types_of(const Tensor& tensor) {
  return tensor.weak ? std::vector{f32, f64} : std::vector{tensor.type};
}

/// To and from the public handles. One that has been moved from is an error.
struct Handles {
  static const NodePtr& of(const Expr& expr);
  static Nodes of(const std::vector<Expr>& list);
  static const TensorPtr& of(const kiln::Tensor& tensor);
  static const std::shared_ptr<const Program>& of(const kiln::Program& program);

  static const std::string& name_of(const TensorName& tensor) { return tensor.name_; }
  /// 0 if it was made from text.
  static std::uint64_t identity_of(const TensorName& tensor) { return tensor.identity_; }

  static Expr wrap(NodePtr node) { return Expr(std::move(node)); }
  static std::vector<Expr> wrap(const Nodes& nodes);
  static kiln::Tensor wrap(TensorPtr tensor) { return kiln::Tensor(std::move(tensor)); }
  static kiln::Program wrap(std::shared_ptr<const Program> program) {
    return kiln::Program(std::move(program));
  }
};

}  // namespace kiln::ast
