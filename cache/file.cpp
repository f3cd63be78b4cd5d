#include "cache/file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <pthread.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <filesystem>
#include <mutex>
#include <optional>
#include <set>
#include <thread>
#include <tuple>

#include "cache/damage.h"
#include "cache/rows.h"
#include "cache/schema.h"
#include "support/files.h"
#include "support/log.h"

namespace kiln::cache {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

using Operation = std::function<void(Connection&)>;

// Held while a connection lives, for two reasons. A child that inherits a connection silently loses
// its commits, so fork() takes it too. And closing any descriptor of a file drops every lock that
// the process has on it.
std::mutex process_mutex;
[[maybe_unused]] const int kForkHandlers = pthread_atfork(
    [] { process_mutex.lock(); }, [] { process_mutex.unlock(); }, [] { process_mutex.unlock(); });

[[noreturn]] void fail_with_errno(std::string_view what) {
  throw Fault(Fault::Kind::other, fmt::format("cannot be {} ({})", what, errno_text()));
}

std::optional<struct stat> status_of(const std::string& path) {
  struct stat status = {};
  return stat(path.c_str(), &status) == 0 ? std::optional(status) : std::nullopt;
}

// SQLite's busy timeout does not cover a change of journal mode, or the recovery of a log.
void retry_while_busy(Access access, const std::function<void()>& attempt) {
  const auto deadline = std::chrono::steady_clock::now() + access.patience;
  for (;; std::this_thread::sleep_for(2ms)) {
    try {
      attempt();
      return;
    } catch (const Fault& fault) {
      if (fault.kind() != Fault::Kind::busy || std::chrono::steady_clock::now() > deadline) throw;
    }
  }
}

// A process that is stuck with the lock costs one wait, and not one for each operation.
void wait_for_turn(const std::string& path, Access access,
                   const std::function<void(Access)>& attempt) {
  static std::set<std::pair<std::string, bool>> stuck;
  const std::pair key(path, access.writes());
  if (stuck.contains(key) && !access.insistent) access.patience = {};
  try {
    retry_while_busy(access, [&] { attempt(access); });
  } catch (const Fault& fault) {
    if (fault.kind() == Fault::Kind::busy) stuck.insert(key);
    throw;
  }
  stuck.erase(key);
}

// SQLite gives the files beside a database the permissions of the database.
void create_private(const fs::path& path) {
  fs::path folder;
  for (const fs::path& part : path.parent_path()) {
    folder /= part;
    if (mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) fail_with_errno("created");
  }
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file && errno != EEXIST) fail_with_errno("created");
}

// The log's index is shared memory, which two hosts do not share.
bool on_network(const std::string& path) {
  // The magic numbers of NFS, SMB, CIFS, SMB 2, Ceph, Lustre, GPFS, AFS, 9P and FUSE.
  const std::set<std::uint32_t> remote = {0x6969,     0x517b,     0xff534d42, 0xfe534d42,
                                          0x00c36400, 0x0bd00bd0, 0x47504653, 0x5346414f,
                                          0x01021997, 0x65735546};
  struct statfs system = {};
  return statfs(path.c_str(), &system) == 0 && remote.contains(system.f_type);
}

void require_trusted(const std::string& path, const Connection& connection) {
  for (const char* suffix : kSuffixes) {
    const std::optional<struct stat> status = status_of(path + suffix);
    if (!status) continue;
    const bool ours = status->st_uid == geteuid() || status->st_uid == 0;
    if (!ours || (status->st_mode & (S_IWGRP | S_IWOTH)) != 0) {
      throw Fault(Fault::Kind::untrusted,
                  fmt::format("can be written by other users, so no machine code is kept in it. "
                              "Make {}{} your own, with mode 600",
                              path, suffix));
    }
  }
  if (connection.has_moved()) throw Fault(Fault::Kind::busy, "keeps being replaced");
}

void use_once(const std::string& path, Connection::Mode mode, Access access,
              const Operation& operation) {
  // Until the file is known to be ours, leave a log that we found as it is.
  const bool had_log = status_of(path + "-wal").has_value();
  Connection connection(path, mode);
  const bool is_alone = mode == Connection::Mode::exclusive;
  const bool may_merge = mode == Connection::Mode::read_write || is_alone;
  connection.merge_log_on_close(may_merge && !had_log);
  const Schema schema = identify(connection);
  connection.merge_log_on_close(may_merge);

  // No other connection is open, so an index of the log is one that was left behind.
  if (is_alone) unlink((path + "-shm").c_str());

  if (schema == Schema::blank && !access.writes()) return;
  if (schema != Schema::current) migrate(connection);
  if (is_alone && on_network(path)) connection.execute("PRAGMA journal_mode = DELETE");
  if (schema == Schema::blank && !on_network(path)) {
    // After the first commit, so that the file's own header says that it is ours.
    retry_while_busy(access, [&] { connection.execute("PRAGMA journal_mode = WAL"); });
  }

  if (access.code) require_trusted(path, connection);
  // A transaction that starts as a read cannot wait for its turn to write.
  connection.execute(access.writes() ? "PRAGMA synchronous = NORMAL; BEGIN IMMEDIATE" : "BEGIN");
  operation(connection);
  connection.execute("COMMIT");
  if (access.use != Use::write_and_compact) return;
  retry_while_busy(access, [&] { connection.execute("VACUUM"); });
}

// By its header, since asking SQLite would create the log's index.
bool is_in_log_mode(const std::string& path) {
  constexpr off_t kReadVersion = 19;
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  char version = 0;
  return pread(file.get(), &version, 1, kReadVersion) == 1 && version == 2;
}

