#include "parts/nests.h"

#include <algorithm>
#include <unordered_set>

#include "ir/algebra/build.h"
#include "ir/loops.h"

namespace kiln::parts {
namespace {

using ir::Expr;
using ir::Op;

// Views of views are followed while their positions stay lower than this.
constexpr int kTallestPosition = 20;

class NestFinder {
 public:
  NestFinder(const ir::Program& program, std::span<const std::int64_t> typical)
      : program_(program), typical_(typical), views_(program.tensors.size()) {
    nests_.touching.resize(program.tensors.size());
    for (const ir::IndexInfo& index : program.indices)
      nests_.extents.push_back(value_of(index.extent));
  }

  Nests run() && {
    for (int tensor = 0; tensor < std::ssize(program_.tensors); ++tensor) {
      const ir::TensorInfo& info = program_.tensors[tensor];
      std::vector<double>& shape = nests_.shapes.emplace_back();
      for (const Expr& extent : info.shape) shape.push_back(value_of(extent));
      nests_.is_constant.push_back(is_constant(info));
      if (!has_definition(info) || nests_.is_constant[tensor]) continue;
      if (is_view(tensor)) {
        views_[tensor] = through_views(info.value);
      } else {
        add_nest(tensor, info.value, true);
      }
    }
    return std::move(nests_);
  }

 private:
  [[nodiscard]] double value_of(const Expr& extent) const {
    return std::max(1.0, static_cast<double>(ir::evaluate_size(extent, typical_)));
  }

  [[nodiscard]] bool is_constant(const ir::TensorInfo& info) const {
    if (info.kind != ir::TensorKind::map) return info.constant;
    bool found = true;
    ir::for_each_node(info.value, [&](const Expr& node) {
      if (node->op == Op::read && !nests_.is_constant[node->value]) found = false;
    });
    return found;
  }

  [[nodiscard]] bool is_view(int tensor) const {
    const ir::TensorInfo& info = program_.tensors[tensor];
    return info.kind == ir::TensorKind::map && info.value->op == Op::read &&
           std::ranges::all_of(info.value->operands, ir::is_data_free) &&
           std::ranges::count(program_.outputs, tensor, &ir::OutputInfo::tensor) == 0;
  }

  [[nodiscard]] Expr through_views(const Expr& read) const {
    const Expr& view = views_[read->value];
    if (!view || view->height + read->height > kTallestPosition) return read;
    const std::vector<int>& indices = program_.tensors[read->value].indices;
    return ir::replacing(Op::index, [&](const Expr& index) {
      return read[std::ranges::find(indices, index->value) - indices.begin()];
    })(view);
  }

  void add_nest(int tensor, const Expr& root, bool is_whole) {
    const ir::TensorInfo& info = program_.tensors[tensor];
    Nest nest{tensor, is_whole ? info.indices : used_in(root, info.indices)};
    std::vector<Expr> pending = is_whole ? std::vector{root} : root->operands;
    std::unordered_set<Expr> seen;
    while (!pending.empty()) {
      const Expr node = pending.back();
      pending.pop_back();
      if (!seen.insert(node).second) continue;
      if (node->op == Op::reduce || node->op == Op::custom_reduce) {
        if (reductions_.insert(ir::make(Op::tuple, node->type, {node}, tensor)).second)
          add_nest(tensor, node, false);
        continue;
      }
      if (node->op == Op::read) nest.reads.push_back(through_views(node));
      if (node->op == Op::index && std::ranges::count(info.indices, node->value) == 0)
        nest.reduced.push_back(static_cast<int>(node->value));
      pending.insert(pending.end(), node->operands.begin(), node->operands.end());
    }

    const auto touch = [&, number = static_cast<int>(nests_.all.size())](std::int64_t touched) {
      std::vector<int>& list = nests_.touching[touched];
      if (list.empty() || list.back() != number) list.push_back(number);
    };
    touch(tensor);
    for (const Expr& read : nest.reads) touch(read->value);
    nests_.all.push_back(std::move(nest));
  }

  const ir::Program& program_;
  std::span<const std::int64_t> typical_;
  Nests nests_;
  /// For each view, the read that it makes.
  std::vector<Expr> views_;
  /// Those that have a nest, each with its tensor's number.
  std::unordered_set<Expr> reductions_;
};

}  // namespace

double Nests::volume(std::span<const int> indices) const {
  double product = 1;
  for (const int index : indices) product *= extents[index];
  return product;
}

Nests find_nests(const ir::Program& program, std::span<const std::int64_t> typical) {
  return NestFinder(program, typical).run();
}

std::vector<int> used_in(const Expr& expr, std::span<const int> indices) {
  std::vector<int> used;
  std::ranges::copy_if(indices, std::back_inserter(used),
                       [&](int index) { return ir::uses(expr, index); });
  return used;
}

}  // namespace kiln::parts
