// A .npz file is a zip archive of .npy files.
#include <string_view>
#include <utility>

#include "io/archive.h"
#include "io/npy_header.h"
#include "io/zip.h"
#include "support/fail.h"

namespace kiln::io {
namespace {

OpenArray open_member(InputFile& file, const ZipEntry& entry, const std::string& label) {
  std::unique_ptr<Stream> stream = open_zip_entry(file, entry, label);
  if (stream->read_text(kNpyMagic.size()) != kNpyMagic) {
    fail(ErrorCode::io, "{} does not start as a .npy file does", label);
  }
  const Layout layout = read_npy_header(*stream);
  return {layout, std::move(stream)};
}

}  // namespace

std::vector<Member> npz_members(InputFile& file) {
  constexpr std::string_view kSuffix = ".npy";
  std::vector<Member> members;
  bool pickled = false;
  for (const ZipEntry& entry : read_zip_directory(file)) {
    pickled = pickled || entry.name.ends_with("/data.pkl");
    // The archiver of macOS keeps each file's attributes there, under the file's own suffix.
    if (!entry.name.ends_with(kSuffix) || entry.name.starts_with("__MACOSX/")) continue;
    members.push_back(
        {entry.name.substr(0, entry.name.size() - kSuffix.size()),
         [&file, entry](const std::string& label) { return open_member(file, entry, label); }});
  }
  if (pickled && members.empty()) {
    fail(ErrorCode::io, "{} is a PyTorch checkpoint, which is pickled. Save it as .safetensors",
         file.path());
  }
  return members;
}

}  // namespace kiln::io
