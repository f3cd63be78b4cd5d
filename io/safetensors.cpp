// A .safetensors file is the length of its header, the header, and the elements of its arrays with
// no gaps. The header is JSON: {"NAME": {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]}}.
#include <algorithm>
#include <bit>
#include <limits>
#include <nlohmann/json.hpp>
#include <string_view>
#include <utility>

#include "io/archive.h"
#include "support/fail.h"

namespace kiln::io {
namespace {

using Numbers = std::vector<std::int64_t>;

struct Entry {
  std::string name;
  std::optional<std::string> dtype;
  std::optional<Numbers> shape;
  std::optional<Numbers> offsets;
};

[[noreturn]] void damaged(const std::string& path, std::string_view why) {
  fail(ErrorCode::io, "{} has a damaged header: {}", path, why);
}

// Takes the parser's events, since a tree would hide repeated keys and take many times the memory.
class HeaderReader : public nlohmann::json::json_sax_t {
 public:
  explicit HeaderReader(const std::string& path) : path_(path) {}

  std::vector<Entry> entries;

  bool key(std::string& key) override {
    if (depth_ == kInHeader) {
      ignoring_ = in_metadata_ = key == "__metadata__";
      if (!in_metadata_) entries.push_back({.name = key});
    } else if (depth_ == kInEntry && !in_metadata_) {
      field_ = key;
      ignoring_ = key != "dtype" && key != "shape" && key != "data_offsets";
    }
    return true;
  }

  bool string(std::string& text) override {
    if (ignoring_) return true;
    if (depth_ != kInEntry || field_ != "dtype" || entries.back().dtype) refuse_value();
    entries.back().dtype = text;
    return true;
  }

  bool number_unsigned(std::uint64_t value) override {
    if (ignoring_) return true;
    if (depth_ != kInList || value > std::numeric_limits<std::int64_t>::max()) refuse_value();
    list()->push_back(static_cast<std::int64_t>(value));
    return true;
  }

  bool start_object(std::size_t /*elements*/) override {
    if (!ignoring_ && depth_ >= kInEntry) refuse_value();
    ++depth_;
    return true;
  }

  bool start_array(std::size_t /*elements*/) override {
    if (!ignoring_) {
      if (depth_ != kInEntry || field_ == "dtype" || list()) refuse_value();
      list().emplace();
    }
    ++depth_;
    return true;
  }

  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool null() override { return other(); }
  bool boolean(bool /*value*/) override { return other(); }
  bool number_integer(std::int64_t /*value*/) override { return other(); }
  bool number_float(double /*value*/, const std::string& /*text*/) override { return other(); }
  bool binary(binary_t& /*value*/) override { return other(); }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    damaged(path_, fmt::format("it is not JSON at byte {}", position));
  }

 private:
  static constexpr int kInHeader = 1;
  static constexpr int kInEntry = 2;
  static constexpr int kInList = 3;

  std::optional<Numbers>& list() {
    return field_ == "shape" ? entries.back().shape : entries.back().offsets;
  }

  bool leave() {
    --depth_;
    return true;
  }

  [[nodiscard]] bool other() const {
    if (!ignoring_) refuse_value();
    return true;
  }

  [[noreturn]] void refuse_value() const {
    if (depth_ < kInHeader) damaged(path_, "it is not a JSON object");
    const std::string name = printable(entries.back().name);
    if (depth_ == kInHeader) damaged(path_, fmt::format("'{}' is not a JSON object", name));
    damaged(path_, fmt::format("'{}' must have one {}, which is {}", name, field_,
                               field_ == "dtype" ? "a string" : "a list of whole numbers"));
  }

