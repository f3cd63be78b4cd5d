#include "tests/property/trial.h"

#include <fmt/core.h>
#include <kiln/kiln.h>

#include <deque>

#include "codegen/llvm/backend.h"
#include "dsl/interpreter/interpreter.h"
#include "dsl/ir_of.h"
#include "ir/held_values.h"
#include "jit/compile.h"
#include "jit/request.h"
#include "support/copy.h"
#include "support/log.h"
#include "tests/common/guarded_memory.h"
#include "tests/programs/random_declarations.h"
#include "tests/programs/random_parts.h"
#include "tests/programs/random_schedule.h"
#include "tile/lower.h"

namespace kiln::testing {
namespace {

std::string describe(const planner::Problem& problem) {
  std::string text =
      fmt::format("{} threads;{}", problem.machine.threads, problem.fast_math ? " fast_math;" : "");
  for (std::size_t n = 0; n < problem.fixed.size(); ++n) {
    text += fmt::format(" {} {} {};", problem.program->sizes[n].name,
                        problem.fixed[n] ? "is" : "is typically", problem.typical[n]);
  }
  return problem.classes.empty() ? text : text + " for " + jit::label_of_class(problem);
}

// A third of them have constants and facts.
RandomProgram source_of(std::uint64_t seed) {
  return seed % 3 == 2 ? with_declarations(random_program(seed), seed) : random_program(seed);
}

// Calls the kernel on guarded memory, and says what is wrong with the outcome.
std::string check_call(const Kernel& unbound, const planner::Problem& problem,
                       const RandomProgram& source, std::mt19937_64& random,
                       std::int64_t& checked) {
  const ir::Program& program = *problem.program;
  const std::vector<Buffer> originals(source.inputs.begin(), source.inputs.end());
  ir::Interpreter reference(program, source.sizes, originals, {.fast_math = problem.fast_math});

  // Now and then an argument has gaps that the kernel was not compiled for.
  std::deque<GuardedArray> arrays;
  const auto add_array = [&](DType type, const Dims& shape, std::size_t argument) {
    const bool has_gaps = problem.strided[argument] || random() % 16 == 0;
    return arrays.emplace_back(type, shape, has_gaps ? random() % 5 : 0, random() % 4 != 0)
        .buffer();
  };
  std::vector<Buffer> inputs;
  std::vector<Buffer> constants;
  const bool binds = random() % 2 == 0;
  for (int input = 0; input < given_input_count(program); ++input) {
    const Buffer copy = add_array(originals[input].type(), originals[input].shape(), input);
    copy_elements(originals[input], copy);
    (binds && program.tensors[input].constant ? constants : inputs).push_back(copy);
  }
  std::vector<Buffer> outputs;
  for (const ir::OutputInfo& output : program.outputs) {
    const auto number = static_cast<int>(outputs.size());
    outputs.push_back(output.in_place >= 0
                          ? arrays[output.in_place].buffer()
                          : add_array(program.tensors[output.tensor].type, reference.shape(number),
                                      program.input_count + number));
  }

  const Kernel kernel = constants.empty() ? unbound : unbound.bind(constants);
  CallOptions options;
  for (std::size_t n = 0; n < source.sizes.size(); ++n)
    options.sizes.emplace_back(program.sizes[n].name, source.sizes[n]);
  const GuardedMemory workspace(kernel.workspace_bytes(inputs, outputs, options), true);
  options.workspace = workspace.bytes();
  kernel(inputs, outputs, options);

  for (int output = 0; output < std::ssize(outputs); ++output) {
    const ir::Comparison comparison = compare(reference, output, outputs[output]);
    checked += comparison.checked;
    if (!comparison.mismatch.empty()) return comparison.mismatch;
  }
  for (const GuardedArray& array : arrays) {
    if (array.was_overrun()) return "memory beside an argument was written";
  }
  return {};
}

}  // namespace

Trial run_trial(std::uint64_t seed, const cpu::Target& target, const cpu::Target* shape_of) {
  return run_trial(source_of(seed), seed, target,
                   cpu::machine_of(shape_of != nullptr ? *shape_of : target, 1));
}

Trial run_trial(const RandomProgram& source, std::uint64_t seed, const cpu::Target& target,
                const targets::Machine& machine) {
  std::mt19937_64 random(seed);
  Trial trial;
  std::string context = source.text;
  try {
    const planner::Problem problem =
        random_problem(ir::ir_of(parse(source.text)), source.sizes, machine, random);
    context += describe(problem) + "\n";
    const planner::Plan plan = random_plan(problem, random);
    const std::string schedule = to_text(plan.numbered);
    context += to_text(plan.named);
    trial.has_companions = has_companions(plan);
    dump("trial", [&] { return context + tile::to_text(*tile::lower(plan)); });

    // The cache keeps a schedule as this text.
    const std::string again =
        to_text(planner::plan(problem, schedules::parse_directives(schedule, "schedule")).numbered);
    if (again != schedule) {
      trial.failure = "the complete schedule plans to another:\n" + schedule + again;
    } else if (target.runs_here) {
      trial.failure =
          check_call(jit::build_kernel(problem, plan, codegen::LlvmBackend(target), Device::cpu()),
                     problem, source, random, trial.checked);
    } else if (jit::object_code(plan, codegen::LlvmBackend(target)).empty()) {
      trial.failure = "no code";
    }
  } catch (const Error& error) {
    trial.failure = error.what();
  }
  if (!trial.failure.empty())
    trial.failure = fmt::format("seed {}: {}\n{}", seed, trial.failure, context);
  return trial;
}

Trial run_trial_by_parts(std::uint64_t seed) { return run_trial_by_parts(source_of(seed), seed); }

Trial run_trial_by_parts(const RandomProgram& source, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  Trial trial;
  try {
    const jit::PartedRequest parted = random_parts(source, Device::cpu(), random);
    trial.steps = static_cast<int>(parted.partition.steps.size());
    trial.failure = check_call(jit::link(parted, jit::compile_parts(parted)), parted.whole.problem,
                               source, random, trial.checked);
  } catch (const Error& error) {
    trial.failure = error.what();
  }
  if (!trial.failure.empty())
    trial.failure = fmt::format("seed {}: {}\n{}", seed, trial.failure, source.text);
  return trial;
}

}  // namespace kiln::testing
