// From the words of the command line to the command that they ask for.
#pragma once

#include <string>
#include <vector>

namespace kiln::cli {

/// Runs a command, or prints help. `arguments` are those after the program's name.
void dispatch(const std::vector<std::string>& arguments);

}  // namespace kiln::cli
