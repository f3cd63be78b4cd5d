// A random program is a short chain of shapes that real programs have, each in one of its many
// spellings, with free-form expressions before, between and after them.

#include "tests/programs/random_program.h"

#include <kiln/error.h>

#include <algorithm>
#include <numeric>
#include <span>

#include "support/types.h"
#include "tests/programs/random_loops.h"
#include "tests/programs/random_terms.h"

namespace kiln::testing {
namespace {

constexpr std::size_t kMostAxes = 4;

class Generator {
 public:
  explicit Generator(std::uint64_t seed) : dice_(seed), writer_(dice_), terms_(dice_, writer_) {}

  RandomProgram generate(bool with_loops) && {
    using G = Generator;
    const std::vector<Term (G::*)(const Term&)> shapes = {
        &G::free_form, &G::free_form, &G::contraction, &G::contraction, &G::contraction,
        &G::reduction, &G::reduction, &G::softmax,     &G::attention,   &G::attention,
        &G::norm,      &G::stencil,   &G::stencil,     &G::scan,        &G::custom_reduce,
        &G::gather,    &G::scatter,   &G::reshape,     &G::sparse_rows, &G::read_twice,
        &G::sort};
    Axes axes;
    for (int n = dice_.pick<int>({0, 1, 1, 2, 2, 2, 2, 2, 3, 3}); n > 0; --n) {
      axes.push_back(writer_.axis(axes));
    }
    Term x = terms_.operand(dice_.shuffled(axes));
    const RandomShape shape = [&](const Term& y) { return (this->*dice_.pick(shapes))(y); };
    for (int n = with_loops ? dice_.pick<int>({1, 1, 1, 2}) : 0; n > 0; --n)
      x = write_random_loop(dice_, writer_, terms_, x, shape);
    for (int n = with_loops ? dice_.pick<int>({0, 0, 1})
                            : dice_.pick<int>({1, 1, 1, 2, 2, 2, 3, 3, 4});
         n > 0; --n) {
      x = shape(x);
      if (dice_.percent(30)) x = terms_.pointwise(writer_.spell(x), 2);
      if (n == 1) break;
      x = writer_.spell(x);
      if (dice_.percent(12)) x = output(x);
    }
    output(x);
    return std::move(writer_).finish();
  }

 private:
  Term free_form(const Term& x) { return terms_.pointwise(with_axes(x, 0), 3); }
  Term contraction(const Term& given);
  Term reduction(const Term& given);
  Term softmax(const Term& given);
  Term attention(const Term& given);
  Term norm(const Term& given);
  Term stencil(const Term& given);
  Term scan(const Term& given);
  Term sort(const Term& given);
  Term custom_reduce(const Term& given);
  Term gather(const Term& given);
  Term scatter(const Term& given);
  Term reshape(const Term& given);
  Term sparse_rows(const Term& given);
  Term read_twice(const Term& given);

  Term with_axes(Term x, std::size_t fewest);
  /// Mostly the last, as in real programs.
  Axis inner_axis(const Term& x) { return dice_.percent(60) ? x.axes.back() : dice_.pick(x.axes); }
  std::string sum() { return dice_.percent(8) ? "reproducible_sum" : "sum"; }
  Term weights(const Axes& axes, const Axis& depth);
  std::string reduce(const Term& x, const Axes& bound);
  std::pair<Term, Term> exponentials(const Term& scores, const Axis& j);
  Term output(const Term& x);

