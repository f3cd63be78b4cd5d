// The C header of an exported kernel, which is also its manual.
#pragma once

#include <string>
#include <vector>

#include "export/interface.h"

namespace kiln::exporting {

/// What the header's comments tell.
struct Notes {
  std::string program;
  std::string schedule;
  /// The class of sizes that it has a variant for, if any.
  std::string variant = {};
  std::string target = {};
  bool on_gpu = false;
  /// On a GPU: whether a call waits for its stream at its end, and whether it does in a loop.
  bool waits = false;
  bool has_until = false;
  /// On a GPU: whether a build for sm_90a has kernels that others lack.
  bool uses_wgmma = false;
  /// On the CPU: what the processor must have, and the limit on threads, or 0 for none.
  std::vector<std::string> features = {};
  int threads = 0;
};

std::string header_text(const Interface& interface, const Notes& notes);

}  // namespace kiln::exporting
