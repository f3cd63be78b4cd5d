#include "tile/ir.h"

#include <utility>

#include "ir/algebra/build.h"

namespace kiln::tile {
namespace {

template <typename Self, typename Visit>
void for_each_expression(Self& compute, const Visit& visit) {
  const auto visit_stores = [&](auto& stores) {
    for (auto& store : stores) {
      for (auto& coordinate : store.position) visit(coordinate);
      visit(store.value);
      visit(store.predicate);
    }
  };
  for (auto& axis : compute.axes) {
    if (!axis.unmasked.begin) continue;
    visit(axis.unmasked.begin);
    visit(axis.unmasked.end);
  }
  for (auto& component : compute.reduction.components) {
    visit(component.element);
    visit(component.initial);
  }
  visit_stores(compute.stores);
  if (!compute.carry) return;
  visit(compute.carry->resumes);
  visit(compute.carry->finishes);
  for (auto& previous : compute.carry->previous) visit(previous);
  visit_stores(compute.carry->saves);
}

}  // namespace

Expr Buffer::bytes() const {
  const auto element = static_cast<std::int64_t>(size_of(type));
  return shape.empty() ? ir::integer(element) : shape[0] * strides[0] * element;
}

Module binding_of(Module module) {
  module.run = std::exchange(module.prepare, {});
  module.repeats.clear();
  module.shared_bytes = std::exchange(module.binding_shared_bytes, ir::integer(0));
  module.local_bytes = std::exchange(module.binding_local_bytes, ir::integer(0));
  return module;
}

std::vector<Expr> Compute::expressions() const {
  std::vector<Expr> all;
  for_each_expression(*this, [&](const Expr& expr) { all.push_back(expr); });
  return all;
}

void Compute::rewrite(const std::function<Expr(const Expr&)>& change) {
  for_each_expression(*this, [&](Expr& expr) { expr = change(expr); });
}

void for_each_statement(std::span<const Statement> block,
                        const std::function<void(const Statement&)>& visit) {
  for (const Statement& statement : block) {
    visit(statement);
    if (const auto* loop = std::get_if<Loop>(&statement)) for_each_statement(loop->body, visit);
  }
}

std::vector<Expr> expressions_in(std::span<const Statement> block) {
  std::vector<Expr> all;
  for_each_statement(block, [&](const Statement& statement) {
    if (const auto* loop = std::get_if<Loop>(&statement)) all.push_back(loop->count);
    if (const auto* sort = std::get_if<Sort>(&statement))
      all.insert(all.end(), {sort->rows, sort->length, sort->count});
    const auto* compute = std::get_if<Compute>(&statement);
    if (compute == nullptr) return;
    for (const Axis& axis : compute->axes)
      all.insert(all.end(), {axis.range.begin, axis.range.end});
    for (const Expr& expr : compute->expressions()) all.push_back(expr);
  });
  return all;
}

std::vector<int> buffers_in(std::span<const Statement> block) {
  std::set<int> buffers;
  for (const Expr& load : graph::find_all(ir::Op::load, expressions_in(block)))
    buffers.insert(static_cast<int>(load->value));
  for_each_statement(block, [&](const Statement& statement) {
    if (const auto* sort = std::get_if<Sort>(&statement))
      buffers.insert({sort->keys, sort->results, sort->scratch});
    if (const auto* compute = std::get_if<Compute>(&statement)) {
      buffers.merge(compute->written_buffers());
      for (const Prefetch& prefetch : compute->prefetches) buffers.insert(prefetch.buffer);
    }
  });
  return {buffers.begin(), buffers.end()};
}

std::set<int> Compute::written_buffers() const {
  std::set<int> buffers;
  for (const Store& store : stores) buffers.insert(store.buffer);
  for (const Store& store : carry ? std::span(carry->saves) : std::span<const Store>())
    buffers.insert(store.buffer);
  return buffers;
}

}  // namespace kiln::tile
