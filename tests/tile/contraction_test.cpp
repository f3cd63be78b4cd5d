// The planner's choice of a matrix instruction as the tile IR records it, and the rules for that.
#include "tile/contraction.h"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <kiln/kiln.h>

#include <functional>
#include <string>

#include "dsl/ir_of.h"
#include "ir/algebra/build.h"
#include "tile/lower.h"

namespace kiln::tile {
namespace {

using enum targets::MatrixInstruction::Family;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

enum : std::uint8_t { kI, kJ, kK };

targets::Machine amx_machine() {
  return {.vector_bytes = 64,
          .vector_registers = 32,
          .features = "+sse2,+avx512vnni,+amx-tile,+amx-int8"};
}

targets::Machine gpu(int capability) { return {.gpu = targets::Gpu{.capability = capability}}; }

Module lowered(std::string_view type, std::string_view term, const targets::Machine& machine,
               const std::string& schedule = "") {
  const Program program = parse(
      fmt::format("input A: {0}[128, 512]\ninput T: {0}[512, 128]\ninput B: {0}[512, 256]\n"
                  "index i < 128, j < 256, k < 512\nC(i, j) = cast({1}, sum(k, {2}))\noutput C\n",
                  type, type.ends_with("8") ? "i32" : "f32", term));
  return *lower(planner::plan({.program = ir::ir_of(program), .machine = machine},
                              schedules::parse_directives("kiln schedule 1\n" + schedule, "")));
}

// The first reduction.
Compute product_in(const Module& module) {
  Compute found;
  for_each_statement(module.run, [&](const Statement& statement) {
    const auto* compute = std::get_if<Compute>(&statement);
    if (compute != nullptr && found.reduction.components.empty()) found = *compute;
  });
  return found;
}

Compute matmul(std::string_view type, const targets::Machine& machine,
               const std::string& schedule = "") {
  return product_in(lowered(type, "A(i, k) * B(k, j)", machine, schedule));
}

std::string_view instruction_of(const Compute& compute) {
  return compute.contraction ? compute.contraction->instruction->name : "none";
}

void expect_broken(Compute compute, const std::string& rule,
                   const std::function<void(Compute&, graph::Tensorization&)>& change) {
  change(compute, compute.contraction.value());
  EXPECT_THAT([&] { verify_contraction(compute); }, ThrowsMessage<Error>(HasSubstr(rule)));
}

TEST(Contractions, TheTileOfTheReducedAxisPicksTheTensorCores) {
  EXPECT_EQ(instruction_of(matmul("f16", gpu(90))), "wgmma.m64k16.f16");
  EXPECT_EQ(instruction_of(matmul("f16", gpu(90), "C.tile(k, 16)")),
            "m16n8k16.row.col.f32.f16.f16.f32");
  EXPECT_EQ(instruction_of(matmul("f16", gpu(90), "C.tile(k, 64)")), "wgmma.m64k16.f16");
  EXPECT_EQ(instruction_of(matmul("f16", gpu(90), "C.tile(k, 1)")), "none");
  EXPECT_EQ(instruction_of(matmul("i8", gpu(90))), "m16n8k32.row.col.s32.s8.s8.s32");
  EXPECT_EQ(instruction_of(matmul("f32", gpu(90))), "none");
  EXPECT_EQ(instruction_of(matmul("f16", gpu(75))), "none");
}

TEST(Contractions, AWarpgroupsTileGoesToFourWarpsOnAnotherGpu) {
  const graph::Tensorization chosen =
      matmul("bf16", gpu(80), "C.tile(i, 64).tile(j, 64).tile(k, 64)").contraction.value();
  EXPECT_TRUE(chosen.is_on(mma));
  EXPECT_EQ(chosen.row_warps, 2);
  EXPECT_EQ(chosen.column_warps, 2);
}

TEST(Contractions, UnrollingGivesTheStagesOfAGpusPipeline) {
  EXPECT_EQ(matmul("f16", gpu(80), "C.unroll(k, 5)").pipeline_stages, 5);
  EXPECT_EQ(matmul("f32", amx_machine(), "C.unroll(k, 2)").pipeline_stages, 1);
}

TEST(Contractions, TheFactorsAreInTheInstructionsOrderAndTypes) {
  const Module module = lowered("f16", "B(k, j) * A(i, k)", gpu(80));
  const auto [left, right] = factors_of(product_in(module));
  ASSERT_EQ(left->op, ir::Op::load);
  EXPECT_EQ(left->type, f16);
  EXPECT_EQ(module.buffers[left->value].name, "A.packed");
  EXPECT_EQ(module.buffers[right->value].name, "B.packed");
}

TEST(Contractions, TheMatrixUnitNeedsItsTileAndBothFactorsStaged) {
  EXPECT_EQ(instruction_of(matmul("i8", amx_machine())), "tdpbusd");
  EXPECT_EQ(instruction_of(matmul("u8", amx_machine())), "tdpbsud");
  for (const char* schedule :
       {"C.tile(i, 8)", "C.tile(i, 32).tile(j, 48)", "C.block(k, 16).tile(i, 32).tile(j, 32)",
        "C.tile(i, 32).tile(j, 32).read_in_place(A)"})
    EXPECT_EQ(instruction_of(matmul("i8", amx_machine(), schedule)), "none") << schedule;
}

// The copy of such an operand would otherwise keep its layout, which the unit cannot load.
TEST(Contractions, AShortTransposedOperandIsLaidOutForTheMatrixUnit) {
  EXPECT_EQ(instruction_of(product_in(lowered("i8", "T(k, i) * B(k, j)", amx_machine()))),
            "tdpbusd");
}

TEST(Contractions, TheTextOfTheLoopsShowsThem) {
  const std::string_view term = "A(i, k) * B(k, j)";
  const std::string on_gpu = to_text(lowered("f16", term, gpu(90), "C.tile(k, 64).unroll(k, 3)"));
  EXPECT_THAT(on_gpu, HasSubstr("on wgmma.m64k16.f16: rows i, columns j, terms k\n"));
  EXPECT_THAT(on_gpu, HasSubstr("pipeline of 3 stages\n"));
  const std::string on_cpu = to_text(lowered("i8", term, amx_machine()));
  EXPECT_THAT(on_cpu, HasSubstr("on tdpbusd: rows i, columns j, terms k\n"));
  EXPECT_THAT(on_cpu, HasSubstr("pack_lanes("));
  EXPECT_THAT(on_cpu, ::testing::Not(HasSubstr("pipeline")));
}

TEST(Contractions, TheVerifierRefusesWhatTheInstructionCannotRun) {
  const Compute valid = matmul("f16", gpu(80));
  expect_broken(valid, "no instruction", [](auto&, auto& chosen) { chosen.instruction = nullptr; });
  expect_broken(valid, "not a sum of products", [](Compute& compute, auto&) {
    compute.reduction.components[0].element = ir::real(1, f32);
  });
  expect_broken(valid, "cannot take its factors", [](auto&, auto& chosen) {
    chosen.instruction = matmul("bf16", gpu(80)).contraction.value().instruction;
  });
  expect_broken(valid, "axes are not", [](auto&, auto& chosen) { chosen.row = kK; });
  expect_broken(valid, "does not fit", [](Compute& compute, auto&) { compute.axes[kI].tile = 24; });
  expect_broken(valid, "the other's side", [](auto&, auto& chosen) { chosen.is_swapped = true; });
}

TEST(Contractions, TheVerifierRefusesWhatTheMatrixUnitCannotLoad) {
  const Compute valid = matmul("i8", amx_machine());
  expect_broken(valid, "whole vectors", [](Compute& compute, auto&) { compute.lanes = 8; });
  expect_broken(valid, "plain load", [](Compute& compute, auto&) {
    compute.rewrite(ir::replacing(ir::Op::load, [](const Expr& load) { return load + load; }));
  });
  expect_broken(valid, "lie in rows", [](Compute& compute, auto&) {
    const int inner = compute.first_index + kK;
    compute.rewrite([&](const Expr& e) { return substitute(e, inner, ir::index(inner) * 2); });
  });
}

TEST(Contractions, AModuleIsVerifiedWithThem) {
  Module module = lowered("f16", "A(i, k) * B(k, j)", gpu(80));
  Compute broken = product_in(module);
  broken.contraction.value().column = kI;
  broken.first_index = 0;
  module.run = {broken};
  EXPECT_THAT([&] { verify(module); }, ThrowsMessage<Error>(HasSubstr("axes are not")));
}

}  // namespace
}  // namespace kiln::tile
