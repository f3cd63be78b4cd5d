// The checked constructors of the surface syntax. Every rule of typing and scope is applied here,
// once for C++ and for text. A mistake throws ErrorCode::program, with the given place.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dsl/place.h"
#include "dsl/syntax/ast.h"

namespace kiln::ast {

template <typename... Args>
[[noreturn]] void refuse(const Place& place, fmt::format_string<Args...> format, Args&&... args) {
  fail_at(place, ErrorCode::program, format, std::forward<Args>(args)...);
}

// Expressions.

NodePtr make_integer(std::int64_t value);
NodePtr make_unsigned(std::uint64_t value);
NodePtr make_real(double value);
NodePtr make_truth(bool value);
NodePtr make_size(std::string name, std::optional<std::int64_t> declared, const Place& place);
NodePtr make_index(std::string name, const NodePtr& extent, const Place& place);
NodePtr make_read(const TensorPtr& tensor, Nodes position, const Place& place);
NodePtr make_cast(DType type, const NodePtr& operand, const Place& place);
NodePtr make_call(Function function, Nodes operands, const Place& place);
/// For a function of TypeRule::named. A random number's stream may be left out.
NodePtr make_call(Function function, DType type, Nodes operands, const Place& place);
NodePtr make_reduction(ir::ReductionKind reduction, std::vector<IndexPtr> indices,
                       const NodePtr& element, const Place& place);

using Combiner = std::function<Nodes(const Nodes& earlier, const Nodes& later)>;

/// The components of the result. `combine` is called once.
Nodes make_custom_reduce(ir::ScanKind kind, std::vector<IndexPtr> indices, const Nodes& elements,
                         const Nodes& initial, const Combiner& combine, const Place& place);

// Tensors.

/// Each is greater than all before it.
std::uint64_t new_identity();

/// One that is yet to be defined.
TensorPtr make_tensor(std::string name, const Place& place);

void define_input(Tensor& tensor, DType type, Nodes shape, const Place& place);
void define_constant(Tensor& tensor, std::shared_ptr<const Array> values, const Place& place);
void define_map(Tensor& tensor, const Nodes& position, const NodePtr& value, const Place& place);
void define_scatter(Tensor& tensor, ir::ScatterKind kind, const TensorPtr& base, Nodes position,
                    const NodePtr& value, const Place& place);

/// A new index for each extent.
Nodes indices_for(const Nodes& shape, const Place& place);
/// A new tensor that is defined at `position`.
TensorPtr make_map(std::string name, const Nodes& position, const NodePtr& value,
                   const Place& place);

// Programs.

struct Output {
  TensorPtr tensor;
  /// The input whose storage it reuses, if any.
  TensorPtr in_place;
  Place place;
};

std::shared_ptr<const Program> make_program(const std::vector<TensorPtr>& inputs,
                                            const std::vector<Output>& outputs, const Place& place);

// Checks that several of the above share.

void check_name(std::string_view name, const Place& place);
void check_type(DType type, const Place& place);
void check_defined(const Tensor& tensor, const Place& place);
/// `owner` completes "the extent of ...".
void check_extent(const NodePtr& extent, std::string_view owner, const Place& place);
void check_position(const Tensor& tensor, const Nodes& position, const Place& place);
/// Refuses a weak integer with a literal outside `type`, if that is an integer type.
void check_literals_fit(const Node& node, DType type, const Place& place);
/// Refuses a combiner's parameter that has been carried out of it.
void check_outside_combiner(const Node& node, const Place& place);

/// Whether every literal in a weak integer is in the range of an integer type.
bool literals_fit(const Node& node, DType type);

/// Appends those of `more` that `list` lacks.
void add_indices(std::vector<IndexPtr>& list, const std::vector<IndexPtr>& more);

}  // namespace kiln::ast
