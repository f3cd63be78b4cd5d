// Work on the whole file, as `kiln cache` does it. Unlike a Store's lookups, each of these throws
// ErrorCode::io if the file cannot be used. Only prune() and import_tunings() change it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cache/records.h"
#include "cache/store.h"

namespace kiln::cache {

struct Contents {
  /// The newest first.
  std::vector<Tuning> tunings;
  /// The most recently used first.
  std::vector<Binary> binaries;
  /// 0 if there is no file yet.
  std::int64_t size_limit = 0;
  /// How many are left out of `tunings`.
  std::int64_t damaged_tunings = 0;
};

Contents contents_of(const Store& store);

/// Throws if the file's code may not be loaded, because others can write it.
void require_private(const Store& store);

struct Health {
  /// Of the records in all tables: those that pass their checksums, and those that do not.
  std::int64_t sound = 0;
  std::int64_t damaged = 0;
};

/// Reads every page and every record. Damage to the file's own structure is an error.
Health verify(const Store& store);

struct Pruned {
  std::int64_t binaries = 0;
  std::int64_t damaged = 0;
};

/// Removes damaged records, the code of every build but `build`, and code beyond the limit on the
/// file's size, which becomes `size_limit` if that is given. A damaged file is set aside first.
Pruned prune(const Store& store, std::string_view build, std::optional<std::int64_t> size_limit);

/// All or none. Those whose keys the file has already are skipped, unless `replace`. Returns how
/// many were stored.
std::int64_t import_tunings(const Store& store, const std::vector<Tuning>& tunings, bool replace);

}  // namespace kiln::cache
