// A kernel's buffers and parameters, as its code names them.
#pragma once

#include <map>
#include <set>
#include <unordered_set>

#include "codegen/cuda/emit/code.h"
#include "codegen/cuda/generate.h"
#include "codegen/cuda/plan/kernel_plan.h"

namespace kiln::cuda::codegen {

class Memory : public Environment {
 public:
  explicit Memory(const KernelPlan& plan) : plan_(plan), code_(*this) {}

  [[nodiscard]] const KernelPlan& plan() const { return plan_; }
  Code& code() { return code_; }

  /// Turns each load into a register's name or into (predicate, offset, version), which Code takes.
  /// Versions keep what different locators load from a changing buffer apart.
  ir::Rewriter locator();
  /// For an expression of the loops' indices alone.
  Expr locate(const Expr& expr) { return locator()(code_.simplify(expr)); }
  std::string pointer(int number);
  Expr offset(int buffer, std::span<const Expr> position);
  /// The register in which `writer` leaves an element.
  Variable target(int buffer, std::span<const Expr> position, const tile::Compute& writer);

  /// The shared memory that threads pass values through, as an array with one element for each.
  std::string allreduce_slot(int slot, DType type);

  /// Makes all the threads that compute wait for one another.
  void barrier();
  /// The parameter by which TMA finds the box's source.
  std::string tensor_map(const TmaBox& box);
  /// The address of the box in the stage that this thread is at.
  std::string current_stage(const TmaPipeline& pipeline, const TmaBox& box);

  /// Once the code is complete: the buffers in registers that it used in ways which they cannot be,
  /// and how much shared memory its allreduces take.
  [[nodiscard]] std::set<int> spills() const;
  [[nodiscard]] std::int64_t allreduce_bytes() const;

  /// Once the code is complete: the kernel's text, and its parameters.
  std::string define_kernel();
  [[nodiscard]] const std::vector<Parameter>& parameters() const { return parameters_; }
  [[nodiscard]] const std::vector<TensorMap>& maps() const { return maps_; }
  [[nodiscard]] const std::vector<Expr>& formulas() const { return formulas_; }

  std::string parameter(const Expr& leaf) override;
  std::pair<std::string, Expr> start_of(int buffer, const Expr& offset) override;
  std::string fault_flag() override;
  std::optional<std::string> from_host(const Expr& formula, DType type) override;

 private:
  // The elements of a buffer in registers are known by their positions, as expressions.
  struct Registers {
    std::unordered_map<Expr, int> numbers;
    /// Whether each position is the same all through the kernel.
    bool is_steady = true;
    /// By the number of the computation that writes them.
    std::map<int, std::unordered_set<Expr>> written;
  };

  std::string declare(Parameter parameter, std::string_view type, std::string_view name);
  std::string element(int buffer, const Expr& position);
  std::string declaration(int number);
  std::string bytes(const Expr& formula);
  static Operand of_thread(const Expr& formula);
  Expr load(const Expr& load, int version);
  Expr scalar(int number);

  const KernelPlan& plan_;
  Code code_;
  std::vector<Parameter> parameters_;
  std::vector<TensorMap> maps_;
  std::vector<Expr> formulas_;
  std::vector<std::pair<std::string, std::string>> types_and_names_;
  std::map<int, std::string> names_;
  std::map<int, Registers> registers_;
  /// The inputs of rank 0, which are read once.
  std::map<int, Expr> scalars_;
  /// Where a thread's accesses to a pipeline's buffer start, by the formula for that.
  std::map<std::string, std::string> starts_;
  /// The lines that set both.
  std::string preamble_;
  int allreduce_slots_ = 0;
  int versions_ = 0;
};

}  // namespace kiln::cuda::codegen
