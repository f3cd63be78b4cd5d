#include "dsl/syntax/arrange.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "dsl/syntax/build.h"
#include "dsl/syntax/elaborate.h"
#include "dsl/syntax/loops.h"
#include "ir/post_order.h"

namespace kiln::ast {
namespace {

using Tensors = std::vector<TensorPtr>;

class Arranger {
 public:
  explicit Arranger(const Place& place) : place_(place) {}

  Arrangement run(const Tensors& inputs, const Tensors& outputs) && {
    Tensors roots = inputs;
    roots.insert(roots.end(), outputs.begin(), outputs.end());
    find_needed(roots);
    const auto sources = [&](const TensorPtr& tensor) { return std::span(sources_of(*tensor)); };
    post_order<TensorPtr>(roots, sources, [&](const TensorPtr& tensor) { place(tensor); });
    std::ranges::stable_partition(
        outside_, [](const TensorPtr& tensor) { return tensor->kind == ir::TensorKind::input; });
    add_all(outside_, -1);
    return std::move(result_);
  }

 private:
  struct NeededLoop {
    std::shared_ptr<const Iteration> whole;
    /// For each carried tensor, its last value if something needs that.
    Tensors lasts;
    /// The initial values, the carried tensors and the next values that are needed, then `until`.
    Tensors sources = {};
    /// Each inner loop is there as one of its last values.
    Tensors body = {};
    bool is_placed = false;
  };

  void need(const TensorPtr& tensor, DType type) {
    if (needed_.try_emplace({tensor.get(), type}, -1).second) pending_.push_back({tensor, type});
  }

  [[nodiscard]] bool is_needed(const Tensor& tensor, DType type) const {
    return needed_.contains({&tensor, type});
  }

  // A weak tensor is computed once for each width at which it is read. As an output it is an f32.
  void find_needed(const Tensors& roots) {
    for (const TensorPtr& root : roots) need(root, root->type);
    while (!pending_.empty()) {
      const Instance instance = std::move(pending_.back());
      pending_.pop_back();
      const Tensor& tensor = *instance.tensor;
      if (tensor.kind == ir::TensorKind::last) {
        const Iteration& whole = *tensor.iteration;
        const NeededLoop blank{tensor.iteration, Tensors(whole.carried.size())};
        loops_.try_emplace(whole.loop.get(), blank).first->second.lasts[tensor.slot] =
            instance.tensor;
        need(whole.carried[tensor.slot].current, instance.type);
        if (whole.until) need(whole.until, boolean);
      } else if (tensor.kind == ir::TensorKind::carried) {
        const auto& carried = loops_.at(tensor.loops.back().get()).whole->carried[tensor.slot];
        need(carried.initial, instance.type);
        need(carried.next, instance.type);
      } else {
        need_sources(tensor, instance.type);
      }
    }
  }

  void need_sources(const Tensor& tensor, DType type) {
    for (const TensorPtr& source : tensor.sources) {
      if (!source->weak) need(source, source->type);
    }
    if (std::ranges::none_of(tensor.sources, &Tensor::weak)) return;
    Elaborator alone(place_);
    for (const TensorPtr& source : tensor.sources) alone.declare(*source);
    alone.define(tensor, type);
    const ir::TensorInfo& info = alone.program().tensors.back();
    std::vector<ir::Expr> roots = info.position;
    roots.push_back(info.value);
    std::set<std::int64_t> read = {info.base};
    ir::for_each_node(roots, [&](const ir::Expr& node) {
      if (node->op == ir::Op::read) read.insert(node->value);
    });
    for (const TensorPtr& source : tensor.sources) {
      for (const DType width : types_of(*source)) {
        if (read.contains(alone.number_of(*source, width))) need(source, width);
      }
    }
  }

  [[nodiscard]] std::vector<DType> needed_types(const Tensor& tensor) const {
    std::vector<DType> types = types_of(tensor);
    std::erase_if(types, [&](DType type) { return !is_needed(tensor, type); });
    return types;
  }

