#include "codegen/cuda/emit/warp_roles.h"

#include <fmt/format.h>

namespace kiln::cuda::codegen {
namespace {

constexpr int kRegisterFile = 65536;
constexpr int kMostRegisters = 255;
constexpr int kRegisterUnit = 8;
constexpr int kProducerRegisters = 40;

// What each consumer thread can have once the producer has given up its own, or 0 if there is no
// need. ptxas starts every thread with as many as the launch bounds allow.
int consumer_registers(const Plan& plan) {
  const int each = kRegisterFile / plan.blocks_per_sm() / plan.threads();
  if (each >= kMostRegisters) return 0;
  const int pool = each / kRegisterUnit * kRegisterUnit * plan.threads();
  return (pool - kProducerRegisters * kWarpgroupSize) / plan.distributions.threads / kRegisterUnit *
         kRegisterUnit;
}

void fill(Memory& memory, const TmaPipeline& ring) {
  Code& code = memory.code();
  code.line("{}.expect({});", ring.name, ring.stage_bytes());
  for (const TmaBox& box : ring.boxes) {
    const std::string map = memory.tensor_map(box);
    for (std::int64_t panel = 0; panel < box.panels; ++panel) {
      std::vector<Expr> corner;
      for (const Expr& coordinate : box.corner) corner.push_back(memory.locate(coordinate));
      corner[0] = corner[0] + panel * kPanelWidth;
      const std::vector<std::string> coordinates = code(corner);
      code.line("copy_box({} + {}.slot * {} + {}, {}, {}.full(), {});", memory.pointer(box.buffer),
                ring.name, box.elements(), panel * box.panel_elements, map, ring.name,
                fmt::join(coordinates, ", "));
    }
  }
  code.line("{}.advance();", ring.name);
}

}  // namespace

void emit_warp_roles(Memory& memory, const Code::Body& produce, const Code::Body& consume) {
  const Plan& plan = memory.plan();
  Code& code = memory.code();
  const int consumers = plan.distributions.threads;
  for (const TmaPipeline& ring : plan.tma_pipelines)
    code.line("Ring<{}> {}{{shared_address(shared + {})}};", ring.stages, ring.name, ring.barriers);
  code.block("if (threadIdx.x == 0)", [&] {
    for (const TmaPipeline& ring : plan.tma_pipelines)
      code.line("{}.start({});", ring.name, consumers / kWarpSize);
  });
  code.line("__syncthreads();");

  // The shuffle tells the compiler that a warp's lanes agree, as wgmma's descriptors must.
  code.define("warpgroup", kWarpgroupIndex,
              fmt::format("__shfl_sync(~0u, threadIdx.x / {}, 0)", kWarpgroupSize),
              ir::integer(plan.threads() / kWarpgroupSize));
  const int registers = consumer_registers(plan);
  code.branch(
      equal(ir::index(kWarpgroupIndex), ir::integer(consumers / kWarpgroupSize)),
      [&] {
        if (registers > 0) code.line("give_up_registers<{}>();", kProducerRegisters);
        code.block(fmt::format("if (is_elected({}))", consumers / kWarpSize), produce);
      },
      [&] {
        if (registers > 0) code.line("take_registers<{}>();", registers);
        consume();
      });
}

void emit_copies(Memory& memory, const tile::Block& block) {
  const Plan& plan = memory.plan();
  for (const tile::Statement& statement : block) {
    if (const TmaPipeline* ring = plan.tma_pipeline_before(statement)) fill(memory, *ring);
    const auto* loop = std::get_if<tile::Loop>(&statement);
    if (loop == nullptr) continue;
    bool has_copies = false;
    tile::for_each_statement(loop->body, [&](const tile::Statement& inner) {
      has_copies |= plan.tma_pipeline_before(inner) != nullptr;
    });
    if (!has_copies) continue;
    memory.code().loop(loop->name, loop->index, {ir::integer(0), memory.locate(loop->count)},
                       loop->count, [&] { emit_copies(memory, loop->body); });
  }
}

}  // namespace kiln::cuda::codegen
