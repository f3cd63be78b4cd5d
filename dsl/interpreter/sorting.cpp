#include "dsl/interpreter/sorting.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>

#include "support/types.h"

namespace kiln::ir {
namespace {

// Each key that is not NaN, in order, as the range in which a schedule may have it.
struct Range {
  long double low;
  long double high;
};

// Marks the ranges that an earlier one reaches. Two exact keys never change places.
void mark_reached(std::span<const Range> ranges, std::vector<bool>& is_contested) {
  std::optional<long double> reach;
  std::optional<long double> inexact_reach;
  for (std::size_t rank = 0; rank < ranges.size(); ++rank) {
    const auto [low, high] = ranges[rank];
    const std::optional<long double>& threat = low < high ? reach : inexact_reach;
    if (threat && *threat >= low) is_contested[rank] = true;
    reach = std::max(reach.value_or(high), high);
    if (low < high) inexact_reach = std::max(inexact_reach.value_or(high), high);
  }
}

std::vector<bool> contested_ranks(std::vector<Range> ranges) {
  std::vector<bool> is_contested(ranges.size());
  for (int side = 0; side < 2; ++side) {
    mark_reached(ranges, is_contested);
    std::reverse(is_contested.begin(), is_contested.end());
    std::ranges::reverse(ranges);
    for (Range& range : ranges) range = {-range.high, -range.low};
  }
  return is_contested;
}

}  // namespace

Value bits_of_magnitude(const Value& magnitude, DType type) {
  const auto bits_of = [&](double x) -> std::int64_t {
    return type == f64 ? std::bit_cast<std::int64_t>(x)
                       : std::bit_cast<std::int32_t>(static_cast<float>(x));
  };
  const std::int64_t bits = bits_of(magnitude.real);
  if (magnitude.unstable() || std::isnan(magnitude.real))
    return {.integer = bits, .error = kUnstable};
  if (magnitude.error == 0) return {.integer = bits};
  const std::int64_t below = bits - bits_of(std::max(magnitude.real - magnitude.error, 0.0));
  const std::int64_t above = bits_of(magnitude.real + magnitude.error) - bits;
  // One more for the rounding of each end.
  return {.integer = bits, .error = static_cast<double>(std::max(below, above)) + 1};
}

std::vector<Value> sorted(std::span<const Value> keys, DType type, bool gives_positions) {
  const auto number = [&](const Value& key) -> long double {
    return is_float(type) ? key.real : number_of(type, key.integer);
  };
  std::vector<std::int64_t> order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  const auto nans = std::ranges::stable_partition(
      order, [&](std::int64_t n) { return !std::isnan(keys[n].real); });
  const std::span<std::int64_t> numbers(order.begin(), nans.begin());
  std::ranges::stable_sort(numbers, {}, [&](std::int64_t n) { return number(keys[n]); });

  std::vector<Value> results;
  results.reserve(keys.size());
  for (const std::int64_t n : order) {
    results.push_back(gives_positions ? Value{.integer = n} : keys[n]);
    results.back().slack = 0;
    results.back().follows_maximum = false;
  }
  if (std::ranges::any_of(keys, &Value::unstable)) {
    for (Value& result : results) result = {result.real, result.integer, kUnstable};
    return results;
  }

  // The key of a rank lies between the low end and the high end of that rank.
  std::vector<Range> ranges;
  std::vector<long double> lows;
  std::vector<long double> highs;
  for (const std::int64_t n : numbers) {
    lows.push_back(number(keys[n]) - keys[n].error);
    highs.push_back(number(keys[n]) + keys[n].error);
    ranges.push_back({lows.back(), highs.back()});
  }
  std::ranges::sort(lows);
  std::ranges::sort(highs);
  const std::vector<bool> is_contested = contested_ranks(std::move(ranges));
  for (std::size_t rank = 0; rank < numbers.size(); ++rank) {
    if (!is_contested[rank]) continue;
    Value& result = results[rank];
    const long double key = number(keys[order[rank]]);
    const auto error = static_cast<double>(std::max(key - lows[rank], highs[rank] - key));
    result = {result.real, result.integer, gives_positions ? kUnstable : error,
              !gives_positions && is_float(type) && result.real == 0};
  }
  return results;
}

}  // namespace kiln::ir
