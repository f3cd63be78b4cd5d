// All that the program `kiln` takes from libkiln. The commands are in the library, with the
// compiler; the program only parses its arguments, so the library needs no Boost.
#pragma once

#include <kiln/visibility.h>

#include <string>
#include <vector>

#include "cli/command.h"

namespace kiln::cli {

KILN_API std::vector<Command> all_commands();

/// The options of every command that takes programs, and of every command. They write to `request`.
KILN_API std::vector<Option> kernel_options(Request& request);
KILN_API std::vector<Option> common_options(Request& request);

/// The device that --target implies.
KILN_API Device default_device(const std::string& target);

KILN_API std::string version_line();

}  // namespace kiln::cli
