// A tensor's name is all of it that can change once it is defined. This lock lets work read a graph
// of tensors without the GIL, while another thread may rename one.
#pragma once

#include <shared_mutex>

#include "python/core/binding.h"

namespace kiln::python {

/// Held exclusively to rename a tensor.
std::shared_mutex& names_lock();

template <typename Work>
auto reading_tensors(const Work& work) {
  const Unlocked unlocked;
  const std::shared_lock lock(names_lock());
  return work();
}

}  // namespace kiln::python
