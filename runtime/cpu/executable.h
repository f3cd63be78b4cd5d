// A program's object code, loaded on the CPU.
#pragma once

#include <memory>
#include <string_view>

#include "codegen/llvm/abi.h"
#include "runtime/executable.h"

namespace kiln::cpu {

/// The entry points of codegen/llvm/abi.h.
struct EntryPoints {
  ByteCount workspace_bytes = nullptr;
  ByteCount binding_bytes = nullptr;
  ConstantBytes constant_bytes = nullptr;
  Entry prepare = nullptr;
  Entry run = nullptr;
};

/// `owner` keeps the entry points alive.
std::shared_ptr<const runtime::Executable> make_executable(const planner::Problem& problem,
                                                           const EntryPoints& entries,
                                                           std::shared_ptr<const void> owner = {});

std::shared_ptr<const runtime::Executable> load_executable(const planner::Problem& problem,
                                                           std::string_view object);

std::unique_ptr<runtime::Chain> make_chain(std::span<runtime::Launcher* const> launchers);

}  // namespace kiln::cpu
