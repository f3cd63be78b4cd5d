// Messages between the tuner and its worker, which are the same build on the same machine.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "support/message.h"

namespace kiln::tuner {

/// Returns false if the other end has gone.
bool send(int socket, const Message& message);

/// Nothing if the other end has gone. While it waits it calls `watch` every kWatchMilliseconds,
/// which may throw.
std::optional<Message> receive(int socket, const std::function<void()>& watch = {});
inline constexpr int kWatchMilliseconds = 20;

/// A request starts with one of these, and its reply is as reply_with() makes it.
enum class Command : std::uint8_t {
  /// (build id, kind of device, ordinal, Assignment). It has no reply: if it fails, so does the
  /// next request.
  start,
  /// (schedule text) gives the object.
  compile,
  /// (object) gives a rough time.
  adopt,
  /// (objects, RaceOptions) gives the seconds of each.
  race,
  /// (object) gives a bool.
  verify,
};

}  // namespace kiln::tuner
