#include "cache/rows.h"

#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <ctime>
#include <sstream>
#include <utility>

namespace kiln::cache {
namespace {

// In the order of Outcome.
constexpr std::array<std::string_view, 9> kOutcomes = {"leader",    "timed",   "unconfirmed",
                                                       "duplicate", "skipped", "unfinished",
                                                       "crashed",   "hung",    "wrong"};

constexpr std::string_view kTuningColumns =
    "fingerprint, sizes, layouts, device, chip, threads, partial, schedule, choices, best_seconds, "
    "default_seconds, trials, search_seconds, cold, label, saved_at, checksum";
constexpr std::string_view kTrialColumns =
    "number, schedule, choices, code, outcome, seconds, elapsed_seconds, message, checksum";

std::int64_t now() { return std::time(nullptr); }

std::string to_text(const std::vector<std::int64_t>& sizes) {
  std::string text;
  for (const std::int64_t size : sizes) text += fmt::format("{}{}", text.empty() ? "" : ",", size);
  return text;
}

std::string to_text(const Choices& choices) {
  std::string text;
  for (const auto& [knob, value] : choices) text += fmt::format("{} {}\n", value, knob);
  return text;
}

// For these three, damaged text gives another value, which the checksum then refuses.
std::vector<std::int64_t> parse_sizes(std::string_view text) {
  std::vector<std::int64_t> sizes;
  for (std::size_t at = 0; at < text.size(); ++at) {
    at = std::from_chars(&text[at], text.data() + text.size(), sizes.emplace_back()).ptr -
         text.data();
  }
  return sizes;
}

Choices parse_choices(const std::string& text) {
  Choices choices;
  std::istringstream lines(text);
  std::string knob;
  for (std::int64_t value = 0; std::getline((lines >> value).ignore(), knob);) {
    choices[knob] = value;
  }
  return choices;
}

Outcome parse_outcome(std::string_view text) {
  const std::size_t place = std::ranges::find(kOutcomes, text) - kOutcomes.begin();
  return static_cast<Outcome>(place % kOutcomes.size());
}

std::string_view bytes_of(std::string_view text) { return text; }
std::string bytes_of(std::integral auto value) { return std::to_string(value); }
// Adding 0 clears the sign of -0, which SQLite does not keep.
std::string bytes_of(double value) { return bytes_of(std::bit_cast<std::uint64_t>(value + 0.0)); }

// Each part seeds the next, so that bytes cannot move from one to another.
template <typename... Parts>
std::int64_t checksum(const Parts&... parts) {
  XXH64_hash_t hash = 0;
  const auto add = [&](std::string_view part) {
    hash = XXH3_64bits_withSeed(part.data(), part.size(), hash);
  };
  (add(bytes_of(parts)), ...);
  return static_cast<std::int64_t>(hash);
}

std::string hash_of(std::string_view text) {
  const XXH128_hash_t hash = XXH3_128bits(text.data(), text.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::string hash_of(const TuningKey& key) {
  return hash_of(fmt::format("{}\n{}\n{}\n{}\n{}\n{}\n{}", key.fingerprint, to_text(key.sizes),
                             key.layouts, key.device, key.chip, key.threads, key.partial));
}

std::int64_t checksum_of(const Tuning& tuning) {
  return checksum(hash_of(tuning.key), tuning.schedule, to_text(tuning.choices),
                  tuning.best_seconds, tuning.default_seconds, tuning.trials, tuning.search_seconds,
                  tuning.cold, tuning.label);
}

std::int64_t checksum_of(const Trial& trial, std::string_view search, std::string_view conditions) {
  return checksum(search, conditions, trial.number, trial.schedule, to_text(trial.choices),
                  trial.code, to_string(trial.outcome), trial.seconds, trial.elapsed_seconds,
                  trial.message);
}

}  // namespace

std::string_view to_string(Outcome outcome) {
  return kOutcomes.at(static_cast<std::size_t>(outcome));
}

Found<std::vector<Tuning>> read_tunings(Connection& file,
                                        std::optional<std::string_view> fingerprint) {
  Statement row =
      file.query(fmt::format("SELECT {} FROM tunings {} ORDER BY saved_at DESC, rowid DESC",
                             kTuningColumns, fingerprint ? "WHERE fingerprint = ?" : ""));
  if (fingerprint) row.bind(*fingerprint);
  Found<std::vector<Tuning>> found;
  while (row.next()) {
    Tuning tuning = {.key = {.fingerprint = row.bytes(0),
                             .sizes = parse_sizes(row.bytes(1)),
                             .layouts = row.bytes(2),
                             .device = row.bytes(3),
                             .chip = row.bytes(4),
                             .threads = static_cast<int>(row.integer(5)),
                             .partial = row.bytes(6)},
                     .schedule = row.bytes(7),
                     .choices = parse_choices(row.bytes(8)),
                     .best_seconds = row.real(9),
                     .default_seconds = row.real(10),
                     .trials = row.integer(11),
                     .search_seconds = row.real(12),
                     .cold = row.integer(13) != 0,
                     .label = row.bytes(14),
                     .saved_at = row.integer(15)};
    // A damaged index may lead to a sound row of another computation.
    const bool asked = !fingerprint || tuning.key.fingerprint == *fingerprint;
    if (asked && checksum_of(tuning) == row.integer(16)) {
      found.sound.push_back(std::move(tuning));
    } else {
      found.any_damaged = true;
    }
  }
  return found;
}

void write_tuning(Connection& file, const Tuning& tuning) {
  const TuningKey& key = tuning.key;
  file.query(fmt::format("REPLACE INTO tunings ({}) VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)",
                         kTuningColumns),
             key.fingerprint, to_text(key.sizes), key.layouts, key.device, key.chip,
             std::int64_t{key.threads}, key.partial, tuning.schedule, to_text(tuning.choices),
             tuning.best_seconds, tuning.default_seconds, tuning.trials, tuning.search_seconds,
             std::int64_t{tuning.cold ? 1 : 0}, tuning.label, now(), checksum_of(tuning))
      .next();
}

Found<std::vector<Trial>> read_trials(Connection& file, const TuningKey& key,
                                      std::optional<std::string_view> conditions) {
  const std::string search = hash_of(key);
  std::string under = conditions ? hash_of(*conditions) : "";
  if (!conditions) {
    Statement latest = file.query(
        "SELECT conditions FROM trials WHERE search = ? ORDER BY rowid DESC LIMIT 1", search);
    if (latest.next()) under = latest.bytes(0);
  }
  Statement row = file.query(
      fmt::format("SELECT {} FROM trials WHERE search = ? AND conditions = ? ORDER BY number",
                  kTrialColumns),
      search, under);
  Found<std::vector<Trial>> found;
  while (row.next()) {
    Trial trial = {.number = row.integer(0),
                   .schedule = row.bytes(1),
                   .choices = parse_choices(row.bytes(2)),
                   .code = static_cast<std::uint64_t>(row.integer(3)),
                   .outcome = parse_outcome(row.bytes(4)),
                   .seconds = row.real(5),
                   .elapsed_seconds = row.real(6),
                   .message = row.bytes(7)};
    if (checksum_of(trial, search, under) == row.integer(8)) {
      found.sound.push_back(std::move(trial));
    } else {
      found.any_damaged = true;
    }
  }
  return found;
}

void append_trial(Connection& file, const TuningKey& key, std::string_view conditions,
                  Trial trial) {
  const std::string search = hash_of(key);
  const std::string under = hash_of(conditions);
  {
    Statement last = file.query(
        "SELECT max(number) FROM trials WHERE search = ? AND conditions = ?", search, under);
    last.next();
    trial.number = std::min<std::int64_t>(last.integer(0), INT64_MAX - 1) + 1;
  }
  file.query(fmt::format("REPLACE INTO trials (search, conditions, saved_at, {}) "
                         "VALUES (?,?,?,?,?,?,?,?,?,?,?,?)",
                         kTrialColumns),
             search, under, now(), trial.number, trial.schedule, to_text(trial.choices),
             static_cast<std::int64_t>(trial.code), to_string(trial.outcome), trial.seconds,
             trial.elapsed_seconds, trial.message, checksum_of(trial, search, under))
      .next();
}

void erase_trials(Connection& file, const TuningKey& key, std::string_view conditions) {
  file.query("DELETE FROM trials WHERE search = ? AND conditions = ?", hash_of(key),
             hash_of(conditions))
      .next();
}

Found<StageChoices> read_stages(Connection& file, const std::vector<std::string>& stages) {
  Found<StageChoices> found;
  for (const std::string& stage : stages) {
    Statement row = file.query("SELECT choices, checksum FROM stages WHERE stage = ?", stage);
    if (!row.next()) continue;
    if (checksum(stage, row.bytes(0)) == row.integer(1)) {
      found.sound[stage] = parse_choices(row.bytes(0));
    } else {
      found.any_damaged = true;
    }
  }
  return found;
}

void write_stage(Connection& file, std::string_view stage, const Choices& choices) {
  const std::string text = to_text(choices);
  file.query("REPLACE INTO stages (stage, choices, saved_at, checksum) VALUES (?, ?, ?, ?)", stage,
             text, now(), checksum(stage, text))
      .next();
}

Found<std::optional<std::string>> read_binary(Connection& file, std::string_view key) {
  const std::string hash = hash_of(key);
  Statement row = file.query("SELECT checksum, bytes FROM binaries WHERE key = ?", hash);
  if (!row.next()) return {};
  std::string bytes = row.bytes(1);
  if (checksum(hash, bytes) != row.integer(0)) return {.any_damaged = true};
  return {std::move(bytes)};
}

void write_binary(Connection& file, std::string_view key, std::string_view bytes) {
  const std::string hash = hash_of(key);
  file.query("REPLACE INTO binaries (key, saved_at, checksum, bytes) VALUES (?, ?, ?, ?)", hash,
             now(), checksum(hash, bytes), Statement::Blob{bytes})
      .next();
}

}  // namespace kiln::cache