  Dice dice_;
  ProgramWriter writer_;
  RandomTerms terms_;
};

// Broadcasts `x` against new operands until it has enough axes, and now and then one more.
Term Generator::with_axes(Term x, std::size_t fewest) {
  if (x.axes.size() < 3 && dice_.percent(10)) fewest = std::max(fewest, x.axes.size() + 1);
  while (x.axes.size() < fewest) {
    const Axes added = {dice_.percent(15) ? writer_.tiny_axis() : writer_.axis(x.axes)};
    const Term other = terms_.operand(terms_.some(x.axes, 50) + added);
    x = {terms_.either_way(x.text, dice_.word({"+", "-", "*"}), other.text), x.axes + added};
  }
  return x;
}

Term Generator::output(const Term& x) {
  for (const Stored& input : dice_.shuffled(writer_.tensors())) {
    const bool fits =
        input.reusable && std::ranges::equal(input.axes, x.axes, {}, &Axis::extent, &Axis::extent);
    if (!fits || !dice_.percent(25)) continue;
    const Stored result = writer_.define_in_order({terms_.cast(input.type, x.text), x.axes});
    writer_.output(result, input.name);
    return result.read();
  }
  const Stored result = writer_.define(
      {dice_.percent(12) ? terms_.cast(writer_.any_type(), x.text) : x.text, x.axes});
  writer_.output(result);
  return result.read();
}

// A contraction's second operand: plain, computed, packed in nibbles, or picked by a loaded index.
Term Generator::weights(const Axes& axes, const Axis& depth) {
  if (dice_.percent(8)) {
    const Axis pairs = {"", fill("($0 + 1) / 2", {depth.extent}), (depth.length + 1) / 2};
    const Axis groups = {"", fill("($0 + 7) / 8", {depth.extent}), (depth.length + 7) / 8};
    const Axes rest = axes - Axes{depth};
    return {fill("(((($0 >> (4 * ($1 % 2))) & 15) - 8) * $2)",
                 {writer_.input(rest + Axes{pairs}, u8).read({pairs}, {depth.name + " / 2"}),
                  depth.name,
                  writer_.input(rest + Axes{groups}, f32).read({groups}, {depth.name + " / 8"})}),
            axes};
  }
  const Term plain = terms_.operand(axes);
  return dice_.percent(20) ? writer_.spell(terms_.pointwise(plain, 1)) : plain;
}

Term Generator::contraction(const Term& given) {
  Term x = with_axes(given, dice_.percent(70) ? 2 : 1);
  if (dice_.percent(20)) x = writer_.spell(terms_.pointwise(x, 1));
  const Axis k = inner_axis(x);
  const Axes bound = Axes{k} + terms_.some(x.axes, 10);
  const Axes kept = x.axes - bound;
  Axes added;
  for (int n = dice_.pick<int>({0, 1, 1, 1, 1, 2}); n > 0 && (kept + added).size() < kMostAxes;
       --n) {
    added.push_back(writer_.axis(x.axes + added));
  }
  const Axes own = terms_.some(kept, 20) + bound + added;
  const auto product = [&] {
    std::string factor;
    if (!kept.empty() && dice_.percent(8)) {
      const Axis experts = {"", "3", 3};
      const std::string chosen = writer_.positions({kept.front()}, 2).read().text;
      factor = writer_.input(Axes{experts} + own, writer_.element_type()).read({experts}, {chosen});
    } else {
      factor = weights(own, k).text;
    }
    std::string term = terms_.either_way(x.text, "*", factor);
    if (dice_.percent(15))
      term = terms_.either_way(term, "*", terms_.operand(terms_.some(x.axes + added, 30)).text);
    if (dice_.percent(8))
      term = fill("where($0, $1, 0)", {terms_.mask(kept + added + bound), term});
    return writer_.spell(
        {fill("$0($1, $2)", {sum(), over(dice_.shuffled(bound)), term}), kept + added});
  };
  Term result = product();
  if (dice_.percent(12))
    result.text = fill(dice_.word({"($0 + $1)", "(silu($0) * $1)"}), {result.text, product().text});
  if (dice_.percent(35))
    result.text = terms_.either_way(result.text, "+", terms_.operand(added).text);
  return result;
}

std::string Generator::reduce(const Term& x, const Axes& bound) {
  const std::string pattern =
      dice_.word({"sum($0, $1)", "sum($0, $1)", "sum($0, $1 * $1)", "sum($0, abs($1))",
                  "max_over($0, $1)", "max_over($0, $1)", "min_over($0, $1)", "argmax($0, $1)",
                  "argmin($0, $1)", "any($0, $1 > 2)", "all($0, $1 > -3)", "sum($0, $1 > 0)",
                  "prod($0, where($1 > 2, -1, 1))", "prod($0, clamp($1, 0.75, 1.25))"});
  if (!dice_.percent(20)) return fill(pattern, {over(bound), x.text});
  const std::string filler = dice_.word({"0", "0", "-inf", "inf", "1"});
  return fill(pattern, {over(bound), fill("where($0, $1, $2)",
                                          {terms_.mask(x.axes - bound + bound), x.text, filler})});
}

Term Generator::reduction(const Term& given) {
  const Term x = writer_.spell(with_axes(given, 1));
  const Axes bound = dice_.shuffled(terms_.some(x.axes, 30, 1));
  Term result = writer_.spell({reduce(x, bound), x.axes - bound});
  if (dice_.percent(35)) {
    const Term sibling = {reduce(x, bound), result.axes};
    if (dice_.percent(50)) {
      output(sibling);
    } else {
      result.text =
          terms_.either_way(result.text, dice_.word({"+", "-"}), writer_.spell(sibling).text);
    }
  }
  if (!dice_.percent(35)) return result;
  // Used beside what it reduced, and perhaps reduced again.
  const Term spread = {terms_.either_way(x.text, dice_.word({"-", "*", "+"}), result.text), x.axes};
  return dice_.percent(60) ? spread : Term{reduce(writer_.spell(spread), bound), result.axes};
}

// The numerator and the denominator of a softmax along `j`.
std::pair<Term, Term> Generator::exponentials(const Term& scores, const Axis& j) {
  const Axes rest = scores.axes - Axes{j};
  Term s = terms_.as_float(scores);
  s.text =
      fill(dice_.word({"$0", "($0 * 0.125)", "($0 / sqrt(8))", "(5 * tanh($0 / 5))"}), {s.text});
  if (dice_.percent(12)) {
    const std::string mask = fill("where($0, 0, -inf)", {terms_.mask(rest + Axes{j})});
    s.text = terms_.either_way(s.text, "+", writer_.define({mask, s.axes}).read().text);
  } else if (dice_.percent(55)) {
    s.text = fill(dice_.word({"where($0, $1, -inf)", "where($0, $1, -inf)", "where(!$0, -inf, $1)",
                              "($1 + where($0, 0, -inf))", "where($0, $1, -1e9)"}),
                  {terms_.mask(rest + Axes{j}), s.text});
  }
  s = writer_.spell(s);
  const Term top = writer_.spell({fill("max_over($0, $1)", {j.name, s.text}), rest});
  const Term e = writer_.spell({fill("exp($0 - $1)", {s.text, top.text}), s.axes});
  const Term total = writer_.spell({fill("sum($0, $1)", {j.name, e.text}), rest});
  if (dice_.percent(10)) output({fill("($0 + log($1))", {top.text, total.text}), rest});
  return {e, total};
}

Term Generator::softmax(const Term& given) {
  const Term x = with_axes(given, 1);
  const auto [e, total] = exponentials(x, inner_axis(x));
  return {fill(dice_.word({"($0 / $1)", "($0 / $1)", "($0 * (1 / $1))"}), {e.text, total.text}),
          x.axes};
}

Term Generator::attention(const Term& given) {
  const Term q = with_axes(given, dice_.percent(80) ? 2 : 1);
  const Axis d = inner_axis(q);
  const Axes rows = q.axes - Axes{d};
  const Axes batch = rows.empty() ? rows : terms_.some(rows - Axes{rows.back()}, 80);
  const bool square = !rows.empty() && writer_.affords(q.axes + Axes{{"", "", rows.back().length}});
  const Axis j = square && dice_.percent(60) ? writer_.axis(rows.back().extent, rows.back().length)
                                             : writer_.axis(q.axes);
  const Axis e =
      dice_.percent(60) ? writer_.axis(d.extent, d.length) : writer_.axis(rows + Axes{j});

  const std::string dot = terms_.either_way(q.text, "*", terms_.operand(batch + Axes{j, d}).text);
  const Term scores = writer_.spell({fill("$0($1, $2)", {sum(), d.name, dot}), rows + Axes{j}});
  const auto [numerator, total] = exponentials(scores, j);
  const Term v = terms_.operand(batch + Axes{j, e});
  if (dice_.percent(40)) {
    const std::string weighted = terms_.either_way(numerator.text, "*", v.text);
    const Term sum = writer_.spell({fill("sum($0, $1)", {j.name, weighted}), rows + Axes{e}});
    return {fill("($0 / $1)", {sum.text, total.text}), sum.axes};
  }
  std::string p = fill("($0 / $1)", {numerator.text, total.text});
  if (dice_.percent(15)) p = terms_.cast(dice_.percent(50) ? bf16 : f16, p);
  const std::string weighted = terms_.either_way(writer_.spell({p, scores.axes}).text, "*", v.text);
  return {fill("sum($0, $1)", {j.name, weighted}), rows + Axes{e}};
}

Term Generator::norm(const Term& given) {
  Term x = writer_.spell(terms_.as_float(with_axes(given, 1)));
  const Axes bound = Axes{inner_axis(x)} + terms_.some(x.axes, 10);
  std::string count = "1";
  for (const Axis& axis : bound) count += fill(" * ($0)", {axis.extent});
  const auto mean = [&](const std::string& text) {
    return writer_.spell({fill("(sum($0, $1) / ($2))", {over(bound), text, count}), x.axes - bound})
        .text;
  };
  if (dice_.percent(65)) x = writer_.spell({fill("($0 - $1)", {x.text, mean(x.text)}), x.axes});
  const std::string variance =
      mean(fill(dice_.word({"$0 * $0", "$0 * $0", "pow($0, 2)"}), {x.text}));
  return {fill(dice_.word({"($0 / sqrt($1 + 0.001) * $2)", "($0 * rsqrt($1 + 0.001) + $2)"}),
               {x.text, variance, terms_.operand(bound).text}),
          x.axes};
}

Term Generator::stencil(const Term& given) {
  const Stored image = writer_.define(with_axes(given, dice_.percent(60) ? 2 : 1));
  Axes moved = terms_.some(image.axes, 50, 1);
  if (moved.size() > 2) moved.resize(2);
  const std::string edge = dice_.word({"valid", "padded", "padded", "clamped", "periodic"});
  const std::int64_t stride = dice_.pick<std::int64_t>({1, 1, 1, 2, 3});

  Axes axes = image.axes;
  Axes taps;
  Axes outer;
  for (const Axis& axis : moved) {
    taps.push_back(writer_.tiny_axis());
    const std::int64_t lost = edge == "valid" ? taps.back().length - 1 : 0;
    const std::string extent = fill(stride == 1 ? "$0 - $1" : "($0 - $1 + $2 - 1) / $2",
                                    {axis.extent, std::to_string(lost), std::to_string(stride)});
    const std::int64_t span = axis.length - lost + stride - 1;
    outer.push_back(stride == 1 && lost == 0 ? axis
                                             : writer_.axis(extent, span < 0 ? -1 : span / stride));
    std::ranges::replace(axes, axis, outer.back());
  }
  const std::string filler = dice_.word({"0", "0", "0", "-1"});
  const auto tap = [&](const std::vector<std::string>& offsets) {
    std::vector<std::string> positions;
    std::string inside;
    for (std::size_t n = 0; n < moved.size(); ++n) {
      std::string at = fill(stride == 1 ? "$0 + $2" : "$1 * $0 + $2",
                            {outer[n].name, std::to_string(stride), offsets[n]});
      if (edge != "valid") at += " - " + std::to_string(taps[n].length / 2);
      inside += fill("$0$1 >= 0 && $1 < $2", {n == 0 ? "" : " && ", at, moved[n].extent});
      const char* pattern = edge == "clamped"    ? "clamp($0, 0, $1 - 1)"
                            : edge == "periodic" ? "($0) % ($1)"
                                                 : "$0";
      positions.push_back(fill(pattern, {at, moved[n].extent}));
    }
    return fill(edge == "padded" ? "where($1, $0, $2)" : "$0",
                {image.read(moved, positions), inside, filler});
  };

  if (dice_.percent(35)) {
    std::string text = "0";
    for (std::int64_t n = dice_.between(2, 5); n > 0; --n) {
      std::vector<std::string> offsets;
      for (const Axis& axis : taps)
        offsets.push_back(std::to_string(dice_.between(0, axis.length - 1)));
      text += dice_.word({" + ", " - ", " + 2 * "}) + tap(offsets);
    }
    return {"(" + text + ")", axes};
  }
  const std::string window = tap({taps.front().name, taps.back().name});
  if (dice_.percent(30))
    return {fill(dice_.word({"max_over($0, $1)", "sum($0, $1)"}), {over(taps), window}), axes};
  // A convolution: over channels into new ones, or depthwise.
  const Axes channels = terms_.some(axes - outer, 60);
  const bool mixes = !channels.empty() && dice_.percent(65);
  const Axes filters = mixes ? Axes{writer_.axis(axes + taps)} : Axes{};
  const std::string term =
      terms_.either_way(window, "*", terms_.operand(taps + channels + filters).text);
  return {fill("sum($0, $1)", {over(mixes ? taps + channels : taps), term}),
          mixes ? axes - channels + filters : axes};
}

Term Generator::scan(const Term& given) {
  const Term x = with_axes(given, 1);
  const Axis t = inner_axis(x);
  if (dice_.percent(40)) return {fill("cumsum($0, $1)", {t.name, x.text}), x.axes};
  const std::string pattern = dice_.word({
      "$0($1, {$2}, {$4}, (p, q) -> {p[0] + q[0]})[0]",
      "$0($1, {$2}, {$4}, (p, q) -> {max(p[0], q[0])})[0]",
      // A linear recurrence, with factors of -1, 0 and 1 and with factors that decay.
      ("$0($1, {cast(i32, clamp($3, -1, 1)), $2}, {1, $4}, (p, q) -> {p[0] * q[0], p[1] * q[0] + "
       "q[1]})[1]"),
      ("$0($1, {cast(f32, sigmoid($3)), 1.0 * $2}, {1, $4}, (p, q) -> {p[0] * q[0], p[1] * q[0] + "
       "q[1]})[1]"),
      // A sum that restarts at flags, and the last flagged value.
      ("$0($1, {$3 > 1, $2}, {false, $4}, (p, q) -> {p[0] || q[0], where(q[0], q[1], p[1] + "
       "q[1])})[1]"),
      "$0($1, {$3 > 1, $2}, {true, $4}, (p, q) -> {p[0] || q[0], where(q[0], q[1], p[1])})[1]",
      // These are not associative, and run in order.
      "$0($1, {1.0 * $2}, {$4}, (p, q) -> {0.5 * p[0] + q[0]})[0]",
      "$0($1, {$2}, {$4}, (p, q) -> {max(p[0] + q[0], 0)})[0]",
  });
  return {fill(pattern, {dice_.word({"scan", "scan", "reverse_scan"}), t.name, x.text,
                         terms_.operand(terms_.some(x.axes, 70) + Axes{t}).text,
                         dice_.percent(60) ? "0" : "1 * " + terms_.operand(x.axes - Axes{t}).text}),
          x.axes};
}

Term Generator::sort(const Term& given) {
  const Term x = writer_.spell(with_axes(given, 1));
  const Axis j = inner_axis(x);
  const std::string kind = dice_.word({"sort", "sort", "argsort"});
  if (dice_.percent(35)) {
    // The first few ranks, of which some may have no key.
    const Axis rank = dice_.percent(60) ? writer_.tiny_axis() : writer_.axis(x.axes);
    Axes axes = x.axes;
    std::ranges::replace(axes, j, rank);
    return {fill("$0({$1, $2}, $3)", {kind, rank.name, j.name, x.text}), axes};
  }
  const Term sorted = {fill("$0($1, $2)", {kind, j.name, x.text}), x.axes};
  if (kind == "sort" || dice_.percent(50)) return sorted;
  const std::string order = writer_.spell(sorted).text;
  return {writer_.input(x.axes, writer_.element_type()).read({j}, {order}), x.axes};
}

Term Generator::custom_reduce(const Term& given) {
  const Term x = writer_.spell(with_axes(given, 1));
  const Axes bound = Axes{inner_axis(x)} + terms_.some(x.axes, 15);
  const std::string pattern = dice_.word({
      // A polynomial hash, which notices any element that is out of order. It is associative only
      // if both components wrap at the same width.
      "reduce($0, {31 + 0 * $2, $2}, {1, 7}, (p, q) -> {p[0] * q[0], p[1] * q[0] + q[1]})",
      "reduce($0, {$2, $2}, {100, -100}, (p, q) -> {min(p[0], q[0]), max(p[1], q[1])})",
      // The first greatest value, and its position.
      ("reduce($0, {$2, $4}, {-1000, -1}, $5(p, q) -> let later = q[0] > p[0] in "
       "{where(later, q[0], p[0]), where(later, q[1], p[1])})"),
      // Welford's mean and sum of squared deviations, which is not associative on infinities.
      ("reduce($0, {clamp($3, -1e4, 1e4), 0.0, 1.0}, {0, 0, 0}, "
       "$5(p, q) -> let n = p[2] + q[2], d = q[0] - p[0], "
       "w = q[2] / max(n, 1) in {p[0] + d * w, p[1] + q[1] + d * d * p[2] * w, n})"),
      "reduce($0, {$1, $1 > 2}, {3, false}, (p, q) -> {p[0] + q[0], p[1] || q[1]})",
      // The last element, and an alternating sum, which is not associative.
      "reduce($0, {$2, $2}, {0, 5}, (p, q) -> {q[0], q[1] - p[1]})",
  });
  const std::string tuple = writer_.let(
      fill(pattern, {over(bound), x.text, terms_.as_integer(x).text, terms_.as_float(x).text,
                     bound.front().name, dice_.word({"associative ", "associative ", ""})}));
  const Axes kept = x.axes - bound;
  if (dice_.percent(40)) output({tuple + "[0]", kept});
  return {fill(dice_.word({"$0[1]", "$0[1]", "($0[0] + $0[1])"}), {tuple}), kept};
}

Term Generator::gather(const Term& given) {
  const Stored table = writer_.define(with_axes(given, 1));
  const Axis row = dice_.pick(table.axes);
  const Axes rest = table.axes - Axes{row};
  if (row.length > 0 && dice_.percent(15)) {
    const std::string best =
        writer_.spell({fill("argmax($0, $1)", {row.name, table.read().text}), rest}).text;
    return {writer_.input(table.axes, writer_.element_type()).read({row}, {best}), rest};
  }
  const Axis picked = writer_.axis(rest);
  Axes axes = table.axes;
  std::ranges::replace(axes, row, picked);
  // With a guard, some positions are outside.
  const bool guarded = row.length == 0 || dice_.percent(25);
  const std::string id =
      writer_.positions(terms_.some(rest, 20) + Axes{picked}, row.length + (guarded ? 1 : -1))
          .read()
          .text;
  if (!guarded) return {table.read({row}, {id}), axes};
  return {fill("where($0 >= 1 && $0 - 1 < $1, $2, 0)",
               {id, row.extent, table.read({row}, {id + " - 1"})}),
          axes};
}

Term Generator::scatter(const Term& given) {
  Term x = with_axes(given, 1);
  const Axis source = dice_.pick(x.axes);
  const Axes rest = x.axes - Axes{source};
  const std::string kind = dice_.word(
      {"scatter", "scatter", "scatter_add", "scatter_add", "scatter_max", "scatter_min"});
  Axis slots = kind == "scatter" ? writer_.axis(source.extent + " + 3", source.length + 3)
                                 : writer_.axis(rest);
  if (slots.length == 0) slots = writer_.tiny_axis();

  std::string position;
  if (dice_.percent(30)) {
    const std::string pattern = kind == "scatter"
                                    ? dice_.word({"$0 + 2", "$1 - 1 - $0", "$0 + $2"})
                                    : dice_.word({"$0 % ($1)", "min($0 / 3, $1 - 1)"});
    position = fill(pattern, {source.name, slots.extent, writer_.positions({}, 3).read().text});
  } else if (kind == "scatter") {
    std::vector<std::int64_t> distinct(slots.length);
    std::iota(distinct.begin(), distinct.end(), 0);
    position = writer_.positions({source}, dice_.shuffled(distinct)).read().text;
  } else {
    position =
        writer_.positions(terms_.some(rest, 30) + Axes{source}, slots.length - 1).read().text;
  }
  Axes axes = x.axes;
  std::ranges::replace(axes, source, slots);
  if (kind != "scatter" && dice_.percent(25)) axes = {slots};
  const DType type = writer_.element_type();
  const Stored base = dice_.percent(60) ? writer_.input(axes, type)
                                        : writer_.define({terms_.cast(type, "0"), axes});
  if (!is_float(type)) x = terms_.as_integer(x);

  Axes at = base.axes;
  std::ranges::find(at, slots)->name = position;
  const Stored result =
      writer_.define_scatter(base, fill("$0($1, {$2}, $3)", {kind, base.name, names(at), x.text}));
  if (dice_.percent(50))
    writer_.output(result, base.reusable && dice_.percent(70) ? base.name : "");
  return result.read();
}

Term Generator::reshape(const Term& given) {
  const Stored x = writer_.define(with_axes(given, 1));
  const Axes pair = dice_.shuffled(x.axes);
  const Axis& a = pair.front();
  if (pair.size() > 1 && dice_.percent(45)) {
    const Axis& b = pair[1];
    const Axis flat = writer_.axis(fill("($0) * ($1)", {a.extent, b.extent}), a.length * b.length);
    return {x.read({a, b}, {fill("$0 / ($1)", {flat.name, b.extent}),
                            fill("$0 % ($1)", {flat.name, b.extent})}),
            x.axes - Axes{a, b} + Axes{flat}};
  }
  const Axes rest = x.axes - Axes{a};
  if (x.axes.size() < kMostAxes && dice_.percent(50)) {
    const Axis part = writer_.tiny_axis();
    const Axis whole =
        writer_.axis(fill("($0) / $1", {a.extent, part.extent}), a.length / part.length);
    return {x.read({a}, {fill("$0 * $1 + $2", {whole.name, part.extent, part.name})}),
            rest + Axes{whole, part}};
  }
  // A concatenation.
  Axes parts = {a};
  Axis total = a;
  for (int n = dice_.pick<int>({1, 1, 2, 4}); n > 0; --n) {
    parts.push_back(n == 1 ? writer_.axis(rest) : writer_.tiny_axis());
    total.extent += " + " + parts.back().extent;
    total.length += parts.back().length;
  }
  const Axis all = writer_.axis(total.extent, total.length);
  std::string text = x.read({a}, {all.name});
  std::string start = a.extent;
  for (const Axis& part : std::span(parts).subspan(1)) {
    const std::string next = writer_.input(rest + Axes{part}, x.type)
                                 .read({part}, {fill("$0 - ($1)", {all.name, start})});
    text = fill(dice_.word({"where($0 < $1, $2, $3)", "where($0 >= $1, $3, $2)"}),
                {all.name, start, text, next});
    start += " + " + part.extent;
  }
  return {text, rest + Axes{all}};
}

// A product with a matrix in compressed sparse rows.
Term Generator::sparse_rows(const Term& given) {
  const Stored x = writer_.define(with_axes(given, 1));
  const Axis column = dice_.pick(x.axes);
  if (column.length == 0) return x.read();
  const Axes rest = x.axes - Axes{column};
  const Axis entry = writer_.axis(rest);
  const Axis row = writer_.axis(rest + Axes{entry});

  std::vector<std::int64_t> cuts(row.length + 1);
  for (std::int64_t& cut : cuts) cut = dice_.between(0, entry.length);
  std::ranges::sort(cuts);
  const std::string start =
      writer_.positions({{"", row.extent + " + 1", row.length + 1}}, cuts).name;
  const std::string picked =
      x.read({column}, {writer_.positions({entry}, column.length - 1).read().text});
  return {fill("sum($0, where($1($2) <= $0 && $0 < $1($2 + 1), $3 * $4, 0))",
               {entry.name, start, row.name, terms_.operand({entry}).text, picked}),
          Axes{row} + rest};
}

// One value that is read from two places, which must see the same bits however it is scheduled.
Term Generator::read_twice(const Term& given) {
  const Term x = terms_.as_float(with_axes(given, 1));
  if (x.axes.size() > 1 && dice_.percent(30)) {
    // Spelt twice, with its dimensions in two orders.
    const Axes bound = x.axes.size() > 2 ? Axes{inner_axis(x)} : Axes{writer_.axis(x.axes)};
    const std::string term = terms_.either_way(x.text, "*", terms_.operand(bound).text);
    const Axes kept = x.axes - bound;
    const std::string total = fill("sum($0, $1)", {over(bound), term});
    return {fill("($0 - $1)",
                 {writer_.define_in_order({total, kept}).read().text,
                  writer_.define_in_order({total, {kept.rbegin(), kept.rend()}}).read().text}),
            kept};
  }
  const Stored value = writer_.define(x);
  const Axis along = dice_.pick(value.axes);
  const Axis copy = writer_.tiny_axis();
  const std::string moved =
      value.read({along}, {fill(dice_.word({"min($0 + $1, $2 - 1)", "max($0 - $1, 0)",
                                            "($0 + $1) % ($2)", "where($1 == 0, $0, $2 - 1 - $0)"}),
                                {along.name, copy.name, along.extent})});
  const std::string text =
      fill(dice_.word({"$0", "$0", "($0 - $1)", "($0 == $1)"}), {moved, value.read().text});
  if (value.axes.size() >= kMostAxes)
    return {fill("max_over($0, $1)", {copy.name, text}), value.axes};
  return {text, dice_.shuffled(value.axes + Axes{copy})};
}

// The patterns have negative literals, which may come to meet a u32 or a u64.
RandomProgram first_legal(std::uint64_t seed, bool with_loops) {
  for (Dice again(seed);; seed = again.bits()) {
    try {
      return Generator(seed).generate(with_loops);
    } catch (const Error& error) {
      const std::string message = error.what();
      const auto says = [&](const char* part) { return message.find(part) != std::string::npos; };
      if (!says("does not fit in u32") && !says("does not fit in u64")) throw;
    }
  }
}

}  // namespace

RandomProgram random_program(std::uint64_t seed) { return first_legal(seed, false); }
RandomProgram random_loops(std::uint64_t seed) { return first_legal(seed, true); }

}  // namespace kiln::testing
