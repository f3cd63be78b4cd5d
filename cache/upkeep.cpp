#include "cache/upkeep.h"

#include <array>
#include <filesystem>
#include <utility>

#include "cache/binaries.h"
#include "cache/file.h"
#include "cache/rows.h"
#include "support/fail.h"

namespace kiln::cache {
namespace {

using Check = Found<std::int64_t> (*)(Connection&);
constexpr std::array<std::pair<std::string_view, Check>, 5> kTables = {
    {{"tunings", check_tunings},
     {"trials", check_trials},
     {"stages", check_stages},
     {"binaries", check_binaries},
     {"settings", check_settings}}};

// A write goes on in the new file, once a damaged one has been set aside.
void insist(const Store& store, Access access, const std::function<void(Connection&)>& operation) {
  if (store.frozen() && access.writes()) {
    fail(ErrorCode::argument, "the cache {} is frozen, so it cannot be changed", store.path());
  }
  if (store.frozen()) access.use = Use::frozen;
  for (bool first = true;; first = false) {
    try {
      use_file(store.path(), access, operation);
      return;
    } catch (const Fault& fault) {
      if (!first || !access.writes() || fault.kind() != Fault::Kind::damaged) {
        throw Error(ErrorCode::io, describe(store.path(), fault));
      }
      report(store.path(), fault);
    }
  }
}

void check_structure(Connection& file) {
  Statement row = file.query("PRAGMA integrity_check(1)");
  std::string finding = row.next() ? row.bytes(0) : "";
  if (finding == "ok") return;
  // Its first line may only name the database.
  finding.erase(0, finding.rfind('\n') + 1);
  throw Fault(Fault::Kind::damaged, fmt::format("is damaged ({})", finding));
}

}  // namespace

Contents contents_of(const Store& store) {
  Contents contents;
  insist(store, {Use::inspect}, [&](Connection& file) {
    Found<std::vector<Tuning>> rows = read_tunings(file, std::nullopt);
    contents = {std::move(rows.sound), list_binaries(file), size_limit(file),
                std::ssize(rows.damaged)};
  });
  if (contents.damaged_tunings > 0) report(store.path(), bad_record());
  return contents;
}

void require_private(const Store& store) {
  insist(store, {.use = Use::inspect, .code = true}, [](Connection& /*file*/) {});
}

Health verify(const Store& store) {
  Health health;
  insist(store, {Use::inspect}, [&](Connection& file) {
    health = {};
    check_structure(file);
    for (const auto& [table, check] : kTables) {
      const Found<std::int64_t> rows = check(file);
      health.sound += rows.sound;
      health.damaged += std::ssize(rows.damaged);
    }
  });
  return health;
}

Pruned prune(const Store& store, std::string_view build, std::optional<std::int64_t> size_limit) {
  Pruned pruned;
  std::error_code error;
  if (!size_limit && !std::filesystem::exists(store.path(), error) && !error) return pruned;
  insist(store, {Use::write_and_compact}, [&](Connection& file) {
    pruned = {};
    check_structure(file);
    for (const auto& [table, check] : kTables) {
      for (const std::int64_t row : check(file).damaged) {
        file.query(fmt::format("DELETE FROM {} WHERE rowid = ?", table), row).next();
        ++pruned.damaged;
      }
    }
    if (size_limit) set_size_limit(file, *size_limit);
    pruned.binaries = file.integer("SELECT count(*) FROM binaries");
    erase_other_builds(file, build);
    evict(file);
    pruned.binaries -= file.integer("SELECT count(*) FROM binaries");
  });
  return pruned;
}

std::int64_t import_tunings(const Store& store, const std::vector<Tuning>& tunings, bool replace) {
  std::int64_t added = 0;
  insist(store, {Use::write},
         [&](Connection& file) { added = add_tunings(file, tunings, replace); });
  return added;
}

}  // namespace kiln::cache
