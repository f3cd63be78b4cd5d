// The descriptors by which TMA finds a tensor's boxes, made for one call's sizes and addresses.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "codegen/cuda/tensor_map.h"

namespace kiln::cuda {

class MapEncoder {
 public:
  /// Nothing if TMA cannot address the tensor with these sizes and strides.
  static std::optional<MapEncoder> of(const TensorMap& map, std::span<const std::int64_t> sizes,
                                      std::span<const std::int64_t> strides);

  /// Brings the descriptor up to date with where the map's `memory` lies.
  void point_at(void* memory);
  /// The value of the kernel's parameter.
  void* descriptor() { return descriptor_.data(); }

 private:
  alignas(128) std::array<std::byte, kTensorMapBytes> descriptor_ = {};
  std::byte* start_ = nullptr;
  MapGeometry geometry_;
};

}  // namespace kiln::cuda
