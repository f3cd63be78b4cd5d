#include "io/stream.h"

#include <algorithm>

namespace kiln::io {

std::string Stream::read_text(std::size_t bytes) {
  std::string text(bytes, '\0');
  text.resize(read(text.data(), bytes));
  return text;
}

std::size_t FileStream::read(void* target, std::size_t bytes) {
  const std::size_t count =
      file_.read(target, std::min<std::uint64_t>(bytes, left_.value_or(bytes)));
  if (left_) *left_ -= count;
  return count;
}

std::optional<std::uint64_t> FileStream::remaining() const {
  return left_ ? left_ : file_.remaining();
}

std::uint64_t little_endian(std::string_view bytes) {
  std::uint64_t value = 0;
  for (std::size_t n = bytes.size(); n-- > 0;) {
    value = value << 8 | static_cast<unsigned char>(bytes[n]);
  }
  return value;
}

std::string printable(std::string_view text, std::size_t limit) {
  std::string shown(text.substr(0, limit));
  std::ranges::replace_if(shown, [](char c) { return c < ' ' || c > '~'; }, '?');
  return shown;
}

}  // namespace kiln::io
