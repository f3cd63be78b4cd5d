// Tuning while someone waits.
#pragma once

#include <kiln/tune.h>

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "cli/request.h"
#include "tuner/ranks/world.h"

namespace kiln::cli {

struct SearchSettings {
  std::chrono::duration<double> budget = std::chrono::seconds(10);
  bool retune = false;
  bool cold_caches = false;
  std::size_t memory_limit = 0;
};

/// Tunes within the budget, for the kernel that `options` would compile. It draws a
/// progress bar if standard error is a terminal. Ctrl-C ends the search with the best so far, and
/// a second one ends the process.
TuneResult search(const Request& request, const SearchSettings& settings, const Program& program,
                  const CompileOptions& options, const std::vector<Buffer>& inputs = {});

/// For kiln-mpi, on every rank. Rank 0 runs `command` and returns its exit status, while the others
/// take their share of its searches.
KILN_API int share_searches(const tuner::World& world, const std::function<int()>& command);

/// Whether Ctrl-C has ended a search.
bool interrupted();

}  // namespace kiln::cli
