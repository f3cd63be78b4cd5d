// Reading and writing files, with errors that name the file and the reason.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

namespace kiln {

/// What `errno` means at this moment.
std::string errno_text();

/// Closes a file descriptor. A negative one is none.
class Descriptor {
 public:
  explicit Descriptor(int descriptor = -1) : descriptor_(descriptor) {}
  ~Descriptor();
  Descriptor(Descriptor&& other) noexcept : descriptor_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }

  [[nodiscard]] int get() const { return descriptor_; }
  int release() { return std::exchange(descriptor_, -1); }
  explicit operator bool() const { return descriptor_ >= 0; }

 private:
  int descriptor_;
};

/// A file or a pipe, read from its start. Failures throw ErrorCode::io.
class InputFile {
 public:
  explicit InputFile(std::string path);

  [[nodiscard]] const std::string& path() const { return path_; }

  /// Returns fewer than `bytes` only at the end.
  std::size_t read(void* target, std::size_t bytes);

  /// Moves to a place in the file. A pipe cannot.
  void seek(std::uint64_t offset);

  /// How many bytes have not been read. A pipe cannot tell.
  [[nodiscard]] std::optional<std::uint64_t> remaining() const;

 private:
  std::string path_;
  Descriptor file_;
};

/// All of a file. Throws ErrorCode::resource if it is longer than `limit`.
std::string read_file(const std::string& path, std::size_t limit);

/// A file that appears whole or not at all: until `commit`, it is written beside its path under
/// another name. A device or a pipe is written directly. Failures throw ErrorCode::io.
class OutputFile {
 public:
  explicit OutputFile(std::string path);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  void write(const void* source, std::size_t bytes);

  /// Reports what a full disk may have put off. When several files must appear together, close them
  /// all before committing any.
  void close();

  void commit();

 private:
  [[noreturn]] void refuse() const;

  std::string path_;
  std::string target_;
  std::string temporary_;
  Descriptor file_;
};

}  // namespace kiln
