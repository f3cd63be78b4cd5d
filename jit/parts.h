// Compiling a large program by parts. A part is what equal steps of a partition have in common: a
// request like any other, with its own entries in the cache.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "jit/compile.h"
#include "jit/request.h"
#include "parts/partition.h"

namespace kiln::jit {

struct Part {
  /// For the program of its first step.
  Request request;
  std::string fingerprint;
  /// The places in Partition::steps of those that it serves.
  std::vector<int> steps;
  /// The digits whose start names its section of a schedule.
  std::string section;
};

struct PartedRequest {
  Request whole;
  parts::Partition partition;
  /// In the order of their first steps.
  std::vector<Part> parts;
  /// For a program with loops: the steps in a block of each, of which `whole.partial` says nothing,
  /// and parts::LoweredLoops::originals.
  std::vector<std::int64_t> time_blocks = {};
  std::vector<int> originals = {};

  /// Gives a part the typical sizes of the whole.
  void give_sizes(Request& part, const parts::Step& step) const;

  /// That of the whole, but for the partition's program, which may hold the values of more inputs.
  [[nodiscard]] planner::Problem problem() const;
};

/// Nothing if the program is one kernel: it has no loops, and it is small or its schedule is that
/// of one kernel.
std::optional<PartedRequest> cut(const Request& whole, const parts::Weights& weights = {});

/// The same, but also nothing if the cache has a winner for the whole but not for every part. This
/// is what compile() goes by.
std::optional<PartedRequest> cut_unless_tuned_whole(const Request& whole);

/// Whether that is so.
bool is_tuned_whole(const PartedRequest& request);

/// For people: the names of the results of its first step.
std::string name_of(const Part& part);

/// How often the part runs in a call of a bound kernel with the typical sizes, if no loop ends
/// early.
int steps_in_a_call(const PartedRequest& request, const Part& part);

/// Loads or compiles the parts, on as many threads as there are processors.
std::vector<Compiled> compile_parts(const PartedRequest& request);

/// `code` has one entry for each part.
Kernel link(const PartedRequest& request, std::vector<Compiled> code);

/// The whole is as tuned as its most tuned part.
ScheduleOrigin origin_of_parts(std::span<const ScheduleOrigin> origins);

/// The whole's schedule, from a complete one for each part, by number.
Schedule schedule_of_parts(const PartedRequest& request,
                           std::span<const schedules::Directives> complete);

}  // namespace kiln::jit
