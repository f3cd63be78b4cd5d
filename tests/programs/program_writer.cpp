#include "tests/programs/program_writer.h"

#include <kiln/program.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "support/element.h"
#include "support/types.h"

namespace kiln::testing {
namespace {

template <typename T>
bool has(const std::vector<T>& list, const T& item) {
  return std::ranges::find(list, item) != list.end();
}

std::string listed(const Axes& axes, std::string Axis::* field) {
  std::string text;
  for (const Axis& axis : axes) text += (text.empty() ? "" : ", ") + axis.*field;
  return text;
}

// An empty axis counts as 1, or the others beside it would have no limit.
std::int64_t volume(const Axes& axes) {
  std::int64_t product = 1;
  for (const Axis& axis : axes) product *= std::max<std::int64_t>(axis.length, 1);
  return product;
}

std::byte* element(Array& array, std::int64_t number) {
  return static_cast<std::byte*>(array.data()) + (number * size_of(array.type()));
}

}  // namespace

std::string fill(std::string_view pattern, std::initializer_list<std::string> parts) {
  std::string text;
  for (std::size_t n = 0; n < pattern.size(); ++n) {
    text += pattern[n] == '$' ? parts.begin()[pattern[++n] - '0'] : std::string(1, pattern[n]);
  }
  return text;
}

std::uint64_t Dice::bits() {  // SplitMix64
  std::uint64_t x = state_ += 0x9e3779b97f4a7c15ULL;
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9ULL;
  x = (x ^ (x >> 27)) * 0x94d049bb133111ebULL;
  return x ^ (x >> 31);
}

std::int64_t Dice::between(std::int64_t low, std::int64_t high) {
  return low + static_cast<std::int64_t>(bits() % static_cast<std::uint64_t>(high - low + 1));
}

Axes operator+(Axes a, const Axes& b) {
  for (const Axis& axis : b) {
    if (!has(a, axis)) a.push_back(axis);
  }
  return a;
}

Axes operator-(Axes a, const Axes& b) {
  std::erase_if(a, [&](const Axis& axis) { return has(b, axis); });
  return a;
}

std::string names(const Axes& axes) { return listed(axes, &Axis::name); }
std::string over(const Axes& axes) {
  return axes.size() == 1 ? names(axes) : "{" + names(axes) + "}";
}

std::string Stored::read(const Axes& moved, const std::vector<std::string>& positions) const {
  Axes at = axes;
  for (std::size_t n = 0; n < moved.size(); ++n) {
    at[std::ranges::find(axes, moved[n]) - axes.begin()].name = positions[n];
  }
  return fill("$0($1)", {name, names(at)});
}

ProgramWriter::ProgramWriter(Dice& dice)
    : dice_(dice),
      budget_(dice.pick<std::int64_t>({300, 3000, 3000, 20000, 20000, 80000})),
      usual_type_(dice.percent(55) ? f32 : any_type()),
      data_(dice.percent(50)   ? Data::integers
            : dice.percent(60) ? Data::fractions
            : dice.percent(60) ? Data::with_specials
                               : Data::with_subnormals) {}

Axis ProgramWriter::axis(const Axes& context) {
  const std::int64_t most = std::max<std::int64_t>(budget_ / volume(context), 2);
  if (!sizes_.empty() && dice_.percent(20)) {
    const Axis size = dice_.pick(sizes_);
    if (size.length <= most) return axis(size.extent, size.length);
  }
  std::vector<std::int64_t> lengths = {1,  2,  3,  4,  5,   6,   7,   8,   9,   11, 12, 13,
                                       15, 16, 17, 19, 23,  24,  31,  32,  33,  37, 48, 63,
                                       64, 65, 67, 97, 127, 128, 129, 200, 257, 389};
  if (context.empty() && dice_.percent(10)) lengths = {1, 1031, 4099};
  std::erase_if(lengths, [&](std::int64_t length) { return length > most; });
  const std::int64_t length = dice_.percent(2) ? 0 : dice_.pick(lengths);
  return axis(extent_of(length).extent, length);
}

Axis ProgramWriter::extent_of(std::int64_t length) {
  if (dice_.percent(20)) return {"", std::to_string(length), length};
  sizes_.push_back({"", fresh("N"), length});
  declare(fill("size $0 = $1\n", {sizes_.back().extent, std::to_string(length)}));
  return sizes_.back();
}

Axis ProgramWriter::step_axis(const Axis& dimension) {
  Axis made{fresh("t"), dimension.extent, dimension.length};
  text_ += fill("index $0 < $1\n", {made.name, made.extent});
  // An i64 whose value is not known when a position is checked.
  flat_text_ += fill("let $0 = cast(i64, sin(0))\n", {made.name});
  return made;
}

void ProgramWriter::declare(const std::string& line) {
  text_ += line;
  flat_text_ += line;
}

void ProgramWriter::state(const std::string& line) {
  statements() += std::string(2 * loops_.size(), ' ') + line;
  flat_text_ += line;
}

std::vector<Stored> ProgramWriter::begin_loop(const Axis& step,
                                              const std::vector<Stored>& initial) {
  OpenLoop loop{{}, {}, tensors_.size()};
  std::string lasts;
  std::string starts;
  for (const Stored& start : initial) {
    const std::string read = start.read().text;
    const bool keeps_type = type_of(start.read()) == start.type;
    for (std::vector<Stored>* list : {&loop.carried, &loop.lasts}) {
      list->push_back({fresh(list == &loop.lasts ? "L" : "U"), start.axes, start.type});
      flat_text_ += fill(keeps_type ? "$0 = $1\n" : "$0 = cast($2, $1)\n",
                         {list->back().read().text, read, std::string(to_string(start.type))});
    }
    lasts += (lasts.empty() ? "" : ", ") + loop.lasts.back().name;
    starts += fill(", $0 = $1", {loop.carried.back().name, start.name});
  }
  loop_text_ += fill("$0$1 = iterate($2$3) {\n",
                     {std::string(2 * loops_.size(), ' '), lasts, step.name, starts});
  tensors_.insert(tensors_.end(), loop.carried.begin(), loop.carried.end());
  return loops_.emplace_back(std::move(loop)).carried;
}

std::vector<Stored> ProgramWriter::end_loop(const std::vector<Stored>& nexts,
                                            const std::string& until) {
  const OpenLoop loop = std::move(loops_.back());
  loops_.pop_back();
  const std::string indent(2 * loops_.size(), ' ');
  for (std::size_t n = 0; n < nexts.size(); ++n)
    loop_text_ += fill("$0  next $1 = $2\n", {indent, loop.carried[n].name, nexts[n].name});
  if (!until.empty()) loop_text_ += fill("$0  until $1\n", {indent, until});
  loop_text_ += indent + "}\n";
  if (loops_.empty()) text_ += std::exchange(loop_text_, "");
  tensors_.resize(loop.tensor_count);
  tensors_.insert(tensors_.end(), loop.lasts.begin(), loop.lasts.end());
  return loop.lasts;
}

Axis ProgramWriter::axis(const std::string& extent, std::int64_t length) {
  Axis made{fresh("i"), extent, std::max<std::int64_t>(length, 0)};
  // Later arithmetic on an extent must start from the length that it really has.
  if (length < 0) made.extent = fill("max($0, 0)", {extent});
  declare(fill("index $0 < $1\n", {made.name, extent}));
  return made;
}

Axis ProgramWriter::tiny_axis() {
  const std::int64_t length = dice_.pick<std::int64_t>({1, 2, 2, 3, 3, 3, 4, 5});
  return axis(std::to_string(length), length);
}

bool ProgramWriter::affords(const Axes& axes) const { return volume(axes) <= budget_; }

DType ProgramWriter::element_type() { return dice_.percent(85) ? usual_type_ : any_type(); }
DType ProgramWriter::any_type() {
  return static_cast<DType>(dice_.between(0, std::ssize(kAllTypes) - 1));
}

Stored ProgramWriter::declare_input(const Axes& dimensions, DType type) {
  const bool constant = dice_.percent(12);
  const Stored tensor{fresh("X"), dimensions, type, !constant};
  declare(fill("input $0$1: $2[$3]\n",
               {constant ? "const " : "", tensor.name, std::string(to_string(type)),
                listed(dimensions, &Axis::extent)}));
  std::vector<std::int64_t> shape;
  for (const Axis& dimension : dimensions) shape.push_back(dimension.length);
  inputs_.emplace_back(type, shape);
  return tensor;
}

double ProgramWriter::random_float(DType type) {
  if (data_ == Data::with_specials && dice_.percent(2)) {
    return dice_.pick<double>({inf, -inf, std::nan(""), -0.0});
  }
  if (data_ == Data::with_subnormals && dice_.percent(50)) {
    const double least = type == f64   ? 0x1p-1074
                         : type == f32 ? 0x1p-149
                         : type == f16 ? 0x1p-24
                                       : 0x1p-133;
    const std::int64_t most = size_of(type) == 2 ? 300 : 20'000'000;
    return least * static_cast<double>(dice_.between(-most, most) >> dice_.between(0, 8));
  }
  if (data_ == Data::fractions || data_ == Data::with_subnormals)
    return static_cast<double>(dice_.between(-30000, 30000)) / 1e4;
  return static_cast<double>(dice_.between(-3, 3));
}

Stored ProgramWriter::input(const Axes& dimensions, DType type) {
  tensors_.push_back(declare_input(dimensions, type));
  Array& array = inputs_.back();
  const bool whole_range =
      type != boolean && dice_.percent(size_of(type) == 1 || is_wide_unsigned(type) ? 40 : 10);
  for (std::int64_t n = 0; n < array.element_count(); ++n) {
    if (is_float(type)) {
      store_float(random_float(type), element(array, n), type);
    } else if (whole_range) {
      store_integer(static_cast<std::int64_t>(dice_.bits()), element(array, n), type);
    } else {
      const std::int64_t low = std::max<std::int64_t>(lowest_integer(type), -3);
      store_integer(dice_.between(low, type == boolean ? 1 : 3), element(array, n), type);
    }
  }
  return tensors_.back();
}

Stored ProgramWriter::positions(const Axes& dimensions, const std::vector<std::int64_t>& values) {
  DType type = dice_.pick<DType>({i32, i32, i32, i64, i64, i16, u16, u8, i8, u32, u64});
  if (std::ranges::any_of(values, [&](auto value) { return value > highest_number(type); }))
    type = i32;
  Stored tensor = declare_input(dimensions, type);
  for (std::int64_t n = 0; n < inputs_.back().element_count(); ++n) {
    store_integer(values.at(n), element(inputs_.back(), n), type);
  }
  return tensor;
}

Stored ProgramWriter::positions(const Axes& dimensions, std::int64_t highest) {
  std::vector<std::int64_t> values(volume(dimensions));
  for (std::int64_t& value : values) value = dice_.between(0, highest);
  return positions(dimensions, values);
}

Stored ProgramWriter::define(const Term& term) {
  return define_in_order({term.text, dice_.percent(20) ? dice_.shuffled(term.axes) : term.axes});
}

Stored ProgramWriter::define_in_order(const Term& term) {
  tensors_.push_back({fresh("T"), term.axes, type_of(term)});
  state(fill("$0 = $1\n", {tensors_.back().read().text, term.text}));
  return tensors_.back();
}

Stored ProgramWriter::define_scatter(const Stored& base, const std::string& call) {
  const std::string name = fresh("T");
  state(fill("$0 = $1\n", {name, call}));
  // A base with no width of its own takes that of the value.
  tensors_.push_back(
      {name, base.axes, parse(flat_text_ + "output " + name).outputs().front().type});
  return tensors_.back();
}

Term ProgramWriter::spell(const Term& term) {
  if (dice_.percent(60)) return define(term).read();
  return term.text.size() > 60 ? Term{let(term.text), term.axes} : term;
}

std::string ProgramWriter::let(const std::string& text) {
  std::string name = fresh("e");
  state(fill("let $0 = $1\n", {name, text}));
  return name;
}

DType ProgramWriter::type_of(const Term& term) const {
  const std::string probe = fill("probe($0) = $1\noutput probe", {names(term.axes), term.text});
  return parse(flat_text_ + probe).outputs().front().type;
}

void ProgramWriter::output(const Stored& tensor, const std::string& in_place) {
  if (has(spoken_for_, tensor.name) || !loops_.empty()) return;
  const bool reuses = !in_place.empty() && !has(spoken_for_, in_place);
  outputs_.push_back(tensor.name + (reuses ? " in " + in_place : ""));
  spoken_for_.insert(spoken_for_.end(), {tensor.name, in_place});
}

RandomProgram ProgramWriter::finish() && {
  for (const std::string& output : dice_.shuffled(outputs_)) text_ += fill("output $0\n", {output});
  const Program program = parse(text_);
  std::vector<std::int64_t> values;
  for (const std::string& name : program.size_names()) {
    values.push_back(std::ranges::find(sizes_, name, &Axis::extent)->length);
  }
  return {std::move(text_), std::move(values), std::move(inputs_)};
}

}  // namespace kiln::testing
