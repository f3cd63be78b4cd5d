#include "codegen/cuda/plan/steps.h"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "codegen/cuda/plan/interior.h"
#include "codegen/cuda/plan/kernel_plan.h"
#include "codegen/cuda/plan/scatters.h"
#include "graph/contraction.h"
#include "ir/algebra/build.h"

namespace kiln::cuda::codegen {
namespace {

using tile::Compute;
using Action = StageStep::Action;

// Accesses to memory that the threads of a block share.
struct Traffic {
  std::set<int> reads;
  std::set<int> writes;

  void add(const Traffic& more) {
    reads.insert(more.reads.begin(), more.reads.end());
    writes.insert(more.writes.begin(), more.writes.end());
  }

  [[nodiscard]] std::set<int> conflicts_with(const Traffic& later) const {
    std::set<int> buffers;
    for (const int buffer : later.reads) {
      if (writes.contains(buffer)) buffers.insert(buffer);
    }
    for (const int buffer : later.writes) {
      if (reads.contains(buffer) || writes.contains(buffer)) buffers.insert(buffer);
    }
    return buffers;
  }
};

std::optional<int> tma_pipeline_for(const KernelPlan& plan, const tile::Statement& user) {
  const auto found = std::ranges::find(plan.tma_pipelines, &user, &TmaPipeline::user);
  if (found == plan.tma_pipelines.end()) return std::nullopt;
  return static_cast<int>(found - plan.tma_pipelines.begin());
}

// The block's loops, with nothing in them but the copies.
std::vector<Step> producer_steps(const KernelPlan& plan, const tile::Block& block) {
  std::vector<Step> steps;
  for (const tile::Statement& statement : block) {
    if (const auto pipeline = tma_pipeline_for(plan, statement))
      steps.emplace_back(StageStep{Action::fill, *pipeline});
    const auto* loop = std::get_if<tile::Loop>(&statement);
    if (loop == nullptr) continue;
    std::vector<Step> body = producer_steps(plan, loop->body);
    if (!body.empty())
      steps.emplace_back(
          PlainLoop{loop, {{{ir::integer(0), loop->count}, false, std::move(body)}}});
  }
  return steps;
}

class StepOrderer {
 public:
  explicit StepOrderer(const KernelPlan& plan) : plan_(plan) {
    for (const Pipeline& pipeline : plan.pipelines)
      fetches_.insert(fetches_.end(), pipeline.fetches.begin(), pipeline.fetches.end());
    for (const TmaPipeline& pipeline : plan.tma_pipelines) {
      for (const TmaBox& box : pipeline.boxes) fetches_.push_back(box.fetch);
    }
  }

  std::vector<Step> run() {
    const tile::Block& body = plan_.kernel->body;
    std::vector<Step> steps = steps_of(body, {plan_.kernel->facts()});
    if (!plan_.launch.has_grid_stride_loop) return steps;
    // Different tiles of the grid never meet in global memory.
    Traffic next = traffic_of(body);
    const auto is_global = [&](int n) { return plan_.placements[n].space == MemorySpace::global; };
    std::erase_if(next.reads, is_global);
    std::erase_if(next.writes, is_global);
    add_barrier_for(next, steps);
    return steps;
  }

 private:
  // What the loops round a statement say of their indices, and how often they may run it.
  struct Context {
    ir::Facts facts;
    double repetitions = 1;
    const Interior* interior = nullptr;
  };

  std::vector<Step> steps_of(const tile::Block& block, const Context& context) {
    std::vector<Step> steps;
    for (const tile::Statement& statement : block) {
      const std::optional<int> pipeline = tma_pipeline_for(plan_, statement);
      if (pipeline) steps.emplace_back(StageStep{Action::acquire, *pipeline});
      if (const auto* loop = std::get_if<tile::Loop>(&statement)) {
        const Traffic before = pending_;
        add_loop(*loop, context, steps);
        // The loop may have no trips, and so none of its barriers.
        pending_.add(before);
      }
      const auto* compute = std::get_if<Compute>(&statement);
      if (compute != nullptr && !is_fetch(*compute)) {
        const Traffic traffic = traffic_of(*compute);
        add_barrier_for(traffic, steps);
        pending_.add(traffic);
        steps.emplace_back(compute_step(*compute, context));
      }
      if (pipeline) steps.emplace_back(StageStep{Action::release, *pipeline});
    }
    return steps;
  }

