// A static library in the GNU format of `ar`. LLVM's C API has no writer for it.
#pragma once

#include <string>
#include <vector>

namespace kiln::exporting {

struct Member {
  /// Of at most 15 characters.
  std::string name;
  std::string bytes;
  /// What a linker may look for in it.
  std::vector<std::string> symbols;
};

/// With an index of symbols, and no dates or owners.
std::string archive_of(const std::vector<Member>& members);

}  // namespace kiln::exporting
