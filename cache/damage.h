// A damaged cache file: telling it from another program's, setting it aside, and recovering its
// tunings. No connection to the file may be open, since these read it by other means.
#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

#include "cache/records.h"
#include "cache/sqlite.h"

namespace kiln::cache {

/// Whether a file is a cache although its header no longer says so.
bool has_lost_its_header(const std::string& path);

/// For a file that SQLite finds damaged. Throws if it is another program's, or a newer Kiln's.
void require_ours_by_content(const std::string& path);

/// Renames the file with the inode `damaged`, and gives `restore` the tunings that can be read from
/// it. If that throws, the file is put back. Returns `fault`, with where the file went.
Fault set_aside(const std::string& path, ino_t damaged, const Fault& fault,
                const std::function<void(const std::vector<Tuning>&)>& restore);

}  // namespace kiln::cache
