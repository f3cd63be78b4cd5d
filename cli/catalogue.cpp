#include "cli/catalogue.h"

#include <fmt/core.h>

#include "cli/values.h"
#include "codegen/llvm/backend.h"
#include "runtime/registry.h"
#include "support/build_id.h"

namespace kiln::cli {

using Strings = std::vector<std::string>;

std::vector<Command> all_commands() {
  return {run_command(),    tune_command(),    bench_command(), explain_command(),
          export_command(), devices_command(), cache_command()};
}

std::vector<Option> kernel_options(Request& request) {
  return {
      repeated_option("size", "NAME=N", "the value of a size, in place of the declared one",
                      [&](const Strings& all) { request.sizes = parse_sizes(all); }),
      option("schedule", "FILE", "a schedule to follow; the compiler fills in what it leaves open",
             [&](const std::string& text) { request.schedule = parse_path("--schedule", text); }),
      repeated_option("strided", "TENSOR",
                      "an argument whose rows need not be adjacent (not for export)",
                      [&](const Strings& all) { request.strided = all; }),
      option("target", "NAME",
             "the instruction set: host (default), sse2, avx2, avx512 or neon; or an architecture "
             "for CUDA, such as sm_90",
             [&](const std::string& text) { request.target = parse_target(text); }),
      flag("tf32", request.tf32, "let a GPU round the operands of f32 products to TF32"),
      flag("fast-math", request.fast_math,
           "fuse multiplications and additions anywhere, and divide by reciprocals")};
}

std::vector<Option> common_options(Request& request) {
  return {
      option("device", "DEVICE", "cpu (default), cuda or cuda:N",
             [&](const std::string& text) { request.device = parse_device(text); }),
      option("threads", "N", "how many threads to use (default: all that this process may)",
             [&](const std::string& text) { request.threads = parse_threads(text); }),
      option("cache", "PATH",
             "the cache file (default: $KILN_CACHE, then $XDG_CACHE_HOME/kiln/cache.db, then "
             "~/.cache/kiln/cache.db)",
             [&](const std::string& text) { request.cache.path = parse_path("--cache", text); }),
      option("cache-mode", "MODE",
             "read-write (default); frozen, which neither tunes nor writes; strict, which also "
             "fails rather than compile; or off",
             [&](const std::string& text) { request.cache.mode = parse_cache_mode(text); }),
      flag("json", request.json, "print each result as one line of JSON")};
}

Device default_device(const std::string& target) {
  return runtime::runtime_of_target(target).device(0);
}

std::string version_line() {
  return fmt::format("kiln {} (LLVM {})", version(), codegen::llvm_version());
}

}  // namespace kiln::cli
