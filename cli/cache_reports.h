// The actions of `kiln cache` that only look. Each prints its result, or throws.
#pragma once

#include <string>
#include <vector>

#include "cache/store.h"
#include "cli/request.h"

namespace kiln::cli {

void list_cache(const Request& request, const cache::Store& store);

/// What compiling the program in `file` would find, and why it would not find the rest.
void show_lookup(const Request& request, const std::string& file,
                 const std::vector<std::string>& dynamic);

void verify_cache(const Request& request, const cache::Store& store);

}  // namespace kiln::cli
