#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>
#include <unordered_map>

#include "ir/program.h"

namespace kiln::ir {
namespace {

// Writes a program as a string of numbers that holds no name. Indices are numbered afresh in each
// definition, so it does not matter whether two definitions share one.
class Encoder {
 public:
  explicit Encoder(const Program& program) : program_(program) {}

  std::string encode() && {
    put(std::ssize(program_.sizes), program_.input_count, std::ssize(program_.tensors));
    for (const TensorInfo& tensor : program_.tensors) put_tensor(tensor);
    for (const OutputInfo& output : program_.outputs) put(output.tensor, output.in_place);
    if (!program_.facts.empty()) put_facts();
    return std::move(bytes_);
  }

 private:
  template <typename... Numbers>
  void put(Numbers... numbers) {
    for (const std::int64_t number : {static_cast<std::int64_t>(numbers)...}) {
      for (int shift = 0; shift < 64; shift += 8) bytes_ += static_cast<char>(number >> shift);
    }
  }

  void put_tensor(const TensorInfo& tensor) {
    // Each mark is a number that no kind has.
    if (tensor.recompute) put(-2);
    if (tensor.panel_dimension >= 0) put(-3, tensor.panel_dimension);
    put(tensor.kind, tensor.type, tensor.constant, tensor.scatter, tensor.base,
        std::ssize(tensor.shape), std::ssize(tensor.indices));
    std::vector<Expr> roots = tensor.shape;
    for (const int number : tensor.indices) roots.push_back(index(number));
    roots.insert(roots.end(), tensor.position.begin(), tensor.position.end());
    if (tensor.value) roots.push_back(tensor.value);

    std::vector<Expr> extents;
    for_each_node(roots, [&](const Expr& node) {
      if (node->op == Op::index) extents.push_back(program_.indices[node->value].extent);
    });
    put_graph(roots);
    put_graph(extents);
  }

  // In an order that does not depend on that of their declarations.
  void put_facts() {
    std::vector<Expr> conditions;
    for (const SizeFact& fact : program_.facts) conditions.push_back(fact.condition);
    std::ranges::sort(conditions, {}, [](const Expr& condition) { return condition->hash; });
    put_graph(conditions);
  }

  void put_graph(const std::vector<Expr>& roots) {
    std::unordered_map<Expr, std::int64_t> numbers;
    for_each_node(roots, [&](const Expr& node) {
      put(traits(node->op).code, node->type, node->op == Op::index ? 0 : node->value,
          std::ssize(node->operands));
      for (const Expr& operand : node->operands) put(numbers.at(operand));
      numbers.emplace(node, std::ssize(numbers));
    });
    put(-1, std::ssize(roots));
    for (const Expr& root : roots) put(numbers.at(root));
  }

  const Program& program_;
  std::string bytes_;
};

}  // namespace

std::string fingerprint(const Program& program) {
  const std::string bytes = Encoder(program).encode();
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace kiln::ir
