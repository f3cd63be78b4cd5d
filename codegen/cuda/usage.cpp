#include "codegen/cuda/usage.h"

#include <charconv>
#include <optional>
#include <string_view>

#include "support/fail.h"

namespace kiln::cuda {
namespace {

/// What ptxas logged about one kernel.
std::string_view section_of(std::string_view log, const std::string& function) {
  constexpr std::string_view kHeading = "Compiling entry function '";
  const std::size_t start = log.find(fmt::format("{}{}'", kHeading, function));
  expect(start != std::string_view::npos, "ptxas says nothing of a kernel");
  log.remove_prefix(start + kHeading.size());
  return log.substr(0, log.find(kHeading));
}

/// The number that stands before `unit`, as in "32 registers".
std::optional<std::int64_t> amount(std::string_view section, std::string_view unit) {
  const std::size_t end = section.find(fmt::format(" {}", unit));
  if (end == std::string_view::npos) return std::nullopt;
  const std::size_t start = section.find_last_not_of("0123456789", end - 1) + 1;
  std::int64_t value = 0;
  const auto parsed = std::from_chars(&section[start], &section[end], value);
  return parsed.ec == std::errc() ? std::optional(value) : std::nullopt;
}

std::int64_t required(std::string_view section, std::string_view unit) {
  const std::optional<std::int64_t> value = amount(section, unit);
  if (!value) internal_error(fmt::format("ptxas gives no count of {}: {}", unit, section));
  return *value;
}

}  // namespace

std::vector<kiln::codegen::KernelUsage> usage_of(const Object& object,
                                                 std::span<const std::int64_t> sizes) {
  std::vector<kiln::codegen::KernelUsage> usage;
  for (const auto* launches : {&object.generated.binding, &object.generated.call}) {
    for (const Launch& launch : *launches) {
      const std::string_view section = section_of(object.binary.log, launch.function);
      usage.push_back(
          {.function = launch.function,
           .blocks = count(launch.blocks, sizes),
           .threads = launch.threads,
           .registers = required(section, "registers"),
           .spill_bytes = required(section, "bytes spill stores"),
           .stack_bytes = required(section, "bytes stack frame"),
           .shared_bytes = launch.shared_bytes + amount(section, "bytes smem").value_or(0)});
    }
  }
  return usage;
}

}  // namespace kiln::cuda
