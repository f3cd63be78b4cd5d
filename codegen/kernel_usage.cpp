#include "codegen/kernel_usage.h"

#include <fmt/core.h>

#include <algorithm>

namespace kiln::codegen {

std::string to_text(std::span<const KernelUsage> usage) {
  std::size_t width = 6;
  for (const KernelUsage& kernel : usage) width = std::max(width, kernel.function.size());
  const auto row = [width](const auto& name, const auto&... columns) {
    return fmt::format("{:<{}}", name, width) + (fmt::format("  {:>13}", columns) + ...) + '\n';
  };
  std::string text = row("kernel", "blocks", "threads", "registers", "spilled bytes", "stack bytes",
                         "shared bytes");
  for (const KernelUsage& kernel : usage) {
    text += row(kernel.function, kernel.blocks, kernel.threads, kernel.registers,
                kernel.spill_bytes, kernel.stack_bytes, kernel.shared_bytes);
  }
  return text;
}

}  // namespace kiln::codegen
