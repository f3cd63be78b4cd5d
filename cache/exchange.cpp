#include "cache/exchange.h"

#include <algorithm>
#include <limits>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>
#include <tuple>

#include "support/fail.h"

namespace kiln::cache {
namespace {

constexpr std::string_view kFormat = "kiln tunings";
constexpr std::int64_t kVersion = 1;

nlohmann::ordered_json json_of(const Tuning& tuning) {
  // A line each, so that a diff shows which stage changed.
  std::vector<std::string> lines;
  std::istringstream schedule(tuning.schedule);
  for (std::string line; std::getline(schedule, line);) lines.push_back(line);
  const TuningKey& key = tuning.key;
  return {{"label", tuning.label},
          {"fingerprint", key.fingerprint},
          {"size_values", key.sizes},
          {"layouts", key.layouts},
          {"partial", key.partial},
          {"device", key.device},
          {"chip", key.chip},
          {"threads", key.threads},
          {"schedule", lines},
          {"choices", tuning.choices},
          {"best_s", tuning.best_seconds},
          {"default_s", tuning.default_seconds},
          {"trials", tuning.trials},
          {"search_s", tuning.search_seconds},
          {"cold_caches", tuning.cold}};
}

using Json = nlohmann::json;

// The fields of an object, each of which must be there, and be taken.
class Fields {
 public:
  Fields(const Json& object, std::string place) : object_(object), place_(std::move(place)) {
    if (!object.is_object()) fail(ErrorCode::syntax, "{} is not a JSON object", place_);
  }

  std::string line(const char* name) { return line_in(take(name), name); }

  std::int64_t integer(const char* name, std::int64_t least, std::int64_t most) {
    return integer_in(take(name), name, least, most);
  }

  double seconds(const char* name) {
    const Json& value = take(name);
    if (!value.is_number() || value.get<double>() < 0) refuse(name, "a number, 0 or more");
    return value.get<double>();
  }

  bool truth(const char* name) {
    const Json& value = take(name);
    if (!value.is_boolean()) refuse(name, "true or false");
    return value.get<bool>();
  }

  const Json& list(const char* name) {
    const Json& value = take(name);
    if (!value.is_array()) refuse(name, "a list");
    return value;
  }

  std::string lines(const char* name) {
    std::string text;
    for (const Json& value : list(name)) text += line_in(value, name) + '\n';
    return text;
  }

  std::vector<std::int64_t> sizes(const char* name) {
    std::vector<std::int64_t> sizes;
    for (const Json& value : list(name)) sizes.push_back(integer_in(value, name, 0, INT64_MAX));
    return sizes;
  }

  Choices choices(const char* name) {
    const Json& knobs = take(name);
    if (!knobs.is_object()) refuse(name, "an object");
    Choices choices;
    for (const auto& knob : knobs.items()) {
      choices[line_in(knob.key(), name)] = integer_in(knob.value(), name, INT64_MIN, INT64_MAX);
    }
    return choices;
  }

  void refuse_the_rest() const {
    for (const auto& field : object_.items()) {
      if (taken_.contains(field.key())) continue;
      fail(ErrorCode::syntax, "{} has an unknown field, \"{}\"", place_, field.key());
    }
  }

 private:
  const Json& take(const char* name) {
    if (!object_.contains(name)) fail(ErrorCode::syntax, "{} has no \"{}\"", place_, name);
    taken_.insert(name);
    return object_.at(name);
  }

  std::string line_in(const Json& value, const char* name) const {
    if (!value.is_string() || value.get_ref<const std::string&>().find('\n') != std::string::npos) {
      refuse(name, "text with no line break");
    }
    return value.get<std::string>();
  }

  std::int64_t integer_in(const Json& value, const char* name, std::int64_t least,
                          std::int64_t most) const {
    const bool fits = value.is_number_unsigned() ? value.get<std::uint64_t>() <= INT64_MAX
                                                 : value.is_number_integer();
    if (!fits || value.get<std::int64_t>() < least || value.get<std::int64_t>() > most) {
      refuse(name, fmt::format("a whole number from {} to {}", least, most));
    }
    return value.get<std::int64_t>();
  }

  [[noreturn]] void refuse(const char* name, std::string_view wanted) const {
    fail(ErrorCode::syntax, "{}: expected {} in \"{}\"", place_, wanted, name);
  }

