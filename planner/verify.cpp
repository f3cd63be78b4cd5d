#include "planner/verify.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "graph/verify.h"
#include "support/fail.h"

namespace kiln::planner {
namespace {

class NestVerifier {
 public:
  NestVerifier(const ScheduledGraph& scheduled, int number)
      : scheduled_(scheduled),
        number_(number),
        stage_(scheduled.graph.stages[number]),
        nest_(scheduled.nests[number]) {}

  // `turns` has each stage's place in the sequence, or -1.
  void check_nest(std::span<const int> turns) const {
    check(nest_.has_loops() == stage_.is_live(), "a stage has loops exactly if it has results");
    check(nest_.has_loops() == (turns[number_] >= 0), "the sequence has the stages with loops");
    if (!nest_.has_loops()) return;
    check_loops();
    check_host(turns);
  }

  // A group runs at its root's turn, and its members in the order of theirs.
  void check_producers(std::span<const int> turns) const {
    const auto time_of = [&](int stage) {
      return std::pair(turns[scheduled_.root_of(stage)], turns[stage]);
    };
    for (const int producer : scheduled_.graph.producers(number_)) {
      check(time_of(producer) < time_of(number_), "a producer runs before its consumers");
      check(!stage_.prepared || scheduled_.graph.is_constant(producer),
            "binding reads only constants");
    }
  }

 private:
  void check(bool holds, std::string_view rule) const {
    if (holds) return;
    internal_error(fmt::format("the loops of stage %{} ({}) break the rule that {}", number_,
                               scheduled_.graph.tensors[number_].name, rule));
  }

  [[nodiscard]] bool is_axis(int axis) const { return axis >= 0 && axis < stage_.axis_count(); }

  void check_loops() const {
    const std::size_t count = stage_.axes.size();
    check(nest_.blocks.size() == count && nest_.tile.size() == count &&
              nest_.unroll.size() == count && std::ranges::none_of(nest_.blocks, &Widths::empty),
          "each axis has blocks, a tile and an unrolling");
    const auto is_positive = [](int size) { return size > 0; };
    check(std::ranges::all_of(nest_.tile, is_positive) &&
              std::ranges::all_of(nest_.unroll, is_positive) && nest_.lanes > 0 && nest_.parts > 0,
          "sizes are positive");
    std::vector<int> axes(count);
    std::iota(axes.begin(), axes.end(), 0);
    check(std::ranges::is_permutation(nest_.order, axes), "the order has each axis once");
    check(std::ranges::all_of(nest_.parallel, [&](int axis) { return is_axis(axis); }) &&
              (nest_.vector_axis < 0 || is_axis(nest_.vector_axis)) &&
              (nest_.split_axis < 0 || is_axis(nest_.split_axis)),
          "only its own axes are parallel, vectorised or split");
  }

  void check_host(std::span<const int> turns) const {
    if (nest_.place != Place::fused) return;
    check(nest_.host >= 0 && nest_.host < std::ssize(turns) && turns[nest_.host] > turns[number_],
          "a fused stage comes before its host");
    check(stage_.prepared == scheduled_.graph.stages[nest_.host].prepared,
          "a fused stage runs at binding exactly if its host does");
    check(nest_.depth >= 0 && nest_.depth <= std::ssize(scheduled_.nests[nest_.host].loops()),
          "a fused stage is at one of its host's loops");
  }

  const ScheduledGraph& scheduled_;
  int number_;
  const Stage& stage_;
  const LoopNest& nest_;
};

}  // namespace

void verify(const ScheduledGraph& scheduled) {
  graph::verify(scheduled.graph);
  expect(scheduled.nests.size() == scheduled.graph.stages.size(),
         "the stages and their loop nests differ in number");
  std::vector<int> turns(scheduled.nests.size(), -1);
  for (int turn = 0; const int stage : scheduled.sequence) turns.at(stage) = turn++;
  for (int number = 0; number < scheduled.graph.size(); ++number)
    NestVerifier(scheduled, number).check_nest(turns);
  for (const int stage : scheduled.sequence) NestVerifier(scheduled, stage).check_producers(turns);
}

}  // namespace kiln::planner
