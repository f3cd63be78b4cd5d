// What the tile IR states for the back ends, and what its verifier refuses.
#include <gmock/gmock.h>

#include <algorithm>
#include <variant>

#include "tests/common/thrown.h"
#include "tests/programs/compiling.h"

namespace kiln::testing {
namespace {

using ::testing::HasSubstr;

Lowered scatter_in_place() {
  return Lowered(
      program_from("size N = 8; input T: f32[4], at: i32[N]; index i < N;"
                   "Y = scatter(T, {at(i)}, 5); output Y in T"));
}

int fault_flag_of(const tile::Module& module) {
  const auto flag =
      std::ranges::find(module.buffers, tile::Space::fault_flag, &tile::Buffer::space);
  return flag == module.buffers.end() ? -1 : static_cast<int>(flag - module.buffers.begin());
}

std::string refusal_of(const tile::Module& module) {
  return thrown(ErrorCode::internal, [&] { tile::verify(module); });
}

TEST(Lowering, AScatterInPlaceWritesOnlyWhileTheFaultFlagIsClear) {
  const Lowered lowered = scatter_in_place();
  const int flag = fault_flag_of(lowered.module());
  ASSERT_GE(flag, 0);
  EXPECT_FALSE(lowered.module().buffers[flag].offset);
  const ir::Expr predicate = lowered.compute("Y").stores[0].predicate;
  EXPECT_TRUE(std::ranges::any_of(graph::find_all(ir::Op::load, {&predicate, 1}),
                                  [&](const ir::Expr& load) { return load->value == flag; }));
}

TEST(Lowering, TheVerifierRefusesAStoreToTheFaultFlag) {
  tile::Module module = scatter_in_place().module();
  const tile::Store clear{fault_flag_of(module), {}, ir::integer(0), ir::truth(true)};
  module.run.emplace_back(tile::Compute{.name = "clear", .stores = {clear}});
  EXPECT_THAT(refusal_of(module), HasSubstr("the fault flag is stored to"));
}

TEST(Lowering, TheVerifierRefusesALocalBufferOutsideItsScope) {
  tile::Module module = scatter_in_place().module();
  const int local = static_cast<int>(module.buffers.size());
  module.buffers.push_back({"local", i64, tile::Space::local});
  const tile::Compute set{.name = "set", .stores = {{local, {}, ir::integer(0), ir::truth(true)}}};
  tile::Compute set_inside = set;
  set_inside.first_index = 1;
  module.run.emplace_back(
      tile::Loop{"once", 0, ir::integer(1), false, {tile::Allocate{local}, set_inside}});
  EXPECT_EQ(refusal_of(module), "no error");
  module.run.emplace_back(set);
  EXPECT_THAT(refusal_of(module), HasSubstr("scope"));
}

}  // namespace
}  // namespace kiln::testing
