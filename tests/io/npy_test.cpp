#include <gmock/gmock.h>
#include <kiln/io.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <filesystem>
#include <limits>

#include "io/npy.h"
#include "tests/common/scratch.h"
#include "tests/common/thrown.h"

namespace kiln {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::thrown;
using Values = std::vector<double>;

std::string dictionary(const std::string& type, const std::string& shape, bool fortran = false) {
  return "{'descr': '" + type + "', 'fortran_order': " + (fortran ? "True" : "False") +
         ", 'shape': " + shape + ", }";
}

std::string npy(const std::string& header, const std::string& data, char version = 1) {
  std::string length(version == 1 ? 2 : 4, '\0');
  length[0] = static_cast<char>(header.size() + 1);
  return "\x93NUMPY" + std::string{version, 0} + length + header + "\n" + data;
}

template <typename T>
std::string bytes_of(std::initializer_list<T> values, std::endian order = std::endian::little) {
  std::string bytes;
  for (const T& value : values) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof(T));
    if (order != std::endian::native) std::reverse(bytes.end() - sizeof(T), bytes.end());
  }
  return bytes;
}

template <typename T>
std::string vector_file(const std::string& type, std::initializer_list<T> values) {
  return npy(dictionary(type, "(" + std::to_string(values.size()) + ",)"),
             bytes_of(values, type[0] == '>' ? std::endian::big : std::endian::little));
}

Values values_of(const Array& array) {
  const Array wide = Array::copy_of(array, f64);
  return {wide.values<double>().begin(), wide.values<double>().end()};
}

class Npy : public ::testing::Test {
 protected:
  Array load(const std::string& bytes, std::optional<DType> type = {}) const {
    return load_array(folder.write("a.npy", bytes), {.type = type});
  }

  std::string note_of(const std::string& bytes, DType type) const {
    ::testing::internal::CaptureStderr();
    load(bytes, type);
    return ::testing::internal::GetCapturedStderr();
  }

  testing::ScratchFolder folder;
};

TEST_F(Npy, WritesWhatNumPyWrites) {
  save_array(folder.path("a.npy"), std::vector<float>{1, 2});
  std::string header = dictionary("<f4", "(2,)");
  header.resize(117, ' ');
  EXPECT_EQ(folder.read("a.npy"), npy(header, bytes_of({1.0F, 2.0F})));
}

TEST_F(Npy, EveryTypeAndRankSurvivesSavingAndLoading) {
  const Values values = {1, 0, 0, 1, 1, 1};
  for (const DType type : {f64, f32, f16, bf16, i64, u64, i32, u32, i16, u16, i8, u8, boolean}) {
    for (const Dims& shape : {Dims(), Dims(6), Dims(0, 3), Dims(1, 2, 1, 1, 1, 1, 3, 1)}) {
      const Array saved = Array::copy_of(Buffer(values.data(), shape), type);
      save_array(folder.path("a.npy"), saved);
      const Array loaded = load_array(folder.path("a.npy"));
      EXPECT_EQ(loaded.type(), type == bf16 ? f32 : type);
      EXPECT_EQ(loaded.shape(), shape);
      EXPECT_EQ(values_of(loaded), values_of(saved));
    }
  }
  save_array(folder.path("a.npy"), Buffer(values.data(), {3}, {.strides = {2}}));
  EXPECT_THAT(values_of(load_array(folder.path("a.npy"))), ElementsAre(1, 0, 1));
}

TEST_F(Npy, ReadsEveryOrderAndVersion) {
  const std::string data = bytes_of<std::int16_t>({0, 4, 2, 6, 1, 5, 3, 300}, std::endian::big);
  for (const char version : {'\1', '\2', '\3'}) {
    const Array array = load(npy(dictionary(">i2", "(2, 2, 1, 2)", true), data, version));
    EXPECT_EQ(array.shape(), Dims(2, 2, 1, 2));
    EXPECT_THAT(values_of(array), ElementsAre(0, 1, 2, 3, 4, 5, 6, 300));
  }
  EXPECT_THAT(values_of(load(vector_file(">f8", {-1.5}))), ElementsAre(-1.5));

  const std::string respelled = R"({ "shape":(1L,2L),"fortran_order":False,"descr":"|b1"})";
  const Array truths = load(npy(respelled, {0, 7}));
  EXPECT_EQ(static_cast<const char*>(truths.data())[1], 1);
}

