// Functions, control flow, variables and constants.
#include "codegen/llvm/builder.h"

#include <utility>

#include "codegen/llvm/builder_state.h"
#include "support/fail.h"
#include "support/types.h"

namespace kiln::cpu {
namespace {

void add_attributes(const Builder::State& state, LLVMValueRef function) {
  LLVMContextRef context = state.context.get();
  const auto attach = [&](LLVMAttributeRef attribute) {
    LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex, attribute);
  };
  const auto set = [&](std::string_view key, std::string_view value) {
    attach(LLVMCreateStringAttribute(context, key.data(), key.size(), value.data(), value.size()));
  };
  const std::string_view nounwind = "nounwind";
  attach(LLVMCreateEnumAttribute(
      context, LLVMGetEnumAttributeKindForName(nounwind.data(), nounwind.size()), 0));
  set("tune-cpu", state.target.tuning);
  // Most AVX-512 chips are tuned to prefer 256 bits, and would have each vector split in two.
  const std::string bits = std::to_string(state.target.vector_bytes * 8);
  set("min-legal-vector-width", bits);
  set("prefer-vector-width", bits);
  // A large frame must not step over the stack's guard page.
  set("probe-stack", "inline-asm");
}

/// Returns the branch instruction.
LLVMValueRef emit_branch(const Builder::State& state, Value condition,
                         const std::function<void()>& then,
                         const std::function<void()>& otherwise) {
  expect(condition.type == boolean && condition.lanes == 1, "a branch needs a scalar bool");
  LLVMBasicBlockRef taken = state.new_block("then");
  LLVMBasicBlockRef not_taken = otherwise ? state.new_block("else") : nullptr;
  LLVMBasicBlockRef join = state.new_block("join");
  LLVMValueRef jump =
      LLVMBuildCondBr(state.code(), condition.raw, taken, otherwise ? not_taken : join);
  const auto fill = [&](LLVMBasicBlockRef block, const std::function<void()>& body) {
    state.continue_in(block);
    if (body) body();
    LLVMBuildBr(state.code(), join);
  };
  fill(taken, then);
  if (otherwise) fill(not_taken, otherwise);
  state.continue_in(join);
  return jump;
}

}  // namespace

Builder::State::State(const Target& target)
    : target(target),
      has_fma(target.isa == Isa::neon || has_feature(target, "fma")),
      has_f16(target.isa == Isa::neon || has_feature(target, "f16c")),
      has_rounding(target.isa == Isa::neon || has_feature(target, "sse4.1")),
      context(LLVMContextCreate()),
      module(LLVMModuleCreateWithNameInContext("kiln", context.get())),
      cursor(LLVMCreateBuilderInContext(context.get())) {}

LLVMTypeRef Builder::State::type_of(DType type, int lanes) const {
  expect(lanes >= 1 && lanes <= kMaxLanes, "a vector has from 1 to 64 lanes");
  if (lanes > 1) return LLVMVectorType(type_of(type), lanes);
  if (type == f64) return LLVMDoubleTypeInContext(context.get());
  if (type == f32) return LLVMFloatTypeInContext(context.get());
  return LLVMIntTypeInContext(context.get(), type == boolean ? 1 : size_of(type) * 8);
}

LLVMTypeRef Builder::State::pointer_type() const {
  return LLVMPointerTypeInContext(context.get(), 0);
}

LLVMValueRef Builder::State::int32(int value) const { return LLVMConstInt(type_of(i32), value, 1); }

LLVMValueRef Builder::State::define(std::string_view name, LLVMLinkage linkage, LLVMTypeRef type,
                                    const std::function<void(LLVMValueRef)>& body) {
  require_memory();
  LLVMValueRef function = LLVMAddFunction(module.get(), std::string(name).c_str(), type);
  LLVMSetLinkage(function, linkage);
  add_attributes(*this, function);

  LLVMBasicBlockRef outer_block = LLVMGetInsertBlock(code());
  const auto outer_scratch = std::exchange(scratch, {});
  LLVMBasicBlockRef frame = LLVMAppendBasicBlockInContext(context.get(), function, "frame");
  LLVMPositionBuilderAtEnd(code(), frame);
  LLVMBasicBlockRef start = new_block("start");
  continue_in(start);
  body(function);
  LLVMPositionBuilderAtEnd(code(), frame);
  LLVMBuildBr(code(), start);

  scratch = outer_scratch;
  if (outer_block != nullptr) {
    LLVMPositionBuilderAtEnd(code(), outer_block);
  } else {
    LLVMClearInsertionPosition(code());
  }
  return function;
}

