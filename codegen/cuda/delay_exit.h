// NVRTC crashes if exit() destroys its static objects while another thread is in it.
#pragma once

#include <kiln/visibility.h>

namespace kiln::cuda {

/// Lives for each use of NVRTC. It cannot be nested.
class DelayExit {
 public:
  DelayExit();
  ~DelayExit();
  DelayExit(const DelayExit&) = delete;
  DelayExit& operator=(const DelayExit&) = delete;
};

/// Waits for every DelayExit to end. Any that is made later, on another thread, waits for good.
KILN_API void stop_compiling();

}  // namespace kiln::cuda
