#include "cache/store.h"

#include <cstdlib>
#include <utility>

#include "cache/file.h"
#include "cache/rows.h"
#include "support/fail.h"

namespace kiln::cache {
namespace {

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

Fault bad_record() { return {Fault::Kind::bad_record, "has a damaged record, which is ignored"}; }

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

template <typename Read>
auto look_up(const std::string& path, Access access, const Read& read) {
  std::invoke_result_t<Read, Connection&> found;
  attempt(path, access, [&](Connection& file) { found = read(file); });
  if (found.any_damaged) report(path, bad_record());
  return std::move(found.sound);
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
  return look_up(path_, {}, [&](Connection& file) { return read_tunings(file, fingerprint); });
}

bool Store::put_tuning(const Tuning& tuning) const {
  return attempt(path_, {.write = true}, [&](Connection& file) { write_tuning(file, tuning); });
}

std::vector<Trial> Store::trials_of(const TuningKey& key) const {
  return look_up(path_, {}, [&](Connection& file) { return read_trials(file, key, std::nullopt); });
}

std::vector<Trial> Store::trials_of(const TuningKey& key, std::string_view conditions) const {
  return look_up(path_, {}, [&](Connection& file) { return read_trials(file, key, conditions); });
}

bool Store::add_trial(const TuningKey& key, std::string_view conditions, const Trial& trial) const {
  return attempt(path_, {.write = true},
                 [&](Connection& file) { append_trial(file, key, conditions, trial); });
}

bool Store::forget_trials(const TuningKey& key, std::string_view conditions) const {
  return attempt(path_, {.write = true},
                 [&](Connection& file) { erase_trials(file, key, conditions); });
}

StageChoices Store::find_stages(const std::vector<std::string>& stages) const {
  return look_up(path_, {}, [&](Connection& file) { return read_stages(file, stages); });
}

bool Store::put_stages(const StageChoices& stages) const {
  return attempt(path_, {.write = true}, [&](Connection& file) {
    for (const auto& [stage, choices] : stages) write_stage(file, stage, choices);
  });
}

std::optional<std::string> Store::find_binary(std::string_view key) const {
  return look_up(path_, {.code = true}, [&](Connection& file) { return read_binary(file, key); });
}

bool Store::put_binary(std::string_view key, std::string_view bytes) const {
  return attempt(path_, {.write = true, .code = true},
                 [&](Connection& file) { write_binary(file, key, bytes); });
}

Contents Store::contents() const {
  Contents contents;
  Found<std::vector<Tuning>> rows;
  try {
    use_file(path_, {}, [&](Connection& file) {
      rows = read_tunings(file, std::nullopt);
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
