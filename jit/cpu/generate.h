// From the tile IR to an object file with the entry points of jit/abi.h.
#pragma once

#include <string>

#include "jit/cpu/builder.h"
#include "jit/cpu/target.h"

namespace kiln::tile {
struct Module;
}

namespace kiln::cpu {

std::string generate(const tile::Module& module, const Target& target,
                     Output output = Output::object);

}  // namespace kiln::cpu
