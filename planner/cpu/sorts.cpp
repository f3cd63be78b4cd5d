#include "planner/cpu/sorts.h"

#include <algorithm>
#include <cmath>

#include "graph/sorts.h"

namespace kiln::planner::cpu {
namespace {

// A vector of words takes this many cycles in each round of merges, and in each pass that makes,
// filters or unpacks words. Sorting a few vectors in registers costs about one round.
constexpr double kMergeCycles = 7;
constexpr double kPassCycles = 2;
constexpr double kVectorsInRegisters = 4;
constexpr double kPasses = 3;
// Sharing a row takes several parallel loops.
constexpr double kLeastSharedKeys = 16384;

// How many keys of each row go through the merge sort.
double keys_merged(const Group& group, int sort) {
  const Stage& stage = group.stage(sort);
  const std::int64_t length = group.extents(sort)[stage.scan_axis()];
  const std::int64_t groups =
      group.typical(graph::selection_groups(stage.reduction.sorting->count));
  return static_cast<double>(groups * graph::kLeastKeysOfAGroup <= length ? 2 * groups : length);
}

}  // namespace

double cycles_per_key(const Group& group, int sort) {
  const Stage& stage = group.stage(sort);
  const auto length = static_cast<double>(group.extents(sort)[stage.scan_axis()]);
  const auto lanes_of = [&](DType type) {
    return group.machine().vector_bytes / static_cast<double>(size_of(type));
  };
  const DType key = stage.elements()[0]->type;
  const bool has_positions = stage.reduction.sorting->gives_positions || stage.is_partial_sort();
  const double vectors =
      std::max(keys_merged(group, sort) / lanes_of(has_positions ? i64 : key), 2.0);
  const double rounds = std::max(std::log2(vectors / kVectorsInRegisters), 0.0) + 1;
  return vectors * rounds * kMergeCycles / length + kPasses * kPassCycles / lanes_of(key);
}

bool is_worth_splitting(const Group& group, int sort) {
  const Widths& extents = group.extents(sort);
  double rows = 1;
  for (int axis = 0; axis < std::ssize(extents); ++axis)
    rows *= axis == group.stage(sort).scan_axis() ? 1 : static_cast<double>(extents[axis]);
  const double threads = group.machine().threads;
  return keys_merged(group, sort) >= kLeastSharedKeys && rows < 2 * threads &&
         std::fmod(rows, threads) != 0;
}

}  // namespace kiln::planner::cpu
