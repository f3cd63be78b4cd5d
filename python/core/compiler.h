// What compile, explain and tune share.
#pragma once

#include <kiln/device_array.h>
#include <nanobind/stl/string.h>

#include <optional>
#include <vector>

#include "python/core/argument_views.h"
#include "python/core/options.h"

namespace kiln::python {

/// Defines `name(program, device, *, ...)`, whose keywords are the fields of CompileOptions and
/// then `keywords`. `function` gets the program, the device, the options and the values of those.
template <typename Result, typename... More, typename... Keywords>
void define_with_options(nb::module_& module, const char* name,
                         Result (*function)(const Program&, Device, const CompileOptions&, More...),
                         const Keywords&... keywords) {
  const auto wrapper = [function](const Program& program, const DeviceLike& device,
                                  const SizesLike& sizes, const SizesLike& typical_sizes,
                                  const ScheduleLike& schedule, int threads, const CacheLike& cache,
                                  const TensorNames& strided, std::string target, bool tf32,
                                  bool fast_math, int max_variants, More... more) {
    CompileOptions options{.sizes = to_sizes(sizes),
                           .typical_sizes = to_sizes(typical_sizes),
                           .schedule = to_schedule(schedule),
                           .threads = threads,
                           .cache = to_cache(cache),
                           .target = std::move(target),
                           .tf32 = tf32,
                           .fast_math = fast_math,
                           .max_variants = max_variants};
    if (nb::isinstance<nb::str>(strided)) nb::raise_type_error("strided is a list of names");
    for (const nb::handle tensor : strided) options.strided.push_back(to_tensor_name(tensor));
    return function(program, to_device(device), options, more...);
  };
  module.def(name, wrapper, "program"_a, "device"_a = "cpu", nb::kw_only(), "sizes"_a = nb::none(),
             "typical_sizes"_a = nb::none(), "schedule"_a = nb::none(), "threads"_a = 0,
             "cache"_a = nb::none(), "strided"_a = nb::tuple(), "target"_a = "", "tf32"_a = false,
             "fast_math"_a = false, "max_variants"_a = CompileOptions().max_variants, keywords...);
}

using ExamplesLike = Hinted<"collections.abc.Sequence[kiln._protocols.ArrayLike | float]">;

/// Views of a program's example inputs, which are read on the default stream. None gives none.
class Examples {
 public:
  Examples(nb::handle inputs, const Program& program);

  [[nodiscard]] const std::vector<Buffer>& buffers() const { return buffers_; }

 private:
  nb::tuple inputs_;
  ArgumentViews views_;
  std::vector<DeviceArray> scalars_;
  std::vector<Buffer> buffers_;
};

}  // namespace kiln::python
