#include "cache/store.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <map>
#include <mutex>
#include <utility>

#include "cache/binaries.h"
#include "cache/file.h"
#include "cache/offers.h"
#include "cache/rows.h"

namespace kiln::cache {
namespace {

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

using Operation = std::function<void(Connection&)>;

// Returns whether the operation was done. Setting a damaged file aside makes room for a new one.
bool attempt(const Store& store, Access access, const Operation& operation) {
  if (store.frozen() && access.writes()) return false;
  if (store.frozen()) access.use = Use::frozen;
  access.patience = store.patience();
  access.insistent = store.insistent();
  for (int tries = 0; tries < 2; ++tries) {
    try {
      use_file(store.path(), access, operation);
      return true;
    } catch (const Fault& fault) {
      report(store.path(), fault);
      if (fault.kind() != Fault::Kind::damaged) break;
    }
  }
  return false;
}

template <typename Read>
auto look_up(const Store& store, Access access, const Read& read) {
  std::invoke_result_t<Read, Connection&> found;
  if (!attempt(store, access, [&](Connection& file) { found = read(file); })) found = {};
  if (!found.damaged.empty()) report(store.path(), bad_record());
  return std::move(found.sound);
}

// The results that each file could not take, the oldest first.
class Unsaved {
 public:
  static std::vector<Tuning> of(const Store& store) {
    const std::lock_guard lock(mutex_);
    const auto found = files_.find(store.path());
    return found == files_.end() || store.frozen() ? std::vector<Tuning>() : found->second;
  }

  static void set(const Store& store, const Tuning& tuning, bool is_unsaved) {
    const std::lock_guard lock(mutex_);
    std::vector<Tuning>& tunings = files_[store.path()];
    std::erase_if(tunings, [&](const Tuning& other) { return other.key == tuning.key; });
    if (is_unsaved) tunings.emplace_back(tuning).saved_at = std::time(nullptr);
  }

 private:
  static inline std::mutex mutex_;
  // Never destroyed, since a thread may still be compiling when the process exits.
  static inline auto& files_ = *new std::map<std::string, std::vector<Tuning>>;
  [[maybe_unused]] static inline const int kForkHandlers =
      pthread_atfork([] { mutex_.lock(); }, [] { mutex_.unlock(); }, [] { mutex_.unlock(); });
};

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

Store::Store(std::string path, bool frozen)
    : path_(path.empty() ? default_path() : std::move(path)), frozen_(frozen) {}

void Store::set_patience(std::chrono::duration<double> patience, bool insistent) {
  patience_ = patience;
  insistent_ = insistent;
}

std::optional<Tuning> Store::find_tuning(const TuningKey& key) const {
  for (Tuning& tuning : tunings_of(key.fingerprint)) {
    if (tuning.key == key) return std::move(tuning);
  }
  return std::nullopt;
}

std::vector<Tuning> Store::tunings_of(std::string_view fingerprint) const {
  std::vector<Tuning> tunings =
      look_up(*this, {}, [&](Connection& file) { return read_tunings(file, fingerprint); });
  for (Tuning& unsaved : Unsaved::of(*this)) {
    if (unsaved.key.fingerprint != fingerprint) continue;
    std::erase_if(tunings, [&](const Tuning& tuning) { return tuning.key == unsaved.key; });
    tunings.insert(tunings.begin(), std::move(unsaved));
  }
  return tunings;
}

std::vector<Tuning> Store::tunings_labelled(std::string_view label) const {
  return look_up(*this, {}, [&](Connection& file) { return read_tunings_labelled(file, label); });
}

std::vector<bool> offer_tunings(const Store& store, std::span<const Offer> offers) {
  std::vector<bool> is_taken(offers.size());
  const bool done = attempt(store, {Use::write}, [&](Connection& file) {
    for (std::size_t n = 0; n < offers.size(); ++n) {
      const Offer& offer = offers[n];
      is_taken[n] = std::ranges::none_of(
          read_tunings(file, offer.tuning.key.fingerprint).sound,
          [&](const Tuning& held) { return held.key == offer.tuning.key && offer.stays(held); });
      if (is_taken[n]) write_tuning(file, offer.tuning);
    }
  });
  for (const Offer& offer : offers) Unsaved::set(store, offer.tuning, !done);
  return done ? is_taken : std::vector<bool>(offers.size(), true);
}

bool Store::offer_tuning(const Tuning& tuning,
                         const std::function<bool(const Tuning&)>& stays) const {
  return offer_tunings(*this, std::vector{Offer{tuning, stays}}).front();
}

bool Store::put_tuning(const Tuning& tuning) const {
  return attempt(*this, {Use::write}, [&](Connection& file) { write_tuning(file, tuning); });
}

std::vector<Trial> Store::trials_of(const TuningKey& key) const {
  return look_up(*this, {}, [&](Connection& file) { return read_trials(file, key, std::nullopt); });
}

std::vector<Trial> Store::trials_of(const TuningKey& key, std::string_view conditions) const {
  return look_up(*this, {}, [&](Connection& file) { return read_trials(file, key, conditions); });
}

bool Store::add_trial(const TuningKey& key, std::string_view conditions, const Trial& trial) const {
  return attempt(*this, {Use::write},
                 [&](Connection& file) { append_trial(file, key, conditions, trial); });
}

bool Store::forget_trials(const TuningKey& key, std::string_view conditions) const {
  return attempt(*this, {Use::write},
                 [&](Connection& file) { erase_trials(file, key, conditions); });
}

StageChoices Store::find_stages(const std::vector<std::string>& stages) const {
  return look_up(*this, {}, [&](Connection& file) { return read_stages(file, stages); });
}

bool Store::put_stages(const StageChoices& stages) const {
  return attempt(*this, {Use::write}, [&](Connection& file) {
    for (const auto& [stage, choices] : stages) write_stage(file, stage, choices);
  });
}

std::optional<std::string> Store::find_binary(const BinaryKey& key) const {
  std::optional<Code> code =
      look_up(*this, {.code = true}, [&](Connection& file) { return read_binary(file, key); });
  if (!code) return std::nullopt;
  // A file that is only for reading is no cause for a warning.
  if (code->is_stale && access(path_.c_str(), W_OK) == 0) {
    attempt(*this, {Use::write}, [&](Connection& file) { record_use(file, key); });
  }
  return std::move(code->bytes);
}

bool Store::put_binary(const BinaryKey& key, std::string_view label, std::string_view bytes) const {
  if (!attempt(*this, {.use = Use::write, .code = true},
               [&](Connection& file) { write_binary(file, key, label, bytes); })) {
    return false;
  }
  for (const Tuning& unsaved : Unsaved::of(*this)) {
    offer_tuning(unsaved,
                 [&](const Tuning& held) { return held.search_seconds > unsaved.search_seconds; });
  }
  return true;
}

}  // namespace kiln::cache
