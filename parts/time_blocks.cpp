#include "parts/time_blocks.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <map>

#include "ir/algebra/build.h"
#include "ir/algebra/facts.h"
#include "ir/loops.h"
#include "parts/dataflow.h"
#include "parts/pointwise_loops.h"
#include "parts/verbatim.h"

namespace kiln::parts {
namespace {

using ir::Expr;
using ir::Op;

// Nothing can interrupt a block of a pointwise loop, so it has about so many operations. Within
// these bounds on its steps, the state's trip through memory between blocks costs next to nothing.
// The upper one is low, since a call may bring a far larger state than is typical.
constexpr double kPointwiseOperations = 0x1p31;
constexpr double kFewestPointwiseSteps = 1 << 8;
constexpr double kMostPointwiseSteps = 1 << 12;

// Bounds on what is written out: by a schedule, and unasked.
constexpr std::int64_t kLongestBlock = 64;
constexpr std::int64_t kMostFusedTensors = 24;
constexpr std::int64_t kHeaviestBlock = 2000;

// By rank: how wide the overlap of neighbouring blocks may be, before computing it twice costs more
// than the memory traffic that it saves.
constexpr std::int64_t kWidestOverlap[] = {0, 16, 8, 2};

// In second-level caches for each thread: the state that still comes from the third level.
constexpr double kCachedState = 12;

double elements_of(const ir::TensorInfo& tensor, std::span<const std::int64_t> typical) {
  double elements = 1;
  for (const Expr& extent : tensor.shape)
    elements *= std::max(static_cast<double>(ir::evaluate_size(extent, typical)), 1.0);
  return elements;
}

std::int64_t weight_of_body(const ir::Program& program, const ir::LoopInfo& loop) {
  std::int64_t weight = 1;
  for (int tensor = first_tensor(loop); tensor < end_of_body(loop); ++tensor)
    weight += definition_of(program, tensor).weight;
  return weight;
}

bool has_inner_loop(const ir::Program& program, const ir::LoopInfo& loop) {
  return std::ranges::count(program.loops, &loop - program.loops.data(), &ir::LoopInfo::parent) > 0;
}

// How far a read of a tensor of the same rank lies from the reader's own position.
std::optional<std::int64_t> offset_of(const ir::Program& program, const ir::TensorInfo& reader,
                                      const Expr& read) {
  if (read->operands.size() != reader.indices.size()) return std::nullopt;
  Verbatim normal([](const Expr& node, std::vector<Expr> operands) {
    return ir::build(node->op, node->type, std::move(operands), node->value);
  });
  std::int64_t most = 0;
  for (std::size_t n = 0; n < reader.indices.size(); ++n) {
    if (!is_data_free(read[n])) return std::nullopt;
    const Expr offset = normal(read[n]) - ir::index(reader.indices[n]);
    ir::Facts facts;
    ir::for_each_node(offset, [&](const Expr& node) {
      if (node->op != Op::index) return;
      facts.assume(static_cast<int>(node->value),
                   {ir::integer(0), normal(program.indices[node->value].extent)});
    });
    const std::optional<std::int64_t> low = facts.lower(offset);
    const std::optional<std::int64_t> high = facts.upper(offset);
    if (!low || !high || *low < -kLongestBlock || *high > kLongestBlock) return std::nullopt;
    most = std::max({most, -*low, *high});
  }
  return most;
}

}  // namespace

std::optional<std::int64_t> stencil_radius(const ir::Program& program, const ir::LoopInfo& loop) {
  // For each tensor that depends on the state: how far off the elements that it needs may be.
  std::map<std::int64_t, std::int64_t> radii;
  for (const ir::CarriedInfo& carried : loop.carried) radii[carried.current] = 0;
  std::int64_t widest = 0;
  for (int tensor = loop.carried.back().current + 1; tensor < end_of_body(loop); ++tensor) {
    const ir::TensorInfo& info = program.tensors[tensor];
    if (info.kind != ir::TensorKind::map) return std::nullopt;
    bool is_near = true;
    ir::for_each_node(info.value, [&](const Expr& node) {
      if (node->op != Op::read || !radii.contains(node->value)) return;
      const std::optional<std::int64_t> offset = offset_of(program, info, node);
      is_near &= offset.has_value();
      radii[tensor] = std::max(radii[tensor], radii[node->value] + offset.value_or(0));
      widest = std::max(widest, radii[tensor]);
    });
    if (!is_near) return std::nullopt;
  }
  return widest;
}

std::string obstacle_to_blocking(const ir::Program& program, const ir::LoopInfo& loop,
                                 std::int64_t steps) {
  if (steps == 1 || as_pointwise(program, loop)) return {};
  if (loop.until >= 0) return "its `until` must be tested after each step";
  if (has_inner_loop(program, loop)) return "it has a loop inside it";
  if (steps == 0 || steps > kLongestBlock)
    return fmt::format("it is not pointwise, so a block has at most {} steps", kLongestBlock);
  return {};
}

std::vector<std::int64_t> time_block_options(const ir::Program& program, const ir::LoopInfo& loop,
                                             std::span<const std::int64_t> typical,
                                             const targets::Machine& machine) {
  const ir::TensorInfo& first = program.tensors[first_tensor(loop)];
  const std::int64_t weight = weight_of_body(program, loop);
  if (as_pointwise(program, loop)) {
    const double steps =
        kPointwiseOperations / (elements_of(first, typical) * static_cast<double>(weight));
    return {static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(
        std::clamp(steps, kFewestPointwiseSteps, kMostPointwiseSteps))))};
  }
  const std::optional<std::int64_t> radius =
      obstacle_to_blocking(program, loop, 2).empty() ? stencil_radius(program, loop) : std::nullopt;
  if (!radius) return {1};

  const std::int64_t tensors = end_of_body(loop) - loop.carried.back().current - 1;
  const std::int64_t most =
      std::min({kMostFusedTensors / std::max<std::int64_t>(tensors, 1), kHeaviestBlock / weight,
                ir::evaluate_size(program.indices[loop.index].extent, typical)});
  double bytes = 0;
  // A tensor that only moves from one carried place to another is copied at the end of each block.
  bool shifts = false;
  for (const ir::CarriedInfo& carried : loop.carried) {
    const ir::TensorInfo& info = program.tensors[carried.current];
    bytes += elements_of(info, typical) * static_cast<double>(size_of(info.type));
    shifts |= program.tensors[carried.next].kind == ir::TensorKind::carried;
  }
  std::int64_t steps = shifts ? 2 : 1;
  if (!machine.gpu && first.shape.size() < std::size(kWidestOverlap) &&
      bytes > kCachedState * static_cast<double>(machine.l2_bytes) * machine.threads)
    steps =
        std::max(steps, kWidestOverlap[first.shape.size()] / std::max<std::int64_t>(*radius, 1));
  steps = std::max<std::int64_t>(std::min(steps, most), 1);

  std::vector<std::int64_t> options = {steps};
  for (const std::int64_t other : {steps / 2, steps * 2, std::int64_t{1}, std::int64_t{4}}) {
    if (other >= 1 && other <= most && std::ranges::count(options, other) == 0)
      options.push_back(other);
  }
  return options;
}

}  // namespace kiln::parts
