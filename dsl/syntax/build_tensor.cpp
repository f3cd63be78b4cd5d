// The rules for defining a tensor.

#include <kiln/buffer.h>

#include <algorithm>
#include <atomic>

#include "dsl/syntax/build.h"
#include "dsl/syntax/elaborate.h"
#include "dsl/syntax/literal_tensors.h"
#include "dsl/syntax/loops.h"
#include "dsl/syntax/printer.h"
#include "ir/accesses.h"
#include "ir/address_numbers.h"
#include "support/types.h"

namespace kiln::ast {
namespace {

// A tensor owns those that it reads. A work list keeps the end of a long chain off the stack.
void release(Tensor* tensor) {
  thread_local std::vector<Tensor*>* pending = nullptr;
  if (pending != nullptr) return pending->push_back(tensor);
  std::vector<Tensor*> list;
  pending = &list;
  for (delete tensor; !list.empty(); delete tensor) {
    tensor = list.back();
    list.pop_back();
  }
  pending = nullptr;
}

// A definition is made on a copy, so that one which is refused leaves the tensor undefined.
Tensor begin_definition(const Tensor& tensor, ir::TensorKind kind, std::size_t rank,
                        const Place& place) {
  if (tensor.defined) {
    refuse(place, "{} is already {} at {}, and a tensor is defined once", tensor.name,
           tensor.values                          ? "a constant, declared"
           : tensor.kind == ir::TensorKind::input ? "an input, declared"
                                                  : "defined",
           tensor.place);
  }
  if (rank > kMaxRank) {
    fail_at(place, ErrorCode::resource, "{} has {} dimensions, and the limit is {}", tensor.name,
            rank, kMaxRank);
  }
  Tensor draft = tensor;
  draft.defined = true;
  draft.kind = kind;
  draft.place = to_string(place);
  return draft;
}

// Whether the coordinate is inside its dimension, or else is checked only as the kernel runs.
bool needs_no_proof(const Node& coordinate, const Node& extent) {
  if (coordinate.kind == Kind::index) {
    const Node& own = *coordinate.indices.front()->extent;
    const bool is_leaf = own.operands.empty() && own.kind == extent.kind;
    return &own == &extent || (is_leaf && own.integer == extent.integer && own.name == extent.name);
  }
  if (coordinate.kind == Kind::literal) {
    return extent.kind == Kind::literal && coordinate.integer >= 0 &&
           coordinate.integer < extent.integer;
  }
  const bool divides = coordinate.kind == Kind::call && (coordinate.function == Function::div ||
                                                         coordinate.function == Function::mod);
  return coordinate.kind == Kind::read || (divides && !coordinate.free_indices.empty());
}

// Elaborating a definition by itself finds reads that are outside for all sizes, and sizes of one
// name with different values. Most definitions plainly have neither, and are spared it.
class Screening {
 public:
  void note(const NodePtr& node) {
    if (node->kind == Kind::size) note_extent(*node);
    for (const IndexPtr& index : node->indices) note_extent(*index->extent);
    if (node->kind != Kind::read) return;
    for (std::size_t n = 0; n < node->operands.size(); ++n) {
      note_extent(*node->tensor->shape[n]);
      is_plain_ = is_plain_ && needs_no_proof(*node->operands[n], *node->tensor->shape[n]);
    }
  }

  void note_extent(const Node& extent) {
    constexpr int kDeepest = 6;
    is_plain_ = is_plain_ && extent.depth <= kDeepest;
    if (!is_plain_) return;
    for (const NodePtr& operand : extent.operands) note_extent(*operand);
    if (!extent.declared) return;
    const auto known = std::ranges::find(declared_, extent.name, &Node::name);
    if (known == declared_.end()) return declared_.push_back(&extent);
    is_plain_ = is_plain_ && (*known)->declared == extent.declared;
  }

  [[nodiscard]] bool is_plain() const { return is_plain_; }

