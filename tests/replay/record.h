// All that the compiler makes of one case, as text.
#pragma once

#include "tests/replay/corpus.h"

namespace kiln::testing {

struct Section {
  /// fingerprint, schedule, knobs, loops, code or error.
  std::string step;
  /// The label of the plan, if it belongs to one.
  std::string plan;
  std::string text;

  bool operator==(const Section&) const = default;
};

/// In the order of the pipeline. An error ends it, and is its last section.
std::vector<Section> record(const ReplayCase& replayed);

}  // namespace kiln::testing
