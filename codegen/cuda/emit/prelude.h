// The types and helper functions that kernels use, since their source includes no header.
#pragma once

#include <string>
#include <string_view>

namespace kiln::cuda::codegen {

/// The definitions that `kernels` need, and no others.
std::string prelude_for(std::string_view kernels);

}  // namespace kiln::cuda::codegen
