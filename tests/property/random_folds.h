// Programs for the main property, on either device, whose sizes or combiners those over the whole
// language do not reach.
#pragma once

#include <fmt/core.h>

#include <random>

#include "tests/property/random_program.h"

namespace kiln::testing {

class FoldWriter {
 public:
  explicit FoldWriter(std::uint64_t seed) : random_(seed) {}

  /// A float scatter_add of about a thousand updates or more, which may all meet.
  RandomProgram long_scatter() {
    const std::int64_t v = size("V", {1, 7, 5000, 9000});
    const std::int64_t d = size("D", {1, 3, 20});
    const std::int64_t t = size("T", {0, 1024, 1025, 1500});
    const DType type = one_of({f32, f32, f64, f16});
    input("Table", type, "V, D", {v, d}, -9, 9);
    input("x", type == f64 ? f64 : f32, "T, D", {t, d}, -2, 2);
    input("at", i32, "T, D", {t, d}, 0, one_of({std::int64_t{0}, v / 2, v - 1}));
    program_.text += fmt::format(
        "index t < T, d < D\nX(t, d) = x(t, d) * 3\nY = scatter_add(Table, {})\noutput Y{}\n",
        one_of({"{at(t, 0), d}, X(t, d)", "{at(t, 0), d}, X(t, d)", "{at(t, d), d}, x(t, d)",
                "{at(t, 0), 0}, X(t, 0)", "{at(t, 0), D - 1 - d}, 1", "{t % V, d / 2}, X(t, d)"}),
        one_of({"", " in Table"}));
    return std::move(program_);
  }

  /// A reduction or a scan whose combiner is not associative, by itself and in a group.
  RandomProgram fold_in_order() {
    const std::int64_t m = size("M", {1, 3, 17, 40});
    const std::int64_t n = size("N", {0, 5, 33, 130, 700});
    input("x", one_of({f32, f32, f64}), "M, N", {m, n}, -99, 99);
    const char* tail = one_of(
        {"{E}, {0}, (p, q) -> {0.5 * p[0] + q[0]})[0]", "{E}, {1}, (p, q) -> {q[0] - p[0]})[0]",
         "{E}, {0}, (p, q) -> {max(p[0] + q[0], 0)})[0]",
         "{cast(i32, E)}, {7}, (p, q) -> {31 * p[0] + q[0]})[0]",
         "{E, 0}, {0, 0}, (p, q) -> {q[0], p[1] * 3 + cast(i32, q[0] > p[0])})[1]"});
    std::string rest = tail;
    rest.replace(rest.find('E'), 1, one_of({"x(i, j)", "E(i, j)"}));
    program_.text += fmt::format(
        "index i < M, j < N\nE(i, j) = x(i, j) / 7\n{}{}\nZ(i) = sum(j, E(i, j))\noutput Y, Z\n",
        one_of({"Y(i, j) = scan(j, ", "Y(i, j) = scan(i, ", "Y(i, j) = reverse_scan(j, ",
                "Y(i) = reduce(j, ", "Y(j) = reduce(i, ", "Y() = reduce({i, j}, ",
                "Y(i, j) = x(i, j) - reduce(j, "}),
        rest);
    return std::move(program_);
  }

 private:
  template <typename T>
  T one_of(std::initializer_list<T> options) {
    return options.begin()[random_() % options.size()];
  }

  std::int64_t size(std::string_view name, std::initializer_list<std::int64_t> options) {
    program_.sizes.push_back(one_of(options));
    program_.text += fmt::format("size {} = {}\n", name, program_.sizes.back());
    return program_.sizes.back();
  }

  void input(std::string_view name, DType type, std::string_view extents, const Dims& shape,
             std::int64_t low, std::int64_t high) {
    Array wide(i64, shape);
    for (std::int64_t& value : wide.values<std::int64_t>())
      value = low + static_cast<std::int64_t>(random_() % (high - low + 1));
    program_.inputs.push_back(Array::copy_of(wide, type));
    program_.text += fmt::format("input {}: {}[{}]\n", name, to_string(type), extents);
  }

  std::mt19937_64 random_;
  RandomProgram program_;
};

}  // namespace kiln::testing
