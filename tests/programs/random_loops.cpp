// A loop carries one main tensor, which each step updates as some real loop does, and up to two
// companions: a history, a total, the value before, or a clock.

#include "tests/programs/random_loops.h"

#include <algorithm>

#include "support/types.h"

namespace kiln::testing {
namespace {

enum class Companion : std::uint8_t { history, total, previous, counter, clock, unchanged };

class LoopWriter {
 public:
  LoopWriter(Dice& dice, ProgramWriter& writer, RandomTerms& terms, const RandomShape& shape,
             int depth)
      : dice_(dice), writer_(writer), terms_(terms), shape_(shape), depth_(depth) {}

  Term write(const Term& x) && {
    std::vector<Stored> initial = {first_state(x)};
    choose_steps(initial.front());
    std::vector<Companion> companions;
    for (int n = dice_.pick<int>({0, 0, 1, 1, 2}); n > 0; --n) {
      using enum Companion;
      companions.push_back(
          dice_.pick<Companion>({history, history, total, previous, counter, clock, unchanged}));
      initial.push_back(first_value(companions.back(), initial.front()));
    }

    const std::vector<Stored> carried = writer_.begin_loop(step_, initial);
    const Stored& state = carried.front();
    std::vector<Stored> nexts = {next_state(state, carried.back())};
    for (const Companion companion : companions)
      nexts.push_back(next_value(companion, carried[nexts.size()], state, nexts.front()));
    const std::vector<Stored> lasts =
        writer_.end_loop(nexts, dice_.percent(25) ? condition(state, nexts.front()) : "");

    for (std::size_t n = 0; n < lasts.size(); ++n) {
      if (!dice_.percent(n == 0 ? 50 : 80)) continue;
      writer_.output(lasts[n], initial[n].reusable && dice_.percent(50) ? initial[n].name : "");
    }
    return lasts.front().read();
  }

 private:
  [[nodiscard]] Axis dimension() const { return {"", step_.extent, step_.length}; }

  Stored first_state(const Term& x) {
    if (dice_.percent(35)) return writer_.input(x.axes, writer_.element_type());
    is_untyped_ = dice_.percent(20);
    if (is_untyped_) return literals(x.axes, writer_.element_type());
    return writer_.define_in_order({terms_.cast(writer_.type_of(x), x.text), x.axes});
  }

  // It takes `type` from its next value.
  Stored literals(const Axes& axes, DType type) {
    Stored tensor = writer_.define_in_order({is_float(type) ? "1.0" : "0", axes});
    tensor.type = type;
    return tensor;
  }

  // As many steps as an axis is long let a step read a row, as Floyd and Warshall's does.
  void choose_steps(const Stored& state) {
    for (const Axis& axis : dice_.shuffled(state.axes)) {
      if (axis.length > 12 || !dice_.percent(50)) continue;
      pivot_ = {axis};
      step_ = writer_.step_axis(axis);
      return;
    }
    const auto count = dice_.pick<std::int64_t>({0, 1, 2, 2, 3, 3, 4, 5, depth_ == 0 ? 9 : 2});
    step_ = writer_.step_axis(writer_.extent_of(count));
  }

  Stored first_value(Companion companion, const Stored& state) {
    switch (companion) {
      case Companion::history: {
        const Axes axes = Axes{writer_.axis(step_.extent, step_.length)} + state.axes;
        if (dice_.percent(50)) return writer_.input(axes, state.type);
        return writer_.define_in_order({terms_.cast(state.type, "0"), axes});
      }
      case Companion::total: return literals(terms_.some(state.axes, 50), writer_.element_type());
      case Companion::counter: return literals({}, dice_.pick<DType>({i32, i64}));
      case Companion::clock: return writer_.define_in_order({"0.25", {}});
      default: return writer_.input(state.axes, state.type);
    }
  }

  Stored next_value(Companion companion, const Stored& own, const Stored& state,
                    const Stored& next) {
    const std::string value = own.read().text;
    switch (companion) {
      case Companion::history: {
        Axes at = own.axes;
        at.front().name = fill(dice_.word({"$0", "$0", "$1 - 1 - $0"}), {step_.name, step_.extent});
        return writer_.define_scatter(
            own, fill("$0($1, {$2}, $3)", {dice_.word({"scatter", "scatter", "scatter_add"}),
                                           own.name, names(at), next.read().text}));
      }
      case Companion::total:
        return like(own, {fill("($0 + $1)", {value, onto(own.axes, state.read()).text}), own.axes});
      case Companion::counter: return like(own, {fill("($0 + $1 + 1)", {value, step_.name}), {}});
      case Companion::clock: return writer_.define_in_order({fill("($0 + 0.1)", {value}), {}});
      case Companion::previous: return state;
      default: return own;
    }
  }

