#include "io/npy.h"

#include <kiln/io.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "io/npy_header.h"
#include "support/element.h"
#include "support/fail.h"
#include "support/log.h"
#include "support/types.h"

namespace kiln {
namespace io {
namespace {

// It holds every value of every type exactly, 64-bit integers included, on x86-64 and on AArch64.
using Exact = long double;
static_assert(std::numeric_limits<Exact>::digits >= 64);

NpyType npy_type_of(DType type) {
  if (is_float(type)) return {'f', size_of(type)};
  if (type == boolean) return {'b', 1};
  return {lowest_integer(type) < 0 ? 'i' : 'u', size_of(type)};
}

// Kiln's type of the same bits. It has none for uint32 and uint64, so they give the signed one.
DType storage_type(const NpyType& stored) {
  for (const DType type : {f64, f32, f16, i64, i32, i16, u16, i8, u8, boolean}) {
    const NpyType own = npy_type_of(type);
    if (own.kind == stored.kind && own.bytes == stored.bytes) return type;
  }
  return stored.bytes == 8 ? i64 : i32;
}

bool is_wide_unsigned(const NpyType& type) { return type.kind == 'u' && type.bytes >= 4; }

Dims reversed(const Dims& dims) {
  Dims result = dims;
  for (std::size_t d = 0; d < dims.size(); ++d) result[d] = dims[dims.size() - 1 - d];
  return result;
}

// The file's bits, in this machine's byte order and in row-major order.
Array read_elements(InputFile& file, const NpyHeader& header) {
  const std::size_t width = header.type.bytes;
  const auto require_length = [&](Exact found) {
    Exact wanted = width;
    for (const std::int64_t extent : header.shape) wanted *= extent;
    if (found == wanted) return;
    fail(ErrorCode::io, "{} {}: {}{} takes {:.0f} bytes, but {:.0f} follow the header", file.path(),
         found < wanted ? "is cut short" : "holds more than one array's data",
         to_string(header.type), to_string(header.shape), wanted, found);
  };
  // Before allocating, since a damaged header may ask for any amount.
  if (const auto remaining = file.remaining()) require_length(*remaining);

  Array stored(storage_type(header.type),
               header.fortran_order ? reversed(header.shape) : header.shape);
  auto* const bytes = static_cast<char*>(stored.data());
  const std::size_t length = stored.element_count() * width;
  require_length(file.read(bytes, length));

  for (std::size_t at = 0; header.type.swapped && at < length; at += width) {
    std::reverse(bytes + at, bytes + at + width);
  }
  // Kernels rely on a bool being 0 or 1.
  for (std::size_t at = 0; stored.type() == boolean && at < length; ++at) {
    bytes[at] = bytes[at] != 0 ? 1 : 0;
  }
  if (!header.fortran_order) return stored;
  const Buffer transposed(bytes, stored.type(), header.shape,
                          {.strides = reversed(Buffer(stored).strides())});
  return Array::copy_of(transposed, stored.type());
}

Exact load_exact(const char* element, DType type, bool is_unsigned) {
  if (is_float(type)) return load_float(element, type);
  const Exact value = load_integer(element, type);
  return is_unsigned && value < 0 ? value + std::ldexp(Exact{1}, 8 * size_of(type)) : value;
}

void store_integer_as(Exact value, char* element, DType type) {
  if (value <= highest_integer(i64)) {
    store_integer(static_cast<std::int64_t>(value), element, type);
    return;
  }
  // A uint64 beyond i64, bound for a float. Halving it, with the lost bit kept in the last one,
  // rounds the same way.
  const auto whole = static_cast<std::uint64_t>(value);
  store_integer(static_cast<std::int64_t>(whole >> 1 | (whole & 1)), element, type);
  store_float(2 * load_float(element, type), element, type);
}

Array convert(const Array& stored, const NpyType& from, DType to, const std::string& path) {
  Array converted(to, stored.shape());
  const auto* source = static_cast<const char*>(stored.data());
  auto* target = static_cast<char*>(converted.data());
  std::int64_t rounded = 0;
  std::int64_t overflowed = 0;
  for (std::int64_t n = 0; n < stored.element_count(); ++n) {
    const Exact value = load_exact(source, stored.type(), from.kind == 'u');
    if (!is_float(to) && (value < lowest_integer(to) || value > highest_integer(to))) {
      fail(ErrorCode::argument, "{} holds {:.0f} (element {}), which does not fit {}: {} to {}",
           path, value, n, to_string(to), lowest_integer(to), highest_integer(to));
    }
    if (from.kind == 'f') {
      store_float(static_cast<double>(value), target, to);
    } else {
      store_integer_as(value, target, to);
    }
    const Exact result = load_exact(target, to, false);
    if (result != value && !std::isnan(value)) ++(std::isinf(result) ? overflowed : rounded);
    source += from.bytes;
    target += size_of(to);
  }
  if (rounded + overflowed != 0) {
    note(fmt::format("{}: converting {} to {} rounded {} of {} values{}", path, to_string(from),
                     to_string(to), rounded + overflowed, stored.element_count(),
                     overflowed != 0 ? fmt::format(", {} of them to infinity", overflowed) : ""));
  }
  return converted;
}

}  // namespace

void write_npy(OutputFile& file, const Buffer& array) {
  const DType type = array.type() == bf16 ? f32 : array.type();
  if (type != array.type() || !array.dense() || array.device() != Device::cpu()) {
    write_npy(file, Array::copy_of(array, type));
    return;
  }
  const std::string header = npy_header_text(npy_type_of(type), array.shape());
  file.write(header.data(), header.size());
  file.write(array.data(), array.element_count() * size_of(type));
}

}  // namespace io

Array load_array(const std::string& path, const LoadOptions& options) {
  InputFile file(path);
  const io::NpyHeader header = io::read_npy_header(file);
  const bool wide_unsigned = io::is_wide_unsigned(header.type);
  const DType type = options.type.value_or(wide_unsigned ? i64 : io::storage_type(header.type));
  if (header.type.kind == 'f' && !is_float(type)) {
    fail(ErrorCode::argument,
         "{} holds floats ({}), but {} is wanted. Round and convert them first", path,
         to_string(header.type), to_string(type));
  }
  Array stored = io::read_elements(file, header);
  if (stored.type() == type && !wide_unsigned) return stored;
  return io::convert(stored, header.type, type, path);
}

void save_array(const std::string& path, const Buffer& array) {
  OutputFile file(path);
  io::write_npy(file, array);
  file.commit();
}

}  // namespace kiln
