// Reading and writing files, with errors that name the file and the reason.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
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
  [[nodiscard]] int descriptor() const { return file_.get(); }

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

/// The absolute path that writing to `path` reaches, through symbolic links to missing files too.
std::string destination_of(const std::string& path);

/// What an OutputFile holds, and so what it may replace.
struct FileKind {
  /// Such as "a .npy file".
  std::string name;
  /// Whether a file is of this kind, given up to 4 KiB of its start.
  std::function<bool(std::string_view start)> recognises;
};

/// A file that appears whole or not at all, even if the power fails: until `commit`, it is written
/// beside its path under another name. It replaces only an empty file, or one of its own kind. A
/// device or a pipe is written directly. Failures throw ErrorCode::io.
class OutputFile {
 public:
  /// Throws what the constructor would, so that it is known before long work. It leaves nothing.
  static void check(const std::string& path, const FileKind& kind);

  OutputFile(std::string path, const FileKind& kind);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  /// Whether there is a file at the path, whose bytes `commit` would discard.
  [[nodiscard]] bool replaces() const { return replaces_; }

  void write(const void* source, std::size_t bytes);

  /// Waits for the disk, and reports what a full one may have put off. When several files must
  /// appear together, close them all before committing any.
  void close();

  void commit();

 private:
  [[noreturn]] void refuse() const;

  std::string path_;
  std::string target_;
  std::string temporary_;
  bool replaces_ = false;
  Descriptor file_;
};

}  // namespace kiln
