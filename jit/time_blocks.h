// How many steps of each loop run as one block: by the schedule, by an earlier tuning, or by
// default. A schedule says it of a loop's result, as in `Final.block(t, 8)`.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "jit/request.h"

namespace kiln::jit {

struct TimeBlocks {
  /// For each loop: the steps in a block, and then what else the tuner may try. See
  /// parts::obstacle_to_blocking().
  std::vector<std::vector<std::int64_t>> options;
  /// What the schedule says outside its sections, but for its statements about loops.
  std::vector<schedules::StageDirectives> other_statements;

  [[nodiscard]] std::vector<std::int64_t> firsts() const;
};

/// By the schedule and the defaults alone. Throws ErrorCode::schedule for a statement that a loop
/// cannot follow.
TimeBlocks time_blocks_of(const Request& request);

/// The first options, or else those that tune() has stored for sizes near the request's.
std::vector<std::int64_t> chosen_blocks(const Request& request, const TimeBlocks& blocks);

/// A statement for each loop that could have blocks.
std::vector<schedules::StageDirectives> statements_of(const ir::Program& program,
                                                      std::span<const std::int64_t> blocks);

}  // namespace kiln::jit
