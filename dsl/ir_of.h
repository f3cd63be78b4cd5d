// The way from the public API into the compiler.
#pragma once

#include <memory>

#include "ir/program.h"

namespace kiln {
class Program;
}

namespace kiln::ir {

/// The IR behind a public handle.
std::shared_ptr<const Program> ir_of(const kiln::Program& program);

}  // namespace kiln::ir
