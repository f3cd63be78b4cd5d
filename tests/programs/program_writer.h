// Writing a random program line by line: its sizes, indices, inputs with their data, and stages.
#pragma once

#include <kiln/buffer.h>

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "tests/programs/random_program.h"

namespace kiln::testing {

/// `pattern`, with `$0` to `$9` replaced. Unlike a call's arguments, those in braces are evaluated
/// in order, so random choices among them are the same with every compiler.
std::string fill(std::string_view pattern, std::initializer_list<std::string> parts);

/// The standard library's distributions differ from one library to the next.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : state_(seed) {}

  std::uint64_t bits();
  /// Both ends included.
  std::int64_t between(std::int64_t low, std::int64_t high);
  bool percent(int chance) { return between(1, 100) <= chance; }

  template <typename T>
  T pick(const std::vector<T>& list) {
    return list[between(0, std::ssize(list) - 1)];
  }
  std::string word(const std::vector<std::string>& list) { return pick(list); }

  template <typename T>
  std::vector<T> shuffled(std::vector<T> list) {
    for (auto n = std::ssize(list) - 1; n > 0; --n) std::swap(list[n], list[between(0, n)]);
    return list;
  }

 private:
  std::uint64_t state_;
};

/// An index, or with no name just a dimension.
struct Axis {
  std::string name;
  /// As it is written. It needs no brackets before a `+` or a `-`.
  std::string extent;
  std::int64_t length = 0;

  bool operator==(const Axis&) const = default;
};
using Axes = std::vector<Axis>;

/// Those of `a`, then those that only `b` has.
Axes operator+(Axes a, const Axes& b);
Axes operator-(Axes a, const Axes& b);
/// "i, j"
std::string names(const Axes& axes);
/// "i" or "{i, j}"
std::string over(const Axes& axes);

/// An expression that needs no more brackets, with the indices that may be free in it.
struct Term {
  std::string text;
  Axes axes;
};

struct Stored {
  std::string name;
  Axes axes;
  DType type = f32;
  /// An input that an output may reuse.
  bool reusable = false;

  [[nodiscard]] Term read() const { return {fill("$0($1)", {name, names(axes)}), axes}; }
  /// With other positions for some of its axes.
  [[nodiscard]] std::string read(const Axes& moved,
                                 const std::vector<std::string>& positions) const;
};

class ProgramWriter {
 public:
  explicit ProgramWriter(Dice& dice);

  /// A new index, short enough that a loop over it and `context` is cheap.
  Axis axis(const Axes& context);
  Axis axis(const std::string& extent, std::int64_t length);
  Axis tiny_axis();
  /// A dimension of this length, which is a number or a new size.
  Axis extent_of(std::int64_t length);
  /// A new index for begin_loop(), and for nothing else to run over.
  Axis step_axis(const Axis& dimension);
  /// Whether a loop over `axes` is cheap.
  [[nodiscard]] bool affords(const Axes& axes) const;

  /// The type that most of this program's inputs have, or sometimes another.
  DType element_type();
  DType any_type();

  Stored input(const Axes& dimensions, DType type);
  /// Of an integer type that holds the values, none of which is negative.
  Stored positions(const Axes& dimensions, const std::vector<std::int64_t>& values);
  /// Random ones from 0 to `highest`.
  Stored positions(const Axes& dimensions, std::int64_t highest);

  /// A new stage, with the term's axes in their order or in another.
  Stored define(const Term& term);
  Stored define_in_order(const Term& term);
  Stored define_scatter(const Stored& base, const std::string& call);
  /// The same value: as it is, named by `let`, or read from a new stage.
  Term spell(const Term& term);
  /// Names an expression or a tuple.
  std::string let(const std::string& text);
  [[nodiscard]] DType type_of(const Term& term) const;

  /// Gives the carried tensors. An initial value of literals must say which type it will take.
  std::vector<Stored> begin_loop(const Axis& step, const std::vector<Stored>& initial);
  /// Gives the last values. `until` may be empty.
  std::vector<Stored> end_loop(const std::vector<Stored>& nexts, const std::string& until);

  /// All tensors in scope, except those that hold positions.
  [[nodiscard]] const std::vector<Stored>& tensors() const { return tensors_; }

  /// A tensor that is already an output or is in a loop is ignored, as is an input that is already
  /// reused.
  void output(const Stored& tensor, const std::string& in_place = "");
  RandomProgram finish() &&;

 private:
  enum class Data : std::uint8_t { integers, fractions, with_specials, with_subnormals };

  struct OpenLoop {
    std::vector<Stored> carried;
    std::vector<Stored> lasts;
    /// The tensors that were in scope before it.
    std::size_t tensor_count;
  };

  void declare(const std::string& line);
  void state(const std::string& line);
  std::string& statements() { return loops_.empty() ? text_ : loop_text_; }
  std::string fresh(std::string_view prefix) {
    return std::string(prefix) + std::to_string(++count_);
  }
  Stored declare_input(const Axes& dimensions, DType type);
  double random_float(DType type);

  Dice& dice_;
  std::int64_t budget_;
  DType usual_type_;
  Data data_;
  int count_ = 0;
  std::string text_;
  /// The outermost open loop, which comes after all that is declared meanwhile.
  std::string loop_text_;
  /// The same tensors with no loops round them, so that it always parses.
  std::string flat_text_;
  std::vector<OpenLoop> loops_;
  Axes sizes_;
  std::vector<Array> inputs_;
  std::vector<Stored> tensors_;
  std::vector<std::string> outputs_;
  std::vector<std::string> spoken_for_;
};

}  // namespace kiln::testing
