#include "runtime/device_names.h"

#include <fmt/ranges.h>

#include <charconv>
#include <vector>

#include "runtime/registry.h"

namespace kiln {

std::string to_string(Device device) {
  const runtime::DeviceTraits& traits = runtime::runtime_of(device).traits;
  return traits.is_numbered ? fmt::format("{}:{}", traits.name, device.ordinal())
                            : std::string(traits.name);
}

namespace runtime {

std::string_view name_of(Device::Kind kind) { return runtime_of(kind).traits.name; }

std::optional<Device> parse_device(std::string_view text) {
  const std::size_t colon = text.find(':');
  for (const DeviceRuntime* runtime : all_runtimes()) {
    if (text.substr(0, colon) != runtime->traits.name) continue;
    if (colon == std::string_view::npos) return runtime->device(0);
    if (!runtime->traits.is_numbered) break;
    const char* const end = text.data() + text.size();
    int ordinal = 0;
    const auto [rest, error] = std::from_chars(text.data() + colon + 1, end, ordinal);
    if (error == std::errc() && rest == end && ordinal >= 0) return runtime->device(ordinal);
  }
  return std::nullopt;
}

bool has_streams(Device device) { return runtime_of(device).traits.has_streams; }

std::string device_choices() {
  std::vector<std::string> choices;
  for (const DeviceRuntime* runtime : all_runtimes()) {
    choices.emplace_back(runtime->traits.name);
    if (runtime->traits.is_numbered) choices.push_back(fmt::format("{}:N", runtime->traits.name));
  }
  return fmt::format("{} or {}", fmt::join(choices.begin(), choices.end() - 1, ", "),
                     choices.back());
}

std::string in_a_sentence(Device device) {
  const DeviceTraits& traits = runtime_of(device).traits;
  return traits.is_numbered ? to_string(device) : std::string(traits.title);
}

}  // namespace runtime
}  // namespace kiln
