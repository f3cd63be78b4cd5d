#include "codegen/cuda/emit/reduction.h"

#include <algorithm>
#include <array>

#include "codegen/cuda/emit/allreduce.h"
#include "codegen/cuda/emit/guarded_products.h"
#include "codegen/cuda/emit/stores.h"
#include "codegen/cuda/emit/tensor_cores.h"
#include "codegen/cuda/emit/warpgroups.h"
#include "graph/combiners.h"
#include "graph/contraction.h"
#include "graph/early_exit.h"
#include "graph/guarded_products.h"
#include "support/types.h"

namespace kiln::cuda::codegen {
namespace {

class ReductionEmitter {
 public:
  explicit ReductionEmitter(ThreadTile& thread)
      : thread_(thread),
        code_(thread.code()),
        compute_(thread.compute()),
        reduction_(compute_.reduction),
        accumulation_(thread.step().accumulation),
        count_(reduction_.components.size()),
        reduced_(reduced_axes(compute_)),
        points_(thread.points(free_axes(compute_))),
        scans_(compute_.axes[reduced_.back()].role == tile::Role::scan) {}

  void run() {
    start();
    const bool may_exit = reduced_.size() == 1 && !scans_ && accumulation_.thread_mask == 0;
    if (const Expr exit =
            may_exit ? graph::exit_condition(reduction_, compute_.first_index + reduced_[0])
                     : Expr())
      return run_with_exit(exit);
    thread_.walk(reduced_, [&] {
      if (thread_.step().is_guarded()) {
        emit_guarded_steps(thread_, points_, accumulators_, [&](Elements elements) {
          std::vector<Variable> sums = accumulators_;
          multiply(sums, elements);
          set(accumulators_, get(sums));
        });
      } else if (thread_.distribution().product) {
        multiply(accumulators_, Elements::as_operands);
      } else if (scans_ || (reduction_.ordered && accumulation_.thread_mask != 0)) {
        step_in_order();
      } else {
        step();
      }
      if (!accumulation_.totalled.empty()) end_run();
    });
    if (!scans_) finish();
  }

  void run_around(const std::function<void(const Code::Body&)>& around) {
    start();
    const Code::Body pin =
        start_warpgroup_steps(thread_, points_, accumulators_, Elements::as_operands);
    around([&] {
      pin();
      finish();
    });
  }

 private:
  // Each thread leaves once the state of all its points has stopped changing.
  void run_with_exit(const Expr& exit) {
    const std::string label = code_.temporary("settled");
    code_.block("", [&] {
      thread_.walk(reduced_, [&] {
        const std::vector<State> states = get(accumulators_);
        Expr all = ir::truth(true);
        for (std::size_t n = 0; n < points_.size(); ++n)
          all = both(all, graph::combine(exit, states[n], elements_at(points_[n])));
        code_.when(all, [&] { code_.line("goto {};", label); });
        step();
      });
    });
    code_.line("{}:;", label);
    finish();
  }

  void multiply(std::span<Variable> sums, Elements elements) {
    if (!thread_.distribution().product->by_warpgroups())
      return emit_tensor_steps(thread_, points_, sums, elements);
    const Code::Body pin = start_warpgroup_steps(thread_, points_, sums, elements);
    const bool stays_in_flight = thread_.step().stays_in_flight;
    code_.line("await_products<{}>();", stays_in_flight ? 1 : 0);
    if (!stays_in_flight) pin();
  }

  void start() {
    std::vector<Expr> firsts;
    for (const Point& point : points_) {
      for (std::size_t n = 0; n < count_; ++n) {
        const Expr& first = accumulation_.is_in_place ? compute_.carry->previous[n]
                                                      : reduction_.components[n].initial;
        firsts.push_back(thread_.result_at(first, point));
      }
    }
    // Loads become vectors only if they are spelled together.
    if (contains(firsts[0], Op::load)) firsts = code_.hold(firsts);
    for (std::size_t point = 0; point < points_.size(); ++point) {
      for (std::size_t n = 0; n < count_; ++n)
        accumulators_.push_back(code_.variable("acc", firsts[point * count_ + n]));
      for (const std::size_t n : accumulation_.totalled) {
        const bool is_real = is_float(reduction_.components[n].merge->type);
        totals_.push_back(code_.variable("total", ir::number(0, is_real ? f64 : i64)));
      }
    }
    if (!accumulation_.totalled.empty())
      passes_in_run_ = code_.variable("run", ir::integer(0, i32));
  }

