#include "io/elements.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "support/element.h"
#include "support/fail.h"
#include "support/log.h"
#include "support/types.h"

namespace kiln::io {
namespace {

// It holds every value of every type exactly, 64-bit integers included, on x86-64 and on AArch64.
using Exact = long double;
static_assert(std::numeric_limits<Exact>::digits >= 64);

// NumPy's name, such as "uint32".
std::string name_of(const ElementType& type) {
  if (type.kind == 'b') return "bool";
  if (type.kind == kBrainFloat) return "bfloat16";
  const char* name = type.kind == 'f' ? "float" : type.kind == 'i' ? "int" : "uint";
  return fmt::format("{}{}", name, 8 * type.bytes);
}

Dims reversed(const Dims& dims) {
  Dims result = dims;
  for (std::size_t d = 0; d < dims.size(); ++d) result[d] = dims[dims.size() - 1 - d];
  return result;
}

// The file's bits, in this machine's byte order and in row-major order.
Array read_bits(Stream& stream, const Layout& layout) {
  const std::size_t width = layout.type.bytes;
  const auto require_length = [&](Exact found) {
    Exact wanted = width;
    for (const std::int64_t extent : layout.shape) wanted *= extent;
    if (found == wanted) return;
    fail(ErrorCode::io, "{} {}: {}{} takes {:.0f} bytes, but {:.0f} follow the header",
         stream.name(), found < wanted ? "is cut short" : "holds more than one array's data",
         name_of(layout.type), to_string(layout.shape), wanted, found);
  };
  // Before allocating, since a damaged header may ask for any amount.
  if (const auto remaining = stream.remaining()) require_length(*remaining);

  Array stored(natural_type(layout.type),
               layout.fortran_order ? reversed(layout.shape) : layout.shape);
  auto* const bytes = static_cast<char*>(stored.data());
  const std::size_t length = stored.element_count() * width;
  require_length(stream.read(bytes, length));

  for (std::size_t at = 0; layout.type.swapped && at < length; at += width) {
    std::reverse(bytes + at, bytes + at + width);
  }
  // Kernels rely on a bool being 0 or 1.
  for (std::size_t at = 0; stored.type() == boolean && at < length; ++at) {
    bytes[at] = bytes[at] != 0 ? 1 : 0;
  }
  if (!layout.fortran_order) return stored;
  const Buffer transposed(bytes, stored.type(), layout.shape,
                          {.strides = reversed(Buffer(stored).strides())});
  return Array::copy_of(transposed, stored.type());
}

Exact load_exact(const char* element, DType type) {
  return is_float(type) ? load_float(element, type) : number_of(type, load_integer(element, type));
}

Array convert(const Array& stored, const ElementType& from, DType to, const std::string& name) {
  Array converted(to, stored.shape());
  const auto* source = static_cast<const char*>(stored.data());
  auto* target = static_cast<char*>(converted.data());
  std::int64_t rounded = 0;
  std::int64_t overflowed = 0;
  for (std::int64_t n = 0; n < stored.element_count(); ++n) {
    const Exact value = load_exact(source, stored.type());
    if (!is_float(to) && (value < lowest_integer(to) || value > highest_number(to))) {
      fail(ErrorCode::argument, "{} holds {:.0f} (element {}), which does not fit {}: {} to {}",
           name, value, n, to_string(to), lowest_integer(to),
           integer_text(to, highest_integer(to)));
    }
    convert_element(source, stored.type(), target, to);
    const Exact result = load_exact(target, to);
    if (result != value && !std::isnan(value)) ++(std::isinf(result) ? overflowed : rounded);
    source += from.bytes;
    target += size_of(to);
  }
  if (rounded + overflowed != 0) {
    note(fmt::format("{}: converting {} to {} rounded {} of {} values{}", name, name_of(from),
                     to_string(to), rounded + overflowed, stored.element_count(),
                     overflowed != 0 ? fmt::format(", {} of them to infinity", overflowed) : ""));
  }
  return converted;
}

}  // namespace

ElementType element_type_of(DType type) {
  if (is_float(type)) return {type == bf16 ? kBrainFloat : 'f', size_of(type)};
  if (type == boolean) return {'b', 1};
  return {lowest_integer(type) < 0 ? 'i' : 'u', size_of(type)};
}

DType natural_type(const ElementType& type) {
  for (const DType candidate : kAllTypes) {
    const ElementType own = element_type_of(candidate);
    if (own.kind == type.kind && own.bytes == type.bytes) return candidate;
  }
  internal_error("a file's elements are of no type of Kiln's");
}

void refuse_type(const std::string& name, std::string_view what) {
  throw Unsupported(fmt::format(
      "{} holds {}; Kiln reads floats of 16 to 64 bits, integers and bools", name, what));
}

Dims shape_of(const std::vector<std::int64_t>& extents, const std::string& name) {
  if (extents.size() <= kMaxRank) return extents;
  throw Unsupported(fmt::format("{} has {} dimensions, and a tensor has at most {}", name,
                                extents.size(), kMaxRank));
}

Array read_elements(Stream& stream, const Layout& layout, std::optional<DType> wanted) {
  const DType natural = natural_type(layout.type);
  const DType type = wanted.value_or(natural);
  if (is_float(natural) && !is_float(type)) {
    fail(ErrorCode::argument,
         "{} holds floats ({}), but {} is wanted. Round and convert them first", stream.name(),
         name_of(layout.type), to_string(type));
  }
  Array stored = read_bits(stream, layout);
  if (stored.type() == type) return stored;
  // A wider float holds every value, so there is no rounding to count.
  if (is_float(natural) && size_of(type) > size_of(natural)) return Array::copy_of(stored, type);
  return convert(stored, layout.type, type, stream.name());
}

}  // namespace kiln::io