// With no lock to keep a writer out, what was read counts only if the files stayed as they were.
void read_unlocked(const std::string& path, Access access, const Operation& operation) {
  const auto state_of = [](const std::string& file) {
    struct stat now = {};
    stat(file.c_str(), &now);
    return std::tuple(now.st_ino, now.st_size, now.st_mtim.tv_sec, now.st_mtim.tv_nsec);
  };
  const auto state = [&] { return std::pair(state_of(path), state_of(path + "-wal")); };
  const auto before = state();
  const std::optional<struct stat> log = status_of(path + "-wal");
  try {
    use_once(path,
             log && log->st_size > 0 ? Connection::Mode::with_log : Connection::Mode::immutable,
             access, operation);
    if (state() == before) return;
  } catch (const Fault&) {
    if (state() == before) throw;
  }
  throw Fault(Fault::Kind::busy, "keeps changing");
}

// On a full disk there is no room for the log's index, which even reading creates.
void use_writable(const std::string& path, Access access, const Operation& operation) {
  try {
    use_once(path, Connection::Mode::read_write, access, operation);
  } catch (const Fault& fault) {
    if (fault.kind() != Fault::Kind::disk) throw;
    try {
      use_once(path, Connection::Mode::exclusive, access, operation);
    } catch (const Fault&) {
      throw fault;
    }
  }
}

// Even reading creates files beside the database. A read-only folder forbids that, and beside a
// read-only database they would stay, read-only themselves, and block every later write.
void use_as_allowed(const std::string& path, Access access, const Operation& operation) {
  const bool may_write =
      access.use != Use::frozen && faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) == 0;
  if (access.writes() && !may_write) {
    throw Fault(Fault::Kind::read_only, fmt::format("cannot be written ({})", errno_text()));
  }
  // It may have been made elsewhere, and copied. Whoever can write it takes it out of that mode.
  const bool cannot_share_index = on_network(path) && is_in_log_mode(path);
  const bool has_writer =
      status_of(path + "-journal") || (status_of(path + "-shm") && !cannot_share_index);
  try {
    if (may_write && cannot_share_index) {
      return use_once(path, Connection::Mode::exclusive, access, operation);
    }
    if (may_write) return use_writable(path, access, operation);
    if (has_writer) return use_once(path, Connection::Mode::read_only, access, operation);
  } catch (const Fault& fault) {
    const bool lacks_files =
        fault.kind() == Fault::Kind::read_only || fault.kind() == Fault::Kind::disk;
    if (!lacks_files || access.writes()) throw;
    // Only a rollback makes such a file whole again.
    if (status_of(path + "-journal")) throw;
  }
  read_unlocked(path, access, operation);
}

void restore(const std::string& path, const std::vector<Tuning>& tunings) {
  const Access access = {Use::write};
  create_private(path);
  retry_while_busy(access, [&] {
    use_as_allowed(path, access, [&](Connection& file) { add_tunings(file, tunings, false); });
  });
}

fs::path resolve(const std::string& path) {
  if (path.empty()) {
    throw Fault(Fault::Kind::other, "has no place: set KILN_CACHE, XDG_CACHE_HOME or HOME");
  }
  std::error_code error;
  fs::path resolved = fs::absolute(path, error);
  if (!error) resolved = fs::weakly_canonical(resolved, error);
  if (error)
    throw Fault(Fault::Kind::other, fmt::format("cannot be reached ({})", error.message()));
  return resolved;
}

}  // namespace

void use_file(const std::string& path, Access access,
              const std::function<void(Connection&)>& operation) {
  const std::lock_guard lock(process_mutex);
  const fs::path file = resolve(path);
  if (access.writes() && !status_of(file)) create_private(file);
  const std::optional<struct stat> status = status_of(file);
  if (!status && access.writes()) fail_with_errno("created");
  if (!status) return;
  // SQLite takes a file of one byte for an empty one, and would overwrite it.
  if (!S_ISREG(status->st_mode) || status->st_size == 1) {
    throw Fault(Fault::Kind::foreign, "is not a file of Kiln's");
  }

  try {
    wait_for_turn(file, access, [&](Access now) { use_as_allowed(file, now, operation); });
  } catch (const Fault& found) {
    const bool is_headless = found.kind() == Fault::Kind::foreign && has_lost_its_header(file);
    if (found.kind() != Fault::Kind::damaged && !is_headless) throw;
    const Fault fault =
        is_headless ? Fault(Fault::Kind::damaged, "is damaged (its header is wrong)") : found;
    if (access.use == Use::inspect || access.use == Use::frozen) {
      require_ours_by_content(file);
      throw Fault(fault.kind(), fmt::format("{}. 'kiln cache prune' sets it aside, and recovers "
                                            "the tunings that can be read",
                                            fault.what()));
    }
    throw set_aside(file, status->st_ino, fault,
                    [&](const std::vector<Tuning>& tunings) { restore(file, tunings); });
  }
}

void report(const std::string& path, const Fault& fault) {
  static std::set<std::pair<std::string, Fault::Kind>> reported;
  const std::lock_guard lock(process_mutex);
  if (reported.emplace(path, fault.kind()).second) warn(describe(path, fault));
}

Fault bad_record() { return {Fault::Kind::bad_record, "has a damaged record, which is ignored"}; }

std::string describe(const std::string& path, const Fault& fault) {
  return fmt::format("the cache {}{}{}", path, path.empty() ? "" : " ", fault.what());
}

}  // namespace kiln::cache
