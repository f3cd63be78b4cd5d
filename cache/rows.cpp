#include "cache/rows.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <ctime>
#include <set>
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

std::string search_of(const TuningKey& key) {
  return hash_of(fmt::format("{}\n{}\n{}\n{}\n{}\n{}\n{}", key.fingerprint, to_text(key.sizes),
                             key.layouts, key.device, key.chip, key.threads, key.partial));
}

std::int64_t checksum_of(const Tuning& tuning) {
  return checksum(search_of(tuning.key), tuning.schedule, to_text(tuning.choices),
                  tuning.best_seconds, tuning.default_seconds, tuning.trials, tuning.search_seconds,
                  tuning.cold, tuning.label);
}

std::int64_t checksum_of(const Trial& trial, std::string_view search, std::string_view conditions) {
  return checksum(search, conditions, trial.number, trial.schedule, to_text(trial.choices),
                  trial.code, to_string(trial.outcome), trial.seconds, trial.elapsed_seconds,
                  trial.message);
}

// Of a row that starts with kTuningColumns. Nothing if it fails its checksum.
std::optional<Tuning> tuning_in(const Statement& row) {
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
  if (checksum_of(tuning) != row.integer(16)) return std::nullopt;
  return tuning;
}

// Likewise, with kTrialColumns.
std::optional<Trial> trial_in(const Statement& row, std::string_view search,
                              std::string_view conditions) {
  Trial trial = {.number = row.integer(0),
                 .schedule = row.bytes(1),
                 .choices = parse_choices(row.bytes(2)),
                 .code = static_cast<std::uint64_t>(row.integer(3)),
                 .outcome = parse_outcome(row.bytes(4)),
                 .seconds = row.real(5),
                 .elapsed_seconds = row.real(6),
                 .message = row.bytes(7)};
  if (checksum_of(trial, search, conditions) != row.integer(8)) return std::nullopt;
  return trial;
}

// Those that meet a condition, which has one parameter unless it is empty.
Found<std::vector<Tuning>> select_tunings(Connection& file, std::string_view condition,
                                          std::string_view parameter) {
  Statement row =
      file.query(fmt::format("SELECT {}, rowid FROM tunings {} ORDER BY saved_at DESC, rowid DESC",
                             kTuningColumns, condition));
  if (!condition.empty()) row.bind(parameter);
  Found<std::vector<Tuning>> found;
  while (row.next()) {
    if (std::optional<Tuning> tuning = tuning_in(row)) {
      found.sound.push_back(std::move(*tuning));
    } else {
      found.damaged.push_back(row.last_integer());
    }
  }
  return found;
}

}  // namespace

std::string_view to_string(Outcome outcome) {
  return kOutcomes.at(static_cast<std::size_t>(outcome));
}

Found<std::vector<Tuning>> read_tunings(Connection& file,
                                        std::optional<std::string_view> fingerprint) {
  if (!fingerprint) return select_tunings(file, "", "");
  Found<std::vector<Tuning>> found = select_tunings(file, "WHERE fingerprint = ?", *fingerprint);
  // A damaged index may lead to a sound row of another computation.
  std::erase_if(found.sound,
                [&](const Tuning& tuning) { return tuning.key.fingerprint != *fingerprint; });
  return found;
}

Found<std::vector<Tuning>> read_tunings_labelled(Connection& file, std::string_view label) {
  return select_tunings(file, "WHERE label = ?", label);
}

std::vector<Tuning> salvage_tunings(Connection& file) {
  std::vector<Tuning> tunings;
  // A scan ends at the first page that is damaged, and one from the other end at the last.
  for (const char* direction : {"ASC", "DESC"}) {
    try {
      Statement row = file.query(
          fmt::format("SELECT {} FROM tunings ORDER BY rowid {}", kTuningColumns, direction));
      while (row.next()) {
        if (std::optional<Tuning> tuning = tuning_in(row)) tunings.push_back(std::move(*tuning));
      }
      break;
    } catch (const Fault&) {
      continue;
    }
  }
  return tunings;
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

std::int64_t add_tunings(Connection& file, const std::vector<Tuning>& tunings, bool replace) {
  std::set<TuningKey> held;
  if (!replace) {
    for (const Tuning& tuning : read_tunings(file, std::nullopt).sound) held.insert(tuning.key);
  }
  std::int64_t added = 0;
  for (const Tuning& tuning : tunings) {
    if (!held.insert(tuning.key).second) continue;
    write_tuning(file, tuning);
    ++added;
  }
  return added;
}

Found<std::vector<Trial>> read_trials(Connection& file, const TuningKey& key,
                                      std::optional<std::string_view> conditions) {
  const std::string search = search_of(key);
  std::string under = conditions ? hash_of(*conditions) : "";
  if (!conditions) {
    Statement latest = file.query(
        "SELECT conditions FROM trials WHERE search = ? ORDER BY rowid DESC LIMIT 1", search);
    if (latest.next()) under = latest.bytes(0);
  }
  Statement row = file.query(
      fmt::format(
          "SELECT {}, rowid FROM trials WHERE search = ? AND conditions = ? ORDER BY number",
          kTrialColumns),
      search, under);
  Found<std::vector<Trial>> found;
  while (row.next()) {
    if (std::optional<Trial> trial = trial_in(row, search, under)) {
      found.sound.push_back(std::move(*trial));
    } else {
      found.damaged.push_back(row.last_integer());
    }
  }
  return found;
}

void append_trial(Connection& file, const TuningKey& key, std::string_view conditions,
                  Trial trial) {
  const std::string search = search_of(key);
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
  file.query("DELETE FROM trials WHERE search = ? AND conditions = ?", search_of(key),
             hash_of(conditions))
      .next();
}

Found<StageChoices> read_stages(Connection& file, const std::vector<std::string>& stages) {
  Found<StageChoices> found;
  for (const std::string& stage : stages) {
    Statement row =
        file.query("SELECT choices, checksum, rowid FROM stages WHERE stage = ?", stage);
    if (!row.next()) continue;
    if (checksum(stage, row.bytes(0)) == row.integer(1)) {
      found.sound[stage] = parse_choices(row.bytes(0));
    } else {
      found.damaged.push_back(row.last_integer());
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

Found<std::int64_t> check_tunings(Connection& file) {
  return check_rows(file, "tunings", kTuningColumns,
                    [](const Statement& row) { return tuning_in(row).has_value(); });
}

Found<std::int64_t> check_trials(Connection& file) {
  return check_rows(
      file, "trials", fmt::format("{}, search, conditions", kTrialColumns),
      [](const Statement& row) { return trial_in(row, row.bytes(9), row.bytes(10)).has_value(); });
}

Found<std::int64_t> check_stages(Connection& file) {
  return check_rows(file, "stages", "stage, choices, checksum", [](const Statement& row) {
    return checksum(row.bytes(0), row.bytes(1)) == row.integer(2);
  });
}

}  // namespace kiln::cache
