// What a Builder holds, for the files that implement it.
#pragma once

#include <llvm-c/Core.h>

#include <array>
#include <functional>
#include <initializer_list>
#include <span>
#include <string_view>
#include <vector>

#include "codegen/llvm/builder.h"
#include "codegen/llvm/llvm_support.h"

namespace kiln::cpu {

inline constexpr int kMaxLanes = 64;

struct Builder::State {
  explicit State(const Target& target);

  /// f16 and bf16 are held as their bits, so that LLVM never does arithmetic on them.
  [[nodiscard]] LLVMTypeRef type_of(DType type, int lanes = 1) const;
  [[nodiscard]] LLVMTypeRef pointer_type() const;
  [[nodiscard]] LLVMValueRef int32(int value) const;

  /// Declares a function with the target's attributes, private if `linkage` says so, and builds
  /// `body` in it. The place of insertion is kept.
  LLVMValueRef define(std::string_view name, LLVMLinkage linkage, LLVMTypeRef type,
                      const std::function<void(LLVMValueRef)>& body);
  [[nodiscard]] LLVMBasicBlockRef new_block(const char* name) const;
  void continue_in(LLVMBasicBlockRef block) const;
  /// A place in the current function's frame.
  [[nodiscard]] LLVMValueRef allocate(LLVMTypeRef type) const;

  [[nodiscard]] LLVMValueRef intrinsic(std::string_view name,
                                       std::vector<LLVMTypeRef> overloads) const;
  /// The same vector of bools, in a form that is quick to turn into bits.
  [[nodiscard]] LLVMValueRef shallow(LLVMValueRef mask) const;
  LLVMValueRef call(LLVMValueRef function, std::vector<LLVMValueRef> arguments) const;

  [[nodiscard]] LLVMBuilderRef code() const { return cursor.get(); }

  Target target;
  bool has_fma;
  /// Whether single instructions convert between f16 and f32, and round floats to whole numbers.
  bool has_f16;
  bool has_rounding;

  Owned<LLVMContextRef, LLVMContextDispose> context;
  Owned<LLVMModuleRef, LLVMDisposeModule> module;
  Owned<LLVMBuilderRef, LLVMDisposeBuilder> cursor;
  /// Two for scratch() in instructions.h, and the last for the matrix unit.
  std::array<Pointer, 3> scratch{};
};

}  // namespace kiln::cpu
