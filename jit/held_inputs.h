// The inputs whose values a program holds, which a kernel adds to its caller's.
#pragma once

#include <kiln/buffer.h>
#include <kiln/device_array.h>

#include <mutex>
#include <span>
#include <vector>

#include "runtime/signature.h"

namespace kiln::jit {

/// Safe from any thread. Each function throws ErrorCode::argument unless there are as many buffers
/// as the caller has to give.
class HeldInputs {
 public:
  /// The signature must outlive it.
  explicit HeldInputs(const runtime::Signature& signature) : signature_(&signature) {}

  /// Whether they are all of the program's constant inputs.
  [[nodiscard]] bool are_all_constants() const;

  /// All the constant inputs. Copies on a device go into `copies`, since binding needs them once.
  [[nodiscard]] std::vector<Buffer> after_constants(std::span<const Buffer> constants,
                                                    std::vector<DeviceArray>& copies) const;
  /// All the inputs, for a call of a kernel that is not bound. It keeps copies on a device.
  [[nodiscard]] std::vector<Buffer> after_inputs(std::span<const Buffer> inputs) const;

 private:
  [[nodiscard]] std::vector<DeviceArray> copy_to_device() const;
  [[nodiscard]] std::vector<Buffer> after(std::span<const Buffer> given,
                                          const std::vector<DeviceArray>& copies) const;

  const runtime::Signature* signature_;
  mutable std::mutex mutex_;
  mutable std::vector<DeviceArray> copies_;
};

}  // namespace kiln::jit
