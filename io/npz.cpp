// A .npz file is a zip archive of .npy files.
#include <set>
#include <string_view>
#include <utility>

#include "io/archive.h"
#include "io/npy_header.h"
#include "io/zip.h"
#include "support/fail.h"

namespace kiln::io {
namespace {

constexpr std::string_view kSuffix = ".npy";

OpenArray open_member(InputFile& file, ZipReader& zip, std::size_t number,
                      const std::string& label) {
  if (!zip.seek(number)) fail(ErrorCode::io, "{} changed while it was read", file.path());
  std::unique_ptr<Stream> stream = zip.open(label);
  if (stream->read_text(kNpyMagic.size()) != kNpyMagic) {
    fail(ErrorCode::io, "{} does not start as a .npy file does", label);
  }
  const Layout layout = read_npy_header(*stream);
  return {layout, std::move(stream)};
}

// As in NumPy, an entry of any name is an array if it starts as one. Those that cannot be unpacked
// count too, so that asking for one says what is wrong with it.
bool may_be_array(ZipReader& zip, const std::string& name) {
  // The archiver of macOS keeps each file's attributes there, under the file's own suffix.
  if (name.starts_with("__MACOSX/") || name.ends_with('/')) return false;
  try {
    return name.ends_with(kSuffix) || zip.open(name)->read_text(kNpyMagic.size()) == kNpyMagic;
  } catch (const Error&) {
    return true;
  }
}

}  // namespace

bool starts_as_zip(std::string_view start) {
  return start.starts_with("PK\3\4") || start.starts_with("PK\5\6");
}

std::vector<Member> npz_members(InputFile& file) {
  file.seek(0);
  // An archive with no entries is only the record that ends one.
  if (FileStream(file, file.path()).read_text(4) == "PK\5\6") return {};
  const auto zip = std::make_shared<ZipReader>(file);
  std::vector<Member> members;
  std::set<std::string> names;
  bool pickled = false;
  for (std::size_t number = 0; const std::optional<std::string> name = zip->seek(number);
       ++number) {
    pickled = pickled || name->ends_with("/data.pkl");
    if (!may_be_array(*zip, *name)) continue;
    names.insert(*name);
    members.push_back({*name, [&file, zip, number](const std::string& label) {
                         return open_member(file, *zip, number, label);
                       }});
  }
  if (pickled && members.empty()) {
    fail(ErrorCode::io, "{} is a PyTorch checkpoint, which is pickled. Save it as .safetensors",
         file.path());
  }
  for (Member& member : members) {
    if (!member.name.ends_with(kSuffix)) continue;
    std::string stem = member.name.substr(0, member.name.size() - kSuffix.size());
    // np.savez stores the arrays "a" and "a.npy" as a.npy and a.npy.npy.
    if (names.contains(stem) && !stem.ends_with(kSuffix)) continue;
    member.alias = std::exchange(member.name, std::move(stem));
  }
  return members;
}

}  // namespace kiln::io
