#include "tests/programs/random_program.h"
#include "dsl/ir_of.h"
#include "support/types.h"

#include <gtest/gtest.h>
#include <kiln/program.h>

#include <set>

#include "dsl/interpreter/interpreter.h"

namespace kiln::testing {
namespace {

constexpr std::uint64_t kPrograms = 200;

TEST(RandomProgram, IsTheSameForASeed) {
  EXPECT_EQ(random_program(7).text, random_program(7).text);
  EXPECT_NE(random_program(7).text, random_program(8).text);
}

// A comparison with the interpreter says little if most of its results are unstable.
TEST(RandomProgram, ParsesPrintsAndHasResultsThatCanBeChecked) {
  int checkable = 0;
  ir::OpSet ops;
  std::set<DType> types;
  for (std::uint64_t seed = 0; seed < kPrograms; ++seed) {
    const RandomProgram random = random_program(seed);
    SCOPED_TRACE(random.text);
    const Program program = parse(random.text);
    ASSERT_TRUE(parse(to_string(program)) == program);

    const auto ir = ir::ir_of(program);
    for (const ir::TensorInfo& tensor : ir->tensors) {
      types.insert(tensor.type);
      if (tensor.value) ops |= tensor.value->ops;
    }
    const std::vector<Buffer> inputs(random.inputs.begin(), random.inputs.end());
    ir::Interpreter interpreter(*ir, random.sizes, inputs);
    Array output(program.outputs().front().type, interpreter.shape(0));
    interpreter.write(0, output);
    const ir::Comparison comparison = ir::compare(interpreter, 0, output);
    ASSERT_EQ(comparison.mismatch, "");
    if (comparison.checked > comparison.unstable) ++checkable;
  }
  EXPECT_GT(checkable, kPrograms * 3 / 4);
  EXPECT_EQ(types.size(), std::size(kAllTypes));
  for (const ir::Op op : {ir::Op::where, ir::Op::mod, ir::Op::shift_right, ir::Op::logical_and,
                          ir::Op::exp, ir::Op::fma, ir::Op::reduce, ir::Op::custom_reduce}) {
    EXPECT_TRUE(ops.contains(op)) << ir::name_of(op);
  }
}

// With little work at first, the interpreter follows single elements. Otherwise it takes whole
// steps.
TEST(RandomLoops, ParsePrintAndMeanTheSameInBothOfTheInterpretersWays) {
  int checkable = 0;
  int nested = 0;
  int with_until = 0;
  for (std::uint64_t seed = 0; seed < kPrograms / 2; ++seed) {
    const RandomProgram random = random_loops(seed);
    SCOPED_TRACE(random.text);
    const Program program = parse(random.text);
    ASSERT_TRUE(parse(to_string(program)) == program);

    const auto ir = ir::ir_of(program);
    for (const ir::LoopInfo& loop : ir->loops) {
      nested += loop.parent >= 0 ? 1 : 0;
      with_until += loop.until >= 0 ? 1 : 0;
    }
    const std::vector<Buffer> inputs(random.inputs.begin(), random.inputs.end());
    ir::Interpreter by_steps(*ir, random.sizes, inputs);
    Array output(program.outputs().front().type, by_steps.shape(0));
    by_steps.write(0, output);
    ir::Interpreter by_elements(*ir, random.sizes, inputs);
    ir::compare(by_elements, 0, output, {.work = 200});
    const ir::Comparison comparison = ir::compare(by_elements, 0, output, {.work = 1'000'000});
    ASSERT_EQ(comparison.mismatch, "");
    if (comparison.checked > comparison.unstable) ++checkable;
  }
  EXPECT_GT(checkable, kPrograms / 3);
  EXPECT_GT(nested, 3);
  EXPECT_GT(with_until, 10);
}

}  // namespace
}  // namespace kiln::testing
