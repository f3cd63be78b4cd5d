#include "parts/loop_storage.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "ir/algebra/build.h"
#include "ir/loops.h"
#include "parts/loop_lowering.h"

namespace kiln::parts {
namespace {

using ir::Expr;
using ir::Op;

// For each `last` tensor: what it is the last of, and in which loop.
using Ends = std::map<int, std::pair<const ir::CarriedInfo*, const ir::LoopInfo*>>;

Ends ends_of(const ir::Program& program) {
  Ends ends;
  for (const ir::LoopInfo& loop : program.loops) {
    for (const ir::CarriedInfo& carried : loop.carried) ends[carried.last] = {&carried, &loop};
  }
  return ends;
}

bool must_be_late(const Dataflow& flow, const ir::OutputInfo& output, bool is_strided) {
  const Ends ends = ends_of(flow.program);
  const auto end = ends.find(output.tensor);
  if (end != ends.end() && is_strided) return true;
  if (output.in_place < 0) return false;
  return std::ranges::any_of(flow.nodes[output.in_place].consumers, [&](int reader) {
    if (end == ends.end()) return flow.nodes[reader].region > flow.nodes[output.tensor].region;
    const auto [carried, loop] = end->second;
    return reader >= first_tensor(*loop) && reader != carried->current;
  });
}

// Finds whose storage a tensor could take over.
class ReuseFinder {
 public:
  ReuseFinder(const Dataflow& flow, const Lifetimes& lifetimes)
      : flow_(flow), program_(flow.program), lifetimes_(lifetimes) {}

  // The initial value of what is carried, if nothing else needs it.
  [[nodiscard]] int of_last(const ir::CarriedInfo& carried, const ir::LoopInfo& loop,
                            int outer_current) const {
    const bool is_free =
        ends_at(carried.initial, carried.current, outer_current) &&
        std::ranges::count(loop.carried, carried.initial, &ir::CarriedInfo::initial) == 1;
    return is_free ? carried.initial : -1;
  }

  // The base of a step's scatters, or else `current`, if the map that they start from may be
  // written over it.
  [[nodiscard]] int of_result(int tensor, int current) const {
    const int step = lifetimes_.step_of[tensor];
    int first = tensor;
    while (program_.tensors[first].base >= 0 && lifetimes_.step_of[first] == step)
      first = program_.tensors[first].base;
    if (lifetimes_.step_of[first] != step) return ends_at(first, tensor, current) ? first : -1;
    return lifetimes_.last_use[current] <= lifetimes_.time_of[tensor] &&
                   may_overwrite(first, current)
               ? current
               : -1;
  }

 private:
  [[nodiscard]] bool ends_at(int source, int reader, int current) const {
    const bool is_own = flow_.is_owned(source) || source == current ||
                        program_.tensors[source].kind == ir::TensorKind::last;
    return is_own && !flow_.nodes[source].is_constant &&
           lifetimes_.last_use[source] == lifetimes_.time_of[reader] &&
           std::ranges::count(program_.outputs, source, &ir::OutputInfo::tensor) == 0;
  }

  // The map itself may read each element just before it replaces it. Any other read in its step
  // must be of a slice, which planner/snapshots.h copies first.
  [[nodiscard]] bool may_overwrite(int map, int current) const {
    const ir::TensorInfo& old = program_.tensors[current];
    std::vector<Expr> point;
    for (const int index : program_.tensors[map].indices) point.push_back(ir::index(index));
    bool is_safe = program_.tensors[map].type == old.type;
    for (int reader = current; reader < end_of_body(program_.loops[old.loop]); ++reader) {
      if (lifetimes_.step_of[reader] != lifetimes_.step_of[map] && !flow_.nodes[reader].is_copied)
        continue;
      is_safe &= program_.tensors[reader].base != current;
      ir::for_each_node(expressions_of(program_.tensors[reader]), [&](const Expr& node) {
        if (node->op != Op::read || node->value != current) return;
        is_safe &= (reader == map && node->operands == point) || is_slice(node);
      });
    }
    return is_safe;
  }

  static bool is_slice(const Expr& read) {
    std::set<std::int64_t> indices;
    ir::for_each_node(read, [&](const Expr& node) {
      if (node->op == Op::index) indices.insert(node->value);
    });
    return indices.size() < read->operands.size();
  }

  const Dataflow& flow_;
  const ir::Program& program_;
  const Lifetimes& lifetimes_;
};

}  // namespace

std::shared_ptr<const ir::Program> with_late_outputs(std::shared_ptr<const ir::Program> program,
                                                     const CutOptions& options) {
  // A tensor that is no longer an output may be computed later, and so keep another input alive.
  for (bool has_changed = true; has_changed;) {
    has_changed = false;
    const Dataflow flow(*program, options);
    ir::Program changed = *program;
    for (int argument = changed.input_count; ir::OutputInfo & output : changed.outputs) {
      const bool is_strided = !options.strided.empty() && options.strided[argument];
      ++argument;
      if (!must_be_late(flow, output, is_strided)) continue;
      ir::TensorInfo copy = copy_of(changed, output.tensor, ".output");
      output.tensor = static_cast<int>(changed.tensors.size());
      changed.tensors.push_back(std::move(copy));
      has_changed = true;
    }
    if (has_changed) program = std::make_shared<const ir::Program>(std::move(changed));
  }
  return program;
}

LoopStorage::LoopStorage(const Dataflow& flow, const Lifetimes& lifetimes,
                         std::span<const std::int64_t> typical)
    : reuses(flow.size(), -1), is_in_place(flow.size()) {
  const ir::Program& program = flow.program;
  const Ends ends = ends_of(program);
  const ReuseFinder finder(flow, lifetimes);
  const auto is_taken = [&](int tensor) { return std::ranges::count(reuses, tensor) > 0; };

  // Inner loops first, since a chain passes only through those that work in place.
  for (const ir::LoopInfo& loop : std::views::reverse(program.loops)) {
    for (const ir::CarriedInfo& carried : loop.carried) {
      std::vector<int> chain = {carried.next};
      while (chain.back() >= 0 && chain.back() != carried.current) {
        const auto end = ends.find(chain.back());
        int source = -1;
        if (end == ends.end()) {
          source = finder.of_result(chain.back(), carried.current);
        } else if (is_in_place[end->second.first->current]) {
          source = finder.of_last(*end->second.first, *end->second.second, carried.current);
        }
        chain.push_back(source >= 0 && !is_taken(source) ? source : -1);
      }
      if (chain.back() < 0) continue;
      is_in_place[carried.current] = true;
      for (std::size_t n = 0; n + 1 < chain.size(); ++n) reuses[chain[n]] = chain[n + 1];
    }
  }

  // Two buffers end in the one that they start from only after an even number of steps.
  for (const auto& [last, end] : ends) {
    const auto [carried, loop] = end;
    const auto output = std::ranges::find(program.outputs, last, &ir::OutputInfo::tensor);
    const bool ends_at_start =
        is_in_place[carried->current] ||
        ir::evaluate_size(program.indices[loop->index].extent, typical) % 2 == 0;
    const int source = finder.of_last(*carried, *loop, -1);
    if (reuses[last] < 0 && ends_at_start && source >= 0 && !is_taken(source) &&
        (output == program.outputs.end() || output->in_place < 0))
      reuses[last] = source;
  }
}

}  // namespace kiln::parts
