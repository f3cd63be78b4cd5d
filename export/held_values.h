// The values that a program holds, as part of an exported kernel. Its function that binds the
// constants passes them on, after the caller's.
#pragma once

#include <kiln/device.h>
#include <llvm-c/Types.h>

#include <string>

#include "ir/program.h"

namespace kiln::exporting {

/// Throws ErrorCode::resource if they are too many for the files of that device.
void check_held_values(const ir::Program& program, Device device);

/// LLVM IR that declares them, and that stores their addresses in `%pointers`.
std::string llvm_declarations(const ir::Program& program);
std::string llvm_stores(const ir::Program& program);
/// Gives those declarations their values. It is for after optimisation, which would only read them.
void define_held_values(LLVMModuleRef module, const ir::Program& program);

/// `kHeldValues`, for export/runtime/values.cuh.
std::string held_values_as_c(const ir::Program& program);

}  // namespace kiln::exporting
