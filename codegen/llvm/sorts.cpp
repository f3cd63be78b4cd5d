#include "codegen/llvm/sorts.h"

#include <cmath>

#include "codegen/llvm/builder_state.h"
#include "codegen/llvm/instructions.h"
#include "codegen/llvm/merge_sort.h"
#include "graph/sorts.h"
#include "ir/algebra/build.h"
#include "support/types.h"
#include "tile/sorts.h"

namespace kiln::cpu {
namespace {

// A key and its position share one word of this many bits. With the lowest bit of the exponent
// added, it is an ordinary f64, for which every instruction set has a minimum and a maximum.
constexpr int kPackedBits = 62;
constexpr std::int64_t kLeastNormal = std::int64_t{1} << 52;
// Beside positions of this many bits, all of an i32 fits.
constexpr int kNarrowPositionBits = kPackedBits - 32;

Value shifted_right(Value bits, Value count) { return binary(LLVMLShr, bits, count); }

// Of an i64 that is taken to have no sign.
Value bit_width(Value bits) {
  Builder& builder = *bits.builder;
  const Builder::State& state = builder.state();
  LLVMValueRef leading_zeros = state.intrinsic("llvm.ctlz", {state.type_of(i64)});
  return builder.integer(64) -
         like(bits, state.call(leading_zeros, {bits.raw, builder.integer(0, boolean).raw}));
}

Value across_lanes(Value vector, Value (*combine)(Value, Value)) {
  for (int half = vector.lanes / 2; half > 0; half /= 2)
    vector = combine(slice(vector, 0, half), slice(vector, half, half));
  return vector;
}

// The bits of an f32 to an i32 of the same order, and back.
Value flip_if_negative(Value bits) { return bits ^ ((bits >> 31) & highest_integer(i32)); }

class SortEmitter {
 public:
  SortEmitter(const Frame& frame, Evaluator& evaluate, const tile::Sort& sort)
      : frame_(frame),
        builder_(frame.builder()),
        evaluate_(evaluate),
        sort_(sort),
        lengths_(ir::rough_range(sort.length)),
        length_(evaluate(sort.length)),
        count_(evaluate(sort.count)),
        zero_(builder_.integer(0)),
        one_(builder_.integer(1)),
        keys_(rows_of(sort.keys)),
        results_(rows_of(sort.results)),
        scratch_(rows_of(sort.scratch)) {}

  void run() {
    const Value rows = evaluate_(sort_.rows);
    builder_.loop(zero_, where(zero_ < count_, rows, zero_), 1, [&](Value number) {
      const Row keys = keys_.row(number, length_);
      const Row results = results_.row(number, count_);
      if (!sort_.gives_positions) return sort_keys(keys, results);
      if (sort_.count == sort_.length) return find_order(keys, results, lengths_);
      find_least(keys, results);
    });
  }

 private:
  struct Rows {
    Pointer start;
    DType type;
    Value stride;

    [[nodiscard]] Row row(Value number, Value length) const {
      return {length.builder->offset(start, number * stride, type), type, length};
    }
  };

  Rows rows_of(int number) {
    const tile::Buffer& buffer = frame_.module().buffers[number];
    return {evaluate_.address(number, ir::integer(0)), buffer.type,
            evaluate_(buffer.strides.end()[-2])};
  }

  [[nodiscard]] MergeSort merge_sort(DType word, ir::RoughRange lengths) const {
    const Value spacing = scratch_.stride << (size_of(word) == size_of(i64) ? 0 : 1);
    return {frame_, word, {scratch_.start, spacing}, lengths, sort_.parts};
  }

  // Equal numbers cannot be told apart, so their order matters only among zeros and among NaNs.
  void sort_keys(const Row& keys, const Row& results) const {
    const DType word = keys.type == f32 ? i32 : keys.type;
    const int lanes = keys.lanes();
    const DType integer = size_of(word) == size_of(i64) ? i64 : i32;
    // Negative in each lane that has had a NaN or a -0.
    const Variable odd = builder_.variable(builder_.broadcast(builder_.integer(0, integer), lanes));
    const Row sorted = merge_sort(word, lengths_).sort(length_, [&](Value position) {
      const Value key = keys.load(position, lanes);
      if (!is_float(key.type)) return key;
      const Value bits = bits_of(key);
      const Value is_odd = is_nan(key) | (bits == integer_like(bits, lowest_integer(integer)));
      const Value counts = is_odd & keys.inside(position, word, lanes);
      builder_.set(
          odd, builder_.get(odd) | where(counts, integer_like(bits, -1), integer_like(bits, 0)));
      return key.type == f64 ? where(is_nan(key), HUGE_VAL, key)
                             : where(is_nan(key), integer_like(bits, highest_integer(i32)),
                                     flip_if_negative(bits));
    });
    sorted.for_each_vector([&](Value position) {
      const Value words = sorted.load(position, lanes);
      results.store(position, keys.type == f32 ? reinterpret(f32, flip_if_negative(words)) : words);
    });
    if (!is_float(keys.type)) return;
    builder_.rarely(builder_.any(builder_.get(odd) < builder_.integer(0, integer)),
                    [&] { restore_zeros_and_nans(keys, results); });
  }

