#include "codegen/cuda/plan/tma.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "codegen/cuda/plan/kernel_plan.h"
#include "codegen/cuda/plan/vectors.h"
#include "codegen/cuda/tensor_map.h"
#include "graph/guards.h"
#include "ir/algebra/simplify.h"

namespace kiln::cuda::codegen {
namespace {

using ir::Op;
using tile::Compute;

constexpr std::int64_t kElementBytes = 2;
constexpr std::int64_t kPiece = kVectorBytes / kElementBytes;
constexpr std::int64_t kMostBoxSide = 256;
// The swizzle goes by the bits of an address, and repeats after eight rows.
constexpr std::int64_t kSwizzleBytes = 8 * kPanelWidth * kElementBytes;
constexpr std::int64_t kBarrierBytes = 8;

// Describes a staged copy as a box of its source, if it is one.
class BoxMatcher {
 public:
  BoxMatcher(const KernelPlan& plan, const Compute& fetch, const ir::Facts& facts,
             const Compute& user)
      : plan_(plan),
        fetch_(fetch),
        facts_(facts),
        user_(user),
        distribution_(plan.distribution_of(user)),
        users_axes_(fetch.axes.size(), -1) {}

  /// `meets_zeros` says that the other factor has zeros past the end of the terms.
  std::optional<TmaBox> run(const Expr& factor, int side, bool meets_zeros) {
    meets_zeros_ = meets_zeros;
    Expr load = fetch_.stores[0].value;
    Expr guard = fetch_.stores[0].predicate;
    if (!is_true(guard) || !match_axes(factor)) return std::nullopt;
    for (; load->op == Op::where && load[2] == ir::number(0, load->type); load = Expr(load[1]))
      guard = both(guard, load[0]);
    if (load->op != Op::load) return std::nullopt;

    box_ = {&fetch_, static_cast<int>(factor->value), static_cast<int>(load->value)};
    box_.steps.resize(user_.axes.size());
    const std::vector<Expr> position = position_of(load);
    if (position.size() > kMostMapRank || position.size() < 2 ||
        plan_.written.contains(plan_.storage_of(box_.source)) ||
        !only_tests_the_edge(both(guard, load[0]), position))
      return std::nullopt;
    for (std::size_t n = position.size(); n-- > 0;) {
      if (!add_dimension(position[n], source().shape[n], source().strides[n])) return std::nullopt;
    }
    if (!is_matrix(side)) return std::nullopt;
    const bool is_argument = source().space == tile::Space::argument;
    box_.map.offset = is_argument ? ir::integer(0) : source().offset;
    box_.map.memory = is_argument ? Parameter{Parameter::Kind::argument, source().argument}
                      : source().space == tile::Space::constant
                          ? Parameter{Parameter::Kind::constants, source().argument}
                          : Parameter{Parameter::Kind::workspace};
    return box_;
  }

 private:
  [[nodiscard]] const tile::Buffer& source() const { return plan_.module.buffers[box_.source]; }

  static int axis_at(const Compute& compute, const Expr& coordinate) {
    const int axis = coordinate->last_index - compute.first_index;
    const bool is_plain = axis >= 0 && coordinate == ir::index(coordinate->last_index) -
                                                         compute.axes[axis].range.begin;
    return is_plain ? axis : -1;
  }

  // The product must take all that was copied, from its start. Axes of one point are left out.
  bool match_axes(const Expr& factor) {
    const std::vector<std::int64_t>& widths = plan_.distribution_of(fetch_).widths;
    const std::vector<Expr> used = position_of(factor);
    for (std::size_t n = 0; n < used.size(); ++n) {
      const int own = axis_at(fetch_, fetch_.stores[0].position[n]);
      const int other = axis_at(user_, used[n]);
      if (own < 0 || other < 0 || widths[own] == 1) continue;
      const ir::Range& made = fetch_.axes[own].range;
      const ir::Range& taken = user_.axes[other].range;
      if (facts_.proves(less_equal(made.end - made.begin, taken.end - taken.begin)))
        users_axes_[own] = other;
    }
    for (std::size_t axis = 0; axis < widths.size(); ++axis) {
      if (widths[axis] > 1 && users_axes_[axis] < 0) return false;
    }
    return true;
  }

  // TMA gives zeros outside the tensor, and so pads it for nothing.
  [[nodiscard]] bool only_tests_the_edge(const Expr& guard, std::span<const Expr> position) const {
    ir::Facts known = facts_;
    for (int axis = 0; axis < std::ssize(fetch_.axes); ++axis)
      known.assume(fetch_.first_index + axis, fetch_.axes[axis].range);
    for (std::size_t n = 0; n < position.size(); ++n)
      known.assume(graph::is_inside(position[n], source().shape[n]));
    return known.proves(guard);
  }

