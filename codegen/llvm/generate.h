// From the tile IR to an object file with the entry points of codegen/llvm/abi.h.
#pragma once

#include <string>

#include "codegen/llvm/builder.h"
#include "targets/cpu.h"

namespace kiln::tile {
struct Module;
}

namespace kiln::cpu {

std::string generate(const tile::Module& module, const Target& target,
                     Output output = Output::object);

}  // namespace kiln::cpu