  void restore_zeros_and_nans(const Row& keys, const Row& results) const {
    const auto restore = [&](const Row::Test& test, Value first) {
      const Variable next = builder_.variable(first);
      keys.for_each_if(test, [&](Value position) {
        results.store(builder_.get(next), keys.load(position));
        builder_.set(next, builder_.get(next) + one_);
      });
    };
    restore([](Value key) { return key == 0.0; },
            keys.count_if([](Value key) { return key < 0.0; }));
    restore(is_nan, length_ - keys.count_if(is_nan));
  }

  // How a key shares a word with its position: `shift` low bits of its distance from the least key
  // are left out.
  struct Packing {
    Value least;
    Value shift;
    Value position_bits;

    [[nodiscard]] Value digit_bits() const {
      return least.builder->integer(kPackedBits) - position_bits;
    }
    [[nodiscard]] Value digits(Value key) const {
      return shifted_right(cast(i64, key) - least, shift);
    }
    [[nodiscard]] Value word(Value digits, Value position) const {
      const Value bits = binary(LLVMShl, digits, position_bits) | position;
      return reinterpret(f64, bits + integer_like(bits, kLeastNormal));
    }
    [[nodiscard]] Value position(Value word) const {
      return bits_of(word) & !binary(LLVMShl, integer_like(least, -1), position_bits);
    }
  };

  [[nodiscard]] Packing packing_for_range(const Row& keys) const {
    const int lanes = keys.lanes();
    const Value first = builder_.broadcast(keys.load(zero_), lanes);
    const Variable low = builder_.variable(first);
    const Variable high = builder_.variable(first);
    keys.for_each_vector([&](Value position) {
      const Value key =
          where(keys.inside(position, keys.type, lanes), keys.load(position, lanes), first);
      builder_.set(low, min(builder_.get(low), key));
      builder_.set(high, max(builder_.get(high), key));
    });
    Packing packing{cast(i64, across_lanes(builder_.get(low), min)), {}, bit_width(keys.length)};
    const Value range = cast(i64, across_lanes(builder_.get(high), max)) - packing.least;
    packing.shift = max(bit_width(range) - packing.digit_bits(), zero_);
    return packing;
  }

  // Fills `order` with the positions of the keys. Those are the words' low bits, so they break
  // ties.
  void find_order(const Row& keys, const Row& order, ir::RoughRange lengths) const {
    const bool always_fits = keys.type == i32 && lengths.high <= std::ldexp(1, kNarrowPositionBits);
    const Packing packing = always_fits ? Packing{builder_.integer(lowest_integer(i32)), zero_,
                                                  builder_.integer(kNarrowPositionBits)}
                                        : packing_for_range(keys);
    const MergeSort sorter = merge_sort(f64, lengths);
    const int lanes = sorter.lanes();
    const Row sorted = sorter.sort(keys.length, [&](Value position) {
      return packing.word(packing.digits(keys.load(position, lanes)),
                          position + lane_numbers(builder_, i64, lanes));
    });
    sorted.for_each_vector([&](Value position) {
      order.store(position, packing.position(sorted.load(position, lanes)));
    });
    if (always_fits) return;
    builder_.branch(zero_ < packing.shift, [&] {
      builder_.rarely(has_ties(sorted, packing), [&] { break_ties(keys, order, packing); });
    });
  }

  [[nodiscard]] Value has_ties(const Row& sorted, const Packing& packing) const {
    const int lanes = sorted.lanes();
    const Row pairs{sorted.start, i64, sorted.length - one_};
    const Variable found = builder_.variable(builder_.integer(0, boolean));
    pairs.for_each_vector([&](Value position) {
      const Value changes = pairs.load(position, lanes) ^ pairs.load(position + one_, lanes);
      const Value ties = shifted_right(changes, packing.position_bits) == zero_;
      builder_.set(found,
                   builder_.get(found) | builder_.any(ties & pairs.inside(position, i64, lanes)));
    });
    return builder_.get(found);
  }

  // Sorts each run of keys that agree in the bits so far by as many of the next bits as fit a word.
  // One round takes all the rest, unless a row has 2^30 keys or more.
  void break_ties(const Row& keys, const Row& order, Packing packing) const {
    const Variable shift = builder_.variable(packing.shift);
    const auto key_at = [&](Value rank) { return keys.load(order.load(rank)); };
    builder_.loop_while([&] { return zero_ < builder_.get(shift); },
                        [&] {
                          packing.shift = builder_.get(shift);
                          Packing finer = packing;
                          finer.shift = max(packing.shift - packing.digit_bits(), zero_);
                          builder_.set(shift, finer.shift);

                          const Variable start = builder_.variable(zero_);
                          const Variable differ = builder_.variable(builder_.integer(0, boolean));
                          builder_.loop(zero_, keys.length, 1, [&](Value rank) {
                            const Value end = rank + one_;
                            const Value key = key_at(rank);
                            const Value next = key_at(min(end, keys.length - one_));
                            const Value ends = (end == keys.length) |
                                               (packing.digits(key) != packing.digits(next));
                            builder_.rarely(ends & builder_.get(differ), [&] {
                              const Value first = builder_.get(start);
                              sort_run(keys, {order.at(first), i64, end - first}, finer);
                            });
                            builder_.set(differ, (!ends) & (builder_.get(differ) | (key != next)));
                            builder_.set(start, where(ends, end, builder_.get(start)));
                          });
                        });
  }

