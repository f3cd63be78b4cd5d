// What an Explanation holds.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "jit/cuda/usage.h"
#include "jit/records.h"
#include "jit/request.h"

namespace kiln::jit {

struct Findings {
  Request request;
  Selection selection;
  std::shared_ptr<const tile::Module> module;
  std::optional<std::size_t> workspace_bytes;
  /// These two are for a GPU only.
  std::optional<cuda::Object> object;
  std::vector<cuda::Usage> usage;
};

}  // namespace kiln::jit
