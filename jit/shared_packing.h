// Bound constants are packed once, and the caller's own may be gone by the time that a variant is
// compiled. So a variant of a bound kernel is planned to read them as they were packed.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "jit/records.h"
#include "tile/ir.h"

namespace kiln::jit {

struct LoweredPlan {
  planner::Plan plan;
  std::shared_ptr<const tile::Module> module;
  /// The candidate whose own plan this is, with no change. Their code is then the same.
  const Candidate* same_as = nullptr;
};

/// The plan for the candidates' problem that is nearest to their own, and whose constants are, byte
/// for byte, those that the code of `packer` prepares. Nothing if there is none. There is at least
/// one candidate, and they differ only in their schedules.
std::optional<LoweredPlan> plan_with_packing_of(const planner::Plan& packer,
                                                std::span<const Candidate> candidates);

}  // namespace kiln::jit
