// Devices as text. The Python module uses these too.
#pragma once

#include <kiln/device.h>
#include <kiln/visibility.h>

#include <optional>
#include <string>
#include <string_view>

namespace kiln::runtime {

/// Such as "cuda".
KILN_API std::string_view name_of(Device::Kind kind);

/// Reads what to_string() writes. Without its ordinal, a device is the first of its kind.
KILN_API std::optional<Device> parse_device(std::string_view text);

/// DeviceTraits::has_streams, for the Python module.
KILN_API bool has_streams(Device device);

/// What parse_device() takes, for an error: "cpu, cuda or cuda:N".
KILN_API std::string device_choices();

/// "the cpu" or "cuda:0".
std::string in_a_sentence(Device device);

}  // namespace kiln::runtime
