// The options that several functions share, as Python code writes them.
#pragma once

#include <kiln/kernel.h>
#include <kiln/schedule.h>

#include <string>

#include "python/core/binding.h"

namespace kiln::python {

/// `{"M": 512}` or `{M: 512}`. None is empty.
using SizesLike = Hinted<"kiln._protocols.Sizes">;
Sizes to_sizes(nb::handle sizes);

using PathLike = Hinted<"str | os.PathLike[str]">;

std::string to_path(nb::handle path);

/// None is the user's cache.
using CacheLike = Hinted<"kiln._core.CacheOptions | str | os.PathLike[str]">;
CacheOptions to_cache(nb::handle cache);

using TensorNameLike = Hinted<"kiln._core.Tensor | str">;
using TensorNames = Hinted<"collections.abc.Sequence[kiln._core.Tensor | str]">;
TensorName to_tensor_name(nb::handle tensor);

/// A Schedule, or its text. None leaves everything open.
using ScheduleLike = Hinted<"kiln._core.Schedule | str">;
Schedule to_schedule(nb::handle schedule);

}  // namespace kiln::python
