// Random programs are small, so they are cut into parts that are far smaller than a real one's.
// Their loops get random blocks in time.
#pragma once

#include <kiln/program.h>

#include <random>

#include "jit/parts.h"
#include "jit/time_blocks.h"
#include "parts/time_blocks.h"
#include "tests/programs/random_program.h"
#include "tests/programs/random_schedule.h"

namespace kiln::testing {

inline jit::PartedRequest random_parts(const RandomProgram& source, Device device,
                                       std::mt19937_64& random) {
  jit::Request request =
      jit::make_request(parse(source.text), device, {.cache = {.mode = CacheMode::off}});
  planner::Problem& problem = request.problem;
  problem = random_problem(problem.program, source.sizes, problem.machine, random);
  // The parts choose their own variants.
  problem.classes.clear();
  problem.stride_multiple = 1;
  request.stated.assign(problem.typical.begin(), problem.typical.end());
  const int piece = 1 << (random() % 7);
  const ir::Program& program = *problem.program;
  std::vector<std::int64_t> blocks;
  for (const ir::LoopInfo& loop : program.loops) {
    const auto steps = static_cast<std::int64_t>(random() % 5);
    blocks.push_back(parts::obstacle_to_blocking(program, loop, steps).empty() ? steps : 1);
  }
  request.partial.stages = jit::statements_of(program, blocks);
  if (!blocks.empty() && random() % 2 == 0) return jit::cut(request).value();
  return jit::cut(
             request,
             {.heaviest_kernel = 0, .lightest_piece = 1, .heaviest_piece = piece, .least_alike = 2})
      .value();
}

}  // namespace kiln::testing
