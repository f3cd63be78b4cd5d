// Rows that are hard to sort, and what std::stable_sort makes of them, bit for bit.
#pragma once

#include <fmt/core.h>
#include <kiln/kiln.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <functional>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "support/element.h"
#include "support/types.h"

namespace kiln::testing {

enum class Keys : std::uint8_t {
  any_bits,  ///< NaNs with payloads, and subnormals, among them.
  rising,
  falling,
  equal,
  few,       ///< Zeros of both signs, infinities and NaNs, or the ends of an integer type.
  close,     ///< They differ only in their highest bit but one, and in their lowest.
  periodic,  ///< So that the least all fall in a few of a selection's groups.
};
inline constexpr std::array kAllKeys = {Keys::any_bits, Keys::rising, Keys::falling, Keys::equal,
                                        Keys::few,      Keys::close,  Keys::periodic};

inline std::byte* element_at(const Buffer& array, std::int64_t number) {
  return static_cast<std::byte*>(const_cast<void*>(array.data())) + number * size_of(array.type());
}

inline Array keys_of(Keys kind, DType type, const Dims& shape) {
  constexpr std::array kFew = {0.0,      -0.0,      1.0,         -1.0,
                               HUGE_VAL, -HUGE_VAL, double{NAN}, -double{NAN}};
  std::mt19937_64 random(shape[0]);
  Array keys(type, shape);
  for (std::int64_t n = 0; n < keys.element_count(); ++n) {
    std::byte* element = element_at(keys, n);
    std::uint64_t bits = type == boolean ? random() % 2 : random();
    if (kind == Keys::close) bits &= (std::uint64_t{1} << (8 * size_of(type) - 2)) | 7;
    std::memcpy(element, &bits, size_of(type));
    if (kind == Keys::rising) store_integer(n - 40, element, type);
    if (kind == Keys::falling) store_integer(40 - n, element, type);
    if (kind == Keys::equal) store_integer(3, element, type);
    if (kind == Keys::few) store_float(kFew.at(random() % kFew.size()), element, type);
    if (kind == Keys::periodic) store_integer(n % 32 * 1000 + n / 32, element, type);
  }
  return keys;
}

/// Its outputs are sort(), argsort() and both of top_k(), along `axis` of a matrix. K is their k.
inline Program sorting_program(DType type, int axis) {
  const Size M("M"), N("N"), K("K");
  const Tensor x = input("x", type, {M, N});
  const auto [values, positions] = top_k(x, K, {.axis = axis});
  return Program({x}, {sort(x, {.axis = axis}), argsort(x, {.axis = axis}), values, positions});
}

inline std::vector<Array> outputs_for(const Array& x, int axis, std::int64_t k) {
  const Dims top = axis == 0 ? Dims{k, x.shape()[1]} : Dims{x.shape()[0], k};
  std::vector<Array> outputs;
  for (const Dims& shape : {x.shape(), top}) {
    outputs.emplace_back(x.type(), shape);
    outputs.emplace_back(i64, shape);
  }
  return outputs;
}

/// Empty if `outputs` are those of sorting_program().
inline std::string sorting_fault(const Array& x, int axis, const std::vector<Array>& outputs) {
  const DType type = x.type();
  const auto place = [&](const Array& array, std::int64_t row, std::int64_t n) {
    return element_at(array, axis == 0 ? n * array.shape()[1] + row : row * array.shape()[1] + n);
  };
  std::vector<long double> keys(x.shape()[axis]);
  const auto before = [&](std::int64_t a, std::int64_t b) {
    return keys[a] < keys[b] || (std::isnan(keys[b]) && !std::isnan(keys[a]));
  };
  for (std::int64_t row = 0; row < x.shape()[1 - axis]; ++row) {
    for (std::int64_t n = 0; n < std::ssize(keys); ++n) {
      keys[n] = is_float(type) ? load_float(place(x, row, n), type)
                               : number_of(type, load_integer(place(x, row, n), type));
    }
    for (const std::size_t first : {0, 2}) {
      std::vector<std::int64_t> order(keys.size());
      std::iota(order.begin(), order.end(), 0);
      std::stable_sort(order.begin(), order.end(),
                       [&](auto a, auto b) { return first == 0 ? before(a, b) : before(b, a); });
      for (std::int64_t rank = 0; rank < outputs[first].shape()[axis]; ++rank) {
        const std::byte* value = place(outputs[first], row, rank);
        // A narrow float is sorted as an f32, which may change the payload of a NaN.
        const bool is_right =
            size_of(type) == 2 && std::isnan(keys[order[rank]])
                ? std::isnan(load_float(value, type))
                : std::memcmp(value, place(x, row, order[rank]), size_of(type)) == 0;
        if (is_right && load_integer(place(outputs[first + 1], row, rank), i64) == order[rank])
          continue;
        return fmt::format("{} has the wrong {} at rank {} of row {}, of {} {}",
                           first == 0 ? "sort" : "top_k", is_right ? "position" : "value", rank,
                           row, keys.size(), to_string(type));
      }
    }
  }
  return {};
}

}  // namespace kiln::testing
