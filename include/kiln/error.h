/// @file
/// The exception that Kiln throws.
#pragma once

#include <kiln/visibility.h>

#include <stdexcept>
#include <string>

namespace kiln {

/// What kind of thing went wrong. The numbers are stable, and new codes are only added.
enum class ErrorCode {
  syntax = 1,         ///< Program or schedule text that cannot be parsed.
  program = 2,        ///< A definition that has no meaning: a wrong type, rank or name.
  schedule = 3,       ///< A schedule that does not fit its program.
  argument = 4,       ///< A buffer, size or option that does not fit the call.
  out_of_bounds = 5,  ///< A read or a scatter outside a tensor.
  io = 6,             ///< A file that cannot be read or written.
  device = 7,         ///< A device or target that is missing or has failed.
  resource = 8,       ///< Memory or threads ran out, or a stated limit was passed.
  internal = 9,       ///< A fault of Kiln's own.
  cache = 10,         ///< A strict cache lacks what was asked for.
  interrupted = 11,   ///< An InterruptScope has ended a loop.
};

/// The exception for every failure in Kiln. `what()` starts with "file:line:column: " where the
/// fault has a place.
class KILN_API Error : public std::runtime_error {
 public:
  /// An error whose `what()` is `message`.
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  /// What kind of thing went wrong.
  [[nodiscard]] ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace kiln
