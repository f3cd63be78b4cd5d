#include "codegen/cuda/usage.h"

#include <algorithm>
#include <charconv>
#include <optional>
#include <string_view>

#include "support/fail.h"

namespace kiln::cuda {
namespace {

/// What ptxas logged about one kernel.
std::string_view account_of(std::string_view log, const std::string& function) {
  constexpr std::string_view kHeading = "Compiling entry function '";
  const std::size_t start = log.find(fmt::format("{}{}'", kHeading, function));
  expect(start != std::string_view::npos, "ptxas says nothing of a kernel");
  log.remove_prefix(start + kHeading.size());
  return log.substr(0, log.find(kHeading));
}

/// The number that stands before `unit`, as in "32 registers".
std::optional<std::int64_t> amount(std::string_view account, std::string_view unit) {
  const std::size_t end = account.find(fmt::format(" {}", unit));
  if (end == std::string_view::npos) return std::nullopt;
  const std::size_t start = account.find_last_not_of("0123456789", end - 1) + 1;
  std::int64_t value = 0;
  const auto parsed = std::from_chars(&account[start], &account[end], value);
  return parsed.ec == std::errc() ? std::optional(value) : std::nullopt;
}

std::int64_t required(std::string_view account, std::string_view unit) {
  const std::optional<std::int64_t> value = amount(account, unit);
  if (!value) internal_error(fmt::format("ptxas gives no count of {}: {}", unit, account));
  return *value;
}

}  // namespace

std::vector<Usage> usage_of(const Object& object, std::span<const std::int64_t> sizes) {
  std::vector<Usage> usage;
  for (const auto* launches : {&object.generated.binding, &object.generated.call}) {
    for (const Launch& launch : *launches) {
      const std::string_view account = account_of(object.binary.log, launch.function);
      usage.push_back(
          {.function = launch.function,
           .blocks = count(launch.blocks, sizes),
           .threads = launch.threads,
           .registers = required(account, "registers"),
           .spill_bytes = required(account, "bytes spill stores"),
           .stack_bytes = required(account, "bytes stack frame"),
           .shared_bytes = launch.shared_bytes + amount(account, "bytes smem").value_or(0)});
    }
  }
  return usage;
}

std::string to_text(std::span<const Usage> usage) {
  std::size_t width = 6;
  for (const Usage& kernel : usage) width = std::max(width, kernel.function.size());
  const auto row = [width](const auto& name, const auto&... columns) {
    return fmt::format("{:<{}}", name, width) + (fmt::format("  {:>13}", columns) + ...) + '\n';
  };
  std::string text = row("kernel", "blocks", "threads", "registers", "spilled bytes", "stack bytes",
                         "shared bytes");
  for (const Usage& kernel : usage) {
    text += row(kernel.function, kernel.blocks, kernel.threads, kernel.registers,
                kernel.spill_bytes, kernel.stack_bytes, kernel.shared_bytes);
  }
  return text;
}

}  // namespace kiln::cuda
