// The tables of a cache file, and how an older file is brought up to date.
#pragma once

#include <cstdint>
#include <string_view>

#include "cache/sqlite.h"

namespace kiln::cache {

/// "Kiln", in the place that SQLite's header keeps for it.
inline constexpr std::int64_t kApplicationId = 0x4b696c6e;

/// Whether the first page of a database defines a cache's tunings.
bool holds_our_schema(std::string_view page);

/// What SQLite's header says of whose a file is.
struct Mark {
  std::int64_t application = 0;
  std::int64_t version = 0;
};

/// Throws for the mark of another program, or of a newer Kiln.
void require_ours(Mark mark);

enum class Schema : std::uint8_t { blank, older, current };

/// Changes nothing. Throws for a database of another program, or of a newer Kiln.
Schema identify(Connection& connection);

/// Makes a blank or older file current, unless another process has just done so.
void migrate(Connection& connection);

}  // namespace kiln::cache
