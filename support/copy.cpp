#include "support/copy.h"

#include <cstring>

#include "support/element.h"
#include "support/fail.h"

namespace kiln {
namespace {

// Calls `move(source, target)` for each element of the dimensions from `dimension` on.
template <typename Move>
void walk(const Buffer& from, const Buffer& to, int dimension, const char* source, char* target,
          const Move& move) {
  if (dimension == from.rank()) {
    move(source, target);
    return;
  }
  const std::int64_t extent = from.shape()[dimension];
  // The stride of a dimension of one element means nothing, and may be huge.
  const auto step = [&](const Buffer& buffer) {
    return extent == 1 ? 0 : buffer.strides()[dimension] * static_cast<int>(size_of(buffer.type()));
  };
  const std::int64_t source_step = step(from);
  const std::int64_t target_step = step(to);
  if (dimension + 1 == from.rank()) {
    for (std::int64_t n = 0; n < extent; ++n)
      move(source + n * source_step, target + n * target_step);
    return;
  }
  for (std::int64_t n = 0; n < extent; ++n) {
    walk(from, to, dimension + 1, source + n * source_step, target + n * target_step, move);
  }
}

template <std::size_t kBytes>
constexpr auto kMoveBytes =
    [](const char* source, char* target) { std::memcpy(target, source, kBytes); };

}  // namespace

void copy_elements(const Buffer& from, const Buffer& to) {
  expect(from.shape() == to.shape() && to.writable(), "a copy's buffers do not match");
  if (from.element_count() == 0) return;
  const auto for_each = [&](const auto& move) {
    walk(from, to, 0, static_cast<const char*>(from.data()), static_cast<char*>(to.data()), move);
  };

  const DType type = from.type();
  if (type != to.type()) {
    for_each([&](const char* source, char* target) {
      convert_element(source, type, target, to.type());
    });
  } else if (from.dense() && to.dense()) {
    std::memcpy(to.data(), from.data(), from.element_count() * size_of(type));
  } else {
    switch (size_of(type)) {
      case 8: for_each(kMoveBytes<8>); break;
      case 4: for_each(kMoveBytes<4>); break;
      case 2: for_each(kMoveBytes<2>); break;
      default: for_each(kMoveBytes<1>);
    }
  }
}

}  // namespace kiln
