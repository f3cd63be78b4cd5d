// The Schedule value and its verbs. The text form's parser says the same verbs, so the rules for
// them are only here.
#include <kiln/expr.h>
#include <kiln/schedule.h>
#include <kiln/tensor.h>

#include <algorithm>
#include <ostream>

#include "dsl/lexer.h"
#include "dsl/place.h"
#include "ir/program.h"
#include "schedules/access.h"
#include "support/fail.h"

namespace kiln {
namespace schedules {
namespace {

template <typename... Args>
[[noreturn]] void refuse(const std::string& place, fmt::format_string<Args...> format,
                         Args&&... args) {
  fail(ErrorCode::schedule, "{}: {}", place, fmt::format(format, std::forward<Args>(args)...));
}

bool same(const StageName& a, const StageName& b) {
  if (a.identity != 0 && b.identity != 0) return a.identity == b.identity;
  return a.name == b.name && a.number == b.number;
}

bool same(const AxisName& a, const AxisName& b) {
  return a.name == b.name && a.position == b.position;
}

bool same_subject(const Staging& a, const Staging& b) {
  if (!same(a.tensor, b.tensor)) return false;
  return a.along && b.along ? same(*a.along, *b.along) : !a.along && !b.along;
}

template <typename AboutAxis>
bool same_subject(const AboutAxis& a, const AboutAxis& b) {
  return same(a.axis, b.axis);
}

/// Adds `entry`, in place of what was said about the same subject.
template <typename Entry>
void say(std::vector<Entry>& entries, Entry entry) {
  const auto old =
      std::ranges::find_if(entries, [&](const Entry& said) { return same_subject(said, entry); });
  (old != entries.end() ? *old : entries.emplace_back()) = std::move(entry);
}

/// Checks the arguments of one verb, before the schedule is touched.
class Verb {
 public:
  Verb(const TensorName& stage, std::string_view verb)
      : place_(
            fmt::format("{}: {}.{}", Access::place(stage), spelling(Access::name(stage)), verb)) {}

  void require(bool condition, std::string_view otherwise) const {
    if (!condition) refuse(place_, "{}", otherwise);
  }

  [[nodiscard]] AxisName axis(const Axis& axis) const {
    AxisName name = Access::name(axis);
    if (name.name.empty()) {
      require(name.position >= 0, "an axis is an index, a name, or a position from 0 up");
    } else if (!is_name(name.name)) {
      refuse(place_, "'{}' cannot be the name of an index", name.name);
    }
    return name;
  }

  [[nodiscard]] std::vector<AxisName> axes(const std::vector<Axis>& axes) const {
    std::vector<AxisName> names;
    for (const Axis& each : axes) {
      AxisName name = axis(each);
      if (std::ranges::any_of(names, [&](const AxisName& seen) { return same(seen, name); })) {
        refuse(place_, "axis {} is listed twice", spelling(name));
      }
      names.push_back(std::move(name));
    }
    return names;
  }

  [[nodiscard]] AxisNumber count(const Axis& along, const Choice& choice) const {
    const Number& number = Access::number(choice);
    require(std::ranges::count(number, kWhole) == 0, "only a block can be whole; give a number");
    return {axis(along), number};
  }

  [[nodiscard]] std::optional<LoopName> loop(const std::optional<Axis>& at,
                                             std::optional<int> level) const {
    require(at || !level, "'level' picks one of an axis's loops, so it needs 'at'");
    require(level.value_or(0) >= 0, "levels count from 0, which is the outermost");
    if (!at) return std::nullopt;
    return LoopName{axis(*at), level};
  }

  [[nodiscard]] Staging staging(Staging::Kind kind, const TensorName& tensor,
                                const StageOptions& options) const {
    Staging staging{kind, Access::name(tensor), loop(options.at, options.level), std::nullopt};
    if (options.along) staging.along = axis(*options.along);
    return staging;
  }

