#include "support/files.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <system_error>

#include "support/fail.h"

namespace kiln {
namespace {

// As /dev/stdout leads to. Whoever opened it expects to find the bytes there, not under its name.
bool is_open_file(const std::filesystem::path& path) {
  struct statfs folder = {};
  return statfs(path.parent_path().c_str(), &folder) == 0 && folder.f_type == PROC_SUPER_MAGIC;
}

std::filesystem::path behind_links(std::filesystem::path path) {
  constexpr int kMostLinks = 40;
  std::error_code error;
  for (int n = 0; n < kMostLinks && std::filesystem::is_symlink(path, error) && !is_open_file(path);
       ++n)
    path = path.parent_path() / std::filesystem::read_symlink(path, error);
  return path;
}

void require_kind(const std::string& path, const FileKind& kind) {
  std::array<char, 4096> start = {};
  const std::size_t count = InputFile(path).read(start.data(), start.size());
  if (kind.recognises({start.data(), count})) return;
  fail(ErrorCode::io, "will not replace {}, which is not {}. Remove it, or choose another path",
       path, kind.name);
}

// Some file systems have no way to wait for the disk.
bool sync(const Descriptor& file) {
  return fsync(file.get()) == 0 || errno == EINVAL || errno == ENOTSUP;
}

}  // namespace

std::string errno_text() { return std::generic_category().message(errno); }

Descriptor::~Descriptor() {
  if (descriptor_ >= 0) close(descriptor_);
}

InputFile::InputFile(std::string path)
    : path_(std::move(path)), file_(open(path_.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (!file_) fail(ErrorCode::io, "cannot read {}: {}", path_, errno_text());
}

std::size_t InputFile::read(void* target, std::size_t bytes) {
  std::size_t done = 0;
  while (done < bytes) {
    const ssize_t count = ::read(file_.get(), static_cast<char*>(target) + done, bytes - done);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) fail(ErrorCode::io, "cannot read {}: {}", path_, errno_text());
    if (count > 0) done += count;
  }
  return done;
}

void InputFile::seek(std::uint64_t offset) {
  if (lseek(file_.get(), static_cast<off_t>(offset), SEEK_SET) < 0) {
    fail(ErrorCode::io, "cannot read {}: {}", path_, errno_text());
  }
}

std::optional<std::uint64_t> InputFile::remaining() const {
  struct stat status = {};
  if (fstat(file_.get(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return status.st_size - lseek(file_.get(), 0, SEEK_CUR);
}

std::string read_file(const std::string& path, std::size_t limit) {
  InputFile file(path);
  std::string text;
  std::array<char, 4096> piece = {};
  while (const std::size_t count = file.read(piece.data(), piece.size())) {
    text.append(piece.data(), count);
    if (text.size() > limit) {
      fail(ErrorCode::resource, "{} is longer than the limit of {} bytes", path, limit);
    }
  }
  return text;
}

std::string destination_of(const std::string& path) {
  std::error_code error;
  return std::filesystem::weakly_canonical(std::filesystem::absolute(behind_links(path), error),
                                           error);
}

void OutputFile::check(const std::string& path, const FileKind& kind) {
  std::error_code error;
  // Opening a pipe twice would end its reader's input.
  if (std::filesystem::is_other(path, error)) return;
  const OutputFile trial(path, kind);
}

OutputFile::OutputFile(std::string path, const FileKind& kind) : path_(std::move(path)) {
  struct stat existing = {};
  const bool exists = stat(path_.c_str(), &existing) == 0;
  if (!exists && (errno != ENOENT || path_.empty() || path_.ends_with('/'))) refuse();

  // A symbolic link stays, and the file that it leads to is replaced.
  const std::filesystem::path target = behind_links(path_);
  if (exists && (!S_ISREG(existing.st_mode) || is_open_file(target))) {
    file_ = Descriptor(open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
    if (!file_) refuse();
    return;
  }
  // Renaming asks only for the folder's permission, and would replace a write-protected file.
  if (exists && access(path_.c_str(), W_OK) != 0) refuse();
  replaces_ = exists && existing.st_size > 0;
  if (replaces_) require_kind(path_, kind);

  target_ = target;
  for (int n = 0; !file_; ++n) {
    temporary_ = target.parent_path() / fmt::format(".kiln-{}-{}.tmp", getpid(), n);
    file_ = Descriptor(open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (!file_ && errno != EEXIST) refuse();
  }
  if (exists) fchmod(file_.get(), existing.st_mode & 0777);
}

OutputFile::~OutputFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void OutputFile::refuse() const { fail(ErrorCode::io, "cannot write {}: {}", path_, errno_text()); }

void OutputFile::write(const void* source, std::size_t bytes) {
  for (std::size_t done = 0; done < bytes;) {
    const ssize_t count =
        ::write(file_.get(), static_cast<const char*>(source) + done, bytes - done);
    if (count < 0 && errno != EINTR) refuse();
    if (count > 0) done += count;
  }
}

void OutputFile::close() {
  if (!file_) return;
  // Otherwise the new name may reach the disk before the bytes do.
  if (!temporary_.empty() && !sync(file_)) refuse();
  if (::close(file_.release()) != 0) refuse();
}

void OutputFile::commit() {
  close();
  if (!temporary_.empty() && rename(temporary_.c_str(), target_.c_str()) != 0) refuse();
  temporary_.clear();
}

}  // namespace kiln