  void add_loop(const tile::Loop& loop, const Context& outside, std::vector<Step>& steps) {
    const auto trips = outside.facts.upper(loop.count).value_or(ir::kMaxExtent);
    const Context context{inside(loop, outside.facts),
                          outside.repetitions * static_cast<double>(trips)};
    const auto pipeline = std::ranges::find(plan_.pipelines, &loop, &Pipeline::loop);
    if (pipeline != plan_.pipelines.end()) {
      PipelinedLoop step{static_cast<int>(pipeline - plan_.pipelines.begin()),
                         outside.repetitions > 1 || plan_.launch.has_grid_stride_loop};
      for (const Compute* fetch : pipeline->fetches) {
        const WholeBlock whole = whole_block(*fetch, context.facts);
        step.fetches.push_back(compute_step(*fetch, context));
        step.whole_fetches.emplace_back(step.fetches.back()).interior = whole.compute;
        step.is_whole = both(step.is_whole, whole.condition);
      }
      step.phases = phases_of(loop, outside.facts, context, true);
      steps.emplace_back(std::move(step));
    } else if (const auto sole = sole_tma_pipeline(loop, outside.facts)) {
      MainLoop step{&loop, *sole, compute_step(std::get<Compute>(loop.body.back()), context)};
      step.product.stays_in_flight = only_adds_in_registers(step.product) &&
                                     step.product.compute->carry->previous[0]->op == ir::Op::load;
      steps.emplace_back(std::move(step));
    } else {
      std::vector<Phase> phases = phases_of(loop, outside.facts, context, false);
      if (std::ranges::all_of(phases, [&](const Phase& phase) { return can_overlap(phase); })) {
        steps.emplace_back(OverlappedLoop{&loop, std::move(phases)});
        return;
      }
      for (Phase& phase : phases) {
        steps.push_back(can_overlap(phase) ? Step(OverlappedLoop{&loop, {std::move(phase)}})
                                           : Step(PlainLoop{&loop, {std::move(phase)}}));
      }
    }
  }

  std::vector<Phase> phases_of(const tile::Loop& loop, const ir::Facts& outside, Context context,
                               bool starts_with_barrier) {
    const std::optional<Interior> interior = interior_of(loop, outside);
    std::vector<Phase> phases = {{{ir::integer(0), loop.count}}};
    if (interior) {
      const auto& [begin, end] = interior->trips;
      phases = {{{ir::integer(0), begin}}, {{begin, end}, true}, {{end, loop.count}}};
      std::erase_if(phases, [&](const Phase& phase) {
        return outside.proves(less_equal(phase.trips.end, phase.trips.begin));
      });
    }
    // Any of the phases may have no trips.
    const Traffic before = pending_;
    Traffic after;
    for (Phase& phase : phases) {
      context.interior = phase.is_interior ? &*interior : nullptr;
      pending_ = starts_with_barrier ? Traffic() : before;
      phase.body = steps_of(loop.body, context);
      if (!starts_with_barrier) add_barrier_for(traffic_of(loop.body), phase.body);
      after.add(pending_);
    }
    pending_ = after;
    return phases;
  }

  // Only the trips of a product are long and many enough to repay a second copy of their code.
  [[nodiscard]] std::optional<Interior> interior_of(const tile::Loop& loop,
                                                    const ir::Facts& facts) const {
    if (!plan_.distributions.has_staged_operands) return std::nullopt;
    std::vector<const Compute*> computes;
    for (const tile::Statement& statement : loop.body) {
      const auto* compute = std::get_if<Compute>(&statement);
      if (compute != nullptr && !is_fetch(*compute)) computes.push_back(compute);
    }
    const auto reduces = [](const Compute* one) { return !one->reduction.components.empty(); };
    if (std::ranges::none_of(computes, reduces)) return std::nullopt;
    std::optional<Interior> interior = find_interior(loop, computes, facts, [&](int buffer) {
      return !plan_.written.contains(plan_.storage_of(buffer));
    });
    if (interior && facts.proves(less_equal(interior->trips.end, interior->trips.begin)))
      return std::nullopt;
    return interior;
  }

  [[nodiscard]] bool can_overlap(const Phase& phase) const {
    const std::span<const Step> body = phase.body;
    const auto product_in = [&](std::span<const Step> steps) -> const ComputeStep* {
      const auto* step = std::get_if<ComputeStep>(&steps[1]);
      const bool is_product = std::holds_alternative<StageStep>(steps[0]) && step != nullptr &&
                              std::holds_alternative<StageStep>(steps[2]) &&
                              step->compute->contraction && !step->is_guarded();
      return is_product ? step : nullptr;
    };
    constexpr std::size_t kSteps = OverlappedLoop::kProductSteps;
    if (body.size() < 2 * kSteps || product_in(body.first(kSteps)) == nullptr) return false;
    const ComputeStep* last = product_in(body.last(kSteps));
    const auto is_plain = [](const Step& step) {
      const auto* compute = std::get_if<ComputeStep>(&step);
      return compute != nullptr && !compute->compute->contraction;
    };
    return last != nullptr && only_adds_in_registers(*last) &&
           std::ranges::all_of(body.subspan(kSteps, body.size() - 2 * kSteps), is_plain);
  }

