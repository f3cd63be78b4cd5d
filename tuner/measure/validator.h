// The validator, which checks candidates' answers.
//
// The interpreter is right but slow, and the default kernel is fast but needs checking itself. So
// the interpreter checks a sample of the default's answer (all of a small one), a candidate's
// answer is compared in full with the default's, and the interpreter decides where the two
// disagree.
#pragma once

#include <kiln/buffer.h>
#include <kiln/kernel.h>

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "dsl/interpreter/interpreter.h"
#include "tuner/measure/workload.h"

namespace kiln::tuner {

class Validator {
 public:
  /// `bound` is the default kernel, whose answer the workload's outputs hold. `work` is what the
  /// interpreter may spend on each answer. Throws Failure if the answer is wrong. The workload must
  /// outlive the validator.
  Validator(Workload& workload, const Kernel& bound, std::int64_t work,
            const ir::InterpreterOptions& options = {});

  /// Runs a kernel on poisoned outputs, and in place too if the program allows. Throws Failure if
  /// its answer is wrong, or an input has changed. Returns false if the answer differs from the
  /// default's in more places than the interpreter could settle.
  bool check(const Kernel& bound);

  /// As Workload::run() gave it, for the last kernel that was checked.
  [[nodiscard]] Seconds last_run() const { return last_run_; }

 private:
  struct Output {
    Array expected;
    /// The elements that the interpreter computed for the default, with their positions.
    std::vector<std::pair<std::int64_t, ir::Value>> samples = {};
    /// Answers that are closer than this agree, without asking the interpreter.
    double absolute_tolerance = 0;
    double relative_tolerance = 0;
  };

  void take_samples(int output, std::int64_t work);
  static void set_tolerance(Output& output);
  bool check_outputs();
  [[nodiscard]] std::vector<std::int64_t> disagreements(int output) const;
  void check_element(int output, std::int64_t position, const ir::Value& exact) const;

  Workload* workload_;
  std::int64_t work_;
  std::vector<Buffer> inputs_;
  std::uint64_t inputs_hash_;
  ir::Interpreter interpreter_;
  std::vector<Output> outputs_;
  Seconds last_run_ = {};
};

}  // namespace kiln::tuner
