#include "tuner/measure/failure.h"

#include <new>

namespace kiln::tuner {

Failure Failure::from(const std::exception& error) {
  if (const auto* failure = dynamic_cast<const Failure*>(&error)) return *failure;
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) {
    return {Outcome::skipped, "the tuner's worker ran out of memory", ErrorCode::resource};
  }
  const auto* known = dynamic_cast<const Error*>(&error);
  const ErrorCode code = known != nullptr ? known->code() : ErrorCode::internal;
  switch (code) {
    case ErrorCode::schedule:
    case ErrorCode::resource: return {Outcome::skipped, error.what(), code};
    // The default has run on the same data without one.
    case ErrorCode::out_of_bounds: return {Outcome::wrong, error.what(), code};
    default: return {Outcome::crashed, error.what(), code};
  }
}

Failure Failure::take_from(Message& message) {
  const auto outcome = message.take<Outcome>();
  const auto code = message.take<ErrorCode>();
  return {outcome, message.take<std::string>(), code};
}

}  // namespace kiln::tuner
