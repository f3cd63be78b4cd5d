// The gradient of one stage, as it is gathered from all that read it.
#pragma once

#include "dsl/gradient/solve.h"

namespace kiln::gradient {

class Adjoint {
 public:
  Adjoint(Graph& graph, int target);

  /// The flow must read the target.
  void add(const Flow& flow);

  /// The sum of all flows, at the target's own indices. Nothing if there was none. Call it once.
  Masked total();

  /// A read of a stage that holds `gradient`, or 0 outside its mask.
  Expr stored(const Masked& gradient);

  /// What the stages of this gradient are derived from.
  [[nodiscard]] const Stage& like() const { return like_; }

 private:
  struct Scattered {
    Numbers bound;
    Exprs position;
    Masked term;
  };

  void add_gather(Gather gather);
  void add_scatter(const Flow& flow);
  void pad_factors(Gather& gather);

  Graph& graph_;
  int target_;
  Stage like_;
  Masked gathered_;
  std::vector<Scattered> scattered_;
};

/// `term`, summed over `bound`. What does not move with them stays outside the sum.
Masked sum_over(Graph& graph, const Stage& like, const Numbers& bound, const Masked& term);

}  // namespace kiln::gradient
