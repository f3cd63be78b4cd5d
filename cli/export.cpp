#include "export/export.h"

#include <algorithm>
#include <deque>
#include <filesystem>
#include <iostream>
#include <memory>

#include "cli/command.h"
#include "cli/job.h"
#include "cli/search.h"
#include "cli/signals.h"
#include "cli/values.h"
#include "support/fail.h"
#include "support/files.h"

namespace kiln::cli {
namespace {

namespace fs = std::filesystem;

struct Settings {
  std::optional<std::string> name;
  fs::path folder;
  std::vector<std::string> dynamic;
  /// Set if there is tuning to do.
  std::optional<std::chrono::duration<double>> budget;
};

std::string kernel_name(const Settings& settings, const std::string& file, Device device) {
  std::string name = fs::path(file).stem();
  std::ranges::replace_if(name, [](char c) { return c == '-' || c == '.' || c == ' '; }, '_');
  name = settings.name.value_or(name);
  try {
    exporting::check_name(name, device);
  } catch (const Error& error) {
    throw UsageError(fmt::format("{}. Choose another with --name", error.what()));
  }
  return name;
}

using Files = std::vector<std::pair<std::string, FileKind>>;

// No file appears until all have been written.
std::vector<std::string> save(const Files& files, const std::vector<std::string>& contents,
                              const fs::path& folder) {
  std::error_code error;
  if (!folder.empty()) fs::create_directories(folder, error);
  if (error) fail(ErrorCode::io, "cannot make the folder {}: {}", folder.string(), error.message());
  std::vector<std::string> paths;
  std::deque<OutputFile> outputs;
  for (const auto& [name, kind] : files) {
    const std::string& bytes = contents[paths.size()];
    OutputFile& output = outputs.emplace_back(paths.emplace_back(folder / name), kind);
    output.write(bytes.data(), bytes.size());
    output.close();
  }
  for (OutputFile& output : outputs) output.commit();
  return paths;
}

void export_program(const Request& request, const Settings& settings) {
  const std::string& file = request.operands[0];
  const Program program = read_program(file);
  const std::string name = kernel_name(settings, file, request.device);
  const Files files = exporting::files_of(name, request.device);
  // A path that cannot be written should be known before the tuning.
  if (std::error_code error; settings.folder.empty() || fs::is_directory(settings.folder, error)) {
    for (const auto& [base, kind] : files) check_output(request, settings.folder / base, kind);
  }
  CompileOptions options = compile_options(request, request.sizes);
  choose_sizes(program, settings.dynamic, options);
  const bool is_tuned = settings.budget && tune_first(request, *settings.budget, program, options);
  if (interrupted()) return;

  const exporting::Exported exported =
      exporting::export_kernel(program, name, request.device, options);
  const ScheduleOrigin origin = is_tuned ? ScheduleOrigin::tuned : exported.origin;
  const std::vector<std::string> paths = save(files, exported.files, settings.folder);
  if (request.json) {
    print_json({{"file", file},
                {"sizes", options.sizes},
                {"schedule", std::string(to_string(origin))},
                {"name", name},
                {"target", exported.target},
                {"header", paths[0]},
                {request.device == Device::cpu() ? "library" : "source", paths[1]}});
    return;
  }
  std::cout << fmt::format("{}: wrote {} and {}, for {} with the {} schedule\n",
                           title(file, options.sizes), paths[0], paths[1], exported.target,
                           to_string(origin));
}

}  // namespace

Command export_command() {
  const auto settings = std::make_shared<Settings>();
  return {.name = "export",
          .synopsis = "FILE [--output FOLDER] [--name NAME] [--dynamic SIZE ...] [--tune 10s]",
          .summary = "Write a kernel as a C header and a static library, or a .cu file",
          .details =
              "It uses the tuned schedule if the cache has one. Any --target will do, on any "
              "machine.\n\n"
              "  kiln export matmul.kiln --dynamic M --target avx2 --tune 30s\n"
              "  cc main.c libmatmul.a -lm -pthread",
          .operands = Operands::program,
          .options = {option("output,o", "FOLDER", "where to write the files (default: here)",
                             [settings](const std::string& text) {
                               settings->folder = parse_path("--output", text);
                             }),
                      option("name", "NAME",
                             "of the C function and the files (default: the program's file's)",
                             [settings](const std::string& text) { settings->name = text; }),
                      repeated_option("dynamic", "SIZE",
                                      "a size that each call gives, as it does those with no value",
                                      [settings](const std::vector<std::string>& all) {
                                        settings->dynamic = all;
                                      }),
                      option("tune", "TIME", "tune for this long first, unless that has been done",
                             [settings](const std::string& text) {
                               settings->budget = parse_duration("--tune", text);
                             })},
          .run = [settings](const Request& request) { export_program(request, *settings); }};
}

}  // namespace kiln::cli
