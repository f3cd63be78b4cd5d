// What passes between a compile and the kiln-worker that runs the self-test for it.
//
// The worker gets one message: the build's id, the GPU's ordinal and NVRTC's file. Once the
// mma.sync kernels have run, it sends `false` and the seconds that they took. Its last message is
// `true` and a Verdict.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "support/message.h"

namespace kiln::jit {

/// The argument that makes kiln-worker run the self-test.
inline constexpr std::string_view kSelfTestArgument = "--self-test";

/// Whether a GPU's TMA and wgmma give the answers of mma.sync.
struct Verdict {
  enum class Result : std::uint8_t {
    passed,
    failed,
    /// The test could not be run, which says nothing of the GPU.
    unknown,
  };

  Result result = Result::unknown;
  /// Unless it passed: why, with no full stop.
  std::string reason = {};

  void put_in(Message& message) const { message.put(result, reason); }
  static Verdict take_from(Message& message) {
    return {message.take<Result>(), message.take<std::string>()};
  }
};

}  // namespace kiln::jit
