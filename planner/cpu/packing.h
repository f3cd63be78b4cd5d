// Whether an operand is better read in place or from a packed copy, and how that copy lies.
#pragma once

#include "planner/device_planner.h"

namespace kiln::planner::cpu {

/// As in DevicePlanner.
schedules::Staging::Kind choose_packing(const Group& group, const PackingSite& site,
                                        DecisionLog& log);
CopyLayout lay_out_copy(const Group& group, const PackingSite& site, schedules::Staging::Kind kind,
                        CopyLayout usual);

/// Whether it is constant, large and hardly reused, as the weights of a matrix-vector product are.
/// The time is then that of reading its packed copy from memory.
bool is_streamed(const Group& group, int number, const Operand& operand);

/// Whether a stage with no reduction reads a constant tensor from copies that are made once,
/// because its vectors would cross that tensor's rows, as a depthwise filter's may.
bool is_packed_for_map(const Group& group, int number, std::int64_t tensor, int vector_axis);

/// The least distance between its reads at neighbouring terms of the reduction.
double bytes_between_terms(const Group& group, const Stage& stage, const Operand& operand);

/// Whether a copy pays when vectors run along `vector_axis` over a region of `widths`.
bool is_worth_staging(const Group& group, int number, const Operand& operand, int vector_axis,
                      const Widths& widths);

/// The vector instructions for one term of the reduction, once its reused operands are packed.
double instructions_per_term(const Group& group, int number);

/// The cycles that copying one element takes.
double staging_cycles(const Group& group, int stage, const Operand& operand, int vector_axis);

}  // namespace kiln::planner::cpu
