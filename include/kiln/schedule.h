/// @file
/// Schedules: how a program is computed, apart from what it computes.
///
///     Schedule s;
///     s[H].fuse_into(Y).block(i, 96).block(k, one_of(128, 256)).tile(i, 6).stage(W, {.at = k});
///
/// Whatever a schedule leaves open, the compiler fills in. A schedule is checked against its
/// program when the two meet, in compile(), tune() or explain().
#pragma once

#include <kiln/tensor_name.h>
#include <kiln/visibility.h>

#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <optional>
#include <source_location>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace kiln {

class Index;
class Schedule;

namespace schedules {
struct Access;
struct Directives;
}  // namespace schedules

/// The type of kiln::whole.
struct Whole {};
/// The block size that does not cut its axis: `block(k, whole)`.
inline constexpr Whole whole;

/// A number in a schedule: one value, or several made by one_of().
class KILN_API Choice {
 public:
  /// One value. Throws ErrorCode::schedule unless `value` is positive and within the limit on
  /// extents.
  Choice(std::int64_t value, std::source_location where = std::source_location::current());
  /// The axis's whole extent.
  Choice(Whole /*whole*/);

 private:
  friend schedules::Access;
  Choice() = default;

  std::vector<std::int64_t> values_;
};

/// Leaves the choice among `options` to the tuner. Untuned, the first is used.
KILN_API Choice one_of(const std::vector<Choice>& options,
                       std::source_location where = std::source_location::current());

/// Leaves the choice among the arguments to the tuner: `one_of(128, 256)`.
template <std::convertible_to<Choice>... Rest>
Choice one_of(const Choice& first, const Choice& second, const Rest&... rest) {
  return one_of(std::vector<Choice>{first, second, Choice(rest)...});
}

/// An axis of a stage: an index, the name of one, or a position. The stage's dimensions have the
/// first positions, and the indices of its reduction follow.
class KILN_API Axis {
 public:
  /// By the index itself.
  Axis(const Index& index);
  /// By the index's name, as in a parsed program.
  Axis(std::string name) : name_(std::move(name)) {}
  /// By the index's name, as a literal.
  Axis(const char* name) : name_(name) {}
  /// By position, counting from 0.
  Axis(int position) : position_(position) {}

 private:
  friend schedules::Access;
  std::string name_;
  int position_ = -1;
};

/// Options of StageSchedule::fuse_into().
struct FuseOptions {
  /// The consumer's block loop in which the stage is computed.
  std::optional<Axis> at = {};
  /// Which of that axis's block loops, counting from the outermost. The default is the innermost.
  std::optional<int> level = {};
};

/// Options of StageSchedule::stage().
struct StageOptions {
  /// The block loop in which the copy is made. The default is the innermost that moves the tensor.
  std::optional<Axis> at = {};
  /// Which of that axis's block loops, counting from the outermost. The default is the innermost.
  std::optional<int> level = {};
  /// Concerns only those reads of the tensor that move with this axis.
  std::optional<Axis> along = {};
};

/// Options of StageSchedule::stage_once() and StageSchedule::read_in_place().
struct ReadOptions {
  /// Concerns only those reads of the tensor that move with this axis.
  std::optional<Axis> along = {};
};

/// The directives, or verbs, for one stage, as `schedule[tensor]` gives them. Each returns the
/// stage again, so that calls chain. It refers to its Schedule, which must outlive it. Saying a
/// verb again, for the same axis or tensor, replaces what it said. docs/schedules.md shows the
/// loops that each verb produces.
class KILN_API StageSchedule {
 public:
  /// Cuts an axis into blocks for the caches. Further sizes cut each block again.
  StageSchedule block(const Axis& axis, const std::vector<Choice>& sizes);
  /// The same, with the sizes as arguments: `block(i, 512, 48)`.
  template <std::convertible_to<Choice>... Inner>
  StageSchedule block(const Axis& axis, const Choice& size, const Inner&... inner) {
    return block(axis, std::vector<Choice>{size, Choice(inner)...});
  }

