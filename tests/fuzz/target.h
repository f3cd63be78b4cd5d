// What libFuzzer needs of a target. Each file in this folder defines `read` for one parser.
#pragma once

#include <string_view>

namespace kiln::fuzz {

/// May refuse its bytes with a kiln::Error. Anything else that it throws is a finding, and so is
/// ErrorCode::internal.
void read(std::string_view bytes);

/// Reports a finding unless `holds`.
void expect(bool holds, std::string_view what);

}  // namespace kiln::fuzz