TEST_F(Npy, ConvertsAndSaysWhenThatRounds) {
  EXPECT_EQ(note_of(vector_file<double>("<f8", {0.5, NAN, -INFINITY}), f16), "");
  EXPECT_EQ(note_of(vector_file<std::int64_t>("<i8", {-128, 127}), i8), "");
  EXPECT_THAT(note_of(vector_file("<f8", {0.1, 1.0, 1e300}), f32),
              HasSubstr("float64 to f32 rounded 2 of 3 values, 1 of them to infinity"));
  EXPECT_THAT(note_of(vector_file<std::int64_t>("<i8", {(1LL << 53) + 1}), f64),
              HasSubstr("rounded 1 of 1"));

  const Array wide = load(vector_file("<u4", {4'000'000'000U}));
  EXPECT_EQ(wide.type(), u32);
  EXPECT_THAT(values_of(wide), ElementsAre(4e9));
  EXPECT_THAT(values_of(load(vector_file(">u8", {3ULL << 62}), f32)), ElementsAre(0x3p62));
}

TEST_F(Npy, RefusesValuesThatWouldChange) {
  const auto refusal = [&](const std::string& bytes, DType type) {
    return thrown(ErrorCode::argument, [&] { load(bytes, type); });
  };
  EXPECT_THAT(refusal(vector_file("<f4", {1.0F}), i32), HasSubstr("holds floats (float32)"));
  EXPECT_THAT(refusal(vector_file("<i4", {0, 128}), i8),
              HasSubstr("holds 128 (element 1), which does not fit i8: -128 to 127"));
  EXPECT_THAT(refusal(vector_file("<i4", {-1}), u16), HasSubstr("holds -1"));
  EXPECT_THAT(refusal(vector_file("<i4", {2}), boolean), HasSubstr("does not fit bool"));
  EXPECT_THAT(refusal(vector_file("<u4", {1U << 31}), i32), HasSubstr("holds 2147483648"));
  EXPECT_THAT(refusal(vector_file("<u8", {1ULL << 63}), i64), HasSubstr("9223372036854775808"));
}

TEST_F(Npy, NamesWhatIsWrongWithABadFile) {
  const std::string four(4, '\0');
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "it is empty"},
      {"1.0, 2.0, 3.0\n", "is not a .npy, .npz or .safetensors file"},
      {"PK\3\4 and so on", ".npz"},
      {npy(dictionary("<f4", "()"), four, 4), "version 4.0"},
      {std::string("\x93NUMPY\2\0\xff\xff\xff\xff", 12), "the limit is"},
      {npy(dictionary("<f4", "(2,)"), four), "cut short: float32[2] takes 8 bytes, but 4"},
      {npy(dictionary("<f4", "()"), four + four), "more than one array's data"},
      {npy(dictionary("<f4", "(4294967296, 4294967296)"), ""), "cut short"},
      {npy(dictionary("<f4", "(99999999999999999999,)"), ""), "expected an extent"},
      {npy(dictionary("<f4", "(-1,)"), four), "expected an extent"},
      {npy(dictionary("<f4", "(1 1)"), four), "expected ',' or ')'"},
      {npy(dictionary("<f4", "(1, 1, 1, 1, 1, 1, 1, 1, 1)"), four), "9 dimensions"},
      {npy(dictionary("<c8", "()"), four + four), "complex numbers"},
      {npy(dictionary("|O", "()"), four), "pickled"},
      {npy(dictionary("<U1", "()"), four), "strings"},
      {npy(dictionary("", "()"), four), "unknown type"},
      {npy("{'descr': [('a', '<f4')]}", four), "named fields"},
      {npy("{'descr': '<f4', 'shape': ()}", four), "'fortran_order' is missing"},
      {npy("{'shape': (), 'shape': ()}", four), "given twice"},
      {npy("{'descr", four), "expected a string"}};
  for (const auto& bad : cases) {
    EXPECT_THAT(thrown(ErrorCode::io, [&] { load(bad.first); }),
                AllOf(HasSubstr("a.npy"), HasSubstr(bad.second)));
  }

  const std::string whole = vector_file("<f4", {1.0F});
  for (std::size_t length = 0; length < whole.size(); ++length) {
    EXPECT_THAT(thrown(ErrorCode::io, [&] { load(whole.substr(0, length)); }), HasSubstr("a.npy"));
  }
  EXPECT_THAT(thrown(ErrorCode::io, [&] { load_array(folder.path("b.npy")); }),
              HasSubstr("b.npy: No such file"));
  EXPECT_THAT(thrown(ErrorCode::io, [&] { load_array(folder.path()); }), HasSubstr("a directory"));
}

TEST_F(Npy, TypesMayBeSpelledAsNumPyAllows) {
  for (const char* type : {"<f", "f", "=f4", "float32", "single"}) {
    const Array array = load(vector_file(type, {1.5F}));
    EXPECT_EQ(array.type(), f32) << type;
    EXPECT_THAT(values_of(array), ElementsAre(1.5)) << type;
  }
  EXPECT_EQ(load(vector_file("float", {1.5})).type(), f64);
  EXPECT_EQ(load(vector_file<char>("b", {-1})).type(), i8);
  EXPECT_EQ(load(vector_file<char>("?", {1})).type(), boolean);
  EXPECT_THAT(values_of(load(vector_file<short>(">h", {1}))), ElementsAre(1));
  for (const char* type : {"f float32", "", "g", "F"}) {
    EXPECT_THAT(thrown(ErrorCode::io, [&] { load(vector_file(type, {1.5F})); }),
                HasSubstr("a.npy holds"));
  }
}

TEST_F(Npy, AFileOfAnotherKindIsNotReplaced) {
  const std::vector<std::pair<std::string, std::string>> files = {
      {"p.kiln", "output y\n"},
      {"zip.npy", "PK\3\4 and more"},
      {"cache.npy", "SQLite format 3"},
      {"model.npy", std::string("\2\0\0\0\0\0\0\0{}", 10)}};
  for (const auto& [name, bytes] : files) {
    const std::string path = folder.write(name, bytes);
    EXPECT_THAT(thrown(ErrorCode::io, [&] { save_array(path, Values{3}); }),
                HasSubstr(name + ", which is not a .npy file"));
    EXPECT_EQ(folder.read(name), bytes);
  }
  std::filesystem::create_symlink("p.kiln", folder.path("link.npy"));
  thrown(ErrorCode::io, [&] { save_array(folder.path("link.npy"), Values{3}); });
  EXPECT_EQ(folder.read("p.kiln"), "output y\n");

  const std::string path = folder.write("any name", "");
  save_array(path, Values{3});
  save_array(path, Values{4});
  EXPECT_THAT(values_of(load_array(path)), ElementsAre(4));
}

TEST_F(Npy, AFileIsReplacedWholeOrNotAtAll) {
  const std::string path = folder.write("a.npy", "old");
  OutputFile(path, io::npy_kind(path)).write("new", 3);
  EXPECT_EQ(folder.read("a.npy"), "old");
  EXPECT_EQ(folder.listing(), "a.npy");

  std::filesystem::permissions(path, std::filesystem::perms::owner_all);
  std::filesystem::create_symlink("a.npy", folder.path("link"));
  save_array(folder.path("link"), Values{3});
  EXPECT_THAT(values_of(load_array(path)), ElementsAre(3));
  EXPECT_EQ(std::filesystem::status(path).permissions(), std::filesystem::perms::owner_all);

  EXPECT_THAT(thrown(ErrorCode::io, [&] { save_array(folder.path("no/b.npy"), Values{3}); }),
              HasSubstr("no/b.npy: No such file"));
  EXPECT_THAT(thrown(ErrorCode::io, [&] { save_array(folder.path(), Values{3}); }),
              HasSubstr("a directory"));
}

}  // namespace
}  // namespace kiln
