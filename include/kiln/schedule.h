// Schedules: how a program is computed, apart from what it computes.
//
//   Schedule s;
//   s[H].fuse_into(Y).block(i, 96).block(k, one_of(128, 256)).tile(i, 6).stage(W, {.at = k});
//
// Whatever a schedule leaves open, the compiler fills in. A schedule is checked against its program
// when the two meet, in compile(), tune() or explain().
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

/// The block size that does not cut its axis: `block(k, whole)`.
struct Whole {};
inline constexpr Whole whole;

/// A number in a schedule: one value, or several made by one_of().
class KILN_API Choice {
 public:
  /// Throws ErrorCode::schedule unless `value` is positive and within the limit on extents.
  Choice(std::int64_t value, std::source_location where = std::source_location::current());
  Choice(Whole /*whole*/);

 private:
  friend schedules::Access;
  Choice() = default;

  std::vector<std::int64_t> values_;
};

/// Leaves the choice among `options` to the tuner. Untuned, the first is used.
KILN_API Choice one_of(const std::vector<Choice>& options,
                       std::source_location where = std::source_location::current());

template <std::convertible_to<Choice>... Rest>
Choice one_of(const Choice& first, const Choice& second, const Rest&... rest) {
  return one_of(std::vector<Choice>{first, second, Choice(rest)...});
}

/// An axis of a stage: an index, the name of one, or a position. The stage's dimensions have the
/// first positions, and the indices of its reduction follow.
class KILN_API Axis {
 public:
  Axis(const Index& index);
  Axis(std::string name) : name_(std::move(name)) {}
  Axis(const char* name) : name_(name) {}
  Axis(int position) : position_(position) {}

 private:
  friend schedules::Access;
  std::string name_;
  int position_ = -1;
};

struct FuseOptions {
  /// The consumer's block loop in which the stage is computed.
  std::optional<Axis> at = {};
  /// Which of that axis's block loops, counting from the outermost. The default is the innermost.
  std::optional<int> level = {};
};

struct StageOptions {
  /// The block loop in which the copy is made, and which of that axis's loops, as in FuseOptions.
  std::optional<Axis> at = {};
  std::optional<int> level = {};
  /// Concerns only those reads of the tensor that move with this axis.
  std::optional<Axis> along = {};
};

struct ReadOptions {
  /// Concerns only those reads of the tensor that move with this axis.
  std::optional<Axis> along = {};
};

/// What `schedule[tensor]` gives: the verbs for one stage. It refers to its Schedule, which must
/// outlive it. Saying a verb again, for the same axis or tensor, replaces what it said.
class KILN_API StageSchedule {
 public:
  /// Cuts an axis into blocks for the caches. Further sizes cut each block again.
  StageSchedule block(const Axis& axis, const std::vector<Choice>& sizes);
  template <std::convertible_to<Choice>... Inner>
  StageSchedule block(const Axis& axis, const Choice& size, const Inner&... inner) {
    return block(axis, std::vector<Choice>{size, Choice(inner)...});
  }

  /// Keeps this many positions of an axis in registers at a time.
  StageSchedule tile(const Axis& axis, const Choice& size);

  /// Nests the block loops, outermost first.
  StageSchedule order(const std::vector<Axis>& axes);
  template <std::convertible_to<Axis>... Inner>
  StageSchedule order(const Axis& outermost, const Inner&... inner) {
    return order(std::vector<Axis>{outermost, Axis(inner)...});
  }

  /// Shares the blocks of these axes among threads, or of none.
  StageSchedule parallel(const std::vector<Axis>& axes);
  template <std::convertible_to<Axis>... Rest>
  StageSchedule parallel(const Axis& first, const Rest&... rest) {
    return parallel(std::vector<Axis>{first, Axis(rest)...});
  }
  StageSchedule serial();

  /// Lays vector lanes along an axis, or along none.
  StageSchedule vectorize(const Axis& axis);
  StageSchedule scalar();

  /// Repeats the body of an axis's innermost loop.
  StageSchedule unroll(const Axis& axis, const Choice& count);

  /// Cuts a reduction along an axis into parts that are reduced apart and then merged.
  StageSchedule split(const Axis& axis, const Choice& parts);

  /// Copies what each block reads of a tensor into a packed buffer; or copies all of it before the
  /// stage's loops; or reads it where it lies.
  StageSchedule stage(const TensorName& tensor, const StageOptions& options = {});
  StageSchedule stage_once(const TensorName& tensor, const ReadOptions& options = {});
  StageSchedule read_in_place(const TensorName& tensor, const ReadOptions& options = {});

  /// Writes the results straight to memory, which saves reading the lines that they replace; or
  /// through the caches, where whatever reads them next may find them.
  StageSchedule write_past_cache();
  StageSchedule write_to_cache();

  /// Computes this stage anew at each read; or block by block, inside a consumer's loops; or whole,
  /// before any consumer starts.
  StageSchedule inlined();
  StageSchedule fuse_into(const TensorName& consumer, const FuseOptions& options = {});
  StageSchedule in_memory();

 private:
  friend Schedule;
  friend schedules::Access;
  StageSchedule(Schedule& schedule, TensorName stage)
      : schedule_(&schedule), stage_(std::move(stage)) {}

  Schedule* schedule_;
  TensorName stage_;
};

/// A value: copies are cheap, and changing one leaves the others as they were. Written by hand,
/// chosen by the compiler or found by the tuner, schedules are of this one type.
class KILN_API Schedule {
 public:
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
KILN_API std::ostream& operator<<(std::ostream& stream, const Schedule& schedule);

/// `file` names the text in errors, now and when the schedule is used.
KILN_API Schedule parse_schedule(std::string_view text, std::string_view file = "<schedule>");

}  // namespace kiln