  // The pipeline of a loop that suits a MainLoop.
  [[nodiscard]] std::optional<int> sole_tma_pipeline(const tile::Loop& loop,
                                                     const ir::Facts& facts) const {
    const auto number =
        loop.body.empty() ? std::nullopt : tma_pipeline_for(plan_, loop.body.back());
    if (!number) return std::nullopt;
    const TmaPipeline& pipeline = plan_.tma_pipelines[*number];
    const auto* product = std::get_if<Compute>(pipeline.user);
    if (product == nullptr || pipeline.boxes.size() != 2 || pipeline.stages < 2)
      return std::nullopt;
    int computes = 0;
    for_each_compute(loop.body, {}, [&](const Compute&, const ir::Facts&) { ++computes; });
    const Traffic traffic = traffic_of(*product);
    const bool suits = computes == 3 && !ComputeStep{product}.is_guarded() &&
                       traffic.reads.empty() && traffic.writes.empty() &&
                       facts.proves(less(ir::integer(0), loop.count));
    return suits ? number : std::nullopt;
  }

  [[nodiscard]] bool only_adds_in_registers(const ComputeStep& step) const {
    if (!step.accumulation.is_in_place) return false;
    const tile::Carry& carry = *step.compute->carry;
    return is_false(carry.finishes) &&
           plan_.placements[carry.saves[0].buffer].space == MemorySpace::registers;
  }

  [[nodiscard]] ComputeStep compute_step(const Compute& compute, const Context& context) const {
    const Distribution& distribution = plan_.distribution_of(compute);
    ComputeStep step{.compute = &compute,
                     .replica_mask = distribution.layout.thread_mask(-1),
                     .is_serial = is_serial(plan_.module, compute)};
    if (context.interior != nullptr && context.interior->computes.contains(&compute))
      step.interior = context.interior->computes.at(&compute);
    if (!compute.reduction.components.empty())
      step.accumulation = choose_accumulation(compute, distribution, context.repetitions);
    for (int axis = 0; axis < std::ssize(compute.axes); ++axis) {
      if (compute.axes[axis].role == tile::Role::reduce)
        step.replica_mask |= distribution.layout.thread_mask(axis);
    }
    if (step.replica_mask != 0 && !compute.scatters) {
      step.has_barrier_before_stores = overwrites_its_operand(compute, compute.stores);
      step.has_barrier_before_saves =
          compute.carry && overwrites_its_operand(compute, compute.carry->saves);
    }
    return step;
  }

  // In memory, that is: registers are each thread's own.
  [[nodiscard]] bool overwrites_its_operand(const Compute& compute,
                                            std::span<const tile::Store> stores) const {
    return std::ranges::any_of(loads_in(compute), [&](const Expr& load) {
      const int storage = plan_.storage_of(static_cast<int>(load->value));
      return plan_.placements[storage].space != MemorySpace::registers &&
             std::ranges::any_of(stores,
                                 [&](auto& s) { return plan_.storage_of(s.buffer) == storage; });
    });
  }

  void add_barrier_for(const Traffic& next, std::vector<Step>& steps) {
    std::set<int> buffers = pending_.conflicts_with(next);
    if (buffers.empty()) return;
    steps.emplace_back(Barrier{std::move(buffers)});
    pending_ = {};
  }

  [[nodiscard]] bool is_fetch(const Compute& compute) const {
    return std::ranges::count(fetches_, &compute) > 0;
  }

  // A pipeline puts the accesses to its own buffers in order.
  [[nodiscard]] Traffic traffic_of(const Compute& compute) const {
    Traffic traffic;
    if (is_fetch(compute)) return traffic;
    const auto note = [&](std::set<int>& accesses, int buffer) {
      const Placement& placement = plan_.placements[buffer];
      if (placement.space != MemorySpace::registers && !placement.pipeline &&
          plan_.box_of(buffer).second == nullptr)
        accesses.insert(plan_.storage_of(buffer));
    };
    for (const Expr& load : loads_in(compute)) note(traffic.reads, static_cast<int>(load->value));
    for (const int buffer : compute.written_buffers()) note(traffic.writes, buffer);
    return traffic;
  }

  [[nodiscard]] Traffic traffic_of(const tile::Block& block) const {
    Traffic traffic;
    for_each_compute(block, {},
                     [&](const Compute& compute, auto&) { traffic.add(traffic_of(compute)); });
    return traffic;
  }

  const KernelPlan& plan_;
  /// The computations that a pipeline runs ahead of their place.
  std::vector<const Compute*> fetches_;
  /// Since the last barrier.
  Traffic pending_;
};

}  // namespace

bool ComputeStep::is_guarded() const {
  return compute->contraction &&
         graph::is_guarded_product(as_run().reduction.components[0].element);
}

Steps order_steps(const KernelPlan& plan) {
  return {producer_steps(plan, plan.kernel->body), StepOrderer(plan).run()};
}

}  // namespace kiln::cuda::codegen
