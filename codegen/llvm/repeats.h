// The loops round a linked module's statements.
#pragma once

#include <functional>

#include "codegen/llvm/frame.h"

namespace kiln::cpu {

/// Emits the module's `run`, with `emit_statements(first, end)` for each run of statements. While
/// that code runs, the context has longer tables of arguments and sizes: with the buffers that the
/// loops move, and their counters.
void emit_with_repeats(const Frame& frame, const std::function<void(int, int)>& emit_statements);

}  // namespace kiln::cpu
