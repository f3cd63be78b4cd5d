// Twins: stages that compute the same elements of one reduction, but could not be shared, because
// their dimensions are in another order or their guards differ. Schedules would group their terms
// differently, and an element has one value. So twins run in order.
#pragma once

#include <unordered_map>

#include "schedules/graph/graph.h"

namespace kiln::schedules {

class Twins {
 public:
  explicit Twins(Graph& graph) : graph_(graph) {}

  /// `stage` computes `reduction`, an Op::reduce or Op::component of the program.
  void add(const Expr& reduction, int stage);

 private:
  Graph& graph_;
  std::unordered_map<Expr, int> firsts_;
};

}  // namespace kiln::schedules
