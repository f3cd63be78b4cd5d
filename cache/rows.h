// The records of tuning, as rows of the file's tables.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cache/checksum.h"
#include "cache/records.h"
#include "cache/sqlite.h"

namespace kiln::cache {

/// Those of one computation, or all of them, the newest first.
Found<std::vector<Tuning>> read_tunings(Connection& file,
                                        std::optional<std::string_view> fingerprint);
Found<std::vector<Tuning>> read_tunings_labelled(Connection& file, std::string_view label);
void write_tuning(Connection& file, const Tuning& tuning);

/// Those whose keys the file has already are skipped, unless `replace`. Returns how many were not.
std::int64_t add_tunings(Connection& file, const std::vector<Tuning>& tunings, bool replace);

/// Those that can still be read from a damaged file. It does not throw.
std::vector<Tuning> salvage_tunings(Connection& file);

/// In order. Without `conditions`, under those of the key's latest trial.
Found<std::vector<Trial>> read_trials(Connection& file, const TuningKey& key,
                                      std::optional<std::string_view> conditions);
void append_trial(Connection& file, const TuningKey& key, std::string_view conditions, Trial trial);
void erase_trials(Connection& file, const TuningKey& key, std::string_view conditions);

Found<StageChoices> read_stages(Connection& file, const std::vector<std::string>& stages);
void write_stage(Connection& file, std::string_view stage, const Choices& choices);

/// Each checks a whole table, and counts its sound rows.
Found<std::int64_t> check_tunings(Connection& file);
Found<std::int64_t> check_trials(Connection& file);
Found<std::int64_t> check_stages(Connection& file);

}  // namespace kiln::cache
