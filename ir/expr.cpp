#include "ir/expr.h"

#include <pthread.h>

#include <algorithm>
#include <bit>
#include <mutex>
#include <unordered_map>
#include <unordered_set>

#include "support/types.h"

namespace kiln::ir {
namespace {

std::uint64_t mix(std::uint64_t seed, std::uint64_t value) {
  seed = (seed ^ value) * 0x9e3779b97f4a7c15ULL;
  return seed ^ (seed >> 29);
}

// Every live node, by hash. A node leaves the table when its last handle goes.
struct NodeTable {
  struct Entry {
    const Node* node;
    std::weak_ptr<const Node> handle;
  };
  std::mutex mutex;
  std::unordered_multimap<std::uint64_t, Entry> entries;
};

NodeTable& table() {
  // Never destroyed: expressions in other static objects may outlive this function's.
  static NodeTable* const nodes = [] {
    const auto unlock = [] { table().mutex.unlock(); };
    pthread_atfork([] { table().mutex.lock(); }, unlock, unlock);
    return new NodeTable;
  }();
  return *nodes;
}

void release(const Node* node) {
  {
    const std::lock_guard lock(table().mutex);
    auto [first, last] = table().entries.equal_range(node->hash);
    const auto entry = std::find_if(first, last, [&](auto& e) { return e.second.node == node; });
    if (entry != last) table().entries.erase(entry);
  }
  // Deleting a node releases its operands. A work list keeps a long chain off the stack.
  thread_local std::vector<const Node*>* pending = nullptr;
  if (pending != nullptr) {
    pending->push_back(node);
    return;
  }
  std::vector<const Node*> list;
  pending = &list;
  delete node;
  while (!list.empty()) {
    const Node* next = list.back();
    list.pop_back();
    delete next;
  }
  pending = nullptr;
}

}  // namespace

Expr make(Op op, DType type, std::vector<Expr> operands, std::int64_t value) {
  std::uint64_t hash = mix(mix(mix(1, traits(op).code), static_cast<int>(type)), value);
  OpSet ops(op);
  std::uint64_t indices = op == Op::index ? 1ULL << (value % 64) : 0;
  int last_index = op == Op::index ? static_cast<int>(value) : -1;
  int height = 0;
  for (const Expr& operand : operands) {
    hash = mix(hash, operand->hash);
    ops |= operand->ops;
    indices |= operand->indices;
    last_index = std::max(last_index, operand->last_index);
    height = std::max(height, operand->height + 1);
  }

  const std::lock_guard lock(table().mutex);
  auto [first, last] = table().entries.equal_range(hash);
  for (auto entry = first; entry != last; ++entry) {
    const Node& node = *entry->second.node;
    if (node.op == op && node.type == type && node.value == value && node.operands == operands) {
      if (auto alive = entry->second.handle.lock()) return Expr(std::move(alive));
    }
  }
  std::shared_ptr<const Node> node(
      new Node{op, type, value, std::move(operands), hash, height, ops, indices, last_index},
      release);
  table().entries.emplace(hash, NodeTable::Entry{node.get(), node});
  return Expr(std::move(node));
}

Expr integer(std::int64_t value, DType type) { return make(Op::constant, type, {}, value); }

Expr real(double value, DType type) {
  if (type == f32) value = static_cast<float>(value);
  return make(Op::constant, type, {}, std::bit_cast<std::int64_t>(value));
}

Expr truth(bool value) { return integer(value ? 1 : 0, boolean); }
Expr size(int number) { return make(Op::size, i64, {}, number); }
Expr index(int number) { return make(Op::index, i64, {}, number); }

std::optional<std::int64_t> as_integer(const Expr& expr) {
  if (expr->op != Op::constant || is_float(expr->type)) return std::nullopt;
  return expr->value;
}

std::optional<double> as_real(const Expr& expr) {
  if (expr->op != Op::constant || !is_float(expr->type)) return std::nullopt;
  return std::bit_cast<double>(expr->value);
}

void for_each_node(std::span<const Expr> roots, const std::function<void(const Expr&)>& visit) {
  std::unordered_set<const Node*> seen;
  std::vector<std::pair<const Expr*, std::size_t>> path;  // a node, and its next operand
  for (const Expr& root : roots) {
    if (seen.insert(root.get()).second) path.emplace_back(&root, 0);
    while (!path.empty()) {
      const Expr& expr = *path.back().first;
      if (const std::size_t next = path.back().second++; next < expr->operands.size()) {
        if (seen.insert(expr[next].get()).second) path.emplace_back(&expr[next], 0);
      } else {
        visit(expr);
        path.pop_back();
      }
    }
  }
}

void for_each_node(const Expr& root, const std::function<void(const Expr&)>& visit) {
  for_each_node(std::span(&root, 1), visit);
}

}  // namespace kiln::ir
