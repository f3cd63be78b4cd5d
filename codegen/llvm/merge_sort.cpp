#include "codegen/llvm/merge_sort.h"

#include <fmt/core.h>

#include <array>
#include <cmath>

#include "codegen/llvm/abi.h"
#include "codegen/llvm/instructions.h"
#include "codegen/llvm/sorting_networks.h"
#include "support/types.h"

namespace kiln::cpu {
namespace {

// The vectors of a block. Twice as many, and a few temporaries, fill sixteen registers.
constexpr int kBlock = 4;
// Waking threads for a shorter row would take longer than sorting it.
constexpr std::int64_t kLeastSharedWords = 4096;

// What a task is given. The runtime reads only the context, and passes its address on.
struct Job {
  Context context;
  void* from;
  void* to;
  std::int64_t spacing;
  std::int64_t blocks;
  /// The blocks that each task makes, and those of each run that is to be merged.
  std::int64_t share;
  std::int64_t width;
  /// Set by the first task.
  std::int64_t sorted_row;
};

class JobFields {
 public:
  JobFields(Builder& builder, Pointer job) : builder_(builder), job_(job) {}

  [[nodiscard]] Pointer at(std::size_t offset) const {
    return builder_.offset(job_, builder_.integer(static_cast<std::int64_t>(offset)), u8);
  }
  [[nodiscard]] Value number(std::size_t offset) const { return builder_.load(at(offset), i64); }
  [[nodiscard]] Pointer pointer(std::size_t offset) const {
    return builder_.load_pointer(at(offset));
  }

