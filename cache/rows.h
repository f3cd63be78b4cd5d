// Records as rows of the file's tables, each with a checksum, since SQLite does not notice a
// flipped bit in a value.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cache/records.h"
#include "cache/sqlite.h"

namespace kiln::cache {

/// The rows that passed their checksums, and whether any did not.
template <typename Records>
struct Found {
  Records sound = {};
  bool any_damaged = false;
};

/// Those of one computation, or all of them, the newest first.
Found<std::vector<Tuning>> read_tunings(Connection& file,
                                        std::optional<std::string_view> fingerprint);
void write_tuning(Connection& file, const Tuning& tuning);

/// In order. Without `conditions`, under those of the key's latest trial.
Found<std::vector<Trial>> read_trials(Connection& file, const TuningKey& key,
                                      std::optional<std::string_view> conditions);
void append_trial(Connection& file, const TuningKey& key, std::string_view conditions, Trial trial);
void erase_trials(Connection& file, const TuningKey& key, std::string_view conditions);

Found<StageChoices> read_stages(Connection& file, const std::vector<std::string>& stages);
void write_stage(Connection& file, std::string_view stage, const Choices& choices);

Found<std::optional<std::string>> read_binary(Connection& file, std::string_view key);
void write_binary(Connection& file, std::string_view key, std::string_view bytes);

}  // namespace kiln::cache
