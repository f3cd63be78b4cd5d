#include "jit/request.h"

#include <kiln/expr.h>

#include <algorithm>

#include "dsl/ir_of.h"
#include "ir/size_facts.h"
#include "jit/compile.h"
#include "runtime/arguments.h"
#include "runtime/cpu/processors.h"
#include "runtime/registry.h"
#include "schedules/access.h"
#include "support/fail.h"

namespace kiln {

SizeValue::SizeValue(const Size& size, std::int64_t value) : name(size.name()), value(value) {}

namespace jit {
namespace {

/// Large enough that a loop over it is worth blocking, vectorising and sharing among threads.
constexpr std::int64_t kGuessedSize = 512;

std::vector<bool> strided_arguments(const ir::Program& program,
                                    const std::vector<TensorName>& names) {
  if (names.empty()) return {};
  std::vector<bool> strided(runtime::argument_count(program));
  for (const TensorName& name : names) {
    const schedules::StageName wanted = schedules::Access::name(name);
    const std::optional<int> tensor = find_tensor(program, wanted);
    std::string legal;
    int argument = 0;
    for (; argument < runtime::argument_count(program) &&
           tensor != runtime::tensor_of(program, argument);
         ++argument) {
      legal +=
          (legal.empty() ? "" : ", ") + program.tensors[runtime::tensor_of(program, argument)].name;
    }
    if (argument == runtime::argument_count(program)) {
      fail(ErrorCode::argument, "{}: {} cannot be strided, as it is none of the arguments: {}",
           schedules::Access::place(name), wanted.name, legal);
    }
    strided[argument] = true;
  }
  // An output in place and its input are one piece of memory.
  for (int output = program.input_count; const ir::OutputInfo& info : program.outputs) {
    if (info.in_place >= 0 && (strided[output] || strided[info.in_place])) {
      strided[output] = true;
      strided[info.in_place] = true;
    }
    ++output;
  }
  return strided;
}

std::string labelled(const ir::Program& program, const std::string& sizes) {
  constexpr std::size_t kMostNamed = 20;
  std::string label;
  const bool is_cut = program.outputs.size() > kMostNamed;
  for (const ir::OutputInfo& output :
       std::span(program.outputs).first(is_cut ? 1 : program.outputs.size())) {
    label += (label.empty() ? "" : ", ") + program.tensors[output.tensor].name;
  }
  if (is_cut) label += fmt::format(" and {} more", program.outputs.size() - 1);
  return sizes.empty() ? label : fmt::format("{} ({})", label, sizes);
}

}  // namespace

std::optional<cache::Store> store_of(const CacheOptions& options) {
  if (options.mode == CacheMode::off) return std::nullopt;
  return cache::Store(options.path, options.mode != CacheMode::read_write);
}

Request make_request(const Program& program, Device device, const CompileOptions& options) {
  Request request{.target = runtime::find_target(device, options.target, options.tf32),
                  .partial = schedules::directives_of(options.schedule),
                  .store = store_of(options.cache),
                  .strict = options.cache.mode == CacheMode::strict,
                  .max_variants = options.max_variants};
  if (options.max_variants < 0)
    fail(ErrorCode::argument, "max_variants is {}, but cannot be negative", options.max_variants);

  planner::Problem& problem = request.problem;
  problem.program = ir::ir_of(program);
  problem.strided = strided_arguments(*problem.program, options.strided);
  problem.machine = request.target.backend->machine(
      runtime::thread_count(options.threads, runtime::available_threads()));
  problem.fast_math = options.fast_math;

  runtime::SizeSolver solver(*problem.program);
  solver.give(options.sizes, "as a constant");
  problem.fixed = solver.known();
  if (runtime::all_known(problem.fixed))
    ir::check_accesses(*problem.program, runtime::values_or(problem.fixed, 0));
  solver.give(options.typical_sizes, "as a typical size");
  request.stated = with_declared(*problem.program, solver.known());
  problem.typical = obeying_sizes(problem.program->facts, ir::ranges_of(request.stated),
                                  runtime::values_or(request.stated, kGuessedSize));
  return request;
}

std::string label_of(const planner::Problem& problem) {
  const ir::Program& program = *problem.program;
  return labelled(program, runtime::to_text(runtime::named_sizes(program, problem.typical)));
}

std::string label_of_class(const planner::Problem& problem) {
  if (problem.classes.empty()) return label_of(problem);
  std::string text;
  for (std::size_t n = 0; n < problem.classes.size(); ++n) {
    const auto [least, most, multiple] = problem.classes[n];
    const std::int64_t first = (least + multiple - 1) / multiple * multiple;
    text += (text.empty() ? "" : ", ") + problem.program->sizes[n].name;
    text += first == most                                ? fmt::format(" = {}", most)
            : problem.classes[n] == planner::SizeClass() ? " of any value"
                                                         : fmt::format(" in {}..{}", first, most);
    if (first != most && multiple > 1) text += fmt::format(" by {}", multiple);
  }
  if (problem.stride_multiple > 1) text += fmt::format(", strides by {}", problem.stride_multiple);
  return labelled(*problem.program, text);
}

std::optional<int> find_tensor(const ir::Program& program, const schedules::StageName& name) {
  const auto& tensors = program.tensors;
  auto found = tensors.end();
  if (name.identity != 0)
    found = std::ranges::find(tensors, name.identity, &ir::TensorInfo::identity);
  if (found == tensors.end()) found = std::ranges::find(tensors, name.name, &ir::TensorInfo::name);
  if (found == tensors.end()) return std::nullopt;
  return static_cast<int>(found - tensors.begin());
}

}  // namespace jit
}  // namespace kiln
