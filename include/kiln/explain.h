// Why a kernel takes the time that it does, and what the compiler made of its program.
//
//   std::cout << explain(layer, Device::cpu(), {.schedule = s});
#pragma once

#include <kiln/buffer.h>
#include <kiln/device.h>
#include <kiln/kernel.h>
#include <kiln/schedule.h>
#include <kiln/visibility.h>

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace kiln {

namespace analysis {
struct Findings;
}

struct ExplainOptions {
  /// Whether to run the kernel and measure the machine. That takes about a second the first time.
  bool measure = true;
  /// All the inputs, as an example to time with. They are copied, and never written. Without them
  /// the data is random.
  std::vector<Buffer> inputs = {};
};

/// An immutable handle. Its texts are for people, and may change from one release to the next.
/// docs/explain.md defines each figure.
class KILN_API Explanation {
 public:
  enum class Bound : std::uint8_t { compute, memory, overhead };

  struct Verdict {
    /// It follows from the counts and the machine's ceilings, and not from `seconds`.
    Bound bound = Bound::compute;
    /// Of one call of this group alone.
    double seconds = 0;
    /// The least time that the ceilings allow, over `seconds`.
    double share = 0;
    /// What would help.
    std::vector<std::string> advice = {};
  };

  /// Tensors that are computed together, block by block.
  struct Group {
    std::string name;
    /// Those of the user's that it computes, whether or not it stores them.
    std::vector<std::string> tensors = {};
    /// Why it is not part of a group that reads it. Empty if none does.
    std::string why_apart = {};
    /// The least work: each needed value is computed once, and each element moved once.
    double operations = 0;
    double bytes = 0;
    /// Nothing if it was not measured.
    std::optional<Verdict> verdict = {};

    /// Operations a byte.
    [[nodiscard]] double intensity() const { return bytes > 0 ? operations / bytes : 0; }
  };

  /// In the order they run.
  [[nodiscard]] std::vector<Group> groups() const;

  /// The median time of one call. Nothing if it was not measured, and then the text says why.
  [[nodiscard]] std::optional<double> seconds() const;

  /// The complete schedule, and where it came from.
  [[nodiscard]] Schedule schedule() const;
  [[nodiscard]] ScheduleOrigin origin() const;

  /// The value of each size that the schedule was made for, and that the figures hold for.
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
  friend analysis::Findings;
  explicit Explanation(std::shared_ptr<const analysis::Findings> findings)
      : findings_(std::move(findings)) {}

  std::shared_ptr<const analysis::Findings> findings_;
};

/// Describes the kernel that compile() gives for the same first three arguments.
KILN_API Explanation explain(const Program& program, Device device = Device::cpu(),
                             const CompileOptions& kernel = {}, const ExplainOptions& options = {});

/// "compute", "memory" or "overhead".
KILN_API std::string_view to_string(Explanation::Bound bound);

/// Everything but the tuning history, the loops and the generated code.
KILN_API std::string to_string(const Explanation& explanation);
KILN_API std::ostream& operator<<(std::ostream& stream, const Explanation& explanation);

/// One object on one line, as `kiln explain --json` prints it. It has the machine's ceilings too.
KILN_API std::string to_json(const Explanation& explanation);

/// One self-contained page, with the roofline plot, the fusion graph and the tuning history.
KILN_API std::string to_html(const Explanation& explanation);

}  // namespace kiln
