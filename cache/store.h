// The cache: tuning results, trials and object code in one SQLite file. It keeps text and bytes,
// and knows nothing of the compiler.
//
// No fault of the file's makes a lookup or a write throw. It is a miss or a dropped write, with one
// warning for each file and kind of fault in a process.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cache/records.h"

namespace kiln::cache {

/// KILN_CACHE, else $XDG_CACHE_HOME/kiln/cache.db, else ~/.cache/kiln/cache.db. Empty if there is
/// no home folder either.
std::string default_path();

/// How long an operation waits for another process's lock, unless it is told otherwise.
inline constexpr std::chrono::duration<double> kUsualPatience = std::chrono::seconds(20);

/// A cheap handle. Each operation opens the file and closes it again, and `fork` waits for those
/// under way, so any number of threads, processes and forked children may use one file at once.
class Store {
 public:
  /// An empty path means `default_path()`. Nothing is created before the first write. A frozen
  /// store drops every write, and changes nothing on disk.
  explicit Store(std::string path = {}, bool frozen = false);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] bool frozen() const { return frozen_; }
  [[nodiscard]] std::chrono::duration<double> patience() const { return patience_; }
  [[nodiscard]] bool insistent() const { return insistent_; }

  /// Sets how long an operation waits for another process's lock. After one has waited in vain,
  /// those of a store that is not insistent do not wait at all, until the file is free again.
  void set_patience(std::chrono::duration<double> patience, bool insistent = false);

  [[nodiscard]] std::optional<Tuning> find_tuning(const TuningKey& key) const;

  /// Every result for one computation, whatever its sizes, layouts, chip and threads. The newest
  /// comes first.
  [[nodiscard]] std::vector<Tuning> tunings_of(std::string_view fingerprint) const;

  /// Likewise, those with one label, whatever their computation.
  [[nodiscard]] std::vector<Tuning> tunings_labelled(std::string_view label) const;

  /// Replaces any result with the same key. Returns whether it was stored.
  bool put_tuning(const Tuning& tuning) const;

  /// Stores it, unless the file has a result with the same key for which `stays` holds. Returns
  /// false only then: if the file cannot be written, lookups in this process still find it, and it
  /// goes in with the next code that can be stored.
  bool offer_tuning(const Tuning& tuning, const std::function<bool(const Tuning&)>& stays) const;

  /// The trials of the key's latest search, in order.
  [[nodiscard]] std::vector<Trial> trials_of(const TuningKey& key) const;

  /// `conditions` is any text that holds all that a timing depends on beyond the key, such as
  /// Kiln's build. Trials under different conditions are different searches.
  [[nodiscard]] std::vector<Trial> trials_of(const TuningKey& key,
                                             std::string_view conditions) const;

  /// Each returns whether it was done.
  bool add_trial(const TuningKey& key, std::string_view conditions, const Trial& trial) const;
  bool forget_trials(const TuningKey& key, std::string_view conditions) const;

  /// Those of `stages` that have any record.
  [[nodiscard]] StageChoices find_stages(const std::vector<std::string>& stages) const;
  bool put_stages(const StageChoices& stages) const;

  /// The bytes have passed their checksum, and never come from a file that another user can write.
  [[nodiscard]] std::optional<std::string> find_binary(const BinaryKey& key) const;

  /// Returns whether it was stored. The least recently used code makes room for it.
  bool put_binary(const BinaryKey& key, std::string_view label, std::string_view bytes) const;

 private:
  std::string path_;
  bool frozen_;
  std::chrono::duration<double> patience_ = kUsualPatience;
  bool insistent_ = false;
};

}  // namespace kiln::cache
