// A large program, cut where its values go through memory anyway. Each piece is a program of its
// own, so all that is known of compiling, caching and tuning a kernel applies to it.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "ir/program.h"
#include "ir/repeat.h"

namespace kiln::parts {

/// One piece. Its inputs are tensors that the caller or earlier steps give, and its outputs are
/// those that the caller or later steps need.
struct Step {
  /// It has the whole's names. Its numbers follow its own structure alone, so the same layer has
  /// the same fingerprint wherever it occurs.
  std::shared_ptr<const ir::Program> program;
  /// The whole's number for each of its tensors, and for each of its sizes.
  std::vector<int> tensors;
  std::vector<int> sizes;
  /// Whether it reads only constants, and so runs when those are bound. Its outputs are then
  /// constant inputs of later steps. Its own inputs are not marked so.
  bool is_constant = false;

  /// The whole's tensors that are its inputs.
  [[nodiscard]] std::span<const int> inputs() const;
  /// The whole's tensors that are its inputs, and then its outputs.
  [[nodiscard]] std::vector<int> arguments() const;
  /// Its own values, from one for each of the whole's sizes.
  template <typename Value>
  [[nodiscard]] std::vector<Value> own(const std::vector<Value>& of_sizes) const {
    std::vector<Value> values;
    values.reserve(sizes.size());
    for (const int size : sizes) values.push_back(of_sizes[size]);
    return values;
  }
};

struct Partition {
  /// The one that was cut, perhaps with more inputs whose values it holds: see parts/literals.h.
  /// If it has loops, it has the caller's arguments, but more tensors, and a size for each loop.
  std::shared_ptr<const ir::Program> program;
  /// In the order in which they run.
  std::vector<Step> steps;
  /// For each tensor that passes between steps and is not the caller's, its slot of the workspace.
  /// Otherwise -1.
  std::vector<int> slots;
  /// For each tensor, the one at whose address it lies. That is itself, unless a later one takes
  /// over its storage. One that is not the caller's and has no slot is moved by a loop.
  std::vector<int> owners = {};
  /// The loops round the steps. Their places are tensors.
  std::vector<ir::Repeat> repeats = {};

  /// A value for each of the program's sizes, from those of a call. Each counter is half way.
  [[nodiscard]] std::vector<std::int64_t> with_counters(std::span<const std::int64_t> sizes) const;
  /// How often each step runs in a call with these sizes, if no loop ends early.
  [[nodiscard]] std::vector<double> repetitions(std::span<const std::int64_t> sizes) const;
};

/// Bounds on weights, which are about proportional to the time of compiling: a node of an
/// expression weighs 1, and a product 150.
struct Weights {
  /// Of a program that is not cut: more than one layer of a transformer, and less than two.
  int heaviest_kernel = 3000;
  /// Of a piece of a chain. It can hold an attention block, and compiles in about a second at most.
  int lightest_piece = 600;
  int heaviest_piece = 2000;
  /// How many steps must differ only in their literals for those to become arguments.
  int least_alike = 4;
};

/// What the caller wants of a cut.
struct CutOptions {
  /// A value for each size, by which tensors are weighed.
  std::vector<std::int64_t> typical;
  /// Sets of tensors that must each be computed in one step, and in no other.
  std::vector<std::vector<int>> together = {};
  Weights weights = {};
  /// For each argument, whether its rows may lie apart. Empty means that none may.
  std::vector<bool> strided = {};
};

/// Whether compiling it as one kernel would be slow. It depends on no size.
bool is_large(const ir::Program& program, const Weights& weights = {});

/// A program that is not large, and has no loops, becomes one step. Loops must have the form of
/// parts/loop_lowering.h.
Partition cut(std::shared_ptr<const ir::Program> program, const CutOptions& options);

}  // namespace kiln::parts
