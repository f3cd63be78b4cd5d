#include <kiln/explain.h>

#include <ostream>

#include "jit/access.h"
#include "jit/compile.h"
#include "jit/cpu/generate.h"
#include "jit/executable.h"
#include "jit/findings.h"
#include "support/fail.h"

namespace kiln {

Explanation explain(const Program& program, Device device, const CompileOptions& options) {
  auto findings = std::make_shared<jit::Findings>();
  findings->request = jit::make_request(program, device, options);
  findings->selection = jit::select_plan(findings->request);
  findings->module = schedules::lower(findings->selection.plan);
  const jit::Request& request = findings->request;
  const std::vector<std::int64_t>& sizes = request.problem.typical;
  if (const std::optional<schedules::Gpu>& gpu = request.problem.machine.gpu) {
    const cuda::Object& object =
        findings->object.emplace(cuda::build_object(*findings->module, *gpu));
    findings->usage = cuda::usage_of(object, sizes);
    findings->workspace_bytes = cuda::count(object.generated.workspace_bytes, sizes);
  } else if (jit::runs_here(request.target)) {
    findings->workspace_bytes = jit::obtain_executable(request, findings->selection)
                                    .workspace_bytes(sizes, request.problem.machine.threads);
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

std::string Explanation::resources() const {
  return findings_->object ? cuda::to_text(findings_->usage) : "";
}

std::string Explanation::source() const {
  if (findings_->object) return findings_->object->generated.source;
  return cpu::generate(*findings_->module, std::get<cpu::Target>(findings_->request.target),
                       cpu::Output::llvm);
}

std::string Explanation::assembly() const {
  if (findings_->object) return findings_->object->binary.ptx;
  return cpu::generate(*findings_->module, std::get<cpu::Target>(findings_->request.target),
                       cpu::Output::assembly);
}

std::string to_string(const Explanation& explanation) {
  std::string text;
  if (const Sizes sizes = explanation.sizes(); !sizes.empty()) {
    text += fmt::format("Sizes: {}\n", jit::to_text(sizes));
  }
  if (const std::optional<std::size_t> bytes = explanation.workspace_bytes()) {
    text += fmt::format("Workspace: {} bytes\n", *bytes);
  }
  if (const std::string resources = explanation.resources(); !resources.empty()) {
    text += "\n" + resources;
  }
  return text + fmt::format("\nSchedule ({}):\n{}\nLoops:\n{}", to_string(explanation.origin()),
                            to_string(explanation.schedule()), explanation.loops());
}

std::ostream& operator<<(std::ostream& stream, const Explanation& explanation) {
  return stream << to_string(explanation);
}

}  // namespace kiln
