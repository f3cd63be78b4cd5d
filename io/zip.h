// Reading zip archives, through libarchive.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>

#include "io/stream.h"

struct archive;
struct archive_entry;

namespace kiln::io {

/// It stands at one entry, and moves on by seeking. The file must outlive it. Failures throw
/// ErrorCode::io.
class ZipReader {
 public:
  explicit ZipReader(InputFile& file) : file_(file) {}

  /// Moves to an entry and returns its name, or nothing if there are not so many. Going back reads
  /// the directory again.
  std::optional<std::string> seek(std::size_t number);

  /// The content of that entry, until the next seek. Reading its last byte verifies its checksum.
  std::unique_ptr<Stream> open(const std::string& label);

 private:
  void rewind();

  InputFile& file_;
  std::shared_ptr<archive> archive_;
  archive_entry* entry_ = nullptr;
  /// The number of the entry after `entry_`.
  std::size_t next_ = 0;
};

}  // namespace kiln::io
