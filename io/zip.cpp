#include "io/zip.h"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <clocale>
#include <new>
#include <string_view>
#include <utility>

#include "support/fail.h"

namespace kiln::io {
namespace {

// libarchive gives names in the thread's locale, and none at all if that cannot spell them.
class Utf8Locale {
 public:
  Utf8Locale() {
    static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    previous_ = uselocale(utf8);
  }
  ~Utf8Locale() { uselocale(previous_); }
  Utf8Locale(const Utf8Locale&) = delete;
  Utf8Locale& operator=(const Utf8Locale&) = delete;

 private:
  locale_t previous_;
};

std::string reason_of(archive* zip) {
  const char* text = archive_error_string(zip);
  const std::string_view reason = text != nullptr ? text : "it is damaged";
  return printable(reason.substr(0, reason.find('\n')), 200);
}

class EntryStream : public Stream {
 public:
  EntryStream(std::shared_ptr<archive> zip, std::uint64_t bytes, const std::string& label)
      : Stream(label), zip_(std::move(zip)), left_(bytes) {}

  std::size_t read(void* target, std::size_t bytes) override {
    const std::size_t total = std::min<std::uint64_t>(bytes, left_);
    if (unpack(target, total) != total) refuse("it is shorter than the archive says");
    left_ -= total;
    // The checksum is compared when the end is reached.
    if (char more = 0; left_ == 0 && unpack(&more, 1) != 0) {
      refuse("it is longer than the archive says");
    }
    return total;
  }

  [[nodiscard]] std::optional<std::uint64_t> remaining() const override { return left_; }

 private:
  std::size_t unpack(void* target, std::size_t bytes) {
    const la_ssize_t count = archive_read_data(zip_.get(), target, bytes);
    if (count < 0) refuse(reason_of(zip_.get()));
    return count;
  }

  [[noreturn]] void refuse(std::string_view why) const {
    fail(ErrorCode::io, "{} cannot be unpacked: {}", name(), why);
  }

  std::shared_ptr<archive> zip_;
  std::uint64_t left_;
};

}  // namespace

void ZipReader::rewind() {
  // A block is summed and copied while it is still in the cache.
  constexpr std::size_t kBlockBytes = 64 << 10;
  archive_.reset(archive_read_new(), archive_read_free);
  if (!archive_) throw std::bad_alloc();
  next_ = 0;
  file_.seek(0);
  archive_read_support_format_zip_seekable(archive_.get());
  // Otherwise entries that look like the attributes of macOS are hidden, on some systems only.
  archive_read_set_format_option(archive_.get(), "zip", "mac-ext", nullptr);
  if (archive_read_open_fd(archive_.get(), file_.descriptor(), kBlockBytes) != ARCHIVE_OK) {
    fail(ErrorCode::io, "{} is cut short: it starts as a .npz file does, but has no directory",
         file_.path());
  }
}

std::optional<std::string> ZipReader::seek(std::size_t number) {
  const Utf8Locale locale;
  if (!archive_ || number < next_) rewind();
  for (; next_ <= number; ++next_) {
    const int status = archive_read_next_header(archive_.get(), &entry_);
    if (status == ARCHIVE_EOF) {
      archive_.reset();
      return std::nullopt;
    }
    if (status < ARCHIVE_WARN) {
      fail(ErrorCode::io, "{} is damaged: {}", file_.path(), reason_of(archive_.get()));
    }
  }
  const char* name = archive_entry_pathname(entry_);
  if (name == nullptr) fail(ErrorCode::io, "{} is damaged: a name is not UTF-8", file_.path());
  return name;
}

std::unique_ptr<Stream> ZipReader::open(const std::string& label) {
  if (archive_entry_is_encrypted(entry_) != 0) fail(ErrorCode::io, "{} is encrypted", label);
  return std::make_unique<EntryStream>(archive_, archive_entry_size(entry_), label);
}

}  // namespace kiln::io
