// A program's object code on the CPU, as the rest of the runtime calls it.
#pragma once

#include <memory>
#include <string_view>

#include "jit/abi.h"
#include "jit/code.h"

namespace kiln::jit {

/// The entry points of jit/abi.h.
struct EntryPoints {
  ByteCount workspace_bytes = nullptr;
  ByteCount constant_bytes = nullptr;
  Entry prepare = nullptr;
  Entry run = nullptr;
};

/// `owner` keeps the entry points alive.
std::shared_ptr<const Code> host_code(std::shared_ptr<const ir::Program> program,
                                      const EntryPoints& entries,
                                      std::shared_ptr<const void> owner = {});

std::shared_ptr<const Code> load_host_code(std::shared_ptr<const ir::Program> program,
                                           std::string_view object);

}  // namespace kiln::jit
