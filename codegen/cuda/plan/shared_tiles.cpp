#include "codegen/cuda/plan/shared_tiles.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "codegen/cuda/plan/kernel_plan.h"
#include "codegen/cuda/plan/vectors.h"
#include "ir/algebra/build.h"
#include "support/types.h"

namespace kiln::cuda::codegen {
namespace {

using ir::Op;
using tile::Compute;

// All the shared tiles of a kernel together. More would leave room for too few blocks.
constexpr std::int64_t kMostBytes = std::int64_t{32} * 1024;
// Less than this takes a warp one request.
constexpr double kLeastBytes = 512;
constexpr double kLeastReuse = 3;

// Where one coordinate goes within a block: from `base + low` to `base + high`.
struct Side {
  Expr base;
  std::int64_t low;
  std::int64_t high;
  /// The tile goes on past the tensor's edges with their values, for loads that are clamped.
  bool repeats_edges = false;

  [[nodiscard]] Expr origin() const { return base + low; }
  [[nodiscard]] std::int64_t width() const { return high - low + 1; }
};

// The coordinate without any clamp to its dimension.
Expr unclamped(const Expr& coordinate, const Expr& extent) {
  if (coordinate->op != Op::min && coordinate->op != Op::max) return coordinate;
  const Expr edge = coordinate->op == Op::max ? ir::integer(0) : extent - 1;
  if (coordinate[0] != edge && coordinate[1] != edge) return coordinate;
  return unclamped(coordinate[coordinate[1] == edge ? 0 : 1], extent);
}

// Nothing unless the coordinate is linear in the computation's axes.
std::optional<Side> side_of(const Expr& coordinate, const Compute& compute,
                            std::span<const std::int64_t> widths) {
  if (!is_data_free(coordinate) || !is_exact(coordinate)) return std::nullopt;
  Expr first = coordinate;
  std::int64_t low = 0;
  std::int64_t high = 0;
  for (int axis = 0; axis < std::ssize(widths); ++axis) {
    const int index = compute.first_index + axis;
    if (!uses(coordinate, index)) continue;
    const auto change = slope(coordinate, index);
    const auto step = change ? as_integer(*change) : std::nullopt;
    const Expr& begin = compute.axes[axis].range.begin;
    if (!step || *step < -kMostBytes || *step > kMostBytes || !is_data_free(begin))
      return std::nullopt;
    (*step < 0 ? low : high) += *step * (widths[axis] - 1);
    first = substitute(first, index, begin);
  }
  const auto [base, constant] = split_constant(first);
  return Side{base, low + constant, high + constant};
}

bool slides(const Compute& compute, const Expr& load) {
  return std::ranges::any_of(position_of(load), [&](const Expr& coordinate) {
    return std::ranges::count_if(compute.order, [&](int axis) {
             return uses(coordinate, compute.first_index + axis);
           }) > 1;
  });
}

class SharedTileMaker {
 public:
  SharedTileMaker(tile::Module& module, const KernelPlan& plan)
      : module_(module),
        plan_(plan),
        room_(static_cast<double>(std::min(kMostBytes, plan.gpu.shared_bytes / 2))) {}

  // The copies go first, so that they are under way while the block does other work.
  void run(tile::Block& block, const ir::Facts& facts) {
    tile::Block copies;
    for (tile::Statement& statement : block) {
      if (auto* loop = std::get_if<tile::Loop>(&statement)) run(loop->body, inside(*loop, facts));
      if (auto* compute = std::get_if<Compute>(&statement)) visit(*compute, facts, copies);
    }
    block.insert(block.begin(), copies.begin(), copies.end());
  }

