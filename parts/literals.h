// Steps that differ only in their numbers, as those of an unrolled time loop do.
#pragma once

#include "parts/partition.h"

namespace kiln::parts {

/// Where `least_alike` or more distinct steps differ only in float literals, or in literal
/// coordinates such as the 3 of W(3, k, j), they read those from new inputs instead, and so become
/// equal. The program holds the values of those inputs, which follow its others. The slots and
/// the owners are kept in step with the new numbers.
Partition lift_literals(Partition partition, int least_alike);

}  // namespace kiln::parts
