// A tensor's name and the facts of its sizes are all of it that can change once it is defined. This
// lock lets work read a graph of tensors without the GIL, while another thread may change those.
#pragma once

#include <shared_mutex>

#include "python/core/binding.h"

namespace kiln::python {

/// Held exclusively to rename a tensor, or to require a fact.
std::shared_mutex& names_lock();

template <typename Work>
auto reading_tensors(const Work& work) {
  const Unlocked unlocked;
  const std::shared_lock lock(names_lock());
  return work();
}

}  // namespace kiln::python