  Stored next_state(const Stored& state, const Stored& companion) {
    Term x = state.read();
    if (!pivot_.empty() && !is_untyped_ && dice_.percent(40)) return write_row(state);
    if (dice_.percent(45) && !state.axes.empty()) x = neighbours(state);
    if (dice_.percent(40)) x.text = terms_.either_way(x.text, "+", of_the_step(state));
    if (companion.name != state.name && dice_.percent(50))
      x.text = terms_.either_way(x.text, "-", onto(state.axes, companion.read()).text);
    if (dice_.percent(40)) x = onto(state.axes, writer_.spell(shape_(writer_.spell(x))));
    if (depth_ < 2 && dice_.percent(12))
      x = LoopWriter(dice_, writer_, terms_, shape_, depth_ + 1).write(x);
    if (dice_.percent(40)) x = terms_.pointwise(writer_.spell(x), 2);
    if (is_float(state.type) && dice_.percent(50)) x.text = fill("(0.5 * $0)", {x.text});
    return like(state, x);
  }

  // A stencil whose border stays as it is, or wraps round.
  Term neighbours(const Stored& state) {
    const bool wraps = dice_.percent(25);
    std::string inside = "true";
    std::string sum = state.read().text;
    for (const Axis& axis : terms_.some(state.axes, 60, 1)) {
      const std::string reach = dice_.word({"1", "1", "1", "2"});
      inside += fill(" && $0 >= $1 && $0 < $2 - $1", {axis.name, reach, axis.extent});
      for (const char* sign : {"-", "+"}) {
        const std::string at =
            fill(wraps ? "($0 $1 $2) % ($3)" : "$0 $1 $2", {axis.name, sign, reach, axis.extent});
        sum += dice_.word({" + ", " + ", " - "}) + state.read({axis}, {at});
      }
    }
    return {fill(wraps ? "($1)" : "where($0, $1, $2)", {inside, sum, state.read().text}),
            state.axes};
  }

  // Something that differs from step to step.
  std::string of_the_step(const Stored& state) {
    if (!pivot_.empty() && dice_.percent(50)) return state.read(pivot_, {step_.name});
    if (dice_.percent(25)) return fill(dice_.word({"$0", "($0 % 2)", "($0 == 1)"}), {step_.name});
    const Stored rows = writer_.input(
        dice_.shuffled(Axes{dimension()} + terms_.some(state.axes, 70)), writer_.element_type());
    if (dice_.percent(70)) return rows.read({dimension()}, {step_.name});
    return fill("where($0 > 0, $1, 1)",
                {step_.name, rows.read({dimension()}, {step_.name + " - 1"})});
  }

  // One row is written in place, from the row before or from a mirrored one.
  Stored write_row(const Stored& state) {
    const Axis& axis = pivot_.front();
    const std::string other =
        dice_.percent(60)
            ? fill("where($0 > 0, $1, 1)", {step_.name, state.read(pivot_, {step_.name + " - 1"})})
            : state.read(pivot_, {fill("$0 - 1 - $1", {axis.extent, step_.name})});
    const Term row = terms_.pointwise({other, state.axes - pivot_}, 1);
    Axes at = state.axes;
    std::ranges::find(at, axis)->name = step_.name;
    const std::string kind = dice_.word({"scatter", "scatter", "scatter_add", "scatter_max"});
    return writer_.define_scatter(
        state,
        fill("$0($1, {$2}, $3)", {kind, state.name, names(at), terms_.cast(state.type, row.text)}));
  }

  std::string condition(const Stored& state, const Stored& next) {
    if (dice_.percent(40)) return step_.name + " >= " + dice_.word({"0", "1", "2"});
    const std::string test = fill(dice_.word({"$1 > 4", "$0 == $1", "abs($1 - $0) < 2"}),
                                  {state.read().text, next.read().text});
    if (state.axes.empty()) return test;
    return fill("$0($1, $2)", {dice_.word({"any", "all"}), over(state.axes), test});
  }

  // `x` with no axes but these.
  Term onto(const Axes& axes, const Term& x) {
    const Axes others = x.axes - axes;
    if (others.empty()) return {x.text, axes};
    return {fill("$0($1, $2)", {dice_.word({"sum", "sum", "max_over"}), over(others), x.text}),
            axes};
  }

  Stored like(const Stored& carried, const Term& x) {
    return writer_.define_in_order({terms_.cast(carried.type, x.text), carried.axes});
  }

  Dice& dice_;
  ProgramWriter& writer_;
  RandomTerms& terms_;
  const RandomShape& shape_;
  int depth_;
  Axis step_;
  /// The state gets its type from a cast, which a scatter into it would lack.
  bool is_untyped_ = false;
  /// The axis of the state that is as long as the loop, if it has chosen one.
  Axes pivot_;
};

}  // namespace

Term write_random_loop(Dice& dice, ProgramWriter& writer, RandomTerms& terms, const Term& x,
                       const RandomShape& shape) {
  return LoopWriter(dice, writer, terms, shape, 0).write(x);
}

}  // namespace kiln::testing