  bool add_dimension(Expr corner, Expr extent, const Expr& stride) {
    int moving = -1;
    for (int axis = 0; axis < std::ssize(fetch_.axes); ++axis) {
      const int index = fetch_.first_index + axis;
      if (users_axes_[axis] >= 0 && uses(corner, index)) {
        if (moving >= 0 || slope(corner, index) != ir::integer(1)) return false;
        moving = axis;
      }
      corner = substitute(corner, index, fetch_.axes[axis].range.begin);
    }
    const int axis = moving < 0 ? -1 : users_axes_[moving];
    std::int64_t side = axis < 0 ? 1 : distribution_.layout.span(axis);
    if (!is_data_free(corner) || side > kMostBoxSide) return false;
    if (axis == distribution_.product->inner && !end_with_zeros(moving, side, corner, extent))
      return false;
    if (box_.corner.empty()) {
      if (axis < 0 || as_integer(stride) != 1 || alignment(corner) < kPiece) return false;
      box_.along = axis;
      box_.panels = ir::ceil_div(side, kPanelWidth);
      side = kPanelWidth;
    } else if (as_integer(stride).value_or(0) % kPiece != 0) {
      return false;
    }
    if (axis >= 0 && std::exchange(box_.steps[axis], box_.panel_elements) != 0) return false;
    box_.panel_elements *= side;
    box_.corner.push_back(
        is_there_ ? where(std::exchange(is_there_, {}), corner, ir::integer(-2 * kMostBoxSide))
                  : corner);
    box_.map.dimensions.push_back({extent, stride, static_cast<int>(side)});
    return true;
  }

  // Terms past the end of their range must be zeros. So each limit must become the map's edge, or
  // else leave all `count` terms or none. In that case the box is moved off the tensor.
  bool end_with_zeros(int axis, std::int64_t count, const Expr& corner, Expr& extent) {
    const auto& [begin, end] = fetch_.axes[axis].range;
    is_there_ = ir::truth(true);
    for (const Expr& limit : limits_of(end)) {
      const Expr left = limit - begin;
      if (facts_.proves(less_equal(ir::integer(count), left))) continue;
      // Only a mask ends them by data, or by another axis. What it rules out may as well be read.
      const bool is_mask =
          !is_data_free(limit) || (limit->indices != 0 && (limit->indices & begin->indices) == 0);
      if (is_mask && meets_zeros_ && alignment(left) < count) continue;
      if (!is_data_free(left)) return false;
      if ((corner + left)->last_index < 0) {
        extent = min(extent, corner + left);
      } else if (alignment(left) >= count) {
        is_there_ = both(is_there_, less(ir::integer(0), left));
      } else {
        return false;
      }
    }
    return true;
  }

  // A panel's rows must follow one another along the factor's other side.
  [[nodiscard]] bool is_matrix(int side) const {
    const int inner = distribution_.product->inner;
    return (box_.along == inner || box_.along == side) &&
           box_.steps[box_.along == inner ? side : inner] == kPanelWidth;
  }

  const KernelPlan& plan_;
  const Compute& fetch_;
  const ir::Facts& facts_;
  const Compute& user_;
  const Distribution& distribution_;
  /// For each of the fetch's axes that has more than one point.
  std::vector<int> users_axes_;
  TmaBox box_;
  /// For the dimension in hand, if it is that of the terms: that it has any.
  Expr is_there_;
  bool meets_zeros_ = false;
};

bool contains(const tile::Statement& statement, const Compute& compute) {
  bool found = false;
  tile::for_each_statement({&statement, 1}, [&](const tile::Statement& part) {
    found |= std::get_if<Compute>(&part) == &compute;
  });
  return found;
}

class TmaFinder {
 public:
  explicit TmaFinder(KernelPlan& plan) : plan_(plan) {
    for_each_compute(plan.kernel->body, plan.kernel->facts(), [&](auto& compute, auto& facts) {
      computes_.push_back(&compute);
      facts_.emplace(&compute, facts);
    });
  }

  std::string run() {
    for (const Compute* compute : computes_) {
      const auto& product = plan_.distribution_of(*compute).product;
      if (!product || !product->by_warpgroups()) continue;
      stages_ = std::max(stages_, compute->pipeline_stages);
      if (!is_one_pass(*compute))
        return fmt::format("a block of {} is more than one step of two warpgroups", compute->name);
      // The left factor may come through registers, which is no way for one in global memory.
      if ((copy_behind(product->left) != nullptr && !add(*compute, product->left, product->row)) ||
          !add(*compute, product->right, product->column))
        return fmt::format("TMA cannot copy a factor of {}", compute->name);
    }
    gather(plan_.kernel->body, true);
    for (const TmaPipeline& pipeline : plan_.tma_pipelines) {
      for (const TmaBox& box : pipeline.boxes) {
        // Such a product may clear elements of its box, which a later trip would miss.
        const Compute& user = *boxes_.at(box.fetch).second;
        if (ComputeStep{&user}.is_guarded() && std::get_if<Compute>(pipeline.user) != &user)
          return fmt::format("{} has a guard, and a factor that several trips share", user.name);
        if (is_constant(box.map) && !geometry_of(box.map, {}, {}))
          return "TMA cannot address " + plan_.module.buffers[box.source].name;
      }
    }
    return "";
  }

