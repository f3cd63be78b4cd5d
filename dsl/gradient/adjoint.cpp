#include "dsl/gradient/adjoint.h"

#include <kiln/buffer.h>

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "dsl/gradient/pairs.h"
#include "support/types.h"

namespace kiln::gradient {
namespace {

// The pieces of a long sum are stored, so that its depth does not grow with its length.
constexpr int kTallestSum = 100;

Masked without_digits(Masked term, const Gather& gather) {
  for (const auto& [digit, value] : std::views::reverse(gather.digits)) {
    term = substitute(term, {{digit, value}});
  }
  return term;
}

// Whether a gradient of `target` can reach an input other than through a loop of this extent.
bool flows_past(const Graph& graph, int target, const Expr& extent) {
  std::set<int> seen = {target};
  for (Numbers pending = {target}; !pending.empty();) {
    const int number = pending.back();
    pending.pop_back();
    const Stage& stage = graph.stages[number];
    const auto has_it = [&](int index) { return graph.extent(index) == extent; };
    if (!stage.varies ||
        (stage.kind != Kind::scatter && std::ranges::any_of(stage.scope(), has_it)))
      continue;
    if (std::ranges::count(graph.inputs, number) > 0) return true;
    for (const int source : graph.sources(number)) {
      if (seen.insert(source).second) pending.push_back(source);
    }
  }
  return false;
}

// An empty sum is 0, even if a factor that has left it is infinite, as a maximum of nothing is.
Mask unless_empty(const Graph& graph, int target, Numbers summed, const Expr& scaled_sum) {
  int reads = 0;
  ir::for_each_node(scaled_sum, [&](const Expr& node) { reads += node->op == Op::read ? 1 : 0; });
  std::erase_if(summed, [&](int index) {
    return reads < 2 || graph.not_empty({index}).empty() ||
           !flows_past(graph, target, graph.extent(index));
  });
  return graph.not_empty(summed);
}

}  // namespace

Masked sum_over(Graph& graph, const Stage& like, const Numbers& bound, const Masked& term) {
  if (bound.empty()) return term;
  const auto is_fixed = [&](const Expr& expr) { return !uses(expr, bound) && graph.is_safe(expr); };
  Mask outer;
  Mask inner;
  for (const Expr& part : term.mask) (is_fixed(part) ? outer : inner).push_back(part);

  // If no term is taken, the sum is 0 whatever a factor is. So only constants leave a masked sum,
  // and the scale of scores.
  const bool has_pairs = reads_pairs(graph, term.value);
  const Factors factors = factors_of(term.value, [&](const Expr& factor) {
    return inner.empty() ? is_fixed(factor)
                         : factor->op == Op::constant || (has_pairs && is_uniform(factor));
  });
  Expr element = Masked{inner, factors.varying}.plain();
  if (!graph.is_safe(element)) {
    // The sum is a stage of its own, so it must bring all of its guards along.
    const Expr guarded = Masked{term.mask, factors.varying}.plain();
    const Mask filled = graph.not_empty(without(like.indices, indices_in({guarded})));
    element = Masked{restricted(filled, all_of(term.mask)), factors.varying}.plain();
  }
  const Expr total =
      graph.add_reduction(like, ir::ReductionKind::sum, bound, transposed(graph, element, bound));
  return {outer, total * factors.scale / factors.divisor};
}

Adjoint::Adjoint(Graph& graph, int target) : graph_(graph), target_(target) {
  const Stage& stage = graph.stages[target];
  like_ = {.type = arithmetic_type(stage.type),
           .name = "d_" + stage.name,
           .place = stage.place,
           .keeping = stage.keeping == Keeping::element ? Keeping::element : Keeping::part,
           .indices = stage.indices,
           .pairwise = stage.pairwise};
}

void Adjoint::add(const Flow& flow) {
  // The step's number is loaded too. A gather would visit what all the other steps read.
  if (graph_.is_step && !reads_in(flow.read->operands).empty()) return add_scatter(flow);
  const std::optional<std::vector<Gather>> gathers = solve(graph_, flow);
  if (!gathers) return add_scatter(flow);
  for (const Gather& gather : *gathers) add_gather(gather);
}

void Adjoint::add_gather(Gather gather) {
  // A selection that moves with the sum is a mask like any other.
  const auto moves = [&](const Expr& part) { return uses(part, gather.summed); };
  for (const Expr& part : gather.selection) {
    if (moves(part)) gather.term.mask.push_back(part);
  }
  std::erase_if(gather.selection, moves);

  // Digits are dimensions of the sum only in place of what they are digits of.
  Stage like = like_;
  const Numbers used = without(indices_in({gather.term.plain()}), gather.summed);
  bool keeps_digits = used.size() <= kMaxRank;
  for (const auto& [digit, value] : std::views::reverse(gather.digits)) {
    keeps_digits = keeps_digits && !uses(value, used);
  }
  if (keeps_digits) {
    // Each pair takes the place of its source, the remainder first: those are the batches.
    for (const auto& [digit, value] : gather.digits) {
      const Numbers sources = indices_in({value});
      const bool is_batch = value->op == Op::mod && as_integer(value[1]);
      const auto source = std::ranges::find_first_of(like.indices, sources);
      like.indices.insert(is_batch ? like.indices.begin() : source, digit);
    }
  } else {
    gather.term = without_digits(gather.term, gather);
  }

  pad_factors(gather);
  // The innermost loop should run along memory, so the sum takes its indices in the reads' order.
  const Numbers mentioned = joined(indices_in({gather.term.value}), gather.summed);
  gather.summed = without(mentioned, without(mentioned, gather.summed));
  Masked share = sum_over(graph_, like, gather.summed, gather.term);
  share.mask = restricted(share.mask, all_of(gather.selection));
  for (const Expr& part : unless_empty(graph_, target_, gather.summed, share.value))
    share.mask = restricted(share.mask, part);
  if (gathered_ && gathered_.plain()->height > kTallestSum) gathered_ = {{}, stored(gathered_)};
  gathered_ = gathered_ + without_digits(share, gather);
}

// Gives the factors of a product a border of zeros in place of the guards on their positions. The
// gradient of a convolution is then a plain convolution.
void Adjoint::pad_factors(Gather& gather) {
  const Expr product = gather.term.value;
  const auto is_read = [](const Expr& factor) { return factor->op == Op::read; };
  const auto widened = [&](const Expr& e) { return is_read(e->op == Op::cast ? e[0] : e); };
  if (product->op != Op::mul || !std::ranges::all_of(product->operands, widened)) return;
  Mask& mask = gather.term.mask;
  if (contains(all_of(mask), Op::read) || product->height > 12) return;

  Mask met;
  const auto pad = [&](const Expr& read) {
    const Stage& source = graph_.stages[number_of(read)];
    Numbers indices = graph_.fresh_indices(source.indices);
    Exprs position = read->operands;
    Exprs inner = position_of(indices);
    Mask border;
    for (std::size_t n = 0; n < indices.size(); ++n) {
      const Expr extent = graph_.extent(indices[n]);
      const Mask checks = graph_.inside(position[n], extent);
      const std::optional<Bounds> range = graph_.bounds(position[n]);
      if (checks.empty() || !range || !uses(position[n], gather.summed)) continue;
      graph_.indices[indices[n]].extent = (range->high - range->low + 1).to_expr();
      position[n] = normalised(position[n] - range->low.to_expr());
      inner[n] = normalised(inner[n] + range->low.to_expr());
      border = restricted(border, all_of(graph_.inside(inner[n], extent)));
      met.insert(met.end(), checks.begin(), checks.end());
    }
    if (border.empty()) return read;
    const Stage like{.name = source.name + "_padded", .place = source.place};
    const Masked value{border, graph_.read(number_of(read), inner)};
    return graph_.read(number_of(graph_.add_map(like, indices, value.plain())), position);
  };
  Exprs factors;
  for (const Expr& factor : product->operands) {
    factors.push_back(cast(factor->type, pad(is_read(factor) ? factor : factor[0])));
  }
  const Expr padded = factors[0] * factors[1];
  const auto is_met = [&](const Expr& part) { return std::ranges::count(met, part) > 0; };
  if (graph_.is_safe(padded) && std::erase_if(mask, is_met) > 0) gather.term.value = padded;
}

void Adjoint::add_scatter(const Flow& flow) {
  const Exprs& position = flow.read->operands;
  const Numbers summed = without(flow.scope, indices_in(position));
  Stage like = like_;
  like.indices = without(flow.scope, summed);
  like.pairwise = false;
  Masked term = sum_over(graph_, like, summed, flow.term);
  // The position is valid only where some term is taken.
  if (term.mask.size() < flow.term.mask.size()) {
    const Mask filled = graph_.not_empty(without(like.indices, indices_in(flow.term.mask)));
    const Expr taken = all_of(restricted(filled, all_of(flow.term.mask)));
    term.mask = {graph_.add_reduction(like, ir::ReductionKind::any, summed, taken)};
  } else {
    term.mask = restricted(graph_.not_empty(summed), all_of(term.mask));
  }
  scattered_.push_back({like.indices, position, term});
}

Expr Adjoint::stored(const Masked& gradient) {
  const Expr value = gradient ? gradient.plain() : constant(0, like_.type);
  const bool is_whole = value->op == Op::read && value->operands == position_of(like_.indices) &&
                        std::ranges::equal(graph_.shape(number_of(value)), like_.indices, {}, {},
                                           [&](int index) { return graph_.extent(index); });
  return is_whole ? value : graph_.add_map(like_, like_.indices, value);
}

Masked Adjoint::total() {
  if (scattered_.empty()) return gathered_;
  // A write that is masked out adds 0 to the first element, so there has to be one.
  const bool is_masked =
      std::ranges::any_of(scattered_, [](const Scattered& s) { return !s.term.mask.empty(); });
  const bool needs_room = is_masked && !graph_.not_empty(like_.indices).empty();
  Expr sum;
  if (needs_room && graph_.is_step) {
    // Room would take a copy of the running total. With this index, an empty one has no writes.
    Expr once = ir::integer(1);
    for (const int index : like_.indices) once = apply(Op::min, once, graph_.extent(index));
    const int index = graph_.add_index("once", normalised(once));
    for (Scattered& scattered : scattered_) {
      if (!scattered.term.mask.empty()) scattered.bound.push_back(index);
    }
    sum = stored(std::exchange(gathered_, {}));
  } else if (needs_room) {
    const Numbers roomy = graph_.fresh_indices(like_.indices);
    for (const int index : roomy) {
      Expr& extent = graph_.indices[index].extent;
      extent = normalised(apply(Op::max, extent, ir::integer(1)));
    }
    sum = graph_.add_map(like_, roomy, constant(0, like_.type));
  } else {
    sum = stored(std::exchange(gathered_, {}));
  }
  for (auto& [bound, position, term] : scattered_) {
    for (Expr& part : position) part = Masked{term.mask, part}.plain();
    sum = graph_.add_scatter(like_, ir::ScatterKind::add, sum, bound, position, term.plain());
  }
  return gathered_ + Masked{{}, graph_.read(number_of(sum), position_of(like_.indices))};
}

}  // namespace kiln::gradient
