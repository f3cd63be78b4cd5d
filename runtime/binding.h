// What Kernel::bind() keeps of the constant inputs.
#pragma once

#include <kiln/device_array.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "runtime/executable.h"
#include "runtime/sizes.h"

namespace kiln::runtime {

/// What the code and these constant inputs say of the sizes. Throws if they do not fit it.
SizeSolver sizes_of_constants(const Signature& signature, std::span<const Buffer> constants);

/// Packing is safe only with a full set of sizes that has passed the checks of a call. The typical
/// sizes usually complete those of the constants. If they do not fit, packing waits for a call.
class Binding {
 public:
  /// The executable must outlive the binding, but `constants` need not.
  Binding(const Executable& executable, std::span<const Buffer> constants);

  /// LaunchConfig::constants, for a call with these checked sizes. Other bindings may hold some of
  /// the same. Safe from any thread.
  const std::shared_ptr<const PackedConstants>& packed(std::span<const std::int64_t> sizes) const;

 private:
  [[nodiscard]] std::shared_ptr<const PackedConstants> pack(
      std::span<const Buffer> constants, std::span<const std::int64_t> sizes) const;

  const Executable* executable_;
  SizeSolver sizes_;
  mutable std::mutex mutex_;
  mutable std::atomic<bool> is_packed_ = false;
  /// Plain copies, until they are packed.
  mutable std::vector<DeviceArray> waiting_;
  mutable std::shared_ptr<const PackedConstants> packed_;
};

}  // namespace kiln::runtime
