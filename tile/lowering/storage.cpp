#include "tile/lowering/storage.h"

#include <algorithm>

#include "graph/in_place.h"
#include "graph/unit_axes.h"
#include "ir/algebra/simplify.h"
#include "planner/size_classes.h"

namespace kiln::lowering {
namespace {

using tile::kCacheLine;

// Rows that are a multiple of this apart compete for a few sets of the first-level cache.
constexpr std::int64_t kAliasingBytes = 1024;

// Constant sizes give constant strides. So a local buffer's dimension is rounded up to a constant
// bound, though a call may need less, if that is no more than this.
constexpr std::int64_t kLongestStaticExtent = 1024;

std::vector<Expr> strides_of(std::span<const Expr> shape, DType type, bool padded) {
  const auto element = static_cast<std::int64_t>(size_of(type));
  std::vector<Expr> strides(shape.size(), ir::integer(1));
  for (int n = static_cast<int>(shape.size()) - 1; n > 0; --n) {
    strides[n - 1] = strides[n] * shape[n];
    const std::int64_t bytes =
        as_integer(strides[n - 1]).value_or(0) % (kAliasingBytes * kCacheLine) * element;
    const bool is_large = as_integer(strides[n - 1]) >= kCacheLine / element;
    if (!padded || !is_large) continue;
    if (bytes % kAliasingBytes == 0) strides[n - 1] = strides[n - 1] + kCacheLine / element;
    if (bytes % kCacheLine != 0 && n + 1 == std::ssize(shape) &&
        as_integer(strides[n - 1]) > 2 * kCacheLine / element) {
      strides[n - 1] = ceil_div(strides[n - 1], kCacheLine / element) * (kCacheLine / element);
    }
  }
  return strides;
}

}  // namespace

Box whole_box(std::span<const Expr> shape) {
  Box box;
  for (const Expr& extent : shape) box.push_back({ir::integer(0), extent});
  return box;
}

Storage::Storage(const planner::ScheduledGraph& scheduled, tile::Module& module)
    : scheduled_(scheduled),
      graph_(scheduled.graph),
      module_(module),
      views_(graph_.size()),
      readers_(graph_.size()),
      place_in_sequence_(graph_.size()),
      is_redundant_copy_(graph_.size()),
      overwrites_(graph_.size()) {
  for (int n = 0; n < std::ssize(scheduled.sequence); ++n) {
    const int stage = scheduled.sequence[n];
    place_in_sequence_[stage] = n;
    for (const Expr& read : graph::reads_in(graph_.stages[stage].expressions())) {
      std::vector<int>& readers = readers_[read->value];
      if (read->value != stage && (readers.empty() || readers.back() != stage))
        readers.push_back(stage);
    }
  }
  add_arguments();
  for (auto stage = scheduled.sequence.rbegin(); stage != scheduled.sequence.rend(); ++stage) {
    if (scheduled.nests[*stage].is_local()) continue;
    for (const graph::Result& result : graph_.stages[*stage].results) {
      if (views_[result.tensor].buffer < 0) place(result.tensor);
    }
  }
}

void Storage::add_arguments() {
  std::map<int, int> tensors;
  for (int tensor = 0; tensor < graph_.size(); ++tensor) {
    if (graph_.tensors[tensor].argument >= 0) tensors[graph_.tensors[tensor].argument] = tensor;
  }
  std::int64_t next_stride = 0;
  for (const auto& [argument, number] : tensors) {
    const graph::Tensor& tensor = graph_.tensors[number];
    tile::Buffer buffer{tensor.name,
                        tensor.type,
                        tile::Space::argument,
                        tensor.shape,
                        strides_of(tensor.shape, tensor.type, false),
                        argument};
    const bool strided =
        !scheduled_.problem.strided.empty() && scheduled_.problem.strided[argument];
    const std::int64_t unit = planner::has_classed_strides(scheduled_.problem, argument)
                                  ? scheduled_.problem.stride_multiple
                                  : 1;
    for (std::size_t n = 0; n < tensor.shape.size(); ++n, ++next_stride) {
      if (strided && n + 1 < tensor.shape.size())
        buffer.strides[n] = ir::make(Op::stride, i64, {}, next_stride) / unit * unit;
    }
    arguments_.push_back({.buffer = static_cast<int>(module_.buffers.size())});
    module_.buffers.push_back(std::move(buffer));
    if (graph_.is_input(number) && !graph_.is_constant(number)) views_[number] = arguments_.back();
  }
}

// A scatter lives where its base does, and a base where its source did if nothing else reads that
// any more. Gives them latest first.
std::vector<int> Storage::sharing_storage_with(int tensor) const {
  std::vector<int> chain = {tensor};
  while (graph_.stages[graph_.tensors[chain.back()].producer].is_scatter()) {
    const int scatter = graph_.tensors[chain.back()].producer;
    chain.push_back(graph_.stages[scatter].base);
    const int copy = graph_.tensors[chain.back()].producer;
    // The base of another scatter must have been copied for good, and not count on the same source.
    const auto is_over = [&](int reader) {
      return reader == copy ||
             time_of(reader) < time_of(graph_.stages[reader].pinned ? copy : scatter);
    };
    const int source = copied_tensor(graph_, chain.back());
    if (source < 0 || graph_.tensors[source].argument >= 0 ||
        !std::ranges::all_of(readers_[source], is_over) ||
        scheduled_.nest_of(source).place != planner::Place::memory || graph_.is_constant(source))
      break;
    chain.push_back(source);
  }
  return chain;
}

int Storage::time_of(int stage) const { return place_in_sequence_[scheduled_.root_of(stage)]; }

// Only the first writer may still read the input, and only each element just before writing it.
bool Storage::may_overwrite(int input, std::span<const int> chain) const {
  const bool starts_as_input = copied_tensor(graph_, chain.back()) == input;
  if (starts_as_input && chain.size() == 1) return true;
  const int first = graph_.tensors[chain.back()].producer;
  const int writer = starts_as_input ? graph_.tensors[chain[chain.size() - 2]].producer : first;
  return std::ranges::all_of(readers_[input], [&](int reader) {
    if (time_of(reader) < time_of(writer) || (starts_as_input && reader == first)) return true;
    const graph::Stage& stage = graph_.stages[reader];
    const auto reads_elsewhere = [&](const Expr& read) {
      return read->value == input && !are_same(stage, read->operands, stage.position);
    };
    const auto reads_at_all = [&](const Expr& read) { return read->value == input; };
    const bool rereads = stage.axis_count() > stage.rank() &&
                         std::ranges::any_of(graph::reads_in(stage.elements()), reads_at_all);
    return reader == writer && !stage.is_scatter() && !rereads &&
           std::ranges::none_of(graph::reads_in(stage.expressions()), reads_elsewhere);
  });
}

void Storage::place(int tensor) {
  const std::vector<int> chain = sharing_storage_with(tensor);
  const int argument = graph_.tensors[tensor].argument;
  const int input =
      argument < 0 ? -1 : graph_.program->outputs[argument - graph_.program->input_count].in_place;
  const bool in_place = input >= 0 && may_overwrite(input, chain);
  const bool direct = argument >= 0 && (input < 0 || in_place);

  // What only binding reads is a temporary of its own.
  const bool is_kept =
      graph_.is_constant(tensor) && std::ranges::any_of(readers_[tensor], [&](int reader) {
        return !graph_.stages[reader].prepared;
      });
  const tile::Space space = is_kept ? tile::Space::constant : tile::Space::workspace;
  const View view = direct ? arguments_[argument]
                           : allocate(tensor, space, whole_box(graph_.tensors[tensor].shape), {});
  if (argument >= 0 && !direct) late_outputs_.push_back({tensor, view, arguments_[argument]});
  for (const int member : chain) {
    views_[member] = view;
    overwrites_[member] = in_place;
    const int source = copied_tensor(graph_, member);
    if (source >= 0 && ((in_place && source == input && member == chain.back()) ||
                        std::ranges::find(chain, source) != chain.end())) {
      is_redundant_copy_[graph_.tensors[member].producer] = true;
    }
  }
  if (auto embedding = possible_embedding(tensor);
      embedding && views_[embedding->source].buffer < 0 &&
      !scheduled_.nest_of(embedding->source).is_local())
    embed(tensor, std::move(*embedding));
}

std::optional<planner::Embedding> Storage::possible_embedding(int stage) const {
  auto embedding = planner::find_embedding(scheduled_.problem, graph_, stage);
  if (!embedding) return std::nullopt;
  if (scheduled_.nests[stage].is_copy || scheduled_.nest_of(embedding->source).is_copy ||
      scheduled_.inner_dimension(stage) != scheduled_.inner_dimension(embedding->source))
    return std::nullopt;
  return embedding;
}

void Storage::embed(int stage, planner::Embedding embedding) {
  View& view = views_[embedding.source] = views_[stage];
  for (std::size_t n = 0; n < embedding.box.size(); ++n)
    view.origin[n] = view.origin[n] - embedding.box[n].begin;
  embeddings_.insert_or_assign(stage, std::move(embedding));
}

const planner::Embedding* Storage::embedding(int stage) const {
  const auto found = embeddings_.find(stage);
  return found == embeddings_.end() ? nullptr : &found->second;
}

const View& Storage::view(int tensor, bool when_binding) {
  if (!graph_.is_input(tensor) || !graph_.is_constant(tensor)) return views_[tensor];
  const View& argument = arguments_[graph_.tensors[tensor].argument];
  if (when_binding) return argument;
  if (views_[tensor].buffer < 0) {
    views_[tensor] =
        allocate(tensor, tile::Space::constant, whole_box(graph_.tensors[tensor].shape), {});
    // In the inputs' order, which is the same whatever the order of the loops that read them.
    kept_constants_.insert(std::ranges::lower_bound(kept_constants_, tensor, {}, &Copy::tensor),
                           {tensor, argument, views_[tensor]});
  }
  return views_[tensor];
}

View Storage::allocate(int tensor, tile::Space space, const Box& box, const ir::Facts& facts) {
  const graph::Tensor& info = graph_.tensors[tensor];
  const planner::LoopNest& nest = scheduled_.nest_of(tensor);
  View view;
  if (nest.is_local() || nest.is_copy)
    view = {.inner = scheduled_.inner_dimension(tensor),
            .panel_width = nest.panel_width,
            .panel_depth = nest.panel_depth};
  return allocate(info.name, info.type, space, info.shape, box, facts, std::move(view));
}

View Storage::add_fault_flag() {
  module_.buffers.push_back({"fault", i64, tile::Space::fault_flag});
  return {.buffer = static_cast<int>(module_.buffers.size()) - 1};
}

View Storage::allocate_copies(std::string name, DType type, std::vector<Expr> shape,
                              std::int64_t count) {
  shape.insert(shape.begin(), ir::integer(count));
  std::vector<Expr> strides = strides_of(shape, type, false);
  if (count > 1)
    strides[0] = strides[0] + 2 * kCacheLine / static_cast<std::int64_t>(size_of(type));
  module_.buffers.push_back({std::move(name), type, tile::Space::workspace, shape, strides});
  return {.buffer = static_cast<int>(module_.buffers.size()) - 1};
}

View Storage::allocate(std::string name, DType type, tile::Space space, std::span<const Expr> shape,
                       const Box& box, const ir::Facts& facts, View view) {
  // What a call needs of each dimension, and a constant that is enough for any call.
  std::vector<Expr> sizes;
  std::vector<Expr> bounds;
  for (std::size_t n = 0; n < shape.size(); ++n) {
    view.origin.push_back(box[n].begin);
    const std::int64_t most =
        std::max<std::int64_t>(facts.upper(box[n].end - box[n].begin).value_or(ir::kMaxExtent), 0);
    const bool is_bounded = space == tile::Space::local && most < ir::kMaxExtent / 2;
    sizes.push_back(is_bounded ? min(ir::integer(most), shape[n]) : shape[n]);
    const bool has_bound = is_bounded && most <= kLongestStaticExtent && !as_integer(shape[n]);
    bounds.push_back(has_bound ? ir::integer(most) : sizes.back());
  }
  for (std::vector<Expr>* list : {&sizes, &bounds}) {
    const Expr panels =
        view.panel_width > 0 ? ceil_div((*list)[view.inner], view.panel_width) : Expr();
    *list = view.arranged(std::move(*list), panels, ir::integer(view.panel_width));
  }
  std::int64_t room = model_of(scheduled_).most_static_bytes;
  room /= static_cast<std::int64_t>(size_of(type));
  for (int n = static_cast<int>(sizes.size()) - 1; n >= 0; --n) {
    const std::int64_t bound = as_integer(bounds[n]).value_or(ir::kMaxExtent);
    if (bound > room) break;
    sizes[n] = bounds[n];
    room /= std::max<std::int64_t>(bound, 1);
  }
  view.buffer = static_cast<int>(module_.buffers.size());
  module_.buffers.push_back(
      {std::move(name), type, space, sizes, strides_of(sizes, type, view.inner >= 0)});
  return view;
}

}  // namespace kiln::lowering
