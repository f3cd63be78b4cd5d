#include "cache/damage.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <set>
#include <span>

#include "cache/rows.h"
#include "cache/schema.h"
#include "support/files.h"

namespace kiln::cache {
namespace {

namespace fs = std::filesystem;

// SQLite's default. The first page holds the header and the whole schema.
constexpr std::size_t kPageBytes = 4096;

// A file's bytes, which can be changed without changing the file. Empty if it cannot be read.
class Image {
 public:
  explicit Image(const std::string& path) {
    const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    struct stat status = {};
    if (fstat(file.get(), &status) != 0) return;
    void* start = mmap(nullptr, status.st_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE,
                       file.get(), 0);
    if (start != MAP_FAILED) bytes_ = std::span(static_cast<char*>(start), status.st_size);
  }
  ~Image() { munmap(bytes_.data(), bytes_.size()); }
  Image(const Image&) = delete;
  Image& operator=(const Image&) = delete;

  [[nodiscard]] std::span<char> bytes() { return bytes_; }
  [[nodiscard]] std::string_view text() const { return {bytes_.data(), bytes_.size()}; }

  [[nodiscard]] Mark mark() const { return {.application = word(68), .version = word(60)}; }

  // In a cache, the roots of the first tables and of their indices take turns after the first page.
  [[nodiscard]] bool has_our_roots() const {
    constexpr std::string_view kTable = "\x05\x0d";
    constexpr std::string_view kIndex = "\x02\x0a";
    for (std::size_t page = 1; page <= 8; ++page) {
      if (bytes_.size() <= page * kPageBytes) return false;
      const std::string_view kinds = page % 2 == 1 ? kTable : kIndex;
      if (kinds.find(bytes_[page * kPageBytes]) == std::string_view::npos) return false;
    }
    return true;
  }

 private:
  [[nodiscard]] std::int32_t word(std::size_t at) const {
    if (bytes_.size() < at + 4) return 0;
    std::uint32_t value = 0;
    for (const unsigned char byte : bytes_.subspan(at, 4)) value = value << 8 | byte;
    return static_cast<std::int32_t>(value);
  }

  std::span<char> bytes_;
};

// Reads the file as if its first page were a new cache's, whose tables start on the same pages.
std::vector<Tuning> tunings_behind_first_page(const std::string& path) {
  Image image(path);
  if (!image.has_our_roots()) return {};
  try {
    Connection fresh;
    migrate(fresh);
    fresh.serialize().copy(image.bytes().data(), kPageBytes);
    // With no count of pages in the header, the file's length gives it.
    std::ranges::fill(image.bytes().subspan(28, 4), 0);
    Connection mended(image.bytes());
    return salvage_tunings(mended);
  } catch (const Fault&) {
    return {};
  }
}

std::vector<Tuning> readable_tunings(const std::string& path) {
  std::error_code error;
  const bool has_log = fs::exists(path + "-wal", error) || fs::exists(path + "-journal", error);
  try {
    Connection file(path, has_log ? Connection::Mode::read_only : Connection::Mode::immutable);
    // Without this, a file that is shorter than its header says cannot be read at all.
    file.execute("PRAGMA writable_schema = ON");
    if (std::vector<Tuning> tunings = salvage_tunings(file); !tunings.empty()) return tunings;
  } catch (const Fault&) {
    return tunings_behind_first_page(path);
  }
  return tunings_behind_first_page(path);
}

// Returns whether it could.
bool move_database(const std::string& from, const std::string& to) {
  return std::ranges::all_of(kSuffixes, [&](const char* suffix) {
    return rename((from + suffix).c_str(), (to + suffix).c_str()) == 0 || errno == ENOENT;
  });
}

bool is_zeros(std::string_view bytes) {
  return bytes.find_first_not_of('\0') == std::string_view::npos;
}

}  // namespace

bool has_lost_its_header(const std::string& path) {
  const Image image(path);
  if (image.mark().application == kApplicationId || image.text().size() < kPageBytes) return false;
  const std::string_view first_page = image.text().substr(0, kPageBytes);
  // A crash can leave a file its length, and none of its bytes.
  if (!image.has_our_roots()) return is_zeros(image.text());
  return is_zeros(first_page) || holds_our_schema(first_page) ||
         !tunings_behind_first_page(path).empty();
}

void require_ours_by_content(const std::string& path) {
  if (!has_lost_its_header(path)) require_ours(Image(path).mark());
}

Fault set_aside(const std::string& path, ino_t damaged, const Fault& fault,
                const std::function<void(const std::vector<Tuning>&)>& restore) {
  // Several processes may find the damage at once. Only the first may move what is at the path.
  const Descriptor folder(
      open(fs::path(path).parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  flock(folder.get(), LOCK_EX);
  struct stat now = {};
  if (stat(path.c_str(), &now) != 0 || now.st_ino != damaged) return fault;
  require_ours_by_content(path);

  const auto with = [&](const std::string& outcome) {
    return Fault(fault.kind(), fmt::format("{}, and {}", fault.what(), outcome));
  };
  std::error_code error;
  std::string aside = path + ".damaged";
  for (int n = 2; fs::exists(aside, error); ++n) aside = fmt::format("{}.damaged-{}", path, n);
  if (!move_database(path, aside)) {
    return with(fmt::format("cannot be set aside ({})", errno_text()));
  }

  const std::vector<Tuning> tunings = readable_tunings(aside);
  try {
    if (!tunings.empty()) restore(tunings);
  } catch (const Fault& refusal) {
    // As on a full disk. The next use of the cache tries again.
    for (const char* suffix : kSuffixes) unlink((path + suffix).c_str());
    move_database(aside, path);
    return with(
        fmt::format("stays until its tunings can be recovered: a new file {}", refusal.what()));
  }
  std::set<TuningKey> keys;
  for (const Tuning& tuning : tunings) keys.insert(tuning.key);
  return with(fmt::format("has been set aside as {}. Tunings recovered: {}", aside, keys.size()));
}

}  // namespace kiln::cache
