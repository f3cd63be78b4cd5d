// What code is generated for, and where it can run.
#pragma once

#include <kiln/device.h>

#include <memory>
#include <string>

#include "codegen/backend.h"

namespace kiln::runtime {

struct Target {
  /// The one that was asked for. It need not exist.
  Device device = Device::cpu();
  std::shared_ptr<const codegen::Backend> backend;
  /// The chip's model and the instructions in use: what a tuning result is good for.
  std::string chip;
  /// Why the device cannot run the code. Empty if it can.
  std::string why_unrunnable = {};

  [[nodiscard]] bool runs_here() const { return why_unrunnable.empty(); }

  /// Returns the device, or throws `why_unrunnable` as ErrorCode::device.
  Device require_runnable() const;  // NOLINT(modernize-use-nodiscard)
};

}  // namespace kiln::runtime
