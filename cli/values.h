// The values of options. Each parser throws UsageError, naming the option and what it takes.
#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

#include "cli/request.h"

namespace kiln::cli {

/// NAME=PATH
struct NamedFile {
  std::string name;
  std::string path;
};

Device parse_device(std::string_view text);
int parse_threads(std::string_view text);
CacheMode parse_cache_mode(std::string_view text);
std::size_t parse_bytes(std::string_view option, std::string_view text);
std::string parse_target(const std::string& text);
std::string parse_path(std::string_view option, const std::string& text);
std::chrono::duration<double> parse_duration(std::string_view option, std::string_view text);
Sizes parse_sizes(const std::vector<std::string>& assignments);
std::vector<NamedFile> parse_named_files(std::string_view option,
                                         const std::vector<std::string>& assignments);

}  // namespace kiln::cli
