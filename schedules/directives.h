// What a Schedule holds: the verbs that were said about each stage, not yet bound to a program.
//
// The text form has the spelling of the C++ API, one stage a statement:
//
//   kiln schedule 1
//   H.fuse_into(Y).block(i, 96).block(j, 1024, 256).block(k, one_of(128, 256)).tile(i, 6)
//    .order(j, k, i).parallel(i).vectorize(j).unroll(k, 4).stage(W, at=k)
//   %7.in_memory().block(0, whole).split(1, 8).serial().scalar().read_in_place(%2)
//   E.inlined()
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kiln {
class Schedule;
}

namespace kiln::schedules {

/// A stage or an input: by name, or by canonical number (`%7`) when the name is empty.
struct StageName {
  std::string name;
  int number = -1;
  /// As in ir::TensorInfo, or 0. It tells equally named tensors apart; text drops it.
  std::uint64_t identity = 0;
};

/// An axis of a stage: by its index's name, or by position when the name is empty. The stage's
/// dimensions come first, then the indices of its reduction.
struct AxisName {
  std::string name;
  int position = -1;
};

/// One of an axis's block loops. Level 0 is its outermost; none given means its innermost.
/// In text: `at=k`, or `at=k, level=0`.
struct LoopName {
  AxisName axis;
  std::optional<int> level;
};

/// A number, or several for the tuner to choose among (`one_of`), of which the first is used
/// untuned. Never empty. Each is positive, or kWhole for a block.
using Number = std::vector<std::int64_t>;
inline constexpr std::int64_t kWhole = 0;

struct AxisNumber {
  AxisName axis;
  Number number;
};

struct Blocks {
  AxisName axis;
  /// Outermost first. Never empty.
  std::vector<Number> sizes;
};

struct Placement {
  enum class Kind : std::uint8_t { inlined, fused, in_memory };
  Kind kind = Kind::in_memory;
  /// For `fuse_into(consumer)` and `fuse_into(consumer, at=k)`.
  StageName consumer;
  std::optional<LoopName> at;
};

struct Staging {
  enum class Kind : std::uint8_t {
    per_block,  ///< `stage(W)` and `stage(W, at=k)`
    once,       ///< `stage_once(W)`
    in_place,   ///< `read_in_place(W)`
  };
  Kind kind = Kind::per_block;
  StageName tensor;
  std::optional<LoopName> at;
  /// `along=j`, on all three: only those reads of the tensor that move with this axis.
  std::optional<AxisName> along;
};

/// Saying a verb again (for the same axis, or the same tensor and `along`) replaces what it said.
struct StageDirectives {
  StageName stage;
  /// "file:line:column" of the stage's first mention, for errors. May be empty.
  std::string place;

  std::optional<Placement> placement;
  std::optional<AxisNumber> split;
  std::vector<Blocks> blocks;
  std::vector<AxisNumber> tiles;
  std::vector<AxisNumber> unrolls;
  /// Outermost first; empty when not said.
  std::vector<AxisName> order;
  /// An empty list is `serial()`.
  std::optional<std::vector<AxisName>> parallel;
  /// `persistent()` or `transient()`.
  std::optional<bool> persistent;
  std::optional<AxisNumber> cluster;
  /// At most one axis; an empty list is `scalar()`.
  std::optional<std::vector<AxisName>> vectorize;
  std::vector<Staging> stagings;
  /// `write_past_cache()` or `write_to_cache()`.
  std::optional<bool> past_cache;
};

/// What is said about one part of a large program, wherever that part occurs. Its numbers are the
/// part's own.
struct PartDirectives {
  /// The start of the part's fingerprint.
  std::string fingerprint;
  std::vector<StageDirectives> stages;
};

struct Directives {
  std::vector<StageDirectives> stages;
  std::vector<PartDirectives> parts = {};
};

std::string to_text(const Directives& directives);

/// Throws ErrorCode::syntax, or ErrorCode::schedule for a verb that no program could follow, with
/// places that start with `file`.
Directives parse_directives(std::string_view text, std::string_view file);

/// To and from the public handle.
Directives directives_of(const Schedule& schedule);
Schedule schedule_from(Directives directives);

}  // namespace kiln::schedules
