#include "codegen/cuda/emit/guarded_products.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

#include "codegen/cuda/emit/allreduce.h"
#include "graph/combiners.h"
#include "graph/guarded_products.h"

namespace kiln::cuda::codegen {
namespace {

class GuardedFactor {
 public:
  GuardedFactor(ThreadTile& thread, const Expr& factor, int side)
      : thread_(thread),
        code_(thread.code()),
        product_(*thread.distribution().product),
        factor_(factor),
        side_(side),
        fragments_(thread, factor, side, Elements::as_stored) {
    std::tie(pipeline_, box_) = thread.memory().plan().box_of(factor);
  }

  /// Adds C++ expressions of which one is not 0 in some thread, unless the factor is finite.
  void add_tests(std::span<const Point> points, std::set<std::string>& tests) {
    const int threads = thread_.memory().plan().distributions.threads;
    if (const auto [start, elements] = tile(); elements > 0) {
      tests.insert(fmt::format("not_finite<{}, {}>({})", elements, threads, start));
      return;
    }
    for (const Point& point : points) {
      for (const std::string& name : fragments_of(point))
        tests.insert(fmt::format("not_finite<{}>({})", type_name(factor_->type), name));
    }
  }

  /// In f32, for a term in the loop over them.
  Expr at(const Point& point, const Expr& term) {
    if (box_ != nullptr) return cast(f32, from_box(point, term));
    const bool is_in_memory =
        factor_->op == Op::load &&
        thread_.memory().plan().placements[factor_->value].space != MemorySpace::registers;
    if (side_ != product_.row || is_in_memory) return cast(f32, thread_.term_at(factor_, point));
    // What a product has left in registers is spread over four lanes.
    const std::vector<std::string> names = fragments_of(point);
    const std::string text =
        fmt::format("term_of<{}>({{{}}}, {}, {})", type_name(factor_->type), fmt::join(names, ", "),
                    product_.number(side_, point[side_]) / 8 % 2, code_(term));
    Expr& value = values_[text];
    if (!value) value = code_.hold(std::array{code_.symbol(text, factor_->type)})[0];
    return cast(f32, value);
  }

  /// Of a value from at(). It must agree with the prelude's tests of bits.
  [[nodiscard]] Expr is_finite(const Expr& value) const {
    return less(ir::build(Op::abs, f32, {value}),
                ir::real(factor_->type == f32 ? 0x1p127 : HUGE_VAL, f32));
  }

  /// Warpgroups read a box where it lies, so its zeros have to be put there.
  void clean_box() const {
    if (box_ == nullptr) return;
    Memory& memory = thread_.memory();
    memory.barrier();
    code_.line("keep_finite<{}, {}>({});", box_->elements(), memory.plan().distributions.threads,
               memory.current_stage(*pipeline_, *box_));
    memory.barrier();
  }

 private:
  // Where the factor lies in shared memory, and its elements, if all of them have been written.
  [[nodiscard]] std::pair<std::string, std::int64_t> tile() const {
    Memory& memory = thread_.memory();
    if (box_ != nullptr) return {memory.current_stage(*pipeline_, *box_), box_->elements()};
    if (factor_->op != Op::load) return {};
    const auto buffer = static_cast<int>(factor_->value);
    const Placement& placement = memory.plan().placements[buffer];
    if (!placement.is_zero_filled || !placement.swizzle) return {};
    std::int64_t elements = 1;
    for (const std::int64_t extent : placement.shape) elements *= extent;
    const std::vector<Expr> origin(placement.shape.size(), ir::integer(0));
    return {code_.address(buffer, memory.offset(buffer, origin)), elements};
  }

  std::vector<std::string> fragments_of(Point point) {
    std::vector<std::string> names;
    for (std::int64_t& term = point[product_.inner]; term < thread_.layout().span(product_.inner);
         term += product_.instruction->depth())
      names.push_back(fragments_(point));
    return names;
  }

  Expr from_box(const Point& point, const Expr& term) {
    Expr offset = ir::integer(0);
    for (int axis = 0; axis < std::ssize(point); ++axis) {
      const Expr place =
          axis == product_.inner ? term : thread_.layout().thread_offset(axis) + point[axis];
      offset = offset + box_->distance(axis, place);
    }
    Expr& value = values_[code_(offset)];
    if (!value) {
      value = code_.symbol(
          fmt::format("in_box({}, {})", thread_.memory().current_stage(*pipeline_, *box_),
                      code_(offset)),
          factor_->type);
    }
    return value;
  }

  ThreadTile& thread_;
  Code& code_;
  const TensorProduct& product_;
  const Expr& factor_;
  int side_;
  FragmentLoader fragments_;
  const TmaPipeline* pipeline_ = nullptr;
  const TmaBox* box_ = nullptr;
  std::map<std::string, Expr> values_;
};

// Whether any thread of the block has a test that is not 0.
Expr any_thread(ThreadTile& thread, const std::set<std::string>& tests) {
  Code& code = thread.code();
  const Variable found = code.variable("found", ir::integer(0, i32));
  for (const std::string& test : tests) code.line("{} |= {};", found.name, test);
  const Expr join = ir::make(Op::bit_or, i32, {graph::earlier(0, i32), graph::later(0, i32)});
  const tile::Reduction any{{{{}, ir::integer(0, i32), join, join}}};
  const std::array<State, 1> own = {State{code.get(found)}};
  const int all = thread.memory().plan().distributions.threads - 1;
  return opposite(
      equal(allreduce(thread.memory(), any, own, all, false)[0].total[0], ir::integer(0, i32)));
}

}  // namespace

void emit_guarded_steps(ThreadTile& thread, std::span<const Point> points,
                        std::span<const Variable> sums,
                        const std::function<void(Elements)>& multiply) {
  const TensorProduct& product = *thread.distribution().product;
  Code& code = thread.code();
  GuardedFactor left(thread, product.left, product.row);
  GuardedFactor right(thread, product.right, product.column);
  std::set<std::string> tests;
  left.add_tests(points, tests);
  right.add_tests(points, tests);

  const Expr guard = graph::strictly_guarded(thread.compute().reduction.components[0].element)[0];
  const auto add_term = [&](const Expr& term) {
    std::vector<Expr> next;
    for (std::size_t n = 0; n < points.size(); ++n) {
      const Expr sum = code.get(sums[n]);
      const Expr a = left.at(points[n], term);
      const Expr b = right.at(points[n], term);
      const Expr counts =
          both(thread.is_inside({&product.inner, 1}, points[n]), thread.term_at(guard, points[n]));
      const Expr is_left_out = opposite(both(left.is_finite(a), right.is_finite(b)));
      next.push_back(where(both(counts, is_left_out), multiply_add(a, b, sum), sum));
    }
    code.set(sums, next);
  };
  const auto with_care = [&] {
    thread.walk_terms(product.inner, add_term);
    left.clean_box();
    right.clean_box();
    multiply(Elements::finite);
  };
  code.branch(any_thread(thread, tests), with_care, [&] { multiply(Elements::as_operands); });
}

}  // namespace kiln::cuda::codegen
