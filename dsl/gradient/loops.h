// Loops, as stages of the graph. The gradient of one is another that takes its steps backward:
// each gets the state that the forward step began with, and differentiates the body there.
#pragma once

#include <string>
#include <vector>

#include "dsl/gradient/solve.h"

namespace kiln::gradient {

/// Its results are consecutive stages of the outer graph: the last values, then the records.
struct Loop {
  /// `initial` is a stage of the outer graph.
  struct Carried {
    int current;
    int initial;
    int next;
  };

  /// An input of the body that is a stage of the outer graph.
  struct Capture {
    int inner;
    int outer;
    /// It is only this step's part of a record.
    bool is_slice = false;
  };

  /// An input of the body that is computed in the body, from other inputs.
  struct Alias {
    int input;
    int stage;
  };

  Graph body;
  /// The input that holds the step's number.
  int step = -1;
  ir::IndexInfo index = {};
  /// The numbers of its steps count down.
  bool is_backward = false;
  std::string place = {};
  std::vector<Carried> carried = {};
  std::vector<Capture> captures = {};
  std::vector<Alias> aliases = {};
  int until = -1;
  /// Stages of the body whose values of all steps are a result, with the step as first dimension.
  Numbers records = {};
  /// For each carried tensor, its first record.
  Numbers first_records = {};
};

/// Gives a forward loop the records that its gradient may need.
void add_records(Loop& loop);

/// Adds the loop's results. `lasts` has all but the kind, the value and the indices of its last
/// values. Returns the number of the first.
int add_loop(Graph& graph, Loop loop, std::vector<Stage> lasts);

/// Adds the backward loop of the one whose first result is `first`, and returns its flows into the
/// initial values and the captured stages. `gradients` has, for each last value, a read of a whole
/// stage or nothing.
std::vector<Flow> reverse_loop(Graph& graph, int first, const Exprs& gradients);

}  // namespace kiln::gradient
