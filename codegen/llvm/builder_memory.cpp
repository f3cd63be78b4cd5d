// Addresses, loads and stores.
#include <algorithm>

#include "codegen/llvm/builder_state.h"
#include "codegen/llvm/instructions.h"
#include "support/fail.h"

namespace kiln::cpu {
namespace {

DType stored_type(DType type) { return type == boolean ? u8 : type; }

bool excludes_nothing(Value mask) { return mask ? constant_integer(mask).value_or(0) != 0 : true; }

/// AVX2's gather is no faster than scalar loads on AMD's chips, nor on many of Intel's.
bool has_indexed_access(const Target& target, DType type, int lanes) {
  return target.isa == Isa::avx512 && size_of(type) >= 4 && lanes >= 4;
}

LLVMValueRef unaligned(LLVMValueRef access) {
  LLVMSetAlignment(access, 1);
  return access;
}

/// Whether LLVM may get an access wrong if it can fold the mask. When 19 splits one for AVX2, it
/// may load whole a half that is all false. When 22 finds a single true lane in an AVX-512 store
/// that narrows integers, it writes the wide element. f16 and bf16 are stored as integers.
bool must_hide_mask(const Target& target, DType type, bool stores) {
  return target.isa == Isa::avx2 || (stores && type != f32 && size_of(type) < 8);
}

/// The same mask, of which LLVM knows no lane.
Value hidden(Value mask) {
  const Builder::State& state = mask.builder->state();
  LLVMValueRef context = LLVMGetParam(LLVMGetBasicBlockParent(LLVMGetInsertBlock(state.code())), 0);
  LLVMValueRef nowhere = LLVMConstIntToPtr(mask.builder->integer(1).raw, LLVMTypeOf(context));
  return mask |
         Value{mask.builder, LLVMBuildICmp(state.code(), LLVMIntEQ, context, nowhere, ""), boolean};
}

/// Calls llvm.masked.*. Before LLVM 22 each took an alignment, just after its address.
LLVMValueRef masked_access(const Builder::State& state, std::string_view name, LLVMTypeRef data,
                           std::vector<LLVMValueRef> arguments, int address) {
  LLVMValueRef function = state.intrinsic(name, {data, LLVMTypeOf(arguments[address])});
  if (LLVMCountParams(function) > arguments.size()) {
    arguments.insert(arguments.begin() + address + 1, state.int32(1));
  }
  return state.call(function, std::move(arguments));
}

/// Copies the elements that a mask includes, in a rolled loop.
void copy_lanes(Pointer to, Pointer from, DType type, Value mask) {
  Builder& b = *mask.builder;
  const Builder::State& state = b.state();
  LLVMTypeRef packed = LLVMIntTypeInContext(state.context.get(), mask.lanes);
  LLVMValueRef raw = LLVMBuildBitCast(state.code(), state.shallow(mask.raw), packed, "");
  const Value bits{&b, LLVMBuildZExtOrBitCast(state.code(), raw, state.type_of(i64), "")};
  b.loop(b.integer(0), b.integer(mask.lanes), 1, [&](Value lane) {
    b.branch(cast(boolean, binary(LLVMLShr, bits, lane) & b.integer(1)),
             [&] { b.store(b.offset(to, lane, type), b.load(b.offset(from, lane, type), type)); });
  });
}

/// One address for each lane.
LLVMValueRef addresses(Pointer base, Value offsets, DType type) {
  expect(offsets.type == i32 || offsets.type == i64, "offsets are i32 or i64");
  const Builder::State& state = offsets.builder->state();
  return LLVMBuildGEP2(state.code(), state.type_of(stored_type(type)), base.raw, &offsets.raw, 1,
                       "");
}

/// Visits the address of each lane. Those that the mask excludes get `spare` instead, so that no
/// branch is needed.
void for_each_address(Pointer base, Value offsets, DType type, Value mask,
                      const std::function<Pointer()>& spare,
                      const std::function<void(int, Pointer)>& visit) {
  Builder& b = *offsets.builder;
  for (int lane = 0; lane < offsets.lanes; ++lane) {
    const Pointer at = b.offset(base, b.extract(offsets, lane), type);
    visit(lane, excludes_nothing(mask) ? at : b.select(b.extract(mask, lane), at, spare()));
  }
}

int most_lanes(std::initializer_list<Value> values) {
  return std::ranges::max(values, {}, &Value::lanes).lanes;
}

}  // namespace

bool has_masked_access(const Target& target, DType type) {
  return target.isa == Isa::avx512 || (target.isa == Isa::avx2 && size_of(type) >= 4);
}

Pointer Builder::offset(Pointer base, Value elements, DType type) {
  expect(elements.lanes == 1, "an offset is a scalar");
  elements = cast(i64, elements);
  // With a constant term added last, neighbouring accesses share one base register.
  if (LLVMIsAInstruction(elements.raw) != nullptr &&
      LLVMGetInstructionOpcode(elements.raw) == LLVMAdd) {
    Value variable = like(elements, LLVMGetOperand(elements.raw, 0));
    Value constant = like(elements, LLVMGetOperand(elements.raw, 1));
    if (constant_integer(variable)) std::swap(variable, constant);
    if (constant_integer(constant)) return offset(offset(base, variable, type), constant, type);
  }
  return {addresses(base, elements, type)};
}

Pointer Builder::select(Value condition, Pointer a, Pointer b) {
  return {LLVMBuildSelect(state_->code(), condition.raw, a.raw, b.raw, "")};
}

void Builder::store_pointer(Pointer at, Pointer pointer) {
  LLVMBuildStore(state_->code(), pointer.raw, at.raw);
}

Value Builder::are_same(Pointer a, Pointer b) {
  return {this, LLVMBuildICmp(state_->code(), LLVMIntEQ, a.raw, b.raw, ""), boolean};
}

void Builder::copy(Pointer to, Pointer from, Value bytes) {
  LLVMBuildMemCpy(state_->code(), to.raw, 1, from.raw, 1, bytes.raw);
}

Pointer Builder::load_pointer(Pointer at) {
  return {unaligned(LLVMBuildLoad2(state_->code(), state_->pointer_type(), at.raw, ""))};
}

Pointer Builder::stack(std::int64_t bytes) {
  LLVMValueRef slot = state_->allocate(LLVMArrayType2(state_->type_of(u8), bytes));
  LLVMSetAlignment(slot, 64);
  return {slot};
}

Pointer Builder::zeros() {
  if (LLVMValueRef found = LLVMGetNamedGlobal(state_->module.get(), "zeros")) return {found};
  LLVMTypeRef type = LLVMArrayType2(state_->type_of(u8), kZeroBytes);
  LLVMValueRef global = LLVMAddGlobal(state_->module.get(), type, "zeros");
  LLVMSetInitializer(global, LLVMConstNull(type));
  LLVMSetGlobalConstant(global, 1);
  LLVMSetLinkage(global, LLVMPrivateLinkage);
  LLVMSetAlignment(global, 64);
  return {global};
}

Value Builder::load(Pointer at, DType type, int lanes, Value mask) {
  if (type == boolean) return cast(boolean, load(at, u8, lanes, mask));
  if (mask.lanes > 1 && lanes == 1) {
    return where(mask, load(at, type, 1, any(mask)), integer(0, type));
  }
  LLVMTypeRef data = state_->type_of(type, lanes);
  if (excludes_nothing(mask)) {
    return {this, unaligned(LLVMBuildLoad2(state_->code(), data, at.raw, "")), type, lanes};
  }
  if (mask.lanes == 1) return load(select(mask, at, zeros()), type, lanes);
  expect(mask.lanes == lanes, "a load and its mask differ in length");
  const Value zero{this, LLVMConstNull(data), type, lanes};
  if (has_masked_access(target(), type)) {
    if (must_hide_mask(target(), type, /*stores=*/false)) mask = hidden(mask);
    return like(zero,
                masked_access(*state_, "llvm.masked.load", data, {at.raw, mask.raw, zero.raw}, 0));
  }
  const Pointer buffer = scratch(*this, 0);
  const Value partial = any(!mask);
  branch(partial, [&] {
    store(buffer, zero);
    copy_lanes(buffer, at, type, mask);
  });
  return load(select(partial, buffer, at), type, lanes);
}

void Builder::store(Pointer at, Value value, Value mask) {
  value = broadcast(cast(stored_type(value.type), value), most_lanes({value, mask}));
  const auto store_all = [&] { unaligned(LLVMBuildStore(state_->code(), value.raw, at.raw)); };
  if (excludes_nothing(mask)) {
    store_all();
  } else if (mask.lanes == 1) {
    branch(mask, store_all);
  } else if (has_masked_access(target(), value.type)) {
    mask = broadcast(mask, value.lanes);
    if (must_hide_mask(target(), value.type, /*stores=*/true)) mask = hidden(mask);
    masked_access(*state_, "llvm.masked.store", LLVMTypeOf(value.raw),
                  {value.raw, at.raw, mask.raw}, 1);
  } else {
    const auto store_some = [&] {
      store(scratch(*this, 0), value);
      copy_lanes(at, scratch(*this, 0), value.type, broadcast(mask, value.lanes));
    };
    branch(any(!mask), store_some, store_all);
  }
}

Value Builder::gather(Pointer base, Value offsets, DType type, Value mask) {
  if (type == boolean) return cast(boolean, gather(base, offsets, u8, mask));
  const int lanes = most_lanes({offsets, mask});
  offsets = broadcast(offsets, lanes);
  mask = broadcast(mask ? mask : integer(1, boolean), lanes);
  Value result = broadcast(integer(0, type), lanes);
  if (has_indexed_access(target(), type, lanes)) {
    return like(result, masked_access(*state_, "llvm.masked.gather", LLVMTypeOf(result.raw),
                                      {addresses(base, offsets, type), mask.raw, result.raw}, 0));
  }
  for_each_address(
      base, offsets, type, mask, [&] { return zeros(); },
      [&](int lane, Pointer at) { result = insert(result, lane, load(at, type)); });
  return result;
}

void Builder::scatter(Pointer base, Value offsets, Value value, Value mask) {
  const int lanes = most_lanes({offsets, value, mask});
  offsets = broadcast(offsets, lanes);
  value = broadcast(cast(stored_type(value.type), value), lanes);
  mask = broadcast(mask ? mask : integer(1, boolean), lanes);
  if (has_indexed_access(target(), value.type, lanes)) {
    masked_access(*state_, "llvm.masked.scatter", LLVMTypeOf(value.raw),
                  {value.raw, addresses(base, offsets, value.type), mask.raw}, 1);
    return;
  }
  for_each_address(
      base, offsets, value.type, mask, [&] { return scratch(*this, 0); },
      [&](int lane, Pointer at) { store(at, extract(value, lane)); });
}

void Builder::store_atomic(Pointer at, Value value) {
  expect(value.lanes == 1, "only a scalar is stored atomically");
  LLVMValueRef access =
      LLVMBuildStore(state_->code(), cast(stored_type(value.type), value).raw, at.raw);
  LLVMSetAlignment(access, size_of(value.type));
  LLVMSetOrdering(access, LLVMAtomicOrderingMonotonic);
}

// Arm's cores notice a run of whole lines by themselves. x86 wants aligned addresses, and pieces of
// 16 bytes, which is all that most allocators promise, are as fast as whole vectors.
void Builder::store_past_cache(Pointer at, Value value) {
  constexpr int kPiece = 16;
  const auto bytes = static_cast<int>(value.lanes * size_of(value.type));
  if (target().isa == Isa::neon || value.type == boolean || bytes % kPiece != 0) {
    store(at, value);
    return;
  }
  const auto stream = [&] {
    // In the widest type, so that it has no more lanes than before.
    LLVMValueRef words =
        LLVMBuildBitCast(state_->code(), value.raw, state_->type_of(f64, bytes / 8), "");
    LLVMValueRef access = LLVMBuildStore(state_->code(), words, at.raw);
    LLVMSetAlignment(access, kPiece);
    LLVMContextRef context = state_->context.get();
    LLVMMetadataRef one = LLVMValueAsMetadata(state_->int32(1));
    const std::string_view kind = "nontemporal";
    LLVMSetMetadata(access, LLVMGetMDKindIDInContext(context, kind.data(), kind.size()),
                    LLVMMetadataAsValue(context, LLVMMDNodeInContext2(context, &one, 1)));
  };
  const Value address{this, LLVMBuildPtrToInt(state_->code(), at.raw, state_->type_of(i64), "")};
  branch((address & (kPiece - 1)) == integer(0), stream, [&] { store(at, value); });
}

void Builder::finish_streaming() {
  if (target().isa != Isa::neon) state_->call(state_->intrinsic("llvm.x86.sse.sfence", {}), {});
}

void Builder::prefetch(Pointer at) {
  LLVMValueRef for_reading = state_->int32(0);
  LLVMValueRef nearest_level = state_->int32(3);
  LLVMValueRef data_cache = state_->int32(1);
  state_->call(state_->intrinsic("llvm.prefetch", {state_->pointer_type()}),
               {at.raw, for_reading, nearest_level, data_cache});
}

}  // namespace kiln::cpu
