// Messages between the tuner and its worker, which are the same build on the same machine.
#pragma once

#include <cstdint>
#include <optional>

#include "support/message.h"
#include "tuner/measure.h"

namespace kiln::tuner {

/// Returns false if the other end has gone.
bool send(int socket, const Message& message);

/// Nothing if the other end has gone. Throws Timeout.
std::optional<Message> receive(int socket, Seconds limit);

/// A request starts with one of these. A reply starts with 0 and goes on with the result, or is an
/// ErrorCode as an int and its message.
enum class Command : std::uint8_t {
  /// (build id, program text, fingerprint, fixed sizes, typical sizes, strided, threads, device,
  /// target, tf32, the interpreter's work, the bytes of each example input)
  start,
  /// (schedule text) gives the object.
  compile,
  /// (object)
  adopt,
  /// (objects, RaceOptions) gives the seconds of each.
  race,
  /// (object) gives a bool.
  verify,
};

}  // namespace kiln::tuner
