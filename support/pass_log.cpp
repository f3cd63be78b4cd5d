#include "support/pass_log.h"

#include <fmt/core.h>

#include <utility>

#include "support/log.h"

namespace kiln {

void PassLog::after(std::string_view pass, const std::function<std::string()>& text) {
  dump("passes", [&] {
    const std::string before = std::exchange(last_, text());
    return last_ == before ? fmt::format("after {}: unchanged", pass)
                           : fmt::format("after {}:\n{}", pass, last_);
  });
}

}  // namespace kiln
