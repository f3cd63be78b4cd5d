// tune(), with the parts that another program of Kiln's may replace.
#pragma once

#include <kiln/tune.h>

#include <functional>
#include <memory>

#include "tuner/measure/assignment.h"
#include "tuner/measure/lab.h"
#include "tuner/search/space.h"

namespace kiln::tuner {

/// Whatever is left empty is as in kiln::tune().
struct Means {
  std::function<std::unique_ptr<Lab>(Assignment, Device)> lab = {};
  std::function<std::unique_ptr<Strategy>(const Space&)> strategy = {};
};

TuneResult tune_with(const Means& means, const Program& program, Device device,
                     const TuneOptions& options);

}  // namespace kiln::tuner
