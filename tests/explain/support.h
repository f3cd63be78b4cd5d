#pragma once

#include <gmock/gmock.h>
#include <kiln/explain.h>
#include <kiln/program.h>

#include <string>

#include "explain/profile.h"
#include "support/files.h"

namespace kiln::testing {

using analysis::profile_of;
using Group = analysis::GroupProfile;

inline Program sample(const std::string& name) {
  return parse(read_file(KILN_SOURCE_DIR "/samples/programs/" + name + ".kiln", 1 << 20));
}

/// For a processor that this machine cannot run, so that nothing is compiled or measured.
inline Explanation counted(const Program& program, const std::string& schedule = "",
                           const Sizes& sizes = {}) {
#ifdef __aarch64__
  const std::string foreign = "avx2";
#else
  const std::string foreign = "neon";
#endif
  return explain(program, Device::cpu(),
                 {.sizes = sizes,
                  .schedule = parse_schedule(schedule),
                  .threads = 2,
                  .cache = {.mode = CacheMode::off},
                  .target = foreign});
}

}  // namespace kiln::testing
