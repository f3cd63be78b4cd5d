/// @file
/// Why a kernel takes the time that it does, and what the compiler made of its program.
///
///     std::cout << explain(layer, Device::cpu(), {.schedule = s});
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
struct ExplanationState;
}

/// Options of explain().
struct ExplainOptions {
  /// Whether to run the kernel and measure the machine. That takes about a second the first time.
  bool measure = true;
  /// All the inputs, as an example to time with. They are copied, and never written. Without them
  /// the data is random.
  std::vector<Buffer> inputs = {};
};

/// What explain() found out about a kernel. It is an immutable handle. Its texts are for people,
/// and may change from one release to the next. docs/explain.md defines each figure.
class KILN_API Explanation {
 public:
  /// What limits a group's speed: arithmetic, memory bandwidth, or the fixed cost of calls and
  /// launches.
  enum class Bound : std::uint8_t { compute, memory, overhead };

  /// A group's measured time, against the roofline bound.
  struct Verdict {
    /// What limits it. That follows from the counts and the machine's ceilings, not from `seconds`.
    Bound bound = Bound::compute;
    /// The time of one call of this group alone.
    double seconds = 0;
    /// The least time that the ceilings allow, divided by `seconds`.
    double share = 0;
    /// Suggestions of what would make it faster.
    std::vector<std::string> advice = {};
  };

  /// A fusion group: tensors that are computed together, block by block.
  struct Group {
    /// What the report calls it.
    std::string name;
    /// The program's tensors that it computes, whether or not it stores them.
    std::vector<std::string> tensors = {};
    /// Why it is not fused into a group that reads it. Empty if none does.
    std::string why_apart = {};
    /// The least arithmetic, with each needed value computed once.
    double operations = 0;
    /// The least memory traffic, with each element moved once.
    double bytes = 0;
    /// Its time and what limits it, or nothing if it was not measured.
    std::optional<Verdict> verdict = {};
    /// How many times it runs in a call, as its part does. The figures above are for once.
    int count = 1;

    /// The arithmetic intensity, in operations a byte.
    [[nodiscard]] double intensity() const { return bytes > 0 ? operations / bytes : 0; }
  };

  /// A part of a large program, such as an attention block. It stands for all the steps of the
  /// program that are equal to it, and has the names of the first.
  struct Part {
    /// The names of its results.
    std::string name;
    /// The number of its steps in a call. It is 0 for one that runs when the constants are bound.
    int count = 1;
    /// Where its schedule came from.
    ScheduleOrigin origin = ScheduleOrigin::automatic;
    /// The time of one step, with the caches as it finds them, or nothing if it was not measured.
    std::optional<double> seconds = {};
    /// What all its steps take of the time of a call, from 0 to 1, or 0 if it was not measured.
    double share = 0;
    /// Its fusion groups.
    std::vector<Group> groups = {};
  };

  /// The fusion groups, in the order in which they first run.
  [[nodiscard]] std::vector<Group> groups() const;

  /// The parts of a large program, in the order in which they first run. Empty for one kernel.
  [[nodiscard]] std::vector<Part> parts() const;

  /// The median time of one call. Nothing if it was not measured, and then the text says why.
  [[nodiscard]] std::optional<double> seconds() const;

  /// The complete schedule.
  [[nodiscard]] Schedule schedule() const;
  /// Where the schedule came from.
  [[nodiscard]] ScheduleOrigin origin() const;

  /// The value of each size that the schedule was made for, and that the figures hold for.
  [[nodiscard]] Sizes sizes() const;

  /// The loops that the schedule produces. This and the three texts below show each part of a large
  /// program once, under a heading.
  [[nodiscard]] std::string loops() const;

  /// The scratch memory of one call with dense arguments of sizes(). Nothing for a processor that
  /// this machine cannot run.
  [[nodiscard]] std::optional<std::size_t> workspace_bytes() const;

  /// For a GPU, a table of each kernel's blocks, threads, registers, spills and shared memory.
  /// Empty for the CPU.
  [[nodiscard]] std::string resources() const;

  /// The generated code as LLVM IR, or for a GPU as CUDA C++.
  [[nodiscard]] std::string source() const;
  /// The generated code as assembly, or for a GPU as PTX.
  [[nodiscard]] std::string assembly() const;

 private:
  friend analysis::ExplanationState;
  explicit Explanation(std::shared_ptr<const analysis::ExplanationState> state)
      : state_(std::move(state)) {}

  std::shared_ptr<const analysis::ExplanationState> state_;
};

/// Describes the kernel that compile() gives for the same first three arguments.
KILN_API Explanation explain(const Program& program, Device device = Device::cpu(),
                             const CompileOptions& kernel = {}, const ExplainOptions& options = {});

/// The bound's name: "compute", "memory" or "overhead".
KILN_API std::string_view to_string(Explanation::Bound bound);

/// The report as text. It has everything but the tuning history, the loops and the generated code.
KILN_API std::string to_string(const Explanation& explanation);
/// Writes the report as text.
KILN_API std::ostream& operator<<(std::ostream& stream, const Explanation& explanation);

/// The report as one line of JSON, as `kiln explain --json` prints it. It has the machine's
/// ceilings too.
KILN_API std::string to_json(const Explanation& explanation);

/// The report as one self-contained page, with the roofline plot, the fusion graph and the tuning
/// history.
KILN_API std::string to_html(const Explanation& explanation);

}  // namespace kiln
