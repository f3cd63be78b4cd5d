// A tuning task: the program and the conditions to time it under, in a form that can be sent to
// another process.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "planner/problem.h"
#include "runtime/sizes.h"
#include "support/message.h"

namespace kiln::tuner {

struct Task {
  /// The program's text.
  std::string program;
  std::string fingerprint;
  /// As in planner::Problem.
  runtime::KnownSizes fixed = {};
  std::vector<std::int64_t> typical = {};
  std::vector<bool> strided = {};
  std::vector<planner::SizeClass> classes = {};
  std::int64_t stride_multiple = 1;
  int threads = 1;
  /// As in TuneOptions.
  std::string target = {};
  bool tf32 = false;
  bool fast_math = false;
  bool cold_caches = false;
  std::size_t memory_limit = 0;
  /// What the interpreter may spend on checking one answer.
  std::int64_t work = 1'000'000;
  /// The dense bytes of each input, or none for random data.
  std::vector<std::string> examples = {};
  /// Whether the GPU has been refused its warpgroups.
  bool mma_sync_only = false;

  void put_in(Message& message) const {
    message.put(program, fingerprint, fixed, typical, strided, classes, stride_multiple, threads,
                target, tf32, fast_math, cold_caches, memory_limit, work, examples, mma_sync_only);
  }

  static Task take_from(Message& message) {
    return {message.take<std::string>(),
            message.take<std::string>(),
            message.take<runtime::KnownSizes>(),
            message.take<std::vector<std::int64_t>>(),
            message.take<std::vector<bool>>(),
            message.take<std::vector<planner::SizeClass>>(),
            message.take<std::int64_t>(),
            message.take<int>(),
            message.take<std::string>(),
            message.take<bool>(),
            message.take<bool>(),
            message.take<bool>(),
            message.take<std::size_t>(),
            message.take<std::int64_t>(),
            message.take<std::vector<std::string>>(),
            message.take<bool>()};
  }
};

}  // namespace kiln::tuner