  /// Keeps this many positions of an axis in registers at a time.
  StageSchedule tile(const Axis& axis, const Choice& size);

  /// Nests the block loops, outermost first.
  StageSchedule order(const std::vector<Axis>& axes);
  /// The same, with the axes as arguments: `order(j, k, i)`.
  template <std::convertible_to<Axis>... Inner>
  StageSchedule order(const Axis& outermost, const Inner&... inner) {
    return order(std::vector<Axis>{outermost, Axis(inner)...});
  }

  /// Shares the outermost blocks of these axes among threads.
  StageSchedule parallel(const std::vector<Axis>& axes);
  /// The same, with the axes as arguments: `parallel(i, j)`.
  template <std::convertible_to<Axis>... Rest>
  StageSchedule parallel(const Axis& first, const Rest&... rest) {
    return parallel(std::vector<Axis>{first, Axis(rest)...});
  }
  /// Shares no axis among threads.
  StageSchedule serial();

  /// On a GPU, launches only as many thread blocks as run at once. Each takes several blocks of the
  /// stage in turn.
  StageSchedule persistent();
  /// On a GPU, launches a thread block for each block of the stage.
  StageSchedule transient();
  /// On a Hopper GPU, runs this many neighbouring blocks of a parallel axis as one cluster. They
  /// fetch the operands that they have in common only once.
  StageSchedule cluster(const Axis& axis, const Choice& blocks);

  /// Lays vector lanes along an axis.
  StageSchedule vectorize(const Axis& axis);
  /// Uses no vectors.
  StageSchedule scalar();

  /// Repeats the body of an axis's innermost loop.
  StageSchedule unroll(const Axis& axis, const Choice& count);

  /// Cuts a reduction along an axis into parts that are reduced apart and then merged.
  StageSchedule split(const Axis& axis, const Choice& parts);

  /// Copies what each block reads of a tensor into a packed buffer.
  StageSchedule stage(const TensorName& tensor, const StageOptions& options = {});
  /// Copies all of a tensor into a packed buffer, before the stage's loops.
  StageSchedule stage_once(const TensorName& tensor, const ReadOptions& options = {});
  /// Reads a tensor where it lies, with no packed copy.
  StageSchedule read_in_place(const TensorName& tensor, const ReadOptions& options = {});

  /// Writes the results straight to memory, which saves reading the lines that they replace.
  StageSchedule write_past_cache();
  /// Writes the results through the caches, where whatever reads them next may find them.
  StageSchedule write_to_cache();

  /// Computes this stage anew at each read, and stores nothing.
  StageSchedule inlined();
  /// Computes this stage block by block, inside a consumer's loops.
  StageSchedule fuse_into(const TensorName& consumer, const FuseOptions& options = {});
  /// Computes and stores all of this stage, before any consumer starts.
  StageSchedule in_memory();

 private:
  friend Schedule;
  friend schedules::Access;
  StageSchedule(Schedule& schedule, TensorName stage)
      : schedule_(&schedule), stage_(std::move(stage)) {}

  Schedule* schedule_;
  TensorName stage_;
};

/// How a program is computed: its loops, threads, vectors and fusion. Written by hand, chosen by
/// the compiler or found by the tuner, schedules are of this one type. Copies are cheap, and
/// changing one leaves the others as they were.
class KILN_API Schedule {
 public:
  /// The verbs for one stage.
  StageSchedule operator[](const TensorName& stage);

  /// Whether it leaves everything open.
  [[nodiscard]] bool empty() const;

  /// Whether both have the same text.
  bool operator==(const Schedule& other) const;

 private:
  friend schedules::Access;
  std::shared_ptr<schedules::Directives> directives_;
};

/// The versioned text form, which has the spelling of the C++ above.
KILN_API std::string to_string(const Schedule& schedule);
/// Writes the text form.
KILN_API std::ostream& operator<<(std::ostream& stream, const Schedule& schedule);

/// Reads the text form. `file` names the text in errors, now and when the schedule is used.
KILN_API Schedule parse_schedule(std::string_view text, std::string_view file = "<schedule>");

}  // namespace kiln
