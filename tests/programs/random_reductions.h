// Programs for the main property, on either device, whose sizes or combiners those over the whole
// language do not reach.
#pragma once

#include "tests/programs/route_writer.h"

namespace kiln::testing {

/// A float scatter_add of about a thousand updates or more, which may all meet.
inline RandomProgram long_scatter(std::uint64_t seed) {
  RouteWriter writer(seed);
  const std::int64_t v = writer.size("V", {1, 7, 5000, 9000});
  const std::int64_t d = writer.size("D", {1, 3, 20});
  const std::int64_t t = writer.size("T", {0, 1024, 1025, 1500});
  const DType type = writer.one_of({f32, f32, f64, f16});
  writer.input_between("Table", type, "V, D", {v, d}, -9, 9);
  writer.input_between("x", type == f64 ? f64 : f32, "T, D", {t, d}, -2, 2);
  writer.input_between("at", i32, "T, D", {t, d}, 0,
                       writer.one_of({std::int64_t{0}, v / 2, v - 1}));
  return writer.finish(fmt::format(
      "index t < T, d < D\nX(t, d) = x(t, d) * 3\nY = scatter_add(Table, {})\noutput Y{}\n",
      writer.one_of({"{at(t, 0), d}, X(t, d)", "{at(t, 0), d}, X(t, d)", "{at(t, d), d}, x(t, d)",
                     "{at(t, 0), 0}, X(t, 0)", "{at(t, 0), D - 1 - d}, 1",
                     "{t % V, d / 2}, X(t, d)"}),
      writer.one_of({"", " in Table"})));
}

/// A reduction or a scan whose combiner is not associative, by itself and in a group.
inline RandomProgram reduction_in_order(std::uint64_t seed) {
  RouteWriter writer(seed);
  const std::int64_t m = writer.size("M", {1, 3, 17, 40});
  const std::int64_t n = writer.size("N", {0, 5, 33, 130, 700});
  writer.input_between("x", writer.one_of({f32, f32, f64}), "M, N", {m, n}, -99, 99);
  const char* tail = writer.one_of(
      {"{E}, {0}, (p, q) -> {0.5 * p[0] + q[0]})[0]", "{E}, {1}, (p, q) -> {q[0] - p[0]})[0]",
       "{E}, {0}, (p, q) -> {max(p[0] + q[0], 0)})[0]",
       "{cast(i32, E)}, {7}, (p, q) -> {31 * p[0] + q[0]})[0]",
       "{E, 0}, {0, 0}, (p, q) -> {q[0], p[1] * 3 + cast(i32, q[0] > p[0])})[1]"});
  std::string rest = tail;
  rest.replace(rest.find('E'), 1, writer.one_of({"x(i, j)", "E(i, j)"}));
  return writer.finish(fmt::format(
      "index i < M, j < N\nE(i, j) = x(i, j) / 7\n{}{}\nZ(i) = sum(j, E(i, j))\noutput Y, Z\n",
      writer.one_of({"Y(i, j) = scan(j, ", "Y(i, j) = scan(i, ", "Y(i, j) = reverse_scan(j, ",
                     "Y(i) = reduce(j, ", "Y(j) = reduce(i, ", "Y() = reduce({i, j}, ",
                     "Y(i, j) = x(i, j) - reduce(j, "}),
      rest));
}

}  // namespace kiln::testing
