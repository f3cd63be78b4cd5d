// The helpers of kernels that use mbarriers, TMA and wgmma.
#pragma once

#include <string>
#include <string_view>

namespace kiln::cuda::codegen {

/// The definitions that `kernels` need. They in turn need the common prelude.
std::string hopper_prelude_for(std::string_view kernels);

}  // namespace kiln::cuda::codegen
