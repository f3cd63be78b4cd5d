// Every row has a checksum, since SQLite does not notice a flipped bit in a value. These functions
// are part of the file's format.
#pragma once

#include <fmt/core.h>
#include <xxhash.h>

#include <bit>
#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "cache/sqlite.h"

namespace kiln::cache {

/// The rows that passed their checksums, and the row ids of those that did not.
template <typename Records>
struct Found {
  Records sound = {};
  std::vector<std::int64_t> damaged = {};
};

inline std::string_view bytes_of(std::string_view text) { return text; }
std::string bytes_of(std::integral auto value) { return std::to_string(value); }
// Adding 0 clears the sign of -0, which SQLite does not keep.
inline std::string bytes_of(double value) {
  return bytes_of(std::bit_cast<std::uint64_t>(value + 0.0));
}

/// Each part seeds the next, so that bytes cannot move from one to another.
template <typename... Parts>
std::int64_t checksum(const Parts&... parts) {
  XXH64_hash_t hash = 0;
  const auto add = [&](std::string_view part) {
    hash = XXH3_64bits_withSeed(part.data(), part.size(), hash);
  };
  (add(bytes_of(parts)), ...);
  return static_cast<std::int64_t>(hash);
}

/// Stands for a long key.
inline std::string hash_of(std::string_view text) {
  const XXH128_hash_t hash = XXH3_128bits(text.data(), text.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

/// Counts the rows of a table that `is_sound`, which sees `columns`.
Found<std::int64_t> check_rows(Connection& file, std::string_view table, std::string_view columns,
                               const std::predicate<Statement> auto& is_sound) {
  Found<std::int64_t> found;
  Statement row = file.query(fmt::format("SELECT {}, rowid FROM {}", columns, table));
  while (row.next()) {
    if (is_sound(row)) {
      ++found.sound;
    } else {
      found.damaged.push_back(row.last_integer());
    }
  }
  return found;
}

}  // namespace kiln::cache
