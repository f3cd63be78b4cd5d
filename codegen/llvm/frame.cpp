#include "codegen/llvm/frame.h"

#include <array>

#include "codegen/llvm/abi.h"

namespace kiln::cpu {

Pointer Frame::field(std::size_t offset) const {
  return builder_.offset(context_, builder_.integer(static_cast<std::int64_t>(offset)), u8);
}

Value Frame::load(const ir::Expr& leaf) const {
  const std::size_t list =
      leaf->op == ir::Op::size ? offsetof(Context, sizes) : offsetof(Context, strides);
  return builder_.load(
      builder_.offset(builder_.load_pointer(field(list)), builder_.integer(leaf->value), i64), i64);
}

Value Frame::threads() const { return builder_.load(field(offsetof(Context, threads)), i64); }

Pointer Frame::fault_flag() const { return field(offsetof(Context, fault)); }

Pointer Frame::argument(int number) const {
  const Pointer list = builder_.load_pointer(field(offsetof(Context, arguments)));
  return builder_.load_pointer(builder_.offset(list, builder_.integer(number), i64));
}

Pointer Frame::workspace() const {
  return builder_.load_pointer(field(offsetof(Context, workspace)));
}

Pointer Frame::constant(int number) const {
  const Pointer list = builder_.load_pointer(field(offsetof(Context, constants)));
  return builder_.load_pointer(builder_.offset(list, builder_.integer(number), i64));
}

void Frame::report_fault(std::int64_t tensor) const {
  builder_.store_atomic(fault_flag(), builder_.integer(tensor + 1));
}

void Frame::parallel_for(Pointer task, Value count) const {
  builder_.call(builder_.load_pointer(field(offsetof(Context, parallel_for))),
                std::array{context_, task}, std::array{count});
}

}  // namespace kiln::cpu
