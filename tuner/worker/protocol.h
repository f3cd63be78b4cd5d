// The requests that kiln-worker answers, and the form of its replies.
#pragma once

#include <cstdint>
#include <exception>

#include "support/message.h"
#include "tuner/measure/failure.h"

namespace kiln::tuner {

/// A request starts with one of these, and its reply is as reply_with() makes it.
enum class Command : std::uint8_t {
  /// (build id, kind of device, ordinal, count of environment variables, the name and value of
  /// each, Task). It has no reply: if it fails, so does the next request.
  start,
  /// (part, schedule text) gives the object.
  compile,
  /// (objects) gives nothing.
  prepare_whole,
  /// (put_wholes(), InterleaveOptions) gives the seconds of each.
  time_wholes,
  /// (part, object) gives a rough time, as Measurer::prepare() does.
  prepare,
  /// (part, objects, InterleaveOptions) gives the seconds of each.
  time,
  /// (part, object) gives a bool.
  verify,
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

/// The answer in such a reply. Throws its Failure.
inline Message answer_in(Message reply) {
  if (!reply.take<bool>()) throw Failure::take_from(reply);
  return reply;
}

}  // namespace kiln::tuner