 private:
  std::string place_;
};

}  // namespace

Choice Access::choice(std::int64_t value, const std::string& place) {
  if (value <= 0 || value > ir::kMaxExtent) {
    refuse(place, "a number in a schedule must be from 1 to {}, not {}{}", ir::kMaxExtent, value,
           value == 0 ? "; to leave an axis uncut, say 'whole'" : "");
  }
  Choice choice;
  choice.values_ = {value};
  return choice;
}

Choice Access::choice(const std::vector<Choice>& options, const std::string& place) {
  if (options.empty()) refuse(place, "one_of needs at least one value");
  Choice choice;
  for (const Choice& option : options) {
    for (const std::int64_t value : option.values_) {
      if (std::ranges::count(choice.values_, value) == 0) choice.values_.push_back(value);
    }
  }
  return choice;
}

TensorName Access::tensor(const StageName& name, std::string place) {
  TensorName tensor;
  tensor.name_ = name.name;
  tensor.number_ = name.number;
  tensor.identity_ = name.identity;
  tensor.place_ = std::move(place);
  return tensor;
}

Schedule Access::schedule(Directives directives) {
  Schedule schedule;
  schedule.directives_ = std::make_shared<Directives>(std::move(directives));
  return schedule;
}

StageDirectives& Access::edit(const StageSchedule& stage) {
  Schedule& schedule = *stage.schedule_;
  if (schedule.directives_.use_count() != 1) {
    schedule.directives_ = std::make_shared<Directives>(directives_of(schedule));
  }
  std::vector<StageDirectives>& stages = schedule.directives_->stages;
  const StageName wanted = name(stage.stage_);
  // From the back, since verbs come in chains.
  const auto found = std::find_if(stages.rbegin(), stages.rend(), [&](const StageDirectives& said) {
    return same(said.stage, wanted);
  });
  if (found != stages.rend()) return *found;
  return stages.emplace_back(StageDirectives{.stage = wanted, .place = place(stage.stage_)});
}

Directives directives_of(const Schedule& schedule) {
  const Directives* directives = Access::directives(schedule);
  return directives != nullptr ? *directives : Directives{};
}

Schedule schedule_from(Directives directives) { return Access::schedule(std::move(directives)); }

}  // namespace schedules

using schedules::Access;
using schedules::Placement;
using schedules::say;
using schedules::Staging;
using schedules::Verb;

Choice::Choice(std::int64_t value, std::source_location where)
    : Choice(Access::choice(value, to_string(place_of(where)))) {}

Choice::Choice(Whole /*whole*/) : values_{schedules::kWhole} {}

Choice one_of(const std::vector<Choice>& options, std::source_location where) {
  return Access::choice(options, to_string(place_of(where)));
}

Axis::Axis(const Index& index) : name_(index.name()) {}

StageSchedule StageSchedule::block(const Axis& axis, const std::vector<Choice>& sizes) {
  const Verb verb(stage_, "block");
  verb.require(!sizes.empty(), "it needs at least one size");
  schedules::Blocks blocks{verb.axis(axis), {}};
  for (const Choice& size : sizes) blocks.sizes.push_back(Access::number(size));
  say(Access::edit(*this).blocks, std::move(blocks));
  return *this;
}

StageSchedule StageSchedule::tile(const Axis& axis, const Choice& size) {
  auto tile = Verb(stage_, "tile").count(axis, size);
  say(Access::edit(*this).tiles, std::move(tile));
  return *this;
}

StageSchedule StageSchedule::order(const std::vector<Axis>& axes) {
  const Verb verb(stage_, "order");
  verb.require(!axes.empty(), "it needs at least one axis");
  Access::edit(*this).order = verb.axes(axes);
  return *this;
}

StageSchedule StageSchedule::parallel(const std::vector<Axis>& axes) {
  Access::edit(*this).parallel = Verb(stage_, "parallel").axes(axes);
  return *this;
}

StageSchedule StageSchedule::serial() { return parallel(std::vector<Axis>()); }

StageSchedule StageSchedule::persistent() {
  Access::edit(*this).persistent = true;
  return *this;
}

StageSchedule StageSchedule::transient() {
  Access::edit(*this).persistent = false;
  return *this;
}

StageSchedule StageSchedule::cluster(const Axis& axis, const Choice& blocks) {
  Access::edit(*this).cluster = Verb(stage_, "cluster").count(axis, blocks);
  return *this;
}

StageSchedule StageSchedule::write_past_cache() {
  Access::edit(*this).past_cache = true;
  return *this;
}

StageSchedule StageSchedule::write_to_cache() {
  Access::edit(*this).past_cache = false;
  return *this;
}

StageSchedule StageSchedule::vectorize(const Axis& axis) {
  Access::edit(*this).vectorize = Verb(stage_, "vectorize").axes({axis});
  return *this;
}

StageSchedule StageSchedule::scalar() {
  Access::edit(*this).vectorize.emplace();
  return *this;
}

StageSchedule StageSchedule::unroll(const Axis& axis, const Choice& count) {
  auto unroll = Verb(stage_, "unroll").count(axis, count);
  say(Access::edit(*this).unrolls, std::move(unroll));
  return *this;
}

StageSchedule StageSchedule::split(const Axis& axis, const Choice& parts) {
  Access::edit(*this).split = Verb(stage_, "split").count(axis, parts);
  return *this;
}

StageSchedule StageSchedule::stage(const TensorName& tensor, const StageOptions& options) {
  Staging staging = Verb(stage_, "stage").staging(Staging::Kind::per_block, tensor, options);
  say(Access::edit(*this).stagings, std::move(staging));
  return *this;
}

StageSchedule StageSchedule::stage_once(const TensorName& tensor, const ReadOptions& options) {
  Staging staging =
      Verb(stage_, "stage_once").staging(Staging::Kind::once, tensor, {.along = options.along});
  say(Access::edit(*this).stagings, std::move(staging));
  return *this;
}

StageSchedule StageSchedule::read_in_place(const TensorName& tensor, const ReadOptions& options) {
  Staging staging = Verb(stage_, "read_in_place")
                        .staging(Staging::Kind::in_place, tensor, {.along = options.along});
  say(Access::edit(*this).stagings, std::move(staging));
  return *this;
}

StageSchedule StageSchedule::inlined() {
  Access::edit(*this).placement = Placement{.kind = Placement::Kind::inlined};
  return *this;
}

StageSchedule StageSchedule::fuse_into(const TensorName& consumer, const FuseOptions& options) {
  Access::edit(*this).placement =
      Placement{Placement::Kind::fused, Access::name(consumer),
                Verb(stage_, "fuse_into").loop(options.at, options.level)};
  return *this;
}

StageSchedule StageSchedule::in_memory() {
  Access::edit(*this).placement = Placement{.kind = Placement::Kind::in_memory};
  return *this;
}

StageSchedule Schedule::operator[](const TensorName& stage) { return {*this, stage}; }

bool Schedule::empty() const { return *this == Schedule(); }

bool Schedule::operator==(const Schedule& other) const {
  return to_string(*this) == to_string(other);
}

std::string to_string(const Schedule& schedule) {
  return schedules::to_text(schedules::directives_of(schedule));
}

std::ostream& operator<<(std::ostream& stream, const Schedule& schedule) {
  return stream << to_string(schedule);
}

}  // namespace kiln
