// What generated code takes from its context: sizes, strides and the addresses of buffers.
#pragma once

#include <map>

#include "codegen/llvm/builder.h"
#include "tile/ir.h"

namespace kiln::cpu {

class Frame {
 public:
  Frame(Builder& builder, const tile::Module& module, Pointer context)
      : builder_(builder), module_(module), context_(context) {}

  [[nodiscard]] Builder& builder() const { return builder_; }
  [[nodiscard]] const tile::Module& module() const { return module_; }
  [[nodiscard]] Pointer context() const { return context_; }

  /// The value of a `size` or `stride` node.
  [[nodiscard]] Value load(const ir::Expr& leaf) const;
  [[nodiscard]] Value threads() const;
  [[nodiscard]] Pointer fault_flag() const;
  [[nodiscard]] Pointer argument(int number) const;
  [[nodiscard]] Pointer workspace() const;
  [[nodiscard]] Pointer constant(int number) const;

  void report_fault(std::int64_t tensor) const;
  void parallel_for(Pointer task, Value count) const;
  /// The member of the Context at this offset.
  [[nodiscard]] Pointer field(std::size_t offset) const;

 private:
  Builder& builder_;
  const tile::Module& module_;
  Pointer context_;
};

}  // namespace kiln::cpu
