// Compiling programs for tests, running them, and looking at their loops.
#pragma once

#include <kiln/kiln.h>

#include <functional>
#include <string>
#include <vector>

#include "planner/planner.h"
#include "tile/ir.h"

namespace kiln::testing {

using Numbers = std::vector<double>;

/// Parses text in which `;` ends a line.
Program program_from(std::string text);
/// The text of one of samples/programs.
std::string sample(const std::string& name);
std::string replaced(std::string text, const std::string& from, const std::string& to);

Array array_of(DType type, const Dims& shape, const std::function<double(std::int64_t)>& element);
Array array_of(DType type, const Dims& shape, const Numbers& elements);
/// Integers from -4 to 4, whose sums and products are exact.
Array small_integers(DType type, const Dims& shape, int seed = 0);
/// Multiples of 1/16 between -2 and 2.
Array fractions(DType type, const Dims& shape, int seed = 0);
Numbers numbers_in(const Buffer& buffer);

/// With no cache, and on two threads unless the options say otherwise.
Kernel kernel_for(const Program& program, CompileOptions options = {});
std::vector<Array> call(const Kernel& kernel, const Program& program, Buffers inputs,
                        const CallOptions& options = {});

/// Empty if the kernel gives what the interpreter does, and there was something to compare.
std::string mismatch(const Kernel& kernel, const Program& program, Buffers inputs,
                     std::span<const std::int64_t> sizes, const CallOptions& options = {});

/// A program as it is lowered for two AVX2 cores, whatever this machine has, with its declared
/// sizes or `sizes` as constants. `schedule` is the text after the version line.
class Lowered {
 public:
  explicit Lowered(const Program& program, const std::string& schedule = "",
                   const Sizes& sizes = {});

  [[nodiscard]] const planner::Plan& plan() const { return plan_; }
  [[nodiscard]] const tile::Module& module() const { return *module_; }
  [[nodiscard]] std::string text() const { return tile::to_text(*module_); }

  /// The loop nest in brief, such as "parallel i.0 { for k.0 { B.packed C } }".
  [[nodiscard]] std::string outline() const;
  /// The first computation of this name.
  [[nodiscard]] const tile::Compute& compute(const std::string& name) const;
  /// The top-level statements of a call, each of which goes through memory once.
  [[nodiscard]] int passes() const;
  [[nodiscard]] std::int64_t shared_bytes() const {
    return as_integer(module_->shared_bytes).value();
  }
  [[nodiscard]] std::int64_t local_bytes() const {
    return as_integer(module_->local_bytes).value();
  }

 private:
  planner::Plan plan_;
  std::shared_ptr<const tile::Module> module_;
};

}  // namespace kiln::testing