LLVMBasicBlockRef Builder::State::new_block(const char* name) const {
  LLVMBasicBlockRef current = LLVMGetInsertBlock(code());
  expect(current != nullptr, "code was emitted outside a function");
  return LLVMAppendBasicBlockInContext(context.get(), LLVMGetBasicBlockParent(current), name);
}

void Builder::State::continue_in(LLVMBasicBlockRef block) const {
  // Blocks in the order of their code make a dump readable.
  LLVMMoveBasicBlockAfter(block, LLVMGetInsertBlock(code()));
  LLVMPositionBuilderAtEnd(code(), block);
}

LLVMValueRef Builder::State::allocate(LLVMTypeRef type) const {
  LLVMBasicBlockRef current = LLVMGetInsertBlock(code());
  expect(current != nullptr, "memory was reserved outside a function");
  LLVMPositionBuilderAtEnd(code(), LLVMGetEntryBasicBlock(LLVMGetBasicBlockParent(current)));
  LLVMValueRef slot = LLVMBuildAlloca(code(), type, "");
  LLVMPositionBuilderAtEnd(code(), current);
  return slot;
}

LLVMValueRef Builder::State::intrinsic(std::string_view name,
                                       std::vector<LLVMTypeRef> overloads) const {
  const unsigned id = LLVMLookupIntrinsicID(name.data(), name.size());
  if (id == 0) internal_error(fmt::format("LLVM has no intrinsic {}", name));
  return LLVMGetIntrinsicDeclaration(module.get(), id, overloads.data(), overloads.size());
}

LLVMValueRef Builder::State::call(LLVMValueRef function,
                                  std::vector<LLVMValueRef> arguments) const {
  return LLVMBuildCall2(code(), LLVMGlobalGetValueType(function), function, arguments.data(),
                        arguments.size(), "");
}

Builder::Builder(const Target& target) {
  require_memory();
  state_ = std::make_unique<State>(target);
}

Builder::~Builder() = default;

const Target& Builder::target() const { return state_->target; }

Pointer Builder::function(std::string_view name, int integers,
                          const std::function<Value(Pointer, std::span<const Value>)>& body) {
  std::vector<LLVMTypeRef> parameters(1 + integers, state_->type_of(i64));
  parameters.front() = state_->pointer_type();
  LLVMTypeRef type =
      LLVMFunctionType(state_->type_of(i64), parameters.data(), parameters.size(), 0);
  const auto fill = [&](LLVMValueRef function) {
    std::vector<Value> arguments;
    for (int n = 1; n <= integers; ++n) arguments.push_back({this, LLVMGetParam(function, n)});
    const Value result = body({LLVMGetParam(function, 0)}, arguments);
    LLVMBuildRet(state_->code(), (result ? cast(i64, result) : integer(0)).raw);
  };
  if (name.empty()) return {state_->define("task", LLVMInternalLinkage, type, fill)};
  return {state_->define(name, LLVMExternalLinkage, type, fill)};
}

Pointer Builder::routine(const std::string& name, int pointers, int integers, const Routine& body) {
  if (LLVMValueRef known = LLVMGetNamedFunction(state_->module.get(), name.c_str())) return {known};
  std::vector<LLVMTypeRef> parameters(pointers, state_->pointer_type());
  parameters.resize(pointers + integers, state_->type_of(i64));
  LLVMTypeRef type =
      LLVMFunctionType(state_->type_of(i64), parameters.data(), parameters.size(), 0);
  return {state_->define(name, LLVMInternalLinkage, type, [&](LLVMValueRef function) {
    std::vector<Pointer> addresses(pointers);
    std::vector<Value> numbers(integers);
    for (int n = 0; n < pointers; ++n) addresses[n] = {LLVMGetParam(function, n)};
    for (int n = 0; n < integers; ++n) numbers[n] = {this, LLVMGetParam(function, pointers + n)};
    const Value result = body(addresses, numbers);
    LLVMBuildRet(state_->code(), (result ? cast(i64, result) : integer(0)).raw);
  })};
}

Value Builder::call(Pointer callee, std::span<const Pointer> pointers,
                    std::span<const Value> integers) {
  std::vector<LLVMValueRef> arguments;
  for (const Pointer& pointer : pointers) arguments.push_back(pointer.raw);
  for (const Value& value : integers) arguments.push_back(cast(i64, value).raw);
  if (LLVMIsAFunction(callee.raw) != nullptr)
    return {this, state_->call(callee.raw, std::move(arguments))};
  std::vector<LLVMTypeRef> types(pointers.size(), state_->pointer_type());
  types.resize(arguments.size(), state_->type_of(i64));
  LLVMTypeRef nothing = LLVMVoidTypeInContext(state_->context.get());
  LLVMBuildCall2(state_->code(), LLVMFunctionType(nothing, types.data(), types.size(), 0),
                 callee.raw, arguments.data(), arguments.size(), "");
  return {};
}

