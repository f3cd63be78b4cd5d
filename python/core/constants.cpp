// Tensors with values.
#include "python/core/constants.h"

#include <kiln/device_array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cmath>

#include "python/core/argument_views.h"
#include "python/core/library.h"

namespace kiln::python {
namespace {

// A float may be rounded, but no value may wrap, lose its fraction or overflow.
void check_conversion(const Buffer& given, const Array& converted, const std::string& name) {
  const Array before = Array::copy_of(given, f64);
  const Array after = Array::copy_of(converted, f64);
  const DType type = converted.type();
  const bool rounds = type == f16 || type == bf16 || type == f32 || type == f64;
  const auto is_kept = [&](double old, double now) {
    return rounds ? std::isfinite(old) == std::isfinite(now) : old == now;
  };
  const auto olds = before.values<double>();
  const auto lost = std::ranges::mismatch(olds, after.values<double>(), is_kept).in1;
  if (lost == olds.end()) return;
  refuse_argument(name + " is " + std::string(to_string(type)) + ", which cannot hold " +
                  nb::repr(nb::float_(*lost)).c_str());
}

std::shared_ptr<const Array> copy_of(nb::handle array, const std::string& name,
                                     std::optional<DType> type = std::nullopt) {
  ArgumentViews views(Device::cpu(), nb::none(), {});
  views.add(array, "constant", name);
  const Buffer& view = views.buffers().front();
  if (view.device() != Device::cpu())
    refuse_argument("the values of " + name + " must be in the host's memory");
  const auto copy = without_gil([&] {
    return std::make_shared<const Array>(Array::copy_of(view, type.value_or(view.type())));
  });
  if (copy->type() != view.type()) check_conversion(view, *copy, name);
  return copy;
}

nb::object array_of(const Array& values) {
  const Library& library = default_library(Device::cpu());
  const nb::object array = library.allocate(Device::cpu(), values.type(), values.shape(), nullptr);
  ArgumentViews views(Device::cpu(), nb::none(), {});
  views.add(array, "the copy", "");
  copy(values, views.buffers().front());
  return library.adopt(array);
}

}  // namespace

std::vector<Constant> to_constants(nb::handle mapping) {
  std::vector<Constant> constants;
  if (mapping.is_none()) return constants;
  if (!nb::hasattr(mapping, "items"))
    refuse_argument("constants must map names to arrays, but is a " + class_name(mapping));
  for (const nb::handle item : mapping.attr("items")()) {
    std::string name;
    if (!nb::try_cast(item[0], name))
      refuse_argument("a constant's name must be a str, not a " + class_name(item[0]));
    constants.push_back({name, copy_of(item[1], name)});
  }
  return constants;
}

nb::list pickled_constants(const Program& program) {
  nb::list states;
  for (const auto& [name, values] : constants_of(program)) {
    const std::vector<std::int64_t> shape(values->shape().begin(), values->shape().end());
    const nb::bytes bits(values->data(), values->element_count() * size_of(values->type()));
    states.append(nb::make_tuple(name, static_cast<int>(values->type()), shape, bits));
  }
  return states;
}

std::vector<Constant> unpickled_constants(nb::handle states) {
  std::vector<Constant> constants;
  for (const nb::handle state : states) {
    const auto type = static_cast<DType>(nb::cast<std::uint8_t>(state[1]));
    const auto bits = nb::cast<nb::bytes>(state[3]);
    const Buffer view(bits.data(), type, nb::cast<std::vector<std::int64_t>>(state[2]));
    if (view.element_count() * size_of(type) != bits.size())
      refuse_argument("the pickle of a Program is damaged");
    constants.push_back({nb::cast<std::string>(state[0]),
                         std::make_shared<const Array>(Array::copy_of(view, type))});
  }
  return constants;
}

void bind_held_values(nb::module_& module) {
  module.def(
      "constant",
      [](const ArrayLike& values, std::string name, std::optional<DType> type) {
        std::shared_ptr<const Array> copy = copy_of(values, name, type);
        return constant(std::move(name), std::move(copy), caller());
      },
      "values"_a, "name"_a = "Constant", nb::kw_only(), "type"_a = nb::none(),
      "A tensor with the shape and a copy of the elements of an array on the host.\n\n"
      "It is none of a program's inputs: kernels take its values from the program. With `type`, "
      "they are rounded to it, and one that it cannot hold is an error.");
  module.def(
      "constants_of",
      [](const Program& program) {
        nb::dict arrays;
        for (const auto& [name, values] : constants_of(program))
          arrays[name.c_str()] = array_of(*values);
        return Hinted<"dict[str, typing.Any]">(arrays);
      },
      "program"_a,
      "Copies of the values of a program's constants, by name, as `parse` takes them.");
}

}  // namespace kiln::python
