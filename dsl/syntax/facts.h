// Facts about sizes in the surface syntax. They are kept by the sizes that they mention, so that an
// extent brings its facts to whatever reasons about it, and nothing else does.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "dsl/place.h"
#include "dsl/syntax/ast.h"

namespace kiln::ast {

struct Fact {
  /// One comparison. Its sizes have no FactSet, which would own itself through them.
  NodePtr condition;
  std::string place;
  /// Later declarations have higher numbers.
  std::uint64_t order = 0;
};

/// The facts of some sizes. One that relates two sizes merges their sets.
struct FactSet {
  std::vector<Fact> facts;
  /// If it has been merged into another, which then has its facts.
  std::shared_ptr<FactSet> successor;
};

/// The set that has the facts of `set` now.
const std::shared_ptr<FactSet>& current(const std::shared_ptr<FactSet>& set);

/// Gives the sizes in `condition` that fact. Nothing changes if it is refused.
void add_fact(const NodePtr& condition, const Place& place);

/// Refuses facts that contradict each other, or the declared values of their sizes.
void check_facts(const ir::Program& program, const Place& place);

}  // namespace kiln::ast
