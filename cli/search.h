// Tuning while someone waits.
#pragma once

#include <kiln/tune.h>

#include <chrono>
#include <string>
#include <vector>

#include "cli/request.h"

namespace kiln::cli {

struct SearchSettings {
  std::chrono::duration<double> budget = std::chrono::seconds(10);
  bool retune = false;
};

/// Tunes within the budget, for the kernel that `options` would compile. It draws a
/// progress bar if standard error is a terminal. Ctrl-C ends the search with the best so far, and
/// a second one ends the process.
TuneResult search(const Request& request, const SearchSettings& settings, const Program& program,
                  const CompileOptions& options, const std::vector<Buffer>& inputs = {});

/// Whether Ctrl-C has ended a search.
bool interrupted();

}  // namespace kiln::cli
