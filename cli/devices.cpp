#include <fmt/core.h>
#include <kiln/error.h>

#include <iostream>

#include "cli/command.h"
#include "cli/output.h"
#include "runtime/registry.h"

namespace kiln::cli {
namespace {

void print(const Request& request, const std::string& device, const std::string& text,
           Fields fields) {
  if (request.json) {
    fields.insert(fields.begin(), {"device", device});
    print_json(fields);
  } else {
    std::cout << fmt::format("{:<7} {}\n", device, text);
  }
}

void print_device(const Request& request, Device device) {
  const runtime::DeviceDescription description = runtime::runtime_of(device).describe(device);
  Fields fields;
  for (const auto& [name, property] : description.properties) {
    Field& field = fields.emplace_back(Field{name, nullptr});
    std::visit([&](const auto& value) { field.value = value; }, property);
  }
  print(request, to_string(device), description.summary, std::move(fields));
}

void list_devices(const Request& request) {
  for (const runtime::DeviceRuntime* kind : runtime::all_runtimes()) {
    try {
      const int count = kind->device_count();
      for (int ordinal = 0; ordinal < count; ++ordinal)
        print_device(request, kind->device(ordinal));
      // A device is of no use without its compiler.
      (void)kind->compiler_environment();
    } catch (const Error& error) {
      print(request, std::string(kind->traits.name), fmt::format("unusable: {}", error.what()),
            {{"error", std::string(error.what())}});
    }
  }
}

}  // namespace

Command devices_command() {
  return {.name = "devices",
          .synopsis = "[--json]",
          .summary = "List the devices that kernels can run on",
          .details = "If CUDA cannot be used, it says why.",
          .run = list_devices};
}

}  // namespace kiln::cli
