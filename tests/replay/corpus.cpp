#include "tests/replay/corpus.h"

#include <fmt/core.h>
#include <kiln/kiln.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <set>

#include "codegen/cuda/backend.h"
#include "codegen/llvm/backend.h"
#include "dsl/ir_of.h"
#include "samples/gpt2/network.h"
#include "support/files.h"
#include "support/types.h"
#include "targets/cuda.h"
#include "tests/programs/random_program.h"
#include "tests/programs/random_schedule.h"

namespace kiln::testing {
namespace {

using planner::Plan;
using planner::Problem;
using Plans = std::vector<std::pair<std::string, Plan>>;
using SharedBackend = std::shared_ptr<const codegen::Backend>;
using Source = std::function<Program()>;

constexpr int kThreads = 4;
constexpr std::int64_t kUndeclaredSize = 96;

SharedBackend fixed_cpu(std::string_view isa, std::string_view features, std::string_view core,
                        std::int64_t l1_kib, std::int64_t l2_kib) {
  cpu::Target target = cpu::typical_target(isa);
  target.features += features;
  target.tuning = core;
  target.l1_bytes = l1_kib * 1024;
  target.l2_bytes = l2_kib * 1024;
  return std::make_shared<codegen::LlvmBackend>(target);
}

std::vector<std::pair<std::string, SharedBackend>> fixed_targets() {
  return {
      {"sse2", fixed_cpu("sse2", "", "generic", 32, 256)},
      {"avx2", fixed_cpu("avx2", "", "znver3", 32, 512)},
      {"avx512", fixed_cpu("avx512", ",+avx512vnni", "icelake-server", 48, 1280)},
      {"amx", fixed_cpu("avx512", ",+avx512vnni,+amx-tile,+amx-int8", "sapphirerapids", 48, 2048)},
      {"neon", fixed_cpu("neon", "", "neoverse-v1", 64, 1024)},
      {"sm_80", std::make_shared<codegen::CudaBackend>(cuda::typical_gpu("sm_80"))},
      {"sm_90", std::make_shared<codegen::CudaBackend>(cuda::typical_gpu("sm_90"))},
  };
}

std::map<std::string, Source> named_programs(const std::string& samples) {
  std::map<std::string, Source> programs;
  for (const auto& entry : std::filesystem::directory_iterator(samples)) {
    const std::filesystem::path& file = entry.path();
    programs[file.stem()] = [file] {
      return parse(read_file(file, 1 << 20), file.filename().string());
    };
  }
  static constexpr gpt2::Config kGpt2{50257, 1024, 12, 12, 768, 3072, 1e-5};
  using enum gpt2::Precision;
  programs["gpt2_embedding"] = [] { return gpt2::embedding(kGpt2).program; };
  programs["gpt2_block"] = [] { return gpt2::block(kGpt2, f32).program; };
  programs["gpt2_block_int8"] = [] { return gpt2::block(kGpt2, int8).program; };
  programs["gpt2_block_int4"] = [] { return gpt2::block(kGpt2, int4).program; };
  programs["gpt2_logits"] = [] { return gpt2::output_layer(kGpt2, f32).program; };
  programs["gpt2_logits_int8"] = [] { return gpt2::output_layer(kGpt2, int8).program; };
  programs["gpt2_choice"] = [] { return gpt2::random_choice(kGpt2); };
  return programs;
}

/// A GPU's, with leave to round the operands of products. Any other is as it was.
SharedBackend with_tf32(const SharedBackend& backend) {
  std::optional<targets::Gpu> gpu = backend->machine(1).gpu;
  if (!gpu) return backend;
  gpu->tf32 = true;
  return std::make_shared<codegen::CudaBackend>(*gpu);
}

/// At the declared sizes, which are constants if `is_fixed`.
Problem declared_problem(const Program& program, const SharedBackend& target, bool is_fixed) {
  Problem problem{.program = ir::ir_of(program), .machine = target->machine(kThreads)};
  for (const ir::SizeInfo& size : problem.program->sizes) {
    problem.fixed.push_back(is_fixed ? size.declared : std::nullopt);
    problem.typical.push_back(size.declared.value_or(kUndeclaredSize));
  }
  return problem;
}

Plans default_plan(const Problem& problem) { return {{"default", planner::plan(problem, {})}}; }

// Each knob in turn, at its second option. Knobs of one kind on many stages count once.
Plans single_knob_changes(const Problem& problem) {
  Plans plans;
  std::set<std::string> kinds;
  for (const planner::Knob& knob : planner::plan(problem, {}).knobs) {
    if (!kinds.insert(knob.name.substr(knob.name.find('.'))).second) continue;
    plans.emplace_back(fmt::format("{}={}", knob.name, knob.options[1]),
                       planner::plan(problem, {}, {{knob.name, knob.options[1]}}));
  }
  return plans;
}

bool has_gradient(const Program& program) {
  return std::ranges::any_of(program.inputs(), is_float, &Parameter::type) &&
         std::ranges::any_of(program.outputs(), is_float, &Parameter::type);
}

void add_named(std::vector<ReplayCase>& cases, const std::string& name, const Source& source) {
  const bool is_differentiable = has_gradient(source());
  for (const auto& [target_name, target] : fixed_targets()) {
    const auto add = [&](std::string_view form, const auto& problem, const auto& plans) {
      cases.push_back({fmt::format("{}/{}/{}", name, form, target_name), target, problem, plans});
    };
    const auto constant = [=] { return declared_problem(source(), target, true); };
    add("constant", constant, default_plan);
    add("knobs", constant, single_knob_changes);
    add("run_time", [=] { return declared_problem(source(), target, false); }, default_plan);
    const SharedBackend rounding = with_tf32(target);
    const auto relaxed = [=] {
      Problem problem = declared_problem(source(), rounding, true);
      problem.fast_math = true;
      return problem;
    };
    cases.push_back(
        {fmt::format("{}/fast_math/{}", name, target_name), rounding, relaxed, default_plan});
    if (!is_differentiable) continue;
    add("gradient", [=] { return declared_problem(grad(source()), target, true); }, default_plan);
  }
}

ReplayCase random_case(std::uint64_t seed, std::string_view target_name,
                       const SharedBackend& target) {
  const auto problem = [=] {
    const RandomProgram source = random_program(seed);
    std::mt19937_64 random(seed);
    return random_problem(ir::ir_of(parse(source.text)), source.sizes, target->machine(1), random);
  };
  const auto plans = [=](const Problem& drawn) -> Plans {
    std::mt19937_64 random(~seed);
    return {{"random", random_plan(drawn, random)}};
  };
  return {fmt::format("seed/{}/{}", seed, target_name), target, problem, plans};
}

}  // namespace

std::vector<ReplayCase> replay_corpus(const std::string& samples, int seeds) {
  std::vector<ReplayCase> cases;
  for (const auto& [name, source] : named_programs(samples)) add_named(cases, name, source);
  const auto targets = fixed_targets();
  for (int seed = 0; seed < seeds; ++seed) {
    const auto& [name, target] = targets[seed % targets.size()];
    cases.push_back(random_case(seed, name, target));
  }
  return cases;
}

}  // namespace kiln::testing
