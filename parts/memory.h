// One memory plan for the tensors that pass between steps.
#pragma once

#include "parts/loop_storage.h"

namespace kiln::parts {

/// Fills in the slots, the owners and the repeats of a partition that has its steps. Tensors share
/// a slot if they are never live at once, or if one is in place in the other. The program gains a
/// tensor for each second buffer of a loop.
Partition plan_memory(Partition partition, const Dataflow& flow, const Lifetimes& lifetimes,
                      const LoopStorage& storage);

}  // namespace kiln::parts
