#include "export/header.h"

#include <algorithm>
#include <set>
#include <sstream>

#include "export/embedded.h"
#include "ir/held_values.h"
#include "runtime/sizes.h"
#include "support/build_id.h"
#include "support/fail.h"

namespace kiln::exporting {
namespace {

using Job = Function::Job;

// A block comment, with blank lines between its parts.
class Comment {
 public:
  Comment& paragraph(const std::string& text) {
    constexpr std::size_t kColumns = 97;
    std::istringstream words(text);
    std::string line;
    begin_part();
    for (std::string word; words >> word;) {
      if (!line.empty() && line.size() + 1 + word.size() > kColumns) add(std::exchange(line, ""));
      line += (line.empty() ? "" : " ") + word;
    }
    add(line);
    return *this;
  }

  Comment& listing(const std::string& text) {
    std::istringstream lines(text);
    if (!text.empty()) begin_part();
    for (std::string line; std::getline(lines, line);) add(line.empty() ? "" : "  " + line);
    return *this;
  }

  [[nodiscard]] std::string text() const { return "/*" + body_.substr(2) + " */\n"; }

 private:
  void begin_part() {
    if (!body_.empty()) add("");
  }

  void add(std::string line) {
    for (const char* mark : {"*/", "/*"}) {
      for (std::size_t at = 0; (at = line.find(mark)) != std::string::npos;)
        line.insert(at + 1, " ");
    }
    body_ += line.empty() ? " *\n" : " * " + line + "\n";
  }

  std::string body_;
};

std::string introduction(const Interface& interface, const Notes& notes) {
  Comment comment;
  comment.paragraph(fmt::format("{}: a kernel that Kiln {} exported for {}, from this program:",
                                interface.name, version(), notes.target));
  comment.listing(notes.program);

  Sizes constants;
  for (std::size_t size = 0; size < interface.binding_times.size(); ++size) {
    if (const auto value = interface.problem.fixed[size])
      constants.emplace_back(interface.problem.program->sizes[size].name, *value);
  }
  if (!constants.empty())
    comment.paragraph(
        fmt::format("These sizes are constants of the kernel: {}.", runtime::to_text(constants)));
  comment.paragraph(
      fmt::format("Arrays are dense and row-major, with f16 and bf16 as their bits. {} An array "
                  "that is written must overlap no other. "
                  "Each function may be called from many threads at once. One that fails leaves "
                  "its reason for kiln_last_error().",
                  notes.on_gpu ? "They lie on the current GPU, each at a multiple of 16 bytes."
                               : "They may start anywhere."));

  if (interface.problem.fast_math) {
    comment.paragraph(
        "It was exported with --fast-math, so its results may differ in rounding from those that "
        "the program specifies.");
  }
  if (const auto& gpu = interface.problem.machine.gpu; gpu && gpu->tf32) {
    comment.paragraph("It was exported with --tf32, so f32 products may round their operands.");
  }

  if (notes.on_gpu) {
    comment.paragraph(fmt::format("Build {}.cu with nvcc -std=c++17 -arch={} --fmad=false.",
                                  interface.name, notes.target));
    if (notes.uses_wgmma) {
      comment.paragraph(
          "With -arch=sm_90a instead, its products use Hopper's TMA and wgmma in place of "
          "mma.sync, "
          "unless the program's environment has KILN_WGMMA=0. This code does not test them: "
          "'kiln devices --self-test' does, on the GPU that is to run it.");
    }
  } else {
    std::string features;
    for (const std::string& feature : notes.features) features += " " + feature;
    comment.paragraph(fmt::format(
        "Link with lib{}.a -lm -pthread.{}", interface.name,
        features.empty() ? ""
                         : " Functions return KILN_ERROR_DEVICE unless the processor has all of:" +
                               features + "."));
  }
  if (!notes.variant.empty()) {
    comment.paragraph(fmt::format(
        "It is right for all sizes, and has a variant that is faster for {}.", notes.variant));
  }
  return comment.paragraph("Its schedule, as --schedule reads it:").listing(notes.schedule).text();
}

std::string purpose(const Function& function, const Interface& interface, const Notes& notes) {
  if (function.job == Job::bind && ir::holds_values(*interface.problem.program)) {
    return "Makes a packed copy of the program's constants, and of any constant inputs, which any "
           "number of calls may share. The arrays are not needed after it returns. On failure it "
           "sets *constants to null.";
  }
  if (function.job == Job::bind) {
    return fmt::format(
        "Makes a packed copy of the constant inputs, which any number of calls may share. The "
        "arrays are not needed after it returns. On failure it sets *constants to null.");
  }
  if (function.job == Job::release)
    return "Frees the copy, which no call may still be using. Null is allowed.";
  if (function.job == Job::workspace_bytes) {
    return fmt::format(
        "Sets *bytes to the workspace that {}() needs with the same sizes and options. Only a "
        "caller who lends its own has to know.",
        interface.name);
  }
  const std::string outcome =
      "A call that is refused has written nothing. After one that fails while running, the outputs "
      "are unspecified.";
  if (notes.on_gpu) {
    return fmt::format(
        "Queues the kernel on the options' stream{}. {}",
        notes.waits       ? ", and waits for it, to learn whether a position was outside its tensor"
        : notes.has_until ? ", and waits for each step of a loop that has an `until`"
                          : ", and does not wait for it",
        outcome);
  }
  return fmt::format(
      "Computes the outputs, by default on as many threads as the process may use{}. {}",
      notes.threads != 0 ? fmt::format(", up to {}", notes.threads) : "", outcome);
}

std::string declaration(const Function& function, const Interface& interface, const Notes& notes) {
  std::size_t width = 0;
  for (const Parameter& parameter : function.parameters) {
    if (!parameter.meaning.empty()) width = std::max(width, parameter.name.size());
  }
  std::string table;
  for (const Parameter& parameter : function.parameters) {
    if (parameter.meaning.empty() || function.job == Job::workspace_bytes) continue;
    table += fmt::format("{:<{}}  {}\n", parameter.name, width, parameter.meaning);
  }
  return Comment().paragraph(purpose(function, interface, notes)).listing(table).text() +
         prototype(function) + ";\n\n";
}

// A tensor may be called SIZE_MAX, and the program that includes the header may define N.
std::string without_macros(const std::string& declarations, const Interface& interface) {
  std::set<std::string> names;
  for (const Function& function : interface.functions) {
    for (const Parameter& parameter : function.parameters) names.insert(parameter.name);
  }
  std::string before = "/* Macros with the names of parameters are set aside for a while. */\n";
  std::string after;
  for (const std::string& name : names) {
    before += fmt::format("#pragma push_macro(\"{0}\")\n#undef {0}\n", name);
    after += fmt::format("#pragma pop_macro(\"{}\")\n", name);
  }
  return fmt::format("{}\n{}{}\n", before, declarations, after);
}

}  // namespace

std::string header_text(const Interface& interface, const Notes& notes) {
  std::string declarations;
  if (interface.has_constants)
    declarations = fmt::format("typedef struct {0}_constants {0}_constants;\n\n", interface.name);
  for (const Function& function : interface.functions)
    declarations += declaration(function, interface, notes);
  return fmt::format(R"({0}#ifndef KILN_EXPORTED_KERNEL_{1}
#define KILN_EXPORTED_KERNEL_{1}

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

{2}
{3}#ifdef __cplusplus
}}
#endif

#endif
)",
                     introduction(interface, notes), interface.name,
                     runtime_file("export/runtime/types.h"),
                     without_macros(declarations, interface));
}

}  // namespace kiln::exporting
