#include "ir/expr.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <bit>
#include <mutex>
#include <utility>

#include "ir/post_order.h"
#include "support/types.h"

namespace kiln::ir {
namespace {

std::uint64_t mix(std::uint64_t seed, std::uint64_t value) {
  seed = (seed ^ value) * 0x9e3779b97f4a7c15ULL;
  return seed ^ (seed >> 29);
}

// A node in the table, which it leaves when its last handle goes.
struct Entry : Node {
  explicit Entry(Node&& node) : Node(std::move(node)) {}
  Entry(const Entry&) = delete;
  Entry& operator=(const Entry&) = delete;
  ~Entry();

  std::weak_ptr<const Node> handle;
  /// In its bucket.
  Entry* next = nullptr;
};

// Every live node, by hash.
struct NodeTable {
  Entry*& bucket(std::uint64_t hash) { return buckets[hash & (buckets.size() - 1)]; }
  void link(Entry* entry) { entry->next = std::exchange(bucket(entry->hash), entry); }

  void make_room() {
    if (count < buckets.size()) return;
    for (Entry* entry : std::exchange(buckets, std::vector<Entry*>(4 * buckets.size()))) {
      while (entry != nullptr) link(std::exchange(entry, entry->next));
    }
  }

  std::mutex mutex;
  std::vector<Entry*> buckets = std::vector<Entry*>(1024);
  std::size_t count = 0;
};

Node node_of(Op op, DType type, std::vector<Expr> operands, std::int64_t value) {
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
  return {op, type, value, std::move(operands), hash, height, ops, indices, last_index};
}

// The commonest leaves live for ever, outside the table. Their handles count no references, so
// threads that compile side by side do not contend for them.
constexpr std::array kLastingOps = {Op::constant, Op::index, Op::size};
constexpr std::int64_t kLastingValues = 65;

struct Nodes {
  Nodes() {
    for (const Op op : kLastingOps) {
      for (std::int64_t value = 0; value < kLastingValues; ++value)
        lasting.push_back(node_of(op, i64, {}, value));
    }
  }

  std::vector<Node> lasting;
  NodeTable table;
};

Nodes& nodes() {
  // Never destroyed: expressions in other static objects may outlive this function's.
  static Nodes* const all = [] {
    const auto unlock = [] { nodes().table.mutex.unlock(); };
    pthread_atfork([] { nodes().table.mutex.lock(); }, unlock, unlock);
    return new Nodes;
  }();
  return *all;
}

Entry::~Entry() {
  {
    NodeTable& table = nodes().table;
    const std::lock_guard lock(table.mutex);
    Entry** link = &table.bucket(hash);
    while (*link != this) link = &(*link)->next;
    *link = next;
    --table.count;
  }
  // This releases its operands. A work list keeps a long chain off the stack.
  constexpr int kTallestByRecursion = 16;
  if (height <= kTallestByRecursion) return;
  thread_local std::vector<std::vector<Expr>>* pending = nullptr;
  if (pending != nullptr) {
    pending->push_back(std::move(operands));
    return;
  }
  std::vector<std::vector<Expr>> list;
  pending = &list;
  for (operands.clear(); !list.empty(); operands.clear()) {
    operands = std::move(list.back());
    list.pop_back();
  }
  pending = nullptr;
}

}  // namespace

Expr make(Op op, DType type, std::vector<Expr> operands, std::int64_t value) {
  if (operands.empty() && type == i64 && value >= 0 && value < kLastingValues) {
    if (const auto* found = std::ranges::find(kLastingOps, op); found != kLastingOps.end()) {
      const Node& leaf = nodes().lasting[((found - kLastingOps.begin()) * kLastingValues) + value];
      return Expr({std::shared_ptr<const Node>(), &leaf});
    }
  }
  Node node = node_of(op, type, std::move(operands), value);
  NodeTable& table = nodes().table;
  const std::lock_guard lock(table.mutex);
  for (const Entry* entry = table.bucket(node.hash); entry != nullptr; entry = entry->next) {
    if (entry->hash == node.hash && entry->op == op && entry->type == type &&
        entry->value == value && entry->operands == node.operands) {
      if (auto alive = entry->handle.lock()) return Expr(std::move(alive));
    }
  }
  table.make_room();
  auto entry = std::make_shared<Entry>(std::move(node));
  entry->handle = entry;
  table.link(entry.get());
  ++table.count;
  return Expr(std::move(entry));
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
  post_order(roots, [](const Expr& expr) { return std::span(expr->operands); }, visit);
}

void for_each_node(const Expr& root, const std::function<void(const Expr&)>& visit) {
  if (root->operands.empty()) return visit(root);
  for_each_node(std::span(&root, 1), visit);
}

}  // namespace kiln::ir
