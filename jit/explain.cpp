#include <kiln/explain.h>

#include <ostream>

#include "jit/access.h"
#include "jit/compile.h"
#include "jit/cpu/generate.h"
#include "jit/executable.h"
#include "jit/records.h"
#include "support/fail.h"

namespace kiln {
namespace jit {

struct Findings {
  Request request;
  Selection selection;
  std::shared_ptr<const tile::Module> module;
  std::optional<std::size_t> workspace_bytes;
};

}  // namespace jit

Explanation explain(const Program& program, Device device, const CompileOptions& options) {
  auto findings = std::make_shared<jit::Findings>();
  findings->request = jit::make_request(program, device, options);
  findings->selection = jit::select_plan(findings->request);
  findings->module = schedules::lower(findings->selection.plan);
  if (findings->request.target.runs_here) {
    const schedules::Problem& problem = findings->request.problem;
    const jit::Executable code = jit::obtain_executable(findings->request, findings->selection);
    findings->workspace_bytes = jit::count_bytes(code, code.entries.workspace_bytes,
                                                 problem.typical, problem.machine.threads);
  }
  return jit::Access::explanation(std::move(findings));
}

Schedule Explanation::schedule() const {
  return schedules::schedule_from(findings_->selection.plan.named);
}

ScheduleOrigin Explanation::origin() const { return findings_->selection.origin; }

Sizes Explanation::sizes() const {
  const schedules::Problem& problem = findings_->request.problem;
  return jit::named_sizes(*problem.program, problem.typical);
}

std::string Explanation::loops() const { return schedules::to_text(*findings_->module); }

std::optional<std::size_t> Explanation::workspace_bytes() const {
  return findings_->workspace_bytes;
}

std::string Explanation::source() const {
  return cpu::generate(*findings_->module, findings_->request.target, cpu::Output::llvm);
}

std::string Explanation::assembly() const {
  return cpu::generate(*findings_->module, findings_->request.target, cpu::Output::assembly);
}

std::string to_string(const Explanation& explanation) {
  std::string text;
  if (const Sizes sizes = explanation.sizes(); !sizes.empty()) {
    text += fmt::format("Sizes: {}\n", jit::to_text(sizes));
  }
  if (const std::optional<std::size_t> bytes = explanation.workspace_bytes()) {
    text += fmt::format("Workspace: {} bytes\n", *bytes);
  }
  return text + fmt::format("\nSchedule ({}):\n{}\nLoops:\n{}", to_string(explanation.origin()),
                            to_string(explanation.schedule()), explanation.loops());
}

std::ostream& operator<<(std::ostream& stream, const Explanation& explanation) {
  return stream << to_string(explanation);
}

}  // namespace kiln
