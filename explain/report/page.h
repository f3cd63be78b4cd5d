// An explanation as one HTML page, with no script and nothing to fetch.
#pragma once

#include <kiln/explain.h>

#include <string>
#include <string_view>

namespace kiln::report {

/// As to_html(), which takes the last group's name for a title.
std::string html_of(const Explanation& explanation, std::string_view title);

}  // namespace kiln::report
