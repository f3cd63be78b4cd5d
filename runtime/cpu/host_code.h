// A program's object code on the CPU, as the rest of the runtime calls it.
#pragma once

#include <memory>
#include <string_view>

#include "codegen/llvm/abi.h"
#include "runtime/code.h"

namespace kiln::runtime {

/// The entry points of codegen/llvm/abi.h.
struct EntryPoints {
  cpu::ByteCount workspace_bytes = nullptr;
  cpu::ByteCount constant_bytes = nullptr;
  cpu::Entry prepare = nullptr;
  cpu::Entry run = nullptr;
};

/// `owner` keeps the entry points alive.
std::shared_ptr<const Code> host_code(std::shared_ptr<const ir::Program> program,
                                      const EntryPoints& entries,
                                      std::shared_ptr<const void> owner = {});

std::shared_ptr<const Code> load_host_code(std::shared_ptr<const ir::Program> program,
                                           std::string_view object);

}  // namespace kiln::runtime
