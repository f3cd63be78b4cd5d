#include "codegen/cuda/plan/shared_memory.h"

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "codegen/cuda/generate.h"
#include "codegen/cuda/plan/vectors.h"
#include "ir/algebra/build.h"

namespace kiln::cuda::codegen {
namespace {

using tile::Compute;

// All the banks of shared memory, once.
constexpr std::int64_t kBankBytes = 128;

bool reads(std::span<const Expr> loads, int buffer) {
  return std::ranges::any_of(loads, [&](const Expr& load) { return load->value == buffer; });
}

class SharedAllocator {
 public:
  SharedAllocator(KernelPlan& plan, const std::set<int>& buffers) : plan_(plan), shared_(buffers) {
    for (const Compute* compute : plan.computes) {
      for (const int buffer : compute->written_buffers()) writers_[buffer].push_back(compute);
    }
  }

  void run() {
    for (const int buffer : std::set(shared_)) shape_in_shared(buffer);
    tile::for_each_statement(plan_.kernel->body, [&](const tile::Statement& statement) {
      const auto* loop = std::get_if<tile::Loop>(&statement);
      if (loop != nullptr && plan_.tma_pipelines.empty()) find_pipeline(*loop);
    });
    while (stack_shared() > plan_.gpu.shared_bytes) make_room();
  }

 private:
  [[nodiscard]] std::int64_t element_bytes(int buffer) const {
    return static_cast<std::int64_t>(size_of(plan_.module.buffers[buffer].type));
  }

  void shape_in_shared(int buffer) {
    Placement& placement = plan_.placements[buffer];
    placement.space = MemorySpace::shared;
    auto bytes = static_cast<double>(element_bytes(buffer));
    for (const Expr& extent : plan_.module.buffers[buffer].shape) {
      placement.shape.push_back(
          std::max<std::int64_t>(ir::Facts().upper(extent).value_or(kUnbounded), 1));
      bytes *= static_cast<double>(placement.shape.back());
    }
    if (bytes > static_cast<double>(plan_.gpu.shared_bytes)) return move_to_scratch(buffer);
    fill_with_zeros(buffer);

    std::int64_t stride = 1;
    for (auto extent = placement.shape.rbegin(); extent != placement.shape.rend(); ++extent) {
      placement.strides.insert(placement.strides.begin(), ir::integer(stride));
      stride = extent == placement.shape.rbegin() ? pitch(buffer) : stride * *extent;
    }
    placement.stage_bytes = ir::round_up(stride * element_bytes(buffer), kBankBytes);
  }

  std::int64_t pitch(int buffer) {
    Placement& placement = plan_.placements[buffer];
    const std::int64_t row = placement.shape.back() * element_bytes(buffer);
    if (row < std::int64_t{2} * kVectorBytes) return placement.shape.back();
    if (std::has_single_bit(static_cast<std::uint64_t>(row)))
      placement.swizzle = choose_swizzle(buffer, std::min(row, kBankBytes) / kVectorBytes);
    if (placement.swizzle) return placement.shape.back();
    return (ir::ceil_div(row, kVectorBytes) | 1) * kVectorBytes / element_bytes(buffer);
  }

  // `ldmatrix` takes one piece each of eight neighbouring rows, but transposes only 16-bit
  // elements. Other factors whose terms lie across the rows are read singly: floats as two pieces
  // each of four neighbouring rows, and bytes as one piece of every fourth row.
  [[nodiscard]] std::optional<Swizzle> choose_swizzle(int buffer, std::int64_t pieces) const {
    for (const Compute* compute : plan_.computes) {
      const auto& product = plan_.distribution_of(*compute).product;
      if (!product) continue;
      for (const Expr& load : loads_in_terms(*compute)) {
        if (load->value != buffer) continue;
        const bool is_across = !uses(load->operands.back(), compute->first_index + product->inner);
        if (is_across && element_bytes(buffer) == 1) return Swizzle{4, 1, pieces};
        return Swizzle{8 / pieces, is_across && element_bytes(buffer) == 4 ? 2 : 1, pieces};
      }
    }
    return std::nullopt;
  }

  void fill_with_zeros(int buffer) {
    const bool is_operand = std::ranges::any_of(plan_.computes, [&](const Compute* compute) {
      return reads(loads_in_terms(*compute), buffer);
    });
    if (!is_operand || writers_[buffer].size() != 1) return;
    const Compute& writer = *writers_[buffer][0];
    if (!writer.reduction.components.empty()) return;
    const Distribution& distribution = plan_.distribution_of(writer);
    Placement filled = plan_.placements[buffer];
    filled.shape.clear();
    for (const Expr& coordinate :
         std::ranges::find(writer.stores, buffer, &tile::Store::buffer)->position) {
      const int axis = coordinate->last_index - writer.first_index;
      if (axis < 0 || !distribution.covers(axis)) return;
      const auto& [begin, end] = writer.axes[axis].range;
      if (coordinate != ir::index(coordinate->last_index) - begin) return;
      filled.shape.push_back(distribution.layout.span(axis));
      filled.extents.push_back(end - begin);
    }
    filled.is_zero_filled = true;
    plan_.placements[buffer] = std::move(filled);
  }

