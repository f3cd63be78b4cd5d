// Bytes in order: a file, a pipe, or one array's part of an archive.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "support/files.h"

namespace kiln::io {

/// Failures throw ErrorCode::io.
class Stream {
 public:
  explicit Stream(std::string name) : name_(std::move(name)) {}
  virtual ~Stream() = default;
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  /// What messages call it: "a.npy", or "model.npz:W".
  [[nodiscard]] const std::string& name() const { return name_; }

  /// Returns fewer than `bytes` only at the end.
  virtual std::size_t read(void* target, std::size_t bytes) = 0;

  /// How many bytes have not been read. A pipe cannot tell.
  [[nodiscard]] virtual std::optional<std::uint64_t> remaining() const = 0;

  /// The next `bytes`, or as many as there are.
  std::string read_text(std::size_t bytes);

 private:
  std::string name_;
};

/// Reads on from where `file` stands: to its end, or for `length` bytes. The file must outlive it.
class FileStream : public Stream {
 public:
  FileStream(InputFile& file, std::string name, std::optional<std::uint64_t> length = {})
      : Stream(std::move(name)), file_(file), left_(length) {}

  std::size_t read(void* target, std::size_t bytes) override;
  [[nodiscard]] std::optional<std::uint64_t> remaining() const override;

 private:
  InputFile& file_;
  std::optional<std::uint64_t> left_;
};

/// The unsigned number in up to eight bytes, the least significant first.
std::uint64_t little_endian(std::string_view bytes);

/// A file's bytes must not reach a terminal as they are, nor at any length.
std::string printable(std::string_view text, std::size_t limit = 40);

}  // namespace kiln::io
