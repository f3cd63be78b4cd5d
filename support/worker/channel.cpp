#include "support/worker/channel.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>

namespace kiln {
namespace {

bool send_all(int socket, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = ::send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return false;
    bytes.remove_prefix(std::max<ssize_t>(sent, 0));
  }
  return true;
}

std::optional<std::string> receive_all(int socket, std::size_t count,
                                       const std::function<void()>& watch) {
  // Grown as bytes arrive, since a worker with damaged memory may announce any count.
  constexpr std::size_t kPiece = std::size_t{1} << 18;
  std::string bytes;
  while (bytes.size() < count) {
    pollfd waiting{.fd = socket, .events = POLLIN, .revents = 0};
    const int ready = poll(&waiting, 1, watch ? kWatchMilliseconds : -1);
    if (ready < 0 && errno != EINTR) return std::nullopt;
    if (ready <= 0 && watch) watch();
    if (ready <= 0) continue;

    const std::size_t had = bytes.size();
    bytes.resize(had + std::min(count - had, kPiece));
    const ssize_t got = recv(socket, &bytes[had], bytes.size() - had, 0);
    if (got == 0 || (got < 0 && errno != EINTR)) return std::nullopt;
    bytes.resize(had + std::max<ssize_t>(got, 0));
  }
  return bytes;
}

}  // namespace

bool send(int socket, const Message& message) {
  return send_all(socket, Message::of(message.bytes().size()).bytes()) &&
         send_all(socket, message.bytes());
}

std::optional<Message> receive(int socket, const std::function<void()>& watch) {
  std::optional<std::string> bytes = receive_all(socket, sizeof(std::size_t), watch);
  if (bytes) bytes = receive_all(socket, Message(*bytes).take<std::size_t>(), watch);
  if (!bytes) return std::nullopt;
  return Message(std::move(*bytes));
}

}  // namespace kiln
