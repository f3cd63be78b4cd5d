// load_array() and list_arrays(): which file, which format, and which array.
#include <kiln/io.h>

#include <algorithm>
#include <filesystem>
#include <string_view>

#include "io/archive.h"
#include "io/npy_header.h"
#include "support/fail.h"

namespace kiln {
namespace io {
namespace {

struct Address {
  std::string path;
  std::string name;
};

// Paths and names may both hold colons, so the file is the longest start that exists.
Address split_address(const std::string& text) {
  std::error_code error;
  if (std::filesystem::exists(text, error)) return {text, ""};
  for (std::size_t colon = text.size(); colon-- > 0;) {
    if (text[colon] != ':') continue;
    const std::string path = text.substr(0, colon);
    const auto status = std::filesystem::status(path, error);
    if (exists(status) && !is_directory(status)) return {path, text.substr(colon + 1)};
  }
  return {text, ""};
}

[[noreturn]] void refuse_format(const std::string& path, std::string_view start) {
  const char* why = "it does not start as one";
  if (start.empty()) why = "it is empty";
  if (start.starts_with("version https")) why = "it is a Git LFS pointer. Run: git lfs pull";
  if (start.starts_with("\x1f\x8b")) why = "it is compressed with gzip. Unpack it first";
  fail(ErrorCode::io, "{} is not a .npy, .npz or .safetensors file: {}", path, why);
}

// A .npy file has one member, with no name. It is read in order, since it may be a pipe.
std::vector<Member> members_of(InputFile& file) {
  FileStream stream(file, file.path());
  std::string start = stream.read_text(kNpyMagic.size());
  if (start == kNpyMagic) {
    return {{"", [&file](const std::string& label) {
               auto rest = std::make_unique<FileStream>(file, label);
               const Layout layout = read_npy_header(*rest);
               return OpenArray{layout, std::move(rest)};
             }}};
  }

  start += stream.read_text(10);
  const bool safetensors = starts_as_safetensors(start);
  if (!safetensors && !starts_as_zip(start)) refuse_format(file.path(), start);
  if (!file.remaining()) {
    fail(ErrorCode::io, "{} is an archive, which must be a regular file and not a pipe",
         file.path());
  }
  return safetensors ? safetensors_members(file) : npz_members(file);
}

// Control characters are replaced, but a name must stay as its user would type it.
std::string shown(std::string name) {
  std::ranges::replace_if(name, [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
  return name.substr(0, 200);
}

std::string names_of(const std::vector<Member>& members, std::size_t limit) {
  std::string names;
  for (std::size_t n = 0; n < std::min(members.size(), limit); ++n) {
    names += (n == 0 ? "" : ", ") + shown(members[n].name);
  }
  if (members.size() > limit) names += fmt::format(" and {} more", members.size() - limit);
  return names;
}

// What is wrong with a name is mostly one place in it, or a model's prefix.
std::ptrdiff_t likeness(std::string_view a, std::string_view b) {
  return (std::ranges::mismatch(a, b).in1 - a.begin()) +
         (std::mismatch(a.rbegin(), a.rend(), b.rbegin(), b.rend()).first - a.rbegin());
}

Member choose(std::vector<Member> members, const Address& address) {
  const auto& [path, name] = address;
  if (members.empty()) fail(ErrorCode::io, "{} holds no array", path);
  if (name.empty() && members.size() == 1) return members[0];
  if (name.empty()) {
    fail(ErrorCode::argument, "{0} holds {1} arrays. Name one, as in {0}:NAME. They are {2}", path,
         members.size(), names_of(members, 1000));
  }
  const auto count = std::ranges::count(members, name, &Member::name);
  if (count == 1) return *std::ranges::find(members, name, &Member::name);
  if (count > 1) fail(ErrorCode::io, "{} holds {} arrays called '{}'", path, count, name);
  if (std::ranges::count(members, name, &Member::alias) == 1) {
    return *std::ranges::find(members, name, &Member::alias);
  }
  if (members.size() == 1 && members[0].name.empty()) {
    fail(ErrorCode::argument, "{} holds one array, which has no name. Leave out '{}'", path, name);
  }
  std::ranges::stable_sort(members, std::greater(), [&](const Member& member) {
    return likeness(member.name, address.name);
  });
  fail(ErrorCode::argument, "{} has no array called '{}'; it has {}", path, name,
       names_of(members, 20));
}

OpenArray open(const Member& member, const std::string& path) {
  return member.open(member.name.empty() ? path : path + ":" + shown(member.name));
}

}  // namespace
}  // namespace io

Array load_array(const std::string& path, const LoadOptions& options) {
  const io::Address address =
      options.name.empty() ? io::split_address(path) : io::Address{path, options.name};
  InputFile file(address.path);
  const auto [layout, elements] = io::open(io::choose(io::members_of(file), address), file.path());
  return io::read_elements(*elements, layout, options.type);
}

std::vector<StoredArray> list_arrays(const std::string& path) {
  InputFile file(path);
  std::vector<StoredArray> arrays;
  for (const io::Member& member : io::members_of(file)) {
    try {
      const io::Layout layout = io::open(member, path).layout;
      arrays.push_back({member.name, io::natural_type(layout.type), layout.shape});
    } catch (const io::Unsupported&) {
      arrays.push_back({.name = member.name});
    }
  }
  return arrays;
}

}  // namespace kiln
