// A loop as the host runs it: round a run of items, with the addresses of what it carries.
//
// The items are a partition's steps, a module's statements or a GPU's launches. The places that
// they read and write are then tensors, or buffers.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "ir/expr.h"

namespace kiln::ir {

struct Repeat {
  /// Dense arrays of one size. `current` and `next` move if there is a `spare`:
  ///
  ///     current = initial
  ///     each step:
  ///       next = current == last ? spare : current == spare || count is odd ? last : spare
  ///       run the items, and then current = next
  ///     copy current to last, unless it is there
  ///
  /// So a loop that takes all its steps starts on `initial` and ends on `last`, and copies nothing.
  /// With no `spare`, the steps work in place on `last`. It starts as a copy of `initial`, unless
  /// the two have one address.
  struct Carried {
    int initial = -1;
    int current = -1;
    int next = -1;
    int last = -1;
    int spare = -1;
  };

  /// Its items, those of inner loops included. There may be none.
  int first = 0;
  int end = 0;
  /// The size that holds the number of the step. It follows those that a call has.
  int counter = -1;
  /// The most steps. Arithmetic on the call's sizes.
  Expr count;
  /// A bool that is read after the items, and ends the loop. Or -1.
  int until = -1;
  std::vector<Carried> carried = {};
  /// In order.
  std::vector<Repeat> inner = {};
};

/// Goes through the items from `first` to `end`, of which `repeats` are the outermost loops. Each
/// run of items between those goes to `on_items(first, end)`, unless it is empty.
void for_each_run(int first, int end, std::span<const Repeat> repeats,
                  const std::function<void(int, int)>& on_items,
                  const std::function<void(const Repeat&)>& on_repeat);

/// At any depth, each before those inside it.
void for_each_repeat(std::span<const Repeat> repeats,
                     const std::function<void(const Repeat&)>& visit);

/// The same loops, with other numbers for the bounds of their items and for their places.
std::vector<Repeat> renumbered(std::vector<Repeat> repeats, const std::function<int(int)>& bound,
                               const std::function<int(int)>& place);

}  // namespace kiln::ir
