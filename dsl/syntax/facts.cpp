#include "dsl/syntax/facts.h"

#include <algorithm>
#include <atomic>
#include <unordered_map>

#include "dsl/syntax/build.h"
#include "dsl/syntax/elaborate.h"
#include "dsl/syntax/printer.h"
#include "ir/post_order.h"
#include "ir/size_proofs.h"

namespace kiln::ast {
namespace {

/// Of the sizes that are related to each other. Each new fact is checked against all of them.
constexpr std::size_t kMaxFacts = 256;

bool is_call(const NodePtr& node, Function function) {
  return node->kind == Kind::call && node->function == function;
}

bool is_comparison(const NodePtr& node) {
  return node->kind == Kind::call && info(node->function).rule == TypeRule::comparison &&
         node->operands.size() == 2;
}

// Python writes `&` for `&&`.
bool is_conjunction(const NodePtr& node) {
  return is_call(node, Function::logical_and) ||
         (is_call(node, Function::bit_and) && !node->size_arithmetic);
}

void check_comparison(const NodePtr& node, const Place& place) {
  if (!is_comparison(node)) {
    refuse(place, "a fact must compare sizes, as T <= 512 and N % 4 == 0 do, but this is {}",
           describe(node));
  }
  for (const NodePtr& side : node->operands) {
    if (side->size_arithmetic) continue;
    refuse(place, "each side of a fact must be integer arithmetic on sizes, not {}{}",
           describe(side), is_comparison(side) ? "; write two facts for a chain" : "");
  }
}

// Each comparison once. Anything % 0 is 0, so `D % H == 0` would say nothing without `H >= 1`.
Nodes comparisons_in(const NodePtr& condition, const Place& place) {
  Nodes comparisons;
  const auto parts = [](const NodePtr& node) {
    return is_conjunction(node) ? std::span(node->operands) : std::span<const NodePtr>();
  };
  post_order<NodePtr>(std::span(&condition, 1), parts, [&](const NodePtr& node) {
    if (is_conjunction(node) || (node->kind == Kind::literal && node->type == boolean)) {
      if (node->kind == Kind::literal && node->integer == 0) refuse(place, "this fact never holds");
      return;
    }
    check_comparison(node, place);
    for (const NodePtr& side : node->operands) {
      if (node->function != Function::equal || !is_call(side, Function::mod)) continue;
      comparisons.push_back(
          make_call(Function::greater_equal, {side->operands[1], make_integer(1)}, place));
    }
    comparisons.push_back(node);
  });
  return comparisons;
}

NodePtr without_fact_sets(const NodePtr& root) {
  std::unordered_map<const Node*, NodePtr> copies;
  for_each_node(std::span(&root, 1), [&](const NodePtr& node) {
    Node copy = *node;
    copy.facts = nullptr;
    for (NodePtr& operand : copy.operands) operand = copies.at(operand.get());
    copies.emplace(node.get(), std::make_shared<const Node>(std::move(copy)));
  });
  return copies.at(root.get());
}

// The present sets of the sizes in `root`, each once.
std::vector<std::shared_ptr<FactSet>> sets_in(const NodePtr& root) {
  std::vector<std::shared_ptr<FactSet>> sets;
  for_each_node(std::span(&root, 1), [&](const NodePtr& node) {
    if (node->facts && std::ranges::count(sets, current(node->facts)) == 0)
      sets.push_back(current(node->facts));
  });
  return sets;
}

// Into the one with the most facts, so that chains of successors stay short.
FactSet& merged(const std::vector<std::shared_ptr<FactSet>>& sets) {
  const std::shared_ptr<FactSet>& largest =
      *std::ranges::max_element(sets, {}, [](const auto& set) { return set->facts.size(); });
  for (const std::shared_ptr<FactSet>& set : sets) {
    if (set == largest) continue;
    std::ranges::move(std::exchange(set->facts, {}), std::back_inserter(largest->facts));
    set->successor = largest;
  }
  return *largest;
}

bool is_contradictory(std::span<const ir::SizeFact> facts, const ir::Program& program) {
  return ir::SizeProver(facts, program.sizes.size()).is_contradictory();
}

// Names the last fact of the contradiction, and as few others as make it.
[[noreturn]] void refuse_contradiction(const ir::Program& program, const Place& place) {
  std::vector<ir::SizeFact> facts = program.facts;
  for (std::size_t n = 0; n < facts.size();) {
    std::vector<ir::SizeFact> others = facts;
    others.erase(others.begin() + static_cast<std::ptrdiff_t>(n));
    if (is_contradictory(others, program)) {
      facts = std::move(others);
    } else {
      ++n;
    }
  }
  const std::string last = size_text(facts.back().condition, program.sizes);
  facts.pop_back();
  if (facts.empty()) refuse(place, "the fact {} never holds", last);
  std::string others;
  for (const ir::SizeFact& fact : facts) {
    others += fmt::format("{}{}, required at {}", others.empty() ? "" : ", with ",
                          size_text(fact.condition, program.sizes), fact.place);
  }
  refuse(place, "the fact {} contradicts {}", last, others);
}

void check_declared_values(const ir::Program& program, const Place& place) {
  std::vector<std::optional<std::int64_t>> declared;
  for (const ir::SizeInfo& size : program.sizes) declared.push_back(size.declared);
  ir::SizeRanges ranges = ir::ranges_of(declared);
  const ir::SizeFact* broken = narrow(ranges, program.facts);
  if (broken == nullptr) return;
  std::vector<bool> is_named(declared.size());
  for (const ir::SizeFact& fact : program.facts) {
    for (const std::size_t size : sizes_in(fact.condition)) is_named[size] = true;
  }
  std::string values;
  for (std::size_t size = 0; size < declared.size(); ++size) {
    if (!is_named[size] || !declared[size]) continue;
    values += fmt::format("{}{} = {}", values.empty() ? "" : ", ", program.sizes[size].name,
                          *declared[size]);
  }
  refuse(place, "the fact {} cannot hold with the declared {}",
         size_text(broken->condition, program.sizes), values);
}

}  // namespace

const std::shared_ptr<FactSet>& current(const std::shared_ptr<FactSet>& set) {
  const std::shared_ptr<FactSet>* last = &set;
  while ((*last)->successor) last = &(*last)->successor;
  return *last;
}

void add_fact(const NodePtr& condition, const Place& place) {
  static std::atomic<std::uint64_t> declarations = 0;
  const Nodes comparisons = comparisons_in(condition, place);
  Elaborator trial(place);
  for (const NodePtr& comparison : comparisons) trial.lower(comparison, boolean);
  trial.add_facts();
  std::vector<std::pair<NodePtr, Fact>> fresh;
  for (const NodePtr& comparison : comparisons) {
    Fact fact{without_fact_sets(comparison), to_string(place), ++declarations};
    // It is no news if the sizes already share a set that has it.
    if (trial.add_fact(fact) || sets_in(comparison).size() > 1)
      fresh.emplace_back(comparison, std::move(fact));
  }
  if (trial.program().facts.size() > kMaxFacts) {
    fail_at(place, ErrorCode::resource, "these sizes have more facts than the limit of {}",
            kMaxFacts);
  }
  check_facts(trial.program(), place);
  for (auto& [comparison, fact] : fresh) {
    if (const auto sets = sets_in(comparison); !sets.empty())
      merged(sets).facts.push_back(std::move(fact));
  }
}

void check_facts(const ir::Program& program, const Place& place) {
  if (program.facts.empty()) return;
  if (is_contradictory(program.facts, program)) refuse_contradiction(program, place);
  check_declared_values(program, place);
}

}  // namespace kiln::ast
