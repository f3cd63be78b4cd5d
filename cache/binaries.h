// Object code as rows of the file, and the limit on size that evicts it.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cache/checksum.h"
#include "cache/records.h"
#include "cache/sqlite.h"

namespace kiln::cache {

struct Code {
  std::string bytes;
  /// Whether its last recorded use is so long ago that this one should be recorded.
  bool is_stale = false;
};

Found<std::optional<Code>> read_binary(Connection& file, const BinaryKey& key);
void record_use(Connection& file, const BinaryKey& key);

/// Evicts others, but not this one, to keep within the limit.
void write_binary(Connection& file, const BinaryKey& key, std::string_view label,
                  std::string_view bytes);

/// The most recently used first.
std::vector<Binary> list_binaries(Connection& file);
Found<std::int64_t> check_binaries(Connection& file);

/// In bytes, for all that the file holds.
std::int64_t size_limit(Connection& file);
void set_size_limit(Connection& file, std::int64_t bytes);
Found<std::int64_t> check_settings(Connection& file);

/// Removes the least recently used code until the file is within its limit, or has none left.
void evict(Connection& file);
void erase_other_builds(Connection& file, std::string_view build);

}  // namespace kiln::cache
