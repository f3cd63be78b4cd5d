#include "tile/lowering/stretches.h"

#include <algorithm>

#include "graph/instruction_counts.h"
#include "graph/seams.h"
#include "ir/algebra/simplify.h"

namespace kiln::lowering {
namespace {

// Each stretch has its own copy of the work that they share. Together they may have this many times
// the stage's operations.
constexpr int kMostGrowth = 8;

class Cutter {
 public:
  Cutter(const graph::Stage& stage, const planner::LoopNest& nest, int uncut)
      : room_(kMostGrowth * graph::count_nodes(stage.expressions())) {
    for (int axis = 0; axis < stage.axis_count(); ++axis) {
      // A tile that covers its axis settles the choices by itself.
      const bool is_covered =
          as_integer(stage.axes[axis].extent).value_or(ir::kMaxExtent) <= nest.tile[axis];
      may_cut_.push_back(axis != uncut && !is_covered);
    }
  }

  // Depth first, with a stack, since a chain of choices may be long.
  std::vector<Stretch> run(const Stretch& whole) {
    std::vector<Stretch> done;
    for (std::vector<Stretch> pending = {whole}; !pending.empty();) {
      Stretch stretch = std::move(pending.back());
      pending.pop_back();
      const std::vector<graph::Seam> seams = seams_of(stretch.stage);
      const auto seam = std::ranges::find_if(seams, [&](auto& s) { return may_cut_[s.axis]; });
      if (seam != seams.end()) {
        for (const bool is_before : {false, true}) {
          if (auto side = side_of(stretch, *seam, is_before)) pending.push_back(std::move(*side));
        }
        continue;
      }
      room_ -= graph::count_nodes(stretch.stage.expressions());
      if (room_ < 0) return {whole};
      done.push_back(std::move(stretch));
    }
    return done.empty() ? std::vector{whole} : done;
  }

 private:
  // Nothing if it is known to be empty.
  static std::optional<Stretch> side_of(const Stretch& stretch, const graph::Seam& seam,
                                        bool is_before) {
    Box box = stretch.box;
    auto& [begin, end] = box[seam.axis];
    if (is_before) {
      end = ir::simplify(min(end, seam.position));
    } else {
      begin = ir::simplify(max(begin, seam.position));
    }
    if (ir::Facts().proves(less_equal(end, begin))) return std::nullopt;
    return Stretch{beside(stretch.stage, seam, is_before), std::move(box)};
  }

  int room_;
  std::vector<bool> may_cut_;
};

}  // namespace

std::vector<Stretch> cut_at_seams(const graph::Stage& stage, const planner::LoopNest& nest,
                                  int uncut) {
  Box box;
  for (const graph::Axis& axis : stage.axes) box.push_back({ir::integer(0), axis.extent});
  return Cutter(stage, nest, uncut).run({stage, std::move(box)});
}

}  // namespace kiln::lowering
