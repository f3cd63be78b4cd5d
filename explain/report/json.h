// An explanation as JSON. docs/explain.md lists the fields.
#pragma once

#include <kiln/explain.h>

#include <string>
#include <utility>
#include <vector>

namespace kiln::report {

/// As to_json(), with some more fields that hold text.
std::string json_of(const Explanation& explanation,
                    const std::vector<std::pair<std::string, std::string>>& more);

}  // namespace kiln::report
