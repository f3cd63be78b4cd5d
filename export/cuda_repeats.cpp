#include "export/cuda_repeats.h"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "ir/loops.h"
#include "runtime/arguments.h"

namespace kiln::exporting {
namespace {

std::string indented(const std::string& text) {
  std::istringstream lines(text);
  std::string result;
  for (std::string line; std::getline(lines, line);) result += "  " + line + '\n';
  return result;
}

class RepeatWriter {
 public:
  RepeatWriter(const tile::Module& module, ir::Formulas& formulas,
               const std::function<std::string(int, int)>& launches)
      : module_(module), formulas_(formulas), launches_(launches) {}

  std::string items(int first, int end, std::span<const ir::Repeat> repeats) {
    std::string text;
    ir::for_each_run(
        first, end, repeats, [&](int from, int to) { text += launches_(from, to); },
        [&](const ir::Repeat& repeat) { text += loop(repeat); });
    return text;
  }

 private:
  std::string value(const ir::Expr& formula) {
    return fmt::format("call->values[{}]", formulas_.step(formula));
  }

  std::string address(int number) {
    const tile::Buffer& buffer = module_.buffers[number];
    return buffer.is_own() ? fmt::format("(char*)addresses->workspace + {}", value(buffer.offset))
                           : fmt::format("pointers[{}]", buffer.argument);
  }

  std::string copy(int from, int to) {
    return fmt::format("  KILN_TRY(copy_unless_there(call, {}, {}, {}));\n", address(to),
                       address(from), value(module_.buffers[to].bytes()));
  }

  std::string loop(const ir::Repeat& repeat) {
    const std::string count = value(repeat.count);
    std::string before;
    std::string step = "  KILN_TRY(end_if_interrupted(call));\n";
    std::string swaps;
    std::string after;
    for (const auto& [initial, current, next, last, spare] : repeat.carried) {
      if (spare < 0) {
        before += copy(initial, last);
        continue;
      }
      before += fmt::format("  {} = {};\n", address(current), address(initial));
      step += fmt::format("  {} = next_buffer({}, {}, {}, {});\n", address(next), address(current),
                          address(last), address(spare), count);
      swaps += fmt::format("  {} = {};\n", address(current), address(next));
      after += copy(current, last);
    }
    step += items(repeat.first, repeat.end, repeat.inner);
    if (repeat.until >= 0) {
      step += fmt::format(
          "  bool has_ended{0} = false;\n  KILN_TRY(read_until(call, addresses, {1}, "
          "&has_ended{0}));\n",
          repeat.counter, address(repeat.until));
      swaps += fmt::format("  if (has_ended{}) break;\n", repeat.counter);
    }
    return fmt::format("{0}  for (sizes[{1}] = 0; sizes[{1}] < {2}; ++sizes[{1}]) {{\n{3}  }}\n{4}",
                       before, repeat.counter, count, indented(step + swaps), after);
  }

  const tile::Module& module_;
  ir::Formulas& formulas_;
  const std::function<std::string(int, int)>& launches_;
};

}  // namespace

std::string value_in_loop(const ir::Expr& formula, const ir::Program& program,
                          ir::Formulas& formulas) {
  if (!uses_counter(formula, program))
    return fmt::format("call->values[{}]", formulas.step(formula));
  if (formula->op == ir::Op::size) return fmt::format("sizes[{}]", formula->value);
  return fmt::format("kiln_step_value({}, {}, {}, true)",
                     static_cast<int>(ir::operation_of(formula->op)),
                     value_in_loop(formula->operands.front(), program, formulas),
                     value_in_loop(formula->operands.back(), program, formulas));
}

std::string with_repeats(const cuda::Generated& generated, const tile::Module& module,
                         ir::Formulas& formulas,
                         const std::function<std::string(int, int)>& launches) {
  const auto count = static_cast<int>(generated.call.size());
  if (generated.repeats.empty()) return launches(0, count);
  const ir::Program& program = *module.program;
  const int given = runtime::argument_count(program);
  int all = given;
  for (const tile::Buffer& buffer : module.buffers) {
    if (buffer.space == tile::Space::argument) all = std::max(all, buffer.argument + 1);
  }
  return fmt::format(
             "  void* pointers[{}] = {{}};\n  int64_t sizes[{}] = {{}};\n"
             "  memcpy(pointers, call->pointers, {} * sizeof(void*));\n"
             "  memcpy(sizes, call->sizes, {} * sizeof(int64_t));\n"
             "  const Call longer = {{pointers, sizes, call->values, call->options}};\n"
             "  call = &longer;\n",
             all, program.sizes.size(), given,
             std::ranges::count(program.sizes, false, &ir::SizeInfo::is_counter)) +
         RepeatWriter(module, formulas, launches).items(0, count, generated.repeats);
}

}  // namespace kiln::exporting
