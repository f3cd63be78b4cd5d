// What every command does with a request before it compiles.
#pragma once

#include <kiln/kernel.h>
#include <kiln/program.h>

#include <string>

#include "cli/output.h"
#include "cli/request.h"

namespace kiln::cli {

Program read_program(const std::string& path);

/// With the request's schedule, read from its file, and with `sizes` as constants.
CompileOptions compile_options(const Request& request, const Sizes& sizes);

/// The fields with which the JSON of run and bench starts.
Fields kernel_fields(const std::string& file, const Sizes& sizes, ScheduleOrigin origin);

}  // namespace kiln::cli
