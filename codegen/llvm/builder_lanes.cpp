// Moving values between lanes.
#include <algorithm>
#include <bit>

#include "codegen/llvm/builder_state.h"
#include "codegen/llvm/instructions.h"
#include "support/fail.h"

namespace kiln::cpu {
namespace {

/// A vector of one lane for a scalar, since LLVM shuffles only vectors.
LLVMValueRef as_vector(Value value) {
  if (value.lanes > 1) return value.raw;
  const Builder::State& state = value.builder->state();
  LLVMValueRef empty = LLVMGetPoison(LLVMVectorType(LLVMTypeOf(value.raw), 1));
  return LLVMBuildInsertElement(state.code(), empty, value.raw, state.int32(0), "");
}

Value shuffle_by(Value a, Value b, int lanes, const std::function<int(int)>& source) {
  std::vector<int> pattern(lanes);
  for (int lane = 0; lane < lanes; ++lane) pattern[lane] = source(lane);
  return a.builder->shuffle(a, b, pattern);
}

/// Within each group of lanes, alternates between the low (0) or high (1) halves of a and b.
Value interleave(Value a, Value b, int group, int half) {
  return shuffle_by(a, b, a.lanes, [&](int lane) {
    const int place = lane % group;
    return (place % 2 * a.lanes) + (lane - place) + (half * group / 2) + (place / 2);
  });
}

/// Within each group of lanes, the even (0) or odd (1) blocks of a, and then those of b.
Value deinterleave(Value a, Value b, int group, int block, int parity) {
  return shuffle_by(a, b, a.lanes, [&](int lane) {
    const int place = lane % group;
    const int source = ((2 * (place / block)) + parity) * block;
    return (source / group * a.lanes) + (lane - place) + (source % group) + (place % block);
  });
}

/// Transposes each n x n square of n rows. x86 shuffles are cheap within 128 bits and of whole
/// 128-bit blocks, so the squares of that size go first, and then they change places.
std::vector<Value> transpose_squares(std::vector<Value> rows) {
  const int n = static_cast<int>(rows.size());
  const int block = std::min(n, 16 / static_cast<int>(size_of(rows.front().type)));
  std::vector<Value> next(n);
  for (int round = 1; round < block; round *= 2) {
    for (int row = 0; row < n; ++row) {
      const int source = row - (row % block) + (row % block / 2);
      next[row] = interleave(rows[source], rows[source + (block / 2)], block, row % 2);
    }
    rows.swap(next);
  }
  for (int round = block; round < n; round *= 2) {
    for (int row = 0; row < n; ++row) {
      const int source = (2 * (row - (row % block)) % n) + (row % block);
      next[row] = deinterleave(rows[source], rows[source + block], n, block, row / (n / 2));
    }
    rows.swap(next);
  }
  return rows;
}

/// Rows first, first + stride, and so on, end to end.
Value concatenate(std::span<const Value> rows, std::size_t first, std::size_t stride,
                  std::size_t count) {
  if (count == 1) return rows[first];
  const Value low = concatenate(rows, first, stride, count / 2);
  const Value high = concatenate(rows, first + (stride * count / 2), stride, count / 2);
  return join(low, high);
}

}  // namespace

Value slice(Value a, int first, int lanes) {
  return shuffle_by(a, {}, lanes, [&](int lane) { return first + lane; });
}

Value join(Value a, Value b) {
  return shuffle_by(a, b, 2 * a.lanes, [](int lane) { return lane; });
}

Value Builder::broadcast(Value value, int lanes) {
  if (value.lanes == lanes) return value;
  expect(value.lanes == 1, "vectors of different lengths met");
  return shuffle(value, {}, std::vector<int>(lanes, 0));
}

Value Builder::extract(Value vector, int lane) {
  if (vector.lanes == 1) return vector;
  expect(lane >= 0 && lane < vector.lanes, "a lane is outside its vector");
  return {this, LLVMBuildExtractElement(state_->code(), vector.raw, state_->int32(lane), ""),
          vector.type};
}

Value Builder::insert(Value vector, int lane, Value scalar) {
  expect(lane >= 0 && lane < vector.lanes, "a lane is outside its vector");
  expect(scalar.lanes == 1 && scalar.type == vector.type, "a lane needs a scalar of its type");
  if (vector.lanes == 1) return scalar;
  return like(vector, LLVMBuildInsertElement(state_->code(), vector.raw, scalar.raw,
                                             state_->int32(lane), ""));
}

Value Builder::shuffle(Value a, Value b, std::span<const int> pattern) {
  if (b) match(a, b);
  const int sources = b ? 2 * a.lanes : a.lanes;
  std::vector<LLVMValueRef> picks;
  for (const int lane : pattern) {
    expect(lane >= -1 && lane < sources, "a shuffle picks a lane outside its vectors");
    picks.push_back(lane < 0 ? LLVMGetPoison(state_->type_of(i32)) : state_->int32(lane));
  }
  if (pattern.size() == 1) {
    const int lane = std::max(pattern.front(), 0);
    return extract(lane < a.lanes ? a : b, lane % a.lanes);
  }
  LLVMValueRef first = as_vector(a);
  LLVMValueRef second = b ? as_vector(b) : LLVMGetPoison(LLVMTypeOf(first));
  LLVMValueRef result = LLVMBuildShuffleVector(state_->code(), first, second,
                                               LLVMConstVector(picks.data(), picks.size()), "");
  // An unspecified lane is poison to LLVM, which would spread to any() and so to branches.
  if (std::ranges::min(pattern) < 0) result = LLVMBuildFreeze(state_->code(), result, "");
  return {this, result, a.type, static_cast<int>(pattern.size())};
}

namespace {

bool is_logic_deeper_than(LLVMValueRef mask, int depth) {
  if (LLVMIsABinaryOperator(mask) == nullptr && LLVMIsASelectInst(mask) == nullptr) return false;
  for (int n = 0; n < LLVMGetNumOperands(mask); ++n) {
    if (depth == 0 || is_logic_deeper_than(LLVMGetOperand(mask, n), depth - 1)) return true;
  }
  return false;
}

}  // namespace

// To turn a mask into bits without AVX-512, LLVM follows every path through the logic behind it,
// which takes exponential time where that is shared. So a deep one goes through memory first.
LLVMValueRef Builder::State::shallow(LLVMValueRef mask) const {
  constexpr int kDeepestLogic = 12;
  if (!is_logic_deeper_than(mask, kDeepestLogic)) return mask;
  LLVMTypeRef wide = type_of(i32, static_cast<int>(LLVMGetVectorSize(LLVMTypeOf(mask))));
  LLVMBasicBlockRef here = LLVMGetInsertBlock(code());
  LLVMBasicBlockRef entry = LLVMGetEntryBasicBlock(LLVMGetBasicBlockParent(here));
  LLVMPositionBuilder(code(), entry, LLVMGetFirstInstruction(entry));
  LLVMValueRef slot = LLVMBuildAlloca(code(), wide, "");
  LLVMPositionBuilderAtEnd(code(), here);
  LLVMSetVolatile(LLVMBuildStore(code(), LLVMBuildSExt(code(), mask, wide, ""), slot), 1);
  LLVMValueRef loaded = LLVMBuildLoad2(code(), wide, slot, "");
  LLVMSetVolatile(loaded, 1);
  return LLVMBuildICmp(code(), LLVMIntSLT, loaded, LLVMConstNull(wide), "");
}

Value Builder::any(Value mask) {
  expect(mask.type == boolean, "any() needs a mask");
  if (mask.lanes == 1) return mask;
  LLVMValueRef reduce = state_->intrinsic("llvm.vector.reduce.or", {LLVMTypeOf(mask.raw)});
  return {this, state_->call(reduce, {state_->shallow(mask.raw)}), boolean};
}

Value Builder::lane_bits(Value mask) {
  expect(mask.type == boolean, "lane_bits() needs a mask");
  if (mask.lanes == 1) return cast(i64, mask);
  LLVMTypeRef word = LLVMIntTypeInContext(state_->context.get(), mask.lanes);
  LLVMValueRef bits = LLVMBuildBitCast(state_->code(), state_->shallow(mask.raw), word, "");
  return {this, LLVMBuildZExtOrBitCast(state_->code(), bits, state_->type_of(i64), "")};
}

std::vector<Value> transpose(std::span<const Value> rows) {
  const std::size_t height = rows.size();
  expect(std::has_single_bit(height), "a transpose needs a power of two of rows");
  const std::size_t width = std::ranges::max(rows, {}, &Value::lanes).lanes;
  expect(std::has_single_bit(width), "a transpose needs a power of two of columns");
  std::vector<Value> full;
  for (const Value& row : rows)
    full.push_back(row.builder->broadcast(row, static_cast<int>(width)));

  // A tall matrix is folded into squares side by side, which a wide one already is.
  const std::size_t side = std::min(height, width);
  std::vector<Value> squares(side);
  for (std::size_t row = 0; row < side; ++row) {
    squares[row] = concatenate(full, row, side, height / side);
  }
  squares = transpose_squares(std::move(squares));
  if (height >= width) return squares;

  std::vector<Value> columns(width);
  for (std::size_t column = 0; column < width; ++column) {
    const int first = static_cast<int>(column - (column % side));
    columns[column] = slice(squares[column % side], first, static_cast<int>(height));
  }
  return columns;
}

}  // namespace kiln::cpu
