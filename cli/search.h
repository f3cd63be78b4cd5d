// Tuning while someone waits.
#pragma once

#include <kiln/tune.h>

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "cli/request.h"
#include "tuner/distributed/communicator.h"

namespace kiln::cli {

struct SearchSettings {
  std::chrono::duration<double> budget = std::chrono::seconds(10);
  bool retune = false;
  bool cold_caches = false;
  std::size_t memory_limit = 0;
};

/// Tunes within the budget, for the kernel that `options` would compile. It draws a
/// progress bar if standard error is a terminal. A signal ends the search with the best so far, and
/// leaves interrupted() true.
TuneResult search(const Request& request, const SearchSettings& settings, const Program& program,
                  const CompileOptions& options, const std::vector<Buffer>& inputs = {});

/// For --tune. Searches, and makes `options` give the winner even if the cache has not kept it.
/// Returns whether there is one.
bool tune_first(const Request& request, std::chrono::duration<double> budget,
                const Program& program, CompileOptions& options,
                const std::vector<Buffer>& inputs = {});

/// For kiln-mpi, on every rank. Rank 0 runs `command` and returns its exit status, while the others
/// take their share of its searches.
KILN_API int share_searches(const tuner::Communicator& communicator,
                            const std::function<int()>& command);

}  // namespace kiln::cli
