#include "jit/time_blocks.h"

#include <algorithm>
#include <optional>

#include "dsl/lexer.h"
#include "ir/loops.h"
#include "jit/distance.h"
#include "jit/records.h"
#include "parts/time_blocks.h"
#include "schedules/access.h"
#include "schedules/names.h"
#include "support/fail.h"
#include "support/stack.h"

namespace kiln::jit {
namespace {

using schedules::StageDirectives;

std::optional<int> tensor_named(const ir::Program& program, const schedules::StageName& name) {
  if (!name.name.empty()) return find_tensor(program, name);
  return name.number < std::ssize(program.tensors) ? std::optional(name.number) : std::nullopt;
}

// The loop whose result the statement is about, or -1.
int loop_of(const ir::Program& program, const StageDirectives& said) {
  const std::optional<int> tensor = tensor_named(program, said.stage);
  for (int number = 0; const ir::LoopInfo& loop : program.loops) {
    if (std::ranges::count(loop.carried, tensor.value_or(-1), &ir::CarriedInfo::last) > 0)
      return number;
    ++number;
  }
  return -1;
}

// The step's index follows the result's dimensions, as that of a reduction does.
schedules::Number blocks_in(const StageDirectives& said, const ir::Program& program,
                            const ir::LoopInfo& loop) {
  const std::string& index = program.indices[loop.index].name;
  const auto rank = std::ssize(program.tensors[tensor_named(program, said.stage).value()].shape);
  const bool is_about_steps =
      said.blocks.size() == 1 && said.blocks[0].sizes.size() == 1 &&
      (said.blocks[0].axis.name.empty() ? said.blocks[0].axis.position == rank
                                        : said.blocks[0].axis.name == index) &&
      schedules::to_text({{said}}) ==
          schedules::to_text({{{.stage = said.stage, .blocks = said.blocks}}});
  const std::string name = schedules::spelling(said.stage);
  if (!is_about_steps) {
    fail(ErrorCode::schedule,
         "{}: {} is the result of a loop, which takes only block({}, STEPS); schedule the tensors "
         "of its body instead",
         said.place, name, index);
  }
  for (const std::int64_t steps : said.blocks[0].sizes[0]) {
    if (const std::string why = parts::obstacle_to_blocking(program, loop, steps); !why.empty())
      fail(ErrorCode::schedule, "{}: {} cannot be blocked along {}: {}", said.place, name, index,
           why);
  }
  return said.blocks[0].sizes[0];
}

// Empty for a loop that no statement is about.
TimeBlocks stated_in(const std::vector<StageDirectives>& statements, const ir::Program& program) {
  TimeBlocks blocks{.options = std::vector<schedules::Number>(program.loops.size())};
  for (const StageDirectives& said : statements) {
    if (const int loop = loop_of(program, said); loop >= 0) {
      blocks.options[loop] = blocks_in(said, program, program.loops[loop]);
    } else {
      blocks.other_statements.push_back(said);
    }
  }
  return blocks;
}

bool names_the_body(std::vector<StageDirectives> statements, const ir::Program& program,
                    const ir::LoopInfo& loop) {
  bool found = false;
  for (StageDirectives& said : statements) {
    schedules::for_each_name(
        said,
        [&](const schedules::StageName& name) {
          found |= is_in_body(loop, tensor_named(program, name).value_or(-1));
        },
        [](const schedules::AxisName&) {});
  }
  return found;
}

// The best block depends on the size of the state, and hardly on the number of steps.
runtime::KnownSizes sizes_of_shapes(const Request& request) {
  runtime::KnownSizes sizes(request.stated.size());
  for (const ir::TensorInfo& tensor : request.problem.program->tensors) {
    if (tensor.kind != ir::TensorKind::carried) continue;
    ir::for_each_node(tensor.shape, [&](const ir::Expr& node) {
      if (node->op == ir::Op::size) sizes[node->value] = request.stated[node->value];
    });
  }
  return sizes;
}

}  // namespace

std::vector<std::int64_t> TimeBlocks::firsts() const {
  std::vector<std::int64_t> blocks;
  blocks.reserve(options.size());
  for (const std::vector<std::int64_t>& each : options) blocks.push_back(each.front());
  return blocks;
}

TimeBlocks time_blocks_of(const Request& request) {
  return with_large_stack([&] {
    const ir::Program& program = *request.problem.program;
    TimeBlocks blocks = stated_in(request.partial.stages, program);
    for (std::size_t n = 0; n < program.loops.size(); ++n) {
      if (!blocks.options[n].empty()) continue;
      // What a schedule says of the body is about one step.
      blocks.options[n] =
          names_the_body(blocks.other_statements, program, program.loops[n])
              ? schedules::Number{1}
              : parts::time_block_options(program, program.loops[n], request.problem.typical,
                                          request.problem.machine);
    }
    return blocks;
  });
}

std::vector<std::int64_t> chosen_blocks(const Request& request, const TimeBlocks& blocks) {
  std::vector<std::int64_t> chosen = blocks.firsts();
  const runtime::KnownSizes sizes = sizes_of_shapes(request);
  for (const cache::Tuning& winner : winners_of(request)) {
    if (!distance(sizes, winner.key.sizes).is_near()) continue;
    try {
      const TimeBlocks stored = with_large_stack([&] {
        return stated_in(schedules::parse_directives(winner.schedule, "<cache>").stages,
                         *request.problem.program);
      });
      for (std::size_t n = 0; n < chosen.size(); ++n) {
        if (!stored.options[n].empty()) chosen[n] = stored.options[n].front();
      }
      break;
    } catch (const Error& error) {
      // It may come from another Kiln.
      if (error.code() != ErrorCode::schedule && error.code() != ErrorCode::syntax) throw;
    }
  }
  return chosen;
}

std::vector<StageDirectives> statements_of(const ir::Program& program,
                                           std::span<const std::int64_t> blocks) {
  std::vector<StageDirectives> statements;
  for (std::size_t n = 0; n < blocks.size(); ++n) {
    const ir::LoopInfo& loop = program.loops[n];
    if (!with_large_stack([&] { return parts::obstacle_to_blocking(program, loop, 2); }).empty())
      continue;
    const int tensor = end_of_body(loop);
    const ir::TensorInfo& result = program.tensors[tensor];
    const std::string& index = program.indices[loop.index].name;
    const bool has_names = !result.internal && is_name(result.name) && is_name(index);
    statements.push_back(
        {.stage = {has_names ? result.name : "", tensor},
         .blocks = {
             {{has_names ? index : "", static_cast<int>(result.shape.size())}, {{blocks[n]}}}}});
  }
  return statements;
}

}  // namespace kiln::jit
