#include "cache/schema.h"

#include <fmt/core.h>

#include <array>

namespace kiln::cache {
namespace {

// Step n takes a file from version n to n + 1. A step that has been released is never edited.
// A frozen or read-only file cannot be changed, so a second step must be applied to a copy of it.
constexpr std::array kMigrations = {R"sql(
CREATE TABLE tunings (
  fingerprint     TEXT    NOT NULL,
  sizes           TEXT    NOT NULL,  -- in decimal, separated by commas
  layouts         TEXT    NOT NULL,
  device          TEXT    NOT NULL,
  chip            TEXT    NOT NULL,
  threads         INTEGER NOT NULL,
  partial         TEXT    NOT NULL,
  schedule        TEXT    NOT NULL,
  choices         TEXT    NOT NULL,  -- a line for each knob: its value, a space and its name
  best_seconds    REAL    NOT NULL,
  default_seconds REAL    NOT NULL,
  trials          INTEGER NOT NULL,
  search_seconds  REAL    NOT NULL,
  cold            INTEGER NOT NULL,
  label           TEXT    NOT NULL,
  saved_at        INTEGER NOT NULL,  -- in seconds since 1970
  checksum        INTEGER NOT NULL,  -- here and below, of every other column but saved_at
  PRIMARY KEY (fingerprint, sizes, layouts, device, chip, threads, partial)
);
CREATE TABLE trials (
  search          TEXT    NOT NULL,  -- a hash of the key that the winner has in tunings
  conditions      TEXT    NOT NULL,  -- a hash of all else that a timing depends on
  number          INTEGER NOT NULL,
  schedule        TEXT    NOT NULL,
  choices         TEXT    NOT NULL,
  code            INTEGER NOT NULL,
  outcome         TEXT    NOT NULL,
  seconds         REAL    NOT NULL,
  elapsed_seconds REAL    NOT NULL,
  message         TEXT    NOT NULL,
  saved_at        INTEGER NOT NULL,
  checksum        INTEGER NOT NULL,
  PRIMARY KEY (search, conditions, number)
);
CREATE TABLE stages (
  stage    TEXT    NOT NULL PRIMARY KEY,  -- a hash of the stage and the machine
  choices  TEXT    NOT NULL,
  saved_at INTEGER NOT NULL,
  checksum INTEGER NOT NULL
);
CREATE TABLE binaries (
  key         TEXT    NOT NULL PRIMARY KEY,  -- a hash of the seven columns that follow
  fingerprint TEXT    NOT NULL,
  sizes       TEXT    NOT NULL,
  layouts     TEXT    NOT NULL,
  threads     INTEGER NOT NULL,
  target      TEXT    NOT NULL,
  build       TEXT    NOT NULL,
  schedule    TEXT    NOT NULL,
  label       TEXT    NOT NULL,
  used_at     INTEGER NOT NULL,  -- to within a day
  checksum    INTEGER NOT NULL,  -- of key and bytes
  bytes       BLOB    NOT NULL
);
CREATE INDEX binaries_by_use ON binaries (used_at);
CREATE TABLE settings (
  name     TEXT    NOT NULL PRIMARY KEY,
  value    INTEGER NOT NULL,
  checksum INTEGER NOT NULL
);
)sql"};

constexpr std::int64_t kVersion = kMigrations.size();

std::int64_t version_of(Connection& connection) {
  // These two need no table to be parsed, which this SQLite may not manage for a newer Kiln's.
  if (const std::int64_t version = connection.integer("PRAGMA user_version"); version > kVersion) {
    require_ours({connection.integer("PRAGMA application_id"), version});
  }
  // One statement, so that all three come from the same commit.
  Statement row = connection.query(
      "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
      " FROM pragma_application_id, pragma_user_version");
  row.next();
  const Mark mark{row.integer(0), row.integer(1)};
  if (mark.application == 0 && mark.version == 0 && row.integer(2) == 0) return 0;
  require_ours(mark);
  if (mark.version < 1) throw Fault(Fault::Kind::damaged, "is damaged (it has no version)");
  return mark.version;
}

}  // namespace

bool holds_our_schema(std::string_view page) {
  const std::string_view first_step = kMigrations[0];
  const std::string_view first_table = first_step.substr(1, first_step.find(';') - 1);
  return page.find(first_table) != std::string_view::npos;
}

void require_ours(Mark mark) {
  if (mark.application != kApplicationId)
    throw Fault(Fault::Kind::foreign, "is not a file of Kiln's");
  if (mark.version > kVersion) {
    throw Fault(Fault::Kind::foreign,
                fmt::format("is from a newer Kiln (its format is {}, and this one knows up to {})",
                            mark.version, kVersion));
  }
}

Schema identify(Connection& connection) {
  const std::int64_t version = version_of(connection);
  if (version == 0) return Schema::blank;
  return version < kVersion ? Schema::older : Schema::current;
}

void migrate(Connection& connection) {
  connection.execute("BEGIN IMMEDIATE");
  for (std::int64_t step = version_of(connection); step < kVersion; ++step) {
    connection.execute(kMigrations.at(step));
    connection.execute(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}",
                                   kApplicationId, step + 1));
  }
  connection.execute("COMMIT");
}

}  // namespace kiln::cache
