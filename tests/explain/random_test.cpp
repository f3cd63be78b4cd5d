// What must hold of any program under any schedule.
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "codegen/llvm/host.h"
#include "dsl/ir_of.h"
#include "explain/analysis/plan_analysis.h"
#include "planner/scheduled_graph.h"
#include "tests/explain/support.h"
#include "tests/programs/random_program.h"
#include "tests/programs/random_schedule.h"

namespace kiln::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::Not;

constexpr int kSeeds = 100;

double operations_of(const analysis::PlanAnalysis& analysed) {
  double operations = 0;
  for (const analysis::GroupWork& group : analysed.groups) operations += group.least.total;
  return operations;
}

// What binding computes is no work of a call's.
std::vector<int> prepared_stages(const planner::Plan& plan) {
  std::vector<int> stages;
  for (const int stage : plan.scheduled->sequence) {
    if (plan.scheduled->graph.stages[stage].prepared && !plan.scheduled->nests[stage].is_copy)
      stages.push_back(stage);
  }
  return stages;
}

void check_accesses(const analysis::PlanAnalysis& analysed) {
  std::map<std::string, const analysis::GroupWork*> writers;
  for (const analysis::GroupWork& group : analysed.groups) {
    for (const analysis::TensorAccess& read : group.reads) {
      EXPECT_GE(read.bytes, 0);
      const auto writer = writers.find(read.tensor);
      if (writer == writers.end() || read.bytes == 0) continue;
      EXPECT_NE(writer->second->why_apart, "") << group.name << " reads " << read.tensor;
    }
    for (const analysis::TensorAccess& write : group.writes) writers[write.tensor] = &group;
    EXPECT_TRUE(std::isfinite(group.bytes() + group.executed.operations));
  }
}

TEST(RandomPrograms, TheLeastWorkIsTheSameAndEachGapHasAReason) {
  const targets::Machine machine = cpu::machine_of(cpu::find_target("avx2"), 1);
  double total = 0;
  for (int seed = 0; seed < kSeeds; ++seed) {
    const RandomProgram source = random_program(seed);
    std::mt19937_64 random(seed);
    const planner::Problem problem =
        random_problem(ir::ir_of(parse(source.text)), source.sizes, machine, random);
    const planner::Plan other = random_plan(problem, random);
    SCOPED_TRACE(source.text + to_text(other.named));
    const planner::Plan plain = planner::plan(problem, {});
    const analysis::PlanAnalysis usual = analysis::analyse_plan(plain, false);
    check_accesses(usual);
    // As if it had been given, and as if the tuner had found it.
    for (const bool is_tuned : {false, true}) {
      const analysis::PlanAnalysis unusual = analysis::analyse_plan(other, is_tuned);
      check_accesses(unusual);
      if (prepared_stages(other) != prepared_stages(plain)) continue;
      EXPECT_EQ(operations_of(unusual), operations_of(usual));
    }
    total += operations_of(usual);
  }
  EXPECT_GT(total, 1e4);
}

TEST(RandomPrograms, EachReportHasOnlyNumbers) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    const RandomProgram source = random_program(seed);
    SCOPED_TRACE(source.text);
    const Explanation explanation = counted(parse(source.text));
    EXPECT_EQ(nlohmann::json::parse(to_json(explanation))["groups"].size(),
              explanation.groups().size());
    const std::string page = to_html(explanation);
    EXPECT_THAT(page.substr(0, page.find("<h2>Code")), Not(ContainsRegex("\\b(nan|inf)\\b")));
  }
}

}  // namespace
}  // namespace kiln::testing
