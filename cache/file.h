// The cache as a file that processes share: creating it, waiting for it, and surviving its damage.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>

#include "cache/sqlite.h"
#include "cache/store.h"

namespace kiln::cache {

enum class Use : std::uint8_t {
  read,
  /// In one transaction.
  write,
  /// Writes, and then gives the file's free pages back.
  write_and_compact,
  /// Reads, and leaves even a damaged file where it is.
  inspect,
  /// Inspects, with no lock and no file beside this one unless a writer is at work.
  frozen,
};

struct Access {
  Use use = Use::read;
  /// Refuses a file that another user can write, since its code would run as ours.
  bool code = false;
  /// How long to wait for another process's lock. Once such a wait has been in vain, only an
  /// insistent access waits again, until the file has been seen free.
  std::chrono::duration<double> patience = kUsualPatience;
  bool insistent = false;

  [[nodiscard]] bool writes() const { return use == Use::write || use == Use::write_and_compact; }
};

/// Opens the file with the current schema, calls `operation`, and closes it. A read of a file that
/// does not exist calls nothing. `operation` may be started again if the file was busy. Throws
/// Fault. By then a damaged file has been set aside, and the tunings that could be read from it are
/// in a new one.
void use_file(const std::string& path, Access access,
              const std::function<void(Connection&)>& operation);

/// Of a row that fails its checksum.
Fault bad_record();

std::string describe(const std::string& path, const Fault& fault);

/// Warns of each kind of fault once for each file.
void report(const std::string& path, const Fault& fault);

}  // namespace kiln::cache
