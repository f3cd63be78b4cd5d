// Positions alone name an element. With a slice, `...` or None, a subscript gives a tensor, by the
// rules of NumPy's basic indexing.
#include "python/core/subscripts.h"

#include <kiln/operations.h>

#include "python/core/expressions.h"

namespace kiln::python {
namespace {

using Parts = std::vector<nb::object>;

bool is_slice(nb::handle part) { return PySlice_Check(part.ptr()); }
bool is_ellipsis(nb::handle part) { return part.is(Py_Ellipsis); }
bool takes_an_axis(nb::handle part) { return !part.is_none() && !is_ellipsis(part); }

nb::tuple as_tuple(nb::handle key) {
  return nb::isinstance<nb::tuple>(key) ? nb::borrow<nb::tuple>(key) : nb::make_tuple(key);
}

bool gives_a_tensor(PyObject* key) {
  for (const nb::handle part : as_tuple(key)) {
    if (is_slice(part) || !takes_an_axis(part)) return true;
  }
  return false;
}

bool gives_an_element(PyObject* key) { return !gives_a_tensor(key); }

/// With `:` for each axis that `...` stands for. It is implied at the end.
Parts spelled_out(const Tensor& x, nb::handle key) {
  Parts parts;
  for (const nb::handle part : as_tuple(key)) parts.push_back(nb::borrow(part));
  if (std::ranges::count_if(parts, is_ellipsis) > 1) {
    refuse_definition("a subscript may have only one `...`");
  }
  const int rank = x.rank(caller());
  const auto taken = std::ranges::count_if(parts, takes_an_axis);
  if (taken > rank) {
    refuse_definition("the subscript has " + std::to_string(taken) + " axes, but " + x.name() +
                      " has " + std::to_string(rank));
  }
  auto gap = std::ranges::find_if(parts, is_ellipsis);
  if (gap != parts.end()) gap = parts.erase(gap);
  parts.insert(gap, rank - taken, nb::slice(nb::none(), nb::none(), nb::none()));
  return parts;
}

Slice to_slice(nb::handle part) {
  const nb::object step = part.attr("step");
  std::int64_t stride = 1;
  if (!step.is_none() && !nb::try_cast(step, stride)) {
    refuse_definition("the step of a slice must be an integer, not a " + class_name(step));
  }
  return {to_optional_expr(part.attr("start")), to_optional_expr(part.attr("stop")), stride};
}

/// A negative integer counts from the end.
Expr to_position(nb::handle part, const Expr& extent) {
  if (PyBool_Check(part.ptr())) refuse_definition("a subscript cannot be True or False");
  const Expr position = to_expr(part);
  const bool from_end = PyIndex_Check(part.ptr()) != 0 && nb::cast<std::int64_t>(part) < 0;
  return from_end ? Operand(extent, caller()) + position : position;
}

/// `x` less the axes at which `parts` has a position, with an axis of extent 1 for each None.
Tensor with_axes_of(const Tensor& x, const Parts& parts) {
  const Shape shape = x.shape(caller());
  std::vector<Expr> indices;
  std::vector<Expr> position;
  const auto add_index = [&](const Expr& extent) {
    return indices.emplace_back(Index("i" + std::to_string(indices.size()), extent, caller()));
  };
  for (const nb::handle part : parts) {
    if (part.is_none()) {
      add_index(1);
    } else {
      const Expr& extent = shape[position.size()];
      position.push_back(is_slice(part) ? add_index(extent) : to_position(part, extent));
    }
  }
  const Tensor result("Slice", caller());
  result(indices, caller()) = x(position, caller());
  return result;
}

Tensor part_of(const Tensor& x, nb::handle key) {
  const Parts parts = spelled_out(x, key);
  std::vector<Slice> slices;
  for (const nb::handle part : parts) {
    if (takes_an_axis(part)) slices.push_back(is_slice(part) ? to_slice(part) : Slice());
  }
  const Tensor sliced = slice(x, slices, caller());
  return std::ranges::all_of(parts, is_slice) ? sliced : with_axes_of(sliced, parts);
}

Element element_of(const Tensor& x, nb::handle position) {
  return x(converted(as_tuple(position), to_expr), caller());
}

Expr read_of(const Tensor& x, nb::handle key) {
  const nb::tuple parts = as_tuple(key);
  const auto is_negative = [](nb::handle part) {
    return PyLong_Check(part.ptr()) && part < nb::int_(0);
  };
  if (const int rank = x.rank(caller()); std::ssize(parts) < rank) {
    refuse_definition(x.name() + " has " + std::to_string(rank) + " axes, but the position has " +
                      std::to_string(parts.size()) +
                      "; to take all of the others, end the subscript with `...`");
  }
  std::vector<Expr> position = converted(parts, to_expr);
  for (std::size_t n = 0; n < position.size(); ++n) {
    if (is_negative(parts[n]) && std::ssize(position) == x.rank(caller()))
      position[n] = to_position(parts[n], x.shape(caller())[n]);
  }
  return x(position, caller());
}

}  // namespace

void bind_subscripts(nb::class_<Tensor>& tensor) {
  using Position =
      Hinted<"kiln._core.Expr | int | tuple[kiln._core.Expr | int, ...]", gives_an_element>;
  using Subscript = Hinted<"kiln._protocols.Subscript", gives_a_tensor>;
  // A type checker takes the first overload that fits, and a Position is also a Subscript.
  tensor
      .def("__getitem__",
           [](const Tensor& self, const Position& position) -> Expr {
             return read_of(self, position);
           })
      .def(
          "__getitem__",
          [](const Tensor& self, const Subscript& subscript) { return part_of(self, subscript); },
          nb::arg().none(),
          "`X[i, j]`, with a position for each axis, reads one element. A subscript with a slice, "
          "`...` or `None` gives a tensor, as in NumPy.")
      .def(
          "__setitem__",
          [](const Tensor& self, const Position& position, const ExprLike& value) {
            element_of(self, position) = Operand(to_expr(value), caller());
          },
          "Defines the tensor. The subscript is distinct indices, whose extents become its shape.");
}

}  // namespace kiln::python
