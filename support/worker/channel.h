// The socket that carries messages between Kiln and a worker, which are the same build on the
// same machine.
#pragma once

#include <functional>
#include <optional>

#include "support/message.h"

namespace kiln {

/// Returns false if the other end has gone.
bool send(int socket, const Message& message);

/// Nothing if the other end has gone. While it waits it calls `watch` every kWatchMilliseconds,
/// which may throw.
std::optional<Message> receive(int socket, const std::function<void()>& watch = {});
inline constexpr int kWatchMilliseconds = 20;

}  // namespace kiln