  std::vector<State> get(std::span<const Variable> variables) {
    std::vector<State> states(points_.size());
    for (std::size_t n = 0; n < variables.size(); ++n)
      states[n / count_].push_back(code_.get(variables[n]));
    return states;
  }

  static std::vector<Expr> joined(std::span<const State> states) {
    std::vector<Expr> values;
    for (const State& state : states) values.insert(values.end(), state.begin(), state.end());
    return values;
  }

  // One component's new value may use another's old one.
  void set(std::span<const Variable> variables, std::span<const State> states) {
    code_.set(variables, count_ > 1 ? code_.hold(joined(states)) : joined(states));
  }

  static Point shifted(Point point, const Point& term) {
    std::ranges::transform(point, term, point.begin(), std::plus());
    return point;
  }

  State elements_at(const Point& point) {
    State elements;
    for (const auto& component : reduction_.components)
      elements.push_back(thread_.term_at(component.element, point));
    return elements;
  }

  [[nodiscard]] State stepped(const State& state, const State& elements, const Expr& mask) const {
    State next = graph::after_guarded_step(reduction_, state, elements);
    for (std::size_t n = 0; n < count_; ++n) next[n] = where(mask, next[n], state[n]);
    return next;
  }

  // The mask comes after the operands' expressions, unless these make terms of zero by themselves.
  [[nodiscard]] std::vector<int> masked_axes() const {
    const auto product = graph::summed_product(reduction_);
    std::vector<int> axes = reduced_;
    if (!product) return axes;
    std::erase_if(axes, [&](int axis) {
      return thread_.is_zero_beyond(graph::narrowed(product->left.value), axis) &&
             thread_.is_zero_beyond(graph::narrowed(product->right.value), axis);
    });
    return axes;
  }

  void step() {
    const std::vector<int> masked = masked_axes();
    const std::vector<Point> terms = thread_.points(reduced_);
    const std::size_t batch = accumulation_.batch;
    for (std::size_t first = 0; first < terms.size(); first += batch) {
      std::vector<State> states = get(accumulators_);
      for (const Point& term :
           std::span(terms).subspan(first, std::min(batch, terms.size() - first))) {
        const Expr mask = thread_.is_inside(masked, term);
        for (std::size_t n = 0; n < points_.size(); ++n)
          states[n] = stepped(states[n], elements_at(shifted(points_[n], term)), mask);
      }
      set(accumulators_, states);
    }
  }

  // Each thread has neighbouring terms. Their parts carry a flag for being empty, since the user's
  // combiner need have no identity.
  void step_in_order() {
    const std::vector<Point> terms = thread_.points(reduced_);
    std::vector<Point> points;
    std::vector<State> elements;
    for (const Point& point : points_) {
      for (const Point& term : terms)
        elements.push_back(elements_at(points.emplace_back(shifted(point, term))));
    }
    const std::vector<Expr> held = code_.hold(joined(elements));
    for (std::size_t n = 0; n < held.size(); ++n) elements[n / count_][n % count_] = held[n];

    std::vector<State> states = get(accumulators_);
    std::vector<State> ends = states;
    if (accumulation_.thread_mask != 0) scan_across_threads(elements, terms, states, ends);
    if (scans_) {
      for (std::size_t n = 0; n < points.size(); ++n) {
        State& state = states[n / terms.size()];
        elements[n] = state = code_.hold(stepped(state, elements[n], ir::truth(true)));
      }
      emit_stores(thread_, points, elements);
    }
    set(accumulators_, accumulation_.thread_mask != 0 ? ends : states);
  }

