// One trial of the main property: a random program, under a random schedule, at awkward sizes,
// gives what the interpreter does and touches no other memory.
#pragma once

#include <cstdint>
#include <string>

#include "planner/planner.h"
#include "targets/cpu.h"
#include "tests/programs/random_program.h"

namespace kiln::testing {

struct Trial {
  /// What went wrong, with the program and its schedule. Empty if nothing did.
  std::string failure;
  /// How many elements were compared.
  std::int64_t checked = 0;
  bool has_companions = false;
  int steps = 1;
};

/// For a target that does not run here, the kernel is only compiled. If `shape_of` is given, the
/// schedule is made for its vectors and registers instead.
Trial run_trial(std::uint64_t seed, const cpu::Target& target,
                const cpu::Target* shape_of = nullptr);

/// The same, for a given program, with the schedule made for `machine`.
Trial run_trial(const RandomProgram& source, std::uint64_t seed, const cpu::Target& target,
                const targets::Machine& machine);

/// A random program, cut into parts far smaller than any real one's, and compiled for the host.
Trial run_trial_by_parts(std::uint64_t seed);
/// The same, for a given program, which may have loops.
Trial run_trial_by_parts(const RandomProgram& source, std::uint64_t seed);

}  // namespace kiln::testing
