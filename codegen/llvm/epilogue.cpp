#include "codegen/llvm/epilogue.h"

#include <algorithm>

#include "codegen/llvm/interleave.h"
#include "graph/instruction_counts.h"
#include "support/types.h"

namespace kiln::cpu {
namespace {

using ir::Op;

// A longer epilogue becomes a loop over the tile's rows, which costs a store and a load for each
// accumulator and saves most of the time that it takes to compile.
constexpr double kMostUnrolled = 160;
constexpr double kStepsToHideAMiss = 32;

// In instructions. A float's division takes the time of several, but is one.
double code_size(std::span<const Expr> values) {
  double size = 0;
  ir::for_each_node(values, [&](const Expr& node) {
    size += node->op == Op::div && is_float(node->type) ? 1 : graph::instructions(node);
  });
  return size;
}

class Epilogue {
 public:
  Epilogue(Builder& builder, Evaluator& evaluator, TileWalk& walk, std::span<const int> free_axes,
           std::vector<State> results)
      : builder_(builder),
        evaluator_(evaluator),
        walk_(walk),
        compute_(walk.compute()),
        free_axes_(free_axes),
        results_(std::move(results)) {}

  void run() {
    if (!compute_.carry) {
      finish();
      return;
    }
    const tile::Carry& carry = *compute_.carry;
    if (!is_false(carry.resumes)) resume(carry);
    const auto save = [&] { store(carry.saves, results_); };
    if (carry.finishes->op == Op::constant) {
      is_true(carry.finishes) ? finish() : save();
    } else if (is_plain_save(carry)) {
      save();
    } else {
      builder_.branch(
          evaluator_(carry.finishes), [&] { evaluator_.scoped([&] { finish(); }); },
          [&] { evaluator_.scoped(save); });
    }
  }

 private:
  [[nodiscard]] bool is_plain_save(const tile::Carry& carry) const {
    return std::ranges::equal(carry.saves, compute_.stores, [](auto& a, auto& b) {
      return a.buffer == b.buffer && a.value == b.value;
    });
  }

  void resume(const tile::Carry& carry) {
    std::vector<Variable> variables;
    for (const State& state : results_) {
      for (const Value& value : state) variables.push_back(builder_.variable(value));
    }
    const auto add_previous = [&] {
      auto variable = variables.begin();
      auto result = results_.begin();
      for (const Point& point : walk_.points(free_axes_)) {
        State previous;
        for (const Expr& kept : carry.previous)
          previous.push_back(evaluator_(walk_.at(kept, point)));
        for (const Value& value :
             Combiner(evaluator_, compute_.reduction).merge(previous, *result++))
          builder_.set(*variable++, value);
      }
    };
    builder_.branch(evaluator_(carry.resumes), [&] { evaluator_.scoped(add_previous); });
    auto variable = variables.begin();
    for (State& state : results_) {
      for (Value& value : state) value = builder_.get(*variable++);
    }
  }

  void finish() {
    std::vector<Expr> values;
    values.reserve(compute_.stores.size());
    for (const tile::Store& store : compute_.stores) values.push_back(store.value);
    const auto rows = std::ranges::find_if(free_axes_, [&](int axis) {
      return axis != compute_.vector_axis && walk_.stretch(axis).points > 1;
    });
    if (rows == free_axes_.end() ||
        code_size(values) * static_cast<double>(results_.size()) <= kMostUnrolled) {
      store(compute_.stores, results_);
    } else {
      finish_row_by_row(*rows);
    }
  }

  void finish_row_by_row(int axis) {
    const Stretch rows = walk_.stretch(axis);
    const std::vector<Point> points = walk_.points(free_axes_);
    const int lanes = results_[0][0].lanes;
    const auto at_row = [&](Pointer column, Value row, DType type) {
      return builder_.offset(column, row * builder_.integer(lanes), type);
    };

    // For each point of a row and each component: its values in all rows.
    std::vector<std::vector<Pointer>> columns;
    std::vector<std::size_t> filled(rows.points);
    for (std::size_t n = 0; n < points.size(); ++n) {
      const std::size_t column = filled[points[n][axis]]++;
      if (column == columns.size()) {
        columns.emplace_back();
        for (const Value& value : results_[n])
          columns.back().push_back(
              builder_.stack(static_cast<std::int64_t>(size_of(value.type)) * rows.points * lanes));
      }
      for (std::size_t c = 0; c < results_[n].size(); ++c)
        builder_.store(
            at_row(columns[column][c], builder_.integer(points[n][axis]), results_[n][c].type),
            results_[n][c]);
    }

    // Narrow rows go several at a time, so that there are chains to interleave.
    int step = std::max(1, kChainsInStep / static_cast<int>(columns.size()));
    while (rows.points % step != 0) --step;
    const Expr first = ir::index(walk_.spare_index(1)) * step;
    walk_.count_to(walk_.spare_index(1), rows.points / step, [&] {
      walk_.with_stretch(axis, {rows.begin + first, step}, [&] {
        std::vector<State> states;
        std::vector<std::size_t> taken(step);
        for (const Point& point : walk_.points(free_axes_)) {
          const std::vector<Pointer>& column = columns[taken[point[axis]]++];
          State& state = states.emplace_back();
          for (std::size_t c = 0; c < column.size(); ++c) {
            const DType type = results_[0][c].type;
            state.push_back(builder_.load(at_row(column[c], evaluator_(first + point[axis]), type),
                                          type, lanes));
          }
        }
        store(compute_.stores, states);
      });
    });
  }

  void store(std::span<const tile::Store> stores, const std::vector<State>& states) {
    auto state = states.begin();
    std::vector<std::vector<TileWalk::Write>> points;
    for (const Point& point : walk_.points(free_axes_)) {
      std::vector<Expr> accumulators;
      for (const Value& value : *state++) {
        // Negative numbers keep these apart from the stages' and the loops' own.
        accumulators.push_back(ir::make(Op::accumulator, value.type, {}, --last_placeholder_));
        evaluator_.bind(accumulators.back(), value);
      }
      points.push_back(walk_.writes(stores, point, accumulators));
    }
    walk_.emit(points);
  }

  Builder& builder_;
  Evaluator& evaluator_;
  TileWalk& walk_;
  const tile::Compute& compute_;
  std::span<const int> free_axes_;
  std::vector<State> results_;
  std::int64_t last_placeholder_ = 0;
};

}  // namespace

void prefetch_results(Evaluator& evaluator, TileWalk& walk, std::span<const Point> points,
                      double steps) {
  const tile::Compute& compute = walk.compute();
  if (steps < kStepsToHideAMiss || walk.lanes() == 1) return;
  for (const tile::Store& store : compute.stores) {
    const tile::Buffer& buffer = walk.module().buffers[store.buffer];
    if (buffer.space == tile::Space::local) continue;
    const auto per_line = std::max<std::int64_t>(
        1, tile::kCacheLine / (walk.lanes() * static_cast<std::int64_t>(size_of(buffer.type))));
    for (const Point& point : points) {
      if (point[compute.vector_axis] % per_line != 0) continue;
      const Expr offset = walk.at(offset_of(buffer, store.position), point);
      evaluator.prefetch(store.buffer, substitute(offset, static_cast<int>(walk.lane()->value),
                                                  ir::integer(walk.lanes() - 1)));
    }
  }
}

void emit_epilogue(Builder& builder, Evaluator& evaluator, TileWalk& walk,
                   std::span<const int> free_axes, std::vector<State> results) {
  Epilogue(builder, evaluator, walk, free_axes, std::move(results)).run();
}

}  // namespace kiln::cpu