 private:
  void visit(Compute& compute, const ir::Facts& facts, tile::Block& copies) {
    const Distribution& distribution = plan_.distributions.of[visited_++];
    std::map<int, std::vector<Expr>> by_buffer;
    for (const Expr& load : loads_in(compute))
      by_buffer[static_cast<int>(load->value)].push_back(load);
    for (const auto& [buffer, loads] : by_buffer) {
      if (!may_stage(compute, buffer, loads)) continue;
      const std::vector<Side> box = box_of(compute, distribution, loads);
      double elements = 1;
      for (const Side& side : box) elements *= static_cast<double>(side.width());
      double bytes = elements * static_cast<double>(size_of(loads[0]->type));
      if (bytes < kLeastBytes || bytes > room_ ||
          count_requests(compute, distribution, loads) < kLeastReuse * elements)
        continue;
      const bool widens = 2 * bytes <= room_ / 2 && is_worth_widening(compute, loads);
      room_ -= widens ? 2 * bytes : bytes;
      copies.emplace_back(stage(compute, buffer, box, widens, facts));
    }
  }

  // A reduction that does not slide shares its operands through its tile, in registers. And what is
  // the same along the vector axis costs a warp one sector.
  [[nodiscard]] bool may_stage(const Compute& compute, int buffer,
                               std::span<const Expr> loads) const {
    const auto is_wide = [&](const Expr& load) {
      return compute.vector_axis >= 0 && uses(load, compute.first_index + compute.vector_axis) &&
             (compute.reduction.components.empty() || slides(compute, load));
    };
    return module_.buffers[buffer].space != tile::Space::local &&
           !plan_.written.contains(plan_.storage_of(buffer)) && std::ranges::any_of(loads, is_wide);
  }

  // A row of f16 or bf16 that the block's rows share is converted once, on its way.
  static bool is_worth_widening(const Compute& compute, std::span<const Expr> loads) {
    return loads.size() == 1 && size_of(loads[0]->type) == 2 && is_float(loads[0]->type) &&
           !slides(compute, loads[0]) &&
           std::ranges::count(graph::find_all(Op::cast, compute.expressions()),
                              cast(f32, loads[0])) > 0;
  }

  // Empty if there is none. Its rows are whole vectors.
  [[nodiscard]] std::vector<Side> box_of(const Compute& compute, const Distribution& distribution,
                                         std::span<const Expr> loads) const {
    std::vector<Side> box;
    for (const Expr& load : loads) {
      const std::vector<Expr> position = position_of(load);
      for (std::size_t n = 0; n < position.size(); ++n) {
        const Expr linear = unclamped(position[n], module_.buffers[load->value].shape[n]);
        const auto side = side_of(linear, compute, distribution.widths);
        if (side && n == box.size()) box.push_back(*side);
        if (!side || side->base != box[n].base) return {};
        box[n] = {side->base, std::min(box[n].low, side->low), std::max(box[n].high, side->high),
                  box[n].repeats_edges || linear != position[n]};
      }
    }
    if (box.empty()) return box;
    const std::int64_t lanes = lanes_of(loads[0]->type);
    box.back().low = ir::floor_div(box.back().low, lanes) * lanes;
    box.back().high = ir::round_up(box.back().high + 1, lanes) - 1;
    return box;
  }

  // In elements. Along an axis that does not move a load, a thread's own points share it.
  static double count_requests(const Compute& compute, const Distribution& distribution,
                               std::span<const Expr> loads) {
    double total = 0;
    for (const Expr& load : loads) {
      double requests = 1;
      for (int axis = 0; axis < std::ssize(compute.axes); ++axis) {
        const std::int64_t width = distribution.widths[axis];
        if (uses(load, compute.first_index + axis)) {
          requests *= static_cast<double>(width);
        } else if (compute.axes[axis].role == tile::Role::free) {
          requests *= static_cast<double>(
              ir::ceil_div(width, std::ssize(distribution.layout.offsets(axis))));
        }
      }
      total += requests;
    }
    return total;
  }

  static std::int64_t lanes_of(DType type) {
    return kVectorBytes / static_cast<std::int64_t>(size_of(type));
  }