 private:
  bool is_plain_ = true;
  std::vector<const Node*> declared_;
};

void finish_definition(Tensor& tensor, Tensor draft, const Place& place) {
  const Nodes roots = expressions_of(draft);
  for (const NodePtr& root : roots) check_outside_combiner(*root, place);

  AddressNumbers seen;
  const auto depend_on = [&](const TensorPtr& source) {
    if (source && seen.add(source.get())) draft.sources.push_back(source);
  };
  depend_on(draft.base);
  Screening screening;
  for (const NodePtr& extent : draft.shape) screening.note_extent(*extent);
  for_each_node(roots, [&](const NodePtr& node) {
    depend_on(node->tensor);
    screening.note(node);
  });

  if (draft.value) {
    find_loops(draft, place);
    draft.provisional = is_literals(*draft.value) &&
                        (draft.base ? draft.base->provisional
                                    : std::ranges::any_of(draft.sources, &Tensor::provisional));
  }

  if (draft.base || !screening.is_plain()) {
    Elaborator alone(place);
    for (const TensorPtr& source : draft.sources) alone.declare(*source);
    alone.define(draft, draft.type);
    if (!is_never_run()) ir::check_provable_accesses(alone.program());
  }
  tensor = std::move(draft);
}

}  // namespace

void check_defined(const Tensor& tensor, const Place& place) {
  if (tensor.defined) return;
  refuse(place, "{} is used before it is defined; for a recurrence, use scan or iterate",
         tensor.name);
}

void check_extent(const NodePtr& extent, std::string_view owner, const Place& place) {
  for (const IndexPtr& index : extent->free_indices) {
    if (loop_counted_by(index) == nullptr) continue;
    refuse(place,
           "the extent of {0} cannot depend on {1}, since shapes are the same in every step; take "
           "the largest, and mask with where, or for a window that moves write W(k) = X({1} + k)",
           owner, index->name);
  }
  if (!extent->size_arithmetic) {
    refuse(place, "the extent of {} must be integer arithmetic on sizes, not {}", owner,
           describe(extent));
  }
  if (extent->kind == Kind::size ||
      (extent->kind == Kind::literal && extent->integer <= ir::kMaxExtent))
    return;
  const std::optional<std::int64_t> value = ir::as_integer(Elaborator(place).lower(extent, i64));
  if (value > ir::kMaxExtent) {
    fail_at(place, ErrorCode::resource, "the extent of {} is {}, and the limit is {}", owner,
            *value, ir::kMaxExtent);
  }
}

void check_position(const Tensor& tensor, const Nodes& position, const Place& place) {
  check_defined(tensor, place);
  if (position.size() != tensor.shape.size()) {
    refuse(place, "{} is {}, so a position in it has {} {}, not {}", tensor.name, describe(tensor),
           tensor.shape.size(), tensor.shape.size() == 1 ? "part" : "parts", position.size());
  }
  for (const NodePtr& part : position) {
    if (!is_float(part->type)) continue;
    refuse(place, "a position in {} must be an integer, but {} is {}; cast it to i64", tensor.name,
           describe(part), to_string(part->type));
  }
}

std::uint64_t new_identity() {
  static std::atomic<std::uint64_t> count = 0;
  return ++count;
}

TensorPtr make_tensor(std::string name, const Place& place) {
  check_name(name, place);
  TensorPtr tensor(new Tensor, release);
  tensor->name = std::move(name);
  tensor->identity = new_identity();
  return tensor;
}

void define_input(Tensor& tensor, DType type, Nodes shape, const Place& place) {
  Tensor draft = begin_definition(tensor, ir::TensorKind::input, shape.size(), place);
  check_type(type, place);
  for (const NodePtr& extent : shape) check_extent(extent, tensor.name, place);
  draft.type = type;
  draft.shape = std::move(shape);
  finish_definition(tensor, std::move(draft), place);
}

void define_constant(Tensor& tensor, std::shared_ptr<const Array> values, const Place& place) {
  if (!values || (values->data() == nullptr && values->element_count() > 0))
    refuse(place, "the array of values for {} is null, or has been moved from", tensor.name);
  Nodes shape;
  for (const std::int64_t extent : values->shape()) shape.push_back(make_integer(extent));
  define_input(tensor, values->type(), std::move(shape), place);
  tensor.constant = true;
  tensor.values = std::move(values);
}

void define_map(Tensor& tensor, const Nodes& position, const NodePtr& value, const Place& place) {
  Tensor draft = begin_definition(tensor, ir::TensorKind::map, position.size(), place);
  for (const NodePtr& part : position) {
    if (part->kind != Kind::index) {
      refuse(place, "{} must be defined at plain indices, not at {}; to write there, use scatter",
             tensor.name, describe(part));
    }
    const IndexPtr& index = part->indices.front();
    check_not_step(index, "a definition", place);
    if (std::ranges::count(draft.indices, index) > 0) {
      refuse(place, "{} is defined at the index {} twice; for a diagonal, use where", tensor.name,
             index->name);
    }
    draft.indices.push_back(index);
    draft.shape.push_back(index->extent);
  }
  for (const IndexPtr& index : value->free_indices) {
    if (std::ranges::count(draft.indices, index) > 0 || loop_counted_by(index) != nullptr) continue;
    const auto has_its_name = [&](const IndexPtr& other) { return other->name == index->name; };
    refuse(place,
           "the index {0} is unbound in {1}: put it on the left, or reduce over it as in "
           "sum({0}, ...){2}",
           index->name, tensor.name,
           std::ranges::any_of(draft.indices, has_its_name)
               ? ". The Index of that name on the left is another one"
               : "");
  }
  check_literals_fit(*value, value->type, place);
  draft.type = value->type;
  draft.weak = value->weak && is_float(value->type);
  draft.value = with_steps({value}, place).front();
  finish_definition(tensor, std::move(draft), place);
}

Nodes indices_for(const Nodes& shape, const Place& place) {
  Nodes indices;
  for (const NodePtr& extent : shape)
    indices.push_back(make_index(fmt::format("i{}", indices.size()), extent, place));
  return indices;
}

TensorPtr make_map(std::string name, const Nodes& position, const NodePtr& value,
                   const Place& place) {
  TensorPtr tensor = make_tensor(std::move(name), place);
  define_map(*tensor, position, value, place);
  return tensor;
}

void define_scatter(Tensor& tensor, ir::ScatterKind kind, const TensorPtr& base, Nodes position,
                    const NodePtr& value, const Place& place) {
  check_position(*base, position, place);
  // Literals that have no type yet take one that holds the value.
  const DType wide = arithmetic_type(value->type);
  if (base->provisional && !is_float(base->type) && wide != i32) {
    const TensorPtr wider = converted(base, wide, is_float(wide), place);
    return define_scatter(tensor, kind, wider, std::move(position), value, place);
  }
  Tensor draft = begin_definition(tensor, ir::TensorKind::scatter, position.size(), place);
  if (is_float(value->type) && !is_float(base->type)) {
    refuse(place, "{} cannot write a float into {}, which is {}; cast the value first",
           spelling(kind), base->name, to_string(base->type));
  }
  const bool stored_as_is = kind != ir::ScatterKind::add && value->only_literals;
  check_literals_fit(*value, stored_as_is ? base->type : arithmetic_type(base->type), place);
  if (kind != ir::ScatterKind::add && value->weak && value->size_arithmetic) {
    const ir::Expr computed = Elaborator(place).lower(value, i64);
    check_literals_fit(*make_integer(ir::as_integer(computed).value_or(0)), base->type, place);
  }

  draft.type = base->weak && value->type == f64 ? f64 : base->type;
  draft.weak = base->weak && (value->weak || !is_float(value->type));
  draft.shape = base->shape;
  draft.scatter = kind;
  draft.base = base;
  position.push_back(value);
  draft.position = with_steps(std::move(position), place);
  for (const NodePtr& root : draft.position) add_indices(draft.indices, root->free_indices);
  std::erase_if(draft.indices, [](const IndexPtr& index) { return index->is_step; });
  draft.value = draft.position.back();
  draft.position.pop_back();
  finish_definition(tensor, std::move(draft), place);
}

}  // namespace kiln::ast
