// kiln::tune() with a replaceable measurer and search strategy, for kiln-mpi, benchmarks and tests.
#pragma once

#include <kiln/tune.h>

#include <functional>
#include <memory>

#include "tuner/measure/measurer.h"
#include "tuner/search/strategy.h"

namespace kiln::tuner {

/// One that is left empty is kiln::tune()'s: LocalMeasurer, or LocalSearch.
struct Overrides {
  MeasurerFactory measurer = {};
  std::function<std::unique_ptr<SearchStrategy>(const SearchSpace&)> strategy = {};
};

TuneResult tune_with(const Overrides& overrides, const Program& program, Device device,
                     const TuneOptions& options);

}  // namespace kiln::tuner
