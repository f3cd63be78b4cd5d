#include <gmock/gmock.h>
#include <kiln/io.h>
#include <unistd.h>
#include <zlib.h>

#include <array>
#include <filesystem>
#include <numeric>

#include "io/npy_header.h"
#include "support/fail.h"
#include "tests/common/scratch.h"
#include "tests/common/thrown.h"

namespace kiln {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::HasSubstr;
using testing::thrown;
using Floats = std::vector<float>;

std::string number(std::uint64_t value, int bytes) {
  std::string text;
  for (int n = 0; n < bytes; ++n) text += static_cast<char>(value >> (8 * n));
  return text;
}

std::string bytes_of(const Buffer& array) {
  return {static_cast<const char*>(array.data()), array.element_count() * size_of(array.type())};
}

Floats floats_of(const Array& array) {
  const Array converted = Array::copy_of(array, f32);
  return {converted.values<float>().begin(), converted.values<float>().end()};
}

std::string npy(const Floats& values) {
  return io::npy_header_text({}, {values.size()}) + bytes_of(values);
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  return text.replace(text.rfind(from), from.size(), to);
}

std::string deflated(const std::string& bytes) {
  uLongf length = compressBound(bytes.size());
  std::string packed(length, '\0');
  compress(reinterpret_cast<Bytef*>(packed.data()), &length,
           reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  return packed.substr(2, length - 6);  // Without zlib's own header and checksum.
}

struct ZipOptions {
  int method = 0;
  bool wide = false;
  int flags = 0;
  std::optional<std::uint64_t> claimed_bytes = {};
  std::string comment = {};
};

std::string zip(const std::vector<std::pair<std::string, std::string>>& files,
                const ZipOptions& options = {}) {
  const auto narrow = [&](std::uint64_t value) { return number(options.wide ? ~0U : value, 4); };
  std::string body;
  std::string directory;
  for (const auto& [name, bytes] : files) {
    const std::string packed = options.method == 8 ? deflated(bytes) : bytes;
    const std::uint64_t length = options.claimed_bytes.value_or(bytes.size());
    const uLong checksum = crc32(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
    std::string extensions = "UT" + number(1, 2) + "x";
    if (options.wide) {
      extensions += number(1, 2) + number(24, 2) + number(length, 8) + number(packed.size(), 8) +
                    number(body.size(), 8);
    }
    const std::string shared = number(45, 2) + number(options.flags, 2) +
                               number(options.method, 2) + number(0, 4) + number(checksum, 4) +
                               narrow(packed.size()) + narrow(length) + number(name.size(), 2);
    directory += "PK\1\2" + number(45, 2) + shared + number(extensions.size(), 2) +
                 std::string(10, '\0') + narrow(body.size()) + name + extensions;
    body += "PK\3\4" + shared + number(extensions.size(), 2) + name + extensions + packed;
  }
  std::string end;
  if (options.wide) {
    end = "PK\6\6" + number(44, 8) + std::string(12, '\0') + number(files.size(), 8) +
          number(files.size(), 8) + number(directory.size(), 8) + number(body.size(), 8) +
          "PK\6\7" + number(0, 4) + number(body.size() + directory.size(), 8) + number(1, 4);
  }
  return body + directory + end + "PK\5\6" + number(0, 4) + number(files.size(), 2) +
         number(files.size(), 2) + narrow(directory.size()) + narrow(body.size()) +
         number(options.comment.size(), 2) + options.comment;
}

std::string entry(std::string_view name, std::string_view dtype, std::string_view shape,
                  std::uint64_t start, std::uint64_t end) {
  return fmt::format(R"("{}":{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})", name, dtype,
                     shape, start, end);
}

std::string safetensors(const std::string& entries, const std::string& data) {
  return number(entries.size() + 2, 8) + "{" + entries + "}" + data;
}

class Archives : public ::testing::Test {
 protected:
  Floats load(const std::string& bytes, const std::string& name = "") const {
    return floats_of(load_array(folder.write("model", bytes), {.name = name}));
  }

  std::string refusal(const std::string& bytes, const std::string& name = "",
                      ErrorCode code = ErrorCode::io) const {
    return thrown(code, [&] { load(bytes, name); });
  }

  testing::ScratchFolder folder;
  const std::string four = bytes_of(Floats{7});
  const std::string two_tensors = safetensors(
      entry("b", "F32", "", 8, 12) + "," + entry("a", "F32", "2", 0, 8), bytes_of(Floats{1, 2, 3}));
};

TEST_F(Archives, NpzIsReadStoredDeflatedAndInZip64) {
  Floats many(200'000);
  std::iota(many.begin(), many.end(), 0);
  for (const int method : {0, 8}) {
    for (const bool wide : {false, true}) {
      const std::string file = zip(
          {{"a.npy", npy({1, 2})}, {"notes.txt", "x"}, {"b/c.npy", npy(many)}, {"e.npy", npy({})}},
          {.method = method, .wide = wide, .comment = "weights"});
      EXPECT_THAT(load(file, "a"), ElementsAre(1, 2));
      EXPECT_TRUE(load(file, "b/c") == many);
      EXPECT_THAT(load(file, "e"), ElementsAre());
      EXPECT_THAT(list_arrays(folder.path("model")),
                  ElementsAre(FieldsAre("a", f32, Dims(2)), FieldsAre("b/c", f32, Dims(200'000)),
                              FieldsAre("e", f32, Dims(0))));
    }
  }
}

TEST_F(Archives, AnNpzMemberNeedsNoSuffix) {
  const std::string file = zip({{"a", npy({1})},
                                {"notes", "text"},
                                {"b.npy", npy({2})},
                                {"a.npy", npy({3})},
                                {"größe.npy", npy({4})}},
                               {.flags = 1 << 11});
  EXPECT_THAT(load(file, "a"), ElementsAre(1));
  EXPECT_THAT(load(file, "b"), ElementsAre(2));
  EXPECT_THAT(load(file, "b.npy"), ElementsAre(2));
  EXPECT_THAT(load(file, "a.npy"), ElementsAre(3));
  EXPECT_THAT(load(file, "größe"), ElementsAre(4));
  EXPECT_EQ(list_arrays(folder.path("model")).size(), 4);
}

TEST_F(Archives, ASafetensorsHeaderMayHaveWhiteSpaceAroundIt) {
  for (const std::string space : {" ", "\n", "\t \r\n                 "}) {
    const std::string header = space + "{" + entry("a", "F32", "1", 0, 4) + "}" + space;
    EXPECT_THAT(load(number(header.size(), 8) + header + four), ElementsAre(7));
  }
}

TEST_F(Archives, SafetensorsHoldsEveryType) {
  const Floats values = {1, 0, 0, 1, 1, 1};
  const std::vector<std::pair<const char*, DType>> types = {
      {"F64", f64}, {"F32", f32}, {"F16", f16},     {"BF16", bf16}, {"I64", i64},
      {"I32", i32}, {"U64", u64}, {"U32", u32},     {"I16", i16},   {"U16", u16},
      {"I8", i8},   {"U8", u8},   {"BOOL", boolean}};
  std::string entries = R"("__metadata__":{"shape":"any","dtype":[{}]})";
  std::string data;
  for (const auto& [name, type] : types) {
    const std::size_t start = data.size();
    data += bytes_of(Array::copy_of(values, type));
    entries += "," + entry(name, name, "2,3", start, data.size());
  }
  const std::string path = folder.write("a.safetensors", safetensors(entries, data));
  for (const auto& [name, type] : types) {
    const Array array = load_array(path, {.name = name});
    EXPECT_EQ(array.type(), type);
    EXPECT_EQ(array.shape(), Dims(2, 3));
    EXPECT_EQ(floats_of(array), values);
    EXPECT_EQ(bytes_of(load_array(path, {.type = f32, .name = name})), bytes_of(values));
  }
  EXPECT_THAT(thrown(ErrorCode::argument, [&] { load_array(path + ":BF16", {.type = i32}); }),
              HasSubstr("a.safetensors:BF16 holds floats (bfloat16)"));
  EXPECT_THAT(load(safetensors(entry("a", "U32", "", 0, 4), number(3U << 30, 4))),
              ElementsAre(0x3p30));
}

TEST_F(Archives, AnArrayThatKilnCannotHoldDoesNotSpoilTheRest) {
  const std::string file =
      safetensors(entry("a", "F8_E4M3", "4", 0, 4) + "," + entry("b", "F32", "1", 4, 8) + "," +
                      entry("c", "F32", "1,1,1,1,1,1,1,1,1", 8, 12),
                  four + four + four);
  EXPECT_THAT(load(file, "b"), ElementsAre(7));
  EXPECT_THAT(refusal(file, "a"), HasSubstr("model:a holds elements of type F8_E4M3"));
  EXPECT_THAT(refusal(file, "c"), HasSubstr("model:c has 9 dimensions"));
  EXPECT_THAT(list_arrays(folder.path("model")),
              ElementsAre(FieldsAre("a", std::nullopt, Dims()), FieldsAre("b", f32, Dims(1)),
                          FieldsAre("c", std::nullopt, Dims())));
}

TEST_F(Archives, OneArrayOfAHugeFileIsReadAlone) {
  constexpr std::uint64_t kHuge = 64ULL << 30;
  const std::string start =
      safetensors(entry("small", "F32", "", 0, 4) + "," +
                      entry("huge", "U8", std::to_string(kHuge), 4, 4 + kHuge),
                  four);
  const std::string path = folder.write("sparse", start);
  std::filesystem::resize_file(path, start.size() + kHuge);
  EXPECT_THAT(floats_of(load_array(path + ":small")), ElementsAre(7));
  EXPECT_EQ(list_arrays(path).at(1).shape, Dims(kHuge));
}

TEST_F(Archives, PathsAndNamesMayHoldColons) {
  const auto at = [&](const char* address) { return floats_of(load_array(folder.path(address))); };
  std::filesystem::create_directory(folder.path("12:30"));
  folder.write("12:30/w", zip({{"kernel:0.npy", npy({1})}, {"a.npy", npy({2})}}));
  EXPECT_THAT(at("12:30/w:kernel:0"), ElementsAre(1));
  EXPECT_THAT(at("12:30/w:a"), ElementsAre(2));
  folder.write("12:30/w:a", npy({3}));
  EXPECT_THAT(at("12:30/w:a"), ElementsAre(3));
  EXPECT_THAT(floats_of(load_array(folder.path("12:30/w"), {.name = "a"})), ElementsAre(2));
}

TEST_F(Archives, AWrongNameListsTheRightOnes) {
  const auto wrong = [&](const std::string& bytes, const char* name) {
    return refusal(bytes, name, ErrorCode::argument);
  };
  EXPECT_THAT(load(zip({{"only.npy", npy({5})}, {"__MACOSX/._only.npy", "x"}})), ElementsAre(5));
  EXPECT_THAT(wrong(two_tensors, ""), AllOf(HasSubstr("model:NAME"), HasSubstr("They are b, a")));
  EXPECT_THAT(wrong(two_tensors, "c"), HasSubstr("has no array called 'c'; it has b, a"));
  EXPECT_THAT(wrong(npy({1}), "c"), HasSubstr("one array, which has no name"));

  std::vector<std::pair<std::string, std::string>> layers;
  for (int n = 0; n < 50; ++n) layers.emplace_back(fmt::format("h.{}.weight.npy", n), npy({}));
  EXPECT_THAT(wrong(zip(layers), "transformer.h.42.weight"),
              AllOf(HasSubstr("it has h.42.weight, "), HasSubstr("and 30 more")));
}

TEST_F(Archives, DamageIsNamed) {
  const std::string one = npy({7});
  const std::string sound = entry("a", "F32", "1", 0, 4);
  const auto with = [&](std::string_view from, std::string_view to) {
    return safetensors(replaced(sound, from, to), four);
  };
  const std::vector<std::pair<std::string, std::string>> cases = {
      {zip({}), "holds no array"},
      {zip({{"a.npy", one}, {"a.npy", one}}), "2 arrays called 'a'"},
      {zip({{"a.npy", "some text"}}), "model:a does not start as a .npy file"},
      {zip({{"a.npy", one + four}}), "more than one array's data"},
      {zip({{"a.npy", one}}, {.method = 14}), "model:a cannot be unpacked"},
      {zip({{"a.npy", one}}, {.method = 1}), "model:a cannot be unpacked"},
      {zip({{"a.npy", one}}, {.flags = 1}), "is encrypted"},
      {zip({{"a.npy", one}}, {.method = 8, .wide = true, .claimed_bytes = 1ULL << 60}),
       "wrong size"},
      {zip({{"a.npy", one.substr(0, one.size() - 4)}}, {.method = 8, .claimed_bytes = one.size()}),
       "wrong size"},
      {replaced(zip({{"a.npy", one}}), four, "four"), "bad CRC"},
      {zip({{"archive/data.pkl", "x"}}), "PyTorch checkpoint"},
      {"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
      {number(1ULL << 40, 8) + "{}", "the limit is"},
      {safetensors("", ""), "holds no array"},
      {safetensors(sound, four + four), "is too long"},
      {safetensors(sound, ""), "is cut short: its arrays take 4 bytes, but 0"},
      {safetensors(sound + "," + sound, four), "overlaps"},
      {safetensors(sound + "," + entry("a", "F32", "1", 4, 8), four + four), "2 arrays called"},
      {safetensors(R"("a":3)", ""), "'a' is not a JSON object"},
      {safetensors(R"("a":)" + std::string(100'000, '['), ""), "is not a JSON object"},
      {safetensors(R"("__metadata__":)" + std::string(100'000, '['), ""), "not JSON at byte"},
      {with("[0,4]", "[4,8]"), "leaves a gap"},
      {with("[0,4]", "[4,0]"), "not a start and an end"},
      {with("[0,4]", "[0]"), "not a start and an end"},
      {with("[0,4]", "[0,18446744073709551615]"), "a list of whole numbers"},
      {with("[1]", "[-1]"), "a list of whole numbers"},
      {with("[1]", "[1.5]"), "a list of whole numbers"},
      {with("[1]", "[[1]]"), "a list of whole numbers"},
      {with("[1]", R"([1],"shape":[1])"), "must have one shape"},
      {with("[1]", "[4611686018427387905]"), "by its shape, but 4"},
      {with(R"("F32")", "null"), "a string"},
      {with("dtype", "type"), "lacks one of"}};
  for (const auto& [bytes, message] : cases) {
    EXPECT_THAT(refusal(bytes, "a"), AllOf(HasSubstr("model"), HasSubstr(message)));
  }
}

TEST_F(Archives, NoCutOrFlippedBitGivesOtherValues) {
  const std::string plain = zip({{"a.npy", npy({1, 2})}});
  const std::string wide = zip({{"a.npy", npy({1, 2})}}, {.method = 8, .wide = true});
  for (const std::string& whole : {plain, wide, two_tensors}) {
    for (std::size_t length = 0; length < whole.size(); ++length) {
      EXPECT_THAT(refusal(whole.substr(0, length), "a"), HasSubstr("model")) << length;
    }
    // Nothing in the format protects the values of a .safetensors file.
    const std::size_t covered = whole.size() - (whole == two_tensors ? 12 : 0);
    for (std::size_t byte = 0; byte < covered; ++byte) {
      std::string flipped = whole;
      flipped[byte] = static_cast<char>(flipped[byte] ^ 1 << byte % 8);
      try {
        EXPECT_THAT(load(flipped, "a"), ElementsAre(1, 2)) << byte;
      } catch (const Error& error) {
        EXPECT_THAT(error.what(), HasSubstr("model")) << byte;
      }
    }
  }
}

TEST_F(Archives, OnlyANpyFileMayBeAPipe) {
  const auto piped = [](const std::string& bytes) {
    std::array<int, 2> ends = {};
    expect(pipe(ends.data()) == 0, "no pipe");
    const Descriptor reader(ends[0]);
    EXPECT_EQ(write(Descriptor(ends[1]).get(), bytes.data(), bytes.size()), std::ssize(bytes));
    return floats_of(load_array(fmt::format("/dev/fd/{}", reader.get())));
  };
  EXPECT_THAT(piped(npy({1, 2})), ElementsAre(1, 2));
  EXPECT_THAT(thrown(ErrorCode::io, [&] { piped(two_tensors); }), HasSubstr("not a pipe"));
}

TEST_F(Archives, AreNotWrittenUnderAMisleadingName) {
  for (const char* name : {"a.npz", "a.safetensors"}) {
    EXPECT_THAT(thrown(ErrorCode::argument, [&] { save_array(folder.path(name), Floats{1}); }),
                HasSubstr("writes only .npy"));
  }
  EXPECT_EQ(folder.listing(), "");
}

}  // namespace
}  // namespace kiln
