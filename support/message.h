// Values as bytes, for a reader that is the same build of Kiln.
#pragma once

#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "support/fail.h"

namespace kiln {

/// Values that are taken out in the order they were put in.
class Message {
 public:
  Message() = default;
  explicit Message(std::string bytes) : bytes_(std::move(bytes)) {}

  template <typename... Values>
  static Message of(const Values&... values) {
    Message message;
    message.put(values...);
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

  template <typename First, typename Second, typename... Rest>
  void put(const First& first, const Second& second, const Rest&... rest) {
    put(first);
    put(second, rest...);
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
  std::string_view take_bytes(std::size_t count) {
    expect(count <= bytes_.size() - taken_, "a message is shorter than its reader expects");
    taken_ += count;
    return std::string_view(bytes_).substr(taken_ - count, count);
  }

  std::string bytes_;
  std::size_t taken_ = 0;
};

}  // namespace kiln
