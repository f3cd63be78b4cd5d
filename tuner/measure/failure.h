// The error of a candidate that cannot be compiled, timed or verified.
#pragma once

#include <kiln/error.h>

#include <exception>
#include <string>

#include "cache/records.h"
#include "support/message.h"

namespace kiln::tuner {

using cache::Outcome;

/// It ends a trial, and not the search.
class Failure : public Error {
 public:
  Failure(Outcome outcome, const std::string& message, ErrorCode code = ErrorCode::internal)
      : Error(code, message), outcome_(outcome) {}

  /// Classifies an exception that a candidate caused.
  static Failure from(const std::exception& error);

  void put_in(Message& message) const { message.put(outcome_, code(), std::string(what())); }
  static Failure take_from(Message& message);

  [[nodiscard]] Outcome outcome() const { return outcome_; }

 private:
  Outcome outcome_;
};

}  // namespace kiln::tuner