 private:
  [[nodiscard]] bool is_one_pass(const Compute& compute) const {
    const Distribution& distribution = plan_.distribution_of(compute);
    for (int axis = 0; axis < std::ssize(compute.axes); ++axis) {
      const auto& [begin, end] = compute.axes[axis].range;
      const bool is_outer_term =
          compute.axes[axis].role != tile::Role::free && axis != distribution.product->inner;
      if (!distribution.covers(axis) ||
          (is_outer_term && !facts_.at(&compute).proves(less(begin, end))))
        return false;
    }
    return true;
  }

  [[nodiscard]] bool is_local(const Expr& load) const {
    return plan_.module.buffers[load->value].space == tile::Space::local;
  }

  // What stages the factor from global memory, if anything does.
  [[nodiscard]] const Compute* copy_behind(const Expr& factor) const {
    if (factor->op != Op::load || !is_local(factor)) return nullptr;
    const auto writes = [&](const Compute* compute) {
      return compute->written_buffers().contains(static_cast<int>(factor->value));
    };
    if (std::ranges::count_if(computes_, writes) != 1) return nullptr;
    const Compute* writer = *std::ranges::find_if(computes_, writes);
    const bool copies =
        writer->reduction.components.empty() && writer->stores.size() == 1 &&
        std::ranges::none_of(loads_in(*writer), [&](auto& e) { return is_local(e); });
    return copies ? writer : nullptr;
  }

  // Only wgmma knows a box's layout, so nothing else may read it.
  bool add(const Compute& user, const Expr& factor, int side) {
    const Compute* fetch = copy_behind(factor);
    if (fetch == nullptr) return false;
    std::int64_t uses = 0;
    for (const Compute* compute : computes_)
      uses +=
          std::ranges::count(loads_in(*compute), factor->value, [](auto& e) { return e->value; });
    const bool meets_zeros = copy_behind(plan_.distribution_of(user).product->left) == nullptr;
    auto box = BoxMatcher(plan_, *fetch, facts_.at(fetch), user).run(factor, side, meets_zeros);
    if (uses != 1 || !box) return false;
    boxes_.emplace(fetch, std::pair(*box, &user));
    return true;
  }

  void gather(const tile::Block& block, bool is_outermost) {
    for (const tile::Statement& user : block) {
      // Outside the loops, a second stage is enough to fetch for the next block of the grid.
      TmaPipeline pipeline{fmt::format("pipe{}", plan_.tma_pipelines.size()),
                           &user,
                           {},
                           is_outermost ? std::min(stages_, 2) : stages_};
      for (const tile::Statement& statement : block) {
        const auto found = boxes_.find(std::get_if<Compute>(&statement));
        if (found != boxes_.end() && contains(user, *found->second.second))
          pipeline.boxes.push_back(found->second.first);
      }
      for (const TmaBox& box : pipeline.boxes) plan_.placements[box.buffer] = {MemorySpace::shared};
      if (!pipeline.boxes.empty()) plan_.tma_pipelines.push_back(std::move(pipeline));
      if (const auto* loop = std::get_if<tile::Loop>(&user)) gather(loop->body, false);
    }
  }

  KernelPlan& plan_;
  std::vector<const Compute*> computes_;
  std::unordered_map<const Compute*, ir::Facts> facts_;
  /// By its fetch: each box, and the product that reads it.
  std::unordered_map<const Compute*, std::pair<TmaBox, const Compute*>> boxes_;
  int stages_ = 1;
};

std::int64_t stack_pipelines(KernelPlan& plan, std::int64_t top) {
  top = ir::round_up(top, kSwizzleBytes);
  for (const TmaPipeline& pipeline : plan.tma_pipelines) {
    for (const TmaBox& box : pipeline.boxes) {
      plan.placements[box.buffer].offset = ir::integer(top);
      top += box.bytes() * pipeline.stages;
    }
  }
  for (TmaPipeline& pipeline : plan.tma_pipelines)
    pipeline.barriers = std::exchange(top, top + 2 * kBarrierBytes * pipeline.stages);
  return top;
}

}  // namespace

std::int64_t TmaBox::bytes() const { return elements() * kElementBytes; }

Expr TmaBox::distance(int axis, const Expr& points) const {
  if (axis != along) return points * steps[axis];
  return points / kPanelWidth * panel_elements + points % kPanelWidth;
}

std::int64_t TmaPipeline::stage_bytes() const {
  std::int64_t bytes = 0;
  for (const TmaBox& box : boxes) bytes += box.bytes();
  return bytes;
}

bool TmaPipeline::has_multicast() const {
  return std::ranges::any_of(boxes, [](const TmaBox& box) { return box.multicast.has_value(); });
}

std::string find_tma_pipelines(KernelPlan& plan) { return TmaFinder(plan).run(); }

bool place_tma_pipelines(KernelPlan& plan) {
  while (stack_pipelines(plan, plan.shared_bytes) > plan.gpu.shared_bytes) {
    if (--std::ranges::max_element(plan.tma_pipelines, {}, &TmaPipeline::stages)->stages == 0)
      return false;
  }
  plan.shared_bytes = stack_pipelines(plan, plan.shared_bytes);
  return true;
}

}  // namespace kiln::cuda::codegen
