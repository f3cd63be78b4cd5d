#include "tests/programs/random_schedule.h"

#include <kiln/error.h>

#include <algorithm>
#include <numeric>

#include "planner/scheduled_graph.h"
#include "planner/size_classes.h"

#include "graph/normalise.h"
#include "planner/companions.h"
#include "planner/related_sums.h"

namespace kiln::testing {
namespace {

using schedules::AxisName;
using schedules::Directives;
using schedules::Placement;
using schedules::StageDirectives;
using schedules::Staging;

class ScheduleWriter {
 public:
  ScheduleWriter(const planner::Problem& problem, std::mt19937_64& random)
      : problem_(problem), random_(random), plan_(planner::plan(problem, {})) {}

  planner::Plan run() {
    join_sums();
    for (std::int64_t verbs = pick({0, 0, 2, 6, 12, 30});
         verbs > 0 && !plan_.numbered.stages.empty(); --verbs) {
      Directives more = said_;
      say_something(more);
      keep_if_legal(std::move(more));
    }
    planner::Choices choices;
    for (std::int64_t turns = pick({0, 1, 4, 8}); turns > 0 && !plan_.knobs.empty(); --turns) {
      const planner::Knob& knob = plan_.knobs[below(plan_.knobs.size())];
      planner::Choices more = choices;
      more[knob.name] = knob.options[below(knob.options.size())];
      try {
        plan_ = planner::plan(problem_, said_, more);
        choices = std::move(more);
      } catch (const Error& error) {
        // A choice may take away what a verb names, but alone it must always be legal.
        if (error.code() != ErrorCode::schedule || said_.stages.empty()) throw;
      }
    }
    return plan_;
  }

 private:
  int below(std::size_t count) { return static_cast<int>(random_() % count); }
  std::int64_t pick(std::initializer_list<std::int64_t> values) {
    return values.begin()[below(values.size())];
  }

  void keep_if_legal(Directives more) {
    try {
      plan_ = planner::plan(problem_, more);
      said_ = std::move(more);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::schedule) throw;
    }
  }

  // Random verbs would seldom name just the right stages and loop.
  void join_sums() {
    graph::Graph graph = graph::normalise(problem_.program, planner::size_expressions(problem_));
    graph.drop_unneeded();
    for (const planner::RelatedSums& sums : planner::find_related_sums(graph)) {
      if (below(4) == 0) continue;
      const int root = sums[below(sums.size())].stage;
      const AxisName reduced{.position = graph.stages[root].rank()};
      for (const planner::RelatedSum& sum : sums) {
        if (sum.stage == root) continue;
        Directives more = said_;
        const int stage = sum.epilogue.empty() || below(2) == 0 ? sum.stage : sum.epilogue.back();
        more.stages.push_back(
            {.stage = {.number = stage},
             .placement = {{Placement::Kind::fused, {.number = root}, {{reduced}}}}});
        keep_if_legal(std::move(more));
      }
      // Small programs would otherwise be one block.
      Directives more = said_;
      StageDirectives& said = more.stages.emplace_back(StageDirectives{{.number = root}});
      for (const int axis :
           std::ranges::find(sums, root, &planner::RelatedSum::stage)->product_axes) {
        if (axis >= 0) said.blocks.push_back({{.position = axis}, {{pick({1, 5, 16, 16, 32})}}});
      }
      if (below(3) != 0) keep_if_legal(std::move(more));
    }
  }

  AxisName axis_of(int stage) {
    return {.position =
                below(std::max<std::size_t>(plan_.scheduled->graph.stages[stage].axes.size(), 1))};
  }

  std::vector<AxisName> some_axes(int stage, int most) {
    std::vector<AxisName> axes;
    for (int count = below(most + 1); count > 0; --count) axes.push_back(axis_of(stage));
    return axes;
  }

  template <typename Entry>
  static void replace(std::vector<Entry>& list, Entry entry) {
    std::erase_if(list,
                  [&](const Entry& other) { return other.axis.position == entry.axis.position; });
    list.push_back(std::move(entry));
  }

