#include "cache/binaries.h"

#include <ctime>

#include "cache/verdicts.h"

namespace kiln::cache {
namespace {

constexpr std::string_view kLimit = "size limit";
constexpr std::int64_t kDefaultLimit = std::int64_t{1} << 30;

// Recording each use would make every load a write.
constexpr std::int64_t kFreshSeconds = std::int64_t{24} * 3600;

constexpr std::string_view kKeyColumns =
    "fingerprint, sizes, layouts, threads, target, build, schedule";

std::int64_t now() { return std::time(nullptr); }

BinaryKey key_in(const Statement& row) {
  return {.fingerprint = row.bytes(0),
          .sizes = row.bytes(1),
          .layouts = row.bytes(2),
          .threads = static_cast<int>(row.integer(3)),
          .target = row.bytes(4),
          .build = row.bytes(5),
          .schedule = row.bytes(6)};
}

bool is_sound_setting(const Statement& row) {
  return checksum(row.bytes(0), row.integer(1)) == row.integer(2);
}

// Free pages are used again before the file grows.
std::int64_t bytes_in_use(Connection& file) {
  return (file.integer("PRAGMA page_count") - file.integer("PRAGMA freelist_count")) *
         file.integer("PRAGMA page_size");
}

void evict_all_but(Connection& file, std::string_view spared) {
  const std::int64_t limit = size_limit(file);
  while (bytes_in_use(file) > limit) {
    file.query(
            "DELETE FROM binaries WHERE rowid ="
            " (SELECT rowid FROM binaries WHERE key != ? ORDER BY used_at, rowid LIMIT 1)",
            spared)
        .next();
    if (file.integer("SELECT changes()") == 0) return;
  }
}

}  // namespace

std::string to_text(const BinaryKey& key) {
  return fmt::format("{}\n{}\n{}\n{}\n{}\n{}\n{}", key.fingerprint, key.sizes, key.layouts,
                     key.threads, key.target, key.build, key.schedule);
}

Found<std::optional<Code>> read_binary(Connection& file, const BinaryKey& key) {
  const std::string hash = hash_of(to_text(key));
  Statement row =
      file.query("SELECT used_at, checksum, bytes, rowid FROM binaries WHERE key = ?", hash);
  if (!row.next()) return {};
  Code code{.bytes = row.bytes(2), .is_stale = row.integer(0) < now() - kFreshSeconds};
  if (checksum(hash, code.bytes) != row.integer(1)) return {.damaged = {row.last_integer()}};
  return {std::move(code)};
}

void record_use(Connection& file, const BinaryKey& key) {
  file.query("UPDATE binaries SET used_at = ? WHERE key = ?", now(), hash_of(to_text(key))).next();
}

void write_binary(Connection& file, const BinaryKey& key, std::string_view label,
                  std::string_view bytes) {
  const std::string hash = hash_of(to_text(key));
  file.query(fmt::format("REPLACE INTO binaries (key, {}, label, used_at, checksum, bytes) "
                         "VALUES (?,?,?,?,?,?,?,?,?,?,?,?)",
                         kKeyColumns),
             hash, key.fingerprint, key.sizes, key.layouts, std::int64_t{key.threads}, key.target,
             key.build, key.schedule, label, now(), checksum(hash, bytes), Statement::Blob{bytes})
      .next();
  evict_all_but(file, hash);
}

std::vector<Binary> list_binaries(Connection& file) {
  Statement row =
      file.query(fmt::format("SELECT {}, label, length(bytes) FROM binaries WHERE fingerprint != ?"
                             " ORDER BY used_at DESC, rowid DESC",
                             kKeyColumns),
                 kVerdictMark);
  std::vector<Binary> binaries;
  while (row.next()) binaries.push_back({key_in(row), row.bytes(7), row.integer(8)});
  return binaries;
}

Found<std::int64_t> check_binaries(Connection& file) {
  return check_rows(file, "binaries", fmt::format("{}, key, checksum, bytes", kKeyColumns),
                    [](const Statement& row) {
                      const std::string hash = row.bytes(7);
                      return hash == hash_of(to_text(key_in(row))) &&
                             checksum(hash, row.bytes(9)) == row.integer(8);
                    });
}

std::int64_t size_limit(Connection& file) {
  Statement row = file.query("SELECT name, value, checksum FROM settings WHERE name = ?", kLimit);
  return row.next() && is_sound_setting(row) ? row.integer(1) : kDefaultLimit;
}

void set_size_limit(Connection& file, std::int64_t bytes) {
  file.query("REPLACE INTO settings (name, value, checksum) VALUES (?,?,?)", kLimit, bytes,
             checksum(kLimit, bytes))
      .next();
}

Found<std::int64_t> check_settings(Connection& file) {
  return check_rows(file, "settings", "name, value, checksum", is_sound_setting);
}

void evict(Connection& file) { evict_all_but(file, ""); }

void erase_other_builds(Connection& file, std::string_view build) {
  file.query("DELETE FROM binaries WHERE build != ?", build).next();
}

}  // namespace kiln::cache
