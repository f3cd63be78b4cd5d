// Names from a program, as C and C++ can bear them.
#pragma once

#include <string>
#include <vector>

namespace kiln::exporting {

/// `name`, changed if it is a keyword, a type or one of `taken`. It may be a macro's.
std::string parameter_name(std::string name, const std::vector<std::string>& taken);

}  // namespace kiln::exporting
