#include "io/zip.h"

#include <zlib.h>

#include <algorithm>
#include <new>
#include <string_view>
#include <utility>

#include "support/fail.h"

namespace kiln::io {
namespace {

constexpr std::uint64_t kStored = 0;
constexpr std::uint64_t kDeflated = 8;

[[noreturn]] void damaged(const std::string& name, std::string_view why) {
  fail(ErrorCode::io, "{} is damaged: {}", name, why);
}

// Takes the fields of records in order.
class Fields {
 public:
  Fields(std::string bytes, const std::string& name) : bytes_(std::move(bytes)), name_(name) {}

  [[nodiscard]] bool empty() const { return taken_ == bytes_.size(); }

  std::string_view text(std::size_t length) {
    if (length > bytes_.size() - taken_) damaged(name_, "a record of the zip archive is cut short");
    taken_ += length;
    return std::string_view(bytes_).substr(taken_ - length, length);
  }

  std::uint64_t number(std::size_t length) { return little_endian(text(length)); }
  void skip(std::size_t length) { text(length); }

  void require(std::string_view signature) {
    if (number(signature.size()) != little_endian(signature)) {
      damaged(name_, "a record of the zip archive is not where it should be");
    }
  }

 private:
  std::string bytes_;
  std::size_t taken_ = 0;
  const std::string& name_;
};

std::uint64_t length_of(InputFile& file) {
  file.seek(0);
  return file.remaining().value_or(0);
}

// Moves to a part of the file, having checked that it is there.
void seek_part(InputFile& file, std::uint64_t offset, std::uint64_t length) {
  const std::uint64_t whole = length_of(file);
  if (offset > whole || length > whole - offset) {
    damaged(file.path(), "the zip archive refers to bytes beyond its end");
  }
  file.seek(offset);
}

std::string read_part(InputFile& file, std::uint64_t offset, std::uint64_t length) {
  seek_part(file, offset, length);
  return FileStream(file, file.path()).read_text(length);
}

struct Extent {
  std::uint64_t length;
  std::uint64_t offset;
};

// The last record says where the directory is. A comment of up to 64 KiB may follow it.
Extent find_directory(InputFile& file) {
  constexpr std::size_t kEndBytes = 22;
  constexpr std::size_t kLocatorBytes = 20;
  const std::uint64_t whole = length_of(file);
  const std::size_t span = std::min<std::uint64_t>(whole, kLocatorBytes + kEndBytes + 0xffff);
  const std::string tail = read_part(file, whole - span, span);
  const std::size_t end =
      span < kEndBytes ? std::string::npos : tail.rfind("PK\5\6", span - kEndBytes);
  if (end == std::string::npos) {
    fail(ErrorCode::io, "{} is cut short: it starts as a .npz file does, but has no directory",
         file.path());
  }
  const auto number_at = [&](std::size_t offset, std::size_t length) {
    return little_endian(std::string_view(tail).substr(offset, length));
  };
  if (end < kLocatorBytes || tail.compare(end - kLocatorBytes, 4, "PK\6\7") != 0) {
    return {.length = number_at(end + 12, 4), .offset = number_at(end + 16, 4)};
  }
  Fields wide(read_part(file, number_at(end - kLocatorBytes + 8, 8), 56), file.path());
  wide.require("PK\6\6");
  wide.skip(36);
  return {.length = wide.number(8), .offset = wide.number(8)};
}

// A field of all ones has its real value in the 64-bit extension.
void widen(ZipEntry& entry, std::string_view extensions, const std::string& path) {
  constexpr std::uint64_t kZip64 = 1;
  for (Fields rest(std::string(extensions), path); !rest.empty();) {
    const std::uint64_t kind = rest.number(2);
    Fields extension(std::string(rest.text(rest.number(2))), path);
    if (kind != kZip64) continue;
    for (std::uint64_t* field : {&entry.bytes, &entry.packed_bytes, &entry.offset}) {
      if (*field == 0xffffffff) *field = extension.number(8);
    }
    return;
  }
}

ZipEntry take_entry(Fields& directory, const std::string& path) {
  ZipEntry entry;
  directory.require("PK\1\2");
  directory.skip(4);  // Versions.
  entry.encrypted = (directory.number(2) & 1) != 0;
  entry.method = directory.number(2);
  directory.skip(4);  // Time and date.
  entry.checksum = directory.number(4);
  entry.packed_bytes = directory.number(4);
  entry.bytes = directory.number(4);
  const std::size_t name_length = directory.number(2);
  const std::size_t extensions_length = directory.number(2);
  const std::size_t comment_length = directory.number(2);
  directory.skip(8);  // Disk and attributes.
  entry.offset = directory.number(4);
  entry.name = directory.text(name_length);
  widen(entry, directory.text(extensions_length), path);
  directory.skip(comment_length);
  return entry;
}

class EntryStream : public Stream {
 public:
  EntryStream(InputFile& file, const ZipEntry& entry, const std::string& label)
      : Stream(label), packed_(file, label, entry.packed_bytes), entry_(entry), left_(entry.bytes) {
    // A negative window means bare deflate, with no header of zlib's own.
    if (inflateInit2(&inflater_, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  }
  ~EntryStream() override { inflateEnd(&inflater_); }

  std::size_t read(void* target, std::size_t bytes) override {
    // A piece is summed while it is still in the cache.
    constexpr std::size_t kPiece = 256 << 10;
    const std::size_t total = std::min<std::uint64_t>(bytes, left_);
    for (std::size_t done = 0; done < total; done += kPiece) {
      Bytef* const piece = static_cast<Bytef*>(target) + done;
      const auto length = static_cast<uInt>(std::min(kPiece, total - done));
      const std::size_t found =
          entry_.method == kStored ? packed_.read(piece, length) : inflate_into(piece, length);
      if (found != length) damaged(name(), "it is shorter than the archive says");
      checksum_ = crc32(checksum_, piece, length);
    }
    left_ -= total;
    if (left_ == 0 && checksum_ != entry_.checksum) damaged(name(), "its checksum does not match");
    return total;
  }

  [[nodiscard]] std::optional<std::uint64_t> remaining() const override { return left_; }

 private:
  std::size_t inflate_into(Bytef* target, uInt length) {
    inflater_.next_out = target;
    inflater_.avail_out = length;
    for (int status = Z_OK; status == Z_OK && inflater_.avail_out != 0;) {
      if (inflater_.avail_in == 0) {
        input_ = packed_.read_text(32 << 10);
        inflater_.next_in = reinterpret_cast<Bytef*>(input_.data());
        inflater_.avail_in = input_.size();
      }
      status = inflate(&inflater_, Z_NO_FLUSH);
      if (status == Z_MEM_ERROR) throw std::bad_alloc();
      if (status == Z_DATA_ERROR) damaged(name(), "its compressed data cannot be decoded");
    }
    return length - inflater_.avail_out;
  }

  FileStream packed_;
  ZipEntry entry_;
  std::uint64_t left_;
  uLong checksum_ = 0;
  z_stream inflater_ = {};
  std::string input_;
};

}  // namespace

std::vector<ZipEntry> read_zip_directory(InputFile& file) {
  constexpr std::uint64_t kMaxBytes = 100'000'000;
  const auto [length, offset] = find_directory(file);
  if (length > kMaxBytes) {
    fail(ErrorCode::io, "{} has a directory of {} bytes, and the limit is {}", file.path(), length,
         kMaxBytes);
  }
  std::vector<ZipEntry> entries;
  for (Fields directory(read_part(file, offset, length), file.path()); !directory.empty();) {
    entries.push_back(take_entry(directory, file.path()));
  }
  return entries;
}

std::unique_ptr<Stream> open_zip_entry(InputFile& file, const ZipEntry& entry,
                                       const std::string& label) {
  if (entry.encrypted) fail(ErrorCode::io, "{} is encrypted", label);
  if (entry.method != kStored && entry.method != kDeflated) {
    fail(ErrorCode::io, "{} is packed by zip's method {}; Kiln reads stored and deflated entries",
         label, entry.method);
  }
  // Its length is what gets allocated, and deflate cannot shrink anything by more than this.
  const std::uint64_t best_ratio = entry.method == kStored ? 1 : 1032;
  if (entry.bytes / best_ratio > entry.packed_bytes) {
    damaged(label, fmt::format("{} bytes cannot unpack to {}", entry.packed_bytes, entry.bytes));
  }

  constexpr std::size_t kHeaderBytes = 30;
  Fields header(read_part(file, entry.offset, kHeaderBytes), label);
  header.require("PK\3\4");
  header.skip(22);  // As in the directory, or zeros if the writer did not know them yet.
  const std::uint64_t name_length = header.number(2);
  const std::uint64_t extensions_length = header.number(2);
  // No checksum covers the name, but it is stored twice.
  if (read_part(file, entry.offset + kHeaderBytes, name_length) != entry.name) {
    damaged(label, "it has another name than the archive's directory gives it");
  }
  seek_part(file, entry.offset + kHeaderBytes + name_length + extensions_length,
            entry.packed_bytes);
  return std::make_unique<EntryStream>(file, entry, label);
}

}  // namespace kiln::io
