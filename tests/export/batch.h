// Exporting many kernels, calling them all from one C program, and judging it by the interpreter.
#pragma once

#include <kiln/kernel.h>
#include <kiln/program.h>

#include <string>
#include <vector>

#include "tests/common/command_line.h"

namespace kiln::testing {

struct Case {
  std::string name;
  Program program;
  std::vector<std::int64_t> sizes;
  std::vector<Array> inputs;
  /// Whether the sizes come with the call, to a kernel that is scheduled for the declared ones.
  bool dynamic = false;
};

/// On random inputs.
Case case_of(const std::string& name, const std::string& text, const Sizes& sizes, bool dynamic);

/// The programs of samples/programs, at small and awkward sizes.
std::vector<Case> sample_cases(bool dynamic);

/// One program with run-time sizes, at those of each of its versions, and just outside them.
std::vector<Case> variant_cases();

/// Programs with facts and constants. "with_inputs" is dynamic, and has a constant input too.
std::vector<Case> declaring_cases();

/// Programs that are large enough to be cut into parts.
std::vector<Case> large_cases();

/// Programs with loops, every other one dynamic.
std::vector<Case> loop_cases();

/// Of the property test's kind, half of them dynamic. KILN_EXPORT_SEEDS="FIRST COUNT" picks others.
std::vector<Case> random_cases(std::uint64_t first, std::uint64_t count);

struct Platform {
  /// A --target, or empty for the host.
  std::string target = {};
  /// It is followed by the C file, the exported files, and `libraries`.
  std::string compiler = "cc -std=gnu99 -Wall -Wextra -Wpedantic -Werror";
  std::string libraries = "-lm -pthread";
  /// What runs the program, if not the system.
  std::string runner = {};
};

/// With qemu-user. `architecture` is "aarch64" or "x86_64".
Platform emulated(const std::string& architecture, const std::string& target);

class BatchTest : public CommandLineTest {
 protected:
  /// Leaves the files in `folder`, and returns the name of the one with the code.
  std::string export_case(const Case& item, const Platform& platform);

  /// Leaves the program "batch" in `folder`. It takes the name of the case to run.
  void build(const std::vector<Case>& cases, const Platform& platform);

  /// Builds and runs them.
  void expect_right_answers(const std::vector<Case>& cases, const Platform& platform);

  /// Whether these programs are on the path. In CI, they must be.
  bool has_tools(const std::vector<std::string>& tools);

  /// Expects success, and returns the output.
  std::string output_of(const std::string& command);
};

}  // namespace kiln::testing
