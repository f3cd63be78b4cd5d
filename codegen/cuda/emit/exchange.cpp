#include "codegen/cuda/emit/exchange.h"

#include <fmt/format.h>

#include <algorithm>

#include "codegen/cuda/plan/vectors.h"
#include "support/types.h"

namespace kiln::cuda::codegen {
namespace {

// The lanes that lie side by side in a row of a tensor core's sums.
constexpr std::int64_t kRowLanes = 4;

}  // namespace

std::optional<Exchange> find_exchange(const ThreadLayout& layout, int axis, DType type,
                                      std::span<const Point> points) {
  if (axis < 0) return std::nullopt;
  const std::int64_t run = layout.run(axis);
  const std::int64_t bytes = run * static_cast<std::int64_t>(size_of(type));
  Exchange exchange{1, run, layout, {points.begin(), points.end()}};
  // Each low bit of the lane's number changes places with one of the register's.
  for (std::size_t bit = 0; exchange.lanes < kRowLanes && exchange.lanes * bytes < kVectorBytes;
       ++bit) {
    Bit& lane = exchange.layout.threads[bit];
    const auto other = std::ranges::find_if(exchange.layout.registers, [&](const Bit& own) {
      return own.axis == axis && own.step == kRowLanes * lane.step;
    });
    if (lane.axis != axis || lane.step != exchange.lanes * run ||
        other == exchange.layout.registers.end())
      break;
    std::swap(lane, *other);
    exchange.lanes *= 2;
  }
  const std::int64_t group = exchange.lanes * run;
  if (exchange.lanes == 1 || std::ssize(points) % group != 0) return std::nullopt;
  std::ranges::sort(exchange.layout.registers, {}, &Bit::step);
  for (std::int64_t n = 0; n < std::ssize(points); ++n) {
    Point old = points[n - n % group];
    exchange.points[n] = old;
    exchange.points[n][axis] += n % group;
    old[axis] += n % group / run * kRowLanes * run + n % run;
    if (old != points[n] || points[n - n % group][axis] % (kRowLanes * group) != 0)
      return std::nullopt;
  }
  return exchange;
}

std::vector<std::string> emit_exchange(Code& code, const Exchange& exchange, DType type,
                                       std::span<const std::string> values) {
  const auto group = static_cast<std::size_t>(exchange.lanes * exchange.run);
  std::vector<std::string> traded;
  for (std::size_t first = 0; first < values.size(); first += group) {
    const std::string name = code.temporary("v");
    code.line("const auto {} = exchange<{}>(Vector<{}, {}>{{{}}});", name, exchange.lanes,
              stored_type_name(type), group, fmt::join(values.subspan(first, group), ", "));
    for (std::size_t n = 0; n < group; ++n) traded.push_back(fmt::format("{}[{}]", name, n));
  }
  return traded;
}

}  // namespace kiln::cuda::codegen
