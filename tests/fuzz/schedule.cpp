// The text of a schedule, and its check against a program.
#include <kiln/error.h>
#include <kiln/program.h>
#include <kiln/schedule.h>

#include "dsl/ir_of.h"
#include "planner/planner.h"
#include "schedules/access.h"
#include "tests/fuzz/target.h"
#include "tile/lower.h"

namespace kiln {
namespace {

// Its names are those of the seeds, which come from the schedule guide.
constexpr std::string_view kProgram = R"(size M, K
input A: f32[M, K]
input B: f32[K, 64]
index i < M, j < 64, k < K
C(i, j) = sum(k, A(i, k) * B(k, j))
top(i) = max_over(j, C(i, j))
total(i) = sum(j, exp(C(i, j) - top(i)))
X(i, j) = cumsum(j, C(i, j))
Y(i, j) = (X(max(i - 1, 0), j) + X(i, j)) / total(i)
output Y
)";

}  // namespace

void fuzz::read(std::string_view bytes) {
  const Schedule schedule = parse_schedule(bytes);
  try {
    expect(parse_schedule(to_string(schedule)) == schedule, "its text is another schedule");
  } catch (const Error& error) {
    expect(false, error.what());
  }

  static const planner::Problem problem = {.program = ir::ir_of(parse(kProgram)),
                                           .fixed = {96, std::nullopt},
                                           .typical = {96, 80},
                                           .machine = {.threads = 2}};
  if (const schedules::Directives* directives = schedules::Access::directives(schedule)) {
    tile::lower(planner::plan(problem, *directives));
  }
}

}  // namespace kiln
