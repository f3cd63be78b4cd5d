#include "planner/snapshots.h"

#include <algorithm>
#include <map>
#include <optional>
#include <unordered_map>

#include "graph/guards.h"
#include "graph/in_place.h"
#include "graph/unit_axes.h"
#include "ir/algebra/simplify.h"
#include "planner/prepared_copies.h"

namespace kiln::planner {
namespace {

// With more of a tensor than this in its snapshots, copying all of it is as cheap.
constexpr double kLargestShare = 0.5;

// `writer` is to store its result where `old` lies. `copy` is the base that it starts from, if it
// is a scatter.
struct Overwrite {
  int old;
  int writer;
  int copy = -1;
};

// As tile/lowering/storage.cpp will try them.
std::vector<Overwrite> overwrites_in(const ScheduledGraph& scheduled) {
  const Graph& graph = scheduled.graph;
  std::vector<Overwrite> overwrites;
  for (const int stage : scheduled.sequence) {
    const int base = graph.stages[stage].base;
    const int old = base < 0 ? -1 : graph::copied_tensor(graph, base);
    if (old >= 0 && graph.tensors[old].argument < 0 && !graph.is_constant(old) &&
        scheduled.nest_of(old).place == Place::memory)
      overwrites.push_back({old, stage, graph.tensors[base].producer});
  }
  for (int tensor = 0; tensor < graph.size(); ++tensor) {
    if (!graph.is_output(tensor)) continue;
    const int input =
        graph.program->outputs[graph.tensors[tensor].argument - graph.program->input_count]
            .in_place;
    Overwrite first{input, graph.tensors[tensor].producer};
    while (input >= 0 && graph.stages[first.writer].is_scatter()) {
      const int base = graph.stages[first.writer].base;
      const int source = graph::copied_tensor(graph, base);
      if (source == input) {
        first.copy = graph.tensors[base].producer;
        break;
      }
      const bool goes_on = source >= 0 && graph.tensors[source].argument < 0;
      first.writer = graph.tensors[goes_on ? source : base].producer;
    }
    if (input >= 0) overwrites.push_back(first);
  }
  return overwrites;
}

class Snapshots {
 public:
  Snapshots(ScheduledGraph& scheduled, const DevicePlanner& device, const Overwrite& overwrite)
      : scheduled_(scheduled), graph_(scheduled.graph), device_(device), overwrite_(overwrite) {}

  void take() && {
    if (!find_late_reads()) return;
    std::vector<int> copies;
    for (const Slice& slice : slices_) copies.push_back(add(slice));
    for (const auto& [reader, reads] : late_reads_) {
      graph_.stages[reader].rewrite(ir::replacing(Op::read, [&, &own = reads](const Expr& read) {
        const auto late = own.find(read);
        return late == own.end() ? Expr()
                                 : graph_.read(copies[late->second.slice], late->second.position);
      }));
    }
  }

 private:
  struct Slice {
    std::vector<Axis> axes;
    Expr value;
  };
  struct LateRead {
    std::size_t slice;
    std::vector<Expr> position;
  };

  [[nodiscard]] std::ptrdiff_t time_of(int stage) const {
    if (graph_.is_input(stage)) return -1;
    return std::ranges::find(scheduled_.sequence, scheduled_.root_of(stage)) -
           scheduled_.sequence.begin();
  }

  // False unless snapshots can serve them all, and are worth it.
  bool find_late_reads() {
    const std::ptrdiff_t writing = time_of(overwrite_.writer);
    for (const int reader : scheduled_.sequence) {
      const Stage& stage = graph_.stages[reader];
      for (const Expr& read : reads_in(stage.expressions())) {
        if (read->value != overwrite_.old || reader == overwrite_.copy || time_of(reader) < writing)
          continue;
        // A map may read each element just before it replaces it.
        if (reader == overwrite_.writer && !stage.is_scatter() &&
            are_same(stage, read->operands, stage.position))
          continue;
        if (!note(reader, read, writing)) return false;
      }
    }
    return elements_ <= kLargestShare * scheduled_.typical_elements(overwrite_.old);
  }

  // The snapshot has none of the reader's guards, so it tests the position itself.
  bool note(int reader, const Expr& read, std::ptrdiff_t writing) {
    const Stage& stage = graph_.stages[reader];
    Slice slice;
    LateRead late{slices_.size(), {}};
    std::vector<Expr> renamed(stage.axes.size());
    double elements = 1;
    for (int axis = 0; axis < stage.axis_count(); ++axis) {
      if (!uses(read, axis)) continue;
      renamed[axis] = ir::index(static_cast<int>(slice.axes.size()));
      slice.axes.push_back({stage.axes[axis].name, stage.axes[axis].extent});
      late.position.push_back(ir::index(axis));
      elements *= static_cast<double>(scheduled_.typical_extents(reader)[axis]);
    }
    const Expr own = ir::substituting(renamed)(read);
    const ir::Facts facts = graph::facts_of(slice.axes);
    Expr is_inside = ir::truth(true);
    for (std::size_t n = 0; n < own->operands.size(); ++n) {
      if (contains(own[n], Op::accumulator) || !graph::is_safe(own[n], graph_, facts)) return false;
      is_inside = both(is_inside, graph::is_inside(own[n], graph_.tensors[own->value].shape[n]));
    }
    for (const Expr& inner : reads_in(own->operands)) {
      if (inner->value == overwrite_.old ||
          time_of(graph_.tensors[inner->value].producer) >= writing)
        return false;
    }
    slice.value = where(simplify(is_inside, facts), own, ir::number(0, own->type));
    const auto same = std::ranges::find_if(slices_, [&](const Slice& other) {
      return other.value == slice.value &&
             std::ranges::equal(other.axes, slice.axes, {}, &Axis::extent, &Axis::extent);
    });
    late.slice = same - slices_.begin();
    if (same == slices_.end()) {
      slices_.push_back(std::move(slice));
      elements_ += elements;
    }
    late_reads_[reader].emplace(read, std::move(late));
    return true;
  }

  // As early as it can be, so that a scatter's positions can still be checked before any write.
  int add(const Slice& slice) {
    std::ptrdiff_t ready = -1;
    for (const Expr& read : reads_in({&slice.value, 1}))
      ready = std::max(ready, time_of(graph_.tensors[read->value].producer));
    CopyLayout layout;
    if (!slice.axes.empty()) layout.vector_axis = static_cast<int>(slice.axes.size()) - 1;
    const int copy = add_copy(scheduled_, graph_.tensors[overwrite_.old].name + ".before",
                              {.axes = slice.axes}, slice.value, layout, device_);
    std::vector<int>& sequence = scheduled_.sequence;
    const auto is_prepared = [&](int stage) { return graph_.stages[stage].prepared; };
    sequence.insert(std::find_if_not(sequence.begin() + ready + 1, sequence.end(), is_prepared),
                    copy);
    return copy;
  }

  ScheduledGraph& scheduled_;
  Graph& graph_;
  const DevicePlanner& device_;
  Overwrite overwrite_;
  std::vector<Slice> slices_;
  double elements_ = 0;
  /// By their readers.
  std::map<int, std::unordered_map<Expr, LateRead>> late_reads_;
};

}  // namespace

ScheduledGraph take_snapshots(ScheduledGraph scheduled, const DevicePlanner& device) {
  for (const Overwrite& overwrite : overwrites_in(scheduled))
    Snapshots(scheduled, device, overwrite).take();
  return scheduled;
}

}  // namespace kiln::planner
