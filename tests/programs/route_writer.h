// Writing the random programs of one family, with their sizes and inputs.
#pragma once

#include <fmt/core.h>

#include <random>

#include "support/types.h"
#include "tests/programs/random_program.h"

namespace kiln::testing {

class RouteWriter {
 public:
  explicit RouteWriter(std::uint64_t seed) : random_(seed) {}

  template <typename T>
  T one_of(std::initializer_list<T> options) {
    return options.begin()[random_() % options.size()];
  }

  std::int64_t size(std::string_view name, std::initializer_list<std::int64_t> options) {
    program_.sizes.push_back(one_of(options));
    program_.text += fmt::format("size {} = {}\n", name, program_.sizes.back());
    return program_.sizes.back();
  }

  // Half of an integer's elements are at the ends of its range.
  void input(std::string_view name, DType type, std::string_view extents, const Dims& shape) {
    const std::int64_t low = is_float(type) ? -99 : lowest_integer(type);
    const std::int64_t high = is_float(type) ? 99 : highest_integer(type);
    Array wide(i64, shape);
    for (std::int64_t& value : wide.values<std::int64_t>()) {
      const std::int64_t any = low + static_cast<std::int64_t>(random_() % (high - low + 1));
      value = one_of({low, high, any, any});
    }
    program_.inputs.push_back(Array::copy_of(wide, type));
    program_.text += fmt::format("input {}{}: {}[{}]\n", one_of({"", "", "const "}), name,
                                 to_string(type), extents);
  }

  // Whole numbers from `low` to `high`.
  void input_between(std::string_view name, DType type, std::string_view extents, const Dims& shape,
                     std::int64_t low, std::int64_t high) {
    Array wide(i64, shape);
    for (std::int64_t& value : wide.values<std::int64_t>())
      value = low + static_cast<std::int64_t>(random_() % (high - low + 1));
    program_.inputs.push_back(Array::copy_of(wide, type));
    program_.text += fmt::format("input {}: {}[{}]\n", name, to_string(type), extents);
  }

  RandomProgram finish(const std::string& rest) {
    program_.text += rest;
    return std::move(program_);
  }

 private:
  std::mt19937_64 random_;
  RandomProgram program_;
};

}  // namespace kiln::testing
