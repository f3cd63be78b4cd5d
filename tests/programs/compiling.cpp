#include "tests/programs/compiling.h"

#include <algorithm>
#include <random>

#include "dsl/interpreter/interpreter.h"
#include "dsl/ir_of.h"
#include "support/fail.h"
#include "support/files.h"
#include "tile/lower.h"

namespace kiln::testing {
namespace {

std::string outline_of(const tile::Block& block) {
  std::string text;
  for (const tile::Statement& statement : block) {
    std::string part;
    if (const auto* compute = std::get_if<tile::Compute>(&statement)) part = compute->name;
    if (const auto* loop = std::get_if<tile::Loop>(&statement)) {
      part = fmt::format("{} {} {{ {} }}", loop->parallel ? "parallel" : "for", loop->name,
                         outline_of(loop->body));
    }
    if (!part.empty()) text += (text.empty() ? "" : " ") + part;
  }
  return text;
}

Array random_steps(DType type, const Dims& shape, int seed, int steps, double step) {
  std::mt19937 random(seed);
  return array_of(type, shape, [&](std::int64_t) {
    return (static_cast<int>(random() % (2 * steps + 1)) - steps) * step;
  });
}

}  // namespace

Program program_from(std::string text) {
  std::ranges::replace(text, ';', '\n');
  return parse(text);
}

std::string sample(const std::string& name) {
  return read_file(KILN_SOURCE_DIR "/samples/programs/" + name + ".kiln", 1 << 20);
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  expect(text.find(from) != std::string::npos, "nothing to replace");
  for (std::size_t at = text.find(from); at != std::string::npos;
       at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
  return text;
}

Array array_of(DType type, const Dims& shape, const std::function<double(std::int64_t)>& element) {
  Array wide(f64, shape);
  std::int64_t next = 0;
  for (double& value : wide.values<double>()) value = element(next++);
  return Array::copy_of(wide, type);
}

Array array_of(DType type, const Dims& shape, const Numbers& elements) {
  return array_of(type, shape, [&](std::int64_t n) { return elements.at(n); });
}

Array small_integers(DType type, const Dims& shape, int seed) {
  return random_steps(type, shape, seed, 4, 1);
}
Array fractions(DType type, const Dims& shape, int seed) {
  return random_steps(type, shape, seed, 32, 1.0 / 16);
}

Numbers numbers_in(const Buffer& buffer) {
  const Array wide = Array::copy_of(buffer, f64);
  return {wide.values<double>().begin(), wide.values<double>().end()};
}

Kernel kernel_for(const Program& program, CompileOptions options) {
  options.cache.mode = CacheMode::off;
  if (options.threads == 0) options.threads = 2;
  return compile(program, Device::cpu(), options);
}

std::vector<Array> call(const Kernel& kernel, const Program& program, Buffers inputs,
                        const CallOptions& options) {
  std::vector<Array> outputs;
  for (const Dims& shape : kernel.output_shapes(inputs, options))
    outputs.emplace_back(program.outputs()[outputs.size()].type, shape);
  kernel(inputs, std::vector<Buffer>(outputs.begin(), outputs.end()), options);
  return outputs;
}

std::string mismatch(const Kernel& kernel, const Program& program, Buffers inputs,
                     std::span<const std::int64_t> sizes, const CallOptions& options) {
  const std::vector<Array> outputs = call(kernel, program, inputs, options);
  const auto source = ir::ir_of(program);
  ir::Interpreter reference(*source, sizes, inputs.span());
  for (int output = 0; output < std::ssize(outputs); ++output) {
    const ir::Comparison comparison = compare(reference, output, outputs[output]);
    if (!comparison.mismatch.empty()) return comparison.mismatch;
    if (comparison.checked < comparison.unstable) return "most elements could not be compared";
  }
  return {};
}

Lowered::Lowered(const Program& program, const std::string& schedule, const Sizes& sizes) {
  planner::Problem problem{.program = ir::ir_of(program), .machine = {.threads = 2}};
  for (const ir::SizeInfo& size : problem.program->sizes) {
    const auto given = std::ranges::find(sizes, size.name, &SizeValue::name);
    problem.typical.push_back(given != sizes.end() ? given->value : size.declared.value());
    problem.fixed.emplace_back(problem.typical.back());
  }
  plan_ = planner::plan(problem,
                        schedules::parse_directives("kiln schedule 1\n" + schedule, "schedule"));
  module_ = tile::lower(plan_);
}

std::string Lowered::outline() const { return outline_of(module_->run); }

const tile::Compute& Lowered::compute(const std::string& name) const {
  const tile::Compute* found = nullptr;
  for_each_statement(module_->run, [&](const tile::Statement& statement) {
    const auto* compute = std::get_if<tile::Compute>(&statement);
    if (found == nullptr && compute != nullptr && compute->name == name) found = compute;
  });
  if (found == nullptr) internal_error("nothing computes " + name + " in " + outline());
  return *found;
}

int Lowered::passes() const {
  return static_cast<int>(std::ranges::count_if(
      module_->run, [](auto& s) { return !std::holds_alternative<tile::Allocate>(s); }));
}

}  // namespace kiln::testing
