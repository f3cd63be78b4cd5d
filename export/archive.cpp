#include "export/archive.h"

#include <fmt/core.h>

namespace kiln::exporting {
namespace {

constexpr std::string_view kMagic = "!<arch>\n";

// A name, a date, an owner, a group, a mode and a length; then the bytes, padded to an even count.
std::string entry(const std::string& name, const std::string& bytes) {
  return fmt::format("{:<16}{:<12}{:<6}{:<6}{:<8}{:<10}`\n", name + "/", 0, 0, 0, 644,
                     bytes.size()) +
         bytes + std::string(bytes.size() % 2, '\n');
}

std::string big_endian(std::size_t number) {
  std::string bytes;
  for (const int shift : {24, 16, 8, 0}) bytes += static_cast<char>(number >> shift);
  return bytes;
}

// The count of symbols, where each one's member starts, and their names.
std::string index_of(const std::vector<Member>& members, std::size_t start) {
  std::string places;
  std::string names;
  for (const Member& member : members) {
    for (const std::string& symbol : member.symbols) {
      places += big_endian(start);
      names += symbol + '\0';
    }
    start += entry(member.name, member.bytes).size();
  }
  names.resize(names.size() + names.size() % 2);
  return entry("", big_endian(places.size() / 4) + places + names);
}

}  // namespace

std::string archive_of(const std::vector<Member>& members) {
  std::string archive(kMagic);
  archive += index_of(members, kMagic.size() + index_of(members, 0).size());
  for (const Member& member : members) archive += entry(member.name, member.bytes);
  return archive;
}

}  // namespace kiln::exporting
