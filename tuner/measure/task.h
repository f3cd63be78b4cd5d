// A tuning task: the programs and the conditions to time them under, in a form that can be sent to
// another process.
#pragma once

#include <kiln/buffer.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "planner/problem.h"
#include "support/message.h"
#include "tuner/measure/whole.h"

namespace kiln::tuner {

struct Task {
  /// What candidates are compiled for: a small program, or each part of a large one. After the
  /// parts may come the large program as one kernel, which is only timed as a whole. Their machine
  /// is not sent, and the values that a program holds are sent only as `examples`.
  std::vector<planner::Problem> parts;
  /// Nothing for a small program.
  std::optional<Whole> whole = {};
  int threads = 1;
  /// As in TuneOptions.
  std::string target = {};
  bool tf32 = false;
  bool cold_caches = false;
  std::size_t memory_limit = 0;
  /// What the interpreter may spend on checking one answer.
  std::int64_t work = 1'000'000;
  /// The program's inputs, by number. Those that it lacks get random data.
  std::map<int, std::shared_ptr<const Array>> examples = {};
  /// Whether the GPU has been refused its warpgroups.
  bool mma_sync_only = false;
  /// Tells one set of examples from another. It is not sent.
  std::string examples_hash = {};

  void put_in(Message& message) const;
  static Task take_from(Message& message);
};

}  // namespace kiln::tuner
