#include "io/npy_header.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "support/fail.h"

namespace kiln::io {
namespace {

constexpr std::size_t kMaxHeaderBytes = std::size_t{1} << 20;
constexpr char kNativeOrder = std::endian::native == std::endian::little ? '<' : '>';

// Each type's code, and the other spellings that NumPy takes for it on 64-bit Linux.
constexpr std::array<std::pair<std::string_view, std::string_view>, 12> kSpellings = {
    {{"f2", " e float16 half "},
     {"f4", " f float32 single "},
     {"f8", " d float64 double float float_ "},
     {"i1", " b int8 byte "},
     {"i2", " h int16 short "},
     {"i4", " i int32 intc "},
     {"i8", " l q n p int64 int int_ int0 intp long longlong "},
     {"u1", " B uint8 ubyte "},
     {"u2", " H uint16 ushort "},
     {"u4", " I uint32 uintc "},
     {"u8", " L Q N P uint64 uint uint0 uintp ulong ulonglong "},
     {"b1", " ? bool bool_ bool8 "}}};

class DictionaryParser {
 public:
  DictionaryParser(std::string_view text, const std::string& name) : rest_(text), name_(name) {}

  Layout parse() {
    Layout header;
    std::set<std::string_view> seen;
    require("{");
    while (!accept("}")) {
      const std::string_view key = quoted();
      require(":");
      if (!seen.insert(key).second) refuse(fmt::format("'{}' is given twice", key));
      if (key == "descr") {
        header.type = type();
      } else if (key == "fortran_order") {
        header.fortran_order = truth();
      } else if (key == "shape") {
        header.shape = shape();
      } else {
        refuse(fmt::format("'{}' is not a key of the format", printable(key)));
      }
      if (!accept(",") && !rest_.starts_with('}')) expected("',' or '}'");
    }
    skip_space();
    if (!rest_.empty()) expected("nothing more");
    for (const char* key : {"descr", "fortran_order", "shape"}) {
      if (!seen.contains(key)) refuse(fmt::format("'{}' is missing", key));
    }
    return header;
  }

 private:
  [[noreturn]] void refuse(std::string_view why) const {
    fail(ErrorCode::io, "{} has a damaged header: {}", name_, why);
  }

  [[noreturn]] void expected(std::string_view what) const {
    refuse(fmt::format("expected {} at \"{}\"", what, printable(rest_.substr(0, 12))));
  }

  void skip_space() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  bool accept(std::string_view token) {
    skip_space();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void require(std::string_view token) {
    if (!accept(token)) expected(fmt::format("'{}'", token));
  }

  std::string_view quoted() {
    accept("u");  // Python 2 marked Unicode strings so.
    const bool opened = rest_.starts_with('\'') || rest_.starts_with('"');
    const std::size_t end = opened ? rest_.find(rest_[0], 1) : std::string_view::npos;
    if (end == std::string_view::npos) expected("a string");
    const std::string_view text = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    return text;
  }

  bool truth() {
    if (accept("True")) return true;
    if (!accept("False")) expected("True or False");
    return false;
  }

  Dims shape() {
    std::vector<std::int64_t> extents;
    require("(");
    while (!accept(")")) {
      std::int64_t& extent = extents.emplace_back();
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extent);
      if (error != std::errc() || extent < 0) expected("an extent");
      rest_.remove_prefix(end - rest_.data());
      accept("L");  // Python 2 wrote long integers so.
      if (!accept(",") && !rest_.starts_with(')')) expected("',' or ')'");
    }
    return shape_of(extents, name_);
  }

  ElementType type() {
    if (accept("[")) refuse_type(name_, "records with named fields");
    const std::string_view description = quoted();
    std::string_view code = description;
    const bool swapped = code.starts_with(kNativeOrder == '<' ? '>' : '<');
    if (code.find_first_of("<>=|") == 0) code.remove_prefix(1);

    const bool is_word = code.find(' ') == std::string_view::npos;
    for (const auto& [usual, others] : kSpellings) {
      if (code == usual ||
          (is_word && others.find(fmt::format(" {} ", code)) != std::string_view::npos)) {
        return {usual[0], static_cast<std::size_t>(usual[1] - '0'), swapped};
      }
    }
    refuse_type(name_, fmt::format("{} ('{}')", kind_of(code), printable(description)));
  }

  static std::string_view kind_of(std::string_view code) {
    switch (code.empty() ? '\0' : code[0]) {
      case 'F':
      case 'D':
      case 'G':
      case 'c': return "complex numbers";
      case 'g':
      case 'f': return "floats whose format depends on the machine";
      case 'O': return "pickled Python objects";
      case 'S':
      case 'U': return "strings";
      case 'M':
      case 'm': return "dates or times";
      case 'V': return "raw bytes";
      default: return "elements of an unknown type";
    }
  }

  std::string_view rest_;
  const std::string& name_;
};

std::string read_header_part(Stream& stream, std::size_t bytes) {
  std::string part = stream.read_text(bytes);
  if (part.size() != bytes) {
    fail(ErrorCode::io, "{} is cut short: it ends inside its header", stream.name());
  }
  return part;
}

}  // namespace

Layout read_npy_header(Stream& stream) {
  const std::string version = read_header_part(stream, 2);
  const int major = static_cast<unsigned char>(version[0]);
  const int minor = static_cast<unsigned char>(version[1]);
  if (major < 1 || major > 3 || minor != 0) {
    fail(ErrorCode::io, "{} has version {}.{} of the .npy format; Kiln reads 1.0, 2.0 and 3.0",
         stream.name(), major, minor);
  }

  const std::size_t length = little_endian(read_header_part(stream, major == 1 ? 2 : 4));
  if (length > kMaxHeaderBytes) {
    fail(ErrorCode::io, "{} has a header of {} bytes, and the limit is {}", stream.name(), length,
         kMaxHeaderBytes);
  }
  return DictionaryParser(read_header_part(stream, length), stream.name()).parse();
}

std::string npy_header_text(const ElementType& type, const Dims& shape) {
  const std::string list = kiln::to_string(shape);
  std::string dictionary =
      fmt::format("{{'descr': '{}{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                  type.bytes == 1 ? '|' : kNativeOrder, type.kind, type.bytes,
                  list.substr(1, list.size() - 2), shape.size() == 1 ? "," : "");

  // The format pads the header, so that the elements of a mapped file are aligned.
  constexpr std::size_t kAlignment = 64;
  const std::size_t unpadded = kNpyMagic.size() + 4 + dictionary.size() + 1;
  dictionary.append((kAlignment - unpadded % kAlignment) % kAlignment, ' ') += '\n';

  const std::string version_and_length = {1, 0, static_cast<char>(dictionary.size() & 0xff),
                                          static_cast<char>(dictionary.size() >> 8)};
  return std::string(kNpyMagic) + version_and_length + dictionary;
}

}  // namespace kiln::io
