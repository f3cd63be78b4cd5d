// Visiting the names in a stage's directives.
#pragma once

#include <functional>

#include "schedules/directives.h"

namespace kiln::schedules {

/// The stage's own name comes first. A name that its verb does not use, such as the consumer of
/// `inlined`, is left out.
void for_each_name(StageDirectives& said, const std::function<void(StageName&)>& on_stage,
                   const std::function<void(AxisName&)>& on_axis);

}  // namespace kiln::schedules
