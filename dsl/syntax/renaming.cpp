#include "dsl/syntax/renaming.h"

#include <algorithm>

#include "dsl/syntax/build.h"

namespace kiln::ast {
namespace {

// Its first index stays free. A sort is one too.
bool is_scan(const Node& node) {
  return node.kind == Kind::reduction ? keeps_first_index(node.reduction)
                                      : node.scan != ir::ScanKind::none;
}

}  // namespace

NodePtr Renaming::operator()(const NodePtr& node) {
  const auto stays = [&](const IndexPtr& index) { return renamed(index) == index; };
  if (std::ranges::all_of(node->free_indices, stays)) return node;
  if (const auto known = done_.find(node); known != done_.end()) return known->second;
  if (is_scan(*node)) check_scan(*node);

  const int free = node->kind == Kind::index || is_scan(*node) ? 1 : 0;
  Renaming& inner = under({node->indices.begin() + free, node->indices.end()});
  auto copy = std::make_shared<Node>(*node);
  for (IndexPtr& index : copy->indices) index = inner.renamed(index);
  // The initial values of a custom reduction are outside its indices.
  const std::size_t elements = std::max<std::size_t>(node->state_types.size(), 1);
  for (std::size_t n = 0; n < copy->operands.size(); ++n)
    copy->operands[n] = (n < elements ? inner : *this)(node->operands[n]);
  copy->free_indices.clear();
  for (const IndexPtr& index : node->free_indices)
    add_indices(copy->free_indices, {renamed(index)});
  return done_.emplace(node, std::move(copy)).first->second;
}

Renaming Renaming::inverse() const {
  Renaming back({}, place_);
  for (const auto& [from, to] : pairs_) back.pairs_.emplace_back(to, from);
  for (const auto& [original, copy] : done_) back.done_.emplace(copy, original);
  return back;
}

std::size_t Renaming::copies() const {
  std::size_t count = done_.size();
  for (const auto& [bound, inner] : inner_) count += inner->copies();
  return count;
}

const IndexPtr& Renaming::renamed(const IndexPtr& index) const {
  const auto pair = std::ranges::find(pairs_, index, &Pairs::value_type::first);
  return pair == pairs_.end() ? index : pair->second;
}

Renaming& Renaming::under(const std::vector<IndexPtr>& bound) {
  const auto is_bound = [&](const IndexPtr& index) { return std::ranges::count(bound, index) > 0; };
  const auto is_touched = [&](const auto& p) { return is_bound(p.first) || is_bound(p.second); };
  if (std::ranges::none_of(pairs_, is_touched)) return *this;
  std::unique_ptr<Renaming>& inner = inner_[bound];
  if (inner) return *inner;

  Pairs pairs = pairs_;
  std::erase_if(pairs, [&](const auto& pair) { return is_bound(pair.first); });
  for (const IndexPtr& index : bound) {
    if (std::ranges::count(pairs, index, &Pairs::value_type::second) > 0)
      pairs.emplace_back(index, std::make_shared<const Index>(*index));
  }
  inner = std::make_unique<Renaming>(std::move(pairs), place_);
  return *inner;
}

void Renaming::check_scan(const Node& scan) const {
  const IndexPtr& along = renamed(scan.indices.front());
  if (along->is_step) {
    refuse(place_, "a scan or a sort cannot run along {}, which counts this loop's steps",
           along->name);
  }
  const auto becomes_it = [&](const IndexPtr& index) { return renamed(index) == along; };
  if (std::ranges::count_if(scan.free_indices, becomes_it) > 1) {
    refuse(place_,
           "the function scans or sorts along {0}, and an argument depends on the caller's {0}; "
           "pass the "
           "index as an argument too",
           along->name);
  }
}

}  // namespace kiln::ast
