#include <fmt/core.h>
#include <kiln/error.h>

#include <iostream>

#include "cli/command.h"
#include "cli/output.h"
#include "codegen/cuda/nvrtc.h"
#include "runtime/cpu/processors.h"
#include "runtime/cuda/gpu.h"
#include "targets/cpu.h"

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

void print_gpu(const Request& request, int ordinal) {
  const cuda::Properties gpu = cuda::properties(ordinal);
  const std::string target = fmt::format("sm_{}", gpu.capability);
  const std::string driver = cuda::version_text(cuda::driver_version().value_or(0));
  print(request, to_string(Device::cuda(ordinal)),
        fmt::format("{}, {}, {}, {:.1f} GiB, a driver for CUDA {}", gpu.name, target,
                    counted(gpu.multiprocessors, "multiprocessor"),
                    static_cast<double>(gpu.memory_bytes) / (1 << 30), driver),
        {{"name", gpu.name},
         {"target", target},
         {"multiprocessors", std::int64_t{gpu.multiprocessors}},
         {"shared_bytes", gpu.shared_bytes},
         {"memory_bytes", gpu.memory_bytes},
         {"driver", driver}});
}

void list_devices(const Request& request) {
  const std::string chip = cpu::find_target("").chip;
  const std::int64_t threads = runtime::available_threads();
  print(request, "cpu", fmt::format("{}, {}", chip, counted(threads, "thread")),
        {{"name", chip}, {"threads", threads}});
  try {
    const int count = cuda::gpu_count();
    for (int ordinal = 0; ordinal < count; ++ordinal) print_gpu(request, ordinal);
    (void)cuda::nvrtc_version();
  } catch (const Error& error) {
    print(request, "cuda", fmt::format("unusable: {}", error.what()),
          {{"error", std::string(error.what())}});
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
