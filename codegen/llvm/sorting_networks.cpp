#include "codegen/llvm/sorting_networks.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace kiln::cpu {
namespace {

// A compare-exchange. For floats, this form is one instruction each on x86.
void order(Value& low, Value& high) {
  const Value swaps = high < low;
  std::tie(low, high) = std::pair(where(swaps, high, low), where(swaps, low, high));
}

Value shuffled(Value a, Value b, const std::function<int(int)>& source) {
  std::vector<int> pattern(a.lanes);
  for (int lane = 0; lane < a.lanes; ++lane) pattern[lane] = source(lane);
  return a.builder->shuffle(a, b, pattern);
}

// Exchanges the lanes whose numbers differ in these bits.
Value flipped(Value a, int bits) {
  return shuffled(a, {}, [&](int lane) { return lane ^ bits; });
}

// The lanes of `b` whose numbers have this bit, and the others of `a`.
Value blended(Value a, Value b, int bit) {
  return shuffled(a, b, [&](int lane) { return (lane & bit) != 0 ? a.lanes + lane : lane; });
}

// Within each group of lanes, `a` gets the lower halves of both, interleaved, and `b` the upper.
void interleave(Value& a, Value& b, int group) {
  const auto half = [&](int first) {
    return shuffled(a, b, [&](int lane) {
      const int place = lane % group;
      return (place % 2 * a.lanes) + (lane - place) + first + (place / 2);
    });
  };
  std::tie(a, b) = std::pair(half(0), half(group / 2));
}

// Exchanges the upper half of `a` with the lower half of `b`.
void exchange_halves(Value& a, Value& b) {
  const int half = a.lanes / 2;
  const auto from = [&](int first) {
    return shuffled(a, b, [&](int lane) { return (lane / half * a.lanes) + first + lane % half; });
  };
  std::tie(a, b) = std::pair(from(0), from(half));
}

// Sorts two bitonic vectors, each by itself. Each shuffle brings the pairs of the next round to the
// same lanes of the two, and the last puts the lanes back. AVX2 interleaves only within 128 bits.
void sort_bitonic_lanes(Value& a, Value& b) {
  const bool has_halves = a.builder->target().isa == Isa::avx2;
  const int group = has_halves ? a.lanes / 2 : a.lanes;
  if (has_halves) {
    exchange_halves(a, b);
    order(a, b);
  }
  for (int distance = group / 2; distance > 0; distance /= 2) {
    interleave(a, b, group);
    order(a, b);
  }
  interleave(a, b, group);
  if (has_halves) exchange_halves(a, b);
}

// The rounds of a bitonic merge that compare whole vectors.
void sort_bitonic_columns(std::vector<Value>& rows) {
  for (std::size_t distance = rows.size() / 2; distance > 0; distance /= 2) {
    for (std::size_t row = 0; row < rows.size(); ++row) {
      if ((row & distance) == 0) order(rows[row], rows[row + distance]);
    }
  }
}

// Batcher's odd-even merge sort, in each lane.
void sort_columns(std::vector<Value>& rows) {
  const std::size_t count = rows.size();
  for (std::size_t run = 1; run < count; run *= 2) {
    for (std::size_t distance = run; distance > 0; distance /= 2) {
      for (std::size_t row = distance % run; row + distance < count; ++row) {
        const bool leads = ((row - distance % run) & distance) == 0;
        if (leads && row / (2 * run) == (row + distance) / (2 * run))
          order(rows[row], rows[row + distance]);
      }
    }
  }
}

// Merges each two neighbouring runs of `width` columns. A run goes down each column in turn.
void merge_columns(std::vector<Value>& rows, int width) {
  const int mirror = 2 * width - 1;
  for (std::size_t row = 0; row < rows.size() / 2; ++row) {
    Value& opposite = rows[rows.size() - 1 - row];
    Value low = rows[row];
    Value high = flipped(opposite, mirror);
    order(low, high);
    rows[row] = blended(low, high, width);
    opposite = flipped(blended(high, low, width), mirror);
  }
  for (int distance = width / 2; distance > 0; distance /= 2) {
    for (Value& row : rows) {
      Value other = flipped(row, distance);
      order(row, other);
      row = blended(row, other, distance);
    }
  }
  sort_bitonic_columns(rows);
}

// The elements of each column in turn.
std::vector<Value> columns_in_turn(std::vector<Value> rows) {
  const std::size_t count = rows.size();
  const auto lanes = static_cast<std::size_t>(rows[0].lanes);
  std::vector<Value> next(count);
  if (count >= lanes) {
    for (std::size_t first = 0; first < count; first += lanes) {
      const std::vector<Value> columns = transpose(std::span(rows).subspan(first, lanes));
      for (std::size_t lane = 0; lane < lanes; ++lane)
        next[(lane * count + first) / lanes] = columns[lane];
    }
    return next;
  }
  for (std::size_t round = 1; round < count; round *= 2) {
    for (std::size_t row = 0; row < count; row += 2) {
      next[row] = rows[row / 2];
      next[row + 1] = rows[(row + count) / 2];
      interleave(next[row], next[row + 1], rows[0].lanes);
    }
    rows.swap(next);
  }
  return rows;
}

}  // namespace

// With neighbours in the same lane, most rounds compare whole vectors and need no shuffle.
void sort_vectors(std::vector<Value>& sequence) {
  sort_columns(sequence);
  for (int width = 1; width < sequence[0].lanes; width *= 2) merge_columns(sequence, width);
  sequence = columns_in_turn(std::move(sequence));
}

void merge_vectors(std::vector<Value>& low, std::vector<Value>& high) {
  std::ranges::reverse(high);
  for (std::size_t n = 0; n < low.size(); ++n) {
    high[n] = flipped(high[n], high[n].lanes - 1);
    order(low[n], high[n]);
  }
  for (std::vector<Value>* half : {&high, &low}) {
    sort_bitonic_columns(*half);
    for (std::size_t n = 0; n < half->size(); n += 2)
      sort_bitonic_lanes((*half)[n], (*half)[n + 1]);
  }
}

}  // namespace kiln::cpu
