// A program's CUDA code with all that is needed to launch it: what the cache and the tuner hold.
#pragma once

#include <string>
#include <string_view>

#include "codegen/cuda/generate.h"
#include "codegen/cuda/nvrtc.h"

namespace kiln::cuda {

struct Object {
  /// Once packed and unpacked, these have no source and no log.
  Generated generated;
  Binary binary;
};

/// Generates and compiles. It needs NVRTC, but no GPU.
Object build_object(const tile::Module& module, const targets::Gpu& gpu);

/// Equal code gives equal bytes, which only this build of Kiln can unpack.
std::string pack(const Object& object);
Object unpack(std::string_view bytes);

}  // namespace kiln::cuda
