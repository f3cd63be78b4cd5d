#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>
#include <bit>

#include "ir/address_numbers.h"
#include "ir/program.h"

namespace kiln::ir {
namespace {

// Hashes a program as a string of numbers that holds no name. Indices are numbered afresh in each
// definition, so it does not matter whether two definitions share one.
class Encoder {
 public:
  explicit Encoder(const Program& program) : program_(program) {}

  XXH128_hash_t hash() && {
    put(std::ssize(program_.sizes), program_.input_count, std::ssize(program_.tensors));
    for (const TensorInfo& tensor : program_.tensors) put_tensor(tensor);
    for (const OutputInfo& output : program_.outputs) put(output.tensor, output.in_place);
    if (!program_.facts.empty()) put_facts();
    for (const LoopInfo& loop : program_.loops) put_loop(loop);
    for (int size = 0; size < std::ssize(program_.sizes); ++size) {
      if (program_.sizes[size].is_counter) put(-6, size);
    }
    return XXH3_128bits(words_.data(), words_.size() * sizeof(std::int64_t));
  }

 private:
  template <typename... Numbers>
  void put(Numbers... numbers) {
    static_assert(std::endian::native == std::endian::little);
    (words_.push_back(static_cast<std::int64_t>(numbers)), ...);
  }

  void put_tensor(const TensorInfo& tensor) {
    // Each mark is a number that no kind has.
    if (tensor.recompute) put(-2);
    if (tensor.panel_dimension >= 0) put(-3, tensor.panel_dimension);
    if (tensor.loop >= 0) put(-4, tensor.loop);
    put(tensor.kind, tensor.type, tensor.constant, tensor.scatter, tensor.base,
        std::ssize(tensor.shape), std::ssize(tensor.indices));
    std::vector<Expr> roots = tensor.shape;
    for (const int number : tensor.indices) roots.push_back(index(number));
    for (int loop = tensor.loop; loop >= 0; loop = program_.loops[loop].parent)
      roots.push_back(index(program_.loops[loop].index));
    roots.insert(roots.end(), tensor.position.begin(), tensor.position.end());
    if (tensor.value) roots.push_back(tensor.value);

    put_graph(put_graph(roots));
  }

  // Its extent is in the hashes of its tensors.
  void put_loop(const LoopInfo& loop) {
    put(-5, loop.parent, loop.until, std::ssize(loop.carried));
    for (const auto& [current, initial, next, last] : loop.carried)
      put(current, initial, next, last);
  }

  // In an order that does not depend on that of their declarations.
  void put_facts() {
    std::vector<Expr> conditions;
    for (const SizeFact& fact : program_.facts) conditions.push_back(fact.condition);
    std::ranges::sort(conditions, {}, [](const Expr& condition) { return condition->hash; });
    put_graph(conditions);
  }

  // Returns the extents of the indices in it.
  std::vector<Expr> put_graph(const std::vector<Expr>& roots) {
    std::vector<Expr> extents;
    AddressNumbers numbers;
    for_each_node(roots, [&](const Expr& node) {
      put(traits(node->op).code, node->type, node->op == Op::index ? 0 : node->value,
          std::ssize(node->operands));
      for (const Expr& operand : node->operands) put(numbers.number_of(operand.get()));
      numbers.add(node.get());
      if (node->op == Op::index) extents.push_back(program_.indices[node->value].extent);
    });
    put(-1, std::ssize(roots));
    for (const Expr& root : roots) put(numbers.number_of(root.get()));
    return extents;
  }

  const Program& program_;
  std::vector<std::int64_t> words_;
};

}  // namespace

std::string fingerprint(const Program& program) {
  const XXH128_hash_t hash = Encoder(program).hash();
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace kiln::ir
