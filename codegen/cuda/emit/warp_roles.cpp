#include "codegen/cuda/emit/warp_roles.h"

#include <fmt/format.h>

namespace kiln::cuda::codegen {

void emit_fill(Memory& memory, const TmaPipeline& pipeline) {
  Code& code = memory.code();
  code.line("{}.expect({});", pipeline.name, pipeline.stage_bytes());
  for (const TmaBox& box : pipeline.boxes) {
    const std::string map = memory.tensor_map(box);
    for (std::int64_t panel = 0; panel < box.panels; ++panel) {
      std::vector<Expr> corner;
      for (const Expr& coordinate : box.corner) corner.push_back(memory.locate(coordinate));
      corner[0] = corner[0] + panel * kPanelWidth;
      Expr start = ir::integer(panel * box.panel_elements);
      std::string function = "copy_box";
      if (box.multicast) {
        const int blocks = memory.plan().cluster->blocks;
        const Expr rank = ir::index(kBlockIndex) % blocks;
        corner[*box.multicast] =
            corner[*box.multicast] + rank * box.map.dimensions[*box.multicast].box;
        start = start + rank * (box.panel_elements / blocks);
        function = fmt::format("multicast_box<{}>", blocks);
      }
      const std::vector<std::string> coordinates = code(corner);
      code.line("{}({} + {}, {}, {}.full(), {});", function, memory.current_stage(pipeline, box),
                code(start), map, pipeline.name, fmt::join(coordinates, ", "));
    }
  }
  code.line("{}.advance();", pipeline.name);
}

void emit_warp_roles(Memory& memory, const Code::Body& produce, const Code::Body& consume) {
  const KernelPlan& plan = memory.plan();
  Code& code = memory.code();
  const int consumers = plan.distributions.threads;
  for (const TmaPipeline& pipeline : plan.tma_pipelines) {
    code.line("Pipeline<{}, {}> {}{{shared_address(shared + {})}};", pipeline.stages,
              pipeline.has_multicast() ? plan.cluster->blocks : 1, pipeline.name,
              pipeline.barriers);
  }
  code.block("if (threadIdx.x == 0)", [&] {
    for (const TmaPipeline& pipeline : plan.tma_pipelines)
      code.line("{}.start({});", pipeline.name, consumers / kWarpSize);
  });
  code.line("{}();", plan.cluster ? "start_cluster" : "__syncthreads");
  // No block may end while another can still write to its barriers.
  const auto finish = [&] {
    if (plan.cluster) code.line("meet_cluster();");
  };

  // The shuffle tells the compiler that a warp's lanes agree, as wgmma's descriptors must.
  code.define("warpgroup", kWarpgroupIndex,
              fmt::format("__shfl_sync(~0u, threadIdx.x / {}, 0)", kWarpgroupSize),
              ir::integer(plan.launch.threads / kWarpgroupSize));
  const int registers = plan.launch.consumer_registers;
  code.branch(
      equal(ir::index(kWarpgroupIndex), ir::integer(consumers / kWarpgroupSize)),
      [&] {
        if (registers > 0) code.line("give_up_registers<{}>();", kProducerRegisters);
        code.block(fmt::format("if (is_elected({}))", consumers / kWarpSize), produce);
        finish();
      },
      [&] {
        if (registers > 0) code.line("take_registers<{}>();", registers);
        consume();
        finish();
      });
}

}  // namespace kiln::cuda::codegen