  const Json& object_;
  std::string place_;
  std::set<std::string> taken_;
};

Tuning tuning_in(Fields fields) {
  constexpr int kMost = std::numeric_limits<int>::max();
  Tuning tuning = {.key = {.fingerprint = fields.line("fingerprint"),
                           .sizes = fields.sizes("size_values"),
                           .layouts = fields.line("layouts"),
                           .device = fields.line("device"),
                           .chip = fields.line("chip"),
                           .threads = static_cast<int>(fields.integer("threads", 1, kMost)),
                           .partial = fields.line("partial")},
                   .schedule = fields.lines("schedule"),
                   .choices = fields.choices("choices"),
                   .best_seconds = fields.seconds("best_s"),
                   .default_seconds = fields.seconds("default_s"),
                   .trials = fields.integer("trials", 0, kMost),
                   .search_seconds = fields.seconds("search_s"),
                   .cold = fields.truth("cold_caches"),
                   .label = fields.line("label")};
  fields.refuse_the_rest();
  return tuning;
}

// A bracket costs a byte in the text, and about a hundred in memory.
void refuse_deep_nesting(std::string_view text, std::string_view file) {
  constexpr int kDeepest = 16;
  int depth = 0;
  bool quoted = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') quoted = !quoted;
    if (quoted && c == '\\') ++at;
    if (quoted) continue;
    if (c == ']' || c == '}') --depth;
    if ((c == '[' || c == '{') && ++depth > kDeepest) {
      fail(ErrorCode::syntax, "{} nests more than {} deep, so it holds no tunings", file, kDeepest);
    }
  }
}

Json json_in(std::string_view text, std::string_view file) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    fail(ErrorCode::syntax, "{} is in UTF-16; save it as UTF-8", file);
  }
  if (text.starts_with("SQLite format 3")) {
    fail(ErrorCode::syntax, "{0} is a cache; 'kiln cache export --cache {0}' gives its tunings",
         file);
  }
  refuse_deep_nesting(text, file);
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    // The library's message starts with its own code, in brackets, and may quote a whole token.
    const std::string_view message = error.what();
    fail(ErrorCode::syntax, "{} is not JSON: {}", file,
         message.substr(message.find("] ") + 2, 200));
  }
}

}  // namespace

bool starts_as_tunings(std::string_view start) {
  std::string text(start);
  // White space and a byte order mark.
  std::erase_if(text, [](unsigned char c) { return c <= ' ' || c > '~'; });
  return text.starts_with('{') && text.find(R"("format":"kilntunings")") != std::string::npos;
}

std::string tunings_text(std::vector<Tuning> tunings) {
  std::ranges::sort(tunings, {},
                    [](const Tuning& tuning) { return std::tie(tuning.label, tuning.key); });
  auto list = nlohmann::ordered_json::array();
  for (const Tuning& tuning : tunings) list.push_back(json_of(tuning));
  const nlohmann::ordered_json all = {
      {"format", kFormat}, {"version", kVersion}, {"tunings", std::move(list)}};
  return all.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

std::vector<Tuning> parse_tunings(std::string_view text, std::string_view file) {
  const Json json = json_in(text, file);
  if (!json.is_object() || json.value("format", Json()) != kFormat) {
    fail(ErrorCode::syntax, "{} is not from 'kiln cache export': its \"format\" is not \"{}\"",
         file, kFormat);
  }
  Fields all(json, std::string(file));
  all.line("format");
  if (const std::int64_t version = all.integer("version", 1, INT64_MAX); version > kVersion) {
    fail(ErrorCode::syntax,
         "{} is from a newer Kiln (its version is {}, and this one knows up to {})", file, version,
         kVersion);
  }

  std::vector<Tuning> tunings;
  std::map<TuningKey, std::size_t> numbers;
  for (const Json& entry : all.list("tunings")) {
    const std::size_t number = tunings.size() + 1;
    tunings.push_back(tuning_in({entry, fmt::format("{}: tuning {}", file, number)}));
    if (const auto [first, fresh] = numbers.emplace(tunings.back().key, number); !fresh) {
      fail(ErrorCode::syntax, "{}: tunings {} and {} are for the same kernel; keep one of them",
           file, first->second, number);
    }
  }
  all.refuse_the_rest();
  return tunings;
}

}  // namespace kiln::cache
