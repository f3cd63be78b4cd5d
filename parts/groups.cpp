#include "parts/groups.h"

#include <kiln/buffer.h>

#include <algorithm>
#include <map>

#include "ir/algebra/build.h"
#include "parts/permute.h"
#include "parts/verbatim.h"

namespace kiln::parts {
namespace {

using ir::Expr;
using ir::Op;

// Fewer filters in a group than this are too few for a vector.
constexpr std::int64_t kFewestFilters = 4;

struct Split {
  int dimension;
  std::int64_t filters;
};

// A quotient of one of the tensor's indices, in a coordinate that a term of `sum` moves too.
std::optional<Split> find_split(const ir::Program& program, const ir::TensorInfo& info,
                                const Expr& sum) {
  std::optional<Split> found;
  const auto look_at = [&](const Expr& node) {
    if (node->op != Op::div || node[0]->op != Op::index) return;
    const auto own = std::ranges::find(info.indices, node[0]->value);
    if (own == info.indices.end()) return;
    const std::int64_t filters = as_integer(node[1]).value_or(0);
    const std::int64_t extent = as_integer(program.indices[*own].extent).value_or(0);
    if (filters >= kFewestFilters && extent > filters && extent % filters == 0)
      found = {static_cast<int>(own - info.indices.begin()), filters};
  };
  ir::for_each_node(sum[0], [&](const Expr& read) {
    if (read->op != Op::read || program.tensors[read->value].constant) return;
    for (const Expr& coordinate : read->operands) {
      const auto moves = [&](const Expr& term) {
        return ir::uses(coordinate, static_cast<int>(term->value));
      };
      if (contains(coordinate, Op::div) && ir::is_data_free(coordinate) &&
          std::ranges::any_of(std::span(sum->operands).subspan(1), moves))
        ir::for_each_node(coordinate, look_at);
    }
  });
  return found;
}

std::optional<Split> find_split(const ir::Program& program, const ir::TensorInfo& info) {
  if (!contains(info.value, Op::reduce) || !contains(info.value, Op::div) ||
      contains(info.value, Op::custom_reduce) ||
      std::cmp_greater_equal(info.shape.size(), kMaxRank))
    return std::nullopt;
  std::optional<Split> found;
  bool scans = false;
  ir::for_each_node(info.value, [&](const Expr& node) {
    if (node->op != Op::reduce) return;
    const auto kind = static_cast<ir::ReductionKind>(node->value);
    scans |= keeps_first_index(kind);
    if (!found && kind == ir::ReductionKind::sum) found = find_split(program, info, node);
  });
  return scans ? std::nullopt : found;
}

Expr with(Op op, const Expr& a, std::int64_t b) { return ir::make(op, i64, {a, ir::integer(b)}); }

void split_definition(ir::Program& program, ir::TensorInfo& info, const Split& split) {
  const int whole = info.indices[split.dimension];
  const auto [name, extent] = program.indices[whole];
  const auto group = static_cast<int>(program.indices.size());
  program.indices.push_back({name + "_group", ir::integer(extent->value / split.filters)});
  program.indices.push_back({name, ir::integer(split.filters)});
  for (const int n : {0, 1}) {
    info.indices.insert(info.indices.begin() + split.dimension + 1 + n, group + n);
    info.shape.insert(info.shape.begin() + split.dimension + 1 + n,
                      program.indices[group + n].extent);
  }
  info.indices.erase(info.indices.begin() + split.dimension);
  info.shape.erase(info.shape.begin() + split.dimension);

  Expr joined = ir::make(Op::add, i64,
                         {with(Op::mul, ir::index(group), split.filters), ir::index(group + 1)});
  const Expr quotient = with(Op::div, ir::index(whole), split.filters);
  info.value = Verbatim([&](const Expr& node, std::vector<Expr> operands) {
    if (node == quotient) return ir::index(group);
    return node == ir::index(whole)
               ? joined
               : ir::make(node->op, node->type, std::move(operands), node->value);
  })(info.value);
}

}  // namespace

std::optional<ir::Program> split_groups(const ir::Program& program,
                                        const std::vector<bool>& may_change) {
  std::map<std::int64_t, Split> splits;
  for (int tensor = 0; tensor < std::ssize(program.tensors); ++tensor) {
    if (!may_change[tensor]) continue;
    if (const auto split = find_split(program, program.tensors[tensor])) splits[tensor] = *split;
  }
  if (splits.empty()) return std::nullopt;

  ir::Program result = program;
  for (const auto& [tensor, split] : splits)
    split_definition(result, result.tensors[tensor], split);
  change_positions(result, [&](std::int64_t tensor, std::vector<Expr> position) {
    if (!splits.contains(tensor)) return position;
    const auto [dimension, filters] = splits.at(tensor);
    const Expr whole = position[dimension];
    position[dimension] = with(Op::mod, whole, filters);
    position.insert(position.begin() + dimension, with(Op::div, whole, filters));
    return position;
  });
  return result;
}

}  // namespace kiln::parts
