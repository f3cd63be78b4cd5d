#include "cli/job.h"

#include "jit/compile.h"
#include "support/files.h"

namespace kiln::cli {
namespace {

constexpr std::size_t kMaxTextBytes = std::size_t{64} << 20;

}  // namespace

Program read_program(const std::string& path) {
  return parse(read_file(path, kMaxTextBytes), path);
}

CompileOptions compile_options(const Request& request, const Sizes& sizes) {
  CompileOptions options = {.sizes = sizes,
                            .threads = request.threads,
                            .cache = {.path = request.cache},
                            .target = request.target,
                            .tf32 = request.tf32};
  if (request.schedule) {
    options.schedule =
        parse_schedule(read_file(*request.schedule, kMaxTextBytes), *request.schedule);
  }
  return options;
}

Fields kernel_fields(const std::string& file, const Sizes& sizes, ScheduleOrigin origin) {
  return {{"file", file},
          {"sizes", sizes},
          {"schedule", std::string(to_string(origin))},
          {"compiled", jit::compile_count()}};
}

}  // namespace kiln::cli