void Builder::loop_while(const std::function<Value()>& condition,
                         const std::function<void()>& body) {
  LLVMBasicBlockRef test = state_->new_block("test");
  LLVMBasicBlockRef top = state_->new_block("loop");
  LLVMBasicBlockRef done = state_->new_block("done");
  LLVMBuildBr(state_->code(), test);
  state_->continue_in(test);
  const Value goes_on = condition();
  expect(goes_on.type == boolean && goes_on.lanes == 1, "a loop needs a scalar bool");
  LLVMBuildCondBr(state_->code(), goes_on.raw, top, done);
  state_->continue_in(top);
  body();
  LLVMBuildBr(state_->code(), test);
  state_->continue_in(done);
}

void Builder::loop(Value begin, Value end, std::int64_t step,
                   const std::function<void(Value)>& body) {
  loop_until(begin, end, step, [&](Value index) {
    body(index);
    return Value();
  });
}

void Builder::loop_until(Value begin, Value end, std::int64_t step,
                         const std::function<Value(Value)>& body) {
  expect(step > 0 && begin.type == i64, "a loop counts up in i64");
  // With the test at the bottom, the body is known to run, so invariant loads can be hoisted.
  branch(begin < end, [&] {
    const Variable counter = variable(begin);
    LLVMBasicBlockRef top = state_->new_block("loop");
    LLVMBasicBlockRef done = state_->new_block("done");
    LLVMBuildBr(state_->code(), top);
    state_->continue_in(top);
    const Value index = get(counter);
    const Value has_ended = body(index);
    const Value next{this, LLVMBuildNSWAdd(state_->code(), index.raw, integer(step).raw, "")};
    set(counter, next);
    LLVMBuildCondBr(state_->code(), (has_ended ? (next < end) & !has_ended : next < end).raw, top,
                    done);
    state_->continue_in(done);
  });
}

void Builder::branch(Value condition, const std::function<void()>& then,
                     const std::function<void()>& otherwise) {
  emit_branch(*state_, condition, then, otherwise);
}

void Builder::rarely(Value condition, const std::function<void()>& then) {
  LLVMContextRef context = state_->context.get();
  const std::string_view kind = "prof";
  const std::string_view tag = "branch_weights";
  std::array weights = {LLVMMDStringInContext2(context, tag.data(), tag.size()),
                        LLVMValueAsMetadata(state_->int32(1)),
                        LLVMValueAsMetadata(state_->int32(1 << 20))};
  LLVMSetMetadata(
      emit_branch(*state_, condition, then, {}),
      LLVMGetMDKindIDInContext(context, kind.data(), kind.size()),
      LLVMMetadataAsValue(context, LLVMMDNodeInContext2(context, weights.data(), weights.size())));
}

Variable Builder::variable(Value initial) {
  const Variable result{{state_->allocate(LLVMTypeOf(initial.raw))}, initial.type, initial.lanes};
  set(result, initial);
  return result;
}

Value Builder::get(const Variable& variable) {
  LLVMTypeRef type = state_->type_of(variable.type, variable.lanes);
  return {this, LLVMBuildLoad2(state_->code(), type, variable.slot.raw, ""), variable.type,
          variable.lanes};
}

void Builder::set(const Variable& variable, Value value) {
  expect(value.type == variable.type, "a variable was set to a value of another type");
  LLVMBuildStore(state_->code(), broadcast(value, variable.lanes).raw, variable.slot.raw);
}

Value Builder::integer(std::int64_t value, DType type) {
  if (is_float(type)) return real(static_cast<double>(value), type);
  const std::uint64_t bits = type == boolean
                                 ? static_cast<std::uint64_t>(value != 0)
                                 : value & (~std::uint64_t{0} >> (64 - 8 * size_of(type)));
  return {this, LLVMConstInt(state_->type_of(type), bits, 0), type};
}

Value Builder::integers(std::span<const std::int64_t> values, DType type) {
  if (values.size() == 1) return integer(values.front(), type);
  std::vector<LLVMValueRef> lanes;
  for (const std::int64_t value : values) lanes.push_back(integer(value, type).raw);
  return {this, LLVMConstVector(lanes.data(), lanes.size()), type, static_cast<int>(lanes.size())};
}

Value Builder::real(double value, DType type) {
  if (type != f64 && type != f32) return cast(type, real(value, f64));
  return {this, LLVMConstReal(state_->type_of(type), value), type};
}

}  // namespace kiln::cpu
