#pragma once

#include <cerrno>
#include <fstream>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>
#include <system_error>

namespace gpt2 {

/// Gives what `use` makes of a JSON file. Whatever goes wrong, the error names the file.
template <typename Use>
auto read_json(const std::string& path, const Use& use) {
  try {
    std::ifstream file(path);
    if (!file) throw std::system_error(errno, std::generic_category());
    return use(nlohmann::json::parse(file));
  } catch (const std::exception& error) {
    throw std::runtime_error(path + ": " + error.what());
  }
}

}  // namespace gpt2
