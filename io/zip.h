// Reading zip archives, with their 64-bit extension.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "io/stream.h"

namespace kiln::io {

struct ZipEntry {
  std::string name;
  bool encrypted = false;
  std::uint64_t method = 0;
  std::uint64_t checksum = 0;
  std::uint64_t packed_bytes = 0;
  std::uint64_t bytes = 0;
  /// Where its own header starts.
  std::uint64_t offset = 0;
};

std::vector<ZipEntry> read_zip_directory(InputFile& file);

/// The content of a stored or deflated entry. Reading its last byte verifies its checksum.
std::unique_ptr<Stream> open_zip_entry(InputFile& file, const ZipEntry& entry,
                                       const std::string& label);

}  // namespace kiln::io
