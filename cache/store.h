// The cache: tuning results and object code in one SQLite file. It keeps text and bytes, and knows
// nothing of the compiler.
//
// No fault of the file's makes a lookup or a write throw. It is a miss or a dropped write, with one
// warning for each file and kind of fault in a process.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kiln::cache {

/// KILN_CACHE, else $XDG_CACHE_HOME/kiln/cache.db, else ~/.cache/kiln/cache.db. Empty if there is
/// no home folder either.
std::string default_path();

/// What a tuning result is good for. It is loose, so that results outlive upgrades of Kiln.
struct TuningKey {
  /// Of the computation, free of names.
  std::string fingerprint;
  /// One for each of the program's sizes, in their canonical order.
  std::vector<std::int64_t> sizes;
  /// The caller's own spelling of the arguments' layouts. Empty if all are dense.
  std::string layouts;
  /// The kind of device, such as "cpu".
  std::string device;
  /// The chip's model and the instruction set in use.
  std::string chip;
  int threads = 1;

  friend bool operator==(const TuningKey&, const TuningKey&) = default;
};

struct Tuning {
  TuningKey key;
  /// It passed its checksum, but may come from another Kiln: validate it.
  std::string schedule;
  double best_seconds = 0;
  double default_seconds = 0;
  std::int64_t trials = 0;
  /// For people who list the cache, such as "Y (M=512, K=768)". It plays no part in lookups.
  std::string label;
  /// In seconds since 1970. `put_tuning` sets it.
  std::int64_t saved_at = 0;
};

struct Contents {
  /// The newest first.
  std::vector<Tuning> tunings;
  std::int64_t binaries = 0;
  std::int64_t binary_bytes = 0;
};

/// A cheap handle. Each operation opens the file and closes it again, and `fork` waits for those
/// under way, so any number of threads, processes and forked children may use one file at once.
class Store {
 public:
  /// An empty path means `default_path()`. Nothing is created before the first write.
  explicit Store(std::string path = {});

  [[nodiscard]] const std::string& path() const { return path_; }

  [[nodiscard]] std::optional<Tuning> find_tuning(const TuningKey& key) const;

  /// Every result for one computation, whatever its sizes, layouts, chip and threads.
  [[nodiscard]] std::vector<Tuning> tunings_of(std::string_view fingerprint) const;

  /// Replaces any result with the same key. Returns whether it was stored.
  bool put_tuning(const Tuning& tuning) const;

  /// `key` is any text that holds all that the bytes depend on; only its hash is stored. The bytes
  /// have passed their checksum, and never come from a file that another user can write.
  [[nodiscard]] std::optional<std::string> find_binary(std::string_view key) const;

  /// Returns whether it was stored.
  bool put_binary(std::string_view key, std::string_view bytes) const;

  /// For listing. Unlike the rest, this throws ErrorCode::io if the file cannot be used.
  [[nodiscard]] Contents contents() const;

 private:
  std::string path_;
};

}  // namespace kiln::cache
