#include "cli/command.h"

#include <utility>

namespace kiln::cli {

Option flag(std::string name, bool& given, std::string help) {
  return {Option::Kind::flag, std::move(name), "", std::move(help),
          [&given](const std::vector<std::string>& /*values*/) { given = true; }};
}

Option option(std::string name, std::string placeholder, std::string help,
              std::function<void(const std::string&)> take) {
  return {Option::Kind::single, std::move(name), std::move(placeholder), std::move(help),
          [take = std::move(take)](const std::vector<std::string>& values) { take(values[0]); }};
}

Option repeated_option(std::string name, std::string placeholder, std::string help,
                       std::function<void(const std::vector<std::string>&)> take) {
  return {Option::Kind::repeated, std::move(name), std::move(placeholder), std::move(help),
          std::move(take)};
}

}  // namespace kiln::cli