  // It brings data that the kernel never changes into shared memory, for this loop alone.
  [[nodiscard]] bool is_fetch(const Compute& compute, const tile::Loop& loop) {
    const auto is_steady = [&](const Expr& load) {
      return !plan_.written.contains(plan_.storage_of(static_cast<int>(load->value)));
    };
    const auto is_for_loop = [&](int buffer) {
      int readers = 0;
      for (const Compute* reader : plan_.computes)
        readers += reads(loads_in(*reader), buffer) ? 1 : 0;
      for_each_compute(loop.body, {}, [&](const Compute& inner, const ir::Facts&) {
        readers -= reads(loads_in(inner), buffer) ? 1 : 0;
      });
      return readers == 0 && shared_.contains(buffer) && writers_[buffer].size() == 1;
    };
    return compute.reduction.components.empty() &&
           std::ranges::all_of(loads_in(compute), is_steady) &&
           std::ranges::all_of(compute.written_buffers(), is_for_loop);
  }

  void find_pipeline(const tile::Loop& loop) {
    Pipeline pipeline{.loop = &loop, .is_asynchronous = plan_.gpu.capability >= 80};
    for (const tile::Statement& statement : loop.body) {
      const auto* fetch = std::get_if<Compute>(&statement);
      if (fetch == nullptr || !is_fetch(*fetch, loop)) continue;
      pipeline.fetches.push_back(fetch);
      for (const Compute* reader : plan_.computes) {
        if (reads(loads_in_terms(*reader), fetch->stores[0].buffer))
          pipeline.stages = std::max(pipeline.stages, reader->pipeline_stages);
      }
    }
    pipeline.stages = static_cast<int>(
        std::min<std::int64_t>(pipeline.stages, as_integer(loop.count).value_or(kUnbounded)));
    if (pipeline.stages <= 1) return;
    // Its first wait would be for the copies of a pipeline round it too, which so gains nothing.
    std::erase_if(plan_.pipelines, [&](const Pipeline& outer) {
      bool encloses = false;
      tile::for_each_statement(outer.loop->body, [&](const tile::Statement& statement) {
        encloses |= std::get_if<tile::Loop>(&statement) == &loop;
      });
      return encloses;
    });
    plan_.pipelines.push_back(std::move(pipeline));
  }

  // Puts the buffers one after another, with all their stages, and gives the end of the last.
  std::int64_t stack_shared() {
    for (const int buffer : shared_) plan_.placements[buffer].pipeline.reset();
    for (int n = 0; n < std::ssize(plan_.pipelines); ++n) {
      for (const Compute* fetch : plan_.pipelines[n].fetches) {
        for (const int buffer : fetch->written_buffers()) plan_.placements[buffer].pipeline = n;
      }
    }
    plan_.shared_bytes = ir::round_up(plan_.allreduce_bytes, kBankBytes);
    for (const int buffer : shared_) {
      Placement& placement = plan_.placements[buffer];
      placement.offset = ir::integer(plan_.shared_bytes);
      plan_.shared_bytes += placement.stage_bytes *
                            (placement.pipeline ? plan_.pipelines[*placement.pipeline].stages : 1);
    }
    return plan_.shared_bytes;
  }

  void make_room() {
    if (plan_.pipelines.empty()) {
      return move_to_scratch(std::ranges::max(
          shared_, {}, [&](int buffer) { return plan_.placements[buffer].stage_bytes; }));
    }
    const auto deepest = std::ranges::max_element(plan_.pipelines, {}, &Pipeline::stages);
    if (--deepest->stages == 1) plan_.pipelines.erase(deepest);
  }

  void move_to_scratch(int buffer) {
    Placement placement{MemorySpace::scratch, plan_.scratch_bytes};
    const std::vector<Expr>& shape = plan_.module.buffers[buffer].shape;
    Expr stride = ir::integer(1);
    for (auto extent = shape.rbegin(); extent != shape.rend(); ++extent) {
      placement.strides.insert(placement.strides.begin(), stride);
      stride = stride * *extent;
    }
    plan_.scratch_bytes =
        plan_.scratch_bytes +
        ceil_div(stride * element_bytes(buffer), kMemoryAlignment) * kMemoryAlignment;
    plan_.placements[buffer] = std::move(placement);
    shared_.erase(buffer);
  }

  KernelPlan& plan_;
  std::set<int> shared_;
  std::map<int, std::vector<const Compute*>> writers_;
};

}  // namespace

KernelPlan allocate_shared_memory(KernelPlan plan, const std::set<int>& spills) {
  SharedAllocator(plan, spills).run();
  return plan;
}

}  // namespace kiln::cuda::codegen
