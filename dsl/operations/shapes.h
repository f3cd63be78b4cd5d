// What the library's operations share: arithmetic on symbolic shapes, axes and broadcasting.
#pragma once

#include <kiln/operations.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "dsl/syntax/library_call.h"

namespace kiln::shapes {

using IndexList = std::vector<Index>;
using Position = std::vector<Expr>;

/// An equal extent in normal form, so that extents do not grow from one operation to the next.
Expr simplified(const Expr& extent);
/// An extent of the same length, without `min` and `max` if it needs none: the lengths of `x[:1]`
/// and `x[1:]` add up to that of `x`.
Expr unclamped(const Expr& extent);
/// How many elements an extent has: it may be negative, and this is not.
Expr length(const Expr& extent);
Expr element_count(const Shape& shape);
std::optional<std::int64_t> constant(const Expr& extent);
bool never_positive(const Expr& extent);
/// Whether two extents are equal for all sizes.
bool same(const Expr& a, const Expr& b);
/// `total / part`, if that is exact for all sizes.
std::optional<Expr> quotient(const Expr& total, const Expr& part);

std::string describe(const Expr& extent);
std::string describe(const Shape& shape);
/// Such as "X: f32[M, K]".
std::string describe(const Tensor& tensor);

/// i0, i1... with these extents.
IndexList indices_for(const Shape& shape);
Position position_of(const IndexList& indices);
Tensor define(const IndexList& indices, const Expr& value);

/// From 0. Refuses an axis that `x` lacks.
std::size_t axis_number(const LibraryCall& call, const Tensor& x, int axis);
void require_rank(const LibraryCall& call, const Tensor& x, int fewest, int most,
                  std::string_view layout);

/// The extent that two broadcast to, if they do.
std::optional<Expr> broadcast(const Expr& a, const Expr& b);
/// Refuses `x` unless it can be read at every position of `shape`.
void require_broadcast(const LibraryCall& call, const Tensor& x, const Shape& shape);
/// `x` at the last parts of `position`, and at 0 along its axes of extent 1.
Expr broadcast_read(const Tensor& x, const Position& position);

bool is_literal_zero(const Expr& scalar);

/// An integer as a float: an f64 if it has 32 bits or more, and otherwise one with no width of its
/// own, since an f32 holds it. A float stays as it is.
Expr as_float(const Expr& value);
/// An integer as a float with no width of its own. A float stays as it is.
Expr as_weak_float(const Expr& value);

/// The value of an integer made of literals, however large, or of a float literal.
std::optional<long double> literal_value(const Expr& scalar);
/// `scalar` as an element of `x`. Refuses one that might wrap, lose a fraction or overflow.
Expr as_element_of(const LibraryCall& call, const Tensor& x, const Expr& scalar);

/// The least or the greatest value of a type.
Expr lowest_value(DType type);
Expr highest_value(DType type);

}  // namespace kiln::shapes
