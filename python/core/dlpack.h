// What DLPack 1.x added to its ABI. Distributions still ship a header from before that.
#pragma once

#include <dlpack/dlpack.h>

#include <cstdint>

namespace kiln::python::dlpack {

inline constexpr std::uint32_t kMajorVersion = 1;
inline constexpr std::uint8_t kBoolCode = 6;

inline constexpr const char* kVersionedName = "dltensor_versioned";

struct Version {
  std::uint32_t major;
  std::uint32_t minor;
};

/// What a capsule named kVersionedName holds.
struct VersionedTensor {
  static constexpr std::uint64_t kReadOnly = 1;
  static constexpr std::uint64_t kCopied = 2;

  Version version;
  void* context;
  void (*deleter)(VersionedTensor*);
  std::uint64_t flags;
  DLTensor tensor;
};

/// What an array class's `__dlpack_c_exchange_api__` holds: functions that spare the calls through
/// Python. They return 0, or else set a Python exception.
struct Exchange {
  Version version;
  const Exchange* older;
  void* allocate;
  /// The caller calls its deleter.
  int (*export_managed)(void* array, VersionedTensor** managed);
  void* import_managed;
  /// May be null. The description holds nothing, and lasts only until the array is next used.
  int (*describe)(void* array, DLTensor* description);
  int (*current_stream)(DLDeviceType device, std::int32_t ordinal, void** stream);
};

}  // namespace kiln::python::dlpack
