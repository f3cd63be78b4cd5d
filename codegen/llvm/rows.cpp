#include "codegen/llvm/rows.h"

#include <numeric>

#include "codegen/llvm/builder_state.h"
#include "codegen/llvm/instructions.h"

namespace kiln::cpu {
namespace {

// The vectors that share one branch. Their lanes are at most the bits of a word.
constexpr int kTestedVectors = 4;

// `body` gets the first position of each stretch in which some element passes, and a bit for each
// that does.
void for_each_stretch(const Row& row, const Row::Test& test,
                      const std::function<void(Value, Value)>& body) {
  Builder& builder = row.builder();
  const int lanes = row.lanes();
  const int stretch = kTestedVectors * lanes;
  builder.loop(builder.integer(0), row.length, stretch, [&](Value first) {
    std::vector<Value> masks;
    Value passes = builder.integer(0, boolean);
    for (int offset = 0; offset < stretch; offset += lanes) {
      masks.push_back(test(row.load(first + builder.integer(offset), lanes)));
      passes = passes | masks.back();
    }
    builder.branch(builder.any(passes), [&] {
      Value bits = builder.integer(0);
      for (int n = 0; n < kTestedVectors; ++n)
        bits = bits | (builder.lane_bits(masks[n]) << (n * lanes));
      const Value outside = max(builder.integer(64) - (row.length - first), builder.integer(0));
      body(first, bits & binary(LLVMLShr, builder.integer(-1), outside));
    });
  });
}

}  // namespace

int Row::lanes() const { return builder().target().vector_bytes / static_cast<int>(size_of(type)); }

Pointer Row::at(Value position) const { return builder().offset(start, position, type); }

Value Row::load(Value position, int lanes) const {
  return builder().load(at(position), type, lanes);
}

void Row::store(Value position, Value value) const { builder().store(at(position), value); }

Value Row::inside(Value position, DType lane_type, int lanes) const {
  const DType counter = size_of(lane_type) == size_of(i64) ? i64 : i32;
  const Value left = min(length - position, builder().integer(lanes));
  return lane_numbers(builder(), counter, lanes) < cast(counter, left);
}

void Row::for_each_vector(const std::function<void(Value)>& body) const {
  builder().loop(builder().integer(0), length, lanes(), body);
}

Value Row::count_if(const Test& test) const {
  const Variable count = builder().variable(builder().integer(0));
  for_each_stretch(*this, test, [&](Value, Value bits) {
    builder().set(count, builder().get(count) + intrinsic("llvm.ctpop", {bits}));
  });
  return builder().get(count);
}

void Row::for_each_if(const Test& test, const std::function<void(Value)>& body) const {
  Builder& builder = this->builder();
  const Builder::State& state = builder.state();
  for_each_stretch(*this, test, [&](Value first, Value passed) {
    const Variable left = builder.variable(passed);
    builder.loop_while(
        [&] { return builder.get(left) != builder.integer(0); },
        [&] {
          const Value bits = builder.get(left);
          builder.set(left, bits & (bits - builder.integer(1)));
          LLVMValueRef lowest = state.intrinsic("llvm.cttz", {state.type_of(i64)});
          body(first + like(bits, state.call(lowest, {bits.raw, builder.integer(1, boolean).raw})));
        });
  });
}

Value lane_numbers(Builder& builder, DType type, int lanes) {
  std::vector<std::int64_t> numbers(lanes);
  std::iota(numbers.begin(), numbers.end(), 0);
  return builder.integers(numbers, type);
}

}  // namespace kiln::cpu
