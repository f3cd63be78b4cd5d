#include "tests/simulator/machine/architecture.h"

#include <fmt/core.h>

#include "tests/simulator/status.h"

namespace simulator {

const Architecture& Architecture::named(std::string_view name) {
  static constexpr Architecture kAll[] = {
      {75, 64, 64, 1024, 16, 40, 4, 320},      {80, 163, 164, 2048, 32, 108, 40, 1555},
      {86, 99, 100, 1536, 16, 82, 6, 936},     {89, 99, 100, 1536, 24, 128, 72, 1008},
      {90, 227, 228, 2048, 32, 132, 50, 3350}, {100, 227, 228, 2048, 32, 148, 126, 8000},
      {120, 99, 100, 1536, 24, 170, 96, 1792},
  };
  std::string choices;
  for (const Architecture& architecture : kAll) {
    if (name == fmt::format("sm_{}", architecture.number)) return architecture;
    choices += fmt::format("sm_{}, ", architecture.number);
  }
  throw Fault{kNoDevice, fmt::format("unknown architecture {}: choose {}or none", name, choices)};
}

}  // namespace simulator
