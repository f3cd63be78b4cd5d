// How a candidate fails.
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

  /// What an exception means when a candidate causes it.
  static Failure from(const std::exception& error);

  void put_in(Message& message) const { message.put(outcome_, code(), std::string(what())); }
  static Failure take_from(Message& message);

  [[nodiscard]] Outcome outcome() const { return outcome_; }

 private:
  Outcome outcome_;
};

/// A reply that holds what `answer` returns, or else its failure.
template <typename Answer>
Message reply_with(const Answer& answer) {
  try {
    return Message(Message::of(true).bytes() + answer().bytes());
  } catch (const std::exception& error) {
    Message reply = Message::of(false);
    Failure::from(error).put_in(reply);
    return reply;
  }
}

/// The answer in such a reply. Throws its failure.
Message answer_in(Message reply);

}  // namespace kiln::tuner
