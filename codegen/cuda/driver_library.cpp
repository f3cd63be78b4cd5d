#include "codegen/cuda/driver_library.h"

#include <dlfcn.h>

namespace kiln::cuda {

void* driver_library() {
  static void* const handle = dlopen(kDriverFile, RTLD_NOW | RTLD_LOCAL);
  return handle;
}

std::optional<int> driver_version() {
  if (driver_library() == nullptr) return std::nullopt;
  const auto get = reinterpret_cast<int (*)(int*)>(dlsym(driver_library(), "cuDriverGetVersion"));
  int version = 0;
  return get != nullptr && get(&version) == 0 ? std::optional(version) : std::nullopt;
}

}  // namespace kiln::cuda
