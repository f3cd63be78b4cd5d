#include "python/core/options.h"

#include <nanobind/stl/string.h>

#include <algorithm>

#include "jit/cache_modes.h"
#include "python/core/expressions.h"

namespace kiln::python {

Sizes to_sizes(nb::handle sizes) {
  if (sizes.is_none()) return {};
  if (!nb::hasattr(sizes, "items")) {
    refuse_argument("sizes are a " + class_name(sizes) + ", but must be a dict such as {'M': 512}");
  }
  Sizes values;
  for (const nb::handle item : sizes.attr("items")()) {
    const nb::object key = item[0];
    const nb::object value = item[1];
    std::string name;
    if (nb::isinstance<SizeExpr>(key)) {
      name = nb::cast<const SizeExpr&>(key).size.name();
    } else if (!nb::try_cast(key, name)) {
      refuse_argument("a size is named by a Size or a str, not by a " + class_name(key));
    }
    std::int64_t number = 0;
    if (PyIndex_Check(value.ptr()) == 0 || !nb::try_cast(value, number)) {
      refuse_argument("size " + name + " is " + nb::repr(value).c_str() +
                      ", but must be an integer of 64 bits");
    }
    values.emplace_back(std::move(name), number);
  }
  return values;
}

std::string to_path(nb::handle path) {
  PyObject* bytes = nullptr;
  const nb::object text = call_python(nb::module_::import_("os").attr("fspath"), {path});
  if (PyUnicode_FSConverter(text.ptr(), &bytes) == 0) nb::raise_python_error();
  return nb::steal<nb::bytes>(bytes).c_str();
}

CacheOptions to_cache(nb::handle cache) {
  if (cache.is_none()) return {};
  if (nb::isinstance<CacheOptions>(cache)) return nb::cast<CacheOptions>(cache);
  const std::string path = to_path(cache);
  if (nb::isinstance<nb::str>(cache) && std::ranges::count(jit::kCacheModes, path) > 0) {
    refuse_argument("a str for `cache` is a path. Write kiln.CacheOptions(mode='" + path +
                    "') for the mode, or './" + path + "' for a file");
  }
  return {.path = path};
}

TensorName to_tensor_name(nb::handle tensor) {
  if (nb::isinstance<Tensor>(tensor)) return {nb::cast<const Tensor&>(tensor), caller()};
  if (nb::isinstance<nb::str>(tensor)) return {nb::cast<std::string>(tensor), caller()};
  nb::raise_type_error("a tensor is named by a Tensor or a str, not by a %s",
                       class_name(tensor).c_str());
}

Schedule to_schedule(nb::handle schedule) {
  if (schedule.is_none()) return {};
  if (nb::isinstance<Schedule>(schedule)) return nb::cast<Schedule>(schedule);
  if (nb::isinstance<nb::str>(schedule)) return parse_schedule(nb::cast<std::string>(schedule));
  nb::raise_type_error("a schedule is a Schedule or its text, not a %s",
                       class_name(schedule).c_str());
}

}  // namespace kiln::python
