#include "tests/replay/record.h"

#include <fmt/ranges.h>
#include <kiln/error.h>

#include "codegen/cuda/generate.h"
#include "codegen/llvm/generate.h"
#include "tile/lower.h"

namespace kiln::testing {
namespace {

std::string knobs_text(const planner::Plan& plan) {
  std::string text;
  for (const planner::Knob& knob : plan.knobs)
    text += fmt::format("{} = {} of {}\n", knob.name, knob.chosen, knob.options);
  return text;
}

std::string cuda_text(const tile::Module& module, const planner::Problem& problem) {
  const cuda::Generated generated = cuda::generate(module, *problem.machine.gpu);
  const auto count = [&](const ir::Expr& formula) { return cuda::count(formula, problem.typical); };
  std::string text = generated.source;
  for (const auto* launches : {&generated.binding, &generated.call}) {
    for (const cuda::Launch& launch : *launches) {
      text += fmt::format("// {}<<<{}, {}, {}>>>\n", launch.function, count(launch.blocks),
                          launch.threads, launch.shared_bytes);
    }
  }
  return text + fmt::format("// workspace {}, constants {}\n", count(generated.workspace_bytes),
                            count(generated.constant_bytes));
}

}  // namespace

std::vector<Section> record(const ReplayCase& replayed) {
  std::vector<Section> sections;
  try {
    const planner::Problem problem = replayed.problem();
    sections.push_back({"fingerprint", "", ir::fingerprint(*problem.program) + "\n"});
    for (const auto& [label, plan] : replayed.plans(problem)) {
      sections.push_back({"schedule", label, to_text(plan.numbered) + to_text(plan.named)});
      sections.push_back({"knobs", label, knobs_text(plan)});
      const auto module = tile::lower(plan);
      sections.push_back({"loops", label, tile::to_text(*module)});
      const auto* processor = std::get_if<cpu::Target>(&replayed.target);
      sections.push_back({"code", label,
                          processor != nullptr
                              ? cpu::generate(*module, *processor, cpu::Output::llvm)
                              : cuda_text(*module, problem)});
    }
  } catch (const Error& error) {
    sections.push_back({"error", "", fmt::format("{}\n", error.what())});
  }
  return sections;
}

}  // namespace kiln::testing
