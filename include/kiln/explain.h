// What the compiler makes of a program.
//
//   std::cout << explain(layer, Device::cpu(), {.schedule = s});
#pragma once

#include <kiln/device.h>
#include <kiln/export.h>
#include <kiln/kernel.h>
#include <kiln/schedule.h>

#include <cstddef>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <utility>

namespace kiln {

namespace jit {
struct Findings;
}

/// An immutable handle. Its texts are for people, and may change from one release to the next.
class KILN_API Explanation {
 public:
  /// The complete schedule, and where it came from.
  [[nodiscard]] Schedule schedule() const;
  [[nodiscard]] ScheduleOrigin origin() const;

  /// The value of each size that the schedule was made for.
  [[nodiscard]] Sizes sizes() const;

  /// The loops that the schedule produces.
  [[nodiscard]] std::string loops() const;

  /// The scratch memory of one call with dense arguments of sizes(). Nothing for a processor that
  /// this machine cannot run.
  [[nodiscard]] std::optional<std::size_t> workspace_bytes() const;

  /// For a GPU, a table of each kernel's blocks, threads, registers, spills and shared memory.
  /// Empty for the CPU.
  [[nodiscard]] std::string resources() const;

  /// The generated code: as LLVM IR and as assembly, or for a GPU as CUDA C++ and as PTX.
  [[nodiscard]] std::string source() const;
  [[nodiscard]] std::string assembly() const;

 private:
  friend jit::Access;
  explicit Explanation(std::shared_ptr<const jit::Findings> findings)
      : findings_(std::move(findings)) {}

  std::shared_ptr<const jit::Findings> findings_;
};

/// Describes the kernel that compile() gives for the same arguments.
KILN_API Explanation explain(const Program& program, Device device = Device::cpu(),
                             const CompileOptions& options = {});

/// Everything but the generated code.
KILN_API std::string to_string(const Explanation& explanation);
KILN_API std::ostream& operator<<(std::ostream& stream, const Explanation& explanation);

}  // namespace kiln
