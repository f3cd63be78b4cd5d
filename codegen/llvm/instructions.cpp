#include "codegen/llvm/instructions.h"

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "codegen/llvm/builder_state.h"
#include "support/fail.h"
#include "support/types.h"

namespace kiln::cpu {
namespace {

LLVMBuilderRef code(Value value) { return value.builder->state().code(); }

/// The scalar constant that fills every lane, or null.
LLVMValueRef uniform_constant(Value value) {
  if (LLVMIsConstant(value.raw) == 0) return nullptr;
  if (value.lanes == 1) return value.raw;
  LLVMValueRef first = LLVMGetAggregateElement(value.raw, 0);
  for (int lane = 1; lane < value.lanes; ++lane) {
    if (LLVMGetAggregateElement(value.raw, lane) != first) return nullptr;
  }
  return first;
}

/// `void (first, second, count)`, which applies a C function to arrays and overwrites the first.
LLVMValueRef library_loop(Builder& b, const std::string& name, DType type, int arity) {
  Builder::State& state = b.state();
  const std::string loop_name = name + ".lanes";
  if (LLVMValueRef found = LLVMGetNamedFunction(state.module.get(), loop_name.c_str()))
    return found;

  // These also give a sign, which lgamma would write to a global that all threads share.
  const bool is_long = name == "lgammal_r";
  const bool gives_sign = is_long || name == "lgamma_r";
  LLVMTypeRef own = state.type_of(type);
  LLVMTypeRef passed = is_long ? LLVMX86FP80TypeInContext(state.context.get()) : own;
  std::vector<LLVMTypeRef> types(arity, passed);
  if (gives_sign) types.push_back(state.pointer_type());
  LLVMValueRef callee = LLVMAddFunction(state.module.get(), name.c_str(),
                                        LLVMFunctionType(passed, types.data(), types.size(), 0));
  std::array parameters = {state.pointer_type(), state.pointer_type(), state.type_of(i64)};
  LLVMTypeRef signature = LLVMFunctionType(LLVMVoidTypeInContext(state.context.get()),
                                           parameters.data(), parameters.size(), 0);
  return state.define(loop_name, LLVMInternalLinkage, signature, [&](LLVMValueRef function) {
    b.loop(b.integer(0), {&b, LLVMGetParam(function, 2)}, 1, [&](Value lane) {
      const auto element = [&](int n) { return b.offset({LLVMGetParam(function, n)}, lane, type); };
      std::vector<LLVMValueRef> arguments(arity);
      for (int n = 0; n < arity; ++n)
        arguments[n] = LLVMBuildFPCast(state.code(), b.load(element(n), type).raw, passed, "");
      if (gives_sign) arguments.push_back(state.allocate(state.type_of(i32)));
      b.store(element(0),
              {&b, LLVMBuildFPCast(state.code(), state.call(callee, arguments), own, ""), type});
    });
    LLVMBuildRetVoid(state.code());
  });
}

}  // namespace

std::optional<std::int64_t> constant_integer(Value value) {
  LLVMValueRef scalar = uniform_constant(value);
  if (scalar == nullptr || LLVMIsAConstantInt(scalar) == nullptr) return std::nullopt;
  return LLVMConstIntGetSExtValue(scalar);
}

std::optional<double> constant_real(Value value) {
  LLVMValueRef scalar = uniform_constant(value);
  if (scalar == nullptr || LLVMIsAConstantFP(scalar) == nullptr) return std::nullopt;
  LLVMBool rounded = 0;
  return LLVMConstRealGetDouble(scalar, &rounded);
}

void match(Value& a, Value& b) {
  expect(a && b, "an operand is missing");
  if (a.type != b.type) {
    internal_error(fmt::format("an {} met an {}", to_string(a.type), to_string(b.type)));
  }
  const int lanes = std::max(a.lanes, b.lanes);
  a = a.builder->broadcast(a, lanes);
  b = b.builder->broadcast(b, lanes);
}

Value binary(LLVMOpcode opcode, Value a, Value b) {
  match(a, b);
  return like(a, LLVMBuildBinOp(code(a), opcode, a.raw, b.raw, ""));
}

Value convert(LLVMOpcode opcode, DType type, Value a) {
  LLVMTypeRef to = a.builder->state().type_of(type, a.lanes);
  return {a.builder, LLVMBuildCast(code(a), opcode, a.raw, to, ""), type, a.lanes};
}

Value compare(LLVMIntPredicate predicate, Value a, Value b) {
  match(a, b);
  return {a.builder, LLVMBuildICmp(code(a), predicate, a.raw, b.raw, ""), boolean, a.lanes};
}

Value compare(LLVMRealPredicate predicate, Value a, Value b) {
  match(a, b);
  return {a.builder, LLVMBuildFCmp(code(a), predicate, a.raw, b.raw, ""), boolean, a.lanes};
}

Value intrinsic(std::string_view name, std::initializer_list<Value> operands) {
  Value widest = std::ranges::max(operands, {}, &Value::lanes);
  std::vector<LLVMValueRef> arguments;
  for (Value operand : operands) {
    match(operand, widest);
    arguments.push_back(operand.raw);
  }
  const Builder::State& state = widest.builder->state();
  return like(widest, state.call(state.intrinsic(name, {LLVMTypeOf(widest.raw)}), arguments));
}

Value reinterpret(DType type, Value a) { return convert(LLVMBitCast, type, a); }

Value bits_of(Value a) { return reinterpret(a.type == f64 ? i64 : i32, a); }

Value abs(Value a) {
  if (is_wide_unsigned(a.type)) return a;
  return is_float(a.type) ? intrinsic("llvm.fabs", {a}) : max(a, -a);
}

Value copy_sign(Value magnitude, Value sign) {
  return intrinsic("llvm.copysign", {magnitude, sign});
}

Value is_nan(Value a) { return compare(LLVMRealUNO, a, a); }

Value operator-(Value a) {
  return is_float(a.type) ? like(a, LLVMBuildFNeg(code(a), a.raw, "")) : integer_like(a, 0) - a;
}

Value operator^(Value a, Value b) { return binary(LLVMXor, a, b); }
Value operator<<(Value a, int count) { return binary(LLVMShl, a, integer_like(a, count)); }
Value operator>>(Value a, int count) {
  return binary(is_wide_unsigned(a.type) ? LLVMLShr : LLVMAShr, a, integer_like(a, count));
}

Value operator==(Value a, Value b) {
  return is_float(a.type) ? compare(LLVMRealOEQ, a, b) : compare(LLVMIntEQ, a, b);
}

Value operator!=(Value a, Value b) {
  return is_float(a.type) ? compare(LLVMRealUNE, a, b) : compare(LLVMIntNE, a, b);
}

Pointer scratch(Builder& builder, int which) {
  Pointer& buffer = builder.state().scratch.at(which);
  if (buffer.raw == nullptr) buffer = builder.stack(kMaxLanes * sizeof(double));
  return buffer;
}

Value call_library(std::string_view name, Value a, Value b) {
  Builder& builder = *a.builder;
  const Pointer first = scratch(builder, 0);
  const Pointer second = b ? scratch(builder, 1) : first;
  if (b) {
    match(a, b);
    builder.store(second, b);
  }
  builder.store(first, a);
  const std::string symbol = fmt::format("{}{}", name, a.type == f32 ? "f" : "");
  builder.call({library_loop(builder, symbol, a.type, b ? 2 : 1)}, std::array{first, second},
               std::array{builder.integer(a.lanes)});
  return builder.load(first, a.type, a.lanes);
}

Value call_library_where(Value unusual, Value usual, std::string_view name, Value a, Value b) {
  Builder& builder = *a.builder;
  const Variable result = builder.variable(usual);
  // The other lanes keep their result, or its bits would depend on their neighbours.
  builder.rarely(builder.any(unusual),
                 [&] { builder.set(result, where(unusual, call_library(name, a, b), usual)); });
  return builder.get(result);
}

}  // namespace kiln::cpu