  // Moves `starts` on to this thread's first term, and `ends` past the last thread's last.
  void scan_across_threads(std::span<const State> elements, std::span<const Point> terms,
                           std::vector<State>& starts, std::vector<State>& ends) {
    const tile::Reduction lifted = graph::with_identity(reduction_);
    const auto flagged = [](State state, const Expr& is_there) {
      state.push_back(is_there);
      return state;
    };
    std::vector<State> parts(points_.size());
    for (std::size_t n = 0; n < elements.size(); ++n) {
      // In a scan, what lies past the end comes after every result.
      const Point& term = terms[n % terms.size()];
      const State next =
          flagged(elements[n], scans_ ? ir::truth(true) : thread_.is_inside(reduced_, term));
      State& part = parts[n / terms.size()];
      part = part.empty() ? next : code_.hold(merged(lifted, part, next));
    }
    const std::vector<Allreduced> shared =
        allreduce(thread_.memory(), lifted, parts, accumulation_.thread_mask, scans_);
    for (std::size_t n = 0; n < points_.size(); ++n) {
      const State state = flagged(starts[n], ir::truth(true));
      if (scans_) starts[n] = code_.hold(merged(lifted, state, shared[n].before));
      ends[n] = merged(lifted, state, shared[n].total);
      starts[n].resize(count_);
      ends[n].resize(count_);
    }
  }

  // Every so many passes, adds the accumulators to their wide totals.
  void end_run() {
    const std::int64_t passes = accumulation_.passes_per_run;
    code_.block(fmt::format("if (++{} == {})", passes_in_run_.name, passes), [&] {
      code_.line("{} = 0;", passes_in_run_.name);
      for (std::size_t n = 0; n < totals_.size(); ++n) {
        const Variable& run = run_of(n);
        code_.set(std::array{totals_[n], run}, std::array{total_of(n), ir::number(0, run.type)});
      }
    });
  }

  [[nodiscard]] std::size_t accumulator_of(std::size_t total) const {
    return total / accumulation_.totalled.size() * count_ +
           accumulation_.totalled[total % accumulation_.totalled.size()];
  }
  [[nodiscard]] const Variable& run_of(std::size_t total) const {
    return accumulators_[accumulator_of(total)];
  }
  Expr total_of(std::size_t n) {
    return code_.get(totals_[n]) + cast(totals_[n].type, code_.get(run_of(n)));
  }

  std::vector<State> results() {
    std::vector<State> states = get(accumulators_);
    for (std::size_t n = 0; n < totals_.size(); ++n)
      states[accumulator_of(n) / count_][accumulator_of(n) % count_] = total_of(n);
    for (State& state : states) {
      for (std::size_t n = 0; n < count_; ++n)
        state[n] = cast(reduction_.components[n].merge->type, state[n]);
    }
    if (accumulation_.thread_mask == 0 || reduction_.ordered) return states;
    const std::vector<Allreduced> shared =
        allreduce(thread_.memory(), reduction_, states, accumulation_.thread_mask, false);
    std::ranges::transform(shared, states.begin(), &Allreduced::total);
    return states;
  }

  void resume(const tile::Carry& carry, std::vector<State>& states) {
    std::vector<Variable> variables;
    for (const Expr& value : joined(states)) variables.push_back(code_.variable("acc", value));
    code_.when(thread_.memory().locate(carry.resumes), [&] {
      states = get(variables);
      for (std::size_t n = 0; n < points_.size(); ++n) {
        State previous;
        for (const Expr& kept : carry.previous)
          previous.push_back(thread_.result_at(kept, points_[n]));
        states[n] = merged(reduction_, previous, states[n]);
      }
      set(variables, states);
    });
    states = get(variables);
  }

  void finish() {
    std::vector<State> states = results();
    const auto store = [&] { emit_stores(thread_, points_, states); };
    if (!compute_.carry) return store();
    const tile::Carry& carry = *compute_.carry;
    if (!accumulation_.is_in_place && !is_false(carry.resumes)) resume(carry, states);
    code_.branch(thread_.memory().locate(carry.finishes), store,
                 [&] { emit_saves(thread_, points_, states); });
  }

  ThreadTile& thread_;
  Code& code_;
  const tile::Compute& compute_;
  const tile::Reduction& reduction_;
  const Accumulation& accumulation_;
  std::size_t count_;
  std::vector<int> reduced_;
  std::vector<Point> points_;
  bool scans_;

  /// For each point, one for each component.
  std::vector<Variable> accumulators_;
  /// For each point, one for each component that is totalled.
  std::vector<Variable> totals_;
  Variable passes_in_run_;
};

}  // namespace

void emit_reduction(ThreadTile& thread) {
  thread.walk(free_axes(thread.compute()), [&] { ReductionEmitter(thread).run(); });
}

void emit_product_around(ThreadTile& thread, const std::function<void(const Code::Body&)>& around) {
  ReductionEmitter(thread).run_around(around);
}

}  // namespace kiln::cuda::codegen
