// What every command does with a request before it compiles.
#pragma once

#include <kiln/kernel.h>
#include <kiln/program.h>

#include <string>
#include <vector>

#include "cli/command.h"
#include "cli/output.h"
#include "cli/request.h"
#include "support/files.h"

namespace kiln::cli {

Program read_program(const std::string& path);

/// With the request's schedule, read from its file, and with `sizes` as constants.
CompileOptions compile_options(const Request& request, const Sizes& sizes);

/// Each size with a value, given or declared, becomes a constant. One that is named as `dynamic` is
/// only scheduled for.
void choose_sizes(const Program& program, const std::vector<std::string>& dynamic,
                  CompileOptions& options);

/// `--dynamic SIZE`, which fills `names` for choose_sizes().
Option dynamic_option(std::vector<std::string>& names);

/// Throws unless a file of that kind can be written at `path`, and that is none of the files that
/// the command itself uses, which need not exist yet.
void check_output(const Request& request, const std::string& path, const FileKind& kind);

/// The fields with which the JSON of run and bench starts.
Fields kernel_fields(const std::string& file, const Sizes& sizes, ScheduleOrigin origin);

}  // namespace kiln::cli