 private:
  Builder& builder_;
  Pointer job_;
};

}  // namespace

MergeSort::MergeSort(const Frame& frame, DType word, const Memory& memory, ir::RoughRange lengths,
                     std::int64_t parts)
    : frame_(frame),
      builder_(frame.builder()),
      word_(word),
      lanes_(builder_.target().vector_bytes / static_cast<int>(size_of(word))),
      memory_(memory),
      lengths_(lengths),
      parts_(parts) {}

Row MergeSort::sort(Value length, const std::function<Value(Value)>& words_at) const {
  const Value zero = builder_.integer(0);
  const Row words{memory_.start, word_, length};
  const Value greatest = is_float(word_) ? builder_.real(HUGE_VAL, word_)
                                         : builder_.integer(highest_integer(word_), word_);
  const auto padded_words_at = [&](Value position) {
    return where(words.inside(position, word_, lanes_), words_at(position), greatest);
  };
  const auto sort_short = [&](int count) {
    std::vector<Value> vectors(count);
    for (int n = 0; n < count; ++n)
      vectors[n] = padded_words_at(builder_.integer(std::int64_t{n} * lanes_));
    sort_vectors(vectors);
    store(words.start, vectors);
  };
  const Variable sorted_row = builder_.variable(zero);
  const auto sort_long = [&] {
    const Value block_words = builder_.integer(std::int64_t{kBlock} * lanes_);
    const Value blocks = (length + block_words - builder_.integer(1)) / block_words;
    const Value whole = length & -lanes_;
    builder_.loop(zero, whole, lanes_, [&](Value at) { words.store(at, words_at(at)); });
    builder_.loop(whole, blocks * block_words, lanes_,
                  [&](Value at) { words.store(at, padded_words_at(at)); });
    builder_.set(sorted_row, sort_blocks(blocks));
  };

  const int most_short = kBlock / 2 * lanes_;
  if (lengths_.high <= most_short) {
    sort_short(kBlock / 2);
  } else if (lengths_.low > most_short) {
    lengths_.high <= kBlock* lanes_ ? sort_short(kBlock) : sort_long();
  } else {
    builder_.branch(
        length <= builder_.integer(most_short), [&] { sort_short(kBlock / 2); }, sort_long);
  }
  return {row(memory_, builder_.get(sorted_row)), word_, length};
}

// Each of these gives the number of the row that the words end in.
Value MergeSort::sort_blocks(Value blocks) const {
  if (lengths_.low > kBlock * lanes_ && lengths_.high <= 2 * kBlock * lanes_) {
    sort_in_registers(memory_.start, 2 * kBlock);
    return builder_.integer(0);
  }
  if (parts_ == 1 || lengths_.high < kLeastSharedWords) return sort_runs(memory_, blocks, blocks);
  const Variable sorted_row = builder_.variable(builder_.integer(0));
  builder_.branch(
      blocks < builder_.integer(kLeastSharedWords / kBlock / lanes_),
      [&] { builder_.set(sorted_row, sort_runs(memory_, blocks, blocks)); },
      [&] { builder_.set(sorted_row, sort_blocks_in_parts(blocks)); });
  return builder_.get(sorted_row);
}

// Each task sorts a share of the blocks, and then makes the same share of each round of merges.
Value MergeSort::sort_blocks_in_parts(Value blocks) const {
  const Value zero = builder_.integer(0);
  const Value one = builder_.integer(1);
  const auto task = [&](std::string_view stem, const std::function<void(JobFields, Value)>& body) {
    return builder_.routine(name(stem), 1, 2, [&](auto pointers, auto integers) {
      const JobFields given(builder_, pointers[0]);
      body(given, integers[0] * given.number(offsetof(Job, share)));
      return Value();
    });
  };
  const Pointer sort_share = task("sort_share", [&](JobFields job, Value first) {
    const Value share = job.number(offsetof(Job, share));
    const Memory own{block(job.pointer(offsetof(Job, from)), first),
                     job.number(offsetof(Job, spacing))};
    const Value sorted_row =
        sort_runs(own, min(share, job.number(offsetof(Job, blocks)) - first), share);
    builder_.branch(first == zero,
                    [&] { builder_.store(job.at(offsetof(Job, sorted_row)), sorted_row); });
  });
  const Pointer merge_share = task("merge_share", [&](JobFields job, Value first) {
    const Value width = job.number(offsetof(Job, width));
    const Value start = first / (width + width) * (width + width);
    const Value end = min(width + width, job.number(offsetof(Job, blocks)) - start);
    merge(block(job.pointer(offsetof(Job, from)), start),
          block(job.pointer(offsetof(Job, to)), start), min(width, end), end, first - start,
          min(first - start + job.number(offsetof(Job, share)), end));
  });

  const JobFields job(builder_, builder_.stack(sizeof(Job)));
  const JobFields context(builder_, frame_.context());
  for (std::size_t offset = 0; offset < sizeof(Context); offset += sizeof(void*))
    builder_.store_pointer(job.at(offset), context.pointer(offset));
  const Value share = (blocks + builder_.integer(parts_ - 1)) / builder_.integer(parts_);
  const Value tasks = (blocks + share - one) / share;
  builder_.store_pointer(job.at(offsetof(Job, from)), memory_.start);
  builder_.store(job.at(offsetof(Job, spacing)), memory_.spacing);
  builder_.store(job.at(offsetof(Job, blocks)), blocks);
  builder_.store(job.at(offsetof(Job, share)), share);
  const Frame launcher(builder_, frame_.module(), job.at(0));
  launcher.parallel_for(sort_share, tasks);

  const Variable sorted_row = builder_.variable(job.number(offsetof(Job, sorted_row)));
  const Variable width = builder_.variable(share);
  builder_.loop_while([&] { return builder_.get(width) < blocks; },
                      [&] {
                        const Value from = builder_.get(sorted_row);
                        builder_.store_pointer(job.at(offsetof(Job, from)), row(memory_, from));
                        builder_.store_pointer(job.at(offsetof(Job, to)), row(memory_, from ^ one));
                        builder_.store(job.at(offsetof(Job, width)), builder_.get(width));
                        launcher.parallel_for(merge_share, tasks);
                        builder_.set(sorted_row, from ^ one);
                        builder_.set(width, builder_.get(width) << 1);
                      });
  return builder_.get(sorted_row);
}

void MergeSort::sort_in_registers(Pointer words, int vectors) const {
  const Pointer routine =
      builder_.routine(name(fmt::format("sort_{}_vectors", vectors)), 1, 0, [&](auto at, auto) {
        std::vector<Value> sequence = load(at[0], vectors);
        sort_vectors(sequence);
        store(at[0], sequence);
        return Value();
      });
  builder_.call(routine, std::array{words}, {});
}

// Two runs are merged as soon as both are there, while they are still in a cache. Each round moves
// the words to the other row, and there are as many rounds as `most_blocks` would take.
Value MergeSort::sort_runs(const Memory& memory, Value blocks, Value most_blocks) const {
  const auto body = [&](std::span<const Pointer> pointers, std::span<const Value> integers) {
    const Memory rows{pointers[0], integers[0]};
    const Value count = integers[1];
    const Value one = builder_.integer(1);
    const Value two = builder_.integer(2);
    const Variable source = builder_.variable(builder_.integer(0));
    builder_.loop(builder_.integer(0), count, 2, [&](Value first) {
      const Value end = min(first + two, count);
      const Pointer words = block(rows.start, first);
      builder_.branch(
          first + one < count, [&] { sort_in_registers(words, 2 * kBlock); },
          [&] { sort_in_registers(words, kBlock); });
      const Variable widths = builder_.variable(two);
      builder_.set(source, builder_.integer(0));
      const auto has_a_pair = [&] {
        const Value width = builder_.get(widths);
        const Value is_whole = (end & (width + width - one)) == builder_.integer(0);
        return (width < integers[2]) & (is_whole | (end == count));
      };
      builder_.loop_while(has_a_pair, [&] {
        const Value width = builder_.get(widths);
        const Value from = builder_.get(source);
        const Value start = (end - one) & -(width + width);
        merge(block(row(rows, from), start), block(row(rows, from ^ one), start),
              min(width, end - start), end - start, builder_.integer(0), end - start);
        builder_.set(source, from ^ one);
        builder_.set(widths, width + width);
      });
    });
    return builder_.get(source);
  };
  return builder_.call(builder_.routine(name("sort_runs"), 1, 3, body), std::array{memory.start},
                       std::array{memory.spacing, blocks, most_blocks});
}

// Makes the blocks from `first` up to `last` of the merge of two runs, which end at the blocks
// `middle` and `end`. Only the second may be empty.
void MergeSort::merge(Pointer from, Pointer to, Value middle, Value end, Value first,
                      Value last) const {
  const Pointer routine = builder_.routine(name("merge"), 2, 4, [&](auto at, auto n) {
    const auto copy = [&](Value number) {
      store(block(at[1], number), load(block(at[0], number), kBlock));
    };
    builder_.branch(
        n[0] < n[1], [&] { emit_merge(at[0], at[1], n[0], n[1], n[2], n[3]); },
        [&] { builder_.loop(n[2], n[3], 1, copy); });
    return Value();
  });
  builder_.call(routine, std::array{from, to}, std::array{middle, end, first, last});
}

void MergeSort::emit_merge(Pointer from, Pointer to, Value middle, Value end, Value first,
                           Value last) const {
  const Value zero = builder_.integer(0);
  const Value one = builder_.integer(1);
  const auto head = [&](Value number) { return builder_.load(block(from, number), word_); };

  // Block n is stored once n + 2 have been taken. A binary search finds how many of those before
  // the first step come from the first run.
  const Value taken = first + one;
  const Variable low = builder_.variable(max(taken - (end - middle), zero));
  const Variable high = builder_.variable(min(taken, middle));
  builder_.loop_while([&] { return builder_.get(low) < builder_.get(high); },
                      [&] {
                        const Value guess = (builder_.get(low) + builder_.get(high)) >> 1;
                        const Value is_taken = head(guess) <= head(middle + first - guess);
                        builder_.set(low, where(is_taken, guess + one, builder_.get(low)));
                        builder_.set(high, where(is_taken, builder_.get(high), guess));
                      });
  const Value left = builder_.get(low);
  const Value right = middle + taken - left;

  // The greatest words that have been taken are held back. They are in each run's last block.
  std::vector<Value> words = load(block(from, where(zero < left, left, right) - one), kBlock);
  std::vector<Variable> held;
  held.reserve(kBlock);
  for (const Value& vector : words) held.push_back(builder_.variable(vector));
  const auto take = [&](Value number) {
    for (int n = 0; n < kBlock; ++n) words[n] = builder_.get(held[n]);
    std::vector<Value> rest = load(block(from, number), kBlock);
    merge_vectors(words, rest);
    for (int n = 0; n < kBlock; ++n) builder_.set(held[n], rest[n]);
  };
  builder_.branch((zero < left) & (middle < right), [&] { take(right - one); });

  const Variable lefts = builder_.variable(left);
  const Variable rights = builder_.variable(right);
  builder_.loop(first, min(last, end - one), 1, [&](Value number) {
    const Value a = builder_.get(lefts);
    const Value b = builder_.get(rights);
    // No branch, since it would go either way at random.
    const Value step = cast(i64, (b == end) | ((a < middle) & (head(a) <= head(b))));
    builder_.set(lefts, a + step);
    builder_.set(rights, b + (step ^ one));
    take(b + ((a - b) * step));
    store(block(to, number), words);
  });
  builder_.branch(last == end, [&] {
    for (int n = 0; n < kBlock; ++n) words[n] = builder_.get(held[n]);
    store(block(to, end - one), words);
  });
}

Pointer MergeSort::block(Pointer words, Value number) const {
  return builder_.offset(words, number * builder_.integer(std::int64_t{kBlock} * lanes_), word_);
}

Pointer MergeSort::row(const Memory& memory, Value number) const {
  return builder_.offset(memory.start, number * memory.spacing, word_);
}

std::vector<Value> MergeSort::load(Pointer at, int vectors) const {
  std::vector<Value> loaded(vectors);
  for (int n = 0; n < vectors; ++n) {
    const Value offset = builder_.integer(std::int64_t{n} * lanes_);
    loaded[n] = builder_.load(builder_.offset(at, offset, word_), word_, lanes_);
  }
  return loaded;
}

void MergeSort::store(Pointer at, std::span<const Value> vectors) const {
  for (std::int64_t n = 0; n < std::ssize(vectors); ++n)
    builder_.store(builder_.offset(at, builder_.integer(n * lanes_), word_), vectors[n]);
}

std::string MergeSort::name(std::string_view stem) const {
  return fmt::format("{}_{}", stem, to_string(word_));
}

}  // namespace kiln::cpu
