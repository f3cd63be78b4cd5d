// A random program again, with facts about its sizes and with some inputs as constants.
#pragma once

#include <fmt/core.h>
#include <kiln/program.h>

#include <algorithm>
#include <random>
#include <regex>

#include "dsl/ir_of.h"
#include "dsl/syntax/values.h"
#include "tests/programs/random_program.h"

namespace kiln::testing {

/// One that holds at the declared values.
inline std::string random_fact(const std::vector<ir::SizeInfo>& sizes, std::mt19937_64& random) {
  const auto below = [&](std::int64_t limit) {
    return static_cast<std::int64_t>(random() % limit);
  };
  const auto slack = [&] { return below(2) == 0 ? 0 : below(100); };
  const ir::SizeInfo& one = sizes[random() % sizes.size()];
  const ir::SizeInfo& other = sizes[random() % sizes.size()];
  const std::int64_t a = one.declared.value();
  const std::int64_t b = other.declared.value();
  std::int64_t divisor = 1 + below(16);
  switch (below(8)) {
    case 0: return fmt::format("{} <= {}", one.name, a + slack());
    case 1: return fmt::format("{} > {}", one.name, a - 1 - slack());
    case 2: return fmt::format("{} + {} <= {}", one.name, other.name, a + b + slack());
    case 3: return fmt::format("{} % {} == {}", one.name, divisor, a % divisor);
    case 4: return fmt::format("{} == {} + {}", one.name, other.name, a - b);
    case 5:
      if (b > 0 && a % b == 0) return fmt::format("{} % {} == 0", one.name, other.name);
      return fmt::format("{} != {}", one.name, a + 1);
    case 6:
      if (b > 0) return fmt::format("{} == {} * {} + {}", one.name, other.name, a / b, a % b);
      [[fallthrough]];
    default:
      while (a % divisor != 0) --divisor;
      return fmt::format("{} % {} == 0", one.name, divisor);
  }
}

inline RandomProgram with_declarations(const RandomProgram& source, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  const auto before = ir::ir_of(parse(source.text));
  RandomProgram result{source.text};
  for (int input = 0; input < before->input_count; ++input) {
    const ir::TensorInfo& tensor = before->tensors[input];
    const Array& values = source.inputs[input];
    const bool is_overwritten =
        std::ranges::count(before->outputs, input, &ir::OutputInfo::in_place) > 0;
    if (is_overwritten || values.element_count() == 0 || random() % 3 != 0) {
      result.inputs.push_back(Array::copy_of(values, values.type()));
      continue;
    }
    result.text = std::regex_replace(
        result.text, std::regex(fmt::format("input (const )?{}: .*", tensor.name)),
        fmt::format("constant {}: {}{} = {}", tensor.name, to_string(tensor.type),
                    to_string(values.shape()), ast::values_text(values)));
  }
  for (auto count = random() % 5; count > 0 && !before->sizes.empty(); --count)
    result.text += fmt::format("\nrequire {}\n", random_fact(before->sizes, random));

  const auto after = ir::ir_of(parse(result.text));
  for (const ir::SizeInfo& size : after->sizes) result.sizes.push_back(size.declared.value());
  return result;
}

}  // namespace kiln::testing
