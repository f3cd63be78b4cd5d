// Random problems and random legal schedules for them.
#pragma once

#include <random>

#include "planner/planner.h"

namespace kiln::testing {

/// Some sizes are constants, and the others may be scheduled for values far from the real `sizes`.
/// Half of the problems are variants', with a class for each size. Some arguments are strided. The
/// machine's caches may be tiny, so that small programs are blocked as large ones are.
planner::Problem random_problem(std::shared_ptr<const ir::Program> program,
                                std::span<const std::int64_t> sizes, targets::Machine machine,
                                std::mt19937_64& random);

/// Says random verbs, of which it keeps those that planning accepts, and then turns random knobs.
planner::Plan random_plan(const planner::Problem& problem, std::mt19937_64& random);

/// Whether some sum runs in the loops of one that does not read it.
bool has_companions(const planner::Plan& plan);

}  // namespace kiln::testing
