#include "tests/replay/record.h"

#include <fmt/ranges.h>
#include <kiln/error.h>

#include "tile/lower.h"

namespace kiln::testing {
namespace {

std::string knobs_text(const planner::Plan& plan) {
  std::string text;
  for (const planner::Knob& knob : plan.knobs)
    text += fmt::format("{} = {} of {}\n", knob.name, knob.chosen, knob.options);
  return text;
}

std::string code_text(const codegen::Listing& listing) {
  if (!listing.launches) return listing.source;
  std::string text = listing.source;
  for (const auto* launches : {&listing.launches->binding, &listing.launches->call}) {
    for (const codegen::KernelLaunch& launch : *launches) {
      text += fmt::format("// {}<<<{}, {}, {}>>>\n", launch.function, launch.blocks, launch.threads,
                          launch.shared_bytes);
    }
  }
  return text + fmt::format("// workspace {}, constants {}\n", listing.launches->workspace_bytes,
                            listing.launches->constant_bytes);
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
      sections.push_back(
          {"code", label, code_text(replayed.backend->listing(*module, problem.typical))});
    }
  } catch (const Error& error) {
    sections.push_back({"error", "", fmt::format("{}\n", error.what())});
  }
  return sections;
}

}  // namespace kiln::testing
