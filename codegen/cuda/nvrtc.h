// NVIDIA's run-time compiler, loaded when it is first needed. It needs no GPU.
#pragma once

#include <string>

namespace kiln::cuda {

struct Binary {
  std::string cubin;
  /// For a GPU that cannot run the CUBIN.
  std::string ptx;
  /// With ptxas's account of each kernel.
  std::string log = {};
};

/// For the newest architecture that NVRTC knows, up to `capability`. Source that does not compile
/// is an ErrorCode::internal. Safe from any thread. Code that is `exclusive` may use instructions
/// that later chips lack, as for sm_90a.
Binary compile_source(const std::string& source, int capability, bool exclusive = false);

/// The absolute path of the library that is loaded.
std::string nvrtc_file();

/// Such as "13.0". This and the above throw ErrorCode::device if there is no NVRTC.
std::string nvrtc_version();

}  // namespace kiln::cuda