  const Tensors& sources_of(const Tensor& tensor) {
    if (!tensor.iteration) return tensor.sources;
    NeededLoop& loop = loops_.at(tensor.iteration->loop.get());
    if (!loop.sources.empty()) return loop.sources;
    using Carried = Iteration::Carried;
    for (const auto part : {&Carried::initial, &Carried::current, &Carried::next}) {
      for (const Carried& carried : loop.whole->carried) {
        if (!needed_types(*carried.current).empty()) loop.sources.push_back(carried.*part);
      }
    }
    if (loop.whole->until) loop.sources.push_back(loop.whole->until);
    return loop.sources;
  }

  // Tensor::loops will not do, since it counts the carried tensors that nothing needs.
  void place(const TensorPtr& tensor) {
    if (++count_ > kMaxTensors) {
      fail_at(place_, ErrorCode::resource, "the program has more tensors than the limit of {}",
              kMaxTensors);
    }
    if (loops_.empty()) return outside_.push_back(tensor);
    std::vector<LoopPtr> loops = tensor->own_loops;
    for (const TensorPtr& source : sources_of(*tensor))
      add_loops(loops, loops_of_.at(source.get()));
    bool is_listed = tensor->kind != ir::TensorKind::carried;
    if (tensor->iteration) {
      std::erase(loops, tensor->iteration->loop);
      is_listed = !std::exchange(loops_.at(tensor->iteration->loop.get()).is_placed, true);
    }
    if (is_listed)
      (loops.empty() ? outside_ : loops_.at(loops.back().get()).body).push_back(tensor);
    loops_of_.emplace(tensor.get(), std::move(loops));
  }

  int add(const TensorPtr& tensor, DType type, int loop) {
    result_.instances.push_back({tensor, type, loop});
    return needed_[{tensor.get(), type}] = static_cast<int>(result_.instances.size()) - 1;
  }

  void add_all(const Tensors& tensors, int loop) {
    for (const TensorPtr& tensor : tensors) {
      if (tensor->iteration) {
        add_loop(loops_.at(tensor->iteration->loop.get()), loop);
        continue;
      }
      for (const DType type : needed_types(*tensor)) add(tensor, type, loop);
    }
  }

  void add_loop(NeededLoop& loop, int parent) {
    const Iteration& whole = *loop.whole;
    const int number = static_cast<int>(result_.loops.size());
    result_.loops.emplace_back();
    for (const Iteration::Carried& carried : whole.carried) add_all({carried.current}, number);
    add_all(loop.body, number);

    ir::LoopInfo info{.parent = parent, .carried = {}, .place = whole.loop->place};
    if (whole.until) info.until = needed_.at({whole.until.get(), boolean});
    for (const auto& [current, initial, next, name] : whole.carried) {
      TensorPtr& last = loop.lasts[current->slot];
      for (const DType type : needed_types(*current)) {
        if (!last) last = unread_last(*current, name);
        info.carried.push_back({needed_.at({current.get(), type}),
                                needed_.at({initial.get(), type}), needed_.at({next.get(), type}),
                                add(last, type, parent)});
      }
    }
    result_.loops[number] = std::move(info);
  }

  [[nodiscard]] TensorPtr unread_last(const Tensor& carried, const std::string& name) const {
    TensorPtr last = make_tensor(name, place_);
    last->defined = true;
    last->place = carried.place;
    last->kind = ir::TensorKind::last;
    last->type = carried.type;
    last->weak = carried.weak;
    last->shape = carried.shape;
    return last;
  }

  Place place_;
  /// Each with its number, once it has one.
  std::map<std::pair<const Tensor*, DType>, int> needed_;
  std::vector<Instance> pending_;
  std::unordered_map<const Loop*, NeededLoop> loops_;
  std::unordered_map<const Tensor*, std::vector<LoopPtr>> loops_of_;
  Tensors outside_;
  std::size_t count_ = 0;
  Arrangement result_;
};

}  // namespace

Arrangement arrange(const Tensors& inputs, const Tensors& outputs, const Place& place) {
  return Arranger(place).run(inputs, outputs);
}

}  // namespace kiln::ast
