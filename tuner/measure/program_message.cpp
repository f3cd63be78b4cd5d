#include "tuner/measure/program_message.h"

#include <functional>
#include <unordered_map>

namespace kiln::tuner {
namespace {

/// The one list of a program's fields, for writing and for reading. It stops compiling if a field
/// is added.
template <typename Program, typename Channel>
void transfer(Program& program, Channel& channel) {
  auto& [sizes, indices, tensors, input_count, outputs, facts, loops] = program;
  channel.each(sizes, [&](auto& size) {
    auto& [name, declared, is_counter] = size;
    channel(name, declared, is_counter);
  });
  channel.each(indices, [&](auto& index) {
    auto& [name, extent] = index;
    channel(name, extent);
  });
  channel.each(tensors, [&](auto& tensor) {
    auto& [name, identity, internal, recompute, kind, type, shape, constant, own_indices, value,
           scatter, base, position, place, values, panel_dimension, loop] = tensor;
    channel(name, identity, internal, recompute, kind, type, constant, own_indices, value, scatter,
            base, place, panel_dimension, loop);
    channel.each(shape, std::ref(channel));
    channel.each(position, std::ref(channel));
  });
  channel(input_count, outputs);
  channel.each(facts, [&](auto& fact) {
    auto& [condition, place] = fact;
    channel(condition, place);
  });
  channel.each(loops, [&](auto& loop) {
    auto& [index, parent, carried, until, place] = loop;
    channel(index, parent, carried, until, place);
  });
}

/// An expression is the nodes that have not been sent yet, operands first, and then the number of
/// its root. Number 0 is no expression.
class Writer {
 public:
  explicit Writer(Message& message) : message_(message) {}

  template <typename... Values>
  void operator()(const Values&... values) {
    (put(values), ...);
  }

  template <typename Item, typename Visit>
  void each(const std::vector<Item>& items, const Visit& visit) {
    message_.put(items.size());
    for (const Item& item : items) visit(item);
  }

 private:
  template <typename Value>
  void put(const Value& value) {
    message_.put(value);
  }

  void put(const ir::Expr& root) {
    if (root && !numbers_.contains(root))
      ir::for_each_node(root, [&](const ir::Expr& node) { put_node(node); });
    message_.put(false, root ? numbers_.at(root) : 0);
  }

  void put_node(const ir::Expr& node) {
    if (!numbers_.emplace(node, numbers_.size() + 1).second) return;
    message_.put(true, node->op, node->type, node->value, node->operands.size());
    for (const ir::Expr& operand : node->operands) message_.put(numbers_.at(operand));
  }

  Message& message_;
  std::unordered_map<ir::Expr, std::size_t> numbers_;
};

class Reader {
 public:
  explicit Reader(Message& message) : message_(message) {}

  template <typename... Values>
  void operator()(Values&... values) {
    (take(values), ...);
  }

  template <typename Item, typename Visit>
  void each(std::vector<Item>& items, const Visit& visit) {
    items.resize(message_.take<std::size_t>());
    for (Item& item : items) visit(item);
  }

 private:
  template <typename Value>
  void take(Value& value) {
    value = message_.take<Value>();
  }

  void take(ir::Expr& root) {
    while (message_.take<bool>()) {
      const auto op = message_.take<ir::Op>();
      const auto type = message_.take<DType>();
      const auto value = message_.take<std::int64_t>();
      std::vector<ir::Expr> operands(message_.take<std::size_t>());
      for (ir::Expr& operand : operands) operand = nodes_.at(message_.take<std::size_t>());
      nodes_.push_back(ir::make(op, type, std::move(operands), value));
    }
    root = nodes_.at(message_.take<std::size_t>());
  }

  Message& message_;
  std::vector<ir::Expr> nodes_ = {ir::Expr()};
};

}  // namespace

void put_program(Message& message, const ir::Program& program) {
  Writer writer(message);
  transfer(program, writer);
}

std::shared_ptr<const ir::Program> take_program(Message& message) {
  auto program = std::make_shared<ir::Program>();
  Reader reader(message);
  transfer(*program, reader);
  return program;
}

void put_expression(Message& message, const ir::Expr& expr) {
  Writer writer(message);
  writer(expr);
}

ir::Expr take_expression(Message& message) {
  ir::Expr expr;
  Reader reader(message);
  reader(expr);
  return expr;
}

}  // namespace kiln::tuner
