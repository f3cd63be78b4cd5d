// Where NVRTC may be installed.
#pragma once

#include <string>
#include <vector>

namespace kiln::cuda {

/// The names to give dlopen, in order of preference.
std::vector<std::string> nvrtc_candidates();

}  // namespace kiln::cuda
