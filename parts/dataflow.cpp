#include "parts/dataflow.h"

#include <algorithm>
#include <set>

#include "ir/algebra/build.h"
#include "support/types.h"

namespace kiln::parts {
namespace {

using ir::Expr;
using ir::Op;

// What a reduction adds to a definition's weight, beyond its nodes.
constexpr int kProductWeight = 150;
constexpr int kReductionWeight = 40;

// The most weight that copying a tensor, with the copied ones that it reads, may add to a step.
constexpr int kHeaviestCopy = 200;

constexpr double kLargestTable = 4 << 20;

std::set<std::int64_t> values_of(Op op, std::span<const Expr> roots) {
  std::set<std::int64_t> values;
  ir::for_each_node(roots, [&](const Expr& node) {
    if (node->op == op) values.insert(node->value);
  });
  return values;
}

bool is_view(const ir::TensorInfo& tensor) {
  return tensor.kind == ir::TensorKind::map && tensor.value->op == Op::read &&
         std::ranges::all_of(tensor.value->operands, ir::is_data_free);
}

bool is_of_an_input(const ir::Program& program, std::int64_t tensor) {
  while (is_view(program.tensors[tensor])) tensor = program.tensors[tensor].value->value;
  return tensor < program.input_count;
}

// A matrix times a vector counts only if the matrix is an input, as weights are. Otherwise it is
// one pass over a computed tensor, as the sum of a masked softmax is.
bool is_product(const ir::Program& program, const Expr& reduction) {
  if (reduction->op != Op::reduce || is_sort(static_cast<ir::ReductionKind>(reduction->value)))
    return false;
  const std::span<const Expr> operands = reduction->operands;
  const std::set<std::int64_t> all = values_of(Op::index, operands.first(1));
  const std::set<std::int64_t> reduced = values_of(Op::index, operands.subspan(1));
  const auto is_reduced = [&](std::int64_t index) { return reduced.contains(index); };
  bool rereads = false;
  bool is_one_pass = false;
  ir::for_each_node(operands[0], [&](const Expr& node) {
    if (node->op != Op::read) return;
    const std::set<std::int64_t> own = values_of(Op::index, node->operands);
    rereads |=
        std::ranges::any_of(own, is_reduced) && std::ranges::any_of(all, [&](std::int64_t index) {
          return !own.contains(index) && !is_reduced(index);
        });
    is_one_pass |= own == all && std::ssize(node->operands) >= std::ssize(all) &&
                   !is_of_an_input(program, node->value);
  });
  return rereads && !is_one_pass;
}

// Which sizes the constant inputs give. Whether a size is fixed plays no part in a cut, so that a
// part's winner serves both kinds of kernel.
std::vector<bool> bound_sizes(const ir::Program& program) {
  std::vector<bool> is_bound(program.sizes.size());
  for (const ir::TensorInfo& input : std::span(program.tensors).first(program.input_count)) {
    for (const Expr& extent : input.shape) {
      if (input.constant && extent->op == Op::size) is_bound[extent->value] = true;
    }
  }
  return is_bound;
}

std::set<std::int64_t> sizes_of(const ir::Program& program, const ir::TensorInfo& tensor) {
  std::vector<Expr> roots = expressions_of(tensor);
  for (const std::int64_t index : values_of(Op::index, roots))
    roots.push_back(program.indices[index].extent);
  roots.insert(roots.end(), tensor.shape.begin(), tensor.shape.end());
  return values_of(Op::size, roots);
}

double bytes_of(const ir::TensorInfo& tensor, std::span<const std::int64_t> sizes) {
  auto bytes = static_cast<double>(size_of(tensor.type));
  for (const Expr& extent : tensor.shape)
    bytes *= static_cast<double>(std::max<std::int64_t>(ir::evaluate_size(extent, sizes), 0));
  return bytes;
}

// What binding keeps may be no larger than the inputs that it is made from, or than a small table.
// So all pairs of a constant's rows are left to their reader, which need not store them.
void leave_expansions_to_calls(Dataflow& flow) {
  std::vector<double> source_bytes(flow.size());
  for (int tensor = 0; const Node& node : flow.nodes) {
    if (tensor < flow.program.input_count) source_bytes[tensor] = node.bytes;
    for (const int producer : node.producers) source_bytes[tensor] += source_bytes[producer];
    ++tensor;
  }
  for (int tensor = flow.size() - 1; tensor >= flow.program.input_count; --tensor) {
    Node& node = flow.nodes[tensor];
    const auto is_constant = [&](int consumer) { return flow.nodes[consumer].is_constant; };
    node.is_constant &= node.bytes <= std::max(source_bytes[tensor], kLargestTable) ||
                        std::ranges::all_of(node.consumers, is_constant);
  }
}

// Blocking a loop may leave values that nothing reads.
std::vector<bool> needed_tensors(std::span<const Definition> definitions,
                                 std::vector<bool> needed) {
  for (auto tensor = std::ssize(definitions) - 1; tensor >= 0; --tensor) {
    if (!needed[tensor]) continue;
    for (const int source : definitions[tensor].sources) needed[source] = true;
  }
  return needed;
}

void sort_and_unique(std::vector<int>& list) {
  std::ranges::sort(list);
  list.erase(std::ranges::unique(list).begin(), list.end());
}

}  // namespace

std::vector<Expr> expressions_of(const ir::TensorInfo& tensor) {
  std::vector<Expr> all = tensor.position;
  if (tensor.value) all.push_back(tensor.value);
  return all;
}

Definition definition_of(const ir::Program& program, int tensor) {
  const ir::TensorInfo& info = program.tensors[tensor];
  Definition definition;
  std::set<int> seen;
  const auto add_source = [&](int source) {
    if (seen.insert(source).second) definition.sources.push_back(source);
  };
  if (info.base >= 0) add_source(info.base);
  for (const ir::LoopInfo& loop :
       has_definition(info) ? std::span<const ir::LoopInfo>() : program.loops) {
    for (const ir::CarriedInfo& carried : loop.carried) {
      if (tensor == carried.current) add_source(carried.initial);
      if (tensor == carried.last) add_source(carried.next);
      if (tensor == carried.last && loop.until >= 0) add_source(loop.until);
    }
  }
  ir::for_each_node(expressions_of(info), [&](const Expr& node) {
    ++definition.weight;
    if (node->op == Op::read) add_source(static_cast<int>(node->value));
    if (node->op != Op::reduce && node->op != Op::component) return;
    definition.reductions.push_back(node);
    const bool multiplies = is_product(program, node);
    definition.is_product |= multiplies;
    definition.weight += multiplies ? kProductWeight : kReductionWeight;
  });
  return definition;
}

Dataflow::Dataflow(const ir::Program& program, const CutOptions& options) : program(program) {
  std::vector<bool> is_pinned(program.tensors.size());
  for (const ir::OutputInfo& output : program.outputs) is_pinned[output.tensor] = true;
  std::vector<int> boundaries;
  for (const ir::LoopInfo& loop : program.loops) {
    if (loop.until >= 0) is_pinned[loop.until] = true;
    for (const auto& [current, initial, next, last] : loop.carried) {
      for (const int tensor : {current, initial, next, last}) is_pinned[tensor] = true;
    }
    boundaries.insert(boundaries.end(), {first_tensor(loop), loop.carried.back().current + 1,
                                         end_of_body(loop), loop.carried.back().last + 1});
  }
  std::ranges::sort(boundaries);
  std::vector<Definition> definitions;
  while (definitions.size() < program.tensors.size())
    definitions.push_back(definition_of(program, static_cast<int>(definitions.size())));
  const std::vector<bool> is_needed = needed_tensors(definitions, is_pinned);
  for (const std::vector<int>& set : options.together) {
    for (const int tensor : set) is_pinned[tensor] = tensor >= program.input_count;
  }
  const std::vector<bool> is_bound = bound_sizes(program);
  const bool has_binding = std::ranges::any_of(program.tensors, &ir::TensorInfo::constant);

  // Of a copied tensor, with the copied ones that it reads.
  std::vector<int> copied_weight(program.tensors.size());
  // Whether it is made of positions, as a mask is: of indices, and of inputs that could hold some.
  std::vector<bool> is_positional(program.tensors.size());
  for (int tensor = 0; const ir::TensorInfo& info : program.tensors) {
    Node node{std::move(definitions[tensor])};
    node.bytes = bytes_of(info, options.typical);
    node.region =
        static_cast<int>(std::ranges::upper_bound(boundaries, tensor) - boundaries.begin());
    const auto all_sources = [&](const auto& holds) {
      return std::ranges::all_of(node.sources, holds);
    };
    node.is_constant =
        has_binding && !is_pinned[tensor] && info.loop < 0 &&
        (info.constant || info.kind != ir::TensorKind::input) &&
        all_sources([&](int source) { return nodes[source].is_constant; }) &&
        std::ranges::all_of(sizes_of(program, info), [&](auto size) { return is_bound[size]; });

    int weight = node.weight;
    for (const int source : node.sources) {
      weight += copied_weight[source];
      const Node& read = nodes[source];
      if (!read.is_copied) node.producers.push_back(source);
      if (read.is_copied) std::ranges::copy(read.producers, std::back_inserter(node.producers));
    }
    sort_and_unique(node.producers);
    for (const int producer : node.producers)
      node.depth = std::max(node.depth, nodes[producer].depth + 1);

    if (info.kind == ir::TensorKind::input) {
      is_positional[tensor] =
          info.type == boolean || (!is_float(info.type) && size_of(info.type) >= 4);
    } else if (info.kind == ir::TensorKind::map && !is_pinned[tensor] && node.reductions.empty() &&
               weight <= kHeaviestCopy) {
      is_positional[tensor] = !contains(info.value, ir::OpClass::math) &&
                              !contains(info.value, ir::Op::random_bits) &&
                              all_sources([&](int source) { return is_positional[source]; });
      node.is_copied = node.is_constant || is_positional[tensor] || is_view(info);
    }
    node.is_copied |= has_definition(info) && !is_needed[tensor];
    if (node.is_copied) {
      copied_weight[tensor] = weight;
    } else {
      for (const int producer : node.producers) nodes[producer].consumers.push_back(tensor);
    }
    nodes.push_back(std::move(node));
    ++tensor;
  }
  leave_expansions_to_calls(*this);
}

bool Dataflow::is_epilogue(int tensor, int source) const {
  const ir::TensorInfo& info = program.tensors[tensor];
  if (info.kind != ir::TensorKind::map || !nodes[tensor].reductions.empty()) return false;
  bool is_pointwise = true;
  ir::for_each_node(info.value, [&](const ir::Expr& node) {
    if (node->op != ir::Op::read || node->value != source) return;
    is_pointwise &= std::ranges::all_of(node->operands,
                                        [](const ir::Expr& e) { return e->op == ir::Op::index; });
  });
  return is_pointwise;
}

}  // namespace kiln::parts