  void sort_run(const Row& keys, const Row& run, const Packing& packing) const {
    const MergeSort sorter = merge_sort(f64, {0, lengths_.high});
    const Row words{scratch_.start, f64, run.length};
    const Value low_digits = !binary(LLVMShl, builder_.integer(-1), packing.digit_bits());
    builder_.loop(zero_, run.length, 1, [&](Value rank) {
      const Value position = run.load(rank);
      words.store(rank, packing.word(packing.digits(keys.load(position)) & low_digits, position));
    });
    const Row sorted =
        sorter.sort(run.length, [&](Value rank) { return words.load(rank, sorter.lanes()); });
    builder_.loop(zero_, run.length, 1,
                  [&](Value rank) { run.store(rank, packing.position(sorted.load(rank))); });
  }

  // If few keys are wanted, only those up to a threshold are sorted.
  void find_least(const Row& keys, const Row& results) const {
    const Row order = scratch_.row(builder_.integer(tile::kOrderRow), length_);
    const Row origins = scratch_.row(builder_.integer(tile::kOriginRow), length_);
    const Value groups = evaluate_(graph::selection_groups(sort_.count));
    const Value filters = groups * builder_.integer(graph::kLeastKeysOfAGroup) <= length_;
    const bool may_filter = constant_integer(filters) != 0;
    const Variable left = builder_.variable(length_);
    if (may_filter) {
      builder_.branch(filters, [&] {
        const Value limit = threshold(keys, {origins.start, keys.type, groups}, order);
        builder_.set(left, keep_up_to(limit, keys, origins));
      });
    }
    find_order({keys.start, keys.type, builder_.get(left)}, order,
               {may_filter ? 0 : lengths_.low, lengths_.high});
    builder_.loop(zero_, count_, 1, [&](Value rank) {
      const Value position = order.load(rank);
      results.store(rank, may_filter ? where(filters, origins.load(position), position) : position);
    });
  }

  // The keys are dealt out to groups, as cards are. If 50 are wanted, the 50th least of the groups'
  // minima has at least 50 keys at or below it, and seldom many more.
  [[nodiscard]] Value threshold(const Row& keys, const Row& minima, const Row& order) const {
    const int lanes = keys.lanes();
    minima.for_each_vector([&](Value group) { minima.store(group, keys.load(group, lanes)); });
    builder_.loop(one_, length_ / minima.length, 1, [&](Value round) {
      const Row dealt{keys.at(round * minima.length), keys.type, minima.length};
      builder_.loop(zero_, minima.length, graph::kGroupUnit, [&](Value first) {
        for (int offset = 0; offset < graph::kGroupUnit; offset += lanes) {
          const Value group = first + builder_.integer(offset);
          minima.store(group, min(minima.load(group, lanes), dealt.load(group, lanes)));
        }
      });
    });
    find_order(minima, order, ir::rough_range(graph::selection_groups(sort_.count)));
    return minima.load(order.load(count_ - one_));
  }

  // Moves the keys that are wanted, and perhaps a few more, to the front. Gives their number.
  [[nodiscard]] Value keep_up_to(Value threshold, const Row& keys, const Row& origins) const {
    // Once there are enough, a later key that only equals the threshold loses to them all.
    const Value lowest = integer_like(threshold, lowest_integer(keys.type));
    const Value below = threshold - cast(keys.type, lowest < threshold);
    const Variable limit = builder_.variable(builder_.broadcast(threshold, keys.lanes()));
    const Variable kept = builder_.variable(zero_);
    keys.for_each_if([&](Value key) { return key <= builder_.get(limit); },
                     [&](Value position) {
                       const Value count = builder_.get(kept);
                       keys.store(count, keys.load(position));
                       origins.store(count, position);
                       builder_.set(kept, count + one_);
                       builder_.set(limit, where(count + one_ < count_, threshold, below));
                     });
    return builder_.get(kept);
  }

  const Frame& frame_;
  Builder& builder_;
  Evaluator& evaluate_;
  const tile::Sort& sort_;
  ir::RoughRange lengths_;
  Value length_;
  Value count_;
  Value zero_;
  Value one_;
  Rows keys_;
  Rows results_;
  Rows scratch_;
};

}  // namespace

void emit_sort(const Frame& frame, Evaluator& evaluate, const tile::Sort& sort) {
  evaluate.scoped([&] { SortEmitter(frame, evaluate, sort).run(); });
}

}  // namespace kiln::cpu
