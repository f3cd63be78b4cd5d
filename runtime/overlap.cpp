#include "runtime/overlap.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <numeric>

#include "support/fail.h"

namespace kiln::runtime {
namespace {

/// More than any address space, and little enough that sums of a few cannot overflow.
constexpr std::int64_t kMaxBytes = std::int64_t{1} << 58;

/// The sums of whole numbers of steps, with a limit on how often each step is taken.
class Sums {
 public:
  void add(std::int64_t step, std::int64_t limit) {
    if (limit <= 0 || step == 0) return;
    step = std::abs(step);
    std::size_t place = 0;
    while (place < count_ && terms_[place].step > step) ++place;
    if (place == count_ || terms_[place].step != step) {
      for (std::size_t i = count_++; i > place; --i) terms_[i] = terms_[i - 1];
      terms_[place] = {.step = step};
    }
    terms_[place].limit += limit;
  }

  /// The greatest sum.
  [[nodiscard]] std::int64_t total(std::size_t from = 0) const {
    std::int64_t sum = 0;
    for (std::size_t i = from; i < count_; ++i) sum += terms_[i].step * terms_[i].limit;
    return sum;
  }

  /// Takes the longest steps first, which for any ordinary layout leaves one or two counts to try.
  bool may_equal(std::int64_t target, std::size_t from = 0) {
    if (from == count_) return target == 0;
    if (target < 0) return false;
    std::int64_t divisor = 0;
    for (std::size_t i = from; i < count_; ++i) divisor = std::gcd(divisor, terms_[i].step);
    if (target % divisor != 0) return false;

    const auto [step, limit] = terms_[from];
    const std::int64_t rest = total(from + 1);
    for (std::int64_t n = std::min(limit, target / step); n >= 0 && target - (n * step) <= rest;
         --n) {
      if (--patience_ < 0 || may_equal(target - (n * step), from + 1)) return true;
    }
    return false;
  }

 private:
  struct Term {
    std::int64_t step = 0;
    std::int64_t limit = 0;
  };

  std::array<Term, (2 * kMaxRank) + 1> terms_;
  std::size_t count_ = 0;
  int patience_ = 100'000;
};

std::int64_t element_bytes(const Buffer& view) {
  return static_cast<std::int64_t>(size_of(view.type()));
}

}  // namespace

ByteRange byte_range_of(const Buffer& view) {
  if (view.element_count() == 0) return {};
  ByteRange range{.end = element_bytes(view)};
  for (int axis = 0; axis < view.rank(); ++axis) {
    std::int64_t span = 0;
    if (__builtin_mul_overflow(view.strides()[axis], view.shape()[axis] - 1, &span) ||
        span > kMaxBytes / 64 || span < -kMaxBytes / 64) {
      fail(ErrorCode::argument, "a buffer of shape {} and strides {} is larger than any memory",
           to_string(view.shape()), to_string(view.strides()));
    }
    (span < 0 ? range.begin : range.end) += span * element_bytes(view);
  }
  return range;
}

bool overlap(const Buffer& a, const Buffer& b) {
  if (a.element_count() == 0 || b.element_count() == 0) return false;
  // Walk up from a's first byte and down from b's last: they overlap if the walks can meet.
  Sums walks;
  const std::uintptr_t first = reinterpret_cast<std::uintptr_t>(a.data()) + byte_range_of(a).begin;
  const std::uintptr_t last = reinterpret_cast<std::uintptr_t>(b.data()) + byte_range_of(b).end - 1;
  for (const Buffer* view : {&a, &b}) {
    walks.add(1, element_bytes(*view) - 1);
    for (int axis = 0; axis < view->rank(); ++axis) {
      if (view->shape()[axis] == 1) continue;
      walks.add(view->strides()[axis] * element_bytes(*view), view->shape()[axis] - 1);
    }
  }
  return walks.may_equal(static_cast<std::int64_t>(last - first));
}

bool overlaps_itself(const Buffer& view) {
  if (view.dense() || view.element_count() == 0) return false;
  // Two positions differ first in some axis. Can the later axes, moving either way, undo that?
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (view.shape()[axis] == 1) continue;
    Sums moves;
    for (int later = axis + 1; later < view.rank(); ++later) {
      moves.add(view.strides()[later], 2 * (view.shape()[later] - 1));
    }
    const std::int64_t centre = moves.total() / 2;
    moves.add(view.strides()[axis], view.shape()[axis] - 2);
    if (moves.may_equal(centre - std::abs(view.strides()[axis]))) return true;
  }
  return false;
}

}  // namespace kiln::runtime