  void say_something(Directives& directives) {
    const StageDirectives& now = plan_.numbered.stages[below(plan_.numbered.stages.size())];
    const int stage = now.stage.number;
    auto found =
        std::ranges::find(directives.stages, stage, [](auto& said) { return said.stage.number; });
    StageDirectives& said = found != directives.stages.end()
                                ? *found
                                : directives.stages.emplace_back(StageDirectives{now.stage});
    switch (below(13)) {
      case 0:
      case 1:
      case 2: replace(said.blocks, random_blocks(stage)); break;
      case 3: replace(said.tiles, {axis_of(stage), {pick({1, 2, 3, 4, 5, 8, 16, 24})}}); break;
      case 4: replace(said.unrolls, {axis_of(stage), {pick({1, 2, 3, 4})}}); break;
      case 5: said.order = some_axes(stage, 4); break;
      case 6: said.parallel = some_axes(stage, 2); break;
      case 7: said.vectorize = some_axes(stage, 1); break;
      case 8: said.split = {axis_of(stage), {pick({2, 3, 7})}}; break;
      case 9:
        if (!now.stagings.empty())
          said.stagings = {random_staging(stage, now.stagings[below(now.stagings.size())])};
        break;
      case 10: said.persistent = said.past_cache = below(4) != 0; break;
      default: said.placement = random_placement(stage);
    }
  }

  schedules::Blocks random_blocks(int stage) {
    schedules::Blocks blocks{axis_of(stage)};
    for (std::int64_t levels = pick({1, 1, 1, 2}); levels > 0; --levels)
      blocks.sizes.push_back({pick({0, 1, 2, 3, 4, 5, 8, 13, 16, 32})});
    return blocks;
  }

  Staging random_staging(int stage, Staging staging) {
    staging.kind = static_cast<Staging::Kind>(pick({0, 0, 1, 2}));
    staging.at.reset();
    if (staging.kind == Staging::Kind::per_block && below(2) == 0) staging.at = {axis_of(stage)};
    return staging;
  }

  Placement random_placement(int stage) {
    const int host = plan_.numbered.stages[below(plan_.numbered.stages.size())].stage.number;
    if (host <= stage)
      return {below(2) == 0 ? Placement::Kind::inlined : Placement::Kind::in_memory};
    Placement fused{Placement::Kind::fused, {.number = host}};
    if (below(3) != 0) fused.at = {axis_of(host)};
    return fused;
  }

  const planner::Problem& problem_;
  std::mt19937_64& random_;
  Directives said_;
  planner::Plan plan_;
};

// One that has `size` in it, often at an end. It moves `typical` into it too.
planner::SizeClass random_class(std::int64_t size, std::int64_t& typical, std::mt19937_64& random) {
  const auto pick = [&](std::initializer_list<std::int64_t> values) {
    return values.begin()[random() % values.size()];
  };
  planner::SizeClass of{.multiple = std::gcd(size, pick({1, 4, 16, 128}))};
  of.least = pick({0, size / 2, size});
  of.most = pick({size, 2 * size, std::max(4 * size, typical), ir::kMaxExtent});
  typical = std::min(typical, of.most) / of.multiple * of.multiple;
  if (typical < of.least) typical = size;
  return of;
}

}  // namespace

planner::Problem random_problem(std::shared_ptr<const ir::Program> program,
                                std::span<const std::int64_t> sizes, targets::Machine machine,
                                std::mt19937_64& random) {
  planner::Problem problem{std::move(program)};
  const auto fixing = random() % 3;
  const bool pretend = random() % 2 == 0;
  for (const std::int64_t size : sizes) {
    const bool fixed = fixing == 0 || (fixing == 1 && random() % 2 == 0);
    problem.fixed.push_back(fixed ? std::optional(size) : std::nullopt);
    problem.typical.push_back(fixed || !pretend ? size
                                                : static_cast<std::int64_t>(1 + random() % 600));
  }
  const bool any_strided = random() % 4 == 0;
  for (int input = 0; input < problem.program->input_count; ++input)
    problem.strided.push_back(any_strided && random() % 2 == 0);
  for (const ir::OutputInfo& output : problem.program->outputs) {
    problem.strided.push_back(output.in_place >= 0 ? problem.strided[output.in_place]
                                                   : any_strided && random() % 2 == 0);
  }
  machine.threads = static_cast<int>(1 + random() % 3);
  if (random() % 2 == 0) std::tie(machine.l1_bytes, machine.l2_bytes) = std::pair(512, 4096);
  problem.machine = machine;
  problem.fast_math = random() % 8 == 0;
  if (random() % 2 == 0) {
    for (std::size_t n = 0; n < sizes.size(); ++n)
      problem.classes.push_back(random_class(sizes[n], problem.typical[n], random));
  }
  return problem;
}

bool has_companions(const planner::Plan& plan) {
  const planner::ScheduledGraph& scheduled = *plan.scheduled;
  return std::ranges::any_of(scheduled.sequence, [&](int stage) {
    return planner::is_companion(scheduled.graph.stages[stage], scheduled.nests[stage]);
  });
}

planner::Plan random_plan(const planner::Problem& problem, std::mt19937_64& random) {
  return ScheduleWriter(problem, random).run();
}

}  // namespace kiln::testing
