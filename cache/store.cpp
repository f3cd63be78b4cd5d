#include "cache/store.h"

#include <fmt/core.h>
#include <xxhash.h>

#include <charconv>
#include <cstdlib>
#include <ctime>
#include <utility>

#include "cache/file.h"
#include "support/fail.h"

namespace kiln::cache {
namespace {

constexpr std::string_view kTuningColumns =
    "fingerprint, sizes, layouts, device, chip, threads, schedule, best_seconds, default_seconds, "
    "trials, label, saved_at, checksum";

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::int64_t now() { return std::time(nullptr); }

std::string sizes_text(const std::vector<std::int64_t>& sizes) {
  std::string text;
  for (const std::int64_t size : sizes) text += fmt::format("{}{}", text.empty() ? "" : ",", size);
  return text;
}

// Damaged text gives other sizes, which the checksum then refuses.
std::vector<std::int64_t> parse_sizes(std::string_view text) {
  std::vector<std::int64_t> sizes;
  for (std::size_t at = 0; at < text.size(); ++at) {
    at = std::from_chars(&text[at], text.data() + text.size(), sizes.emplace_back()).ptr -
         text.data();
  }
  return sizes;
}

// SQLite does not notice a flipped bit in a value. Each part seeds the next, so that bytes cannot
// move from one to another.
std::int64_t checksum(std::initializer_list<std::string_view> parts) {
  XXH64_hash_t hash = 0;
  for (const std::string_view part : parts)
    hash = XXH3_64bits_withSeed(part.data(), part.size(), hash);
  return static_cast<std::int64_t>(hash);
}

std::int64_t checksum(const Tuning& tuning) {
  const TuningKey& key = tuning.key;
  return checksum({key.fingerprint, sizes_text(key.sizes), key.layouts, key.device, key.chip,
                   std::to_string(key.threads), tuning.schedule});
}

std::string hash_of(std::string_view key) {
  const XXH128_hash_t hash = XXH3_128bits(key.data(), key.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

Fault bad_record() { return {Fault::Kind::bad_record, "has a damaged record, which is ignored"}; }

// The rows of a query for kTuningColumns.
struct Rows {
  std::vector<Tuning> sound;
  bool any_damaged = false;
};

Rows read_tunings(Statement row) {
  Rows rows;
  while (row.next()) {
    Tuning tuning = {.key = {.fingerprint = row.bytes(0),
                             .sizes = parse_sizes(row.bytes(1)),
                             .layouts = row.bytes(2),
                             .device = row.bytes(3),
                             .chip = row.bytes(4),
                             .threads = static_cast<int>(row.integer(5))},
                     .schedule = row.bytes(6),
                     .best_seconds = row.real(7),
                     .default_seconds = row.real(8),
                     .trials = row.integer(9),
                     .label = row.bytes(10),
                     .saved_at = row.integer(11)};
    if (checksum(tuning) == row.integer(12)) {
      rows.sound.push_back(std::move(tuning));
    } else {
      rows.any_damaged = true;
    }
  }
  return rows;
}

// Returns whether the operation was done. Setting a damaged file aside makes room for a new one.
bool attempt(const std::string& path, Access access,
             const std::function<void(Connection&)>& operation) {
  for (int tries = 0; tries < 2; ++tries) {
    try {
      use_file(path, access, operation);
      return true;
    } catch (const Fault& fault) {
      report(path, fault);
      if (fault.kind() != Fault::Kind::damaged) break;
    }
  }
  return false;
}

}  // namespace

std::string default_path() {
  if (std::string path = environment("KILN_CACHE"); !path.empty()) return path;
  // The XDG specification has a relative path here ignored.
  if (const std::string folder = environment("XDG_CACHE_HOME"); folder.starts_with('/')) {
    return folder + "/kiln/cache.db";
  }
  const std::string home = environment("HOME");
  return home.empty() ? "" : home + "/.cache/kiln/cache.db";
}

Store::Store(std::string path) : path_(path.empty() ? default_path() : std::move(path)) {}

std::optional<Tuning> Store::find_tuning(const TuningKey& key) const {
  for (Tuning& tuning : tunings_of(key.fingerprint)) {
    if (tuning.key == key) return std::move(tuning);
  }
  return std::nullopt;
}

std::vector<Tuning> Store::tunings_of(std::string_view fingerprint) const {
  Rows rows;
  attempt(path_, {}, [&](Connection& file) {
    rows = read_tunings(file.query(
        fmt::format("SELECT {} FROM tunings WHERE fingerprint = ?", kTuningColumns), fingerprint));
  });
  // A damaged index may lead to a sound row of another computation.
  std::erase_if(rows.sound, [&](const Tuning& row) { return row.key.fingerprint != fingerprint; });
  if (rows.any_damaged) report(path_, bad_record());
  return std::move(rows.sound);
}

bool Store::put_tuning(const Tuning& tuning) const {
  const TuningKey& key = tuning.key;
  const std::string sizes = sizes_text(key.sizes);
  return attempt(path_, {.write = true}, [&](Connection& file) {
    file.query(
            fmt::format("REPLACE INTO tunings ({}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                        kTuningColumns),
            key.fingerprint, sizes, key.layouts, key.device, key.chip, std::int64_t{key.threads},
            tuning.schedule, tuning.best_seconds, tuning.default_seconds, tuning.trials,
            tuning.label, now(), checksum(tuning))
        .next();
  });
}

std::optional<std::string> Store::find_binary(std::string_view key) const {
  const std::string hash = hash_of(key);
  std::optional<std::string> found;
  attempt(path_, {.code = true}, [&](Connection& file) {
    Statement row = file.query("SELECT checksum, bytes FROM binaries WHERE key = ?", hash);
    if (!row.next()) return;
    std::string bytes = row.bytes(1);
    if (checksum({hash, bytes}) != row.integer(0)) throw bad_record();
    found = std::move(bytes);
  });
  return found;
}

bool Store::put_binary(std::string_view key, std::string_view bytes) const {
  const std::string hash = hash_of(key);
  return attempt(path_, {.write = true, .code = true}, [&](Connection& file) {
    file.query("REPLACE INTO binaries (key, saved_at, checksum, bytes) VALUES (?, ?, ?, ?)", hash,
               now(), checksum({hash, bytes}), Statement::Blob{bytes})
        .next();
  });
}

Contents Store::contents() const {
  Contents contents;
  Rows rows;
  try {
    use_file(path_, {}, [&](Connection& file) {
      rows = read_tunings(file.query(fmt::format(
          "SELECT {} FROM tunings ORDER BY saved_at DESC, rowid DESC", kTuningColumns)));
      Statement totals = file.query("SELECT count(*), sum(length(bytes)) FROM binaries");
      totals.next();
      contents.binaries = totals.integer(0);
      contents.binary_bytes = totals.integer(1);
    });
  } catch (const Fault& fault) {
    throw Error(ErrorCode::io, describe(path_, fault));
  }
  if (rows.any_damaged) report(path_, bad_record());
  contents.tunings = std::move(rows.sound);
  return contents;
}

}  // namespace kiln::cache
