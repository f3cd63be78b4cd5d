#include "cli/job.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "cache/sqlite.h"
#include "dsl/ir_of.h"
#include "dsl/lexer.h"
#include "ir/program.h"
#include "jit/compile.h"
#include "jit/request.h"
#include "runtime/sizes.h"
#include "schedules/access.h"
#include "support/fail.h"

namespace kiln::cli {

Program read_program(const std::string& path) {
  return parse(read_file(path, kMaxTextBytes), path);
}

CompileOptions compile_options(const Request& request, const Sizes& sizes) {
  CompileOptions options = {.sizes = sizes,
                            .threads = request.threads,
                            .cache = request.cache,
                            .target = request.target,
                            .tf32 = request.tf32,
                            .fast_math = request.fast_math};
  for (const std::string& name : request.strided) {
    options.strided.push_back(schedules::Access::tensor({.name = name}, "--strided"));
  }
  if (request.schedule) {
    options.schedule =
        parse_schedule(read_file(*request.schedule, kMaxTextBytes), *request.schedule);
  }
  return options;
}

void choose_sizes(const Program& program, const std::vector<std::string>& dynamic,
                  CompileOptions& options) {
  const auto ir = ir::ir_of(program);
  for (const std::string& name : dynamic) runtime::SizeSolver(*ir).give({{name, 0}}, "as dynamic");
  Sizes values = std::exchange(options.sizes, {});
  // A size that a fact equates with others follows them, and is dynamic if they are.
  runtime::SizeSolver solver(*ir);
  solver.give(values, "by --size");
  for (const bool takes_dynamic : {true, false}) {
    for (std::size_t n = 0; n < ir->sizes.size(); ++n) {
      const auto& [name, declared, is_counter] = ir->sizes[n];
      if (!declared || (std::ranges::count(dynamic, name) != 0) != takes_dynamic) continue;
      if (solver.known()[n]) continue;
      values.emplace_back(name, *declared);
      solver.give({values.back()}, "by its declaration");
    }
  }
  for (const SizeValue& size : values) {
    const bool is_dynamic = std::ranges::count(dynamic, size.name) != 0;
    (is_dynamic ? options.typical_sizes : options.sizes).push_back(size);
  }
}

Option dynamic_option(std::vector<std::string>& names) {
  return repeated_option("dynamic", "SIZE", "a size that each call gives, not a constant",
                         [&names](const std::vector<std::string>& all) { names = all; });
}

void check_output(const Request& request, const std::string& path, const FileKind& kind) {
  namespace fs = std::filesystem;
  std::error_code error;
  const std::string destination = destination_of(path);
  const auto refuse_if_at = [&](const std::string& file, std::string_view role) {
    if (destination.empty() || destination != file || fs::is_other(path, error)) return;
    fail(ErrorCode::argument, "will not replace {}, which is {}. Choose another path", path, role);
  };
  // The first operand of `kiln cache` is its action, and names no file.
  if (request.operands.size() == 1)
    refuse_if_at(destination_of(request.operands[0]), "the program");
  if (request.schedule) refuse_if_at(destination_of(*request.schedule), "the schedule");
  if (const std::optional<cache::Store> store = jit::store_of(request.cache)) {
    for (const std::string suffix : cache::kSuffixes) {
      refuse_if_at(destination_of(store->path()) + suffix,
                   suffix.empty() ? "the cache itself" : "the cache's log");
    }
  }
  OutputFile::check(path, kind);
}

Fields kernel_fields(const std::string& file, const Sizes& sizes, ScheduleOrigin origin) {
  return {{"file", file},
          {"sizes", sizes},
          {"schedule", std::string(to_string(origin))},
          {"compiled", jit::compile_count()}};
}

}  // namespace kiln::cli
