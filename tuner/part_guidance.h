// Guidance for the search of a part, from the stages of its default schedule.
#pragma once

#include <memory>

#include "tuner/search/guidance.h"

namespace kiln::tuner {

/// A knob matters by its stage's share of the work. Stages are similar if they have as many free
/// axes and as many reduced ones.
Guidance guidance_for(const Plan& plan, std::shared_ptr<SharedEffects> effects);

}  // namespace kiln::tuner