  // Turns the reader's loads to a new shared tile, and gives the copy that fills it.
  Compute stage(Compute& reader, int buffer, std::span<const Side> box, bool widens,
                const ir::Facts& facts) {
    const tile::Buffer source = module_.buffers[buffer];
    const int shared = static_cast<int>(module_.buffers.size());
    std::vector<Expr> shape;
    for (const Side& side : box) shape.push_back(ir::integer(side.width()));
    const DType type = widens ? f32 : source.type;
    module_.buffers.push_back({source.name + ".tile", type, tile::Space::local, shape});
    ir::Rewriter redirect([&](const Expr& node) {
      // Narrowing what was widened rounds nothing.
      if (node->op == Op::cast && widens && node->type == f32 && node[0]->type == source.type &&
          node[0]->op == Op::cast && node[0][0]->op == Op::load && node[0][0]->value == shared)
        return node[0][0];
      if (node->op != Op::load || node->value != buffer) return Expr();
      std::vector<Expr> position = position_of(node);
      for (std::size_t n = 0; n < box.size(); ++n)
        position[n] = unclamped(position[n], source.shape[n]) - box[n].origin();
      return cast(source.type, load_of(shared, type, position, node[0]));
    });
    reader.rewrite(std::ref(redirect));
    Compute copy =
        copy_over(source, box, std::max(reader.first_index, plan_.kernel->first_free_index()));
    copy.stores = {
        {shared, indices_of(copy), cast(type, fetch(buffer, box, copy, facts)), ir::truth(true)}};
    return copy;
  }

  // It ends with the tensor, since no load past that is ever made. Rows that start between vectors,
  // and those that repeat their edges, are read by narrower loads.
  static Compute copy_over(const tile::Buffer& source, std::span<const Side> box, int first_index) {
    std::vector<Expr> extents;
    std::int64_t lanes = box.back().repeats_edges ? 1 : lanes_of(source.type);
    for (std::size_t n = 0; n < box.size(); ++n) {
      const Expr width = ir::integer(box[n].width());
      extents.push_back(box[n].repeats_edges ? width
                                             : min(width, source.shape[n] - box[n].origin()));
      // Where nothing is known of a stride, its vectors are tested as the kernel runs.
      const bool is_known = ir::rough_range(source.strides[n]).high < ir::kMaxExtent;
      if (n + 1 < box.size() && is_known) lanes = std::gcd(lanes, alignment(source.strides[n]));
    }
    return map_over(source.name + ", tile", extents, first_index, lanes);
  }

  [[nodiscard]] Expr fetch(int buffer, std::span<const Side> box, const Compute& copy,
                           const ir::Facts& facts) const {
    const tile::Buffer& source = module_.buffers[buffer];
    const Expr zero = ir::integer(0);
    const std::vector<Expr> point = indices_of(copy);
    std::vector<Expr> position;
    Expr is_there = ir::truth(true);
    for (std::size_t n = 0; n < box.size(); ++n) {
      const Expr origin = box[n].origin();
      position.push_back(origin + point[n]);
      if (box[n].repeats_edges) {
        position[n] = min(max(position[n], zero), source.shape[n] - 1);
        is_there = both(is_there, less(zero, source.shape[n]));
      } else if (!facts.proves(less_equal(zero, origin))) {
        // The elements of a vector share one test if the edge cannot fall between them.
        const std::int64_t run =
            n + 1 < box.size() ? 1 : std::min<std::int64_t>(copy.lanes, alignment(origin));
        is_there = both(is_there, less_equal(zero, origin + point[n] / run * run));
      }
    }
    return load_of(buffer, source.type, position, is_there);
  }

  tile::Module& module_;
  /// For the kernel as it was, whose computations are visited in order.
  const KernelPlan& plan_;
  std::size_t visited_ = 0;
  double room_;
};

}  // namespace

Kernel add_shared_tiles(tile::Module& module, Kernel kernel, const targets::Gpu& gpu) {
  const KernelPlan plain(module, kernel, gpu);
  kernel.threads = plain.distributions.threads;
  // A product's pipeline has better use for the memory.
  if (!plain.distributions.has_staged_operands)
    SharedTileMaker(module, plain).run(kernel.body, kernel.facts());
  return kernel;
}

}  // namespace kiln::cuda::codegen
