// Messages between the tuner and its worker, which are the same build on the same machine.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "tuner/measure.h"

namespace kiln::tuner {

/// Values that are taken out in the order they were put in.
class Message {
 public:
  Message() = default;
  explicit Message(std::string bytes) : bytes_(std::move(bytes)) {}

  template <typename... Values>
  static Message of(const Values&... values) {
    Message message;
    (message.put(values), ...);
    return message;
  }

  /// Text, a vector, or anything that is trivially copyable and holds no pointer.
  template <typename T>
  void put(const T& value) {
    if constexpr (std::is_convertible_v<T, std::string_view>) {
      put(std::string_view(value).size());
      bytes_ += value;
    } else if constexpr (std::is_trivially_copyable_v<T>) {
      bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else {
      put(value.size());
      for (const auto& item : value) put(item);
    }
  }

  /// A std::string_view points into the message.
  template <typename T>
  T take() {
    T value{};
    if constexpr (std::is_convertible_v<T, std::string_view>) {
      value = take_bytes(take<std::size_t>());
    } else if constexpr (std::is_trivially_copyable_v<T>) {
      std::memcpy(static_cast<void*>(&value), take_bytes(sizeof value).data(), sizeof value);
    } else {
      for (auto count = take<std::size_t>(); count > 0; --count) {
        value.push_back(take<typename T::value_type>());
      }
    }
    return value;
  }

  [[nodiscard]] const std::string& bytes() const { return bytes_; }

 private:
  std::string_view take_bytes(std::size_t count);

  std::string bytes_;
  std::size_t taken_ = 0;
};

/// Returns false if the other end has gone.
bool send(int socket, const Message& message);

/// Nothing if the other end has gone. Throws Timeout.
std::optional<Message> receive(int socket, Seconds limit);

/// A request starts with one of these. A reply starts with 0 and goes on with the result, or is an
/// ErrorCode as an int and its message.
enum class Command : std::uint8_t {
  /// (build id, program text, fingerprint, fixed sizes, typical sizes, strided, threads, target,
  /// the interpreter's work, the bytes of each example input)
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