  const std::string& path_;
  int depth_ = 0;
  bool in_metadata_ = false;
  bool ignoring_ = false;
  std::string field_;
};

std::optional<ElementType> element_type(std::string_view dtype) {
  using Known = std::pair<std::string_view, ElementType>;
  for (auto [name, type] : std::initializer_list<Known>{{"F64", {'f', 8}},
                                                        {"F32", {'f', 4}},
                                                        {"F16", {'f', 2}},
                                                        {"BF16", {kBrainFloat, 2}},
                                                        {"I64", {'i', 8}},
                                                        {"I32", {'i', 4}},
                                                        {"I16", {'i', 2}},
                                                        {"I8", {'i', 1}},
                                                        {"U64", {'u', 8}},
                                                        {"U32", {'u', 4}},
                                                        {"U16", {'u', 2}},
                                                        {"U8", {'u', 1}},
                                                        {"BOOL", {'b', 1}}}) {
    type.swapped = std::endian::native != std::endian::little;
    if (name == dtype) return type;
  }
  return std::nullopt;
}

void check_entry(const Entry& entry, const std::string& path) {
  const std::string name = printable(entry.name);
  if (!entry.dtype || !entry.shape || !entry.offsets) {
    damaged(path, fmt::format("'{}' lacks one of dtype, shape and data_offsets", name));
  }
  const Numbers& offsets = *entry.offsets;
  if (offsets.size() != 2 || offsets[0] > offsets[1]) {
    damaged(path, fmt::format("the data_offsets of '{}' are not a start and an end", name));
  }
  const std::optional<ElementType> type = element_type(*entry.dtype);
  if (!type) return;
  // A product that cannot be held exactly is beyond any offset.
  long double bytes = type->bytes;
  for (const std::int64_t extent : *entry.shape) bytes = extent == 0 ? 0 : bytes * extent;
  if (bytes != offsets[1] - offsets[0]) {
    damaged(path, fmt::format("'{}' takes {:.0f} bytes by its shape, but {} by its data_offsets",
                              name, bytes, offsets[1] - offsets[0]));
  }
}

// The format has no checksum. That the arrays fill the file exactly is what shows it to be whole.
void check_coverage(const std::vector<Entry>& entries, std::uint64_t present,
                    const std::string& path) {
  std::vector<const Entry*> in_order;
  for (const Entry& entry : entries) in_order.push_back(&entry);
  std::ranges::sort(in_order, {}, [](const Entry* entry) -> auto& { return *entry->offsets; });
  std::int64_t end = 0;
  for (const Entry* entry : in_order) {
    const std::int64_t start = entry->offsets->front();
    if (start != end) {
      damaged(path, fmt::format("'{}' {} the data before it", printable(entry->name),
                                start < end ? "overlaps" : "leaves a gap after"));
    }
    end = entry->offsets->back();
  }
  if (std::cmp_not_equal(end, present)) {
    fail(ErrorCode::io, "{} {}: its arrays take {} bytes, but {} follow the header", path,
         std::cmp_less(present, end) ? "is cut short" : "is too long", end, present);
  }
}

OpenArray open_member(InputFile& file, std::uint64_t data_start, const Entry& entry,
                      const std::string& label) {
  const std::optional<ElementType> type = element_type(*entry.dtype);
  if (!type) refuse_type(label, fmt::format("elements of type {}", printable(*entry.dtype)));
  const Numbers& offsets = *entry.offsets;
  file.seek(data_start + offsets[0]);
  return {{.type = *type, .shape = shape_of(*entry.shape, label)},
          std::make_unique<FileStream>(file, label, offsets[1] - offsets[0])};
}

}  // namespace

// It has no magic string, but a length and then JSON, which may start with white space.
bool starts_as_safetensors(std::string_view start) {
  if (start.size() <= 8 || start[7] != '\0') return false;
  const bool is_space = std::string_view(" \t\r\n").find(start[8]) != std::string_view::npos;
  return start[8] == '{' || (is_space && little_endian(start.substr(4, 4)) == 0);
}

std::vector<Member> safetensors_members(InputFile& file) {
  constexpr std::size_t kLengthBytes = 8;
  constexpr std::uint64_t kMaxHeaderBytes = 100'000'000;
  const std::string& path = file.path();
  file.seek(0);
  FileStream stream(file, path);
  const std::uint64_t length = little_endian(stream.read_text(kLengthBytes));
  if (length > kMaxHeaderBytes) {
    fail(ErrorCode::io, "{} has a header of {} bytes, and the limit is {}", path, length,
         kMaxHeaderBytes);
  }
  if (length > stream.remaining()) {
    fail(ErrorCode::io, "{} is cut short: it ends inside its header", path);
  }

  HeaderReader header(path);
  nlohmann::json::sax_parse(stream.read_text(length), &header);
  for (const Entry& entry : header.entries) check_entry(entry, path);
  check_coverage(header.entries, stream.remaining().value_or(0), path);

  std::vector<Member> members;
  for (const Entry& entry : header.entries) {
    members.push_back({entry.name, [&file, length, entry](const std::string& label) {
                         return open_member(file, kLengthBytes + length, entry, label);
                       }});
  }
  return members;
}

}  // namespace kiln::io
