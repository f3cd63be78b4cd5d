#include <fmt/core.h>
#include <kiln/explain.h>

#include <algorithm>
#include <iostream>
#include <memory>

#include "cli/command.h"
#include "cli/job.h"
#include "explain/report/json.h"
#include "explain/report/page.h"
#include "ir/program.h"
#include "runtime/registry.h"
#include "support/files.h"

namespace kiln::cli {
namespace {

struct Settings {
  bool no_measure = false;
  bool loops = false;
  bool llvm = false;
  bool assembly = false;
  std::optional<std::string> html;
  std::vector<std::string> dynamic;
};

FileKind page_kind() {
  return {"a page that Kiln wrote", [](std::string_view start) {
            return start.starts_with("<!doctype html>") &&
                   start.find(" · Kiln</title>") != std::string_view::npos;
          }};
}

void explain_program(const Request& request, const Settings& settings) {
  const bool on_gpu = request.device != Device::cpu();
  if (settings.llvm && on_gpu) {
    throw UsageError(fmt::format("--llvm is for the cpu; for {}, the source is always shown",
                                 runtime::runtime_of(request.device).traits.title));
  }
  const std::string& file = request.operands[0];
  const Program program = read_program(file);
  // A path that cannot be written is refused before anything is measured.
  if (settings.html) check_output(request, *settings.html, page_kind());
  CompileOptions options = compile_options(request, request.sizes);
  choose_sizes(program, settings.dynamic, options);
  const Explanation explanation =
      explain(program, request.device, options, {.measure = !settings.no_measure});
  if (settings.html) {
    const std::string html = report::html_of(explanation, file);
    OutputFile page(*settings.html, page_kind());
    page.write(html.data(), html.size());
    page.commit();
  }

  if (!request.json) {
    std::cout << explanation;
    if (settings.loops) std::cout << "\nLoops:\n" << explanation.loops();
    if (settings.llvm || on_gpu) std::cout << '\n' << explanation.source();
    if (settings.assembly) std::cout << '\n' << explanation.assembly();
    return;
  }
  std::vector<std::pair<std::string, std::string>> texts = {{"file", file}};
  if (settings.loops) texts.emplace_back("loops", explanation.loops());
  if (settings.llvm || on_gpu) texts.emplace_back(on_gpu ? "source" : "llvm", explanation.source());
  if (settings.assembly) texts.emplace_back("asm", explanation.assembly());
  std::cout << report::json_of(explanation, texts) << '\n';
}

}  // namespace

Command explain_command() {
  const auto settings = std::make_shared<Settings>();
  return {.name = "explain",
          .synopsis = "FILE [--size NAME=N ...]",
          .summary = "Say what bounds a program's speed, and what would help",
          .details =
              "For each fused group of the kernel that bench would time: its work, its time, its "
              "share of this\n"
              "machine's measured ceiling, and whether it is compute-, memory- or overhead-bound. "
              "A target that\n"
              "cannot run here gets counts and no times. For CUDA it adds the source and each "
              "kernel's resources.\n\n"
              "  kiln explain attention.kiln --html attention.html\n"
              "  kiln explain matmul.kiln --target neon --asm\n"
              "  kiln explain matmul.kiln --target sm_90",
          .operands = Operands::program,
          .options = {option("html", "PATH",
                             "write a page with the roofline, fusion and tuning history",
                             [settings](const std::string& path) { settings->html = path; }),
                      dynamic_option(settings->dynamic),
                      flag("no-measure", settings->no_measure, "count the work, but run nothing"),
                      flag("loops", settings->loops, "show the loops too"),
                      flag("llvm", settings->llvm, "show the generated LLVM IR too"),
                      flag("asm", settings->assembly, "show the generated assembly or PTX too")},
          .run = [settings](const Request& request) { explain_program(request, *settings); }};
}

}  // namespace kiln::cli
