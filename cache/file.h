// The cache as a file that processes share: creating it, waiting for it, and surviving its damage.
#pragma once

#include <functional>
#include <string>

#include "cache/sqlite.h"

namespace kiln::cache {

struct Access {
  bool write = false;
  /// Refuses a file that another user can write, since its code would run as ours.
  bool code = false;
};

/// Opens the file with the current schema, calls `operation`, and closes it. A write is one
/// transaction. A read of a file that does not exist calls nothing. `operation` may be started
/// again if the file was busy. Throws Fault; by then, a damaged file has been set aside.
void use_file(const std::string& path, Access access,
              const std::function<void(Connection&)>& operation);

std::string describe(const std::string& path, const Fault& fault);

/// Warns of each kind of fault once for each file.
void report(const std::string& path, const Fault& fault);

}  // namespace kiln::cache
